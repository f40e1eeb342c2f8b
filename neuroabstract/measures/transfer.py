"""Transfer: train in one context or at one moment, and test in every other."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import factorial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from neuroabstract.analysis import design_remarks
from neuroabstract.analysis.classification import ClassifierOptions, checked_rule, runs_in_sets
from neuroabstract.analysis.measure import Measure
from neuroabstract.analysis.run import run
from neuroabstract.analysis.sample import Sample
from neuroabstract.analysis.scoring import Scoring
from neuroabstract.core.arrays import Floats, Ints, mean_of_scores
from neuroabstract.core.declared import REQUIRED, option
from neuroabstract.core.errors import InputError, check_choice, named
from neuroabstract.core.limits import MAX_TRANSFERS
from neuroabstract.core.record import RegionRecord
from neuroabstract.core.regions import TIME, Regions, region_names
from neuroabstract.decoding.classifiers import Classifier
from neuroabstract.geometry.partitions import partitions
from neuroabstract.inference.engine import Scores
from neuroabstract.inference.transfer_scorer import TransferScorer
from neuroabstract.measures.decoding import classifier_in_words, held_out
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
        REQUIRED, "The factor whose levels are crossed, or time.", metavar="FACTOR"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.factors and self.across not in (*self.factors, TIME):
            vars(self).update(factors=(*self.factors, self.across))


class _Transfer(Scoring):
    options: TransferOptions

    def __init__(self, measure: Measure, sample: Sample, options: TransferOptions) -> None:
        super().__init__(measure, sample, options)
        factors, levels = sample.design.factors, sample.design.levels
        check_choice("across", options.across, dict.fromkeys([*factors, TIME]))
        self._across = factors.index(options.across) if options.across in factors else None
        self._decoded = [f for f in range(len(factors)) if f != self._across]
        self.factors = tuple(factors[f] for f in self._decoded)
        self._slices: Sequence[Any] = () if self._across is None else levels[self._across]
        self._partitions = [partitions(design) for design in sample.designs]
        self.naming["title"] = f"Transfer across {options.across}"
        self._classifier = Classifier(
            checked_rule(options.classifier), options.alpha, options.normalize
        )
        self._check()
        n_labellings = factorial(min(len(levels[f]) for f in self._decoded)) ** len(sample.subjects)
        if self._across is None or (not options.null and n_labellings < _ENOUGH_LABELLINGS):
            self.null = "within-run"

    def scored_regions(self, regions: Regions) -> Regions:
        keys, over_time = regions.to_table(), self._across is None
        if over_time and TIME not in keys:
            raise InputError(
                f"The data have no time axis. Give {named('times')}, or cross a factor."
            )
        if over_time:
            self._slices = keys[TIME].unique().tolist()
        n = len(self._slices)
        bases = np.arange(0, len(regions), n if over_time else 1)
        if len(bases) * n * n > MAX_TRANSFERS:
            raise InputError(
                f"Regions × train × test is {len(bases) * n * n:,} and the limit is "
                f"{MAX_TRANSFERS:,}. Use fewer regions, or wider windows of time."
            )
        base, train, test = np.indices((len(bases), n, n)).reshape(3, -1)
        keys = keys.drop(columns=[TIME] if over_time else []).take(bases[base])
        slices = pd.Index(self._slices)
        keys = keys.assign(train=slices[train], test=slices[test]).reset_index(drop=True)
        pairs = " (" + keys["train"].astype(str) + " to " + keys["test"].astype(str) + ")"
        names = region_names(keys) + pairs
        if not any(partition.any() for partition in self._partitions):
            self.undefined = train == test
        return Regions(
            names.tolist(),
            [regions.members[r] for r in bases[base].tolist()],
            sizes=None if regions.sizes is None else regions.sizes[bases[base]],
            keys=keys,
            neighbours=_neighbours(regions, len(bases), n, over_time=over_time),
        )

    def scorer(self, subject: int) -> TransferScorer:
        codes, options = self.sample.designs[subject].codes, self.options
        return TransferScorer(
            codes[:, self._decoded],
            None if self._across is None else codes[:, self._across],
            len(self._slices),
            self._partitions[subject],
            subject,
            options.seed,
            self._classifier,
            options.remove_mean,
        )

    def shuffled_keys(self, factor: int, null: str) -> list[Ints]:
        subjects = range(len(self.sample.subjects))
        return [self.scorer(subject).shuffled_keys(factor, null)[0] for subject in subjects]

    def columns(self, each: Sequence[Scores]) -> dict[str, Floats]:
        cosine = mean_of_scores(np.array([scores.details["cosine"] for scores in each]))
        return super().columns(each) | {"cosine": cosine}

    def qualified(self, columns: dict[str, Floats]) -> dict[str, Floats]:
        """A pair counts only as far as each of its slices holds a code of its own.

        Moving single observations also takes the code out of the other slice. Where only one of
        the two has a code, accuracy strays further from chance than that null allows.
        """
        if self.null != "within-run":
            return columns
        n = len(self._slices)
        for name in columns.keys() - {"cluster"}:
            pairs = columns[name].reshape(-1, n, n)
            alone = pairs.diagonal(axis1=1, axis2=2)
            weaker = np.minimum if name == "prevalence" else np.fmax
            least = weaker(pairs, weaker(alone[:, :, None], alone[:, None]))
            columns[name] = np.where(np.isnan(pairs), np.nan, least).ravel()
        return columns

    def record_keys(self) -> dict[str, Any]:
        return super().record_keys() | runs_in_sets(self.sample.designs, self._partitions)

    def cautions(self) -> list[str]:
        return design_remarks.repeats_without_runs(self.sample)

    def _check(self) -> None:
        options = self.options
        if not self.factors:
            raise InputError(f"Only {options.across} is named. Name a factor to decode too.")
        if self._across is None and options.null == "within":
            raise InputError("Over time, labels move between trials. Use the null within-run.")
        if self._across is None and not any(partition.any() for partition in self._partitions):
            raise InputError("Transfer over time holds out repeats, and no cell has two.")
        if options.shuffle == "shared" and options.null != "within":
            raise InputError(f"Shared shuffles need {named('null', 'within')}.")


def _neighbours(regions: Regions, n_bases: int, n: int, *, over_time: bool) -> Any:
    """Neighbouring regions are linked in each pair of slices, and so are neighbouring times."""
    if regions.neighbours is None:
        return None
    if not over_time:
        return sparse.kron(regions.neighbours, sparse.eye_array(n * n))
    along_train = sparse.kron(regions.neighbours, sparse.eye_array(n))
    steps = sparse.eye_array(n, k=1) + sparse.eye_array(n, k=-1)
    return along_train + sparse.kron(sparse.eye_array(n_bases * n), steps)


def _methods(record: RegionRecord) -> str:
    settings = record["settings"]
    across = settings["across"]
    where = "at each time" if across == TIME else f"in each level of {across}"
    tested = "every other" if record.get("repeats") == "none" else f"{held_out(record)} of each"
    sentences = [
        f"For transfer (after King and Dehaene 2014), {classifier_in_words(record)} was trained "
        f"{where} and tested in {tested}. Accuracy was the mean recall of the levels."
    ]
    if record["tests"] and record.get("repeats") != "none":
        sentences.append(_DIAGONAL[settings["null"]])
    return " ".join(sentences)


TRANSFER = Measure(
    name="transfer",
    column="accuracy",
    title="Transfer",
    label="Accuracy",
    bind=_Transfer,
    options=TransferOptions,
    per_factor=True,
    chance="chance",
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
    """Train in each level of one factor, or at each time, and test in every other.

    It gives a row per region, decoded factor, `train` and `test`, with the accuracy in held-out
    repeats and the `cosine` between the two coding directions. All of them are corrected as one
    family. It shows which contexts break a code, which the one mean of `ccgp` hides.

    Examples
    --------
    >>> cells = {"colour": ["red", "blue"] * 3, "shape": [*"ooxxvv"]}
    >>> patterns = np.array([[1, 0], [0, 1], [2, 0], [0, 2], [0, 1], [1, 0]])
    >>> result = na.transfer(patterns, cells, factors=["colour"], across="shape", permutations=0)
    >>> result.table.query("train == 'o'")[["test", "accuracy"]].to_numpy().tolist()
    [['o', nan], ['v', 0.0], ['x', 1.0]]
    """
    return run(TRANSFER, options)
