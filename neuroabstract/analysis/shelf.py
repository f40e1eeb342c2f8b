"""The scores of all subjects, of which only one subject or a stretch of sites is in memory."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise

import numpy as np

from neuroabstract.core.arrays import Floats, mean_of_scores
from neuroabstract.core.scratch import OnDisk, Scratch
from neuroabstract.inference.engine import Scores

_STRETCH, _LEAST_SITES = 1 << 21, 32


class _Shelved:
    """One subject's. `outline` has their keys and shapes, with no sites."""

    def __init__(self, scores: Scores, scratch: Scratch) -> None:
        arrays = [scores.values, *scores.columns.values(), *scores.details.values()]
        self.n_sites, self.outline = scores.values.shape[-1], _cut(scores, slice(0), copy=True)
        self._bounds = list(accumulate((x.size // self.n_sites for x in arrays), initial=0))
        self.n_rows = self._bounds[-1]
        self._kept: Scores | OnDisk = scores
        if not scratch.has_room_for(sum(x.nbytes for x in arrays)):
            self._kept = OnDisk(scratch, np.vstack([x.reshape(-1, self.n_sites) for x in arrays]))

    def at(self, sites: slice) -> Scores:
        if isinstance(self._kept, Scores):
            return _cut(self._kept, sites)
        rows, bounds, like = self._kept.at(sites), pairwise(self._bounds), self.outline

        def following(empty: Floats) -> Floats:
            own = rows[slice(*next(bounds))].astype(empty.dtype, order="C")
            return own.reshape(*empty.shape[:-1], rows.shape[1])

        return _mapped(like, following)


@dataclass(frozen=True)
class Shelf:
    """Iterating gives each subject's `Scores`, which are not to be changed."""

    _items: list[_Shelved] = field(default_factory=list)
    _scratch: Scratch = field(default_factory=Scratch, compare=False)

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, number: int) -> Scores:
        return self._items[number].at(slice(None))

    def __iter__(self) -> Iterator[Scores]:
        return map(self.__getitem__, range(len(self)))

    def add(self, *each: Scores) -> "Shelf":
        """Take in more, and return itself."""
        self._items.extend(_Shelved(scores, self._scratch) for scores in each)
        return self

    def only(self, numbers: Sequence[int]) -> "Shelf":
        """Some of them."""
        return Shelf([self._items[number] for number in numbers], self._scratch)

    @property
    def outlines(self) -> list[Scores]:
        """Each one's keys and shapes, with no sites."""
        return [item.outline for item in self._items]

    def gathered(self, function: Callable[[list[Scores]], dict[str, Floats]]) -> dict[str, Floats]:
        """What a function makes of everyone's scores. It must treat each site on its own."""
        step = max(_LEAST_SITES, _STRETCH // sum(item.n_rows for item in self._items))
        spans = (slice(start, start + step) for start in range(0, self._items[0].n_sites, step))
        parts = [function([item.at(span) for item in self._items]) for span in spans]
        return {key: np.concatenate([part[key] for part in parts], -1) for key in parts[0]}

    def mean(self, of: Callable[[Scores], Floats]) -> Floats:
        """Over the subjects who have a value."""
        return self.gathered(lambda each: {"": mean_of_scores(np.array([*map(of, each)]))})[""]


def _mapped(scores: Scores, function: Callable[[Floats], Floats]) -> Scores:
    values, groups = function(scores.values), (scores.columns, scores.details)
    columns, details = ({key: function(x) for key, x in group.items()} for group in groups)
    return Scores(values, columns, details)


def _cut(scores: Scores, sites: slice, *, copy: bool = False) -> Scores:
    return _mapped(scores, lambda x: x[..., sites].copy() if copy else x[..., sites])
