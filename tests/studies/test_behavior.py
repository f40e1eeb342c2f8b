"""C-PRO behaviour on the real events, against the published and independently recomputed values."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from bids_study import read_json, read_tsv, write_tsv
from pickling import assert_survives_pickling

import neuroabstract as na


def test_the_published_values(cli, data):
    said = cli("behavior", data / "ds003701")
    assert "first miniblock" in said.out and "all trials" in said.out
    assert "10 of 12 rules" in said.out and "for 9 in a test over subjects" in said.out
    assert read_json("behavior/behavior.json")["warnings"] == []  # All 31,619 follow the rules.
    table = read_tsv("behavior/behavior.tsv").set_index("condition")
    first = [87.67, 84.17, 84.86, 83.48, 84.31, 84.52]
    np.testing.assert_allclose(table["accuracy"], first, atol=0.005)
    everything = table["accuracy_all_trials"].drop("novel")
    np.testing.assert_allclose(everything, [87.20, 85.76, 85.55, 85.68, 85.77], atol=0.005)
    tests = read_tsv("behavior/behavior_tests.tsv").query("measure == 'accuracy'")
    np.testing.assert_allclose(tests["p"], [0.003, 0.008, 0.034], atol=5e-4)
    effects = read_tsv("behavior/exposure.tsv").set_index("rule")
    np.testing.assert_allclose(effects["slope"][:4], [0.117, 0.822, 0.124, 0.810], atol=5e-4)
    assert set(effects.index[effects["q"] >= 0.05]) == {"**BOTH**", "*EITHER*"}
    assert effects["q_subjects"]["RIGHT*MIDDLE"] == pytest.approx(0.058, abs=5e-4)


@pytest.fixture
def files(cli, data):
    shutil.copytree(data / "ds003701/sub-013", "raw/sub-013", copy_function=shutil.copyfile)
    return sorted(Path("raw").rglob("*.tsv"))


def test_reaction_times_are_of_correct_trials_however_the_files_are_saved(files):
    times = np.concatenate(
        [read_tsv(f).query("performance == 'Correct'")["rt_in_ms"] for f in files]
    )
    clean = na.behavior("raw").table
    assert clean["rt_all_trials"].iloc[-1] == pytest.approx(times.mean())
    for path in files:
        events = read_tsv(path)[::-1].apply(lambda c: c.str.lower() if c.name[:4] == "perf" else c)
        events.rename(columns=str.upper).to_csv(path, sep=";", decimal=",", index=False)
    assert na.behavior("raw").table.equals(clean)


def test_a_result_can_be_pickled(files):
    assert_survives_pickling(na.behavior("raw"))


def test_flaws_are_named(cli, files):
    events = read_tsv(files[0])
    events.loc[3, "motor_response"] = "left_index_finger"
    write_tsv(events, files[0])
    assert "1 trial marked Correct had another key" in cli("behavior", "raw").err
    events.loc[3, "performance"] = "right"
    write_tsv(events, files[0])
    assert "run-01_events.tsv, line 5: performance is 'right'" in cli.fails("behavior", "raw")
    for path in files[:5]:
        path.unlink()
    assert "Subject 013 lacks trials" in cli("behavior", "raw").err
    assert "no trials of task cpro" in cli.fails("behavior")
