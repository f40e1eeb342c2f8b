"""The permutation test of PS: subjects in turn, and blocks of regions in parallel.

Blocks depend only on the design, each writes to its own columns, and subjects are added in order.
So a seed gives the same bits for any number of workers.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from scipy import sparse

from neuroabstract.core.arrays import Bools, Floats, Ints
from neuroabstract.core.errors import InputError
from neuroabstract.core.limits import MAX_NULL_VALUES
from neuroabstract.core.regions import Regions
from neuroabstract.core.workers import in_threads
from neuroabstract.geometry.gram import cell_grams, region_grams
from neuroabstract.geometry.parallelism import mean_of_scores, pair_scores
from neuroabstract.geometry.reordered import can_tabulate, score_table, table_rows
from neuroabstract.geometry.units import Units
from neuroabstract.inference.correction import p_values
from neuroabstract.inference.null_store import NullStore
from neuroabstract.inference.shuffles import ROUND, Shuffles

CORRECTIONS = ("step-down", "max", "ito2022")

_BLOCK_REGIONS = 32
_BLOCK_VALUES = 1 << 22


@dataclass(frozen=True, eq=False)
class Scores:
    """The observed PS of one subject, or of a group mean.

    Attributes
    ----------
    pairs
        For each factor, (n_level_pairs, n_regions).
    n_features, n_expected : (n_regions,)
        The usable features of each region, and how many it would have if all were there.
    """

    pairs: tuple[Floats, ...]
    n_features: Ints
    n_expected: Ints

    @cached_property
    def ps(self) -> Floats:
        """(n_factors, n_regions)."""
        return np.array([mean_of_scores(pairs) for pairs in self.pairs])


@dataclass(frozen=True, eq=False)
class _Round:
    """One round of one subject's shuffles for one factor, and the sums to add their scores to."""

    sources: Ints
    table_rows: sparse.csr_array | None
    sums: Floats


