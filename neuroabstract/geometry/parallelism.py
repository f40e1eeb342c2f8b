"""The parallelism score (PS) from Gram matrices.

For two levels of a factor, each context that holds both gives a coding vector, the difference of
the two cell means. The pair's PS is the mean cosine over all pairs of distinct contexts, and the
factor's PS is the mean over its level pairs. A pair with fewer than two contexts, or with a coding
vector of length zero, has no score. Contexts are matched as in Ito et al. 2022.

`tests/measures/test_parallelism.py` holds this to a literal definition on the features.
"""

import numpy as np

from neuroabstract.core.arrays import Floats, Ints

ZERO = 1e-13
"""A squared length below this share of its ends' squared lengths is rounding error."""


def inverse_lengths(grams: Floats, first: Ints, second: Ints) -> Floats:
    """Compute 1 / |first - second| for cells of any matching shapes; NaN for a zero vector."""
    ends = grams[first, first] + grams[second, second]
    squared = ends - 2 * grams[first, second]
    squared[squared <= ZERO * ends] = np.nan
    return 1 / np.sqrt(squared)


def has_pair(grid: Ints) -> bool:
    """Whether any two levels share two contexts, which a score needs."""
    present = (grid >= 0).astype(int)
    return bool((np.triu(present.T @ present, 1) >= 2).any())


def pair_scores(grams: Floats, grid: Ints) -> Floats:
    """Compute the PS of every pair of levels.

    Parameters
    ----------
    grams : (n_cells, n_cells, n_regions)
    grid : (n_contexts, n_levels)
        The cell of each context and level, or -1.

    Returns
    -------
    (n_pairs, n_regions), with pairs in the order of `numpy.triu_indices`. NaN for no score.
    """
    pairs = np.column_stack(np.triu_indices(grid.shape[1], 1))
    scores = np.full((len(pairs), grams.shape[-1]), np.nan)
    for number, pair in enumerate(pairs):
        both = grid[:, pair]
        a, b = both[(both >= 0).all(axis=1)].T
        n = len(a)
        if n < 2:
            continue
        inner = grams[a[:, None], a] + grams[b[:, None], b] - 2 * grams[a[:, None], b]
        weight = inverse_lengths(grams, a, b)
        inner[np.arange(n), np.arange(n)] = 0
        scores[number] = np.einsum("ijr,ir,jr->r", inner, weight, weight) / (n * (n - 1))
    return np.clip(scores, -1, 1)
