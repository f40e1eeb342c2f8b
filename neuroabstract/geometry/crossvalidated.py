"""Inner products across independent partitions, and the two halves of the cross-validated PS.

With ⟨u, v⟩× the mean inner product of u from one partition and v from another, the numerator is
the sum over level pairs of the mean ⟨v_i, v_j⟩× of distinct contexts, and the denominator that of
the mean ⟨v_i, v_i⟩×. Noise is independent between partitions, so it biases neither. Both are linear
in the cells' cross-validated Gram matrix.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from neuroabstract.core.arrays import Floats, Ints
from neuroabstract.geometry.cells import Cells
from neuroabstract.geometry.parallelism import has_pair


@dataclass(frozen=True, eq=False)
class Repeated:
    """The cells that every partition holds, and the degrees of freedom of their noise."""

    cells: Cells
    n_free: float

    def moments(self, crossed: Floats, noise: Floats, n_features: Ints) -> Floats:
        """Numerator and denominator per feature, their variances and covariance, and their df.

        Takes the matrices of `Grams`, and returns (6, n_factors, n_regions).
        """
        forms, n = self._forms, np.maximum(n_features, 1)
        errors = np.tensordot(forms[2:], noise, ((2, 3), (1, 2))) / n**2
        n_free = self.n_free * (np.array(self.cells.n_levels)[:, None] - 1) + 0 * errors[0]
        return np.vstack([np.tensordot(forms[:2], crossed, ((2, 3), (1, 2))) / n, errors, [n_free]])

    @cached_property
    def _forms(self) -> Floats:
        """(5, n_factors, n_cells, n_cells): the weights behind the first rows of `moments`."""
        n_cells = len(self.cells)
        forms = np.zeros((5, len(self.cells.grids), n_cells, n_cells))
        for grid, (between, within, *squares) in zip(
            self.cells.grids, forms.swapaxes(0, 1), strict=True
        ):
            crossed = has_pair(grid)  # If not, a factor still has a denominator.
            between += 0 if crossed else np.nan
            for pair in combinations(range(grid.shape[1]), 2):
                cells = grid[:, pair][(grid[:, pair] >= 0).all(axis=1)]
                if (n := len(cells)) >= 1 + crossed:
                    context, end = np.divmod(np.arange(2 * n), 2)
                    signs, same = 1 - 2 * (end[:, None] ^ end), context[:, None] == context
                    where = cells.reshape(-1, 1), cells.ravel()
                    between[where] += signs * ~same / max(1, n * (n - 1))
                    within[where] += signs * same / n
            squares[0] += between @ between
            squares[1] += within @ within
            squares[2] += between @ within
        return forms
