"""Giving subjects a time axis, and averaging over windows of it."""

from dataclasses import replace

import numpy as np

from neuroabstract.core.arrays import Floats
from neuroabstract.core.errors import InputError, errors_in, named
from neuroabstract.core.patterns import Patterns, Subject
from neuroabstract.core.times import as_pair, as_times, described, sliding_starts, span_of, within
from neuroabstract.io.options import InputOptions


def in_windows(subjects: list[Subject], options: InputOptions) -> list[Subject]:
    """Apply `window` and `sliding`. One subject is read now, so that a mistake shows at once."""
    if options.times is None and not (options.window or options.sliding):
        return subjects
    first = subjects[0]
    times = first.load().times
    with errors_in(first.origin):
        if times is None:
            raise InputError(
                "The patterns have no time axis. Give observations × features × times, with "
                f"{named('times')}."
            )
        if options.times is not None and not np.array_equal(
            times, as_times(options.times, len(times))
        ):
            raise InputError(
                f"The patterns have their own times ({described(times)}). "
                f"Leave out {named('times')}."
            )
        if not (options.window or options.sliding):
            return subjects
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
    times: Floats, options: InputOptions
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
