"""Each region's kind of code: counted, on the brain, and over time."""

import pandas as pd
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from neuroabstract.core.axes import REGION
from neuroabstract.core.claims import CODES
from neuroabstract.viz.cortex import draw_cortex
from neuroabstract.viz.figure import Panel, panels, short, with_key
from neuroabstract.viz.sensors import draw_heads
from neuroabstract.viz.sheet import Maps
from neuroabstract.viz.time import draw_regions
from neuroabstract.viz.view import View
from neuroabstract.viz.volume import draw_slices


def plot_counts(counts: pd.DataFrame, title: str, counted: str) -> Figure:
    """Draw a bar for each factor, in parts: its regions with each kind of code."""
    figure, ((axes,),) = panels(1, 1, (7, 1.6 + 0.5 * len(counts)), title)
    starts, key = counts.cumsum(axis=1) - counts, {}
    for code in counts.columns:
        sizes, colour = counts[code], CODES[code]
        bars = axes.barh(range(len(counts)), sizes, 0.7, starts[code], color=colour)
        fits = sizes > 0.03 * counts.sum(axis=1).max()
        axes.bar_label(bars, sizes.astype(str).where(fits, "").tolist(), label_type="center")
        key[code] = Patch(fc=colour)
    axes.set_yticks(range(len(counts)), list(map(short, counts.index)))
    axes.set(xlabel=counted, ylim=(len(counts) - 0.4, -0.6))
    axes.locator_params(axis="x", integer=True)
    return with_key(figure, key)


def plot_places(view: View, kind: str) -> Figure:
    """Draw one kind of figure. On the brain, a region with times shows its strongest claim."""
    names = view.categories
    colours = ListedColormap([CODES[name] for name in names])
    scale = ScalarMappable(Normalize(-0.5, len(names) - 0.5), colours)
    key = {name: Patch(fc=CODES[name]) for name in names[::-1]}
    if kind == "regions-by-time":
        shown = [Panel(short(target), rows) for target, rows in view.targets.items()]
        return with_key(draw_regions(shown, scale, view.title, view.time), key)
    shown, ever = [], ", at best" if view.timed else ""
    for target, rows in view.targets.items():
        best = rows.groupby(REGION, sort=False, as_index=False)[["value", "strength", "tier"]].max()
        counts = [f"{(best['value'] == n).sum():,} {name}" for n, name in enumerate(names)]
        words = f": {', '.join(counts[::-1])}" if view.sensors is None else ""
        shown.append(Panel(f"{short(target)}{ever}{words}", best))
    if view.sensors is not None:
        figure = draw_heads([[panel] for panel in shown], view.sensors, scale, view.title)
        figure.legend(key.values(), key, loc="outside right center", frameon=False)
        return figure
    assert view.footprint is not None
    maps = Maps(view.title, shown, view.footprint, scale, categories=names)
    return draw_cortex(maps, view.hemispheres) if kind == "cortex" else draw_slices(maps)
