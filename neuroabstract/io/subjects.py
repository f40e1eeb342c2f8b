"""From whatever the user gave as patterns and conditions to a list of subjects."""

import os
from collections.abc import Mapping
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import pandas as pd

from neuroabstract.core.arrays import Ints
from neuroabstract.core.declared import declarations, takes
from neuroabstract.core.design import SUBJECT, Design, in_natural_order
from neuroabstract.core.errors import InputError, errors_in
from neuroabstract.core.patterns import MATCHED, OVER_TIME, Patterns, Subject
from neuroabstract.io import distances, memory
from neuroabstract.io.conditions import as_table as as_table
from neuroabstract.io.conditions import completed, rows_by_subject
from neuroabstract.io.doubts import check_distinct, check_not_pooled, checked_when_read
from neuroabstract.io.features import with_features
from neuroabstract.io.inputs import open_inputs
from neuroabstract.io.options import InputOptions
from neuroabstract.io.readers.activations import ActivationOptions
from neuroabstract.io.windows import in_windows

_CARRIED = ("warnings", "left_out_of_input", "features", OVER_TIME)
_TO_READ = {
    "inputs" if name == "patterns" else name: declared
    for name, declared in declarations(InputOptions).items()
    if name != "select"
}


def _options(inputs: Any, conditions: Any = None, **given: Any) -> InputOptions:
    return InputOptions(inputs, conditions, **given)


@takes(_options, offered=_TO_READ)
def read_patterns(options: InputOptions) -> list[Patterns]:
    """Read every subject's patterns into memory.

    A measure that is given the same paths holds only one subject at a time. `factors` is needed
    only if an activation table has factors that are numbers.

    Returns
    -------
    list of Patterns
        One for each subject, in the order given.

    Examples
    --------
    >>> np.save("sub-01.npy", np.eye(2))
    >>> na.read_patterns("sub-01.npy", pd.DataFrame({"hand": ["left", "right"]}))[0].subject
    '01'
    """
    return [
        replace(
            subject.load(),
            subject=subject.name,
            simulated=bool(subject.provenance.get("simulated")),
            provenance={k: v for k, v in subject.provenance.items() if k in _CARRIED}
            | {MATCHED: True},
        )
        for subject in as_subjects(options, as_given=True)
    ]


def as_subjects(options: InputOptions, *, as_given: bool = False) -> list[Subject]:
    """Accept paths, arrays or `Patterns`: one, a list, or a dict by subject.

    Shuffles are drawn by a subject's position. So subjects are put in the order of their paths, or
    of their names, and the order in which they were given changes no result.
    """
    found = [replace(s, table_origin=options.table_origin or s.origin) for s in _found(options)]
    if any(distances.FROM_DISTANCES in subject.provenance for subject in found):
        distances.check_options(options)
    subjects = [part for subject in found for part in _apart(subject, options)]
    check_distinct(subjects)
    if len(subjects) == 1 and not (options.subject_column or _is_one(subjects[0])):
        check_not_pooled(subjects[0], options)
    subjects = [replace(subject, place=place) for place, subject in enumerate(subjects)]
    if isinstance(options.conditions, Design):
        subjects = [replace(subject, factors=options.conditions.factors) for subject in subjects]
    subjects = checked_when_read(subjects if as_given else sorted(subjects, key=_place))
    if options.features:
        subjects = [s.then(partial(with_features, wanted=options.features)) for s in subjects]
    with errors_in(subjects[0].table_origin):
        added = completed({subject.name: subject.conditions for subject in subjects}, options)
    subjects = [
        _with_conditions(subject, made.table).noting(made.warnings, made.left_out)
        for subject, made in zip(subjects, added.values(), strict=True)
    ]
    return in_windows(subjects, options)


def _place(subject: Subject) -> tuple[Path, str]:
    """Files and tables as `sorted` gives them, and data in memory as people count."""
    if subject.origin:
        return Path(os.path.normpath(Path(subject.origin).absolute())), subject.name
    return Path(), in_natural_order(subject.name)


def _found(options: InputOptions) -> list[Subject]:
    if isinstance(options.patterns, Mapping):
        items = list(options.patterns.values())
        options = replace(options, subject_names=list(options.patterns))
    else:
        items = memory.each_subject(options.patterns, in_time=options.times is not None)
    if not items:
        raise InputError("There are no patterns. Give at least one subject.")
    if all(isinstance(item, str | os.PathLike) for item in items):
        return open_inputs(list(map(Path, items)), options)
    names = [f"{number + 1:02}" for number in range(len(items))]
    if all(isinstance(item, Patterns) for item in items):
        names = [item.subject or name for item, name in zip(items, names, strict=True)]
        of_patterns = options.for_reader(memory.PatternsOptions, "`Patterns`")
        return memory.of_patterns(items, options.names_for(names), of_patterns)
    if options.conditions is None and all(isinstance(item, pd.DataFrame) for item in items):
        of_tables = options.for_reader(ActivationOptions, "a table with its own conditions")
        return memory.of_tables(items, options.names_for(names), of_tables)
    own = options.for_reader(memory.MemoryOptions, "arrays in memory")
    cautions = memory.mistaken_for_subjects(options.patterns, own)
    return [s.noting(cautions) for s in memory.of_arrays(items, options.names_for(names), own)]


def _is_one(subject: Subject) -> bool:
    """A store or a model is one subject. A `subject` among its conditions may be a sentence's."""
    return bool(subject.factors or subject.provenance.get("independent"))


def _apart(whole: Subject, options: InputOptions) -> list[Subject]:
    """Divide patterns whose conditions name several subjects."""
    table = whole.conditions
    may_hold_several = options.subject_column or not (_is_one(whole) or SUBJECT in options.factors)
    if not (may_hold_several and SUBJECT in table.columns and table[SUBJECT].nunique() > 1):
        return [whole]
    load = cache(whole.load)

    def part(rows: Ints) -> Patterns:
        return replace(load(), data=load().data[rows], conditions=table.iloc[rows])

    with errors_in(whole.table_origin):
        return [
            replace(whole, name=name, conditions=table.iloc[rows], load=partial(part, rows))
            for name, rows in rows_by_subject(table).items()
        ]


def _with_conditions(subject: Subject, table: pd.DataFrame) -> Subject:
    changed = subject.then(lambda patterns: replace(patterns, conditions=table))
    return replace(changed, conditions=table)
