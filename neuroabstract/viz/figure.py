"""What all figures share."""

import io
from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from math import ceil
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib import colormaps, rc_context
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, to_hex
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke
from matplotlib.text import Text

from neuroabstract.viz.view import STRONG, WEAK

COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#000000", "#f0e442")
"""For categories: the set of Okabe and Ito, which colour-blind readers can tell apart."""

SCALE = "RdBu_r"
"""For values, always centred on 0. ColorBrewer lists it as safe for colour-blind readers."""

OUTLINES = {STRONG: "#141414", WEAK: COLOURS[2]}
FILLS = {STRONG: COLOURS[5], WEAK: COLOURS[2], 0: "#bbbbbb"}
"""The colours of the tiers of a finding, around a place on a map and for a bar or a dot."""

_SCREEN_DPI, _PAPER_DPI = 96, 144
_PAGE, _PRINTED_SCALE, _LEAST_POINTS = (7.2, 9.2), 0.85, 7
"""The inches that both A4 and Letter leave for a figure, and how it is printed there."""

_WIDEST = 11.5

_OWN_FORMULA = r"\mathdefault{"
"""In the numbers that Matplotlib itself writes on an axis, in some styles."""


class NotebookFigure(Figure):
    """A figure that pyplot does not track, and that shows itself in Jupyter all the same."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        """Save it. In SVG and PDF its words stay text that can be edited, as journals ask."""
        with rc_context({"pdf.fonttype": 42, "svg.fonttype": "none"}):
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        return _png(self, _SCREEN_DPI)


def as_text(figure: Figure) -> Figure:
    """Finish a figure: what stands between dollar signs in a user's label is no formula."""
    for axis in figure.findobj(Axis):
        axis.get_majorticklabels()  # Ticks get their words only when those are asked for.
    for text in figure.findobj(Text):
        words = text.get_text()
        if text.get_wrap():  # Wrapping measures it as a formula, whatever `parse_math` says.
            text.set_text(words.replace("$", r"\$"))
        elif "$" in words and _OWN_FORMULA not in words:
            text.set_parse_math(False)
    return figure


def inline(figure: Figure, dpi: int = _SCREEN_DPI) -> str:
    """The figure as an address that a web page can show without a file."""
    return f"data:image/png;base64,{b64encode(_png(figure, dpi)).decode()}"


def for_paper(figure: Figure) -> tuple[str, float, float]:
    """Its address, and its width in inches on a screen and on paper, where no word is too small."""
    width, height = figure.get_size_inches()
    scale = min(_PRINTED_SCALE, _PAGE[0] / width, _PAGE[1] / height)
    for text in figure.findobj(Text):
        text.set_fontsize(max(float(text.get_fontsize()), _LEAST_POINTS / scale))
    for axis in figure.findobj(Axis):  # Ticks may be made anew when it is drawn.
        for label in axis.get_majorticklabels()[:1]:
            axis.set_tick_params(labelsize=label.get_fontsize())
    return inline(figure, _PAPER_DPI), width, width * scale


def _png(figure: Figure, dpi: int) -> bytes:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=dpi, pil_kwargs={"compress_level": 4})
    return image.getvalue()


class Panel(NamedTuple):
    """What a figure shows of one target."""

    title: str
    rows: pd.DataFrame


def outlined(marks: Mapping[int, str]) -> str:
    """The start of a key: what the outline of each tier means."""
    if WEAK in marks:
        return f"Outlined in black: {marks[STRONG]}. In green: {marks[WEAK]}. "
    return f"Outlined: {marks[STRONG]}. " if marks else ""


def colours(n: int) -> list[str]:
    """For so many categories: `COLOURS`, or steps of viridis if those are too few."""
    if n < len(COLOURS):
        return list(COLOURS[:n])
    return [to_hex(colour) for colour in colormaps["viridis"](np.linspace(0, 0.95, n))]


def coinciding(number: int, n: int) -> dict[str, Any]:
    """The style of one of n curves that may lie on each other, or on the frame: later are finer."""
    share = (n - 1 - number) / max(1, n - 1) if n > 1 else 0.3
    return {
        "lw": 1.1 + min(n - 1 or 2, 3) * share,
        "ms": 4 + 5 * share,
        "clip_on": False,
        "zorder": 3,
    }


def value_scale(values: "pd.Series[float]", *, centred: bool = True) -> ScalarMappable:
    """`SCALE`, out to the largest value in size. If 0 means nothing, viridis over their range."""
    if not centred:
        return ScalarMappable(Normalize(values.min(), values.max()), "viridis")
    reach = float(np.fmax(values.abs().max(), 1e-3))
    return ScalarMappable(Normalize(-reach, reach), SCALE)


def short(label: str, width: int = 32) -> str:
    """Cut the middle out of a long label: its two ends tell most names apart."""
    half = (width - 1) // 2
    return label if len(label) <= width else f"{label[:half]}…{label[-half:]}"


def subtitle(axes: Axes, text: str) -> None:
    """Add a line to a panel's title."""
    axes.title.set_text(f"{axes.get_title()}\n{text}".strip())


