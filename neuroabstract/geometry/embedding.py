"""A region's cells as points in three dimensions, to look at."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from neuroabstract.core.arrays import Floats, Ints, number_rows

_MOST_FOR_ALL_AXES = 512
"""With more cells, only the axes that are drawn are computed."""


class MeanGeometry:
    """Squared distances between cells, averaged over subjects, who need not share features.

    Each subject's are first divided by their mean, so that all count alike.
    """

    def __init__(self, cells: Sequence[Ints]) -> None:
        self._each = cells
        self._sum: Floats = np.zeros(())

    @cached_property
    def cells(self) -> Ints:
        """(n_cells, n_factors): those that every subject has."""
        cells, numbers = number_rows(np.vstack(self._each))
        return cells[np.bincount(numbers) == len(self._each)]

    def add(self, cells: Ints, distances: Floats) -> None:
        """Take in one subject's (n_pairs, n_regions), for pairs of their own cells."""
        if len(cells) > len(self.cells):
            _, numbers = number_rows(np.vstack([cells, self.cells]))
            shared = np.isin(numbers[: len(cells)], numbers[len(cells) :])
            distances = distances[
                np.logical_and.outer(shared, shared)[np.triu_indices(len(cells), 1)]
            ]
        if len(self.cells) > 2:
            mean = distances.mean(axis=0)
            shares = distances * (1 / np.where(mean > 0, mean, np.inf))
            self._sum = np.add(shares, self._sum, out=shares)

    def points(self) -> Floats | None:
        """Classical MDS, (n_regions, n_cells, 3). An axis's mean square is its variance share."""
        if not np.ndim(self._sum):
            return None
        n = len(self.cells)
        points, above = np.full((self._sum.shape[1], n, 3), np.nan), ~np.tri(n, dtype=bool)
        for region in np.flatnonzero(self._sum.any(axis=0)):
            squared = np.zeros((n, n))
            squared[above] = squared.T[above] = self._sum[:, region]
            points[region] = _leading_axes(squared)
        return points


def _leading_axes(squared: Floats) -> Floats:
    """The first three coordinates, from squared distances, which it may overwrite."""
    n = len(squared)
    if n <= _MOST_FOR_ALL_AXES:
        centring = np.eye(n) - 1 / n
        values, vectors = np.linalg.eigh(-centring @ squared @ centring)
        total = values.sum()
    else:
        from scipy.sparse.linalg import eigsh

        for axis in (0, 1):
            squared -= squared.mean(axis=axis, keepdims=True)
        squared *= -1
        start = np.random.default_rng(0).standard_normal(n)
        (values, vectors), total = eigsh(squared, 3, which="LA", v0=start), np.trace(squared)
    return (vectors * np.sqrt(n * values.clip(0) / total))[:, :-4:-1]
