"""Joining patterns to a table of conditions that comes apart from them.

Rows are joined by the patterns' names, or else by a column that numbers the patterns, or else by
position. If the table's own numbers show another order, the user must say which is meant.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import orth

from neuroabstract.core.arrays import Floats, Ints
from neuroabstract.core.design import RUN, SESSION, SUBJECT, candidate_factors
from neuroabstract.core.errors import InputError, errors_in, named, refusal
from neuroabstract.core.options.inputs import TableOptions, path_of
from neuroabstract.core.order import numbering, order_in_time, order_within, rows_named
from neuroabstract.core.patterns import Patterns, Subject
from neuroabstract.io.columns import find_column
from neuroabstract.io.names import numbers_in

POSITION, INDEX = "position", "index"

_VOLUME = r"(volume|vol|map|beta|row|observation|subbrick)(index|idx|number|num|no|nr)?"
_SAVED_INDEX = r"unnamed\d+|index|idx|level0"
_MOST_FEATURES, _N_ORDERS = 500, 100
_PLAIN, _APART = 6.0, 4.0
"""In SDs of the fit of random orders: how well an order must fit, and by how much more."""


def matched(
    subject: Subject,
    options: TableOptions,
    names: Sequence[Sequence[str]] = (),
    check: Callable[[pd.DataFrame], None] = lambda _: None,
) -> Subject:
    """Put a subject's conditions in the order of their patterns, or refuse if that is in doubt.

    Parameters
    ----------
    names
        The patterns' names if they have any, in each spelling that a table might use.
    check
        The format's own test of a table that is joined neither by names nor by `match_rows`.
    """
    table = subject.conditions
    with errors_in(subject.origin):
        if options.match_rows:
            return replace(subject, conditions=_as_asked(table, options.match_rows))
        if (by_name := in_order_of_names(table, names)) is not None:
            return replace(subject, conditions=by_name)
        column, order = _numbered_order(table.drop(columns=[*options.factors], errors="ignore"))
        check(table.iloc[order])
    if column is None:
        with errors_in(path_of(options.conditions)):
            _check_unsorted(table, options)
    if _rises(order):
        return subject

    def checked(patterns: Patterns) -> Patterns:
        if _fits_as_it_stands(patterns.data, table, order, options.factors):
            raise InputError(
                f"Column '{column}' puts the patterns in another order than the rows, but they "
                f"plainly fit the rows as they stand. Give {named('match_rows', POSITION)} if "
                f"both were sorted, and else {named('match_rows', column)}."
            )
        return patterns

    return replace(subject.then(checked), conditions=table.iloc[order])


def in_order_of_names(
    table: pd.DataFrame, spellings: Sequence[Sequence[str]]
) -> pd.DataFrame | None:
    """Sort the rows by a column that holds the patterns' names in one of these spellings.

    Without such a column, refuse names that contradict the rows, and return None.
    """
    if not spellings or len(spellings[0]) != len(table):
        return None
    keys = {}
    for name, column in table.select_dtypes(exclude="number").items():
        keys[f"Column '{name}'"] = paths = column.astype("string").str.replace("\\", "/")
        keys[f"The end of column '{name}'"] = paths.str.replace(".*/", "", regex=True)
    for names in spellings:
        if not all(map(str.isdecimal, names)) and (rows := rows_named(names, keys)) is not None:
            return table.iloc[rows]
    _check_names(spellings[-1], table.iloc[_numbered_order(table)[1]])
    return None


def _numbered_order(table: pd.DataFrame) -> tuple[str | None, Ints]:
    """A column such as `volume` that numbers the patterns, or None, and the rows in its order."""
    numbers = numbering(table, _VOLUME)
    if numbers is None or not numbers.is_unique or (numbers % 1).any():
        return None, np.arange(len(table))
    return str(numbers.name), np.argsort(numbers.to_numpy())


def _check_names(names: Sequence[str], table: pd.DataFrame) -> None:
    """Refuse names of patterns, such as `run-2_face`, with a column's levels in another order."""
    texts = [_words(name) for name in names]
    for column in table.columns.intersection([*candidate_factors(table), RUN]):
        cells = [_words(str(cell)) for cell in table[column]]
        key = _words(column).rstrip()
        marks = {cell: key + cell if cell.strip().isdecimal() else cell for cell in set(cells)}
        found = [max((c for c in marks if marks[c] in text), key=len, default="") for text in texts]
        if found != cells and sorted(found) == sorted(cells):
            row = next(row for row, cell in enumerate(cells) if cell != found[row])
            raise InputError(
                f"Pattern {row + 1} is named '{names[row]}', but that row of the conditions has "
                f"{column}={table[column].iloc[row]}. Sort the table as the patterns are, "
                "or give it a column with their names."
            )


def _as_asked(table: pd.DataFrame, how: str) -> pd.DataFrame:
    if how == POSITION:
        return table
    column = find_column(table, how)
    cells = numbering(table, _SAVED_INDEX) if column is None else table[column]
    numbers = numbers_in(table.index if cells is None else cells)
    if (column is None and how != INDEX) or numbers is None or len(set(numbers)) < len(table):
        fix = f"give {POSITION}, or else {INDEX} or a column, with a different number in each row"
        raise refusal("match_rows", how, fix)
    return table.iloc[np.argsort(numbers)]


