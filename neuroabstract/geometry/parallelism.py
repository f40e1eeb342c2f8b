"""The parallelism score (PS) from Gram matrices, as observed and with the levels reordered.

For two levels of a factor, each context that holds both gives a coding vector, the difference of
the two cell means. The pair's PS is the mean cosine over all pairs of distinct contexts, and the
factor's PS is the mean over its level pairs. A pair with fewer than two contexts, or with a coding
vector of length zero, has no score. Contexts are matched as in Ito et al. 2022.

Reordering the levels inside each context only permutes and flips a fixed set of coding vectors.
What two contexts add to the score then depends on nothing but the order of one relative to the
other. So we tabulate that for every pair of contexts and each of the k! relative orders, and a
shuffle is a sum of one table row per pair of contexts: 120 additions for a 4 × 4 × 4 design.

`tests/measures/test_parallelism.py` holds this to a literal definition on the features.
"""

from functools import cache
from itertools import permutations

import numpy as np
from scipy import sparse

from neuroabstract.core.arrays import Floats, Ints

ZERO = 1e-13
"""A squared length below this share of its ends' squared lengths is rounding error."""

GROUP = 12
"""Pairs of contexts whose rows the compiled kernel adds at a time."""

_MAX_LEVELS, _MAX_CONTEXTS = 5, 40


def inverse_lengths(grams: Floats, first: Ints, second: Ints) -> Floats:
    """Compute 1 / |first - second| for cells of any matching shapes; NaN for a zero vector."""
    ends = grams[first, first] + grams[second, second]
    squared = ends - 2 * grams[first, second]
    squared[squared <= ZERO * ends] = np.nan
    return 1 / np.sqrt(squared)


def has_pair(grid: Ints) -> bool:
    """Whether any two levels share two contexts, which a score needs."""
    present = (grid >= 0).astype(int)
    return bool((np.triu(present.T @ present, 1) >= 2).any())


def pair_scores(grams: Floats, grid: Ints) -> Floats:
    """Compute the PS of every pair of levels.

    Parameters
    ----------
    grams : (n_cells, n_cells, n_regions)
    grid : (n_contexts, n_levels)
        The cell of each context and level, or -1.

    Returns
    -------
    (n_pairs, n_regions), with pairs in the order of `numpy.triu_indices`. NaN for no score.
    """
    pairs = level_pairs(grid.shape[1])
    scores = np.full((len(pairs), grams.shape[-1]), np.nan)
    for number, pair in enumerate(pairs):
        both = grid[:, pair]
        a, b = both[(both >= 0).all(axis=1)].T
        n = len(a)
        if n < 2:
            continue
        inner = grams[a[:, None], a] + grams[b[:, None], b] - 2 * grams[a[:, None], b]
        weight = inverse_lengths(grams, a, b)
        inner[np.arange(n), np.arange(n)] = 0
        scores[number] = np.einsum("ijr,ir,jr->r", inner, weight, weight) / (n * (n - 1))
    return np.clip(scores, -1, 1)


def can_tabulate(grid: Ints) -> bool:
    """Whether the table applies: no cell is missing, and it is small enough to pay."""
    n_contexts, n_levels = grid.shape
    return n_levels <= _MAX_LEVELS and 2 <= n_contexts <= _MAX_CONTEXTS and bool((grid >= 0).all())


def score_table(grams: Floats, grid: Ints) -> Floats:
    """Tabulate what each pair of contexts adds to PS under each relative order.

    Returns (n_context_pairs * k!, n_regions). A region with a zero coding vector holds NaN.
    """
    n_levels = grid.shape[1]
    a, b = level_pairs(n_levels).T
    i, j = np.triu_indices(len(grid), 1)
    differences, matchings = _operators(n_levels)
    blocks = grams[grid[i, :, None], grid[j, None, :]].reshape(len(i), n_levels**2, -1)
    cosines = (differences @ blocks).reshape(len(i), len(a), len(a), -1)
    weight = inverse_lengths(grams, grid[:, a], grid[:, b])
    cosines *= weight[i, :, None]
    cosines *= weight[j, None, :]
    table = (matchings / (len(i) * len(a))) @ cosines.reshape(len(i), len(a) ** 2, -1)
    return table.reshape(-1, grams.shape[-1])


