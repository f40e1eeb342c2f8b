"""Regions among a subject's columns, their usable features, and the steps before any measure."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Self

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

    def cleaned(self, values: Floats) -> Floats:
        """From a copy of a region's usable columns, which it may overwrite, to float64."""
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
        """Yield the usable columns, `cleaned`: a few at a time, unless the steps need them all."""
        whole = self.remove_mean or self.normalize == "shrinkage"
        step = max(256, len(columns) if whole else _PIECE // len(data))
        for start in range(0, len(columns), step):
            usable = usable_features(values := columns_of(data, columns[start : start + step]))
            yield self.cleaned(values if usable.all() else values[:, usable])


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


@dataclass(frozen=True, eq=False)
class Coverage:
    """How many features some regions should have.

    Attributes
    ----------
    n_expected : (n_regions,)
        How many each would have if all were there.
    sizes, least_share
        A region has no score where fewer than this share of its size are usable.
    """

    n_expected: Ints
    sizes: Ints
    least_share: float = 0

    def __getitem__(self, regions: Ints) -> "Coverage":
        return Coverage(self.n_expected[regions], self.sizes[regions], self.least_share)

    def too_sparse(self, n_features: Ints) -> Bools:
        """Which regions have too few usable features for a score."""
        return (n_features < self.least_share * self.sizes) | (n_features == 0)

    def details(self, n_features: Ints) -> dict[str, Floats]:
        """The counts that every measure's scores carry."""
        return {"n_features": n_features * 1.0, "n_expected": self.n_expected * 1.0}


@dataclass(frozen=True, eq=False)
class Block:
    """Some regions of one subject's data, or of pooled subjects'.

    Attributes
    ----------
    data : (n_observations, n_columns)
        Over time, a feature's column at a time is `feature * n_times + time`.
    members
        The columns of each region.
    n_regions
        How many regions the whole analysis has, which decides whether compiled kernels pay.
    """

    data: Floats
    members: Sequence[Ints]
    coverage: Coverage
    n_regions: int

    @classmethod
    def of(
        cls, data: Floats, members: Sequence[Ints], sizes: Ints | None, least_share: float = 0
    ) -> "Block":
        """All regions, at each time if `data` is observations × features × times."""
        counts = np.array(list(map(len, members)))
        sizes, n_times = counts if sizes is None else sizes, (*data.shape, 1)[2]
        if data.ndim == 3:
            members = [columns * n_times + time for columns in members for time in range(n_times)]
        expected = np.maximum(sizes, counts).repeat(n_times)
        coverage = Coverage(expected, sizes.repeat(n_times), least_share)
        return cls(data.reshape(len(data), -1), members, coverage, len(members))

    @property
    def n_features(self) -> Ints:
        """(n_regions,): the usable features of each."""
        usable = usable_features(self.data)
        return np.array([np.count_nonzero(usable[columns]) for columns in self.members])

    def compact(self) -> "Block":
        """The same regions, with only their usable features, in a copy of just their columns."""
        columns, place = np.unique(np.concatenate(self.members), return_inverse=True)
        bounds = pairwise(accumulate(map(len, self.members), initial=0))
        members = [place[start:end] for start, end in bounds]
        if not (usable := usable_features(data := columns_of(self.data, columns))).all():
            members = [some[usable[some]] for some in members]
        return replace(self, data=data, members=members)

    def __getitem__(self, regions: Ints) -> Self:
        members = [self.members[region] for region in regions.tolist()]
        return replace(self, members=members, coverage=self.coverage[regions])
