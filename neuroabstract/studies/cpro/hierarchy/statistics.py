"""Statistics of PS along the hierarchy, from the `values` of all sources in one table.

A factor's `maps` have the brain's PS as observed in their first row. The others are spins of a map
of parcels, or for other regions the subjects one by one.
"""

import warnings
from collections.abc import Iterator
from functools import cache
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from neuroabstract.core.arrays import Bools, Floats, Ints, mean_of_scores
from neuroabstract.inference.spins import spin_p, spins
from neuroabstract.regions.atlas import parcel_key
from neuroabstract.regions.builtin import parcels

Row = dict[str, Any]

_CURVE_POINTS = 60
_BANDWIDTH = 0.08
"""The SD of the smoothing kernel, as a share of the gradient's range."""


def scores(values: pd.DataFrame, pairs: pd.DataFrame, published: bool) -> dict[str, pd.DataFrame]:
    """The tables of PS: by stage, by parcel, subject or seed, and by pair of levels."""
    keys = ["source", "factor", "stage"]
    values = values.filter([*keys, "unit", "ps", "gradient"])
    ps = values.groupby(["source", "factor"])["ps"]
    low, high = ps.transform("min"), ps.transform("max")
    span = high if published else high - low  # Ito et al. 2022 divide by the maximum.
    values["normalized"] = (values["ps"] - low) / span.where(span > 0)
    stages = values.groupby(keys, sort=False)
    table = stages[["ps", "normalized"]].mean()
    table = table.assign(se=stages["normalized"].sem(), n=stages["ps"].count()).reset_index()
    means = pairs.groupby([*keys, "level_a", "level_b"], sort=False)["ps"].mean().reset_index()
    return {"hierarchy": table, "hierarchy_values": values, "hierarchy_pairs": means}


def tests(values: pd.DataFrame, n_spins: int, seed: int) -> dict[str, pd.DataFrame]:
    """The tables of tests: between stages, along any gradient, and against any networks."""

    @cache
    def rotated(names: tuple[str, ...]) -> Ints:
        centres = parcels().loc[list(map(parcel_key, names)), ["x", "y", "z"]].to_numpy()
        return spins(centres, np.array([name[0] in "Ll" for name in names]), n_spins, seed)

    def maps_of(rows: pd.DataFrame) -> Floats:
        if "gradient" in rows:
            return rows["ps"].to_numpy()[rotated(tuple(rows["unit"]))]
        return np.vstack([_profiles(rows).mean(), _profiles(rows)])

    brain = dict(iter(values[values["source"] == "brain"].groupby("factor", sort=False)))
    maps = {str(factor): maps_of(rows) for factor, rows in brain.items()}
    tables = {"hierarchy_tests": pd.DataFrame(_between_stages(values, maps))}
    if "gradient" in values:
        placed = {f: rows.dropna(subset="gradient") for f, rows in brain.items()}
        tables["hierarchy_gradient"] = pd.DataFrame(
            {"factor": f} | _along_gradient(maps_of(rows), rows["gradient"].to_numpy())
            for f, rows in placed.items()
        )
    if values["source"].nunique() > 1:
        tables["hierarchy_correspondence"] = pd.DataFrame(_correspondence(values, maps))
    return tables


def _profiles(rows: pd.DataFrame) -> pd.DataFrame:
    """Subjects or seeds by stages, from the rows of one source and factor."""
    return rows.pivot(index="unit", columns="stage", values="ps")[rows["stage"].unique()]


def _t_test(first: Floats, second: Floats, *, paired: bool = False, **options: Any) -> Row:
    """SciPy's t-test along the last axis. Too few values, or no spread, give NaN."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        found = (stats.ttest_rel if paired else stats.ttest_ind)(first, second, axis=-1, **options)
    t = np.where(np.isfinite(found.statistic), found.statistic, np.nan)
    return {"t": t[()], "df": (found.df + 0 * t)[()], "p": (found.pvalue + 0 * t)[()]}


def between_systems(maps: Floats, first: Bools, second: Bools) -> dict[str, float]:
    """The paper's t-test, with parcels as samples, and a p that allows for their smoothness."""
    found = _t_test(maps[:, first], maps[:, second])
    return {key: column[0] for key, column in found.items()} | {"p_spin": spin_p(abs(found["t"]))}


def _between_stages(values: pd.DataFrame, maps: dict[str, Floats]) -> Iterator[Row]:
    """A test for each pair of stages: over parcels, or else paired over subjects or seeds."""
    for (source, factor), rows in values.groupby(["source", "factor"], sort=False):
        stage = rows["stage"].to_numpy()
        ps = None if source == "brain" and "gradient" in rows else _profiles(rows)
        for a, b in combinations(pd.unique(stage), 2):
            if ps is None:
                test = between_systems(maps[str(factor)], stage == a, stage == b)
            else:
                test = _t_test(*ps[[a, b]].dropna().to_numpy().T, paired=True)
            yield {"source": source, "factor": factor, "first": a, "second": b} | test


def _along_gradient(maps: Floats, gradient: Floats) -> Row:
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


def _correspondence(values: pd.DataFrame, maps: dict[str, Floats]) -> Iterator[Row]:
    """Correlate each factor's maps with those that the networks predict, and last their mean."""
    groups, scores = dict(iter(values.groupby(["source", "factor"]))), []
    for kind in values["source"].unique()[1:]:
        predicted = {f: _predicted(groups["brain", f], groups[kind, f]) for f in maps}
        by_factor = [_correlations(maps[f], predicted[f]) for f in maps]
        scores.append([*by_factor, mean_of_scores(np.array(by_factor))])
    for name, *by_kind in zip([*maps, "(mean)"], *scores, strict=True):
        r = mean_of_scores(by_kind[0], axis=1)
        row = {"factor": name, "r": r[0]}
        if "gradient" in values:
            row["p_spin"] = spin_p(r)
        else:
            row["p_subjects"] = _above(r[1:], 0 * r[1:], paired=True)["p"]
        trained, untrained = by_kind[0][0], by_kind[1][0] if by_kind[1:] else np.zeros(0)
        # Against a single network there is only the others' spread (Crawford and Howell 1998).
        test = _above(trained, untrained, equal_var=1 in (len(trained), len(untrained)))
        row |= {"r_untrained": float(mean_of_scores(untrained)), "t": test["t"], "df": test["df"]}
        yield row | {"p_untrained": test["p"]}


def _predicted(brain: pd.DataFrame, networks: pd.DataFrame) -> Floats:
    """(n_networks, n_parcels or n_stages): PS at the same relative depth, interpolated."""
    place = pd.factorize(brain["stage"])[0]
    depth = (place if "gradient" in brain else np.unique(place)) / place.max()
    profiles = _profiles(networks).to_numpy()
    return np.array([np.interp(depth, np.linspace(0, 1, len(ps)), ps) for ps in profiles])


def _above(first: Floats, second: Floats, **options: Any) -> Row:
    first, second = first[~np.isnan(first)], second[~np.isnan(second)]
    return _t_test(first, second, alternative="greater", **options)


def _correlations(first: Floats, second: Floats) -> Floats:
    """Pearson's r of each row of one with each of the other. NaN for a row that is constant."""
    rows = np.vstack([first, second])
    rows -= rows.mean(axis=1, keepdims=True)
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    rows /= np.where(lengths > 1e-12, lengths, np.nan)
    return rows[: len(first)] @ rows[len(first) :].T
