"""Values for each context of a factor, kept among the details of a subject's scores.

Subjects may lack different contexts, so each value's key names its context.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest

import numpy as np

from neuroabstract.core.arrays import Floats
from neuroabstract.geometry.grams import Grams
from neuroabstract.inference.engine import Scores
from neuroabstract.inference.ratio import halves

SIGNAL, NOISE = "signal", "noise"


def lengths_of(grams: Grams, *, noise: bool = False) -> dict[str, Floats]:
    """The details `signal`, which is the squared length, and on request its `noise`."""
    if grams.repeated is None or grams.moments is None:
        return {}
    details, signal = {}, halves(grams.moments)[1]
    each = grams.repeated.by_context(grams.crossed, grams.noise, grams.n_features)
    for factor, levels, (length, variance, joint) in each:
        key = f"/{factor}/" + ",".join(f"{level:03}" for level in levels)
        details[SIGNAL + key] = length + 0 * signal[factor]
        if noise:  # In the units of a length, which single precision can hold.
            error = np.sqrt(np.abs(variance))
            details[NOISE + key] = np.array([error, joint / np.where(error, error, 1)], np.float32)
    return details


def stacked(each: Sequence[Scores], name: str, factor: int) -> Floats:
    """(n_subjects, n_contexts, ..., n_sites), in the order of the levels, and NaN where lacking."""
    start = f"{name}/{factor}/"
    known = {
        key: x for scores in each for key, x in scores.details.items() if key.startswith(start)
    }
    some = next(iter(known.values()), each[0].values[0])
    absent, keys = np.full_like(some, np.nan), sorted(known) or [""]
    return np.array([[scores.details.get(key, absent) for key in keys] for scores in each])


def numbered(scores: Scores, name: str, known: Iterable[str]) -> Iterator[tuple[str, Floats]]:
    """One subject's columns, such as `signal_1` for the first of everyone's `known` contexts."""
    starts = (f"{name}/{factor}/" for factor in range(len(scores.values)))
    keys = [sorted(key for key in known if key.startswith(start)) or [""] for start in starts]
    absent = np.full_like(scores.values[0], np.nan)
    for n, own in enumerate(zip_longest(*keys), start=1):
        yield f"{name}_{n}", np.array([scores.details.get(key, absent) for key in own])
