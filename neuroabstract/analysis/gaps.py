"""Units that were recorded in only some of a session's trials."""

import numpy as np

from neuroabstract.core.arrays import Floats, Ints
from neuroabstract.core.regions import group_columns


def closed(data: Floats, cell: Ints, runs: Ints | None, *, averages: bool) -> Floats:
    """Give every unit a value in every trial, so that no other unit loses one.

    Where a unit is NaN it gets its own mean, which says nothing of the trial's labels and shares
    no one trial's noise. Cell means would be pulled toward that mean. So for a measure that
    `averages`, a unit's deviations from it are weighted by the inverse of the share of the cell's
    trials that it has, and each cell's mean is that of the recorded trials. A classifier gets no
    such weights, which would tell it the cell.

    A unit that has no trial of some cell stays NaN, and so is left out. With `runs`, whose
    baselines are to be subtracted, its mean is that of each run.
    """
    recorded = ~np.isnan(data)
    if recorded.all():
        return data
    filled = np.where(recorded, data, 0).astype(np.float64)
    means = np.empty_like(filled)
    for rows in [slice(None)] if runs is None else group_columns(runs, runs.max() + 1):
        means[rows] = filled[rows].sum(axis=0) / np.maximum(recorded[rows].sum(axis=0), 1)
    filled -= means * recorded
    for rows in group_columns(cell, cell.max() + 1):
        share = recorded[rows].mean(axis=0)
        filled[:, share == 0] = np.nan
        if averages:
            filled[rows] /= np.where(share > 0, share, 1)
    filled += means
    return filled
