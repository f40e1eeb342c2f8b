"""Patterns over time: arrays with times, windows, and MNE's epochs."""

import literal
import mne
import numpy as np
import pandas as pd
import pytest
from bids_study import read_json, read_tsv, write_tsv
from literal import factorial

import neuroabstract as na
from neuroabstract.io.meeg import from_mne

CONDITIONS = factorial(2, 3, runs=2)
PLAIN = {"factors": ["a", "b"], "permutations": 0}


def ps(values):
    return literal.ps(values, CONDITIONS, "a", "ab")


def of_a(*given, **options):
    return na.parallelism(*given, **PLAIN, **options).table.query("factor == 'a'")


@pytest.fixture
def values(rng):
    """With 8 times: -0.3, -0.2 and so on."""
    return rng.normal(size=(12, 5, 8))


@pytest.mark.parametrize(
    "times", ["-0.3:0.1", -0.3 + 0.1 * np.arange(8), np.linspace(-0.3, 0.4, 8, dtype=np.float32)]
)
def test_times(values, times):
    for given in ([values, CONDITIONS], [values[None], CONDITIONS], [[values], CONDITIONS]):
        table = of_a(*given, times=times)
        assert table["time"].tolist() == [-0.3, -0.2, -0.1, 0, 0.1, 0.2, 0.3, 0.4]
        np.testing.assert_allclose(table["ps"], [ps(values[..., t]) for t in range(8)])


@pytest.mark.parametrize(
    ("options", "steps"),
    [
        ({"window": "0:0.3"}, {None: (3, 6)}),
        ({"window": (-0.25, 0.5)}, {None: (1, 8)}),
        ({"sliding": "0.3:0.2"}, {-0.3: (0, 3), -0.1: (2, 5), 0.1: (4, 7)}),
        ({"sliding": (0.2, 0.1), "window": "0.2:0.5"}, {0.2: (5, 7), 0.3: (6, 8)}),
    ],
)
def test_windows(values, options, steps):
    table = of_a(na.Patterns(values, CONDITIONS, times="-0.3:0.1"), **options)
    assert list(table.get("time", [None])) == list(steps)
    np.testing.assert_allclose(
        table["ps"], [ps(values[..., a:b].mean(2)) for a, b in steps.values()]
    )


def test_files_on_the_command_line(cli, values):
    np.save("sub-01.npy", values)
    write_tsv(CONDITIONS, "rows.tsv")
    words = "ps", "sub-01.npy", "--conditions", "rows.tsv", "--factors", "a,b"
    assert "--times START:STEP" in cli.fails(*words)
    cli(*words, "--times=-300:100", "--window=-100:200", "--permutations", 0)
    assert read_tsv("ps/ps.tsv")["ps"][0] == pytest.approx(ps(values[..., 2:5].mean(axis=2)))
    assert read_json("ps/ps.json")["settings"]["window"] == "-100:200"


@pytest.mark.usefixtures("blank_pictures")
@pytest.mark.parametrize(("window", "version"), [(None, 2), ("0:3", 1)])
def test_only_a_result_with_times_has_the_second_format(values, tmp_path, window, version):
    result = na.parallelism(values, CONDITIONS, times="0:1", window=window, **PLAIN)
    result.save(tmp_path)
    loaded = na.load(tmp_path)
    assert loaded.record["format_version"] == version
    pd.testing.assert_frame_equal(loaded.table, result.table, check_dtype=False)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "If it is observations × features × times, give times="),
        ({"times": range(7)}, r"shape \(12, 5, 8\), which does not fit"),
        ({"times": [0, 0]}, "a later time for each step"),
        ({"times": "0:-1"}, "a step above 0"),
        ({"times": "0"}, "two numbers"),
        ({"times": "0:1", "window": "3:3"}, "that window is empty"),
        ({"times": "0:1", "window": "100:500"}, "No time lies in the window"),
        ({"times": "0:1", "sliding": "9:1"}, "No window of width 9 fits"),
        ({"times": "0:1", "sliding": "1:1e-9"}, "less than a step"),
    ],
)
def test_bad_times(values, options, message):
    with pytest.raises(na.InputError, match=message):
        of_a(values, CONDITIONS, **options)


