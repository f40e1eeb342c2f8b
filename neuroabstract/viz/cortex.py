"""Maps on the inflated or flattened fsLR cortex, and through nilearn on any other mesh."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from contourpy import contour_generator
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from scipy import ndimage

from neuroabstract.core.arrays import Bools, Floats, Ints
from neuroabstract.core.brain import RIGHT_CORTEX
from neuroabstract.viz.places import SIDES, Hemisphere
from neuroabstract.viz.raster import View, flat_view, side_light, view
from neuroabstract.viz.sheet import Box, Maps, as_labels, side_by_side

_BLUR, _DENSE_BLUR = 2.6, 1.4
"""In pixels. It takes the teeth of the mesh off a border, and keeps a single marked vertex."""

_OUTSIDE = -2
"""The region of a pixel beside the brain."""

_PALE = 0.3
_MESH_MARGIN = 0.32


class _Face(NamedTuple):
    structure: str
    side: str

    @property
    def name(self) -> str:
        return f"{SIDES.get(self.structure, '')} {self.side}".strip().capitalize()


def plot_cortex(maps: Maps, hemispheres: Mapping[str, Hemisphere], *, dense: bool) -> Figure:
    """Draw each hemisphere from both sides."""
    sides = ["lateral", "medial"]
    faces = [
        _Face(name, side)
        for name in hemispheres
        for side in (sides[::-1] if name == RIGHT_CORTEX else sides)
    ]
    if not all(hemisphere.standard for hemisphere in hemispheres.values()):
        return _on_any_mesh(maps, hemispheres, faces)
    views = {face: view(face.structure, lateral=face.side == "lateral") for face in faces}
    return _on_fslr(maps, hemispheres, views, 1.8, dense=dense)


def plot_flat(maps: Maps, hemispheres: Mapping[str, Hemisphere], *, dense: bool) -> Figure:
    """Draw the fsLR cortex, cut and flattened."""
    views = {_Face(name, ""): flat_view(name) for name in hemispheres}
    return _on_fslr(maps, hemispheres, views, 3.9, dense=dense)


def _on_fslr(
    maps: Maps,
    hemispheres: Mapping[str, Hemisphere],
    views: Mapping[_Face, View],
    height: float,
    *,
    dense: bool,
) -> Figure:
    key = f"Outlined: {maps.threshold}. " if maps.threshold else ""
    figure, boxes = maps.sheet(height, f"{key}Grey: no score.")
    for column, (face, seen) in enumerate(views.items()):
        region_at = hemispheres[face.structure].region_at
        region, rim = _regions_in(seen, tuple(region_at.tolist()), dense)
        shade = _shade(seen.light)
        for painting, box in zip(maps.paintings, boxes, strict=True):
            axes = _panel(figure, side_by_side(box, len(views))[column], face.name)
            image = painting.colours(maps.scale)[:, :3].take(region, axis=0) * shade
            image[region == _OUTSIDE] = 1
            axes.imshow((255 * image).astype(np.uint8))
            axes.add_collection(LineCollection(rim, colors="0.55", linewidths=0.5))
            if painting.marked is not None:
                marked = np.r_[painting.marked, False, False][region]
                parts = marked if dense else marked * (region + 1)
                _outline(axes, _borders(parts, _DENSE_BLUR if dense else 1))
    return figure


def _shade(light: Floats) -> Floats:
    return (0.62 + 0.38 * light.clip(0, 1) ** 0.8)[..., None]


@lru_cache(maxsize=4)
def _regions_in(seen: View, region_at: tuple[int, ...], dense: bool) -> tuple[Ints, list[Floats]]:
    """The region of each pixel, and the rim of the brain. The figures of a result share them.

    A pixel takes the parcel that most of its neighbours have. It is -1 in none.
    """
    inside = seen.vertex >= 0
    region = np.where(inside, np.array(region_at)[seen.vertex], _OUTSIDE)
    if not dense:
        most = np.zeros(region.shape)
        for number, box, share in _blurred(region - _OUTSIDE, _BLUR):
            region[box][inside[box] & (share > most[box])] = number + _OUTSIDE
            most[box] = np.maximum(most[box], share)
    return region, _borders(inside, _DENSE_BLUR)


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


def _outline(axes: Axes, lines: list[Floats]) -> None:
    """A fine dark line on a light one, so that it shows on every colour."""
    for colour, width in (((1, 1, 1, 0.55), 1.0), ("0.08", 0.45)):
        axes.add_collection(LineCollection(lines, colors=colour, linewidths=width))


def _on_any_mesh(maps: Maps, hemispheres: Mapping[str, Hemisphere], faces: list[_Face]) -> Figure:
    from nilearn.plotting import plot_surf

    key = f"Full colour: {maps.threshold}. Pale: not significant. " if maps.threshold else ""
    figure, boxes = maps.sheet(1.8 if len(faces) > 2 else 3.3, f"{key}Dark grey: no score.")
    for painting, box in zip(maps.paintings, boxes, strict=True):
        colours = painting.colours(maps.scale)
        colours[painting.faded, :3] = _PALE * colours[painting.faded, :3] + 0.95 * (1 - _PALE)
        for face, part in zip(faces, side_by_side(box, len(faces)), strict=True):
            points, triangles, region_at, _ = hemispheres[face.structure]
            shaded = colours[region_at, :3] * _shade(side_light(points, triangles))
            labels, keywords = as_labels(shaded.round(2))
            axes = _panel(figure, part, face.name, projection="3d", proj_type="ortho")
            plot_surf(
                (points.astype(float), triangles),
                labels.astype(float),
                hemi="right" if face.structure == RIGHT_CORTEX else "left",
                view=face.side,
                avg_method="median",
                axes=axes,
                **keywords,
            )
            axes.collections[0].set(rasterized=True, clip_on=False)
            _fill(axes, np.ptp(points, axis=0), part[2] * figure.get_figwidth())
    return figure


def _fill(axes: Any, extent: Floats, inches: float) -> None:
    """Show nilearn's centred mesh undistorted, and as large as a box of this width allows."""
    low, high = np.array(
        [axes.xy_dataLim.intervalx, axes.xy_dataLim.intervaly, axes.zz_dataLim.intervalx]
    ).T
    tall = axes.get_position(original=True).height * axes.figure.get_figheight()
    reach = _MESH_MARGIN * max(extent[1] * tall / inches, extent[2])
    for name, middle in zip("xyz", (low + high) / 2, strict=True):
        axes.set(**{f"{name}lim": (middle - reach, middle + reach)})
    axes.set_box_aspect((1, 1, 1))


def _panel(figure: Figure, box: Box, name: str, **options: Any) -> Any:
    axes = figure.add_axes((*box[:3], 0.92 * box[3]), **options)
    axes.set_axis_off()
    place = box[0] + box[2] / 2, box[1] + box[3]
    figure.text(*place, name, ha="center", va="top", fontsize="small", color="0.35")
    return axes
