"""Region statistics as brain maps."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from neuroabstract.core.arrays import Floats
from neuroabstract.core.brain import VOLUME
from neuroabstract.core.regions import Footprint
from neuroabstract.io.cifti import write_dscalar, write_pscalar
from neuroabstract.io.images import write_volumes


def write_maps(
    folder: Path,
    stem: str,
    values: Floats,
    names: Sequence[str],
    footprint: Footprint,
    meta: Mapping[str, str],
) -> None:
    """Write (n_maps, n_regions) as dscalar and pscalar, or as NIfTI if the data were volumes."""
    brain, regions = footprint.brain, footprint.regions
    write_dense(folder / stem, values, names, footprint, meta)
    if footprint.dense or brain.structures[0].name == VOLUME:
        return
    drawn = [r for r, columns in enumerate(regions.members) if len(columns)]
    parcels = {regions.names[r]: regions.members[r] for r in drawn}
    write_pscalar(folder / f"{stem}.pscalar.nii", values[:, drawn], names, brain, parcels, meta)


def write_dense(
    stem: Path, values: Floats, names: Sequence[str], footprint: Footprint, meta: Mapping[str, str]
) -> Path:
    """Write the dscalar or the NIfTI file alone, and return its path."""
    brain, dense = footprint.brain, footprint.paint(values)
    if brain.structures[0].name == VOLUME:
        write_volumes(path := stem.with_suffix(".nii.gz"), dense, brain, meta["Description"])
    else:
        write_dscalar(path := stem.with_suffix(".dscalar.nii"), dense, names, brain, meta)
    return path
