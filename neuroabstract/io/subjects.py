"""From the inputs to the subjects of an analysis: one each, in order, with finished conditions."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

from neuroabstract.core.arrays import Ints
from neuroabstract.core.declared import declarations, takes
from neuroabstract.core.design import SUBJECT, Design, in_natural_order
from neuroabstract.core.errors import InputError, errors_in, named
from neuroabstract.core.options.inputs import ConditionOptions, path_of
from neuroabstract.core.patterns import (
    GAPS,
    MATCHED,
    OVER_TIME,
    SENSORS,
    TIME_UNIT,
    Patterns,
    Subject,
)
from neuroabstract.io import distances
from neuroabstract.io.conditions import completed, rows_by_subject
from neuroabstract.io.features import with_features
from neuroabstract.io.inputs import InputOptions, open_inputs
from neuroabstract.io.names import bare_subject
from neuroabstract.io.tables import loose
from neuroabstract.io.windows import in_windows

_LIKE_SUBJECTS = (
    r"[ps]?id|pp[nt]?|(animal|monkey|mouse|rat|patient|person|volunteer)(_?(id|name|code|label))?"
    r"|(sub|subj|subject|participant)_?(name|code|label|idx|index)"
)
_CARRIED = (
    "warnings",
    "left_out_of_input",
    "features",
    OVER_TIME,
    SENSORS,
    TIME_UNIT,
    GAPS,
    distances.FROM_DISTANCES,
)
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
    found = open_inputs(options)
    if any(distances.FROM_DISTANCES in subject.provenance for subject in found):
        distances.check_options(options)
    found = [replace(s, table_origin=path_of(options.conditions) or s.origin) for s in found]
    found = [part for subject in found for part in _apart(subject, options)]
    _check_distinct(found)
    if isinstance(options.conditions, Design):
        found = [replace(subject, factors=options.conditions.factors) for subject in found]
    with errors_in(found[0].table_origin):
        if len(found) == 1 and not (options.subject_column or _is_one(found[0])):
            _check_not_pooled(found[0].conditions, options)
        found = completed(found, options)
    subjects = []
    owners: dict[bytes, Subject] = {}
    for place, subject in enumerate(found):
        subject = replace(subject, place=place).then(partial(_finished, subject, owners))
        if options.features:
            subject = subject.then(partial(with_features, wanted=options.features))
        subjects.append(subject)
    return in_windows(sorted(subjects, key=lambda s: in_natural_order(s.name)), options)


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


def _check_distinct(subjects: Sequence[Subject]) -> None:
    """Refuse two subjects whose names differ only as `sub-01` and `1` do."""
    seen: dict[str, Subject] = {}
    for subject in subjects:
        key = re.sub(r"(?<![\d.])0+(?=\d)", "", bare_subject(subject.name))
        first = seen.setdefault(key.casefold() if subject.origin else key, subject)
        if first is not subject:
            ours, theirs = (f"{s.name} in {s.origin or 'memory'}" for s in (first, subject))
            raise InputError(
                f"{ours} and {theirs} are the same subject. Give one input for each subject, under "
                "one name. A table of files can list several runs."
            )


def _check_not_pooled(table: pd.DataFrame, options: ConditionOptions) -> None:
    """Refuse a column such as `animal` whose every value has all the levels of the factors."""
    factors = table.filter([*options.factors])
    taken = [*options.factors, *options.select, *options.source_columns]
    for name in [c for c in table if c not in taken and re.fullmatch(_LIKE_SUBJECTS, loose(c))]:
        levels = factors.groupby(table[name].to_numpy()).nunique()
        if not levels[1:].empty and (levels == factors.nunique()).all(axis=None):
            raise InputError(
                f"The rows of {len(levels)} values of '{name}' would be pooled as one subject. If "
                f"those are subjects, give {named('subject_column', name)}. If not, rename it."
            )


def _finished(subject: Subject, owners: dict[bytes, Subject], patterns: Patterns) -> Patterns:
    """Add a subject's conditions to their patterns, unless those are distances or another's.

    `owners` holds who was read before, by a digest of some 200,000 of their values.
    """
    is_warned = distances.DISTANCES in subject.provenance.get("warnings", ())
    if not is_warned and distances.is_distances(patterns):
        raise InputError(distances.DISTANCES)
    if subject.origin:
        rows = np.nan_to_num(patterns.data[:: 1 + patterns.data.size // 200_000])
        first = owners.setdefault(hashlib.sha1(rows.tobytes()).digest(), subject)
        if first is not subject and rows.min() < rows.max():
            raise InputError(
                f"Subject {subject.name} has the same patterns as subject {first.name} in "
                f"{first.origin}, and would count twice. Remove the copy."
            )
    return replace(patterns, conditions=subject.conditions)
