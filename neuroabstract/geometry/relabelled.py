"""PS as observed and under any relabelling of the means, as a compiled kernel.

It works on `WIDTH` regions at a time, whose Gram matrices then fit the processor's cache, and each
entry that it gathers serves all of them. Importing numba and compiling take seconds, so callers
import this module only when they need it. The plain reference is `pair_scores`.
"""

from collections.abc import Sized

import numpy as np
from scipy import sparse

from neuroabstract.core.arrays import Bools, Floats, Ints
from neuroabstract.core.lanes import WIDTH, compiled, helper, load, splat, store, tiled, zeros
from neuroabstract.geometry.cells import Cells
from neuroabstract.geometry.kernels import inverse_length
from neuroabstract.geometry.parallelism import ZERO, level_pairs

MOST_MEANS = 512
"""With more, a tile of Gram matrices is far past any cache, and only takes memory."""

_MOST_UNROLLED = 5
"""Loops over so few levels are unrolled, and the kernel is compiled anew for each such number."""


def tiled_pair_scores(tiles: Floats, grid: Ints) -> Floats:
    """`pair_scores`, from (n_tiles, n_cells, n_cells, WIDTH) to (n_pairs, n_tiles * WIDTH)."""
    placed = grid[:, level_pairs(grid.shape[1])].swapaxes(0, 1).copy()
    scores = np.empty((len(tiles), len(placed), WIDTH))
    _score_moved(tiles, None, placed.clip(0), placed < 0, (0, 1), scores)
    return scores.swapaxes(0, 1).reshape(len(placed), -1).clip(-1, 1)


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
    if len(cells) == n_cells:  # A relabelling just changes which entries are read.
        gaps = np.tile(grid < 0, (len(sources), 1, 1)) if (grid < 0).any() else None
        placed = sources.astype(np.uint16).take(grid, axis=1)
        _score_moved(tiles, square, placed, gaps, unrolled, scores)
    else:
        bounds = np.searchsorted(cells.cell, np.arange(n_cells + 1)).astype(np.uintp)
        layout = grid[None].clip(0), grid[None] < 0, unrolled
        _score_pooled(tiles, bounds, cells.weights, sources, square, layout, scores)
    scores[np.isnan(scores)] = 0
    return scores.swapaxes(0, 1).reshape(len(sources), -1)[:, : len(grams)]


def _wide_score(gram: Floats, cells: Cells, grid: Ints, source: Ints) -> float:
    """The same for one region and one relabelling, with no lanes."""
    if len(cells) == len(cells.levels):
        return _score_by_rows(gram, np.where(grid < 0, -1, source[grid]))
    cell, repeats = cells.cell, cells.weights[source]
    pool = sparse.csr_array((repeats / np.bincount(cell, repeats)[cell], (cell, source)))
    return _score_by_rows(np.ascontiguousarray(pool @ (pool @ gram).T), grid)


@compiled
def _score_by_rows(gram: Floats, placed: Ints) -> float:
    """A product of coding vectors is split between its levels, so each row is fetched once."""
    n_contexts, n_levels = placed.shape
    weights, n_scored = np.zeros((n_levels, n_contexts, n_levels)), 0
    for a in range(n_levels):
        for b in range(a):
            count, whole = 0, True
            for i in range(n_contexts):
                p, q = placed[i, a], placed[i, b]
                if p >= 0 and q >= 0:
                    ends = gram[p, p] + gram[q, q]
                    squared = ends - 2 * gram[p, q]
                    count, whole = count + 1, whole and squared > ZERO * ends
                    weights[a, i, b] = 1 / np.sqrt(squared)
            scored, scale = whole and count >= 2, 1 / np.sqrt(count * (count - 1))
            n_scored += scored
            for i in range(n_contexts):
                weights[a, i, b] = weights[b, i, a] = weights[a, i, b] * scale if scored else 0
    total = 0.0
    for a, weight in enumerate(weights):
        for i in range(n_contexts):
            row = gram[placed[i, a]]
            for j in range(i):
                along = row[placed[j, a]]
                for b in range(n_levels):
                    total += (along - row[placed[j, b]]) * weight[i, b] * weight[j, b]
    return 2 * total / max(n_scored, 1)


@helper
def _score(
    tile: Floats, kept: Floats | None, placed: Ints, gaps: Bools | None, levels: Sized, out: Floats
) -> None:
    """For each labelling, write the mean PS of the pairs of levels that have one, or else NaN.

    Parameters
    ----------
    kept
        The `inverse_length` of any two cells, if that is at hand.
    placed, gaps : (n_labellings, n_contexts, n_levels)
        The cell of each context and level, and whether it is missing. None is quicker than no gap.
    levels
        The compiler knows the length of a tuple. It then unrolls the loops over levels, and fetches
        each entry that two contexts share only once.
    """
    n, n_contexts, n_levels = len(tile), placed.shape[1], len(levels)
    n_pairs = n_levels * (n_levels - 1) // 2
    weights, scales = np.empty((n_contexts * n_pairs, WIDTH)), np.empty((n_pairs, WIDTH))
    for s in range(len(placed)):
        # Weigh each coding vector and each pair of levels, so that the sum of all products is the
        # sum of the pairs' scores. A vector that is missing or zero has the weight 0.
        k, n_scored, cell = 0, splat(0.0), placed[s]
        for a in range(n_levels):
            for b in range(a):
                count, total = 0, splat(0.0)
                for i in range(n_contexts):
                    p, q = max(cell[i, a], cell[i, b]), min(cell[i, a], cell[i, b])
                    if gaps is not None and (gaps[s, i, a] or gaps[s, i, b]):
                        store(weights, i * n_pairs + k, splat(0.0))
                        continue
                    weight = inverse_length(tile, p, q) if kept is None else load(kept, p * n + q)
                    count, total = count + 1, total + weight
                    store(weights, i * n_pairs + k, np.where(weight > 0, weight, 0))
                scored = (total > 0) * int(count >= 2)  # The total is NaN if a vector is zero.
                store(scales, k, scored * (2 / max(count * (count - 1), 1)))
                k, n_scored = k + 1, n_scored + scored
        total = splat(0.0)
        for i in range(n_contexts):
            for j in range(i):
                k, part = 0, splat(0.0)
                for a in range(n_levels):
                    for b in range(a):
                        p, q, u, v = cell[i, a] * n, cell[i, b] * n, cell[j, a], cell[j, b]
                        inner = load(tile, p + u) - load(tile, p + v)
                        inner = inner - (load(tile, q + u) - load(tile, q + v))
                        weight = load(scales, k) * load(weights, i * n_pairs + k)
                        k, part = k + 1, part + inner * (weight * load(weights, j * n_pairs + k))
                total = total + part
        store(out, s, total / n_scored)


@compiled
def _score_moved(
    tiles: Floats,
    kept: Floats | None,
    placed: Ints,
    gaps: Bools | None,
    levels: Sized,
    out: Floats,
) -> None:
    n = tiles.shape[1]
    for t in range(len(tiles)):
        if kept is not None:
            for p in range(n):
                for q in range(p):
                    store(kept, p * n + q, inverse_length(tiles[t], p, q))
        _score(tiles[t], kept, placed, gaps, levels, out[t])


@compiled
def _score_pooled(
    tiles: Floats,
    bounds: Ints,
    repeats: Floats,
    sources: Ints,
    pooled: Floats,
    layout: tuple[Ints, Bools, Sized],
    out: Floats,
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
            _score(pooled, None, *layout, out[t, s])
