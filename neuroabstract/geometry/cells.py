"""Observations averaged into units, and the units arranged by context and level.

A *cell* is one combination of all factors. A *unit* is what a shuffle moves: the mean of a cell,
or the mean of a cell in one run. A *context* of a factor is one combination of the other factors.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from neuroabstract.core.arrays import Floats, Ints, number_rows
from neuroabstract.core.design import Design


@dataclass(frozen=True, eq=False)
class Cells:
    """The units of one subject, sorted by cell and then by run.

    Attributes
    ----------
    keys : (n_units, n_factors + 1)
        The level of each factor, then the run (0 when runs are pooled).
    weights : (n_units,)
        The weight of each unit in the mean of its cell.
    of_row : (n_observations,)
        The unit of each observation, and -1 for one that is left out.
    n_levels
        The number of levels of each factor.
    """

    keys: Ints
    weights: Floats
    of_row: Ints
    n_levels: tuple[int, ...]

    @classmethod
    def from_design(cls, design: Design, *, by_run: bool = False) -> "Cells":
        """Group the complete observations by cell, or by cell and run."""
        complete = design.complete
        runs = design.runs if by_run and design.runs is not None else np.zeros(len(design), int)
        keys, numbers = number_rows(np.column_stack([design.codes, runs])[complete])
        of_row = np.full(len(design), -1)
        of_row[complete] = numbers
        weights = np.bincount(numbers).astype(float)
        return cls(keys, weights, of_row, tuple(map(len, design.levels)))

    def __len__(self) -> int:
        return len(self.keys)

    @cached_property
    def _cells(self) -> tuple[Ints, Ints]:
        return number_rows(self.keys[:, :-1])

    @property
    def levels(self) -> Ints:
        """(n_cells, n_factors): the levels of each cell that has data."""
        return self._cells[0]

    @property
    def cell_of_unit(self) -> Ints:
        """(n_units,): the cell of each unit."""
        return self._cells[1]

    @cached_property
    def grids(self) -> tuple[Ints, ...]:
        """For each factor, its cells as (n_contexts, n_levels), with -1 for a missing cell.

        A context with a single level has no coding vector, and is left out.
        """
        grids = []
        for factor, n_levels in enumerate(self.n_levels):
            contexts, context = number_rows(np.delete(self.levels, factor, axis=1))
            grid = np.full((len(contexts), n_levels), -1)
            grid[context, self.levels[:, factor]] = np.arange(len(self.levels))
            grids.append(grid[(grid >= 0).sum(axis=1) >= 2])
        return tuple(grids)

    def averaged(self) -> "Cells":
        """The same units, for data that are already their `means`."""
        return replace(self, of_row=np.arange(len(self)))

    def means(self, values: Floats) -> Floats:
        """Average (n_observations, n) into (n_units, n). It may be `values` itself."""
        return values if self._averager is None else self._averager @ values

    @cached_property
    def _averager(self) -> sparse.csr_array | None:
        if np.array_equal(self.of_row, np.arange(len(self))):
            return None
        rows = np.flatnonzero(self.of_row >= 0)
        unit = self.of_row[rows]
        entries = 1 / np.bincount(unit)[unit], (unit, rows)
        return sparse.csr_array(entries, shape=(len(self), len(self.of_row)))

    @cached_property
    def shares(self) -> Floats:
        """(n_units,): the part that each unit makes up of its cell's mean."""
        return self.weights / np.bincount(self.cell_of_unit, self.weights)[self.cell_of_unit]
