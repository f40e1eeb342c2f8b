"""Where the trials lie on each factor's axis: over time, or by their level and context."""

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from neuroabstract.core.axes import FACTOR, REGION, TIME
from neuroabstract.core.design import SUBJECT
from neuroabstract.core.long_table import whole
from neuroabstract.io.tables import respelled
from neuroabstract.viz.figure import COLOURS, Panel, colours, laid_out, legend, short
from neuroabstract.viz.selection import Selection, strongest
from neuroabstract.viz.time import time_axis

_PROJECTION, _MOST_LINES, _MOST_DOTS = "projection", 8, 3_000
_THIRDS = "low", "middle", "high"


def plot_projections(chosen: Selection) -> Figure:
    """Draw each factor in its best region."""
    view, shown = chosen.view, []
    factors, numeric = list(view.record["factors"]), view.record["settings"]["numeric"]
    trials = respelled(whole(next(iter(view.tables.values()))), factors)
    for factor, rows in chosen.rows.items():
        best, keys = strongest(rows), [REGION, TIME][: 1 + (view.timed and not chosen.over_time)]
        own = trials[(trials[FACTOR] == factor) & (trials[keys] == best[keys]).all(axis=1)]
        where = best[REGION] if chosen.over_time else best["site"]
        title = f"{short(factor)} in {short(where)}".replace(" in all", "")
        shown.append(Panel(title, own.dropna(subset=_PROJECTION)))
    key = "Dots: trials. Black: their mean in each context."
    if chosen.over_time:
        whose = "subjects" if view.record["subjects"][1:] else "trials"
        key = f"Lines: the mean of each level. Bands: its standard error over {whose}."
    figure, drawn = laid_out(shown, (4.8, 3.6), view.title, key)
    for factor, (axes, rows) in zip(chosen.rows, drawn.items(), strict=True):
        is_signed = len(view.record["factors"][factor]) == 2
        axes.set_ylabel("Projection" if is_signed else "Projection toward the trial's level")
        axes.axhline(0, color="0.3", lw=0.8, zorder=1)
        if chosen.over_time:
            level = rows[factor]
            if factor in numeric:
                level = pd.qcut(level.rank(method="first"), 3, _THIRDS)
            _trajectories(axes, rows, level)
            time_axis(axes, view.axes[TIME], view.time.label)
        elif factor in numeric:
            few = rows[:: 1 + len(rows) // _MOST_DOTS]
            axes.plot(few[factor], few[_PROJECTION], ".", c=COLOURS[0], ms=3, alpha=0.5, mew=0)
            axes.set_xlabel(factor)
        else:
            _by_level(axes, rows, factor, [f for f in factors if f not in (factor, *numeric)])
    return figure


def _trajectories(axes: Axes, rows: pd.DataFrame, level: "pd.Series[str]") -> None:
    groups, lines = rows.groupby(level, observed=True), dict[str, Artist]()
    for (name, own), colour in zip(groups, colours(len(groups)), strict=True):
        units = own.groupby([TIME, SUBJECT if own[SUBJECT].nunique() > 1 else "row"])[_PROJECTION]
        curve = units.mean().groupby(TIME).agg(["mean", "sem"])
        axes.plot(curve.index, curve["mean"], c=colour)
        low, high = (curve["mean"] + sign * curve["sem"] for sign in (-1, 1))
        axes.fill_between(curve.index, low, high, fc=colour, alpha=0.2)
        lines[short(str(name), 14)] = Line2D([], [], c=colour)
    if len(lines) <= 2 * _MOST_LINES:
        legend(
            axes, lines, loc="upper left", bbox_to_anchor=(1, 1), fontsize="small", handlelength=1
        )


def _by_level(axes: Axes, rows: pd.DataFrame, factor: str, others: list[str]) -> None:
    level, names = pd.factorize(rows[factor], sort=True)
    context = rows.groupby(others).ngroup().to_numpy() if others else 0 * level
    width = 0.8 / (context.max(initial=0) + 1)
    middle = level - 0.4 + (context + 0.5) * width
    across = middle + 0.7 * width * (np.arange(len(rows)) * 0.618034 % 1 - 0.5)
    few, fill = slice(None, None, 1 + len(rows) // _MOST_DOTS), np.array(colours(len(names)))[level]
    axes.scatter(across[few], rows[_PROJECTION][few], 6, fill[few].tolist(), alpha=0.5, lw=0)
    axes.plot(rows[_PROJECTION].groupby(middle).mean(), "k_", ms=9, mew=1.8)
    axes.set_xticks(
        range(len(names)), [short(str(name), 12 if names[3:].size else 20) for name in names]
    )
    axes.tick_params("x", rotation=40 if len(names) > 5 else 0)
