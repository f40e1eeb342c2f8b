"""Which region lies at each vertex and voxel, as figures and the explorer need it."""

from dataclasses import dataclass
from functools import cache
from importlib.metadata import distribution
from typing import Any

import nibabel as nib
import numpy as np

from neuroabstract.core.arrays import Ints
from neuroabstract.core.brain import LEFT_CORTEX, RIGHT_CORTEX
from neuroabstract.core.regions import Footprint, Surface
from neuroabstract.io import hcp

_SIDES = {LEFT_CORTEX: "Left", RIGHT_CORTEX: "Right"}

_MARGIN_MM = 9
_LEAST_INSIDE = 0.85
"""The share of the voxels that lie in the MNI152 brain, for it to be drawn behind them."""


@dataclass(frozen=True, eq=False)
class Hemisphere:
    """A mesh with the region of each vertex, or -1. The `standard` one is the inflated fsLR."""

    structure: str
    mesh: Surface
    region_at: Ints
    standard: bool

    @property
    def name(self) -> str:
        """`Left`, `Right`, or nothing for a structure that is no side of the cortex."""
        return _SIDES.get(self.structure, "")


def hemispheres(footprint: Footprint) -> list[Hemisphere]:
    """The known meshes, left first, or none if no region lies on them.

    The fsLR surface comes whole, though the regions may be on one side.
    """
    given, numbers, found = footprint.surfaces, footprint.numbers(), []
    standard = not given and hcp.on_fslr(footprint.brain)
    meshes = {side: hcp.mesh(side, "inflated") for side in _SIDES} if standard else given
    for name, mesh in sorted(meshes.items()):
        region_at = np.full(len(mesh[0]), -1)
        for structure, span in footprint.brain.spans():
            if (structure.name, structure.n_vertices) == (name, len(region_at)):
                region_at[structure.indices] = numbers[span]
        found.append(Hemisphere(name, mesh, region_at, standard))
    return found if any(side.region_at.max() >= 0 for side in found) else []


def has_voxels(footprint: Footprint) -> bool:
    """Whether a region lies in a voxel whose place in mm is known."""
    brain = footprint.brain
    return brain.affine is not None and bool((footprint.numbers()[brain.is_voxel] >= 0).any())


def region_volume(footprint: Footprint) -> Any:
    """An image of each voxel's region, or -1, in a box around them whose axes are x, y and z."""
    brain, regions = footprint.brain, footprint.numbers()[footprint.brain.is_voxel]
    assert brain.affine is not None
    ijk, regions = brain.voxel_indices()[regions >= 0], regions[regions >= 0]
    margin = np.clip(_MARGIN_MM // nib.affines.voxel_sizes(brain.affine), 1, 9).astype(int)
    corner = ijk.min(axis=0) - margin
    box = np.zeros(ijk.max(axis=0) + margin + 1 - corner, np.int32)
    box[tuple((ijk - corner).T)] = regions + 1
    image = nib.Nifti1Image(box, brain.affine @ nib.affines.from_matvec(np.eye(3), corner))
    upright = nib.as_closest_canonical(image)
    if nib.affines.obliquity(upright.affine).max() > 1e-6:
        from nibabel.processing import resample_to_output

        sizes = nib.affines.voxel_sizes(upright.affine)
        upright = resample_to_output(upright, sizes, order=0)  # It fills gaps with 0.
    return nib.Nifti1Image(np.asarray(upright.dataobj) - 1, upright.affine)


def anatomy_behind(image: Any) -> Any:
    """The part of the MNI152 template around the regions, or None if they do not lie in it."""
    template = _template()
    to_template = np.linalg.solve(template.affine, image.affine)
    voxels = nib.affines.apply_affine(to_template, np.argwhere(image.dataobj >= 0))
    nearest = np.rint(voxels).astype(int).clip(0, np.array(template.shape) - 1)
    if (template.dataobj[tuple(nearest.T)] > 0).mean() < _LEAST_INSIDE:
        return None
    corners = nib.affines.apply_affine(to_template, [[0, 0, 0], np.array(image.shape) - 1])
    low, high = np.rint(corners).astype(int).clip(0, np.array(template.shape) - 1)
    return template.slicer[tuple(slice(a, b + 1) for a, b in zip(low, high, strict=True))]


@cache
def _template() -> Any:
    """That of `nilearn.datasets.load_mni152_template`, without the second that its import takes."""
    name = "nilearn/datasets/data/mni_icbm152_t1_tal_nlin_sym_09a_converted.nii.gz"
    image = nib.Nifti1Image.from_filename(str(distribution("nilearn").locate_file(name)))
    values = np.asarray(image.dataobj, np.float32)
    return nib.Nifti1Image(values / values.max(), image.affine)
