"""Null values, summed over subjects, in bounded memory.

The standardised correction needs every null value twice: for each region's mean and SD, and then
for the maxima. Subjects are read one at a time, so the sums have to be kept meanwhile.
"""

import weakref
from collections.abc import Iterator
from tempfile import TemporaryFile

import numpy as np

from neuroabstract.core.arrays import Floats
from neuroabstract.inference.shuffles import ROUND

IN_MEMORY = 64 << 20
"""Bytes of one target's null values that stay in memory. More go to a scratch file."""


class NullStore:
    """An (n_shuffles, n_regions) array of sums, reached one round of shuffles at a time."""

    def __init__(self, n_shuffles: int, n_regions: int) -> None:
        self.n_shuffles, self.n_regions = n_shuffles, n_regions
        self.in_memory = n_shuffles * n_regions * 8 <= IN_MEMORY
        if self.in_memory:
            self._values = np.zeros((n_shuffles, n_regions))
            return
        self._file = TemporaryFile(prefix="neuroabstract-")  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        # Real zeros, not a sparse file: a full disk is then an error here and not a crash later.
        self._file.writelines([bytes(n_regions * 8)] * n_shuffles)
        self._file.flush()

    def round(self, number: int) -> Floats:
        """The rows of one round, to read or add to. They leave memory when they are let go."""
        return self._rows(number * ROUND, ROUND)

    def __iter__(self) -> Iterator[Floats]:
        """All rows, in pieces small enough to work on in the processor's cache."""
        step = max(1, (1 << 16) // self.n_regions)
        return (self._rows(start, step) for start in range(0, self.n_shuffles, step))

    def _rows(self, start: int, most: int) -> Floats:
        if self.in_memory:
            return self._values[start : start + most]
        shape = min(most, self.n_shuffles - start), self.n_regions
        offset = start * self.n_regions * 8
        return np.asarray(np.memmap(self._file, np.float64, "r+", offset, shape))
