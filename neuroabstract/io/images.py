"""Maps and labels from volume, surface and CIFTI files, all as rows over a brain axis."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from nibabel.arrayproxy import ArrayProxy
from nibabel.openers import ImageOpener
from nibabel.spatialimages import HeaderDataError

from neuroabstract.core.arrays import Bools, Floats
from neuroabstract.core.brain import VOLUME, BrainAxis, Structure
from neuroabstract.core.errors import InputError
from neuroabstract.io import cifti, surfaces
from neuroabstract.io.files import reading
from neuroabstract.io.surfaces import is_gifti as is_gifti
from neuroabstract.io.surfaces import without_hemisphere as without_hemisphere

_FREESURFER = (".mgz", ".mgh")

SUFFIXES = (".nii", ".nii.gz", ".gii", ".gii.gz", ".img", ".img.gz", ".head", *_FREESURFER)
"""Of a pair such as `.img` and `.hdr` only one is here, so that a folder lists each image once."""

_SPACE_CODES = {"T1w|T2w|anat|func|boldref|run": 1, "Talairach": 3, r"MNI152\w*?": 4}


def is_image(path: Path) -> bool:
    """Whether the name is that of a volume, of CIFTI, or of maps on a surface."""
    return path.name.lower().endswith((*SUFFIXES, ".hdr", ".brik", ".brik.gz"))


def is_cifti(path: Path) -> bool:
    """Whether the name is that of a CIFTI file."""
    return path.name.lower().endswith(cifti.SUFFIXES)


def is_surface(path: Path) -> bool:
    """Whether a file holds one hemisphere: GIFTI, or an overlay in FreeSurfer's format."""
    if path.suffix.lower() in _FREESURFER:
        return open_nifti(path).shape[1:3] == (1, 1)
    return is_gifti(path)


def read_maps(path: Path) -> tuple[Floats, BrainAxis | tuple[str, ...]]:
    """Read an image as (n_maps, n_columns), with its brain axis or its parcel names."""
    if is_cifti(path):
        image = cifti.open_cifti(path)
        return image.read(), image.columns
    return _read_dense(path)


def read_axis(path: Path) -> BrainAxis | tuple[str, ...]:
    """Read only what an image's columns are."""
    if is_cifti(path):
        return cifti.open_cifti(path).columns
    return _read_dense(path)[1] if is_surface(path) else volume_axis(open_nifti(path))


def open_nifti(path: Path) -> Any:
    """Open a 3-D or 4-D volume whose values stay on disk: NIfTI, Analyze, MGH or AFNI's own."""
    with reading(path, "a volume"):
        image: Any = nib.load(path)
    if isinstance(image, nib.Cifti2Image):
        raise InputError(f"{path} is CIFTI. End its name with its kind, such as .dscalar.nii.")
    if image.get_data_dtype().kind not in "iuf":
        raise InputError(f"{path} holds colours or complex numbers. Give an image of real numbers.")
    if image.ndim < 3 or sum(length > 1 for length in image.shape[3:]) > 1:
        raise InputError(f"{path} has shape {image.shape}. Give a 3-D or 4-D image.")
    if image.ndim > 4:  # AFNI keeps the fourth axis for time, and puts maps on the fifth.
        maps = image.dataobj.reshape((*image.shape[:3], -1))
        return type(image)(maps, image.affine, image.header)
    return image


def volume_axis(image: Any, mask: Bools | None = None) -> BrainAxis:
    """An image's voxels, or those in a mask, in their order on disk: first axis fastest."""
    shape = tuple(map(int, image.shape[:3]))
    voxels = np.arange(int(np.prod(shape))).reshape(shape).ravel(order="F")
    if mask is not None:
        voxels = voxels[mask.ravel(order="F")]
    brain = BrainAxis((Structure(VOLUME, voxels),), shape, image.affine)
    if not isinstance(header := getattr(image, "header", None), nib.Nifti1Header):
        return brain
    code = int(header["sform_code"] or header["qform_code"] or brain.space_code)
    units = {1: "meter", 3: "micron"}.get(int(header["xyzt_units"]) % 8, brain.units)
    return replace(brain, space_code=code, units=units)


def like_inputs(brain: BrainAxis, names: Iterable[str]) -> BrainAxis:
    """Give a store's axis the format and the space of the BIDS files that it was made from."""
    files = [Path(name) for name in names]
    for spaces, code in _SPACE_CODES.items():
        if any(re.search(f"_space-({spaces})_", file.name) for file in files):
            brain = replace(brain, space_code=code)
    return replace(brain, gifti=any(map(is_gifti, files)))


