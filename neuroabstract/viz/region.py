"""Single regions: their null distributions, and their cells with the coding vectors between them.

`chosen` gives the region to draw for each factor.
"""

from collections.abc import Mapping
from itertools import pairwise
from math import ceil
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from neuroabstract.core.arrays import Floats, Ints
from neuroabstract.viz.figure import (
    COLOURS,
    Caption,
    colours,
    factor_panels,
    heading,
    label_point,
    legend,
    short,
    subtitle,
)

_MOST_NAMED, _MOST_CONTEXTS = 8, 16
_ARROWS: dict[int, dict[str, Any]] = {
    2: {"angles": "xy", "scale_units": "xy", "scale": 1, "width": 0.003, "headwidth": 6},
    3: {"arrow_length_ratio": 0.07, "linewidth": 0.6},
}


def plot_null(
    null: pd.DataFrame, observed: pd.DataFrame, chosen: Mapping[str, str], caption: Caption
) -> Figure:
    """Draw the shuffled scores beside the observed one, which has the columns `value` and `p`."""
    key = "Grey: the score under shuffled labels. Line: as observed."
    figure, panels = factor_panels(list(chosen), (3.6, 3), caption.title, key)
    for factor, axes in panels.items():
        bins, row = (
            table[(table["factor"] == factor) & (table["region"] == chosen[factor])]
            for table in (null, observed)
        )
        axes.title.set_text(heading(factor, chosen[factor]))
        if bins.empty:
            subtitle(axes, "no score")
            continue
        width = bins["high"] - bins["low"]
        axes.bar(bins["low"], bins["count"], width, align="edge", fc="0.65", ec="0.65", lw=0.5)
        axes.axvline(row["value"].iloc[0], color=COLOURS[5], lw=2)
        subtitle(axes, f"{caption.threshold.partition(' ≤')[0]} = {row['p'].iloc[0]:.3g}")
        axes.set(xlabel=caption.label, ylabel="Shuffles")
        axes.use_sticky_edges = False
        axes.set_ylim(0, None)
        axes.locator_params(axis="x", nbins=5)
        axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    return figure


def plot_geometry(
    points: pd.DataFrame, cells: pd.DataFrame, chosen: Mapping[str, str], title: str, n_axes: int
) -> Figure:
    """Draw the cells by their level, with an arrow to the next level in the same context."""
    key = "Dots: cells. Arrows: coding vectors, from each level to the next within a context."
    options = {"subplot_kw": {"projection": "3d"}} if n_axes == 3 else {}
    figure, panels = factor_panels(list(chosen), (4.2, 5.1), title, key, **options)
    design = cells.pivot(index="cell", columns="factor", values="level")
    for factor, axes in panels.items():
        axes.title.set_text(heading(factor, chosen[factor]))
        rows = points[points["region"] == chosen[factor]].set_index("cell").loc[design.index]
        places = rows[[*"xyz"[:n_axes]]].to_numpy()
        if np.isnan(places).any():
            subtitle(axes, "no score")
            continue
        start, end = places[coding_steps(design, factor).T]
        axes.quiver(*start.T, *(end - start).T, color="0.5", **_ARROWS[n_axes])
        level, names = pd.factorize(design[factor])
        dots = {}
        for number, (name, colour) in enumerate(zip(names, colours(len(names)), strict=True)):
            (dot,) = axes.plot(*places[level == number].T, "o", c=colour, ms=5, mec="w", mew=0.4)
            if number % ceil(len(names) / _MOST_NAMED) == 0:
                dots[short(str(name), 18)] = dot
        if n_axes == 2:
            _name_contexts(axes, design, factor, places)
        _mds_axes(axes, places)
        place = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.07)}
        legend(axes, dots, ncols=2, fontsize="small", **place)
    return figure


def _mds_axes(axes: Axes, places: Floats) -> None:
    """Give the axes one scale, and say what share of the variance each holds."""
    flat, reach = places.shape[1] == 2, 1.1 * np.abs(places).max()
    for number, (axis, share) in enumerate(zip("xyz", (places**2).mean(0), strict=False), 1):
        label = f"MDS {number} ({share:.0%}{' of variance' if flat else ''})"
        axes.set(**{f"{axis}label": label, f"{axis}ticks": []})
        if not flat:
            axes.set(**{f"{axis}lim": (-reach, reach)})
            getattr(axes, f"{axis}axis").labelpad = -10
    axes.set_aspect("equal", "datalim" if flat else "box")


def coding_steps(design: pd.DataFrame, factor: str) -> Ints:
    """(n, 2) row numbers of a table of cells: from each level to the next in the same context."""
    groups = design.groupby([*design.columns.drop(factor)]).indices.values()
    return np.array([s for rows in groups for s in pairwise(rows)], dtype=int).reshape(-1, 2)


def contexts(design: pd.DataFrame, factor: str) -> dict[str, Ints]:
    """The rows of each context in a table of cells, by its name: the other factors' levels."""
    names = design.drop(columns=factor).astype(str).agg(", ".join, axis=1)
    return {name: np.flatnonzero(names == name) for name in names.unique()}


def _name_contexts(axes: Axes, design: pd.DataFrame, factor: str, places: Floats) -> None:
    """Write each at the one of its cells that is farthest from other words and from the middle."""
    taken, found = [np.zeros(2)], contexts(design, factor)
    for name, rows in found.items() if len(found) <= _MOST_CONTEXTS else ():
        apart = np.abs(places[rows, None] - np.array(taken)) * [1, 3]
        taken.append(places[rows[np.linalg.norm(apart, axis=2).min(axis=1).argmax()]])
        label_point(axes, short(name, 24), *taken[-1])
    axes.margins(0.12)
