"""What the cell means tell beside any measure: the signal, and the group's geometry."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from math import comb

import numpy as np

from neuroabstract.core.arrays import Floats, Ints, mean_of_scores
from neuroabstract.core.axes import FACTOR, Axis
from neuroabstract.geometry.grams import Grams, SubjectGrams
from neuroabstract.geometry.group import GroupGeometry
from neuroabstract.geometry.parallelism import has_pair
from neuroabstract.inference.engine import Scores
from neuroabstract.inference.ratio import halves

MOST_CELLS = 128
"""With more, the pairs of cells would cost more than a measure that does not need them."""


def with_signal(scores: Scores, grams: Grams, targets: Axis) -> Scores:
    """Add the denominator of the cross-validated PS and, for factors in contexts, its numerator."""
    if grams.moments is None or grams.repeated is None:
        return scores
    top, bottom = halves(grams.moments)
    columns = {"signal": bottom}
    if list(targets.keys) != [FACTOR]:
        columns = {"signal": np.tile(mean_of_scores(bottom), (len(targets), 1))}
    elif any(map(has_pair, grams.repeated.cells.grids)):
        columns["parallel_signal"] = top
    return replace(scores, columns=scores.columns | columns)


@contextmanager
def watched(grams: SubjectGrams, group: GroupGeometry | None) -> Iterator[Callable[[Ints], Grams]]:
    """Give what reads blocks of a subject's geometry. At the end their distances join the group."""
    if group is None or not group.has_room_for(len(grams)):
        yield grams.__getitem__
        return
    distances = np.empty((comb(len(grams.cells.levels), 2), len(grams)))
    unseen = np.ones(len(grams), bool)

    def read(regions: Ints) -> Grams:
        block, span = grams[regions], slice(regions[0], regions[-1] + 1)
        distances[:, span], unseen[span] = block.distances, False
        return block

    yield read
    if unseen.any():  # They were scored by an earlier run.
        distances[:, unseen] = distances_in(grams, np.flatnonzero(unseen))
    group.add(grams.cells, distances)


def distances_in(grams: SubjectGrams, regions: Ints) -> Floats:
    """(n_pairs, n_regions): `Grams.distances` in any number of regions."""
    return np.hstack(grams.in_blocks(lambda block: grams[block].distances, regions, 1))
