"""MNE's objects as patterns. They bring their own methods, so MNE is never imported here."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from neuroabstract.core.arrays import Floats, Ints
from neuroabstract.core.brain import SIDES, BrainAxis, Structure
from neuroabstract.core.errors import InputError, counted, joined, named
from neuroabstract.core.options.inputs import TableOptions
from neuroabstract.core.patterns import (
    MATCHED,
    OVER_TIME,
    SAMPLED,
    SENSORS,
    TIME_UNIT,
    Features,
    Patterns,
    Subject,
)
from neuroabstract.core.times import sampling
from neuroabstract.io.columns import comparable, find_column
from neuroabstract.io.conditions import open_conditions
from neuroabstract.io.matching import POSITION, matched

_TAKEN = "Give MNE's `Epochs`, an `EpochsTFR`, or a list with a source estimate for each trial."


def from_mne(
    epochs: Any,
    conditions: Any = None,
    *,
    subject: str | None = None,
    match_rows: str | None = None,
) -> Patterns:
    """Take one subject's trials from MNE, with the times in seconds.

    Channels that are marked bad or hold no brain data are left out, and results record them. If
    several types of sensor or several frequencies remain, each is divided by its own SD, so that
    none wins by its unit or its power.

    Parameters
    ----------
    epochs
        `Epochs`, an `EpochsTFR` of power, or a source estimate for each trial.
    conditions
        A table with a row for each trial. That of epochs may still hold those that were dropped.
        Epochs also bring their `metadata`, each event's name as `trial_type`, and any `onset`.
    match_rows
        As for a measure, where the order of that table is in doubt.

    Returns
    -------
    Patterns
        With data of shape (n_trials, n_features, n_times). A feature is a channel, a channel at a
        frequency such as `Cz 10 Hz`, or a source.

    Examples
    --------
    >>> import mne
    >>> info = mne.create_info(["Fz", "Cz", "blink"], 100, ["eeg", "eeg", "eog"])
    >>> patterns = na.from_mne(mne.EpochsArray(np.ones((4, 3, 2)), info, verbose=False))
    >>> patterns.features, patterns.times.tolist()
    (('Fz', 'Cz'), [0.0, 0.01])
    """
    log, options = None, TableOptions(conditions, match_rows=match_rows)
    if conditions is not None:
        log = matched(Subject("", "", open_conditions(conditions, options)), options).conditions
    if not hasattr(epochs, "selection"):
        return _of_sources(list(epochs) if isinstance(epochs, Iterable) else [], log, subject)
    kinds, about = channels([epochs.info])
    names, groups = [*kinds], [*kinds.values()]
    picks = [epochs.ch_names.index(name) for name in names]
    if hasattr(epochs, "freqs"):
        if epochs.data.ndim != 4 or np.iscomplexobj(epochs.data):
            raise InputError("The TFR is complex or has tapers. Compute it with output='power'.")
        bands = [f" {frequency:g} Hz" for frequency in epochs.freqs]
        names, groups = (
            [word + band for word in each for band in bands] for each in (names, groups)
        )
        data = epochs.data[:, picks].reshape(len(epochs.data), len(names), -1)
        scaling = ", each divided by its own SD" if bands[1:] else ""
        about["features"] += f" They gave power in {counted(len(bands), 'band')}{scaling}."
        for name, sensor in about[SENSORS].items():
            sensor["features"] = [name + band for band in bands]
    else:  # Reading drops any epochs that are to be rejected, so it comes before the conditions.
        data = epochs.get_data(picks=picks, verbose="error")
    if not len(data):
        raise InputError("All epochs were dropped. Check their `drop_log`.")
    table = own_conditions(epochs)
    if log is not None:
        (rows,) = rows_of_log(len(log), [places_in_logs(epochs)], match_rows)
        table = with_log(table, log.iloc[rows])
    about[SAMPLED] = sampling(epochs.times)
    known = {"subject": subject, "simulated": about["simulated"], "provenance": about}
    return Patterns(scaled(data, groups), table, features=tuple(names), times=epochs.times, **known)


def channels(infos: Sequence[Any]) -> tuple[dict[str, str], dict[str, Any]]:
    """The type of each channel that is good in all of a subject's runs, and their provenance."""
    kinds: dict[str, str] = {}
    of_brain: set[str] = set()
    for info in infos:
        kinds |= zip(info.ch_names, info.get_channel_types(), strict=True)
        with suppress(ValueError):
            of_brain |= set(info.get_channel_types(only_data_chs=True)) - {"ref_meg"}
    names = [name for name in kinds if kinds[name] in of_brain]
    lost = {
        "not a data channel": [name for name in kinds if name not in names],
        "marked bad": [name for name in names if any(name in info["bads"] for info in infos)],
        "not in every run": [n for n in names if any(n not in info.ch_names for info in infos)],
    }
    good = {n: kind for n, kind in kinds.items() if not any(n in part for part in lost.values())}
    if not good:
        raise InputError("There is no good data channel. Check the channels' types and `bads`.")
    entries = [{"features": len(n), "names": n, "reason": why} for why, n in lost.items() if n]
    types = sorted(set(good.values()))
    scaling = ", each type divided by its own SD" if types[1:] else ""
    places = {name: at for info in infos[::-1] for name, at in _places(info).items()}
    return good, {
        MATCHED: True,
        OVER_TIME: True,
        TIME_UNIT: "s",
        SENSORS: {name: {"at": places[name], "features": [name]} for name in names},
        "simulated": any("simulated" in (info["description"] or "").casefold() for info in infos),
        "features": f"Features: the good channels of type {joined(types)}{scaling}.",
        "left_out_of_input": entries,
    }


