"""Many regions at once, for products that are otherwise made one region at a time.

All that is linear in a feature's observations is worked out once, however many spheres hold that
feature. Each region then only multiplies those few rows. Running sums of the products would save
little more, and their subtractions would turn the exact zero of a silent region into noise.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from neuroabstract.core.arrays import Floats, Ints
from neuroabstract.geometry.block import columns_of, usable_features

MOST_VALUES = 1 << 22
"""Of one region. A larger one is taken alone, and a piece at a time where that is possible."""

_SHARED, _GATHERED = 1 << 19, 1 << 17
"""Values that are prepared at a time if regions overlap, and multiplied. They fit the caches."""

_ROUND = 8
"""Regions are filled up with zeros to a multiple of this, so that many have the same size."""


class Batch(NamedTuple):
    """Some regions with usable features.

    Attributes
    ----------
    real : (n_regions, 1, width)
        1 for a feature, and 0 for the filling.
    rows
        Each is (n_regions, width, ...).
    """

    regions: Ints
    real: Floats
    rows: dict[str, Floats]


def batches(
    data: Floats,
    members: Sequence[Ints],
    prepare: Callable[[Floats], Mapping[str, Floats]],
    remove_mean: bool,
    first: int = 0,
) -> Iterator[Batch]:
    """`prepare` takes (n_observations, n_features) values, less the first, to (..., n_features).

    It must be linear if the mean is to be removed. Regions are numbered from `first`.
    """
    every, is_used = np.concatenate(members), np.zeros(data.shape[1], bool)
    is_used[every] = True
    columns = np.flatnonzero(is_used)
    most = _SHARED if len(columns) < len(every) else _GATHERED
    if len(columns) * len(data) > most and (half := len(members) // 2):
        yield from batches(data, members[:half], prepare, remove_mean, first)
        yield from batches(data, members[half:], prepare, remove_mean, first + half)
        return
    if not (usable := usable_features(values := columns_of(data, columns))).any():
        return
    shared = np.zeros((len(data), usable.sum() + 1))  # The last column is the filling.
    shared[:, :-1] = values if usable.all() else values[:, usable]
    shared -= shared[0].copy()  # So that a large offset does not cancel the digits.
    rows = {key: np.moveaxis(x, -1, 0).copy() for key, x in prepare(shared).items()}

    place = np.empty(data.shape[1], np.intp)
    place[columns] = np.where(usable, usable.cumsum() - 1, -1)
    every, sizes = place[every], np.array(list(map(len, members)))
    if not usable.all():
        region = np.arange(len(sizes)).repeat(sizes)[every >= 0]
        every, sizes = every[every >= 0], np.bincount(region, minlength=len(sizes))
    starts, widths = sizes.cumsum() - sizes, -(-sizes // _ROUND) * _ROUND
    for width in np.unique(widths[widths > 0]):
        alike, step = np.flatnonzero(widths == width), np.arange(width)
        real = step < sizes[alike, None]
        places = np.where(real, every.take(starts[alike, None] + step, mode="clip"), -1)
        for start in range(0, len(alike), n := max(1, _GATHERED // (width * len(data)))):
            span = slice(start, start + n)
            own = {key: x.take(places[span], axis=0) for key, x in rows.items()}
            batch = Batch(first + alike[span], real[span, None] * 1.0, own)
            for x in own.values() if remove_mean else ():
                x = x.reshape(*x.shape[:2], -1)
                x -= x[:, :1].copy()  # So that a uniform pattern becomes exactly 0.
                x -= batch.real @ x / sizes[alike[span], None, None]
                x[~real[span]] = 0
            yield batch


def gram(columns: Floats) -> Floats:
    """The products between the columns of (n_regions, ..., n), summed over the middle axes."""
    columns = columns.reshape(len(columns), -1, columns.shape[-1])
    # Without the copy, NumPy takes a routine for symmetric products that is slow on small ones.
    return columns.swapaxes(1, 2) @ (columns.copy() if columns.shape[2] <= 32 else columns)
