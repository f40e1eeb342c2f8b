"""The order of a table's rows, as its names and numbers give it."""

import re
from collections.abc import Iterable, Mapping
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from neuroabstract.core.arrays import Ints
from neuroabstract.core.design import RUN, SESSION, SUBJECT, Design, ranks
from neuroabstract.core.errors import InputError, listed

_TRIAL_NUMBERS = r"trial(index|idx|number|num|no|nr|n)?"


def rows_named(names: Iterable[Any], keys: Mapping[str, Iterable[Any]]) -> Ints | None:
    """Join patterns to a table by a key that holds their names. One that nearly does is refused.

    `keys` are columns of the table, under what a message should call them. Returns the row of each
    pattern, or None if no key holds the names.
    """
    theirs = pd.Index([*map(str, names)], dtype="string")
    ours = {what: pd.Series([*key]).astype("string") for what, key in keys.items()}
    ours = {what: key for what, key in ours.items() if key.isin(theirs).mean() > 0.5}
    for key in ours.values():
        if key.is_unique and key.isin(theirs).all():
            return pd.Index(key).get_indexer(theirs)
    if not ours or any((key == theirs).all() for key in ours.values()):  # Any name fits an n/a.
        return None
    what, key = next(iter(ours.items()))
    unknown = key[~key.isin(theirs)].dropna()
    cause = f"none is named '{unknown.iloc[0]}'" if len(unknown) else "does not tell the rows apart"
    raise InputError(f"{what} names the patterns, but {cause}. Spell and sort both alike.")


def rows_by_index(index: "pd.Index[Any]", conditions: pd.DataFrame) -> Ints | None:
    """The row of the conditions for each entry of a DataFrame's index, if that names them."""
    if set(index.names) <= set(conditions.columns):  # As `groupby` makes it.
        tables = index.to_frame(), conditions[list(index.names)]
        names, key = (table.astype(str).agg(", ".join, axis=1) for table in tables)
        return rows_named(names, {f"The key {listed(index.names)}": key})
    keys: dict[str, Any] = {"The index of the conditions": conditions.index}
    if not pd.api.types.is_numeric_dtype(index):
        return rows_named(index, keys | {f"Column '{n}'": c for n, c in conditions.items()})
    by_default = [labels.equals(pd.RangeIndex(len(index))) for labels in (index, conditions.index)]
    if all(by_default) or not index.is_unique or set(index) != set(conditions.index):
        return None
    if any(by_default):
        raise InputError(
            "The indexes of the patterns and the conditions are in different orders, and one only "
            "counts from 0. To join by them, give a measure match_rows='index' or use "
            ".sort_index() on both; if not, match_rows='position' or .reset_index(drop=True)."
        )
    return conditions.index.get_indexer(index)


def numbering(conditions: pd.DataFrame, *patterns: str) -> "pd.Series[float] | None":
    """The first column of numbers whose name, in lower-case letters and digits, is a pattern."""
    for pattern, (name, column) in product(patterns, conditions.items()):
        if re.fullmatch(pattern, re.sub(r"[\W_]", "", str(name).casefold())):
            numbers = pd.to_numeric(column.astype(object), errors="coerce").astype(float)
            if np.isfinite(numbers).all():
                return numbers
    return None


def order_within(conditions: pd.DataFrame, scope: Iterable[str], numbers: Any) -> Ints | None:
    """The rows by their `numbers` within the `scope`'s columns, if that tells them all apart."""
    keys = [numbers, *(ranks(conditions[name]) for name in scope if name in conditions)]
    return np.lexsort(keys) if len(np.unique(keys, axis=1).T) == len(conditions) else None


def order_in_time(conditions: pd.DataFrame) -> Ints | None:
    """The rows from first to last, if the runs and an onset or trial number tell them all apart."""
    numbers = numbering(conditions, "onset", _TRIAL_NUMBERS)
    return None if numbers is None else order_within(conditions, (RUN, SESSION, SUBJECT), numbers)


def usual_order(design: Design, conditions: pd.DataFrame) -> Ints:
    """The rows by run, and then by time or else by cell, so that their own order changes no draw.

    Rows that have neither a run nor a number keep their order, as do a cell's repeats in one run.
    """
    if design.runs is None:  # Onsets may then start again, unseen.
        conditions = conditions.drop(columns=[c for c in conditions if str(c).lower() == "onset"])
    if (in_time := order_in_time(conditions)) is not None:
        return in_time
    if design.runs is None:
        return np.arange(len(design))
    return np.lexsort([*design.codes.T[::-1], design.runs])
