"""The array types of annotations, and two small operations that every layer uses."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]


def mean_of_scores(scores: Floats, axis: int = 0) -> Floats:
    """Average the scores that exist. The mean of none is NaN."""
    if scores.size and not np.isnan(mean := scores.mean(axis=axis)).any():
        return mean
    count = np.count_nonzero(~np.isnan(scores), axis=axis)
    return np.nansum(scores, axis=axis) / np.where(count > 0, count, np.nan)


def number_rows(rows: Ints) -> tuple[Ints, Ints]:
    """Return the distinct rows in sorted order, and the position of each row among them."""
    order = np.lexsort(rows.T[::-1]) if rows.shape[1] else np.arange(len(rows))
    ordered = rows[order]
    first = np.ones(len(rows), dtype=bool)
    first[1:] = (ordered[1:] != ordered[:-1]).any(axis=1)
    numbers = np.empty(len(rows), dtype=np.intp)
    numbers[order] = np.cumsum(first) - 1
    return ordered[first], numbers
