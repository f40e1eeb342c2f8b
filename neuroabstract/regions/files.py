"""Region sets that give each feature a label: tables, Series and lists."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from neuroabstract.core.arrays import Ints
from neuroabstract.core.brain import BrainAxis
from neuroabstract.core.design import SESSION, SUBJECT
from neuroabstract.core.errors import InputError, counted, errors_in, listed
from neuroabstract.core.patterns import Features
from neuroabstract.core.regions import Regions, group_columns
from neuroabstract.io.names import bare_subject, key_names
from neuroabstract.io.tables import (
    UNNAMED,
    as_label,
    check_spelling,
    labels,
    loose,
    read_table,
    require_columns,
)
from neuroabstract.regions.atlas import RegionSet, codes_by_name, order_of_voxels, parcel_key
from neuroabstract.regions.family import Personal

FEATURE = "feature"

_IDENTIFIERS = re.compile(
    rf"{loose(UNNAMED)}.*|index|id|number|"
    r"(feature|column|voxel|vertex|channel|electrode|unit|neuron)(_(index|idx|id|number|name))?"
)
"""The columns that are taken to say which feature a row is about."""


class Whose(NamedTuple):
    """The subjects in the order given, and what the user calls the column that names them."""

    subjects: Sequence[str] = ()
    column: str | None = None


NOBODY = Whose()


@dataclass(frozen=True, eq=False, kw_only=True)
class FeatureLabels(RegionSet):
    """A row per feature. If a column names or numbers the features, it decides and not the order.

    Attributes
    ----------
    codes
        The position in `names` of each row's region, or -1.
    table
        The other columns, as text.
    """

    codes: Ints
    table: pd.DataFrame

    @classmethod
    def of(cls, name: str, regions: Any, table: pd.DataFrame) -> "FeatureLabels":
        """Take a label per row, and whatever else is known of the rows."""
        if FEATURE in table.columns and table[FEATURE].nunique() < len(table):
            raise InputError(f"{name}: the features have a gap or a repeat. List each once.")
        with errors_in(name):
            given = Regions.from_labels(regions)
        codes = np.full(len(regions), -1)
        for code, members in enumerate(given.members):
            codes[members] = code
        table = table.dropna(axis=1).astype(str).apply(labels)
        distinct = [column for column, cells in table.items() if cells.is_unique]
        return cls(name=name, names=tuple(given.names), codes=codes, table=table[distinct])

    def uses_position(self, features: Features) -> bool:
        return self._name_column(features) is None and not self._has_numbers(features)

    def join(self, features: Features, n_features: int) -> Regions:
        if (column := self._name_column(features)) is not None:
            of_name = dict(zip(self.table[column], self.codes.tolist(), strict=True))
            codes = codes_by_name(features, of_name, self.name)
        else:
            codes = np.full(n_features, -1)
            codes[self._columns(n_features)] = self.codes
        if self._has_numbers(features):
            codes = codes[np.array(features, dtype=int)]
        if isinstance(features, BrainAxis) and features.is_volume:
            self._refuse_c_order(codes, features)
        return Regions(self.names, group_columns(codes, len(self.names)))

    def cautions(self, features: Features) -> Iterator[str]:
        yield from order_of_voxels(f"The flat labels in {self.name}", features)
        if isinstance(features, tuple) and (column := self._name_column(features)) is not None:
            ours, theirs = ({parcel_key(n): n for n in x} for x in (self.table[column], features))
            absent = [name for key, name in ours.items() if key not in theirs]
            unlisted = [name for key, name in theirs.items() if key not in ours]
            if absent and unlisted:
                yield (
                    f"{self.name} lists features that the data lack ({listed(absent, 3)}), and "
                    f"lacks some that they have ({listed(unlisted, 3)}). Check their spelling."
                )

    def _has_numbers(self, features: Features) -> bool:
        """Whether the features' names are a DataFrame's own numbers, and our rows say which."""
        if not (isinstance(features, tuple) and any(map(_is_identifier, self.table.columns))):
            return False
        return set(features) == set(map(str, range(len(features))))

    def _name_column(self, features: Features) -> Any:
        """The column that holds the features' names, if the features have names."""
        if not isinstance(features, tuple) or self._has_numbers(features):
            return None
        wanted = set(map(parcel_key, features))
        shared = {
            name: cells.map(parcel_key).isin(wanted).sum() for name, cells in self.table.items()
        }
        if FEATURE in shared and (shared[FEATURE] or _as_numbers(self.table[FEATURE]) is None):
            return FEATURE
        best = max(shared, key=shared.__getitem__, default=None)
        return best if best is not None and 2 * shared[best] > len(wanted) else None

    def _columns(self, n_features: int) -> Ints:
        """Each row's column in data whose features have no names."""
        in_order = np.arange(len(self.codes))
        if FEATURE in self.table.columns:
            return self._listed_columns(self.table[FEATURE], n_features)
        self._check_count(n_features)
        orders = {}
        for column, cells in self.table.items():
            numbers = _as_numbers(cells)
            if numbers is not None and numbers.min() < 2 and np.ptp(numbers) == n_features - 1:
                orders[column] = numbers - numbers.min()
        for column in () if orders else self.table.columns:
            if _is_identifier(column):
                return self._listed_columns(self.table[column], n_features)
        moved = {column: order for column, order in orders.items() if (order != in_order).any()}
        if not moved:
            return in_order
        if len(orders) > 1 or not _is_identifier(column := next(iter(moved))):
            raise InputError(
                f"{self.name}: column '{next(iter(moved))}' may number the features, and is not "
                f"in order. Rename the column that does to `{FEATURE}`, or remove this one."
            )
        return moved[column]

    def _listed_columns(self, cells: "pd.Series[str]", n_features: int) -> Ints:
        numbers = _as_numbers(cells)
        if numbers is not None and numbers.min() == 0 and numbers.max() < n_features:
            return numbers
        if numbers is not None and numbers.min() > 0 and numbers.max() == n_features:
            return numbers - 1
        if numbers is not None and len(numbers) < n_features:
            raise InputError(
                f"{self.name} numbers only some of the {n_features:,} features, and it is unclear "
                "whether from 0 or from 1. List them all, with n/a for no region."
            )
        self._check_count(n_features)
        if not _in_natural_order(cells.tolist()):
            raise InputError(
                f"{self.name} names its features ({listed(cells, 3)}), but the data do not. Name "
                "the data's columns, or number the features from 0 in the order of the data."
            )
        return np.arange(n_features)

    def _check_count(self, n_features: int) -> None:
        if len(self.codes) != n_features:
            raise InputError(
                f"The data have {n_features:,} features but there are {len(self.codes):,} labels "
                f"in {self.name}. Give one label per feature."
            )

    def _refuse_c_order(self, codes: Ints, brain: BrainAxis) -> None:
        """Regions are in one piece, so the right order gives the fewer borders."""

        def borders(voxels: Ints) -> int:
            grid = np.full(brain.shape or (), np.nan)
            grid.flat[voxels] = codes
            return sum(int((np.abs(np.diff(grid, axis=n)) > 0).sum()) for n in range(3))

        if 2 * borders(np.sort(brain.voxels)) < borders(brain.voxels):
            raise InputError(
                f"The flat labels in {self.name} seem to be in C order, and voxels are in Fortran "
                "order here. Give the atlas as an image or a 3-D array, without flattening it."
            )


