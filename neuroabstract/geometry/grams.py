"""The geometry of some regions in one subject: the inner products between their cells' means."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple, TypeVar

import numpy as np
from scipy import sparse
from scipy.linalg import helmert

from neuroabstract.core.arrays import Floats, Ints
from neuroabstract.core.workers import in_threads
from neuroabstract.geometry.batches import MOST_VALUES, Batch, batches, gram
from neuroabstract.geometry.block import Block, Cleaning, Coverage
from neuroabstract.geometry.cells import Cells
from neuroabstract.geometry.crossvalidated import Repeated
from neuroabstract.geometry.repeats import Repeats

T = TypeVar("T")

_BLOCK_VALUES, _ROUNDING = 1 << 22, 1e-12

MANY_REGIONS = 128
"""With fewer, loading the compiled kernels takes longer than NumPy needs for all of the work."""

_MANY_CELLS = 32

_LEAST_WIDTH = 8
"""The kernels take this many regions at a time."""


class Matrices(NamedTuple):
    """The arrays of `Grams`, with the regions first. Those of further features add to them."""

    of_means: Floats
    crossed: Floats
    noise: Floats
    n_features: Ints
    sums: Floats
    loudness: Floats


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
        The cells that are repeated, if there are any and they were asked for.
    crossed, noise : (n_regions, n_repeated, n_repeated)
        The mean products of their observations that differ in group and in item, which noise does
        not bias. And what gives their error: for any symmetric F, the variance of tr(F crossed) is
        tr(F F noise).
    sums : (n_regions, n_cells)
        Of each cell's mean over the features.
    loudness : (n_regions, 2, n_factors)
        Σw and Σw² over the features, where w is a feature's squared weight in all coding vectors.
    compiled
        Whether the analysis is large enough for the compiled kernels.
    """

    cells: Cells
    repeated: Repeated | None
    of_means: Floats
    crossed: Floats
    noise: Floats
    n_features: Ints
    sums: Floats
    loudness: Floats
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

    @property
    def without_mean(self) -> "Grams":
        """The plain products, had each pattern's mean over the region been removed."""
        uniform = self.sums / np.sqrt(np.maximum(self.n_features, 1))[:, None]
        rest = self.plain - uniform[:, :, None] * uniform[:, None]
        rest[rest.trace(0, 1, 2) <= _ROUNDING * self.plain.trace(0, 1, 2)] = 0
        return replace(self, cells=self.cells.whole, of_means=rest, repeated=None)

    @property
    def is_tiled(self) -> bool:
        """Whether the kernels pay even where nothing is shuffled."""
        return self.compiled and len(self.cells) > _MANY_CELLS

    @cached_property
    def tiles(self) -> Floats:
        """`plain`, laid out for the compiled kernels."""
        from neuroabstract.core.lanes import tiled

        return tiled(self.plain)

    @property
    def distances(self) -> Floats:
        """(n_pairs, n_regions): squared, per feature, with pairs as in `numpy.triu_indices`."""
        if self.is_tiled:
            from neuroabstract.geometry.tabulated import tiled_distances

            squared = tiled_distances(self.tiles)[:, : len(self.plain)]
        else:
            inner, (a, b) = self.plain.T, np.triu_indices(self.plain.shape[1], 1)
            squared = inner[a, a] + inner[b, b] - 2 * inner[a, b]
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
        From the numbers of some regions to their arrays.
    """

    cells: Cells
    repeated: Repeated | None
    coverage: Coverage
    matrices: Callable[[Ints], Matrices]
    factors: tuple[str, ...] = ()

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
        found, coverage = self.matrices(regions), self.coverage[regions]
        lacking = coverage.too_sparse(found.n_features)
        found.of_means[lacking] = found.crossed[lacking] = found.noise[lacking] = 0
        compiled = _is_compiled(self.cells, len(self))
        return Grams(self.cells, self.repeated, *found, coverage, compiled)


def from_patterns(
    block: Block, cells: Cells, repeats: Repeats | None, cleaning: Cleaning
) -> SubjectGrams:
    """The geometry of a block of observations, which is computed as it is asked for."""
    data, n_repeated = block.data, len(repeats.repeated.cells) if repeats else 0
    # Noise is what varies inside these groups. Shuffles must keep them whole.
    groups = cells.keys[cells.of_row, -1] if cells.by_run else cells.of_row

    def matrices(regions: Ints) -> Matrices:
        members, n, m = block[regions].members, len(cells), n_repeated
        shapes = (n, n), (m, m), (m, m), (len(cells.levels),), (2, len(cells.n_levels))
        of_means, crossed, noise, sums, loudness = (np.zeros((len(members), *s)) for s in shapes)
        found = Matrices(of_means, crossed, noise, np.zeros(len(members), int), sums, loudness)
        if not cleaning.normalize and max(map(len, members)) * len(data) <= MOST_VALUES:
            rows = partial(_rows, cells, repeats, is_linear=cleaning.remove_mean)
            for batch in batches(data, members, rows, cleaning.remove_mean):
                _multiply(batch, cells, repeats, found)
            return found
        for r, columns in enumerate(members):
            products = np.zeros(())
            for values in filter(np.size, cleaning.pieces(data, columns)):
                found.n_features[r] += values.shape[1]
                if repeats:
                    products = products + repeats.products(values, cleaning.normalize)
                # That changes no difference, and keeps a large offset from cancelling the digits.
                values = cleaning.whitened(values, groups)
                values = values - values[0]
                means = cells.means(values)
                of_means[r] += means @ means.T
                means = cells.whole.means(values) if cells.by_run else means
                sums[r] += means.sum(axis=1)
                weights = cells.whole.squared_weights(means)
                loudness[r] += weights.sum(axis=1), (weights**2).sum(axis=1)
            if repeats and found.n_features[r]:
                crossed[r], noise[r] = repeats.condensed(products)
        return found

    return SubjectGrams(cells, repeats.repeated if repeats else None, block.coverage, matrices)


def _rows(
    cells: Cells, repeats: Repeats | None, values: Floats, *, is_linear: bool
) -> dict[str, Floats]:
    """What `_multiply` needs of each feature."""
    rows = {"cells": cells.whole.means(values)}
    if not is_linear:
        rows["weights"] = cells.whole.squared_weights(rows["cells"])
    if cells.by_run:
        rows["means"] = cells.means(values)
    if repeats and repeats.are_few:
        rows["observations"] = values - repeats.shares @ values
    elif repeats:
        rows["common"], deviations = repeats.by_partitions(values)
        # A cell's deviations sum to zero, so their contrasts have the same outer products.
        rows["contrasts"] = (helmert(repeats.n_partitions) @ deviations).swapaxes(0, 1)
        if not repeats.is_even:
            rows["bundles"] = repeats.summer.bundles @ repeats.centred(values)
    return rows


def _multiply(batch: Batch, cells: Cells, repeats: Repeats | None, found: Matrices) -> None:
    (regions, real, rows), shape = batch, batch.rows["cells"].shape
    if (weights := rows.get("weights")) is None:
        weights = cells.whole.squared_weights(rows["cells"].reshape(-1, shape[2]).T)
        weights = weights.T.reshape(*shape[:2], -1)
    found.n_features[regions] = real.sum(axis=(1, 2))
    found.of_means[regions] = gram(rows.get("means", rows["cells"]))
    found.sums[regions] = (real @ rows["cells"])[:, 0]
    found.loudness[regions] = np.hstack([real @ weights, real @ weights**2])
    if not repeats:
        return
    if repeats.are_few:
        found.crossed[regions], found.noise[regions] = repeats.among(gram(rows["observations"]))
        return
    common, contrasts, n = rows["common"], rows["contrasts"], repeats.n_partitions
    spread = contrasts.reshape(*shape[:2], -1).swapaxes(1, 2) @ common
    found.noise[regions] = repeats.noise_scale * gram(spread)
    if repeats.is_even:
        found.crossed[regions] = gram(common) - gram(contrasts) / (n * (n - 1))
    else:
        products = repeats.summer.multiplied(rows["bundles"].swapaxes(1, 2))
        found.crossed[regions] = products / repeats.n_pairs


def centred(grams: Floats) -> Floats:
    """Take the mean pattern off all of those that (..., n, n) are the products of."""
    grams = grams - grams.mean(axis=-1, keepdims=True)
    return grams - grams.mean(axis=-2, keepdims=True)


def _width(cells: Cells) -> int:
    return max(
        1, min(_BLOCK_VALUES // len(cells) ** 2, max(32, min(1024, 65_536 // len(cells) ** 2)))
    )


def _is_compiled(cells: Cells, n_regions: int) -> bool:
    return n_regions >= MANY_REGIONS and _width(cells) >= _LEAST_WIDTH
