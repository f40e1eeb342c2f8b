"""A region's cells as points in three dimensions, to look at."""

import numpy as np

from neuroabstract.core.arrays import Floats

_MOST_FOR_ALL_AXES = 512
"""With more cells, only the axes that are drawn are computed."""


def leading_axes(squared: Floats) -> Floats:
    """From (n, n) squared distances, which it may overwrite, to (n, 3) coordinates."""
    n = len(squared)
    for axis in (0, 1):
        squared -= squared.mean(axis=axis, keepdims=True)
    squared *= -1
    if n <= _MOST_FOR_ALL_AXES:
        values, vectors = np.linalg.eigh(squared)
    else:
        from scipy.sparse.linalg import eigsh

        start = np.random.default_rng(0).standard_normal(n)
        values, vectors = eigsh(squared, 3, which="LA", v0=start)
    return (vectors * np.sqrt(n * values.clip(0) / np.trace(squared)))[:, :-4:-1]
