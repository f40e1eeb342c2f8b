"""Gram matrices: the only step that touches features."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from neuroabstract.core.arrays import Bools, Floats, Ints
from neuroabstract.geometry.units import Units

_PIECE = 1 << 20
"""Values converted to float64 at a time, so that a huge region needs no copy of the data."""


def usable_features(data: Floats) -> Bools:
    """Mark the columns that are finite in every row and not zero in all of them."""
    highest, lowest = data.max(axis=0), data.min(axis=0)
    return np.isfinite(highest) & np.isfinite(lowest) & ((highest != 0) | (lowest != 0))


def region_grams(data: Floats, units: Units, members: Sequence[Ints]) -> tuple[Floats, Ints]:
    """Compute the inner products of unit means in each region, from its usable features.

    One observation is subtracted from all of them first, and sums are in float64. That changes no
    difference between patterns, and it keeps a large common offset from cancelling the digits.

    Parameters
    ----------
    data : (len(units.rows), n_features)
        The observations `units.rows`.

    Returns
    -------
    grams : (n_units, n_units, n_regions)
    n_features : (n_regions,)
    """
    grams = np.zeros((len(members), len(units), len(units)))
    n_features = np.zeros(len(members), dtype=int)
    step = max(256, _PIECE // len(data))
    for region, columns in enumerate(members):
        for start in range(0, len(columns), step):
            piece = _take(data, columns[start : start + step])
            usable = usable_features(piece)
            if not usable.all():
                piece = piece[:, usable]
            means = np.subtract(piece, piece[0], dtype=np.float64)
            if len(means) > len(units):
                means = units.averager @ means
            grams[region] += means @ means.T
            n_features[region] += means.shape[1]
    return np.ascontiguousarray(grams.transpose(1, 2, 0)), n_features


def cell_grams(grams: Floats, units: Units) -> Floats:
    """Turn the Gram matrices of units into those of cell means."""
    n_units, n_cells = len(units), len(units.cells)
    if n_units == n_cells:
        return grams
    pool = sparse.csr_array((units.shares, (units.cell_of_unit, np.arange(n_units))))
    half = (pool @ grams.reshape(n_units, -1)).reshape(n_cells, n_units, -1).swapaxes(0, 1)
    return (pool @ half.reshape(n_units, -1)).reshape(n_cells, n_cells, -1)


def _take(data: Floats, columns: Ints) -> Floats:
    # `take` is the quicker of the two, but it first copies data that are not in C order.
    return data.take(columns, axis=1) if data.flags.c_contiguous else data[:, columns]
