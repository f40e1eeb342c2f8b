"""Joining patterns to a table of conditions that comes apart from them.

Rows are joined by a key if there is one: the patterns' names, or their numbers in a file. Else they
are joined by position. The values never choose, but they can be a reason to refuse.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.linalg import orth

from neuroabstract.core.arrays import Floats, Ints
from neuroabstract.core.design import (
    RUN,
    SESSION,
    SUBJECT,
    Design,
    candidate_factors,
    label_columns,
    ranks,
)
from neuroabstract.core.errors import InputError, errors_in, named, refusal
from neuroabstract.core.options.inputs import TableOptions, path_of
from neuroabstract.core.patterns import Patterns, Subject, rows_named
from neuroabstract.io.columns import find_column
from neuroabstract.io.names import numbers_in
from neuroabstract.io.tables import numbering

POSITION, INDEX = "position", "index"

_KEYS = RUN, SESSION, SUBJECT
_VOLUME = r"(volume|vol|map|beta|row|observation|subbrick)(index|idx|number|num|no|nr)?"
_TRIAL_NUMBERS = r"trial(index|idx|number|num|no|nr|n)?"
_SAVED_INDEX = r"unnamed\d+|index|idx|level0"

_MOST_FEATURES, _N_ORDERS = 1_000, 50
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
        column, rows = _by_volume(table.drop(columns=[*options.factors], errors="ignore"))
        check(table.iloc[rows])
    labels = label_columns(table)
    if options.run_column and (runs := find_column(labels, options.run_column)) is not None:
        labels = labels.drop(columns=runs).assign(**{RUN: labels[runs].to_numpy()})
    what, rows = (column, rows) if column else _out_of_order(labels, options)
    if _rises(rows):
        return subject
    refused = InputError(
        f"The conditions are not in order of {what}. If the patterns are in the table's order, "
        f"give {named('match_rows', POSITION)}. If not, sort the table back, or give "
        f"{named('match_rows')} the index or the column that numbers the patterns."
    )
    factors = options.factors
    if not column and _is_sorted(labels, factors) and not _lists_cells(labels, factors):
        with errors_in(path_of(options.conditions)):
            raise refused
    taken, other = (table.iloc[rows], table) if column else (table, table.iloc[rows])

    def checked(patterns: Patterns) -> Patterns:
        if _plainly_fits(patterns.data, other, taken, factors):
            raise refused
        return patterns

    return replace(subject.then(checked), conditions=taken)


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
    _check_names(spellings[-1], table.iloc[_by_volume(table)[1]])
    return None


def _by_volume(table: pd.DataFrame) -> tuple[str | None, Ints]:
    """A column such as `volume` that numbers the patterns, or None, and the rows in its order."""
    numbers = numbering(table, _VOLUME)
    if numbers is None or not numbers.is_unique or (numbers % 1).any():
        return None, np.arange(len(table))
    return f"column '{numbers.name}'", np.argsort(numbers.to_numpy())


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
                f"{column}={table[column].iloc[row]}. Sort the table as the patterns are, give it "
                f"a column with their names, or give {named('match_rows', POSITION)}."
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


def _out_of_order(table: pd.DataFrame, options: TableOptions) -> tuple[str, Ints]:
    """Which of a table's own numbers show that its rows have moved, and the rows in that order."""
    # Subjects, sessions and runs may come in any order.
    keys = {key: pd.factorize(table[key])[0] for key in _KEYS if key in table}
    others = table.assign(**keys).drop(columns=[*options.factors], errors="ignore")
    if (in_time := _order_in_time(others)) is not None and _rises(in_time):
        return "time", in_time
    is_sorted = _is_sorted(table, options.factors)
    # Without a run, onsets may start again unseen.
    if in_time is not None and (is_sorted or RUN in table or numbering(others, "onset") is None):
        return "time", in_time
    found = (numbering(others, name) for name in (_VOLUME, _SAVED_INDEX))
    counts = {f"column '{n.name}'": n.to_numpy() for n in found if n is not None and not any(n % 1)}
    if (numbers := numbers_in(table.index)) is not None:
        counts["their index"] = numbers
    # Any other count may be of stimuli in a random order, unless the table is sorted.
    for name, column in others.items() if is_sorted else ():
        may_count = column.is_unique and not re.match("item|stim", str(name), re.IGNORECASE)
        numbers = numbers_in(column) if may_count else None
        if numbers is not None and (np.diff(np.sort(numbers)) == 1).all():
            counts[f"column '{name}'"] = numbers
    for what, numbers in counts.items():
        orders = (_order_within(others, by, numbers) for by in ([], [SUBJECT], keys))
        rows = next((order for order in orders if order is not None), np.arange(len(table)))
        if not _rises(rows):
            return what, rows
    return "", np.arange(len(table))


