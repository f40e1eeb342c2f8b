"""PS for every pair of a factor's levels, as matrices."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from neuroabstract.viz.figure import centred_scale, panels, short

_MOST_NUMBERED = 5
_MOST_NAMED = 20


def plot_pairs(pairs: pd.DataFrame, title: str) -> Figure:
    """Draw a row per `factor` and a column per `region`.

    Regions that differ in the optional column `scale` get colour scales of their own.
    """
    pairs = pairs.assign(scale=pairs.get("scale", ""))
    columns = pairs[["scale", "region"]].drop_duplicates().to_numpy()
    factors = pairs["factor"].unique()
    size = max(6, 1.6 + 2.1 * len(columns)), 1.7 + 2.7 * len(factors)
    figure, axes = panels(len(factors), len(columns), size, title)
    for name, group in pairs.groupby("scale", sort=False):
        scale, shown = centred_scale(group["ps"]), np.flatnonzero(columns[:, 0] == name)
        for row, factor in zip(axes, factors, strict=True):
            for number in shown:
                rows = group[(group["factor"] == factor) & (group["region"] == columns[number, 1])]
                _matrix(row[number], rows, scale, labelled=not number)
            row[0].set_ylabel(short(factor), fontweight="bold", parse_math=False)
        label = f"Parallelism score ({name!s})" if name else "Parallelism score"
        options: dict[str, Any] = {"location": "bottom", "shrink": 0.7, "aspect": 30, "pad": 0.02}
        bar = figure.colorbar(scale, ax=axes[:, shown], label=label, **options)
        bar.ax.locator_params(axis="x", nbins=6)
    for panel, (_, region) in zip(axes[0], columns, strict=True):
        panel.title.set_text(short(region, 24))
    return figure


def _matrix(axes: Axes, pairs: pd.DataFrame, scale: Any, *, labelled: bool) -> None:
    """The lower triangle, which has no first row and no last column."""
    levels = pd.Index(pd.concat([pairs["level_a"], pairs["level_b"]]).unique())
    a, b = np.sort([levels.get_indexer(pd.Index(pairs[key])) for key in ("level_a", "level_b")], 0)
    matrix = np.full(2 * [len(levels) - 1], np.nan)
    matrix[b - 1, a] = pairs["ps"]
    axes.imshow(matrix, scale.cmap, scale.norm)
    numbered = zip(a, b - 1, pairs["ps"], strict=True) if len(levels) <= _MOST_NUMBERED else ()
    for x, y, ps in numbered:
        colour = "w" if abs(ps) > 0.6 * scale.norm.vmax else "k"
        text = "n/a" if np.isnan(ps) else f"{ps:.2f}".replace("-0.00", "0.00")
        axes.text(x, y, text, ha="center", va="center", color=colour, fontsize="small")
    step = -(-len(matrix) // _MOST_NAMED)
    names, places = [short(str(level), 16) for level in levels], range(0, len(matrix), step)
    style: dict[str, Any] = {"parse_math": False, "fontsize": "x-small"}
    axes.set_xticks(places, names[:-1:step], rotation=40, ha="right", **style)
    axes.set_yticks(places if labelled else [], names[1::step] if labelled else [], **style)
    axes.spines[:].set_visible(False)
