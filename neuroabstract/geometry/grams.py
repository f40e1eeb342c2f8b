"""The geometry of some regions in one subject: the inner products between their cells' means."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np
from scipy import sparse

from neuroabstract.core.arrays import Floats, Ints
from neuroabstract.core.workers import in_threads
from neuroabstract.geometry.block import Block, Cleaning, Coverage
from neuroabstract.geometry.cells import Cells
from neuroabstract.geometry.crossvalidated import Repeated
from neuroabstract.geometry.repeats import Repeats

T = TypeVar("T")

_BLOCK_VALUES = 1 << 22

MANY_REGIONS = 128
"""With fewer, loading the compiled kernels takes longer than NumPy needs for all of the work."""

_LEAST_WIDTH = 8
"""The kernels take this many regions at a time."""


@dataclass(frozen=True, eq=False)
class Grams:
    """What a measure of geometry gets. The matrices of a region that has no score are 0.

    Products are summed over features, after one pattern was taken off all the means. So only what
    depends on the differences between cells has a meaning.

    Attributes
    ----------
    of_means : (n_regions, n_means, n_means)
        Between the means of `cells`. They are `plain`, unless the cells are apart in each run.
    repeated
        The cells that every partition holds, if there are any and they were asked for.
    crossed, noise : (n_regions, n_repeated, n_repeated)
        The products of those across partitions, which noise does not bias. And what gives their
        error: for any symmetric F, the variance of tr(F crossed) is tr(F F noise).
    compiled
        Whether the analysis is large enough for the compiled kernels.
    """

    cells: Cells
    of_means: Floats
    repeated: Repeated | None
    crossed: Floats
    noise: Floats
    n_features: Ints
    coverage: Coverage
    compiled: bool = False

    @cached_property
    def plain(self) -> Floats:
        """(n_regions, n_cells, n_cells): the products between the cells' means."""
        cells, n_cells = self.cells, len(self.cells.levels)
        if len(cells) == n_cells:
            return self.of_means
        pool = sparse.csr_array((cells.shares, (cells.cell, np.arange(len(cells)))))
        half = pool @ self.of_means.transpose(1, 2, 0).reshape(len(cells), -1)
        half = half.reshape(n_cells, len(cells), -1).swapaxes(0, 1).reshape(len(cells), -1)
        return (pool @ half).reshape(n_cells, n_cells, -1).T

    @property
    def centred(self) -> Floats:
        """`plain`, about the mean of the cells."""
        return centred(self.plain)

    @cached_property
    def tiles(self) -> Floats:
        """`plain`, laid out for the compiled kernels."""
        from neuroabstract.core.lanes import tiled

        return tiled(self.plain)

    @property
    def distances(self) -> Floats:
        """(n_pairs, n_regions): squared, per feature, with pairs as in `numpy.triu_indices`."""
        if self.compiled:
            from neuroabstract.geometry.tabulated import tiled_distances

            squared = tiled_distances(self.tiles)[:, : len(self.plain)]
        else:
            gram, (a, b) = self.plain.T, np.triu_indices(self.plain.shape[1], 1)
            squared = gram[a, a] + gram[b, b] - 2 * gram[a, b]
        return squared / np.maximum(self.n_features, 1)

    @cached_property
    def moments(self) -> Floats | None:
        """(6, n_factors, n_regions): `Repeated.moments`, per feature."""
        if self.repeated is None:
            return None
        return self.repeated.moments(self.crossed, self.noise, self.n_features)

    def relabelled(self, source: Ints) -> "Grams":
        """The plain products, once each mean has taken the pattern of its `source`."""
        cells = self.cells
        cells = replace(cells, weights=cells.weights[source]) if cells.by_run else cells
        moved = self.of_means[:, source[:, None], source]
        return replace(self, cells=cells, of_means=moved, repeated=None)


@dataclass(frozen=True, eq=False)
class SubjectGrams:
    """One subject's geometry, to be had a few regions at a time.

    Attributes
    ----------
    matrices
        From the numbers of some regions to `of_means`, `crossed`, `noise` and `n_features`.
    """

    cells: Cells
    repeated: Repeated | None
    coverage: Coverage
    matrices: Callable[[Ints], tuple[Floats, Floats, Floats, Ints]]

    def __len__(self) -> int:
        return len(self.coverage.sizes)

    @property
    def width(self) -> int:
        """How many regions to take at a time."""
        return _width(self.cells)

    def in_blocks(self, function: Callable[[Ints], T], regions: Ints, n_jobs: int) -> list[T]:
        """Call a function with the numbers of these regions, `width` at a time."""
        return in_threads(
            function, np.split(regions, range(self.width, len(regions), self.width)), n_jobs
        )

    def __getitem__(self, regions: Ints) -> Grams:
        of_means, crossed, noise, n_features = self.matrices(regions)
        coverage, compiled = self.coverage[regions], _is_compiled(self.cells, len(self))
        lacking = coverage.too_sparse(n_features)
        of_means[lacking] = crossed[lacking] = noise[lacking] = 0
        return Grams(
            self.cells, of_means, self.repeated, crossed, noise, n_features, coverage, compiled
        )


def from_patterns(
    block: Block, cells: Cells, repeats: Repeats | None, cleaning: Cleaning
) -> SubjectGrams:
    """The geometry of a block of observations, which is computed as it is asked for."""
    data, n_repeated = block.data, len(repeats.repeated.cells) if repeats else 0
    # Noise is what varies inside these groups. Shuffles must keep them whole.
    groups = cells.keys[cells.of_row, -1] if cells.by_run else cells.of_row
    compiled = _is_compiled(cells, block.n_regions) and not cleaning.normalize

    def matrices(regions: Ints) -> tuple[Floats, Floats, Floats, Ints]:
        members = block[regions].members
        of_means = np.zeros((len(members), len(cells), len(cells)))
        crossed, noise = np.zeros((2, len(members), n_repeated, n_repeated))
        found = of_means, crossed, noise, (n_features := np.zeros(len(members), int))
        if compiled and max(map(len, members)) * len(data) <= _BLOCK_VALUES:
            from neuroabstract.geometry.kernels import fill

            fill(data, members, cells, repeats, cleaning.remove_mean, found)
            return found
        for r, columns in enumerate(members):
            products = np.zeros(())
            for values in filter(np.size, cleaning.pieces(data, columns)):
                n_features[r] += values.shape[1]
                of_means[r] += gram_of_means(cleaning.whitened(values, groups), cells)
                products = products + (
                    repeats.products(values, cleaning.normalize) if repeats else 0
                )
            if repeats and n_features[r]:
                crossed[r], noise[r] = repeats.condensed(products)
        return found

    return SubjectGrams(cells, repeats.repeated if repeats else None, block.coverage, matrices)


def gram_of_means(values: Floats, cells: Cells) -> Floats:
    """From (n_observations, n_features) in float64 to (n_means, n_means).

    One pattern is subtracted from all of them first. That changes no difference between patterns,
    and it keeps a large common offset from cancelling the digits.
    """
    means = cells.means(values - values[0])
    return means @ means.T


def centred(grams: Floats) -> Floats:
    """Take the mean pattern off all of those that (..., n, n) are the products of."""
    grams = grams - grams.mean(axis=-1, keepdims=True)
    return grams - grams.mean(axis=-2, keepdims=True)


def _width(cells: Cells) -> int:
    return max(1, min(_BLOCK_VALUES // len(cells) ** 2, 256 if len(cells) <= 16 else 32))


def _is_compiled(cells: Cells, n_regions: int) -> bool:
    return n_regions >= MANY_REGIONS and _width(cells) >= _LEAST_WIDTH
