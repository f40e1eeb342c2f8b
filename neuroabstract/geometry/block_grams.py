"""The Gram matrices of a block of regions, in one compiled call.

The plain references are `gram_of_means`, and `Repeats.products` and `Repeats.condensed`.
`tests/geometry/test_kernels.py` holds this to them.
"""

from collections.abc import Sequence

import numpy as np

from neuroabstract.core.arrays import Floats, Ints
from neuroabstract.core.lanes import WIDTH, compiled, helper
from neuroabstract.geometry.cells import Cells
from neuroabstract.geometry.crossvalidated import Repeats
from neuroabstract.geometry.kernels import add_gram, end_to_end, multiply, pack, region_values


def fill(
    data: Floats,
    members: Sequence[Ints],
    cells: Cells,
    repeats: Repeats | None,
    remove_mean: bool,
    matrices: tuple[Floats, Floats, Floats, Ints],
) -> None:
    """Write into `of_means`, `crossed`, `noise` and `n_features` of `Grams`, which hold zeros."""
    of_row = (repeats.by_partition if repeats else cells).of_row
    balanced = repeats is not None and _is_balanced(cells, repeats)
    scale = repeats.noise_scale if repeats else 0.0
    of_means, crossed, noise, n_features = matrices
    columns, starts = end_to_end(members, data.shape[1])
    _block(
        data,
        columns,
        starts,
        cells.of_row,
        of_row,
        remove_mean,
        balanced,
        scale,
        of_means,
        crossed,
        noise,
        n_features,
    )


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
    of_row: Ints,
    repeated_of_row: Ints,
    remove_mean: bool,
    balanced: bool,
    noise_scale: float,
    grams: Floats,
    crossed: Floats,
    noise: Floats,
    n_features: Ints,
) -> None:
    shares, repeated_shares = _shares(of_row), _shares(repeated_of_row)
    n_repeated = repeated_of_row.max() + 1
    for r in range(len(grams)):
        values = region_values(data, columns[starts[r] : starts[r + 1]], remove_mean)
        n_features[r] = values.shape[1]
        if n_features[r] and crossed.size:
            means = _means(values, repeated_of_row, repeated_shares, n_repeated)
            plain = grams[r] if balanced else np.zeros(crossed.shape[1:])
            _cross(means, noise_scale, plain, crossed[r], noise[r])
        if n_features[r] and not balanced:
            means = _means(values, of_row, shares, grams.shape[1])
            add_gram(means, pack(means), 1.0, grams[r])


@helper
def _shares(of_row: Ints) -> Floats:
    """For each mean, one over its number of rows."""
    shares = np.zeros(len(of_row))
    for u in of_row:
        if u >= 0:
            shares[u] += 1
    for u in range(len(shares)):
        shares[u] = 1 / shares[u]
    return shares


@helper
def _means(values: Floats, of_row: Ints, shares: Floats, n_means: int) -> Floats:
    """The means, less the first pattern."""
    means = np.zeros((n_means, values.shape[1]))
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
