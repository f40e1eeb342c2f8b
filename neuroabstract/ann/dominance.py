"""Whether one unit or one token makes up what tells a layer's inputs apart.

Language models keep a few huge units, above all at the first token. A mean over tokens divides them
by the sentence's length, so any factor that changes the length looks perfectly parallel.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd
from scipy.special import betainc

from neuroabstract.core.arrays import Floats
from neuroabstract.core.errors import listed
from neuroabstract.core.limits import MAX_LEVELS

_BY_CHANCE = 1e-5
"""A unit's share must be above a half, and rarer than this among units that are all alike."""


def dominance(
    layers: Mapping[str, Floats], outliers: Mapping[str, Floats], conditions: pd.DataFrame
) -> Iterator[str]:
    """A warning for the layers that one token rules, and one for those that one unit does."""
    by_token, by_unit = [], []
    for column, labels in conditions.astype(str).items():
        if not 1 < labels.nunique() <= min(MAX_LEVELS, len(labels) / 2):
            continue
        for name, values in layers.items():
            spread = _between_levels(values, labels)
            if spread.sum() <= 1e-9 * np.square(values, dtype=float).mean(axis=0).sum():
                continue  # Rounding is all that differs.
            share, n = spread.max() / spread.sum(), np.count_nonzero(spread)
            rest = _between_levels(values - outliers[name], labels) if name in outliers else spread
            if rest.sum() < spread.sum() / 2:
                by_token.append((str(column), name))
            elif share > 0.5 and n > 1 and n * betainc((n - 1) / 2, 0.5, 1 - share) < _BY_CHANCE:
                by_unit.append((str(column), name, share, int(spread.argmax())))
    if by_token:
        yield (
            f"One huge token carries most of {_codes(by_token)}, so its scores may reflect the "
            "inputs' lengths. It is usually the first: leave it out with `tokens`, or give "
            "pool='last'."
        )
    if by_unit:
        _, name, share, unit = max(by_unit, key=lambda found: found[2])
        yield (
            f"One unit carries most of {_codes(by_unit)} ({share:.0%} in unit {unit} of '{name}'), "
            "so its scores describe that unit alone. Pool other tokens, with `tokens` or "
            "pool='last', or leave the unit out in a function given as `pool`."
        )


def _between_levels(values: Floats, labels: "pd.Series[str]") -> Floats:
    """For each unit, the variance of the levels' means, summed over any steps."""
    means = [values[(labels == level).to_numpy()].mean(0, dtype=float) for level in labels.unique()]
    return np.var(means, axis=0).reshape(values.shape[1], -1).sum(axis=1)


def _codes(found: Sequence[tuple[object, ...]]) -> str:
    columns, layers, *_ = map(dict.fromkeys, zip(*found, strict=True))
    return f"the coding vector of {listed(columns, 3)} in layer {listed(layers, 4)}"
