"""Spike times, counted in bins around an event of each trial."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from neuroabstract.core.arrays import Bools, Floats, Ints
from neuroabstract.core.design import in_natural_order
from neuroabstract.core.errors import InputError, named, refusal
from neuroabstract.core.limits import MAX_BINS
from neuroabstract.core.patterns import GAPS, MATCHED, OVER_TIME, TIME_UNIT, Patterns
from neuroabstract.core.regions import Regions, group_columns
from neuroabstract.core.times import rounded
from neuroabstract.io.columns import find_column
from neuroabstract.io.conditions import as_table

ABOUT = {MATCHED: True, OVER_TIME: True, GAPS: True, TIME_UNIT: "s"}

_ROUNDING = 1e-9
"""Seconds. A spike on an edge belongs to the later bin, however the sum for that edge rounds."""

_SLACK = 1e-6
"""Seconds by which an interval may miss an edge, or the next interval."""


def from_spikes(
    spike_times: Any,
    events: Any,
    bins: Any,
    *,
    conditions: Any = None,
    align: str = "onset",
    regions: Any = None,
    obs_intervals: Any = None,
    invalid_times: Any = None,
    subject: str | None = None,
    simulated: bool = False,
) -> Patterns:
    """Count one session's spikes in bins around an event of each trial. All times are in seconds.

    Parameters
    ----------
    spike_times
        For each unit the times of its spikes, as a list or as a dict by the units' names.
    events
        The time of each trial's event, or a table of the trials that has it in the column `align`.
        A trial whose time is NaN is left out, and results count it.
    bins
        `"START:STOP:WIDTH"` or three numbers, relative to the event. A bin holds the spikes from
        its start up to, but not including, its end, and is named by its start.
    conditions
        A row per trial, if `events` is not that table.
    regions
        The area of each unit, in the order of the units or by their names.
    obs_intervals
        For each unit likewise, the (start, stop) pairs between which it was recorded, or None if
        it always was. Other bins are NaN, and measures take the unit to be missing there.
    invalid_times
        (start, stop) pairs. A trial whose bins reach into one is left out.

    Returns
    -------
    Patterns
        With counts of shape (n_trials, n_units, n_bins).

    Examples
    --------
    >>> trials = pd.DataFrame({"onset": [1.0, 2.0], "hand": ["left", "right"]})
    >>> na.from_spikes([[1.02, 1.1, 1.15, 2.05]], trials, bins="0:0.2:0.1").data.tolist()
    [[[1.0, 2.0]], [[1.0, 0.0]]]
    """
    offsets = bin_edges(bins)
    trains = dict(spike_times.items() if hasattr(spike_times, "items") else enumerate(spike_times))
    if isinstance(events, pd.DataFrame | Mapping):
        table = as_table(events)
        times = _seconds(table[find_column(table, align, "align")], f"Column '{align}'")
    else:
        table = pd.DataFrame({"onset": (times := _seconds(events, "`events`"))})
    if conditions is not None:
        if len(table := as_table(conditions)) != len(times):
            cause = f"There are {len(times):,} events and {len(table):,} rows of conditions"
            raise InputError(f"{cause}. Give a row for each, with NaN for an event that is absent.")
        table = table if "onset" in table else table.assign(onset=times)
    observed = [
        None if pairs is None else merged(pairs)
        for pairs in _of_each(obs_intervals, trains, "obs_intervals")
    ]
    invalid = merged(() if invalid_times is None else invalid_times)
    kept, left_out = usable_trials(times, offsets, observed, invalid)
    spikes = (_seconds(train, f"The spikes of unit {name}") for name, train in trains.items())
    areas = pd.Series(_of_each(regions, trains, "regions"), dtype=object).replace("", None)
    return Patterns(
        counted_spikes(spikes, times[kept], offsets, observed),
        table[kept].reset_index(drop=True),
        features=tuple(map(str, trains)),
        regions=None if regions is None else regions_of(areas, areas),
        subject=subject,
        simulated=simulated,
        times=offsets[:-1],
        provenance=ABOUT | {"left_out_of_input": left_out},
    )


def bin_edges(bins: Any) -> Floats:
    """(n_bins + 1,): the edges of the whole bins that `START:STOP:WIDTH` holds."""
    fix = "give START:STOP:WIDTH in seconds, with room for a bin, as in -0.2:0.8:0.05"
    with suppress(TypeError, ValueError, ArithmeticError):
        parts = bins.replace("−", "-").split(":") if isinstance(bins, str) else bins
        start, stop, width = map(float, parts)
        n_bins = int((stop - start) / width + 1e-6)
        if width > 0 and 0 < n_bins <= MAX_BINS:
            return rounded(start + width * np.arange(n_bins + 1), width)
        fix = f"give at most {MAX_BINS:,} bins" if n_bins > MAX_BINS else fix
    raise refusal("bins", bins, fix)


def merged(intervals: Any) -> Floats:
    """(n, 2): the same stretches of time in rising order, with none that overlap or touch."""
    pairs = np.asarray(intervals, dtype=np.float64)
    if pairs.size and (pairs.shape[-1:] != (2,) or not (pairs[..., 0] <= pairs[..., 1]).all()):
        raise InputError("An interval is not a start and a later stop. Give both, in seconds.")
    starts, stops = np.sort(pairs.reshape(-1, 2), axis=0).T
    is_first = starts > np.append(np.nan, stops)[:-1] + _SLACK
    is_first[:1] = True
    return np.column_stack([starts[is_first], stops[np.roll(is_first, -1)]])


def usable_trials(
    events: Floats, offsets: Floats, observed: Sequence[Floats | None], invalid: Floats
) -> tuple[Bools, list[dict[str, Any]]]:
    """Which trials have bins to count, and the record's entries for the others.

    `observed` has each unit's `merged` intervals, or None if it was always recorded.
    """
    edges = events[:, None] + offsets
    begun = np.searchsorted(invalid[:, 0], edges[:, -1] - _SLACK)
    reasons = {
        "no time to align to": ~np.isfinite(events),
        "in invalid times": begun > np.searchsorted(invalid[:, 1], edges[:, 0] + _SLACK),
    }
    if observed and len(each := [one for one in observed if one is not None]) == len(observed):
        recorded = _inside(merged(np.vstack(each)), edges)
        reasons["no unit was recorded"] = recorded.sum(axis=1) == 0
    kept, entries = np.ones(len(events), bool), []
    for reason, lost in reasons.items():
        if numbers := (np.flatnonzero(lost & kept) + 1).tolist():
            entries.append({"observations": len(numbers), "reason": reason, "trials": numbers})
        kept &= ~lost
    return kept, entries


def counted_spikes(
    trains: Iterable[Floats], events: Floats, offsets: Floats, observed: Sequence[Floats | None]
) -> Floats:
    """(n_trials, n_units, n_bins), from one train at a time. `offsets` are the bins' edges."""
    if not (len(events) and observed):
        raise InputError(
            "There is no unit, or no trial that has a time, is valid and was recorded. Give all "
            f"times in seconds on one clock, and check {named('bins')}."
        )
    counts = np.empty((len(events), len(observed), len(offsets) - 1), np.float32)
    edges, last = events[:, None] + offsets, None
    for unit, (train, intervals) in enumerate(zip(trains, observed, strict=True)):
        counts[:, unit] = _histograms(train, events - _ROUNDING, offsets)
        if intervals is not None:
            if last is None or not np.array_equal(intervals, last):  # Units mostly share them.
                last, unrecorded = intervals, np.nonzero(~_inside(intervals, edges))
            counts[:, unit][unrecorded] = np.nan
    return counts


