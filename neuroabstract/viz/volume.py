"""Maps in a volume, as slices or as nilearn's glass brain."""

import gc
from typing import Any

import nibabel as nib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from neuroabstract.core.arrays import Floats
from neuroabstract.viz.figure import outlined
from neuroabstract.viz.matrix import outline
from neuroabstract.viz.places import anatomy_behind, region_volume
from neuroabstract.viz.selection import Selection
from neuroabstract.viz.sheet import FAINT, Maps, side_by_side
from neuroabstract.viz.view import STRONG, WEAK

_AXIAL_CUTS = 6


def plot_slices(chosen: Selection) -> Figure:
    """Draw three cuts through each target's peak, over axial cuts through what is significant."""
    return draw_slices(Maps.of(chosen))


def draw_slices(maps: Maps) -> Figure:
    """The same for any maps."""
    image = region_volume(maps.footprint)
    anatomy = anatomy_behind(image)
    key = f"{outlined(maps.marks)}Faint: not significant. " if maps.marks else ""
    key += "Above: cuts through the peak. " if not maps.categories else ""
    key += "Positions in mm." + ("" if anatomy is None else " Behind: the MNI152 template.")
    x, y, z = image.shape * nib.affines.voxel_sizes(image.affine)
    heights = [min(2.3, 9 * max(y, z) / (2 * x + y)), min(2, 9 * y / x / _AXIAL_CUTS)]
    figure, boxes = maps.sheet(sum(heights) + 0.3, key)
    for (_, rows), box in zip(maps.panels, boxes, strict=True):
        colours, marked = maps.colours(rows), np.r_[rows["tier"], 0]
        colours[marked == 0, 3] = FAINT if maps.marks else 1
        colours[-1, 3] = 0
        lines = box.subgridspec(2, 1, height_ratios=heights, hspace=0.6 / sum(heights))
        for line, cuts in enumerate(_cuts(rows, image)):
            names = [f"{'xyz'[axis]} = {mm:z.0f}".replace("-", "−") for axis, mm in cuts]
            drawn = side_by_side(lines[line], names, [x if axis else y for axis, _ in cuts])
            for axes, (axis, mm) in zip(drawn, cuts, strict=True):
                if anatomy is not None:
                    grey, *edges = _cut(anatomy, axis, mm)
                    brain = np.where(grey > 0, grey, np.nan)
                    _show(axes, brain, *edges, cmap="gray", vmin=-0.35, vmax=1.05)
                region, across, up = _cut(image, axis, mm)
                _show(axes, colours[region], across, up, interpolation="nearest")
                outline(axes, marked[region], across, up, 0.6)
                for at, side in ((0.08, "L"), (0.92, "R")) if axis else ():
                    axes.annotate(side, (at, 0.96), xycoords=axes, ha="center", va="top")
    return figure


def plot_glass(chosen: Selection) -> Figure:
    """Draw the largest significant value along each line of sight, or without a test of all."""
    from nilearn.plotting import plot_glass_brain

    maps = Maps.of(chosen)
    image = region_volume(maps.footprint)
    key = f"Shown: {maps.marks[STRONG]}. " if maps.marks else ""
    key = f"Shown: aligned. Outlined: {maps.marks[STRONG]}. " if WEAK in maps.marks else key
    key += "Each point shows the largest value behind it. The outline is the MNI152 brain's"
    key += "." if anatomy_behind(image) is not None else ", which these data do not fit."
    figure, boxes = maps.sheet(2.9, key)
    gc.freeze()  # nilearn collects garbage whenever it reads an image, which would take long.
    for (_, rows), box in zip(maps.panels, boxes, strict=True):
        values = rows["value"].where((rows["tier"] > 0) | (not maps.marks)).fillna(0)
        painted = nib.Nifti1Image(np.r_[values, 0][image.dataobj], image.affine)
        drawn = plot_glass_brain(
            painted if values.any() else None,
            axes=figure.add_subplot(box),
            cmap=maps.scale.cmap,
            vmin=maps.scale.norm.vmin,
            vmax=maps.scale.norm.vmax,
            symmetric_cbar=False,
            threshold=1e-12,
            plot_abs=False,
            colorbar=False,
        )
        if WEAK in maps.marks and (strong := rows["tier"] == STRONG).any():
            marked = nib.Nifti1Image(np.r_[strong, 0.0][image.dataobj], image.affine)
            drawn.add_contours(marked, levels=[0.5], colors="k", linewidths=0.8)
    gc.unfreeze()
    return figure


def _cuts(rows: pd.DataFrame, image: Any) -> list[list[tuple[int, float]]]:
    """Axes and positions in mm: through the strongest region, and spread over what matters."""
    region = np.asarray(image.dataobj)
    present = np.bincount(region[region >= 0], minlength=len(rows)) > 0
    choices = (
        present & (rows["tier"] == max(1, rows["tier"].max())),
        present & rows["value"].notna(),
        present,
    )
    wanted = next(some for some in choices if some.any())
    best = np.where(wanted, rows["strength"].fillna(-1e30), -np.inf).argmax()
    inside = np.argwhere(region == best)
    peak = inside[np.linalg.norm(inside - inside.mean(axis=0), axis=1).argmin()]
    shares = (np.arange(_AXIAL_CUTS) + 0.5) / _AXIAL_CUTS
    levels: dict[int, None] = {}
    for voxels in (np.r_[wanted, False][region], region >= 0):
        heights = np.flatnonzero(voxels.any(axis=(0, 1)))
        levels |= dict.fromkeys(heights[(shares * len(heights)).astype(int)])
    axial = np.sort(list(levels)[:_AXIAL_CUTS]) * image.affine[2, 2] + image.affine[2, 3]
    return [[*enumerate(nib.affines.apply_affine(image.affine, peak))], [(2, z) for z in axial]]


def _cut(image: Any, axis: int, mm: float) -> tuple[Any, Floats, Floats]:
    """The (height, width) slice nearest to a position, and its voxels' edges across and up."""
    origin, step = image.affine[:3, 3], np.diag(image.affine)
    edges = [origin[a] + step[a] * (np.arange(n + 1) - 0.5) for a, n in enumerate(image.shape)]
    at = edges.pop(axis)[1:-1].searchsorted(mm)
    return np.take(image.dataobj, at, axis).T, edges[0], edges[1]


def _show(axes: Axes, values: Floats, x: Floats, y: Floats, **style: Any) -> None:
    axes.imshow(values, origin="lower", extent=(x[0], x[-1], y[0], y[-1]), **style)
