"""Images: a file with a map per observation, or a folder with an image for each.

A left and a right surface file belong together.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd

from neuroabstract.core.design import in_natural_order
from neuroabstract.core.errors import InputError, errors_in, listed, named
from neuroabstract.core.patterns import Patterns, Subject
from neuroabstract.io import cifti, images
from neuroabstract.io.conditions import TableOptions, check_rows, tables_of_files
from neuroabstract.io.features import FeatureOption
from neuroabstract.io.matching import POSITION, check_names, matched
from neuroabstract.io.names import bids_subject, file_names, folder_names, stem
from neuroabstract.io.readers import Reader, spm
from neuroabstract.io.stacks import by_hemisphere, n_maps, read_images, read_stack, says_simulated


@dataclass(frozen=True, eq=False, kw_only=True)
class MapOptions(FeatureOption, TableOptions):
    """Parcels have names to choose by."""


def _read(files: Sequence[Path], options: MapOptions) -> list[Subject]:
    if len(files) > 1 and n_maps(files[0]) == 1:
        return _of_folders(files, options)
    pairs, subjects = _paired(files), []
    firsts = [pair[0] for pair in pairs]
    tables = tables_of_files(firsts, file_names(firsts), options)
    for pair, (name, table) in zip(pairs, tables, strict=True):
        rows = cifti.open_cifti(pair[0]).rows if images.is_cifti(pair[0]) else None
        maps = list(map(str, getattr(rows, "name", ())))  # Only scalars have names.
        about = {"simulated": says_simulated(pair[0])}
        load = partial(_load, pair, table)
        subject = Subject(name, str(pair[0]), table, load, (), about, options.table_origin)
        subjects.append(matched(subject, options, [maps], partial(check_names, maps)))
    return subjects


def _load(files: Sequence[Path], table: pd.DataFrame) -> Patterns:
    data, features = read_images(files)
    with errors_in(files[0]):
        check_rows(files[0], len(data), table)
        return Patterns(data, table, features=features)


def _paired(files: Sequence[Path]) -> list[list[Path]]:
    return [[files[i] for i in pair] for pair in by_hemisphere([(file, None) for file in files])]


def _of_folders(files: Sequence[Path], options: MapOptions) -> list[Subject]:
    """Images of one map each are one subject's if they share their folder and any `sub-` label."""
    groups: dict[object, list[Path]] = {}
    for file in files:
        groups.setdefault((file.absolute().parent, bids_subject(file)), []).append(file)
    series = [_paired(sorted(g, key=lambda f: in_natural_order(f.name))) for g in groups.values()]
    firsts, subjects = [pairs[0][0] for pairs in series], []
    tables = tables_of_files(firsts, folder_names(firsts), options)
    for pairs, (name, table) in zip(series, tables, strict=True):
        first, stems = pairs[0][0], [stem(pair[0]) for pair in pairs]
        if len(pairs) != len(table):
            fix = "Give a row for each image, with n/a for the factors of one that is no condition"
            if first.with_name(spm.FILE).exists():
                fix = f"Leave out {named('conditions')}, so that {spm.FILE} says what they are"
            raise InputError(
                f"{first.parent} has {len(pairs):,} images ({first.name} to {pairs[-1][-1].name}) "
                f"but the conditions table has {len(table):,} rows. {fix}."
            )
        load = partial(read_stack, [[(file, None) for file in pair] for pair in pairs], table)
        about = {"simulated": says_simulated(first)}
        subject = Subject(name, str(first.parent), table, load, (), about, options.table_origin)
        model = [stem(pair[0]) for pair in series[0]] if table is tables[0][1] else stems
        check = partial(_check_series, stems, model, options)
        subjects.append(matched(subject, options, [[p[0].name for p in pairs], stems], check))
    return subjects


def _check_series(
    names: list[str], model: list[str], options: MapOptions, table: pd.DataFrame
) -> None:
    """Refuse an image that may stand in for a missing one, unless its row is no condition.

    That is a lone one among a numbered series, or one that moves the others from where they are in
    the `model`, the images of the first subject who has this table.
    """
    check_names(names, table)
    forms = [re.sub(r"\d+", "#", name) for name in names]
    usual, n_usual = Counter(forms).most_common(1)[0]
    ours, theirs = ([re.sub(r"sub-[^\W_]+", "", n) for n in each] for each in (names, model))
    has_moved = any(name in theirs and name != theirs[row] for row, name in enumerate(ours))
    keys = table.columns.intersection([*options.factors, *options.source_columns])
    odd = [
        names[row]
        for row, is_condition in enumerate(table[keys].notna().all(axis=1))
        if is_condition
        and (
            (forms[row] != usual and n_usual >= 0.8 * len(names))
            or (has_moved and ours[row] not in theirs)
        )
    ]
    if odd:
        raise InputError(
            f"Some images are unlike the others ({listed(odd, 3)}), so one may be missing. Name "
            f"the files in a column of the conditions, or give {named('match_rows', POSITION)}."
        )


READER = Reader("CIFTI, GIFTI or NIfTI maps", images.SUFFIXES, _read, MapOptions)
