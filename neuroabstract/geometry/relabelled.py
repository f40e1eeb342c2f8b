"""PS as observed and under any relabelling of the means, as a compiled kernel.

It works on `WIDTH` regions at a time, whose Gram matrices then fit the processor's cache, and each
entry that it gathers serves all of them. Importing numba and compiling take seconds, so callers
import this module only when they need it. The plain reference is `pair_scores`.
"""

from collections.abc import Sized
from math import comb

import numpy as np
from scipy import sparse

from neuroabstract.core.arrays import Floats, Ints
from neuroabstract.core.lanes import WIDTH, compiled, helper, load, splat, store, tiled, zeros
from neuroabstract.geometry.cells import Cells
from neuroabstract.geometry.kernels import inverse_length
from neuroabstract.geometry.parallelism import ZERO
from neuroabstract.geometry.reordered import level_pairs

MOST_MEANS = 512
"""With more, a tile of Gram matrices is far past any cache, and only takes memory."""

_MOST_UNROLLED = 5
"""Loops over so few levels are unrolled, and the kernel is compiled anew for each such number."""


def tiled_pair_scores(tiles: Floats, grid: Ints) -> Floats:
    """`pair_scores`, from (n_tiles, n_cells, n_cells, WIDTH) to (n_pairs, n_tiles * WIDTH)."""
    placed = grid[:, level_pairs(grid.shape[1])].swapaxes(0, 1).copy()
    scores = np.empty((len(tiles), len(placed), WIDTH))
    _score_tiles(tiles, placed, scores)
    return np.hstack(list(scores)).clip(-1, 1)


def relabelled_scores(grams: Floats, cells: Cells, factor: int, sources: Ints) -> Floats:
    """Compute the factor's PS in some regions after each relabelling.

    Parameters
    ----------
    grams : (n_regions, n_means, n_means)
    sources : (n_shuffles, n_means)
        The mean that takes each one's label.

    Returns
    -------
    (n_shuffles, n_regions), and 0 where a relabelling leaves no pair with a score.
    """
    grid, n_cells = cells.grids[factor], len(cells.levels)
    if len(cells) > MOST_MEANS:
        return np.array([[_wide_score(gram, cells, grid, s) for gram in grams] for s in sources])
    tiles, levels = tiled(grams), np.arange(grid.shape[1])
    unrolled = tuple(levels) if len(levels) <= _MOST_UNROLLED else levels
    scores, square = np.empty((len(tiles), len(sources), WIDTH)), zeros(n_cells, n_cells)
    work = zeros(len(grid) * comb(len(levels), 2))
    if len(cells) == n_cells:  # A relabelling just changes which entries are read.
        placed = np.where(grid < 0, -1, sources.take(grid, axis=1))
        _score_moved(tiles, placed, unrolled, square, work, scores)
    else:
        bounds = np.searchsorted(cells.cell, np.arange(n_cells + 1)).astype(np.uintp)
        _score_pooled(tiles, grid, unrolled, bounds, cells.weights, sources, square, work, scores)
    return np.nan_to_num(np.hstack(list(scores))[:, : len(grams)], copy=False)


def _wide_score(gram: Floats, cells: Cells, grid: Ints, source: Ints) -> float:
    """The same for one region and one relabelling, with no lanes."""
    if len(cells) == len(cells.levels):
        return _plain_score(gram, np.where(grid < 0, -1, source[grid]))
    cell, repeats = cells.cell, cells.weights[source]
    shares = repeats / np.bincount(cell, repeats)[cell]
    pool = sparse.csr_array((shares, (cell, source)))
    return _plain_score(np.ascontiguousarray(pool @ (pool @ gram).T), grid)


@compiled
def _plain_score(gram: Floats, placed: Ints) -> float:
    n_contexts, n_levels = placed.shape
    weights = np.zeros((n_contexts, n_levels, n_levels))
    n_scored = 0
    for a in range(n_levels):
        for b in range(a):
            count, whole = 0, True
            for i in range(n_contexts):
                p, q = placed[i, a], placed[i, b]
                if p >= 0 and q >= 0:
                    ends = gram[p, p] + gram[q, q]
                    squared = ends - 2 * gram[p, q]
                    count, whole = count + 1, whole and squared > ZERO * ends
                    weights[i, a, b] = 1 / np.sqrt(squared)
            scored = whole and count >= 2
            n_scored += scored
            for i in range(n_contexts):
                weights[i, a, b] = weights[i, a, b] / np.sqrt(count * (count - 1)) if scored else 0

    # A pair of contexts at a time, so that each entry of a large matrix is fetched once.
    total, block, turned = 0.0, np.empty((n_levels, n_levels)), np.empty((n_levels, n_levels))
    by_level = np.zeros(n_levels)
    for i in range(n_contexts):
        for j in range(i):
            for a in range(n_levels):
                row = gram[max(placed[i, a], 0)]
                for b in range(n_levels):
                    block[a, b] = turned[b, a] = row[max(placed[j, b], 0)]
            for a in range(n_levels):
                for b in range(a):
                    inner = block[a, a] + block[b, b] - block[a, b] - turned[a, b]
                    by_level[b] += inner * weights[i, a, b] * weights[j, a, b]
    for b in range(n_levels):
        total += by_level[b]
    return 2 * total / max(n_scored, 1)


