"""The independent repeats of a design."""

import numpy as np

from neuroabstract.core.arrays import Bools, Ints, number_rows
from neuroabstract.core.design import Design

_MOST_WITHOUT_RUNS = 10


def partitions(design: Design) -> Ints:
    """Divide the observations into partitions, numbered from 0. One partition means no repeats.

    A partition is the fewest whole runs that hold every cell. If that gives only one, the runs are
    cut in two where the halves have the most cells in common. Without runs, each cell's repeats are
    dealt in order into at most ten partitions.
    """
    cell = number_rows(design.codes)[1]
    if design.runs is None:
        counts = np.bincount(cell)
        n = min(_MOST_WITHOUT_RUNS, counts.max(), max(2, counts.min()))
        return np.unique(repeat_numbers(cell) * n // counts[cell], return_inverse=True)[1]
    run = np.unique(design.runs, return_inverse=True)[1]
    holds = np.zeros((run.max() + 1, cell.max() + 1), dtype=bool)
    holds[run, cell] = True
    of_run = _covering(holds)
    return (of_run if of_run.any() or len(holds) == 1 else _halves(holds))[run]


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
