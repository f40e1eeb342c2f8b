"""Reading volume, surface and CIFTI files, all as rows of maps over a brain axis."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from nibabel.arrayproxy import ArrayProxy
from nibabel.openers import ImageOpener
from nibabel.spatialimages import SpatialImage

from neuroabstract.core.arrays import Bools, Floats
from neuroabstract.core.brain import LEFT_CORTEX, RIGHT_CORTEX, VOLUME, BrainAxis, Structure
from neuroabstract.core.errors import InputError, named
from neuroabstract.core.limits import MAX_FEATURES
from neuroabstract.core.regions import Surface
from neuroabstract.io import cifti
from neuroabstract.io.files import reading

EITHER_SIDE = "CORTEX"
"""The structure of a file that does not say which hemisphere it holds."""

NILEARN_SIDES = {"left": LEFT_CORTEX, "right": RIGHT_CORTEX}

_FREESURFER = (".mgz", ".mgh")

SUFFIXES = (".nii", ".nii.gz", ".gii", ".gii.gz", ".img", ".img.gz", ".head", *_FREESURFER)
"""Of a pair such as `.img` and `.hdr` only one is here, so that a folder lists each image once."""

_SPACE_CODES = {"T1w|T2w|anat|func|boldref|run": 1, "Talairach": 3, r"MNI152\w*?": 4}

# The surest first: `left` may also be a hand.
_MARKS = (
    r"(?<=hemi-)[LR](?![a-zA-Z])",
    r"(?<![^._-])([LR]|(?i:[lr]h))(?=[._-])",
    r"(?<![^._-])(?i:left|right|[lr])(?=[._-])",
)
_GEOMETRY = ("pointset", "triangle")


def is_image(path: Path) -> bool:
    """Whether the name is that of a volume, of CIFTI, or of maps on a surface."""
    return path.name.lower().endswith((*SUFFIXES, ".hdr", ".brik", ".brik.gz"))


def is_cifti(path: Path) -> bool:
    """Whether the name is that of a CIFTI file."""
    return path.name.lower().endswith(cifti.SUFFIXES)


def is_gifti(path: Path) -> bool:
    """Whether the name is that of a GIFTI file."""
    return path.name.lower().endswith((".gii", ".gii.gz"))


def is_surface(path: Path) -> bool:
    """Whether a file holds one hemisphere: GIFTI, or an overlay in FreeSurfer's format."""
    if path.suffix.lower() in _FREESURFER:
        return open_nifti(path).shape[1:3] == (1, 1)
    return is_gifti(path)


def without_hemisphere(path: Path) -> Path:
    """The path without its `L`, `lh`, `left` or the like, which both files of a pair share."""
    return path.with_name(re.sub(_mark(path), "", path.name))


def structure_of(path: Path, stated: str = "") -> str:
    """The structure that a file holds, by what it states or else by its name."""
    mark = _mark(path)
    sides = {found[0][0].upper() for found in re.finditer(mark, f"{path.name}.")}
    by_name = {"L": LEFT_CORTEX, "R": RIGHT_CORTEX}.get("".join(sides), EITHER_SIDE)
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", stated).upper().removeprefix("CIFTI_STRUCTURE_")
    if {name, by_name} == {LEFT_CORTEX, RIGHT_CORTEX} and mark != _MARKS[-1]:
        raise InputError(
            f"{path} says inside that it holds {stated}, and its name says the other side. "
            "Rename it, or correct it with: wb_command -set-structure"
        )
    return by_name if name in ("", "INVALID", "UNKNOWN", "OTHER", EITHER_SIDE) else name


def whole_mesh(structure: str, n_vertices: int) -> BrainAxis:
    """Every vertex of one structure."""
    return BrainAxis((Structure(structure, np.arange(n_vertices), n_vertices),), gifti=True)


def read_maps(path: Path) -> tuple[Floats, BrainAxis | tuple[str, ...]]:
    """Read an image as (n_maps, n_columns), with its brain axis or its parcel names."""
    if is_cifti(path):
        image = cifti.open_cifti(path)
        return image.read(), image.columns
    return read_labels(path)[:2]


def read_axis(path: Path) -> BrainAxis | tuple[str, ...]:
    """Read only what an image's columns are."""
    if is_cifti(path):
        return cifti.open_cifti(path).columns
    return read_maps(path)[1] if is_surface(path) else volume_axis(open_nifti(path))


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


def volume_axis(image: SpatialImage, mask: Bools | None = None) -> BrainAxis:
    """An image's voxels, or those in a mask, in their order on disk: first axis fastest."""
    shape = tuple(map(int, image.shape[:3]))
    voxels = np.arange(int(np.prod(shape))).reshape(shape).ravel(order="F")
    if mask is not None:
        voxels = voxels[mask.ravel(order="F")]
    brain = BrainAxis((Structure(VOLUME, voxels),), shape, image.affine)
    if not isinstance(header := image.header, nib.Nifti1Header):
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
    parts = [read_labels(path)[:2] for path in paths]
    structures = tuple(brain.structures[0] for _, brain in parts)
    if len({s.name for s in structures}) < len(paths) or len({len(p[0]) for p in parts}) > 1:
        raise InputError(
            f"{paths[0]} and {paths[1]} are not two hemispheres with the same number of maps. "
            "Give one left and one right file for each subject."
        )
    return np.hstack([values for values, _ in parts]), BrainAxis(structures, gifti=True)


