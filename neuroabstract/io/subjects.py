"""From whatever the user gave as patterns and conditions to a list of subjects."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from neuroabstract.core.arrays import Ints
from neuroabstract.core.declared import declarations, takes
from neuroabstract.core.design import SUBJECT, Design, in_natural_order
from neuroabstract.core.errors import InputError, errors_in
from neuroabstract.core.options.inputs import path_of
from neuroabstract.core.patterns import MATCHED, OVER_TIME, Patterns, Subject
from neuroabstract.io import distances
from neuroabstract.io.conditions import completed, rows_by_subject
from neuroabstract.io.doubts import check_distinct, check_not_pooled, checked_when_read
from neuroabstract.io.features import with_features
from neuroabstract.io.inputs import open_inputs
from neuroabstract.io.memory import each_subject, open_memory
from neuroabstract.io.options import InputOptions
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
        for subject in sorted(as_subjects(options), key=lambda subject: subject.place)
    ]


def as_subjects(options: InputOptions) -> list[Subject]:
    """Accept paths, arrays or `Patterns`: one, a list, or a dict by subject.

    Returns
    -------
    list of Subject
        In the natural order of their names, so that the order of the inputs changes no draw.
    """
    found = _found(options)
    if any(distances.FROM_DISTANCES in subject.provenance for subject in found):
        distances.check_options(options)
    found = [replace(s, table_origin=path_of(options.conditions) or s.origin) for s in found]
    found = [part for subject in found for part in _apart(subject, options)]
    check_distinct(found)
    if len(found) == 1 and not (options.subject_column or _is_one(found[0])):
        check_not_pooled(found[0], options)
    if isinstance(options.conditions, Design):
        found = [replace(subject, factors=options.conditions.factors) for subject in found]
    with errors_in(found[0].table_origin):
        added = completed({subject.name: subject.conditions for subject in found}, options)
    subjects = []
    for place, subject in enumerate(checked_when_read(found)):
        made = added[subject.name]
        subject = subject.then(partial(replace, conditions=made.table))
        subject = replace(subject, conditions=made.table, place=place)
        if options.features:
            subject = subject.then(partial(with_features, wanted=options.features))
        subjects.append(subject.noting(made.warnings, made.left_out))
    return in_windows(sorted(subjects, key=lambda s: in_natural_order(s.name)), options)


def _found(options: InputOptions) -> list[Subject]:
    if isinstance(options.patterns, Mapping):
        items = list(options.patterns.values())
        options = replace(options, subject_names=list(options.patterns))
    else:
        items = each_subject(options.patterns, in_time=options.times is not None)
    if not items:
        raise InputError("There are no patterns. Give at least one subject.")
    if all(map(path_of, items)):
        return open_inputs(list(map(Path, items)), options)
    return open_memory(items, options)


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
