"""Statistics of a brain's PS along the hierarchy.

A factor's `maps` have its PS as observed in their first row. The others are spins of a map of
parcels, or for other regions the subjects one by one.
"""

import warnings
from collections.abc import Callable, Iterator
from functools import cache
from itertools import combinations, product
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from neuroabstract.core.arrays import Bools, Floats, Ints, mean_of_scores
from neuroabstract.inference.spins import spin_p, spins
from neuroabstract.regions.atlas import parcel_key
from neuroabstract.regions.gradients import parcels
from neuroabstract.studies.cpro.hierarchy.sources import Source

Row = dict[str, Any]

_CURVE_POINTS = 60
_BANDWIDTH = 0.08
"""The SD of the smoothing kernel, as a share of the gradient's range."""


def t_test(first: Floats, second: Floats, *, paired: bool = False, **options: Any) -> Row:
    """SciPy's t-test along the last axis. Too few values, or no spread, give NaN."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        found = (stats.ttest_rel if paired else stats.ttest_ind)(first, second, axis=-1, **options)
    t = np.where(np.isfinite(found.statistic), found.statistic, np.nan)
    return {"t": t[()], "df": (found.df + 0 * t)[()], "p": (found.pvalue + 0 * t)[()]}


def between_systems(maps: Floats, first: Bools, second: Bools) -> dict[str, float]:
    """The paper's t-test, with parcels as samples, and a p that allows for their smoothness."""
    found = t_test(maps[:, first], maps[:, second])
    return {key: column[0] for key, column in found.items()} | {"p_spin": spin_p(abs(found["t"]))}


def spinner(n_spins: int, seed: int) -> Callable[[pd.DataFrame], Floats]:
    """A function from a table of parcels to its maps, (1 + n_spins, n_parcels).

    Every factor gets the same rotations.
    """

    @cache
    def sources(names: tuple[str, ...]) -> Ints:
        centres = parcels().loc[list(map(parcel_key, names)), ["x", "y", "z"]].to_numpy()
        return spins(centres, np.array([name[0] in "Ll" for name in names]), n_spins, seed)

    return lambda table: table["ps"].to_numpy()[sources(tuple(table["unit"]))]


def stage_tests(sources: list[Source], maps: dict[str, Floats]) -> Iterator[Row]:
    """A test for each pair of stages: over parcels, or else paired over subjects or seeds."""
    for source, factor in product(sources, maps):
        stage = source.of(factor)["stage"].to_numpy()
        ps = None if source.is_map else source.profiles(factor)
        for a, b in combinations(source.stages, 2):
            keys = {"source": source.name, "factor": factor, "first": a, "second": b}
            if ps is None:
                yield keys | between_systems(maps[factor], stage == a, stage == b)
            else:
                yield keys | t_test(*ps[[a, b]].dropna().to_numpy().T, paired=True)


def along_gradient(maps: Floats, gradient: Floats) -> Row:
    """Pearson's r with the gradient, and with an arch over it that is uncorrelated with it."""
    arch = -(gradient**2)
    arch -= np.polyval(np.polyfit(gradient, arch, 1), gradient)
    r, r_arch = _correlations(np.array([gradient, arch]), maps)
    place, curve = smoothed(maps[0], gradient)
    line = {"r": r[0], "p_spin": spin_p(abs(r))}
    arched = {"r_arch": r_arch[0], "p_spin_arch": spin_p(abs(r_arch))}
    return line | arched | {"peak": place[curve.argmax()], "n": len(gradient)}


def smoothed(values: Floats, gradient: Floats) -> tuple[Floats, Floats]:
    """Even steps along the gradient, and the values' Gaussian-weighted mean at each."""
    place = np.linspace(gradient.min(), gradient.max(), _CURVE_POINTS)
    weights = np.exp(-0.5 * ((place[:, None] - gradient) / (_BANDWIDTH * np.ptp(gradient))) ** 2)
    return place, weights @ values / weights.sum(axis=1)


def correspondence(brain: Source, networks: list[Source], maps: dict[str, Floats]) -> pd.DataFrame:
    """Correlate each factor's map with those that the networks predict, and last their mean."""
    scores, rows = [], []
    for network in networks:
        by_factor = [_correlations(maps[f], _predicted(brain, network, f)) for f in maps]
        scores.append([*by_factor, mean_of_scores(np.array(by_factor))])
    # Against a single network there is only the others' spread (Crawford and Howell 1998).
    is_single_case = any(network.values["unit"].nunique() == 1 for network in networks)
    for name, trained, *others in zip([*maps, "(mean)"], *scores, strict=True):
        r, untrained = mean_of_scores(trained, axis=1), others[0][0] if others else np.zeros(0)
        row = {"factor": name, "r": r[0]}
        if brain.is_map:
            row["p_spin"] = spin_p(r)
        else:
            row["p_subjects"] = _above(r[1:], 0 * r[1:], paired=True)["p"]
        test = _above(trained[0], untrained, equal_var=is_single_case)
        row |= {"r_untrained": float(mean_of_scores(untrained)), "t": test["t"], "df": test["df"]}
        rows.append(row | {"p_untrained": test["p"]})
    return pd.DataFrame(rows)


def _predicted(brain: Source, network: Source, factor: str) -> Floats:
    """(n_networks, n_parcels or n_stages): PS at the same relative depth, interpolated."""
    stages = brain.of(factor)["stage"] if brain.is_map else brain.stages
    depth = np.array(list(map(brain.stages.index, stages))) / (len(brain.stages) - 1)
    layers = np.linspace(0, 1, len(network.stages))
    return np.array([np.interp(depth, layers, ps) for ps in network.profiles(factor).to_numpy()])


def _above(first: Floats, second: Floats, **options: Any) -> Row:
    first, second = first[~np.isnan(first)], second[~np.isnan(second)]
    return t_test(first, second, alternative="greater", **options)


def _correlations(first: Floats, second: Floats) -> Floats:
    """Pearson's r of each row of one with each of the other. NaN for a row that is constant."""
    rows = np.vstack([first, second])
    rows -= rows.mean(axis=1, keepdims=True)
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    rows /= np.where(lengths > 1e-12, lengths, np.nan)
    return rows[: len(first)] @ rows[len(first) :].T