def read_regions(path: Path, whose: Whose = NOBODY) -> RegionSet:
    """Read a table with a `region` column."""
    table = read_table(path, ["region", FEATURE])
    require_columns(table, ["region"], path)
    regions = labels(table.pop("region"))
    if regions.isna().all():
        raise InputError(f"{path} has no value in its column 'region'. Name each feature's region.")
    with errors_in(path):
        check_spelling(regions, "region")
    return _of_table(str(path), regions, table, whose)


def given_labels(given: Any, whose: Whose = NOBODY) -> RegionSet:
    """Take a label per feature. A DataFrame is a region table, and an index says which feature."""
    name = "`regions`"
    if isinstance(given, dict):
        given = pd.Series(given)
    if isinstance(given, list | tuple) and any(map(is_flat, given)):
        if len(given) != len(whose.subjects):
            raise InputError(
                f"{name} has {counted(len(given), 'list')} of labels for "
                f"{counted(len(whose.subjects), 'subject')}. Give one flat list with a label per "
                "feature, or a list for each subject."
            )
        return labels_of_each(dict(zip(whose.subjects, given, strict=True)), whose)
    if not isinstance(given, pd.Series | pd.DataFrame):
        return FeatureLabels.of(name, given, pd.DataFrame())
    table = given.to_frame("region") if isinstance(given, pd.Series) else given.copy()
    if "region" not in table.columns:
        raise InputError(f"{name} has no column `region`. It has {listed(table.columns)}.")
    if _subject_column(table, whose) is not None and not table.index.name:
        return _of_table(name, table.pop("region"), table, whose)
    if FEATURE not in table.columns and given.index.is_unique and given.index.nlevels == 1:
        # A table's own columns say more than an index that only counts its rows.
        counts = given.index.equals(pd.RangeIndex(len(given)))
        if table.shape[1] == 1 or not counts:
            table.insert(0, FEATURE if table.shape[1] == 1 and not counts else UNNAMED, given.index)
    return _of_table(name, table.pop("region"), table, whose)


