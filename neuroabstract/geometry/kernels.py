"""The Gram matrices of a block of regions in one compiled call, and what other kernels share.

A region's arrays are so small that calling NumPy costs more than the work. The plain references are
`gram_of_means`, and `Repeats.products` and `Repeats.condensed`. `tests/geometry/test_kernels.py`
holds this to them.
"""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from neuroabstract.core.arrays import Floats, Ints
from neuroabstract.core.lanes import WIDTH, compiled, helper, load, splat, store
from neuroabstract.geometry.cells import Cells
from neuroabstract.geometry.parallelism import ZERO
from neuroabstract.geometry.repeats import Repeats

ROWS = 6
"""Rows that `multiply` takes at a time: as many sums as the 16 registers of AVX2 have room for."""

_Averaging: TypeAlias = tuple[Ints, Floats]
"""The mean that each row goes into, or -1. And for each mean, one over its number of rows."""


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
def pack(rows: Floats) -> Floats:
    """Lay (n, k) out as (n / WIDTH, k, WIDTH) for `multiply`, with zeros in the spare lanes."""
    panels = np.empty((-(-len(rows) // WIDTH), rows.shape[1], WIDTH))
    for r in range(len(panels) * WIDTH):
        for k in range(rows.shape[1]):
            panels[r // WIDTH, k, r % WIDTH] = rows[r, k] if r < len(rows) else 0
    return panels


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


@helper
def add_gram(rows: Floats, panels: Floats, weight: float, out: Floats) -> None:
    """out += weight * rows @ rows.T, for an `out` that is symmetric. `panels` is `pack(rows)`."""
    part = np.empty((len(rows), WIDTH))
    for p in range(len(panels)):
        first = p * WIDTH
        multiply(rows[first:], panels[p], part, 0)
        for i in range(first, len(rows)):
            for j in range(np.uintp(first), np.uintp(min(first + WIDTH, i + 1))):
                out[j, i] = out[i, j] = out[i, j] + weight * part[i - first, j % np.uintp(WIDTH)]


def fill(
    data: Floats,
    members: Sequence[Ints],
    cells: Cells,
    repeats: Repeats | None,
    remove_mean: bool,
    matrices: tuple[Floats, Floats, Floats, Ints],
) -> None:
    """Write into `of_means`, `crossed`, `noise` and `n_features` of `Grams`, which hold zeros."""
    each = (cells.of_row, (repeats.by_partition if repeats else cells).of_row)
    by_cell, by_partition = ((of_row, 1 / np.bincount(of_row[of_row >= 0])) for of_row in each)
    balanced = repeats is not None and _is_balanced(cells, repeats)
    regions, scale = end_to_end(members, data.shape[1]), repeats.noise_scale if repeats else 0.0
    _block(data, *regions, remove_mean, by_cell, by_partition, balanced, scale, matrices)


def _is_balanced(cells: Cells, repeats: Repeats) -> bool:
    """Whether each mean is a cell's, and is the plain mean of its partitions' means."""
    weights = repeats.by_partition.weights.reshape(-1, repeats.n_partitions)
    is_cell = np.array_equal(cells.of_row, repeats.repeated.cells.of_row)
    return is_cell and bool((weights == weights[:, :1]).all())


@compiled
def _block(
    data: Floats,
    columns: Ints,
    starts: Ints,
    remove_mean: bool,
    by_cell: _Averaging,
    by_partition: _Averaging,
    balanced: bool,
    noise_scale: float,
    matrices: tuple[Floats, Floats, Floats, Ints],
) -> None:
    grams, crossed, noise, n_features = matrices
    for r in range(len(grams)):
        values = region_values(data, columns[starts[r] : starts[r + 1]], remove_mean)
        n_features[r] = values.shape[1]
        if n_features[r] and crossed.size:
            plain = grams[r] if balanced else np.zeros(crossed.shape[1:])
            _cross(_means(values, *by_partition), noise_scale, plain, crossed[r], noise[r])
        if n_features[r] and not balanced:
            means = _means(values, *by_cell)
            add_gram(means, pack(means), 1.0, grams[r])


@helper
def _means(values: Floats, of_row: Ints, shares: Floats) -> Floats:
    """The means, less the first pattern."""
    means = np.zeros((len(shares), values.shape[1]))
    for row in range(len(values)):
        if of_row[row] >= 0:
            mean, share = means[of_row[row]], shares[of_row[row]]
            for f in range(len(mean)):
                mean[f] += share * (values[row, f] - values[0, f])
    return means


@helper
def _cross(means: Floats, noise_scale: float, gram: Floats, crossed: Floats, noise: Floats) -> None:
    """From the means of each cell in each partition, with the partition changing fastest.

    A cell's n deviations sum to zero. Their n - 1 Helmert contrasts have the same sum of outer
    products, so they stand in for them, which halves the work where there are two partitions.
    On the way, `gram` gets the Gram matrix of the cells' means over the partitions.
    """
    n_cells, n_features = len(crossed), means.shape[1]
    n = len(means) // n_cells
    centres = np.zeros((n, n_features))
    for u in range(len(means)):
        for f in range(n_features):
            centres[u % n, f] += means[u, f] * (1 / n_cells)
    common, contrasts = np.zeros((n_cells, n_features)), np.empty((n_cells * (n - 1), n_features))
    for c in range(n_cells):
        mean = common[c]
        for f in range(n_features):
            mean[f] = means[c * n, f] - centres[0, f]
        for k in range(1, n):
            cell, centre, contrast = means[c * n + k], centres[k], contrasts[c * (n - 1) + k - 1]
            scale, share = np.sqrt(k / (k + 1)), 1 / (k + 1)
            for f in range(n_features):
                contrast[f] = scale * (cell[f] - centre[f] - mean[f])
            for f in range(n_features):
                mean[f] += contrast[f] * (share / scale)
    add_gram(common, pack(common), 1.0, gram)
    for c in range(n_cells):
        for d in range(n_cells):
            crossed[c, d] = gram[c, d]
    flat, panels = contrasts.reshape(n_cells, -1), pack(contrasts)
    add_gram(flat, panels if n == 2 else pack(flat), -1 / (n * (n - 1)), crossed)
    spread = np.empty((n_cells, len(panels) * WIDTH))
    for p in range(len(panels)):
        multiply(common, panels[p], spread, p)
    add_gram(spread, pack(spread), noise_scale, noise)
