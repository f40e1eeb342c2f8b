"""Which observations share noise or an item. Only the table of conditions decides that.

Two observations of one *group* are never multiplied, and never serve as training and test data for
each other. Nor do two of one *item*, such as a stimulus that belongs to a category.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from neuroabstract.core.arrays import Floats, Ints, number_rows
from neuroabstract.core.declared import Declared, option
from neuroabstract.core.errors import InputError, listed, named

SHARING = "sharing"
"""The key of a provenance under which a geometry keeps them."""

OBSERVATION, STRETCH = "observation", "stretch of time"
ADJOINING = "block", STRETCH
"""The kinds of group that follow each other with no pause."""

_NUMBERED = r"(index|idx|id|number|num|no|nr|n)?"
_ITEM_NAMES = r"(item|stim|stimulus|image|picture|exemplar|word)(name|file)?" + _NUMBERED
_RESERVED = ("subject", "session", "run", "onset", "duration")
_N_STRETCHES = 10
_LEAST_ITEMS = 3
"""In each level, for a column whose name does not say that it holds items."""


@dataclass(frozen=True, eq=False, kw_only=True)
class GroupOptions(Declared):
    """What the names and the nesting of a table do not tell."""

    numeric: Sequence[str] = option(
        (),
        "Factors that are quantities, such as reward. Their coding vector in a context is the "
        "slope of the pattern. A classifier tells their values below and above the mean apart.",
        methods="We took {value} as a quantity. Its two levels were the patterns that least "
        "squares predicted in each context one SD below and above its mean or, for a classifier, "
        "the observations below and above its mean in their context.",
        section="the conditions",
    )
    block_column: str | None = option(
        None,
        "The column that marks blocks of trials, if it is not called block.",
        metavar="NAME",
        section="the conditions",
    )
    items: str | None = option(
        None,
        "The column of items, such as stimuli, that each belong to one level of a factor, or none. "
        "By default any column whose values recur and are nested so.",
        metavar="COLUMN",
        section="the conditions",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if factors := vars(self).get("factors"):
            vars(self)["factors"] = (*factors, *(f for f in self.numeric if f not in factors))


@dataclass(frozen=True, eq=False)
class Sharing:
    """What one subject's observations have in common, beside their levels.

    Attributes
    ----------
    unit
        What a group is: a `run`, `session`, `block`, `stretch of time`, `trial`, `item`, or a
        single `observation`.
    groups, finer : (n_observations,)
        The group of each, and the group that it would have if each run were all there is.
    items
        For each column of items, its (n_observations,) labels.
    confounds
        The factors of which each level lies in one session, run, block or stretch of its own, with
        that word.
    """

    unit: str
    groups: Ints
    finer: Ints
    items: Mapping[str, np.typing.NDArray[np.str_]] = field(default_factory=dict)
    confounds: Mapping[str, str] = field(default_factory=dict)

    def __getitem__(self, rows: slice | Ints) -> "Sharing":
        items = {name: labels[rows] for name, labels in self.items.items()}
        return replace(self, groups=self.groups[rows], finer=self.finer[rows], items=items)

    def as_lists(self) -> dict[str, Any]:
        """For a file. `from_lists` is the reverse."""
        arrays = {"groups": self.groups.tolist(), "finer": self.finer.tolist()}
        return vars(self) | arrays | {"items": {k: x.tolist() for k, x in self.items.items()}}

    @classmethod
    def from_lists(cls, kept: Mapping[str, Any]) -> "Sharing":
        """See `as_lists`."""
        arrays = np.array(kept["groups"]), np.array(kept["finer"])
        items = {name: np.array(labels) for name, labels in kept["items"].items()}
        return cls(kept["unit"], *arrays, items, kept["confounds"])

    def confound(self, factor: str | None) -> str:
        """What a factor, or with None any, cannot be told from. Empty if there is nothing."""
        return next((unit for name, unit in self.confounds.items() if factor in (None, name)), "")

    @property
    def labels(self) -> Ints:
        """(n_observations, 1 + n_item_columns): observations are *apart* if all of these differ."""
        return np.column_stack([_joint(own) for own in (self.groups, *self.items.values())])


def sharing_of(
    table: pd.DataFrame,
    levels: Mapping[str, Ints],
    runs: Ints | None,
    onsets: Floats | None,
    block_column: str | None = None,
    items: str | None = None,
) -> Sharing:
    """Find the groups and items of one subject, given each factor's `levels` as numbers.

    The group is the first of these that there are several of: the run, the block, a stretch of
    time, the trial. One that a factor is confounded with cannot repeat a cell, and is passed over.
    Where a factor changes only between sessions, it is the session.
    """
    others, cell = table.drop(columns=list(levels), errors="ignore"), _joint(*levels.values())
    levels = {factor: level for factor, level in levels.items() if np.ptp(level)}
    block = block_column or _called(others, "block" + _NUMBERED)
    trial = _called(others, "trial" + _NUMBERED)
    session, run, blocks, trials = (
        _joint(table[name]) if name in table else np.zeros(len(table), int)
        for name in ("session", "run", block, trial)
    )
    run = _joint(session, run if runs is None else runs)
    blocks = _joint(run, blocks)
    trials = _joint(blocks, trials) if trial else np.arange(len(table))

    confounds: dict[str, str] = {}
    units = {"session": session, "run": run, "block": blocks}
    for factor, level in levels.items():
        each = units | {STRETCH: _stretches(level, run, onsets)} if onsets is not None else units
        for unit in filter(lambda unit: _is_same(each[unit], level), reversed(each)):
            confounds[factor] = unit

    free = [level for factor, level in levels.items() if factor not in confounds]
    in_time = _in_time(free, run, cell, onsets)
    if in_time is None and trial and pd.api.types.is_numeric_dtype(table[trial]):
        # Where each level's trials are numbered in one go, the numbers may not be an order.
        numbers = table[trial].to_numpy(float)
        if not any(_is_same(_stretches(level, run, numbers), level) for level in free):
            in_time = _in_time(free, run, cell, numbers)
    found = _items(others.drop(columns=[block, trial], errors="ignore"), levels, cell, items)

    inner = {"block": blocks if block else None, STRETCH: in_time}
    inner |= {"item": _joint(*found.values()) if found else None}
    inner |= {"trial": trials if trial else None, OBSERVATION: np.arange(len(table))}
    by_session = any(_is_nested(session, level) for level in free)
    outer = {"session": session if by_session else None, "run": runs if runs is None else run}

    def first(candidates: Mapping[str, Ints | None], inside: Ints) -> tuple[str, Ints]:
        for unit, groups in candidates.items():
            if groups is None or _is_nested(inside, groups):
                continue
            if not any(_is_same(groups, level) for level in levels.values()):
                return unit, groups
        return OBSERVATION, np.arange(len(table))

    unit, groups = first(outer | inner, np.zeros(len(table), int))
    return Sharing(unit, groups, first(inner, groups)[1], found, confounds)


def _in_time(levels: Sequence[Ints], run: Ints, cell: Ints, times: Floats | None) -> Ints | None:
    """Cut each run into about ten stretches, only where the slowest factor changes its level.

    Few cuts leave few neighbours in time on two sides of one. None if the times give no order.
    """
    if times is None or not levels or not _is_nested(_joint(run, times), cell):
        return None
    stretch = min((_stretches(level, run, times) for level in levels), key=np.max)
    order, place = np.lexsort([times, run]), np.empty(len(run))
    place[order] = np.arange(len(run)) - np.searchsorted(run[order], run[order]) + 0.5
    middle = np.bincount(stretch, place / np.bincount(run)[run]) / np.bincount(stretch)
    return _joint(run, (middle[stretch] * _N_STRETCHES).astype(int))


def _stretches(level: Ints, run: Ints, times: Floats) -> Ints:
    """Number the spans of time over which a factor keeps its level."""
    order, numbers = np.lexsort([times, run]), np.empty(len(level), int)
    changes = (np.diff(level[order]) != 0) | (np.diff(run[order]) != 0)
    numbers[order] = np.r_[0, changes.cumsum()]
    return numbers


def _items(
    table: pd.DataFrame, levels: Mapping[str, Ints], cell: Ints, given: str | None
) -> dict[str, np.typing.NDArray[np.str_]]:
    """The columns whose values each lie in one level of a factor, and divide the cells.

    Unless its name says that it holds items, the values of a column must also recur, and must not
    just spell out the cell and one other column, as those of a `trial_type` do. A column that only
    divides the items of another adds nothing.
    """
    if given == "none":
        return {}
    usable = table.drop(columns=list(_RESERVED), errors="ignore").dropna(axis=1)
    codes = {str(name): _joint(column) for name, column in usable.items()}

    def fewest(item: Ints) -> int:
        """The items of the level that has the fewest, of a factor that they are nested in."""
        each = (level for level in levels.values() if _is_nested(item, level))
        return max((int(_n_within(item, level).min()) for level in each), default=0)

    nested = {name for name, item in codes.items() if fewest(item)}

    def holds_items(name: str) -> bool:
        item = codes[name]
        if np.median(_n_within(item, cell)) < 2:
            return False
        if name == given or re.fullmatch(_ITEM_NAMES, _letters(name)):
            return True
        crossed = (_joint(cell, codes[other]) for other in codes.keys() - nested)
        recurs = np.median(np.bincount(item)[item]) > 1
        spelled = any(_is_same(other, _joint(cell, item)) for other in crossed)
        return bool(recurs and fewest(item) >= _LEAST_ITEMS and not spelled)

    chosen = [name for name in codes if name in nested and given in (None, name)]
    chosen = sorted(filter(holds_items, chosen), key=lambda name: codes[name].max())
    if given and not chosen:
        raise InputError(
            f"'{given}' is no column of items. Each row needs one, each must lie in one level of "
            f"{listed(levels)}, and a cell needs several. Give {named('items')} another, or none."
        )
    return {
        name: usable[name].to_numpy(str)
        for number, name in enumerate(chosen)
        if not any(_is_nested(codes[name], codes[coarser]) for coarser in chosen[:number])
    }


def _called(table: pd.DataFrame, pattern: str) -> str:
    """The first full column whose name, in lower-case letters and digits, is the pattern."""
    names = (str(name) for name, column in table.items() if column.notna().all())
    return next((name for name in names if re.fullmatch(pattern, _letters(name))), "")


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def _joint(*columns: np.typing.ArrayLike) -> Ints:
    """Number the combinations of some columns' values from 0, in their sorted order."""
    codes = [pd.factorize(np.asarray(column), sort=True)[0] + 1 for column in columns]
    return number_rows(np.column_stack(codes))[1]


def _n_within(inner: Ints, outer: Ints) -> Ints:
    """For each value of `outer` that occurs, how many values of `inner` come with it."""
    counts = np.bincount(number_rows(np.column_stack([outer, inner]))[0][:, 0])
    return counts[counts > 0]


def _is_nested(inner: Ints, outer: Ints) -> bool:
    """Whether each value of `inner` comes with just one of `outer`."""
    some = np.empty(inner.max() + 1, outer.dtype)
    some[inner] = outer
    return np.array_equal(some[inner], outer)


def _is_same(first: Ints, second: Ints) -> bool:
    return _is_nested(first, second) and _is_nested(second, first)