def read_labels(path: Path) -> tuple[Floats, BrainAxis, dict[int, str]]:
    """Read an image, or FreeSurfer's regions.

    Returns
    -------
    The (n_maps, n_columns) values, their brain axis, and the names that the file gives to keys.
    """
    if is_gifti(path):
        return _read_gifti(path)
    if is_cifti(path):
        image = cifti.open_cifti(path)
        if not isinstance(image.columns, BrainAxis):
            raise InputError(f"{path} has parcels and not a label per vertex. Give a dlabel file.")
        table = image.rows.label[0] if hasattr(image.rows, "label") else {}
        return image.read(), image.columns, {key: name for key, (name, _) in table.items()}
    if path.suffix.lower() == ".annot":
        with reading(path, "a FreeSurfer annotation"):
            keys, _, names = nib.freesurfer.read_annot(path)
            by_key = dict(enumerate(name.decode() for name in names))
        return keys[None], whole_mesh(structure_of(path), len(keys)), by_key
    if path.suffix.lower() == ".label":  # It lists the vertices of one region.
        with reading(path, "a FreeSurfer label"):
            vertices = np.atleast_1d(nib.freesurfer.read_label(path))
            if not 0 <= vertices.min() <= vertices.max() < MAX_FEATURES:
                raise ValueError("its points are not vertices of a surface")
        keys = np.minimum(np.bincount(vertices), 1)
        return keys[None], replace(whole_mesh(structure_of(path), len(keys)), open_ended=True), {}
    with reading(path, "a volume"):
        values, brain = maps_in(open_nifti(path))
    return values, whole_mesh(structure_of(path), len(brain)) if is_surface(path) else brain, {}


def read_mesh(path: Path) -> tuple[str, Surface]:
    """Read a GIFTI or FreeSurfer surface, with the structure that it is of."""
    with reading(path, "a surface"):
        if not is_gifti(path):
            points, triangles = nib.freesurfer.read_geometry(path)
            return structure_of(path), (points, triangles.astype(int))
        image = nib.GiftiImage.from_filename(path)
        points, triangles = image.agg_data(_GEOMETRY)
        if not (len(points) and len(triangles)):
            raise ValueError("it has no points and triangles")
    return structure_of(path, _stated(image)), (points, triangles)


def maps_in(image: object) -> tuple[Floats, BrainAxis]:
    """The (n_maps, n_columns) of a volume or of nilearn's `SurfaceImage`, with the brain axis."""
    if isinstance(image, SpatialImage):
        brain, values = volume_axis(image), np.asarray(image.dataobj)
        values = values.astype(values.dtype.newbyteorder("="), copy=False)
        return values.reshape(len(brain), -1, order="F").T, brain
    if not (hasattr(image, "mesh") and hasattr(image, "data")):
        raise InputError(f"A {type(image).__name__} is no NIfTI or surface image. Give one.")
    return maps_of_sides(image.data.parts)


def maps_of_sides(sides: Mapping[str, Floats]) -> tuple[Floats, BrainAxis]:
    """The same for the (n_vertices, n_maps) of `left` and of `right`."""
    parts = {NILEARN_SIDES[side]: np.asarray(part) for side, part in sides.items()}
    structures = tuple(Structure(name, np.arange(len(p)), len(p)) for name, p in parts.items())
    values = np.vstack([part.reshape(len(part), -1) for part in parts.values()]).T
    return values, BrainAxis(structures, gifti=True)


def _read_gifti(path: Path) -> tuple[Floats, BrainAxis, dict[int, str]]:
    with reading(path, "GIFTI maps"):
        image = nib.GiftiImage.from_filename(path)
        nodes = image.get_arrays_from_intent("node index")
        others = [*nodes, *(a for kind in _GEOMETRY for a in image.get_arrays_from_intent(kind))]
        arrays = [np.squeeze(array.data) for array in image.darrays if array not in others]
        if others and not arrays:
            raise InputError(f"{path} is a surface and holds no maps. Give it as {named('mesh')}.")
        values = np.column_stack(arrays).T
        if nodes:  # SUMA lists the vertices that it has values for.
            listed, vertices = values, nodes[0].data.ravel()
            values = np.full((len(listed), vertices.max() + 1), np.nan, dtype=np.float32)
            values[:, vertices] = listed
    names = {label.key: getattr(label, "label", "") for label in image.labeltable.labels}
    brain = whole_mesh(structure_of(path, _stated(image)), values.shape[1])
    return values, replace(brain, open_ended=bool(nodes)), names


def _stated(image: nib.GiftiImage) -> str:
    places = image.meta, *(array.meta for array in image.darrays)
    return next(filter(None, (meta.get("AnatomicalStructurePrimary") for meta in places)), "")


def _mark(path: Path) -> str:
    return next((mark for mark in _MARKS if re.search(mark, f"{path.name}.")), _MARKS[-1])
