"""Conditions as labs have them: packed, looked up, or under other names."""

import re
import shlex

import literal
import numpy as np
import pandas as pd
import pytest
from bids_study import read_json, read_tsv, write_tsv
from literal import factorial

import neuroabstract as na
from neuroabstract.core.packing import Packing

TIDY = factorial(2, 3, runs=2)
PACKED = pd.DataFrame(
    {
        "trial_type": TIDY["a"].map({0: "look", 1: "think"})
        + "_"
        + TIDY["b"].map({0: "bad", 1: "good", 2: "plain"}),
        "half": TIDY["run"],
    }
)
LOOKUP = PACKED[["trial_type"]].join(TIDY[["a", "b"]])[:6]
PLAIN = {"factors": ["a", "b"], "permutations": 0}
WORDS = "--factors", "a,b", "--permutations", "0"


@pytest.fixture
def values(rng):
    return rng.normal(size=(2, 12, 8)) + 3 * literal.additive(TIDY, "ab", 8, rng)


def each_input(values, table, folder):
    """The same data as arrays, `Patterns`, a stacked array, files and an activation table."""
    stacked = pd.concat([table.assign(person=n) for n in ("01", "02")], ignore_index=True)
    whole, by_person = np.vstack(values), {"subject_column": "person"}
    write_tsv(stacked, folder / "rows.tsv")
    write_tsv(stacked.join(pd.DataFrame(whole).add_prefix("v")), folder / "activations.tsv")
    for number, own in enumerate(values, start=1):
        np.save(folder / f"sub-0{number}.npy", own)
    yield (values, table), {}
    yield ([na.Patterns(own, table) for own in values],), {}
    yield (whole, stacked), by_person
    yield (sorted(folder.glob("*.npy")), folder / "rows.tsv"), by_person
    yield (folder / "activations.tsv",), by_person


@pytest.mark.parametrize(
    "options",
    [{"split": "trial_type={a}_{b}"}, {"split": {"Trial Type": "{a}_{b}"}}, {"lookup": LOOKUP}],
)
def test_every_input_gives_what_tidy_columns_give(values, tmp_path, options):
    expected = na.parallelism(values, TIDY, **PLAIN).table
    assert expected["ps_cv"].notna().all()
    for given, more in each_input(values, PACKED, tmp_path):
        result = na.parallelism(*given, **PLAIN, **options, **more, run_column="half")
        pd.testing.assert_frame_equal(result.table, expected)


@pytest.mark.parametrize(
    ("form", "label", "parts"),
    [
        ("{a}_belief_{b}", "False_Belief_story", {"a": "False", "b": "story"}),
        ("{a}/{b}", "go_left/fast", {"a": "go_left", "b": "fast"}),
        ("{a}_{b}_{}", "x_y_cue_2", {"a": "x", "b": "y"}),
        ("{a:1}{b}", "AX2", {"a": "A", "b": "X2"}),
        ("({a}).{b}", "(x).y", {"a": "x", "b": "y"}),
        ("cond_{a}", "cond_x_y", {"a": "x_y"}),
        ("{a}_{b}", "rest", None),
        ("{a}_{b}", "left_hand_fast", None),
    ],
)
def test_forms(form, label, parts):
    assert Packing(f"x={form}").unpack(label) == parts


def test_rows_without_a_match_are_counted_and_ambiguous_ones_named(values):
    table = PACKED.copy()
    table.loc[[0, 6], "trial_type"] = "rest", "look_very_bad"
    with pytest.warns(na.AnalysisWarning) as caught:
        result = na.parallelism(values[0], table, **PLAIN, split="trial_type={a}_{b}")
    assert any("'look_very_bad' could be cut" in str(w.message) for w in caught)
    assert result.record["left_out"][0]["unmatched_rows"] == 2
    kept = TIDY.drop([0, 6])
    assert result.table["ps"][0] == pytest.approx(
        literal.ps(values[0, kept.index], kept, "a", "ab")
    )


def test_a_lookup_may_differ_by_subject_and_build_on_a_split(values, tmp_path):
    rows = [
        (f"sub-{n}", cue, a)
        for n, cues in ((1, ("LOOK", "think")), (2, ("think", "look")))
        for a, cue in enumerate(cues)
    ]
    pd.DataFrame(rows, columns=["participant_id", "Cue", "a"]).to_csv(tmp_path / "sides.csv")
    options = {"split": "trial_type={cue}_{b}", "lookup": tmp_path / "sides.csv"}
    options["run_column"] = "half"
    found = na.parallelism(values, PACKED, **PLAIN, **options, level="group-mean")
    swapped = values[1].reshape(2, 2, 3, -1)[:, ::-1].reshape(12, -1)
    assert found.table["ps"][0] == pytest.approx(literal.ps(values[0] + swapped, TIDY, "a", "ab"))


def test_the_error_shows_a_split_that_works(cli, values):
    np.save("sub-01.npy", values[0])
    write_tsv(PACKED, "rows.tsv")
    words = "ps", "sub-01.npy", "--conditions", "rows.tsv", *WORDS
    flag = re.search(r"--split '.*?'", cli.fails(*words))[0]
    assert flag == "--split 'trial_type={a}_{b}'"
    cli(*words, *shlex.split(flag))
    assert read_tsv("ps/ps.tsv")["ps"][0] == pytest.approx(literal.ps(values[0], TIDY, "a", "ab"))
    assert read_json("ps/ps.json")["settings"]["split"] == ["trial_type={a}_{b}"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"split": "trial_type"}, "give a column and its form"),
        ({"split": "trial_type={a}{b}"}, "a width"),
        ({"split": "kind={a}_{b}"}, "no column 'kind'"),
        ({"split": "trial_type={a}-{b}"}, "No row matches.*trial_type=look_bad"),
        ({"split": "trial_type={a}_{half}"}, "'half' is there already"),
        ({"lookup": LOOKUP.iloc[[0, 1, 1]]}, "more than one row for trial_type=look_good"),
        ({"lookup": TIDY[["a", "b"]]}, "one column in common"),
        ({"lookup": LOOKUP, "run_column": "block"}, "no column 'block'"),
        ({"lookup": LOOKUP, "run_column": "a"}, "no factor"),
    ],
)
def test_bad_input(values, options, message):
    with pytest.raises(na.InputError, match=message):
        na.parallelism(values, PACKED, **PLAIN, **options)


def test_the_cerebellum_from_its_files_as_they_are(data):
    folder = data / "mdtb-cerebellum"
    result = na.parallelism(
        folder,
        folder / "info-CondHalf.tsv",
        lookup=folder / "demand.tsv",
        run_column="half",
        factors=["demand", "task_name"],
        permutations=0,
    )
    assert result.table["ps"][0] == pytest.approx(0.1182, abs=5e-5)


def test_check_counts_the_rows_without_a_match_and_not_their_levels():
    table = pd.DataFrame({"task": [*"xxyyzzz"], "name": [*"abcdefg"]})
    lookup = pd.DataFrame({"name": [*"abcd"], "load": ["low", "high"] * 2})
    findings = na.check(table, lookup=lookup, factors=["load", "task"]).set_index("topic")
    assert findings["finding"]["rows"].startswith("3 rows got no value, with no match for the look")
    assert findings["finding"]["cells"] == "No cell is empty."
