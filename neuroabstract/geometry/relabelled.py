"""PS under any relabelling of the units, as a compiled kernel.

It works on `WIDTH` regions at a time, whose Gram matrices then fit the processor's cache, and each
entry that it gathers serves all of them. Importing numba and compiling take seconds, so callers
import this module only when they need it.
"""

import numpy as np

from neuroabstract.core.arrays import Floats, Ints
from neuroabstract.geometry.lanes import WIDTH, compiled, load, splat, store, unless_nan, zeros
from neuroabstract.geometry.parallelism import ZERO
from neuroabstract.geometry.units import Units


def relabelled_scores(
    grams: Floats, regions: Ints, units: Units, factor: int, sources: Ints
) -> Floats:
    """Compute the factor's PS in some regions after each relabelling.

    Parameters
    ----------
    grams : (n_units, n_units, n_regions)
    sources : (n_shuffles, n_units)
        The unit whose pattern takes each unit's label.

    Returns
    -------
    (n_shuffles, len(regions)), and 0 where a relabelling leaves no pair with a score.
    """
    grid, n_cells = units.grids[factor], len(units.cells)
    pairs = np.column_stack(np.triu_indices(grid.shape[1], 1))
    tile, inverse = zeros(len(units), len(units)), zeros(n_cells, n_cells)
    weights = zeros(len(grid), len(pairs))
    pooled = zeros(n_cells, n_cells) if n_cells < len(units) else None
    scores = np.empty((-(-len(regions) // WIDTH), len(sources), WIDTH))
    for number, out in enumerate(scores):
        chosen = regions[number * WIDTH : (number + 1) * WIDTH]
        _gather(grams, chosen, tile)
        if pooled is None:
            _score_moved(tile, inverse, weights, grid, pairs, sources, out)
        else:
            members = units.cell_of_unit, units.weights
            _score_pooled(tile, pooled, inverse, weights, grid, pairs, *members, sources, out)
    return np.hstack(list(scores))[:, : len(regions)]


@compiled
def _gather(grams: Floats, regions: Ints, tile: Floats) -> None:
    for p in range(len(grams)):
        for q in range(len(grams)):
            for lane in range(len(regions)):
                tile[p, q, lane] = grams[p, q, regions[lane]]


@compiled
def _invert_lengths(grams: Floats, inverse: Floats) -> None:
    n = len(grams)
    for p in range(n):
        for q in range(p):
            for lane in range(WIDTH):
                ends = grams[p, p, lane] + grams[q, q, lane]
                squared = ends - 2 * grams[p, q, lane]
                inverse[p, q, lane] = 1 / np.sqrt(squared if squared > ZERO * ends else np.nan)
            store(inverse, q * n + p, load(inverse, p * n + q))


@compiled
def _score(
    grams: Floats, inverse: Floats, weights: Floats, cells: Ints, pairs: Ints, score: Floats
) -> None:
    """Score one labelling: `cells` is (n_contexts, n_levels), with -1 for a missing cell."""
    n, n_contexts, n_pairs = len(grams), len(cells), len(pairs)

    # Weigh each coding vector so that the sum of all products is the sum of the pairs' scores.
    # The weight is 0 for a vector that is missing, or whose pair has no score.
    n_scored = splat(0.0)
    for k in range(n_pairs):
        count, total = 0, splat(0.0)
        for i in range(n_contexts):
            p, q = cells[i, pairs[k, 0]], cells[i, pairs[k, 1]]
            weight = load(inverse, p * n + q) if p >= 0 and q >= 0 else splat(0.0)
            store(weights, i * n_pairs + k, weight)
            count, total = count + (p >= 0 and q >= 0), total + weight
        scale = splat(np.sqrt(2 / (count * (count - 1))) if count >= 2 else 0.0)
        for i in range(n_contexts):
            weight = load(weights, i * n_pairs + k) * scale
            store(weights, i * n_pairs + k, unless_nan(total, weight))
        n_scored = n_scored + unless_nan(total, splat(1.0 if count >= 2 else 0.0))
    store(score, 0, n_scored)
    np.maximum(cells, 0, cells)

    total = splat(0.0)
    for i in range(1, n_contexts):
        for k in range(n_pairs):
            a, b = pairs[k, 0], pairs[k, 1]
            p, q, row = cells[i, a] * n, cells[i, b] * n, splat(0.0)
            for j in range(i):
                u, v = cells[j, a], cells[j, b]
                inner = load(grams, p + u) - load(grams, p + v)
                inner = inner - (load(grams, q + u) - load(grams, q + v))
                row = row + inner * load(weights, j * n_pairs + k)
            total = total + row * load(weights, i * n_pairs + k)
    for lane in range(WIDTH):
        score[lane] = 1 / max(score[lane], 1)
    store(score, 0, total * load(score, 0))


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
    """Each unit is a whole cell, so a relabelling just changes which entries are read."""
    _invert_lengths(grams, inverse)
    cells = np.empty_like(grid)
    for s in range(len(sources)):
        for i in range(len(grid)):
            for a in range(grid.shape[1]):
                cells[i, a] = sources[s, grid[i, a]] if grid[i, a] >= 0 else -1
        _score(grams, inverse, weights, cells, pairs, scores[s])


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
    """Cells are means of units, so each relabelling has its own Gram matrix of cells."""
    n_units, n_cells = len(grams), len(pooled)
    first = np.zeros(n_cells + 1, np.intp)
    for u in range(n_units):
        first[cell[u] + 1] = u + 1
    share = np.empty(n_units)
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
                    for v in range(first[d], first[d + 1]):
                        entry = load(grams, source[u] * n_units + source[v])
                        total = total + entry * splat(share[u] * share[v])
                store(pooled, c * n_cells + d, total)
                store(pooled, d * n_cells + c, total)
        _invert_lengths(pooled, inverse)
        _score(pooled, inverse, weights, grid.copy(), pairs, scores[s])
