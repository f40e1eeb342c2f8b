"""The difference in a measure between two sides: subsets of a subject's trials, or regions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NoReturn

import numpy as np

from neuroabstract.core.arrays import Bools, Floats, Ints, mean_of_scores, number_rows
from neuroabstract.core.design import Design
from neuroabstract.core.regions import Regions
from neuroabstract.geometry.crossvalidated import Repeats
from neuroabstract.geometry.features import columns_of, usable_features
from neuroabstract.geometry.partitions import repeat_numbers
from neuroabstract.inference.engine import Block, Scorer, Scores, Shuffled
from neuroabstract.inference.signal_scorer import SignalScorer

_DRAWS = 10


def matched_subsets(design: Design, side: Ints, rng: np.random.Generator) -> list[list[Bools]]:
    """Draw pairs of subsets with the same count in every cell: the lower of the two sides' counts.

    Noise shrinks PS, so with unequal counts the larger subset would win. `side` is 0 or 1, or -1
    for an observation in neither. There is one draw if no choice has to be made.
    """
    cell, counts = number_rows(design.codes)[1], cell_counts(design, side)
    common = counts.min(axis=0)
    n_draws = _DRAWS if (counts != common)[:, common > 0].any() else int(common.any())
    draws = []
    for _ in range(n_draws):
        order, rank = rng.permutation(len(cell)), np.empty_like(cell)
        rank[order] = repeat_numbers((3 * cell + side + 1)[order])
        draws.append([(side == s) & (rank < common[cell]) for s in (0, 1)])
    return draws


def cell_counts(design: Design, side: Ints) -> Ints:
    """(2, n_cells): the observations that each side has in each cell."""
    cell = number_rows(design.codes)[1]
    return np.array([np.bincount(cell[side == s], minlength=cell.max() + 1) for s in (0, 1)])


def only(design: Design, kept: Bools) -> Design:
    """The design in which the other observations are incomplete, and so left out."""
    return replace(design, codes=np.where(kept[:, None], design.codes, -1))


def matched_repeats(design: Design, sides: Sequence[Bools]) -> list[Repeats]:
    """Each side's repeats of the cells that both repeat. Empty if there are none.

    Counts need not match, since they bias no product across partitions.
    """
    cell = number_rows(design.codes)[1]
    common = np.intersect1d(cell[sides[0]], cell[sides[1]])
    while True:
        first, second = (
            Repeats.from_design(only(design, s & np.isin(cell, common))) for s in sides
        )
        if not (first and second):
            return []
        repeated = np.intersect1d(cell[first.units.of_row >= 0], cell[second.units.of_row >= 0])
        if len(repeated) == len(common):
            return [first, second]
        common = repeated


@dataclass(frozen=True, eq=False)
class OfRows:
    """Gives a scorer some of the observations, through the `observations` of its measure."""

    scorer: Scorer
    rows: Bools
    observations: Callable[[Floats], Floats]

    @property
    def block_width(self) -> int:
        return self.scorer.block_width

    def prepare(self, *_: object) -> NoReturn:
        raise NotImplementedError("A subset is never shuffled.")

    def score(self, data: Floats, block: Block) -> tuple[Scores, Shuffled]:
        values = columns_of(data, np.concatenate(block.members))
        usable = usable_features(values)
        members = np.split(np.arange(len(usable)), np.cumsum(list(map(len, block.members)))[:-1])
        # Coverage is judged on all observations: a neuron may be silent in just these.
        part = replace(block, members=[m[usable[m]] for m in members], min_coverage=0)
        return self.scorer.score(self.observations(values[self.rows]), part)[0], self.prepare


@dataclass(frozen=True, eq=False)
class ContrastScorer:
    """Its details are `sides`, the two scores averaged over the draws, and `halves`.

    `halves` (2, 2, n_factors, n_regions) is the numerator and then the denominator of each side's
    cross-validated PS.

    Attributes
    ----------
    draws
        Pairs of scorers. If None, the sides' scores are their denominators.
    signals
        A pair, or none if there are no repeats.
    regions
        The regions of each side, where they differ.
    """

    draws: Sequence[Sequence[Scorer]] | None
    signals: Sequence[SignalScorer]
    n_factors: int
    regions: Sequence[Regions] = ()

    @property
    def block_width(self) -> int:
        widths = [scorer.block_width for scorer in (self.draws[0] if self.draws else ())]
        return min(widths + [signal.block_width for signal in self.signals], default=256)

    def prepare(self, *_: object) -> NoReturn:
        raise NotImplementedError("A contrast is tested over subjects, with no shuffled labels.")

    def score(self, data: Floats, block: Block) -> tuple[Scores, Shuffled]:
        blocks = [_same_block(block, regions) for regions in self.regions] or [block]
        counts = [_n_usable(data, part.members) for part in blocks]
        sparse = np.any([part.too_sparse(n) for part, n in zip(blocks, counts, strict=True)], 0)
        first, second = blocks[0], blocks[-1]
        halves = np.full((2, 2, self.n_factors, len(block.members)), np.nan)
        for side, (signal, part) in enumerate(zip(self.signals, (first, second), strict=False)):
            found = signal.halves(data, part)
            by_factor = found.shape[1] == self.n_factors
            halves[:, side] = found if by_factor else mean_of_scores(found, 1)[:, None]
        draws = [
            [one.score(data, first)[0].values, other.score(data, second)[0].values]
            for one, other in self.draws or ()
        ]
        sides = np.reshape(draws, (-1, *halves.shape[1:]))
        sides = mean_of_scores(_paired(halves[1:] if self.draws is None else sides))
        sides, halves = np.where(sparse, np.nan, sides), np.where(sparse, np.nan, _paired(halves))
        return block.scores(
            sides[0] - sides[1], np.sum(counts, axis=0), sides=sides, halves=halves
        ), self.prepare


def _n_usable(data: Floats, members: Sequence[Ints]) -> Ints:
    distinct, place = np.unique(np.concatenate(members), return_inverse=True)
    usable = usable_features(columns_of(data, distinct))[place]
    region = np.arange(len(members)).repeat(list(map(len, members)))
    return np.bincount(region[usable], minlength=len(members))


def _paired(values: Floats) -> Floats:
    """A score needs its partner, on the second axis."""
    return values + 0 * values[:, ::-1]


def _same_block(block: Block, regions: Regions) -> Block:
    span = slice(block.first, block.first + len(block.members))
    assert regions.sizes is not None
    return replace(block, members=regions.members[span], sizes=regions.sizes[span])
