"""PS under any relabelling of the means, as a compiled kernel.

It works on `WIDTH` regions at a time, whose Gram matrices then fit the processor's cache, and each
entry that it gathers serves all of them. Importing numba and compiling take seconds, so callers
import this module only when they need it.
"""

import numpy as np
from scipy import sparse

from neuroabstract.core.arrays import Floats, Ints
from neuroabstract.core.lanes import (
    WIDTH,
    compiled,
    helper,
    load,
    splat,
    store,
    tiled,
    unless_nan,
    zeros,
)
from neuroabstract.geometry.cells import Cells
from neuroabstract.geometry.parallelism import ZERO
from neuroabstract.geometry.reordered import can_tabulate, level_pairs

MOST_MEANS = 512
"""With more, a tile of Gram matrices is far past any cache, and only takes memory."""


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
        return np.array([[plain_score(gram, cells, grid, s) for gram in grams] for s in sources])
    pairs, tiles = level_pairs(grid.shape[1]), tiled(grams)
    inverse, weights = zeros(n_cells, n_cells), zeros(len(grid), len(pairs))
    pooled = zeros(n_cells, n_cells) if n_cells < len(cells) else None
    scores = np.empty((len(sources), len(tiles), WIDTH))
    out = np.empty((len(sources), WIDTH))
    placed = sources.take(grid, axis=1) if pooled is None and can_tabulate(grid) else None
    for number, tile in enumerate(tiles):
        if pooled is not None:
            members = cells.cell, cells.weights
            _score_pooled(tile, pooled, inverse, weights, grid, pairs, *members, sources, out)
        else:
            if placed is not None:
                _score_complete(tile, inverse, weights, placed, (0,) * grid.shape[1], out)
            if placed is None or np.isnan(out[:, : len(grams) - number * WIDTH]).any():
                _score_moved(tile, inverse, weights, grid, pairs, sources, out)
        scores[:, number] = out
    return scores.reshape(len(sources), -1)[:, : len(grams)]


def plain_score(gram: Floats, cells: Cells, grid: Ints, source: Ints) -> float:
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
def _invert_lengths(grams: Floats, inverse: Floats) -> None:
    n = len(grams)
    for p in range(n):
        for q in range(p):
            for lane in range(WIDTH):
                ends = grams[p, p, lane] + grams[q, q, lane]
                squared = ends - 2 * grams[p, q, lane]
                inverse[p, q, lane] = 1 / np.sqrt(squared if squared > ZERO * ends else np.nan)
            store(inverse, q * n + p, load(inverse, p * n + q))


@helper
def _score(
    grams: Floats, inverse: Floats, weights: Floats, placed: Ints, pairs: Ints, score: Floats
) -> None:
    """Score one labelling: `placed` is (n_contexts, n_levels), with -1 for a missing cell."""
    n, n_contexts, n_pairs = len(grams), len(placed), len(pairs)

    # Weigh each coding vector so that the sum of all products is the sum of the pairs' scores.
    # The weight is 0 for a vector that is missing, or whose pair has no score.
    n_scored = splat(0.0)
    for k in range(n_pairs):
        count, total = 0, splat(0.0)
        for i in range(n_contexts):
            p, q = placed[i, pairs[k, 0]], placed[i, pairs[k, 1]]
            weight = load(inverse, p * n + q) if p >= 0 and q >= 0 else splat(0.0)
            store(weights, i * n_pairs + k, weight)
            count, total = count + (p >= 0 and q >= 0), total + weight
        scale = splat(np.sqrt(2 / (count * (count - 1))) if count >= 2 else 0.0)
        for i in range(n_contexts):
            weight = load(weights, i * n_pairs + k) * scale
            store(weights, i * n_pairs + k, unless_nan(total, weight))
        n_scored = n_scored + unless_nan(total, splat(1.0 if count >= 2 else 0.0))
    store(score, 0, n_scored)
    np.maximum(placed, 0, placed)

    total = splat(0.0)
    for i in range(1, n_contexts):
        for k in range(n_pairs):
            a, b = pairs[k, 0], pairs[k, 1]
            p, q, row = placed[i, a] * n, placed[i, b] * n, splat(0.0)
            for j in range(i):
                u, v = placed[j, a], placed[j, b]
                inner = load(grams, p + u) - load(grams, p + v)
                inner = inner - (load(grams, q + u) - load(grams, q + v))
                row = row + inner * load(weights, j * n_pairs + k)
            total = total + row * load(weights, i * n_pairs + k)
    for lane in range(WIDTH):
        score[lane] = 1 / max(score[lane], 1)
    store(score, 0, total * load(score, 0))


