"""CIFTI-2 files. Axes are always read from, and built anew for, the file in hand."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from xml.etree import ElementTree

import nibabel as nib
import numpy as np
from nibabel import cifti2
from nibabel.arrayproxy import ArrayProxy
from nibabel.volumeutils import apply_read_scaling

from neuroabstract.core.arrays import Floats
from neuroabstract.core.brain import BrainAxis, Structure
from neuroabstract.core.errors import InputError
from neuroabstract.io.files import reading

SUFFIXES = (".dscalar.nii", ".dtseries.nii", ".dlabel.nii", ".pscalar.nii", ".ptseries.nii")

_PREFIX = "CIFTI_STRUCTURE_"
_SURFACE = "CIFTI_MODEL_TYPE_SURFACE"

Parcels = tuple[tuple[str, tuple[int, ...]], ...]
"""The name of each parcel, with its columns of a brain axis."""


@dataclass(frozen=True, eq=False)
class Cifti:
    """An opened file whose values are still on disk.

    Attributes
    ----------
    rows
        nibabel's axis of maps, labels or time.
    columns
        The brain axis, or the names of parcels.
    """

    path: Path
    rows: cifti2.Axis
    columns: BrainAxis | tuple[str, ...]
    proxy: ArrayProxy

    def read(self, columns: slice = slice(None)) -> Floats:
        """Read (n_rows, n_columns), for all columns or some."""
        # Columns are contiguous on disk. nibabel's general slicing would cost more than the read.
        proxy, n_rows = self.proxy, len(self.rows)
        start, stop, _ = columns.indices(len(self.columns))
        offset = proxy.offset + start * n_rows * proxy.dtype.itemsize
        with reading(self.path, "CIFTI"):
            stored = np.fromfile(self.path, proxy.dtype, (stop - start) * n_rows, offset=offset)
            return apply_read_scaling(stored.reshape(-1, n_rows).T, proxy.slope, proxy.inter)


def open_cifti(path: Path) -> Cifti:
    """Read a file's axes, and check that all of its values are there.

    The header is read as plain NIfTI-2 and unchecked, because nibabel 5.5 refuses CIFTI files whose
    `pixdim` is zero, and many from the HCP are.
    """
    with reading(path, "CIFTI"), path.open("rb") as file:
        header = nib.Nifti2Header.from_fileobj(file, check=False)
        xml = [e.content for e in header.extensions if e.get_code() == 32]  # That of CIFTI.
        if not xml:
            raise ValueError("it has no CIFTI header")
        if any(f'<CIFTI Version="{v}"'.encode() in xml[0][:500] for v in ("1", "1.0")):
            raise InputError(
                f"{path} is CIFTI version 1. Convert it with: "
                "wb_command -file-convert -cifti-version-convert OLD_FILE 2 NEW_FILE"
            )
        rows, columns = _parse(xml[0])
        proxy = ArrayProxy(path, header).reshape((len(rows), len(columns)))
    needed = proxy.offset + len(rows) * len(columns) * proxy.dtype.itemsize
    if path.stat().st_size < needed:
        raise InputError(
            f"{path} is cut short: {path.stat().st_size:,} of {needed:,} bytes. Copy it again."
        )
    return Cifti(path, rows, columns, proxy)


@lru_cache(maxsize=4)
def _parse(xml: bytes) -> tuple[cifti2.Axis, BrainAxis | tuple[str, ...]]:
    """Parsing takes longer than reading a run, and the runs of a study share one header."""
    tree, listed = ElementTree.fromstring(xml.rstrip(b"\0")), {}
    # nibabel would check the vertices and voxels one by one, so they are taken out first.
    for element in tree.iterfind(".//*[@AppliesToMatrixDimension='1']/BrainModel"):
        listed[int(element.attrib["IndexOffset"])] = "".join(element.itertext()).split()
        del element[:]
    header = cifti2.Cifti2Extension.from_bytes(ElementTree.tostring(tree)).get_object()
    mapping = header.matrix.get_index_map(1)
    if mapping.indices_map_to_data_type == "CIFTI_INDEX_TYPE_PARCELS":
        return header.get_axis(0), tuple(parcel.name for parcel in mapping.parcels)
    shape = affine = None
    if any(model.model_type != _SURFACE for model in mapping.brain_models):
        shape = tuple(mapping.volume.volume_dimensions)
        affine = np.array(mapping.volume.transformation_matrix_voxel_indices_ijk_to_xyz.matrix)
    structures = []
    for model in sorted(mapping.brain_models, key=lambda model: model.index_offset):
        name = model.brain_structure.removeprefix(_PREFIX)
        given = listed.get(model.index_offset) or model.vertex_indices or model.voxel_indices_ijk
        indices, n_vertices = np.array(given, int), model.surface_number_of_vertices
        if model.model_type != _SURFACE:
            flat = np.ravel_multi_index(tuple(indices.reshape(-1, 3).T), shape or ())
            indices, n_vertices = np.asarray(flat), 0
        structures.append(Structure(name, indices, n_vertices))
    if not structures:
        raise ValueError("its columns are neither vertices nor parcels")
    return header.get_axis(0), BrainAxis(tuple(structures), shape, affine)


def write_cifti(
    path: Path,
    values: Floats,
    rows: cifti2.ScalarAxis | cifti2.SeriesAxis,
    brain: BrainAxis,
    meta: Mapping[str, str],
    parcels: Parcels = (),
) -> None:
    """Write (n_rows, n_columns) as a dscalar or dtseries, or (n_rows, n_parcels) as a pscalar."""
    intent = "ConnDenseSeries" if isinstance(rows, cifti2.SeriesAxis) else "ConnDenseScalar"
    intent, columns = "ConnParcelScalr" if parcels else intent, _columns_xml(brain, parcels)
    # `Cifti2Image` would check each column's axis entry and then write column by column, which
    # takes over a second for a file that can be written in a tenth.
    matrix = cifti2.Cifti2Matrix()
    matrix.metadata = cifti2.Cifti2MetaData(meta)
    matrix.append(rows.to_mapping(0))
    xml = cifti2.Cifti2Header(matrix).to_xml().replace(b"</Matrix>", columns + b"</Matrix>")
    header = nib.Nifti2Header()
    header.set_data_shape((1, 1, 1, 1, *values.shape))
    header.set_data_dtype(np.float32)
    header.set_intent(intent, name=intent)
    header.extensions.append(cifti2.Cifti2Extension.from_bytes(xml))
    with path.open("wb") as file:
        header.write_to(file)
        file.write(np.ascontiguousarray(values.T, dtype=np.float32).data)


@lru_cache(maxsize=2)
def _columns_xml(brain: BrainAxis, parcels: Parcels) -> bytes:
    """The header's list of columns. It takes longer than the rest, and a result's maps share it."""
    dense = _dense_axis(brain)
    if not parcels:
        return dense.to_mapping(1).to_xml()
    # As `ParcelsAxis.from_brain_models`, which would check each vertex's structure again.
    voxels, vertices = [], []
    for own in (np.sort(columns) for _, columns in parcels):
        voxels.append(dense.voxel[own[dense.vertex[own] < 0]])
        sides = {side: dense.vertex[own[dense.name[own] == side]] for side in dense.nvertices}
        vertices.append({side: some for side, some in sides.items() if len(some)})
    affine, shape = (dense.affine, dense.volume_shape) if any(map(len, voxels)) else (None, None)
    meshes = {side: dense.nvertices[side] for sides in vertices for side in sides}
    axis = cifti2.ParcelsAxis([*dict(parcels)], voxels, vertices, affine, shape, meshes)
    return axis.to_mapping(1).to_xml()


@lru_cache(maxsize=1)
def _dense_axis(brain: BrainAxis) -> cifti2.BrainModelAxis:
    vertex = np.concatenate([s.indices for s in brain.structures])
    voxel, is_voxel = np.full((len(brain), 3), -1), brain.is_voxel
    if brain.shape:
        vertex[is_voxel], voxel[is_voxel] = -1, brain.voxel_indices()
    names = np.concatenate([np.full(len(s.indices), _PREFIX + s.name) for s in brain.structures])
    return cifti2.BrainModelAxis(names, voxel, vertex, brain.affine, brain.shape, brain.meshes)
