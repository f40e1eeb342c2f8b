"""A run's events: which are modelled, which become patterns, and whether times are seconds."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd

from neuroabstract.core.arrays import Bools, Floats
from neuroabstract.core.catalogue import TASKS
from neuroabstract.core.design import RUN, SESSION, SUBJECT, check_factors
from neuroabstract.core.errors import InputError, errors_in, named
from neuroabstract.core.options.inputs import EventOptions
from neuroabstract.io.bids import Entities
from neuroabstract.io.columns import Added, add_columns, matches
from neuroabstract.io.tables import labels, loose, numbers, read_table, require_columns

COLUMN_OPTIONS = ("split", "lookup", "run_column", "subject_column")

_TIMING = ["onset", "duration"]
_LONGEST_RT = 60.0
_LONG_EVENT, _OVERRUN = 10.0, 30.0
_IDLE_SHARE, _IDLE_SECONDS = 0.5, 60.0
_SAME_TIME = 0.05
"""Seconds. Events whose onsets and durations both differ by less are one event listed twice."""

Rule = TypeVar("Rule", bound=EventOptions)


def event_rule(task: str, options: Rule) -> Rule:
    """The user's options for a task's events. A known task's own fill in what is left open."""
    factors, select, baseline = options.factors, options.select, options.baseline
    if known := TASKS.get(task.casefold()):
        factors = factors or known.factors
        select, baseline = (
            {key: v for key, v in preset.items() if key not in map(loose, given)} | dict(given)
            for preset, given in ((known.select, select), (known.baseline, baseline))
        )
    return replace(options, task=task, factors=factors, select=select, baseline=baseline)


def names_runs(rule: EventOptions) -> bool:
    """Whether the events say which run each belongs to, in place of their file's name."""
    return bool(rule.run_column) or f"{{{RUN}}}" in "".join(rule.split)


@dataclass(frozen=True, eq=False)
class Events:
    """The modelled events of one run.

    Attributes
    ----------
    table
        Their rows, as text, indexed by line number.
    selected, kept
        Which of them the rule selects, and which of those have every factor.
    end
        When the last row ends, modelled or not.
    added
        What came of the splits and lookups, over all rows.
    """

    table: pd.DataFrame
    onsets: Floats
    durations: Floats
    selected: Bools
    kept: Bools
    end: float
    added: Added


def read_events(path: Path, rule: EventOptions, run: Entities, rt: str | None = None) -> Events:
    """Read a run's events file, which must have the column `rt` if one is named.

    Splits and lookups come first. A row is then modelled unless it matches `baseline` in any
    column, and kept if it matches `select` in every column and has a value for every factor.
    """
    required = [*_TIMING, *rule.select, *rule.baseline, *([rt] if rt else [])]
    table = read_table(path, [*required, *rule.factors, *rule.source_columns])
    with errors_in(path):
        added = _with_columns(table, rule, run)
        table = added.table.copy()
        require_columns(table, required, path)
        check_factors(table, rule.factors)
    for factor in rule.factors:
        table[factor] = labels(table[factor])
    modelled = matches(table, rule.baseline).sum(axis=0) == 0
    selected = np.asarray(matches(table, rule.select).all(axis=0))[modelled]
    times = numbers(table[_TIMING], path)
    end, times = np.nansum(times, axis=1).max(initial=0), times[modelled]
    table = pd.DataFrame(table[modelled])
    usable = np.isfinite(times) & (times >= [-np.inf, 0])
    for column, wrong in zip(_TIMING, ~usable.T, strict=True):
        if wrong.any():
            raise InputError(
                f"{path}, line {table.index[wrong][0]}: the {column} is "
                f"{table[column][wrong].iloc[0] or 'n/a'}. Give it in seconds "
                f"(0 for an impulse), or leave such rows unmodelled with {named('baseline')}."
            )
    kept = selected & table[list(rule.factors)].notna().all(axis=1).to_numpy()
    if names_runs(rule) and len(lines := table.index[kept & table[RUN].isna().to_numpy()]):
        raise InputError(f"{path}, line {lines[0]}: the event has no run. Fill it in.")
    _check_twins(times, kept, table.index, path)
    return Events(table, times[:, 0], times[:, 1], selected, kept, float(end), added)


