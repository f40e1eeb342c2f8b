"""Decoding: the accuracy with which a factor's levels are classified in held-out data."""

from neuroabstract.analysis.loop import run
from neuroabstract.analysis.measure import Measure
from neuroabstract.analysis.on_folds import SUBJECT_FOLDS, ClassifierOptions, on_folds
from neuroabstract.core.record import RegionRecord
from neuroabstract.results.region_result import RegionResult

_IN_WORDS = {
    "nearest-mean": "a nearest-mean classifier",
    "correlation": "a classifier that correlates patterns with the class means",
    "ridge": "a ridge classifier",
    "svm": "a linear support vector machine (C = 1)",
    "logistic": "one-versus-rest logistic regression (L2 penalty, C = 1)",
}


def classifier_in_words(record: RegionRecord) -> str:
    """For a methods sentence."""
    name = record["settings"]["classifier"]
    return _IN_WORDS.get(name, f"the classifier {name}")


def held_out(record: RegionRecord) -> str:
    """What the folds left out of training."""
    if record["settings"]["level"] == "across-subjects":
        return f"held-out subjects (at most {SUBJECT_FOLDS} folds)"
    if record["settings"]["level"] == "pseudo-population":
        return "held-out pseudo-trials"
    kinds = {"runs": "held-out runs", "unmarked": "held-out repeats of each condition"}
    kinds["items"] = "held-out items"
    return kinds.get(record.get("repeats", ""), "held-out data")


DECODE = Measure(
    name="decode",
    column="accuracy",
    title="Decoding",
    label="Accuracy",
    plan=on_folds,
    options=ClassifierOptions,
    chance="chance",
    nulls=("within-run", "free"),
    nulls_across_subjects=("whole-subject", "within"),
    levels=("subject", "across-subjects", "group-mean", "pseudo-population"),
    averages_runs=False,
    methods=lambda record: (
        f"Each factor's levels were decoded by {classifier_in_words(record)} in "
        f"{held_out(record)}, and accuracy was the mean recall of the levels."
    ),
)


@DECODE.public(ClassifierOptions)
def decode(options: ClassifierOptions) -> RegionResult:
    """Classify each factor's levels in held-out runs, or in a tenth of the subjects at a time.

    Accuracy is the mean recall of the levels, so chance is 1 / n_levels even with unequal counts.
    One factor is enough.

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
