"""What is built in: the region sets of `atlases/region_sets.toml`, and gradients over parcels."""

import os
import tomllib
from functools import cache
from importlib.resources import as_file, files
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neuroabstract.core.arrays import Floats, mean_of_scores
from neuroabstract.core.errors import InputError, check_count, errors_in, listed, named
from neuroabstract.core.options import PathLike
from neuroabstract.core.patterns import Features
from neuroabstract.io import hcp, images
from neuroabstract.io.tables import numbers, read_table, require_columns
from neuroabstract.regions.atlas import Atlas, parcel_key

GRADIENTS = ("visual-motor", "principal")

_LEAST_PARCELS = 10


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
        parcels=None if name == "glasser" else builtin_atlas("glasser"),
    )


@cache
def parcels() -> pd.DataFrame:
    """By `parcel_key`: the `system`, and the centre on the unit sphere as `x`, `y` and `z`."""
    glasser, systems = builtin_atlas("glasser"), builtin_atlas("systems")
    points = np.vstack([hcp.mesh(s.name, "sphere")[0][s.indices] for s in hcp.cortex().structures])
    table = pd.DataFrame(points, columns=list("xyz"), dtype=float).groupby(glasser.codes).mean()
    table = table.div(np.linalg.norm(table, axis=1), axis=0)
    table["system"] = [systems.names[systems.of_name[name]] for name in glasser.names]
    return table.set_axis(list(map(parcel_key, glasser.names)))


def systems_of_networks() -> dict[str, str]:
    """The system of each region of `cabnp`, and of `systems` itself."""
    cabnp, systems = builtin_atlas("cabnp"), builtin_atlas("systems")
    return {
        atlas.names[atlas.of_name[parcel]]: systems.names[systems.of_name[parcel]]
        for atlas in (cabnp, systems)
        for parcel in builtin_atlas("glasser").names
    }


def is_builtin(given: PathLike) -> bool:
    """Whether this names one of `GRADIENTS`. A `Path` is always a file, whatever its name."""
    return isinstance(given, str) and given.casefold() in GRADIENTS


def read_gradient(given: PathLike, number: int | None) -> "pd.Series[float]":
    """The mean in each of `parcels`, of a built-in gradient, an image's map or a table."""
    if is_builtin(given):
        with as_file(files("neuroabstract.atlases") / "gradients.tsv") as path:
            maps, features = _read_table(path, str(given).casefold())
    elif not os.path.lexists(given):
        raise InputError(
            f"{given} is neither a file nor a built-in gradient ({listed(GRADIENTS)})."
        )
    elif images.is_image(Path(given)):
        maps, features = images.read_maps(Path(given))
    else:
        maps, features = _read_table(Path(given), "gradient")
    with errors_in(given):
        if number is None and len(maps) > 1:
            raise InputError(f"It has {len(maps)} maps. Choose one with {named('gradient_map')}.")
        check_count("gradient_map", number := 1 if number is None else number, 1, len(maps))
        values = np.where(np.isfinite(maps[number - 1]), maps[number - 1], np.nan).astype(float)
        members = builtin_atlas("glasser").join(features, len(values)).regions.members
        means = pd.Series([mean_of_scores(values[at]) for at in members], parcels().index, float)
        if means.nunique() < _LEAST_PARCELS:
            raise InputError(
                f"It has {means.nunique()} distinct values in the Glasser parcels. "
                f"Give a continuous map of at least {_LEAST_PARCELS}."
            )
    return means


def _read_table(path: Path, column: str) -> tuple[Floats, Features]:
    table = read_table(path, ["region", column])
    require_columns(table, ["region", column], path)
    names, keys = table["region"], table["region"].map(parcel_key)
    if len(wrong := names[keys.duplicated() | ~keys.isin(parcels().index)]):
        raise InputError(
            f"{path}, line {wrong.index[0]}: '{wrong.iloc[0]}' is not a Glasser parcel, or is "
            "there twice. List each once, named as L_V1 and R_V1 are."
        )
    return numbers(table[[column]], path).T, tuple(names)
