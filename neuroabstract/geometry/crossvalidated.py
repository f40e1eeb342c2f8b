"""What the cross-validated PS is made of. All of it is linear in the cross-validated Gram matrix.

With ⟨u, v⟩× the mean inner product of observations that share no noise, each ⟨v_i, v_j⟩× of two
contexts is averaged over the level pairs that both have, and multiplied by the number of pairs. The
numerator is the mean of those with i ≠ j. Those with i = j are the contexts' squared lengths, and
their mean is the signal.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from neuroabstract.core.arrays import Floats, Ints
from neuroabstract.geometry.cells import Cells
from neuroabstract.geometry.parallelism import has_pair


@dataclass(frozen=True, eq=False)
class Repeated:
    """The cells that are repeated, and the degrees of freedom of their noise."""

    cells: Cells
    n_free: float

    def moments(self, crossed: Floats, noise: Floats, n_features: Ints) -> Floats:
        """Numerator and signal per feature, their variances and covariance, and their df.

        Takes the matrices of `Grams`, and returns (6, n_factors, n_regions).
        """
        forms, n = self._forms, np.maximum(n_features, 1)
        errors = np.tensordot(forms[2:], noise, ((2, 3), (1, 2))) / n**2
        n_free = self.n_free * (np.array(self.cells.n_levels)[:, None] - 1) + 0 * errors[0]
        return np.vstack([np.tensordot(forms[:2], crossed, ((2, 3), (1, 2))) / n, errors, [n_free]])

    def by_context(
        self, crossed: Floats, noise: Floats, n_features: Ints
    ) -> Iterator[tuple[int, list[int], Floats]]:
        """Each factor's number, the other factors' levels in each of its contexts, and moments.

        Those are (3, n_regions): the squared length per feature, its variance, and its covariance
        with the numerator.
        """
        forms, n = self._forms, np.maximum(n_features, 1)
        rows = (1, crossed, n), (3, noise, n**2), (4, noise, n**2)
        # (n_factors, n_cells, 3, n_regions): what each cell's column adds to these moments.
        shares = [gram.swapaxes(0, 1) @ forms[row].T / size[:, None] for row, gram, size in rows]
        for factor, own in enumerate(np.transpose(shares, (3, 1, 0, 2))):
            grid = self.cells.grids[factor]
            grid = grid[(forms[1, factor].diagonal()[grid] * (grid >= 0)).any(axis=1)]
            levels = np.delete(self.cells.levels[grid.max(axis=1)], factor, axis=1)
            sums = (own[grid] * (grid >= 0)[..., None, None]).sum(axis=1)
            sums *= len(grid) ** np.array([[1], [2], [1]])  # The signal is their mean.
            yield from zip([factor] * len(grid), levels.tolist(), sums, strict=True)

    @cached_property
    def _forms(self) -> Floats:
        """(5, n_factors, n_cells, n_cells): the weights behind the first rows of `moments`."""
        n_cells = len(self.cells)
        forms = np.zeros((5, len(self.cells.grids), n_cells, n_cells))
        for grid, own in zip(self.cells.grids, forms.swapaxes(0, 1), strict=True):
            between, within = _weights(grid, n_cells)
            own[:] = between, within, between @ between, within @ within, between @ within
        return forms


def _weights(grid: Ints, n_cells: int) -> tuple[Floats, Floats]:
    """Of the cells' products, in one factor's numerator and in its signal."""
    crossed = has_pair(grid)  # If not, a factor still has a signal.
    signs, counts, n_pairs = np.zeros((n_cells, n_cells)), np.zeros((len(grid) + 1,) * 2), 0
    for pair in combinations(range(grid.shape[1]), 2):
        if len(contexts := np.flatnonzero((grid[:, pair] >= 0).all(axis=1))) > crossed:
            cells, ends = grid[contexts][:, pair].ravel(), np.tile([1, -1], len(contexts))
            signs[cells[:, None], cells] += ends[:, None] * ends
            counts[contexts[:, None], contexts] += 1
            n_pairs += 1
    context = np.full(n_cells, -1)
    context[grid[grid >= 0]] = np.nonzero(grid >= 0)[0]
    means = n_pairs * signs / np.maximum(counts, 1)[context[:, None], context]
    same, n = context[:, None] == context, np.count_nonzero(counts.diagonal())
    between = means * ~same / (np.count_nonzero(counts) - n if crossed else np.nan)
    return between, means * same / max(n, 1)
