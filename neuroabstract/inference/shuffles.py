"""Which relabellings a null allows, drawn at random or enumerated.

A null divides a subject's means or trials into *blocks*, and a shuffle permutes each on its own.
Labels stay where they are and the patterns move between them, so a missing cell stays missing.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import permutations
from math import factorial, prod
from threading import RLock
from typing import Any, TypeVar

import numpy as np

from neuroabstract.core.arrays import Ints, number_rows
from neuroabstract.core.regions import group_columns

T = TypeVar("T")

ROUND = 2_500
"""Shuffles made at a time."""


@dataclass(frozen=True, eq=False)
class Blocks:
    """The patterns that may trade places when one factor is tested.

    Attributes
    ----------
    keys : (n_patterns, n_factors + 1)
        The level of each factor, and then the run. Several patterns may have the same.
    free
        Whether all patterns are one block. Otherwise a block agrees in every key but the factor.
    renames
        Whether labellings that only rename levels or contexts must give the same score.
    complete
        Whether every subject whom they serve has all the patterns.
    """

    keys: Ints
    factor: int
    free: bool = False
    renames: bool = True
    complete: bool = True

    @cached_property
    def of_pattern(self) -> Ints:
        """(n_patterns,): the block of each pattern."""
        if self.free:
            return np.zeros(len(self.keys), dtype=np.intp)
        return number_rows(np.delete(self.keys, self.factor, axis=1))[1]

    @cached_property
    def movable(self) -> list[Ints]:
        """The patterns of each block that has more than one."""
        blocks = group_columns(self.of_pattern, int(self.of_pattern.max()) + 1)
        return [block for block in blocks if len(block) > 1]

    @cached_property
    def n_equivalent(self) -> int:
        """How many labellings must give the same score. With missing cells there may be more."""
        if not self.renames:
            return 1
        levels = self.keys[:, self.factor]
        others = np.delete(self.keys, self.factor, axis=1)
        place, context = number_rows(others)[1], number_rows(others[:, :-1])[1]
        present = np.zeros((levels.max() + 1, place.max() + 1), dtype=int)
        np.add.at(present, (levels, place), 1)
        if self.free:
            return _n_swaps(present) * _n_swaps(present.T)
        levels_in_context = np.bincount(number_rows(np.column_stack([context, levels]))[0][:, 0])
        return _n_swaps(present[:, np.unique(place[levels_in_context[context] > 1])])

    @property
    def n_distinct(self) -> int:
        """How many labellings can differ in their score."""
        n_twins = _n_orders(np.bincount(number_rows(self.keys)[1]))
        return _n_orders(map(len, self.movable)) // (n_twins * self.n_equivalent)

    @cached_property
    def enumerated(self) -> list[Ints]:
        """The blocks that an exact test permutes.

        The first is held, if that leaves just one of each set of equivalent labellings.
        """
        sizes = {factorial(len(block)) for block in self.movable}
        hold = self.complete and not self.free and sizes == {self.n_equivalent}
        return self.movable[1:] if hold else self.movable

    def draw(self, n_shuffles: int, rng: np.random.Generator) -> Ints:
        """Draw (n_shuffles, n_patterns): the pattern that takes each one's label."""
        home = np.argsort(self.of_pattern, kind="stable")
        moved = np.argsort(self.of_pattern[home] + rng.random((n_shuffles, len(home))), axis=1)
        return home.take(moved).take(np.argsort(home), axis=1)

    def labellings(self, numbers: Ints) -> Ints:
        """Build the labellings with these numbers, like `draw`. Number 0 is the observed one."""
        sources = np.tile(np.arange(len(self.keys)), (len(numbers), 1))
        for block in self.enumerated:
            orders = np.array(list(permutations(block)))
            numbers, digit = np.divmod(numbers, len(orders))
            sources[:, block] = orders[digit]
        return sources


