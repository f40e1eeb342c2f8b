"""The options and the plan of measures that classify observations."""

import logging
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import gettempdir
from typing import Any, TypeAlias, cast

import numpy as np

from neuroabstract.analysis.measure import Measure, Plan, all_cells, each_factor
from neuroabstract.analysis.on_geometry import MOST_CELLS, with_signal
from neuroabstract.analysis.options import Options
from neuroabstract.analysis.sample import Sample
from neuroabstract.analysis.sources import Loaded
from neuroabstract.core.arrays import Floats, Ints, number_rows
from neuroabstract.core.declared import option, revised
from neuroabstract.core.design import RUN, SESSION, Design
from neuroabstract.core.errors import InputError, check_choice, listed, named
from neuroabstract.core.limits import MAX_OBSERVATIONS
from neuroabstract.core.record import Folds
from neuroabstract.decoding.accuracy import Decoder
from neuroabstract.decoding.classifiers import FAST, Classifier
from neuroabstract.decoding.folds import fairly_ordered, movable, with_items
from neuroabstract.decoding.pooling import Stack
from neuroabstract.decoding.pseudo_trials import Redrawn
from neuroabstract.geometry.block import Block, Cleaning
from neuroabstract.geometry.cells import Cells, GroupMean, partitions
from neuroabstract.geometry.grams import Grams
from neuroabstract.geometry.subject import grams_of, observations_of
from neuroabstract.inference.engine import Job, Scores
from neuroabstract.io.files import check_space

logger = logging.getLogger(__name__)

SUBJECT_FOLDS = _DEALT_FOLDS = 10
_CLASSIFIERS = (*FAST, "svm", "logistic")
_Read: TypeAlias = Callable[[Ints], Grams]


def _penalty_in_words(settings: Mapping[str, Any]) -> str:
    name = settings.get("classifier")
    penalty = f"The ridge penalty was {settings['alpha']:g}." if name == "ridge" else ""
    # Records without that setting are of a release that did not scale.
    if name in _CLASSIFIERS[2:] and "keep_baselines" in settings and not settings.get("normalize"):
        scaling = "In each fold, patterns were scaled to a mean variance of 1 in the training data."
        return f"{scaling} {penalty}".strip()
    return penalty


@dataclass(frozen=True, eq=False, kw_only=True)
class ClassifierOptions(Options):
    """See `decode`."""

    classifier: Any = option(
        FAST[0],
        "The first three are fast. The others, and in Python any scikit-learn classifier, are "
        "fitted anew for each fold and shuffle.",
        choices=_CLASSIFIERS,
    )
    alpha: float = option(
        Classifier.alpha,
        "The penalty of ridge, relative to the mean variance of the features.",
        methods=_penalty_in_words,
    )
    keep_baselines: bool = option(
        False, "Classify the patterns as they are, without removing each run's mean pattern."
    )
    average: bool = option(
        False,
        "Classify the mean of each cell in each partition, and not single observations.",
        methods="Repeats of a condition that were held out together were averaged first.",
    )
    normalize: str | None = revised(
        Options,
        "normalize",
        help="Z-score, or also whiten, by each fold's training data.",
        methods={
            "feature": "In each fold, every feature was z-scored by its mean and SD in the "
            "training data.",
            "shrinkage": "In each fold, patterns were centred and whitened by the mean and a "
            "shrunk estimate of the covariance of the training data (Chen et al. 2010).",
        },
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < self.alpha < math.inf:
            raise InputError(f"{named('alpha')} is {self.alpha}; give a positive number.")
        if not hasattr(self.classifier, "get_params"):
            check_choice("classifier", self.classifier, _CLASSIFIERS)

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"classifier": " ".join(str(self.classifier).split())}

    @property
    def metric(self) -> Cleaning:
        """As the classifier does: all but the two of class means allow for correlated noise."""
        whitens, centres = self.classifier not in FAST[:2], self.classifier == "correlation"
        return Cleaning(self.remove_mean or centres, "shrinkage" if whitens else self.normalize)

    @property
    def chosen_classifier(self) -> Classifier:
        """The classifier, with its penalty and how it normalises."""
        is_named = isinstance(self.classifier, str)
        return Classifier(_rule(self.classifier), self.alpha, self.normalize, is_named)

    def runs_to_centre(self, design: Design) -> Ints | None:
        """The run of each observation, if there are baselines to remove."""
        has_runs = design.runs is not None and design.shared.unit in (RUN, SESSION)
        if self.keep_baselines or not (has_runs or self.level == "across-subjects"):
            return None
        return design.runs if has_runs else np.zeros(len(design), int)


