"""Tables with a row per observation, and which of their rows are whose."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from neuroabstract.core.declared import option
from neuroabstract.core.design import RUN, SESSION, SUBJECT, Design
from neuroabstract.core.errors import InputError, errors_in, listed, named
from neuroabstract.core.options.inputs import ConditionOptions
from neuroabstract.io.columns import Added, add_columns, check_matched, find_column, key_labels
from neuroabstract.io.names import bare_subject, bids_subject, key_names, label_of, stem
from neuroabstract.io.tables import read_table

Tables: TypeAlias = pd.DataFrame | list[pd.DataFrame] | dict[str, pd.DataFrame]
"""The conditions of all subjects: one table, or one for each in turn or by name."""


@dataclass(frozen=True, eq=False, kw_only=True)
class NamesOption(ConditionOptions):
    """For inputs whose own names will not do."""

    subject_names: Sequence[str] = option(
        (), "The subject of each input in turn, if not the one in its name.", recorded=False
    )

    def names_for(self, found: Sequence[str]) -> Sequence[str]:
        """The names that were given, or else those that were found."""
        if self.subject_names and len(self.subject_names) != len(found):
            raise InputError(
                f"The inputs hold the subjects {listed(found)}. Give {named('subject_names')} one "
                "name for each."
            )
        return self.subject_names or found


@dataclass(frozen=True, eq=False, kw_only=True)
class MatchOption(NamesOption):
    """For patterns whose rows may not be in the order of their conditions."""

    match_rows: str | None = option(
        None,
        "How the conditions are matched to the patterns, where that is in doubt: by position, or "
        "in rising order of the table's index or of a column of numbers.",
        metavar="position|index|COLUMN",
    )


@dataclass(frozen=True, eq=False)
class TableOptions(MatchOption):
    """For formats that do not say what their rows are."""

    conditions: Any = option(
        None,
        "A table or `Design` with a row per observation, or a list of them. A `run` column marks "
        "independent repeats, and a `subject` column says whose each row is.",
        flag="--conditions",
        metavar="TABLE",
        recorded=False,
    )

    @property
    def table_origin(self) -> str:
        """The file of the conditions, for messages. Empty if they are in memory."""
        return _origin(self.conditions)

    def tables(self) -> Tables:
        """Open the conditions."""
        given, whole = self.conditions, (pd.DataFrame, Design, os.PathLike, str)
        if isinstance(given, list | tuple):
            return [open_conditions(table, self) for table in given]
        if isinstance(given, Mapping) and all(isinstance(t, whole) for t in given.values()):
            return {str(name): open_conditions(table, self) for name, table in given.items()}
        return open_conditions(given, self)


def read_conditions(path: Path, factors: Sequence[str], others: Sequence[str] = ()) -> pd.DataFrame:
    """Read a table with a row per observation, and tidy its key columns.

    `others` are further columns that the caller will ask for by name.
    """
    keys = [SUBJECT, SESSION, RUN, *factors]
    table = read_table(path, [*keys, *others, "participant_id"])
    if table.empty:
        raise InputError(f"{path} has a header and no rows. Give a row for each pattern.")
    table = table.rename(columns=key_names(table.columns, [*factors, *others]))
    with errors_in(path):
        for key in table.columns.intersection(keys):
            table[key] = key_labels(table[key], key)
    if SUBJECT in table.columns and table[SUBJECT].isna().any():
        line = table[SUBJECT].isna().idxmax()
        raise InputError(f"{path}, line {line}: no subject. Fill in the subject on every row.")
    return table


def as_table(conditions: Any) -> pd.DataFrame:
    """Take a DataFrame, a dict of columns or a `Design`."""
    if isinstance(conditions, Design):
        return conditions.to_table()
    if isinstance(conditions, Mapping):
        return pd.DataFrame(conditions)
    if not isinstance(conditions, pd.DataFrame):
        raise InputError("Give `conditions` as a DataFrame with a row per observation.")
    return conditions


def open_conditions(given: Any, options: ConditionOptions) -> pd.DataFrame:
    """Take a path or a table, and call its columns of subject, session and run so.

    The `subject` column may come from `subject_column`, or from a split that has that part.
    """
    if origin := _origin(given):
        table = read_conditions(Path(origin), options.factors, options.source_columns)
    else:
        table = as_table(given)
        keys = key_names(table.columns, [*options.factors, *options.source_columns])
        selected = {name: table[name] for name in keys if name in options.select}
        table = table.rename(columns=keys).assign(**selected) if keys else table
    name = options.subject_column
    with errors_in(origin):
        if name and (found := find_column(table, name)):
            return table.assign(**{SUBJECT: key_labels(table[found], SUBJECT)})
        if name or any(f"{{{SUBJECT}}}" in text for text in options.split):
            return table.assign(**{SUBJECT: add_columns(table, options).table[SUBJECT]})
    return table


def own_tables(subjects: Sequence[str], tables: Tables) -> list[pd.DataFrame]:
    """The conditions of each subject. A table without a `subject` column serves them all."""
    if isinstance(tables, list):
        if len(tables) != len(subjects):
            raise InputError(
                f"There are patterns for {len(subjects)} subjects and conditions for "
                f"{len(tables)}. Give both for each."
            )
        return tables
    if isinstance(tables, pd.DataFrame):
        if SUBJECT not in tables.columns:
            return [tables] * len(subjects)
        bare = tables[SUBJECT].map(lambda name: bare_subject(str(name)), na_action="ignore")
        rows = rows_by_subject(tables.assign(**{SUBJECT: bare}))
        tables = {name: tables.iloc[numbers] for name, numbers in rows.items()}
    known = {bare_subject(name): table for name, table in tables.items()}
    if absent := [name for name in subjects if bare_subject(name) not in known]:
        raise InputError(
            f"The conditions table has no rows for subject {absent[0]}, only for "
            f"{listed(tables)}. Name the subjects alike, or remove its subject column."
        )
    return [known[bare_subject(name)] for name in subjects]


def tables_of_files(
    files: Sequence[Path], names: Sequence[str], options: TableOptions
) -> list[tuple[str, pd.DataFrame]]:
    """The subject and the conditions of each file, given the names that the files suggest.

    A single file whose name is no subject's gets all the rows.
    """
    if options.conditions is None:
        raise InputError(f"{files[0]} does not say what its rows are. Give {named('conditions')}.")
    tables, names = options.tables(), options.names_for(names)
    if isinstance(tables, pd.DataFrame) and SUBJECT in tables.columns:
        known, key = tables[SUBJECT].unique(), options.subject_column or SUBJECT
        labels = [label_of(name, file, known, key) for name, file in zip(names, files, strict=True)]
        if labels == [None] and not bids_subject(files[0]):
            return [(str(known[0]), tables)]
        names = [label or name for label, name in zip(labels, names, strict=True)]
    with errors_in(options.table_origin):
        return list(zip(names, own_tables(names, tables), strict=True))


def check_rows(file: Path, n_rows: int, table: pd.DataFrame) -> None:
    """If a file has too few rows, point to a column under which it has the right number."""
    for name, column in table.items() if n_rows < len(table) and SUBJECT not in table else ():
        label = label_of(stem(file), file, column.dropna().unique()[:1000], str(name))
        if label is not None and (column.astype(str) == label).sum() == n_rows:
            raise InputError(
                f"It has {n_rows:,} rows, as the conditions have for {name}={label}. To give each "
                f"file its own rows, add {named('subject_column', name)}."
            )


def rows_by_subject(table: pd.DataFrame) -> dict[str, Any]:
    """The row numbers of each subject of a table, in order of first appearance."""
    codes, names = pd.factorize(table[SUBJECT])
    if (codes < 0).any():
        raise InputError("A row of the conditions has no subject. Fill in every row.")
    return {str(name): (codes == i).nonzero()[0] for i, name in enumerate(names)}


def completed(tables: Mapping[str, pd.DataFrame], options: ConditionOptions) -> dict[str, Added]:
    """Apply `add_columns` to the table of each subject."""
    added = {name: add_columns(table, options, name) for name, table in tables.items()}
    check_matched(list(added.values()))
    source = options.subject_column
    if source == SESSION and SESSION not in (*options.factors, *options.select):
        for of_subject in added.values():  # Or the runs of different subjects would not be alike.
            of_subject.table = of_subject.table.drop(columns=SESSION)
    return added


def tables_by_subject(given: Any, options: ConditionOptions) -> dict[str, Added]:
    """Each subject's rows of a path or a table, with all the options applied."""
    table = open_conditions(given, options)
    with errors_in(_origin(given)):
        rows = rows_by_subject(table) if SUBJECT in table.columns else {"01": slice(None)}
        return completed({name: table.iloc[rows[name]] for name in sorted(rows)}, options)


def _origin(given: Any) -> str:
    return str(given) if isinstance(given, str | os.PathLike) else ""
