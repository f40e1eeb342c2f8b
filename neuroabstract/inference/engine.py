"""Scoring regions, as observed and as shuffled, for any measure.

Blocks of regions depend only on the design, each writes to its own columns, and subjects are added
in order. So a seed gives the same bits for any number of workers.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeAlias

import numpy as np
from joblib import effective_n_jobs

from neuroabstract.core.arrays import Bools, Floats, Ints
from neuroabstract.core.progress import track
from neuroabstract.core.regions import Regions
from neuroabstract.core.workers import in_threads
from neuroabstract.inference.null import Null
from neuroabstract.inference.shuffles import Shuffles


@dataclass(frozen=True, eq=False)
class Scores:
    """The observed scores of one subject, or of pooled subjects.

    Attributes
    ----------
    values : (n_factors, n_regions)
    n_features, n_expected : (n_regions,)
        The usable features of each region, and how many it would have if all were there.
    details
        Whatever else the measure computes, each with the regions on its last axis.
    """

    values: Floats
    n_features: Ints
    n_expected: Ints
    details: dict[str, Floats] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Block:
    """Consecutive regions out of `total`, starting with number `first`."""

    first: int
    total: int
    members: Sequence[Ints]
    sizes: Ints
    min_coverage: float

    def too_sparse(self, n_features: Ints) -> Bools:
        """Which regions have too few usable features for a score."""
        return (n_features < self.min_coverage * self.sizes) | (n_features == 0)

    def scores(self, values: Floats, n_features: Ints, **details: Floats) -> Scores:
        """Wrap up what was observed."""
        n_expected = np.maximum(self.sizes, [len(columns) for columns in self.members])
        return Scores(values, n_features, n_expected, details)


Shuffled: TypeAlias = Callable[[Any, Bools], Floats]
"""From a prepared round and the regions that have a score, to (n_shuffles, n_regions) scores."""


class Scorer(Protocol):
    """A measure, set up for the design of one subject or of pooled subjects."""

    @property
    def block_width(self) -> int:
        """How many regions to take at a time."""

    def prepare(self, shuffles: Shuffles, round_: int) -> Any:
        """Do the work on a round of shuffles that all regions share."""

    def score(self, data: Floats, block: Block) -> tuple[Scores, Shuffled]:
        """Score a block as observed, and return with it the means to score it shuffled."""


def score_regions(
    scorer: Scorer,
    data: Floats,
    regions: Regions,
    nulls: Sequence[Null] = (),
    *,
    min_coverage: float,
    n_jobs: int,
) -> Scores:
    """Score every region, and add its shuffled scores to the nulls."""
    sizes = np.array(list(map(len, regions.members))) if regions.sizes is None else regions.sizes
    starts = range(0, len(regions), scorer.block_width)
    spans = [slice(start, start + scorer.block_width) for start in starts]
    # Workers wait for each other at every step of progress. Wide blocks are the quick ones.
    n = 4 * max(scorer.block_width, effective_n_jobs(n_jobs))
    steps = [spans[i : i + n] for i in range(0, len(spans), n)]
    rounds: list[tuple[Null, Floats, Any]] = []

    def work(span: slice) -> Scores:
        block = Block(span.start, len(regions), regions.members[span], sizes[span], min_coverage)
        scores, shuffled = scorer.score(data, block)
        for null, rows, prepared in rounds:
            if (scored := ~np.isnan(scores.values[null.factor])).any():
                null.add(rows, span, shuffled(prepared, scored), scored)
        return scores

    for number in range(max([1, *(null.shuffles.n_rounds for null in nulls)])):
        rounds[:] = [
            (null, null.store.round(number), scorer.prepare(null.shuffles, number))
            for null in nulls
            if number < null.shuffles.n_rounds
        ]
        parts = []
        for step in track(steps, len(steps), "Batches of regions"):
            parts += in_threads(work, step, n_jobs)
    scores = Scores(
        np.hstack([part.values for part in parts]),
        np.concatenate([part.n_features for part in parts]),
        np.concatenate([part.n_expected for part in parts]),
        {key: np.concatenate([p.details[key] for p in parts], -1) for key in parts[0].details},
    )
    for null in nulls:
        null.close_subject(~np.isnan(scores.values[null.factor]))
    return scores
