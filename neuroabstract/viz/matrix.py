"""Matrices with significant cells outlined: train by test, and pairs of levels or contexts."""

from math import ceil
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from neuroabstract.core.arrays import Floats, Ints
from neuroabstract.core.axes import TEST, TIME, TRAIN
from neuroabstract.viz.figure import OUTLINES, laid_out, outlined, short, subtitle, value_scale
from neuroabstract.viz.selection import Selection

MOST_LINES = 40

_MOST_NAMED_ACROSS, _MOST_NUMBERED = 24, 8


def plot_transfer(chosen: Selection) -> Figure:
    """Draw a line of cells for each context of training, and a column for each of testing."""
    view = chosen.view
    unit = view.time.label.removeprefix("Time") if view.across == TIME else ""
    unit = unit if unit[:1] in " " else f" {unit.lower()}"
    figure, drawn = laid_out(chosen.matrices(), (4.9, 4.0), view.title, outlined(view.marks))
    for axes, rows in drawn.items():
        chance = float(np.nan_to_num(rows["chance"].mean())) if "chance" in rows else 0
        scale = value_scale(rows["value"])
        scale.set_clim(*(chance + end for end in scale.get_clim()))
        values = matrix_of(rows, TRAIN, TEST, chosen.column)
        draw_matrix(axes, values, scale, matrix_of(rows, TRAIN, TEST, "tier"))
        if not axes.yaxis_inverted():
            axes.axline(2 * (values.index[0],), slope=1, color="0.4", lw=0.6, ls=":")
        axes.set(xlabel=f"Tested on{unit}", ylabel=f"Trained on{unit}", box_aspect=1)
        bar = figure.colorbar(scale, axes.inset_axes((1.04, 0, 0.045, 1)))
        label = f"{chosen.view.label} (chance {chance:.3g})" if chance else chosen.label
        bar.set_label(label)
        if chance:
            bar.ax.set_ylim(np.clip(scale.get_clim(), 0, 1).tolist())
    return figure


def plot_transfer_cosine(chosen: Selection) -> Figure:
    """Draw the same for the cosines between the coding directions."""
    return plot_transfer(chosen.showing("cosine", "Cosine"))


def plot_pairs(chosen: Selection) -> Figure:
    """Draw each factor's PS for every two of its levels."""
    key = "Each cell: the score for two of the factor's levels."
    return _plot_symmetric(chosen, "pairs", "level", "ps", chosen.label, key)


def plot_cosines(chosen: Selection) -> Figure:
    """Draw each factor's cosines between every two contexts."""
    key = "Each cell: the cosine between the factor's coding vectors in two contexts."
    return _plot_symmetric(chosen, "cosines", "context", "cosine", "Cosine", key)


def _plot_symmetric(
    chosen: Selection, table: str, of: str, column: str, label: str, key: str
) -> Figure:
    figure, drawn = laid_out(chosen.sites(table), (4.6, 4.4), chosen.view.title, key)
    scale = value_scale(pd.concat(drawn.values())[column])
    for axes, rows in drawn.items():
        if rows.empty:
            subtitle(axes, "no score")
        else:
            draw_matrix(axes, symmetric(rows, of, column), scale)
        axes.set(box_aspect=1)
    figure.colorbar(scale, ax=[*drawn], shrink=0.75, pad=0.03, label=label)
    return figure


def matrix_of(rows: pd.DataFrame, down: str, across: str, column: str) -> pd.DataFrame:
    """A column's values by two keys, whose labels stay in their order."""
    matrix = rows.pivot(index=down, columns=across, values=column)
    return matrix.reindex(index=rows[down].unique(), columns=rows[across].unique())


