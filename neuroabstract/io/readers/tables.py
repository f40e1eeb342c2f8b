"""Tables that hold their own patterns, or that list the files which do."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neuroabstract.core.arrays import Floats
from neuroabstract.core.declared import option
from neuroabstract.core.design import RUN, SESSION, SUBJECT, in_natural_order
from neuroabstract.core.errors import InputError, counted, errors_in, joined, listed, named
from neuroabstract.core.options.inputs import ReaderOptions, path_of
from neuroabstract.core.patterns import Patterns, Subject, as_matrix
from neuroabstract.io import images
from neuroabstract.io.columns import find_column, lookup_columns
from neuroabstract.io.conditions import open_conditions, rows_by_subject
from neuroabstract.io.features import RESERVED, check_activity, chosen, matching
from neuroabstract.io.files import check_file
from neuroabstract.io.names import bids_subject
from neuroabstract.io.readers import Reader
from neuroabstract.io.readers.maps import Map, by_hemisphere, stacked
from neuroabstract.io.tables import UNNAMED, as_label, loose, numbers, require_columns

_HEADINGS = ("file", "path", "filename", "file_name", "filepath", "file_path", "image", "beta")
_PICK = r"(.*?)(?:\[(\d+)\]|, *(\d+))?"
"""One map of a file, as AFNI writes it (`stats.nii[0]`) and as SPM does (`stats.nii,1`)."""

_OF_FEATURES = (
    r"(roi|region|parcel|channel|electrode|feature|voxel|vertex|neuron|unit)(_?(name|id|label))?"
)


@dataclass(frozen=True, eq=False, kw_only=True)
class ActivationOptions(ReaderOptions):
    """For tables that hold conditions and activity side by side."""

    not_features: Sequence[str] = option(
        (), "Columns of an activation table that hold numbers but no activity."
    )


def _read(files: Sequence[Path], options: ActivationOptions) -> list[Subject]:
    return [subject for file in files for subject in of_table(file, options, "")]


def of_table(given: Path | pd.DataFrame, options: ActivationOptions, name: str) -> list[Subject]:
    """The subjects of a table of activations or of files.

    `name` is the subject of a DataFrame of activations that has no `subject` column.
    """
    if isinstance(given, pd.DataFrame) and set(given.index.names) - {None, "", *given.columns}:
        given = given.reset_index()  # An index with names holds conditions.
    table, origin = open_conditions(given, options).rename(columns=str), path_of(given)
    keys = [SUBJECT, SESSION, RUN, *options.factors, *options.source_columns, *options.select]
    taken = set(map(loose, [*keys, *lookup_columns(options)]))
    others = [c for c in table.columns if loose(c) not in taken and not c.startswith(UNNAMED)]
    unwanted = table.columns[chosen([*table], options.not_features, "not_features")]
    features = _of_numbers(table[[c for c in others if c not in unwanted]], options.features)
    is_chosen = any(matching(features, pattern).any() for pattern in options.features)
    if (files := _file_column(table)) and not is_chosen:
        if 2 * len(features) > len(table.columns):
            raise InputError(
                f"{origin or 'The table'} names files, but is mostly numbers ({listed(features, 3)}"
                f"). Give {named('features')} to analyse those, or remove them to read the files."
            )
        return _listed(table if origin else table.reset_index(drop=True), files, origin, options)
    if origin:
        require_columns(table, [SUBJECT], Path(origin))
    elif SUBJECT not in table.columns:
        table = table.assign(**{SUBJECT: name})
    with errors_in(origin):
        if options.features:
            features = list(compress(features, chosen(features, options.features)))
        elif not features:
            raise InputError(
                f"There are no columns of activity beside {listed(table.columns)}. If it is a "
                f"conditions table, give it as {named('conditions')}. If it lists images, name "
                "them, with their suffixes, in a `file` column."
            )
        values = numbers(table[features], Path(origin)) if origin else as_matrix(table[features])
        if not options.features:
            _check_wide(table, others)
            fix = f"Leave them out with {named('not_features')}"
            check_activity(features, values, table[[SUBJECT]], fix)
        _check_copies(table.filter([SUBJECT, *options.factors, *options.source_columns]), values)
    shown = features if len(features) <= 6 else [*features[:3], "...", *features[-2:]]
    unused = pd.Index(others).difference(features, sort=False)
    rest = f", and not {listed(unused, 6)}" if len(unused) else ""
    about = {"features": f"Features: {counted(len(features), 'column')} ({listed(shown)}){rest}."}
    conditions, subjects = table.drop(columns=features), []
    for subject, rows in sorted(rows_by_subject(table).items()):
        own = conditions.iloc[rows]
        load = partial(Patterns, values[rows], own, features=tuple(features), subject=subject)
        subjects.append(Subject(subject, origin, own, load, (), about))
    return subjects


def _of_numbers(table: pd.DataFrame, wanted: Sequence[str]) -> list[str]:
    """The columns of numbers. One with a reserved name must be `wanted` by that name."""
    columns = zip(table.columns, table.iloc[:: max(1, len(table) // 100)].to_numpy().T, strict=True)
    names = [name for name, cells in columns if not _is_text(cells)]
    return [name for name in names if loose(name) not in RESERVED or name in wanted]


def _is_text(cells: Iterable[Any]) -> bool:
    """Whether most cells are words. A few among numbers are a mistake, which `numbers` reports."""
    filled = [str(cell) for cell in cells if pd.isna(cell) is not True and str(cell) != "NA"]
    number = r"[-+−]?[.,]?\d[\d.,' ]*([eE][-+]?\d+)?$"
    return 2 * sum(bool(re.match(number, cell)) for cell in filled) < len(filled)


def _check_wide(table: pd.DataFrame, others: list[str]) -> None:
    """Refuse the long form, in which a column names the feature of each row."""
    for name in [name for name in others if re.fullmatch(_OF_FEATURES, loose(name))]:
        if table.groupby(SUBJECT)[name].nunique().min() > 1:
            raise InputError(
                f"Rows with different values of '{name}' would count as repeats. Give a column for "
                "each, as pandas' pivot and R's pivot_wider do, or choose one with "
                f"{named('select')}. If they are repeats, give {named('features')}."
            )


def _check_copies(cells: pd.DataFrame, values: Floats) -> None:
    """Counts and rounded values may recur, so only rows with many distinct fractions count."""
    sample = np.nan_to_num(values[:, :: 1 + values.shape[1] // 100])
    is_rich = (np.diff(np.sort(sample % 1, axis=1)) > 0).sum(axis=1) >= 5
    rows = pd.DataFrame(sample).join(cells.reset_index(drop=True))
    if n_copies := int((rows.duplicated() & is_rich).sum()):
        raise InputError(
            f"There are {counted(n_copies, 'row')} with just the activity of an earlier row of the "
            "same subject and cell. Copies would count as repeats, so remove them."
        )


def _file_column(table: pd.DataFrame) -> str | None:
    """The column that names images, if there is one."""
    for name in filter(None, (find_column(table, heading) for heading in _HEADINGS)):
        if any(images.is_image(_picked(str(cell))[0]) for cell in table[name].dropna().head(20)):
            return name
    return None


def _listed(table: pd.DataFrame, column: str, origin: str, options: ReaderOptions) -> list[Subject]:
    """Check that every file is there. Paths start from the table's folder, if it has one."""
    indices = table.get(find_column(table, "index"), [None] * len(table))
    maps: dict[Map, object] = {}
    for line, cell, number in zip(table.index, table[column], indices, strict=True):
        with errors_in(f"{origin}, line {line}" if origin else f"Row {line}"):
            if (found := _map(cell, number, Path(origin).parent)) in maps:
                raise InputError(
                    f"{cell} is listed on line {maps[found]} too. List each map once, and pick "
                    "among the maps of one file with an `index` column, from 0."
                )
            maps[found] = line
    each, subjects = list(maps), []
    places = [(in_natural_order(file.as_posix()), index or 0) for file, index in each]
    if SUBJECT not in table.columns:
        table = table.assign(**{SUBJECT: [bids_subject(file) or "01" for file, _ in each]})
    labels = table.filter([RUN, *options.factors, *options.source_columns])
    for name, rows in sorted(rows_by_subject(table).items()):
        # The table's own order must not matter, so the rows take that of their files.
        rows = np.array(sorted(rows, key=places.__getitem__))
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


def _map(cell: object, number: Any, folder: Path) -> Map:
    if not isinstance(cell, str | os.PathLike):
        raise InputError("There is no file. Name one, or remove the row.")
    name, picked = _picked(os.fspath(cell))
    check_file(file := folder / name.expanduser())
    file = Path(os.path.normpath(file)) if ".." not in file.parts else file
    if picked is not None or pd.isna(number):
        return file, picked
    if not re.fullmatch(r"\d+", label := as_label(str(number))):
        raise InputError(f"The index is '{number}'. Give the number of a map, from 0.")
    return file, int(label)


READER = Reader("tables", (".tsv", ".csv", ".txt", ".tab", ".dat"), _read, ActivationOptions)
