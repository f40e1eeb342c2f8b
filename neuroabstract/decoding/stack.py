"""Everyone's observations, one subject under another, in bounded memory."""

import weakref
from collections.abc import Sequence
from itertools import pairwise
from tempfile import TemporaryFile

import numpy as np
from numpy.typing import DTypeLike

from neuroabstract.core.arrays import Floats, Ints

IN_MEMORY = 256 << 20
"""Bytes of pooled observations that stay in memory. More go to a scratch file."""

_FEATURES = 512
"""Features that are transposed at a time."""


class Stack:
    """A scratch file that gives `stack[:, columns]` as an array of all the observations would.

    It holds each subject feature by feature, so that a region is read in few pieces.
    """

    def __init__(self, n_rows: Sequence[int], n_features: int, dtype: DTypeLike) -> None:
        self.shape, self.dtype = (sum(n_rows), n_features), np.dtype(dtype)
        self._starts = np.cumsum([0, *n_rows]).tolist()
        self._file = TemporaryFile(prefix="neuroabstract-")  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def __len__(self) -> int:
        return self.shape[0]

    def append(self, data: Floats) -> None:
        """Add the next subject."""
        for first in range(0, self.shape[1], _FEATURES):
            self._file.write(data[:, first : first + _FEATURES].astype(self.dtype).tobytes("F"))
        self._file.flush()

    def __getitem__(self, key: tuple[slice, Ints]) -> Floats:
        rows, columns = key
        values = np.empty((len(self), len(columns)), self.dtype)
        for start, end in pairwise(self._starts):
            offset = start * self.shape[1] * self.dtype.itemsize
            shape = self.shape[1], end - start
            values[start:end] = np.memmap(self._file, self.dtype, "r", offset, shape)[columns].T
        return values[rows]
