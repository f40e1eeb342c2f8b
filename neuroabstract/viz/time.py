"""Values over time: as courses, and as a matrix of regions by times."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure

from neuroabstract.core.arrays import Floats
from neuroabstract.core.axes import REGION, TIME
from neuroabstract.core.times import TimeUnit
from neuroabstract.viz.figure import (
    Panel,
    colours,
    laid_out,
    legend,
    outlined,
    short,
    subtitle,
    value_scale,
)
from neuroabstract.viz.matrix import MOST_LINES, cell_edges, draw_matrix, matrix_of
from neuroabstract.viz.selection import BEST, Selection, in_leading_regions
from neuroabstract.viz.view import STRONG, WEAK, View

_BARS = {STRONG: "Bars below", WEAK: "Pale bars"}
_ALL_COURSES = 12
_UNEVEN = 30
"""Times whose last gap is so many times their first, as a model's checkpoints, get a log axis."""


def plot_time(chosen: Selection, interval: str = "") -> Figure:
    """Draw a line for each of a target's leading regions, in the band of its interval.

    `interval` may describe that in other words. A single line with none has its null behind it.
    """
    view, n_regions = chosen.view, len(chosen.view.regions)
    interval = interval or view.interval
    n_chosen = next(iter(chosen.rows.values()))[REGION].nunique()
    n_lines = n_chosen if n_chosen <= _ALL_COURSES else BEST
    with_null = (
        not interval and n_lines == 1 and view.has("null") and "observed" not in view.part("null")
    )
    key = [f"Bands: {interval}."] if interval else []
    key += ["Grey: the middle 95% of the shuffled scores."] if with_null else []
    key += [f"{_BARS[tier]}: {words}." for tier, words in view.marks.items()]
    size = (4.4 if len(chosen.rows) > 1 else 5.5) + (n_regions > 1), 3.3
    figure, drawn = laid_out(chosen.whole(), size, view.title, " ".join(key), sharey=True)
    step = min(0.028, 0.2 / n_lines)
    for axes, every in drawn.items():
        lines: dict[str, Artist] = {}
        form = "o-" if time_axis(axes, view.axes[TIME], view.time.label) else "-"
        below = axes.get_xaxis_transform()
        shown = in_leading_regions(every, n_lines)
        shown = view.with_interval(shown) if chosen.column == view.column else shown
        for number, (region, rows) in enumerate(shown.groupby(REGION, sort=False)):
            colour, times, name = colours(n_lines)[number], rows[TIME], short(str(region), 22)
            (lines[name],) = axes.plot(times, rows["value"], form, c=colour, ms=3.5)
            if interval:
                axes.fill_between(times, rows["low"], rows["high"], fc=colour, alpha=0.18)
            if with_null:
                axes.fill_between(times, *_null_band(view, rows), fc="0.87", zorder=0)
            height = step * (n_lines - number) - 0.01, 0.7 * step
            for tier in view.marks:
                shade = colour, 1 if tier == STRONG else 0.35
                axes.broken_barh(_stretches(rows, tier), height, fc=shade, transform=below)
        if view.has_chance:
            axes.axhline(0, color="0.3", lw=0.8, zorder=1)
        if view.axes[TIME][0] < 0 < view.axes[TIME][-1]:
            axes.axvline(0, color="0.6", lw=0.8, ls=":", zorder=1)
        axes.set_ylabel(chosen.label)
        axes.tick_params(labelleft=True)
        if n_regions > 1 and (n_lines < n_chosen or axes is [*drawn][-1]):
            title = f"The best {n_lines}\nof {n_regions:,}" if n_lines < n_chosen else "Region"
            beside: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1), "title": title}
            legend(axes, lines, fontsize="small", title_fontsize="small", handlelength=1, **beside)
    low, high = axes.get_ylim()
    axes.set_ylim(low - (1.2 * step * n_lines if view.marks else 0) * (high - low), high)
    return figure


def time_axis(axes: Axes, times: Sequence[float], label: str) -> bool:
    """Span these rising times, and say whether each needs a mark: if they are few or uneven."""
    gaps = np.diff(times)
    axes.set_xlabel(label)
    if len(gaps) and times[0] >= 0 and gaps[-1] >= _UNEVEN * gaps[0]:
        axes.set_xscale("symlog", linthresh=times[0] or times[1], linscale=0.4)
        axes.xaxis.set_major_formatter("{x:,.10g}")
        axes.set_xlabel(f"{label}, on a log scale")
    axes.update_datalim([(times[0], 0), (times[-1], 0)], updatey=False)
    axes.set_xmargin(0.02)
    return len(gaps) < 8 or not np.allclose(gaps, gaps[0], rtol=0.05)


def _null_band(view: View, rows: pd.DataFrame) -> Floats:
    """(2, n_rows): the edges of the bins that hold the middle 95% of each null, less any chance."""
    bins = view.beside("null", rows).sort_values("low")
    counts = bins["count"].groupby(level=0)
    total, up_to = counts.transform("sum"), counts.cumsum()
    middle = bins[(up_to > 0.025 * total) & (up_to - bins["count"] < 0.975 * total)]
    ends = middle.groupby(level=0).agg({"low": "min", "high": "max"}).reindex(rows.index)
    return ends.sub(rows.get("chance", 0), axis=0).to_numpy().T


def _stretches(rows: pd.DataFrame, tier: int) -> list[tuple[float, float]]:
    """The start and length of each run of times of a tier, halfway to the times beside it."""
    edges = cell_edges(rows[TIME])
    steps = np.diff(np.r_[0, (rows["tier"] == tier).to_numpy(int), 0])
    starts, ends = edges[steps > 0], edges[steps < 0]
    return list(zip(starts.tolist(), (ends - starts).tolist(), strict=True))


def plot_regions_by_time(chosen: Selection) -> Figure:
    """Draw a line of cells for each of a target's best regions."""
    view = chosen.view
    scale = value_scale(view.table["value"], centred=view.has_chance)
    figure = draw_regions([*chosen.whole()], scale, view.title, view.time, outlined(view.marks))
    figure.colorbar(scale, ax=figure.axes, pad=0.02).set_label(chosen.label)
    return figure


def draw_regions(
    panels: list[Panel], scale: ScalarMappable, title: str, time: TimeUnit, key: str = ""
) -> Figure:
    """Draw each panel's `value` in its leading regions at each time. The times are in order."""
    n_regions = panels[0].rows[REGION].nunique()
    size = 4.6 if panels[1:] else 6, 1.5 + 0.17 * np.clip(n_regions, 6, MOST_LINES)
    figure, drawn = laid_out(panels, size, title, key)
    for axes, rows in drawn.items():
        shown = in_leading_regions(rows, MOST_LINES)
        values, marked = (matrix_of(shown, REGION, TIME, of) for of in ("value", "tier"))
        draw_matrix(axes, values, scale, marked, numbered=False)
        axes.set(xlabel=time.label, ylabel="Region")
        if len(values) < n_regions:
            subtitle(axes, f"the best {len(values)} of {n_regions:,} regions")
    return figure
