"""Files of MNE's epochs. MNE is an extra, and is imported only to open one."""

import re
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neuroabstract.core.arrays import Floats, Ints
from neuroabstract.core.design import RUN, SESSION, SUBJECT, in_natural_order
from neuroabstract.core.errors import InputError, errors_in, joined, listed, named
from neuroabstract.core.options.inputs import TableOptions
from neuroabstract.core.patterns import SAMPLED, Patterns, Subject
from neuroabstract.core.times import at_times, sampling, shared_times
from neuroabstract.io import meeg
from neuroabstract.io.columns import comparable, key_labels, lookup_columns
from neuroabstract.io.conditions import open_conditions, own_tables, rows_by_subject
from neuroabstract.io.files import reading
from neuroabstract.io.matching import matched
from neuroabstract.io.names import bids_subject, file_names, key_names, stem
from neuroabstract.io.readers import Reader, below

_PART = r"_split-(\d+)(?=_epo\.fif)|(?<=epo)-(\d+)(?=\.fif)"
"""What MNE adds to the names of a file's parts, in the styles of BIDS and of Neuromag."""

_KEYS = {
    SESSION: re.compile(r"(?i)[-_](?:ses-|ses(?:sion)?[-_]?(?=\d))([a-z\d]+)"),
    RUN: re.compile(r"(?i)(?:^|[-_])(?:run-|(?:run|block)[-_]?(?=\d))(?!epo\.)([a-z\d]+)"),
}
"""What tells a subject's files apart."""


@dataclass(frozen=True, eq=False)
class _Run:
    """Some epochs of a file, without their data. `table` has a row for each of their `rows`."""

    path: Path
    info: Any
    times: Floats
    in_logs: list[tuple[int, Ints]]
    table: pd.DataFrame
    rows: Ints

    @property
    def keys(self) -> dict[str, str]:
        """The session and the run in the file's name."""
        found = {key: form.search(self.path.name) for key, form in _KEYS.items()}
        return {key: match[1] for key, match in found.items() if match}


def _read(files: Sequence[Path], options: TableOptions) -> list[Subject]:
    files = _first_parts(files)
    by_name, joined_runs = defaultdict(list), defaultdict(list)
    for file, name in zip(files, _names(files, options), strict=True):
        by_name[name].append(_run(file, options))
    named_runs = [(name, sorted(runs, key=_in_order)) for name, runs in by_name.items()]
    logs = []
    if options.conditions is not None:
        once = replace(options, subject_names=options.subject_names and [*by_name])
        firsts = [runs[0].path for _, runs in named_runs]
        logs = own_tables([*by_name], once, firsts)
        each = zip(logs, named_runs, strict=True)
        named_runs = [(name, _with_log(runs, log, options)) for (name, log), (_, runs) in each]
    runs = [(name, _with_keys(run, options)) for name, own in named_runs for run in own]
    by_column = _are_named_by_column(runs, options)
    for name, run in runs:
        with errors_in(run.path):
            parts = rows_by_subject(run.table) if by_column else {name: run.rows}
        for who, rows in parts.items():
            joined_runs[who].append(replace(run, table=run.table.iloc[rows], rows=rows))
    has_runs = any(own[1:] for own in joined_runs.values())
    subjects = [_subject(name, own, has_runs) for name, own in joined_runs.items()]
    if not logs or options.match_rows:
        return subjects
    # Only now do the logs' rows stand beside patterns, which may show that they were reordered.
    logged = [replace(s, conditions=s.conditions.filter([*logs[0][1]])) for s in subjects]
    checked = [matched(subject, options).load for subject in logged]
    return [replace(s, load=load) for s, load in zip(subjects, checked, strict=True)]


def _first_parts(files: Sequence[Path]) -> list[Path]:
    """MNE finds the later parts of a file by itself."""
    parts = {file: re.search(_PART, file.name) for file in files}
    later = [file for file, part in parts.items() if part and (part[2] or int(part[1]) > 1)]
    firsts = [file for file in files if file not in later]
    wholes = set(map(_whole, firsts))
    if alone := [file for file in later if _whole(file) not in wholes]:
        raise InputError(f"{alone[0]} is a later part of a file. Give the first part.")
    return firsts


def _whole(file: Path) -> Path:
    return file.with_name(re.sub(_PART, "", file.name))


def _in_order(run: _Run) -> Any:
    return in_natural_order(run.path.name)


def _names(files: Sequence[Path], options: TableOptions) -> Sequence[str]:
    """The subject of each file. One's files differ in their session and run, and nothing else."""
    if len(options.subject_names) == len(files):
        return options.subject_names
    bare, forms = [], []
    for file in map(_whole, files):
        bare.append(file.with_name(_KEYS[RUN].sub("", _KEYS[SESSION].sub("", file.name))))
        forms.append((bare[-1].name, *(bool(form.search(file.name)) for form in _KEYS.values())))
    distinct = [*dict.fromkeys(bare)]
    found = dict(zip(distinct, file_names(distinct), strict=True))
    names = [found[file] or file.absolute().parent.name for file in bare]
    table = pd.DataFrame({"name": names, "form": forms, "file": files, "stem": map(stem, files)})
    for _, own in table.groupby("name"):
        if own["form"].nunique() > 1 or not own["stem"].is_unique:
            raise InputError(
                f"{listed(own['file'], 3)} are one subject's, and may hold the same trials. Give "
                f"only those to use. To join them as runs, name the subject of each file with "
                f"{named('subject_names')}."
            )
    subjects = [*dict.fromkeys(names)]
    given = dict(zip(subjects, options.names_for(subjects), strict=True))
    return [given[name] for name in names]


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        from mne import read_epochs
    except ImportError as error:
        raise InputError(f"{path} needs MNE. Run: pip install mne") from error
    # MNE warns of epochs that were sorted, and pandas of the way in which MNE reads metadata.
    quiet = warnings.catch_warnings(action="ignore")
    with reading(path, "MNE epochs"), errors_in(path), quiet:
        yield read_epochs(path, preload=False, verbose="error")


