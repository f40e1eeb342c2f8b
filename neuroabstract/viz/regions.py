"""Regions side by side: as bars, by network, and by the shape of their code and its strength."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from neuroabstract.core.axes import REGION, TIME, as_label
from neuroabstract.viz.figure import (
    COLOURS,
    FILLS,
    label_point,
    laid_out,
    mark_cuts,
    short,
    subtitle,
    with_key,
)
from neuroabstract.viz.selection import BEST, Selection, leading
from neuroabstract.viz.time import plot_time

_FEW_REGIONS, _MOST_REGIONS = 25, 45

_LABEL = "Cross-validated PS"
_STRONG = "a subject with enough signal of their own"
_PARALLEL: dict[str, Any] = {"color": "0.4", "lw": 0.8, "ls": ":"}
_REACH = -1.1, 1.6
"""A ratio of noisy terms can lie anywhere. An axis of it ends here at the latest."""

_MOST_NAMED = 8
_LINE = 0.12
"""About the height of a name, in units of `ps_cv`."""


def plot_bars(chosen: Selection) -> Figure:
    """Draw a bar per region, with any interval of the table and a dot per subject."""
    figure, drawn, key = _line_by_line(chosen, "one subject")
    for axes, rows in drawn.items():
        axes.barh(range(len(rows)), rows["value"], 0.7, color=rows["tier"].map(FILLS).tolist())
    marks = chosen.view.marks and chosen.view.marks | {0: "not significant"}
    return with_key(figure, {words: Patch(fc=FILLS[tier]) for tier, words in marks.items()} | key)


def _line_by_line(
    chosen: Selection, dot: str
) -> tuple[Figure, dict[Axes, pd.DataFrame], dict[str, Artist]]:
    """Panels that lack only the regions' values, with the rows of their lines, and the key so far.

    A few regions are all shown, in their order. Of many, each target shows its own `leading` ones.
    """
    panels, n_regions = list(chosen.moments()), len(chosen.view.regions)
    n_significant = max(int(rows["significant"].sum()) for _, rows in panels)
    n_lines = min(n_regions, max(_FEW_REGIONS, min(n_significant + BEST, _MOST_REGIONS)))
    cut = n_regions > _FEW_REGIONS
    size = 3.9 if cut else 3, 1.3 + (0.19 if cut else 0.25) * n_lines
    figure, drawn = laid_out(panels, size, chosen.view.title, sharex=True, sharey=not cut)
    key: dict[str, Artist] = {}
    for axes, every in drawn.items():
        drawn[axes] = rows = leading(every, n_lines) if cut else every
        _label(axes, rows[REGION], chosen.label, "small" if cut else "medium")
        if n_lines < n_regions:
            subtitle(axes, _share(rows, every))
        for line in np.flatnonzero(rows["value"].isna()):
            axes.text(0, float(line), " n/a", va="center", color="0.35")
        if chosen.view.knows(f"{chosen.column}_low"):
            ends = rows["low"], rows["high"]
            key["95% interval"] = axes.hlines(range(n_lines), *ends, COLOURS[0], lw=1.6, zorder=3)
        if (dots := chosen.subjects(rows)) is not None:
            whose, names = pd.factorize(dots["subject"])
            heights = rows.index.get_indexer(dots.index) + np.linspace(-1, 1, len(names))[whose] / 4
            (key[dot],) = axes.plot(dots["value"], heights, "k.", ms=3.5, alpha=0.55, mew=0)
    return figure, drawn, key


def _share(shown: pd.DataFrame, rows: pd.DataFrame) -> str:
    text = f"{len(shown)} of {len(rows):,} regions"
    n_shown, n_significant = shown["significant"].sum(), rows["significant"].sum()
    if n_shown < n_significant:
        return f"{n_shown} of {n_significant:,} significant regions"
    return f"{text}, with all {n_shown} significant" if n_significant else f"the best {text}"


def plot_networks(chosen: Selection) -> Figure:
    """Draw a dot per parcel, and a bar for its network's mean."""
    sizes = pd.Series(chosen.view.networks).value_counts()
    size = 3.2, 1.3 + 0.3 * len(sizes)
    figure, drawn = laid_out(chosen.moments(), size, chosen.view.title, sharex=True, sharey=True)
    for axes, rows in drawn.items():
        _label(axes, [f"{name} ({n})" for name, n in sizes.items()], chosen.label)
        line = sizes.index.get_indexer(pd.Index(rows[REGION].map(chosen.view.networks)))
        groups = rows["value"].groupby(line)
        axes.barh(range(len(sizes)), groups.mean(), 0.8, color="0.87")
        heights = line + 0.7 * ((groups.cumcount() + 0.5) / groups.transform("size") - 0.5)
        colours = rows["tier"].map(FILLS | {0: "0.35"}).tolist()
        axes.scatter(rows["value"], heights, np.where(rows["significant"], 16, 5), colours, lw=0)
    key: dict[str, Artist] = {"the network's mean": Patch(fc="0.87")}
    key["one of its parcels"] = Line2D([], [], c="0.35", marker=".", ms=4, ls="")
    for tier, words in chosen.view.marks.items():
        key[words] = Line2D([], [], c=FILLS[tier], marker="o", ms=4, ls="")
    return with_key(figure, key)


