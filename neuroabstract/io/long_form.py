"""Tables with a row for each feature of each observation."""

import re
from collections.abc import Iterator
from itertools import compress
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from neuroabstract.core.arrays import Floats, Ints
from neuroabstract.core.design import SESSION, SUBJECT, in_natural_order
from neuroabstract.core.errors import InputError, joined, listed, named, refusal
from neuroabstract.core.options.inputs import ReaderOptions
from neuroabstract.core.patterns import as_matrix
from neuroabstract.io.columns import check_spelling, find_column, matches
from neuroabstract.io.conditions import rows_by_subject
from neuroabstract.io.features import RESERVED
from neuroabstract.io.tables import UNNAMED, as_label, loose, numbers, relabelled

_OF_FEATURES = (
    r"(roi|region|area|parcel|ch|chan|channel|electrode|sensor|feature|vox|voxel|vertex|neuron|"
    r"unit|variable|hemi|hemisphere|layer|band)_?(name|id|label|index|idx|number|num|no|nr)?"
)
_OF_SAMPLES = r"(time|times|timepoint|bin|sample|latency|freq|frequency)(_.*)?"

_Names: TypeAlias = NDArray[np.object_]
"""The feature of each row."""


class Wide(NamedTuple):
    """One subject's observations × features.

    `keys` are the columns that tell the observations apart, and `gaps` the features that some lack.
    """

    subject: str
    conditions: pd.DataFrame
    features: list[str]
    values: Floats
    keys: list[str]
    gaps: list[str]


def _columns(long: str) -> list[str]:
    """The columns that name the feature and, last, the one of values."""
    names, _, value = str(long).partition("=")
    if "=" in value or not all(columns := [name.strip() for name in (*names.split(","), value)]):
        raise refusal("long", long, "give the columns of features and values, as in voxel=beta")
    return columns


def check_wide(table: pd.DataFrame, keys: list[str], others: list[str], values: list[str]) -> None:
    """Refuse a table in which one of the `others` seems to name the feature of each row.

    Its name may say so. Or it runs through all its values for each of the `keys`, beside hardly
    any other columns of numbers, which are the `values`.
    """
    for name in others:
        rest = [column for column in values if column != name]
        is_named = re.fullmatch(_OF_FEATURES, loose(name))
        if not (is_named or (keys and len(rest) in (1, 2) and loose(name) not in RESERVED)):
            continue
        in_all = table.groupby(SUBJECT)[name].transform("nunique")
        in_each = table.groupby(keys or SUBJECT, dropna=False)[name].transform("nunique")
        recurs = (in_each == in_all).mean() > 0.5 and len(rest) < in_all.max() < len(table) / 2
        if in_all.min() > 1 and (is_named or recurs):
            flag = named("long", f"{name}={rest[0] if len(rest) == 1 else 'VALUE'}")
            raise InputError(
                f"Rows with different values of '{name}' would count as repeats. If it names the "
                f"feature of each row, give {flag}. If they are repeats, give {named('features')}."
            )


