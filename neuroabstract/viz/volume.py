"""Maps in a volume, as slices or a glass brain. nilearn draws them."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import nibabel as nib
import numpy as np
import pandas as pd
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.transforms import blended_transform_factory
from nilearn import plotting

from neuroabstract.core.arrays import Floats, Ints
from neuroabstract.viz.places import anatomy_behind, region_volume
from neuroabstract.viz.selection import Selection
from neuroabstract.viz.sheet import Maps

_AXIAL_CUTS = 6
_FAINT = 0.35
_FINE = 180


@contextmanager
def _older_objects_unsearched() -> Iterator[None]:
    """nilearn collects garbage whenever it reads an image, which would take most of the time."""
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()


def plot_slices(chosen: Selection) -> Figure:
    """Draw three cuts through each target's peak, over axial cuts through what is significant."""
    return draw_slices(Maps.of(chosen))


@_older_objects_unsearched()
def draw_slices(maps: Maps) -> Figure:
    """The same for any maps."""
    image = region_volume(maps.footprint)
    numbers, anatomy = np.asarray(image.dataobj), anatomy_behind(image)
    key = f"Outlined: {maps.threshold}. Faint: not significant. " if maps.threshold else ""
    key += "Above: cuts through the peak. " if not maps.categories else ""
    key += "Positions in mm." + ("" if anatomy is None else " Behind: the MNI152 template.")
    x, y, z = numbers.shape * nib.affines.voxel_sizes(image.affine)
    heights = np.array([min(2.3, 9 * max(y, z) / (2 * x + y)), min(2, 9 * y / x / _AXIAL_CUTS)])
    figure, boxes = maps.sheet(float(heights.sum()) + 0.4, key)
    line = 0.18 / figure.get_figheight()  # Below the cuts, for their positions.
    for (_, rows), (left, bottom, width, height) in zip(maps.panels, boxes, strict=True):
        faded = rows["value"].notna() & ~rows["significant"] & bool(maps.threshold)
        colours = maps.colours(rows)[:-1]
        colours[faded, 3] = _FAINT
        palette, labels = np.unique(colours, axis=0, return_inverse=True)
        painted = _finer(image, np.r_[0, labels.ravel() + 1][numbers])
        peak, axial = _cuts(rows, numbers, image.affine)
        lower = height * (heights[1] + 0.2) / (heights.sum() + 0.4)
        for mode, cuts, box in (
            ("ortho", peak, (left, bottom + lower + line, width, height - lower - line)),
            ("z", axial, (left, bottom + line, width, lower - line)),
        ):
            display = plotting.plot_img(
                painted,
                cuts,
                display_mode=mode,
                bg_img=anatomy,
                bg_vmin=-0.35,
                bg_vmax=1.05,
                threshold=0.5,
                annotate=False,
                draw_cross=False,
                black_bg=False,
                axes=figure.add_axes(box),
                cmap=ListedColormap(palette),
                vmin=0.5,
                vmax=len(palette) + 0.5,
                colorbar=False,
            )
            if rows["significant"].any():
                outlined = _finer(image, np.r_[False, rows["significant"]][numbers])
                display.add_contours(outlined, levels=[0.5], colors="k", linewidths=0.6)
            _annotate(display)
    return figure


@_older_objects_unsearched()
def plot_glass(chosen: Selection) -> Figure:
    """Draw the largest significant value along each line of sight, or without a test of all."""
    maps = Maps.of(chosen)
    image = region_volume(maps.footprint)
    numbers, norm = np.asarray(image.dataobj), maps.scale.norm
    key = f"Only {maps.threshold}. " if maps.threshold else ""
    key += "Each point shows the largest value behind it. The outline is the MNI152 brain's"
    key += "." if anatomy_behind(image) is not None else ", which these data do not fit."
    figure, boxes = maps.sheet(2.9, key)
    for (_, rows), box in zip(maps.panels, boxes, strict=True):
        values = rows["value"].where(rows["significant"] | (not maps.threshold)).fillna(0)
        plotting.plot_glass_brain(
            _finer(image, np.r_[0, values][numbers]) if values.any() else None,
            axes=figure.add_axes(box),
            cmap=maps.scale.cmap,
            vmin=norm.vmin,
            vmax=norm.vmax,
            symmetric_cbar=False,
            threshold=1e-12,
            plot_abs=False,
            colorbar=False,
            resampling_interpolation="nearest",
        )
    return figure


def _cuts(rows: pd.DataFrame, numbers: Ints, affine: Floats) -> tuple[list[float], list[float]]:
    """In mm: the middle voxel of the strongest region, and heights spread over what matters."""
    present = np.bincount(numbers.ravel(), minlength=len(rows) + 1)[1:] > 0
    choices = present & rows["significant"], present & rows["value"].notna(), present
    wanted = next(some for some in choices if some.any())
    best = np.where(wanted, rows["strength"].fillna(-1e30), -np.inf).argmax()
    inside = np.argwhere(numbers == best + 1)
    peak = inside[np.linalg.norm(inside - inside.mean(axis=0), axis=1).argmin()]
    shares = (np.arange(_AXIAL_CUTS) + 0.5) / _AXIAL_CUTS
    levels: dict[int, None] = {}
    for voxels in (np.r_[False, wanted][numbers], numbers > 0):
        heights = np.flatnonzero(voxels.any(axis=(0, 1)))
        levels |= dict.fromkeys(heights[(shares * len(heights)).astype(int)])
    axial = np.sort(list(levels)[:_AXIAL_CUTS]) * affine[2, 2] + affine[2, 3]
    return nib.affines.apply_affine(affine, peak).tolist(), axial.tolist()


def _finer(image: Any, values: Any) -> Any:
    """With coarse voxels cut into smaller ones, so that a contour follows their edges."""
    n = int(np.clip(_FINE // max(image.shape), 1, 4))
    affine = image.affine @ nib.affines.from_matvec(np.eye(3) / n, np.full(3, (1 - n) / (2 * n)))
    return nib.Nifti1Image(values.astype(np.float32).repeat(n, 0).repeat(n, 1).repeat(n, 2), affine)


def _annotate(display: Any) -> None:
    for cut in display.axes.values():
        words = f"{cut.direction} = {cut.coord:.0f}".replace("-", "−")
        style = {"ha": "center", "va": "top", "fontsize": "small", "color": "0.25"}
        gap = Rectangle((0, 0), 1, 1, fill=False, ec="w", lw=4, zorder=9)
        cut.ax.add_artist(gap).set_transform(cut.ax.transAxes)
        below = blended_transform_factory(cut.ax.transAxes, display.frame_axes.transAxes)
        cut.ax.text(0.5, -0.01, words, transform=below, **style)
        for place, side in ((0.08, "L"), (0.92, "R")) if cut.direction != "x" else ():
            cut.ax.text(place, 0.96, side, transform=cut.ax.transAxes, **style)
