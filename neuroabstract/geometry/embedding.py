"""A region's cells as points in three dimensions, to look at."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from neuroabstract.core.arrays import Floats, Ints
from neuroabstract.geometry.units import number_rows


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
            self._sum = self._sum + distances / np.where(mean > 0, mean, np.inf)

    def points(self) -> Floats | None:
        """Classical MDS, (n_regions, n_cells, 3). An axis's mean square is its variance share."""
        if not np.ndim(self._sum):
            return None
        n, (a, b) = len(self.cells), np.triu_indices(len(self.cells), 1)
        points = np.full((self._sum.shape[1], n, 3), np.nan)
        centring, squared = np.eye(n) - 1 / n, np.zeros((n, n))
        for region in np.flatnonzero(self._sum.any(axis=0)):
            squared[a, b] = squared[b, a] = self._sum[:, region]
            values, vectors = np.linalg.eigh(-centring @ squared @ centring)
            points[region] = (vectors * np.sqrt(n * values.clip(0) / values.sum()))[:, :-4:-1]
        return points
