"""The six network experiments, small."""

import signal
import subprocess
import sys
import time
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bids_study import read_json, read_tsv
from scipy import stats

import neuroabstract as na

SHORT = {"max_rounds": 15, "max_epochs": 5, "n_jobs": 1}
UNCONVERGED = pytest.mark.filterwarnings("ignore:.*before the stop rule")


@pytest.mark.parametrize("seeds", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_zero_shot_rises_with_pretraining_and_depends_on_the_readout(cli, seeds):
    cli("ann", "zero-shot", "--seeds", seeds, "--regimes", "vanilla,primitives,combined")
    table = read_tsv("ann/zero_shot.tsv")
    means = table.groupby("regime").mean()
    assert table["converged"].all() and Path("ann/zero_shot.png").exists()
    assert means["accuracy"]["vanilla"] < 40 and means["accuracy"]["combined"] > 70
    assert means["accuracy"]["primitives"] < means["accuracy_motor_only"]["primitives"] - 5
    assert means["ps_no_noise"].idxmax() == "vanilla"


@UNCONVERGED
def test_regimes_are_compared_by_a_t_test_over_seeds():
    result = na.run_ann("zero-shot", seeds=3, regimes=["vanilla", "combined"], **SHORT)
    test = result.tables["zero_shot_tests"].query("first == 'combined' and second == 'vanilla'")
    samples = (result.table.query("regime == @r")["accuracy"] for r in ("combined", "vanilla"))
    assert test["t"].iloc[0] == pytest.approx(stats.ttest_ind(*samples).statistic)


def test_practice_is_mastered_and_generalises_only_after_pretraining():
    result = na.run_ann("practice", seeds=1, regimes=["vanilla", "primitives"], n_jobs=1)
    table = result.table.set_index("regime")
    assert (table["practiced"] > 90).all()
    assert table["novel"]["vanilla"] < 45 < table["novel"]["primitives"]
    np.testing.assert_allclose(table["novel"], (table["overlap1"] + table["overlap2"]) / 2)
    assert "People (published)" in str(result) and "gap 3.50" in str(result)


@UNCONVERGED
def test_the_people_shown_are_those_of_the_given_events(few_people):
    result = na.run_ann("practice", seeds=1, regimes="vanilla", events=few_people, **SHORT)
    expected = na.behavior(few_people).table.set_index("condition")["accuracy"]
    for name in ("practiced", "novel", "overlap2", "overlap1"):
        assert result.record["people"]["accuracy"][name] == pytest.approx(expected[name])


@pytest.mark.slow
@UNCONVERGED
def test_the_published_people_are_those_of_the_real_events(data):
    own, published = (
        na.run_ann("practice", seeds=1, regimes="vanilla", events=events, **SHORT).record["people"]
        for events in (data / "ds003701", None)
    )
    for name, value in published["accuracy"].items():
        assert own["accuracy"][name] == pytest.approx(value, abs=0.01)


def test_efficiency_counts_every_trial_and_says_when_it_gave_up():
    with pytest.warns(na.AnalysisWarning, match="2 networks reached max_rounds"):
        result = na.run_ann("efficiency", seeds=1, **SHORT)
    samples = result.table.set_index("regime")["samples"]
    assert samples["vanilla"] == 5 * 60 * 256 and not result.table["converged"].any()
    ratio = result.record["findings"]["sample_ratio"]["combined"]
    assert ratio == pytest.approx(samples["vanilla"] / samples["combined"])


def test_incremental_has_both_stop_rules():
    options = {"sizes": [4, 6], "epochs": 10, "regimes": ["primitives"], "n_jobs": 1}
    table = na.run_ann("incremental", seeds=1, **options).table.set_index(["rule", "size"])
    fixed, criterion = table.loc["fixed"], table.loc["criterion"]
    assert (fixed["samples"] - fixed["samples"][0]).tolist() == [0, 10 * 4 * 256, 10 * 6 * 256]
    assert (criterion["epochs"][[4, 6]] > 10).all()
    assert criterion["accuracy"][6] > criterion["accuracy"][0] + 10
    gain = (fixed["accuracy"] - fixed["accuracy"].min()) / np.ptp(fixed["accuracy"])
    expected = fixed["samples"] / fixed["samples"].max() / (gain + 0.05)
    np.testing.assert_allclose(fixed["inefficiency"], expected)


def test_dynamics_relates_ps_to_accuracy_through_pretraining():
    result = na.run_ann("dynamics", seeds=1, rounds=[5, 60, 150], ps_draws=20, n_jobs=1)
    table = result.table
    assert table["accuracy"].iloc[-1] > table["accuracy"].iloc[0] + 20
    r = result.tables["dynamics_tests"]["estimate"].iloc[0]
    assert r == pytest.approx(np.corrcoef(table["ps"], table["accuracy"])[0, 1])


def test_sensory_rules_peak_in_the_first_layer_and_motor_rules_later():
    result = na.run_ann("layers", seeds=1, regimes=["combined"], ps_draws=20, n_jobs=1)
    ps = result.table.pivot(index="layer", columns="factor", values="ps")
    assert ps.shape == (3, 3)
    assert ps["sensory_rule"].idxmax() == 1 and ps["motor_rule"].idxmax() > 1


@UNCONVERGED
def test_a_seed_does_not_depend_on_what_runs_beside_it():
    together = na.run_ann(
        "zero-shot", seeds=3, regimes=["vanilla", "simple"], **SHORT | {"n_jobs": 2}
    ).table
    alone = na.run_ann("zero-shot", seeds=1, seed=2, regimes=["simple"], **SHORT).table
    same = together.query("seed == 2 and regime == 'simple'").reset_index(drop=True)
    pd.testing.assert_frame_equal(alone, same, check_exact=True)
    assert together["ps"].is_unique


@cache
def briefly_trained(regime="simple", **option):
    return na.run_ann("zero-shot", seeds=1, regimes=regime, **SHORT | option).table.iloc[0]


@UNCONVERGED
def test_the_readout_changes_only_which_accuracy_is_reported():
    usual, changed = briefly_trained(), briefly_trained(readout="motor-only")
    assert changed["accuracy"] == usual["accuracy_motor_only"] > usual["accuracy"]
    assert changed["ps"] == usual["ps"]


@UNCONVERGED
def test_the_noise_changes_only_ps_and_lowers_it():
    usual, less, none = (briefly_trained(**o) for o in ({}, {"ps_noise": 0.2}, {"ps_noise": 0}))
    assert usual["ps"] < less["ps"] < none["ps"] == pytest.approx(usual["ps_no_noise"])
    assert usual["accuracy"] == less["accuracy"] == none["accuracy"]


def test_more_draws_of_the_noise_steady_ps():
    one, many = (
        na.run_ann("zero-shot", seeds=6, regimes="vanilla", ps_draws=draws, n_jobs=1).table
        for draws in (1, 12)
    )
    assert many["ps"].std() < one["ps"].std() / 2
    assert many["ps"].mean() == pytest.approx(one["ps"].mean(), abs=3 * one["ps"].sem())
    np.testing.assert_allclose(*(t[["accuracy", "ps_no_noise"]] for t in (one, many)), rtol=1e-6)


def test_dropout_acts_only_in_training_and_slows_it():
    assert briefly_trained("vanilla", dropout=0).equals(briefly_trained("vanilla"))
    usual, without = (
        briefly_trained("primitives", max_rounds=2000, **option) for option in ({}, {"dropout": 0})
    )
    assert usual["converged"] and without["samples"] < usual["samples"]


@UNCONVERGED
def test_without_a_unit_for_not_the_negated_primitives_are_not_trained():
    usual, changed = (briefly_trained("primitives", inputs=n, max_rounds=1) for n in (27, 28))
    assert changed["samples"] < usual["samples"]


@UNCONVERGED
@pytest.mark.usefixtures("blank_pictures")
def test_a_killed_run_resumes(cli):
    words = "ann", "zero-shot", "--seeds", "6", "--regimes", "primitives", "--n-jobs", "1"
    words += "--max-rounds", "30"
    with subprocess.Popen([sys.executable, "-m", "neuroabstract", *words]) as job:
        while job.poll() is None and not list(Path().glob("ann/seeds/*/*_seed-1.json")):
            time.sleep(0.02)
        job.send_signal(signal.SIGKILL)
    kept = {path: path.stat().st_mtime_ns for path in Path().glob("ann/seeds/*/*.json")}
    assert 2 <= len(kept) < 6 and not Path("ann/zero_shot.tsv").exists()
    cli(*words)
    assert kept == {path: path.stat().st_mtime_ns for path in kept}
    fresh = na.run_ann("zero-shot", seeds=2, regimes="primitives", max_rounds=30, n_jobs=1).table
    np.testing.assert_allclose(read_tsv("ann/zero_shot.tsv")["ps"][:2], fresh["ps"])
    cli(*words[:3], 1, *words[4:], "--ps-noise", 0)
    assert read_tsv("ann/zero_shot.tsv")["ps"][0] > 0.4
    assert read_json("ann/zero_shot.json")["settings"]["ps_noise"] == 0


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--device", "abacus"], "cannot be used"),
        (["--regimes", "vanila"], "choose one of"),
        (["--sizes", "4"], "option of incremental"),
        (["--dropout", "1"], "below 1"),
        (["--seeds", "0"], "from 1 to"),
    ],
)
def test_bad_settings_get_one_line(cli, words, cause):
    assert cause in cli.fails("ann", "zero-shot", *words)


@pytest.mark.parametrize(
    ("experiment", "options", "cause"),
    [
        ("incremental", {"sizes": np.array([4, 64])}, "sizes is 64; .* from 4 to 63"),
        ("incremental", {"sizes": []}, "One of the sizes"),
        ("dynamics", {"rounds": [0]}, "rounds is 0"),
        ("incremental", {"rounds": np.arange(1, 3)}, "option of dynamics"),
        ("layers", {"events": "cpro"}, "option of practice"),
    ],
)
def test_an_experiments_own_options_are_checked(experiment, options, cause):
    with pytest.raises(na.InputError, match=cause):
        na.run_ann(experiment, **options)
