"""Gram matrices of unit and cell means."""

import numpy as np
from scipy import sparse

from neuroabstract.core.arrays import Floats
from neuroabstract.geometry.cells import Cells


def unit_gram(values: Floats, units: Cells) -> Floats:
    """Compute the inner products of unit means, from (n_observations, n_features) in float64.

    One pattern is subtracted from all of them first. That changes no difference between patterns,
    and it keeps a large common offset from cancelling the digits.
    """
    means = units.means(values - values[0])
    return means @ means.T


def cell_grams(grams: Floats, units: Cells) -> Floats:
    """Turn (n_units, n_units, n_regions) into the Gram matrices of cell means."""
    n_units, n_cells = len(units), len(units.levels)
    if n_units == n_cells:
        return grams
    pool = sparse.csr_array((units.shares, (units.cell_of_unit, np.arange(n_units))))
    half = (pool @ grams.reshape(n_units, -1)).reshape(n_cells, n_units, -1).swapaxes(0, 1)
    return (pool @ half.reshape(n_units, -1)).reshape(n_cells, n_cells, -1)


def cell_distances(grams: Floats) -> Floats:
    """Squared distances, (n_pairs, n_regions), with pairs as in `numpy.triu_indices`."""
    a, b = np.triu_indices(len(grams), 1)
    lengths = np.einsum("iir->ir", grams)
    return lengths[a] + lengths[b] - 2 * grams[a, b]
