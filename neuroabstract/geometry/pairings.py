"""The parallelism of a split of the cells, under the best way to pair its two sides."""

from functools import cache
from itertools import permutations

import numpy as np

from neuroabstract.core.arrays import Bools, Floats, Ints
from neuroabstract.geometry.parallelism import ZERO

MOST_TRIED = 6
"""With more cells on a side, the pairings are too many to try, and the best is searched for."""


def best_parallelism(gram: Floats, sides: Bools) -> Floats:
    """(n_splits,), from the (n_cells, n_cells) products and the (n_splits, n_cells) sides."""
    n, order = len(gram) // 2, np.argsort(sides, axis=1, kind="stable")
    a, b = order[:, :n].repeat(n, axis=1), np.tile(order[:, n:], n)  # Every vector across a split.
    inner = sum(
        sign * gram[x[:, :, None], y[:, None]]
        for sign, x, y in ((1, a, a), (1, b, b), (-1, a, b), (-1, b, a))
    )
    squared = np.einsum("sii->si", inner)
    scale = 1 / np.sqrt(np.where(squared > ZERO * np.abs(gram).max(), squared, np.nan))
    cosines = inner * scale[:, :, None] * scale[:, None]
    if n > MOST_TRIED:
        return np.array([_searched(own, n) for own in cosines])
    return np.fmax.reduce(cosines.reshape(len(sides), -1)[:, _pairs(n)].mean(axis=2), axis=1)


@cache
def _pairs(n: int) -> Ints:
    """(n_pairings, n_pairs): where each two vectors of a pairing are among the flat cosines."""
    vectors, (i, j) = n * np.arange(n) + np.array([*permutations(range(n))]), np.triu_indices(n, 1)
    return vectors[:, i] * n**2 + vectors[:, j]


def _searched(cosines: Floats, n: int) -> float:
    """Pair the cells as best fits the mean direction, take the new mean, and repeat."""
    from scipy.optimize import linear_sum_assignment

    cosines, best = np.nan_to_num(cosines), -np.inf
    for start in (np.arange(n * n), *np.arange(n * n).reshape(n, n).diagonal()[:, None]):
        chosen, last = start, -np.inf
        while True:
            fit = cosines[chosen].sum(axis=0).reshape(n, n)
            chosen = n * np.arange(n) + linear_sum_assignment(fit, maximize=True)[1]
            if (total := cosines[np.ix_(chosen, chosen)].sum()) <= last + 1e-12:
                break
            last = total
        best = max(best, (last - n) / (n * (n - 1)))
    return best
