"""Choosing rows of a table by their values, as `--select` and `--baseline` do."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from neuroabstract.core.arrays import Bools
from neuroabstract.core.errors import InputError
from neuroabstract.io.tables import as_label

Filters: TypeAlias = Mapping[str, Sequence[str]]


def as_names(given: Any) -> tuple[str, ...]:
    """Take one name, a list of names, or None."""
    if given is None:
        return ()
    several = isinstance(given, Iterable) and not isinstance(given, str)
    return tuple(map(str, given)) if several else (str(given),)


def as_filters(given: Mapping[str, Any] | None) -> Filters:
    """Take one value or a list of values for each column."""
    if not isinstance(given, Mapping | None):
        raise InputError(f"{given!r} is no selection. Give a dict from column to values.")
    return {column: as_names(values) for column, values in (given or {}).items()}


def comparable(value: Any) -> str:
    """The form in which values are compared: text without case, with `1.0` as `1`."""
    return "n/a" if pd.isna(value) else as_label(str(value).strip()).casefold()


def matches(table: pd.DataFrame, filters: Filters) -> Bools:
    """(n_filters, n_rows): whether each row has one of each column's values."""
    found = [
        table[column].astype(object).map(comparable).isin(list(map(comparable, values)))
        for column, values in filters.items()
    ]
    return np.array(found, dtype=bool).reshape(len(filters), len(table))
