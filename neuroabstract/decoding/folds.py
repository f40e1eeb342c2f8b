"""What a classifier trains on and is tested on, and what a null moves."""

from typing import NamedTuple

import numpy as np

from neuroabstract.core.arrays import Bools, Ints, number_rows


class Fold(NamedTuple):
    """The observations to train and to test on, and the partition that is held out."""

    train: Ints
    test: Ints
    partition: int


def folds(partition: Ints, context: Ints | None = None) -> list[Fold]:
    """Hold out each partition. With contexts, test one of its contexts and train on the others.

    If there is only one partition, only contexts are held out.
    """
    found = []
    for number in np.unique(partition).tolist():
        inside = partition == number
        outside = inside if inside.all() and context is not None else ~inside
        if context is None:
            splits = [(outside, inside)]
        else:
            splits = [(outside & (context != c), inside & (context == c)) for c in set(context)]
        found += [Fold(np.flatnonzero(a), np.flatnonzero(b), number) for a, b in splits]
    return [fold for fold in found if len(fold.train) and len(fold.test)]


class Parts(NamedTuple):
    """The same folds for a compiled kernel. A *part* is one context of one partition.

    Attributes
    ----------
    order, bounds
        Part number k is `order[bounds[k] : bounds[k + 1]]`, with the partition changing fastest.
    tested : (n_contexts, n_partitions)
        Whether a fold tests the part.
    """

    order: Ints
    bounds: Ints
    tested: Bools
    holds_out_partitions: bool
    holds_out_contexts: bool


def parts(partition: Ints, context: Ints | None = None) -> Parts:
    """Arrange the observations as `folds` holds them out."""
    column = np.unique(partition, return_inverse=True)[1]
    row = 0 * column if context is None else np.unique(context, return_inverse=True)[1]
    shape = row.max() + 1, column.max() + 1
    part = np.ravel_multi_index((row, column), shape)
    order, tested = np.argsort(part, kind="stable"), np.zeros(shape, bool)
    bounds = np.searchsorted(part[order], np.arange(tested.size + 1))
    tested.flat[[part[fold.test[0]] for fold in folds(partition, context)]] = True
    return Parts(order, bounds, tested, bool(context is None or column.any()), context is not None)


class Labels(NamedTuple):
    """The classes of one factor under some shuffles.

    Attributes
    ----------
    bundle, bounds
        The observations of a partition that have the same level in every shuffle are one *bundle*.
        Partition number p has the bundles from `bounds[p]` up to `bounds[p + 1]`.
    levels : (n_bundles, n_shuffles)
    splits : (n_splits, n_levels)
        The class of each level. Accuracy is the mean over the splits.
    """

    bundle: Ints
    bounds: Ints
    levels: Ints
    splits: Ints


class Movable(NamedTuple):
    """What a null moves: their `keys`, as in `Cells`, and which of them each observation is."""

    keys: Ints
    of_row: Ints

    def levels(self, factor: int, sources: Ints) -> Ints:
        """(n_observations, n_shuffles): the factor's levels under (n_shuffles, n_keys) sources."""
        moved = np.empty_like(sources)
        np.put_along_axis(moved, sources, self.keys[None, :, factor], axis=1)
        return moved.T[self.of_row]


def movable(codes: Ints, partition: Ints, factor: int, null: str) -> Movable:
    """Given (n_observations, n_factors) levels, and the partition of each observation.

    `within-run` moves observations inside a context and partition, and `free` inside a partition.
    `within` moves whole cells inside a context, and `whole-subject` whole levels.
    """
    keys = np.column_stack([codes, partition])
    if null in ("free", "whole-subject"):
        keys[:, np.delete(np.arange(codes.shape[1]), factor)] = 0
    if null in ("within-run", "free"):
        return Movable(keys, np.arange(len(keys)))
    keys[:, -1] = 0
    return Movable(*number_rows(keys))