def _factors_in(table: pd.DataFrame, factors: Sequence[str]) -> list[str]:
    return [*table.filter([*factors])] or candidate_factors(table)


def _is_sorted(table: pd.DataFrame, factors: Sequence[str]) -> bool:
    """Whether the levels of a factor, or of a column that could be one, come in blocks."""
    runs = pd.factorize(table[RUN])[0] if RUN in table else 0
    levels = (pd.factorize(table[name])[0] for name in _factors_in(table, factors))
    keys = (pd.factorize(key)[0] for own in levels for key in (own, own + runs * len(table)))
    return any(_rises(key) and len(set(key)) < len(key) for key in keys)


def _lists_cells(table: pd.DataFrame, factors: Sequence[str]) -> bool:
    """Whether it has each run's cells in turn with their onsets, as a GLM's estimates do."""
    if RUN not in table or numbering(table, "onset") is None:
        return False
    runs = table.filter(_KEYS)
    cells = table[[*dict.fromkeys([*runs, *_factors_in(table, factors)])]]
    return _rises(pd.factorize(pd.MultiIndex.from_frame(runs))[0]) and not cells.duplicated().any()


def _plainly_fits(
    data: Floats, table: pd.DataFrame, rival: pd.DataFrame, factors: Sequence[str]
) -> bool:
    """Whether a table explains plainly more of the patterns' variance than its rows as a `rival`.

    Runs or subjects that both agree on are no evidence for either, so the random orders that set
    the bar keep them too.
    """
    names = [*dict.fromkeys([*_factors_in(table, factors), *table.filter(_KEYS)])]
    values = data.reshape(len(data), -1)[:, :: 1 + data[0].size // _MOST_FEATURES].astype(float)
    if not names or len(values) != len(table):
        return False
    sample = pd.DataFrame(values).where(np.isfinite(values))
    values = ((sample - sample.mean()) / sample.std()).fillna(0).to_numpy()
    marks = pd.get_dummies(pd.concat([table, rival])[names].astype(str)).to_numpy(float)
    own, theirs = np.split(orth(marks), 2)
    agreed = [ranks(table[k]) for k in _KEYS if k in names and [*table[k]] == [*rival[k]]]
    places = np.argsort(np.lexsort([np.arange(len(own)), *agreed]))
    rng = np.random.default_rng(0)
    chance = [own[np.lexsort([rng.random(len(own)), *agreed])[places]] for _ in range(_N_ORDERS)]
    fits = np.array([np.square(axes.T @ values).sum() for axes in (own, theirs, *chance)])
    fit, rivals = (fits[:2] - fits[2:].mean()) / (fits[2:].std() + 1e-6)
    return fit > max(_PLAIN, rivals + _APART)


def _order_within(conditions: pd.DataFrame, scope: Iterable[str], numbers: Floats) -> Ints | None:
    """The rows by their `numbers` within the `scope`'s columns, if that tells them all apart."""
    keys = [numbers, *(ranks(conditions[name]) for name in scope if name in conditions)]
    order = np.lexsort(keys)
    return order if np.diff(np.array(keys)[:, order]).any(axis=0).all() else None


def _order_in_time(conditions: pd.DataFrame) -> Ints | None:
    """The rows from first to last, if the runs and an onset or trial number tell them all apart."""
    numbers = numbering(conditions, "onset", _TRIAL_NUMBERS)
    return None if numbers is None else _order_within(conditions, _KEYS, numbers.to_numpy())


def usual_order(design: Design, conditions: pd.DataFrame) -> Ints:
    """The rows by run, and then by time or else by cell, so that their own order changes no draw.

    Rows that have neither a run nor a number keep their order, as do a cell's repeats in one run.
    """
    if design.runs is None:  # Onsets may then start again, unseen.
        conditions = conditions.drop(columns=[c for c in conditions if str(c).lower() == "onset"])
    if (in_time := _order_in_time(conditions)) is not None:
        return in_time
    if design.runs is None:
        return np.arange(len(design))
    return np.lexsort([*design.codes.T[::-1], design.runs])


def _rises(numbers: Ints | Sequence[int]) -> bool:
    return bool((np.diff(numbers) >= 0).all())


def _words(name: str) -> str:
    """` run 2 face `, so that one name can be sought in another as whole words."""
    words = re.findall(r"[^\W\d_]+|\d+", name.casefold())
    return f" {' '.join(str(int(w)) if w.isdecimal() else w for w in words)} "
