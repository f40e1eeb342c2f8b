"""Distances, and PS with the levels reordered, in many regions, as compiled kernels.

They work on tiles of `WIDTH` regions. The plain reference is `score_table`, and
`tests/geometry/test_kernels.py` holds this to it.
"""

import numpy as np

from neuroabstract.core.arrays import Floats, Ints
from neuroabstract.core.lanes import WIDTH, compiled, helper, load, splat, store, zeros
from neuroabstract.geometry.kernels import inverse_length
from neuroabstract.geometry.parallelism import GROUP, level_pairs, orders_of


def tiled_distances(tiles: Floats) -> Floats:
    """Squared distances, from tiles to (n_pairs, n_tiles * WIDTH)."""
    n = tiles.shape[1]
    distances = np.empty((n * (n - 1) // 2, len(tiles) * WIDTH))
    _distances(tiles, distances)
    return distances


def reordered_scores(tiles: Floats, grid: Ints, rows: Ints) -> Floats:
    """(n_shuffles, n_tiles * WIDTH): the sums of the rows of `score_table` in `grouped_rows`."""
    pairs, orders = level_pairs(grid.shape[1]), orders_of(grid.shape[1])
    partners = (orders[:, pairs] @ [grid.shape[1], 1]).astype(np.uintp)
    scores = np.empty((rows.shape[1], len(tiles) * WIDTH))
    table, sums = zeros(len(rows), GROUP * len(orders)), zeros(len(scores))
    _reordered(tiles, grid, pairs, partners, rows, table, sums, scores)
    return scores


@compiled
def _distances(tiles: Floats, distances: Floats) -> None:
    n, place = tiles.shape[1], 0
    for p in range(n):
        for q in range(p + 1, n):
            for t in range(len(tiles)):
                ends = load(tiles, (t * n + p) * n + p) + load(tiles, (t * n + q) * n + q)
                store(distances, place, ends - 2 * load(tiles, (t * n + p) * n + q))
                place += 1


@compiled
def _reordered(
    tiles: Floats,
    grid: Ints,
    pairs: Ints,
    partners: Ints,
    rows: Ints,
    table: Floats,
    sums: Floats,
    scores: Floats,
) -> None:
    for t in range(len(tiles)):
        _tabulate(tiles[t], grid, pairs, partners, table)
        _add_up(table, rows, sums, scores, t)


@helper
def _tabulate(tile: Floats, grid: Ints, pairs: Ints, partners: Ints, table: Floats) -> None:
    """`partners` names, for each order and pair of levels, the two levels that they meet."""
    n, (n_contexts, n_levels), n_pairs = len(tile), grid.shape, len(pairs)
    weights = np.empty((n_contexts * n_pairs, WIDTH))
    for i in range(n_contexts):
        for k in range(n_pairs):
            p, q = grid[i, pairs[k, 0]], grid[i, pairs[k, 1]]
            store(weights, i * n_pairs + k, inverse_length(tile, p, q))
    share, size = 2 / (n_contexts * (n_contexts - 1) * n_pairs), n_levels**2
    along, cosines, row = np.empty((n_levels, WIDTH)), np.empty((n_pairs * size, WIDTH)), 0
    for i in range(n_contexts):
        for j in range(i + 1, n_contexts):
            for k in range(n_pairs):
                p, q = grid[i, pairs[k, 0]] * n, grid[i, pairs[k, 1]] * n
                weight = load(weights, i * n_pairs + k) * share
                for a in range(n_levels):
                    inner = load(tile, p + grid[j, a]) - load(tile, q + grid[j, a])
                    store(along, a, inner * weight)
                for m in range(n_pairs):
                    a, b = pairs[m, 0], pairs[m, 1]
                    cosine = (load(along, a) - load(along, b)) * load(weights, j * n_pairs + m)
                    store(cosines, k * size + a * n_levels + b, cosine)
                    store(cosines, k * size + b * n_levels + a, 0 - cosine)
            for order in range(len(partners)):
                total = splat(0.0)
                for k in range(n_pairs):
                    total = total + load(cosines, k * size + np.intp(partners[order, k]))
                store(table, row, total)
                row += 1


@helper
def _add_up(table: Floats, rows: Ints, sums: Floats, scores: Floats, column: int) -> None:
    """A group's part of the table fits the first cache, so all shuffles visit it in turn."""
    for s in range(len(sums)):
        store(sums, s, splat(0.0))
    for group in range(len(rows)):
        part, picks = table[group], rows[group]
        for s in range(len(sums)):
            total = load(sums, s)
            for k in range(GROUP):
                total = total + load(part, picks[s, k])
            store(sums, s, total)
    for s in range(len(sums)):
        store(scores, s * (scores.shape[1] // WIDTH) + column, load(sums, s))
