"""The cells of a design: their means, in a subject or a group, and their independent repeats.

A *cell* is one combination of all factors, and a *context* of a factor is one combination of the
others. A shuffle moves *means*: that of each cell, or that of each cell in each run.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.linalg import helmert

from neuroabstract.core.arrays import Bools, Floats, Ints, number_rows
from neuroabstract.core.design import RUN, Design
from neuroabstract.geometry.block import usable_features

_MOST_PARTITIONS = 10

ENOUGH_PIECES = 10
"""So many have enough combinations of signs for a test of one subject."""


@dataclass(frozen=True, eq=False)
class Cells:
    """The means of one subject, sorted by cell and then by run.

    Attributes
    ----------
    keys : (n_means, n_factors + 1)
        The level of each factor, then the run (0 unless `by_run`).
    weights : (n_means,)
        The weight of each in the mean of its cell: its number of observations.
    of_row : (n_observations,)
        The mean that each observation goes into, and -1 for one that is left out.
    n_levels
        The number of levels of each factor.
    """

    keys: Ints
    weights: Floats
    of_row: Ints
    n_levels: tuple[int, ...]
    by_run: bool = False

    @classmethod
    def from_design(cls, design: Design, *, by_run: bool = False) -> "Cells":
        """Group the complete observations by cell, or by cell and run."""
        complete = design.complete
        runs = design.runs if by_run and design.runs is not None else np.zeros(len(design), int)
        keys, numbers = number_rows(np.column_stack([design.codes, runs])[complete])
        of_row = np.full(len(design), -1)
        of_row[complete] = numbers
        weights = np.bincount(numbers).astype(float)
        return cls(keys, weights, of_row, tuple(map(len, design.levels)), by_run)

    def __len__(self) -> int:
        return len(self.keys)

    @cached_property
    def levels(self) -> Ints:
        """(n_cells, n_factors): the levels of each cell that has data."""
        return number_rows(self.keys[:, :-1])[0]

    @cached_property
    def cell(self) -> Ints:
        """(n_means,): the cell of each mean."""
        return number_rows(self.keys[:, :-1])[1]

    @cached_property
    def shares(self) -> Floats:
        """(n_means,): the part that each makes up of its cell's mean."""
        return self.weights / np.bincount(self.cell, self.weights)[self.cell]

    @cached_property
    def contexts(self) -> Ints:
        """(n_factors, n_cells): the number of each cell's context."""
        factors = range(len(self.n_levels))
        return np.array([number_rows(np.delete(self.levels, f, axis=1))[1] for f in factors])

    @cached_property
    def grids(self) -> tuple[Ints, ...]:
        """For each factor, its cells as (n_contexts, n_levels), with -1 for a missing cell.

        A context with a single level has no coding vector, and is left out.
        """
        grids = []
        for level, context, n in zip(self.levels.T, self.contexts, self.n_levels, strict=True):
            grid = np.full((context.max() + 1, n), -1)
            grid[context, level] = np.arange(len(self.levels))
            grids.append(grid[(grid >= 0).sum(axis=1) >= 2])
        return tuple(grids)

    @cached_property
    def whole(self) -> "Cells":
        """The same cells, with the runs together."""
        keys = np.column_stack([self.levels, 0 * self.levels[:, 0]])
        of_row = np.where(self.of_row < 0, -1, self.cell[self.of_row])
        together = Cells(keys, np.bincount(self.cell, self.weights) * 1.0, of_row, self.n_levels)
        return together if self.by_run else self

    def averaged(self) -> "Cells":
        """The same cells, for data that are already their `means`."""
        return replace(self, of_row=np.arange(len(self)))

    def means(self, values: Floats) -> Floats:
        """Average (n_observations, n) into (n_means, n). It may be `values` itself."""
        return values if self._averager is None else self._averager @ values

    def squared_weights(self, means: Floats) -> Floats:
        """(n_factors, n): each feature's squared weights in all of a factor's coding vectors."""
        return np.array([np.einsum("cf,cf->f", x := rows @ means, x) for rows in self._spreads])

    @cached_property
    def _spreads(self) -> list[Floats | sparse.csr_array]:
        """A context's squared differences are its size times its squared Helmert contrasts."""
        found = []
        for context in self.contexts:
            blocks = [np.sqrt(n) * helmert(n) for n in np.bincount(context)]
            order = np.argsort(np.argsort(context, kind="stable"))
            rows = sparse.csr_array(sparse.block_diag(blocks, "csc")[:, order])
            found.append(rows.toarray() if len(context) <= 32 else rows)
        return found

    @cached_property
    def _averager(self) -> sparse.csr_array | None:
        if np.array_equal(self.of_row, np.arange(len(self))):
            return None
        rows = np.flatnonzero(self.of_row >= 0)
        mean = self.of_row[rows]
        entries = 1 / np.bincount(mean)[mean], (mean, rows)
        return sparse.csr_array(entries, shape=(len(self), len(self.of_row)))


