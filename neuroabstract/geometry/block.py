"""One subject's observations with the regions among their columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

import numpy as np

from neuroabstract.core.arrays import Bools, Floats, Ints
from neuroabstract.geometry.features import columns_of, usable_features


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

    def __getitem__(self, regions: Ints) -> "Block":
        members = [self.members[region] for region in regions.tolist()]
        return replace(self, members=members, coverage=self.coverage[regions])
