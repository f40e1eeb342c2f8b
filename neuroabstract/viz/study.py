"""A study apart from its patterns: its power, and the quality of its runs."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter

from neuroabstract.core.claims import MANY_SUBJECTS, NEW
from neuroabstract.core.errors import counted
from neuroabstract.viz.figure import COLOURS, as_text, coinciding, colours, panels, short, with_key

_MOST_NAMED = 40


def plot_power(tables: Sequence[pd.DataFrame], title: str, wanted: float) -> Figure:
    """Draw a line for each factor: against the subjects, and against any contexts."""
    figure, (row,) = panels(1, len(tables), (3 + 3.5 * len(tables), 4.6), title, sharey=True)
    factors, key = tables[0]["factor"].unique(), dict[str, Artist]()
    for axes, table in zip(row, tables, strict=True):
        x = table.columns[0]
        for number, (factor, colour) in enumerate(zip(factors, colours(len(factors)), strict=True)):
            rows, style = table[table["factor"] == factor], coinciding(number, len(factors))
            if x == "subjects" and "scope" in rows:  # Another test begins, so the lines break.
                rows = pd.concat([rows, pd.DataFrame({x: [MANY_SUBJECTS - 0.5]})]).sort_values(x)
            is_new = rows.reindex(columns=["scope"])["scope"] == NEW
            aligned = rows["power_aligned" if "scope" in rows else "power"]
            axes.plot(rows[x], aligned, "--", c=colour, lw=style["lw"] / 2)
            axes.plot(rows[x], shown := rows["power"].where(is_new), ".-", c=colour, **style)
            low, high = (shown + sign * 2 * rows["se"] for sign in (-1, 1))
            axes.fill_between(rows[x], low, high, color=colour, alpha=0.15, lw=0)
            key[short(str(factor))] = Line2D([], [], c=colour, lw=3)
            if is_new.any():
                key["abstract, ± 2 SE"] = Line2D([], [], c="k", marker=".")
        key |= {"aligned": Line2D([], [], c="k", ls="--", lw=1)}
        key[f"{wanted:.0%}"] = axes.axhline(wanted, color="0.4", linestyle=":")
        if x == "subjects" and "scope" in table and table[x].max() >= MANY_SUBJECTS:
            shade = axes.axvspan(0.5, MANY_SUBJECTS - 0.5, fc="0.93", zorder=0)
            key["a test of just these subjects"] = shade
        most = f", with {counted(table['subjects'].max(), 'subject')}" * (x == "contexts")
        axes.set(xlabel=f"{x.capitalize()}{most}", ylim=(-0.03, 1.03))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    row[0].set_ylabel("Power")
    names = sorted(key, key=lambda name: name not in map(short, map(str, factors)))
    return with_key(figure, {name: key[name] for name in names})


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
