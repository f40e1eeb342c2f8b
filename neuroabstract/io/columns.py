"""Conditions as labs have them: packed in one column, listed in another table, or named otherwise.

`add_columns` serves any table with a row per observation: the text of `read_table`, or a DataFrame.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neuroabstract.core.arrays import Bools
from neuroabstract.core.declared import in_words
from neuroabstract.core.design import RUN, SESSION, SUBJECT
from neuroabstract.core.errors import InputError, counted, errors_in, joined, listed, named
from neuroabstract.core.options.inputs import ConditionOptions, path_of
from neuroabstract.core.packing import Packing
from neuroabstract.core.patterns import Subject
from neuroabstract.io.names import bare_subject, key_names
from neuroabstract.io.tables import UNNAMED, as_label, labels, loose, read_table, relabelled


@dataclass(eq=False)
class Added:
    """A table with its new columns.

    `unmatched` holds, under the description of each split and lookup, the rows that got no value.
    """

    table: pd.DataFrame
    unmatched: dict[str, pd.DataFrame] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def noted_in(self, subject: Subject) -> Subject:
        """Tell the subject's record. The unmatched rows are lost only if they lack a factor."""
        return subject.noting(self.warnings, self.entries)

    @property
    def entries(self) -> list[dict[str, Any]]:
        """How many rows each split and lookup did not match, and what the first of them holds."""
        return [
            {
                "unmatched_rows": len(rows),
                "reason": f"no match for {step}",
                "first": _first_row(rows),
            }
            for step, rows in self.unmatched.items()
            if len(rows)
        ]


def add_columns(
    table: pd.DataFrame, options: ConditionOptions, subject: str | None = None
) -> Added:
    """Apply `split`, `lookup`, `run_column` and `subject_column`. Rows and their index stay.

    A lookup may match on what a split makes, and a split may unpack what a lookup adds. `subject`
    says whose rows these are, for a lookup that has a `subject` column.

    Examples
    --------
    >>> from neuroabstract.io.columns import ConditionOptions, add_columns
    >>> options = ConditionOptions(split="trial_type={cue}_{valence}")
    >>> add_columns(pd.DataFrame({"trial_type": ["look_neg"]}), options).table.values.tolist()
    [['look_neg', 'look', 'neg']]
    """
    added = Added(table.copy(deep=False))
    packings = [Packing(text) for text in options.split]
    keys = {RUN: options.run_column, SUBJECT: options.subject_column}
    for lookup in (*options.lookup, None):
        for packing in list(packings):
            if lookup is None or find_column(added.table, packing.column):
                _split(added, packing)
                packings.remove(packing)
        for key, name in keys.items():
            needed_by = f"{key}_column" if lookup is None else ""
            if name and (found := find_column(added.table, name, needed_by)) is not None:
                added.table[key] = key_labels(added.table[found], key)
        if lookup is not None:
            _look_up(added, lookup, subject, options.factors)
    return added


def check_matched(tables: Sequence[Added]) -> None:
    """Refuse a split or a lookup that matches no row of any of the tables."""
    for step, rows in tables[0].unmatched.items() if tables else ():
        if all(len(added.unmatched.get(step, ())) == len(added.table) for added in tables):
            found = _first_row(rows) if len(rows) else "nothing"
            raise InputError(f"No row matches {step}. The first holds {found}. Spell them alike.")


@contextmanager
def naming_losses(
    entries: Iterable[Mapping[str, Any]], select: Mapping[str, Sequence[str]]
) -> Iterator[None]:
    """Add to an error about the rows that remain what left the others out.

    `entries` are those of a record, among which are any of `Added.entries`.
    """
    try:
        yield
    except InputError as error:
        causes = [f"{named('select')} kept only {in_words(select)}"] if select else []
        entries = list(entries)
        unmatched = [entry for entry in entries if "unmatched_rows" in entry]
        for reason in dict.fromkeys(entry["reason"] for entry in unmatched):
            own = [entry for entry in unmatched if entry["reason"] == reason]
            rows = counted(sum(entry["unmatched_rows"] for entry in own), "row")
            causes.append(f"{rows} had {reason} (such as {own[0].get('first', 'n/a')})")
        trials = [entry["reason"] for entry in entries for _ in entry.get("trials", ())]
        causes += [f"{counted(n, 'trial')} fell out ({why})" for why, n in Counter(trials).items()]
        if not causes:
            raise
        raise InputError(f"{error} Before that, {joined(causes)}.") from error


def comparable(value: Any) -> str:
    """The form in which values are compared: without case, `1.0` as `1` and `0,5` as `0.5`."""
    text = "n/a" if pd.isna(value) else as_label(str(value).strip()).casefold()
    return re.sub(r"^(-?\d+),(\d+)$", r"\1.\2", text)


def matches(table: pd.DataFrame, filters: Mapping[str, Sequence[str]]) -> Bools:
    """(n_filters, n_rows): whether each row has one of each column's values, as for `select`."""
    found = [
        table[column].astype(object).map(comparable).isin(list(map(comparable, values)))
        for column, values in filters.items()
    ]
    return np.array(found, dtype=bool).reshape(len(filters), len(table))


def find_column(table: pd.DataFrame, name: str, needed_by: str = "") -> Any:
    """The column with this name or another spelling of it, or None if no option needs it."""
    alike = (column for column in table.columns if loose(column) == loose(name))
    if (found := name if name in table.columns else next(alike, None)) is None and needed_by:
        choice = listed(table.columns, 20)
        raise InputError(f"There is no column '{name}' for {named(needed_by)}, only {choice}.")
    return found


