"""Which named columns are activity. Names and `features` choose, and values can only refuse."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from neuroabstract.core.arrays import Bools, Floats
from neuroabstract.core.design import SUBJECT
from neuroabstract.core.errors import InputError, joined, listed, named
from neuroabstract.core.patterns import Patterns

RESERVED = {
    *("onset", "duration", "time", "iti", "trial", "block", "item", "age"),
    *("response", "response_time", "rt", "accuracy", "correct", "confidence", "rating"),
    *("pupil", "fd", "framewise_displacement"),
}
"""Columns of these names describe an observation, and are not its activity."""


def matching(names: Sequence[str], pattern: str) -> Bools:
    """Mark the name itself, or else those that fit it as a shell pattern, in any letter case."""
    if pattern in names:
        return np.array(names) == pattern
    return np.array([fnmatchcase(name.casefold(), pattern.casefold()) for name in names], bool)


def chosen(names: Sequence[str], wanted: Sequence[str], keyword: str = "features") -> Bools:
    """Mark the names that are wanted. Each of `wanted` must match one."""
    marks = np.zeros(len(names), dtype=bool)
    for pattern in wanted:
        if not (found := matching(names, pattern)).any():
            raise InputError(
                f"No feature is named '{pattern}'. Choose {named(keyword)} from {listed(names)}."
            )
        marks |= found
    return marks


def with_features(patterns: Patterns, wanted: Sequence[str]) -> Patterns:
    """Keep only the wanted features."""
    if not isinstance(patterns.features, tuple) or patterns.regions is not None:
        raise InputError(
            f"{named('features')} chooses among named columns, and these have no names or come "
            f"with regions. Use {named('regions')}."
        )
    # A channel that is bad in one subject may be asked for in all.
    entries = patterns.provenance.get("left_out_of_input", ())
    lost = [name for entry in entries if "features" in entry for name in entry.get("names", ())]
    marks = chosen([*patterns.features, *lost], wanted)[: len(patterns.features)]
    if not marks.any():
        raise InputError(f"All of {named('features')} are bad or hold no brain data. Add others.")
    names = tuple(compress(patterns.features, marks))
    return replace(patterns, data=patterns.data[:, marks], features=names)


def is_text(cells: Iterable[Any]) -> bool:
    """Whether most cells are words. A few among numbers are a mistake, which `numbers` reports."""
    filled = [str(cell) for cell in cells if pd.isna(cell) is not True and str(cell) != "NA"]
    number = r"[-+−]?[.,]?\d[\d.,' ]*([eE][-+]?\d+)?$"
    return 2 * sum(bool(re.match(number, cell)) for cell in filled) < len(filled)


def check_activity(names: Sequence[str], values: Floats, rows: pd.DataFrame, fix: str) -> None:
    """Refuse `values` (n_rows, n_names) if some columns may be behaviour or bookkeeping.

    `rows` holds the conditions, and `fix` says how the user leaves a column out.
    """
    table = pd.DataFrame(np.where(np.isfinite(values), values, np.nan))
    spreads = table.groupby(np.asarray(rows.get(SUBJECT, np.zeros(len(table))))).std()
    sizes, stems = table.abs().mean(), pd.Series(names).str.replace(r"\d+$", "#", regex=True)
    # V1 to V4 beside MT are too few to be a series.
    has_series = stems.value_counts().max() >= max(6, 0.8 * len(names))
    signs = {
        "no number in the name": has_series & ~stems.str.endswith("#"),
        "only whole numbers": (sizes > 0) & ((table - table.round()).abs().max() == 0),
        "one value in each subject": (spreads.max() == 0) & (table.min() < table.max()),
        "a far larger SD": _far_above(spreads.median()),
        "far larger values": _far_above(sizes),
    }
    odd = {sign: marks for sign, marks in signs.items() if 0 < 2 * marks.sum() < len(names)}
    if 0 < (worded := pd.Series(names).map(_has_reserved_word)).sum() < len(names):
        odd["a reserved word in the name"] = worded
    if (shared := pd.Series(names).isin(rows.columns)).any():
        odd["the name of a column of the conditions"] = shared
    if odd:
        raise InputError(
            "Some columns may not be activity: "
            f"{listed(compress(names, pd.DataFrame(odd).any(axis=1)))}. Unlike the rest, they "
            f"have {joined(odd, 'or')}. {fix}, or give {named('features')} '*' to take all."
        )


def _far_above(sizes: "pd.Series[float]") -> "pd.Series[bool]":
    """Mark up to a quarter of the sizes, if they are over 8 times all the others."""
    top = sizes[sizes > 0].nlargest(1 + len(sizes) // 4).to_numpy()
    return sizes > top[1:][top[:-1] > 8 * top[1:]].min(initial=np.inf)


def _has_reserved_word(name: str) -> bool:
    """As `respTime`, `RT (ms)` and `acc` have. `Rt_amygdala` and `ACC` are regions."""
    apart = re.sub(r"^Rt(?=[\W_])|(?<=[a-z])(?=[A-Z])", " ", name)
    return name in ("acc", "Acc") or bool(RESERVED & set(re.findall("[a-z]+", apart.casefold())))
