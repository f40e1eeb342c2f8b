"""The terms of a factorial design: its main effects and interactions, as spaces of contrasts."""

from itertools import chain, combinations

import numpy as np
from scipy import linalg

from neuroabstract.core.arrays import Floats, Ints, number_rows


def terms_of(n_factors: int) -> list[tuple[int, ...]]:
    """The factors of each term, the main effects first."""
    return [*chain(*(combinations(range(n_factors), n) for n in range(1, n_factors + 1)))]


def term_spaces(levels: Ints) -> dict[tuple[int, ...], Floats]:
    """For cells with these levels, each term's orthonormal (n_dimensions, n_cells) contrasts.

    Where cells are missing, a term has only what the earlier ones leave.
    """
    taken, found = np.full((1, len(levels)), len(levels) ** -0.5), {}
    for term in terms_of(levels.shape[1]):
        kinds, kind = number_rows(levels[:, term])
        spanned = np.eye(len(kinds))[:, kind]
        _, strengths, axes = linalg.svd(spanned - spanned @ taken.T @ taken, full_matrices=False)
        if (strengths > 1e-9).any():
            found[term] = axes[strengths > 1e-9]
            taken = np.vstack([taken, found[term]])
    return found
