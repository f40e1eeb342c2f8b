"""Spike times from arrays, and units that were recorded in only some trials."""

import numpy as np
import pandas as pd
import pytest
from literal import factorial, ps
from nwb_session import counts_of, simulated

import neuroabstract as na
from neuroabstract.analysis.gaps import closed

BINS = "-0.2:0.4:0.2"
QUICK = {"factors": ["a", "b"], "permutations": 0, "n_jobs": 1}


def test_counts_are_numpys_however_the_spikes_and_events_are_given(rng):
    trains, trials = simulated(rng)
    trains[2] = trains[2][:0]
    expected = counts_of(trains, trials["cue"])
    shuffled = {f"u{n}": rng.permutation(train)[:, None] for n, train in enumerate(trains)}
    for found in (
        na.from_spikes(trains, trials, BINS, align="cue"),
        na.from_spikes(shuffled, list(trials["cue"]), (-0.2, 0.5, 0.2), conditions=trials),
    ):
        np.testing.assert_array_equal(found.data, expected)
        assert found.conditions["a"].equals(trials["a"]) and found.times.tolist() == [-0.2, 0, 0.2]


def test_a_spike_on_an_edge_is_in_the_later_bin_whatever_the_rounding():
    found = na.from_spikes([np.arange(100_000) / 1000], np.arange(700, 9e4, 737) / 1000, "0:1:.1")
    assert (found.data == 100).all()  # These trials overlap, too.


def test_only_bins_that_lie_wholly_in_an_interval_are_recorded():
    intervals = [[(1.15, 1.3), (0.9, 1.15), (1.2, 1.25), (2.05, 9)], [], None]
    found = na.from_spikes(3 * [[1.1]], [1, 2, np.nan], "0:0.4:0.1", obs_intervals=intervals)
    np.testing.assert_array_equal(found.data[:, 0], [[0, 1, 0, np.nan], [np.nan, 0, 0, 0]])
    assert np.isnan(found.data[:, 1]).all() and not np.isnan(found.data[:, 2]).any()


@pytest.mark.parametrize("bins", ["0:1", "1:0:0.1", "1:0:-0.1", "0:1:0", "0:1:1e-9", "0:nan:1"])
def test_bins_that_make_no_sense_are_refused(bins):
    with pytest.raises(na.InputError, match="bins is"):
        na.from_spikes([[1.0]], [1.0], bins)


@pytest.mark.parametrize("level", ["subject", "pseudo-population"])
def test_a_cells_mean_is_that_of_each_units_recorded_trials(rng, level):
    trains, trials = simulated(rng, repeats=8)
    intervals = [[(0, 51)], [(41, 200)], [(0, 5)], None, None, None]  # One lacks some cells.
    counts = counts_of(trains, trials["cue"])[..., 1]
    counts[trials["cue"] > 51, 0] = counts[trials["cue"] < 41, 1] = np.nan
    means = pd.DataFrame(counts).drop(columns=2).groupby([trials["a"], trials["b"]]).mean()
    patterns = na.from_spikes(trains, trials, "0:0.2:0.2", align="cue", obs_intervals=intervals)
    table = na.parallelism(patterns, level=level, **QUICK).table
    expected = [ps(means, means.index.to_frame(), factor, "ab") for factor in "ab"]
    np.testing.assert_allclose(table["ps"], expected)


def test_losing_units_in_one_level_makes_no_code(rng):
    """Units without a code miss most trials of one level. As zeros, these would give it away."""
    trials = factorial(2, 2, runs=100).drop(columns="run").assign(onset=np.arange(400.0))
    trains = [np.sort(rng.uniform(0, 400, 4000)) for _ in range(40)]
    seen = [(trials["a"] == 0) | (rng.random(400) < 0.3) for _ in trains]
    intervals = [trials["onset"][own].to_numpy()[:, None] + [0, 0.6] for own in seen]
    patterns = na.from_spikes(trains, trials, "0:0.5:0.5", obs_intervals=intervals)
    silent = na.Patterns(np.nan_to_num(patterns.data), trials, times=patterns.times)
    assert na.decode(silent, **QUICK).table["accuracy"][0] > 0.95
    assert na.decode(patterns, **QUICK).table["accuracy"][0] == pytest.approx(0.5, abs=0.1)
    design = na.Design.from_table(trials, ["a", "b"])
    filled = closed(patterns.data, design, averages=False, centre_runs=False)
    spreads = pd.Series(filled.var(axis=1)[:, 0]).groupby(trials["a"]).mean()
    assert spreads[0] == pytest.approx(spreads[1], rel=0.15)
    assert abs(na.parallelism(patterns, **QUICK).table["ps"][0]) < 0.5


@pytest.mark.parametrize("trials_in_a_run", [1, 5])
def test_gaps_leave_the_products_between_runs_free_of_noise(rng, trials_in_a_run):
    """Of 8 runs, each unit has the first few and part of the next. Its cell means are 0 to 3."""
    trials = factorial(2, 2, runs=8).loc[np.arange(32).repeat(trials_in_a_run)]
    cell, run = (2 * trials["a"] + trials["b"]).to_numpy(), trials["run"].to_numpy()
    data = cell[:, None] + 2 * rng.normal(size=(len(trials), 20_000))
    data[run[:, None] + rng.random(data.shape) > rng.uniform(2, 5, 20_000)] = np.nan
    design = na.Design.from_table(trials, ["a", "b"])
    filled = closed(data, design, averages=True, centre_runs=False)
    means = pd.DataFrame(filled).groupby([cell, run]).mean().to_numpy()
    products = (means @ means.T / 20_000).reshape(4, 8, 4, 8).transpose(0, 2, 1, 3)
    crossed = products[..., ~np.eye(8, dtype=bool)].mean(axis=-1)
    np.testing.assert_allclose(crossed, np.outer(range(4), range(4)), atol=0.1)
    assert np.trace(crossed) == pytest.approx(14, abs=0.15)


def test_a_level_that_never_has_the_event_is_named_as_the_cause(rng):
    trains, trials = simulated(rng)
    patterns = na.from_spikes(
        trains, trials["cue"].where(trials["a"] == 1), BINS, conditions=trials
    )
    with pytest.raises(na.InputError, match=r"12 trials .*no time to align to"):
        na.parallelism(patterns, **QUICK)
