"""Whether one subject's contrasts agree across contexts more than unrelated patterns would.

Flipping the signs of pieces of the data tells a code from noise. But a conjunctive code is the same
in every piece, and its vectors are never exactly orthogonal. So the power along the main effect is
also set against that of the interaction, in the quasi-F of an analysis of variance over contexts
and partitions (Cochran 1951). Its degrees of freedom are multiplied by the dimensions of the noise,
as those of a repeated-measures design are by Box 1954.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc, ndtri, stdtr

from neuroabstract.core.arrays import Floats, Ints


class MeanSquares(NamedTuple):
    """One subject's (n_sites,) terms. Those of several subjects add."""

    top: Floats
    bottom: Floats
    top_variance: Floats
    bottom_variance: Floats
    n_free: Floats

    @classmethod
    def of(
        cls,
        main: Floats,
        every: Floats,
        cosine: Floats,
        partition: Ints,
        shape: tuple[int, int],
        n_free: int,
    ) -> "MeanSquares":
        """From what `PieceProducts` gives, and the numbers of contrasts and of contexts."""
        (n_contrasts, n_contexts), n = shape, partition.max() + 1
        mean = (partition == np.arange(n)[:, None]) / np.bincount(partition)[:, None]
        terms = []
        for products, size in (main, n_contrasts), (every - main, n_contrasts * (n_contexts - 1)):
            between = np.einsum("pi,ijr,qj->pqr", mean, products, mean, optimize=True) / max(
                1, size
            )
            whole = between.mean(axis=(0, 1))
            noise = (between.trace() / n - whole) / (n - 1)
            share = 2 * cosine / max(1, size)
            terms.append((whole, noise, share * whole**2, share * noise**2 / (n - 1)))
        of_main, of_rest = np.array(terms) + 0 * cosine
        top, bottom = of_main[::2] + of_rest[1::2], of_rest[::2] + of_main[1::2]
        return cls(top[0], bottom[0], top[1], bottom[1], n_free + 0 * top[0])


def beyond_chance(each: Iterable[Floats]) -> Floats:
    """(n_sites,): the p of the subjects' `MeanSquares`. It is NaN where nobody has noise."""
    top, bottom, top_variance, bottom_variance, n_free = np.nansum(list(each), axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        df = (
            (2 * top**2 / top_variance).clip(1, 1e7),
            (2 * bottom**2 / bottom_variance).clip(1, 1e7),
        )
        # The dimensions are themselves an estimate, as the variance of a t-test is.
        return np.where(n_free > 0, stdtr(n_free, ndtri(fdtrc(*df, top / bottom))), np.nan)