def table_rows(sources: Ints, grid: Ints) -> sparse.csr_array:
    """Build the 0/1 matrix whose product with `score_table` is the PS of every shuffle.

    Parameters
    ----------
    sources : (n_shuffles, n_cells)
        The cell whose pattern takes each cell's label, from the same context.
    """
    relative, n_orders = _relative_orders(sources, grid), len(orders_of(grid.shape[1]))
    columns = relative + np.arange(len(relative), dtype=np.int32)[:, None] * n_orders
    starts = np.arange(len(sources) + 1, dtype=np.int32) * len(relative)
    shape = len(sources), len(relative) * n_orders
    return sparse.csr_array((np.ones(columns.size), columns.T.ravel(), starts), shape=shape)


def grouped_rows(sources: Ints, grid: Ints) -> Ints:
    """The same rows for the compiled kernel, as (n_groups, n_shuffles, GROUP).

    Each group of context pairs counts from its own first row. Rows past the table's end hold 0.
    """
    relative, n_orders = _relative_orders(sources, grid), len(orders_of(grid.shape[1]))
    rows = np.zeros((-(-len(relative) // GROUP), GROUP, len(sources)), np.uint16)
    rows.reshape(-1, len(sources))[: len(relative)] = relative
    rows += np.arange(GROUP, dtype=np.uint16)[:, None] * n_orders
    return np.ascontiguousarray(rows.swapaxes(1, 2))


def _relative_orders(sources: Ints, grid: Ints) -> Ints:
    """(n_context_pairs, n_shuffles): the number of one context's order relative to the other's."""
    n_levels = grid.shape[1]
    level = np.zeros(sources.shape[1], dtype=np.int16)
    level[grid] = np.arange(n_levels)
    number, relative = _orders(n_levels)
    digits = level.take(sources).T[grid.T]
    digits *= n_levels ** np.arange(n_levels, dtype=np.int16)[:, None, None]
    order = number.take(digits.sum(axis=0, dtype=np.int16))
    i, j = np.triu_indices(len(grid), 1)
    return relative.ravel().take((order * len(relative))[i] + order[j])


@cache
def level_pairs(n_levels: int) -> Ints:
    """(n_pairs, 2), in the order of `numpy.triu_indices`."""
    return np.column_stack(np.triu_indices(n_levels, 1))


@cache
def orders_of(n_levels: int) -> Ints:
    """(k!, k): every order of the levels."""
    return np.array(list(permutations(range(n_levels))))


@cache
def _orders(n_levels: int) -> tuple[Ints, Ints]:
    """Number the orders by their digits, and find for orders p, q the r with r[p] = q."""
    orders = orders_of(n_levels)
    digits = n_levels ** np.arange(n_levels)
    number = np.zeros(n_levels**n_levels, dtype=np.int16)
    number[orders @ digits] = np.arange(len(orders))
    return number, np.ascontiguousarray(number[orders[:, np.argsort(orders)] @ digits].T)


@cache
def _operators(n_levels: int) -> tuple[Floats, Floats]:
    """Two linear maps for a pair of contexts.

    The first takes the inner products of their cells to those of their coding vectors. The second
    has a row per relative order, which picks each vector's partner with the right sign.
    """
    first, second = np.eye(n_levels)[level_pairs(n_levels).T]
    coding = first - second
    overlaps = np.array([coding @ coding[:, order].T for order in orders_of(n_levels)])
    return np.kron(coding, coding), np.trunc(overlaps / 2).reshape(len(overlaps), -1)
