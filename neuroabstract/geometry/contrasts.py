"""Contrasts of a factor's levels in each context, in which the default test asks its questions.

A factor meets one other factor at a time, and the rest are averaged over. Were every combination
of the others a context, a region that ignores a factor would have each context twice.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from neuroabstract.core.arrays import Floats, Ints, number_rows
from neuroabstract.geometry.terms import term_spaces

_MOST_DENSE = 256
_MOST_TURNED = 64
"""Rows that turn together. More are turned in sets, each of whole contrasts, which is as exact."""


class View(NamedTuple):
    """A factor, or with None all cells, in each level of any `other` factor, or in `only` one.

    Or a split in half of the cells whose levels are listed in `sides`. Its contexts are any
    orthonormal contrasts that all lie equally close to it, so that it is their main effect.
    """

    factor: int | None
    other: int | None = None
    only: int | None = None
    sides: tuple[tuple[int, ...], ...] = ()

    @property
    def split(self) -> Floats:
        """The contrast between the sides, of length 1, with the cells as they are listed."""
        return np.repeat([-1, 1], len(self.sides) // 2) / np.sqrt(len(self.sides))

    @property
    def turning(self) -> list[Floats]:
        """The spaces inside which a split may turn: those of the terms of the design."""
        return list(term_spaces(np.array(self.sides)).values())

    @property
    def factors(self) -> list[int | None]:
        """Those whose main effect it holds."""
        if not self.sides:
            return [self.factor]
        each = enumerate(np.array(self.sides).T)
        return [f for f, level in each if np.abs(np.bincount(level, self.split)).max() > 1e-9]

    def shape(self, n_levels: tuple[int, ...], n_cells: int) -> tuple[int, int]:
        """The numbers of contrasts and of contexts."""
        if self.sides:
            return 1, len(self.sides) - 1
        n_contexts = 1 if self.other is None or self.only is not None else n_levels[self.other]
        return (n_cells if self.factor is None else n_levels[self.factor]) - 1, n_contexts

    def contrasts(self, levels: Ints, n_levels: tuple[int, ...]) -> sparse.csr_array:
        """(n_contrasts × n_contexts, n_cells), for cells with these (n_cells, n_factors) levels.

        They are orthonormal if no cell is missing. In any case no other factor's effect enters.
        """
        if self.sides:
            rest = linalg.null_space(np.array([self.split, np.ones(len(self.sides))])).T
            rows = linalg.helmert(len(rest) + 1, full=True).T @ np.vstack([self.split, rest])
            places = [self.sides.index(tuple(own)) for own in levels.tolist()]
            return sparse.csr_array(rows[:, places] * (len(levels) == len(self.sides)))
        cell, (n, n_contexts) = np.arange(len(levels)), self.shape(n_levels, len(levels))
        level: Ints = cell
        fine = 0 * level
        if self.factor is not None:
            level, fine = levels[:, self.factor], number_rows(np.delete(levels, self.factor, 1))[1]
        context = 0 * cell if self.other is None else levels[:, self.other]
        used = np.bincount(fine)[fine] > 1
        if self.only is not None:
            used, context = used & (context == self.only), 0 * cell
        weights = linalg.helmert(n + 1)[:, level]
        share = 1 / np.bincount(fine)[fine]
        weights -= (weights @ sparse.csr_array((share, (cell, fine))))[:, fine]
        n_fine = np.bincount(context, share * used, n_contexts)
        weights *= used / np.sqrt(np.maximum(n_fine, 1))[context]
        rows = np.arange(n)[:, None] * n_contexts + context
        entries = weights.ravel(), (rows.ravel(), np.tile(cell, n))
        return sparse.csr_array(entries, (n * n_contexts, len(cell)))


def against_others(n_factors: int) -> list[list[View]]:
    """For each factor, its views against each other one."""
    return [[View(f, g) for g in range(n_factors) if g != f] for f in range(n_factors)]


def between_contrasts(contrasts: sparse.csr_array, grams: Floats) -> Floats:
    """From (n_regions, n_cells, n_cells) to the products of contrasts, with the regions last."""
    (n_rows, n), rows = contrasts.shape, contrasts
    rows = rows.toarray() if n <= _MOST_DENSE else rows
    half = rows @ grams.reshape(-1, n).T
    return (rows @ half.reshape(-1, n).T).reshape(n_rows, n_rows, -1)


def turning_sets(n_contrasts: int, n_contexts: int) -> list[Ints]:
    """The rows of the contrasts that a rotation mixes."""
    n_sets = -(-n_contrasts // max(1, _MOST_TURNED // n_contexts))
    rows = np.arange(n_contrasts * n_contexts).reshape(n_contrasts, -1)
    return [some.ravel() for some in np.array_split(rows, n_sets)]
