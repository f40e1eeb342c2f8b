"""The distances and cosines of a group, and whether its subjects share a conjunctive code.

Under a parallel code, noise, or conjunctive codes that are each subject's own, no two contexts are
more alike than any others. A conjunctive code that is shared makes the same contexts alike in
everyone, which an analysis of variance of the cosines shows. Two contexts give one cosine for each
pair of levels, so there the pairs are compared. A parallel code can make those differ too.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import fdtrc, stdtr

from neuroabstract.core.arrays import Bools, Floats, Ints, mean_of_scores, number_rows
from neuroabstract.core.limits import MAX_DETAILED_VALUES
from neuroabstract.geometry.cells import Cells
from neuroabstract.geometry.cosines import context_cosines, square
from neuroabstract.inference.correction import ALPHA, false_discovery_rate


def _compared(grid: Ints) -> int:
    """The axis along which cosines are compared: pairs of contexts, or else pairs of levels."""
    return int(len(grid) > 2)


class _Sum:
    """Of the values that exist, with their number."""

    def __init__(self) -> None:
        self.total: Floats = np.zeros(())
        self.count: Floats = np.zeros(())

    def add(self, values: Floats) -> None:
        exists = ~np.isnan(values)
        self.total, self.count = self.total + np.where(exists, values, 0), self.count + exists

    @property
    def mean(self) -> Floats:
        return self.total / np.where(self.count > 0, self.count, np.nan)


class GroupGeometry:
    """Means over subjects, who need not share features or have the same cells.

    Subjects wait until a mean is asked for, or until they fill too much memory.

    Attributes
    ----------
    units
        The cells that anyone has.
    """

    def __init__(self, each: Sequence[Cells]) -> None:
        cells = number_rows(np.vstack([units.levels for units in each]))[0]
        keys, rows = np.column_stack([cells, 0 * cells[:, 0]]), np.arange(len(cells))
        self.units = Cells(keys, np.ones(len(cells)), rows, each[0].n_levels)
        self.n_subjects = 0
        self._waiting: list[tuple[Cells, Floats]] = []
        self._distances = _Sum()
        self._sums = [(_Sum(), _Sum(), _Sum()) for _ in self.units.grids]

    def add(self, units: Cells, distances: Floats) -> None:
        """Take in one subject's squared distances, (n_pairs, n_regions) for their own cells."""
        if len(self.units) ** 2 * distances.shape[1] <= 2 * MAX_DETAILED_VALUES:
            self.n_subjects += 1
            self._waiting.append((units, distances))
        if sum(values.size for _, values in self._waiting) > MAX_DETAILED_VALUES:
            self._catch_up()

    def distances(self) -> Floats:
        """(n_pairs, n_regions), with pairs of `units` as in `numpy.triu_indices`."""
        self._catch_up()
        return self._distances.mean

    def cosines(self, factor: int) -> Floats:
        """(n_context_pairs, n_regions), averaged over the factor's pairs of levels."""
        self._catch_up()
        return self._sums[factor][0].mean

    def could_be_shared(self, p_shared: Floats) -> Bools:
        """(n_factors, n_regions): where a shared conjunctive code is seen, and could give the PS.

        A small `p_shared` rules that out, and where it is NaN its approximation does. The others
        are one family, so that many regions raise no more false alarms than one. Where the cosines
        cannot tell, `p_shared` decides alone.
        """
        if self.n_subjects < 2:
            return p_shared > ALPHA
        p, p_beyond = np.stack([self._tests(factor) for factor in range(len(p_shared))], axis=1)
        p[np.isnan(p_shared) & (p_beyond <= ALPHA)] = 1
        p[p_shared <= ALPHA] = np.nan
        if (p <= ALPHA).any():
            p = false_discovery_rate(p.ravel()).reshape(p.shape)
        return np.where(np.isnan(p), p_shared > ALPHA, p <= ALPHA)

    def _tests(self, factor: int) -> Floats:
        """(2, n_regions): the p of no shared conjunctive code, and an approximate `p_shared`.

        That sets PS against the sampling error of a mean of cosines that vary as the shared ones
        do. With two contexts it is 0, so that only the real `p_shared` can raise a doubt.
        """
        ps = mean_of_scores(self.cosines(factor))
        _, deviations, squares = self._sums[factor]
        n_levels = self.units.n_levels[factor]
        known = deviations.count > 0
        n_cosines = known.sum(axis=(0, 1))
        axis = _compared(self.units.grids[factor])
        n_free = (n_cosines - known.any(axis=axis).sum(axis=0)).astype(float)
        n_subjects = deviations.count.sum(axis=(0, 1)) / np.maximum(n_cosines, 1)
        n_free[(n_free < 1) | (n_subjects <= 1)] = np.nan
        between = np.nansum(deviations.total * deviations.mean, axis=(0, 1))
        within = np.maximum(squares.total - between, 1e-12)
        # Two pairs with a level in common have cosines that correlate by a quarter.
        df = n_free / (1 + (n_levels - 2) / 8)
        p = fdtrc(df, df * (n_subjects - 1), between * (n_subjects - 1) / within)
        variance = between / (n_subjects * n_free) * (n_levels + 2) / 4 / np.maximum(n_cosines, 1)
        p_beyond = stdtr(df, -ps / np.sqrt(np.maximum(variance, 1e-24)))
        return np.array([p, p_beyond if axis else 0 * p])

    def _catch_up(self) -> None:
        n = len(self.units)
        for units, values in self._waiting:
            places = number_rows(np.vstack([self.units.levels, units.levels]))[1][n:]
            distances = square(values, places, n)
            self._distances.add(distances[np.triu_indices(n, 1)])
            for grid, (means, deviations, squares) in zip(
                self.units.grids, self._sums, strict=True
            ):
                cosines = context_cosines(distances, grid)
                means.add(mean_of_scores(cosines))
                cosines -= np.expand_dims(mean_of_scores(cosines, _compared(grid)), _compared(grid))
                deviations.add(cosines)
                squares.add(np.nansum(cosines**2, axis=(0, 1)))
        self._waiting.clear()
