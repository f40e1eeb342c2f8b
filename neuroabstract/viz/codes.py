"""Each region's kind of code: counted, on the brain, and over time.

The tables have a `code` for each `factor` and `region`, and for any `time`.
"""

import pandas as pd
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from neuroabstract.core.axes import REGION, TIME
from neuroabstract.core.regions import Footprint
from neuroabstract.viz.cortex import draw_cortex
from neuroabstract.viz.figure import COLOURS, Panel, panels, short, with_key
from neuroabstract.viz.places import hemispheres
from neuroabstract.viz.sensors import draw_heads
from neuroabstract.viz.sheet import Maps
from neuroabstract.viz.time import draw_regions
from neuroabstract.viz.volume import draw_slices

CODE_COLOURS = {
    "abstract": COLOURS[5],
    "partly abstract": COLOURS[1],
    "decodable only": COLOURS[4],
    "neither": "#efe6d0",
}


def plot_counts(counts: pd.DataFrame, title: str, counted: str) -> Figure:
    """Draw a bar for each factor, in parts: its regions with each kind of code."""
    figure, ((axes,),) = panels(1, 1, (7, 1.6 + 0.5 * len(counts)), title)
    starts, key = counts.cumsum(axis=1) - counts, {}
    for code in counts.columns:
        sizes, colour = counts[code], CODE_COLOURS[code]
        bars = axes.barh(range(len(counts)), sizes, 0.7, starts[code], color=colour)
        fits = sizes > 0.03 * counts.sum(axis=1).max()
        axes.bar_label(bars, sizes.astype(str).where(fits, "").tolist(), label_type="center")
        key[code] = Patch(fc=colour)
    axes.set_yticks(range(len(counts)), list(map(short, counts.index)))
    axes.set(xlabel=counted, ylim=(len(counts) - 0.4, -0.6))
    axes.locator_params(axis="x", integer=True)
    return with_key(figure, key)


def plot_code_map(table: pd.DataFrame, footprint: Footprint, title: str, kind: str) -> Figure:
    """Draw the `cortex` or `slices`. With times, a region shows the most abstract code it has."""
    table, colours, scale = _numbered(table)
    shown, ever = [], ", at best" if TIME in table else ""
    for factor, rows in table.groupby("factor", sort=False):
        best = rows.groupby(REGION)["value"].min().reindex([*footprint.regions.names])
        counts = ", ".join(f"{(best == n).sum():,} {code}" for n, code in enumerate(colours))
        regions = best.to_frame().assign(strength=-best, significant=False)
        shown.append(Panel(f"{short(str(factor))}{ever}: {counts}", regions))
    maps = Maps(title, shown, footprint, scale, categories=list(colours))
    return draw_cortex(maps, hemispheres(footprint)) if kind == "cortex" else draw_slices(maps)


def plot_code_heads(table: pd.DataFrame, sensors: pd.DataFrame, title: str) -> Figure:
    """The same as a topography."""
    table, colours, scale = _numbered(table)
    best = table.groupby(["factor", REGION], sort=False, as_index=False)[["value"]].min()
    each = best.assign(significant=False).groupby("factor", sort=False)
    ever = ", at best" if TIME in table else ""
    figure = draw_heads([[Panel(f"{f}{ever}", rows)] for f, rows in each], sensors, scale, title)
    key = [Patch(fc=colour) for colour in colours.values()]
    figure.legend(key, colours, loc="outside right center", frameon=False)
    return figure


def plot_code_times(table: pd.DataFrame, title: str) -> Figure:
    """Draw a panel for each factor, with a row for each region, or for the most abstract."""
    table, colours, scale = _numbered(table)
    table = table.assign(strength=-table["value"], significant=False)
    by_factor = table.sort_values(TIME, kind="stable").groupby("factor", sort=False)
    figure = draw_regions([Panel(short(str(f)), rows) for f, rows in by_factor], scale, title)
    return with_key(figure, {code: Patch(fc=colour) for code, colour in colours.items()})


def _numbered(table: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, str], ScalarMappable]:
    """The table with the `value` of each code, the colours of those that occur, and their scale."""
    present = set(table["code"]) | {"neither"}
    colours = {code: colour for code, colour in CODE_COLOURS.items() if code in present}
    values = table["code"].map({code: n for n, code in enumerate(colours)}).astype(float)
    scale = ScalarMappable(Normalize(-0.5, len(colours) - 0.5), ListedColormap([*colours.values()]))
    return table.assign(value=values), colours, scale
