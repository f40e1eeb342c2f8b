"""Views of the cortex as images of vertex numbers.

Drawing 65,000 triangles with Matplotlib takes about a second per view and map. A view is instead
rasterised once, and any map is then a look-up.
"""

from functools import cache

import numpy as np

from neuroabstract.core.arrays import Floats, Ints
from neuroabstract.core.brain import RIGHT_CORTEX
from neuroabstract.core.regions import Surface
from neuroabstract.io import hcp

_PIXELS = {"lateral": 560, "medial": 560, "flat": 900}
"""Along the longer side of each view."""

_MARGIN = 8


@cache
def of_fslr(structure: str, side: str) -> tuple[Ints, Floats]:
    """A view of the inflated fsLR surface, or the `flat` one."""
    return of_mesh(hcp.mesh(structure, "flat" if side == "flat" else "inflated"), structure, side)


def of_mesh(mesh: Surface, structure: str, side: str) -> tuple[Ints, Floats]:
    """Project a mesh onto its `lateral` or `medial` side, or a `flat` one from above.

    Returns
    -------
    vertex : (height, width)
        The nearest vertex of each pixel, or -1 beside the brain.
    light : (height, width)
        From 0 at the rim to 1 where the surface faces the viewer.
    """
    points, corners = mesh[0].T.astype(np.float32), mesh[1].T.copy()
    if side != "flat":
        facing = 1 if (structure == RIGHT_CORTEX) == (side == "lateral") else -1
        points = np.array([facing * points[1], points[2], facing * points[0]])
    a, b, c = points[:, corners].swapaxes(0, 1)
    normals = np.cross(b - a, c - a, axis=0)
    summed = np.array([np.bincount(corners.ravel(), np.tile(part, 3)) for part in normals])
    facing_us = np.abs(summed[2]) / np.linalg.norm(summed, axis=0).clip(1e-30)

    x, y = (along - along[corners].min() for along in (points[0], -points[1]))
    scale = _PIXELS[side] / max(x[corners].max(), y[corners].max())
    x, y = scale * x + _MARGIN, scale * y + _MARGIN
    shape = int(y[corners].max()) + _MARGIN, int(x[corners].max()) + _MARGIN
    nearest = (a + b + c)[2].argmax()  # What is wound the other way than this one faces away.
    corners = corners[:, normals[2] * normals[2, nearest] > 0]
    corners, row, column, weights = _pixels_inside(corners, x, y)
    back_to_front = np.argsort((weights * points[2][corners]).sum(axis=0))
    pixels = row[back_to_front], column[back_to_front]
    vertex, light = np.full(shape, -1), np.ones(shape)
    vertex[pixels] = weights.argmax(axis=0).choose(corners)[back_to_front]
    light[pixels] = (weights * facing_us[corners]).sum(axis=0)[back_to_front]
    return vertex, light


def _pixels_inside(corners: Ints, x: Floats, y: Floats) -> tuple[Ints, Ints, Ints, Floats]:
    """Find the n pixels in the triangles with (3, n_triangles) corners.

    Returns their (3, n) corners, their rows, their columns, and (3, n) barycentric weights.
    """
    tx, ty = x[corners], y[corners]
    left, top = np.ceil(tx.min(axis=0)).astype(int), np.ceil(ty.min(axis=0)).astype(int)
    width, height = tx.max(axis=0).astype(int) - left + 1, ty.max(axis=0).astype(int) - top + 1
    area = width * height
    owner = np.repeat(np.arange(len(area)), area)
    down, across = np.divmod(np.arange(len(owner)) - (np.cumsum(area) - area)[owner], width[owner])
    row, column = top[owner] + down, left[owner] + across
    dx = tx.repeat(area, axis=1) - column.astype(x.dtype)
    dy = ty.repeat(area, axis=1) - row.astype(y.dtype)
    weights = np.array([dx[a] * dy[b] - dx[b] * dy[a] for a, b in ((1, 2), (2, 0), (0, 1))])
    with np.errstate(divide="ignore", invalid="ignore"):
        weights /= weights.sum(axis=0)
    inside = np.flatnonzero((weights >= -1e-5).all(axis=0))
    return corners.take(owner[inside], 1), row[inside], column[inside], weights.take(inside, 1)
