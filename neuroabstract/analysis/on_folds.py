"""The options and the plan of measures that classify observations."""

import logging
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import gettempdir
from typing import Any, TypeAlias, cast

import numpy as np

from neuroabstract.analysis import design_remarks
from neuroabstract.analysis.measure import Measure, Plan, all_cells, each_factor
from neuroabstract.analysis.on_geometry import MOST_CELLS, watched, with_signal
from neuroabstract.analysis.options import Options
from neuroabstract.analysis.sample import Sample
from neuroabstract.analysis.sources import Loaded
from neuroabstract.core.arrays import Floats, Ints, number_rows
from neuroabstract.core.declared import option, revised
from neuroabstract.core.design import Design
from neuroabstract.core.errors import InputError, check_choice, listed, named
from neuroabstract.core.limits import MAX_OBSERVATIONS
from neuroabstract.decoding.accuracy import Decoder
from neuroabstract.decoding.classifiers import FAST, Classifier
from neuroabstract.decoding.folds import movable
from neuroabstract.decoding.pooling import Stack
from neuroabstract.geometry.block import Block, Cleaning
from neuroabstract.geometry.cells import Cells, GroupMean, partitions
from neuroabstract.geometry.grams import Grams
from neuroabstract.geometry.group import GroupGeometry
from neuroabstract.geometry.subject import grams_of, observations_of
from neuroabstract.inference.engine import Job, Scores
from neuroabstract.io.files import check_space

logger = logging.getLogger(__name__)

SUBJECT_FOLDS = _ITEM_FOLDS = 10
_CLASSIFIERS = (*FAST, "svm", "logistic")
_Read: TypeAlias = Callable[[Ints], Grams]


def _penalty_in_words(settings: Mapping[str, Any]) -> str:
    is_ridge = settings.get("classifier") == "ridge"
    return f"The ridge penalty was {settings['alpha']:g}." if is_ridge else ""


@dataclass(frozen=True, eq=False, kw_only=True)
class ClassifierOptions(Options):
    """See `decode`."""

    classifier: Any = option(
        FAST[0],
        "The first three are fast. The others, and in Python any scikit-learn classifier, are "
        "fitted anew for each fold and shuffle.",
        choices=_CLASSIFIERS,
    )
    alpha: float = option(Classifier.alpha, "The penalty of ridge.", methods=_penalty_in_words)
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
    def chosen_classifier(self) -> Classifier:
        """The classifier, with its penalty and how it normalises."""
        return Classifier(_rule(self.classifier), self.alpha, self.normalize)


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
    designs, null = _partitioned(measure, sample, options, of_factors=of_factors)
    cells = [Cells.from_design(design, by_run=True) for design in designs]
    # For each subject, the levels and last the partition of what is classified.
    keys = [some.keys if options.average else some.keys[some.of_row] for some in cells]
    if (most := max(map(len, keys))) > MAX_OBSERVATIONS:
        raise InputError(
            f"A subject has {most:,} observations and the limit for classifying is "
            f"{MAX_OBSERVATIONS:,}. Use {named('average', True)}."
        )
    rows = [replace(designs[0], codes=own[:, :-1], runs=own[:, -1], sharing=None) for own in keys]
    means = [some.averaged() for some in cells] if options.average else cells
    tested = [GroupMean(means).cells.keys] if pools else keys
    targets = (each_factor if of_factors else all_cells)(sample.design)
    group = GroupGeometry(list(map(Cells.from_design, rows)))
    is_small = measure.beside and len(group.cells) <= MOST_CELLS
    watches = is_small and generalises and len(rows) > 1 and options.permutations > 0
    settings = options.chosen_classifier, options.cleaning, generalises, splits

    def blocks(subjects: Iterable[Loaded]) -> Iterator[Block]:
        for number, held, _ in subjects:
            block = observations_of(held, measure.name)
            yield replace(block, data=cells[number].means(block.data)) if options.average else block

    def job(keys: Ints, whose: Ints | int, block: Block, read: _Read | None = None) -> Job:
        """`whose` says which subject's shuffles apply to each row of the block."""
        decode = Decoder(keys[:, :-1], keys[:, -1], np.full(len(keys), whose), *settings)

        def score(regions: Ints) -> Scores:
            scores = decode(block[regions])
            return with_signal(scores, read(regions), targets) if read else scores

        return Job(score, len(block.members), decode.width, None)

    def each_subject(subjects: Iterable[Loaded]) -> Iterator[Job]:
        mean = GroupMean(means)
        for number, block in enumerate(blocks(subjects)):
            if pools:
                mean.add(number, block.data)
            grams = grams_of(block, rows[number], Cleaning(options.remove_mean), crossed=is_small)
            with watched(grams, group if watches else None) as read:
                own = job(keys[number], number, block, read if grams.repeated or watches else None)
                yield replace(own, subject=number)
        if pools:
            yield job(tested[0], 0, replace(block, data=mean.data))

    def all_subjects(subjects: Iterable[Loaded]) -> Iterator[Job]:
        whose, everyone = np.repeat(np.arange(len(keys)), list(map(len, keys))), np.vstack(keys)
        everyone[:, -1] = whose * min(len(keys), SUBJECT_FOLDS) // len(keys)
        yield job(everyone, whose, _stacked(blocks(subjects), len(whose)))

    held_out = [] if across else [own[:, -1] for own in keys]
    return Plan(
        targets=targets,
        jobs=all_subjects if across else each_subject,
        null=null,
        movable=lambda f, null: [movable(own[:, :-1], own[:, -1], f, null).keys for own in tested],
        group=group,
        warnings=_cautions(sample, held_out, generalises=generalises, of_factors=of_factors),
        record=runs_in_sets(sample.designs, held_out),
    )