def _with_columns(table: pd.DataFrame, rule: EventOptions, run: Entities) -> Added:
    """A lookup can also match on the subject, session and run that the file belongs to."""
    if rule.lookup:
        place = {SESSION: run.get("ses"), RUN: None if names_runs(rule) else run.get(RUN)}
        table = table.assign(**{key: v for key, v in place.items() if v and key not in table})
    added = add_columns(table, rule, None if rule.subject_column else run["sub"])
    if rule.subject_column and added.table[SUBJECT].nunique() > 1:
        raise InputError(
            f"Column '{rule.subject_column}' names several subjects in one run. "
            f"Fit without {named('subject_column')}, and give it to the analysis."
        )
    for name in added.table.columns.difference(table.columns):  # A DataFrame may hold numbers.
        added.table[name] = added.table[name].map(str, na_action="ignore").astype(object)
    return added


def reaction_times(events: Events, column: str, path: Path) -> Floats:
    """(n_events,) in seconds, with NaN where there was no response."""
    times = numbers(events.table[[column]], path)[:, 0]
    times[times <= 0] = np.nan
    if re.search(r"(^|[\W_])ms(ec)?\W?$", column, re.IGNORECASE):
        return times / 1000
    if 2 * (times > _LONGEST_RT).sum() > np.isfinite(times).sum():
        raise InputError(
            f"{path}: column '{column}' has reaction times such as {np.nanmax(times):g}, which "
            "cannot be seconds. Convert them, or end the column's name with _ms."
        )
    return times


def _check_twins(times: Floats, kept: Bools, lines: pd.Index, path: Path) -> None:
    for event in times[kept]:
        twins = (np.abs(times - event) < _SAME_TIME).all(axis=1)
        if twins.sum() > 1:
            first, second = lines[twins][:2]
            raise InputError(
                f"{path}, lines {first} and {second}: two events at the same time cannot have "
                f"separate betas. Remove the duplicate, or leave it out with {named('baseline')}."
            )


def check_units(events: Events, frame_times: Floats, t_r: float) -> Iterator[str]:
    """Refuse onsets and durations that cannot be seconds, and yield doubts about the rest."""
    length, onsets, durations = frame_times[-1] + t_r, events.onsets, events.durations
    if not len(onsets):
        return
    late = onsets > frame_times[-1]
    crowded, typical = len(onsets) > 3 and onsets.max() < length / 50, np.median(durations)
    faults = {
        f"most onsets lie in the first {onsets.max():.2g} s of": crowded,
        "most onsets lie past the end of": late.mean() > 0.5,
        f"most durations, such as {typical:g}, are longer than": typical > 1.1 * length,
    }
    if fault := next(filter(faults.get, faults), None):
        fix = "Give them in seconds, and check the repetition time"
        raise InputError(f"{fault} the {length:.0f} s series. {fix}.")
    if _too_long(events) or (~late & (onsets + durations > length + _OVERRUN)).any():
        yield "events overlap later ones or outlast the scan; check that durations are in seconds"
    idle = length - events.end > max(_IDLE_SHARE * length, _IDLE_SECONDS)
    share = onsets.max() / length
    fit_as_frames = not (onsets % 1).any() and 0.8 < share * t_r <= 1 and not 0.75 < share <= 1
    if idle or fit_as_frames or late.sum() > max(1, len(late) / 10):
        yield (
            f"the events {'go on after' if late.any() else 'end long before the end of'} the scan; "
            "check the repetition time, and that onsets are in seconds and not in frames"
        )


def _too_long(events: Events) -> bool:
    """Whether most events that give a pattern are long, and go on after the next one starts."""
    order = np.argsort(events.onsets[events.kept])
    onsets, durations = events.onsets[events.kept][order], events.durations[events.kept][order]
    overlapping = (durations[:-1] >= _LONG_EVENT) & (durations[:-1] > np.diff(onsets) + 1)
    return bool(2 * overlapping.sum() > len(overlapping))
