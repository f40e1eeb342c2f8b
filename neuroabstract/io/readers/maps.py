"""Images: a file with a map per observation, or a folder with an image for each.

A left and a right surface file belong together.
"""

import re
from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import compress
from pathlib import Path

import numpy as np
import pandas as pd

from neuroabstract.core.design import in_natural_order
from neuroabstract.core.errors import InputError, errors_in, listed, named
from neuroabstract.core.options.inputs import TableOptions
from neuroabstract.core.patterns import Patterns, Subject
from neuroabstract.io import cifti, images
from neuroabstract.io.conditions import check_rows, own_tables
from neuroabstract.io.matching import POSITION, matched
from neuroabstract.io.names import bids_subject, file_names, folder_names, stem
from neuroabstract.io.readers import Reader, spm
from neuroabstract.io.stacks import by_hemisphere, n_maps, read_images, says_simulated, stacked


def _read(files: Sequence[Path], options: TableOptions) -> list[Subject]:
    if len(files) > 1 and n_maps(files[0]) == 1:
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


def _load(files: Sequence[Path], table: pd.DataFrame) -> Patterns:
    data, features = read_images(files)
    with errors_in(files[0]):
        check_rows(files[0], len(data), table)
        return Patterns(data, table, features=features)


def _paired(files: Sequence[Path]) -> list[list[Path]]:
    return [[files[i] for i in pair] for pair in by_hemisphere([(file, None) for file in files])]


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
            if first.with_name(spm.FILE).exists():
                fix = f"Leave out {named('conditions')}, so that {spm.FILE} says what they are"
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


READER = Reader("CIFTI, GIFTI or NIfTI maps", images.SUFFIXES, _read, TableOptions)