def labels_of_each(given: Mapping[Any, Any], whose: Whose) -> RegionSet:
    """Take a label per feature for each subject, by their name."""
    by_subject = {bare_subject(str(subject)): labelled for subject, labelled in given.items()}
    return Personal.of(
        "`regions`", whose.subjects, lambda subject: given_labels(by_subject[bare_subject(subject)])
    )


def is_flat(given: Any) -> bool:
    """Whether it is a list, or an array with one axis."""
    return isinstance(given, list | tuple | range) or getattr(given, "ndim", 0) == 1


def _of_table(name: str, regions: "pd.Series[Any]", table: pd.DataFrame, whose: Whose) -> RegionSet:
    if (column := _subject_column(table, whose)) is None:
        return FeatureLabels.of(name, regions, table)
    owners = labels(table.pop(column).astype(str)).astype(str).map(bare_subject).to_numpy()

    def rows_of(subject: str) -> RegionSet:
        if not (is_theirs := owners == bare_subject(subject)).any():
            raise InputError(
                f"{name} has no rows for {column} {subject}, only for "
                f"{listed(dict.fromkeys(owners))}. Name them alike, or remove that column."
            )
        return FeatureLabels.of(name, regions[is_theirs], table[is_theirs])

    return Personal.of(name, whose.subjects, rows_of)


def _subject_column(table: pd.DataFrame, whose: Whose) -> Any:
    """The column that says whose each feature is, if it names any of the subjects."""
    keys = {key: name for name, key in key_names(table.columns).items()}
    known = set(map(bare_subject, whose.subjects))
    for name in (whose.column, keys.get(SUBJECT, SUBJECT), keys.get(SESSION, SESSION)):
        if name in table.columns:
            found = {bare_subject(as_label(str(cell))) for cell in table[name].unique()}
            # One array that holds all sessions may be called 01, like the first of them.
            repeats = FEATURE in table.columns and not table[FEATURE].is_unique
            if len(found) > 1 and found & known and (repeats or len(known) > 1):
                return name
    return None


def _is_identifier(column: object) -> bool:
    return bool(_IDENTIFIERS.fullmatch(loose(column)))


def _as_numbers(cells: "pd.Series[str]") -> Ints | None:
    """The cells as whole numbers from 0, if all are: `7`, `7,0` or `7.000e+00`."""
    numbers = pd.to_numeric(cells.str.replace(",", "."), errors="coerce")
    is_whole = numbers.between(0, 1e15) & (numbers == numbers.round())
    return numbers.to_numpy(int) if is_whole.all() else None


def _in_natural_order(names: list[str]) -> bool:
    """`v1`, `v2` … `v10`: one stem with rising numbers shows that the rows were not moved."""
    parts = [re.fullmatch(r"(\D*)(\d+)", name) for name in names]
    numbered = [(part[1], int(part[2])) for part in parts if part]
    one_stem = len(numbered) == len(names) and len({stem for stem, _ in numbered}) == 1
    return one_stem and numbered == sorted(numbered)
