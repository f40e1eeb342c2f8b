"""The time axis of patterns."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from neuroabstract.core.arrays import Floats
from neuroabstract.core.errors import InputError, named, refusal

_FORMS = {"times": "START:STEP", "window": "A:B", "sliding": "WIDTH:STEP"}

_DURATIONS = r"[mµμun]?s(ec)?|(milli|micro)?seconds?|min(utes?)?|h(ours?)?"


class TimeUnit(NamedTuple):
    """What times are in: a unit such as `ms`, a thing that they count, or nothing if unknown."""

    name: str = ""

    @property
    def ending(self) -> str:
        """What follows a number, if it is a unit of time."""
        return f" {self.name}" if re.fullmatch(_DURATIONS, self.name.lower()) else ""

    @property
    def noun(self) -> str:
        """What one of the times is called."""
        return "time" if self.ending else self.name.removesuffix("s") or "time"

    @property
    def label(self) -> str:
        """For an axis."""
        unit = f" ({self.name})" if self.ending else "" if self.name else " (in the input's unit)"
        return f"{self.noun[0].upper()}{self.noun[1:]}{unit}"

    def words(self, *times: float) -> str:
        """`0.1 to 0.3 s`, or `checkpoint 20`."""
        each = list(dict.fromkeys(f"{time:.10g}" for time in times))
        start = "" if self.ending else f"{self.noun}{'s' if each[1:] else ''} "
        return f"{start}{' to '.join(each)}{self.ending}"


def as_pair(keyword: str, given: Any) -> tuple[float, float]:
    """Take an option's `A:B`, or two numbers."""
    with suppress(TypeError, ValueError):
        parts = given.replace("−", "-").split(":") if isinstance(given, str) else given
        first, second = map(float, parts)
        if np.isfinite([first, second]).all():
            return first, second
    raise refusal(keyword, given, f"give two numbers, as in {_FORMS[keyword]}")


def as_times(given: Any, n_steps: int) -> Floats:
    """Take `START:STEP`, or the time of every step."""
    if isinstance(given, str):
        start, step = as_pair("times", given)
        if step <= 0:
            raise refusal("times", given, "give START:STEP with a step above 0")
        return rounded(start + step * np.arange(n_steps), step)
    with suppress(TypeError, ValueError):
        times = np.asarray(given)
        # The shortest decimals of float32 values are the times that were meant.
        times = (times.astype(str) if times.dtype == np.float32 else times).astype(np.float64)
        if times.ndim == 1 and np.isfinite(times).all() and (np.diff(times) > 0).all():
            return rounded(times, np.diff(times).min()) if len(times) > 1 else times
    raise InputError(f"Give {named('times')} as START:STEP, or as a later time for each step.")


def described(times: Floats) -> str:
    """`20 times, from -500 to 450`."""
    if len(times) == 1:
        return f"the time {times[0]:g}"
    return f"{len(times):,} times, from {times[0]:g} to {times[-1]:g}"


def rounded(times: Floats, step: float) -> Floats:
    """So that three steps of 0.1 are 0.3, and the times of two subjects can be equal."""
    return np.round(times, 9 - int(np.floor(np.log10(step)))) + 0.0


def check_same_times(times: Floats | None, first: Floats | None, unit: str) -> None:
    """Refuse times that differ from those of the first subject or session."""
    if not np.array_equal(np.array(times), np.array(first)):
        ours, theirs = ("none" if axis is None else described(axis) for axis in (times, first))
        cause = f"The times are not the first {unit}'s: it has {ours}, and the first has {theirs}"
        fix = f"Give all the same, or average a {named('window')} that all cover"
        raise InputError(f"{cause}. {fix}.")


def sampling(times: Floats) -> tuple[float, float, int]:
    """The first, the last and the number of evenly spaced times."""
    return float(times[0]), float(times[-1]), len(times)


def shared_times(samplings: Sequence[tuple[float, float, int]]) -> Floats:
    """The times of the slowest recording, within the span that all have."""
    slowest = max(samplings, key=lambda s: (round((s[1] - s[0]) / max(s[2] - 1, 1), 9), s))
    times, (firsts, lasts, _) = np.linspace(*slowest), zip(*samplings, strict=True)
    times = times[(times > max(firsts) - 1e-9) & (times < min(lasts) + 1e-9)]
    if not len(times):
        raise InputError(
            f"One recording ends at {min(lasts):g} s, and another starts at {max(firsts):g} s. "
            "Cut all epochs around the same event."
        )
    return as_times(times, len(times))


def at_times(data: Floats, own: Floats, times: Floats) -> Floats:
    """Interpolate along the last axis, in a straight line between its `own` times."""
    places = np.interp(times, own, np.arange(len(own))).round(6)
    if np.array_equal(places, np.arange(len(own))):
        return data
    before, after, share = np.floor(places).astype(int), np.ceil(places).astype(int), places % 1
    return (1 - share) * data[..., before] + share * data[..., after]
