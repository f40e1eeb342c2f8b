"""The Gram matrices of a block of regions, in one compiled call.

The plain references are `unit_gram`, and `Repeats.products` and `Repeats.condensed`.
`tests/geometry/test_kernels.py` holds this to them.
"""

from collections.abc import Sequence

import numpy as np

from neuroabstract.core.arrays import Floats, Ints
from neuroabstract.core.lanes import WIDTH, compiled, helper
from neuroabstract.geometry.cells import Cells
from neuroabstract.geometry.crossvalidated import Repeats
from neuroabstract.geometry.kernels import add_gram, end_to_end, multiply, pack, region_values


def block_grams(
    data: Floats, members: Sequence[Ints], units: Cells, repeats: Repeats | None, remove_mean: bool
) -> tuple[Floats, Floats, Ints]:
    """Each region's Gram matrix of units, its condensed products, and its usable features."""
    n_cells = len(repeats.units.levels) if repeats else 0
    grams = np.zeros((len(members), len(units), len(units)))
    crossed = np.zeros((len(members), 2, n_cells, n_cells))
    n_features = np.zeros(len(members), int)
    repeated = repeats.units if repeats else units
    columns, starts = end_to_end(members, data.shape[1])
    groups = units.of_row, repeated.of_row
    balanced = repeats is not None and _is_balanced(units, repeats)
    _block(data, columns, starts, remove_mean, *groups, balanced, grams, crossed, n_features)
    return grams, crossed, n_features


def _is_balanced(units: Cells, repeats: Repeats) -> bool:
    """Whether each unit is a cell, and its mean is the plain mean of its partitions' means."""
    weights = repeats.units.weights.reshape(-1, repeats.n_partitions)
    is_cell = np.array_equal(units.of_row, repeats.units.of_row // repeats.n_partitions)
    return is_cell and bool((weights == weights[:, :1]).all())


@compiled
def _block(
    data: Floats,
    columns: Ints,
    starts: Ints,
    remove_mean: bool,
    unit: Ints,
    repeated_unit: Ints,
    balanced: bool,
    grams: Floats,
    crossed: Floats,
    n_features: Ints,
) -> None:
    shares, repeated_shares = _shares(unit), _shares(repeated_unit)
    n_repeated = repeated_unit.max() + 1
    for r in range(len(grams)):
        values = region_values(data, columns[starts[r] : starts[r + 1]], remove_mean)
        n_features[r] = values.shape[1]
        if n_features[r] and crossed.size:
            means = _means(values, repeated_unit, repeated_shares, n_repeated)
            _cross(means, crossed[r], grams[r] if balanced else np.zeros(crossed.shape[2:]))
        if n_features[r] and not balanced:
            means = _means(values, unit, shares, grams.shape[1])
            add_gram(means, pack(means), 1.0, grams[r])


@helper
def _shares(unit: Ints) -> Floats:
    """For each unit, one over its number of rows."""
    shares = np.zeros(len(unit))
    for u in unit:
        if u >= 0:
            shares[u] += 1
    for u in range(len(shares)):
        shares[u] = 1 / shares[u]
    return shares


@helper
def _means(values: Floats, unit: Ints, shares: Floats, n_units: int) -> Floats:
    """The units' means, less the first pattern."""
    means = np.zeros((n_units, values.shape[1]))
    for row in range(len(values)):
        if unit[row] >= 0:
            mean, share = means[unit[row]], shares[unit[row]]
            for f in range(len(mean)):
                mean[f] += share * (values[row, f] - values[0, f])
    return means


@helper
def _cross(means: Floats, out: Floats, gram: Floats) -> None:
    """From the means of each cell in each partition, with the partition changing fastest.

    A cell's n deviations sum to zero. Their n - 1 Helmert contrasts have the same sum of outer
    products, so they stand in for them, which halves the work where there are two partitions.
    On the way, `gram` gets the Gram matrix of the cells' means over the partitions.
    """
    n_cells, n_features = out.shape[1], means.shape[1]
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
            out[0, c, d] = gram[c, d] * (1 / n_features)
    flat, panels = contrasts.reshape(n_cells, -1), pack(contrasts)
    add_gram(flat, panels if n == 2 else pack(flat), -1 / (n * (n - 1) * n_features), out[0])
    spread = np.empty((n_cells, len(panels) * WIDTH))
    for p in range(len(panels)):
        multiply(common, panels[p], spread, p)
    add_gram(spread, pack(spread), 1 / n_features**2, out[1])
