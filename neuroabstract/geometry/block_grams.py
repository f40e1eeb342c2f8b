"""The Gram matrices of a block of regions, in one compiled call.

The plain references are `gram_of_means`, and `Repeats.products` and `Repeats.condensed`.
`tests/geometry/test_kernels.py` holds this to them.
"""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from neuroabstract.core.arrays import Floats, Ints
from neuroabstract.core.lanes import WIDTH, compiled, helper
from neuroabstract.geometry.cells import Cells
from neuroabstract.geometry.crossvalidated import Repeats
from neuroabstract.geometry.kernels import add_gram, end_to_end, multiply, pack, region_values

_Averaging: TypeAlias = tuple[Ints, Floats]
"""The mean that each row goes into, or -1. And for each mean, one over its number of rows."""


def fill(
    data: Floats,
    members: Sequence[Ints],
    cells: Cells,
    repeats: Repeats | None,
    remove_mean: bool,
    matrices: tuple[Floats, Floats, Floats, Ints],
) -> None:
    """Write into `of_means`, `crossed`, `noise` and `n_features` of `Grams`, which hold zeros."""
    by_cell, by_partition = (
        _averaging(cells),
        _averaging(repeats.by_partition if repeats else cells),
    )
    balanced = repeats is not None and _is_balanced(cells, repeats)
    regions, scale = end_to_end(members, data.shape[1]), repeats.noise_scale if repeats else 0.0
    _block(data, *regions, remove_mean, by_cell, by_partition, balanced, scale, matrices)


def _averaging(cells: Cells) -> _Averaging:
    return cells.of_row, 1 / np.bincount(cells.of_row[cells.of_row >= 0])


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
