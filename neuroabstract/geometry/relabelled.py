"""PS under any relabelling of the units, as a compiled kernel.

Regions are the innermost axis, so every gather from the Gram matrices feeds a vector instruction.
Importing numba and compiling take seconds, so callers import this module only when they need it.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
import numpy as np

from neuroabstract.core.arrays import Floats, Ints
from neuroabstract.geometry.parallelism import ZERO
from neuroabstract.geometry.units import Units


def relabelled_scores(grams: Floats, units: Units, factor: int, sources: Ints) -> Floats:
    """Compute the factor's PS after each relabelling.

    Parameters
    ----------
    grams : (n_units, n_units, n_regions)
    sources : (n_shuffles, n_units)
        The unit whose pattern takes each unit's label.

    Returns
    -------
    (n_shuffles, n_regions), and 0 where a relabelling leaves no pair with a score.
    """
    grid = units.grids[factor]
    scores = np.zeros((len(sources), grams.shape[-1]))
    if len(units) == len(units.cells):
        _score_moved(grams, grid, sources, scores)
    else:
        _score_pooled(grams, grid, sources, units.cell_of_unit, units.weights, scores)
    return scores


def _compiled(function: Callable[..., None]) -> Callable[..., None]:
    kernel: Any = numba.njit(nogil=True, error_model="numpy", fastmath={"contract"})(function)
    with suppress(RuntimeError):  # No folder can be written, as in some containers.
        kernel.enable_caching()
    return kernel


@_compiled
def _invert_lengths(grams: Floats, inverse: Floats) -> None:
    for p in range(len(grams)):
        for q in range(p):
            for r in range(grams.shape[2]):
                ends = grams[p, p, r] + grams[q, q, r]
                squared = ends - 2 * grams[p, q, r]
                value = 1 / np.sqrt(squared) if squared > ZERO * ends else np.nan
                inverse[p, q, r] = value
                inverse[q, p, r] = value


@_compiled
def _score(grams: Floats, inverse: Floats, grid: Ints, source: Ints, score: Floats) -> None:
    n_contexts, n_levels = grid.shape
    n_regions = grams.shape[2]
    first = np.empty(n_contexts, np.uint64)
    second = np.empty(n_contexts, np.uint64)
    total = np.empty(n_regions)
    row = np.empty(n_regions)
    n_scored = np.zeros(n_regions)
    for a in range(n_levels):
        for b in range(a + 1, n_levels):
            n = 0
            for context in range(n_contexts):
                if grid[context, a] >= 0 and grid[context, b] >= 0:
                    first[n] = source[grid[context, a]]
                    second[n] = source[grid[context, b]]
                    n += 1
            if n < 2:
                continue
            total[:] = 0
            for i in range(1, n):
                p, q = first[i], second[i]
                row[:] = 0
                for j in range(i):
                    u, v = first[j], second[j]
                    for r in range(n_regions):
                        inner = (grams[p, u, r] - grams[p, v, r]) - (
                            grams[q, u, r] - grams[q, v, r]
                        )
                        row[r] += inverse[u, v, r] * inner
                for r in range(n_regions):
                    total[r] += inverse[p, q, r] * row[r]
            for r in range(n_regions):
                if not np.isnan(total[r]):
                    score[r] += total[r] * (2 / (n * (n - 1)))
                    n_scored[r] += 1
    for r in range(n_regions):
        score[r] /= max(n_scored[r], 1)


@_compiled
def _score_moved(grams: Floats, grid: Ints, sources: Ints, scores: Floats) -> None:
    """Each unit is a whole cell, so a relabelling just changes which entries are read."""
    inverse = np.empty_like(grams)
    _invert_lengths(grams, inverse)
    for s in range(len(sources)):
        _score(grams, inverse, grid, sources[s], scores[s])


@_compiled
def _score_pooled(
    grams: Floats, grid: Ints, sources: Ints, cell: Ints, weights: Floats, scores: Floats
) -> None:
    """Cells are means of units, so each relabelling has its own Gram matrix of cells."""
    n_units, _, n_regions = grams.shape
    n_cells = cell[-1] + 1
    pooled = np.empty((n_cells, n_cells, n_regions))
    inverse = np.empty_like(pooled)
    unmoved = np.arange(n_cells)
    cell_weight = np.empty(n_cells)
    share = np.empty(n_units)
    for s in range(len(sources)):
        source = sources[s]
        cell_weight[:] = 0
        for u in range(n_units):
            cell_weight[cell[u]] += weights[source[u]]
        for u in range(n_units):
            share[u] = weights[source[u]] / cell_weight[cell[u]]
        pooled[:] = 0
        for u in range(n_units):
            for v in range(n_units):
                if cell[v] > cell[u]:
                    break
                c, d, p, q, both = cell[u], cell[v], source[u], source[v], share[u] * share[v]
                for r in range(n_regions):
                    pooled[c, d, r] += both * grams[p, q, r]
        for c in range(n_cells):
            for d in range(c):
                for r in range(n_regions):
                    pooled[d, c, r] = pooled[c, d, r]
        _invert_lengths(pooled, inverse)
        _score(pooled, inverse, grid, unmoved, scores[s])
