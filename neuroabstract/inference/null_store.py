"""Null values, summed over subjects, in bounded memory.

The standardised correction needs every null value twice: for each region's mean and SD, and then
for the maxima. Subjects are read one at a time, so the sums have to be kept meanwhile.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from neuroabstract.core.arrays import Floats
from neuroabstract.inference.shuffles import ROUND

IN_MEMORY = 32 << 20
"""Bytes of one factor's null values that stay in memory. More go to a scratch file."""

_ONE_ROUND = 16
"""A round is in memory while it is worked on. So a single one may be this many times as large."""


class NullStore:
    """An (n_shuffles, n_regions) array of sums, reached one round of shuffles at a time."""

    def __init__(self, n_shuffles: int, n_regions: int, scratch: Path) -> None:
        self.n_shuffles, self.n_regions = n_shuffles, n_regions
        self._scratch = scratch
        self._values = None
        if n_shuffles * n_regions * 8 <= IN_MEMORY * (_ONE_ROUND if n_shuffles <= ROUND else 1):
            self._values = np.zeros((n_shuffles, n_regions))
            return
        # Real zeros, not a sparse file: a full disk is then an error here and not a crash later.
        with scratch.open("wb") as file:
            file.writelines([bytes(n_regions * 8)] * n_shuffles)

    @property
    def in_memory(self) -> bool:
        """Whether it outlives the scratch folder."""
        return self._values is not None

    def round(self, number: int) -> Floats:
        """The rows of one round, to read or add to. They leave memory when they are let go."""
        start = number * ROUND
        size = min(ROUND, self.n_shuffles - start)
        if self._values is not None:
            return self._values[start : start + size]
        offset = start * self.n_regions * 8
        return np.memmap(self._scratch, np.float64, "r+", offset, (size, self.n_regions))

    def __iter__(self) -> Iterator[Floats]:
        """Yield all rows, in pieces small enough to work on in the processor's cache."""
        step = max(1, (1 << 16) // self.n_regions)
        for number in range(-(-self.n_shuffles // ROUND)):
            rows = self.round(number)
            for start in range(0, len(rows), step):
                yield np.asarray(rows[start : start + step])