class Shuffles:
    """The relabellings that test one factor in a group of subjects.

    If there are no more other labellings than shuffles asked for, each is used once and the test
    is exact. Either way the observed labelling is not one of the `n_shuffles`.

    Parameters
    ----------
    subjects
        The keys of each subject's patterns, as for `Blocks`. Empty if a measure draws something
        other than relabellings.
    null
        The name under which a measure knows what is moved.
    pooled
        Whether subjects are scored together, so that renaming one's levels changes the score.

    Attributes
    ----------
    exact
        Whether the labellings are enumerated.
    rounds
        The numbers of the shuffles in each round.
    smallest_p
        The lowest p that the design and the number of shuffles allow.
    """

    def __init__(
        self,
        subjects: Sequence[Ints],
        factor: int,
        *,
        null: str,
        shared: bool,
        permutations: int,
        seed: int,
        free: bool = False,
        pooled: bool = False,
    ) -> None:
        self.target, self.null, self._seed, self._shared = factor, null, seed, shared
        complete = True
        if shared:
            keys, places = number_rows(np.concatenate(subjects))
            self._places = np.split(places, np.cumsum(list(map(len, subjects)))[:-1])
            complete, subjects = all(len(own) == len(keys) for own in subjects), [keys]
        self._blocks = [
            Blocks(keys, factor, free, renames=not (pooled and number), complete=complete)
            for number, keys in enumerate(subjects)
        ]
        self._counts = [_n_orders(map(len, blocks.enumerated)) for blocks in self._blocks]
        self.exact = bool(subjects) and prod(self._counts) - 1 <= permutations
        self.n_shuffles = prod(self._counts) - 1 if self.exact else permutations
        n_distinct = prod(blocks.n_distinct for blocks in self._blocks) if subjects else np.inf
        self.smallest_p = 1 / max(1, min(n_distinct, self.n_shuffles + 1))
        numbers = range(self.n_shuffles)
        self.rounds = [numbers[start : start + ROUND] for start in numbers[::ROUND]]

    def sources(self, subject: int, round_: int) -> Ints:
        """One subject's shuffles in one round, as `Blocks.draw` gives them."""
        stream = 0 if self._shared else subject
        blocks, numbers = self._blocks[stream], self.rounds[round_]
        if self.exact:
            sources = blocks.labellings((1 + np.array(numbers)) // prod(self._counts[:stream]))
        else:
            rng = np.random.default_rng([self._seed, self.target, stream, round_])
            sources = blocks.draw(len(numbers), rng)
        return _restrict(sources, self._places[subject]) if self._shared else sources

    def among(self, keys: Ints, subject: int, round_: int) -> Ints:
        """As many shuffles again, of other patterns of the subject. They are drawn at random."""
        rng = np.random.default_rng([self._seed, self.target, subject, round_, 1])
        return Blocks(keys, self.target).draw(len(self.rounds[round_]), rng)


class Draw:
    """One round of the shuffles of one target, for the blocks of sites of one subject."""

    def __init__(self, shuffles: Shuffles, round_: int, subject: int) -> None:
        self.shuffles, self.round, self.subject = shuffles, round_, subject
        self.target, self.null = shuffles.target, shuffles.null
        self.numbers = shuffles.rounds[round_]
        self._made: dict[Hashable, Any] = {}
        self._lock = RLock()

    @property
    def sources(self) -> Ints:
        """(n_shuffles, n_patterns): the pattern that takes each one's label."""
        return self.once("sources", lambda: self.shuffles.sources(self.subject, self.round))

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        """Do the work that all blocks share for the first that asks, and keep it under a key."""
        with self._lock:
            if key not in self._made:
                self._made[key] = make()
            return self._made[key]


def _n_orders(sizes: Iterable[int]) -> int:
    """Count the ways to permute sets of these sizes, each on its own."""
    return prod(map(factorial, sizes))


def _n_swaps(present: Ints) -> int:
    """Count the ways to permute identical rows among themselves, empty rows aside."""
    return _n_orders(np.bincount(number_rows(present[present.any(axis=1)])[1]))


def _restrict(sources: Ints, places: Ints) -> Ints:
    """Apply shared shuffles to a subject who has only some of the group's patterns.

    Where a label would go to a pattern that the subject lacks, the shuffle is followed on until
    it reaches one that is there. The result is uniform, and agrees with the group's elsewhere.
    """
    position = np.full(sources.shape[1], -1)
    position[places] = np.arange(len(places))
    taken = sources[:, places]
    while (lacking := position[taken] < 0).any():
        taken = np.where(lacking, np.take_along_axis(sources, taken, axis=1), taken)
    return np.ascontiguousarray(position[taken])
