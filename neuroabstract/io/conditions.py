"""Tables with a row per observation, and which of their rows are whose."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import Any

import pandas as pd

from neuroabstract.core.arrays import Ints
from neuroabstract.core.design import RUN, SESSION, SUBJECT, Design, label_columns
from neuroabstract.core.errors import InputError, errors_in, listed, named
from neuroabstract.core.options.inputs import ConditionOptions, TableOptions, path_of
from neuroabstract.core.patterns import Subject
from neuroabstract.io.columns import add_columns, check_matched, find_column, key_labels
from neuroabstract.io.names import bare_subject, bids_subject, key_names, label_of
from neuroabstract.io.tables import read_table

Tables = list[tuple[str, pd.DataFrame]]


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
    if SUBJECT in table.columns and len(lines := table.index[table[SUBJECT].isna()]):
        raise InputError(f"{path}, line {lines[0]}: no subject. Fill in the subject on every row.")
    return table


def as_table(conditions: Any) -> pd.DataFrame:
    """Take a DataFrame, a dict of columns or a `Design`."""
    if isinstance(conditions, Design):
        return conditions.to_table()
    if not isinstance(conditions, pd.DataFrame | Mapping):
        raise InputError("Give `conditions` as a DataFrame with a row per observation.")
    return pd.DataFrame(conditions)


def open_conditions(given: Any, options: ConditionOptions) -> pd.DataFrame:
    """Take a path or a table, and call its columns of subject, session and run so.

    The `subject` column may come from `subject_column`, or from a split that has that part.
    """
    if origin := path_of(given):
        table = read_conditions(Path(origin), options.factors, options.source_columns)
    else:
        table = as_table(given)
        label_columns(table, [*options.factors, *options.select, *options.source_columns])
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


def own_tables(names: Sequence[str], options: TableOptions, files: Sequence[Path] = ()) -> Tables:
    """The subject and the conditions of each input, given the names that the inputs suggest.

    A list of tables is taken in turn, and a dict by name. One table serves all, unless it has a
    `subject` column. Then each of the `files` gets the rows of the subject in its name, arrays get
    the subjects in turn, and a single input that is no subject's gets all the rows.
    """
    given, names = options.conditions, options.names_for(names)
    if given is None:
        raise InputError(f"The patterns' rows have no labels. Give {named('conditions')}.")
    if isinstance(given, list | tuple):
        return _in_turn(names, [open_conditions(table, options) for table in given])
    if isinstance(given, Mapping) and all(map(is_table, given.values())):
        return _by_name(names, {str(k): open_conditions(t, options) for k, t in given.items()})
    if SUBJECT not in (table := open_conditions(given, options)):
        return [(name, table) for name in names]
    with errors_in(path_of(given)):
        tables = {name: table.iloc[rows] for name, rows in rows_by_subject(table).items()}
        key = options.subject_column or SUBJECT
        labels = [label_of(n, file, tables, key) for n, file in zip(names, files, strict=False)]
        is_named = any(labels) or any(map(bids_subject, files)) or options.subject_names
        if len(names) == 1 and not is_named:
            return [(next(iter(tables)), table)]
        if not (files or is_named):
            return _in_turn([*tables] if len(tables) == len(names) else names, [*tables.values()])
        return _by_name([label or name for label, name in zip_longest(labels, names)], tables)


def is_table(given: object) -> bool:
    """Whether conditions are one table, and not one for each subject."""
    return isinstance(given, pd.DataFrame | Design) or bool(path_of(given))


def _in_turn(names: Sequence[str], tables: list[pd.DataFrame]) -> Tables:
    if len(tables) != len(names):
        cause = f"There are patterns for {len(names)} subjects and conditions for {len(tables)}"
        raise InputError(f"{cause}. Give both for each.")
    return list(zip(names, tables, strict=True))


def _by_name(names: Sequence[str], tables: dict[str, pd.DataFrame]) -> Tables:
    known = {bare_subject(name): table for name, table in tables.items()}
    if len(known) < len(tables):
        raise InputError(f"Two of {listed(tables)} are the same subject. Spell them alike.")
    if absent := [name for name in names if bare_subject(name) not in known]:
        raise InputError(
            f"The conditions table has no rows for subject {absent[0]}, only for "
            f"{listed(tables)}. Name the subjects alike, or remove its subject column."
        )
    return [(name, known[bare_subject(name)]) for name in names]


def rows_by_subject(table: pd.DataFrame) -> dict[str, Ints]:
    """The row numbers of each subject of a table, in order of first appearance."""
    codes, names = pd.factorize(table[SUBJECT])
    if (codes < 0).any():
        raise InputError("A row of the conditions has no subject. Fill in every row.")
    return {str(name): (codes == i).nonzero()[0] for i, name in enumerate(names)}


def completed(subjects: Sequence[Subject], options: ConditionOptions) -> list[Subject]:
    """Apply `add_columns` to the conditions of each subject."""
    added = [add_columns(subject.conditions, options, subject.name) for subject in subjects]
    check_matched(added)
    # Sessions that are subjects go, or the runs of different subjects would not be alike.
    is_needed = SESSION in (*options.factors, *options.select)
    spent = [SESSION] if options.subject_column == SESSION and not is_needed else []
    return [
        own.noted_in(replace(subject, conditions=own.table.drop(columns=spent)))
        for subject, own in zip(subjects, added, strict=True)
    ]
