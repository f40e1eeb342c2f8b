"""Permutation p-values and their family-wise correction."""

from collections.abc import Callable, Iterable
from typing import Protocol

import numpy as np

from neuroabstract.core.arrays import Bools, Floats, Ints

ALPHA = 0.05
"""The level at which summaries and figures call a corrected p significant."""

TIE = 1e-10
"""Scores closer than this are equal. Equivalent labellings differ by rounding alone."""


class Correction(Protocol):
    """A correction that pools neighbours. `Clustering` is one."""

    @property
    def threshold(self) -> float | None:
        """The statistic that joins a cluster, if there is one."""

    def __call__(
        self, statistic: Floats, null: Iterable[Floats], two_sided: bool
    ) -> dict[str, Floats]:
        """`p_fwe` and `cluster`, from a statistic and the pieces of its null."""

    def numbered(self, inside: Bools, rank: Floats) -> Ints:
        """Number the connected sets of some sites from 1, by their lowest rank. Others get 0."""


def p_values(
    observed: Floats, null: Callable[[], Iterable[Floats]], *, step_down: bool
) -> tuple[Floats, Floats]:
    """Compute p = (1 + shuffles at least as large) / (1 + shuffles), plain and corrected.

    With `step_down`, each region is standardised by the mean and SD of its null and observed
    values together, and compared with the maximum over the regions that rank no higher (Westfall
    and Young 1993). Otherwise it is compared with the raw maximum over all regions.

    Parameters
    ----------
    observed : (n_regions,)
        A region with NaN stays out of the family, and gets NaN.
    null
        Gives the same pieces of shape (n, n_regions) at each call.
    """
    p, centre, scale = against_null(observed, null())
    if not step_down:
        centre, scale = np.zeros(len(p)), np.ones(len(p))
    statistic = (observed - centre) * scale
    family = np.argsort(statistic, kind="stable")[: np.count_nonzero(~np.isnan(observed))]
    statistic, centre, scale = statistic[family], centre[family], scale[family]

    n_labellings, n_as_large = 1, np.ones(len(family))
    for piece in null():
        values = (piece.take(family, axis=1) - (centre - TIE)) * scale
        if step_down:
            highest = np.maximum.accumulate(values, axis=1)
        else:
            highest = values.max(axis=1, keepdims=True, initial=-np.inf)
        n_labellings += len(piece)
        n_as_large += (highest >= statistic).sum(axis=0)
    p_fwe = np.full(len(p), np.nan)
    p_fwe[family] = np.maximum.accumulate(n_as_large[::-1])[::-1] / n_labellings
    return p, np.maximum(p, p_fwe)


def against_null(observed: Floats, null: Iterable[Floats]) -> tuple[Floats, Floats, Floats]:
    """Each region's p, and the mean and one over the SD of its null and observed values."""
    # Measured from the observed value, which so counts as one more labelling that adds nothing.
    n_labellings, n_as_large = 1, np.where(np.isnan(observed), np.nan, 1)
    total, squares = np.zeros((2, len(observed)))
    for piece in null:
        excess = piece - observed
        n_labellings += len(piece)
        n_as_large += (excess >= -TIE).sum(axis=0)
        total += excess.sum(axis=0)
        squares += np.einsum("sr,sr->r", excess, excess)
    shift = total / n_labellings
    spread = np.sqrt(np.maximum(squares / n_labellings - shift**2, 0))
    return n_as_large / n_labellings, observed + shift, 1 / np.where(spread > TIE, spread, np.inf)


def holm(p: Floats) -> Floats:
    """Adjust one family of p-values as Holm 1979 does. NaN stays out of it."""
    adjusted, n = np.full(len(p), np.nan), np.count_nonzero(~np.isnan(p))
    rising = np.argsort(p)[:n]
    adjusted[rising] = np.maximum.accumulate(p[rising] * np.arange(n, 0, -1)).clip(0, 1)
    return adjusted


def false_discovery_rate(p: Floats) -> Floats:
    """Adjust one family of p-values as Benjamini and Hochberg 1995 do. NaN stays out of it."""
    adjusted, n = np.full(len(p), np.nan), np.count_nonzero(~np.isnan(p))
    falling = np.argsort(p)[:n][::-1]  # SciPy has this too, but takes a second to import.
    adjusted[falling] = np.minimum.accumulate(p[falling] * n / np.arange(n, 0, -1))
    return adjusted
