"""From files and folders to subjects."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from neuroabstract.core.design import SUBJECT
from neuroabstract.core.errors import InputError, errors_in, listed
from neuroabstract.core.patterns import Subject
from neuroabstract.io.conditions import open_conditions
from neuroabstract.io.doubts import check_not_parts
from neuroabstract.io.folders import files_in, passed_over
from neuroabstract.io.names import bare_subject as bare_subject
from neuroabstract.io.options import InputOptions
from neuroabstract.io.readers import Reader, reader_of, readers
from neuroabstract.io.readers.stores import GLM_FOLDER as GLM_FOLDER
from neuroabstract.io.record import earlier_record


def open_inputs(paths: Sequence[Path], options: InputOptions) -> list[Subject]:
    """Find the subjects in files and folders of one format. Images and stores are not read yet."""
    with_conditions = options.conditions is not None
    files = [file for path in paths for file in files_in(path, with_conditions=with_conditions)]
    reader, *others = dict.fromkeys(map(_reader, files))
    if others:
        raise InputError(f"The inputs mix {reader.name} and {others[0].name}. Give one kind.")
    with errors_in(files[0]):
        own = options.for_reader(reader.options, reader.name)
    subjects = reader.read(files, own)
    if not reader.takes_conditions:
        names = options.names_for([subject.name for subject in subjects])
        subjects = [_with_keys(s, name, options) for s, name in zip(subjects, names, strict=True)]
    if not (options.subject_names or options.subject_column):
        check_not_parts(subjects)
    # Exported tables and images cannot say for themselves that they are simulated.
    record = earlier_record(files[0].parent, "export")
    if record.get("simulated") and files[0].name in record.get("files", []):
        subjects = [replace(s, provenance=s.provenance | {"simulated": True}) for s in subjects]
    lines = passed_over(paths, files)
    return [subject.noting(lines) for subject in subjects]


def beside_stores(first_input: Path, name: str) -> Path:
    """The default output folder: beside a study's `glm` folder, and otherwise in this one."""
    if (first_input / GLM_FOLDER).is_dir():
        return (first_input / GLM_FOLDER).with_name(name)
    in_study = first_input.parts[-len(GLM_FOLDER.parts) :] == GLM_FOLDER.parts
    return first_input.with_name(name) if in_study else Path(name)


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