class ParallelismTest:
    """A permutation test of the mean PS over subjects, fed one subject at a time.

    Parameters
    ----------
    subjects
        The units of everyone who will be added.
    scratch
        A folder for null values that are too many to keep in memory.
    """

    def __init__(
        self,
        subjects: Sequence[Units],
        *,
        null: str,
        shared: bool,
        correction: str,
        permutations: int,
        seed: int,
        min_coverage: float,
        n_jobs: int,
        scratch: Path,
    ) -> None:
        self._subjects, self._null, self._correction = subjects, null, correction
        self._seed, self._min_coverage, self._n_jobs = seed, min_coverage, n_jobs
        self._scratch = scratch
        self.shuffles = [
            Shuffles(subjects, f, null=null, shared=shared, permutations=permutations, seed=seed)
            for f in range(len(subjects[0].n_levels) if permutations else 0)
        ]
        self._stores: list[NullStore] = []
        self.scores: list[Scores] = []

    def add(self, data: Floats, regions: Regions) -> Scores:
        """Score the next subject's observations `units.rows`, as observed and as shuffled."""
        subject = len(self.scores)
        units = self._subjects[subject]
        self._stores = self._stores or self._new_stores(len(regions))
        most = max((shuffles.n_shuffles for shuffles in self.shuffles), default=0)
        for number in range(max(1, -(-most // ROUND))):
            scores = self._score(data, units, regions, self._rounds(subject, number))
        self.scores.append(scores)
        return scores

    def observe(self, data: Floats, units: Units, regions: Regions) -> Scores:
        """Score observations that are not part of the test."""
        return self._score(data, units, regions, {})

    def result(self) -> tuple[Floats, Floats, Floats]:
        """Return the mean PS, p and corrected p, each (n_factors, n_regions)."""
        each = np.array([scores.ps for scores in self.scores])
        ps = mean_of_scores(each)
        n_summed = (~np.isnan(each)).sum(axis=0).astype(float)
        p, p_fwe = np.full((2, *ps.shape), np.nan)
        for f, store in enumerate(self._stores):
            step_down = self._correction == "step-down"
            p[f], p_fwe[f] = p_values(ps[f], store, n_summed[f], step_down=step_down)
        return ps, p, p_fwe

    def _new_stores(self, n_regions: int) -> list[NullStore]:
        counts = [shuffles.n_shuffles for shuffles in self.shuffles]
        if sum(counts) * n_regions > MAX_NULL_VALUES:
            raise InputError(
                f"Shuffles × regions × factors is {sum(counts) * n_regions:,} and the limit is "
                f"{MAX_NULL_VALUES:,}. Ask for fewer permutations."
            )
        return [NullStore(n, n_regions, self._scratch / str(f)) for f, n in enumerate(counts)]

    def _rounds(self, subject: int, number: int) -> dict[int, _Round]:
        rounds = {}
        for factor, shuffles in enumerate(self.shuffles):
            if shuffles.size(number):
                sources = shuffles.sources(subject, number)
                grid = self._subjects[subject].grids[factor]
                tabulate = self._null == "within" and can_tabulate(grid)
                rows = table_rows(sources, grid) if tabulate else None
                rounds[factor] = _Round(sources, rows, self._stores[factor].round(number))
        return rounds

    def _score(
        self, data: Floats, units: Units, regions: Regions, rounds: dict[int, _Round]
    ) -> Scores:
        width = max(1, min(_BLOCK_REGIONS, _BLOCK_VALUES // len(units) ** 2))
        blocks = [slice(start, start + width) for start in range(0, len(regions), width)]
        work = partial(self._score_block, data, units, regions, rounds)
        parts = in_threads(work, blocks, self._n_jobs)
        pairs = zip(*(part.pairs for part in parts), strict=True)
        n_features = np.concatenate([part.n_features for part in parts])
        n_expected = np.concatenate([part.n_expected for part in parts])
        return Scores(tuple(map(np.hstack, pairs)), n_features, n_expected)

    def _score_block(
        self, data: Floats, units: Units, regions: Regions, rounds: dict[int, _Round], block: slice
    ) -> Scores:
        members = regions.members[block]
        grams, n_features = region_grams(data, units, members)
        n_members = np.array([len(columns) for columns in members])
        sizes = n_members if regions.sizes is None else regions.sizes[block]
        grams[..., n_features < self._min_coverage * sizes] = 0
        cells = cell_grams(grams, units)
        pairs = tuple(pair_scores(cells, grid) for grid in units.grids)
        scores = Scores(pairs, n_features, np.maximum(sizes, n_members))
        if self._correction == "ito2022" and rounds and not self.shuffles[0].exact:
            grams = self._scramble(grams, block.start)
        scored = ~np.isnan(scores.ps)
        for factor, round_ in rounds.items():
            if scored[factor].any():
                round_.sums[:, block] += _shuffled(grams, units, factor, round_, scored[factor])
        return scores

    def _scramble(self, grams: Floats, first_region: int) -> Floats:
        """Relabel each region's cells at random, so that regions no longer share their shuffles."""
        scrambled = np.empty_like(grams)
        for r in range(grams.shape[-1]):
            seed = np.random.SeedSequence(self._seed, spawn_key=(first_region + r,))
            order = np.random.default_rng(seed).permutation(len(grams))
            scrambled[..., r] = grams[order[:, None], order, r]
        return scrambled


def _shuffled(grams: Floats, units: Units, factor: int, round_: _Round, scored: Bools) -> Floats:
    """(n_shuffles, n_regions): the PS of each shuffle, and 0 in regions with no observed score."""
    if round_.table_rows is None:
        values = np.zeros((len(round_.sources), len(scored)))
        remaining = np.flatnonzero(scored)
    else:
        values = round_.table_rows @ score_table(grams, units.grids[factor])
        # With a zero coding vector, which level pairs have a score changes from shuffle to shuffle.
        remaining = np.flatnonzero(scored & np.isnan(values[0]))
        values[:, ~scored] = 0
    if len(remaining):
        from neuroabstract.geometry.relabelled import relabelled_scores

        values[:, remaining] = relabelled_scores(grams, remaining, units, factor, round_.sources)
    return values
