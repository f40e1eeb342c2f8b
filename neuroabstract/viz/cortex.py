"""Maps on the cortex: any mesh from both sides, and the fsLR cortex flattened."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np
from contourpy import contour_generator
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from scipy import ndimage

from neuroabstract.core.arrays import Bools, Floats, Ints
from neuroabstract.core.brain import RIGHT_CORTEX
from neuroabstract.viz import raster
from neuroabstract.viz.places import Hemisphere
from neuroabstract.viz.selection import Selection
from neuroabstract.viz.sheet import Maps, side_by_side

_BLUR, _DENSE_BLUR = 2.1, 1.2
"""In pixels. It takes the teeth of the mesh off a border, and keeps a single marked vertex."""

_OUTSIDE = -2
"""The region of a pixel beside the brain."""

_OUTLINE = ((1, 1, 1, 0.55), 1.0), ("0.08", 0.45)
"""Colours and widths: a fine dark line on a light one shows on every colour."""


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
    key = f"Outlined: {maps.threshold}. " if maps.threshold else ""
    figure, boxes = maps.sheet(1.66 if len(faces) > 2 else 3.5, f"{key}Grey: no score.")
    names = [f"{half.name} {side.replace('flat', '')}".strip().capitalize() for half, side in faces]
    dense = maps.footprint.dense
    for (_, rows), box in zip(maps.panels, boxes, strict=True):
        colours = np.insert(maps.colours(rows)[:, :3], -1, 1, axis=0).astype(np.float32)
        for axes, face in zip(side_by_side(box, names), faces, strict=True):
            region, shade, rim = _picture(*face, dense)
            axes.imshow((colours.take(region, axis=0) * shade).astype(np.uint8))
            axes.add_collection(LineCollection(rim, colors="0.55", linewidths=0.5))
            marked = np.r_[rows["significant"], False, False][region]
            lines = _borders(marked, _DENSE_BLUR) if dense else _borders(marked * (region + 1), 1)
            for colour, width in _OUTLINE:
                axes.add_collection(LineCollection(lines, colors=colour, linewidths=width))
    return figure


@lru_cache(maxsize=4)
def _picture(hemisphere: Hemisphere, side: str, dense: bool) -> tuple[Ints, Floats, list[Floats]]:
    """Each pixel's region and its brightness up to 255, and the rim. A result's figures share them.

    A pixel takes the parcel that most of its neighbours have. It is -1 in none.
    """
    if hemisphere.standard:
        vertex, light = raster.of_fslr(hemisphere.structure, side)
    else:
        vertex, light = raster.of_mesh(hemisphere.mesh, hemisphere.structure, side)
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
