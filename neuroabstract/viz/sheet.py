"""What pictures of the brain share: a headed row for each factor, and a scale beside them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from neuroabstract.core.arrays import Bools, Floats, Ints
from neuroabstract.core.errors import counted
from neuroabstract.viz.figure import Caption, blank, short

NO_VALUE = (0.6, 0.6, 0.6)

Box = tuple[float, float, float, float]

_WIDTH, _SCALE, _TITLE, _HEADING, _KEY = 10.5, 1.25, 0.55, 0.32, 0.45
"""In inches."""


@dataclass(frozen=True, eq=False)
class Painting:
    """One map, with an entry for each region of a footprint.

    Attributes
    ----------
    values
        NaN where there is none.
    strengths
        The larger, the more a region deserves to be seen.
    marked
        Which regions are significant. None if there was no test.
    """

    heading: str
    values: Floats
    strengths: Floats
    marked: Bools | None

    @classmethod
    def of(cls, rows: pd.DataFrame, name: str, caption: Caption) -> "Painting":
        """From the columns `value`, `strength` and `significant`."""
        heading, marked = short(name, 70), None
        if caption.threshold:
            marked, tested = rows["significant"].to_numpy(), rows["value"].count()
            heading += f": {marked.sum():,} of {counted(tested, 'region')} significant"
        values, strengths = rows[["value", "strength"]].to_numpy(float).T
        return cls(heading.removeprefix(": "), values, strengths, marked)

    def colours(self, scale: ScalarMappable) -> Floats:
        """RGBA of each region, and in a last row that of a place in none."""
        values = np.r_[self.values, np.nan]
        colours = scale.to_rgba(values)
        colours[np.isnan(values)] = *NO_VALUE, 1
        return colours

    @property
    def faded(self) -> Bools:
        """The regions that were tested and are not significant, in the rows of `colours`."""
        passed = True if self.marked is None else self.marked
        return np.r_[~np.isnan(self.values) & np.logical_not(passed), False]


@dataclass(frozen=True, eq=False)
class Maps:
    """Paintings on one scale. Where they are of `categories`, a value is the number of one."""

    title: str
    paintings: Sequence[Painting]
    scale: ScalarMappable
    label: str = ""
    threshold: str = ""
    categories: Mapping[str, str] | None = None

    def sheet(self, height: float, key: str) -> tuple[Figure, list[Box]]:
        """A figure that lacks only its brains, and for each painting a box so many inches high.

        It is laid out here, because nilearn places its own axes inside boxes that do not move.
        """
        total = _TITLE + len(self.paintings) * (_HEADING + height) + _KEY
        figure, boxes = blank((_WIDTH, total), self.title, key, fixed=True), []
        for row, painting in enumerate(self.paintings, start=1):
            bottom = total - _TITLE - row * (_HEADING + height)
            style: dict[str, Any] = {"fontweight": "bold", "parse_math": False}
            figure.text(0.015, (bottom + height + 0.08) / total, painting.heading, **style)
            boxes.append((0.01, bottom / total, 0.99 - _SCALE / _WIDTH, height / total))
        if self.categories:
            patches = [Patch(fc=colour) for colour in self.categories.values()]
            names = [name.replace(" ", "\n") for name in self.categories]
            figure.legend(patches, names, loc="center right", frameon=False, handlelength=1)
        else:
            tall = min(3.2, total - 1.1) / total
            bar = figure.add_axes((1 - (_SCALE - 0.15) / _WIDTH, 0.5 - tall / 2, 0.014, tall))
            figure.colorbar(self.scale, bar).set_label(self.label, parse_math=False)
        return figure, boxes


def side_by_side(box: Box, n_parts: int) -> list[Box]:
    """Cut a box into parts of one width."""
    left, bottom, width, height = box
    return [(left + n * width / n_parts, bottom, width / n_parts, height) for n in range(n_parts)]


def as_labels(colours: Floats) -> tuple[Ints, dict[str, Any]]:
    """A label from 1 for each colour, and the keywords with which nilearn shows it."""
    palette, labels = np.unique(colours, axis=0, return_inverse=True)
    keywords = {"cmap": ListedColormap(palette), "vmin": 0.5, "vmax": len(palette) + 0.5}
    return labels.ravel() + 1, keywords | {"colorbar": False}