class GroupMean:
    """The running mean of subjects' cell means.

    Every subject who has a cell weighs the same in it, whatever their number of repeats. A feature
    that is unusable in one subject is unusable in the mean.
    """

    def __init__(self, subjects: Sequence[Cells]) -> None:
        keys, numbers = number_rows(np.concatenate([cells.keys for cells in subjects]))
        shares = np.concatenate([cells.shares for cells in subjects])
        weights = np.bincount(numbers, shares).astype(float)
        self.cells = replace(subjects[0], keys=keys, weights=weights).averaged()
        self._subjects = subjects
        self._places = np.split(numbers, np.cumsum([len(cells) for cells in subjects])[:-1])
        self.data: Floats = np.empty((len(keys), 0))

    def add(self, subject: int, data: Floats) -> None:
        """Add one subject's observations, with features in the group's order."""
        cells, places = self._subjects[subject], self._places[subject]
        if not self.data.size:
            self.data = np.zeros((len(self.cells), data.shape[1]))
        means = cells.means(data) * (cells.shares / self.cells.weights[places])[:, None]
        means[:, ~usable_features(data)] = np.nan
        self.data[places] += means


def partitions(design: Design) -> Ints:
    """Gather whole groups into partitions, numbered from 0. One partition means no repeats.

    A partition is the fewest groups that hold every cell, but for cells that are rare. If that
    gives only one, the groups are cut in two where the halves have the most cells in common. Unless
    the groups are runs, there are at most ten.
    """
    sharing = design.shared
    most = len(design) if sharing.unit == RUN else _MOST_PARTITIONS
    return _gathered(number_rows(design.codes)[1], sharing.groups, most)


def pieces(design: Design) -> Ints:
    """The partitions or, if they are a few runs that each repeat their cells, parts of them."""
    partition, sharing, cell = partitions(design), design.shared, number_rows(design.codes)[1]
    n, part = partition.max() + 1, np.zeros(len(design), int)
    if not 1 < n < ENOUGH_PIECES or len(np.unique(sharing.groups)) > n:
        return partition
    for rows in (np.flatnonzero(partition == number) for number in range(n)):
        own = _gathered(cell[rows], sharing.finer[rows], -(-ENOUGH_PIECES // n))
        n_held = len(number_rows(np.column_stack([own, cell[rows]]))[0])
        part[rows] = own * (n_held >= 0.9 * (own.max() + 1) * len(np.unique(cell[rows])))
    piece = number_rows(np.column_stack([partition, part]))[1]
    return piece if piece.max() + 1 >= ENOUGH_PIECES else partition


def _gathered(cell: Ints, groups: Ints, most: int) -> Ints:
    group = np.unique(groups, return_inverse=True)[1]
    pairs = number_rows(np.column_stack([group, cell]))[0]
    counts = np.bincount(pairs[:, 1])
    usual = 2 * counts >= np.median(counts[counts > 0])
    of_group: Ints
    if len(pairs) == group.max() + 1:  # Each group is of one cell, whose groups are dealt in order.
        n = min(most, counts.max(), max(2, counts[usual].min()))
        of_group = repeat_numbers(pairs[:, 1]) * n // counts[pairs[:, 1]]
    else:
        holds = np.zeros((group.max() + 1, len(counts)), dtype=bool)
        holds[tuple(pairs.T)] = True
        of_group = _covering(holds[:, usual])
        of_group = of_group if of_group.any() or len(holds) == 1 else _halves(holds)
        of_group = of_group * min(most, n := of_group.max() + 1) // n
    return np.unique(of_group, return_inverse=True)[1][group]


def repeat_numbers(cell: Ints) -> Ints:
    """Count from 0 how often each observation's cell has come before."""
    order = np.argsort(cell, kind="stable")
    numbers = np.empty_like(order)
    numbers[order] = np.arange(len(cell)) - np.searchsorted(cell[order], cell[order])
    return numbers


def _covering(holds: Bools) -> Ints:
    """Gather runs greedily until they hold every cell. Those left over join the last partition."""
    of_run, number = np.full(len(holds), -1), 0
    while holds[of_run < 0].any(axis=0).all():
        while (lacking := ~holds[of_run == number].any(axis=0)).any():
            of_run[(holds[:, lacking].sum(axis=1) * (of_run < 0)).argmax()] = number
        number += 1
    return np.where(of_run < 0, number - 1, of_run)


def _halves(holds: Bools) -> Ints:
    def merit(cut: int) -> tuple[int, int]:
        common = holds[:cut].any(axis=0) & holds[cut:].any(axis=0)
        return int(common.sum()), -abs(2 * cut - len(holds))

    return (np.arange(len(holds)) >= max(range(1, len(holds)), key=merit)).astype(int)


def whole_partitions(design: Design) -> Ints:
    """The partitions, joined until each holds every cell, however rare."""
    partition, cell = partitions(design), number_rows(design.codes)[1]
    holds = np.zeros((partition.max() + 1, cell.max() + 1), dtype=bool)
    holds[partition, cell] = True
    return _covering(holds)[partition]
