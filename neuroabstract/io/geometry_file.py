"""The geometry's file format: one HDF5 file per subject. `docs/files.md` describes it."""

import json
import uuid
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import quote

import h5py
import numpy as np
import pandas as pd
from scipy import sparse

from neuroabstract.core.arrays import Floats
from neuroabstract.core.axes import Axis
from neuroabstract.core.errors import InputError
from neuroabstract.core.patterns import Subject
from neuroabstract.core.regions import Footprint, Places, Regions, stretches
from neuroabstract.core.version import VERSION
from neuroabstract.geometry.block import Coverage
from neuroabstract.geometry.subject import SubjectGeometry
from neuroabstract.io.hdf5 import Format, read_brain, write_brain

FORMAT = Format("neuroabstract-geometry", 1, "a geometry", "the command geometry")
SUFFIX = "_geometry.h5"

_ABOUT = ("levels", "observations", "settings", "provenance")
_OF_MAPS = ("space_code", "units", "gifti")


@dataclass(frozen=True, eq=False)
class Entry:
    """One subject's geometry, with all that an analysis needs to know of how it came about.

    Attributes
    ----------
    name, origin
        The subject, and the file that it was read from, if any.
    levels
        Each factor's levels in order, as all subjects who were read together have them.
    observations
        For each one that was used: its levels, and any `session`, `run` and `onset`.
    settings, provenance
        The options of reading, and what the input said of itself.
    identity
        What a copy of the file shares with it.
    """

    name: str
    origin: str
    levels: Mapping[str, list[Any]]
    observations: Mapping[str, list[Any]]
    settings: Mapping[str, Any]
    provenance: Mapping[str, Any]
    geometry: SubjectGeometry
    places: Places
    identity: str

    @cached_property
    def subject(self) -> Subject:
        """The design, with no patterns."""
        table = pd.DataFrame(self.observations)
        ordered = {f: pd.Categorical(table[f], levels) for f, levels in self.levels.items()}
        table, about = table.assign(**ordered), {**self.provenance}
        return Subject(self.name, self.origin, table, provenance=about, table_origin=self.origin)


def file_name(subject: str) -> str:
    """The name of a subject's file."""
    return f"sub-{quote(subject.removeprefix('sub-'), safe='')}{SUFFIX}"


def new_identity() -> str:
    """For an entry that has just been computed."""
    return uuid.uuid4().hex


def is_geometry(path: Path) -> bool:
    """Whether a file is named as a geometry or says that it is one."""
    if path.name.endswith(SUFFIX) or not (path.suffix == ".h5" and h5py.is_hdf5(path)):
        return path.name.endswith(SUFFIX)
    with suppress(OSError), h5py.File(path, locking=False) as file:
        return file.attrs.get("format") == FORMAT.name
    return False


def write_entry(path: Path, entry: Entry) -> None:
    """Write one subject's file."""
    geometry, places = entry.geometry, entry.places
    regions = {
        "keys": places.regions.keys.to_dict("list"),
        "times": None if places.times is None else places.times.tolist(),
        "about": dict(places.about),
        "neighbours_in_words": places.neighbours_in_words,
        "warnings": places.warnings,
    }
    with FORMAT.create(path) as file:
        file.attrs.update(subject=entry.name, written_by=VERSION, n_free=geometry.n_free)
        file.attrs["identity"] = entry.identity
        file["about"] = json.dumps({key: getattr(entry, key) for key in _ABOUT}, default=_plain)
        file["regions"] = json.dumps(regions, default=_plain)
        file.create_group("matrices").update(geometry.matrices)
        file.create_group("of_row").update(geometry.of_row)
        file["n_features"] = geometry.n_features
        file["n_expected"], file["sizes"] = geometry.coverage.n_expected, geometry.coverage.sizes
        if places.regions.neighbours is not None:
            file["neighbours"] = np.array(places.regions.neighbours.nonzero(), np.int32)
        if places.footprint:
            _write_footprint(file.create_group("footprint"), places.footprint)