def _check_unsorted(table: pd.DataFrame, options: TableOptions) -> None:
    """Refuse a table whose rows have moved since they were numbered."""
    if options.run_column and (runs := find_column(table, options.run_column)) is not None:
        table = table.drop(columns=runs).assign(**{RUN: table[runs].to_numpy()})
    # Subjects, sessions and runs may come in any order.
    keys = {key: pd.factorize(table[key])[0] for key in (RUN, SESSION, SUBJECT) if key in table}
    for what, rows in _numbered_orders(table.assign(**keys), options.factors):
        if not _rises(rows):
            raise InputError(
                f"The conditions are not in order of {what}. If the patterns are in the table's "
                f"order, give {named('match_rows', POSITION)}. If not, sort the table back, or "
                f"give {named('match_rows')} the index or the column that numbers the patterns."
            )


def _numbered_orders(table: pd.DataFrame, factors: Sequence[str]) -> Iterator[tuple[str, Ints]]:
    """What numbers the rows, and the rows in its order. Time overrules all other numbers."""
    others = table.drop(columns=[*factors], errors="ignore")
    if (in_time := order_in_time(others)) is not None:
        may_restart = RUN not in table and numbering(others, "onset") is not None
        if not may_restart or _was_sorted(table, in_time, factors):
            yield "time", in_time
        if _rises(in_time):
            return
    found = (numbering(others, name) for name in (_VOLUME, _SAVED_INDEX))
    counts = {f"column '{n.name}'": n.to_numpy() for n in found if n is not None and not any(n % 1)}
    for what, numbers in (counts | {"their index": numbers_in(table.index)}).items():
        for scope in ([], [SUBJECT], [RUN, SESSION, SUBJECT]) if numbers is not None else ():
            if (rows := order_within(table, scope, numbers)) is not None:
                yield what, rows
                break
    # Any other count may be of stimuli in a random order, unless the table is sorted.
    for name, column in others.items():
        may_count = column.is_unique and not re.match("item|stim", str(name), re.IGNORECASE)
        if may_count and (numbers := numbers_in(column)) is not None:
            rows = np.argsort(numbers)
            if (np.diff(numbers[rows]) == 1).all() and _was_sorted(table, rows):
                yield f"column '{name}'", rows


def _labels(table: pd.DataFrame, factors: Sequence[str]) -> list[str]:
    """The factors if the table has any yet, and else the columns that could be factors."""
    return [*table.filter([*factors])] or [*table.filter(candidate_factors(table))]


def _was_sorted(table: pd.DataFrame, rows: Ints, factors: Sequence[str] = ()) -> bool:
    """Whether a label is in blocks, alone or within runs, but not in the order of `rows`."""

    def in_blocks(ordered: pd.DataFrame, keys: list[str]) -> bool:
        return _rises(pd.factorize(pd.MultiIndex.from_frame(ordered[keys]))[0])

    labels = [] if _rises(rows) else _labels(table, factors)
    keys = [[name] for name in labels] + [[RUN, name] for name in labels if RUN in table]
    return any(in_blocks(table, key) and not in_blocks(table.iloc[rows], key) for key in keys)


def _fits_as_it_stands(
    data: Floats, table: pd.DataFrame, rows: Ints, factors: Sequence[str]
) -> bool:
    """Whether `table` explains plainly more of the patterns' variance than `table.iloc[rows]`.

    This is only ever a reason to refuse. Runs or subjects that both orders agree on are no evidence
    for either, so the random orders that set the bar keep them too.
    """
    labels = table.filter([*_labels(table, factors), RUN, SUBJECT])
    codes = {name: pd.factorize(column)[0] for name, column in labels.items()}
    values = data.reshape(len(data), -1)
    columns = np.flatnonzero(np.nan_to_num(values[:: 1 + len(values) // 10]).any(axis=0))
    if not (codes and len(columns)):
        return False
    sample = pd.DataFrame(values[:, columns[:: 1 + len(columns) // _MOST_FEATURES]], dtype=float)
    sample = sample.where(np.isfinite(sample))
    values = ((sample - sample.mean()) / sample.std()).fillna(0).to_numpy()
    axes = orth(np.hstack([code[:, None] == np.unique(code) for code in codes.values()]) * 1.0)
    rng, given = np.random.default_rng(0), np.arange(len(rows))
    agreed = [codes[k] for k in (RUN, SUBJECT) if k in codes and (codes[k][rows] == codes[k]).all()]
    places = np.argsort(np.lexsort([given, *agreed]))
    chance = [np.lexsort([rng.random(len(rows)), *agreed])[places] for _ in range(_N_ORDERS)]
    fits = np.array([np.square(axes[order].T @ values).sum() for order in (given, rows, *chance)])
    standing, moved = (fits[:2] - fits[2:].mean()) / (fits[2:].std() + 1e-6)
    return standing > max(_PLAIN, moved + _APART)


def _rises(numbers: Any) -> bool:
    return bool((np.diff(numbers) >= 0).all())


def _words(name: str) -> str:
    """` run 2 face `, so that one name can be sought in another as whole words."""
    words = re.findall(r"[^\W\d_]+|\d+", name.casefold())
    return f" {' '.join(str(int(w)) if w.isdecimal() else w for w in words)} "
