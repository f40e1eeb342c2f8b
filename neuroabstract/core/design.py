"""The factorial structure of a set of observations."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from neuroabstract.core.arrays import Bools, Floats, Ints, number_rows
from neuroabstract.core.errors import InputError, listed, named
from neuroabstract.core.groups import OBSERVATION, Sharing
from neuroabstract.core.limits import MAX_LEVELS
from neuroabstract.core.packing import split_hint

SUBJECT = "subject"
SESSION = "session"
RUN = "run"

_ADD = "or add the other conditions"


@dataclass(frozen=True, eq=False)
class Design:
    """The level of every factor, and the run, of each observation.

    Build one with `Design.from_table`. Cells may be missing or repeated any number of times.

    Attributes
    ----------
    factors
        The names of the factors.
    levels
        For each factor, its levels in sorted order.
    codes : (n_observations, n_factors)
        Positions in `levels`, and -1 where an observation has no value.
    runs : (n_observations,) or None
        Run numbers from 0, and -1 where an observation has none. None without a `run` column.
    sharing
        The groups and items, once they have been looked for in the table.
    quantities : (n_observations, n_factors) or None
        The values of any numeric factors, as z, and NaN for the other factors. Such a factor has
        the levels -1 and 1, for below and above the mean of its context.
    """

    factors: tuple[str, ...]
    levels: tuple[tuple[Hashable, ...], ...]
    codes: Ints
    runs: Ints | None = None
    sharing: Sharing | None = None
    quantities: Floats | None = None

    @classmethod
    def from_table(cls, conditions: pd.DataFrame, factors: Sequence[str]) -> "Design":
        """Read the factors, and the `run` column if there is one, from a row per observation.

        Runs of different sessions stay apart if the table has a `session` column.
        """
        factors = tuple(factors)
        check_factors(conditions, factors)
        codes, levels = zip(*(pd.factorize(conditions[f], sort=True) for f in factors), strict=True)
        for factor, values in zip(factors, levels, strict=True):
            if not 2 <= len(values) <= MAX_LEVELS:
                found = f"one level ({values[0]})" if len(values) == 1 else f"{len(values)} levels"
                more = f"or give it as {named('numeric')}" if values[1:].size else _ADD
                raise InputError(
                    f"Factor '{factor}' has {found}, and needs from 2 to {MAX_LEVELS}. "
                    f"Name a column of categories, {more}."
                )
        levels = tuple(tuple(values.tolist()) for values in levels)
        return cls(factors, levels, np.column_stack(codes), _runs(conditions, factors))

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: slice | Ints) -> "Design":
        """The design of some of the observations, with the levels of all of them."""
        runs = None if self.runs is None else self.runs[rows]
        sharing = self.sharing and self.sharing[rows]
        quantities = None if self.quantities is None else self.quantities[rows]
        return Design(self.factors, self.levels, self.codes[rows], runs, sharing, quantities)

    @property
    def is_numeric(self) -> Bools:
        """(n_factors,): which are quantities."""
        if self.quantities is None:
            return np.zeros(len(self.factors), bool)
        return np.array(~np.isnan(self.quantities).all(axis=0))

    @property
    def shared(self) -> Sharing:
        """The groups and items. Unless they have been looked for, the groups are any runs."""
        each = np.arange(len(self))
        if self.sharing is None and self.runs is not None and np.ptp(self.runs):
            return Sharing(RUN, self.runs, each)
        return self.sharing or Sharing(OBSERVATION, each, each)

    @property
    def n_independent(self) -> int:
        """The observations that share no noise but their run's. A block counts once in a cell."""
        shared = self.shared
        units = [shared.groups, shared.finer] if shared.unit in (RUN, SESSION) else [shared.groups]
        return len(number_rows(np.column_stack([self.codes, *units]))[0])

    def confound(self, target: str) -> str:
        """What a target cannot be told from, if anything. One that is no factor rests on all."""
        return self.shared.confound(target if target in self.factors else None)

    def only(self, kept: Bools) -> "Design":
        """The design in which the other observations are incomplete, and so left out."""
        return replace(self, codes=np.where(kept[:, None], self.codes, -1))

    @property
    def complete(self) -> Bools:
        """Which observations have a value for every factor. Only those are analysed."""
        return self.codes.min(axis=1) >= 0

    def labels(self, codes: Ints) -> pd.DataFrame:
        """The levels that (n, n_factors) codes stand for, with a column for each factor."""
        columns = zip(self.factors, self.levels, codes.T, strict=True)
        return pd.DataFrame({factor: pd.Index(levels).take(at) for factor, levels, at in columns})

    def to_table(self) -> pd.DataFrame:
        """A row per observation, with the factors and the run number."""
        each = zip(self.factors, self.codes.T, self.levels, strict=True)
        table = pd.DataFrame({f: pd.Categorical.from_codes(c, pd.Index(own)) for f, c, own in each})
        if self.runs is not None:
            table[RUN] = pd.Series(self.runs).where(self.runs >= 0)
        return table


def label_columns(conditions: pd.DataFrame, needed: Sequence[str] = ()) -> pd.DataFrame:
    """Drop columns that are repeated or hold lists. Refuse one that is `needed` or a key."""
    kinds = ({*map(type, c.to_numpy())} if c.dtype == object else () for _, c in conditions.items())
    is_plain = np.array([all(issubclass(kind, Hashable) for kind in own) for own in kinds], bool)
    is_plain &= ~conditions.columns.duplicated(keep=False)
    if wrong := [c for c in conditions.columns[~is_plain] if c in (*needed, SUBJECT, SESSION, RUN)]:
        raise InputError(f"Column '{wrong[0]}' holds lists or is repeated. Give one label a row.")
    return conditions if is_plain.all() else conditions.loc[:, is_plain]


def candidate_factors(conditions: pd.DataFrame) -> list[str]:
    """The columns that could be factors: they vary, and their values recur."""
    return [
        str(name)
        for name, column in label_columns(conditions).items()
        if name not in (SUBJECT, SESSION, RUN, "onset", "duration")
        and 2 <= column.nunique() <= min(MAX_LEVELS, max(2, column.count() // 2))
    ]


def check_factors(conditions: pd.DataFrame, factors: Sequence[str]) -> None:
    """Refuse factors that are unnamed, repeated or not columns, and list the candidates."""
    table = label_columns(conditions, factors)
    absent = [factor for factor in factors if factor not in table.columns]
    if not factors or absent:
        cause = f"There is no column '{absent[0]}'" if absent else "The factors are not named"
        raise InputError(
            f"{cause}. Give {named('factors')} from these columns: "
            f"{listed(candidate_factors(table), 20)}.{split_hint(table, absent)}"
        )
    if len(set(factors)) < len(factors):
        raise InputError(f"A factor is named twice in {listed(factors)}. Name each once.")


def _runs(conditions: pd.DataFrame, factors: Sequence[str]) -> Ints | None:
    if RUN not in conditions.columns or RUN in factors or conditions[RUN].isna().all():
        return None
    runs = ranks(conditions[RUN])
    if SESSION in conditions.columns:
        runs = np.where(runs < 0, -1, runs + (ranks(conditions[SESSION]) + 1) * (runs.max() + 1))
    return runs


def ranks(column: "pd.Series[Any]") -> Ints:
    """Number the labels from 0 in natural order, with -1 for none."""
    codes, names = pd.factorize(column)
    order = np.argsort([f"{in_natural_order(str(name))}\t{name}" for name in names])
    return np.r_[np.argsort(order), -1][codes]


def in_natural_order(name: str) -> str:
    """A sort key under which run 2 comes before run 10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name)