@compiled
def _score_complete(
    grams: Floats,
    inverse: Floats,
    weights: Floats,
    placed: Ints,
    levels: tuple[int, ...],
    scores: Floats,
) -> None:
    """For (n_shuffles, n_contexts, n_levels) cells with none missing. A zero vector gives NaN.

    The compiler knows the length of the tuple `levels`. So it unrolls the loops over levels, and
    fetches each entry that two contexts share only once.
    """
    n, n_contexts, n_levels = len(grams), placed.shape[1], len(levels)
    n_pairs = n_levels * (n_levels - 1) // 2
    _invert_lengths(grams, inverse)
    for s in range(len(placed)):
        cell, total = placed[s], splat(0.0)
        for i in range(n_contexts):
            k = 0
            for a in range(n_levels):
                for b in range(a):
                    p, q = cell[i, a], cell[i, b]
                    store(weights, i * n_pairs + k, load(inverse, max(p, q) * n + min(p, q)))
                    k += 1
            for j in range(i):
                k, part = 0, splat(0.0)
                for a in range(n_levels):
                    for b in range(a):
                        p, q, u, v = cell[i, a] * n, cell[i, b] * n, cell[j, a], cell[j, b]
                        inner = load(grams, p + u) - load(grams, p + v)
                        inner = inner - (load(grams, q + u) - load(grams, q + v))
                        weight = load(weights, i * n_pairs + k) * load(weights, j * n_pairs + k)
                        part = part + inner * weight
                        k += 1
                total = total + part
        store(scores, s, total * splat(2 / (n_contexts * (n_contexts - 1) * n_pairs)))


@compiled
def _score_moved(
    grams: Floats,
    inverse: Floats,
    weights: Floats,
    grid: Ints,
    pairs: Ints,
    sources: Ints,
    scores: Floats,
) -> None:
    """Each mean is a whole cell's, so a relabelling just changes which entries are read."""
    _invert_lengths(grams, inverse)
    placed = np.empty_like(grid)
    for s in range(len(sources)):
        for i in range(len(grid)):
            for a in range(grid.shape[1]):
                placed[i, a] = sources[s, grid[i, a]] if grid[i, a] >= 0 else -1
        _score(grams, inverse, weights, placed, pairs, scores[s])


@compiled
def _score_pooled(
    grams: Floats,
    pooled: Floats,
    inverse: Floats,
    weights: Floats,
    grid: Ints,
    pairs: Ints,
    cell: Ints,
    repeats: Floats,
    sources: Ints,
    scores: Floats,
) -> None:
    """Cells are averaged over runs, so each relabelling has its own Gram matrix of cells."""
    n_means, n_cells = len(grams), len(pooled)
    first = np.zeros(n_cells + 1, np.intp)
    for u in range(n_means):
        first[cell[u] + 1] = u + 1
    share = np.empty(n_means)
    for s in range(len(sources)):
        source = sources[s]
        for c in range(n_cells):
            whole = 0.0
            for u in range(first[c], first[c + 1]):
                whole += repeats[source[u]]
            for u in range(first[c], first[c + 1]):
                share[u] = repeats[source[u]] / whole
        for c in range(n_cells):
            for d in range(c + 1):
                total = splat(0.0)
                for u in range(first[c], first[c + 1]):
                    row, part = source[u] * n_means, splat(0.0)
                    for v in range(np.uintp(first[d]), np.uintp(first[d + 1])):
                        part = part + load(grams, row + source[v]) * splat(share[v])
                    total = total + part * splat(share[u])
                store(pooled, c * n_cells + d, total)
                store(pooled, d * n_cells + c, total)
        _invert_lengths(pooled, inverse)
        _score(pooled, inverse, weights, grid.copy(), pairs, scores[s])
