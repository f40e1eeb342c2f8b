"""The inputs as a user gives them: their options, and the subjects in files or in memory."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from neuroabstract.core.declared import REQUIRED, declarations, option
from neuroabstract.core.design import SUBJECT
from neuroabstract.core.errors import InputError, errors_in, listed, named
from neuroabstract.core.options.inputs import ArrayOptions, ReaderOptions, TableOptions, path_of
from neuroabstract.core.patterns import MATCHED, OVER_TIME, Patterns, Subject
from neuroabstract.core.wildcards import expanded
from neuroabstract.io.conditions import is_table, open_conditions, own_tables
from neuroabstract.io.distances import DISTANCES, is_distances
from neuroabstract.io.features import check_activity
from neuroabstract.io.files import check_file
from neuroabstract.io.matching import INDEX, matched
from neuroabstract.io.names import bids_subject, stem
from neuroabstract.io.readers import (
    Reader,
    epochs,
    feat,
    glmsingle,
    maps,
    matrices,
    npy,
    nwb,
    spm,
    stores,
    tables,
    variables,
)
from neuroabstract.io.record import earlier_record
from neuroabstract.io.windows import WindowOptions

T = TypeVar("T", bound=ReaderOptions)

READERS = [
    module.READER for module in (stores, tables, maps, npy, spm, feat, epochs, nwb, variables)
]
"""A file is read by the first whose suffix it has."""

_NOT_BETAS = r"(ResMS|RPV|(con|ess|spmT|spmF|Res)_\d+)\."
"""What SPM writes beside its betas."""

_NOT_PATTERNS = r"(^|_)(mask|atlas|dseg|probseg|T1w)\.|\.(dlabel\.nii|(label|surf)\.gii)"
_CONVERTERS = {"rsatoolbox": "rsatoolbox", "nibabel": "nilearn", "nilearn": "nilearn", "mne": "mne"}
"""For another library's objects, the `from_` function that takes them."""


@dataclass(frozen=True, eq=False)
class _OfEveryFormat(WindowOptions, ReaderOptions):
    patterns: Any = option(
        REQUIRED,
        "A run-glm folder, pattern files, folders of SPM or FEAT, MNE epochs, NWB files, or a "
        "table of activations or of files, read one subject at a time. In Python also "
        "observations × features or `Patterns`, or a list or dict with one per subject.",
        metavar="INPUT",
        form="words",
        recorded=False,
    )


@dataclass(frozen=True, eq=False)
class InputOptions(
    nwb.SpikeOptions, variables.VariableOptions, tables.ActivationOptions, _OfEveryFormat
):
    """Where the patterns come from."""

    def __post_init__(self) -> None:
        super().__post_init__()
        vars(self)["patterns"] = expanded(self.patterns)

    def for_reader(self, own: type[T], inputs: str) -> T:
        """The options that a reader declares as its `own`. Another reader's must not be set."""
        taken = declarations(_OfEveryFormat) | declarations(own)
        for name, declared in declarations(InputOptions).items():
            value, default = vars(self)[name], declared.default
            if name not in taken and (type(value) is not type(default) or value != default):
                more = f", or add columns with {named('lookup')}" if name == "conditions" else ""
                raise InputError(f"{named(name)} does not apply to {inputs}. Leave it out{more}.")
        return own(**{name: vars(self)[name] for name in declarations(own)})


def open_inputs(options: InputOptions) -> list[Subject]:
    """The subjects of paths, arrays or `Patterns`, as given. Images and stores are not read yet."""
    if isinstance(options.patterns, Mapping):
        items = list(options.patterns.values())
        options = replace(options, subject_names=list(options.patterns))
    else:
        items = _each_subject(options.patterns, n_axes=2 if options.times is None else 3)
    if not items:
        raise InputError("There are no patterns. Give at least one subject.")
    if all(map(path_of, items)):
        return _of_paths(list(map(Path, items)), options)
    names = [f"{number + 1:02}" for number in range(len(items))]
    if all(isinstance(item, Patterns) for item in items):
        own = options.for_reader(TableOptions, "`Patterns`")
        if own.conditions is not None:
            raise InputError(f"`Patterns` have their conditions. Leave out {named('conditions')}.")
        found = [item.subject or name for item, name in zip(items, names, strict=True)]
        return [_of_patterns(*each, own) for each in zip(items, own.names_for(found), strict=True)]
    if options.conditions is None and all(isinstance(item, pd.DataFrame) for item in items):
        of_tables = options.for_reader(tables.ActivationOptions, "a table with its own conditions")
        frames = zip(items, options.names_for(names), strict=True)
        return [s for frame, name in frames for s in tables.of_table(frame, of_tables, name)]
    return _of_arrays(items, names, options)