def symmetric(rows: pd.DataFrame, of: str, column: str) -> pd.DataFrame:
    """A column's values by the keys `<of>_a` and `<of>_b`, on both sides of an empty diagonal."""
    ends, labels = pd.factorize(rows[[f"{of}_a", f"{of}_b"]].to_numpy(str).T.ravel())
    matrix, (a, b) = np.full((len(labels), len(labels)), np.nan), ends.reshape(2, -1)
    matrix[a, b] = matrix[b, a] = rows[column]
    return pd.DataFrame(matrix, labels, labels)


def draw_matrix(
    axes: Axes,
    values: pd.DataFrame,
    scale: ScalarMappable,
    marked: pd.DataFrame | None = None,
    *,
    numbered: bool = True,
) -> None:
    """Colour the cells, outline the `marked` tiers, and write the values into a few cells."""
    x, y = _spanned(axes.xaxis, values.columns), _spanned(axes.yaxis, values.index)
    axes.pcolormesh(x, y, values, cmap=scale.cmap, rasterized=True).set_clim(*scale.get_clim())
    inside = np.zeros(values.shape, int) if marked is None else marked.to_numpy(int)
    few = max(values.shape) <= _MOST_NUMBERED
    outline(axes, inside, x, y, 1.6 if few else 0.8)
    axes.set_facecolor("0.6")
    axes.spines[:].set_visible(False)
    for line, column in np.argwhere(values.notna()) if few and numbered else ():
        value, weight = values.iloc[line, column], "bold" if inside[line, column] else "normal"
        text = f"{value:z.2f}".replace("-", "−")
        ink = "w" if np.mean(scale.to_rgba(value)[:3]) < 0.53 else "k"
        axes.text(column, line, text, ha="center", va="center", size="small", c=ink, weight=weight)


def outline(axes: Axes, tiers: Ints, x: Floats, y: Floats, width: float) -> None:
    """Draw a dark line on a light one around the cells of each tier, which have these edges."""
    for tier in filter(tiers.__contains__, sorted(OUTLINES)):
        padded = np.pad(tiers >= tier, 1)
        upright, level = np.diff(padded, axis=1)[1:-1], np.diff(padded, axis=0)[:, 1:-1]
        lines = [[(x[j], y[i]), (x[j], y[i + 1])] for i, j in np.argwhere(upright)]
        lines += [[(x[j], y[i]), (x[j + 1], y[i])] for i, j in np.argwhere(level)]
        for colour, size in (("w", width + 0.9), (OUTLINES[tier], width)):
            drawn = LineCollection(lines, colors=colour, linewidths=size, capstyle="projecting")
            axes.add_collection(drawn, autolim=False).set(clip_on=False, zorder=3)


def cell_edges(centres: ArrayLike) -> Floats:
    """Halfway between rising centres, and as far again past the first and the last."""
    given = np.asarray(centres, dtype=float)
    if len(given) == 1:
        return given + np.array([-0.5, 0.5])
    return np.convolve(np.pad(given, 1, "reflect", reflect_type="odd"), [0.5, 0.5], "valid")


def _spanned(axis: Axis, labels: "pd.Index[Any]") -> Floats:
    """Give an axis a cell for each label, and return their edges.

    Many evenly spaced numbers get a scale. Other labels are named, and run downwards.
    """
    gaps = np.diff(labels) if labels.dtype.kind in "if" else np.zeros(0)
    scaled = len(gaps) >= _MOST_NUMBERED and np.allclose(gaps, gaps[0], rtol=0.05)
    edges, across = cell_edges(labels if scaled else range(len(labels))), isinstance(axis, XAxis)
    if not scaled:
        step = ceil(len(labels) / (_MOST_NAMED_ACROSS if across else MOST_LINES))
        words = [f"{w:g}" if isinstance(w, float) else short(str(w), 24) for w in labels[::step]]
        size = "small" if len(labels) <= 16 else "x-small"
        slanted = across and sum(len(word) + 2 for word in words) > 36
        style: dict[str, Any] = {"rotation": 40, "ha": "right"} if slanted else {}
        axis.set_ticks(range(0, len(labels), step), words, size=size, **style)
        axis.set_inverted(not across)
    return edges
