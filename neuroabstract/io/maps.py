"""Writing maps of the brain, in the formats that the data came in."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import nibabel as nib
import numpy as np
from nibabel.cifti2 import ScalarAxis
from nibabel.gifti import GiftiDataArray, GiftiMetaData
from nibabel.spatialimages import HeaderDataError

from neuroabstract.core.arrays import Floats
from neuroabstract.core.brain import SIDES, BrainAxis
from neuroabstract.core.regions import Footprint, Surface
from neuroabstract.io.cifti import write_cifti


def write_maps(
    stem: Path, values: Floats, names: Sequence[str], footprint: Footprint, meta: Mapping[str, str]
) -> None:
    """Write (n_maps, n_regions) as NIfTI if the data were volumes, and otherwise as CIFTI.

    Data that came as a file per hemisphere also get GIFTI, and CIFTI of voxels alone NIfTI.
    """
    brain, regions, dense = footprint.brain, footprint.regions, footprint.paint(values)
    write_image(stem, dense, names, brain, meta)
    if brain.is_volume:
        return
    if not brain.meshes:
        as_volumes(dense, brain, meta["Description"]).to_filename(f"{stem}.nii.gz")
    for structure, span in brain.spans() if brain.gifti else ():
        whole = np.full((len(values), structure.n_vertices), np.nan, dtype=np.float32)
        whole[:, structure.indices] = dense[:, span]
        arrays = [GiftiDataArray(whole[m], meta={"Name": name}) for m, name in enumerate(names)]
        _write_gifti(f"{stem}.func.gii", structure.name, arrays, {**meta, **_on(structure.name)})
    if not footprint.dense and (drawn := [r for r, at in enumerate(regions.members) if len(at)]):
        parcels = tuple((regions.names[r], tuple(regions.members[r].tolist())) for r in drawn)
        path = Path(f"{stem}.pscalar.nii")
        write_cifti(path, values[:, drawn], ScalarAxis(names), brain, meta, parcels)


def write_image(
    stem: Path, values: Floats, names: Sequence[str], brain: BrainAxis, meta: Mapping[str, str]
) -> Path:
    """Write (n_maps, n_columns) as NIfTI for a volume or else as a dscalar. Return the path."""
    if brain.is_volume:
        as_volumes(values, brain, meta["Description"]).to_filename(path := Path(f"{stem}.nii.gz"))
    else:
        write_cifti(path := Path(f"{stem}.dscalar.nii"), values, ScalarAxis(names), brain, meta)
    return path


def write_mesh(stem: Path, structure: str, surface: Surface, meta: Mapping[str, str]) -> Path:
    """Write a surface as GIFTI. Return the path."""
    points = GiftiDataArray(np.asarray(surface[0], np.float32), "pointset", meta=_on(structure))
    triangles = GiftiDataArray(np.asarray(surface[1], np.int32), "triangle")
    return _write_gifti(f"{stem}.surf.gii", structure, [points, triangles], meta)


def as_volumes(values: Floats, brain: BrainAxis, description: str = "") -> nib.Nifti1Image:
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


def _write_gifti(
    name: str, structure: str, arrays: list[GiftiDataArray], meta: Mapping[str, str]
) -> Path:
    """The side goes into the name: `ps_regions` becomes `ps_hemi-L_regions`."""
    side = f"hemi-{SIDES[structure]}" if structure in SIDES else structure.title().replace("_", "")
    path = Path(name).with_name(Path(name).name.replace("_", f"_{side}_", 1))
    nib.GiftiImage(darrays=arrays, meta=GiftiMetaData(meta)).to_filename(path)
    return path


def _on(structure: str) -> dict[str, str]:
    return {"AnatomicalStructurePrimary": structure.title().replace("_", "")}