def read_entry(path: Path, like: Entry | None = None) -> Entry:
    """Read all but the matrices, which are read when they are used.

    The subject of a file that was renamed takes the new name. Places that are just those of `like`
    are shared with it.
    """
    with FORMAT.open(path) as file:
        about, name = json.loads(file["about"][()]), file.attrs["subject"]
        if path.name != file_name(name):
            name = path.name.removesuffix(SUFFIX).removesuffix(".h5").removeprefix("sub-")
        of_row = {key: rows[()] for key, rows in file["of_row"].items()}
        names, coverage = (
            tuple(file["matrices"]),
            Coverage(file["n_expected"][()], file["sizes"][()]),
        )
        counts = file["n_features"][()], coverage, float(file.attrs["n_free"])
        identity, places = file.attrs["identity"], _read_places(file, like.places if like else None)
    geometry = SubjectGeometry(_Matrices(path.absolute(), identity, names), of_row, *counts)
    return Entry(name, str(path), geometry=geometry, places=places, identity=identity, **about)


@dataclass(frozen=True)
class _Matrices(Mapping[str, Floats]):
    path: Path
    identity: str
    names: tuple[str, ...]

    def __getitem__(self, name: str) -> Floats:
        with FORMAT.open(self.path) as file:
            if file.attrs["identity"] != self.identity:
                raise InputError(f"{self.path} was replaced after it was opened. Open it again.")
            stored = file["matrices"][name]
            if (start := stored.id.get_offset()) is None:  # Another program has compressed it.
                return stored[()]
            return np.asarray(np.memmap(self.path, stored.dtype, "r", start, stored.shape))

    def __contains__(self, name: object) -> bool:
        return name in self.names

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)


def _read_places(file: h5py.File, like: Places | None) -> Places:
    about = json.loads(file["regions"][()])
    keys, times = pd.DataFrame(about.pop("keys")), about.pop("times")
    about |= {"times": times and np.array(times), "warnings": tuple(about["warnings"])}
    n_columns = file["footprint"].attrs["n_columns"] if "footprint" in file else 0
    if (
        like
        and like.regions.keys.equals(keys)
        and n_columns <= len(like.footprint.brain if like.footprint else ())
    ):
        footprint = like.footprint
        if footprint and n_columns and not footprint.dense:
            footprint = footprint.merged(_read_footprint(file["footprint"], like.regions))
        return replace(like, footprint=footprint, **about)
    neighbours = None
    if "neighbours" in file:
        pairs = file["neighbours"][()]
        neighbours = sparse.csr_array(
            (np.ones(pairs.shape[1], bool), tuple(pairs)), 2 * keys.shape[:1]
        )
    axis = Axis(keys, neighbours)
    return Places(
        axis, footprint=_read_footprint(file["footprint"], axis) if n_columns else None, **about
    )


def _write_footprint(group: h5py.Group, footprint: Footprint) -> None:
    regions = footprint.regions
    write_brain(group, footprint.brain)
    group.attrs.update({key: getattr(footprint.brain, key) for key in _OF_MAPS})
    group.attrs["n_columns"], members = len(footprint.brain), regions.members
    if regions.centres is not None:  # Such a region is drawn at its centre alone.
        group["centres"], members = regions.centres, [c[c >= 0] for c in regions.centres[:, None]]
    group["members"] = np.concatenate(members).astype(np.int32)
    group["bounds"] = np.cumsum([0, *map(len, members)])
    for structure, (points, triangles) in footprint.surfaces.items():
        group.create_group(f"surfaces/{structure}").update(points=points, triangles=triangles)


def _read_footprint(group: h5py.Group, axis: Axis) -> Footprint:
    brain = replace(
        read_brain(group), **{key: np.asarray(group.attrs[key]).item() for key in _OF_MAPS}
    )
    members = stretches(group["members"][()].astype(np.intp), group["bounds"][()])
    centres = group["centres"][()] if "centres" in group else None
    regions = Regions(
        axis.keys["region"].tolist(), members, centres=centres, neighbours=axis.neighbours
    )
    surfaces = {
        name: (mesh["points"][()], mesh["triangles"][()])
        for name, mesh in group.get("surfaces", {}).items()
    }
    return Footprint(brain, regions, surfaces)


def _plain(value: object) -> object:
    return value.item() if isinstance(value, np.generic) else str(value)
