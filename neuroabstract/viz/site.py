"""Single sites: their nulls, their cells with the coding vectors, and their subjects' values."""

import re
from collections.abc import Mapping
from itertools import pairwise
from math import ceil
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from neuroabstract.core.arrays import Floats, Ints
from neuroabstract.core.errors import joined
from neuroabstract.viz.figure import (
    COLOURS,
    colours,
    dots,
    label_point,
    laid_out,
    legend,
    panels,
    short,
    subtitle,
)
from neuroabstract.viz.selection import Selection
from neuroabstract.viz.view import View

_MOST_NAMED, _MOST_CONTEXTS = 8, 16
_ARROWS: dict[int, dict[str, Any]] = {
    2: {"angles": "xy", "scale_units": "xy", "scale": 1, "width": 0.003, "headwidth": 6},
    3: {"arrow_length_ratio": 0.07, "linewidth": 0.6},
}

_MEAN = "Black: the mean and its standard error."
_SHARES = " A subject's value is their contribution to the group's ratio."


def plot_null(chosen: Selection) -> Figure:
    """Draw the shuffled scores, or the draws of the test with the largest p, and the observed."""
    view, key = chosen.view, "Grey: the score under shuffled labels. Line: as observed."
    if is_z := "observed" in view.part("null"):
        key = "Grey: the draws of the test that gave the largest p. Line: as observed."
    figure, drawn = laid_out(chosen.sites("null"), (3.6, 3), view.title, key)
    for axes, bins in drawn.items():
        if bins.empty:
            subtitle(axes, "no draws" if is_z else "no score")
            continue
        width, observed = bins["high"] - bins["low"], view.table.iloc[bins.index[0]]
        axes.bar(bins["low"], bins["count"], width, align="edge", fc="0.65", ec="0.65", lw=0.5)
        axes.axvline(
            bins["observed"].iloc[0] if is_z else observed[view.column], color=COLOURS[5], lw=2
        )
        subtitle(axes, f"{view.threshold.partition(' ≤')[0]} = {observed[view.p]:.3g}")
        axes.set(xlabel="z" if is_z else view.label, ylabel="Draws" if is_z else "Shuffles")
        axes.use_sticky_edges = False
        axes.set_ylim(0, None)
        axes.locator_params(nbins=5)
        axes.locator_params(axis="y", integer=True)
    return figure


def plot_geometry(chosen: Selection, n_axes: int = 2) -> Figure:
    """Draw the cells by their level, with an arrow to the next level in the same context."""
    key = "Dots: cells. Arrows: coding vectors, from each level to the next within a context."
    options = {"subplot_kw": {"projection": "3d"}} if n_axes == 3 else {}
    view = chosen.view
    figure, drawn = laid_out(chosen.sites("geometry"), (4.2, 5.1), view.title, key, **options)
    for factor, (axes, rows) in zip(chosen.rows, drawn.items(), strict=True):
        points = rows.sort_values("cell")[[*"xyz"[:n_axes]]].to_numpy()
        if rows.empty or np.isnan(points).any():
            subtitle(axes, "no score")
            continue
        levels, contexts, steps = coding(view, factor)
        start, end = points[steps.T]
        axes.quiver(*start.T, *(end - start).T, color="0.5", **_ARROWS[n_axes])
        level, names = pd.factorize(levels)
        named = {}
        for number, (name, colour) in enumerate(zip(names, colours(len(names)), strict=True)):
            (dot,) = axes.plot(*points[level == number].T, "o", c=colour, ms=5, mec="w", mew=0.4)
            if number % ceil(len(names) / _MOST_NAMED) == 0:
                named[short(str(name), 18)] = dot
        if n_axes == 2:
            _name_contexts(axes, contexts, points)
        _mds_axes(axes, points)
        place = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.07)}
        legend(axes, named, ncols=2, fontsize="small", **place)
    return figure


def plot_geometry_3d(chosen: Selection) -> Figure:
    """Draw the same in three dimensions."""
    return plot_geometry(chosen, 3)


def _mds_axes(axes: Axes, points: Floats) -> None:
    """Give the axes one scale, and say what share of the variance each holds."""
    flat, reach = points.shape[1] == 2, 1.1 * np.abs(points).max()
    for number, (axis, share) in enumerate(zip("xyz", (points**2).mean(0), strict=False), 1):
        label = f"MDS {number} ({share:.0%}{' of variance' if flat else ''})"
        axes.set(**{f"{axis}label": label, f"{axis}ticks": []})
        if not flat:
            axes.set(**{f"{axis}lim": (-reach, reach)})
            getattr(axes, f"{axis}axis").labelpad = -10
    axes.set_aspect("equal", "datalim" if flat else "box")


def coding(view: View, factor: str) -> tuple["pd.Series[Any]", Mapping[str, Ints], Ints]:
    """How a factor divides the cells of a result's geometry.

    Returns each cell's level, the cells of each context by its name, and (n, 2) steps from each
    cell to that of the next level in the same context.
    """
    design = view.part("cells").pivot(index="cell", columns="factor", values="level")
    names = design.drop(columns=factor).astype(str).agg(", ".join, axis=1)
    contexts = {name: np.flatnonzero(names == name) for name in names.unique()}
    steps = [step for cells in contexts.values() for step in pairwise(cells)]
    return design[factor], contexts, np.array(steps, dtype=int).reshape(-1, 2)


def _name_contexts(axes: Axes, contexts: Mapping[str, Ints], points: Floats) -> None:
    """Write each at the one of its cells that is farthest from other words and from the middle."""
    taken = [np.zeros(2)]
    for name, rows in contexts.items() if len(contexts) <= _MOST_CONTEXTS else ():
        apart = np.abs(points[rows, None] - np.array(taken)) * [1, 3]
        taken.append(points[rows[np.linalg.norm(apart, axis=2).min(axis=1).argmax()]])
        label_point(axes, short(name, 24), *taken[-1])
    axes.margins(0.12)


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
        axes.set_xlabel(settings["groups"] or settings["score"])
        axes.set_ylabel(measured["label"])
    return figure


def _plot_sides(chosen: Selection) -> Figure:
    """A line per subject from one side to the other: of what was tested, and then of the signal."""
    view, shown = chosen.view, list(chosen.sites("subjects"))
    tested = view.table.filter(regex="_first$").columns[0].removesuffix("_first")
    names = [tested, *["signal"] * (tested != "signal" and view.knows("signal_first"))]
    whose = (
        "subjects" if view.record["settings"]["level"] == "subject" else "sessions' pseudo-values"
    )
    key = f"Grey: {whose}. {_MEAN}{_SHARES if 'ps_cv' in names else ''}"
    figure, grid = panels(len(shown), len(names), (8.5, 1.2 + 3.1 * len(shown)), view.title, key)
    sides = [short(side, 18) for side in view.record["sides"][::-1]]
    for line, (heading, rows) in zip(grid, shown, strict=True):
        for axes, name in zip(line, names, strict=True):
            both = rows[[f"{name}_second", f"{name}_first"]].dropna()
            axes.plot([0, 1], both.to_numpy().T, ".-", c="0.65", lw=0.7, ms=5)
            axes.errorbar([0, 1], both.mean(), both.sem(), fmt="ko-", capsize=5, ms=4, zorder=3)
            axes.set_xticks([0, 1], sides)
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
    axes.set_title(heading, size="medium", weight="bold", pad=18)
    text, above = re.sub(r"(?<=[ \[])-", "−", finding), ((0.5, 1), (0, 5))
    axes.annotate(text, *above, "axes fraction", "offset points", ha="center", size="small")
