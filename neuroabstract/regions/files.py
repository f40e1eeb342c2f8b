"""Region sets that give each feature a label: tables, Series and lists."""

import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from neuroabstract.core.arrays import Ints
from neuroabstract.core.axes import REGION
from neuroabstract.core.brain import BrainAxis
from neuroabstract.core.design import SESSION, SUBJECT
from neuroabstract.core.errors import InputError, counted, errors_in, listed
from neuroabstract.core.patterns import Features
from neuroabstract.core.regions import Regions
from neuroabstract.io.columns import check_spelling
from neuroabstract.io.names import bare_subject, key_names, numbers_in
from neuroabstract.io.tables import UNNAMED, as_label, labels, loose, read_table
from neuroabstract.regions.atlas import codes_by_name, parcel_key
from neuroabstract.regions.sets import Joined, Personal, RegionSet

FEATURE = "feature"

_GIVEN = "`regions`"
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
        The code of each row.
    table
        The other columns that differ in every row, as text.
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

    def join(self, features: Features, n_features: int, subject: str = "") -> Joined:
        names = features if isinstance(features, tuple) else ()
        keys = [column for column in self.table if _IDENTIFIERS.fullmatch(loose(column))]
        # The columns of a DataFrame may have only their numbers as names, in any order.
        numbered = keys and set(names) == set(map(str, range(n_features)))
        if names and not numbered and (ours := self._names_of(names)):
            codes = codes_by_name(names, dict(zip(ours, self.codes, strict=True)), self.name)
            return Joined(self._coded(codes), warnings=self._misspelt(ours, names))
        codes = np.full(n_features, -1)
        codes[self._columns(keys, n_features)] = self.codes
        if numbered:
            return Joined(self._coded(codes[np.array(names, dtype=int)]))
        if isinstance(features, BrainAxis) and features.is_volume:
            self._refuse_c_order(codes, features)
        return Joined(self._coded(codes), by_position=True)

    def _names_of(self, features: Sequence[str]) -> list[str]:
        """The column `feature` if it holds names, or else one that holds most of these, if any."""
        wanted = set(map(parcel_key, features))
        shared = {key: self.table[key].map(parcel_key).isin(wanted).sum() for key in self.table}
        if FEATURE in shared and (shared[FEATURE] or _as_numbers(self.table[FEATURE]) is None):
            return self.table[FEATURE].tolist()
        best = max(shared, key=shared.__getitem__, default=None)
        return self.table[best].tolist() if 2 * shared.get(best, 0) > len(wanted) else []

    def _misspelt(self, *names: Sequence[str]) -> list[str]:
        ours, theirs = ({parcel_key(name): name for name in some} for some in names)
        absent = [name for key, name in ours.items() if key not in theirs]
        unlisted = [name for key, name in theirs.items() if key not in ours]
        line = (
            f"{self.name} lists features that the data lack ({listed(absent, 3)}), and lacks some "
            f"that they have ({listed(unlisted, 3)}). Check their spelling."
        )
        return [line] if absent and unlisted else []

    def _columns(self, keys: Sequence[Hashable], n_features: int) -> Ints:
        """Each row's column of the data, by `feature` or else by one of the `keys` or in order."""
        keys, table = ([FEATURE], self.table[[FEATURE]]) if FEATURE in keys else (keys, self.table)
        orders = {}
        for name, numbers in ((name, _as_numbers(cells)) for name, cells in table.items()):
            if numbers is not None and numbers.min() == 0 and numbers.max() < n_features:
                orders[name] = numbers
            elif numbers is not None and numbers.min() > 0 and numbers.max() == n_features:
                orders[name] = numbers - 1
        if FEATURE not in orders and len(self.codes) != n_features:
            unclear = " Numbers of only some leave it unclear whether from 0 or from 1."
            raise InputError(
                f"The data have {n_features:,} features but there are {len(self.codes):,} labels "
                f"in {self.name}. Give one label per feature, with n/a for no region."
                + (unclear if FEATURE in keys and _as_numbers(table[FEATURE]) is not None else "")
            )
        if keys and not orders and n_features > 1:
            rising = numbers_in(table[keys[0]])  # `v1`, `v2` … `v10` show that no row was moved.
            if rising is None or (np.diff(rising) < 0).any():
                raise InputError(
                    f"{self.name} names its features ({listed(table[keys[0]], 3)}), but the data "
                    "do not. Name the data's columns, or number the features from 0 in their order."
                )
        columns = next((orders[key] for key in keys if key in orders), np.arange(n_features))
        for name, order in orders.items():
            if (order != columns).any():
                raise InputError(
                    f"{self.name}: column '{name}' may number the features, in another order. "
                    f"Rename the column that does to `{FEATURE}`, or remove this one."
                )
        return columns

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


