"""Units that were recorded in only some of a session's trials."""

import numpy as np

from neuroabstract.core.arrays import Bools, Floats, Ints, number_rows
from neuroabstract.core.design import Design
from neuroabstract.core.regions import group_columns


def closed(data: Floats, design: Design, *, averages: bool, centre_runs: bool) -> Floats:
    """Give a unit a value where it is NaN, so that no other unit loses that trial.

    `averages` says whether the measure takes the means of cells, or classifies single trials. A
    unit that has no trial of some cell stays NaN, and so is left out.
    """
    recorded = ~np.isnan(data)
    if recorded.all():
        return data
    values = np.where(recorded, data, 0).astype(np.float64)
    for rows in _rows_of(design.runs) if centre_runs and design.runs is not None else ():
        values[rows] -= recorded[rows] * _mean(values[rows], recorded[rows])
    cells = _rows_of(number_rows(design.codes)[1])
    least = np.min([recorded[rows].mean(axis=0) for rows in cells], axis=0)
    if averages:
        overall, groups = _mean(values, recorded), design.shared.groups
        for rows in cells:
            values[rows] = _spread(values[rows], recorded[rows], groups[rows], overall)
    else:
        # The unit's mean tells nothing of the labels if it fills the same share of every cell.
        for rows in cells:
            recorded[rows] &= recorded[rows].cumsum(axis=0) <= np.round(least * len(rows))
        values = np.where(recorded, values, _mean(values * recorded, recorded))
    values[:, least == 0] = np.nan
    return values


def _spread(values: Floats, recorded: Bools, groups: Ints, overall: Floats) -> Floats:
    """Fill one cell with the mean of its recorded trials, and spread those about that mean.

    They are spread by just so much that noise adds nothing, on average, to the products between
    trials of different groups. A unit that has only one group can give no such product. It is
    spread about its `overall` mean instead, by as much as keeps the mean of the cell.
    """
    each, n = _rows_of(groups), recorded.sum(axis=0)
    n_pairs = len(values) ** 2 - sum(len(rows) ** 2 for rows in each)
    n_had = n**2 - sum(recorded[rows].sum(axis=0) ** 2 for rows in each)
    centre = np.where(n_had > 0, _mean(values, recorded), overall)
    by = np.where(n_had > 0, np.sqrt(n_pairs / n_had.clip(1)), len(values) / n.clip(1))
    return np.where(n < len(values), centre + recorded * by * (values - centre), values)


def _rows_of(labels: Ints) -> list[Ints]:
    distinct, codes = np.unique(labels, return_inverse=True)
    return group_columns(codes, len(distinct))


def _mean(values: Floats, recorded: Bools) -> Floats:
    """Over the recorded rows, given that the others are 0."""
    return values.sum(axis=0) / np.maximum(recorded.sum(axis=0), 1)
