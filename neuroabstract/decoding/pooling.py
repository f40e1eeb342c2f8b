"""Subjects' observations pooled one subject under another."""

import weakref
from tempfile import TemporaryFile

import numpy as np

from neuroabstract.core.arrays import Floats, Ints
from neuroabstract.geometry.block import usable_features

_FEATURES = 512
"""Features that are transposed at a time."""


class Stack:
    """A scratch file that gives `stack[:, columns]` as an array of all the observations would.

    It holds each subject feature by feature, so that a region is read in few pieces.
    """

    def __init__(self, n_features: int) -> None:
        # Whole brains are large.
        self.dtype = np.dtype(np.float32 if n_features > 10_000 else np.float64)
        self._subjects: list[tuple[int, tuple[int, int]]] = []
        self._file = TemporaryFile(prefix="neuroabstract-")  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def __len__(self) -> int:
        return sum(n_rows for _, (_, n_rows) in self._subjects)

    def append(self, data: Floats) -> None:
        """Add the next subject. A feature that they cannot use is NaN."""
        self._subjects.append((self._file.tell(), (data.shape[1], len(data))))
        for first in range(0, data.shape[1], _FEATURES):
            part = data[:, first : first + _FEATURES]
            part = np.where(usable_features(part), part, np.nan)
            self._file.write(part.astype(self.dtype).tobytes("F"))
        self._file.flush()

    def __getitem__(self, key: tuple[slice, Ints]) -> Floats:
        rows, columns = key
        mapped = (np.memmap(self._file, self.dtype, "r", *place) for place in self._subjects)
        return np.vstack([subject[columns].T for subject in mapped])[rows]
