"""A factor that is a quantity, as two levels whose difference is the slope of the pattern on it.

In each context, the observations below the quantity's mean are one cell and those above are the
other. Each cell is then moved, whole, to where least squares puts the pattern one SD below or above
the overall mean. So every measure of cell means sees slopes, and the noise stays as it was.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce

import numpy as np
from scipy import sparse

from neuroabstract.core.arrays import Floats, Ints, number_rows
from neuroabstract.core.design import Design
from neuroabstract.core.regions import group_columns
from neuroabstract.geometry.block import usable_features
from neuroabstract.geometry.cells import whole_partitions

_LEAST_SPREAD = 0.4
"""Of the quantities in a context of one partition, as a share of that in all partitions."""


def with_whole_groups(design: Design) -> Design:
    """Join groups until each has enough different values, in every context, for a slope."""
    partition = whole_partitions(design)
    n, whole = partition.max() + 1, dict(_spreads(design, 0 * partition))
    for size in range(n, 0, -1):
        groups = partition * size // n
        if all(x >= _LEAST_SPREAD * whole[context] for context, x in _spreads(design, groups)):
            break
    return replace(design, sharing=replace(design.shared, groups=groups, finer=groups))


def sloped(data: Floats, design: Design, *, by_group: bool) -> Floats:
    """Move each cell of (n_observations, n) data: in each group apart, or in all together."""
    if design.quantities is None:
        return data
    groups = design.shared.groups * by_group
    moves, members = [], []
    for rows, terms in _sets(design, groups):
        fit = np.linalg.pinv(terms - terms.mean(axis=0), 1e-9)
        corners, cell = number_rows(2 * design.codes[rows][:, design.is_numeric] - 1)
        holds = cell == np.arange(len(corners))[:, None]
        wanted = 1 / len(rows) + (_terms(corners * 1.0) - terms.mean(axis=0)) @ fit
        moves += [(rows, move) for move in wanted - holds / holds.sum(axis=1, keepdims=True)]
        members += [rows[own] for own in holds]
    starts = np.cumsum([0, *(len(rows) for rows, _ in moves)])
    columns, weights = map(np.concatenate, zip(*moves, strict=True))
    shifts = sparse.csr_array((weights, columns, starts), (len(moves), len(data)))
    moved = data.astype(np.float64)
    for rows, shift in zip(
        members, shifts @ np.where(usable_features(data), moved, 0), strict=True
    ):
        moved[rows] += shift
    return moved


def _sets(design: Design, groups: Ints) -> Iterator[tuple[Ints, Floats]]:
    """The rows of each context in each group, with their terms of the regression."""
    assert design.quantities is not None
    used = np.flatnonzero(design.complete)
    keys, number = number_rows(np.column_stack([design.codes[:, ~design.is_numeric], groups])[used])
    for rows in group_columns(number, len(keys)):
        yield used[rows], _terms(design.quantities[used[rows]][:, design.is_numeric])


def _spreads(design: Design, groups: Ints) -> Iterator[tuple[bytes, float]]:
    for rows, terms in _sets(design, groups):
        least = np.linalg.eigvalsh(np.atleast_2d(np.cov(terms.T, ddof=0)))[0]
        yield design.codes[rows[0], ~design.is_numeric].tobytes(), np.sqrt(max(0, least.round(12)))


def _terms(values: Floats) -> Floats:
    """Each quantity and all their products, so that one's slope may depend on another."""
    start: Floats = np.ones((len(values), 1))
    return reduce(lambda terms, x: np.hstack([terms, terms * x[:, None]]), values.T, start)[:, 1:]
