"""What a classifier trains on and is tested on, and what a null moves."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from neuroabstract.core.arrays import Bools, Ints, number_rows
from neuroabstract.core.design import Design
from neuroabstract.core.groups import ADJOINING
from neuroabstract.geometry.cells import partitions, repeat_numbers

ITEM_FOLDS = 5
"""The most sets into which the items of a column are dealt."""

_ORDERS = 30


class Fold(NamedTuple):
    """The observations to train and to test on, and the partition that is held out."""

    train: Ints
    test: Ints
    partition: int


def folds(held: Ints, context: Ints | None = None) -> list[Fold]:
    """Test each combination of partition, set of items and context. Train on what shares none.

    `held` has each observation's partition, and in further columns any sets of items. A single
    partition is not held out.
    """
    held, contexts = held.reshape(len(held), -1), [] if context is None else [context]
    ways = np.column_stack([held[:, np.ptp(held, axis=0) > 0], *contexts])
    found = []
    for key in number_rows(ways)[0]:
        same = ways == key
        train, test = np.flatnonzero(~same.any(axis=1)), np.flatnonzero(same.all(axis=1))
        found += [Fold(train, test, int(held[test[0], 0]))] if len(train) and len(key) else []
    return found


def fairly_ordered(design: Design) -> Design:
    """Renumber blocks so that a tested one's neighbours in training do not give its level away.

    Neighbours share slow noise. Gathered in order, those of different levels would often be held
    out together, and those of one level never. So some other orders are tried.
    """
    shared = design.shared
    _, first, group = np.unique(shared.groups, return_index=True, return_inverse=True)
    levels = design.codes[first][:, (design.codes[first][group] == design.codes).all(axis=0)]
    if shared.unit not in ADJOINING or not levels.size:
        return design
    alike = (levels[1:] == levels[:-1]) - 1 / (levels.max(axis=0) + 1)

    def hint(candidate: Design) -> float:
        return round(float(np.abs((np.diff(partitions(candidate)[first]) != 0) @ alike).sum()), 9)

    rng = np.random.default_rng(0)
    orders = (rng.permutation(len(first))[group] for _ in range(_ORDERS))
    others = (replace(design, sharing=replace(shared, groups=groups)) for groups in orders)
    return min([design, *others], key=hint)


def with_items(designs: Sequence[Design], partitions: Sequence[Ints]) -> list[Ints]:
    """For each subject, what `folds` holds out. An item is in the same set for all of them.

    The items of each level are dealt in the order of their names. Those of a column need no sets if
    each lies in one partition.
    """
    codes, columns = np.vstack([design.codes for design in designs]), [np.concatenate(partitions)]
    unnamed = [np.arange(len(design)).astype(str) for design in designs]
    for name in sorted({name for design in designs for name in design.shared.items}):
        labels = [d.shared.items.get(name, own) for d, own in zip(designs, unnamed, strict=True)]
        _, first, item = np.unique(np.concatenate(labels), return_index=True, return_inverse=True)
        if not np.array_equal(columns[0][first][item], columns[0]):
            is_nested = (codes[first][item] == codes).all(axis=0)
            level = number_rows(codes[first][:, is_nested])[1]
            n = np.clip(np.bincount(level).min(), 2, ITEM_FOLDS)
            columns.append((repeat_numbers(level) % n)[item])
    return np.split(np.column_stack(columns), np.cumsum(list(map(len, designs)))[:-1])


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


def parts(partition: Ints, context: Ints | None, each: Sequence[Fold]) -> Parts:
    """Arrange the observations as these folds, which have no sets of items, hold them out."""
    column = np.unique(partition, return_inverse=True)[1]
    row = 0 * column if context is None else np.unique(context, return_inverse=True)[1]
    shape = row.max() + 1, column.max() + 1
    part = np.ravel_multi_index((row, column), shape)
    order, tested = np.argsort(part, kind="stable"), np.zeros(shape, bool)
    bounds = np.searchsorted(part[order], np.arange(tested.size + 1))
    tested.flat[[part[fold.test[0]] for fold in each]] = True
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
    strata : (n_bundles, n_shuffles or 1)
        Those of `Weights`, where these are uneven.
    """

    bundle: Ints
    bounds: Ints
    levels: Ints
    splits: Ints
    strata: Ints


class Movable(NamedTuple):
    """What a null moves: their `keys`, as in `Cells`, and which of them each observation is."""

    keys: Ints
    of_row: Ints
    singly: bool = False

    def levels(self, factor: int, sources: Ints) -> Ints:
        """(n_observations, n_shuffles): the factor's levels under (n_shuffles, n_keys) sources."""
        return self._moved(self.keys[:, factor], sources)

    def strata(self, strata: Ints, sources: Ints) -> Ints:
        """(n_observations, n_shuffles) strata. One column serves if only whole cells move."""
        return self._moved(strata, sources) if self.singly else strata[:, None]

    def _moved(self, values: Ints, sources: Ints) -> Ints:
        moved = np.empty_like(sources)
        np.put_along_axis(moved, sources, values[None], axis=1)
        return moved.T[self.of_row]


def movable(codes: Ints, held: Ints, factor: int, null: str) -> Movable:
    """Given (n_observations, n_factors) levels, and what `folds` holds out.

    `within-run` moves observations inside a context and partition, and `free` inside a partition.
    Both keep to a set of items. `within` moves whole cells inside a context, and `whole-subject`
    whole levels.
    """
    keys = np.column_stack([codes, number_rows(held.reshape(len(held), -1))[1]])
    if null in ("free", "whole-subject"):
        keys[:, np.delete(np.arange(codes.shape[1]), factor)] = 0
    if null in ("within-run", "free"):
        return Movable(keys, np.arange(len(keys)), singly=True)
    keys[:, -1] = 0
    return Movable(*number_rows(keys))
