"""Region values as bars, one by one or gathered by network.

The tables have the column `value` and, but for those of subjects, `strength` and `significant`.
`factors` gives the title of each one's panel.
"""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from neuroabstract.viz.figure import COLOURS, Caption, factor_panels, short, subtitle, with_key

SIGNIFICANT = COLOURS[5]

_FEW_REGIONS, _MOST_REGIONS, _BEST = 25, 45, 5
_OTHER = "#bbbbbb"


def plot_bars(
    table: pd.DataFrame, subjects: pd.DataFrame | None, factors: Mapping[str, str], caption: Caption
) -> Figure:
    """Draw a panel for each factor, with a bar per region and a dot per subject.

    The columns `low` and `high`, if they are there, are drawn as a 95% interval.
    """
    figure, panels = region_panels(table, factors, caption)
    both = {caption.threshold: SIGNIFICANT, "not significant": _OTHER} if caption.threshold else {}
    key: dict[str, Artist] = {name: Patch(fc=colour) for name, colour in both.items()}
    for factor, axes, rows in panels:
        colours = np.where(rows["significant"], SIGNIFICANT, _OTHER).tolist()
        axes.barh(range(len(rows)), rows["value"], 0.7, color=colours)
        if "low" in rows:
            ends = rows["low"], rows["high"]
            key["95% interval"] = axes.hlines(range(len(rows)), *ends, COLOURS[0], lw=1.6, zorder=3)
        key |= subject_dots(axes, subjects, factor, rows, "one subject")
    return with_key(figure, key)


def region_panels(
    table: pd.DataFrame, factors: Mapping[str, str], caption: Caption
) -> tuple[Figure, list[tuple[str, Axes, pd.DataFrame]]]:
    """A labelled panel for each factor, with the rows that it has a line for.

    A few regions are all shown, in their order. Of many, each factor shows its own `leading` ones.
    """
    by_factor = {factor: table[table["factor"] == factor] for factor in factors}
    n_regions = max(map(len, by_factor.values()))
    n_significant = max(int(rows["significant"].sum()) for rows in by_factor.values())
    n_lines = min(n_regions, max(_FEW_REGIONS, min(n_significant + _BEST, _MOST_REGIONS)))
    cut = n_regions > _FEW_REGIONS
    size = 3.9 if cut else 3, 1.3 + (0.19 if cut else 0.25) * n_lines
    figure, panels = factor_panels(factors, size, caption.title, sharex=True)
    found = []
    for factor, axes in panels.items():
        rows = leading(by_factor[factor], n_lines) if cut else by_factor[factor]
        _label(axes, rows["place"], caption.label, everywhere=cut)
        if n_lines < n_regions:
            subtitle(axes, _share(rows, by_factor[factor], caption))
        for line in np.flatnonzero(rows["value"].isna()):
            axes.text(0, float(line), " n/a", va="center", color="0.35")
        found.append((factor, axes, rows))
    return figure, found


def leading(rows: pd.DataFrame, n: int) -> pd.DataFrame:
    """So many rows, strongest first: the very best, then the significant, then the next best."""
    rows = rows.sort_values("strength", ascending=False, kind="stable")
    wanted = rows["significant"].to_numpy() | (np.arange(len(rows)) < min(_BEST, n // 2))
    return rows.iloc[np.sort(np.argsort(~wanted, kind="stable")[:n])]


def subject_dots(
    axes: Axes, subjects: pd.DataFrame | None, factor: str, rows: pd.DataFrame, words: str
) -> dict[str, Artist]:
    """Draw any subjects' `value` on the line of its region, and return the entry of the key."""
    if subjects is None:
        return {}
    dots = subjects[(subjects["factor"] == factor) & subjects["region"].isin(rows["region"])]
    if dots["subject"].nunique() < 2:
        return {}
    spread = pd.factorize(dots["subject"])[0] / (dots["subject"].nunique() - 1) - 0.5
    heights = pd.Index(rows["region"]).get_indexer(pd.Index(dots["region"])) + 0.5 * spread
    return {words: axes.plot(dots["value"], heights, "k.", ms=3.5, alpha=0.55, mew=0)[0]}


def _share(shown: pd.DataFrame, rows: pd.DataFrame, caption: Caption) -> str:
    text = f"{len(shown)} of {len(rows):,} regions"
    n_shown, n_significant = shown["significant"].sum(), rows["significant"].sum()
    if not (caption.threshold and n_significant):
        return f"the best {text}"
    if n_shown < n_significant:
        return f"{n_shown} of {n_significant:,} significant regions"
    return f"{text}, with all {n_shown} significant"


def plot_networks(
    table: pd.DataFrame, networks: Mapping[str, str], factors: Mapping[str, str], caption: Caption
) -> Figure:
    """Draw a panel for each factor, with a dot per parcel and a bar for its network's mean."""
    table = table.assign(network=table["place"].map(networks))
    sizes = pd.Series(networks).value_counts()
    names = pd.Index([f"{name} ({n})" for name, n in sizes.items()])
    size = 3.2, 1.3 + 0.3 * len(names)
    figure, panels = factor_panels(factors, size, caption.title, sharex=True)
    for factor, axes in panels.items():
        _label(axes, names, caption.label, everywhere=False)
        rows = table[table["factor"] == factor]
        groups = rows.groupby("network")["value"]
        axes.barh(range(len(sizes)), groups.mean()[sizes.index], 0.8, color="0.87")
        spread = 0.7 * ((groups.cumcount() + 0.5) / groups.transform("size") - 0.5)
        heights = sizes.index.get_indexer(pd.Index(rows["network"])) + spread
        colours = np.where(rows["significant"], SIGNIFICANT, "0.35")
        axes.scatter(rows["value"], heights, np.where(rows["significant"], 16, 5), colours, lw=0)
    key: dict[str, Artist] = {"the network's mean": Patch(fc="0.87")}
    key["one of its parcels"] = Line2D([], [], c="0.35", marker=".", ms=4, ls="")
    if caption.threshold:
        key[caption.threshold] = Line2D([], [], c=SIGNIFICANT, marker="o", ms=4, ls="")
    return with_key(figure, key)


def _label(axes: Axes, names: Collection[str], label: str, *, everywhere: bool) -> None:
    size = "small" if everywhere else "medium"
    axes.set_yticks(range(len(names)), [short(n, 40) for n in names], parse_math=False, size=size)
    spec = axes.get_subplotspec()
    first = spec is not None and spec.is_first_col()
    axes.tick_params(labelleft=everywhere or first, labelbottom=True)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.set_xlabel(label, parse_math=False)
    axes.locator_params(axis="x", nbins=5)
    axes.axvline(0, color="0.2", linewidth=0.8)
