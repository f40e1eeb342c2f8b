"""Transfer: train in one context or at one moment, and test in every other."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import factorial, isqrt

import numpy as np

from neuroabstract.analysis.loop import run, usual_test
from neuroabstract.analysis.measure import Analysis, Measure, Plan
from neuroabstract.analysis.on_folds import ClassifierOptions, about_folds
from neuroabstract.analysis.sample import Sample
from neuroabstract.analysis.sources import Loaded
from neuroabstract.core.arrays import Floats, Ints
from neuroabstract.core.axes import FACTOR, TEST, TIME, TRAIN, Axis
from neuroabstract.core.declared import REQUIRED, option
from neuroabstract.core.design import SUBJECT
from neuroabstract.core.errors import InputError, check_choice, named
from neuroabstract.core.limits import MAX_TRANSFERS
from neuroabstract.core.record import RegionRecord
from neuroabstract.core.regions import Places
from neuroabstract.decoding.folds import fairly_ordered, with_items
from neuroabstract.decoding.pseudo_trials import Redrawn
from neuroabstract.decoding.transfer import Transfer
from neuroabstract.geometry.cells import partitions
from neuroabstract.geometry.contrasts import View
from neuroabstract.geometry.subject import observations_of
from neuroabstract.inference.engine import Job, Scores
from neuroabstract.inference.null import Null
from neuroabstract.measures.decoding import accuracy_in_words, classifier_in_words, held_out
from neuroabstract.results.region_result import RegionResult

_ENOUGH_LABELLINGS = 100
_DIAGONAL = {
    "within": "Where training and testing were in one level, the labels of single observations "
    "were permuted.",
    "within-run": "The p-value of a pair was raised to those of decoding within each of the two.",
}


@dataclass(frozen=True, eq=False, kw_only=True)
class TransferOptions(ClassifierOptions):
    """See `transfer`."""

    across: str = option(
        REQUIRED,
        "The factor whose levels are crossed, or time, or subject if features correspond.",
        metavar="FACTOR",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.factors and self.across not in (*self.factors, TIME, SUBJECT):
            vars(self).update(factors=(*self.factors, self.across))
        if self.stacks_subjects and (self.level, self.test) != ("subject", "permutation"):
            raise InputError(
                f"{named('across', SUBJECT)} scores each pair of subjects. Leave out "
                f"{named('level')} and {named('test')}."
            )

    @property
    def stacks_subjects(self) -> bool:
        return self.across == SUBJECT and SUBJECT not in self.factors


def _plan(measure: Measure, sample: Sample, options: TransferOptions) -> Plan:
    factors, levels, null = sample.design.factors, sample.design.levels, measure.null(options)
    check_choice("across", options.across, dict.fromkeys([*factors, TIME]))
    across = factors.index(options.across) if options.across in factors else None
    decoded = [f for f in range(len(factors)) if f != across]
    held_out = [with_items([d], [partitions(fairly_ordered(d))])[0] for d in sample.designs]
    if not decoded:
        raise InputError(f"Only {options.across} is named. Name a factor to decode too.")
    if across is None and options.null == "within":
        raise InputError("Over time, labels move between trials. Use the null within-run.")
    if across is None and not any(held.any() for held in held_out):
        raise InputError("Transfer over time holds out repeats, and no cell has two.")
    if options.shuffle == "shared" and options.null != "within":
        raise InputError(f"Shared shuffles need {named('null', 'within')}.")
    n_labellings = factorial(min(len(levels[f]) for f in decoded)) ** len(sample.subjects)
    if across is None or (not options.null and n_labellings < _ENOUGH_LABELLINGS):
        null = "within-run"
    settings, each = (options.chosen_classifier, options.remove_mean), []
    for design, held in zip(sample.designs, held_out, strict=True):
        slice_of = None if across is None else design.codes[:, across]
        runs = options.runs_to_centre(design) if options.level == "subject" else None
        each.append(Transfer(design.codes[:, decoded], slice_of, held, *settings, runs))

    def places(given: Places) -> Places:
        if across is None and given.times is None:
            fix = f"Give {named('times')}, or cross a factor"
            raise InputError(f"The data have no time axis. {fix}.")
        outer = replace(given, times=None) if across is None else given
        slices = list(np.asarray(given.times) if across is None else levels[across])
        if (size := len(outer.outer) * len(slices) ** 2) > MAX_TRANSFERS:
            raise InputError(
                f"Regions × train × test is {size:,} and the limit is {MAX_TRANSFERS:,}. Use fewer "
                "regions, or wider windows of time."
            )
        train, test = (Axis.of(key, slices, in_sequence=across is None) for key in (TRAIN, TEST))
        return replace(outer, inner=train * test)

    def jobs(subjects: Iterable[Loaded]) -> Iterator[Job]:
        for number, held, given in subjects:
            if not number:
                scored = places(given)
            transfer = replace(each[number], n_slices=isqrt(len(scored.inner)))
            score = partial(transfer, block := observations_of(held, measure.name))
            if isinstance(block, Redrawn):
                slice_of = None if across is None else block.codes[:, across]
                rows = block.codes[:, decoded], slice_of, block.held
                of_draw = Transfer(*rows, *settings, only_last=True, n_slices=transfer.n_slices)
                score = partial(_over_draws, transfer, of_draw, block)
            yield Job(score, len(scored.outer) * len(scored.inner), transfer.width, number)

    def spread(p: Floats, n_sites: int) -> Floats:
        """A pair is tested only as far as each of its two slices holds a code."""
        p = p.reshape(len(decoded), len(only), -1).swapaxes(1, 2)
        p = p.reshape(len(decoded), -1, n_sites // p[0].size)
        return np.maximum(p[..., None], p[:, :, None]).reshape(len(decoded), -1)

    only = [None] if across is None else list(range(len(levels[across])))
    return Plan(
        views=[[View(f, across, level)] for f in decoded for level in only],
        spread=spread,
        n_slices=len(only),
        targets=Axis.of(FACTOR, (factors[f] for f in decoded)),
        jobs=jobs,
        places=places,
        null=null,
        movable=lambda factor, null: [transfer.movable(factor, null).keys for transfer in each],
        record={"measure": measure.naming | {"title": f"Transfer across {options.across}"}}
        | about_folds(sample.designs, held_out, options),
    )


def _over_draws(of_averages: Transfer, of_draw: Transfer, block: Redrawn, sites: Ints) -> Scores:
    """Score some sites of a pseudo-population. They are all of one region."""
    n = of_draw.n_slices
    n_moments, own = n if of_draw.slice_of is None else 1, sites % n**2
    region = block[sites[0] // n**2 * n_moments + np.arange(n_moments)]
    return region.scores(of_averages(block, sites), partial(of_draw, sites=own), own % (n + 1) == 0)


def _test(analysis: Analysis, nulls: Sequence[Null]) -> list[dict[str, Floats]]:
    """Under the null within-run, a pair counts only as far as each of its slices holds a code.

    Moving single observations also takes the code out of the other slice. Where only one of the two
    has a code, accuracy strays further from chance than that null allows.
    """
    rows, n = usual_test(analysis, nulls), isqrt(len(analysis.places.inner))
    for columns in rows if nulls and analysis.plan.null == "within-run" else ():
        for name in columns.keys() - {"cluster"}:
            pairs = columns[name].reshape(-1, n, n)
            alone = pairs.diagonal(axis1=1, axis2=2)
            weaker = np.minimum if name == "prevalence" else np.fmax
            least = weaker(pairs, weaker(alone[:, :, None], alone[:, None]))
            columns[name] = np.where(np.isnan(pairs), np.nan, least).ravel()
    return rows


def _conclude(analysis: Analysis) -> None:
    if np.isnan(analysis.values).any():
        reason = "train and test differ in their levels, or are one context that has no repeats"
        analysis.not_computed.append({"column": "accuracy", "reason": reason})


def _methods(record: RegionRecord) -> str:
    settings = record["settings"]
    across = settings["across"]
    where = "at each time" if across == TIME else f"in each level of {across}"
    if across == SUBJECT and SUBJECT not in record["factors"]:
        where = "in each subject" + ", after centring on their own mean," * (
            not settings["keep_baselines"]
        )
    tested = "every other" if record.get("repeats") == "none" else f"{held_out(record)} of each"
    sentences = [
        f"For transfer (after King and Dehaene 2014), {classifier_in_words(record)} was trained "
        f"{where} and tested in {tested}. {accuracy_in_words(record)}"
    ]
    if record["tests"] and settings["null"] and record.get("repeats") != "none":
        sentences.append(_DIAGONAL[settings["null"]])
    return " ".join(sentences)


TRANSFER = Measure(
    name="transfer",
    column="accuracy",
    title="Transfer",
    label="Accuracy",
    meaning="Accuracy is that of a classifier which is trained in one context or at one time, and"
    " tested in another.",
    plan=_plan,
    test=_test,
    conclude=_conclude,
    options=TransferOptions,
    chance="chance",
    accuracies=("accuracy",),
    nulls=("within", "within-run"),
    levels=("subject", "pseudo-population"),
    averages_runs=False,
    methods=_methods,
    references=(
        "King and Dehaene 2014, Characterizing the dynamics of mental representations: the "
        "temporal generalization method, Trends in Cognitive Sciences 18, "
        "doi:10.1016/j.tics.2014.01.002",
    ),
    extras={
        "cosine": (
            "Cosine between coding directions",
            "The cosine between the two coding directions was averaged over pairs of levels.",
        )
    },
    refuses={"average": "Transfer classifies single observations."},
    examples=(
        "sub-*.npy --conditions conditions.tsv --factors finger,hand --across hand",
        "sub-*-epo.fif --factors colour,shape --across time --correction cluster",
    ),
)


@TRANSFER.public(TransferOptions)
def transfer(options: TransferOptions) -> RegionResult:
    """Train in each level of one factor, at each time, or in each subject, and test in every other.

    It shows which contexts break a code, which the one mean of `ccgp` hides. All regions and pairs
    are corrected as one family.

    Returns
    -------
    RegionResult
        A row per region, `train`, `test` and decoded factor, with the `accuracy` in held-out
        repeats and the `cosine` between the two coding directions.

    Examples
    --------
    >>> cells = {"colour": ["red", "blue"] * 3, "shape": [*"ooxxvv"]}
    >>> patterns = np.array([[1, 0], [0, 1], [2, 0], [0, 2], [0, 1], [1, 0]])
    >>> result = na.transfer(patterns, cells, factors=["colour"], across="shape", permutations=0)
    >>> result.table.query("train == 'o'")[["test", "accuracy"]].to_numpy().tolist()
    [['o', nan], ['v', 0.0], ['x', 1.0]]
    """
    return run(TRANSFER, options)
