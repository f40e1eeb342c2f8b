"""Refusing subjects that can be read, but may be something else than they are given as."""

import hashlib
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from neuroabstract.core.arrays import Floats
from neuroabstract.core.errors import InputError, errors_in, listed, named
from neuroabstract.core.options.inputs import ConditionOptions
from neuroabstract.core.patterns import Patterns, Subject
from neuroabstract.io.distances import FROM_DISTANCES
from neuroabstract.io.names import bare_subject, bids_subject, stem
from neuroabstract.io.tables import loose

_LIKE_SUBJECTS = (
    r"[ps]?id|pp[nt]?|(animal|monkey|mouse|rat|patient|person|volunteer)(_?(id|name|code|label))?"
    r"|(sub|subj|subject|participant)_?(name|code|label|idx|index)"
)

_HASHED = 200_000
"""Values of a subject that tell a copy, taken as whole rows."""

DISTANCES = (
    "The patterns are a symmetric matrix, as distances or correlations are. Give observations × "
    "features; squared Euclidean distances go through from_rsatoolbox, as RDMs."
)


def check_distinct(subjects: Sequence[Subject]) -> None:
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


def check_not_parts(subjects: Sequence[Subject]) -> None:
    """Refuse subjects, named after their files, who seem to be the runs or models of one."""
    paths = [(subject, Path(subject.origin)) for subject in subjects]
    by_path = [s for s, path in paths if s.name in (s.origin, str(path.parent.resolve()))]
    by_part = [s for s, path in paths if s.name in (stem(path), *path.parts)]
    labels = {bids_subject(Path(s.origin)) for s in by_part}
    of_one = by_part if len(labels) == 1 and None not in labels else []
    runs = [s for s in by_part if re.fullmatch(r"(run|model|glm)[-_]?\d+", s.name, re.IGNORECASE)]
    for group in (by_path, of_one, runs):
        if len({s.origin for s in group}) > 1:
            raise InputError(
                f"Each of these would count as a subject: {listed((s.origin for s in group), 3)}. "
                "If some are one subject's, give only one, or list the runs in a table of files. "
                f"If not, name each with {named('subject_names')}."
            )


def check_not_pooled(subject: Subject, options: ConditionOptions) -> None:
    """Refuse a column such as `animal` whose every value has all the levels of the factors."""
    table = subject.conditions
    factors = [name for name in options.factors if name in table.columns]
    taken = [*factors, *options.select, *options.source_columns]
    for name in table.columns if factors else ():
        if name in taken or not re.fullmatch(_LIKE_SUBJECTS, loose(name)):
            continue
        levels = table.groupby(name, observed=True)[factors].nunique()
        if len(levels) > 1 and (levels == table[factors].nunique()).all(axis=None):
            with errors_in(subject.table_origin):
                raise InputError(
                    f"The rows of {len(levels)} values of '{name}' would be pooled as one subject. "
                    f"If those are subjects, give {named('subject_column', name)}. If not, rename "
                    "that column."
                )


def checked_when_read(subjects: Sequence[Subject]) -> list[Subject]:
    """Refuse, when it is read, a matrix of distances or a copy of another subject's file."""
    owners: dict[bytes, Subject] = {}

    def checked(subject: Subject, patterns: Patterns) -> Patterns:
        data, about = patterns.data, subject.provenance
        is_known = FROM_DISTANCES in about or DISTANCES in about.get("warnings", ())
        if not is_known and is_distances(data):
            raise InputError(DISTANCES)
        if not subject.origin:
            return patterns
        rows = np.nan_to_num(data[:: 1 + data.size // _HASHED])
        first = owners.setdefault(hashlib.sha1(rows.tobytes()).digest(), subject)
        if first is not subject and rows.min() < rows.max():
            raise InputError(
                f"Subject {subject.name} has the same patterns as subject {first.name} in "
                f"{first.origin}, and would count twice. Remove the copy."
            )
        return patterns

    return [s.then(partial(checked, s)) for s in subjects]


def is_distances(data: Floats) -> bool:
    """Whether a matrix is symmetric, or half of one, and not as plain as a one-hot code."""
    if data.shape != (len(data), len(data)) or len(data) < 3:
        return False
    values = np.nan_to_num(data, posinf=0)
    close = 1e-6 * np.abs(values).max()
    is_half = not (np.triu(values).any() and np.tril(values).any())
    if not is_half and np.abs(values - values.T).max() > close:
        return False
    n_distinct = len(np.unique((values + values.T)[np.triu_indices(len(values), 1)]))
    is_hollow = not is_half and np.abs(values.diagonal()).max() <= close
    return n_distinct > (1 if is_hollow else len(values))
