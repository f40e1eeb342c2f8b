"""Which named columns are activity. Names and `features` choose, and doubt is a refusal."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import compress

import numpy as np
import pandas as pd

from neuroabstract.core.arrays import Bools, Floats, Ints
from neuroabstract.core.errors import InputError, joined, listed, named
from neuroabstract.core.patterns import Patterns

RESERVED = {
    *("onset", "duration", "time", "iti", "trial", "block", "item", "age"),
    *("response", "response_time", "rt", "accuracy", "correct", "confidence", "rating"),
    *("pupil", "fd", "framewise_displacement"),
}
"""Columns of these names describe an observation, and are not its activity."""

_FAR = 8
"""How many times the rest's SD, or their largest value, a column must reach to raise a doubt."""

_LEAST_SERIES = 6
"""How many numbered columns make a name without a number odd. V1 to V4 beside MT are too few."""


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


def check_activity(names: Sequence[str], values: Floats, subject_of_row: Ints, fix: str) -> None:
    """Refuse `values` (n_rows, n_names) if a few columns may be behaviour or bookkeeping."""
    known = np.where(np.isfinite(values), values, np.nan)
    by_subject, filled = pd.DataFrame(known).groupby(subject_of_row), np.nan_to_num(known)
    spread = np.nan_to_num(by_subject.std().median().to_numpy())
    spreads = np.sort(spread[spread > 0])[::-1][: 1 + len(names) // 4]
    below_gaps = spreads[1:][spreads[:-1] > _FAR * spreads[1:]]
    signed = (filled < 0).any(axis=0) & (filled > 0).any(axis=0)
    reach = np.abs(filled[:, signed]).max() if signed.mean() >= 0.75 else np.inf
    stems = [re.sub(r"\d+$", "#", name) for name in names]
    has_series = Counter(stems).most_common(1)[0][1] >= max(_LEAST_SERIES, 0.8 * len(names))
    signs = {
        "no number in the name": has_series & ~np.char.endswith(stems, "#"),
        "only whole numbers": filled.any(axis=0) & (filled == np.rint(filled)).all(axis=0),
        "one value in each subject": (spread == 0) & (by_subject.first().nunique().to_numpy() > 1),
        "a far larger SD": spread > below_gaps.min(initial=np.inf),
        "a far larger mean": np.abs(filled.mean(axis=0)) > _FAR * reach,
    }
    odd = {sign: marks for sign, marks in signs.items() if 0 < 2 * marks.sum() < len(names)}
    if 0 < (worded := np.array([*map(_has_reserved_word, names)])).sum() < len(names):
        odd["a reserved word in the name"] = worded
    if odd:
        raise InputError(
            "Some columns may not be activity: "
            f"{listed(compress(names, np.sum([*odd.values()], axis=0)))}. Unlike the rest, they "
            f"have {joined(odd, 'or')}. {fix}, or give {named('features')} '*' to take all."
        )


def _has_reserved_word(name: str) -> bool:
    """As `respTime`, `RT (ms)` and `acc` have. `Rt_amygdala` and `ACC` are regions."""
    apart = re.sub(r"^Rt(?=[\W_])|(?<=[a-z])(?=[A-Z])", " ", name)
    return name in ("acc", "Acc") or bool(RESERVED & set(re.findall("[a-z]+", apart.casefold())))
