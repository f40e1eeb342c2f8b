"""A study apart from its patterns: its power, and the quality of its runs."""

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from neuroabstract.viz.figure import COLOURS, as_text, colours, legend, panels, short

_MOST_NAMED = 40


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


def plot_runs(runs: pd.DataFrame, title: str) -> Figure:
    """Draw each run's motion, lost frames and collinearity, subject by subject."""
    figure, axes = panels(3, 1, (9, 6.5), title, "Dots: runs.", sharex=True)
    place, subjects = pd.factorize(runs["subject"])
    by_subject = runs.groupby("subject")["run"]
    across = place + 0.6 * ((by_subject.cumcount() + 0.5) / by_subject.transform("size") - 0.5)
    measures = {
        "Mean framewise\ndisplacement (mm)": runs["mean_fd"],
        "Frames left out (%)": 100 * runs["n_censored"] / runs["n_frames"],
        "Largest variance\ninflation": runs["max_vif"],
    }
    for panel, (label, values) in zip(axes.flat, measures.items(), strict=True):
        panel.plot(across, values, ".", c=COLOURS[0], clip_on=False)
        panel.set(ylabel=label, ylim=(0, 1.1 * values.max() if values.max() > 0 else 1))
        if values.isna().all():
            panel.text(0.5, 0.5, "not known", ha="center", color="0.35", transform=panel.transAxes)
    step = -(-len(subjects) // _MOST_NAMED)
    names = [short(subject, 12) for subject in subjects[::step]]
    rotation = 90 if sum(map(len, names)) > 50 else 0
    axes[-1, 0].set_xticks(range(0, len(subjects), step), names, rotation=rotation)
    axes[-1, 0].set(xlabel="Subject", xlim=(-0.6, len(subjects) - 0.4))
    return as_text(figure)