def holds_subjects(path: Path) -> bool:
    """Whether a file or folder holds stores, SPM's models or epochs, which have conditions."""
    if path.is_dir():
        return any(reader.find(path) for reader in READERS)
    reader = _reader_of(path)
    return bool(reader and not reader.needs_conditions and reader is not tables.READER)


def _each_subject(patterns: Any, n_axes: int) -> list[Any]:
    """A list of rows is one subject. Any other list, or an array with an axis more, is several."""
    if isinstance(patterns, list | tuple):
        is_row = patterns and isinstance(patterns[0], list | tuple | np.ndarray)
        return [patterns] if is_row and np.ndim(patterns[0]) == n_axes - 1 else list(patterns)
    is_stack = getattr(patterns, "ndim", 0) == n_axes + 1 and hasattr(patterns, "dtype")
    return list(patterns) if is_stack else [patterns]


def _of_paths(paths: Sequence[Path], options: InputOptions) -> list[Subject]:
    files = [file for path in paths for file in _files_in(path, options.conditions is not None)]
    reader, *others = dict.fromkeys(filter(None, map(_reader_of, files)))
    if others:
        raise InputError(f"The inputs mix {reader.name} and {others[0].name}. Give one kind.")
    if reader is tables.READER and options.conditions is not None:
        reader = matrices.READER
    subjects = reader.read(files, options.for_reader(reader.options, reader.name))
    if not reader.takes_conditions:
        names = options.names_for([subject.name for subject in subjects])
        subjects = [_with_keys(s, name, options) for s, name in zip(subjects, names, strict=True)]
    if not (options.subject_names or options.subject_column or reader is nwb.READER):
        _check_not_parts(subjects)
    # Exported tables and images cannot say for themselves that they are simulated.
    record = earlier_record(files[0].parent, "export")
    if record.get("simulated") and files[0].name in record.get("files", []):
        subjects = [replace(s, provenance=s.provenance | {"simulated": True}) for s in subjects]
    used, lines = {folder for file in files for folder in file.parents}, []
    for path in paths:
        folders = set(filter(Path.is_dir, path.glob("sub-*")))
        if folders & used and (empty := sorted(folder.name for folder in folders - used)):
            lines.append(f"In {path}, no patterns were found for {listed(empty)}.")
    return [subject.noting(lines) for subject in subjects]


def _reader_of(path: Path) -> Reader | None:
    return next((r for r in READERS if path.name.lower().endswith(r.suffixes)), None)


def _files_in(path: Path, has_table: bool) -> list[Path]:
    """A file, or the inputs in a folder: its own, or else those of its subjects' folders."""
    if not path.is_dir():
        check_file(path)
        if not _reader_of(path):
            suffixes = listed((suffix for reader in READERS for suffix in reader.suffixes), 99)
            raise InputError(f"{path} is not a kind of file that is read. Give one of {suffixes}.")
        return [path]
    labelled = filter(None, (reader.find(path) for reader in READERS))
    if files := stores.READER.find(path) or (has_table and _bare(path)) or next(labelled, []):
        return files
    raise InputError(
        f"{path.absolute()} holds no output of run-glm. Run `neuroabstract run-glm` first, "
        f"or give pattern files with {named('conditions')}, a table, or the folders of SPM or FEAT."
    )


