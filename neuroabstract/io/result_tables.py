"""A result's tables, with the types of their columns, so that they read back as they were."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from neuroabstract.io.tables import labels, numbers, read_table, require_columns, write_table

Types = dict[str, dict[str, str]]
"""For each table and column, one of `float`, `integer`, `boolean` and `text`."""

_TYPES = {"f": "float", "i": "integer", "u": "integer", "b": "boolean"}


def write_tables(tables: Mapping[str, pd.DataFrame], folder: Path) -> Types:
    """Write each as `<name>.tsv`."""
    for name, table in tables.items():
        write_table(table, folder / f"{name}.tsv")
    return {
        name: {str(key): _TYPES.get(column.dtype.kind, "text") for key, column in table.items()}
        for name, table in tables.items()
    }


def read_tables(types: Types, folder: Path) -> dict[str, pd.DataFrame]:
    """Read them back, also after a spreadsheet has saved them again."""
    return {name: _read(folder / f"{Path(name).name}.tsv", kinds) for name, kinds in types.items()}


def _read(path: Path, types: Mapping[str, str]) -> pd.DataFrame:
    numeric = [key for key, kind in types.items() if kind in ("float", "integer")]
    try:
        text = _as_written(path, {key: float if key in numeric else object for key in types})
        table = text[numeric].copy()
    except (OSError, ValueError):
        text = read_table(path, types)
        require_columns(text, types, path)
        table = pd.DataFrame(numbers(text[numeric], path), text.index, numeric)
    for key, kind in types.items():
        if kind == "text":
            table[key] = labels(text[key])
        elif kind == "boolean":
            table[key] = text[key].str.casefold() == "true"
        elif kind == "integer" and table[key].notna().all():
            table[key] = table[key].astype(int)
    return table[list(types)].reset_index(drop=True)


def _as_written(path: Path, dtypes: dict[str, Any]) -> pd.DataFrame:
    """A searchlight has millions of cells, and `read_table` would weigh each of them."""
    raw = path.read_bytes()
    table = pd.read_csv(
        io.BytesIO(raw), sep="\t", dtype=dtypes, na_values=["n/a", ""], keep_default_na=False
    )
    if list(table) != list(dtypes) or raw.count(b"\t") != (len(table) + 1) * (len(dtypes) - 1):
        raise ValueError("The table was edited.")
    return table
