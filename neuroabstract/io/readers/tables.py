"""Tables that hold their own patterns, or that list the files which do."""

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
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
from neuroabstract.io.features import RESERVED, check_activity, chosen, is_text, matching
from neuroabstract.io.files import check_file
from neuroabstract.io.long_form import check_wide, widened
from neuroabstract.io.names import bids_subject, file_names
from neuroabstract.io.readers import Reader
from neuroabstract.io.readers.maps import Map, by_hemisphere, stacked
from neuroabstract.io.tables import SUFFIXES, UNNAMED, as_label, loose, numbers

_HEADINGS = ("file", "path", "filename", "file_name", "filepath", "file_path", "image", "beta")
_PICK = r"(.*?)(?:\[(\d+)\]|, *(\d+))?"
"""One map of a file, as AFNI writes it (`stats.nii[0]`) and as SPM does (`stats.nii,1`)."""

_MOST_NORMS = 20
"""Beside files, more columns of numbers than this may well be the activity."""


@dataclass(frozen=True, eq=False, kw_only=True)
class ActivationOptions(ReaderOptions):
    """For tables that hold conditions and activity side by side."""

    not_features: Sequence[str] = option(
        (), "Columns of an activation table that hold numbers but no activity."
    )
    long: str | None = option(
        None,
        "For a table with a row for each feature of each observation: the column that names the "
        "feature and the one of values, as in voxel=beta.",
        metavar="FEATURE=VALUE",
    )

    def __post_init__(self) -> None:
        if isinstance(self.long, Mapping):
            vars(self)["long"] = ",".join(f"{name}={value}" for name, value in self.long.items())
        super().__post_init__()


def _read(files: Sequence[Path], options: ActivationOptions) -> list[Subject]:
    each = zip(files, file_names(files), strict=True)
    return [subject for file, name in each for subject in of_table(file, options, name)]


def of_table(given: Path | pd.DataFrame, options: ActivationOptions, name: str) -> list[Subject]:
    """The subjects of a table of activations or of files.

    `name` is the subject of a table of activations that has no `subject` column.
    """
    if isinstance(given, pd.DataFrame) and set(given.index.names) - {None, "", *given.columns}:
        given = given.reset_index()  # An index with names holds conditions.
    table, origin = open_conditions(given, options).rename(columns=str), path_of(given)
    known = [SUBJECT, SESSION, RUN, *options.factors, *options.source_columns]
    taken = set(map(loose, [*known, *lookup_columns(options)]))
    keys = [c for c in table.columns if loose(c) in taken]
    taken |= set(map(loose, options.select))
    others = [c for c in table.columns if loose(c) not in taken and not c.startswith(UNNAMED)]
    whole = table if SUBJECT in table.columns else table.assign(**{SUBJECT: name})
    keys = list(dict.fromkeys([SUBJECT, *keys]))
    if options.long:
        with errors_in(origin):
            return _of_long(whole, options.long, keys, options, origin)
    unwanted = table.columns[chosen([*table], options.not_features, "not_features")]
    features = _of_numbers(table[[c for c in others if c not in unwanted]], options.features)
    is_chosen = any(matching(features, pattern).any() for pattern in options.features)
    if (files := _file_column(table)) and not is_chosen:
        with errors_in(origin):
            about = _beside_files(files, [c for c in features if loose(c) != "index"])
        table = table if origin else table.reset_index(drop=True)
        subjects = _listed(table, files, origin, options)
        return [replace(s, provenance=s.provenance | about) for s in subjects]
    table = whole
    with errors_in(origin):
        if options.features:
            features = list(compress(features, chosen(features, options.features)))
        elif not features:
            raise InputError(
                f"There are no columns of activity beside {listed(table.columns)}. If it is a "
                f"conditions table, give it as {named('conditions')}. If it lists images, name "
                "them, with their suffixes, in a `file` column."
            )
        if origin and keys == [SUBJECT] and not is_text(features):
            raise InputError(f"It has only numbers, and no labels. Give {named('conditions')}.")
        values = numbers(table[features], Path(origin)) if origin else as_matrix(table[features])
        if not options.features:
            check_wide(table, keys if options.factors else [], others, features)
            check_activity(
                features, values, table[[SUBJECT]], f"Leave them out with {named('not_features')}"
            )
        _check_copies(table.filter([SUBJECT, *options.factors, *options.source_columns]), values)
    unused = pd.Index(others).difference(features, sort=False).tolist()
    about = {"features": _described(features, unused, "column")}
    conditions, subjects = table.drop(columns=features), []
    for subject, rows in sorted(rows_by_subject(table).items()):
        own = conditions.iloc[rows]
        load = partial(Patterns, values[rows], own, features=tuple(features), subject=subject)
        subjects.append(Subject(subject, origin, own, load, (), about))
    return subjects


