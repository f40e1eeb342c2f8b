"""The columns of pynwb's tables, as plain values."""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from neuroabstract.core.errors import InputError, listed, named
from neuroabstract.io.tables import labels

_PEAK = "peak_channel_id"
"""The Allen Institute's column for the id of a unit's electrode."""


def plain_columns(table: Any) -> pd.DataFrame:
    """The `id`, and every column that has one number or label in a row."""
    columns = {"id": table.id[:]} | {name: _plain(table[name]) for name in table.colnames}
    return pd.DataFrame({name: values for name, values in columns.items() if values is not None})


def as_labels(table: pd.DataFrame) -> pd.DataFrame:
    """Tidy text as a file's cells are, and give float32 values the decimals that were meant."""
    text = table.select_dtypes(exclude=["number", "bool"])
    text = text.mask(text.isin(["", "n/a", "N/A", "nan", "NaN"]))
    short = table.select_dtypes(np.float32).astype(str).astype(float)
    tidy = {name: labels(column) for name, column in text.items()} | dict(short.items())
    return table.assign(**{str(name): column for name, column in tidy.items()})


def of_units(nwb: Any, name: str, keyword: str) -> tuple[list[Any], int]:
    """Each unit's value in a column of its own, or else of its electrodes or their group.

    Returns the values, and how many units have none because their electrodes disagree.
    """
    units, electrodes = nwb.units, nwb.electrodes
    tables = [units] if electrodes is None or not (links := _links(nwb)) else [units, electrodes]
    for table in tables:
        found = table.id[:] if name == "id" else _plain(table[name]) if name in table else None
        if found is not None:
            values = as_labels(pd.DataFrame({name: found}))[name]
            if table is units:
                return values.tolist(), 0
            each = [values.iloc[rows].dropna().unique() for rows in links]
            n_torn = sum(len(own) > 1 for own in each)
            return [own[0] if len(own) == 1 else None for own in each], n_torn
    if name == "location" and "electrode_group" in units:
        return [group.location or None for group in units["electrode_group"][:]], 0
    names = (n for table in tables for n in table.colnames if _plain(table[n]) is not None)
    raise InputError(
        f"Neither the units nor their electrodes have a column '{name}' for {named(keyword)}. "
        f"Choose from {listed(dict.fromkeys(['id', *names]), 30)}."
    )


def _links(nwb: Any) -> list[NDArray[Any]]:
    """The rows of the electrodes that each unit is on: its one main electrode, if it names that."""
    units = nwb.units
    columns = [units[name] for name in units.colnames]
    for column in columns:
        if getattr(column, "table", None) is nwb.electrodes:
            return list(column.data[:][:, None])
    if _PEAK in units:
        rows = pd.Index(nwb.electrodes.id[:]).get_indexer(units[_PEAK].data[:])
        return [row[row >= 0] for row in rows[:, None]]
    if "electrodes" in units:
        return _stretches(units["electrodes"].target.data[:], units["electrodes"])
    return []


def _plain(column: Any) -> NDArray[Any] | None:
    """A column's values, or None if they are arrays or references to series.

    A list of labels, such as a trial's `tags`, is joined by commas. A link to another table gives
    the row's number, and one to an object gives its name.
    """
    target = getattr(column, "target", column)
    kind = getattr(target.data, "dtype", None)
    if isinstance(kind, list) or getattr(kind, "names", None) or len(target.data.shape) != 1:
        return None
    if target is not column and getattr(kind, "kind", "O") not in "OSU":
        return None
    values = np.asarray(target[:] if hasattr(target, "elements") else target.data[:])
    if values.dtype.kind in "OSU":
        texts = (v.decode() if isinstance(v, bytes) else getattr(v, "name", v) for v in values)
        values = np.array([str(text).strip() for text in texts], object)
    if target is column:
        return values
    return np.array([",".join(own) for own in _stretches(values, column)], object)


def _stretches(values: NDArray[Any], index: Any) -> list[NDArray[Any]]:
    return [values[start:stop] for start, stop in pairwise([0, *index.data[:].tolist()])]
