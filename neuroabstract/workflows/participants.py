"""What a table of participants says of the subjects: their group or score, and covariates.

A column becomes a Series that is either categorical or of floats.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neuroabstract.core.declared import as_names
from neuroabstract.core.design import SUBJECT
from neuroabstract.core.errors import InputError, listed, named
from neuroabstract.inference.second_level import LEAST_SUBJECTS
from neuroabstract.io.conditions import read_conditions
from neuroabstract.io.filters import comparable
from neuroabstract.io.names import bare_subject
from neuroabstract.io.tables import as_label, numbers

_MISSING = {"n/a", "na", "<na>", "null"}


def rows_of(subjects: Sequence[str], given: Any, columns: Sequence[str]) -> pd.DataFrame:
    """The rows of those subjects who are listed, in their order and under their own names."""
    if isinstance(given, pd.DataFrame):
        table = given.rename(columns={"participant_id": SUBJECT}).reset_index(drop=True)
    else:
        table = read_conditions(Path(given), columns)
    for name in (SUBJECT, *columns):
        if name not in table.columns:
            raise InputError(f"There is no column '{name}', only {listed(table.columns, 20)}.")
    labels = pd.Index(table[SUBJECT].astype(str).map(bare_subject))
    if not labels.is_unique:
        raise InputError(f"Subject {labels[labels.duplicated()][0]} has two rows. Keep one.")
    rows = labels.get_indexer(pd.Index(map(bare_subject, subjects)))
    if (rows < 0).all():
        raise InputError(
            f"No subject of the result ({listed(subjects, 3)}) is listed. Name them alike."
        )
    table = table.iloc[rows[rows >= 0]].astype(object)
    return table.where(table.notna(), None).assign(**{SUBJECT: np.array(subjects)[rows >= 0]})


def as_groups(cells: "pd.Series[Any]", values: Sequence[Any] | None) -> "pd.Series[Any]":
    """The group of each row that has a value, or NaN if it is none of `values`.

    By default the groups are all of the column's values, in sorted order.
    """
    column = cells.name
    spelling = {comparable(value): as_label(str(value)) for value in cells.dropna().unique()}
    groups = as_names(values) or tuple(spelling[key] for key in sorted(spelling))
    keys = list(map(comparable, groups))
    doubtful = not values and len(keys) > 2 and _MISSING & set(keys)
    if len(set(keys)) < max(2, len(keys)) or not set(keys) <= set(spelling) or doubtful:
        raise InputError(
            f"Name two values of column '{column}' or more, as in {column}=A,B. "
            f"It has {listed(sorted(spelling.values()))}."
        )
    text = cells.dropna().map(comparable)
    names = text[~text.isin(_MISSING - set(keys))].map(dict(zip(keys, groups, strict=True)))
    found = names.astype(pd.CategoricalDtype(list(groups)))
    if (sizes := found.value_counts(sort=False)).min() < 2:
        raise InputError(
            f"Group '{sizes.idxmin()}' of column '{column}' has one subject, and a comparison "
            f"needs at least two subjects in each group. Name the others, as in {column}=A,B, or "
            f"use {named('score')} for numbers."
        )
    return found


def as_score(cells: "pd.Series[Any]", origin: Path) -> "pd.Series[float]":
    """The number of each row that has one."""
    scores = _numbers(cells, origin).dropna()
    if len(scores) < LEAST_SUBJECTS or scores.nunique() < 2:
        raise InputError(
            f"Column '{cells.name}' gives nothing to compare. It needs at least three subjects, "
            "and some spread."
        )
    return scores


def as_covariate(rows: pd.DataFrame, column: str, origin: Path) -> "pd.Series[Any]":
    """Numbers if the column has any number in it, and otherwise categories."""
    text = rows[column].map(comparable)
    has_number = pd.to_numeric(text.str.replace(",", "."), errors="coerce").notna().any()
    categories = text.mask(text.isin(_MISSING)).astype("category")
    values = _numbers(rows[column], origin) if has_number else categories
    if absent := rows[SUBJECT][values.isna()].tolist():
        raise InputError(
            f"The covariate '{column}' has no value for subject {listed(absent)}. Fill it in, or "
            "remove their row to leave them out."
        )
    if values.nunique() < 2:
        raise InputError(
            f"The covariate '{column}' is constant, so it explains nothing. Leave it out."
        )
    return values


def _numbers(cells: "pd.Series[Any]", origin: Path) -> "pd.Series[float]":
    values = pd.Series(numbers(cells.to_frame(), origin)[:, 0], cells.index, name=cells.name)
    return values.where(np.isfinite(values))