def _described(features: list[str], unused: list[str], noun: str) -> str:
    shown = features if len(features) <= 6 else [*features[:3], "...", *features[-2:]]
    rest = f", and not {listed(unused, 6)}" if unused else ""
    return f"Features: {counted(len(features), noun)} ({listed(shown)}){rest}."


def _of_long(
    table: pd.DataFrame, long: str, keys: list[str], options: ActivationOptions, origin: str
) -> list[Subject]:
    """The features are chosen and checked by name, as the columns of a wide table are."""
    columns = [*table]
    unwanted = [c for p in options.not_features for c in compress(columns, matching(columns, p))]
    each = list(widened(table.drop(columns=unwanted), long, keys, options, origin))
    names = list(dict.fromkeys(name for wide in each for name in wide.features))
    is_out = chosen([*names, *columns], options.not_features, "not_features")
    reserved = (name for name in names if loose(name) in RESERVED and name not in options.features)
    unused = {*compress(names, is_out), *reserved}
    taken = [name for name in names if name not in unused]
    if options.features:
        taken = list(compress(taken, chosen(taken, options.features)))
    told = f"The rows of each {joined(each[0].keys)} are one observation."
    about = {"features": f"{_described(taken, sorted(unused), 'name')} {told}"}
    lost = sorted({*rows_by_subject(table)} - {wide.subject for wide in each})
    cautions = [f"Subject {listed(lost)} has no selected rows."] if lost else []
    subjects: list[Subject] = []
    for wide in each:
        is_taken = pd.Index(wide.features).isin(taken)
        features, values = tuple(compress(wide.features, is_taken)), wide.values[:, is_taken]
        if not (options.features or subjects or all(map(str.isdecimal, features))):
            fix = f"Leave them out with {named('not_features')}"
            check_activity(features, values, wide.conditions[[SUBJECT]], fix)
        load = partial(Patterns, values, wide.conditions, features=features, subject=wide.subject)
        gaps = pd.Index(wide.gaps).intersection(taken)
        line = (
            f"Some observations of subject {wide.subject} have no row for {listed(gaps, 4)}, and "
            "count as missing there. If that means no activity, add rows of 0."
        )
        subject = Subject(wide.subject, origin, wide.conditions, load, (), about)
        subjects.append(subject.noting([*cautions, line] if len(gaps) else cautions))
    return subjects


def _beside_files(column: str, others: list[str]) -> dict[str, str]:
    """Say that columns of numbers are not analysed, or refuse if their names are like features'."""
    stems = Counter(re.sub(r"\d+$", "#", name) for name in others)
    if len(others) > _MOST_NORMS or max(stems.values(), default=0) >= 6:
        raise InputError(
            f"The table names files, but is mostly numbers ({listed(others, 3)}). Give "
            f"{named('features')} to analyse those, or {named('not_features')} '*' for the files."
        )
    line = f"Patterns: the images in column '{column}', and not {listed(others, 6)}."
    return {"features": line} if others else {}


def _of_numbers(table: pd.DataFrame, wanted: Sequence[str]) -> list[str]:
    """The columns of numbers. One with a reserved name must be `wanted` by that name."""
    columns = zip(table.columns, table.iloc[:: max(1, len(table) // 100)].to_numpy().T, strict=True)
    names = [name for name, cells in columns if not is_text(cells)]
    return [name for name in names if loose(name) not in RESERVED or name in wanted]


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


READER = Reader("tables", SUFFIXES, _read, ActivationOptions)
