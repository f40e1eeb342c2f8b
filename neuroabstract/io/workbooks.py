"""Excel's workbooks, as the rows of text that their sheets show."""

import unicodedata
import warnings
from pathlib import Path
from typing import Any, TypeAlias

from neuroabstract.core.errors import InputError

SUFFIXES = ".xlsx", ".xlsm"

Rows: TypeAlias = list[tuple[int, list[str]]]
"""The rows that hold anything, each with its line number."""


def read_sheets(path: Path) -> dict[str, Rows]:
    """The sheets that are neither hidden nor empty, by name. A formula gives its saved result."""
    book = _opened(path, results=False)
    shown = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    formulas = [c for sheet in shown for row in sheet.rows for c in row if c.data_type == "f"]
    book = _opened(path, results=True) if formulas else book
    for formula in formulas:
        result = book[formula.parent.title][formula.coordinate]
        if result.value is None and result.data_type == "n":  # Empty text has another type.
            raise InputError(
                f"{path}, cell {formula.coordinate} of sheet '{formula.parent.title}': the formula "
                "was never calculated. Open the workbook in a spreadsheet program, and save it."
            )
    return {sheet.title: rows for sheet in shown if (rows := _rows(book[sheet.title]))}


def _opened(path: Path, *, results: bool) -> Any:
    from openpyxl import load_workbook

    with warnings.catch_warnings(action="ignore"):  # It warns of styles that it could not save.
        return load_workbook(path, data_only=results)


def _rows(sheet: Any) -> Rows:
    """A merged cell counts in each of its rows. Empty columns are left out."""
    cells = [["" if value is None else _text(value) for value in row] for row in sheet.values]
    for merged in sheet.merged_cells.ranges:
        for row in cells[merged.min_row : merged.max_row]:
            row[merged.min_col - 1] = cells[merged.min_row - 1][merged.min_col - 1]
    rows = zip(*filter(any, zip(*cells, strict=True)), strict=True)
    return [(line, list(row)) for line, row in enumerate(rows, start=1) if any(row)]


def _text(value: object) -> str:
    return unicodedata.normalize("NFC", str(value).strip())
