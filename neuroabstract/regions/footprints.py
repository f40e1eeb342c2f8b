"""Keeping the places of a result's regions with it, so that it can be drawn again."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from neuroabstract.core.patterns import SENSORS
from neuroabstract.core.regions import Footprint, Regions, group_columns
from neuroabstract.io import hcp, images
from neuroabstract.io.maps import write_image, write_mesh
from neuroabstract.io.record import image_metadata
from neuroabstract.regions import searchlight
from neuroabstract.regions.builtin import builtin_atlas, definitions
from neuroabstract.regions.meshes import default_mesh


def write_footprint(footprint: Footprint, entry: dict[str, Any], stem: Path) -> dict[str, Any]:
    """Write any mesh, and a map of region numbers unless they are built in. Return the entry."""
    entry = entry | ({"gifti": True} if footprint.brain.gifti else {})
    for structure, surface in footprint.surfaces.items():
        path = write_mesh(stem, structure, surface, image_metadata("A mesh", simulated=False))
        entry["surfaces"] = entry.get("surfaces", {}) | {structure: path.name}
    if entry["name"] == "all" or _is_whole_builtin(footprint, entry["name"]):
        return entry
    names = footprint.regions.names
    meta = image_metadata("The number of each region, from 1", simulated=False)
    numbers = footprint.paint(np.arange(1.0, len(names) + 1)[None])
    path = write_image(stem, numbers, ["region"], footprint.brain, meta)
    return entry | {"map": path.name, "regions": list(names), "dense": footprint.dense}


def _is_whole_builtin(footprint: Footprint, name: str) -> bool:
    n_drawn = sum(map(len, footprint.regions.members))
    return name in definitions() and n_drawn == (builtin_atlas(name).codes >= 0).sum()


def read_footprint(entry: dict[str, Any], folder: Path) -> Footprint | None:
    """Where the regions of a record's `region_set` lie, if that is known."""
    files = entry.get("surfaces", {})
    shown = {name: images.read_mesh(folder / Path(file).name)[1] for name, file in files.items()}
    is_searchlight = entry["name"].partition(":")[0] == searchlight.NAME and SENSORS not in entry
    if "map" in entry:
        maps, brain, _ = images.read_labels(folder / Path(entry["map"]).name)
        names, codes = entry["regions"], np.nan_to_num(maps[0]).astype(int) - 1
        members = group_columns(codes, len(names))
        centres = np.array([columns[0] if len(columns) else -1 for columns in members])
        regions = Regions(names, members, centres=centres if entry.get("dense") else None)
        if is_searchlight:
            from neuroabstract.regions.neighbours import adjacency

            meshes = shown or (default_mesh(brain).measured if hcp.on_fslr(brain) else {})
            regions = replace(regions, neighbours=adjacency(brain, meshes, centres))
    elif is_searchlight:
        brain = hcp.cortex()
        regions = searchlight.Searchlight(name="", size=1).join(brain, len(brain)).regions
    elif entry["name"] in definitions():
        brain, regions = hcp.cortex(), builtin_atlas(entry["name"]).footprint.regions
    else:
        return None
    return Footprint(replace(brain, gifti=entry.get("gifti", False)), regions, shown)