def widened(
    table: pd.DataFrame, long: str, keys: list[str], options: ReaderOptions, origin: str
) -> Iterator[Wide]:
    """Gather the rows of each observation. `keys` are the columns that are known to describe it."""
    *parts, value = (find_column(table, name, "long") for name in _columns(long))
    if len({*parts, value, *keys}) < len(parts) + 1 + len(keys):
        raise refusal("long", long, "give different columns, and no factor, run or subject")
    if (is_blank := table[parts].isna().any(axis=1)).any():
        raise InputError(f"{_rows(origin)} {is_blank.idxmax()} names no feature. Fill it in.")
    each = (relabelled(table[part], lambda cell: as_label(str(cell))) for part in parts)
    names = np.array(list(map("_".join, zip(*each, strict=True))), dtype=object)
    is_kept = np.ones(len(table), bool)
    for column, wanted in options.select.items():  # It may choose features, and not observations.
        found = find_column(table, column)
        if found not in (None, *keys) and _is_of_features(table, found, names):
            is_kept &= matches(table, {found: wanted})[0]
            if not is_kept.any():
                choice = listed(table[found].unique())
                raise InputError(f"No row is left by {column}={wanted[0]}. Choose from {choice}.")
    table, names = table[is_kept], names[is_kept]
    values = numbers(table[[value]], Path(origin)) if origin else as_matrix(table[[value]])
    table = table.drop(columns=value)
    keys = [*keys, *_telling_repeats(table, keys, names, long, origin)]
    for subject, rows in sorted(rows_by_subject(table).items()):
        own = table.iloc[rows]
        features = sorted(set(names[rows]), key=lambda name: (in_natural_order(name), name))
        if origin:
            check_spelling(features, joined(parts))
        place = _groups(own, keys), pd.Index(features).get_indexer(pd.Index(names[rows]))
        data = np.full((place[0].max() + 1, len(features)), np.nan)
        data[place] = values[rows, 0]
        has_gap = np.bincount(place[1]) < len(data)
        if has_gap.all():
            raise InputError(
                f"No feature of subject {subject} has a row for each combination of "
                f"{listed(keys)}. Name columns that describe no observation in "
                f"{named('not_features')}. If sessions recorded different features, give "
                f"{named('subject_column', SESSION)}."
            )
        selected = [find_column(own, column) for column in options.select]
        is_constant = own.groupby(place[0]).nunique(dropna=False).max() == 1
        for column in set(selected).intersection(own.columns[~is_constant]):
            if not _is_of_features(own, column, names[rows]):
                raise InputError(
                    f"'{column}' differs among the rows of one observation, so it cannot "
                    f"choose observations. Leave it out of {named('select')}."
                )
        firsts = np.unique(place[0], return_index=True)[1]
        conditions = own.iloc[firsts].loc[:, is_constant | own.columns.isin(selected)]
        yield Wide(subject, conditions, features, data, keys, list(compress(features, has_gap)))


def _telling_repeats(
    table: pd.DataFrame, keys: list[str], names: _Names, long: str, origin: str
) -> list[str]:
    """The other columns of labels, if the `keys` alone do not tell the observations apart."""

    def twins(columns: list[str]) -> Ints:
        rows = _groups(table[columns].assign(**{"": names}), [*columns, ""])
        return np.flatnonzero(rows == np.argmax(np.bincount(rows) > 1))[:2]

    if len(twins(keys)) == 1:
        return []
    others = [c for c in table.columns if c not in keys and not c.startswith(UNNAMED)]
    more = [c for c in others if not _is_of_features(table, c, names) and _holds_labels(table[c])]
    if len(pair := twins([*keys, *more])) == 1:
        return more
    fix = "Remove one, or add a column such as `trial` that tells repeats apart"
    differing = (c for c in others if table[c].iloc[pair].nunique() > 1)
    if column := next((c for c in differing if _is_of_features(table, c, names)), None):
        flag = named("long", f"{column},{long}")
        fix = f"Choose one {column} with {named('select')}, or give {flag} for all as features"
    raise InputError(
        f"{_rows(origin)}s {joined(table.index[pair])} both hold '{names[pair[0]]}' for the same "
        f"{joined([*keys, *more])}. {fix}."
    )


def _is_of_features(table: pd.DataFrame, column: str, names: _Names) -> bool:
    """Whether its name says so, or it has one value for each feature, as a coordinate has."""
    if re.fullmatch(f"{_OF_FEATURES}|{_OF_SAMPLES}", loose(column)):
        return True
    each = table[column].groupby([table[SUBJECT].to_numpy(), names])
    return each.nunique().max() <= 1 < table.groupby(SUBJECT)[column].nunique().max()


def _holds_labels(column: "pd.Series[str]") -> bool:
    """Fractions, such as t-values, are further measurements, unless they have a reserved name."""
    values = pd.Series(column.dropna().unique()).astype(str)
    is_fraction = values.str.fullmatch(r"[-+−]?\d*[.,]\d*[1-9]\d*([eE][-+]?\d+)?")
    return loose(column.name) in RESERVED or not (is_fraction.any() or column.is_unique)


def _groups(table: pd.DataFrame, columns: list[str]) -> Ints:
    return table.groupby(columns, dropna=False, sort=False, observed=True).ngroup().to_numpy()


def _rows(origin: str) -> str:
    return "Line" if origin else "Row"
