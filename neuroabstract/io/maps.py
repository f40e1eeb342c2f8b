"""Region statistics as brain maps."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from neuroabstract.core.arrays import Floats
from neuroabstract.core.brain import SIDES, BrainAxis
from neuroabstract.core.regions import Footprint
from neuroabstract.io.cifti import write_scalars
from neuroabstract.io.images import as_volumes
from neuroabstract.io.surfaces import write_gifti


def write_maps(
    folder: Path,
    stem: str,
    values: Floats,
    names: Sequence[str],
    footprint: Footprint,
    meta: Mapping[str, str],
) -> None:
    """Write (n_maps, n_regions) as NIfTI if the data were volumes, and otherwise as CIFTI.

    Data that came as a file per hemisphere also get GIFTI, and CIFTI of voxels alone NIfTI.
    """
    brain, regions, dense = footprint.brain, footprint.regions, footprint.paint(values)
    write_image(folder / stem, dense, names, brain, meta)
    if brain.is_volume:
        return
    if not brain.meshes:
        as_volumes(dense, brain, meta["Description"]).to_filename(folder / f"{stem}.nii.gz")
    for structure, span in brain.spans() if brain.gifti else ():
        path = folder / f"{with_side(stem, structure.name)}.func.gii"
        write_gifti(path, dense[:, span], names, structure, meta)
    if not footprint.dense and (drawn := [r for r, at in enumerate(regions.members) if len(at)]):
        parcels = tuple((regions.names[r], tuple(regions.members[r].tolist())) for r in drawn)
        write_scalars(folder / f"{stem}.pscalar.nii", values[:, drawn], names, brain, meta, parcels)


def write_image(
    stem: Path, values: Floats, names: Sequence[str], brain: BrainAxis, meta: Mapping[str, str]
) -> Path:
    """Write (n_maps, n_columns) as NIfTI for a volume or else as a dscalar. Return the path."""
    if brain.is_volume:
        as_volumes(values, brain, meta["Description"]).to_filename(path := Path(f"{stem}.nii.gz"))
    else:
        write_scalars(path := Path(f"{stem}.dscalar.nii"), values, names, brain, meta)
    return path


def with_side(stem: str, structure: str) -> str:
    """`ps_regions` becomes `ps_hemi-L_regions`."""
    first, _, rest = stem.partition("_")
    side = f"hemi-{SIDES[structure]}" if structure in SIDES else structure.title().replace("_", "")
    return f"{first}_{side}_{rest}"
