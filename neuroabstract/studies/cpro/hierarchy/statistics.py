"""Statistics of a brain's PS along the hierarchy.

A factor's `maps` have its PS as observed in their first row. The others are spins of a map of
parcels, or for other regions the subjects one by one.
"""

import warnings
from collections.abc import Iterator
from itertools import combinations, product
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from neuroabstract.core.arrays import Bools, Floats, mean_of_scores
from neuroabstract.inference.spins import spin_p, spins
from neuroabstract.studies.cpro.hierarchy.sources import Source

Row = dict[str, Any]

_CURVE_POINTS = 60
_BANDWIDTH = 0.08
"""The SD of the smoothing kernel, as a share of the gradient's range."""


def normalized(ps: Floats, *, published: bool) -> Floats:
    """Subtract the minimum, and divide by the range or, as Ito et al. 2022 do, by the maximum."""
    low, high = np.nanmin(ps), np.nanmax(ps)
    span = high if published else high - low
    return (ps - low) / (span if span > 0 else np.nan)


def t_test(first: Floats, second: Floats, *, paired: bool = False, **options: Any) -> Row:
    """SciPy's t-test along the last axis. Too few values, or no spread, give NaN."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        found = (stats.ttest_rel if paired else stats.ttest_ind)(first, second, axis=-1, **options)
    t = np.where(np.isfinite(found.statistic), found.statistic, np.nan)
    return {"t": t[()], "df": (found.df + 0 * t)[()], "p": (found.pvalue + 0 * t)[()]}


def between_systems(maps: Floats, first: Bools, second: Bools) -> dict[str, float]:
    """The paper's t-test, with parcels as samples, and a p that allows for their smoothness."""
    found = t_test(maps[:, first], maps[:, second])
    return {key: column[0] for key, column in found.items()} | {"p_spin": spin_p(abs(found["t"]))}


def spun_maps(parcels: pd.DataFrame, n_spins: int, seed: int) -> Floats:
    """A seed gives the same rotations to every factor."""
    on_left = parcels["unit"].str.casefold().str.startswith("l").to_numpy()
    return parcels["ps"].to_numpy()[spins(parcels[[*"xyz"]].to_numpy(), on_left, n_spins, seed)]


def maps_of(brain: Source, factor: str, n_spins: int, seed: int) -> Floats:
    """(1 + n_spins, n_parcels), or (1 + n_subjects, n_stages)."""
    if brain.is_map:
        return spun_maps(brain.of(factor), n_spins, seed)
    subjects = brain.profiles(factor)
    return np.vstack([subjects.mean(), subjects])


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


def along_gradient(cortex: Source, factor: str, n_spins: int, seed: int) -> Row:
    """Pearson's r with the gradient, and with an arch over it that is uncorrelated with it."""
    placed = cortex.of(factor).dropna(subset="gradient")
    maps, gradient = spun_maps(placed, n_spins, seed), placed["gradient"].to_numpy()
    arch = -(gradient**2)
    arch -= np.polyval(np.polyfit(gradient, arch, 1), gradient)
    r, r_arch = _unit(np.array([gradient, arch])) @ _unit(maps).T
    place, curve = smoothed(maps[0], gradient)
    line = {"r": r[0], "p_spin": spin_p(abs(r))}
    arched = {"r_arch": r_arch[0], "p_spin_arch": spin_p(abs(r_arch))}
    return {"factor": factor} | line | arched | {"peak": place[curve.argmax()], "n": len(placed)}


def smoothed(values: Floats, gradient: Floats) -> tuple[Floats, Floats]:
    """Even steps along the gradient, and the values' Gaussian-weighted mean at each."""
    place = np.linspace(gradient.min(), gradient.max(), _CURVE_POINTS)
    weights = np.exp(-0.5 * ((place[:, None] - gradient) / (_BANDWIDTH * np.ptp(gradient))) ** 2)
    return place, weights @ values / weights.sum(axis=1)


def correspondence(brain: Source, networks: list[Source], maps: dict[str, Floats]) -> pd.DataFrame:
    """Correlate each factor's map with that which each network predicts, and last their mean.

    A network predicts for each parcel or region the PS of its layer at the same relative depth.
    Between layers, PS is interpolated.
    """
    scores, rows = [], []
    for network in networks:
        by_factor = []
        for factor, observed in maps.items():
            profiles = network.profiles(factor).to_numpy()
            stages = brain.of(factor)["stage"] if brain.is_map else brain.stages
            depth = np.array(list(map(brain.stages.index, stages))) / (len(brain.stages) - 1)
            layers = np.arange(profiles.shape[1])
            predicted = np.array([np.interp(depth * layers[-1], layers, ps) for ps in profiles])
            by_factor.append(_unit(observed) @ _unit(predicted).T)
        scores.append([*by_factor, mean_of_scores(np.array(by_factor))])
    for name, trained, *others in zip([*maps, "(mean)"], *scores, strict=True):
        r, untrained = mean_of_scores(trained, axis=1), others[0][0] if others else np.zeros(0)
        row = {"factor": name, "r": r[0]}
        if brain.is_map:
            row["p_spin"] = spin_p(r)
        else:
            row["p_subjects"] = _above(r[1:], 0 * r[1:], paired=True)["p"]
        # Against a single network there is only the others' spread (Crawford and Howell 1998).
        test = _above(trained[0], untrained, equal_var=is_single_case(networks))
        row |= {"r_untrained": float(mean_of_scores(untrained)), "t": test["t"], "df": test["df"]}
        rows.append(row | {"p_untrained": test["p"]})
    return pd.DataFrame(rows)


def is_single_case(networks: list[Source]) -> bool:
    """Whether the trained or the untrained networks are just one."""
    return any(network.values["unit"].nunique() == 1 for network in networks)


def _above(first: Floats, second: Floats, **options: Any) -> Row:
    return t_test(
        first[~np.isnan(first)], second[~np.isnan(second)], alternative="greater", **options
    )


def _unit(rows: Floats) -> Floats:
    rows = rows - rows.mean(axis=1, keepdims=True)
    length = np.linalg.norm(rows, axis=1, keepdims=True)
    return rows / np.where(length > 1e-12, length, np.nan)
