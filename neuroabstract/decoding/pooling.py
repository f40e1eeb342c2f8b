"""Subjects' observations pooled: side by side as pseudo-trials, or one subject under another.

The units of one session always come from the same real trials, so pseudo-trials keep their noise
correlations.
"""

import weakref
from tempfile import TemporaryFile

import numpy as np

from neuroabstract.core.arrays import Floats, Ints
from neuroabstract.core.regions import group_columns
from neuroabstract.geometry.block import usable_features
from neuroabstract.geometry.cells import Cells

_FEATURES = 512
"""Features that are transposed at a time."""


def pseudo_trials(
    data: Floats, cells: Cells, n: int, rng: np.random.Generator, *, average: bool
) -> Floats:
    """From one session's (n_trials, ...) to (n_cells * n, ...). No real trial serves twice.

    Each cell gets `n` of its trials at random, or with `average` all of them in `n` averages.
    """
    each = (data[rng.permutation(rows)] for rows in group_columns(cells.of_row, len(cells)))
    return np.concatenate([even_averages(trials, n) if average else trials[:n] for trials in each])


def even_averages(trials: Floats, n: int) -> Floats:
    """Deal trials into `n` averages whose noise is uncorrelated, and whose mean is that of all.

    Where the trials do not divide evenly, the plain averages are turned by the small rotation that
    gives them equal weight. Orthogonality keeps their noise uncorrelated.
    """
    share = np.arange(len(trials)) % n == np.arange(n)[:, None]
    counts = share.sum(axis=1)
    have, want = np.sqrt(counts / len(trials)), np.full(n, n**-0.5)
    both = have + want
    rotation = np.eye(n) + 2 * np.outer(want, have) - np.outer(both, both) / (1 + have @ want)
    weights = np.sqrt(n / len(trials)) * rotation @ (share / np.sqrt(counts)[:, None])
    return np.tensordot(weights, trials, axes=1)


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