def _places(info: Any) -> dict[str, list[float] | None]:
    """In mm. MEG's sensors stay in the frame of the helmet, unless there are electrodes too."""
    points = np.array([channel["loc"][:3] for channel in info["chs"]])
    is_known = np.nan_to_num(points).any(axis=1)
    kinds = info.get_channel_types()
    if "eeg" in kinds and info["dev_head_t"]:
        of_meg, move = np.isin(kinds, ["mag", "grad"]), info["dev_head_t"]["trans"]
        points[of_meg] = points[of_meg] @ move[:3, :3].T + move[:3, 3]
    each = zip(info.ch_names, (1000 * points).tolist(), is_known, strict=True)
    return {name: at if known else None for name, at, known in each}


def scaled(data: Floats, groups: Sequence[str]) -> Floats:
    """Divide each group of features by its own SD, if there are several groups."""
    if len(set(groups)) == 1:
        return data
    variances = pd.Series([np.nanvar(feature) for feature in data.swapaxes(0, 1)])
    of_group = variances.groupby(np.array(groups)).transform("mean").replace(0, 1)
    return data / np.sqrt(of_group.to_numpy())[:, None]


def own_conditions(epochs: Any) -> pd.DataFrame:
    """The metadata, each event's name as `trial_type`, and its time in the recording as `onset`.

    Events that only count the epochs, as those of a bare `EpochsArray` do, have no time.
    """
    names = {code: name for name, code in epochs.event_id.items()}
    table, samples = pd.DataFrame(epochs.metadata).reset_index(drop=True), epochs.events[:, 0]
    more: dict[str, Any] = {"trial_type": [names.get(code) for code in epochs.events[:, 2]]}
    if 4 * (np.diff(np.sort(samples)) <= 1).sum() < len(samples) - 1:
        if hasattr(epochs, "freqs"):  # A TFR has forgotten the recording's rate, but not the order.
            more["trial"] = samples.argsort().argsort() + 1
        else:  # Events count the samples of the recording, even after epochs are resampled.
            more["onset"] = samples / epochs._raw_sfreq
    return table.assign(**{name: more[name] for name in more if find_column(table, name) is None})


def places_in_logs(epochs: Any) -> list[tuple[int, Ints]]:
    """The length of each kind of log, and each epoch's row in it.

    A log lists every event, or those that epochs were cut around, or only the epochs that are left.
    """
    was_cut = np.array([reasons != ("IGNORED",) for reasons in epochs.drop_log])
    rows, ranks = np.asarray(epochs.selection), np.cumsum(was_cut) - 1
    return [(len(was_cut), rows), (was_cut.sum(), ranks[rows]), (len(rows), np.arange(len(rows)))]


