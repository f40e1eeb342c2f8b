"""Arrays that wait in a scratch file, so that memory does not grow with the number of subjects."""

import weakref
from functools import cached_property
from tempfile import TemporaryFile, gettempdir
from threading import Lock
from typing import IO, Any, TypeAlias

import numpy as np

from neuroabstract.core.arrays import Floats

IN_MEMORY = 16 << 20
"""Bytes that one `Scratch` holds before it turns to its file."""


class Scratch:
    """Its file is gone once nothing that it keeps is in use."""

    def __init__(self) -> None:
        self._n_bytes, self.lock = 0, Lock()

    def has_room_for(self, n_bytes: int) -> bool:
        """Whether so many more may stay in memory. They count from now on."""
        self._n_bytes += n_bytes
        return self._n_bytes <= IN_MEMORY

    def keep(self, values: Floats) -> "Waiting":
        """The (..., n_sites) values themselves, or their place on disk."""
        return values if self.has_room_for(values.nbytes) else OnDisk(self, values)

    @cached_property
    def file(self) -> IO[bytes]:
        """Opened on first use."""
        file = TemporaryFile(prefix="neuroabstract-")  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file


class OnDisk:
    """(..., n_sites) values, site by site. NumPy reads all of them, and `at` a stretch."""

    def __init__(self, scratch: Scratch, values: Floats) -> None:
        self._scratch, self.shape = scratch, values.shape
        by_site = np.ascontiguousarray(np.moveaxis(values, -1, 0), float)
        with scratch.lock:
            self._start = scratch.file.seek(0, 2)
            try:
                scratch.file.write(by_site.reshape(-1).data)
                scratch.file.flush()
            except OSError as error:
                fix = "Set TMPDIR to a larger disk"
                raise OSError(f"{gettempdir()} cannot hold the scores: {error}. {fix}.") from error

    def __array__(self, dtype: object = None, copy: object = None) -> Floats:
        return self.at(slice(None))

    def at(self, sites: slice) -> Floats:
        """Read consecutive sites."""
        start, stop, _ = sites.indices(self.shape[-1])
        found = np.empty((stop - start, *self.shape[:-1]))
        file: Any = self._scratch.file
        with self._scratch.lock:
            file.seek(self._start + start * found[:1].nbytes)
            file.readinto(found.reshape(-1).data)
        return np.moveaxis(found, 0, -1)


Waiting: TypeAlias = Floats | OnDisk


def at(values: Waiting, sites: slice) -> Floats:
    """Consecutive sites of either kind."""
    return values.at(sites) if isinstance(values, OnDisk) else values[..., sites]
