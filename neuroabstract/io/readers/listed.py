"""A table with a row per pattern and the file that holds it. It serves FSL, AFNI and any other."""

import os
import re
from pathlib import Path

import numpy as np
import pandas as pd

from neuroabstract.core.design import RUN, SUBJECT, in_natural_order
from neuroabstract.core.errors import InputError, errors_in, joined, named
from neuroabstract.core.options.inputs import ConditionOptions
from neuroabstract.core.patterns import Subject
from neuroabstract.io import images
from neuroabstract.io.columns import find_column
from neuroabstract.io.conditions import rows_by_subject
from neuroabstract.io.files import check_file
from neuroabstract.io.names import bids_subject
from neuroabstract.io.stacks import Map, by_hemisphere, stacked
from neuroabstract.io.tables import as_label

_HEADINGS = ("file", "path", "filename", "file_name", "filepath", "file_path", "image", "beta")
_PICK = r"(.*?)(?:\[(\d+)\]|, *(\d+))?"
"""One map of a file, as AFNI writes it (`stats.nii[0]`) and as SPM does (`stats.nii,1`)."""


def file_column(table: pd.DataFrame) -> str | None:
    """The column that names images, if there is one."""
    for name in filter(None, (find_column(table, heading) for heading in _HEADINGS)):
        cells = table[name].dropna().astype(str)
        if len(cells) and any(images.is_image(_picked(cell)[0]) for cell in cells[:20]):
            return name
    return None


def listed_files(
    table: pd.DataFrame, column: str, path: Path | None, options: ConditionOptions
) -> list[Subject]:
    """Check that every file is there. Paths are relative to the table's own, if it has one."""
    origin = str(path or "")
    indices = table.get(find_column(table, "index"), [None] * len(table))
    maps: dict[Map, object] = {}
    for line, cell, number in zip(table.index, table[column], indices, strict=True):
        with errors_in(f"{origin}, line {line}" if path else f"Row {line}"):
            if (found := _map(cell, number, path.parent if path else Path())) in maps:
                raise InputError(
                    f"{cell} is listed on line {maps[found]} too. List each map once, and pick "
                    "among the maps of one file with an `index` column, from 0."
                )
            maps[found] = line
    each, subjects = list(maps), []
    if SUBJECT not in table.columns:
        table = table.assign(**{SUBJECT: [bids_subject(file) or "01" for file, _ in each]})
    labels = table.filter([RUN, *options.factors, *options.source_columns])
    for name, rows in sorted(rows_by_subject(table).items()):
        # The table's own order must not matter, so the rows take that of their files.
        rows = np.array(sorted(rows, key=lambda row: _place(each[row])))
        pairs = [rows[pair] for pair in by_hemisphere([each[row] for row in rows])]
        for pair in pairs:
            if len(pair) > 1 and len(labels.iloc[pair].drop_duplicates()) > 1:
                raise InputError(
                    f"{origin or 'The table'}: Lines {joined(table.index[pair])} name the two "
                    "hemispheres of one pattern, but differ in their conditions. Make them alike."
                )
        stack = [[each[row] for row in pair] for pair in pairs]
        subjects.append(stacked(name, origin, table.iloc[[pair[0] for pair in pairs]], stack))
    return subjects


def _picked(cell: str) -> Map:
    found = re.fullmatch(_PICK, cell.replace("\\", "/"), re.DOTALL)
    assert found
    name, from_0, from_1 = found.groups()
    if from_1 and not int(from_1):
        raise InputError(f"{cell} counts its maps from 1, as SPM does. From 0, write {name}[0].")
    return Path(name), int(from_0) if from_0 else int(from_1) - 1 if from_1 else None


def _map(cell: object, number: object, folder: Path) -> Map:
    if not isinstance(cell, str | os.PathLike):
        raise InputError("There is no file. Name one, or remove the row.")
    name, picked = _picked(os.fspath(cell))
    file = folder / name.expanduser()
    if name.is_file() and not file.exists():
        raise InputError(f"{file} does not exist. Give paths from the folder of the table.")
    check_file(file)
    if not images.is_image(file):
        raise InputError(f"{cell} is not an image. Give arrays with {named('conditions')}.")
    file = Path(os.path.normpath(file)) if ".." not in file.parts else file
    if picked is not None or number is None or number != number:
        return file, picked
    if not re.fullmatch(r"\d+", label := as_label(str(number))):
        raise InputError(f"The index is '{number}'. Give the number of a map, from 0.")
    return file, int(label)


def _place(found: Map) -> tuple[str, int]:
    return in_natural_order(found[0].as_posix()), found[1] or 0
