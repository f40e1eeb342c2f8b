"""The pattern store: one HDF5 file per subject. `docs/files.md` describes the format."""

import io
import json
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, BinaryIO

import h5py
import numpy as np
import pandas as pd

from neuroabstract.core.arrays import Floats
from neuroabstract.core.brain import BrainAxis, Structure
from neuroabstract.core.errors import InputError
from neuroabstract.core.patterns import Patterns, Subject
from neuroabstract.io.files import reading

FORMAT = "neuroabstract-patterns"
FORMAT_VERSION = 1
SUFFIX = "_patterns.h5"


class _DeferringFile:
    """A file that reports a failed write only on closing, and goes on in memory until then.

    HDF5 crashes the process if a write fails, or if it cannot read back what it wrote.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._error: OSError | None = None
        self._file: BinaryIO = path.open("w+b", buffering=0)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._file, name)

    def write(self, data: Any) -> None:
        rest = memoryview(data)
        while rest:
            rest = rest[self._attempt("write", rest) :]

    def truncate(self, size: int) -> None:
        self._attempt("truncate", size)

    def close(self) -> None:
        self._file.close()
        if self._error:
            raise self._error

    def _attempt(self, method: str, argument: Any) -> int:
        try:
            return getattr(self._file, method)(argument)
        except OSError as error:
            with self._file as disk:
                self._error, self._file = error, io.BytesIO(self._path.read_bytes())
                self._file.seek(disk.tell())
            return 0


def store_name(subject: str, task: str) -> str:
    """The file name of a subject's store."""
    return f"sub-{subject}_task-{task}{SUFFIX}"


def write_store(
    path: Path,
    *,
    subject: str,
    factors: Sequence[str],
    observations: pd.DataFrame,
    betas: Iterable[tuple[BrainAxis, Floats]],
    provenance: dict[str, Any],
) -> None:
    """Write a store. `betas` yields the brain axis with consecutive rows, one run at a time.

    `provenance` is written last, so whatever makes the betas can still add to it.
    """
    with closing(_DeferringFile(path)) as disk, h5py.File(disk, "w") as file:
        start = 0
        for brain, rows in betas:
            dataset = file.require_dataset("betas", (len(observations), len(brain)), np.float32)
            dataset[start : start + len(rows)] = rows
            start += len(rows)
        cells = observations.astype(object).fillna("").to_numpy()
        text = h5py.string_dtype()
        file.create_dataset("observations", data=cells.astype(str).astype(object), dtype=text)
        file.create_dataset("columns", data=list(observations.columns), dtype=text)
        group = file.create_group("brain", track_order=True)
        for structure in brain.structures:
            group[structure.name] = structure.indices.astype(np.int32)
            group[structure.name].attrs["n_vertices"] = structure.n_vertices
        if brain.shape is not None:
            group.attrs.update(shape=brain.shape, affine=brain.affine)
        file["provenance"] = json.dumps(provenance, default=str)
        file.attrs.update(format=FORMAT, format_version=FORMAT_VERSION, subject=subject)
        file.attrs["factors"] = list(factors)


def open_store(path: Path) -> Subject:
    """Read everything but the betas, which are read when the subject is loaded."""
    with reading(path, "a pattern store"), h5py.File(path, locking=False) as file:
        if file.attrs.get("format") != FORMAT:
            raise InputError(f"{path} was not written by run-glm. Give its output folder.")
        if file.attrs["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{path} has format version {file.attrs['format_version']}, and this release "
                f"reads up to {FORMAT_VERSION}. Upgrade neuroabstract."
            )
        cells = file["observations"].asstr()[()]
        cells[cells == ""] = None
        conditions = pd.DataFrame(cells, columns=list(file["columns"].asstr()), dtype=object)
        subject, factors = file.attrs["subject"], tuple(file.attrs["factors"])
        provenance = json.loads(file["provenance"][()])

    def load() -> Patterns:
        with reading(path, "a pattern store"), h5py.File(path, locking=False) as file:
            brain = _read_brain(file["brain"])
            return Patterns(file["betas"][()], conditions, features=brain, subject=subject)

    return Subject(subject, str(path), conditions, load, factors, provenance)


def _read_brain(group: Any) -> BrainAxis:
    structures = tuple(
        Structure(name, indices[()].astype(np.intp), int(indices.attrs["n_vertices"]))
        for name, indices in group.items()
    )
    if "shape" not in group.attrs:
        return BrainAxis(structures)
    return BrainAxis(structures, tuple(group.attrs["shape"].tolist()), group.attrs["affine"])