def read_regions(path: Path, whose: Whose) -> RegionSet:
    """Read a table with a `region` column."""
    table = read_table(path, [REGION, FEATURE])
    if REGION in table.columns:
        table[REGION] = labels(table[REGION])
        with errors_in(path):
            check_spelling(table[REGION], REGION)
    return _of_table(str(path), table, whose)


def given_labels(given: Any, whose: Whose = NOBODY) -> RegionSet:
    """Take a label per feature. A DataFrame is a region table, and an index says which feature."""
    if isinstance(given, list | tuple) and any(map(is_flat, given)):
        if len(given) != len(whose.subjects):
            raise InputError(
                f"{_GIVEN} has {counted(len(given), 'list')} of labels for "
                f"{counted(len(whose.subjects), 'subject')}. Give one flat list with a label per "
                "feature, or a list for each subject."
            )
        return labels_of_each(dict(zip(whose.subjects, given, strict=True)), whose)
    if isinstance(given, dict | pd.Series):
        given = pd.Series(given).to_frame(REGION)
    if not isinstance(given, pd.DataFrame):
        return FeatureLabels.of(_GIVEN, given, pd.DataFrame())
    table, index = given.copy(), given.index
    is_shared = _subject_column(table, whose) is not None and not index.name
    if FEATURE not in table.columns and index.is_unique and index.nlevels == 1 and not is_shared:
        # A table's own columns say more than an index that only counts its rows.
        counts, is_bare = index.equals(pd.RangeIndex(len(index))), len(table.columns) == 1
        if is_bare or not counts:
            table.insert(0, FEATURE if is_bare and not counts else UNNAMED, index)
    return _of_table(_GIVEN, table, whose)


def labels_of_each(given: Mapping[Any, Any], whose: Whose) -> RegionSet:
    """Take a label per feature for each subject, by their name."""
    own = {bare_subject(str(subject)): labelled for subject, labelled in given.items()}
    return Personal.of(_GIVEN, whose.subjects, lambda name: given_labels(own[bare_subject(name)]))


def is_flat(given: object) -> bool:
    """Whether it is a list, or an array with one axis."""
    return isinstance(given, list | tuple | range) or getattr(given, "ndim", 0) == 1


def _of_table(name: str, table: pd.DataFrame, whose: Whose) -> RegionSet:
    if REGION not in table.columns or (regions := table.pop(REGION)).isna().all():
        raise InputError(
            f"{name} has no column 'region' with values, only {listed(table.columns, 20)}. "
            "Name each feature's region there."
        )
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


def _subject_column(table: pd.DataFrame, whose: Whose) -> str | None:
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


def _as_numbers(cells: "pd.Series[str]") -> Ints | None:
    """The cells as whole numbers from 0, if all are: `7`, `7,0` or `7.000e+00`."""
    numbers = pd.to_numeric(cells.str.replace(",", "."), errors="coerce")
    is_whole = numbers.between(0, 1e15) & (numbers == numbers.round())
    return numbers.to_numpy(int) if is_whole.all() else None
