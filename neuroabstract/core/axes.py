"""The named axes of a result, from which its key columns, families and names follow.

A measure scores *targets*, such as factors or pairs of factors, at *sites*. A site is a region, or
a region at one time, or with one pair of train and test. One target's sites are a family.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from neuroabstract.core.arrays import Ints

REGION, TRAIN, TEST, TIME, FACTOR = "region", "train", "test", "time", "factor"

DICHOTOMY, TERM = "dichotomy", "term"

SITE_KEYS = {REGION: "{}", TRAIN: " ({} to", TEST: " {})", TIME: " at {}"}
"""The columns that tell sites apart, each with its part of a site's name."""


@dataclass(frozen=True, eq=False)
class Axis:
    """Positions with their key columns. The product of two has every pair, the last fastest.

    Attributes
    ----------
    keys
        A row for each position. An axis with no columns has one position, which needs no name.
    neighbours : (n, n) or None
        Not zero where two positions are next to each other.
    """

    keys: pd.DataFrame
    neighbours: sparse.csr_array | None = None

    @classmethod
    def of(cls, key: str, labels: Iterable[object], *, in_sequence: bool = False) -> "Axis":
        """An axis with one column. In a sequence, each label is next to the following one."""
        keys = pd.DataFrame({key: list(labels)})
        steps = sparse.eye_array(len(keys), k=1, format="csr")
        return cls(keys, steps + steps.T if in_sequence else None)

    def __len__(self) -> int:
        return len(self.keys)

    def __mul__(self, other: "Axis") -> "Axis":
        keys = crossed(self.keys, other.keys)
        if self.neighbours is None and other.neighbours is None:
            return Axis(keys)
        return Axis(keys, sparse.kronsum(other._links, self._links, format="csr"))

    def take(self, positions: Ints) -> "Axis":
        """Some of the positions, in that order."""
        links = None if self.neighbours is None else self.neighbours[positions][:, positions]
        return Axis(self.keys.take(positions).reset_index(drop=True), links)

    @cached_property
    def names(self) -> list[str]:
        """For messages and figures: `V1 at 0.2` for a site, and `colour and shape` for a target."""
        return (site_names if REGION in self.keys else target_names)(self.keys).tolist()

    @property
    def _links(self) -> sparse.csr_array:
        links = (len(self), len(self)) if self.neighbours is None else self.neighbours
        return sparse.csr_array(links, dtype=float)


UNNAMED = Axis(pd.DataFrame(index=[0]))
"""The one target of a measure that scores all cells together."""


def crossed(*tables: pd.DataFrame) -> pd.DataFrame:
    """Each row of the first table beside each of the next, and so on."""
    rows = np.indices(list(map(len, tables))).reshape(len(tables), -1)
    parts = (table.take(at).reset_index(drop=True) for table, at in zip(tables, rows, strict=True))
    return pd.concat(parts, axis=1)


def site_names(
    table: pd.DataFrame, words: Mapping[str, Callable[[Any], str]] | None = None
) -> "pd.Series[str]":
    """The name of each row's site, such as `V1 (left to right) at 0.2`. `words` go by key."""
    names = table[REGION]
    for key in filter(table.__contains__, list(SITE_KEYS)[1:]):
        write = (words or {}).get(key, as_label)
        parts = {label: SITE_KEYS[key].format(write(label)) for label in table[key].unique()}
        names = names + table[key].astype(object).map(parts)
    return names


def target_names(keys: pd.DataFrame) -> "pd.Series[str]":
    """The name of each row's target, given just those columns. It is empty if there are none."""
    first, *others = [keys[key].astype(str) for key in keys] or [pd.Series("", keys.index)]
    return reduce(lambda names, other: names + " and " + other, others, first)


def target_noun(keys: Sequence[str], *, plural: bool = False) -> str:
    """What targets with these key columns are: `factor`, or `pair of factors`."""
    if keys[1:]:
        return f"pair{'s' * plural} of {keys[0]}s"
    return re.sub("y$", "ie", keys[0]) + "s" if plural else keys[0]


def as_label(value: object) -> str:
    """A level or a time as names hold it."""
    return f"{value:.10g}" if isinstance(value, float) else str(value)
