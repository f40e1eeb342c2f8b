"""Region values as bars, for regions that have no place on the cortex."""

from collections.abc import Sequence
from textwrap import shorten

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from neuroabstract.inference.correction import ALPHA
from neuroabstract.viz.figure import NotebookFigure

_MOST_REGIONS = 25
_MOST_PANELS_ACROSS = 4
_SIGNIFICANT, _OTHER = "#d6604d", "#bbbbbb"


def plot_bars(
    table: pd.DataFrame, subjects: pd.DataFrame, factors: Sequence[str], title: str
) -> Figure:
    """Draw a panel for each factor, with a bar per region and a dot per subject."""
    best = table[table["factor"].isin(factors)].groupby("region", sort=False)["ps"].max()
    shown = best.index[best.index.isin(best.nlargest(_MOST_REGIONS).index)]
    if len(shown) < len(best):
        title += f"\nThe {len(shown)} highest of {len(best):,} regions"
    across = min(len(factors), _MOST_PANELS_ACROSS)
    down = -(-len(factors) // across)
    size = max(7, 1.5 + 3 * across), 0.9 + down * (1.3 + 0.25 * len(shown))
    figure = NotebookFigure(figsize=size, dpi=150, layout="constrained")
    several = subjects["subject"].nunique() > 1
    for number, factor in enumerate(factors):
        first = figure.axes[0] if number else None
        axes = figure.add_subplot(down, across, number + 1, sharex=first)
        rows = table[table["factor"] == factor].set_index("region").loc[shown]
        colours = np.where(rows["p_fwe"] <= ALPHA, _SIGNIFICANT, _OTHER).tolist()
        axes.barh(range(len(shown)), rows["ps"], 0.7, color=colours)
        for place in np.flatnonzero(rows["ps"].isna()):
            axes.text(0, float(place), " n/a", va="center", color="0.35")
        if several:
            dots = subjects[(subjects["factor"] == factor) & subjects["region"].isin(shown)]
            spread = pd.factorize(dots["subject"])[0] / (dots["subject"].nunique() - 1) - 0.5
            heights = shown.get_indexer(pd.Index(dots["region"])) + 0.5 * spread
            axes.plot(dots["ps"], heights, "k.", markersize=4, alpha=0.6)
        names = [shorten(name, 40) if number % across == 0 else "" for name in shown]
        axes.set_yticks(range(len(shown)), names, parse_math=False)
        axes.set(ylim=(len(shown) - 0.4, -0.6), xlabel="Parallelism score")
        axes.set_title(factor, fontweight="bold", fontsize="medium", parse_math=False)
        axes.axvline(0, color="0.2", linewidth=0.8)
        axes.spines[["top", "right"]].set_visible(False)
    key: list[Patch | Line2D] = []
    if table["p_fwe"].notna().any():
        key.append(Patch(color=_SIGNIFICANT, label=f"family-wise p ≤ {ALPHA}"))
        key.append(Patch(color=_OTHER, label="not significant"))
    if several:
        key.append(Line2D([], [], color="k", marker=".", linestyle="", label="one subject"))
    if key:
        figure.legend(handles=key, loc="outside lower center", ncols=3, frameon=False)
    figure.suptitle(title, parse_math=False)
    return figure
