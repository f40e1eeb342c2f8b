"""A region's usable features, and the optional steps that come before any measure."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from neuroabstract.core.arrays import Bools, Floats, Ints

_PIECE = 1 << 20
"""Values converted to float64 at a time, so that a huge region needs no copy of the data."""


def usable_features(data: Floats) -> Bools:
    """Mark the columns that are finite in every row and not zero in all of them."""
    highest, lowest = data.max(axis=0), data.min(axis=0)
    return np.isfinite(highest) & np.isfinite(lowest) & ((highest != 0) | (lowest != 0))


def columns_of(data: Floats, columns: Ints) -> Floats:
    """Copy some columns of an array, or of anything that is indexed like one."""
    # `take` is the quicker of the two, but it first copies data that are not in C order.
    if isinstance(data, np.ndarray) and data.flags.c_contiguous:
        return data.take(columns, axis=1)
    return np.ascontiguousarray(data[:, columns])


@dataclass(frozen=True)
class Cleaning:
    """What is done to a region's patterns first.

    Attributes
    ----------
    remove_mean
        Subtract each pattern's mean over the region.
    normalize
        `feature`, `shrinkage` or None. Each measure says what it estimates the noise from.
    """

    remove_mean: bool = False
    normalize: str | None = None

    def values(self, data: Floats, columns: Ints) -> Floats:
        """Copy the usable ones of these columns as float64."""
        values = columns_of(data, columns)
        usable = usable_features(values)
        return self.cleaned(values if usable.all() else values[:, usable])

    def cleaned(self, values: Floats) -> Floats:
        """The same, given a copy of just those."""
        values = values.astype(np.float64, copy=False)
        if self.remove_mean and values.size:
            values -= values[:, :1].copy()  # So that a uniform pattern becomes exactly 0.
            values -= values.mean(axis=1, keepdims=True)
        return values

    def whitened(self, values: Floats, noise_groups: Ints | None) -> Floats:
        """Normalise `values`, if that is asked for, by what varies inside the groups."""
        if not (self.normalize and values.size):
            return values
        return whitener(values, noise_groups, self.normalize)(values - values[0])

    def pieces(self, data: Floats, columns: Ints) -> Iterator[Floats]:
        """Yield `values` a few columns at a time, or at once if the steps need the whole region."""
        whole = self.remove_mean or self.normalize == "shrinkage"
        step = max(256, len(columns) if whole else _PIECE // len(data))
        for start in range(0, len(columns), step):
            yield self.values(data, columns[start : start + step])


def whitener(values: Floats, groups: Ints | None, method: str) -> Callable[[Floats], Floats]:
    """Estimate the noise from deviations around each group's mean, and return what evens it out.

    `feature` divides by each feature's SD. `shrinkage` then also removes the correlations, shrunk
    toward none by the oracle approximating rule (Chen et al. 2010). If no group has two members,
    the deviations are from the mean of all.
    """
    group = np.unique(np.zeros(len(values)) if groups is None else groups, return_inverse=True)[1]
    if group.max() + 1 == len(values):
        group[:] = 0
    members = group == np.arange(group.max() + 1)[:, None]
    values = values - values[0]
    deviations = values - (members @ values / members.sum(axis=1, keepdims=True))[group]
    n_free = max(1, len(values) - len(members))
    spread = np.sqrt((deviations**2).sum(axis=0) / n_free)
    varies = spread > 1e-10 * np.abs(values).max(axis=0)
    scale = 1 / np.where(varies, spread, np.inf)
    if method == "feature" or varies.sum() < 2:
        return lambda patterns: patterns * scale
    _, strengths, axes = np.linalg.svd(deviations * scale / np.sqrt(n_free), full_matrices=False)
    square, size = (strengths**4).sum(), varies.sum()
    weight = min(1.0, (square + size**2) / max((n_free + 1) * (square - size), 1e-300))
    change = ((1 - weight) * strengths**2 + weight) ** -0.5 - weight**-0.5
    return lambda x: x * scale * weight**-0.5 + ((x * scale) @ axes.T * change) @ axes
