"""C-PRO behaviour: the conditions above, and exposure to each rule below."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from neuroabstract.inference.correction import ALPHA
from neuroabstract.viz.figure import NotebookFigure, legend

_CONDITIONS = {
    "practiced": "Practised",
    "novel": "Novel",
    "overlap2": "Novel,\n2 rules shared",
    "overlap1": "Novel,\n1 rule shared",
}
_MEASURES = {"accuracy": "Accuracy (%)", "rt": "Correct reaction time (ms)"}
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7")


def plot_behavior(tables: Mapping[str, pd.DataFrame], title: str) -> Figure:
    """Draw the tables of `behavior`."""
    figure = NotebookFigure(figsize=(11, 7.5), dpi=150, layout="constrained")
    grid = figure.add_gridspec(2, 6)
    for number, (measure, label) in enumerate(_MEASURES.items()):
        axes = figure.add_subplot(grid[0, 3 * number : 3 * number + 3], ylabel=label)
        _conditions(axes, tables["behavior_subjects"], measure)
    for number, (factor, effects) in enumerate(tables["exposure"].groupby("factor", sort=False)):
        first = figure.axes[2] if number else None
        axes = figure.add_subplot(grid[1, 2 * number : 2 * number + 2], sharey=first)
        axes.set(title=factor, xlabel="Novel contexts seen with the rule")
        axes.set(ylabel="" if number else _MEASURES["accuracy"], xticks=[1, 5, 10, 15])
        _exposure(axes, effects, tables["exposure_curves"])
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    figure.suptitle(title)
    key = f"Above: subjects, and their mean with its standard error. Below: * marks q < {ALPHA}."
    figure.supxlabel(key, fontsize="small", color="0.35")
    return figure


def _conditions(axes: Axes, subjects: pd.DataFrame, measure: str) -> None:
    for place, condition in enumerate(_CONDITIONS):
        values = subjects.loc[subjects["condition"] == condition, measure]
        axes.plot(place + np.linspace(-0.25, 0.25, len(values)), values, ".", color="0.7", ms=4)
        mean, error = values.agg(["mean", "sem"])
        axes.errorbar(place, mean, error, fmt="ko", capsize=5, ms=5, zorder=3)
    axes.set_xticks(range(len(_CONDITIONS)), list(_CONDITIONS.values()))


def _exposure(axes: Axes, effects: pd.DataFrame, curves: pd.DataFrame) -> None:
    lines = {}
    for rule, q, colour in zip(effects["rule"], effects["q"], _COLOURS, strict=True):
        curve = curves[curves["rule"] == rule]
        name = rule.replace("*", " ").strip().capitalize() + " *" * bool(q < ALPHA)
        (lines[name],) = axes.plot(curve["exposure"], curve["accuracy"], ".-", color=colour)
    legend(axes, lines)
