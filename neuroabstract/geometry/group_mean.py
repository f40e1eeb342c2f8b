"""Patterns averaged over subjects, as they are read."""

from collections.abc import Sequence

import numpy as np

from neuroabstract.core.arrays import Floats, number_rows
from neuroabstract.geometry.cells import Cells
from neuroabstract.geometry.features import usable_features


class GroupMean:
    """The running mean of subjects' cell means.

    Every subject who has a cell weighs the same in it, whatever their number of repeats. A feature
    that is unusable in one subject is unusable in the mean.
    """

    def __init__(self, subjects: Sequence[Cells]) -> None:
        keys, numbers = number_rows(np.concatenate([cells.keys for cells in subjects]))
        shares = np.concatenate([cells.shares for cells in subjects])
        weights = np.bincount(numbers, shares).astype(float)
        self.cells = Cells(
            keys, weights, np.arange(len(keys)), subjects[0].n_levels, subjects[0].by_run
        )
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
