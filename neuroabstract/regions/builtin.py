"""The region sets defined in `atlases/region_sets.toml`."""

import tomllib
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np

from neuroabstract.io import hcp
from neuroabstract.regions.atlas import Atlas


@cache
def definitions() -> dict[str, dict[str, Any]]:
    """Each built-in atlas's entry, by name."""
    text = files("neuroabstract.atlases").joinpath("region_sets.toml").read_text(encoding="utf-8")
    return tomllib.loads(text)


@cache
def builtin_atlas(name: str) -> Atlas:
    """Build `glasser`, `cabnp` or `systems`."""
    entry = definitions()[name]
    keys, key_names = hcp.labels(entry["labels"])
    regions = entry.get("regions") or {key_names[key]: [key] for key in np.unique(keys)}
    code_of_key = np.full(len(key_names), -1)
    for code, members in enumerate(regions.values()):
        code_of_key[members] = code
    codes = code_of_key[keys]
    parcel_keys, parcel_names = hcp.labels(definitions()["glasser"]["labels"])
    parcels, a_vertex = np.unique(parcel_keys, return_index=True)
    return Atlas(
        name=name,
        about={field: entry[field] for field in ("description", "source", "citation", "terms")},
        names=tuple(regions),
        of_name={parcel_names[p]: int(codes[v]) for p, v in zip(parcels, a_vertex, strict=True)},
        brain=hcp.cortex(),
        codes=codes,
    )