def lookup_columns(options: ConditionOptions) -> list[str]:
    """The columns of all lookups."""
    return [str(name) for lookup in options.lookup for name in _read_lookup(lookup, ()).columns]


def key_labels(column: "pd.Series[Any]", key: str) -> "pd.Series[Any]":
    """Tidy the labels that are text. A run's leading zeros do not count."""
    zeros = r"^0+(?=\d+$)" if key == RUN else "^"
    tidy = {x: re.sub(zeros, "", as_label(x)) for x in column.unique() if isinstance(x, str)}
    check_spelling(tidy.values(), key)
    return relabelled(column, lambda value: tidy.get(value, value)) if tidy else column


def check_spelling(values: Iterable[object], column: str) -> None:
    """Refuse labels that may be one label typed in two ways."""
    seen: dict[str, str] = {}
    for value in sorted({value for value in values if isinstance(value, str)}):
        key = " ".join(unicodedata.normalize("NFKC", value).casefold().split()).rstrip(".")
        other = seen.setdefault((key.lstrip("0") or "0") if key.isdecimal() else key, value)
        if other != value:
            raise InputError(
                f"Column '{column}' has both '{other}' and '{value}'. "
                "Spell them alike if they are the same, or rename one if they are not."
            )


def _split(added: Added, packing: Packing) -> None:
    packed = added.table[find_column(added.table, packing.column, "split")]
    texts = relabelled(packed, lambda value: as_label(str(value).strip()))
    step = f"the split {packing.column}={packing.form}"
    if doubtful := sorted(filter(packing.is_ambiguous, texts.dropna().unique())):
        added.warnings.append(
            f"{listed(map(repr, doubtful), 3)} could be cut in more than one way by "
            f"{step}, and got no value. Name every part, or use {named('lookup')}."
        )
    parts = relabelled(texts, packing.unpack)
    added.unmatched[step] = packed.to_frame()[parts.isna()]
    for name in packing.names:
        made = pd.Series([part and part[name] for part in parts], parts.index, dtype=object)
        made = key_labels(made, name) if name in (SUBJECT, SESSION, RUN) else made
        if (existing := find_column(added.table, name)) not in (None, packed.name):
            old = added.table.pop(existing).astype(object)
            if (relabelled(old, _key) != relabelled(made, _key))[old.notna() & made.notna()].any():
                raise InputError(
                    f"Column '{existing}' is there already, with other values than {step} gives. "
                    "Give that part another name."
                )
            made = made.where(parts.notna(), old)
        added.table[name] = made


def _read_lookup(lookup: Any, expected: Iterable[str]) -> pd.DataFrame:
    if path_of(lookup):
        table = read_table(Path(lookup), expected).apply(labels)
    elif isinstance(lookup, pd.DataFrame | pd.Series | Mapping):
        table = pd.DataFrame(lookup)
        table = table.reset_index() if any(table.index.names) else table
    else:
        raise InputError(f"Give {named('lookup')} as a file or a DataFrame.")
    return table.loc[:, [not str(name).startswith(UNNAMED) for name in table.columns]]


def _look_up(added: Added, lookup: Any, subject: str | None, factors: Sequence[str]) -> None:
    source = f"the lookup {path_of(lookup)}".strip()
    ours = added.table if subject is None else added.table.assign(**{SUBJECT: subject})
    theirs = _read_lookup(lookup, [*map(str, ours.columns), *factors])
    theirs = theirs.rename(columns=key_names(theirs.columns, [*ours.columns, *factors]))
    theirs = theirs.rename(columns=lambda name: find_column(ours, str(name)) or name)
    shared = [name for name in theirs.columns if name in ours.columns]
    if not shared or len(shared) == theirs.shape[1]:
        raise InputError(
            f"{source} has the columns {listed(theirs.columns, 12)}, and the conditions have "
            f"{listed(ours.columns, 12)}. Give it one column in common, and one to add."
        )
    theirs = theirs.dropna(subset=shared, how="all")
    exact = _keys(theirs[shared], exact=False).has_duplicates  # Such as the letters A and a.
    if (keys := _keys(theirs[shared], exact=exact)).has_duplicates:
        repeated = _first_row(theirs[shared][keys.duplicated()])
        raise InputError(f"{source} has more than one row for {repeated}. Keep one.")
    rows = keys.get_indexer(_keys(ours[shared], exact=exact))
    added.unmatched[f"{source} on {listed(shared)}"] = ours[shared][rows < 0]
    for name in theirs.columns.drop(shared):
        cells = np.array([*theirs[name], None], dtype=object)[rows]
        column = pd.Series(cells, added.table.index, dtype=object)
        with errors_in(source):
            is_key = name in (SUBJECT, SESSION, RUN, *factors)
            added.table[name] = key_labels(column, name) if is_key and not exact else column


def _keys(table: pd.DataFrame, *, exact: bool) -> pd.MultiIndex:
    keys = table.apply(relabelled, change=(lambda value: as_label(str(value))) if exact else _key)
    if SUBJECT in keys:
        keys[SUBJECT] = relabelled(keys[SUBJECT], bare_subject)
    return pd.MultiIndex.from_frame(keys.fillna("n/a"))


def _key(value: Any) -> str:
    text = comparable(value)
    return str(int(text)) if text.isdecimal() else text


def _first_row(table: pd.DataFrame) -> str:
    return listed(f"{name}={'n/a' if pd.isna(x) else x}" for name, x in table.iloc[0].items())
