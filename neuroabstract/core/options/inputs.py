"""The options that say how to read the conditions."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from neuroabstract.core.declared import Declared, option
from neuroabstract.core.errors import refusal
from neuroabstract.core.packing import Packing

PathLike: TypeAlias = str | os.PathLike[str]

_CONDITIONS = "the conditions"


@dataclass(frozen=True, eq=False, kw_only=True)
class ConditionOptions(Declared):
    """How to read a table with a row per observation."""

    factors: Sequence[str] = option(
        (), "The columns that define a condition. Stores and known tasks name them.", recorded=False
    )
    select: Mapping[str, Any] = option(
        {},
        "Keep only the observations with these values in these columns.",
        methods="Only observations with {value} were used.",
    )
    split: Sequence[str] = option(
        (),
        "Make columns from a packed one, as in 'trial_type={cue}_{valence}'. Rows that do not "
        "match get no value.",
        methods="Conditions were read from labels of the form {value}.",
        metavar="COLUMN=FORM",
        form="repeated",
        section=_CONDITIONS,
    )
    lookup: Any = option(
        (),
        "A table whose columns are added, matched on the columns that both have. Rows without a "
        "match get no value.",
        methods="Further labels of the conditions were looked up in {value}.",
        metavar="TABLE",
        form="repeated",
        section=_CONDITIONS,
    )
    run_column: str | None = option(
        None,
        "The column that marks independent repeats, if it is not called run.",
        methods="Each value of {value} counted as a run.",
        metavar="NAME",
        section=_CONDITIONS,
    )
    subject_column: str | None = option(
        None,
        "The column that says whose each row is, if it is not called subject.",
        methods="The column {value} said whose each observation was.",
        metavar="NAME",
        section=_CONDITIONS,
    )

    def __post_init__(self) -> None:
        if isinstance(self.split, Mapping):
            vars(self)["split"] = [f"{column}={form}" for column, form in self.split.items()]
        several = isinstance(self.lookup, list | tuple)
        given = self.lookup if several else [self.lookup]
        vars(self)["lookup"] = tuple(table for table in given if table is not None)
        super().__post_init__()
        for keyword in ("run_column", "subject_column"):
            name = getattr(self, keyword)
            if name in self.factors or self.source_columns[len(self.split) :] == [name, name]:
                fix = "give a column that is no factor, and does not mark both runs and subjects"
                raise refusal(keyword, name, fix)

    @property
    def source_columns(self) -> list[str]:
        """The columns that are split, or that stand for run and subject."""
        packed = [Packing.parse(text).column for text in self.split]
        return [*packed, *filter(None, [self.run_column, self.subject_column])]

    def settings(self) -> dict[str, Any]:
        """A record names the lookups, and does not hold them."""
        names = [str(t) if isinstance(t, str | os.PathLike) else "a table" for t in self.lookup]
        return super().settings() | {"lookup": tuple(names)}


@dataclass(frozen=True, eq=False, kw_only=True)
class EventOptions(ConditionOptions):
    """How to read a task's events. Those that are not selected are still modelled."""

    task: str | None = option(None, "The BIDS task. By default the only one with events.")
    baseline: Mapping[str, Any] = option({}, "Events with any of these values are not modelled.")
