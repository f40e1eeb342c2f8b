"""A simulated session of spikes, its counts by plain NumPy, and its NWB file."""

from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from literal import additive, factorial

EDGES = np.array([-0.2, 0, 0.2, 0.4])
OPTIONS = {"align": "cue", "bins": "-0.2:0.4:0.2", "factors": ["a", "b"], "n_jobs": 1}


def simulated(rng, n_units=6, repeats=4):
    """A trial every 2 s. From its cue on, the units' rates hold a parallel code for `a`."""
    trials = factorial(2, 3, runs=repeats).drop(columns="run")
    trials = trials.iloc[rng.permutation(len(trials))].reset_index(drop=True)
    start = 1 + 2.0 * np.arange(len(trials))
    trials = trials.assign(start_time=start, stop_time=start + 1.5)
    trials["cue"] = start + rng.uniform(0.3, 0.6, len(trials))
    trains = []
    for rates in 10 * np.exp(additive(trials, "a", n_units, rng)).T:
        cues = trials["cue"].to_numpy().repeat(rng.poisson(rates))
        background = rng.uniform(0, start[-1] + 2, 20 * len(trials))
        trains.append(np.sort(np.r_[background, cues + rng.uniform(0, 0.4, len(cues))]))
    return trains, trials


def counts_of(trains, events):
    each = [[np.histogram(train - event, EDGES)[0] for train in trains] for event in events]
    return np.array(each, float)


def write(path, trains, trials, units=None, places=(), invalid=(), table="trials"):
    """`units` has a list for each further column, and `places` the location of each electrode."""
    from pynwb import NWBHDF5IO, NWBFile

    nwb = NWBFile("A simulated session", str(path), datetime(2020, 1, 1, tzinfo=UTC))
    if places:
        group = nwb.create_electrode_group("shank", "", "cortex", nwb.create_device("probe"))
    for place in places:
        nwb.add_electrode(group=group, location=place)
    intervals = nwb.create_time_intervals(table, "")
    for name in trials.columns.difference(["start_time", "stop_time", "tags"]):
        intervals.add_column(name, name, index=isinstance(trials[name].iloc[0], list))
    for row in trials.to_dict("records"):
        intervals.add_row(**row)
    units = units or {}
    for name in units.keys() - {"obs_intervals", "electrodes"}:
        nwb.add_unit_column(name, name)
    for number, train in enumerate(trains):
        nwb.add_unit(spike_times=train, **{name: units[name][number] for name in units})
    for start, stop in invalid:
        nwb.add_invalid_time_interval(start, stop)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with NWBHDF5IO(path, "w") as file:
        file.write(nwb)
    return path
