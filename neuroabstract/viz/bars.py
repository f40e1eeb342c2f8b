"""Region values as bars, one by one or gathered by network."""

from collections.abc import Collection

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from neuroabstract.core.axes import REGION
from neuroabstract.viz.figure import COLOURS, laid_out, short, subtitle, with_key
from neuroabstract.viz.selection import BEST, Selection, leading

SIGNIFICANT = COLOURS[5]

_FEW_REGIONS, _MOST_REGIONS = 25, 45
_OTHER = "#bbbbbb"


def plot_bars(chosen: Selection, dot: str = "one subject") -> Figure:
    """Draw a bar per region, with any interval of the table and a `dot` per subject.

    A few regions are all shown, in their order. Of many, each target shows its own `leading` ones.
    """
    panels, n_regions = list(chosen.moments()), len(chosen.view.regions)
    n_significant = max(int(rows["significant"].sum()) for _, rows in panels)
    n_lines = min(n_regions, max(_FEW_REGIONS, min(n_significant + BEST, _MOST_REGIONS)))
    cut = n_regions > _FEW_REGIONS
    size = 3.9 if cut else 3, 1.3 + (0.19 if cut else 0.25) * n_lines
    figure, drawn = laid_out(panels, size, chosen.view.title, sharex=True, sharey=not cut)
    both = {chosen.threshold: SIGNIFICANT, "not significant": _OTHER} if chosen.threshold else {}
    key: dict[str, Artist] = {name: Patch(fc=colour) for name, colour in both.items()}
    for axes, every in drawn.items():
        rows = leading(every, n_lines) if cut else every
        _label(axes, rows[REGION], chosen.label, "small" if cut else "medium")
        if n_lines < n_regions:
            subtitle(axes, _share(rows, every))
        colours = np.where(rows["significant"], SIGNIFICANT, _OTHER).tolist()
        axes.barh(range(n_lines), rows["value"], 0.7, color=colours)
        for line in np.flatnonzero(rows["value"].isna()):
            axes.text(0, float(line), " n/a", va="center", color="0.35")
        if chosen.view.knows(f"{chosen.column}_low"):
            ends = rows["low"], rows["high"]
            key["95% interval"] = axes.hlines(range(n_lines), *ends, COLOURS[0], lw=1.6, zorder=3)
        if (dots := chosen.subjects(rows)) is not None:
            whose, names = pd.factorize(dots["subject"])
            heights = rows.index.get_indexer(dots.index) + np.linspace(-1, 1, len(names))[whose] / 4
            (key[dot],) = axes.plot(dots["value"], heights, "k.", ms=3.5, alpha=0.55, mew=0)
    return with_key(figure, key)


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
        colours = np.where(rows["significant"], SIGNIFICANT, "0.35")
        axes.scatter(rows["value"], heights, np.where(rows["significant"], 16, 5), colours, lw=0)
    key: dict[str, Artist] = {"the network's mean": Patch(fc="0.87")}
    key["one of its parcels"] = Line2D([], [], c="0.35", marker=".", ms=4, ls="")
    if chosen.threshold:
        key[chosen.threshold] = Line2D([], [], c=SIGNIFICANT, marker="o", ms=4, ls="")
    return with_key(figure, key)


def _label(axes: Axes, names: Collection[str], label: str, size: str = "medium") -> None:
    axes.set_yticks(range(len(names)), [short(n, 40) for n in names], parse_math=False, size=size)
    axes.tick_params(labelbottom=True)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.set_xlabel(label, parse_math=False)
    axes.locator_params(axis="x", nbins=5)
    axes.axvline(0, color="0.2", linewidth=0.8)
