"""From arrays, DataFrames and `Patterns` to subjects."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from neuroabstract.core.errors import InputError, errors_in, listed, named
from neuroabstract.core.options.inputs import ArrayOptions, TableOptions
from neuroabstract.core.patterns import MATCHED, OVER_TIME, Patterns, Subject
from neuroabstract.io.conditions import is_table, open_conditions, own_tables
from neuroabstract.io.distances import FROM_DISTANCES
from neuroabstract.io.doubts import DISTANCES, is_distances
from neuroabstract.io.features import check_activity
from neuroabstract.io.matching import INDEX, matched
from neuroabstract.io.options import InputOptions
from neuroabstract.io.readers.activations import ActivationOptions, of_table

_CONVERTERS = {
    "from_rsatoolbox": ("measurements", "dissimilarities"),
    "from_nilearn": ("affine", "mesh"),
    "from_mne": ("ch_names",),
}
"""The attributes by which other libraries' objects are known."""


def each_subject(patterns: Any, *, in_time: bool) -> list[Any]:
    """A list of rows is one subject. Any other list, or an array with an axis more, is several."""
    n_axes = 3 if in_time else 2
    if isinstance(patterns, list | tuple):
        is_row = patterns and isinstance(patterns[0], list | tuple | np.ndarray)
        return [patterns] if is_row and np.ndim(patterns[0]) == n_axes - 1 else list(patterns)
    is_stack = getattr(patterns, "ndim", 0) == n_axes + 1 and hasattr(patterns, "dtype")
    return list(patterns) if is_stack else [patterns]


def open_memory(items: Sequence[Any], options: InputOptions) -> list[Subject]:
    """The subjects of `Patterns`, of DataFrames with their own conditions, or of arrays."""
    names = [f"{number + 1:02}" for number in range(len(items))]
    if all(isinstance(item, Patterns) for item in items):
        if options.conditions is not None:
            raise InputError(f"`Patterns` have their conditions. Leave out {named('conditions')}.")
        own = options.for_reader(TableOptions, "`Patterns`")
        found = [item.subject or name for item, name in zip(items, names, strict=True)]
        return [_of_patterns(*each, own) for each in zip(items, own.names_for(found), strict=True)]
    if options.conditions is None and all(isinstance(item, pd.DataFrame) for item in items):
        of_tables = options.for_reader(ActivationOptions, "a table with its own conditions")
        frames = zip(map(_with_index, items), options.names_for(names), strict=True)
        return [s for frame, name in frames for s in of_table(frame, of_tables, name)]
    for converter, signs in _CONVERTERS.items():
        if not isinstance(items[0], pd.DataFrame) and any(hasattr(items[0], s) for s in signs):
            raise InputError(f"Make `Patterns` of these first, with {converter}.")
    own = options.for_reader(ArrayOptions, "arrays in memory")
    cautions = _mistaken_for_subjects(options.patterns, own)
    subjects: list[Subject] = []
    for item, (name, table) in zip(items, own_tables(names, own), strict=True):
        with errors_in(f"Subject {name}" if len(items) > 1 else ""):
            patterns = _of_array(item, table, own)
            if not (own.features or subjects):
                _check_columns(patterns)
            subjects.append(_subject(name, patterns, patterns.conditions, own).noting(cautions))
    return subjects


def _of_patterns(patterns: Patterns, name: str, options: TableOptions) -> Subject:
    """A symmetric matrix is taken at the word of its `Patterns`, with a warning."""
    subject = _subject(name, patterns, open_conditions(patterns.conditions, options), options)
    in_doubt = is_distances(patterns.data) and FROM_DISTANCES not in patterns.provenance
    return subject.noting([DISTANCES] if in_doubt else [])


def _with_index(frame: pd.DataFrame) -> pd.DataFrame:
    """An index with names holds conditions."""
    is_named = any(name and name not in frame.columns for name in frame.index.names)
    return frame.reset_index() if is_named else frame


def _of_array(item: Any, table: pd.DataFrame, options: ArrayOptions) -> Patterns:
    """`match_rows` overrules the index of a DataFrame, unless it asks for an index of names."""
    features: Any = item.columns if isinstance(item, pd.DataFrame) else None
    if features is not None and options.match_rows:
        if options.match_rows != INDEX:
            item = item.to_numpy()
        elif pd.api.types.is_numeric_dtype(item.index):
            item = item.sort_index().to_numpy()
    return Patterns(item, table, features=features, times=options.times)


def _mistaken_for_subjects(patterns: Any, options: ArrayOptions) -> list[str]:
    """Refuse observations × features × times without its times, or warn if it fits either way."""
    shape, given = tuple(getattr(patterns, "shape", ())), options.conditions
    if options.times or len(shape) != 3 or not is_table(given):
        return []
    n_rows = len(open_conditions(given, options))
    line = (
        f"The patterns have shape {shape}, which is read as subjects × observations × features. "
        f"If it is observations × features × times, give {named('times', 'START:STEP')}"
    )
    if shape[0] == n_rows != shape[1]:
        raise InputError(f"{line}.")
    return [f"{line}; if not, give a list of the subjects."] if shape[0] == n_rows else []


def _subject(name: str, patterns: Patterns, table: pd.DataFrame, options: TableOptions) -> Subject:
    about = patterns.provenance | ({} if patterns.times is None else {OVER_TIME: True})
    about |= {"simulated": patterns.simulated, "independent": patterns.independent}
    subject = Subject(name, "", table, lambda: patterns, provenance=about)
    return subject if MATCHED in about else matched(subject, options)


def _check_columns(patterns: Patterns) -> None:
    """All of a DataFrame's columns are features, so refuse any that may not be activity."""
    if isinstance(names := patterns.features, tuple) and not all(map(str.isdecimal, names)):
        if len(shared := patterns.conditions.columns.intersection([*names])):
            raise InputError(
                f"Both the patterns and the conditions have the columns {listed(shared)}. "
                f"Drop them, or give {named('features')} '*' to take all."
            )
        check_activity(names, patterns.data, np.zeros(len(patterns.data), int), "Drop them")
