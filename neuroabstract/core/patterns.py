"""One subject's activity patterns, with what their rows and columns stand for."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from pathlib import PurePath
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from neuroabstract.core.arrays import Floats, Ints
from neuroabstract.core.brain import BrainAxis
from neuroabstract.core.errors import InputError, errors_in, listed, named
from neuroabstract.core.limits import MAX_FEATURES
from neuroabstract.core.regions import Regions
from neuroabstract.core.times import as_times, described

Features: TypeAlias = BrainAxis | tuple[str, ...] | None
"""What columns are: places in the brain, names (of parcels, say), or just positions."""

MATCHED = "matched"
"""The key of a provenance which says that the conditions are in the order of the patterns."""

UNPLACED = "unplaced"
"""The key of a provenance's warning for when regions are joined to its features by position."""

OVER_TIME = "over_time"
"""The key of a provenance which says that each row was recorded over time, and so is no beta."""

SAMPLED = "sampled"
"""The key of a provenance's `sampling`, for times that are known to be in seconds."""

SENSORS = "sensors"
"""The key of a provenance's channels: by name, where each is `at` in mm, and its `features`."""

TIME_UNIT = "time_unit"
"""The key of a provenance for the unit of its times, where the input tells it."""

GAPS = "gaps"
"""The key of a provenance which says that NaN is where a feature was not recorded in a trial."""


@dataclass(frozen=True, eq=False)
class Patterns:
    """The activity of one subject or network: a row per observation and a column per feature.

    Parameters
    ----------
    data : (n_observations, n_features)
        An array, a DataFrame or a torch tensor. A float32 or float64 array is not copied. With
        `times` it has a third axis, of that length.
    conditions
        A row per observation, in the same order, with a column per factor. Two DataFrames are
        joined by their indexes.
    features
        A name per feature, or the brain axis of other `Patterns`. Region sets join on it.
        By default, the column names of a DataFrame.
    regions
        The regions to analyse unless others are asked for, such as a network's layers.
    subject
        The name to use in result tables.
    simulated
        Whether results and figures should say that the data are simulated.
    times
        The time of each step, rising, or `"START:STEP"`. Each region is analysed at every time.
    independent
        Whether the rows are separate items with no shared noise, such as a model's inputs, so that
        they need no `run` column.
    provenance
        What results should say of how they were made: `warnings`, a list of lines; `features`, one
        line; and `left_out_of_input`, a list of entries for the record.

    Examples
    --------
    >>> na.Patterns(np.ones((2, 3)), pd.DataFrame({"hand": ["left", "right"]})).data.shape
    (2, 3)
    """

    data: Floats = field(repr=False)
    conditions: pd.DataFrame = field(repr=False)
    _: KW_ONLY
    features: Features = field(default=None, repr=False)
    regions: Regions | None = field(default=None, repr=False)
    subject: str | None = None
    simulated: bool = False
    times: Floats | None = field(default=None, repr=False)
    independent: bool = False
    provenance: dict[str, Any] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        given: Any = self.data
        if isinstance(self.conditions, str | PurePath):
            raise InputError("Give `conditions` as a DataFrame, or use read_patterns for files.")
        features: Any = self.features
        if features is None and isinstance(given, pd.DataFrame):
            features = given.columns
        if features is not None and not isinstance(features, BrainAxis):
            features = tuple(map(str, features))
        data = as_matrix(given)
        times = None if self.times is None else as_times(self.times, (0, *data.shape)[-1])
        _check_shape(data.shape, len(self.conditions), times)
        if features is not None and len(features) != data.shape[1]:
            raise InputError(
                f"There are {len(features):,} feature names or places for {data.shape[1]:,} "
                "columns. Give one per column, or the template that they were made from."
            )
        are_frames = isinstance(given, pd.DataFrame) and isinstance(self.conditions, pd.DataFrame)
        if are_frames and (rows := _rows_by_index(given.index, self.conditions)) is not None:
            about = self.provenance | {MATCHED: True}
            vars(self).update(conditions=self.conditions.iloc[rows], provenance=about)
        vars(self).update(data=data, features=features, times=times)


def _no_data() -> Patterns:
    raise LookupError("This subject has a design, and no patterns.")


@dataclass(frozen=True, eq=False)
class Subject:
    """Patterns that are read only when needed, so that a study is analysed one subject at a time.

    Attributes
    ----------
    origin, table_origin
        The files that hold the patterns and the conditions, for messages. Empty for arrays.
    factors
        The factors that the input itself names, if it does.
    provenance
        How the patterns were made, if the input says.
    place
        Where the user listed the subject, from 0. Whatever else is given in turn follows that.
    """

    name: str
    origin: str
    conditions: pd.DataFrame
    load: Callable[[], Patterns] = _no_data
    factors: tuple[str, ...] = ()
    provenance: dict[str, Any] = field(default_factory=dict)
    table_origin: str = ""
    place: int = 0

    def then(self, step: Callable[[Patterns], Patterns]) -> "Subject":
        """The same subject, with one more step after reading."""

        def load() -> Patterns:
            patterns = self.load()
            with errors_in(self.origin or f"Subject {self.name}"):
                return step(patterns)

        return replace(self, load=load)

    def noting(self, warnings: Iterable[str], left_out: Iterable[dict[str, Any]] = ()) -> "Subject":
        """The same subject, with more for the record to say."""
        more: dict[str, list[Any]] = {"warnings": [*warnings], "left_out_of_input": [*left_out]}
        joined = {key: [*self.provenance.get(key, ()), *new] for key, new in more.items() if new}
        return replace(self, provenance=self.provenance | joined)


