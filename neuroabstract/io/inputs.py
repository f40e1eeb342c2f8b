"""From files and folders to subjects."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from neuroabstract.core.design import SUBJECT
from neuroabstract.core.errors import InputError, errors_in, listed, named
from neuroabstract.core.patterns import Subject
from neuroabstract.io.conditions import open_conditions
from neuroabstract.io.doubts import check_not_parts
from neuroabstract.io.files import check_file
from neuroabstract.io.options import InputOptions
from neuroabstract.io.readers import Reader, activations, glmsingle, reader_of, readers, stores
from neuroabstract.io.record import earlier_record

_NOT_BETAS = r"(ResMS|RPV|(con|ess|spmT|spmF|Res)_\d+)\."
"""What SPM writes beside its betas."""

_NOT_PATTERNS = r"(^|_)(mask|atlas|dseg|probseg|T1w)\.|\.(dlabel\.nii|(label|surf)\.gii)"


def open_inputs(paths: Sequence[Path], options: InputOptions) -> list[Subject]:
    """Find the subjects in files and folders of one format. Images and stores are not read yet."""
    files = [file for path in paths for file in _files_in(path, options)]
    reader, *others = dict.fromkeys(map(_reader, files))
    if others:
        raise InputError(f"The inputs mix {reader.name} and {others[0].name}. Give one kind.")
    subjects = reader.read(files, options.for_reader(reader.options, reader.name))
    if not reader.takes_conditions:
        names = options.names_for([subject.name for subject in subjects])
        subjects = [_with_keys(s, name, options) for s, name in zip(subjects, names, strict=True)]
    if not (options.subject_names or options.subject_column):
        check_not_parts(subjects)
    # Exported tables and images cannot say for themselves that they are simulated.
    record = earlier_record(files[0].parent, "export")
    if record.get("simulated") and files[0].name in record.get("files", []):
        subjects = [replace(s, provenance=s.provenance | {"simulated": True}) for s in subjects]
    lines = _passed_over(paths, files)
    return [subject.noting(lines) for subject in subjects]


def holds_subjects(path: Path) -> bool:
    """Whether a file or folder holds stores, SPM's models or epochs, which have conditions."""
    if path.is_dir():
        return bool(_labelled(path))
    reader = reader_of(path)
    return bool(reader and not reader.takes_conditions and reader is not activations.READER)


def _passed_over(paths: Sequence[Path], files: Sequence[Path]) -> list[str]:
    """Warn of subjects' folders that gave nothing, beside those that did."""
    used = {folder for file in files for folder in file.parents}
    lines = []
    for path in paths:
        folders = {folder for folder in path.glob("sub-*") if folder.is_dir()}
        if folders & used and (empty := sorted(folder.name for folder in folders - used)):
            lines.append(f"In {path}, no patterns were found for {listed(empty)}.")
    return lines


def _files_in(path: Path, options: InputOptions) -> list[Path]:
    """A file, or the inputs in a folder: its own, or else those of its subjects' folders."""
    if not path.is_dir():
        check_file(path)
        return [path]
    has_table = options.conditions is not None
    if files := stores.READER.find(path) or (has_table and _bare(path)) or _labelled(path):
        return files
    raise InputError(
        f"{path.absolute()} holds no output of run-glm. Run `neuroabstract run-glm` first, "
        f"or give pattern files with {named('conditions')}, a table, or SPM's folders."
    )


def _labelled(path: Path) -> list[Path]:
    """The files of the first format that has its own conditions and finds any."""
    return next(filter(None, (reader.find(path) for reader in readers())), [])


def _bare(path: Path) -> list[Path]:
    """The files that need a table of conditions."""
    for pattern in ("[!.]*", "sub*/[!.]*"):
        files = sorted(f for f in path.glob(pattern) if (r := reader_of(f)) and r.takes_conditions)
        files = [file for file in files if not re.search(_NOT_PATTERNS, file.name)]
        if any(file.name.startswith("beta_") for file in files):
            files = [file for file in files if not re.match(_NOT_BETAS, file.name)]
        if files:
            return glmsingle.final_models(files) or files
    return []


def _reader(path: Path) -> Reader:
    if reader := reader_of(path):
        return reader
    if path.suffix.lower() in (".hdr", ".brik"):
        raise InputError(f"{path} is half of a pair. Name only the .img or .HEAD file.")
    kinds = listed((reader.name for reader in readers()), 20)
    raise InputError(f"{path} is not a kind of file that is read. Those are: {kinds}.")


def _with_keys(subject: Subject, name: str, options: InputOptions) -> Subject:
    """Give a file's own conditions the usual names of their key columns."""
    with errors_in(subject.origin):
        table = open_conditions(subject.conditions, options)
    name = str(table[SUBJECT].iloc[0]) if options.subject_column else name
    return replace(subject, name=name, conditions=table)
