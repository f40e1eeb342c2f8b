"""Views of the cortex as images of vertex numbers.

Drawing 65,000 triangles with Matplotlib takes about a second per view and map. A view is instead
rasterised once, and any map is then a look-up.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from neuroabstract.core.arrays import Floats, Ints
from neuroabstract.core.brain import LEFT_CORTEX
from neuroabstract.io import hcp

_PIXELS_PER_MM = 3.4
_MARGIN = 8


@dataclass(frozen=True, eq=False)
class View:
    """One side of one hemisphere.

    Attributes
    ----------
    vertex : (height, width)
        The nearest vertex at each pixel, and -1 outside the brain.
    light : (height, width)
        From 0 at the rim to 1 where the surface faces the viewer.
    """

    vertex: Ints
    light: Floats


@cache
def view(structure: str, *, lateral: bool) -> View:
    """Project a hemisphere along the left-right axis."""
    points, triangles = hcp.mesh(structure, "inflated")
    facing = -1 if (structure == LEFT_CORTEX) == lateral else 1
    x, y, nearness = facing * points[:, 1], -points[:, 2], facing * points[:, 0]
    in_front = facing * _normals(points, triangles)[:, 0] > 0
    return _drawn(triangles[in_front], x, y, nearness, side_light(points, triangles))


def side_light(points: Floats, triangles: Ints) -> Floats:
    """For each vertex, from 0 at the rim to 1 where the surface faces left or right."""
    normals = _normals(points, triangles).repeat(3, axis=0)
    summed = np.array([np.bincount(triangles.ravel(), part, len(points)) for part in normals.T])
    return np.abs(summed[0]) / np.linalg.norm(summed, axis=0).clip(1e-30)


def _normals(points: Floats, triangles: Ints) -> Floats:
    a, b, c = points[triangles.T]
    return np.cross(b - a, c - a)


@cache
def flat_view(structure: str) -> View:
    """A hemisphere, cut and flattened."""
    points, triangles = hcp.mesh(structure, "flat")
    return _drawn(triangles, 0.6 * points[:, 0], -0.6 * points[:, 1], *np.ones((2, len(points))))


def _drawn(triangles: Ints, x: Floats, y: Floats, nearness: Floats, light: Floats) -> View:
    x, y = ((v - v[triangles].min()) * _PIXELS_PER_MM + _MARGIN for v in (x, y))
    corners, row, column, weights = _pixels_inside(triangles.T.copy(), x, y)
    back_to_front = np.argsort((weights * nearness[corners]).sum(axis=0))
    pixels = row[back_to_front], column[back_to_front]
    shape = row.max() + _MARGIN, column.max() + _MARGIN
    result = View(np.full(shape, -1), np.ones(shape))
    result.vertex[pixels] = weights.argmax(axis=0).choose(corners)[back_to_front]
    result.light[pixels] = (weights * light[corners]).sum(axis=0)[back_to_front]
    return result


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
    dx, dy = tx.repeat(area, axis=1) - column, ty.repeat(area, axis=1) - row
    weights = np.array([dx[a] * dy[b] - dx[b] * dy[a] for a, b in ((1, 2), (2, 0), (0, 1))])
    with np.errstate(divide="ignore", invalid="ignore"):
        weights /= weights.sum(axis=0)
    inside = np.flatnonzero((weights >= -1e-9).all(axis=0))
    return corners.take(owner[inside], 1), row[inside], column[inside], weights.take(inside, 1)
