"""The Gram matrices of a block of regions in one compiled call, and what other kernels share.

A region's arrays are so small that calling NumPy costs more than the work. The plain references are
`from_patterns` and `Repeats.products`. `tests/geometry/test_kernels.py` holds this to them.
"""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from neuroabstract.core.arrays import Floats, Ints
from neuroabstract.core.lanes import WIDTH, compiled, helper, load, splat, store
from neuroabstract.geometry.cells import Cells
from neuroabstract.geometry.parallelism import ZERO
from neuroabstract.geometry.repeats import Apart, Repeats

ROWS = 6
"""Rows that `multiply` takes at a time: as many sums as the 16 registers of AVX2 have room for."""

_Averaging: TypeAlias = tuple[Ints, Floats]
"""The mean that each row goes into, or -1. And for each mean, one over its number of rows."""

_Repeats: TypeAlias = tuple[Ints, Floats, float, bool, Apart, Floats]
"""Of `Repeats`: the two of `by_partition`, `noise_scale`, `is_even`, `apart` and `n_pairs`."""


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
    matrices: tuple[Floats, Floats, Floats, Ints, Floats, Floats],
) -> None:
    """Write into the arrays of `Matrices`, which hold zeros."""
    each = cells.of_row, cells.whole.of_row
    by_mean, by_cell = ((of_row, 1 / np.bincount(of_row[of_row >= 0])) for of_row in each)
    columns, starts = end_to_end(members, data.shape[1])
    some, one = np.zeros(1, np.intp), np.ones((1, 1))  # Without repeats, any will do for the types.
    repeated: _Repeats = some, one, 0.0, True, Apart(some[None], some, some, one[0]), one
    if repeats:
        sets = repeats.is_even, repeats.apart, repeats.n_pairs
        repeated = *repeats.by_partition, repeats.noise_scale, *sets
    _block(data, columns, starts, remove_mean, by_mean, by_cell, cells.contexts, repeated, matrices)


@compiled
def _block(
    data: Floats,
    columns: Ints,
    starts: Ints,
    remove_mean: bool,
    by_mean: _Averaging,
    by_cell: _Averaging,
    contexts: Ints,
    repeated: _Repeats,
    matrices: tuple[Floats, Floats, Floats, Ints, Floats, Floats],
) -> None:
    grams, crossed, noise, n_features, sums, loudness = matrices
    of_row, counts, noise_scale, is_even, apart, n_pairs = repeated
    for r in range(len(grams)):
        values = region_values(data, columns[starts[r] : starts[r + 1]], remove_mean)
        n_features[r] = values.shape[1]
        if not n_features[r]:
            continue
        for row in range(len(values) - 1, -1, -1):
            for f in range(values.shape[1]):
                values[row, f] -= values[0, f]
        means = _means(values, *by_mean)
        add_gram(means, pack(means), 1.0, grams[r])
        means = means if len(means) == sums.shape[1] else _means(values, *by_cell)
        _summarise(means, contexts, sums[r], loudness[r])
        if crossed.size:
            _cross(
                _partition_means(values, of_row, counts), noise_scale, crossed[r], noise[r], is_even
            )
            if not is_even:
                _cross_apart(values, apart, n_pairs, crossed[r])


@helper
def _means(values: Floats, of_row: Ints, shares: Floats) -> Floats:
    means = np.zeros((len(shares), values.shape[1]))
    for row in range(len(values)):
        if of_row[row] >= 0:
            mean, share = means[of_row[row]], shares[of_row[row]]
            for f in range(len(mean)):
                mean[f] += share * values[row, f]
    return means


@helper
def _summarise(means: Floats, contexts: Ints, sums: Floats, loudness: Floats) -> None:
    """Write the `sums` and the `loudness` of `Grams`."""
    n_cells, n_features = means.shape
    for c in range(n_cells):
        for f in range(n_features):
            sums[c] += means[c, f]
    for factor in range(len(contexts)):
        context = contexts[factor]
        counts, weights = np.zeros(context.max() + 1), np.zeros(n_features)
        for c in range(n_cells):
            counts[context[c]] += 1
        centres = _means(means, context, 1 / counts)
        for c in range(n_cells):
            centre, count = centres[context[c]], counts[context[c]]
            for f in range(n_features):
                weights[f] += count * (means[c, f] - centre[f]) ** 2
        for f in range(n_features):
            loudness[0, factor] += weights[f]
            loudness[1, factor] += weights[f] ** 2


@helper
def _partition_means(values: Floats, of_row: Ints, counts: Floats) -> Floats:
    """Each cell's mean, plus what each partition would move it by if all were like that one."""
    n_cells, n = counts.shape
    means = _means(values, of_row, np.ones(n_cells * n))
    for c in range(n_cells):
        size, mean = counts[c].sum(), np.zeros(values.shape[1])
        for p in range(n):
            for f in range(len(mean)):
                mean[f] += means[c * n + p, f] * (1 / size)
        for p in range(n):
            own, count = means[c * n + p], counts[c, p]
            for f in range(len(mean)):
                own[f] = mean[f] + (own[f] - count * mean[f]) * (n / size)
    return means


@helper
def _cross_apart(values: Floats, apart: Apart, n_pairs: Floats, crossed: Floats) -> None:
    """The same as `Summer`, of the centred values and divided by the number of pairs."""
    used = apart.of_row[0] >= 0
    mean = _means(values, used - 1, np.full(1, 1 / used.sum()))[0]
    sums = np.zeros((len(apart.cell), len(mean)))
    for of_row in apart.of_row:
        for row in range(len(values)):
            if of_row[row] >= 0:
                total = sums[of_row[row]]
                for f in range(len(mean)):
                    total[f] += values[row, f] - mean[f]
    for k in range(len(apart.signs)):
        span = slice(apart.bounds[k], apart.bounds[k + 1])
        cell, gram = apart.cell[span], np.zeros((span.stop - span.start, span.stop - span.start))
        add_gram(sums[span], pack(sums[span]), apart.signs[k], gram)
        for i in range(len(cell)):
            for j in range(len(cell)):
                crossed[cell[i], cell[j]] += gram[i, j] / n_pairs[cell[i], cell[j]]


@helper
def _cross(
    means: Floats, noise_scale: float, crossed: Floats, noise: Floats, is_even: bool
) -> None:
    """From the means of each cell in each partition, with the partition changing fastest.

    A cell's n deviations sum to zero. Their n - 1 Helmert contrasts have the same sum of outer
    products, so they stand in for them, which halves the work where there are two partitions.
    Unless the partitions are even, only `noise` is written.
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
    flat, panels = contrasts.reshape(n_cells, -1), pack(contrasts)
    if is_even:
        add_gram(common, pack(common), 1.0, crossed)
        add_gram(flat, panels if n == 2 else pack(flat), -1 / (n * (n - 1)), crossed)
    spread = np.empty((n_cells, len(panels) * WIDTH))
    for p in range(len(panels)):
        multiply(common, panels[p], spread, p)
    add_gram(spread, pack(spread), noise_scale, noise)
