"""Matrices with their significant cells outlined: train by test, and cosines between contexts."""

from collections.abc import Mapping, Sequence
from math import ceil
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from neuroabstract.core.arrays import Floats
from neuroabstract.viz.figure import Caption, centred_scale, factor_panels, short

_MOST_NUMBERED = 8


def plot_transfer(matrices: Mapping[str, tuple[str, pd.DataFrame]], caption: Caption) -> Figure:
    """Draw a panel for each factor, from its heading and a row for each `train` and `test`.

    Tests change fastest. The rows have `value`, its `chance` level, and `significant`.
    """
    key = f"Outlined: {caption.threshold}." if caption.threshold else ""
    figure, panels = factor_panels(list(matrices), (4.9, 4.0), caption.title, key)
    for factor, axes in panels.items():
        heading, rows = matrices[factor]
        train, test = (rows[key].unique().tolist() for key in ("train", "test"))
        chance = float(np.nan_to_num(rows["chance"].mean()))
        scale = centred_scale(rows["value"] - chance)
        scale.set_clim(*(chance + end for end in scale.get_clim()))
        if rows["train"].dtype.kind in "if" and len(train) > _MOST_NUMBERED:
            draw_cells(axes, rows, cell_edges(test), cell_edges(train), scale)
            axes.axline((train[0], train[0]), slope=1, color="0.4", lw=0.6, ls=":")
        else:
            _named_matrix(axes, rows, train, test, scale)
        axes.set(xlabel="Tested on", ylabel="Trained on", box_aspect=1)
        axes.title.set_text(heading)
        bar = figure.colorbar(scale, axes.inset_axes((1.04, 0, 0.045, 1)))
        label = f"{caption.label} (chance {chance:.3g})" if chance else caption.label
        bar.set_label(label, parse_math=False)
        if chance:
            bar.ax.set_ylim(np.clip(scale.get_clim(), 0, 1).tolist())
    return figure


def plot_cosines(pairs: Mapping[str, tuple[str, pd.DataFrame]], title: str) -> Figure:
    """Draw a panel for each factor, from its heading and `context_a`, `context_b` and `cosine`."""
    key = "Each cell: the cosine between the factor's coding vectors in two contexts."
    figure, panels = factor_panels(list(pairs), (4.6, 4.4), title, key)
    scale = centred_scale(pd.concat([rows["cosine"] for _, rows in pairs.values()]))
    for factor, axes in panels.items():
        heading, rows = pairs[factor]
        a, b = (rows[key].astype(str) for key in ("context_a", "context_b"))
        contexts = pd.Index(pd.concat([a, b]).unique())
        down, across = contexts.get_indexer(pd.Index(a)), contexts.get_indexer(pd.Index(b))
        matrix = np.full((len(contexts), len(contexts)), np.nan)
        matrix[down, across] = matrix[across, down] = rows["cosine"]
        cells = pd.DataFrame({"value": matrix.ravel(), "significant": False})
        axes.title.set_text(heading if len(rows) else f"{heading}\nno score")
        if len(rows):
            _named_matrix(axes, cells, list(contexts), list(contexts), scale)
        axes.set(box_aspect=1)
    figure.colorbar(scale, ax=[*panels.values()], shrink=0.75, pad=0.03, label="Cosine")
    return figure


def cell_edges(centres: Sequence[float]) -> Floats:
    """Halfway between rising centres, and as far again past the first and the last."""
    given = np.asarray(centres, dtype=float)
    if len(given) == 1:
        return given + np.array([-0.5, 0.5])
    return np.convolve(np.pad(given, 1, "reflect", reflect_type="odd"), [0.5, 0.5], "valid")


def draw_cells(axes: Axes, rows: pd.DataFrame, x: Floats, y: Floats, scale: Any) -> None:
    """Colour the cells between these edges, line by line, and outline the significant patches."""
    shape = len(y) - 1, len(x) - 1
    values = rows["value"].to_numpy().reshape(shape)
    axes.pcolormesh(x, y, values, cmap=scale.cmap, norm=scale.norm, rasterized=True)
    marked = np.pad(rows["significant"].to_numpy(bool).reshape(shape), 1)
    upright, level = np.diff(marked, axis=1)[1:-1], np.diff(marked, axis=0)[:, 1:-1]
    lines = [[(x[j], y[i]), (x[j], y[i + 1])] for i, j in np.argwhere(upright)]
    lines += [[(x[j], y[i]), (x[j + 1], y[i])] for i, j in np.argwhere(level)]
    heavy = 1.6 if max(shape) <= _MOST_NUMBERED else 0.8
    for colour, width in (("w", heavy + 0.9), ("k", heavy)):
        style: dict[str, Any] = {"capstyle": "projecting", "clip_on": False, "zorder": 3}
        axes.add_collection(LineCollection(lines, colors=colour, linewidths=width, **style))
    axes.set(facecolor="0.6", xlim=x[[0, -1]], ylim=y[[0, -1]])
    axes.spines[:].set_visible(False)


def name_cells(axis: Axis, names: Sequence[Any], most: int = 24, slanted: bool = False) -> None:
    """Name cells that lie at 0, 1, 2 and so on, or evenly spaced ones of too many."""
    step = ceil(len(names) / most)
    style: dict[str, Any] = {"rotation": 40, "ha": "right"} if slanted else {}
    words = [f"{name:g}" if isinstance(name, float) else short(str(name), 24) for name in names]
    size = "small" if len(names) <= 16 else "x-small"
    axis.set_ticks(range(0, len(names), step), words[::step], parse_math=False, size=size, **style)


def _named_matrix(
    axes: Axes, rows: pd.DataFrame, down: list[Any], across: list[Any], scale: Any
) -> None:
    draw_cells(axes, rows, cell_edges(range(len(across))), cell_edges(range(len(down))), scale)
    slanted = sum(len(str(name)) + 2 for name in across) > 36
    name_cells(axes.xaxis, across, slanted=slanted)
    name_cells(axes.yaxis, down)
    axes.invert_yaxis()
    numbered = rows if max(len(down), len(across)) <= _MOST_NUMBERED else rows[:0]
    for cell, (value, marked) in enumerate(numbered[["value", "significant"]].to_numpy()):
        if not np.isnan(value):
            text = f"{value:.2f}".replace("-0.00", "0.00").replace("-", "−")
            colour = "w" if abs(scale.norm(value) - 0.5) > 0.3 else "k"
            style: dict[str, Any] = {"ha": "center", "va": "center", "size": "small", "c": colour}
            line, column = divmod(cell, len(across))
            axes.text(column, line, text, weight="bold" if marked else "normal", **style)