def regions_of(areas: "pd.Series[Any]", known: "pd.Series[Any]") -> Regions:
    """The units of each of the `known` areas, so that all sessions have the same regions."""
    names = sorted(set(map(str, known.dropna())), key=in_natural_order)
    if not names:
        raise InputError("No unit has a region. Choose other labels, or analyse all units as one.")
    codes = np.array([-1 if pd.isna(area) else names.index(str(area)) for area in areas])
    # No size to fall short of: neurons may be silent at any one time.
    return Regions(names, group_columns(codes, len(names)), sizes=np.zeros(len(names), int))


def _histograms(train: Floats, events: Floats, offsets: Floats) -> Ints:
    """(n_trials, n_bins). Searching for a trial's two ends, and not for every edge, is quicker."""
    train = train if (train[1:] >= train[:-1]).all() else np.sort(train)
    n_trials, n_bins, starts = len(events), len(offsets) - 1, events + offsets[0]
    first, stop = np.searchsorted(train, [starts, events + offsets[-1]])
    sizes = stop - first
    since = train[np.arange(sizes.sum()) + (stop - sizes.cumsum()).repeat(sizes)]
    since -= starts.repeat(sizes)
    places = np.minimum((since * (n_bins / np.ptp(offsets))).astype(np.intp), n_bins - 1)
    places += (n_bins * np.arange(n_trials)).repeat(sizes)
    return np.bincount(places, minlength=n_trials * n_bins).reshape(n_trials, n_bins)


def _inside(intervals: Floats, edges: Floats) -> Bools:
    """(n_trials, n_bins): whether each bin lies wholly in one of the `merged` intervals."""
    begun = np.searchsorted(intervals[:, 0] - _SLACK, edges[:, :-1], side="right")
    return np.append(-np.inf, intervals[:, 1] + _SLACK)[begun] >= edges[:, 1:]


def _seconds(values: Any, what: str) -> Floats:
    """A flat array. Quantities, such as Neo's spike trains, are brought to seconds."""
    values = values.rescale("s") if hasattr(values, "rescale") else values
    with suppress(TypeError, ValueError):
        times = np.asarray(values)
        if times.dtype.kind in "fiuO" and times.ndim and times.size in (0, *times.shape):
            return times.astype(np.float64).ravel()
    raise InputError(f"{what}: give a flat list of times, as numbers of seconds.")


def _of_each(given: Any, units: Mapping[Any, Any], keyword: str) -> list[Any]:
    """An entry for each unit, from a list in their order or from a dict by their names."""
    if given is None:
        return [None] * len(units)
    if hasattr(given, "keys") and set(units) <= set(given.keys()):
        return [given[name] for name in units]
    if isinstance(given, Mapping | str) or len(given) != len(units):
        raise InputError(f"Give {named(keyword)} an entry for each of the {len(units):,} units.")
    return list(given)
