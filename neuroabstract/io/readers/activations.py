"""Tables that hold their own patterns, or that list the files which do."""

import re
from collections.abc import Iterable
from functools import partial
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neuroabstract.core.arrays import Floats
from neuroabstract.core.design import RUN, SESSION, SUBJECT
from neuroabstract.core.errors import InputError, counted, errors_in, listed, named
from neuroabstract.core.patterns import MATCHED, Patterns, Subject, as_matrix
from neuroabstract.io.columns import lookup_columns
from neuroabstract.io.conditions import open_conditions, rows_by_subject
from neuroabstract.io.features import chosen, in_a_line, unlike_activity
from neuroabstract.io.options import InputOptions
from neuroabstract.io.readers import Reader
from neuroabstract.io.readers.listed import file_column, listed_files
from neuroabstract.io.tables import UNNAMED, loose, numbers, require_columns

_LEAST_MEASUREMENTS = 3
"""A table that names files, and has this many columns of activity too, is an activation table."""

_OF_FEATURES = (
    r"(roi|region|parcel|channel|electrode|feature|voxel|vertex|neuron)(_?(name|id|label))?"
)


def _read(path: Path, options: InputOptions) -> list[Subject]:
    table = open_conditions(path, options)
    if not (column := file_column(table)):
        require_columns(table, [SUBJECT], path)
        return activations(table, options, str(path))
    if SUBJECT in table.columns:
        names, values, _ = _features(table, options, str(path))
        if (np.nan_to_num(values) % 1 != 0).any(axis=0).sum() >= _LEAST_MEASUREMENTS:
            both = (
                f"{path} names files and has columns of numbers ({listed(names, 3)}). The numbers "
                "were analysed. Remove them to read the files, or confirm with "
                f"{named('features')}."
            )
            subjects = activations(table, options, str(path))
            return [subject.noting([] if options.features else [both]) for subject in subjects]
    return listed_files(table, column, path, options)


def activations(table: pd.DataFrame, options: InputOptions, origin: str = "") -> list[Subject]:
    """Split a table with `subject`, the factors and a column per feature. It may be a file's text.

    Columns that are plainly not activity are kept with the conditions, and a warning names them.
    """
    table = table.rename(columns=str)
    features, values, unused = _features(table, options, origin)
    if not features:
        raise InputError(
            f"{origin or 'The table'} has no columns of activity beside {listed(table.columns)}. "
            f"If it is a conditions table, give it as {named('conditions')}. If it lists images, "
            "name them, with their suffixes, in a `file` column."
        )
    about: dict[str, Any] = {MATCHED: True, "features": in_a_line(features), "warnings": []}
    if unused and not options.features:
        with errors_in(origin):
            _check_wide(table, unused)
        about["warnings"].append(
            f"{counted(len(unused), 'column')} of {origin or 'the table'} did not look like "
            f"activity and went unused: {listed(unused)}. Choose with {named('features')}."
        )
    if n_copies := _n_copies(table[SUBJECT], values):
        about["warnings"].append(
            f"{origin or 'The table'} has {counted(n_copies, 'row')} with just the activity of an "
            "earlier row of the same subject. Copies count as repeats, so remove them."
        )
    conditions, subjects = table.drop(columns=features), []
    for name, rows in rows_by_subject(table).items():
        of_subject = conditions.iloc[rows]
        load = partial(Patterns, values[rows], of_subject, features=tuple(features), subject=name)
        subjects.append(Subject(name, origin, of_subject, load, (), about))
    return sorted(subjects, key=lambda subject: subject.name)


def _features(
    table: pd.DataFrame, options: InputOptions, origin: str
) -> tuple[list[str], Any, list[str]]:
    """The names and the values of the features, and the columns that serve no purpose."""
    keys = [SUBJECT, SESSION, RUN, *options.factors, *options.source_columns, *options.select]
    taken = set(map(loose, [*keys, *lookup_columns(options)]))
    others = [
        name for name in table.columns if loose(name) not in taken and not name.startswith(UNNAMED)
    ]
    sample = table[others].iloc[:: max(1, len(table) // 100)].to_numpy()
    names = list(compress(others, (not _is_text(cells) for cells in sample.T)))
    if options.features:
        with errors_in(origin):
            names = list(compress(names, chosen(names, options.features)))
    values = numbers(table[names], Path(origin)) if origin else as_matrix(table[names])
    if names and not options.features:
        kept = ~unlike_activity(names, values, pd.factorize(table[SUBJECT])[0])
        names, values = list(compress(names, kept)), values[:, kept]
    return names, values, list(pd.Index(others).difference(names, sort=False))


def _check_wide(table: pd.DataFrame, unused: list[str]) -> None:
    """Refuse the long form, in which a column names the feature of each row."""
    for name in unused:
        if (
            re.fullmatch(_OF_FEATURES, loose(name))
            and table.groupby(SUBJECT)[name].nunique().min() > 1
        ):
            raise InputError(
                f"Rows with different values of '{name}' would count as repeats. Give a column for "
                "each, as pandas' pivot and R's pivot_wider do, or choose one with "
                f"{named('select')}. If they are repeats, give {named('features')}."
            )


def _n_copies(subjects: "pd.Series[Any]", values: Floats) -> int:
    """Counts and rounded values may recur, so only rows with many distinct fractions count."""
    sample = np.nan_to_num(values[:, :: 1 + values.shape[1] // 100])
    is_rich = (np.diff(np.sort(sample % 1, axis=1)) > 0).sum(axis=1) >= 5
    return int((pd.DataFrame(sample).assign(of=subjects.to_numpy()).duplicated() & is_rich).sum())


def _is_text(cells: Iterable[Any]) -> bool:
    """Whether most cells are words. A few among numbers are a mistake, which `numbers` reports."""
    filled = [str(cell) for cell in cells if not (pd.isna(cell) or cell == "NA")]
    number = r"[-+−]?[.,]?\d[\d.,' ]*([eE][-+]?\d+)?$"
    return 2 * sum(bool(re.match(number, cell)) for cell in filled) < len(filled)


READER = Reader("tables", (".tsv", ".csv", ".txt", ".tab", ".dat"), subjects=_read)
