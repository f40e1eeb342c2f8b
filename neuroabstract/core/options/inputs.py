"""The options that say how to read the conditions, and those that formats share."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, TypeAlias

from neuroabstract.core.declared import Declared, option
from neuroabstract.core.errors import InputError, listed, named, refusal
from neuroabstract.core.packing import Packing
from neuroabstract.core.times import as_times

PathLike: TypeAlias = str | os.PathLike[str]

_CONDITIONS = "the conditions"


def path_of(given: object) -> str:
    """The path of an input that is a file. Empty for one in memory."""
    return str(given) if isinstance(given, str | os.PathLike) else ""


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
        given = self.lookup if isinstance(self.lookup, list | tuple) else [self.lookup]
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
        packed = [Packing(text).column for text in self.split]
        return [*packed, *filter(None, [self.run_column, self.subject_column])]

    def settings(self) -> dict[str, Any]:
        """A record names the lookups, and does not hold them."""
        return super().settings() | {"lookup": tuple(path_of(t) or "a table" for t in self.lookup)}


@dataclass(frozen=True, eq=False, kw_only=True)
class EventOptions(ConditionOptions):
    """How to read a task's events. Those that are not selected are still modelled."""

    task: str | None = option(None, "The BIDS task. By default the only one with events.")
    baseline: Mapping[str, Any] = option({}, "Events with any of these values are not modelled.")


@dataclass(frozen=True, eq=False, kw_only=True)
class ReaderOptions(ConditionOptions):
    """What every format takes."""

    features: Sequence[str] = option(
        (),
        "The columns or channels to analyse, by name or as shell patterns such as 'L_*'. By "
        "default all that hold numbers and have no reserved name.",
        methods="Only the features named {value} were used.",
    )
    subject_names: Sequence[str] = option(
        (), "The subject of each input in turn, if not the one in its name.", recorded=False
    )

    def names_for(self, found: Sequence[str]) -> Sequence[str]:
        """The subjects' names as they were given, or else as they were found."""
        if self.subject_names and len(self.subject_names) != len(found):
            fix = f"Give {named('subject_names')} one name for each"
            raise InputError(f"The inputs hold the subjects {listed(found)}. {fix}.")
        return self.subject_names or found


@dataclass(frozen=True, eq=False)
class TableOptions(ReaderOptions):
    """For formats that do not say what their rows are."""

    conditions: Any = option(
        None,
        "A table or `Design` with a row per observation, or a list of them. A `run` column marks "
        "independent repeats, and a `subject` column says whose each row is.",
        flag="--conditions",
        metavar="TABLE",
        recorded=False,
    )
    _: KW_ONLY
    match_rows: str | None = option(
        None,
        "How the conditions are matched to the patterns, where that is in doubt: by position, or "
        "in rising order of the table's index or of a column of numbers.",
        metavar="position|index|COLUMN",
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class ArrayOptions(TableOptions):
    """For formats that do not say what any of their axes are."""

    times: Any = option(
        None,
        "The first time and the step of arrays that are observations × features × times. In "
        "Python also the time of each step.",
        metavar="START:STEP",
        section="time",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.times is not None:
            times = as_times(self.times, 1).tolist()
            vars(self)["times"] = self.times if isinstance(self.times, str) else times
