"""The matrices of many regions at once. `from_patterns` has the plain route, one region at a time.

All that is linear in a feature's observations is worked out once, however many spheres hold that
feature. Each region then only multiplies those few rows. Running sums of the products would save
little more, and their subtractions would turn the exact zero of a silent region into noise.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import helmert

from neuroabstract.core.arrays import Floats, Ints
from neuroabstract.geometry.block import columns_of, usable_features
from neuroabstract.geometry.cells import Cells
from neuroabstract.geometry.repeats import Repeats

_SHARED, _GATHERED = 1 << 19, 1 << 17
"""How many values are prepared and multiplied at a time. These fit the processor's caches."""

_ROUND = 8
"""Regions are filled up with zeros to a multiple of this, so that many have the same size."""


class Matrices(NamedTuple):
    """The arrays of `Grams`, with the regions first."""

    of_means: Floats
    crossed: Floats
    noise: Floats
    n_features: Ints
    sums: Floats
    loudness: Floats


def fill(
    data: Floats,
    members: Sequence[Ints],
    cells: Cells,
    repeats: Repeats | None,
    remove_mean: bool,
    found: Matrices,
) -> None:
    """Write into arrays that hold zeros."""
    every, is_used = np.concatenate(members), np.zeros(data.shape[1], bool)
    is_used[every] = True
    columns = np.flatnonzero(is_used)
    if len(columns) * len(data) > _SHARED and (half := len(members) // 2):
        for part in (slice(half), slice(half, None)):
            fill(data, members[part], cells, repeats, remove_mean, Matrices(*(x[part] for x in found)))
        return
    usable = usable_features(values := columns_of(data, columns))
    if not usable.any():
        return
    shared = np.zeros((len(data), usable.sum() + 1))  # The last column is that of zeros.
    shared[:, :-1] = values if usable.all() else values[:, usable]
    shared -= shared[0].copy()
    place = np.empty(data.shape[1], np.intp)
    place[columns] = np.where(usable, usable.cumsum() - 1, -1)
    every, region = place[every], np.arange(len(members)).repeat(list(map(len, members)))
    found.n_features[:] = np.bincount(region[every >= 0], minlength=len(members))
    every, starts = every[every >= 0], found.n_features.cumsum() - found.n_features

    features = _Features(shared, cells, repeats)
    widths = -(-found.n_features // _ROUND) * _ROUND
    for width in np.unique(widths[widths > 0]):
        alike, step = np.flatnonzero(widths == width), np.arange(width)
        real = step < found.n_features[alike, None]
        places = np.where(real, every.take(starts[alike, None] + step, mode="clip"), -1)
        for start in range(0, len(alike), n := max(1, _GATHERED // (width * len(data)))):
            span = slice(start, start + n)
            features.multiply(places[span], remove_mean, found, alike[span])


class _Features:
    """The rows that stand for (n_observations, n_features) values, with the features first."""

    def __init__(self, values: Floats, cells: Cells, repeats: Repeats | None) -> None:
        self.cells, self.repeats = cells, repeats
        means = cells.whole.means(values)
        rows = {"cells": means, "weights": cells.whole.squared_weights(means)}
        if cells.by_run:
            rows["means"] = cells.means(values)
        if repeats:
            rows["common"], deviations = repeats.by_partitions(values)
            # A cell's deviations sum to zero, so their contrasts have the same outer products.
            rows["contrasts"] = (helmert(repeats.n_partitions) @ deviations).swapaxes(0, 1)
            if not repeats.is_even:
                rows["bundles"] = repeats.summer.bundles @ repeats.centred(values)
        self.rows = {key: np.moveaxis(x, -1, 0).copy() for key, x in rows.items()}

    def multiply(self, places: Ints, remove_mean: bool, found: Matrices, regions: Ints) -> None:
        """For some regions, whose features are at (n_regions, width) places."""
        own = {key: x.take(places, axis=0) for key, x in self.rows.items()}
        real = (places >= 0)[:, None] * 1.0
        if remove_mean:
            for x in (x.reshape(*places.shape, -1) for x in own.values()):
                x -= x[:, :1].copy()  # So that a uniform pattern becomes exactly 0.
                x -= real @ x / real.sum(axis=2, keepdims=True)
                x[places < 0] = 0
            weights = self.cells.whole.squared_weights(own["cells"].reshape(places.size, -1).T)
            own["weights"] = weights.T.reshape(own["weights"].shape)
        found.of_means[regions] = _gram(own.get("means", own["cells"]))
        found.sums[regions] = (real @ own["cells"])[:, 0]
        found.loudness[regions] = np.hstack([real @ own["weights"], real @ own["weights"] ** 2])
        if not (repeats := self.repeats):
            return
        common, contrasts, n = own["common"], own["contrasts"], repeats.n_partitions
        spread = contrasts.reshape(*places.shape, -1).swapaxes(1, 2) @ common
        found.noise[regions] = repeats.noise_scale * _gram(spread)
        if repeats.is_even:
            within = _gram(contrasts.reshape(len(places), -1, common.shape[2]))
            found.crossed[regions] = _gram(common) - within / (n * (n - 1))
        else:
            products = repeats.summer.multiplied(own["bundles"].swapaxes(1, 2))
            found.crossed[regions] = products / repeats.n_pairs


def _gram(columns: Floats) -> Floats:
    """Without the copy, NumPy takes a routine for symmetric products that is slow on small ones."""
    return columns.swapaxes(1, 2) @ (columns.copy() if columns.shape[2] <= 32 else columns)
