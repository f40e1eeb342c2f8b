"""NWB files, against the same spikes counted by plain NumPy."""

import sys

import numpy as np
import pandas as pd
import pytest
from bids_study import read_tsv
from literal import ps
from nwb_session import OPTIONS, counts_of, simulated, write

import neuroabstract as na

BINS = {name: OPTIONS[name] for name in ("align", "bins")}


def course(counts, trials):
    return [ps(counts[..., time], trials, "a", "ab") for time in range(counts.shape[2])]


def of_a(table):
    return table.query("factor == 'a'")["ps"]


@pytest.fixture(scope="module")
def untidy(tmp_path_factory):
    """Trial 1 has no cue, trial 2 a cue of -1, trial 3 an artefact, and the last is unrecorded."""
    trains, trials = simulated(np.random.default_rng(0))
    cue = trials["cue"].to_numpy()
    trials = trials.assign(
        cue=np.r_[cue[0], np.nan, -1, cue[3:]],
        block=trials.index // 8,
        stimulus=[b"face", b"", *22 * [b"house"]],
        tags=24 * [["easy", "short"]],
        licks=24 * [[0.1, 0.2]],
        delay=0.4,
    )
    units = {
        "quality": ["good", "good", "mua", "good", "Good", "good"],
        "snr": [3.0, 2.0, 5.0, 1.0, 4.0, 2.5],
        "electrodes": [[0], [0, 1], [0], [2], [2], [1, 2]],
        "obs_intervals": [[[0.0, 20.0], [20.0, 46.0]], *4 * [[[0.0, 46.0]]], [[0.0, 40.0]]],
    }
    path = tmp_path_factory.mktemp("nwb") / "untidy.nwb"
    write(path, trains, trials, units, ["V1", "V1", "CA1"], [(cue[3] + 0.3, cue[3] + 0.35)])
    trials = trials.drop(index=[1, 2, 3, 23])
    counts = counts_of(trains, trials["cue"])
    counts[trials["cue"] > 40, 5] = np.nan
    return path, counts, trials


def test_counts_conditions_and_what_was_left_out(untidy):
    path, counts, trials = untidy
    [found] = na.read_patterns(path, **BINS)
    np.testing.assert_array_equal(found.data, counts)
    assert found.times.tolist() == [-0.2, 0, 0.2] and found.provenance["time_unit"] == "s"
    for ours, theirs in {"onset": "start_time", "block": "block", "a": "a"}.items():
        assert found.conditions[ours].tolist() == trials[theirs].tolist()
    assert found.conditions["stimulus"][:2].tolist() == ["face", "house"]
    assert set(found.conditions["tags"]) == {"easy,short"} and found.simulated
    assert {e["reason"]: e["observations"] for e in found.provenance["left_out_of_input"]} == {
        "no time to align to": 2,
        "in invalid times": 1,
        "no unit was recorded": 1,
    }
    assert "cue lies far outside its trial in 1 trial" in found.provenance["warnings"][0]


def test_units_are_selected_and_placed_by_their_own_and_their_electrodes_columns(untidy):
    path, counts, _ = untidy
    wanted = {"quality": "good", "snr": "2:"}
    [found] = na.read_patterns(path, **BINS, select_units=wanted, region_column="location")
    np.testing.assert_array_equal(found.data, counts[:, [0, 1, 4]])
    assert found.features == ("0", "1", "4") and found.regions.names == ("CA1", "V1")
    assert [list(columns) for columns in found.regions.members] == [[2], [0, 1]]
    assert "electrodes of 1 unit differ in location" in found.provenance["warnings"][1]


