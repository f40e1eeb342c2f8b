"""Cross-condition generalisation: decoding in a context that the classifier has not seen."""

from dataclasses import replace

from neuroabstract.analysis.loop import run
from neuroabstract.analysis.on_folds import ClassifierOptions
from neuroabstract.core.record import RegionRecord
from neuroabstract.measures.decoding import DECODE, accuracy_in_words, classifier_in_words, held_out
from neuroabstract.results.region_result import RegionResult


def _methods(record: RegionRecord) -> str:
    alone = record.get("repeats") == "none" and record["settings"]["level"] != "across-subjects"
    tested = "held-out contexts" if alone else f"held-out contexts of {held_out(record)}"
    return (
        f"For cross-condition generalisation (Bernardi et al. 2020), {classifier_in_words(record)} "
        f"was tested in {tested}. {accuracy_in_words(record)}"
    )


CCGP = replace(
    DECODE,
    name="ccgp",
    title="Cross-condition generalisation",
    meaning="Accuracy is how often a classifier names a factor's level in a context that it has "
    "not seen.",
    nulls=("within", "within-run"),
    about_abstraction=True,
    methods=_methods,
)


@CCGP.public(ClassifierOptions)
def ccgp(options: ClassifierOptions) -> RegionResult:
    """Measure cross-condition generalisation: classify levels in a context that was held out.

    Where there are repeats, the test data also come from another partition than the training data.

    Returns
    -------
    RegionResult
        A row per region and factor, with its `accuracy`, `chance`, `p` and `p_fwe`.

    Examples
    --------
    >>> cells = {"colour": ["red", "red", "blue", "blue"], "shape": ["o", "x", "o", "x"]}
    >>> square = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    >>> na.ccgp(square, cells, factors=list(cells), permutations=0).table["accuracy"].tolist()
    [1.0, 1.0]
    """
    return run(CCGP, options)
