"""From files and folders to subjects."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

import pandas as pd

from neuroabstract.core.arrays import Floats
from neuroabstract.core.brain import VOLUME, BrainAxis
from neuroabstract.core.design import SUBJECT
from neuroabstract.core.errors import InputError, errors_in, listed, named, warn
from neuroabstract.core.patterns import MATCHED, STACKED, Features, Patterns, Subject
from neuroabstract.io import images
from neuroabstract.io.conditions import with_key_names, with_subjects
from neuroabstract.io.doubts import misplaced_images
from neuroabstract.io.folders import GLM_FOLDER as GLM_FOLDER
from neuroabstract.io.folders import counted_apart, files_in, passed_over, series_of_images
from neuroabstract.io.matching import (
    check_in_time,
    check_names,
    in_numbered_order,
    in_order_of_names,
)
from neuroabstract.io.names import bare_subject as bare_subject
from neuroabstract.io.names import (
    bids_subject,
    conditions_of,
    file_names,
    folder_names,
    label_of,
    stem,
)
from neuroabstract.io.options import InputOptions
from neuroabstract.io.readers import Reader, reader_of, readers, spm
from neuroabstract.io.record import earlier_record
from neuroabstract.io.stacks import by_hemisphere, read_stack, says_simulated

_UNPLACED = (
    "Volumes were flattened with the first axis fastest, as by ravel(order='F'), and regions were "
    "joined by position. Give {template} and a label image to join them by place."
)


def open_inputs(
    paths: Sequence[Path], conditions: Any, options: InputOptions, names: Sequence[str] = ()
) -> list[Subject]:
    """Find the subjects in files and folders. Images and stores are not read yet.

    `conditions` is None, a table, or a list or dict of tables. `names` are the subjects', if the
    user gave one for each path.
    """
    files = [f for path in paths for f in files_in(path, with_conditions=conditions is not None)]
    formats = {file: reader_of(file) or _refuse(file) for file in files}
    kinds = {reader.name if reader.subjects else "pattern files" for reader in formats.values()}
    if len(kinds) > 1:
        raise InputError(f"The inputs mix {' and '.join(sorted(kinds))}. Give one kind.")
    if not formats[files[0]].subjects:
        if conditions is None:
            raise InputError(
                f"{files[0]} does not say what its rows are. Give {named('conditions')}."
            )
        subjects = _pattern_files(files, conditions, options, names)
    elif conditions is not None or options.template is not None:
        fix = f"Leave out {named('template')}"
        if options.template is None:
            fix = f"Leave out {named('conditions')}, or add columns with {named('lookup')}"
        raise InputError(f"{files[0]} holds its own conditions and columns. {fix}.")
    else:
        subjects = _own_conditions(files, formats[files[0]], options)
        if len(names) == len(subjects):
            subjects = [replace(s, name=name) for s, name in zip(subjects, names, strict=True)]
    if kinds != {"stores"}:  # Tables and arrays cannot say for themselves how they were made.
        record = earlier_record(files[0].parent, "export")
        if record.get("simulated") and files[0].name in record.get("files", []):
            subjects = [replace(s, provenance=s.provenance | {"simulated": True}) for s in subjects]
    lines = passed_over(paths, files) + ([] if names else counted_apart(subjects))
    return [subject.noting(lines) for subject in subjects]


def beside_stores(first_input: Path, name: str) -> Path:
    """The default output folder: beside a study's `glm` folder, and otherwise in this one."""
    if (first_input / GLM_FOLDER).is_dir():
        return (first_input / GLM_FOLDER).with_name(name)
    in_study = first_input.parts[-len(GLM_FOLDER.parts) :] == GLM_FOLDER.parts
    return first_input.with_name(name) if in_study else Path(name)


def _refuse(path: Path) -> NoReturn:
    if path.suffix.lower() in (".hdr", ".brik"):
        raise InputError(f"{path} is half of a pair. Name only the .img or .HEAD file.")
    kinds = listed((reader.name for reader in readers()), 20)
    raise InputError(f"{path} is not a kind of file that is read. Those are: {kinds}.")


def _own_conditions(files: list[Path], reader: Reader, options: InputOptions) -> list[Subject]:
    assert reader.subjects
    subjects = []
    names = folder_names(files) if reader is spm.READER else file_names(files)
    for file, name in zip(files, names, strict=True):
        for subject in reader.subjects(file, options):
            about, table = {MATCHED: True}, with_key_names(subject.conditions, options)
            if options.subject_column:
                with errors_in(file):
                    about, table = about | {STACKED: True}, with_subjects(table, options)
            about = subject.provenance | about
            subjects.append(
                replace(subject, name=subject.name or name, conditions=table, provenance=about)
            )
    return subjects


def _pattern_files(
    files: Sequence[Path], conditions: Any, options: InputOptions, names: Sequence[str]
) -> list[Subject]:
    template = images.read_axis(Path(options.template)) if options.template else None
    series = series_of_images(files)
    groups = series or _by_hemisphere(files)
    firsts = [group[0] for group in groups]
    if len(names) != len(groups):
        names = folder_names(firsts) if series else file_names(firsts)
    if isinstance(conditions, list) and len(conditions) != len(groups):
        raise InputError(
            f"There are patterns for {len(groups)} subjects and conditions for {len(conditions)}. "
            "Give both for each."
        )
    subjects = []
    for number, (name, group) in enumerate(zip(names, groups, strict=True)):
        origin = group[0].parent if series else group[0]
        about = {"simulated": says_simulated(group[0])}
        table = conditions[number] if isinstance(conditions, list) else conditions
        with errors_in(origin):
            if isinstance(table, Mapping):
                table = conditions_of(name, table)
            elif SUBJECT in table.columns and not isinstance(conditions, list):
                key = options.subject_column or SUBJECT
                label = label_of(name, group[0], table[SUBJECT].unique(), key)
                if label is None and len(groups) == 1 and not bids_subject(group[0]):
                    about[STACKED] = True
                else:
                    table = conditions_of(name := label or name, table)
            parts = _by_hemisphere(group) if series else []
            if (by_name := in_order_of_names(table, _row_names(group, parts, table))) is not None:
                table, about[MATCHED] = by_name, True
        load = partial(_load, group, parts, table, template, options, about.get(MATCHED, False))
        subjects.append(Subject(name, str(origin), table, load, provenance=about))
        if by_name is None and len(parts) == len(table):
            first = _by_hemisphere(groups[0]) if table is conditions else parts
            subjects[-1] = subjects[-1].noting(_strays(parts, first, table, options))
    return subjects


