"""Shattering dimensionality: the mean accuracy over balanced splits of the cells."""

from dataclasses import dataclass, replace

import numpy as np

from neuroabstract.analysis.loop import run
from neuroabstract.analysis.measure import Measure, Plan
from neuroabstract.analysis.on_folds import ClassifierOptions, on_folds
from neuroabstract.analysis.sample import Sample
from neuroabstract.core.arrays import number_rows
from neuroabstract.core.declared import option, revised
from neuroabstract.core.limits import MAX_SPLITS
from neuroabstract.core.record import RegionRecord
from neuroabstract.decoding.splits import balanced_splits
from neuroabstract.measures.decoding import DECODE, accuracy_in_words, classifier_in_words, held_out
from neuroabstract.results.region_result import RegionResult


@dataclass(frozen=True, eq=False, kw_only=True)
class ShatterOptions(ClassifierOptions):
    """See `shatter`."""

    splits: int = option(50, "The most splits to use. More are sampled.", span=(1, MAX_SPLITS))
    permutations: int = revised(ClassifierOptions, "permutations", default=200)


def _plan(measure: Measure, sample: Sample, options: ShatterOptions) -> Plan:
    n_cells = len(number_rows(np.vstack([cells.levels for cells in sample.cells]))[0])
    splits = balanced_splits(n_cells, options.splits, np.random.default_rng(options.seed))
    return on_folds(measure, sample, options, splits)


def _methods(record: RegionRecord) -> str:
    settings = record["settings"]
    return (
        "Shattering dimensionality (Bernardi et al. 2020) was the mean accuracy of "
        f"{classifier_in_words(record)} in {held_out(record)}, over all balanced splits of the "
        f"conditions or, if there were more, {settings['splits']:,} drawn at random (seed "
        f"{settings['seed']}). {accuracy_in_words(record)}"
    )


SHATTER = replace(
    DECODE,
    name="shatter",
    title="Shattering dimensionality",
    label="Mean accuracy",
    meaning="Accuracy is the mean over many ways to split the conditions in two, and is high if "
    "the code has many dimensions.",
    claim="significant",
    plan=_plan,
    options=ShatterOptions,
    methods=_methods,
)


@SHATTER.public(ShatterOptions)
def shatter(options: ShatterOptions) -> RegionResult:
    """Measure shattering dimensionality: the mean accuracy over balanced splits of the cells.

    Returns
    -------
    RegionResult
        A row per region, with its mean `accuracy`, `chance`, `p` and `p_fwe`.

    Examples
    --------
    >>> trials = {"run": [1, 1, 1, 1, 2, 2, 2, 2], "item": [*"abcdabcd"]}
    >>> patterns = np.vstack([np.eye(4), np.eye(4)])
    >>> na.shatter(patterns, trials, factors=["item"]).table["accuracy"].tolist()
    [1.0]
    """
    return run(SHATTER, options)
