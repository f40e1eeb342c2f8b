"""What the compiled kernels of PS and of the classifiers share."""

from collections.abc import Sequence

import numpy as np

from neuroabstract.core.arrays import Floats, Ints
from neuroabstract.core.lanes import WIDTH, helper, load, splat, store
from neuroabstract.geometry.parallelism import ZERO

ROWS = 6
"""Rows that `multiply` takes at a time: as many sums as the 16 registers of AVX2 have room for."""


def end_to_end(members: Sequence[Ints], n_columns: int) -> tuple[Ints, Ints]:
    """All the regions' columns in one array, and where each region starts and the last one ends."""
    columns = np.concatenate(members)
    if len(columns) and not 0 <= columns.min() <= columns.max() < n_columns:
        columns = np.arange(n_columns)[columns]  # A kernel would not notice that one is outside.
    return columns.astype(np.uintp), np.cumsum([0, *map(len, members)])


@helper
def region_values(data: Floats, columns: Ints, remove_mean: bool) -> Floats:
    """The same as `Cleaning.pieces`, in one piece."""
    values, size = np.empty((len(data), len(columns))), np.zeros(len(columns))
    for row in range(len(data)):
        for f in range(len(columns)):
            values[row, f] = data[row, columns[f]]
        for f in range(len(columns)):
            size[f] += abs(values[row, f])
    usable, n_usable = np.empty(len(columns), np.uintp), 0
    for f in range(len(columns)):
        usable[n_usable] = f
        n_usable += 0 < size[f] < np.inf
    if n_usable < len(columns):
        every, values = values, np.empty((len(data), n_usable))
        for row in range(len(data)):
            for f in range(n_usable):
                values[row, f] = every[row, usable[f]]
    if remove_mean and n_usable:
        for row in range(len(data)):
            centre(values[row])
    return values


@helper
def centre(vector: Floats) -> None:
    """Subtract a vector's mean from it. A uniform one becomes exactly 0."""
    first, mean = vector[0], 0.0
    for f in range(len(vector)):
        mean += vector[f] - first
    mean /= len(vector)
    for f in range(len(vector)):
        vector[f] = vector[f] - first - mean


@helper
def inverse_length(tile: Floats, p: int, q: int) -> Floats:
    """The same as `inverse_lengths`, for two cells in a tile of Gram matrices."""
    n = len(tile)
    ends = load(tile, p * n + p) + load(tile, q * n + q)
    squared = ends - 2 * load(tile, p * n + q)
    return 1 / np.sqrt(np.where(squared > ZERO * ends, squared, np.nan))


@helper
def multiply(rows: Floats, panel: Floats, out: Floats, column: int) -> None:
    """Write rows @ panel into one vector of each row of `out`. The panel is (k, WIDTH)."""
    last, stride = len(rows) - 1, out.shape[1] // WIDTH
    for r0 in range(0, len(rows), ROWS):
        r1, r2, r3 = min(r0 + 1, last), min(r0 + 2, last), min(r0 + 3, last)
        r4, r5 = min(r0 + 4, last), min(r0 + 5, last)
        sum0 = sum1 = sum2 = sum3 = sum4 = sum5 = splat(0.0)
        for k in range(len(panel)):
            vector = load(panel, k)
            sum0 = sum0 + vector * rows[r0, k]
            sum1 = sum1 + vector * rows[r1, k]
            sum2 = sum2 + vector * rows[r2, k]
            sum3 = sum3 + vector * rows[r3, k]
            sum4 = sum4 + vector * rows[r4, k]
            sum5 = sum5 + vector * rows[r5, k]
        store(out, r0 * stride + column, sum0)
        store(out, r1 * stride + column, sum1)
        store(out, r2 * stride + column, sum2)
        store(out, r3 * stride + column, sum3)
        store(out, r4 * stride + column, sum4)
        store(out, r5 * stride + column, sum5)
