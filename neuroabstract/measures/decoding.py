"""Decoding: the accuracy with which a factor's levels are classified in held-out data."""

from neuroabstract.analysis.loop import run
from neuroabstract.analysis.measure import Measure
from neuroabstract.analysis.on_folds import SUBJECT_FOLDS, ClassifierOptions, on_folds
from neuroabstract.core.errors import joined
from neuroabstract.core.groups import OBSERVATION
from neuroabstract.core.record import RegionRecord
from neuroabstract.report.methods import GROUPS
from neuroabstract.results.region_result import RegionResult

_IN_WORDS = {
    "nearest-mean": "a nearest-mean classifier",
    "correlation": "a classifier that correlates patterns with the class means",
    "ridge": "a ridge classifier",
    "svm": "a linear support vector machine (C = 1)",
    "logistic": "one-versus-rest logistic regression (L2 penalty, C = 1)",
}
_GROUPS = GROUPS | {OBSERVATION: "repeats of each condition"}
_OF_REPEATS = {"runs": "runs", "unmarked": _GROUPS[OBSERVATION]}
_CENTRED = (
    " Baselines were removed by centring each run, or else each set of runs, where all of them "
    "held every level."
)


def classifier_in_words(record: RegionRecord) -> str:
    """For a methods sentence."""
    name = record["settings"]["classifier"]
    return _IN_WORDS.get(name, f"the classifier {name}")


def held_out(record: RegionRecord) -> str:
    """What the folds left out of training."""
    level, folds = record["settings"]["level"], record.get("folds")
    groups = [_GROUPS.get(unit, f"{unit}s") for unit in folds["groups"]] if folds else []
    groups = groups or [_OF_REPEATS.get(record.get("repeats", ""), "data")]
    if record.get("repeats") == "items":
        groups = ["items"]
    if level == "across-subjects":
        groups = [f"subjects (at most {SUBJECT_FOLDS} folds)"]
    found = f"held-out {' or '.join(groups)}"
    if folds and folds["items"]:
        found += f"{'' if groups == ['items'] else ' and items'} ({joined(folds['items'])})"
    if level == "pseudo-population":
        return f"pseudo-trials of {found}" if folds else "held-out pseudo-trials"
    return found


def accuracy_in_words(record: RegionRecord) -> str:
    """The sentences on weights and baselines. Records without `folds` are of analyses without."""
    if "folds" not in record:
        return "Accuracy was the mean recall of the classes."
    return (
        "Accuracy was the mean recall of the classes. Conditions weighed equally in training and "
        "in accuracy." + _CENTRED * record["folds"]["centred"]
    )


DECODE = Measure(
    name="decode",
    column="accuracy",
    title="Decoding",
    label="Accuracy",
    meaning="Accuracy is how often a classifier names a factor's level from patterns that it has "
    "not seen.",
    claim="decodable",
    plan=on_folds,
    options=ClassifierOptions,
    chance="chance",
    accuracies=("accuracy",),
    nulls=("within-run", "free"),
    nulls_across_subjects=("whole-subject", "within"),
    levels=("subject", "across-subjects", "group-mean", "pseudo-population"),
    averages_runs=False,
    methods=lambda record: (
        f"Each factor's levels were decoded by {classifier_in_words(record)} in "
        f"{held_out(record)}. {accuracy_in_words(record)}"
    ),
)


@DECODE.public(ClassifierOptions)
def decode(options: ClassifierOptions) -> RegionResult:
    """Classify each factor's levels in held-out runs, or in a tenth of the subjects at a time.

    Blocks or trials stand in for runs, and any items are held out too. Cells weigh equally, so
    chance is 1 / n_levels even with unequal counts. One factor is enough.

    Returns
    -------
    RegionResult
        A row per region and factor, with its `accuracy`, `chance`, `p` and `p_fwe`.

    Examples
    --------
    >>> trials = {"run": [1, 1, 2, 2], "hand": ["left", "right", "left", "right"]}
    >>> patterns = np.array([[1, 0], [0, 1], [2, 0], [0, 2]])
    >>> na.decode(patterns, trials, factors=["hand"], permutations=0).table["accuracy"].tolist()
    [1.0]
    """
    return run(DECODE, options)