@helper
def _score(
    tile: Floats, inverse: Floats | None, placed: Ints, levels: Sized, work: Floats
) -> Floats:
    """The mean PS of the pairs of levels that have one, or else NaN.

    Parameters
    ----------
    inverse
        The `inverse_length` of any two cells, if that is at hand.
    placed : (n_contexts, n_levels)
        The cell of each context and level, or -1.
    levels
        The compiler knows the length of a tuple. It then unrolls the loops over levels, and fetches
        each entry that two contexts share only once.
    work
        Room for the weight of each coding vector, as (n_contexts * n_pairs, WIDTH).
    """
    n, n_contexts, n_levels = len(tile), len(placed), len(levels)
    n_pairs = n_levels * (n_levels - 1) // 2

    # Weigh each coding vector so that the sum of all products is the sum of the pairs' scores.
    # The weight is 0 for a vector that is missing, or whose pair has no score.
    k, n_scored = 0, splat(0.0)
    for a in range(n_levels):
        for b in range(a):
            count, total = 0, splat(0.0)
            for i in range(n_contexts):
                p, q = max(placed[i, a], placed[i, b]), min(placed[i, a], placed[i, b])
                if q < 0:
                    weight = splat(0.0)
                elif inverse is None:
                    weight = inverse_length(tile, p, q)
                else:
                    weight = load(inverse, p * n + q)
                count, total = count + (q >= 0), total + weight
                store(work, i * n_pairs + k, weight)
            scored = (total > 0) * int(count >= 2)  # The total is NaN if a vector is zero.
            scale = np.sqrt(2 / (count * (count - 1)))
            for at in range(k, n_contexts * n_pairs, n_pairs):
                store(work, at, np.where(scored, load(work, at) * scale, 0))
            k, n_scored = k + 1, n_scored + scored

    total = splat(0.0)
    for i in range(n_contexts):
        for j in range(i):
            k, part = 0, splat(0.0)
            for a in range(n_levels):
                for b in range(a):
                    p, q = max(placed[i, a], 0) * n, max(placed[i, b], 0) * n
                    u, v = max(placed[j, a], 0), max(placed[j, b], 0)
                    inner = load(tile, p + u) - load(tile, p + v)
                    inner = inner - (load(tile, q + u) - load(tile, q + v))
                    weight = load(work, i * n_pairs + k) * load(work, j * n_pairs + k)
                    k, part = k + 1, part + inner * weight
            total = total + part
    return total / n_scored


@compiled
def _score_tiles(tiles: Floats, placed: Ints, scores: Floats) -> None:
    """Each of `placed` has two levels."""
    work = np.empty((placed.shape[1], WIDTH))
    for t in range(len(tiles)):
        for k in range(len(placed)):
            store(scores[t], k, _score(tiles[t], None, placed[k], (0, 1), work))


@compiled
def _score_moved(
    tiles: Floats, placed: Ints, levels: Sized, inverse: Floats, work: Floats, scores: Floats
) -> None:
    n = len(inverse)
    for t in range(len(tiles)):
        for p in range(n):
            for q in range(p):
                store(inverse, p * n + q, inverse_length(tiles[t], p, q))
        for s in range(len(placed)):
            store(scores[t], s, _score(tiles[t], inverse, placed[s], levels, work))


@compiled
def _score_pooled(
    tiles: Floats,
    grid: Ints,
    levels: Sized,
    bounds: Ints,
    repeats: Floats,
    sources: Ints,
    pooled: Floats,
    work: Floats,
    scores: Floats,
) -> None:
    """A cell averages the means within its `bounds`, so each relabelling has its own matrix."""
    n_means, n_cells, share = len(repeats), len(pooled), np.empty(len(repeats))
    for t in range(len(tiles)):
        for s in range(len(sources)):
            tile, source = tiles[t], sources[s]
            for c in range(n_cells):
                whole = 0.0
                for u in range(bounds[c], bounds[c + 1]):
                    whole += repeats[source[u]]
                for u in range(bounds[c], bounds[c + 1]):
                    share[u] = repeats[source[u]] / whole
                for d in range(c + 1):
                    total = splat(0.0)
                    for u in range(bounds[c], bounds[c + 1]):
                        row, part = source[u] * n_means, splat(0.0)
                        for v in range(bounds[d], bounds[d + 1]):
                            part = part + load(tile, row + source[v]) * share[v]
                        total = total + part * share[u]
                    store(pooled, c * n_cells + d, total)
                    store(pooled, d * n_cells + c, total)
            store(scores[t], s, _score(pooled, None, grid, levels, work))
