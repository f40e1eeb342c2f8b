"""Tests and intervals for a measure that is made of sums over the cross-validated products.

Its *replicates* are the subjects, or the sessions of a pseudo-population. One or two are too few,
and each then gives the jackknife's pseudo-values over their partitions (Tukey 1958).
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

from neuroabstract.core.arrays import Floats
from neuroabstract.core.design import Design
from neuroabstract.geometry.block import Block, Cleaning
from neuroabstract.geometry.cells import partitions
from neuroabstract.geometry.grams import Grams
from neuroabstract.geometry.subject import Held, grams_of
from neuroabstract.inference import draws
from neuroabstract.inference.second_level import LEAST_SUBJECTS

SUMS = "sums"
"""The key of the details under which such a measure keeps its `summary`."""

_MOST_SIGNS = 16


class Replicated(NamedTuple):
    """What a plan says of such a measure.

    Attributes
    ----------
    summary
        From some regions to (n, n_regions) values per feature, which are linear in the products.
    estimates
        From the (n_subjects, n, n_sites) summaries to the (n_targets, n_sites) columns.
    tested
        From those of replicates to each target's (n_replicates, n_values, n_sites), which the null
        takes to be 0 on average.
    two_sided
        Whether they may be other than 0 in any direction. If not there is one, which may be above.
    """

    summary: Callable[[Grams], Floats]
    estimates: Callable[[Floats], dict[str, Floats]]
    tested: Callable[[Floats], Sequence[Floats]]
    two_sided: bool

    def of(self, held: Held, design: Design, cleaning: Cleaning, *, apart: bool) -> Floats:
        """(n_replicates, n, n_sites): one session's summary or, `apart`, its pseudo-values."""

        def summary(design: Design, *, whole: bool = True) -> Floats:
            grams = grams_of(held, design, cleaning)
            parts = grams.in_blocks(lambda at: self.summary(grams[at]), np.arange(len(grams)), 1)
            return np.hstack(parts) * (1 if whole or grams.repeated else np.nan)

        whole, partition = summary(design), partitions(design)
        if not apart:
            return whole[None]
        if (n := partition.max() + 1) < LEAST_SUBJECTS or not isinstance(held, Block):
            return whole[None][:0]
        without = [summary(design.only(partition != out), whole=False) for out in range(n)]
        return whole + (n - 1) * (np.mean(without, axis=0) - without)

    def term(self, values: Floats) -> tuple[draws.Weights, Floats]:
        """For a test that flips the signs of many replicates. For a length, sets flip together."""
        if not self.two_sided:
            return draws.sign_flips(len(values)), values[:, 0]
        n = min(len(values), _MOST_SIGNS)
        sets = np.array([np.nansum(values[first::n], axis=0) for first in range(n)])
        products = np.einsum("ivs,jvs->ijs", sets, sets)[np.triu_indices(n)]
        size = np.where(np.abs(products).max(axis=0) > 0, np.abs(products).max(axis=0), np.nan)
        return draws.between_pieces(np.arange(n), flip=True), products / size

    def t_test(self, values: Floats) -> Floats:
        """For a few. Several values count as one, which is the lower bound of Box 1954."""
        n = (~np.isnan(values).all(axis=1)).sum(axis=0) * 1.0
        n[n < LEAST_SUBJECTS] = np.nan
        mean = np.nansum(values, axis=0) / n
        error = np.sqrt(np.nansum((values - mean) ** 2, axis=(0, 1)) / (n * (n - 1)))
        size = np.linalg.norm(mean, axis=0) if self.two_sided else mean[0]
        with np.errstate(divide="ignore", invalid="ignore"):
            return (1 + self.two_sided) * stdtr(n - 1, -size / error)