def test_a_window_of_a_file_takes_each_units_recorded_trials(untidy):
    path, counts, trials = untidy
    means = pd.DataFrame(counts[..., 1:].mean(axis=2), trials.index)
    means = means.groupby([trials["a"], trials["b"]]).mean()
    with pytest.warns(na.AnalysisWarning, match="far outside|unequal"):
        result = na.parallelism(path, **OPTIONS, window="0:0.4", permutations=0)
    expected = ps(means, means.index.to_frame(), "a", "ab")
    np.testing.assert_allclose(of_a(result.table), expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"align": None}, "count from: .*cue"),
        ({"align": "delay"}, "on the session's clock"),
        ({"bins": "-200:400:200"}, "in seconds"),
        ({"select_units": {"quality": "god"}}, "from its values: good, mua"),
        pytest.param({"region_column": "area"}, "Choose from .*location", marks=pytest.mark.slow),
        pytest.param({"select": {"quality": "good"}}, "select_units", marks=pytest.mark.slow),
        pytest.param({"trials_table": "flashes"}, "intervals: .*trials", marks=pytest.mark.slow),
        ({"region_column": "location", "regions": "all"}, "not both"),
    ],
)
def test_a_mistake_names_its_fix(untidy, options, message):
    with pytest.raises(na.InputError, match=message):
        na.parallelism(untidy[0], **OPTIONS | options)


def test_a_broken_file_and_a_missing_extra_are_named(untidy, tmp_path, monkeypatch):
    (cut := tmp_path / "cut.nwb").write_bytes(untidy[0].read_bytes()[:5000])
    with pytest.raises(na.InputError, match=r"cut\.nwb cannot be read as NWB"):
        na.read_patterns(cut, **BINS)
    monkeypatch.setitem(sys.modules, "pynwb", None)
    with pytest.raises(na.InputError, match=r"pip install pynwb"):
        na.read_patterns(untidy[0], **BINS)


@pytest.mark.usefixtures("blank_pictures")
def test_one_command_gives_each_areas_course_from_a_folder_of_one_animals_sessions(cli, rng):
    means = {"CA1": [], "V1": []}
    for number, areas in enumerate([3 * ["V1"] + 3 * ["CA1"], 6 * ["V1"]]):
        trains, trials = simulated(rng)
        write(f"study/sub-m/sub-m_ses-{number}.nwb", trains, trials, {"area": areas})
        counts, cell = counts_of(trains, trials["cue"]), 3 * trials["a"] + trials["b"]
        for unit, area in enumerate(areas):
            means[area].append([counts[cell == c, unit].mean(axis=0) for c in range(6)])
    words = "study --align cue --bins=-0.2:0.4:0.2 --factors a,b --region-column area --n-jobs 1"
    cli("ps", *words.split(), "--level", "pseudo-population", "--permutations", 19)
    table, cells = read_tsv("ps/ps.tsv"), pd.DataFrame({"a": np.arange(6) // 3, "b": 2 * [0, 1, 2]})
    for area, units in means.items():
        expected = course(np.swapaxes(units, 0, 1), cells)
        np.testing.assert_allclose(of_a(table[table["region"] == area]), expected, atol=1e-9)
    assert table["p_fwe"].notna().all()

    apart = na.parallelism("study", **OPTIONS, region_column="area", permutations=0)
    assert apart.record["subjects"] == ["sub-m_ses-0", "sub-m_ses-1"]
    assert apart.table.groupby("region")["n_subjects"].max().to_dict() == {"CA1": 1, "V1": 2}
    assert "2 subjects" in cli("check", "study", "--factors", "a,b").out


@pytest.mark.slow
def test_trials_in_another_table_and_a_file_without_spikes(tmp_path, rng):
    trains, trials = simulated(rng)
    units = {"peak_channel_id": 3 * [1, 0]}
    write(tmp_path / "spikes.nwb", trains, trials, units, ["V1", "LGd"], table="flashes")
    write(tmp_path / "video.nwb", [], trials)
    options = {"trials_table": "flashes", "select_units": {"location": "LGd"}, "permutations": 0}
    with pytest.warns(na.AnalysisWarning, match=r"Left out video\.nwb"):
        result = na.parallelism(tmp_path, **OPTIONS, **options)
    expected = course(counts_of(trains[::2], trials["cue"]), trials)
    np.testing.assert_allclose(of_a(result.table), expected)
