"""Means and tests over networks. A test that has too few seeds, or no spread, gets NaN."""

from itertools import combinations

import numpy as np
import pandas as pd
from scipy import stats

_COLUMNS = ["measure", "among", "first", "second", "test", "estimate", "t", "df", "p"]
_CORRELATIONS = {"Pearson r": stats.pearsonr, "Spearman r": stats.spearmanr}

Test = tuple[object, ...]
"""A row of `_COLUMNS`. Its `estimate` is first less second, or a correlation."""

Tables = dict[str, pd.DataFrame]
"""By the endings of their names, the main one first."""


def tables(rows: pd.DataFrame, keys: list[str], measures: list[str], tests: list[Test]) -> Tables:
    """The rows, the mean, SD and n of each measure by regime and these keys, and the tests."""
    long = rows.melt(["regime", *keys], measures, var_name="measure")
    groups = long.groupby(["regime", *keys, "measure"], sort=False)["value"]
    summary = groups.agg(mean="mean", sd="std", n="count").reset_index()
    tested = pd.DataFrame(tests, columns=_COLUMNS).replace([np.inf, -np.inf], np.nan)
    return {"": rows, "_summary": summary, "_tests": tested}


def between_regimes(rows: pd.DataFrame, measures: list[str], among: str = "") -> list[Test]:
    """A t-test for each measure and each pair of regimes."""
    regimes = list(combinations(rows.groupby("regime", sort=False), 2))
    return [
        t_test(measure, among, later, earlier, "two-sample t", second[measure], first[measure])
        for measure in measures
        for (earlier, first), (later, second) in regimes
    ]


def t_test(
    measure: str, among: str, first: object, second: object, test: str, *samples: "pd.Series[float]"
) -> Test:
    """Test one sample against 0, or two against each other, two-sidedly."""
    one, *other = (sample.dropna() for sample in samples)
    found = stats.ttest_ind(one, *other) if other else stats.ttest_1samp(one, 0)
    estimate = one.mean() - sum(sample.mean() for sample in other)
    p = found.pvalue if np.isfinite(found.statistic) else np.nan
    return measure, among or None, first, second, test, estimate, found.statistic, found.df, p


def correlation(among: str, test: str, points: pd.DataFrame) -> Test:
    """Correlate the columns `ps` and `accuracy`."""
    df = max(0, len(points) - 2)
    r, p = _CORRELATIONS[test](points["ps"], points["accuracy"]) if df else (np.nan, np.nan)
    return "correlation", among, "ps", "accuracy", test, r, np.nan, df, p
