"""From arrays, DataFrames and `Patterns` to subjects."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from neuroabstract.core.design import SUBJECT
from neuroabstract.core.errors import InputError, errors_in, listed, named
from neuroabstract.core.patterns import MATCHED, OVER_TIME, Patterns, Subject
from neuroabstract.io.conditions import (
    MatchOption,
    TableOptions,
    open_conditions,
    own_tables,
    rows_by_subject,
)
from neuroabstract.io.distances import FROM_DISTANCES
from neuroabstract.io.doubts import DISTANCES, is_distances
from neuroabstract.io.features import FeatureOption, check_activity
from neuroabstract.io.matching import INDEX, matched
from neuroabstract.io.readers.activations import ActivationOptions, of_table
from neuroabstract.io.windows import TimesOption

_CONVERTERS = {
    "measurements": "from_rsatoolbox",
    "dissimilarities": "from_rsatoolbox",
    "affine": "from_nilearn",
    "mesh": "from_nilearn",
    "ch_names": "from_mne",
}


@dataclass(frozen=True, eq=False, kw_only=True)
class PatternsOptions(FeatureOption, MatchOption):
    """For `Patterns`, which have their own conditions and times."""


@dataclass(frozen=True, eq=False, kw_only=True)
class MemoryOptions(PatternsOptions, TimesOption, TableOptions):
    """For arrays and DataFrames."""


def each_subject(patterns: Any, *, in_time: bool) -> list[Any]:
    """A list of rows is one subject. Any other list, or an array with an axis more, is several."""
    n_axes = 3 if in_time else 2
    if isinstance(patterns, list | tuple):
        is_row = patterns and isinstance(patterns[0], list | tuple | np.ndarray)
        return [patterns] if is_row and np.ndim(patterns[0]) == n_axes - 1 else list(patterns)
    is_stack = getattr(patterns, "ndim", 0) == n_axes + 1 and hasattr(patterns, "dtype")
    return list(patterns) if is_stack else [patterns]


def of_patterns(
    items: Sequence[Patterns], names: Sequence[str], options: MatchOption
) -> list[Subject]:
    """A subject for each of the `Patterns`. A symmetric matrix is taken at their word."""
    return [
        _subject(name, patterns, open_conditions(patterns.conditions, options), options).noting(
            [DISTANCES]
            if is_distances(patterns.data) and FROM_DISTANCES not in patterns.provenance
            else []
        )
        for name, patterns in zip(names, items, strict=True)
    ]


def of_tables(
    items: Sequence[Any], names: Sequence[str], options: ActivationOptions
) -> list[Subject]:
    """DataFrames that hold their own conditions, beside the features or the names of files."""
    subjects = []
    for name, item in zip(names, items, strict=True):
        is_indexed = any(key and key not in item.columns for key in item.index.names)
        table = open_conditions(item.reset_index() if is_indexed else item, options)
        subjects += of_table(table, options, name=name)
        if "features" in subjects[-1].provenance and is_distances(subjects[-1].load().data):
            raise InputError(DISTANCES)
    return subjects


def of_arrays(items: Sequence[Any], names: Sequence[str], options: MemoryOptions) -> list[Subject]:
    """A subject for each array, tensor or DataFrame, with their rows of the conditions."""
    for kind, converter in _CONVERTERS.items():
        if any(hasattr(item, kind) and not isinstance(item, pd.DataFrame) for item in items):
            raise InputError(f"Make `Patterns` of these first, with {converter}.")
    tables = options.tables()
    if isinstance(tables, pd.DataFrame) and SUBJECT in tables and not options.subject_names:
        rows = rows_by_subject(tables)  # Arrays go with its subjects in turn, or one with them all.
        tables = [tables.iloc[numbers] for numbers in rows.values()] if items[1:] else [tables]
        names = list(rows)[: len(items)] if len(items) == len(tables) else names
    subjects: list[Subject] = []
    for name, item, table in zip(names, items, own_tables(names, tables), strict=True):
        features: Any = item.columns if isinstance(item, pd.DataFrame) else None
        if features is not None and options.match_rows:
            item = _without_index(item, options.match_rows)
        with errors_in(f"Subject {name}" if len(items) > 1 else ""):
            patterns = Patterns(item, table, features=features, subject=name, times=options.times)
            if is_distances(patterns.data):
                raise InputError(DISTANCES)
            if not (options.features or subjects):
                _check_columns(patterns)
            subjects.append(_subject(name, patterns, patterns.conditions, options))
    return subjects


def mistaken_for_subjects(patterns: Any, options: MemoryOptions) -> list[str]:
    """Refuse observations × features × times without its times, or warn if it fits either way."""
    shape = tuple(getattr(patterns, "shape", ()))
    if options.times is not None or len(shape) != 3:
        return []
    if not isinstance(table := options.tables(), pd.DataFrame) or shape[0] != len(table):
        return []
    line = (
        f"The patterns have shape {shape}, which is read as subjects × observations × features. "
        f"If it is observations × features × times, give {named('times', 'START:STEP')}"
    )
    if shape[1] != len(table):
        raise InputError(f"{line}.")
    return [f"{line}; if not, give a list of the subjects."]


def _subject(name: str, patterns: Patterns, table: pd.DataFrame, options: MatchOption) -> Subject:
    about = patterns.provenance | {"simulated": patterns.simulated}
    about |= {"independent": patterns.independent}
    if patterns.times is not None:
        about[OVER_TIME] = True
    subject = Subject(name, "", table, lambda: patterns, provenance=about)
    return subject if MATCHED in about else matched(subject, options)


def _without_index(frame: pd.DataFrame, how: str) -> Any:
    """The values in the order that `match_rows` gives the conditions. An index of names stays."""
    if how != INDEX:
        return frame.to_numpy()
    return frame.sort_index().to_numpy() if pd.api.types.is_numeric_dtype(frame.index) else frame


def _check_columns(patterns: Patterns) -> None:
    """All of a DataFrame's columns are features, so refuse any that may not be activity."""
    if isinstance(names := patterns.features, tuple) and not all(map(str.isdecimal, names)):
        if len(shared := patterns.conditions.columns.intersection([*names])):
            raise InputError(
                f"Both the patterns and the conditions have the columns {listed(shared)}. "
                f"Drop them, or give {named('features')} '*' to take all."
            )
        check_activity(names, patterns.data, np.zeros(len(patterns.data), int), "Drop them")
