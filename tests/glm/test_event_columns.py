"""Splits, lookups and run columns on events, in `run-glm`, `check` and `simulate`."""

import shutil

import numpy as np
import pandas as pd
import pytest
from bids_study import ols, write_json, write_tsv

import neuroabstract as na
from neuroabstract.glm.record import first_level, first_level_sentences
from neuroabstract.io.readers.stores import open_store
from neuroabstract.io.staleness import against_study
from neuroabstract.workflows.simulate import SimulateOptions, Simulation

SPLIT = "trial_type={a}_{b}"


@pytest.fixture
def packed(study):
    """A run whose file has only `trial_type`, and its events as they were."""
    run = study.run()
    tidy = run.events.astype({"a": str, "b": str})
    run.events = tidy[["onset", "duration"]].assign(trial_type=tidy["a"] + "_" + tidy["b"])
    return run.write(), tidy


def lookup_of(run, tidy):
    return tidy[["a", "b"]].assign(trial_type=run.events["trial_type"]).drop_duplicates()


def test_a_split_gives_the_factors_and_unmatched_rows_stay_in_the_model(study, packed):
    run, tidy = packed
    run.events.loc[0, "trial_type"] = "rest"
    run.write()
    result = study.fit(split=SPLIT)
    (patterns,) = na.read_patterns(result.folder)
    np.testing.assert_allclose(patterns.data, ols(run.design(), run.series)[1:], atol=2e-5)
    assert patterns.conditions[["a", "b"]].values.tolist() == tidy[["a", "b"]][1:].values.tolist()
    assert f"No match for the split {SPLIT}: 1 row." in str(result)
    said = " ".join(first_level_sentences(first_level(result.record["subjects"])))
    assert SPLIT in said and "no match for 1 row" in said
    assert study.fit(split=SPLIT).record["fitted"] == []
    assert study.fit(split="trial_type={b}_{a}").record["fitted"] == ["01"]


def test_a_split_that_matches_nothing_is_refused(study, packed):
    for command in (study.fit, lambda **given: na.check(study.root, factors=["a", "b"], **given)):
        with pytest.raises(na.InputError, match="No row matches the split"):
            command(split="trial_type={a}+{b}")


@pytest.mark.parametrize("in_memory", [False, True])
def test_a_changed_lookup_refits_and_a_moved_one_does_not(study, packed, tmp_path, in_memory):
    table, path = lookup_of(*packed).astype({"a": int}), tmp_path / "stimuli.tsv"

    def fitted():
        write_tsv(table, path)
        return study.fit(lookup=table if in_memory else path).record["fitted"]

    assert fitted() == ["01"]
    path = tmp_path / "moved" / path.name
    assert fitted() == []
    table["a"] = 1 - table["a"]
    write_tsv(table, path)
    stale = against_study(map(open_store, study.out.glob("*.h5")))[0]
    assert ("stimuli.tsv" in stale) != in_memory
    assert fitted() == ["01"]
    expected = [str(1 - int(level)) for level in packed[1]["a"]]
    assert na.read_patterns(study.out)[0].conditions["a"].tolist() == expected


def test_a_lookup_matches_on_the_subject_and_run_of_the_file(study):
    for subject in ("01", "02"):
        for number in "12":
            study.run(subject, run=number).write()
    hands = pd.DataFrame({"subject": [1, 1, 2, 2], "run": ["01", "02"] * 2, "hand": list("lrrl")})
    study.fit(lookup=hands, factors=["a", "hand"])
    found = [p.conditions["hand"][::12].tolist() for p in na.read_patterns(study.out)]
    assert found == [["l", "r"], ["r", "l"]]


def test_a_run_column_takes_the_place_of_the_files_run(study):
    run = study.run()
    run.events["block"], run.events["who"] = np.repeat([1, 2, 3], 4), "anna"
    run.write()
    patterns = study.patterns(run_column="block", subject_column="who")
    assert patterns.conditions["run"].tolist() == list("111122223333")
    with pytest.raises(na.InputError, match="'block' names several subjects"):
        study.fit(subject_column="block")
    run.events.loc[2, "block"] = None
    run.write()
    with pytest.raises(na.InputError, match="line 4: the event has no run"):
        study.fit(run_column="block")


def test_unused_options_are_not_among_a_stores_settings(study):
    study.run().write()
    assert not {"split", "lookup", "run_column"} & set(study.fit().record["settings"])


def test_check_reads_events_a_table_and_stores_alike(study, packed):
    run, tidy = packed
    expected = na.check(tidy, factors=["a", "b"])["finding"][0]
    assert "6 cells" in expected
    study.fit(factors="trial_type")
    for design in (study.root, run.events, run.events_path, study.out):
        for given in ({"split": SPLIT}, {"lookup": lookup_of(run, tidy)}):
            assert na.check(design, factors=["a", "b"], **given)["finding"][0] == expected


def test_the_echoes_of_a_run_are_one_run(study):
    run = study.run().write()
    for echo in "12":
        run.events_path.with_name(f"sub-01_task-toy_run-1_echo-{echo}_bold.nii.gz").touch()
    shutil.move(run.events_path, study.root / "task-toy_events.tsv")
    findings = na.check(study.root, factors=["a", "b"])["finding"]
    assert (
        findings.tolist()
        == na.check(run.events.assign(run=1), factors=["a", "b"])["finding"].tolist()
    )


def test_simulate_plants_codes_for_the_factors_of_a_split(study, packed):
    write_json(study.root / "task-toy_bold.json", RepetitionTime=2)
    given = {"subjects": 1, "events": study.root, "factors": ["a", "b"]}
    truth = Simulation(SimulateOptions("out", split=SPLIT, **given)).codes.truth
    assert set(truth["factor"]) == {"a", "b"}
    with pytest.raises(na.InputError, match="No row matches"):
        Simulation(SimulateOptions("out", split="trial_type={a}+{b}", **given))
