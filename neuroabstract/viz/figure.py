"""What all figures share."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#000000", "#f0e442")
"""For categories: the set of Okabe and Ito, which colour-blind readers can tell apart."""

SCALE = "RdBu_r"
"""For values, always centred on 0. ColorBrewer lists it as safe for colour-blind readers."""


class NotebookFigure(Figure):
    """A figure that pyplot does not track, and that shows itself in Jupyter all the same."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png", dpi=100)
        return image.getvalue()


@dataclass(frozen=True)
class Caption:
    """The words of a figure of regions: its title, its values' name, and what is significant."""

    title: str
    label: str
    threshold: str


def blank(size: tuple[float, float], title: str, key: str = "") -> Figure:
    """A figure of so many inches, with a title above and a key below."""
    figure = NotebookFigure(figsize=size, dpi=150, layout="constrained")
    figure.suptitle(title, parse_math=False, wrap=True)
    if key:
        figure.supxlabel(key, fontsize="small", color="0.35", parse_math=False, wrap=True)
    return figure


def panels(
    down: int, across: int, size: tuple[float, float], title: str, key: str = "", **options: Any
) -> tuple[Figure, Any]:
    """The same, with a two-dimensional array of open axes."""
    figure = blank(size, title, key)
    axes = figure.subplots(down, across, squeeze=False, **options)
    for panel in axes.flat:
        panel.spines[["top", "right"]].set_visible(False)
        panel.title.set(fontsize="medium", parse_math=False)
    return figure, axes


def legend(axes: Axes, entries: Mapping[str, Artist], **options: Any) -> None:
    """Add a legend whose labels are plain text, whatever a user put in them."""
    drawn = axes.legend(entries.values(), len(entries) * ["-"], frameon=False, **options)
    for text, label in zip(drawn.get_texts(), entries, strict=True):
        text.set(text=label, parse_math=False)


def dots(axes: Axes, groups: Mapping[str, "pd.Series[float]"], colours: Sequence[str]) -> None:
    """Draw each group's values side by side, under their mean and its standard error."""
    for place, (values, colour) in enumerate(zip(groups.values(), colours, strict=False)):
        spread = np.linspace(-0.3, 0.3, len(values) + 2)[1:-1]
        axes.plot(place + spread, values, ".", color=colour, ms=4, alpha=0.7)
        mean, error = values.agg(["mean", "sem"])
        axes.errorbar(place, mean, error, fmt="ko", capsize=5, ms=4, zorder=3)
    axes.set_xticks(range(len(groups)), list(groups), parse_math=False)
    axes.set_xlim(-0.6, len(groups) - 0.4)


def band(axes: Axes, table: pd.DataFrame, x: str, y: str, colour: str, form: str = ".-") -> Line2D:
    """Draw the mean of one column along another, with its standard error."""
    curve = table.groupby(x, sort=False)[y].agg(["mean", "sem"])
    (line,) = axes.plot(curve.index, curve["mean"], form, color=colour)
    low, high = (curve["mean"] + sign * curve["sem"] for sign in (-1, 1))
    axes.fill_between(curve.index, low, high, color=colour, alpha=0.2, lw=0)
    return line
