"""Tables of plain numbers, whose conditions come beside them."""

from collections.abc import Sequence
from functools import partial
from itertools import compress
from pathlib import Path

import numpy as np
import pandas as pd

from neuroabstract.core.arrays import Floats
from neuroabstract.core.design import SUBJECT
from neuroabstract.core.errors import InputError, errors_in, named
from neuroabstract.core.patterns import Patterns, Subject
from neuroabstract.io import images
from neuroabstract.io.conditions import own_tables
from neuroabstract.io.features import check_activity, chosen, is_text
from neuroabstract.io.matching import POSITION, matched
from neuroabstract.io.names import file_names, numbers_in
from neuroabstract.io.readers import Reader
from neuroabstract.io.readers.npy import TemplateOptions
from neuroabstract.io.tables import SUFFIXES, UNNAMED, loose, numbers, read_matrix


def _read(files: Sequence[Path], options: TemplateOptions) -> list[Subject]:
    tables = own_tables(file_names(files), options, files)
    return [_subject(file, *own, options) for file, own in zip(files, tables, strict=True)]


def _subject(file: Path, name: str, table: pd.DataFrame, options: TemplateOptions) -> Subject:
    """A first column of text, or one without a name in the header, names the rows."""
    cells, has_header = read_matrix(file)
    keys = set(map(loose, [SUBJECT, *options.factors, *options.source_columns]))
    if has_header and not options.features and keys.intersection(map(loose, cells)):
        raise InputError(
            f"{named('conditions')} does not apply to tables that have their own, as {file} does. "
            f"Leave it out, or add columns with {named('lookup')}."
        )
    first = str(cells.columns[0])
    is_named = first.startswith(UNNAMED) or is_text(cells[first])
    rows = list(map(str, cells.pop(first))) if is_named else []
    columns = list(map(str, cells.columns))
    with errors_in(file):
        if options.features and has_header:
            columns = list(compress(columns, chosen(columns, options.features)))
        values = numbers(cells[columns], file)
        is_numbered = all(map(str.isdecimal, columns))
        if is_numbered and not options.features:
            _check_no_labels(values)
        elif not options.features and len(values) == len(table):
            check_activity(columns, values, table, "Remove them")
    features = tuple(columns) if has_header and (options.features or not is_numbered) else None
    template = images.read_axis(Path(options.template)) if options.template else None

    def load() -> Patterns:
        with errors_in(file):
            return Patterns(values, table, features=template or features, times=options.times)

    subject = Subject(name, str(file), table, load)
    return matched(subject, options, [rows] if rows else [], partial(_check_in_order, rows))


def _check_no_labels(values: Floats) -> None:
    """Without names, only its values can show that a column numbers the rows or holds labels."""
    is_whole = (values % 1 == 0).all(axis=0) & (np.ptp(values, axis=0) > 0)
    has_fractions = (values % 1 > 0).any(axis=0)
    counts_rows = (np.diff(values, axis=0) == 1).all(axis=0) & (len(values) > 5)
    if (odd := counts_rows | (is_whole & (2 * has_fractions.sum() > len(is_whole)))).any():
        raise InputError(
            f"Column {odd.argmax() + 1} of the numbers may count the rows or hold labels. Remove "
            f"it, or add a header and choose with {named('features')}."
        )


def _check_in_order(rows: Sequence[str], _: pd.DataFrame) -> None:
    if rows and (counts := numbers_in(rows)) is not None and (np.diff(counts) < 0).any():
        raise InputError(
            "The numbers of its rows are out of order. Sort them back or, if the conditions are "
            f"in the same order, give {named('match_rows', POSITION)}."
        )


READER = Reader("tables of numbers", SUFFIXES, _read, TemplateOptions)
