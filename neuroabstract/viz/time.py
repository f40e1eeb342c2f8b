"""Values over time: as courses, and as a matrix of regions by times.

The tables have a row for each `factor`, `place` and `time`, with `value`, `strength` and
`significant`.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure

from neuroabstract.viz.bars import leading
from neuroabstract.viz.figure import (
    Caption,
    colours,
    factor_panels,
    legend,
    short,
    subtitle,
    value_scale,
)
from neuroabstract.viz.matrix import cell_edges, draw_cells, name_cells

MOST_ROWS = 40

_ALL_COURSES, _BEST_COURSES = 12, 5
_MARGINS = np.array([-0.02, 0.02])
_UNEVEN = 30
"""Times whose last gap is so many times their first, as a model's checkpoints, get a log axis."""


def leading_places(rows: pd.DataFrame, n: int | None = None) -> list[str]:
    """So many of one factor's places, judged by their best moments, in the order of the table.

    By default they are as many as one panel of courses can show.
    """
    places = rows.groupby("place", sort=False)[["strength", "significant"]].max()
    n = n or (len(places) if len(places) <= _ALL_COURSES else _BEST_COURSES)
    return places.index[places.index.isin(leading(places, n).index)].tolist()


def plot_courses(
    table: pd.DataFrame,
    places: Mapping[str, Sequence[str]],
    n_places: int,
    caption: Caption,
    interval: str,
) -> Figure:
    """Draw a panel for each factor, with a line for each of its places, out of `n_places`.

    `interval` says what the columns `low` and `high` are, and is empty if there are none. Any
    `null_low` and `null_high` bound the middle 95% of the shuffled scores.
    """
    key = [f"Bands: {interval}."] if interval else []
    key += ["Grey: the middle 95% of the shuffled scores."] if "null_low" in table else []
    key += [f"Bars below: {caption.threshold}."] if caption.threshold else []
    size = (4.4 if len(places) > 1 else 5.5) + (n_places > 1), 3.3
    figure, panels = factor_panels(list(places), size, caption.title, " ".join(key), sharey=True)
    every = table["place"].unique().tolist()
    n_bars, alike = max(map(len, places.values())), all(some == every for some in places.values())
    shared = dict(zip(every, colours(len(every)), strict=True)) if len(every) < 8 else {}
    step = min(0.028, 0.2 / n_bars)
    for factor, axes in panels.items():
        lines: dict[str, Artist] = {}
        of_factor = table[table["factor"] == factor]
        form = "o-" if time_axis(axes, of_factor["time"].unique().tolist()) else "-"
        for number, place in enumerate(places[factor]):
            rows = of_factor[of_factor["place"] == place]
            colour = shared.get(place, colours(n_bars)[number])
            times = rows["time"]
            (lines[short(place, 22)],) = axes.plot(times, rows["value"], form, c=colour, ms=3.5)
            if interval:
                axes.fill_between(times, rows["low"], rows["high"], fc=colour, alpha=0.18)
            if "null_low" in rows:
                axes.fill_between(times, rows["null_low"], rows["null_high"], fc="0.87", zorder=0)
            height = step * (len(places[factor]) - number) - 0.01, 0.7 * step
            place_on = axes.get_xaxis_transform()
            axes.broken_barh(stretches(rows), height, fc=colour, transform=place_on)
        if caption.centred:
            axes.axhline(0, color="0.3", lw=0.8, zorder=1)
        if of_factor["time"].min() < 0 < of_factor["time"].max():
            axes.axvline(0, color="0.6", lw=0.8, ls=":", zorder=1)
        axes.set_ylabel(caption.label, parse_math=False)
        axes.tick_params(labelleft=True)
        if n_places > 1 and (not alike or factor == [*panels][-1]):
            cut = 1 < len(lines) < n_places
            title = f"The best {len(lines)}\nof {n_places:,}" if cut else "Region"
            beside: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1), "title": title}
            legend(axes, lines, fontsize="small", title_fontsize="small", handlelength=1, **beside)
    low, high = axes.get_ylim()
    axes.set_ylim(low - (1.2 * step * n_bars if caption.threshold else 0) * (high - low), high)
    return figure


def time_axis(axes: Axes, times: Sequence[float]) -> bool:
    """Span these rising times, and say whether each needs a mark: if they are few or uneven."""
    gaps = np.diff(times)
    axes.set_xlabel("Time")
    if len(gaps) and times[0] >= 0 and gaps[-1] >= _UNEVEN * gaps[0]:
        axes.set_xscale("symlog", linthresh=times[0] or times[1], linscale=0.4)
        axes.xaxis.set_major_formatter("{x:,.10g}")
        axes.set_xlabel("Time (log scale)")
    if len(gaps):
        scale = axes.xaxis.get_transform()
        start, stop = scale.transform([times[0], times[-1]])
        axes.set_xlim(*scale.inverted().transform([start, stop] + (stop - start) * _MARGINS))
    return len(gaps) < 8 or not np.allclose(gaps, gaps[0], rtol=0.05)


def stretches(rows: pd.DataFrame) -> list[tuple[float, float]]:
    """The start and length of each run of significant times, halfway to the times beside it."""
    edges = cell_edges(rows["time"].tolist())
    steps = np.diff(np.r_[0, rows["significant"].to_numpy(int), 0])
    starts, ends = edges[steps > 0], edges[steps < 0]
    return list(zip(starts.tolist(), (ends - starts).tolist(), strict=True))


def plot_regions_by_time(table: pd.DataFrame, factors: Sequence[str], caption: Caption) -> Figure:
    """Draw a panel for each factor, with a row for each of its best places."""
    n_places, scale = table["place"].nunique(), value_scale(table["value"], caption)
    size = 4.6 if len(factors) > 1 else 6, 1.5 + 0.17 * max(min(n_places, MOST_ROWS), 6)
    key = f"Outlined: {caption.threshold}." if caption.threshold else ""
    figure, panels = factor_panels(factors, size, caption.title, key)
    for factor, axes in panels.items():
        of_factor = table[table["factor"] == factor]
        draw_places(axes, of_factor, leading_places(of_factor, MOST_ROWS), scale)
    bar = figure.colorbar(scale, ax=[*panels.values()], pad=0.02)
    bar.set_label(caption.label, parse_math=False)
    return figure


def draw_places(
    axes: Axes, rows: pd.DataFrame, places: Sequence[str], scale: ScalarMappable
) -> None:
    """Draw a line of cells for each of these places. Uneven times get cells of one width."""
    times, n_places = sorted(rows["time"].unique().tolist()), rows["place"].nunique()
    cells = rows.set_index(["place", "time"]).reindex(pd.MultiIndex.from_product([places, times]))
    even = len(times) > 1 and np.allclose(np.diff(times), times[1] - times[0], rtol=0.05)
    across = cell_edges(times if even else range(len(times)))
    draw_cells(axes, cells, across, cell_edges(range(len(places))), scale)
    if not even:
        name_cells(axes.xaxis, times, 8)
    name_cells(axes.yaxis, places, MOST_ROWS)
    axes.invert_yaxis()
    axes.set(xlabel="Time", ylabel="Region")
    if len(places) < n_places:
        subtitle(axes, f"the best {len(places)} of {n_places:,} regions")
