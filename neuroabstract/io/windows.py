"""Giving subjects a time axis, and averaging over windows of it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from neuroabstract.core.arrays import Floats
from neuroabstract.core.declared import Declared, option
from neuroabstract.core.errors import InputError, errors_in, named, refusal
from neuroabstract.core.patterns import Patterns, Subject
from neuroabstract.core.times import as_pair, as_times, described, sliding_starts, span_of, within

_TIME = "time"


@dataclass(frozen=True, eq=False, kw_only=True)
class TimesOption(Declared):
    """For formats that may have a time axis, and do not say so."""

    times: Any = option(
        None,
        "The first time and the step of arrays that are observations × features × times. In "
        "Python also the time of each step.",
        metavar="START:STEP",
        section=_TIME,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.times is not None:
            times = as_times(self.times, 1).tolist()
            vars(self)["times"] = self.times if isinstance(self.times, str) else times


def _averaging(settings: Mapping[str, Any]) -> str:
    window, sliding = settings.get("window"), settings.get("sliding")
    span = " from {} up to {}".format(*window.split(":")) if window else ""
    if not sliding:
        return f"Activity was averaged over the times{span}." if window else ""
    width, step = sliding.split(":")
    return (
        f"Activity{span} was averaged in windows of width {width} that started {step} apart, "
        "each named by its start."
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class WindowOptions(Declared):
    """For any patterns over time."""

    window: Any = option(
        None,
        "Average over the times from A up to, but not including, B.",
        methods=_averaging,
        metavar="A:B",
        section=_TIME,
    )
    sliding: Any = option(
        None,
        "Average in windows of this width, which start a step apart and lie inside any window. "
        "Each is named by its start.",
        metavar="WIDTH:STEP",
        section=_TIME,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for keyword, form in (("window", "A:B"), ("sliding", "WIDTH:STEP")):
            if (given := vars(self)[keyword]) is None:
                continue
            first, second = as_pair(keyword, given, form)
            if keyword == "window" and first >= second:
                raise refusal(keyword, given, "that window is empty, so give A:B with A below B")
            if keyword == "sliding" and min(first, second) <= 0:
                raise refusal(keyword, given, "give WIDTH:STEP, both above 0")
            vars(self)[keyword] = f"{first:.12g}:{second:.12g}"


def in_windows(subjects: list[Subject], options: WindowOptions) -> list[Subject]:
    """Apply `window` and `sliding`. One subject is read now, so that a mistake shows at once."""
    if not (options.window or options.sliding):
        return subjects
    first = subjects[0]
    times = first.load().times
    with errors_in(first.origin):
        if times is None:
            raise InputError(
                "The patterns have no time axis. Give observations × features × times, with "
                f"{named('times')}."
            )
        starts, edges, cautions = _windows(times, options)
        expected = [times[within(times, *edge)] for edge in edges]

    def averaged(patterns: Patterns) -> Patterns:
        recorded = patterns.times
        if recorded is None:
            raise InputError(f"The patterns have no times, unlike those of subject {first.name}.")
        steps = [within(recorded, *edge) for edge in edges]
        if not all(map(np.array_equal, (recorded[step] for step in steps), expected)):
            raise InputError(
                f"The times ({described(recorded)}) are not those of subject {first.name} "
                f"({described(times)}). Give all the same."
            )
        means = np.empty((*patterns.data.shape[:2], len(steps)), patterns.data.dtype)
        for number, step in enumerate(steps):
            means[..., number] = _mean(patterns.data[..., step])
        return replace(patterns, data=means[..., 0] if starts is None else means, times=starts)

    return [subject.then(averaged).noting(cautions) for subject in subjects]


def _windows(
    times: Floats, options: WindowOptions
) -> tuple[Floats | None, list[tuple[float, float]], list[str]]:
    """The times that name the windows, if there are several; their edges; and any warning."""
    first, last = span_of(times)
    start, end = as_pair("window", options.window, "A:B") if options.window else (first, last)
    within(times, start, end)
    step = (last - first) / len(times)
    cautions = []
    if start < first - step or end > last + step:
        cautions.append(
            f"The window {options.window} reaches past the patterns, which have "
            f"{described(times)}. Check its unit."
        )
    if not options.sliding:
        return None, [(start, end)], cautions
    width, stride = as_pair("sliding", options.sliding, "WIDTH:STEP")
    starts = sliding_starts(times, max(start, first), min(end, last), width, stride)
    return starts, [(time, time + width) for time in starts], cautions


def _mean(data: Floats) -> Floats:
    """A gap would otherwise cost its feature in every trial, without a word."""
    means = data.mean(axis=2, dtype=np.float64)
    if np.isnan(means).any():
        rows = np.flatnonzero(~np.isnan(data).all(axis=(1, 2)))
        lost = np.isnan(means[rows])
        if (partly := (lost & ~lost.all(axis=0)).any(axis=1)).any():
            raise InputError(
                f"Row {rows[partly][0] + 1} is NaN in part of the window. Fill the gap, or make "
                "the whole trial NaN to leave it out."
            )
    return means