def _strays(
    parts: list[list[Path]], first: list[list[Path]], table: pd.DataFrame, options: InputOptions
) -> list[str]:
    """Warn of an image that seems to stand in for a missing one, unless its row is no condition."""
    names, firsts = ([stem(part[0]) for part in listing] for listing in (parts, first))
    keys = table.columns.intersection([*options.factors, *options.source_columns])
    is_used = dict(zip(names, in_numbered_order(table)[keys].notna().all(axis=1), strict=True))
    if not (odd := [name for name in misplaced_images(names, firsts) if is_used[name]]):
        return []
    return [
        f"{parts[0][0].parent} has images unlike the others ({listed(odd, 3)}), which were matched "
        "to the conditions by position. Check that none is missing, or name the files in a column."
    ]


def _by_hemisphere(files: Sequence[Path]) -> list[list[Path]]:
    return [[files[i] for i in pair] for pair in by_hemisphere([(file, None) for file in files])]


def _row_names(files: list[Path], parts: list[list[Path]], table: pd.DataFrame) -> list[list[str]]:
    """The names that the patterns have, in each spelling that a table might use."""
    if parts:
        return [[spell(part[0]) for part in parts] for spell in (lambda f: f.name, stem)]
    reader = reader_of(files[0])
    could_name = any(cells.is_unique for _, cells in table.select_dtypes(exclude="number").items())
    return [reader.row_names(files[0])] if reader and reader.row_names and could_name else []


def _load(
    files: list[Path],
    parts: list[list[Path]],
    conditions: pd.DataFrame,
    template: Features,
    options: InputOptions,
    by_name: bool,
) -> Patterns:
    """`parts` has the files of each pattern, if every image is one pattern."""
    reader = reader_of(files[0])
    assert reader and reader.rows
    if parts and len(parts) != len(conditions):
        fix = "Give a row for each image, with n/a for the factors of one that is no condition"
        if files[0].with_name(spm.FILE).exists():
            fix = f"Leave out {named('conditions')}, so that {spm.FILE} says what they are"
        raise InputError(
            f"{files[0].parent} has {len(parts):,} images ({files[0].name} to {files[-1].name}) "
            f"but the conditions table has {len(conditions):,} rows. {fix}."
        )
    if parts:
        data, features = read_stack([[(file, None) for file in part] for part in parts])
    else:
        data, features = reader.rows(files)
    with errors_in(files[0].parent if parts else files[0]):
        if features is not None and template is not None:
            raise InputError(f"It describes its own columns. Leave out {named('template')}.")
        if len(data) != len(conditions) and SUBJECT not in conditions.columns:
            _check_whose(files[0], len(data), conditions)
        if data.ndim == 4 and template is None and _has_flat_regions(options):
            warn([_UNPLACED.format(template=named("template"))])
        data = _flat(data, template) if options.times is None else data
        patterns = Patterns(data, conditions, features=features or template, times=options.times)
        if parts and not by_name:
            check_names([stem(part[0]) for part in parts], in_numbered_order(conditions))
        elif reader.row_names and not by_name:
            check_names(reader.row_names(files[0]), in_numbered_order(conditions))
        if reader.in_time:
            check_in_time(in_numbered_order(conditions))
        return patterns


def _has_flat_regions(options: InputOptions) -> bool:
    """Whether regions come as a label per feature. Images and searchlights need a template."""
    regions: Any = getattr(options, "regions", None)
    first = regions[0] if isinstance(regions, list | tuple) and regions else regions
    if isinstance(first, str | Path) and (first is regions or len(regions) == 1):
        return Path(first).is_file() and not images.is_image(Path(first))
    return regions is not None


def _check_whose(file: Path, n_rows: int, conditions: pd.DataFrame) -> None:
    """Point to a column under which this file has just as many rows as it should."""
    for name, column in conditions.items():
        label = label_of(stem(file), file, column.dropna().unique()[:1000], str(name))
        if label is not None and (column.astype(str) == label).sum() == n_rows:
            raise InputError(
                f"It has {n_rows:,} rows, as the conditions have for {name}={label}. To give each "
                f"file its own rows, add {named('subject_column', name)}."
            )


def _flat(values: Floats, template: Features) -> Floats:
    """Lay out an array of volumes as images are, and check it against the template."""
    if values.ndim == 4:
        is_volume = isinstance(template, BrainAxis) and template.structures[0].name == VOLUME
        if is_volume and values.shape[1:] != getattr(template, "shape", None):
            raise InputError(
                f"It holds volumes of shape {values.shape[1:]}, unlike the template. "
                "Give a template on the same grid."
            )
        values = values.reshape(len(values), -1, order="F")
    if template is not None and values.ndim == 2 and values.shape[1] != len(template):
        raise InputError(
            f"It has {values.shape[1]:,} features but the template has {len(template):,}. "
            "Give the image that the patterns were made from."
        )
    return values
