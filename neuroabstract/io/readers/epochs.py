"""MNE's epochs. MNE is an extra, and is imported only to open a file."""

import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neuroabstract.core.errors import InputError, errors_in, joined
from neuroabstract.core.patterns import MATCHED, OVER_TIME, Patterns, Subject
from neuroabstract.io.files import reading
from neuroabstract.io.names import file_names
from neuroabstract.io.readers import Reader, below


def from_mne(epochs: Any, *, subject: str | None = None) -> Patterns:
    """Take MNE `Epochs` as trials × channels × times, with the times in seconds.

    The conditions are `epochs.metadata`, and each event's name as `trial_type`. Channels that are
    marked bad or hold no brain data are left out, and results record them. If several types of
    sensor remain, each type is divided by its own SD, so that none wins by its unit.

    Returns
    -------
    Patterns
        With data of shape (n_trials, n_channels, n_times), and the channels' names as features.

    Examples
    --------
    >>> import mne
    >>> info = mne.create_info(["Fz", "Cz", "blink"], 100, ["eeg", "eeg", "eog"])
    >>> patterns = na.from_mne(mne.EpochsArray(np.ones((4, 3, 2)), info, verbose=False))
    >>> patterns.features, patterns.times.tolist()
    (('Fz', 'Cz'), [0.0, 0.01])
    """
    if not all(hasattr(epochs, name) for name in ("event_id", "drop_bad", "times")):
        raise InputError(f"A {type(epochs).__name__} holds no trials. Give MNE's `Epochs`.")
    kinds, about = _channels(epochs)
    # Reading drops any epochs that are to be rejected, so it comes before the conditions.
    data = epochs.get_data(picks=[epochs.ch_names.index(name) for name in kinds], verbose="error")
    if data.ndim != 3 or not len(data):
        raise InputError("There are no trials × channels × times here. Give MNE's `Epochs`.")
    if len(set(kinds.values())) > 1:
        variances = pd.Series([np.nanvar(channel) for channel in data.swapaxes(0, 1)])
        of_type = variances.groupby(np.array([*kinds.values()])).transform("mean").replace(0, 1)
        data = data / np.sqrt(of_type.to_numpy())[:, None]
    known = {"subject": subject, "simulated": about["simulated"], "provenance": about}
    return Patterns(data, _conditions(epochs), features=tuple(kinds), times=epochs.times, **known)


def _channels(epochs: Any) -> tuple[dict[str, str], dict[str, Any]]:
    """The type of each channel that is used, and what a record says of the channels."""
    kinds = dict(zip(epochs.ch_names, epochs.get_channel_types(), strict=True))
    of_brain = set()
    with suppress(ValueError):
        of_brain = set(epochs.get_channel_types(only_data_chs=True)) - {"ref_meg"}
    lost = {
        "not a data channel": [name for name in kinds if kinds[name] not in of_brain],
        "marked bad": [name for name in epochs.info["bads"] if kinds.get(name) in of_brain],
    }
    kinds = {n: kind for n, kind in kinds.items() if not any(n in part for part in lost.values())}
    if not kinds:
        raise InputError("There is no good data channel. Check the channels' types and `bads`.")
    entries = [{"features": len(n), "names": n, "reason": why} for why, n in lost.items() if n]
    types = sorted(set(kinds.values()))
    scaling = ", each type divided by its own SD" if types[1:] else ""
    return kinds, {
        MATCHED: True,
        OVER_TIME: True,
        "simulated": "simulated" in (epochs.info["description"] or "").casefold(),
        "features": f"Features: the good channels of type {joined(types)}{scaling}.",
        "left_out_of_input": entries,
    }


def _conditions(epochs: Any) -> pd.DataFrame:
    names = {code: name for name, code in epochs.event_id.items()}
    table = pd.DataFrame(epochs.metadata).reset_index(drop=True)
    events = pd.Series([names.get(code) for code in epochs.events[:, 2]])
    return table if "trial_type" in table.columns else table.assign(trial_type=events)


def _read(files: Sequence[Path], _: object) -> list[Subject]:
    return list(map(_subject, files, file_names(files)))


def _subject(path: Path, name: str) -> Subject:
    try:
        from mne import read_epochs
    except ImportError as error:
        raise InputError(f"{path} needs MNE. Run: pip install 'neuroabstract[mne]'") from error

    def opened(use: Callable[[Any], Any]) -> Any:
        # MNE reads the metadata in a way that pandas has deprecated.
        quiet = warnings.catch_warnings(action="ignore", category=DeprecationWarning)
        with reading(path, "MNE epochs"), errors_in(path), quiet:
            return use(read_epochs(path, preload=False, verbose="error"))

    conditions, about = opened(lambda epochs: (_conditions(epochs), _channels(epochs)[1]))
    return Subject(name, str(path), conditions, partial(opened, from_mne), (), about)


_SUFFIXES = ("-epo.fif", "_epo.fif", "-epo.fif.gz", "_epo.fif.gz")
_NAMES = ["[!.]*[-_]epo.fif", "[!.]*[-_]epo.fif.gz"]
READER = Reader("MNE epochs", _SUFFIXES, _read, find=partial(below, names=_NAMES))
