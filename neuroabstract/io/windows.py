"""Averaging patterns over windows of their time axis."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from neuroabstract.core.arrays import Floats
from neuroabstract.core.declared import Declared, option
from neuroabstract.core.errors import InputError, named, refusal
from neuroabstract.core.patterns import GAPS, SAMPLED, Patterns, Subject
from neuroabstract.core.times import (
    TimeUnit,
    as_pair,
    at_times,
    check_same_times,
    described,
    rounded,
    shared_times,
)

_SLACK = 1e-5
"""The share of a step by which rounding may have moved a time."""


def _averaging(settings: Mapping[str, Any]) -> str:
    window, sliding = settings.get("window"), settings.get("sliding")
    unit = TimeUnit(settings.get("time_unit") or "").ending
    span = " from {} up to {}".format(*window.split(":")) + unit if window else ""
    if not sliding:
        return f"Activity was averaged over the times{span}." if window else ""
    width, step = sliding.split(":")
    return (
        f"Activity{span} was averaged in windows of width {width}{unit} that started "
        f"{step}{unit} apart, each named by its start."
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class WindowOptions(Declared):
    """For any patterns over time."""

    window: Any = option(
        None,
        "Average over the times from A up to, but not including, B.",
        methods=_averaging,
        metavar="A:B",
        section="time",
    )
    sliding: Any = option(
        None,
        "Average in windows of this width, which start a step apart and lie inside any window. "
        "Each is named by its start.",
        metavar="WIDTH:STEP",
        section="time",
    )
    time_unit: str | None = option(
        None,
        "What the times are in, for axes and sentences: a unit such as ms, or what they count, "
        "such as step. MNE and NWB files say it themselves.",
        metavar="UNIT",
        section="time",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.window is not None:
            start, end = as_pair("window", self.window)
            if start >= end:
                raise refusal("window", self.window, "that window is empty, so give A below B")
            vars(self)["window"] = f"{start:.12g}:{end:.12g}"
        if self.sliding is not None:
            width, step = as_pair("sliding", self.sliding)
            if min(width, step) <= 0:
                raise refusal("sliding", self.sliding, "give WIDTH:STEP, both above 0")
            vars(self)["sliding"] = f"{width:.12g}:{step:.12g}"


def in_windows(subjects: list[Subject], options: WindowOptions) -> list[Subject]:
    """Apply `window` and `sliding`. One subject is read now, so that a mistake shows at once.

    A window averages each subject's own samples. Without one, subjects whose times are known to be
    in seconds are brought to those that they share.
    """
    samplings = [s.provenance[SAMPLED] for s in subjects if SAMPLED in s.provenance]
    differ = len(samplings) == len(subjects) and len(set(samplings)) > 1
    shared = shared_times(samplings) if differ else None
    if not (options.window or options.sliding):
        return subjects if shared is None else [_at(shared, subject) for subject in subjects]
    times = _times(subjects[0].load()) if shared is None else shared
    first, last = times[0], 2 * times[-1] - times[-2:][0]  # The last time lasts for a step.
    start, end = as_pair("window", options.window) if options.window else (first, last)
    used, cautions = times[within(times, start, end)], []
    if max(first - start, end - last) > (last - first) / len(times):
        cautions.append(
            f"The window {options.window} reaches past the patterns, which have "
            f"{described(times)}. Check its unit."
        )
    starts, edges = None, [(start, end)]
    if options.sliding:
        width, step = as_pair("sliding", options.sliding)
        starts = _sliding_starts(times, max(start, first), min(end, last), width, step)
        edges = [(time, time + width) for time in starts]

    def averaged(patterns: Patterns) -> Patterns:
        own, has_gaps = _times(patterns), GAPS in patterns.provenance
        inside, step = own[within(own, start, end)], max(map(_shortest_step, (own, times)))
        if np.abs(inside[[0, -1]] - used[[0, -1]]).max() >= (1 - _SLACK) * step:
            check_same_times(inside, used, "subject")
        means = np.empty((*patterns.data.shape[:2], len(edges)), patterns.data.dtype)
        for number, edge in enumerate(edges):
            means[..., number] = _mean(patterns.data[..., within(own, *edge)], has_gaps)
        return replace(patterns, data=means[..., 0] if starts is None else means, times=starts)

    return [subject.then(averaged).noting(cautions) for subject in subjects]


def _at(times: Floats, subject: Subject) -> Subject:
    def moved(patterns: Patterns) -> Patterns:
        return replace(patterns, data=at_times(patterns.data, _times(patterns), times), times=times)

    line = (
        "The subjects differ in their times, so all were interpolated at those of the slowest "
        f"recording that all cover: {described(times)}."
    )
    return subject.then(moved).noting([line])


def _times(patterns: Patterns) -> Floats:
    if patterns.times is None:
        raise InputError(
            "The patterns have no time axis. Give observations × features × times, with "
            f"{named('times')}."
        )
    return patterns.times


def within(times: Floats, start: float, end: float) -> slice:
    """The steps with `start` ≤ t < `end`, whatever the rounding. There must be one."""
    first, last = np.searchsorted(times + _SLACK * _shortest_step(times), [start, end]).tolist()
    if first >= last:
        raise InputError(
            f"No time lies in the window {start:g}:{end:g}. The patterns have {described(times)}. "
            "Give the window in the same unit, and at least one step wide."
        )
    return slice(first, last)


def _sliding_starts(times: Floats, start: float, end: float, width: float, step: float) -> Floats:
    """Where each window starts that fits wholly between `start` and `end`."""
    room = end - start - width + _SLACK * _shortest_step(times)
    fix = f"The patterns have {described(times)}. Give {named('sliding')} in the same unit."
    if step < (1 - _SLACK) * _shortest_step(times):
        raise InputError(f"The windows slide by {step:g}, which is less than a step. {fix}")
    if room < 0:
        raise InputError(f"No window of width {width:g} fits between {start:g} and {end:g}. {fix}")
    return rounded(start + step * np.arange(room // step + 1), step)


def _shortest_step(times: Floats) -> float:
    return min(np.diff(times), default=0.0)


def _mean(data: Floats, has_gaps: bool) -> Floats:
    """A gap that is not declared would cost its feature in every trial, without a word."""
    means = data.mean(axis=2, dtype=np.float64)
    if not has_gaps and np.isnan(means).any():
        rows = np.flatnonzero(~np.isnan(data).all(axis=(1, 2)))
        lost = np.isnan(means[rows])
        if (partly := (lost & ~lost.all(axis=0)).any(axis=1)).any():
            raise InputError(
                f"Row {rows[partly][0] + 1} is NaN in part of the window. Fill the gap, or make "
                "the whole trial NaN to leave it out."
            )
    return means