def rows_of_log(
    n_rows: int, runs: Sequence[list[tuple[int, Ints]]], match_rows: str | None
) -> list[Ints]:
    """Each run's rows in a log that lists the runs in turn. Its length tells its kind."""
    kinds = [tuple(zip(*kind, strict=True)) for kind in zip(*runs, strict=True)]
    fitting = [
        [start + own for start, own in zip(np.cumsum([0, *lengths]), rows, strict=False)]
        for lengths, rows in kinds
        if sum(lengths) == n_rows
    ]
    if not fitting:
        events, cut, left = (sum(lengths) for lengths, _ in kinds)
        raise InputError(
            f"The conditions have {n_rows:,} rows, and there are {left:,} epochs. Give a row for "
            f"each, or for each of the {joined(sorted({cut, events}), 'or')} events in their "
            "`drop_log`."
        )
    if not match_rows and not all(map(np.array_equal, fitting[0], fitting[-1])):
        raise InputError(
            "The epochs are not in the order of their events, so the conditions could follow "
            f"either. Give {named('match_rows', POSITION)} if they follow the epochs, else index."
        )
    return fitting[-1 if match_rows == POSITION else 0]


def with_log(table: pd.DataFrame, log: pd.DataFrame, factors: Sequence[str] = ()) -> pd.DataFrame:
    """Add a log's columns. They replace those of the same name, which for factors must agree."""
    log = log.reset_index(drop=True)
    for name in table.columns.intersection(log.columns).intersection([*factors]):
        ours, theirs = (t[name].astype(object).map(comparable) for t in (table, log))
        if set(ours) == set(theirs) and (ours != theirs).any():
            raise InputError(
                f"In epoch {(ours != theirs).argmax() + 1}, the conditions have another '{name}' "
                "than the epochs. Give the log of this recording, in the order of its trials."
            )
    return log.join(table[[name for name in table if find_column(log, str(name)) is None]])


def _of_sources(trials: list[Any], table: pd.DataFrame | None, subject: str | None) -> Patterns:
    if not (trials and all(hasattr(trial, "vertices") for trial in trials)):
        raise InputError(f"There are no trials here. {_TAKEN}")
    if table is None or len(table) != len(trials):
        raise InputError(
            f"Give `conditions` a row for each of the {len(trials):,} source estimates, such as "
            "the `metadata` of their epochs."
        )
    first = trials[0]
    for number, trial in enumerate(trials, start=1):
        pairs = zip([trial.times, *trial.vertices], [first.times, *first.vertices], strict=False)
        if trial.shape != first.shape or not all(np.array_equal(*pair) for pair in pairs):
            raise InputError(
                f"Source estimate {number} has other sources or times than the first. Give one "
                "subject's trials, from one inverse operator."
            )
    data = np.stack([trial.data.reshape(-1, len(first.times)) for trial in trials])
    about = {MATCHED: True, OVER_TIME: True, TIME_UNIT: "s", SAMPLED: sampling(first.times)}
    known: dict[str, Any] = {"subject": subject, "times": first.times, "provenance": about}
    return Patterns(data, table, features=_sources(first), **known)


def _sources(estimate: Any) -> Features:
    """Vertices of the cortex, or else names: the source space, the vertex and any direction."""
    if hasattr(estimate, "lh_vertno") and len(estimate.shape) == 2:
        sides = [(side, at) for side, at in zip(SIDES, estimate.vertices, strict=True) if len(at)]
        return BrainAxis(
            tuple(Structure(side, at, int(at.max()) + 1) for side, at in sides),
            gifti=True,
            open_ended=True,
        )
    ends = ["_x", "_y", "_z"] if len(estimate.shape) == 3 else [""]
    spaces = enumerate(estimate.vertices)
    return tuple(f"{space}_{vertex}{end}" for space, at in spaces for vertex in at for end in ends)