def on_folds(
    measure: Measure, sample: Sample, options: ClassifierOptions, splits: Ints | None = None
) -> Plan:
    """Plan the accuracy in held-out partitions, and for a measure of abstraction in contexts too.

    With (n_splits, n_cells) `splits`, it is the mean over those ways to group the cells, and not
    that of each factor.

    Returns
    -------
    Plan
        It has a job for each subject and any group mean, or across subjects one for everyone.
    """
    across, pools = options.level == "across-subjects", options.level == "group-mean"
    generalises, of_factors = measure.about_abstraction, splits is None
    designs, held_out, null = _partitioned(measure, sample, options, of_factors=of_factors)
    # What is held out together gets a number, the same in all subjects, in the place of a run.
    width = max(held.shape[1] for held in held_out)
    held_out = [np.pad(held, [(0, 0), (0, width - held.shape[1])]) for held in held_out]
    sets, numbers = number_rows(np.vstack(held_out))
    each = np.split(numbers, np.cumsum(list(map(len, designs)))[:-1])
    designs = [replace(design, runs=own) for design, own in zip(designs, each, strict=True)]
    is_pseudo = options.level == "pseudo-population"  # Its sessions were centred.
    runs = [None if is_pseudo else options.runs_to_centre(design) for design in sample.designs]
    cells = [Cells.from_design(design, by_run=True) for design in designs]
    # For each subject, the levels and last that number of what is classified.
    keys = [some.keys if options.average else some.keys[some.of_row] for some in cells]
    if (most := max(map(len, keys))) > MAX_OBSERVATIONS:
        raise InputError(
            f"A subject has {most:,} observations and the limit for classifying is "
            f"{MAX_OBSERVATIONS:,}. Use {named('average', True)}."
        )
    rows = [
        replace(
            designs[0],
            codes=own[:, :-1],
            runs=sets[own[:, -1], 0] * (not across),
            sharing=None,
            quantities=None,
        )
        for own in keys
    ]
    means = [some.averaged() for some in cells] if options.average else cells
    tested = [GroupMean(means).cells.keys] if pools else keys
    targets = (each_factor if of_factors else all_cells)(sample.design)
    is_small = measure.beside and max(map(len, sample.cells)) <= MOST_CELLS
    settings = options.chosen_classifier, options.cleaning, generalises, splits

    def blocks(subjects: Iterable[Loaded]) -> Iterator[Block]:
        for number, held, _ in subjects:
            block = observations_of(held, measure.name)
            yield replace(block, data=cells[number].means(block.data)) if options.average else block

    def job(
        keys: Ints,
        whose: Ints | int,
        block: Block,
        read: _Read | None = None,
        *,
        are_means: bool = False,
    ) -> Job:
        """`whose` says which subject's shuffles apply to each row of the block."""
        subject, in_runs = np.full(len(keys), whose), None
        if own := [x for number in np.unique(subject) if (x := runs[number]) is not None]:
            # Means are of no single run, but their partitions have baselines.
            in_runs = 0 * subject if are_means or options.average else np.concatenate(own)
        decode = Decoder(keys[:, :-1], sets[keys[:, -1]], subject, *settings, in_runs)
        if isinstance(block, Redrawn):
            codes = block.codes if of_factors else number_rows(block.codes)[1][:, None]
            of_draw = Decoder(codes, block.held, 0 * codes[:, 0], *settings, only_last=True)

        def score(regions: Ints) -> Scores:
            scores = decode(some := block[regions])
            if isinstance(some, Redrawn):
                scores = some.scores(scores, of_draw)
            return with_signal(scores, read(regions), targets) if read else scores

        return Job(score, len(block.members), decode.width, None)

    def each_subject(subjects: Iterable[Loaded]) -> Iterator[Job]:
        mean = GroupMean(means)
        for number, block in enumerate(blocks(subjects)):
            if pools:
                mean.add(number, block.data)
            grams = grams_of(block, rows[number], Cleaning(options.remove_mean), crossed=is_small)
            own = job(keys[number], number, block, grams.__getitem__ if grams.repeated else None)
            yield replace(own, subject=number)
        if pools:
            yield job(tested[0], 0, replace(block, data=mean.data), are_means=True)

    def all_subjects(subjects: Iterable[Loaded]) -> Iterator[Job]:
        whose, everyone = np.repeat(np.arange(len(keys)), list(map(len, keys))), np.vstack(keys)
        yield job(everyone, whose, _stacked(blocks(subjects), len(whose)))

    return Plan(
        targets=targets,
        jobs=all_subjects if across else each_subject,
        null=null,
        movable=lambda f, null: [movable(own[:, :-1], own[:, -1], f, null).keys for own in tested],
        warnings=[] if across else _cautions(sample, held_out, generalises=generalises),
        record=about_folds(sample.designs, held_out, options),
    )


