"""Power against the number of subjects."""

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from neuroabstract.viz.figure import colours, legend, panels, short


def plot_power(table: pd.DataFrame, title: str, wanted: float) -> Figure:
    """Draw a line for each factor."""
    key = f"Bands: two standard errors. Dotted: {wanted:.0%}."
    figure, ((axes,),) = panels(1, 1, (8, 4.4), title, key)
    lines, palette = {}, colours(table["factor"].nunique())
    for (factor, rows), colour in zip(table.groupby("factor", sort=False), palette, strict=True):
        (lines[short(str(factor))],) = axes.plot(rows["subjects"], rows["power"], ".-", c=colour)
        low, high = (rows["power"] + sign * 2 * rows["se"] for sign in (-1, 1))
        axes.fill_between(rows["subjects"], low, high, color=colour, alpha=0.15, lw=0)
    axes.axhline(wanted, color="0.4", linestyle=":")
    axes.set(xlabel="Subjects", ylabel="Power", ylim=(-0.02, 1.02))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    legend(axes, lines)
    return figure
