"""PS for every pair of each factor's levels, in several regions side by side."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from neuroabstract.viz.figure import centred_scale, panels, short
from neuroabstract.viz.matrix import draw_matrix, symmetric

_MOST_NUMBERED = 5


def plot_pairs(pairs: pd.DataFrame, title: str) -> Figure:
    """Draw a row per `factor` and a column per `region`, with a colour scale for each `scale`."""
    columns, factors = pairs[["scale", "region"]].drop_duplicates(), pairs["factor"].unique()
    size = max(6, 1.6 + 2.1 * len(columns)), 1.7 + 2.3 * len(factors)
    figure, grid = panels(len(factors), len(columns), size, title)
    for name, group in pairs.groupby("scale", sort=False):
        scale, shown = centred_scale(group["ps"]), np.flatnonzero(columns["scale"] == name)
        for number, region in zip(shown, group["region"].unique(), strict=True):
            grid[0, number].title.set_text(short(region, 24))
            for axes, factor in zip(grid[:, number], factors, strict=True):
                rows = group[(group["factor"] == factor) & (group["region"] == region)]
                matrix = symmetric(rows, "level", "ps")
                draw_matrix(axes, matrix, scale, numbered=len(matrix) <= _MOST_NUMBERED)
                axes.tick_params(labelleft=not number)
                axes.set_ylabel("" if number else short(factor), weight="bold", parse_math=False)
        bar = figure.colorbar(scale, ax=grid[:, shown], location="bottom", shrink=0.7, pad=0.02)
        bar.set_label(f"Parallelism score ({name!s})")
    return figure
