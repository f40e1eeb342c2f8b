"""Single sites: their null distributions, and their cells with the coding vectors between them."""

from collections.abc import Mapping
from itertools import pairwise
from math import ceil
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from neuroabstract.core.arrays import Floats, Ints
from neuroabstract.viz.figure import (
    COLOURS,
    colours,
    label_point,
    laid_out,
    legend,
    short,
    subtitle,
)
from neuroabstract.viz.selection import Selection
from neuroabstract.viz.view import View

_MOST_NAMED, _MOST_CONTEXTS = 8, 16
_ARROWS: dict[int, dict[str, Any]] = {
    2: {"angles": "xy", "scale_units": "xy", "scale": 1, "width": 0.003, "headwidth": 6},
    3: {"arrow_length_ratio": 0.07, "linewidth": 0.6},
}


def plot_null(chosen: Selection) -> Figure:
    """Draw the shuffled scores beside the observed one."""
    view, key = chosen.view, "Grey: the score under shuffled labels. Line: as observed."
    figure, drawn = laid_out(chosen.sites("null"), (3.6, 3), view.title, key)
    for axes, bins in drawn.items():
        if bins.empty:
            subtitle(axes, "no score")
            continue
        width, observed = bins["high"] - bins["low"], view.table.iloc[bins.index[0]]
        axes.bar(bins["low"], bins["count"], width, align="edge", fc="0.65", ec="0.65", lw=0.5)
        axes.axvline(observed[view.column], color=COLOURS[5], lw=2)
        subtitle(axes, f"{view.threshold.partition(' ≤')[0]} = {observed[view.p]:.3g}")
        axes.set(xlabel=view.label, ylabel="Shuffles")
        axes.use_sticky_edges = False
        axes.set_ylim(0, None)
        axes.locator_params(nbins=5)
        axes.locator_params(axis="y", integer=True)
    return figure


def plot_geometry(chosen: Selection, n_axes: int = 2) -> Figure:
    """Draw the cells by their level, with an arrow to the next level in the same context."""
    key = "Dots: cells. Arrows: coding vectors, from each level to the next within a context."
    options = {"subplot_kw": {"projection": "3d"}} if n_axes == 3 else {}
    view = chosen.view
    figure, drawn = laid_out(chosen.sites("geometry"), (4.2, 5.1), view.title, key, **options)
    for factor, (axes, rows) in zip(chosen.rows, drawn.items(), strict=True):
        points = rows.sort_values("cell")[[*"xyz"[:n_axes]]].to_numpy()
        if rows.empty or np.isnan(points).any():
            subtitle(axes, "no score")
            continue
        levels, contexts, steps = coding(view, factor)
        start, end = points[steps.T]
        axes.quiver(*start.T, *(end - start).T, color="0.5", **_ARROWS[n_axes])
        level, names = pd.factorize(levels)
        dots = {}
        for number, (name, colour) in enumerate(zip(names, colours(len(names)), strict=True)):
            (dot,) = axes.plot(*points[level == number].T, "o", c=colour, ms=5, mec="w", mew=0.4)
            if number % ceil(len(names) / _MOST_NAMED) == 0:
                dots[short(str(name), 18)] = dot
        if n_axes == 2:
            _name_contexts(axes, contexts, points)
        _mds_axes(axes, points)
        place = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.07)}
        legend(axes, dots, ncols=2, fontsize="small", **place)
    return figure


def plot_geometry_3d(chosen: Selection) -> Figure:
    """Draw the same in three dimensions."""
    return plot_geometry(chosen, 3)


def _mds_axes(axes: Axes, points: Floats) -> None:
    """Give the axes one scale, and say what share of the variance each holds."""
    flat, reach = points.shape[1] == 2, 1.1 * np.abs(points).max()
    for number, (axis, share) in enumerate(zip("xyz", (points**2).mean(0), strict=False), 1):
        label = f"MDS {number} ({share:.0%}{' of variance' if flat else ''})"
        axes.set(**{f"{axis}label": label, f"{axis}ticks": []})
        if not flat:
            axes.set(**{f"{axis}lim": (-reach, reach)})
            getattr(axes, f"{axis}axis").labelpad = -10
    axes.set_aspect("equal", "datalim" if flat else "box")


def coding(view: View, factor: str) -> tuple["pd.Series[Any]", Mapping[str, Ints], Ints]:
    """How a factor divides the cells of a result's geometry.

    Returns each cell's level, the cells of each context by its name, and (n, 2) steps from each
    cell to that of the next level in the same context.
    """
    design = view.part("cells").pivot(index="cell", columns="factor", values="level")
    names = design.drop(columns=factor).astype(str).agg(", ".join, axis=1)
    contexts = {name: np.flatnonzero(names == name) for name in names.unique()}
    steps = [step for cells in contexts.values() for step in pairwise(cells)]
    return design[factor], contexts, np.array(steps, dtype=int).reshape(-1, 2)


def _name_contexts(axes: Axes, contexts: Mapping[str, Ints], points: Floats) -> None:
    """Write each at the one of its cells that is farthest from other words and from the middle."""
    taken = [np.zeros(2)]
    for name, rows in contexts.items() if len(contexts) <= _MOST_CONTEXTS else ():
        apart = np.abs(points[rows, None] - np.array(taken)) * [1, 3]
        taken.append(points[rows[np.linalg.norm(apart, axis=2).min(axis=1).argmax()]])
        label_point(axes, short(name, 24), *taken[-1])
    axes.margins(0.12)