def read_masked(path: Path, mask: Bools) -> Floats:
    """Read (n_frames, n_voxels) from a 4-D image in one pass, holding one whole frame at a time."""
    inside = np.flatnonzero(mask.ravel(order="F"))
    stored = open_nifti(path).dataobj
    with reading(path, "a volume"), ImageOpener(str(path)) as file:
        layout = stored.shape, stored.dtype, stored.offset, stored.slope, stored.inter
        frames = ArrayProxy(file.fobj, layout, mmap=False)
        values = np.empty((frames.shape[3], len(inside)), dtype=np.float32)
        for frame in range(len(values)):
            values[frame] = frames[..., frame].ravel(order="F")[inside]
    return values


def read_hemispheres(paths: Sequence[Path]) -> tuple[Floats, BrainAxis]:
    """Read files with the same maps on different structures, side by side."""
    parts = [_read_dense(path) for path in paths]
    structures = tuple(brain.structures[0] for _, brain in parts)
    if len({s.name for s in structures}) < len(paths) or len({len(p[0]) for p in parts}) > 1:
        raise InputError(
            f"{paths[0]} and {paths[1]} are not two hemispheres with the same number of maps. "
            "Give one left and one right file for each subject."
        )
    return np.hstack([values for values, _ in parts]), BrainAxis(structures, gifti=True)


def read_labels(path: Path) -> tuple[Any, BrainAxis, dict[int, str]]:
    """Read a label image as (n_maps, n_columns) keys, with its brain axis and its key names."""
    if path.suffix.lower() == ".annot":
        return surfaces.read_annot(path)
    if path.suffix.lower() == ".label":
        return surfaces.read_label(path)
    if is_gifti(path):
        return surfaces.read_gifti(path)
    if not is_cifti(path):
        return *_read_dense(path), {}
    image = cifti.open_cifti(path)
    if not isinstance(image.columns, BrainAxis):
        raise InputError(f"{path} has parcels and not a label per vertex. Give a dlabel file.")
    table = image.rows.label[0] if hasattr(image.rows, "label") else {}
    return image.read(), image.columns, {key: name for key, (name, _) in table.items()}


def as_volumes(values: Floats, brain: BrainAxis, description: str = "") -> Any:
    """Make the voxels among (n_maps, n_columns) a 4-D NIfTI image, with NaN elsewhere."""
    assert brain.shape is not None
    volumes = np.full((int(np.prod(brain.shape)), len(values)), np.nan, dtype=np.float32)
    volumes[brain.voxels] = values.T[brain.is_voxel]
    image = nib.Nifti1Image(volumes.reshape(*brain.shape, -1), brain.affine)
    image.header["descrip"] = description
    image.header.set_xyzt_units(brain.units)
    image.header.set_sform(brain.affine, brain.space_code)
    with suppress(HeaderDataError):  # A qform cannot hold a shear.
        image.header.set_qform(brain.affine, brain.space_code, strip_shears=False)
    return image


def maps_in(image: Any) -> tuple[Floats, BrainAxis]:
    """The (n_maps, n_columns) of a volume or of nilearn's `SurfaceImage`, with the brain axis."""
    if hasattr(image, "affine"):
        brain, values = volume_axis(image), np.asarray(image.dataobj)
        values = values.astype(values.dtype.newbyteorder("="), copy=False)
        return values.reshape(len(brain), -1, order="F").T, brain
    if not hasattr(image, "mesh"):
        raise InputError(f"A {type(image).__name__} is no NIfTI or surface image. Give one.")
    parts = {surfaces.NILEARN_SIDES[side]: np.asarray(p) for side, p in image.data.parts.items()}
    structures = tuple(Structure(name, np.arange(len(p)), len(p)) for name, p in parts.items())
    values = np.vstack([part.reshape(len(part), -1) for part in parts.values()]).T
    return values, BrainAxis(structures, gifti=True)


def _read_dense(path: Path) -> tuple[Floats, BrainAxis]:
    if is_gifti(path):
        return surfaces.read_gifti(path)[:2]
    with reading(path, "a volume"):
        values, brain = maps_in(open_nifti(path))
    if is_surface(path):
        brain = surfaces.whole_mesh(surfaces.structure_of(path), len(brain))
    return values, brain
