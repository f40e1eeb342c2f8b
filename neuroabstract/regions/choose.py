"""From whatever the user gave as regions to a region set."""

import os
from pathlib import Path
from typing import Any

from neuroabstract.core.errors import InputError, listed
from neuroabstract.core.patterns import Features
from neuroabstract.core.regions import Regions
from neuroabstract.io import hcp, images
from neuroabstract.regions import searchlight
from neuroabstract.regions.atlas import ByPosition, Everything, RegionSet
from neuroabstract.regions.builtin import builtin_atlas, definitions
from neuroabstract.regions.files import label_atlas, read_region_set


def region_set(regions: Any) -> RegionSet:
    """Take a built-in name, a path, `Regions`, or a label per feature."""
    if isinstance(regions, Regions):
        return ByPosition(name="the given regions", regions=regions)
    if hasattr(regions, "affine"):
        return label_atlas("the label image", *images.volume_maps(regions), {})
    if not isinstance(regions, str | os.PathLike):
        given = Regions.from_labels(regions)
        return ByPosition(name="`regions`", regions=given, n_features=len(regions))
    name = regions.casefold() if isinstance(regions, str) else None
    if name == "all":
        return Everything()
    if name and name.partition(":")[0] == searchlight.NAME:
        return searchlight.Searchlight.from_name(name)
    if name in definitions():
        return builtin_atlas(name)
    if not os.path.lexists(regions):
        raise InputError(
            f"{regions} is neither a file nor a built-in region set "
            f"({listed([*definitions(), 'all', searchlight.NAME])}). Check the name."
        )
    return read_region_set(Path(regions))


def default_region_set(features: Features) -> RegionSet:
    """`glasser` for dense data on its mesh, and `all` for anything else."""
    return builtin_atlas("glasser") if hcp.on_fslr(features) else Everything()
