"""PS with the levels reordered inside each context, as one sparse product.

Reordering only permutes and flips a fixed set of coding vectors. What two contexts add to the score
then depends on nothing but the order of one relative to the other. So we tabulate that for every
pair of contexts and each of the k! relative orders, and a shuffle is a sum of one table row per
pair of contexts: 120 additions for a 4 × 4 × 4 design, whatever the number of features.
"""

from functools import cache
from itertools import permutations

import numpy as np
from scipy import sparse

from neuroabstract.core.arrays import Floats, Ints
from neuroabstract.geometry.parallelism import inverse_lengths

GROUP = 12
"""Pairs of contexts whose rows the compiled kernel adds at a time."""

_MAX_LEVELS = 5
_MAX_CONTEXTS = 40


def can_tabulate(grid: Ints) -> bool:
    """Whether the table applies: no cell is missing, and it is small enough to pay."""
    n_contexts, n_levels = grid.shape
    return n_levels <= _MAX_LEVELS and 2 <= n_contexts <= _MAX_CONTEXTS and bool((grid >= 0).all())


def score_table(grams: Floats, grid: Ints) -> Floats:
    """Tabulate what each pair of contexts adds to PS under each relative order.

    Returns (n_context_pairs * k!, n_regions). A region with a zero coding vector holds NaN.
    """
    n_levels = grid.shape[1]
    a, b = np.triu_indices(n_levels, 1)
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
    a, b = np.triu_indices(n_levels, 1)
    identity = np.eye(n_levels)
    coding = identity[a] - identity[b]
    overlaps = np.array([coding @ coding[:, order].T for order in orders_of(n_levels)])
    return np.kron(coding, coding), np.trunc(overlaps / 2).reshape(len(overlaps), -1)
