"""Any statistic of a region's cell means, as observed and as shuffled."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from neuroabstract.core.arrays import Bools, Floats, Ints
from neuroabstract.geometry.cells import Cells
from neuroabstract.geometry.features import Cleaning
from neuroabstract.geometry.gram import cell_grams, unit_gram
from neuroabstract.inference.engine import Block, Scores, Shuffled
from neuroabstract.inference.shuffles import Shuffles

Statistic: TypeAlias = Callable[[Floats, Ints], Any]
"""From the inner products of the centred cell means, and the (n_cells, n_factors) levels of those
cells, to one number or to one for each factor."""


@dataclass(frozen=True, eq=False)
class GramScorer:
    """It calls the statistic once for each region and shuffle."""

    statistic: Statistic
    units: Cells
    subject: int
    cleaning: Cleaning
    noise_groups: Ints | None
    block_width: int = 8

    def prepare(self, shuffles: Shuffles, round_: int) -> tuple[int, Ints]:
        return shuffles.factor, shuffles.sources(self.subject, round_)

    def score(self, data: Floats, block: Block) -> tuple[Scores, Shuffled]:
        grams = np.zeros((len(block.members), len(self.units), len(self.units)))
        n_features = np.zeros(len(grams), int)
        for r, columns in enumerate(block.members):
            for values in self.cleaning.pieces(data, columns):
                n_features[r] += values.shape[1]
                grams[r] += unit_gram(self.cleaning.whitened(values, self.noise_groups), self.units)
        observed = np.array([self._value(gram, np.arange(len(gram))) for gram in grams]).T
        observed[:, block.too_sparse(n_features)] = np.nan

        def shuffled(prepared: tuple[int, Ints], scored: Bools) -> Floats:
            factor, sources = prepared
            return np.nan_to_num([[self._value(g, s)[factor] for g in grams] for s in sources])

        return block.scores(observed, n_features), shuffled

    def _value(self, gram: Floats, source: Ints) -> Floats:
        units = self.units
        if len(units) > len(units.levels):
            units = replace(units, weights=units.weights[source])
        gram = cell_grams(gram[source[:, None], source, None], units)[..., 0]
        gram = gram - gram.mean(axis=0) - gram.mean(axis=1, keepdims=True) + gram.mean()
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.array(self.statistic(gram, self.units.levels), dtype=float, ndmin=1)
