"""A user's model RDMs, matched to the cells of a design."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neuroabstract.core.arrays import Floats
from neuroabstract.core.errors import InputError, errors_in, listed, refusal
from neuroabstract.core.options.inputs import path_of
from neuroabstract.core.options.regions import one_or_more
from neuroabstract.io.columns import comparable
from neuroabstract.io.features import is_text
from neuroabstract.io.files import reading
from neuroabstract.io.tables import UNNAMED, loose, numbers, read_matrix, read_table


def named_models(given: Any) -> dict[str, Any]:
    """Take a dict, or one or more `NAME=FILE`, which commas may join."""
    if isinstance(given, Mapping):
        return {str(name): model for name, model in given.items()}
    texts = [text for item in one_or_more(given) for text in _apart(str(item))]
    pairs = [tuple(map(str.strip, text.partition("="))) for text in texts]
    if not all(map(all, pairs)) or len({name for name, *_ in pairs}) < len(pairs):
        raise refusal("models", given, "give NAME=FILE for each, with different names")
    return {name: path for name, _, path in pairs}


def _apart(text: str) -> list[str]:
    parts = text.split(",")
    return parts if all("=" in part for part in parts) else [text]


def model_distances(model: Any, cells: pd.DataFrame, *, in_order: bool) -> Floats:
    """(n_cells, n_cells), for a table with the levels of each cell.

    The model is a square matrix. Its rows may be named by some of the factors, in further columns
    or in an index. If not they are the cells, which is unambiguous only if the conditions list
    those `in_order`.
    """
    with errors_in(path_of(model)):
        table = _as_table(model, cells)
        keys = [name for name in cells if name in table]
        values = numbers(table.drop(columns=keys).astype(str).astype(object), Path(path_of(model)))
        if values.shape[0] != values.shape[1] or not (keys or len(values) == len(cells)):
            raise InputError(
                f"The model has {values.shape[0]:,} × {values.shape[1]:,} numbers. Give a square "
                f"matrix of the {len(cells):,} cells, or name its rows in columns for "
                f"{listed(cells)}."
            )
        tolerance = 1e-6 * np.abs(np.nan_to_num(values)).max()
        if not (
            np.allclose(values, values.T, 0, tolerance)
            and np.abs(values.diagonal()).max() <= tolerance
        ):
            raise InputError("The model is no RDM. Give symmetric distances, with a diagonal of 0.")
        if not (keys or in_order):
            raise InputError(
                "The model's rows could follow the sorted levels, or the order of the conditions. "
                f"Name them, in columns for {listed(cells)}."
            )
        rows = _rows(table[keys], cells[keys]) if keys else np.arange(len(cells))
        return values[np.ix_(rows, rows)]


def _as_table(model: Any, cells: pd.DataFrame) -> pd.DataFrame:
    if not path_of(model):
        table = pd.DataFrame(model.get_matrices()[0] if hasattr(model, "get_matrices") else model)
        return table.reset_index() if set(table.index.names) <= set(cells) else table
    if (path := Path(model)).suffix == ".npy":
        with reading(path, "an array"):
            return pd.DataFrame(np.load(path))
    table, has_header = read_matrix(path)
    if has_header and set(map(loose, map(str, table))) & set(map(loose, cells)):
        return read_table(path, cells.columns)
    first = table.iloc[:, 0]
    if str(first.name).startswith(UNNAMED) or is_text(first):
        raise InputError(
            f"Name its first column after the factor whose levels it holds: {listed(cells)}."
        )
    return table


def _rows(labels: pd.DataFrame, cells: pd.DataFrame) -> np.typing.NDArray[np.intp]:
    ours, theirs = (pd.MultiIndex.from_frame(own.map(comparable)) for own in (cells, labels))
    if theirs.has_duplicates:
        raise InputError(f"Two rows are of {listed(theirs[theirs.duplicated()][0])}. Keep one.")
    if ((rows := theirs.get_indexer(ours)) < 0).any():
        raise InputError(
            f"No row is of {listed(ours[int(rows.argmin())])}. Add one for every cell."
        )
    return rows
