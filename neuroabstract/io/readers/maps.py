"""Images: a file with a map per observation, or a map from each of many, as in a folder.

A left and a right surface file belong together.
"""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache, partial
from itertools import compress
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from nibabel.openers import ImageOpener

from neuroabstract.core.arrays import Floats
from neuroabstract.core.design import in_natural_order
from neuroabstract.core.errors import InputError, counted, errors_in, listed, named
from neuroabstract.core.options.inputs import TableOptions, path_of
from neuroabstract.core.patterns import Features, Patterns, Subject, in_order_of
from neuroabstract.core.regions import group_columns
from neuroabstract.io import cifti, images
from neuroabstract.io.conditions import own_tables
from neuroabstract.io.files import reading
from neuroabstract.io.matching import POSITION, matched
from neuroabstract.io.names import bids_subject, file_names, folder_names, stem
from neuroabstract.io.readers import Reader

Map: TypeAlias = tuple[Path, int | None]
"""A file, and the number of a map in it. None stands for its only one."""

Stack: TypeAlias = Sequence[Sequence[Map]]
"""For each pattern its map, or its left and its right one."""

SIMULATED = "(simulated data)"
"""What an image of simulated data says in its header."""


def stacked(name: str, origin: object, table: pd.DataFrame, stack: Stack) -> Subject:
    """A subject with a pattern from each entry of the `stack`, in the columns of the first."""
    about = {"simulated": says_simulated(stack[0][0][0])}
    return Subject(name, str(origin), table, partial(_load_stack, stack, table), (), about)


def by_hemisphere(maps: Sequence[Map]) -> list[list[int]]:
    """Gather the positions of the maps that make one pattern: a left and a right one, or one."""
    groups: dict[object, list[int]] = {}
    for position, (file, index) in enumerate(maps):
        key = (images.without_hemisphere(file), index) if images.is_surface(file) else position
        groups.setdefault(key, []).append(position)
    return [sorted(group, key=lambda position: maps[position][0]) for group in groups.values()]


def says_simulated(image: Any) -> bool:
    """Whether an image, or a NIfTI or CIFTI file, was made from simulated data."""
    header = getattr(getattr(image, "header", None), "binaryblock", b"")
    if path_of(image) and ".nii" in Path(image).suffixes:
        with reading(Path(image), "an image"), ImageOpener(str(image)) as opened:
            header = opened.read(4096)
    return SIMULATED.encode() in header or getattr(image, "simulated", False)


def _read(files: Sequence[Path], options: TableOptions) -> list[Subject]:
    if len(files) > 1 and _n_maps(files[0]) == 1:
        return _of_folders(files, options)
    pairs, subjects = _paired(files), []
    firsts = [pair[0] for pair in pairs]
    tables = own_tables(file_names(firsts), options, firsts)
    for pair, (name, table) in zip(pairs, tables, strict=True):
        rows = cifti.open_cifti(pair[0]).rows if images.is_cifti(pair[0]) else None
        maps = list(map(str, getattr(rows, "name", ())))  # Only scalars have names.
        about = {"simulated": says_simulated(pair[0])}
        subject = Subject(name, str(pair[0]), table, partial(_load, pair, table), provenance=about)
        subjects.append(matched(subject, options, [maps]))
    return subjects


def _of_folders(files: Sequence[Path], options: TableOptions) -> list[Subject]:
    """Images of one map each are one subject's if they share their folder and any `sub-` label."""
    groups: dict[object, list[Path]] = {}
    for file in files:
        groups.setdefault((file.absolute().parent, bids_subject(file)), []).append(file)
    series = [_paired(sorted(g, key=lambda f: in_natural_order(f.name))) for g in groups.values()]
    firsts, subjects = [pairs[0][0] for pairs in series], []
    tables = own_tables(folder_names(firsts), options, firsts)
    for pairs, (name, table) in zip(series, tables, strict=True):
        first, stems = pairs[0][0], [stem(pair[0]) for pair in pairs]
        if len(pairs) != len(table):
            fix = "Give a row for each image, with n/a for the factors of one that is no condition"
            if first.with_name("SPM.mat").exists():
                fix = f"Leave out {named('conditions')}, so that SPM.mat says what they are"
            raise InputError(
                f"{first.parent} has {len(pairs):,} images ({first.name} to {pairs[-1][-1].name}) "
                f"but the conditions table has {len(table):,} rows. {fix}."
            )
        subject = stacked(name, first.parent, table, [[(f, None) for f in pair] for pair in pairs])
        model = [stem(pair[0]) for pair in series[0]] if table is tables[0][1] else stems
        check = partial(_check_series, stems, model, options)
        subjects.append(matched(subject, options, [[p[0].name for p in pairs], stems], check))
    return subjects