def test_times_must_exist_and_agree_and_a_window_must_be_whole(values, rng):
    with pytest.raises(na.InputError, match="no time axis"):
        of_a(values[..., 0], CONDITIONS, window="0:1")
    pair = [na.Patterns(rng.normal(size=values.shape), CONDITIONS, times=t) for t in ("0:1", "0:2")]
    for options in ({}, {"window": "0:12"}):
        with pytest.raises(na.InputError, match=r"Subject 02: The times .*are not"):
            of_a(pair, **options)
    means = [ps(p.data[..., :n].mean(axis=2)) for p, n in zip(pair, (4, 2), strict=True)]
    assert of_a(pair, window="0:4")["ps"].item() == pytest.approx(np.mean(means))
    with pytest.raises(na.InputError, match="`times` does not apply to `Patterns`"):
        of_a(pair[0], times="5:1")
    with pytest.warns(na.AnalysisWarning, match="reaches past"):
        of_a(pair[0], window="0:500")
    values[4, 2, 6] = np.nan
    assert len(of_a(values, CONDITIONS, times="0:1", window="0:6")) == 1
    with pytest.raises(na.InputError, match="Row 5 is NaN in part"):
        of_a(values, CONDITIONS, times="0:1", window="0:8")


def epochs_of(values, kinds, metadata=None):
    info = mne.create_info(list("vwxyz"), 10, kinds)
    codes = 1 + CONDITIONS["a"] * 3 + CONDITIONS["b"]
    events = np.column_stack([100 * np.arange(12), np.zeros(12, int), codes])
    names = {f"a{a}/b{b}": 1 + a * 3 + b for a, b in factorial(2, 3).to_numpy().tolist()}
    return mne.EpochsArray(values, info, events, -0.3, names, metadata=metadata, verbose="error")


def test_an_epochs_file_without_its_bad_and_other_channels(values, tmp_path):
    epochs = epochs_of(values * 1e-6, ["eeg", "eeg", "eog", "eeg", "eeg"], CONDITIONS[["run"]])
    epochs.info["bads"] = ["v"]
    epochs.save(tmp_path / "sub-07_task-x_epo.fif", verbose="error")
    for given in (tmp_path, from_mne(epochs, subject="07")):
        result = na.parallelism(given, **PLAIN, split="trial_type={a}/{b}", window="0:0.2")
        expected = ps(values[:, [1, 3, 4], 3:5].mean(axis=2))
        assert result.table["ps"][0] == pytest.approx(expected, abs=1e-6)
        lost = {entry["reason"]: entry["names"] for entry in result.record["left_out"]}
        assert lost == {"not a data channel": ["x"], "marked bad": ["v"]}
        assert result.record["subjects"] == ["07"]


def test_trials_over_time_need_no_runs(values):
    trials = CONDITIONS.drop(columns="run")
    for given in (
        from_mne(epochs_of(values, "eeg", trials)),
        na.Patterns(values, trials, times="0:1"),
    ):
        of_a(given)
    np.testing.assert_allclose(
        of_a(values, trials, times="0:1", window="0:1")["ps"], ps(values[..., 0])
    )


def test_a_chosen_channel_may_be_bad_in_one_subject(values):
    epochs = epochs_of(values, "eeg", CONDITIONS)
    epochs.info["bads"] = ["v"]
    result = na.parallelism(from_mne(epochs), **PLAIN, features=[*"vwx"], window="0:0.2")
    assert result.table["ps"][0] == pytest.approx(ps(values[:, 1:3, 3:5].mean(axis=2)))


def test_no_type_of_sensor_wins_by_its_unit(values):
    kinds = ["eeg", "eeg", "mag", "mag", "grad"]
    units = np.array([1e-6, 1e-6, 1e-13, 1e-13, 1e-11])[:, None]
    tables = [of_a(from_mne(epochs_of(x, kinds, CONDITIONS))) for x in (values, values * units)]
    pd.testing.assert_frame_equal(*tables)


def test_dropped_epochs_keep_their_conditions(values):
    epochs = epochs_of(values, "eeg", CONDITIONS).drop([0, 7], verbose="error")[::-1]
    patterns, kept = from_mne(epochs), CONDITIONS.drop([0, 7])[::-1]
    np.testing.assert_array_equal(patterns.data, values[kept.index])
    np.testing.assert_array_equal(patterns.conditions[["a", "b", "run"]], kept)


def test_spikes_from_their_files_as_they_are(data):
    folder = data / "object-position"
    given = sorted(folder.glob("*.npy")), folder / "trials.tsv"
    with pytest.raises(na.InputError, match="`subject_column` if it holds several"):
        na.read_patterns(*given, times="-500:50")
    days = na.read_patterns(*given, subject_column="session", times="-500:50", window="100:500")
    means = [
        pd.DataFrame(d.data).groupby([*d.conditions[["object", "position"]].T.values]).mean()
        for d in days
    ]
    population = pd.concat(means, axis=1)
    cells = population.index.to_frame(name=["object", "position"])
    assert population.shape == (21, 132) and days[0].subject == "1001"
    assert literal.ps(population, cells, "object", list(cells)) == pytest.approx(0.6413, abs=5e-5)
