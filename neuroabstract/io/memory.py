"""From arrays, DataFrames and `Patterns` to subjects."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from neuroabstract.core.design import SUBJECT
from neuroabstract.core.errors import InputError, errors_in, listed, named
from neuroabstract.core.patterns import OVER_TIME, STACKED, Patterns, Subject
from neuroabstract.io.conditions import open_conditions, rows_by_subject
from neuroabstract.io.distances import FROM_DISTANCES
from neuroabstract.io.doubts import DISTANCES, is_distances
from neuroabstract.io.features import unlike_activity
from neuroabstract.io.names import conditions_of
from neuroabstract.io.options import InputOptions
from neuroabstract.io.readers.activations import activations
from neuroabstract.io.readers.listed import file_column, listed_files

_CONVERTERS = {
    "measurements": "from_rsatoolbox",
    "dissimilarities": "from_rsatoolbox",
    "affine": "from_nilearn",
    "mesh": "from_nilearn",
    "ch_names": "from_mne",
}


def each_subject(patterns: Any, *, in_time: bool) -> list[Any]:
    """A list of rows is one subject. Any other list, or an array with an axis more, is several."""
    n_axes = 3 if in_time else 2
    if isinstance(patterns, list | tuple):
        is_row = patterns and isinstance(patterns[0], list | tuple | np.ndarray)
        return [patterns] if is_row and np.ndim(patterns[0]) == n_axes - 1 else list(patterns)
    is_stack = getattr(patterns, "ndim", 0) == n_axes + 1 and hasattr(patterns, "dtype")
    return list(patterns) if is_stack else [patterns]


def in_memory(given: Mapping[Any, Any], conditions: Any, options: InputOptions) -> list[Subject]:
    """`conditions` is None, a table, or a list or dict of tables. They have been opened."""
    has_names = isinstance(options.patterns, Mapping)
    names = [str(key) if has_names else f"{key + 1:02}" for key in given]
    items = list(given.values())
    for kind, converter in _CONVERTERS.items():
        if any(hasattr(item, kind) and not isinstance(item, pd.DataFrame) for item in items):
            raise InputError(f"Make `Patterns` of these first, with {converter}.")
    if all(isinstance(item, Patterns) for item in items):
        if conditions is not None:
            raise InputError("`Patterns` hold their own conditions. Leave out `conditions`.")
        if not has_names:
            names = [item.subject or name for item, name in zip(items, names, strict=True)]
        return [_of_patterns(*pair, options) for pair in zip(names, items, strict=True)]
    if conditions is None:
        return _from_tables(names, items, options)
    if isinstance(conditions, Mapping):
        tables = [conditions_of(name, conditions) for name in names]
    elif isinstance(conditions, list):
        tables = conditions
    elif SUBJECT not in conditions.columns or (len(items) == 1 and not has_names):
        tables = [conditions] * len(items)
    elif has_names:
        tables = [conditions_of(name, conditions) for name in names]
    else:
        rows = rows_by_subject(conditions)
        names, tables = list(rows), [conditions.iloc[numbers] for numbers in rows.values()]
    cautions = _mistaken_for_subjects(options, tables, conditions)
    if len(tables) != len(items):
        raise InputError(
            f"There are patterns for {len(items)} subjects and conditions for {len(tables)}. "
            "Give both for each."
        )
    subjects: list[Subject] = []
    for name, item, table in zip(names, items, tables, strict=True):
        with errors_in(f"Subject {name}" if len(items) > 1 else ""):
            patterns = Patterns(item, table, subject=name, times=options.times)
            if is_distances(patterns.data):
                raise InputError(DISTANCES)
        doubts = [] if options.features or subjects else _odd_columns(patterns)
        subjects.append(_subject(name, patterns, patterns.conditions).noting(cautions + doubts))
    is_alone = len(items) == 1 and isinstance(conditions, pd.DataFrame) and not has_names
    if is_alone and SUBJECT not in options.factors:
        subjects = [_stacked(subjects[0])]
    return subjects


def _stacked(subject: Subject) -> Subject:
    """Mark patterns that may hold everyone's rows."""
    return replace(subject, provenance=subject.provenance | {STACKED: True})


def _subject(name: str, patterns: Patterns, conditions: pd.DataFrame) -> Subject:
    provenance = patterns.provenance | {
        key: getattr(patterns, key) for key in ("simulated", "independent")
    }
    if patterns.times is not None:
        provenance[OVER_TIME] = True
    return Subject(name, "", conditions, lambda: patterns, provenance=provenance)


def _of_patterns(name: str, patterns: Patterns, options: InputOptions) -> Subject:
    table = open_conditions(patterns.conditions, options)
    subject = _subject(name, patterns, table)
    if is_distances(patterns.data) and FROM_DISTANCES not in patterns.provenance:
        subject = subject.noting([DISTANCES])
    if SUBJECT not in table or SUBJECT in options.factors or table[SUBJECT].nunique() < 2:
        return subject
    # Among a model's inputs, `subject` is more likely that of a sentence.
    return subject if patterns.independent and not options.subject_column else _stacked(subject)


def _from_tables(names: list[str], items: list[Any], options: InputOptions) -> list[Subject]:
    """DataFrames that hold their own conditions, beside the features or the names of files."""
    if not all(isinstance(item, pd.DataFrame) for item in items):
        raise InputError("Give `conditions` as a DataFrame with a row per observation.")
    subjects = []
    for name, item in zip(names, items, strict=True):
        is_indexed = any(key and key not in item.columns for key in item.index.names)
        table = open_conditions(item.reset_index() if is_indexed else item, options)
        if column := file_column(table):
            subjects += listed_files(table.reset_index(drop=True), column, None, options)
        else:
            labelled = table if SUBJECT in table.columns else table.assign(**{SUBJECT: name})
            subjects += activations(labelled, options)
            if is_distances(subjects[-1].load().data):
                raise InputError(DISTANCES)
    return subjects


def _mistaken_for_subjects(
    options: InputOptions, tables: list[pd.DataFrame], conditions: Any
) -> list[str]:
    """Observations × features × times, given without its times."""
    shape = tuple(getattr(options.patterns, "shape", ()))
    if options.times is not None or len(shape) != 3 or not isinstance(conditions, pd.DataFrame):
        return []
    if shape[0] != len(conditions):
        return []
    line = (
        f"The patterns have shape {shape}, which is read as subjects × observations × features. "
        f"If it is observations × features × times, give {named('times', 'START:STEP')}"
    )
    if shape[1] != len(tables[0]) or shape[0] != len(tables):
        raise InputError(f"{line}.")
    return [f"{line}; if not, give a list of the subjects."]


def _odd_columns(patterns: Patterns) -> list[str]:
    """The user chose the columns of a DataFrame, so they stay."""
    if not isinstance(names := patterns.features, tuple) or all(map(str.isdecimal, names)):
        return []
    odd = unlike_activity(names, patterns.data, np.zeros(len(patterns.data), int))
    for column, name in enumerate(names):
        if name in patterns.conditions.columns:
            odd[column] |= patterns.data[:, column].tolist() == patterns.conditions[name].tolist()
    if not odd.any():
        return []
    return [
        f"Columns that do not look like activity were taken as features: "
        f"{listed(compress(names, odd))}. Choose with {named('features')}."
    ]
