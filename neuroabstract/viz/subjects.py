"""Each subject's values in a comparison or a contrast, at each target's strongest site."""

import re

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from neuroabstract.core.errors import joined
from neuroabstract.viz.figure import COLOURS, colours, dots, laid_out, panels, short
from neuroabstract.viz.selection import Selection
from neuroabstract.viz.view import View

_MEAN = "Black: the mean and its standard error."
_SHARES = " A subject's value is their contribution to the group's ratio."


def plot_subjects(chosen: Selection) -> Figure:
    """Draw the subjects of a comparison by their group or score, or those of a contrast by side."""
    view = chosen.view
    if "sides" in view.record:
        return _plot_sides(chosen)
    settings, measured = view.record["settings"], view.record["compared"]["measure"]
    key = f"Dots: subjects. {_MEAN if settings['groups'] else 'Line: least squares.'}"
    key += _SHARES if measured["column"] == "ps_cv" else ""
    if settings.get("covariates"):
        key += f" The test adjusts for {joined(settings['covariates'])}; the dots do not."
    figure, drawn = laid_out(chosen.sites("subjects"), (3.8, 3.7), view.title, key)
    for axes, every in drawn.items():
        rows = every.dropna(subset="value")
        if settings["groups"]:
            groups = {short(str(name), 14): some["value"] for name, some in rows.groupby("group")}
            dots(axes, groups, colours(len(groups)), size=9)
        else:
            axes.plot(rows["score"], rows["value"], "o", c=COLOURS[0], ms=5, alpha=0.8, mew=0)
            if rows["score"].nunique() > 1:
                line = np.polynomial.Polynomial.fit(rows["score"], rows["value"], 1)
                axes.plot(*line.linspace(2), c="0.2", lw=1.2)
        _head(axes, axes.get_title(), _finding(view, every, view.column, view.p))
        axes.set_xlabel(settings["groups"] or settings["score"], parse_math=False)
        axes.set_ylabel(measured["label"], parse_math=False)
    return figure


def _plot_sides(chosen: Selection) -> Figure:
    """A line per subject from one side to the other: of what was tested, and then of the signal."""
    view, shown = chosen.view, list(chosen.sites("subjects"))
    tested, *others = (c.removesuffix("_first") for c in view.table.filter(regex="_first$").columns)
    names = [tested, *(name for name in others if view.knows(f"{name}_first"))]
    key = f"Grey: subjects. {_MEAN}{_SHARES if 'ps_cv' in names else ''}"
    figure, grid = panels(len(shown), len(names), (8.5, 1.2 + 3.1 * len(shown)), view.title, key)
    sides = [short(side, 18) for side in view.record["sides"][::-1]]
    for line, (heading, rows) in zip(grid, shown, strict=True):
        for axes, name in zip(line, names, strict=True):
            both = rows[[f"{name}_second", f"{name}_first"]].dropna()
            axes.plot([0, 1], both.to_numpy().T, ".-", c="0.65", lw=0.7, ms=5)
            axes.errorbar([0, 1], both.mean(), both.sem(), fmt="ko-", capsize=5, ms=4, zorder=3)
            axes.set_xticks([0, 1], sides, parse_math=False)
            label = name if name == "signal" else view.label.removeprefix("Difference in ")
            axes.set(xlim=(-0.4, 1.4), ylabel=f"{label[0].upper()}{label[1:]}")
            if both.empty:
                axes.set_yticks([])
                axes.text(0.5, 0.5, "no score", ha="center", c="0.35", transform=axes.transAxes)
            if name == tested:
                _head(axes, heading, _finding(view, rows, view.column, view.p))
            else:
                _head(axes, "Its strength", _finding(view, rows, f"{name}_difference", f"{name}_p"))
    return figure


def _finding(view: View, subjects: pd.DataFrame, effect: str, p: str) -> str:
    """The effect at the subjects' site with any interval, and its corrected p or the plain one."""
    row = view.table.iloc[subjects.index[0]].dropna()
    if effect not in row:
        return "no test"
    text = f"{'F' if effect == 'f' else effect.rpartition('_')[2]} = {row[effect]:.3g}"
    if f"{effect}_low" in row:
        text += f" [{row[f'{effect}_low']:.2g}, {row[f'{effect}_high']:.2g}]"
    p = p if p in row else "p"
    kind = {"p_fwe": "family-wise", "p_fdr": "FDR"}.get(p, "uncorrected")
    return text + (f", {kind} p = {row[p]:.3g}" if p in row else "")


def _head(axes: Axes, heading: str, finding: str) -> None:
    axes.set_title(heading, size="medium", weight="bold", pad=18, parse_math=False)
    text, above = re.sub(r"(?<=[ \[])-", "−", finding), ((0.5, 1), (0, 5))
    axes.annotate(text, *above, "axes fraction", "offset points", ha="center", size="small")
