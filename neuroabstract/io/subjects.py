"""From whatever the user gave as patterns and conditions to a list of subjects."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import pandas as pd

from neuroabstract.core.arrays import Ints
from neuroabstract.core.design import SUBJECT, Design, in_natural_order
from neuroabstract.core.errors import InputError, errors_in
from neuroabstract.core.options import PathLike
from neuroabstract.core.patterns import MATCHED, OVER_TIME, STACKED, Patterns, Subject
from neuroabstract.io import distances
from neuroabstract.io.conditions import as_table as as_table
from neuroabstract.io.conditions import completed, open_conditions, rows_by_subject
from neuroabstract.io.doubts import check_distinct, doubted, pooled_subjects
from neuroabstract.io.features import with_features
from neuroabstract.io.inputs import open_inputs
from neuroabstract.io.matching import matched
from neuroabstract.io.memory import each_subject, in_memory
from neuroabstract.io.options import InputOptions
from neuroabstract.io.windows import in_windows

_CARRIED = ("warnings", "left_out_of_input", "features", OVER_TIME)


def read_patterns(
    inputs: PathLike | Sequence[PathLike],
    conditions: PathLike | pd.DataFrame | None = None,
    *,
    factors: Sequence[str] | None = None,
    template: PathLike | None = None,
    features: Sequence[str] | None = None,
    split: str | Sequence[str] | None = None,
    lookup: Any = None,
    run_column: str | None = None,
    subject_column: str | None = None,
    times: Any = None,
    window: Any = None,
    sliding: Any = None,
) -> list[Patterns]:
    """Read every subject's patterns into memory, in the order given.

    The arguments are those of `parallelism`, which given the same paths holds only one subject at
    a time. `factors` is needed only if an activation table has factors that are numbers.

    Examples
    --------
    >>> np.save("sub-01.npy", np.eye(2))
    >>> na.read_patterns("sub-01.npy", pd.DataFrame({"hand": ["left", "right"]}))[0].subject
    '01'
    """
    options = InputOptions(
        inputs,
        conditions,
        factors=factors or (),
        template=template,
        features=features or (),
        split=split or (),
        lookup=lookup,
        run_column=run_column,
        subject_column=subject_column,
        times=times,
        window=window,
        sliding=sliding,
    )
    return [
        replace(
            subject.load(),
            subject=subject.name,
            simulated=bool(subject.provenance.get("simulated")),
            provenance={
                key: subject.provenance[key] for key in _CARRIED if key in subject.provenance
            }
            | {MATCHED: True},
        )
        for subject in as_subjects(options, as_given=True)
    ]


def as_subjects(options: InputOptions, *, as_given: bool = False) -> list[Subject]:
    """Accept paths, arrays or `Patterns`: one, a list, or a dict by subject.

    Shuffles are drawn by a subject's position. So subjects are put in the order of their paths, or
    of their names, and the order in which they were given changes no result.
    """
    source = str(options.conditions) if isinstance(options.conditions, str | os.PathLike) else ""
    subjects = [replace(s, table_origin=source or s.origin) for s in _found(options)]
    if isinstance(options.conditions, Design):
        subjects = [replace(subject, factors=options.conditions.factors) for subject in subjects]
    if any(distances.FROM_DISTANCES in subject.provenance for subject in subjects):
        distances.check_options(options)
    subjects = [part for s in subjects for part in _apart(matched(s, options.factors))]
    check_distinct(subjects)
    subjects = [replace(subject, place=place) for place, subject in enumerate(subjects)]
    if options.times is not None:
        subjects = [replace(s, provenance=s.provenance | {OVER_TIME: True}) for s in subjects]
    if not as_given:
        subjects.sort(key=_place)
    subjects = [s.noting(pooled_subjects(s, options)) for s in doubted(subjects)]
    if options.features:
        subjects = [s.then(partial(with_features, wanted=options.features)) for s in subjects]
    with errors_in(subjects[0].table_origin):
        added = completed({subject.name: subject.conditions for subject in subjects}, options)
    return in_windows(
        [
            _with_conditions(subject, made.table).noting(made.warnings, made.left_out)
            for subject, made in zip(subjects, added.values(), strict=True)
        ],
        options,
    )


def _place(subject: Subject) -> tuple[Path, str]:
    """Files and tables as `sorted` gives them, and data in memory as people count."""
    if subject.origin:
        return Path(os.path.normpath(Path(subject.origin).absolute())), subject.name
    return Path(), in_natural_order(subject.name)


def _found(options: InputOptions) -> list[Subject]:
    patterns, conditions = options.patterns, _opened(options)
    if isinstance(patterns, Mapping):
        given = dict(patterns)
    else:
        given = dict(enumerate(each_subject(patterns, in_time=options.times is not None)))
    if not given:
        raise InputError("There are no patterns. Give at least one subject.")
    if not all(isinstance(item, str | os.PathLike) for item in given.values()):
        if options.template is not None:
            raise InputError("`template` applies to files. Give `Patterns` their `features`.")
        return in_memory(given, conditions, options)
    names = list(map(str, given)) if isinstance(patterns, Mapping) else []
    return open_inputs([Path(item) for item in given.values()], conditions, options, names)


def _opened(options: InputOptions) -> Any:
    """None, a table, or a list or dict of tables."""
    given = options.conditions
    if isinstance(given, list | tuple):
        return [open_conditions(table, options) for table in given]
    whole = (pd.DataFrame, Design, os.PathLike, str)
    if isinstance(given, Mapping) and given and all(isinstance(t, whole) for t in given.values()):
        return {str(name): open_conditions(table, options) for name, table in given.items()}
    return None if given is None else open_conditions(given, options)


def _apart(whole: Subject) -> list[Subject]:
    """Divide patterns that hold the rows of several subjects."""
    if not (whole.provenance.get(STACKED) and SUBJECT in whole.conditions.columns):
        return [whole]
    load = cache(whole.load)

    def part(rows: Ints) -> Patterns:
        return replace(load(), data=load().data[rows], conditions=whole.conditions.iloc[rows])

    with errors_in(whole.table_origin):
        rows = rows_by_subject(whole.conditions)
    return [
        replace(
            whole, name=name, conditions=whole.conditions.iloc[numbers], load=partial(part, numbers)
        )
        for name, numbers in rows.items()
    ]


def _with_conditions(subject: Subject, table: pd.DataFrame) -> Subject:
    changed = subject.then(lambda patterns: replace(patterns, conditions=table))
    return replace(changed, conditions=table)
