"""Sorted spikes in NWB files, each a session. pynwb is an extra, imported only to open a file."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np
import pandas as pd

from neuroabstract.core.arrays import Bools, Floats
from neuroabstract.core.declared import as_names, option
from neuroabstract.core.errors import InputError, counted, errors_in, listed, named
from neuroabstract.core.options.inputs import ReaderOptions
from neuroabstract.core.patterns import Patterns, Subject
from neuroabstract.io import nwb_tables, spikes
from neuroabstract.io.columns import comparable, find_column
from neuroabstract.io.files import reading
from neuroabstract.io.readers import Reader, below

_SPIKES = "spikes in NWB files"


def _counting(settings: Mapping[str, Any]) -> str:
    if not settings.get("bins"):
        return ""
    start, stop, width = settings["bins"].split(":")
    return (
        f"Spikes were counted in bins of {width} s from {start} to {stop} s around each trial's "
        f"{settings['align']}. Trials that reached into invalid times were left out, and a unit "
        "was missing outside its observation intervals."
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class SpikeOptions(ReaderOptions):
    """For files of spike times."""

    align: str | None = option(
        None,
        "The column of the trials with the time that the bins count from, such as start_time.",
        metavar="COLUMN",
        section=_SPIKES,
    )
    bins: Any = option(
        None,
        "Count each unit's spikes in these bins around that time, in seconds. A bin is named by "
        "its start, and does not include its end.",
        methods=_counting,
        metavar="START:STOP:WIDTH",
        section=_SPIKES,
    )
    region_column: str | None = option(
        None,
        "The column of the units, or of their electrodes, that gives their regions.",
        methods="The column {value} gave each unit's region.",
        metavar="NAME",
        section=_SPIKES,
    )
    select_units: Mapping[str, Any] = option(
        {},
        "Keep only the units with these values in their own or their electrodes' columns, as in "
        "quality=good. A range of numbers is LOW:HIGH, includes its ends, and may leave one out.",
        methods="Only units with {value} were used.",
        section=_SPIKES,
    )
    trials_table: str | None = option(
        None,
        "The table of time intervals that holds the trials, if it is not called trials.",
        metavar="NAME",
        section=_SPIKES,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.bins is not None:
            edges = spikes.bin_edges(self.bins)
            vars(self)["bins"] = f"{edges[0]:.12g}:{edges[-1]:.12g}:{np.diff(edges).mean():.12g}"
        if self.region_column and getattr(self, "regions", None) is not None:
            raise InputError(f"Give {named('region_column')} or {named('regions')}, and not both.")

    @property
    def offsets(self) -> Floats:
        """The bins' edges. What needs only the design has no bins, and takes a single moment."""
        return np.zeros(2) if self.bins is None else spikes.bin_edges(self.bins)


class _Session(NamedTuple):
    """All of a file but its spikes.

    Attributes
    ----------
    trials, events
        The usable trials, and the time that each is aligned to.
    units, chosen
        The columns that the options name, by the units' ids, and which units are selected.
    ragged
        Where the file keeps the spike times and any observation intervals.
    """

    path: Path
    trials: pd.DataFrame
    events: Floats
    units: pd.DataFrame
    chosen: Bools
    ragged: dict[str, tuple[str, list[int]]]
    left_out: list[dict[str, Any]]
    warnings: list[str]
    simulated: bool


def _read(files: Sequence[Path], options: SpikeOptions) -> list[Subject]:
    found = [session for path in files if (session := _open(path, options))]
    if not found:
        raise InputError(f"{files[0]} has no units with spike times. Give files of sorted spikes.")
    everyone = pd.concat([session.units for session in found])
    for column, values in options.select_units.items():
        if absent := [v for v in values if not _has(everyone[column], v).any()]:
            seen = listed(sorted(set(map(comparable, everyone[column]))))
            fix = f"Choose {named('select_units')} from its values: {seen}"
            raise InputError(f"No unit has {column}={absent[0]}. {fix}.")
    sessions = [session for session in found if session.chosen.any() and len(session.trials)]
    if not sessions:
        causes = listed(entry["reason"] for entry in found[0].left_out)
        raise InputError(
            f"{found[0].path}: every trial or every unit is left out ({causes}). Check "
            f"{named('align')}, {named('bins')} and the options that choose units."
        )
    lines = []
    if unused := [path.name for path in files if path not in [s.path for s in sessions]]:
        lines.append(f"Left out {listed(unused, 5)}, with no spikes of a selected unit in a trial.")
    area = options.region_column
    known = pd.concat([s.units[area][s.chosen] for s in sessions]) if area else None
    names = _names([session.path for session in sessions])
    return [
        _subject(session, name, options, known).noting(lines)
        for session, name in zip(sessions, names, strict=True)
    ]