def _run(path: Path, options: TableOptions) -> _Run:
    with _opened(path) as epochs:
        table, in_logs = meeg.own_conditions(epochs), meeg.places_in_logs(epochs)
        if "onset" in lookup_columns(options) and "onset" not in pd.DataFrame(epochs.metadata):
            table = table.drop(columns="onset", errors="ignore")  # The lookup would match on it.
        return _Run(path, epochs.info, epochs.times, in_logs, table, np.arange(len(table)))


def _with_log(runs: list[_Run], log: pd.DataFrame, options: TableOptions) -> list[_Run]:
    """A subject's log lists their files in turn, unless it has the runs that are in their names."""
    origin, parts = str(runs[0].path), [(runs, log)]
    if runs[1:] and (keys := log.columns.intersection([*runs[0].keys])).size:
        labels = log[keys].map(_label)
        own = [(labels == [_label(run.keys.get(key)) for key in keys]).all(axis=1) for run in runs]
        if all(map(any, own)) and np.sum(own, axis=0).max() == 1:
            parts = [([run], log[rows]) for run, rows in zip(runs, own, strict=True)]
    found = []
    for some, rows in parts:
        ordered = matched(Subject("", origin, rows), options).conditions
        with errors_in(some[0].path):
            each = meeg.rows_of_log(len(ordered), [r.in_logs for r in some], options.match_rows)
        for run, at in zip(some, each, strict=True):
            with errors_in(run.path):
                table = meeg.with_log(run.table, ordered.iloc[at], options.factors)
            found.append(replace(run, table=table))
    return found


def _label(value: object) -> str:
    return re.sub(r"^(run|ses)-|^0+", "", comparable(value))


def _with_keys(run: _Run, options: TableOptions) -> _Run:
    """Give the key columns their usual names, and add any session of the file's name."""
    table = run.table
    if SESSION in run.keys and SESSION not in (*table, *key_names(table).values()):
        table = table.assign(**{SESSION: run.keys[SESSION]})
    with errors_in(run.path):
        return replace(run, table=open_conditions(table, options))


def _are_named_by_column(runs: list[tuple[str, _Run]], options: TableOptions) -> bool:
    """Whether the conditions say whose each epoch is, and not the names of the files."""
    if options.subject_column:
        return True
    if SUBJECT in options.factors or not all(SUBJECT in run.table for _, run in runs):
        return False
    if any(run.table[SUBJECT].nunique() > 1 for _, run in runs):
        return True
    claimed = {name: run.table[SUBJECT].iloc[0] for name, run in runs if not bids_subject(run.path)}
    if len(set(claimed.values())) < len(claimed) and not options.subject_names:
        raise InputError(
            f"{listed(claimed, 3)} would be different subjects, but some have the same `subject`. "
            f"Give {joined([named('subject_column', SUBJECT), named('subject_names')], 'or')}."
        )
    return False


def _subject(name: str, runs: list[_Run], has_runs: bool) -> Subject:
    """Join a subject's files, on the channels and the times that all have."""
    origin = str(runs[0].path)
    with errors_in(origin):
        kinds, about = meeg.channels([run.info for run in runs])
        times = shared_times([sampling(run.times) for run in runs])
    tables = _with_runs(runs) if has_runs else [runs[0].table]
    table, about = pd.concat(tables, ignore_index=True), about | {SAMPLED: sampling(times)}

    def load() -> Patterns:
        each = []
        for run in runs:
            with _opened(run.path) as epochs:
                picks = [epochs.ch_names.index(channel) for channel in kinds]
                data = epochs.get_data(picks, run.rows, verbose="error")
            each.append(at_times(data, run.times, times))
        data = meeg.scaled(np.concatenate(each) if runs[1:] else each[0], [*kinds.values()])
        with errors_in(origin):
            return Patterns(data, table, features=tuple(kinds), times=times, provenance=about)

    return Subject(name, origin, table, load, provenance=about)


def _with_runs(runs: list[_Run]) -> list[pd.DataFrame]:
    """A file is a run, unless it has runs of its own. Those stay apart from another file's."""
    labels = pd.Series([run.keys.get(RUN) for run in runs])
    places = {(run.keys.get(SESSION), run.keys.get(RUN)) for run in runs}
    if labels.isna().any() or len(places) < len(runs):
        labels = pd.Series(range(1, len(runs) + 1))
    labels = key_labels(labels.astype(str), RUN)
    pairs = [(run.table, label) for run, label in zip(runs, labels, strict=True)]
    tables = [table if RUN in table else table.assign(**{RUN: label}) for table, label in pairs]
    seen = pd.concat(table.filter([SESSION, RUN]).drop_duplicates() for table in tables)
    if not seen.duplicated().any():
        return tables
    each = zip(tables, labels, strict=True)
    return [table.assign(**{RUN: f"{label}-" + table[RUN].astype(str)}) for table, label in each]


_NAMES = ["[!.]*[-_]epo.fif", "[!.]*[-_]epo.fif.gz"]
READER = Reader(
    "MNE epochs",
    (".fif", ".fif.gz"),
    _read,
    TableOptions,
    partial(below, names=_NAMES),
    labelled=True,
)
