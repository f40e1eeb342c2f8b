"""All splits of the cells at one site, as dots over the band of each score's null."""

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from neuroabstract.viz.figure import COLOURS, OUTLINES, panels, short, with_key
from neuroabstract.viz.selection import Selection, strongest

_LABELS = {"accuracy": "Decoding accuracy", "ccgp": "CCGP", "ps": "Parallelism score"}
_NAMED = [colour for colour in COLOURS if colour not in (*OUTLINES.values(), "#000000")]


def plot_dichotomies(chosen: Selection) -> Figure:
    """Draw a panel for each score. A split keeps its place across the three."""
    view = chosen.view
    best = strongest(pd.concat(chosen.rows.values()))
    rows = view.table[view.table["site"] == best["site"]]
    where = "" if best["site"] == "all" else f": {best['site'].removeprefix('all ')}"
    figure, (row,) = panels(1, 3, (9, 5), view.title + where)
    across = pd.Series((np.arange(len(rows)) * 0.618034 + 0.5) % 1 - 0.5, rows.index)
    palette = dict(zip(chosen.rows, _NAMED, strict=False))
    bands = view.beside("bands", rows[:1])
    key: dict[str, Artist] = {}
    for axes, (score, label) in zip(row, _LABELS.items(), strict=True):
        band = bands.set_index("score").loc[score]
        axes.axhline(0 if score == "ps" else 0.5, color="0.3", lw=0.8, zorder=1)
        axes.set(xticks=[], xlim=(-0.65, 0.65), ylabel=label)
        axes.spines["bottom"].set_visible(False)
        if rows[score].isna().all():
            axes.set(yticks=[], title="no repeats to decode" if score == "accuracy" else "no score")
            continue
        axes.axhspan(band["low"], band["high"], fc="0.88", zorder=0)
        size = np.where(rows["target"].isin(list(palette)), 70, 22)
        fill = rows["target"].map(palette).fillna("0.55").tolist()
        axes.scatter(across, rows[score], size, fill, lw=0, zorder=3, clip_on=False)
        for tier in view.marks:
            own = (rows["tier"] == tier).to_numpy()
            ring = {"fc": "none", "ec": OUTLINES[tier], "lw": 1.2, "clip_on": False, "zorder": 4}
            axes.scatter(across[own], rows[score][own], 2.2 * size[own] + 30, **ring)
    row[1].set_ylim(*np.clip(np.sort([*row[0].get_ylim(), *row[1].get_ylim()])[[0, -1]], 0, 1.02))
    row[0].set_ylim(row[1].get_ylim())
    key |= {
        short(name): Line2D([], [], c=c, marker="o", ms=8, ls="") for name, c in palette.items()
    }
    key["another split"] = Line2D([], [], c="0.55", marker="o", ms=4.5, ls="")
    for tier, words in view.marks.items():
        key[words] = Line2D([], [], mec=OUTLINES[tier], mfc="none", marker="o", ms=9, ls="")
    key["95% of the null"] = Patch(fc="0.88")
    return with_key(figure, key)
