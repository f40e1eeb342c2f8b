"""The parallelism score of a block of regions, from its Gram matrices."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy import sparse

from neuroabstract.core.arrays import Bools, Floats, Ints, mean_of_scores
from neuroabstract.core.limits import MAX_DETAILED_REGIONS, MAX_DETAILED_VALUES
from neuroabstract.geometry.cells import Cells
from neuroabstract.geometry.crossvalidated import Repeats
from neuroabstract.geometry.features import Cleaning
from neuroabstract.geometry.gram import cell_distances, cell_grams, unit_gram
from neuroabstract.geometry.parallelism import pair_scores
from neuroabstract.geometry.reordered import can_tabulate, grouped_rows, score_table, table_rows
from neuroabstract.inference.engine import Block, Scores, Shuffled
from neuroabstract.inference.shuffles import Shuffles

_BLOCK_VALUES = 1 << 22

_MANY_REGIONS = 128
"""With fewer, loading the compiled kernels takes longer than NumPy needs for all of the work."""

_LEAST_WIDTH = 8
"""The kernels take this many regions at a time."""


@dataclass(frozen=True, eq=False)
class _Round:
    factor: int
    sources: Ints
    grid: Ints
    tabulate: bool

    @cached_property
    def table_rows(self) -> sparse.csr_array:
        return table_rows(self.sources, self.grid)

    @cached_property
    def grouped_rows(self) -> Ints:
        return grouped_rows(self.sources, self.grid)


@dataclass(frozen=True, eq=False)
class ParallelismScorer:
    """Its details are `pairs`, the PS of each factor's level pairs in turn, `cv` and `distances`.

    Attributes
    ----------
    subject
        Whose shuffles to use.
    repeats
        What `cv`, the moments of the cross-validated PS per feature, is computed from.
    noise_groups
        The noise is what varies within these groups of observations. Shuffles must keep them whole.
    scramble_seed
        If given, each region's cells are relabelled at random before the shuffles, so that regions
        no longer share them.
    """

    units: Cells
    subject: int = 0
    cleaning: Cleaning = Cleaning()
    repeats: Repeats | None = None
    noise_groups: Ints | None = None
    scramble_seed: int | None = None

    @property
    def block_width(self) -> int:
        n_values = max(len(self.units), len(self.repeats.units.levels) if self.repeats else 0) ** 2
        return max(1, min(_BLOCK_VALUES // n_values, 256 if n_values <= 256 else 32))

    def prepare(self, shuffles: Shuffles, round_: int) -> _Round:
        sources, grid = shuffles.sources(self.subject, round_), self.units.grids[shuffles.factor]
        tabulate = shuffles.null == "within" and can_tabulate(grid)
        return _Round(shuffles.factor, sources, grid, tabulate)

    def score(self, data: Floats, block: Block) -> tuple[Scores, Shuffled]:
        units = self.units
        many = block.total >= _MANY_REGIONS and self.block_width >= _LEAST_WIDTH
        grams, crossed, n_features = self._grams(data, block, compiled=many)
        sparse_ones = block.too_sparse(n_features)
        grams[sparse_ones] = crossed[sparse_ones] = 0
        cells = cell_grams(grams.transpose(1, 2, 0), units)
        detailed = block.total <= min(
            MAX_DETAILED_REGIONS, 2 * MAX_DETAILED_VALUES / len(cells) ** 2
        )
        if many:
            from neuroabstract.core.lanes import tiled
            from neuroabstract.geometry.tabulated import tiled_distances, tiled_pair_scores

            tiles = tiled(cells.transpose(2, 0, 1))
            pairs = [tiled_pair_scores(tiles, grid)[:, : len(grams)] for grid in units.grids]
            details = {"distances": tiled_distances(tiles)[:, : len(grams)]} if detailed else {}
        else:
            tiles, cells = None, np.ascontiguousarray(cells)
            pairs = [pair_scores(cells, grid) for grid in units.grids]
            details = {"distances": cell_distances(cells)} if detailed else {}
        details["pairs"] = np.vstack(pairs)
        if self.repeats:
            details["cv"] = self.repeats.moments(crossed)
        scores = block.scores(np.array(list(map(mean_of_scores, pairs))), n_features, **details)
        return scores, partial(self._shuffled, self._scrambled(grams, block.first), cells, tiles)

    def _grams(self, data: Floats, block: Block, *, compiled: bool) -> tuple[Floats, Floats, Ints]:
        """Each region's Gram matrices, plain and crossed, and its number of usable features."""
        members, units, cleaning = block.members, self.units, self.cleaning
        fits = max(map(len, members)) * len(data) <= _BLOCK_VALUES
        if compiled and fits and not cleaning.normalize:
            from neuroabstract.geometry.block_grams import block_grams

            return block_grams(data, members, units, self.repeats, cleaning.remove_mean)
        n_repeated = len(self.repeats.units.levels) if self.repeats else 0
        grams = np.zeros((len(members), len(units), len(units)))
        crossed = np.zeros((len(members), 2, n_repeated, n_repeated))
        n_features = [self._read(data, *one) for one in zip(members, grams, crossed, strict=True)]
        return grams, crossed, np.array(n_features)

    def _read(self, data: Floats, columns: Ints, gram: Floats, crossed: Floats) -> int:
        """Fill in one region's Gram matrices, plain and crossed, and count its usable features."""
        n_features, products, normalize = 0, np.zeros(()), self.cleaning.normalize
        for values in self.cleaning.pieces(data, columns):
            n_features += values.shape[1]
            if self.repeats and values.size:
                products = products + self.repeats.products(values, normalize)
            gram += unit_gram(self.cleaning.whitened(values, self.noise_groups), self.units)
        if self.repeats and n_features:
            crossed[:] = self.repeats.condensed(products / n_features)
        return n_features

    def _scrambled(self, grams: Floats, first_region: int) -> Floats:
        if self.scramble_seed is None:
            return grams
        scrambled = np.empty_like(grams)
        for r, gram in enumerate(grams):
            seed = np.random.SeedSequence(self.scramble_seed, spawn_key=(first_region + r,))
            order = np.random.default_rng(seed).permutation(len(gram))
            scrambled[r] = gram[order[:, None], order]
        return scrambled

    def _shuffled(
        self, grams: Floats, cells: Floats, tiles: Floats | None, round_: _Round, scored: Bools
    ) -> Floats:
        if not round_.tabulate or self.scramble_seed is not None:
            values = np.full((len(round_.sources), len(scored)), np.nan)
        elif tiles is None:
            values = round_.table_rows @ score_table(cells, round_.grid)
        else:
            from neuroabstract.geometry.tabulated import reordered_scores

            values = reordered_scores(tiles, round_.grid, round_.grouped_rows)[:, : len(scored)]
        # With a zero coding vector, which level pairs have a score depends on the shuffle.
        if (rest := scored & np.isnan(values[0])).any():
            from neuroabstract.geometry.relabelled import relabelled_scores

            found = relabelled_scores(
                grams if rest.all() else grams[rest], self.units, round_.factor, round_.sources
            )
            if rest.all():
                return found
            values[:, rest] = found
        values[:, ~scored] = 0
        return values