def _partitioned(
    measure: Measure, sample: Sample, options: Options, *, of_factors: bool
) -> tuple[list[Design], list[Ints], str]:
    """Each subject's design, and what its folds hold out. And the null for it.

    Unless it is `of_factors`, a design has a single factor, whose levels are the cells.
    """
    across, designs = options.level == "across-subjects", list(sample.designs)
    needs_runs = not (across or measure.about_abstraction)
    # A model's items that are each a cell have no repeats, and are dealt into partitions.
    deals = needs_runs and sample.repeats == "items"
    deals = deals and all(cells.weights.max() == 1 for cells in sample.cells)
    if needs_runs and options.null == "within":
        raise InputError(
            "The null `within` relabels all runs alike, which leaves a conjunctive code "
            "decodable. Use within-run."
        )
    if deals and not of_factors:
        raise InputError(
            "Shattering tests each cell on items that it did not train on, and each cell has "
            "one. Name fewer factors, so that the other columns give each cell several items."
        )
    if deals and options.null == "within-run":
        raise InputError(
            "Each cell has one item, so the null within-run has next to nothing to move. "
            f"Use {named('null', 'free')}."
        )
    null = "free" if deals else measure.null(options)
    if options.shuffle == "shared" and null != "within":
        raise InputError(f"The null {null} has no shared shuffles. Leave out {named('shuffle')}.")
    if across and len(designs) < 2:
        raise InputError("The level across-subjects needs at least two subjects.")
    if not of_factors:
        cells, cell = number_rows(np.vstack([design.codes for design in designs]))
        for number, design in enumerate(designs):
            codes, cell = np.split(cell, [len(design)])
            levels = (tuple(range(len(cells))),)
            designs[number] = replace(
                design, factors=("cell",), levels=levels, codes=codes[:, None]
            )
    parts = [
        _dealt(d, options.seed) if deals else partitions(fairly_ordered(d)) for d in sample.designs
    ]
    if across:
        n = min(len(designs), SUBJECT_FOLDS)
        parts = [np.full(len(own), number * n // len(parts)) for number, own in enumerate(parts)]
    if options.level in ("across-subjects", "group-mean"):
        held_out = with_items(sample.designs, parts)
    else:
        held_out = [with_items([d], [own])[0] for d, own in zip(sample.designs, parts, strict=True)]
    if needs_runs and not any(held.any() for held in held_out):
        raise InputError(
            "Decoding holds out runs or repeats, and no subject has two. Add repeats, or use "
            f"{named('level', 'across-subjects')}."
        )
    return designs, held_out, null


def _cautions(sample: Sample, held_out: list[Ints], *, generalises: bool) -> list[str]:
    each = zip(sample.subjects, held_out, strict=True)
    single = [subject.name for subject, held in each if not held.any()]
    if not single or sample.design.runs is None:
        return []
    outcome = "training and testing share its noise" if generalises else "no score"
    return [f"Subject {listed(single, 3)} has a single run, so {outcome}."]


def _stacked(blocks: Iterable[Block], n_rows: int) -> Block:
    """One subject under another, in a file that is read like an array."""
    for number, block in enumerate(blocks):
        if not number:
            stack = Stack(block.data.shape[1])
            size = n_rows * block.data.shape[1] * stack.dtype.itemsize
            check_space(Path(gettempdir()), size, "Set TMPDIR to a larger disk")
        stack.append(block.data)
    return replace(block, data=cast(Floats, stack))


def _dealt(design: Design, seed: int) -> Ints:
    """Partitions for items that are each a cell. The order of the rows does not matter."""
    n = len(design)
    order = np.random.default_rng(seed).permutation(n)
    return order[number_rows(design.codes)[1]] % min(_DEALT_FOLDS, max(2, n // 4))


def _rule(classifier: Any) -> Any:
    if classifier in FAST:
        return classifier
    logger.info("This classifier is fitted anew for every shuffle. Ridge is far quicker.")
    from sklearn import config_context
    from sklearn.linear_model import LogisticRegression
    from sklearn.multiclass import OneVsRestClassifier
    from sklearn.svm import SVC

    if classifier == "svm":
        return SVC(kernel="linear")
    if classifier == "logistic":
        binary = LogisticRegression(solver="liblinear", random_state=0)
        with config_context(enable_metadata_routing=True):
            return OneVsRestClassifier(binary.set_fit_request(sample_weight=True))
    return classifier


def about_folds(
    designs: Sequence[Design], held_out: Sequence[Ints], options: ClassifierOptions
) -> dict[str, object]:
    """What a record gains: what the folds held out, and whether runs were centred."""
    pairs = list(zip(designs, held_out, strict=True))
    units = [design.shared.unit for design, held in pairs if held[:, 0].any()]
    items = [name for design, held in pairs if held.any() for name in design.shared.items]
    found: dict[str, object] = {
        "folds": Folds(
            groups=list(dict.fromkeys(units)),
            items=sorted(set(items)),
            centred=any(options.runs_to_centre(design) is not None for design in designs),
        )
    }
    in_sets = any(d.runs is not None and len(set(d.runs)) > len(set(x[:, 0])) for d, x in pairs)
    is_within = options.level != "across-subjects"
    return found | ({"runs_in_sets": True} if in_sets and is_within else {})
