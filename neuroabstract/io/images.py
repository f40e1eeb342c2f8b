"""Maps and labels from CIFTI, GIFTI and NIfTI files, all as rows over a brain axis."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from nibabel.arrayproxy import ArrayProxy
from nibabel.openers import ImageOpener

from neuroabstract.core.arrays import Bools, Floats
from neuroabstract.core.brain import LEFT_CORTEX, RIGHT_CORTEX, VOLUME, BrainAxis, Structure
from neuroabstract.core.errors import InputError
from neuroabstract.io import cifti
from neuroabstract.io.files import reading

SUFFIXES = (".nii", ".nii.gz", ".gii")

_HEMISPHERES = {
    LEFT_CORTEX: r"(?<![^._-])(L|lh)(?=[._])",
    RIGHT_CORTEX: r"(?<![^._-])(R|rh)(?=[._])",
}


def is_image(path: Path) -> bool:
    """Whether the name is that of a CIFTI, GIFTI or NIfTI file."""
    return path.name.lower().endswith(SUFFIXES)


def is_gifti(path: Path) -> bool:
    """Whether the name is that of a GIFTI file."""
    return path.suffix.lower() == ".gii"


def is_cifti(path: Path) -> bool:
    """Whether the name is that of a CIFTI file."""
    return path.name.lower().endswith(cifti.SUFFIXES)


def without_hemisphere(path: Path) -> Path:
    """The path with its `L`, `R`, `lh` or `rh` taken out, which both files of a pair share."""
    return path.with_name(re.sub("|".join(_HEMISPHERES.values()), "", path.name))


def read_maps(path: Path) -> tuple[Floats, BrainAxis | tuple[str, ...]]:
    """Read an image as (n_maps, n_columns), with its brain axis or its parcel names."""
    if is_cifti(path):
        image = cifti.open_cifti(path)
        return image.read(), image.columns
    if is_gifti(path):
        return _read_gifti(path)[:2]
    return _read_nifti(path)


def read_axis(path: Path) -> BrainAxis | tuple[str, ...]:
    """Read only what an image's columns are."""
    if is_cifti(path):
        return cifti.open_cifti(path).columns
    return _read_gifti(path)[1] if is_gifti(path) else volume_axis(open_nifti(path))


def open_nifti(path: Path) -> Any:
    """Open a 3-D or 4-D volume whose values stay on disk."""
    with reading(path, "NIfTI"):
        image: Any = nib.load(path)
    if isinstance(image, nib.Cifti2Image):
        raise InputError(f"{path} is CIFTI. End its name with its kind, such as .dscalar.nii.")
    if image.ndim not in (3, 4):
        raise InputError(f"{path} has shape {image.shape}. Give a 3-D or 4-D image.")
    return image


def volume_axis(image: Any, mask: Bools | None = None) -> BrainAxis:
    """An image's voxels, or those in a mask, in their order on disk: first axis fastest."""
    shape = image.shape[:3]
    voxels = np.arange(int(np.prod(shape))).reshape(shape).ravel(order="F")
    if mask is not None:
        voxels = voxels[mask.ravel(order="F")]
    return BrainAxis((Structure(VOLUME, voxels),), shape, image.affine)


def read_masked(path: Path, mask: Bools) -> Floats:
    """Read (n_frames, n_voxels) from a 4-D image in one pass, holding one whole frame at a time."""
    inside = np.flatnonzero(mask.ravel(order="F"))
    with reading(path, "NIfTI"), ImageOpener(str(path)) as file:
        stored = open_nifti(path).dataobj
        layout = stored.shape, stored.dtype, stored.offset, stored.slope, stored.inter
        frames = ArrayProxy(file.fobj, layout, mmap=False)
        values = np.empty((frames.shape[3], len(inside)), dtype=np.float32)
        for frame in range(len(values)):
            values[frame] = frames[..., frame].ravel(order="F")[inside]
    return values


def read_hemispheres(paths: Sequence[Path]) -> tuple[Floats, BrainAxis]:
    """Read GIFTI files with the same maps on different structures, side by side."""
    parts = [_read_gifti(path) for path in paths]
    structures = tuple(brain.structures[0] for _, brain, _ in parts)
    if len({s.name for s in structures}) < len(paths) or len({len(p[0]) for p in parts}) > 1:
        raise InputError(
            f"{paths[0]} and {paths[1]} are not two hemispheres with the same number of maps. "
            "Give one left and one right file for each subject."
        )
    return np.hstack([values for values, _, _ in parts]), BrainAxis(structures)


def read_labels(path: Path) -> tuple[Floats, BrainAxis, dict[int, str]]:
    """Read a label image as (n_maps, n_columns) keys, with its brain axis and its key names."""
    if is_gifti(path):
        return _read_gifti(path)
    if not is_cifti(path):
        return *_read_nifti(path), {}
    image = cifti.open_cifti(path)
    if not isinstance(image.columns, BrainAxis):
        raise InputError(f"{path} has parcels and not a label per vertex. Give a dlabel file.")
    table = image.rows.label[0] if hasattr(image.rows, "label") else {}
    return image.read(), image.columns, {key: name for key, (name, _) in table.items()}


def as_volumes(values: Floats, brain: BrainAxis) -> Any:
    """Make (n_maps, n_columns) a 4-D NIfTI image, with NaN outside the columns."""
    assert brain.shape is not None
    volumes = np.full((int(np.prod(brain.shape)), len(values)), np.nan, dtype=np.float32)
    volumes[np.concatenate([s.indices for s in brain.structures])] = values.T
    return nib.Nifti1Image(volumes.reshape(*brain.shape, -1), brain.affine)


def volume_maps(image: Any) -> tuple[Floats, BrainAxis]:
    """The reverse of `as_volumes`, for all of an image's voxels."""
    brain = volume_axis(image)
    return np.asarray(image.dataobj).reshape(len(brain), -1, order="F").T, brain


def write_volumes(path: Path, values: Floats, brain: BrainAxis, description: str) -> None:
    """Write `as_volumes`."""
    image = as_volumes(values, brain)
    image.header["descrip"] = description
    image.to_filename(path)


def _read_gifti(path: Path) -> tuple[Floats, BrainAxis, dict[int, str]]:
    with reading(path, "GIFTI maps"):
        image: Any = nib.load(path)
        values = np.column_stack([array.data for array in image.darrays]).T
    stated = {**image.darrays[0].meta, **image.meta}.get("AnatomicalStructurePrimary")
    if stated:
        name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", stated).upper()
    else:
        sides = [name for name, mark in _HEMISPHERES.items() if re.search(mark, path.name)]
        name = sides[0] if len(sides) == 1 else "CORTEX"
    n_vertices = values.shape[1]
    brain = BrainAxis((Structure(name, np.arange(n_vertices), n_vertices),))
    return values, brain, image.labeltable.get_labels_as_dict()


def _read_nifti(path: Path) -> tuple[Floats, BrainAxis]:
    with reading(path, "NIfTI"):
        return volume_maps(open_nifti(path))
