"""What our HDF5 files share: their format and version, safe writing, and the brain axis."""

import io
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import h5py
import numpy as np

from neuroabstract.core.brain import BrainAxis, Structure
from neuroabstract.core.errors import InputError
from neuroabstract.io.files import reading


@dataclass(frozen=True)
class Format:
    """A kind of file.

    Attributes
    ----------
    name, version
        As its attributes `format` and `format_version` hold them.
    words, command
        What messages call it, and what writes it.
    """

    name: str
    version: int
    words: str
    command: str

    @contextmanager
    def create(self, path: Path) -> Iterator[h5py.File]:
        """Open a new file. A full disk is an `OSError`."""
        with closing(_DeferringFile(path)) as disk, h5py.File(disk, "w") as file:
            file.attrs.update(format=self.name, format_version=self.version)
            yield file

    @contextmanager
    def open(self, path: Path) -> Iterator[h5py.File]:
        """Open a file to read. One that is cut, too new or of another kind is refused by name."""
        with reading(path, self.words), h5py.File(path, locking=False) as file:
            if file.attrs.get("format") != self.name:
                raise InputError(
                    f"{path} was not written by {self.command}. Give its output folder."
                )
            if file.attrs["format_version"] > self.version:
                raise InputError(
                    f"{path} has format version {file.attrs['format_version']}, and this release "
                    f"reads up to {self.version}. Upgrade neuroabstract."
                )
            yield file


def write_brain(parent: h5py.Group, brain: BrainAxis) -> None:
    """Write the structures and any voxel grid as the group `brain`."""
    group = parent.create_group("brain", track_order=True)
    for structure in brain.structures:
        group[structure.name] = structure.indices.astype(np.int32)
        group[structure.name].attrs["n_vertices"] = structure.n_vertices
    if brain.shape is not None:
        group.attrs.update(shape=brain.shape, affine=brain.affine)


def read_brain(parent: h5py.Group) -> BrainAxis:
    """Read it back."""
    group = parent["brain"]
    structures = tuple(
        Structure(name, indices[()].astype(np.intp), int(indices.attrs["n_vertices"]))
        for name, indices in group.items()
    )
    if "shape" not in group.attrs:
        return BrainAxis(structures)
    return BrainAxis(structures, tuple(group.attrs["shape"].tolist()), group.attrs["affine"])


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
