"""Region values as bars, for regions that have no place on the cortex."""

from collections.abc import Sequence
from textwrap import shorten

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from neuroabstract.inference.correction import ALPHA
from neuroabstract.viz.figure import Caption, NotebookFigure

_MOST_REGIONS = 25
_MOST_PANELS_ACROSS = 4
_SIGNIFICANT, _OTHER = "#d6604d", "#bbbbbb"


def plot_bars(
    table: pd.DataFrame, subjects: pd.DataFrame | None, factors: Sequence[str], caption: Caption
) -> Figure:
    """Draw a panel for each factor, with a bar per region and a dot per subject.

    The tables have the columns `value` and, in the first, the corrected `p`.
    """
    title, chosen = caption.title, table[table["factor"].isin(factors)]
    best = chosen["value"].abs().groupby(chosen["region"], sort=False).max()
    shown = best.index[best.index.isin(best.nlargest(_MOST_REGIONS).index)]
    if len(shown) < len(best):
        title += f"\nThe {len(shown)} largest of {len(best):,} regions"
    across = min(len(factors), _MOST_PANELS_ACROSS)
    down = -(-len(factors) // across)
    size = max(7, 1.5 + 3 * across), 0.9 + down * (1.3 + 0.25 * len(shown))
    figure = NotebookFigure(figsize=size, dpi=150, layout="constrained")
    several = subjects is not None and subjects["subject"].nunique() > 1
    for number, factor in enumerate(factors):
        first = figure.axes[0] if number else None
        axes = figure.add_subplot(down, across, number + 1, sharex=first)
        rows = table[table["factor"] == factor].set_index("region").loc[shown]
        colours = np.where(rows["p"] <= ALPHA, _SIGNIFICANT, _OTHER).tolist()
        axes.barh(range(len(shown)), rows["value"], 0.7, color=colours)
        for place in np.flatnonzero(rows["value"].isna()):
            axes.text(0, float(place), " n/a", va="center", color="0.35")
        if several and subjects is not None:
            dots = subjects[(subjects["factor"] == factor) & subjects["region"].isin(shown)]
            spread = pd.factorize(dots["subject"])[0] / (dots["subject"].nunique() - 1) - 0.5
            heights = shown.get_indexer(pd.Index(dots["region"])) + 0.5 * spread
            axes.plot(dots["value"], heights, "k.", markersize=4, alpha=0.6)
        names = [shorten(name, 40) if number % across == 0 else "" for name in shown]
        axes.set_yticks(range(len(shown)), names, parse_math=False)
        axes.set(ylim=(len(shown) - 0.4, -0.6), xlabel=caption.label)
        axes.set_title(factor, fontweight="bold", fontsize="medium", parse_math=False)
        axes.axvline(0, color="0.2", linewidth=0.8)
        axes.spines[["top", "right"]].set_visible(False)
    key: list[Patch | Line2D] = []
    if table["p"].notna().any():
        key.append(Patch(color=_SIGNIFICANT, label=caption.threshold))
        key.append(Patch(color=_OTHER, label="not significant"))
    if several:
        key.append(Line2D([], [], color="k", marker=".", linestyle="", label="one subject"))
    if key:
        figure.legend(handles=key, loc="outside lower center", ncols=3, frameon=False)
    figure.suptitle(title, parse_math=False, wrap=True)
    return figure