def as_matrix(values: Any) -> Floats:
    """Take an array, DataFrame or tensor as floats. Masked values become NaN."""
    if hasattr(values, "detach"):
        values = values.detach().cpu().double().numpy()
    try:
        is_masked = np.ma.isMaskedArray(values)
        array = np.ma.filled(values.astype(np.float64), np.nan) if is_masked else np.asarray(values)
        if array.dtype in (np.float32, np.float64):
            return array
        return array.astype(np.float64, casting="unsafe" if array.dtype == object else "same_kind")
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The patterns are not a table of real numbers ({error}). "
            "Keep labels in the conditions table."
        ) from error


def in_order_of(reference: Features, data: Floats, features: Features) -> Floats:
    """Arrange columns as in `reference`, by place or by name. Those that are absent become NaN."""
    if features == reference:
        return data
    if isinstance(reference, BrainAxis) and isinstance(features, BrainAxis):
        columns = reference.columns_in(features)
    elif isinstance(reference, tuple) and isinstance(features, tuple):
        position = {name: column for column, name in enumerate(features)}
        if len(position) < len(features) or len(set(reference)) < len(reference):
            raise InputError("two of their features have the same name")
        columns = np.array([position.get(name, -1) for name in reference])
    else:
        raise InputError("their features are of different kinds")
    if (columns < 0).all():
        raise InputError("they have no feature in common")
    arranged = data[:, columns]
    arranged[:, columns < 0] = np.nan
    return arranged


def rows_named(names: Iterable[Any], keys: Mapping[str, Iterable[Any]]) -> Ints | None:
    """Join patterns to a table by a key that holds their names. One that nearly does is refused.

    `keys` are columns of the table, under what a message should call them. Returns the row of each
    pattern, or None if no key holds the names.
    """
    theirs = pd.Index([*map(str, names)], dtype="string")
    ours = {what: pd.Series([*key]).astype("string") for what, key in keys.items()}
    ours = {what: key for what, key in ours.items() if key.isin(theirs).mean() > 0.5}
    for key in ours.values():
        if key.is_unique and key.isin(theirs).all():
            return pd.Index(key).get_indexer(theirs)
    if not ours or any((key == theirs).all() for key in ours.values()):  # Any name fits an n/a.
        return None
    what, key = next(iter(ours.items()))
    unknown = key[~key.isin(theirs)].dropna()
    cause = f"none is named '{unknown.iloc[0]}'" if len(unknown) else "does not tell the rows apart"
    raise InputError(f"{what} names the patterns, but {cause}. Spell and sort both alike.")


def _rows_by_index(index: "pd.Index[Any]", conditions: pd.DataFrame) -> Ints | None:
    """The row of the conditions for each entry of a DataFrame's index, if that names them."""
    if set(index.names) <= set(conditions.columns):  # As `groupby` makes it.
        tables = index.to_frame(), conditions[list(index.names)]
        names, key = (table.astype(str).agg(", ".join, axis=1) for table in tables)
        return rows_named(names, {f"The key {listed(index.names)}": key})
    keys: dict[str, Any] = {"The index of the conditions": conditions.index}
    if not pd.api.types.is_numeric_dtype(index):
        return rows_named(index, keys | {f"Column '{n}'": c for n, c in conditions.items()})
    by_default = [labels.equals(pd.RangeIndex(len(index))) for labels in (index, conditions.index)]
    if all(by_default) or not index.is_unique or set(index) != set(conditions.index):
        return None
    if any(by_default):
        raise InputError(
            "The indexes of the patterns and the conditions are in different orders, and one only "
            "counts from 0. To join by them, give a measure match_rows='index' or use "
            ".sort_index() on both; if not, match_rows='position' or .reset_index(drop=True)."
        )
    return conditions.index.get_indexer(index)


def _check_shape(shape: tuple[int, ...], n_conditions: int, times: Floats | None) -> None:
    """Refuse patterns that are not a row per condition by a workable number of features."""
    steps, third = ((), "") if times is None else (times.shape, f" × {described(times)}")
    if len(shape) < 2 or 0 in shape or shape[2:] != steps:
        raise InputError(
            f"The patterns have shape {shape}, which does not fit observations × features{third}. "
            f"If a third axis is time, give {named('times', 'START:STEP')} or each step's time."
        )
    if shape[0] != n_conditions:
        fix = f"Give a row for each, or {named('subject_column')} if it holds several subjects"
        raise InputError(
            f"The patterns have {shape[0]:,} rows but the conditions table has {n_conditions:,}. "
            f"{'Transpose the patterns' if shape[1] == n_conditions else fix}."
        )
    if shape[1] > MAX_FEATURES:
        raise InputError(
            f"The patterns have {shape[1]:,} features and the limit is {MAX_FEATURES:,}. "
            "Mask or pool them first."
        )
