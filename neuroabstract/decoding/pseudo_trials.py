"""Trials of separately recorded sessions, matched by their cell.

The units of one session always come from the same real trials, so they keep their noise
correlations.
"""

import numpy as np

from neuroabstract.core.arrays import Floats
from neuroabstract.core.regions import group_columns
from neuroabstract.geometry.cells import Cells


def pseudo_trials(
    data: Floats, cells: Cells, n: int, rng: np.random.Generator, *, average: bool
) -> Floats:
    """From one session's (n_trials, ...) to (n_cells * n, ...). No real trial serves twice.

    Each cell gets `n` of its trials at random, or with `average` all of them in `n` averages.
    """
    each = (data[rng.permutation(rows)] for rows in group_columns(cells.of_row, len(cells)))
    return np.concatenate([even_averages(trials, n) if average else trials[:n] for trials in each])


def even_averages(trials: Floats, n: int) -> Floats:
    """Deal trials into `n` averages whose noise is uncorrelated, and whose mean is that of all.

    Where the trials do not divide evenly, the plain averages are turned by the small rotation that
    gives them equal weight. Orthogonality keeps their noise uncorrelated.
    """
    share = np.arange(len(trials)) % n == np.arange(n)[:, None]
    counts = share.sum(axis=1)
    have, want = np.sqrt(counts / len(trials)), np.full(n, n**-0.5)
    rotation = (
        np.eye(n)
        + 2 * np.outer(want, have)
        - np.outer(have + want, have + want) / (1 + have @ want)
    )
    weights = np.sqrt(n / len(trials)) * rotation @ (share / np.sqrt(counts)[:, None])
    return np.tensordot(weights, trials, axes=1)