def label_point(axes: Axes, text: str, x: float, y: float, *, beside: bool = False) -> None:
    """Write small plain text above a point or beside it, on a halo that keeps it legible."""
    halo = [withStroke(linewidth=2.5, foreground="w")]
    style: dict[str, Any] = {"size": "small", "path_effects": halo, "textcoords": "offset points"}
    axes.annotate(text, (x, y), (4 * beside, 5), ha="left" if beside else "center", **style)


def mark_cuts(figure: Figure, axis: int) -> dict[str, Artist]:
    """Put a triangle where an interval runs past an end of the x or the y axis. Returns any key."""
    key: dict[str, Artist] = {}
    for axes in figure.axes:
        drawn = (own for own in axes.collections if own.get_transform() == axes.transData)
        points = np.vstack(
            [np.empty((0, 2)), *(p.vertices for own in drawn for p in own.get_paths())]
        )
        limits = axes.get_xlim(), axes.get_ylim()
        for sign, end, mark in zip((-1, 1), limits[axis], ("<>", "v^")[axis], strict=True):
            if len(past := points[sign * (points[:, axis] - end) > 0]):
                past[:, axis] = end
                style: dict[str, Any] = {"c": "0.25", "ms": 4, "clip_on": False, "zorder": 4}
                (key["goes on past the axis"],) = axes.plot(*past.T, mark, **style)
        axes.set(xlim=limits[0], ylim=limits[1])
    return key


def blank(size: tuple[float, float], title: str, key: str = "", *, fixed: bool = False) -> Figure:
    """A figure of so many inches, with a title above and a key below. `fixed` axes stay put."""
    layout: Any = "none" if fixed else ConstrainedLayoutEngine(h_pad=0.08, w_pad=0.08)
    figure = NotebookFigure(figsize=size, dpi=150, layout=layout)
    figure.suptitle(title, wrap=True)
    if key:
        figure.supxlabel(key, fontsize="small", color="0.35", wrap=True)
    return figure


def panels(
    down: int, across: int, size: tuple[float, float], title: str, key: str = "", **options: Any
) -> tuple[Figure, Any]:
    """The same, with a two-dimensional array of open axes."""
    figure = blank(size, title, key)
    axes = figure.subplots(down, across, squeeze=False, **options)
    for panel in axes.flat:
        panel.spines[["top", "right"]].set_visible(False)
        panel.title.set_fontsize("medium")
    return figure, axes


def laid_out(
    parts: Iterable[Panel], each: tuple[float, float], title: str, key: str = "", **options: Any
) -> tuple[Figure, dict[Axes, pd.DataFrame]]:
    """Titled axes of about so many inches for each panel, in as few rows as fit, with its rows."""
    down = ceil(len(shown := list(parts)) / max(1, (_WIDEST - 1.5) // each[0]))
    across = ceil(len(shown) / down)
    size = max(7, 1.5 + each[0] * across), 1.1 + each[1] * down
    figure, grid = panels(down, across, size, title, key, **options)
    for axes, panel in zip(grid.flat, shown, strict=False):
        axes.title.set(text=panel.title, fontweight="bold")
    for axes in grid.flat[len(shown) :]:
        axes.remove()
    return figure, {axes: panel.rows for axes, panel in zip(grid.flat, shown, strict=False)}


def legend(axes: Axes | Figure, entries: Mapping[str, Artist], **options: Any) -> None:
    """Add a legend that keeps every label, even one that starts with `_`."""
    drawn = axes.legend(entries.values(), len(entries) * ["-"], frameon=False, **options)
    for text, label in zip(drawn.get_texts(), entries, strict=True):
        text.set_text(label)


def with_key(figure: Figure, entries: Mapping[str, Artist]) -> Figure:
    """Add a legend below all panels, in two columns if one line would be too long."""
    if entries:
        n = 4 if sum(len(words) + 8 for words in entries) < 13 * figure.get_figwidth() else 2
        legend(figure, entries, loc="outside lower center", ncols=n)
    return figure


def dots(
    axes: Axes, groups: Mapping[str, "pd.Series[float]"], colours: Sequence[str], size: float = 4
) -> None:
    """Draw each group's values side by side, under their mean and its standard error."""
    for place, (values, colour) in enumerate(zip(groups.values(), colours, strict=False)):
        spread = np.linspace(-0.3, 0.3, len(values) + 2)[1:-1]
        axes.plot(place + spread, values, ".", color=colour, ms=size, alpha=0.7)
        mean, error = values.agg(["mean", "sem"])
        axes.errorbar(place, mean, error, fmt="ko", capsize=5, ms=4, zorder=3)
    axes.set_xticks(range(len(groups)), list(groups))
    axes.set_xlim(-0.6, len(groups) - 0.4)


def bands(
    axes: Axes, table: pd.DataFrame, x: str, y: str, by: str, palette: Mapping[str, str], form: str
) -> dict[str, Line2D]:
    """Draw the mean of `y` along `x` with its standard error, for each value of the column `by`."""
    lines = {}
    for name in table[by].unique():
        curve = table[table[by] == name].groupby(x, sort=False)[y].agg(["mean", "sem"])
        (lines[name],) = axes.plot(curve.index, curve["mean"], form, color=palette[name])
        low, high = (curve["mean"] + sign * curve["sem"] for sign in (-1, 1))
        axes.fill_between(curve.index, low, high, color=palette[name], alpha=0.2, lw=0)
    return lines
