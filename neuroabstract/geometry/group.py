"""The distances and cosines of a group."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from neuroabstract.core.arrays import Floats, Ints, mean_of_scores, number_rows
from neuroabstract.core.limits import MAX_DETAILED_REGIONS, MAX_DETAILED_VALUES
from neuroabstract.geometry.cells import Cells
from neuroabstract.geometry.embedding import leading_axes
from neuroabstract.geometry.parallelism import ZERO


class _Sum:
    """Of the values that exist, with their number."""

    def __init__(self) -> None:
        self.total: Floats = np.zeros(())
        self._n_added, self._n_missing = 0, np.zeros(())

    def add(self, values: Floats) -> None:
        """Missing values are set to 0 in place."""
        if (missing := np.isnan(values)).any():
            values[missing], self._n_missing = 0, self._n_missing + missing
        self.total = np.add(values, self.total, out=self.total if self._n_added else None)
        self._n_added += 1

    @property
    def count(self) -> Floats:
        return np.broadcast_to(self._n_added - self._n_missing, self.total.shape)

    @property
    def mean(self) -> Floats:
        return self.total / np.where(self.count > 0, self.count, np.nan)


class GroupGeometry:
    """Means over subjects, who need not share features or have the same cells.

    Subjects wait until a mean is asked for, or until they fill too much memory.

    Attributes
    ----------
    cells
        The cells that anyone has.
    common : (n_cells,)
        Which of them everyone has.
    """

    def __init__(self, each: Sequence[Cells]) -> None:
        levels, numbers = number_rows(np.vstack([cells.levels for cells in each]))
        keys, rows = np.column_stack([levels, 0 * levels[:, 0]]), np.arange(len(levels))
        self.cells = Cells(keys, np.ones(len(levels)), rows, each[0].n_levels)
        self.common = np.bincount(numbers) == len(each)
        self.n_subjects = 0
        self._waiting: list[tuple[Cells, Floats]] = []
        self._distances, self._shares = _Sum(), _Sum()
        self._sums = [_Sum() for _ in self.cells.grids]

    def has_room_for(self, n_regions: int) -> bool:
        """Whether the distances of so many regions can be kept."""
        return n_regions <= min(
            MAX_DETAILED_REGIONS, 2 * MAX_DETAILED_VALUES / len(self.cells) ** 2
        )

    def add(self, cells: Cells, distances: Floats) -> None:
        """Take in one subject's squared distances, (n_pairs, n_regions) for their own cells."""
        self.n_subjects += 1
        self._waiting.append((cells, distances))
        if sum(values.size for _, values in self._waiting) > MAX_DETAILED_VALUES:
            self._catch_up()

    def points(self) -> Floats:
        """(n_regions, n_common, 3): classical MDS. An axis's mean square is its variance share.

        Each subject's distances are first divided by their mean, so that all count alike.
        """
        self._catch_up()
        shares, n = self._shares.total, self.common.sum()
        points, above = np.full((shares.shape[1], n, 3), np.nan), ~np.tri(n, dtype=bool)
        for region in np.flatnonzero(shares.any(axis=0)):
            squared = np.zeros((n, n))
            squared[above] = squared.T[above] = shares[:, region]
            points[region] = leading_axes(squared)
        return points

    def distances(self) -> Floats:
        """(n_pairs, n_regions), with pairs of `cells` as in `numpy.triu_indices`."""
        self._catch_up()
        return self._distances.mean

    def cosines(self, factor: int) -> Floats:
        """(n_context_pairs, n_regions), averaged over the factor's pairs of levels."""
        self._catch_up()
        return self._sums[factor].mean

    def _catch_up(self) -> None:
        n = len(self.cells)
        above, of_common = ~np.tri(n, dtype=bool), np.outer(self.common, self.common)
        for cells, values in self._waiting:
            has = np.zeros(n + 1, bool)  # Cell -1 is missing, and its pairs get a row of NaN.
            has[number_rows(np.vstack([self.cells.levels, cells.levels]))[1][n:]] = True
            own = np.triu(np.outer(has, has), 1)
            row = np.full(own.shape, len(values), np.int32)
            row[own] = row.T[own] = np.arange(len(values))
            distances = np.vstack([values, np.full_like(values[:1], np.nan)])
            self._distances.add(distances[row[:n, :n][above]])
            shared = distances[row[:n, :n][above & of_common]]
            shared /= np.where(total := shared.sum(axis=0), total, np.inf)
            self._shares.add(shared)
            least = ZERO * np.fmax.reduce(distances)
            for grid, sums in zip(self.cells.grids, self._sums, strict=True):
                sums.add(mean_of_scores(_context_cosines(distances, row, grid, least)))
        self._waiting.clear()


def _context_cosines(distances: Floats, row: Ints, grid: Ints, least: Floats) -> Floats:
    """(n_level_pairs, n_context_pairs, n_regions), with pairs as in `numpy.triu_indices`.

    `row` says which of the (n_pairs, n_regions) distances is between each two cells. A missing
    cell gives NaN, and so does a coding vector whose squared length is not above `least`.
    """
    a, b = grid.T[np.array(np.triu_indices(grid.shape[1], 1))]
    i, j = np.triu_indices(len(grid), 1)
    # Twice the product of two vectors is the distances of their unlike ends less those of the like.
    ends = np.dstack([row[x[:, i], y[:, j]] for x, y in ((a, b), (b, a), (a, a), (b, b))]).ravel()
    starts = np.arange(0, len(ends) + 1, 4, dtype=np.int32)
    entries = np.tile([0.5, 0.5, -0.5, -0.5], len(ends) // 4), ends, starts
    products = sparse.csr_array(entries, (len(ends) // 4, len(distances))) @ distances
    cosines, lengths = products.reshape(len(a), len(i), len(least)), distances[row[a, b]]
    weights = 1 / np.sqrt(np.where(lengths > least, lengths, np.nan))
    cosines *= weights.take(i, axis=1)
    cosines *= weights.take(j, axis=1)
    return cosines.clip(-1, 1, out=cosines)