def _names(files: Sequence[Path]) -> list[str]:
    """The files' names, with as many folders as tell them apart. One animal has many sessions."""
    parts = [file.absolute().with_suffix("").parts for file in files]
    for depth in range(1, max(map(len, parts))):
        if len(set(names := ["/".join(own[-depth:]) for own in parts])) == len(set(parts)):
            break
    return names


def _subject(
    session: _Session, name: str, options: SpikeOptions, known: "pd.Series[Any] | None"
) -> Subject:
    path, chosen, offsets = session.path, session.chosen, options.offsets
    units = session.units[chosen]
    with errors_in(path):
        regions = None if known is None else spikes.regions_of(units[known.name], known)

    def load() -> Patterns:
        if not (options.align and options.bins):
            times = session.trials.drop(columns=["id", "onset"]).select_dtypes(float)
            raise InputError(
                f"{path} holds spike times. Give {named('bins', 'START:STOP:WIDTH')} in seconds, "
                f"and as {named('align')} the time that they count from: {listed(times, 20)}."
            )
        with reading(path, "NWB"), errors_in(path), h5py.File(path) as file:
            trains = _of_units(file, session.ragged["spike_times"], chosen)
            observed = _observed(file, session.ragged, chosen)
            counts = spikes.counted_spikes(trains, session.events, offsets, observed)
        about: Any = {"features": units.index, "regions": regions, "times": offsets[:-1]}
        return Patterns(counts, session.trials, provenance=dict(spikes.ABOUT), **about)

    provenance = spikes.ABOUT | {"simulated": session.simulated}
    subject = Subject(name, str(path), session.trials, load, provenance=provenance)
    return subject.noting(session.warnings, session.left_out)


def _open(path: Path, options: SpikeOptions) -> _Session | None:
    """None for a file without spikes, such as one of a session's raw signals or videos."""
    try:
        from pynwb import NWBHDF5IO
    except ImportError as error:
        raise InputError(f"{path} needs pynwb. Run: pip install pynwb") from error

    # pynwb remarks on every older schema, and on parts of the file that are not used here.
    quiet = warnings.catch_warnings(action="ignore")
    with reading(path, "NWB"), errors_in(path), quiet, NWBHDF5IO(path, "r") as opened:
        nwb = opened.read()
        if nwb.units is None or not len(nwb.units) or "spike_times" not in nwb.units.colnames:
            return None
        return _session(path, nwb, options)


