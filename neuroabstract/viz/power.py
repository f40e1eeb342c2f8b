"""Power against the number of subjects."""

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from neuroabstract.viz.figure import NotebookFigure, legend


def plot_power(table: pd.DataFrame, title: str, wanted: float) -> Figure:
    """Draw a line for each factor, with a band of two standard errors."""
    figure = NotebookFigure(figsize=(7.5, 4.2), dpi=150, layout="constrained")
    axes = figure.add_subplot()
    lines = {}
    for factor, rows in table.groupby("factor", sort=False):
        (line,) = axes.plot(rows["subjects"], rows["power"], ".-")
        low, high = (rows["power"] + sign * 2 * rows["se"] for sign in (-1, 1))
        axes.fill_between(rows["subjects"], low, high, color=line.get_color(), alpha=0.15, lw=0)
        lines[str(factor)] = line
    axes.axhline(wanted, color="0.4", linestyle=":")
    axes.set(xlabel="Subjects", ylabel="Power", ylim=(-0.02, 1.02))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_title(title, fontsize="medium")
    legend(axes, lines)
    return figure