def _label(axes: Axes, names: Collection[str], label: str, size: str = "medium") -> None:
    axes.set_yticks(range(len(names)), [short(n, 40) for n in names], size=size)
    axes.tick_params(labelbottom=True)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.set_xlabel(label)
    axes.locator_params(axis="x", nbins=5)
    axes.axvline(0, color="0.2", linewidth=0.8)


def plot_ps_cv(chosen: Selection) -> Figure:
    """Draw `ps_cv` with its interval: over time, or region by region with its subjects."""
    chosen = chosen.showing("ps_cv", _LABEL)
    if chosen.over_time:
        figure = plot_time(chosen, "95% interval, where there is signal")
        for axes in figure.axes:
            axes.axhline(1, **_PARALLEL)
        axes.set_ylim(np.clip(axes.get_ylim(), (_REACH[0], 1.05), _REACH[1]).tolist())
        if mark_cuts(figure, 1):
            words = f"{figure.get_supxlabel()} Triangles: it goes on past the axis."
            figure.supxlabel(words, fontsize="small", color="0.35", wrap=True)
        return figure
    figure, drawn, key = _line_by_line(chosen, _STRONG)
    for axes, rows in drawn.items():
        (key["estimate"],) = axes.plot(rows["value"], range(len(rows)), "o", c=COLOURS[0], ms=5)
        key["parallel"] = axes.axvline(1, **_PARALLEL)
    axes.set_xlim(np.clip(axes.get_xlim(), *_REACH).tolist())
    return with_key(figure, key | mark_cuts(figure, 0))


def plot_shape(chosen: Selection) -> Figure:
    """Draw `ps_cv` against `signal` for each region. A single one shows its times or subjects."""
    chosen = chosen.showing("ps_cv", _LABEL)
    dot = TIME if chosen.over_time and len(chosen.view.regions) == 1 else REGION
    panels = chosen.whole() if dot == TIME else chosen.moments()
    figure, drawn = laid_out(panels, (4, 3.7), chosen.view.title, sharey=True)
    key: dict[str, Artist] = {}
    marks, noun = chosen.view.marks, chosen.view.time.noun if dot == TIME else dot
    kinds = {0: ("0.5", "not significant") if marks else (COLOURS[0], f"one {noun}")}
    kinds |= {tier: (FILLS[tier], f"a {noun} that is {words}") for tier, words in marks.items()}
    for axes, every in drawn.items():
        rows = every.dropna(subset=["ps_cv", "signal"])
        few = len(rows) <= 5 * _MOST_NAMED
        subtitle(axes, "no score" if rows.empty else "")
        for tier in sorted(set(rows["tier"])):
            part, (colour, words) = rows[rows["tier"] == tier], kinds[tier]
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
    return with_key(figure, dict(sorted(key.items(), reverse=True)) | mark_cuts(figure, 1))


def _name_dots(axes: Axes, rows: pd.DataFrame, by: str) -> None:
    """Name the first few, and pass over those whose names would touch an earlier one."""
    taken: list[tuple[float, float, float]] = []
    letter = 0.03 * np.ptp([0, *rows["signal"]])
    for label, x, y in rows[[by, "signal", "ps_cv"]].itertuples(index=False):
        name = short(as_label(label), 16)
        half = letter * (len(name) + 1) / 2
        clear = all(abs(x + half - u) > half + other or abs(y - v) > _LINE for u, v, other in taken)
        if clear and len(taken) < _MOST_NAMED:
            label_point(axes, name, x, y, beside=True)
            taken.append((x + half, y, half))