def _session(path: Path, nwb: Any, options: SpikeOptions) -> _Session:
    tables = dict(nwb.intervals)
    if (name := options.trials_table or "trials") not in tables:
        raise InputError(
            f"It has no table '{name}'. Add one, or choose {named('trials_table')} from its tables "
            f"of time intervals: {listed(tables)}."
        )
    trials = nwb_tables.plain_columns(tables[name])
    for column in options.select:
        if column in nwb.units.colnames and not (column in trials or options.lookup):
            raise InputError(f"'{column}' is a column of the units. Use {named('select_units')}.")
    events, lines = _events(trials, options)

    wanted = {"select_units": options.select_units, "region_column": options.region_column}
    units = pd.DataFrame(index=nwb.units.id[:])
    for keyword, columns in wanted.items():
        for column in as_names(columns):
            units[column], n_torn = nwb_tables.of_units(nwb, column, keyword)
            if n_torn:
                lines.append(
                    f"The electrodes of {counted(n_torn, 'unit')} differ in {column}, which "
                    "leaves them without one. Give the units such a column of their own."
                )
    chosen = np.ones(len(units), bool)
    for column, values in options.select_units.items():
        chosen &= np.any([_has(units[column], value) for value in values], axis=0)
    lost = {"not selected": ~chosen}
    if options.region_column:
        lost["in no region"] = chosen & units[options.region_column].isna().to_numpy()
        chosen &= ~lost["in no region"]

    ragged = {
        key: (index.target.data.name, [0, *index.data[:].tolist()])
        for key in ("spike_times", "obs_intervals")
        if key in nwb.units.colnames and len((index := nwb.units[key]).target.data)
    }
    chosen &= "spike_times" in ragged
    observed = _observed(nwb.units.id.data.file, ragged, chosen)
    pairs = [] if (bad := nwb.invalid_times) is None else [bad.start_time[:], bad.stop_time[:]]
    invalid = spikes.merged(np.transpose(pairs))
    kept, entries = spikes.usable_trials(events, options.offsets, observed, invalid)
    entries += [{"features": int(n.sum()), "reason": why} for why, n in lost.items() if n.any()]
    trials = nwb_tables.as_labels(trials[kept].reset_index(drop=True))
    trials = trials if "onset" in trials else trials.assign(onset=trials["start_time"])
    simulated = "simulated" in str(nwb.session_description).casefold()
    lines = [f"{path}: {line}" for line in lines]
    return _Session(path, trials, events[kept], units, chosen, ragged, entries, lines, simulated)


def _events(trials: pd.DataFrame, options: SpikeOptions) -> tuple[Floats, list[str]]:
    """The time of each trial, which is NaN if it has none or one far from it, and any warning."""
    numbers = trials.drop(columns="id").select_dtypes("number")
    column = find_column(numbers, options.align or "start_time", "align")
    events = numbers[column].to_numpy(np.float64, copy=True)
    starts, stops = trials["start_time"], trials["stop_time"]
    period = np.nanmax([starts.sort_values().diff().median(), (stops - starts).median(), 0])
    if (span := np.ptp(options.offsets)) > 10 * max(period, 1):
        cause = f"The bins span {span:g} s, and a trial comes every {period:.3g} s"
        raise InputError(f"{cause}. Give {named('bins')} in seconds.")
    # Labs write -1 or 0 for an event that did not happen.
    earliest = np.maximum(starts - period, np.minimum(starts, 0))
    stray = np.isfinite(events) & np.asarray((events < earliest) | (events > stops + period))
    line = f"{options.align} lies far outside its trial in {counted(int(stray.sum()), 'trial')}"
    if stray.sum() > 0.75 * np.isfinite(events).sum():
        fix = "Align to a time in seconds on the session's clock, as start_time is"
        raise InputError(f"{line}. {fix}.")
    events[stray] = np.nan
    return events, [f"{line}, which have no time to align to."] if stray.any() else []


def _has(column: "pd.Series[Any]", value: str) -> Bools:
    """Which units have a value, or in a column of numbers lie in a range."""
    low, colon, high = value.partition(":")
    if colon and pd.api.types.is_numeric_dtype(numbers := column.infer_objects()):
        ends = pd.to_numeric([low or "-inf", high or "inf"], errors="coerce")
        return numbers.between(*ends).to_numpy()
    return np.array([comparable(own) == comparable(value) for own in column], bool)


def _of_units(file: Any, column: tuple[str, list[int]], chosen: Bools) -> Iterator[Floats]:
    """Read a ragged column one chosen unit at a time."""
    values, stretches = file[column[0]], compress(pairwise(column[1]), chosen)
    return (np.asarray(values[start:stop], np.float64) for start, stop in stretches)


def _observed(
    file: Any, ragged: Mapping[str, tuple[str, list[int]]], chosen: Bools
) -> list[Floats | None]:
    if "obs_intervals" not in ragged:
        return [None] * int(chosen.sum())
    return list(map(spikes.merged, _of_units(file, ragged["obs_intervals"], chosen)))


READER = Reader("NWB files", (".nwb",), _read, SpikeOptions, partial(below, names=["[!.]*.nwb"]))
