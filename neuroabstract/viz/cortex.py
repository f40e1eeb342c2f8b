"""Maps on the cortex: any mesh from both sides, and the fsLR cortex flattened.

Drawing 65,000 triangles with Matplotlib takes about a second per view and map. A view is instead
rasterised once, into an image of vertex numbers, and any map is then a look-up.
"""

from collections.abc import Iterator, Sequence
from functools import cache, lru_cache

import numpy as np
from contourpy import contour_generator
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from scipy import ndimage

from neuroabstract.core.arrays import Bools, Floats, Ints
from neuroabstract.core.brain import RIGHT_CORTEX
from neuroabstract.core.regions import Surface
from neuroabstract.io import hcp
from neuroabstract.viz.figure import OUTLINES, outlined
from neuroabstract.viz.places import Hemisphere
from neuroabstract.viz.selection import Selection
from neuroabstract.viz.sheet import FAINT, Maps, side_by_side
from neuroabstract.viz.view import STRONG, WEAK

_BLUR, _DENSE_BLUR = 2.1, 1.2
"""In pixels. It takes the teeth of the mesh off a border, and keeps a single marked vertex."""

_OUTSIDE = -2
"""The region of a pixel beside the brain."""

_HALO, _WIDTHS = (1, 1, 1, 0.55), {STRONG: 0.45, WEAK: 0.7}
"""A fine dark line on a light one shows on every colour."""

_PIXELS = {"lateral": 560, "medial": 560, "flat": 900}
"""Along the longer side of each view."""

_MARGIN = 8


def plot_cortex(chosen: Selection) -> Figure:
    """Draw each hemisphere from both sides."""
    return draw_cortex(Maps.of(chosen), chosen.view.hemispheres)


def plot_flat(chosen: Selection) -> Figure:
    """Draw the fsLR cortex, cut and flattened."""
    return draw_cortex(Maps.of(chosen), chosen.view.hemispheres, ["flat"])


def draw_cortex(
    maps: Maps, hemispheres: Sequence[Hemisphere], sides: Sequence[str] = ("lateral", "medial")
) -> Figure:
    """Draw a row of views for each map, with its significant regions outlined."""
    faces = [
        (hemisphere, side)
        for hemisphere in hemispheres
        for side in (sides[::-1] if hemisphere.structure == RIGHT_CORTEX else sides)
    ]
    key, pale = outlined(maps.marks), bool(maps.marks) and not hemispheres[0].standard
    key += "Pale: not significant. " if pale else ""
    figure, boxes = maps.sheet(1.66 if len(faces) > 2 else 3.5, f"{key}Grey: no score.")
    names = [f"{half.name} {side.replace('flat', '')}".strip().capitalize() for half, side in faces]
    dense = maps.footprint.dense
    for (_, rows), box in zip(maps.panels, boxes, strict=True):
        colours = np.insert(maps.colours(rows)[:, :3], -1, 1, axis=0).astype(np.float32)
        faded = np.flatnonzero(pale & (rows["tier"] == 0) & rows["value"].notna())
        colours[faded] = 1 - FAINT * (1 - colours[faded])
        for axes, face in zip(side_by_side(box, names), faces, strict=True):
            region, shade, rim = _picture(*face, dense)
            axes.imshow((colours.take(region, axis=0) * shade).astype(np.uint8))
            axes.add_collection(LineCollection(rim, colors="0.55", linewidths=0.5))
            for tier in sorted(set(rows["tier"]) - {0}):
                marked = np.r_[rows["tier"] >= tier, False, False][region]
                parts = (marked, _DENSE_BLUR) if dense else (marked * (region + 1), 1)
                lines, width = _borders(*parts), _WIDTHS[tier]
                for colour, size in (_HALO, width + 0.55), (OUTLINES[tier], width):
                    axes.add_collection(LineCollection(lines, colors=colour, linewidths=size))
    return figure


@lru_cache(maxsize=4)
def _picture(hemisphere: Hemisphere, side: str, dense: bool) -> tuple[Ints, Floats, list[Floats]]:
    """Each pixel's region and its brightness up to 255, and the rim. A result's figures share them.

    A pixel takes the parcel that most of its neighbours have. It is -1 in none.
    """
    if hemisphere.standard:
        vertex, light = _fslr_view(hemisphere.structure, side)
    else:
        vertex, light = _view(hemisphere.mesh, hemisphere.structure, side)
    inside = vertex >= 0
    region = np.where(inside, hemisphere.region_at[vertex], _OUTSIDE)
    if not dense:
        most = np.zeros(region.shape)
        for number, box, share in _blurred(region - _OUTSIDE, _BLUR):
            region[box][inside[box] & (share > most[box])] = number + _OUTSIDE
            most[box] = np.maximum(most[box], share)
    shade = 255 * (0.62 + 0.38 * light.clip(0, 1) ** 0.8)
    return region, shade.astype(np.float32)[..., None], _borders(inside, _DENSE_BLUR)


def _borders(parts: Ints | Bools, blur: float) -> list[Floats]:
    """Smooth lines of (n_points, 2) around each part of an image, in which 0 is no part."""
    return [
        np.asarray(line) + np.array([columns.start, rows.start])
        for _, (rows, columns), share in _blurred(parts.astype(int), blur)
        for line in contour_generator(z=share, line_type="Separate").lines(0.5)
    ]


def _blurred(parts: Ints, blur: float) -> Iterator[tuple[int, tuple[slice, ...], Floats]]:
    """Yield each part's number, a box around it, and its share near each pixel of that box."""
    for number, box in enumerate(ndimage.find_objects(parts), start=1):
        if box:
            box = tuple(slice(max(side.start - 7, 0), side.stop + 7) for side in box)
            yield number, box, ndimage.gaussian_filter((parts[box] == number).astype(float), blur)


@cache
def _fslr_view(structure: str, side: str) -> tuple[Ints, Floats]:
    """A view of the inflated fsLR surface, or the `flat` one."""
    return _view(hcp.mesh(structure, "flat" if side == "flat" else "inflated"), structure, side)


def _view(mesh: Surface, structure: str, side: str) -> tuple[Ints, Floats]:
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
