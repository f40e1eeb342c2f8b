"""Figures for claims of more or less abstraction: shape apart from strength, and subjects."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from neuroabstract.viz.bars import SIGNIFICANT, leading, region_panels, subject_dots
from neuroabstract.viz.figure import (
    COLOURS,
    Caption,
    colours,
    dots,
    factor_panels,
    label_point,
    panels,
    short,
    with_key,
)
from neuroabstract.viz.time import plot_courses

Tested: TypeAlias = tuple[str, "pd.Series[Any]", pd.DataFrame]
"""A region's heading, its row of the main table, and its subjects' rows."""

SHARES = "A subject's value is their contribution to the group's ratio."

_SHAPE = "Shape: cross-validated PS"
_STRONG = "a subject with enough signal of their own"
_REACH = -1.1, 1.6
"""A ratio of noisy terms can lie anywhere. An axis of it ends here at the latest."""

_MOST_NAMED = 8
_LINE = 0.12
"""About the height of a name, in units of `ps_cv`."""


def plot_intervals(
    table: pd.DataFrame, subjects: pd.DataFrame | None, names: Mapping[str, str], caption: Caption
) -> Figure:
    """Draw `ps_cv` with its interval and its subjects, for the regions that the bars show."""
    caption = replace(caption, label="Cross-validated PS")
    figure, drawn = region_panels(table.assign(value=table["ps_cv"]), names, caption)
    subjects = None if subjects is None else subjects.assign(value=subjects["ps_cv"])
    key: dict[str, Artist] = {}
    for factor, axes, rows in drawn:
        lines = np.arange(len(rows))
        ends = rows["ps_cv_low"], rows["ps_cv_high"]
        key["95% interval"] = axes.hlines(lines, *ends, COLOURS[0], lw=2)
        (key["estimate"],) = axes.plot(rows["value"], lines, "o", c=COLOURS[0], ms=5, zorder=3)
        key |= subject_dots(axes, subjects, factor, rows, _STRONG)
        key["parallel"] = axes.axvline(1, color="0.4", lw=0.8, ls=":")
    axes.set_xlim(np.clip(axes.get_xlim(), *_REACH).tolist())
    return with_key(figure, key)


def plot_interval_courses(
    table: pd.DataFrame, places: Mapping[str, Sequence[str]], n_places: int, caption: Caption
) -> Figure:
    """Draw `ps_cv` over time. It has gaps where the signal is too weak to give it."""
    table = table.assign(value=table["ps_cv"], low=table["ps_cv_low"], high=table["ps_cv_high"])
    tested = caption.threshold and f"PS at {caption.threshold}"
    caption = replace(caption, label="Cross-validated PS", threshold=tested)
    figure = plot_courses(table, places, n_places, caption, "95% interval, where there is signal")
    for axes in figure.axes:
        axes.axhline(1, color="0.4", lw=0.8, ls=":")
    axes.set_ylim(np.clip(axes.get_ylim(), (_REACH[0], 1.05), _REACH[1]).tolist())
    return figure


def plot_shape(
    table: pd.DataFrame,
    subjects: pd.DataFrame | None,
    names: Mapping[str, str],
    caption: Caption,
    dot: str,
) -> Figure:
    """Draw `ps_cv` against `signal`, for each `place` and, of a single one, for each subject.

    `dot` says what a place is: a region or a time.
    """
    figure, drawn = factor_panels(names, (4, 3.7), caption.title, sharey=True)
    key: dict[str, Artist] = {}
    kinds = ("0.5", "not significant"), (SIGNIFICANT, f"a {dot} with PS at {caption.threshold}")
    for factor, axes in drawn.items():
        rows = table[table["factor"] == factor].dropna(subset=["ps_cv", "signal"])
        few = len(rows) <= 5 * _MOST_NAMED
        for marked, part in rows.groupby("significant"):
            colour, words = kinds[bool(marked)] if caption.threshold else (COLOURS[0], f"one {dot}")
            size, points = 5 if few else 2 if len(rows) < 2_000 else 0.8, part[["signal", "ps_cv"]]
            axes.plot(*points.to_numpy().T, "o", c=colour, ms=size, mew=0, rasterized=not few)
            key[words] = Line2D([], [], c=colour, marker="o", ms=5, ls="")
            if few:
                ends = part["ps_cv_low"], part["ps_cv_high"]
                axes.vlines(part["signal"], *ends, colour, lw=0.8, alpha=0.6)
                key["95% interval"] = Line2D([], [], c="0.5", marker="|", ms=10, ls="")
        if subjects is not None and table["place"].nunique() == 1:
            dots = subjects.merge(rows[["factor", "region"]])
            (key[_STRONG],) = axes.plot(dots["signal"], dots["ps_cv"], "k.", ms=4, alpha=0.55)
        elif few and table["place"].nunique() > 1:
            _name_dots(axes, leading(rows, len(rows)))
        axes.axhline(0, color="0.3", lw=0.8)
        axes.axhline(1, color="0.4", lw=0.8, ls=":")
        axes.update_datalim([(0, 0)])
        axes.set(xlabel="Strength: signal per feature", ylabel=_SHAPE, xmargin=0.1)
        axes.locator_params(axis="x", nbins=5)
    axes.set_ylim(np.clip(axes.get_ylim(), *_REACH).tolist())
    return with_key(figure, dict(sorted(key.items(), reverse=True)))


def plot_subjects(
    found: Mapping[str, Tested],
    title: str,
    labels: tuple[str, str],
    columns: tuple[str, str],
    note: str,
) -> Figure:
    """Draw each factor's subjects, who have a `value` and a `group` or a `score`.

    `labels` are those of the axes, and `columns` the effect's and its corrected p's.
    """
    by_group = all("group" in rows for *_, rows in found.values())
    key = "Black: the mean and its standard error." if by_group else "Line: least squares."
    figure, drawn = factor_panels(list(found), (3.8, 3.7), title, f"Dots: subjects. {key} {note}")
    for factor, axes in drawn.items():
        words, row, rows = found[factor]
        rows = rows.dropna(subset="value")
        if by_group:
            groups = {short(str(name), 14): some["value"] for name, some in rows.groupby("group")}
            dots(axes, groups, colours(len(groups)), size=9)
        else:
            axes.plot(rows["score"], rows["value"], "o", c=COLOURS[0], ms=5, alpha=0.8, mew=0)
            if rows["score"].nunique() > 1:
                line = np.polynomial.Polynomial.fit(rows["score"], rows["value"], 1)
                axes.plot(*line.linspace(2), c="0.2", lw=1.2)
        _head(axes, words, _finding(row, *columns))
        axes.set_xlabel(labels[0], parse_math=False)
        axes.set_ylabel(labels[1], parse_math=False)
    return figure


def plot_sides(
    found: Mapping[str, Tested], title: str, sides: Sequence[str], words: Mapping[str, str], p: str
) -> Figure:
    """Draw a row for each factor, with a line per subject from one side of a contrast to the other.

    It has a panel for each of the `words`: what was tested, and then the signal.
    """
    key = "Grey: subjects. Black: the mean and its standard error."
    size = 8.5, 1.2 + 3.1 * len(found)
    key += f" {SHARES}" if "ps_cv" in words else ""
    figure, grid = panels(len(found), len(words), size, title, key)
    for line, (heading, row, rows) in zip(grid, found.values(), strict=True):
        for axes, (name, label) in zip(line, words.items(), strict=True):
            both = rows[[f"{name}_second", f"{name}_first"]].dropna()
            axes.plot([0, 1], both.to_numpy().T, ".-", c="0.65", lw=0.7, ms=5)
            axes.errorbar([0, 1], both.mean(), both.sem(), fmt="ko-", capsize=5, ms=4, zorder=3)
            axes.set_xticks([0, 1], [short(side, 18) for side in sides[::-1]], parse_math=False)
            axes.set(xlim=(-0.4, 1.4), ylabel=f"{label[0].upper()}{label[1:]}")
            if both.empty:
                axes.set_yticks([])
                axes.text(0.5, 0.5, "no score", ha="center", c="0.35", transform=axes.transAxes)
            if axes is line[0]:
                _head(axes, heading, _finding(row, "difference", p))
            else:
                _head(axes, "Its strength", _finding(row, f"{name}_difference", f"{name}_p"))
    return figure


def _finding(row: "pd.Series[Any]", effect: str, p: str) -> str:
    """The effect with any interval, and its corrected p or else the plain one."""
    row, name = row.dropna(), "F" if effect == "f" else effect.rpartition("_")[2]
    if effect not in row:
        return "no test"
    text = f"{name} = {row[effect]:.3g}"
    if f"{effect}_low" in row:
        text += f" [{row[f'{effect}_low']:.2g}, {row[f'{effect}_high']:.2g}]"
    p = p if p in row else "p"
    kind = {"p_fwe": "family-wise", "p_fdr": "FDR"}.get(p, "uncorrected")
    return text + (f", {kind} p = {row[p]:.3g}" if p in row else "")


def _head(axes: Axes, heading: str, finding: str) -> None:
    axes.set_title(heading, size="medium", weight="bold", pad=18, parse_math=False)
    style: dict[str, Any] = {"ha": "center", "size": "small", "textcoords": "offset points"}
    axes.annotate(re.sub(r"(?<=[ \[])-", "−", finding), (0.5, 1), (0, 5), "axes fraction", **style)


def _name_dots(axes: Axes, rows: pd.DataFrame) -> None:
    """Name the first few, and pass over those whose names would touch an earlier one."""
    taken: list[tuple[float, float, float]] = []
    letter = 0.03 * np.ptp([0, *rows["signal"]])
    for name, x, y in rows[["place", "signal", "ps_cv"]].to_numpy():
        half = letter * (len(short(name, 16)) + 1) / 2
        if all(abs(x - u) > half + other or abs(y - v) > _LINE for u, v, other in taken):
            label_point(axes, short(name, 16), x, y)
            taken.append((x, y, half))
        if len(taken) == _MOST_NAMED:
            return
