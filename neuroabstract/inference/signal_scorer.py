"""The strength of a code, for measures that do not compute it on their way."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from neuroabstract.core.arrays import Floats, mean_of_scores
from neuroabstract.geometry.crossvalidated import Repeats
from neuroabstract.geometry.features import Cleaning
from neuroabstract.inference.engine import Block, Scorer, Scores, Shuffled
from neuroabstract.inference.ps_scorer import ParallelismScorer
from neuroabstract.inference.ratio import halves
from neuroabstract.inference.shuffles import Shuffles


@dataclass(frozen=True, eq=False)
class SignalScorer:
    """Gives the numerator of the cross-validated PS, and its denominator, the signal."""

    repeats: Repeats
    cleaning: Cleaning

    @property
    def block_width(self) -> int:
        return self._scorer.block_width

    def halves(self, data: Floats, block: Block) -> Floats:
        """(2, n_factors, n_regions), per feature."""
        return halves(self._scorer.score(data, block)[0].details["cv"])

    @cached_property
    def _scorer(self) -> ParallelismScorer:
        return ParallelismScorer(self.repeats.cell_units, 0, self.cleaning, self.repeats)


@dataclass(frozen=True, eq=False)
class WithGeometry:
    """Another scorer, whose details gain the `cv` and `distances` of PS."""

    scorer: Scorer
    geometry: ParallelismScorer

    @property
    def block_width(self) -> int:
        return min(self.scorer.block_width, self.geometry.block_width)

    def prepare(self, shuffles: Shuffles, round_: int) -> Any:
        return self.scorer.prepare(shuffles, round_)

    def score(self, data: Floats, block: Block) -> tuple[Scores, Shuffled]:
        scores, shuffled = self.scorer.score(data, block)
        found = self.geometry.score(data, block)[0].details
        kept = {key: found[key] for key in ("cv", "distances") if key in found}
        return replace(scores, details=scores.details | kept), shuffled


def signal_columns(each: Sequence[Scores]) -> dict[str, Floats]:
    """The mean denominator and numerator of the cross-validated PS, of those who have them."""
    if not (found := [halves(scores.details["cv"]) for scores in each if "cv" in scores.details]):
        return {}
    top, bottom = mean_of_scores(np.array(found))
    return {"signal": bottom} | ({} if np.isnan(top).all() else {"parallel_signal": top})
