"""What the cell means tell about a measure other than PS: its signal, and its geometry."""

from collections.abc import Sequence

import numpy as np

from neuroabstract.core.design import Design
from neuroabstract.geometry.cells import Cells
from neuroabstract.geometry.crossvalidated import Repeats
from neuroabstract.geometry.features import Cleaning
from neuroabstract.inference.engine import Scorer, Scores
from neuroabstract.inference.group_geometry import GroupGeometry
from neuroabstract.inference.ps_scorer import ParallelismScorer
from neuroabstract.inference.signal_scorer import WithGeometry

MOST_CELLS = 128
"""With more, the pairs of cells would cost more than the measure itself."""


class Beside:
    """Adds `signal` to each subject's scores, and if it `watches`, gathers the group's geometry.

    `designs` describe the rows that the subjects' scorers get.
    """

    def __init__(self, designs: Sequence[Design], *, remove_mean: bool, watches: bool) -> None:
        self._designs, self._cleaning, self._watches = designs, Cleaning(remove_mean), watches
        self._units = list(map(Cells.from_design, designs))
        self.geometry = GroupGeometry(self._units)

    def around(self, scorer: Scorer, subject: int) -> Scorer:
        """The scorer as it is, where there is nothing to add."""
        design, units = self._designs[subject], self._units[subject]
        if len(self.geometry.units) > MOST_CELLS:
            return scorer
        repeats = Repeats.from_design(design) if len(units) < len(design) else None
        if not (repeats or self._watches):
            return scorer
        return WithGeometry(scorer, ParallelismScorer(units, subject, self._cleaning, repeats))

    def take_in(self, subject: int, scores: Scores) -> None:
        """Take the distances out of the scores."""
        distances = scores.details.pop("distances", None)
        if self._watches and distances is not None:
            self.geometry.add(self._units[subject], distances / np.maximum(scores.n_features, 1))
