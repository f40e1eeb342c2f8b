"""The interactive map of regions, for notebooks and for the report. `explorer.js` draws it."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from html import escape
from typing import Any

import numpy as np

from neuroabstract.core.arrays import Ints
from neuroabstract.core.brain import LEFT_CORTEX, RIGHT_CORTEX
from neuroabstract.io.hcp import mesh
from neuroabstract.report.templates import render

_SIDES = LEFT_CORTEX, RIGHT_CORTEX
_STEPS_PER_MM = 100


@dataclass(frozen=True, eq=False)
class Explorer:
    """Shows itself in a notebook.

    Attributes
    ----------
    results
        What `explorer.js` reads of each. Its `cortex`, if it has one, is from `packed_regions`.
    scale
        The colours of values, from the lowest to the highest.
    """

    results: Sequence[Mapping[str, Any]] = field(repr=False)
    scale: Sequence[str] = field(repr=False)

    @property
    def data(self) -> dict[str, Any]:
        """All that the script needs. The meshes are there once, whatever the number of results."""
        meshes = []
        for side in _SIDES if any(result["cortex"] for result in self.results) else ():
            points, faces = mesh(side, "inflated")
            points = np.rint(points * _STEPS_PER_MM)
            meshes.append({"points": _packed(points.T, "<i2"), "faces": _packed(faces.T, "<u2")})
        return {"results": self.results, "scale": self.scale, "meshes": meshes}

    def _repr_html_(self) -> str:
        page = escape(render("base.html", name="explorer", explorer=self))
        frame = 'title="Explorer" sandbox="allow-scripts" width="100%" height="680" frameborder="0"'
        return f'<iframe {frame} srcdoc="{page}"></iframe>'


def packed_regions(region_at: Mapping[str, Ints]) -> list[str]:
    """The region of each vertex, by hemisphere, as the script reads it."""
    return [_packed(region_at[side], "<i4") for side in _SIDES]


def _packed(values: Any, dtype: str) -> str:
    return b64encode(values.astype(dtype).tobytes()).decode()
