"""From whatever the user gave as regions to a region set."""

import os
from pathlib import Path
from typing import Any

from neuroabstract.core.brain import BrainAxis
from neuroabstract.core.errors import InputError, listed
from neuroabstract.core.patterns import Features
from neuroabstract.core.regions import Regions
from neuroabstract.io import hcp
from neuroabstract.regions.atlas import ByPosition, Everything, RegionSet
from neuroabstract.regions.builtin import builtin_atlas, definitions
from neuroabstract.regions.files import read_region_set


def region_set(regions: Any) -> RegionSet:
    """Take a built-in name, a path, `Regions`, or a label per feature."""
    if isinstance(regions, Regions):
        return ByPosition(name="the given regions", regions=regions)
    if not isinstance(regions, str | os.PathLike):
        given = Regions.from_labels(regions)
        return ByPosition(name="`regions`", regions=given, n_features=len(regions))
    name = regions.casefold() if isinstance(regions, str) else None
    if name == "all":
        return Everything()
    if name in definitions():
        return builtin_atlas(name)
    if not os.path.lexists(regions):
        raise InputError(
            f"{regions} is neither a file nor a built-in region set "
            f"({listed([*definitions(), 'all'])}). Check the name."
        )
    return read_region_set(Path(regions))


def default_region_set(features: Features) -> RegionSet:
    """`glasser` for dense data on its mesh, and `all` for anything else."""
    return builtin_atlas("glasser") if on_fslr(features) else Everything()


def on_fslr(features: Features) -> bool:
    """Whether the data have cortex on the 32k fsLR mesh."""
    if not isinstance(features, BrainAxis):
        return False
    return any(features.meshes.get(side) == hcp.N_VERTICES for side in hcp.cortex().meshes)
