"""The shape of a code apart from its strength: cross-validated PS, alone and against the signal."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from neuroabstract.core.axes import REGION, TIME, as_label
from neuroabstract.viz.bars import SIGNIFICANT, plot_bars
from neuroabstract.viz.figure import COLOURS, label_point, laid_out, short, with_key
from neuroabstract.viz.selection import Selection, leading
from neuroabstract.viz.time import plot_time

_LABEL = "Cross-validated PS"
_STRONG = "a subject with enough signal of their own"
_PARALLEL: dict[str, Any] = {"color": "0.4", "lw": 0.8, "ls": ":"}
_REACH = -1.1, 1.6
"""A ratio of noisy terms can lie anywhere. An axis of it ends here at the latest."""

_MOST_NAMED = 8
_LINE = 0.12
"""About the height of a name, in units of `ps_cv`."""


def plot_ps_cv(chosen: Selection) -> Figure:
    """Draw `ps_cv` with its interval: over time, or as bars with its subjects."""
    chosen = chosen.showing("ps_cv", _LABEL)
    if chosen.over_time:
        figure = plot_time(chosen, "95% interval, where there is signal")
        for axes in figure.axes:
            axes.axhline(1, **_PARALLEL)
        axes.set_ylim(np.clip(axes.get_ylim(), (_REACH[0], 1.05), _REACH[1]).tolist())
        return figure
    figure = plot_bars(chosen, _STRONG)
    for axes in figure.axes:
        axes.axvline(1, **_PARALLEL)
    axes.set_xlim(np.clip(axes.get_xlim(), *_REACH).tolist())
    return figure


def plot_shape(chosen: Selection) -> Figure:
    """Draw `ps_cv` against `signal` for each region. A single one shows its times or subjects."""
    chosen = chosen.showing("ps_cv", _LABEL)
    dot = TIME if chosen.over_time and len(chosen.view.regions) == 1 else REGION
    panels = chosen.whole() if dot == TIME else chosen.moments()
    figure, drawn = laid_out(panels, (4, 3.7), chosen.view.title, sharey=True)
    key: dict[str, Artist] = {}
    kinds = ("0.5", "not significant"), (SIGNIFICANT, f"a {dot} with {chosen.threshold}")
    for axes, every in drawn.items():
        rows = every.dropna(subset=["ps_cv", "signal"])
        few = len(rows) <= 5 * _MOST_NAMED
        for marked, part in rows.groupby("significant"):
            colour, words = kinds[bool(marked)] if chosen.threshold else (COLOURS[0], f"one {dot}")
            size, points = 5 if few else 2 if len(rows) < 2_000 else 0.8, part[["signal", "ps_cv"]]
            axes.plot(*points.to_numpy().T, "o", c=colour, ms=size, mew=0, rasterized=not few)
            key[words] = Line2D([], [], c=colour, marker="o", ms=5, ls="")
            if few:
                axes.vlines(part["signal"], part["low"], part["high"], colour, lw=0.8, alpha=0.6)
                key["95% interval"] = Line2D([], [], c="0.5", marker="|", ms=10, ls="")
        if len(every) == 1 and (dots := chosen.subjects(rows)) is not None:
            (key[_STRONG],) = axes.plot(dots["signal"], dots["ps_cv"], "k.", ms=4, alpha=0.55)
        elif few and len(every) > 1:
            _name_dots(axes, leading(rows, len(rows)), dot)
        axes.axhline(0, color="0.3", lw=0.8)
        axes.axhline(1, **_PARALLEL)
        axes.update_datalim([(0, 0)])
        axes.set(xlabel="Strength: signal per feature", ylabel="Shape: cross-validated PS")
        axes.margins(x=0.1)
        axes.locator_params(axis="x", nbins=5)
    axes.set_ylim(np.clip(axes.get_ylim(), *_REACH).tolist())
    return with_key(figure, dict(sorted(key.items(), reverse=True)))


def _name_dots(axes: Axes, rows: pd.DataFrame, by: str) -> None:
    """Name the first few, and pass over those whose names would touch an earlier one."""
    taken: list[tuple[float, float, float]] = []
    letter = 0.03 * np.ptp([0, *rows["signal"]])
    for label, x, y in rows[[by, "signal", "ps_cv"]].itertuples(index=False):
        name = short(as_label(label), 16)
        half = letter * (len(name) + 1) / 2
        clear = all(abs(x - u) > half + other or abs(y - v) > _LINE for u, v, other in taken)
        if clear and len(taken) < _MOST_NAMED:
            label_point(axes, name, x, y)
            taken.append((x, y, half))