def _partitioned(
    measure: Measure, sample: Sample, options: Options, *, of_factors: bool
) -> tuple[list[Design], str]:
    """Each subject's design, with what folds hold out in the place of runs. And the null for it.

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
    divide = partial(_dealt, seed=options.seed) if deals else partitions
    designs = [replace(design, runs=None if across else divide(design)) for design in designs]
    if needs_runs and not any(np.any(design.runs) for design in designs):
        raise InputError(
            "Decoding holds out runs, and no subject has two. Add a `run` column that marks "
            f"repeats, or use {named('level', 'across-subjects')}."
        )
    return designs, null


def _cautions(
    sample: Sample, held_out: list[Ints], *, generalises: bool, of_factors: bool
) -> list[str]:
    lines = []
    if of_factors and not all(map(_is_balanced, sample.cells)):
        lines.append(
            "The levels do not all come with the same mix of contexts, so the other factors' "
            "codes can move accuracy away from chance. Only the permutation test allows for it."
        )
    lines += design_remarks.repeats_without_runs(sample) if held_out else []
    each = zip(sample.subjects, held_out, strict=False)
    single = [subject.name for subject, partition in each if not partition.any()]
    if single and sample.design.runs is not None:
        outcome = "training and testing share its noise" if generalises else "no score"
        lines.append(f"Subject {listed(single, 3)} has a single run, so {outcome}.")
    return lines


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
    return order[number_rows(design.codes)[1]] % min(_ITEM_FOLDS, max(2, n // 4))


def _rule(classifier: Any) -> Any:
    if classifier in FAST:
        return classifier
    logger.info("This classifier is fitted anew for every shuffle. Ridge is far quicker.")
    from sklearn.linear_model import LogisticRegression
    from sklearn.multiclass import OneVsRestClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import SVC

    if classifier == "svm":
        # Centring leaves the SVM's solution as it is. With a large offset, libsvm's
        # single-precision kernel loses the digits that it needs to converge.
        return make_pipeline(StandardScaler(with_std=False), SVC(kernel="linear"))
    if classifier == "logistic":
        return OneVsRestClassifier(LogisticRegression(solver="liblinear", random_state=0))
    return classifier


def _is_balanced(cells: Cells) -> bool:
    """Whether each factor is independent of the others in the counts of the cells."""
    total = cells.weights.sum()
    shares = [np.bincount(levels, cells.weights)[levels] / total for levels in cells.levels.T]
    return np.allclose(np.prod(shares, axis=0) * total, cells.weights)


def runs_in_sets(designs: Sequence[Design], partitions: Sequence[Ints]) -> dict[str, object]:
    """What a record gains if a fold held out several runs at once."""
    pairs = zip(designs, partitions, strict=False)
    in_sets = any(d.runs is not None and len(set(d.runs)) > len(set(parts)) for d, parts in pairs)
    return {"runs_in_sets": True} if in_sets else {}
