"""What pictures of the brain share: a headed row for each target, and a scale beside them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.gridspec import SubplotSpec

from neuroabstract.core.arrays import Floats
from neuroabstract.core.regions import Footprint
from neuroabstract.viz.figure import Panel, blank, value_scale
from neuroabstract.viz.selection import Selection

FAINT = 0.35
"""The opacity of what is not significant."""

_NO_VALUE = 0.6, 0.6, 0.6, 1
_WIDTH, _SCALE, _TITLE, _HEADING, _KEY = 10.5, 1.25, 0.5, 0.48, 0.45
"""In inches."""


@dataclass(frozen=True, eq=False)
class Maps:
    """Maps on one scale. Where they are of `categories`, a value is the number of one.

    Each panel has a row for each region of the footprint: `value`, `strength` and `tier`.
    """

    title: str
    panels: Sequence[Panel]
    footprint: Footprint
    scale: ScalarMappable
    label: str = ""
    marks: Mapping[int, str] = field(default_factory=dict)
    categories: Sequence[str] = ()

    @classmethod
    def of(cls, chosen: Selection) -> Self:
        """On one scale for all times. Targets with no finding take the whole table's.

        On a scale of its own, their noise would look as vivid as another target's effect.
        """
        view, panels = chosen.view, []
        assert view.footprint is not None
        for target, (name, rows) in zip(chosen.rows, chosen.moments(), strict=True):
            panels.append(Panel(": ".join(filter(None, (name, view.count(target, rows)))), rows))
        drawn = pd.concat(view.targets[target] for target in chosen.rows)
        values = (drawn if drawn["significant"].any() else view.table)["value"]
        scale = value_scale(values, centred=view.has_chance)
        return cls(view.title, panels, view.footprint, scale, chosen.label, view.marks)

    def colours(self, rows: pd.DataFrame) -> Floats:
        """(n_regions + 1, 4): RGBA of each region, and last that of a place in none."""
        values = np.r_[rows["value"], np.nan]
        return np.where(np.isnan(values)[:, None], _NO_VALUE, self.scale.to_rgba(values))

    def sheet(self, height: float, key: str) -> tuple[Figure, list[SubplotSpec]]:
        """A figure that lacks only its brains, and for each panel a box so many inches high.

        The boxes do not move, since nilearn places its own axes inside them.
        """
        total = _TITLE + len(self.panels) * (_HEADING + height) + _KEY
        figure = blank((_WIDTH, total), self.title, key, fixed=True)
        grid = figure.add_gridspec(len(self.panels), 1, hspace=_HEADING / height)
        top = 1 - (_TITLE + _HEADING) / total
        grid.update(left=0.01, right=1 - _SCALE / _WIDTH, bottom=_KEY / total, top=top)
        boxes = [grid[row] for row in range(len(self.panels))]
        for (heading, _), box in zip(self.panels, boxes, strict=True):
            above = box.get_position(figure).y1 + _HEADING / 2 / total
            figure.text(0.015, above, heading, fontweight="bold")
        tall = min(3.2, total - 1.1) / total
        place = figure.add_axes((1 - (_SCALE - 0.15) / _WIDTH, 0.5 - tall / 2, 0.014, tall))
        bar = figure.colorbar(self.scale, place)
        bar.set_label(self.label)
        if names := [name.replace(" ", "\n") for name in self.categories]:
            bar.set_ticks(range(len(names)), labels=names)
        return figure, boxes


def side_by_side(box: SubplotSpec, names: list[str], widths: Sequence[float] = ()) -> list[Axes]:
    """Bare axes in a row, each under its name."""
    grid = box.subgridspec(1, len(names), wspace=0.02, width_ratios=widths or None)
    row = list(grid.subplots(squeeze=False).flat)
    for axes, name in zip(row, names, strict=True):
        axes.set_axis_off()
        axes.set_title(name, y=1, pad=3, size="small", c="0.35")
    return row