def _bare(path: Path) -> list[Path]:
    """The files that need a table of conditions."""
    for pattern in ("[!.]*", "sub*/[!.]*"):
        files = sorted(f for f in path.glob(pattern) if (r := _reader_of(f)) and r.needs_conditions)
        files = [file for file in files if not re.search(_NOT_PATTERNS, file.name)]
        if any(file.name.startswith("beta_") for file in files):
            files = [file for file in files if not re.match(_NOT_BETAS, file.name)]
        # An archive may hold anything, so it gives way to other patterns.
        if files := [file for file in files if file.suffix != ".npz"] or files:
            return glmsingle.final_models(files) or files
    return []


def _with_keys(subject: Subject, name: str, options: InputOptions) -> Subject:
    """Give a file's own conditions the usual names of their key columns."""
    with errors_in(subject.origin):
        table = open_conditions(subject.conditions, options)
    name = str(table[SUBJECT].iloc[0]) if options.subject_column else name
    return replace(subject, name=name, conditions=table)


def _check_not_parts(subjects: Sequence[Subject]) -> None:
    """Refuse subjects, named after their files, who seem to be the runs or models of one."""
    names = {Path(subject.origin): subject.name for subject in subjects}
    by_path = [p for p, name in names.items() if name in (str(p), str(p.parent.resolve()))]
    by_part = [p for p, name in names.items() if name in (stem(p), *p.parts)]
    labels = set(map(bids_subject, by_part))
    of_one = by_part if len(labels) == 1 and None not in labels else []
    runs = [p for p in by_part if re.fullmatch(r"(?i)(run|model|glm)[-_]?\d+", names[p])]
    if len(parts := max(by_path, of_one, runs, key=len)) > 1:
        raise InputError(
            f"Each of these would count as a subject: {listed(parts, 3)}. If some are one "
            "subject's, give only one, or list the runs in a table of files. If not, name each "
            f"with {named('subject_names')}."
        )


def _of_patterns(patterns: Patterns, name: str, options: TableOptions) -> Subject:
    """A symmetric matrix is taken at the word of its `Patterns`, with a warning."""
    subject = _subject(name, patterns, open_conditions(patterns.conditions, options), options)
    return subject.noting([DISTANCES] if is_distances(patterns) else [])


def _of_arrays(items: Sequence[Any], names: Sequence[str], given: InputOptions) -> list[Subject]:
    """Arrays, tensors or DataFrames, whose conditions come beside them."""
    if library := _CONVERTERS.get(type(items[0]).__module__.partition(".")[0]):
        raise InputError(f"Make `Patterns` of these first, with from_{library}.")
    options = given.for_reader(ArrayOptions, "arrays in memory")
    cautions = _mistaken_for_subjects(given.patterns, options)
    subjects: list[Subject] = []
    for item, (name, table) in zip(items, own_tables(names, options), strict=True):
        with errors_in(f"Subject {name}" if len(items) > 1 else ""):
            patterns = _of_array(item, table, options)
            columns = tuple(map(str, item.columns)) if isinstance(item, pd.DataFrame) else ()
            if not (options.features or subjects or all(map(str.isdecimal, columns))):
                check_activity(columns, patterns.data, patterns.conditions, "Drop them")
            subjects.append(_subject(name, patterns, patterns.conditions, options).noting(cautions))
    return subjects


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
    is_stack = len(shape) == 3 and not options.times
    if not (is_stack and is_table(given) and shape[0] == len(open_conditions(given, options))):
        return []
    line = (
        f"The patterns have shape {shape}, which is read as subjects × observations × features. "
        f"If it is observations × features × times, give {named('times', 'START:STEP')}"
    )
    if shape[0] != shape[1]:
        raise InputError(f"{line}.")
    return [f"{line}; if not, give a list of the subjects."]


def _subject(name: str, patterns: Patterns, table: pd.DataFrame, options: TableOptions) -> Subject:
    about = patterns.provenance | ({} if patterns.times is None else {OVER_TIME: True})
    about |= {"simulated": patterns.simulated, "independent": patterns.independent}
    subject = Subject(name, "", table, lambda: patterns, provenance=about)
    return subject if MATCHED in about else matched(subject, options)
