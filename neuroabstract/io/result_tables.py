"""A result's tables, with the types of their columns, so that they read back as they were."""

import io
from collections.abc import Mapping
from math import ceil
from pathlib import Path
from typing import Any

import pandas as pd

from neuroabstract.core.errors import InputError
from neuroabstract.core.long_table import Table, parts
from neuroabstract.io.tables import labels, numbers, read_table, require_columns, write_table

_TYPES = {"f": "float", "i": "integer", "u": "integer", "b": "boolean"}


def write_tables(tables: Mapping[str, Table], folder: Path) -> dict[str, object]:
    """Write each as `<name>.tsv`. Returns what a record holds of them: `tables` and `rows`."""
    types, rows = {}, dict.fromkeys(tables, 0)
    for name, table in tables.items():
        for number, part in enumerate(parts(table)):
            write_table(part, folder / f"{name}.tsv", appends=number > 0)
            rows[name] += len(part)
        types[name] = {str(k): _TYPES.get(dtype.kind, "text") for k, dtype in part.dtypes.items()}
    return {"tables": types, "rows": rows}


def read_tables(path: Path, record: Mapping[str, Any]) -> dict[str, pd.DataFrame]:
    """Read back those of the record at a path, also after a spreadsheet has saved them again."""
    files = {name: path.with_name(f"{Path(name).name}.tsv") for name in record["tables"]}
    tables = {name: _read(files[name], types) for name, types in record["tables"].items()}
    # Older records do not count rows, but each subject has one for each of the main table's.
    expected, by_subject = record.get("rows", {}), f"{path.stem}_subjects"
    if not expected and "measure" in record and by_subject in tables:
        n_subjects = len(record["subjects"])
        n_rows = max(len(tables[path.stem]), ceil(len(tables[by_subject]) / n_subjects))
        expected = {path.stem: n_rows, by_subject: n_rows * n_subjects}
    for name, n_rows in expected.items():
        if len(tables[name]) != n_rows:
            raise InputError(
                f"{files[name]} has {len(tables[name]):,} rows, and was written with {n_rows:,}. "
                "It was cut or edited. Restore it, or run the analysis again."
            )
    return tables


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
