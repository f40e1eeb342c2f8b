"""Bin 50 simulated NWB sessions of 200 units and 1,000 trials, in 2.5 GB of disk.

The baselines only read the spike times and call `np.searchsorted` once for each unit.

    python benchmarks/spikes.py [--sessions N]
"""

import argparse
import shutil
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import h5py
import numpy as np
from measure import command, cpu_seconds, describe_machine
from pynwb import NWBHDF5IO, NWBFile

import neuroabstract as na

N_UNITS, N_TRIALS, PERIOD, RATE = 200, 1_000, 3.0, 10
BINS, EDGES = "-0.2:0.8:0.05", np.linspace(-0.2, 0.8, 21)


def write_sessions(folder, n_sessions, rng):
    """Time and memory do not depend on the values, so one session, shifted, stands in for all."""
    nwb, end = NWBFile("Simulated", "0", datetime.now(UTC)), PERIOD * N_TRIALS
    for name in ("cue", "a", "b"):
        nwb.add_trial_column(name, name)
    for start in PERIOD * np.arange(N_TRIALS):
        a, b = rng.integers((2, 4))
        nwb.add_trial(start, start + 2, cue=start + rng.uniform(0.3, 0.6), a=a, b=b)
    nwb.add_unit_column("area", "area")
    for unit in range(N_UNITS):
        spikes = np.sort(rng.uniform(0, end, int(RATE * end)))
        nwb.add_unit(spike_times=spikes, obs_intervals=[[0.0, end]], area=f"area {unit % 4}")
    nwb.units.spike_times.transform(lambda times: np.array(times))  # A list is written slowly.
    with NWBHDF5IO(first := folder / "ses-00.nwb", "w") as file:
        file.write(nwb)
    for number in range(1, n_sessions):
        with h5py.File(shutil.copy(first, folder / f"ses-{number:02}.nwb"), "r+") as file:
            file["intervals/trials/cue"][:] += number / 100
    return sorted(folder.glob("*.nwb"))


def by_pynwb(path):
    with NWBHDF5IO(path, "r") as file:
        nwb = file.read()
        edges = nwb.trials["cue"][:][:, None] + EDGES
        return [np.searchsorted(nwb.units["spike_times"][u], edges) for u in range(N_UNITS)]


def by_h5py(path):
    with h5py.File(path) as file:
        edges = file["intervals/trials/cue"][:][:, None] + EDGES
        spikes, ends = file["units/spike_times"], file["units/spike_times_index"][:].tolist()
        return [np.searchsorted(spikes[a:b], edges) for a, b in pairwise([0, *ends])]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sessions", type=int, default=50, metavar="N")
    n_sessions = parser.parse_args().sessions
    describe_machine()
    with TemporaryDirectory() as folder:
        files = write_sessions(Path(folder), n_sessions, np.random.default_rng(0))
        counts = na.read_patterns(files[0], align="cue", bins=BINS)[0].data
        differing = np.mean(counts != np.diff(by_h5py(files[0])).swapaxes(0, 1))
        print(f"share of counts that differ from the baseline's: {differing:.1g}")
        ours = cpu_seconds(lambda: na.read_patterns(files, align="cue", bins=BINS), 1)
        print(f"read_patterns on {n_sessions} sessions: {ours:.1f} s")
        for baseline in (by_pynwb, by_h5py):
            theirs = cpu_seconds(lambda read=baseline: [len(read(path)) for path in files], 1)
            print(f"{baseline.__name__}: {theirs:.1f} s, and ours is {ours / theirs:.2f} of that")
        print(f"session {files[0].stat().st_size / 1e6:.0f} MB, counts {counts.nbytes / 1e6:.0f}")
        words = f"--align cue --bins={BINS} --factors a,b --region-column area --out {folder}/out"
        words += " --level pseudo-population --correction cluster"
        for some in (files[:5], files):
            time, memory = command("ps", *some, *words.split())
            print(f"ps on {len(some)} sessions: {time:.1f} s, {memory:.2f} GB")


if __name__ == "__main__":
    main()
