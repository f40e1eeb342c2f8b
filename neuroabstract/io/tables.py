"""Tables, as spreadsheets, R and pandas save them.

Every cell is read as text, so that subject `01` and a level called `NA` or `None` stay what they
are. Numbers are parsed only where a caller asks for them.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from itertools import groupby, islice, product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neuroabstract.core.arrays import Floats
from neuroabstract.core.errors import InputError, counted, listed
from neuroabstract.io import workbooks
from neuroabstract.io.files import read_text, reading
from neuroabstract.io.workbooks import Rows

_TEXT = ".tsv", ".csv", ".txt", ".tab", ".dat"
SUFFIXES = *_TEXT, *(f"{suffix}.gz" for suffix in _TEXT), *workbooks.SUFFIXES

UNNAMED = "Unnamed: "
"""The start of the name given to a column without one, such as a saved index."""

_SEPARATORS = "\t;,| "
_MISSING = ["", "n/a", "N/A", "N/a", "#N/A", "nan", "NaN"]
_NO_NUMBER = ["NA", "na", "None", "none", "null", "NULL", "<NA>"]
_FORMULA = r"[=+\-@\t\r]"
_GUARD = re.compile(f"^'(?={_FORMULA})")
_ROWS_AT_A_TIME = 50_000
_HEAD = 40
_NUMBER = r"[-+−]?([\d.,]+([eE][-+]?\d+)?|[Ii]nf)"


@lru_cache(maxsize=4096, typed=True)
def loose(name: object) -> str:
    """The form in which names are compared: without case, and with one kind of word break."""
    return re.sub(r"[\s._-]+", "_", str(name).strip().casefold())


def read_table(path: Path, expected: Iterable[str] = ()) -> pd.DataFrame:
    """Read a table as text, with None for missing cells and line numbers as the index.

    The `expected` column names help to find the header under a title, and take the place of other
    spellings of themselves. Whether they are all there is for the caller to check.
    """
    expected = list(expected)
    return _table(path, _from_header(path, set(map(loose, expected))), expected)


def read_matrix(path: Path) -> tuple[pd.DataFrame, bool]:
    """Read a table that may have no header, and say whether it has one.

    A header is mostly words, or counts the columns as pandas does. Without one, they are numbered
    from 1. Lines that start with `#` are comments.
    """
    rows = _from_header(path, None)
    first = rows[0][1]
    is_corner = len(first) > 1 and not re.fullmatch(_NUMBER, first[0])
    cells = [cell for cell in first[is_corner:] if cell not in _MISSING + _NO_NUMBER]
    counts = ([str(start + n) for n in range(len(cells))] for start in range(1 + (not first[0])))
    n_words = sum(not re.fullmatch(_NUMBER, cell) for cell in cells)
    if (len(cells) > 1 and cells in counts) or 2 * n_words >= max(1, len(cells)):
        return _table(path, rows, ()), True
    width = len(first) - (not any(row[-1] for _, row in rows))  # Lines may end in a separator.
    return _table(path, [(0, [f"{n + 1:02}" for n in range(width)]), *rows], ()), False


def _from_header(path: Path, expected: set[str] | None) -> Rows:
    """The rows from the header on. With None for the expected names, a matrix is sought."""
    with reading(path, "a table"):
        if path.suffix.lower() in workbooks.SUFFIXES:
            rows = _of_workbook(path, expected or set())
        else:
            text = read_text(path)
            text = re.sub(r"(?m)^# .*", "", text) if expected is None else text
            separator, start = _find_header(text, expected)
            rows = list(islice(_rows(text, separator), start, None))
    if not rows:
        raise InputError(f"{path} is empty. Copy or make it again.")
    return rows


def _table(path: Path, rows: Rows, expected: Sequence[str]) -> pd.DataFrame:
    header = rows[0][1]
    body = [(line, cells) for line, cells in rows[1:] if cells != header]
    is_wider = {len(row) for _, row in body} == {len(header) + 1} and any(c[-1] for _, c in body)
    if is_wider and len({cells[0] for _, cells in body}) == len(body):
        header = ["", *header]  # R's `write.table` gives its distinct row names no header cell.
    width = max(i for i, name in enumerate(header) if name) + 1
    for line, cells in body:
        if len(cells) < width or any(cells[len(header) :]):
            raise InputError(
                f"{path}, line {line}: {counted(len(cells), 'cell')} under a header of {width}. "
                "Give every row a cell per column, with n/a for a missing value."
            )
    values = np.array([cells[:width] for _, cells in body], dtype=object).reshape(-1, width)
    values.flat[pd.Index(values.ravel(), dtype=object).isin(_MISSING)] = None
    names = [_GUARD.sub("", name) or f"{UNNAMED}{i}" for i, name in enumerate(header[:width])]
    table = respelled(pd.DataFrame(values, [line for line, _ in body], names, object), expected)
    if len(repeated := table.columns[table.columns.duplicated()]):
        raise InputError(f"{path} has two columns named '{repeated[0]}'. Rename or remove one.")
    return table


def respelled(table: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """Give these names to the columns that have another spelling of them, if none has their own."""
    spelling = {loose(name): name for name in names if name not in table.columns}
    return table.rename(columns=lambda c: c if c in names else spelling.get(loose(c), c))


def require_columns(table: pd.DataFrame, names: Iterable[str], path: Path | str) -> None:
    """Refuse a table that lacks one of the columns."""
    for name in names:
        if name not in table.columns:
            raise InputError(
                f"{path} has no column '{name}'. Its columns are: {listed(table.columns, 20)}."
            )


def numbers(table: pd.DataFrame, path: Path) -> Floats:
    """Parse every cell of a table from `read_table`. Missing cells become NaN."""
    with suppress(ValueError):
        return table.to_numpy().astype(np.float64)
    cells = pd.Series(table.to_numpy().ravel(), dtype=object)
    cells = cells.mask(cells.isin(_NO_NUMBER)).str.replace("−", "-")
    wrong = cells.str.fullmatch(r"[-+]?\d*,\d+([eE][-+]?\d+)?", na=False)
    grouped = cells.str.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", na=False)
    if wrong.any() and (grouped.equals(wrong) or cells.str.contains(r"\.", na=False).any()):
        problem = "could hold a decimal comma or a thousands separator. Write it without a comma"
    else:
        cells, problem = cells.str.replace(",", "."), "is not a number. Write one, or n/a"
        wrong = pd.to_numeric(cells, errors="coerce").isna() & cells.notna()
    if wrong.any():
        row, column = divmod(int(wrong.to_numpy().argmax()), table.shape[1])
        raise InputError(
            f"{path}, line {table.index[row]}, column '{table.columns[column]}': "
            f"'{table.iat[row, column]!s}' {problem}."
        )
    return cells.to_numpy().astype(np.float64).reshape(table.shape)


def numbering(table: pd.DataFrame, *patterns: str) -> "pd.Series[float] | None":
    """The first column of numbers whose name, in lower-case letters and digits, is a pattern."""
    for pattern, (place, name) in product(patterns, enumerate(table.columns)):
        if re.fullmatch(pattern, re.sub(r"[\W_]", "", str(name).casefold())):
            with suppress(InputError):
                if (column := table.iloc[:, place]).dtype.kind not in "iuf":
                    text = column.astype(str).astype(object).to_frame()
                    column = pd.Series(numbers(text, Path())[:, 0], name=name)
                if np.isfinite(column.to_numpy(float, na_value=np.nan)).all():
                    return column.astype(float)
    return None


def as_label(cell: str) -> str:
    """Undo what saving does to a label: `15.0` for `15`, and the guard of `write_table`."""
    if whole := re.fullmatch(r"(-?\d+)[.,]0+", cell):
        return whole[1]
    return _GUARD.sub("", cell)


def labels(column: "pd.Series[str]") -> "pd.Series[str]":
    """Apply `as_label` to a column from `read_table`."""
    return relabelled(column, as_label)


def relabelled(column: "pd.Series[Any]", change: Callable[[Any], Any]) -> "pd.Series[Any]":
    """Change each distinct value once. Missing cells become None."""
    codes, values = pd.factorize(column)
    cells = np.array([*map(change, values), None], dtype=object)[codes]
    return pd.Series(cells, column.index, object, column.name)


def write_table(
    table: pd.DataFrame, path: Path, float_format: str = "%.10g", *, appends: bool = False
) -> None:
    """Write a table as TSV, or as CSV if the name says so, with `n/a` for missing values.

    Text that a spreadsheet would run as a formula gets a leading apostrophe.
    """
    separator = "," if path.suffix.lower() == ".csv" else "\t"
    kinds = [dtype.kind for dtype in table.dtypes]
    with path.open("a" if appends else "w", encoding="utf-8", newline="") as file:
        if not appends:
            file.write(separator.join(_quoted(name, separator) for name in table.columns) + "\n")
        for start in range(0, len(table), _ROWS_AT_A_TIME):  # `to_csv` takes four times as long.
            part, cells = table.iloc[start : start + _ROWS_AT_A_TIME], []
            for are_floats, at in groupby(range(part.shape[1]), lambda n: kinds[n] == "f"):
                columns = part.iloc[:, list(at)]
                if are_floats:
                    line = separator.join([float_format] * columns.shape[1]) + "\n"
                    values = columns.to_numpy(float, na_value=np.nan).ravel().tolist()
                    cells.append((line * len(part) % (*values,)).replace("nan", "n/a").splitlines())
                    continue
                for _, column in columns.items():
                    quoted = relabelled(column, partial(_quoted, separator=separator))
                    cells.append(quoted.to_numpy(na_value="n/a").tolist())
            file.write("\n".join(map(separator.join, zip(*cells, strict=True))) + "\n")


def _quoted(value: object, separator: str) -> str:
    text = str(_guarded(value))
    is_plain = not re.search(f'[{separator}"\r\n]', text)
    return text if is_plain else '"{}"'.format(text.replace('"', '""'))


def _guarded(value: object) -> object:
    if isinstance(value, str) and re.match(_FORMULA, value):
        return value if re.fullmatch(r"[-+]\d+(\.\d+)?", value) else f"'{value}"
    return value


def _rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the rows that hold anything, each with its line number."""
    lines: Iterable[str] = io.StringIO(text, newline="")
    if separator == " ":
        lines = (line.strip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    for cells in reader:
        if any(cells := [cell.strip() for cell in cells]):
            yield reader.line_num, cells


def _find_header(text: str, expected: set[str] | None) -> tuple[str, int]:
    """Choose the separator and the row that best name the expected columns and fit the body."""
    head = "".join(islice(filter(str.strip, io.StringIO(text, newline="")), 2 * _HEAD))
    # A wrong separator can make a whole line one cell.
    csv.field_size_limit(max(csv.field_size_limit(), len(head)))
    samples = {mark: list(_rows(head, mark)) for mark in _SEPARATORS}
    candidates = product(_SEPARATORS, range(_HEAD))
    return max(candidates, key=lambda at: _merit(samples[at[0]][at[1] :], expected or set()))


def _of_workbook(path: Path, expected: set[str]) -> Rows:
    """The sheet that names the expected columns. One alone, such as `subject`, makes no rival."""
    sheets = {}
    for name, rows in workbooks.read_sheets(path).items():
        merits = [_merit(rows[start : 2 * _HEAD], expected) for start in range(_HEAD)]
        sheets[name] = max(merits)[0], rows[merits.index(max(merits)) :]
    enough = min(2, max((n_named for n_named, _ in sheets.values()), default=0))
    if len(names := [name for name in sheets if sheets[name][0] >= enough]) > 1:
        raise InputError(
            f"{path} has several sheets that could be the table: {listed(names)}. Hide all but "
            "one, or save each in a workbook of its own."
        )
    return sheets[names[0]][1] if names else []


def _merit(rows: Rows, expected: set[str]) -> tuple[int, ...]:
    """How many expected columns the first row names, and whether it fits the rest as a header."""
    if not rows:
        return ()
    header = rows[0][1]
    width = Counter(len(cells) for _, cells in rows[1:] or rows).most_common(1)[0][0]
    named = len(expected.intersection(map(loose, header[:500] + header[-500:])))
    under_index = named > 0 and width > 1 and not header[0]
    filled = sum(map(bool, header)) + under_index
    fits = abs(len(header) - width) <= 1 and 2 * filled > width
    return named, fits and (named > 0 or width > 1)