def _check_series(
    names: list[str], model: list[str], options: TableOptions, table: pd.DataFrame
) -> None:
    """Refuse an image that may stand in for a missing one, unless its row is no condition.

    That is a lone one among a numbered series, or one that moves the others from where they are in
    the `model`, the images of the first subject who has this table.
    """
    forms = [re.sub(r"\d+", "#", name) for name in names]
    usual, n_usual = Counter(forms).most_common(1)[0]
    ours, theirs = ([re.sub(r"sub-[^\W_]+", "", n) for n in each] for each in (names, model))
    has_moved = any(name in theirs and name != theirs[row] for row, name in enumerate(ours))
    keys = table.columns.intersection([*options.factors, *options.source_columns])
    is_odd = [
        (form != usual and n_usual >= 0.8 * len(names)) or (has_moved and name not in theirs)
        for form, name in zip(forms, ours, strict=True)
    ]
    if odd := [*compress(names, table[keys].notna().all(axis=1) & np.array(is_odd))]:
        raise InputError(
            f"Some images are unlike the others ({listed(odd, 3)}), so one may be missing. Name "
            f"the files in a column of the conditions, or give {named('match_rows', POSITION)}."
        )


def _paired(files: Sequence[Path]) -> list[list[Path]]:
    return [[files[i] for i in pair] for pair in by_hemisphere([(file, None) for file in files])]


def _n_maps(file: Path) -> int:
    """How many maps an image holds."""
    if images.is_cifti(file):
        return len(cifti.open_cifti(file).rows)
    if images.is_gifti(file):
        return len(images.read_maps(file)[0])
    return int(np.prod(images.open_nifti(file).shape[3:]))


def _load(files: Sequence[Path], table: pd.DataFrame) -> Patterns:
    data, features = _read_whole(files)
    with errors_in(files[0]):
        return Patterns(data, table, features=features)


def _load_stack(stack: Stack, conditions: pd.DataFrame) -> Patterns:
    read = lru_cache(maxsize=1)(_read_whole)
    for row, maps in enumerate(stack):
        file, index = maps[0]
        values, of_file = read(tuple(file for file, _ in maps))
        if len(values) > 1 if index is None else index >= len(values):
            raise InputError(
                f"{file} holds {counted(len(values), 'map')}. Say which is meant, from 0 to "
                f"{len(values) - 1}, in the `index` column of a table of files."
            )
        if not row:
            dtype = np.result_type(values.dtype, np.float32)
            data, features = np.empty((len(stack), values.shape[1]), dtype), of_file
        try:
            data[row] = in_order_of(features, values[[index or 0]].astype(dtype), of_file)
        except InputError as error:
            raise InputError(
                f"{file} does not match {stack[0][0][0]}: {error}. Bring a subject's images into "
                "one space."
            ) from error
    # FSL and AFNI write zeros outside a run's own mask, and each run has its folder.
    codes, folders = pd.factorize(np.array([str(maps[0][0].parent) for maps in stack]))
    for rows in group_columns(codes, len(folders)):
        if 1 < len(rows) < len(stack):
            data[np.ix_(rows, ~data[rows].any(axis=0))] = np.nan
    return Patterns(data, conditions, features=features)


def _read_whole(files: Sequence[Path]) -> tuple[Floats, Features]:
    """All the maps of one image, or of two hemispheres side by side."""
    return images.read_hemispheres(files) if files[1:] else images.read_maps(files[0])


READER = Reader("CIFTI, GIFTI or NIfTI maps", images.SUFFIXES, _read, TableOptions)
