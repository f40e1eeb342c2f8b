"""Nothing is lost, replaced, cut or misdescribed without a word."""

import ast
import io
import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bids_study import read_json, write_json, write_tsv
from literal import additive, conjunctive, factorial

import neuroabstract as na
from neuroabstract.analysis.measure import measure_named
from neuroabstract.cli import main
from neuroabstract.core.catalogue import MEASURES
from neuroabstract.report.methods import cited_in

FACTORS = {"factors": ["a", "b"]}
QUICK = FACTORS | {"permutations": 39}

pytestmark = pytest.mark.usefixtures("blank_pictures")


@pytest.fixture
def sample(rng):
    conditions = factorial(3, 4, runs=3)
    return rng.normal(size=(6, 36, 12)) + additive(conditions, ["a"], 12, rng), conditions


@pytest.fixture
def ps(cli, sample):
    """The command that analyses the sample from files."""
    write_tsv(sample[1], "conditions.tsv")
    write_tsv(pd.DataFrame({"subject": range(6), "age": [20, 31, 25, 47, 52, 38]}), "people.tsv")
    write_tsv(pd.DataFrame({"region": [*"xyz" * 4]}), "regions.tsv")
    for subject, data in enumerate(sample[0]):
        np.save(f"sub-{subject}.npy", data)
    files = sorted(Path().glob("sub-*.npy"))
    return "ps", *files, "--conditions=conditions.tsv", "--factors=a,b", "--region-set=regions.tsv"


def methods(result):
    return " ".join(result._methods())


@pytest.mark.filterwarnings("ignore:The levels do not all")
@pytest.mark.parametrize("gap", [np.nan, 0])
@pytest.mark.parametrize("function", [na.parallelism, na.decode, na.dimension])
def test_a_trial_without_values_is_dropped_and_not_its_subject(sample, function, gap):
    data, conditions = sample[0] + 100, sample[1]
    kept = [np.delete(np.arange(36), s) for s in range(5)] + [np.arange(36)]
    parts = [x[rows] for x, rows in zip(data, kept, strict=True)]
    options = FACTORS | {"permutations": 0}
    expected = function(parts, [conditions.iloc[rows] for rows in kept], **options)
    data[range(5), range(5)] = gap
    with pytest.warns(na.AnalysisWarning, match="Left out 5 observations"):
        result = function(data, conditions, **options)
    pd.testing.assert_frame_equal(result.table, expected.table)
    assert (result.table["n_subjects"] == 6).all()
    assert result.record["left_out"][1]["rows"] == [2]


def test_a_silent_trial_of_spikes_is_data(rng):
    counts = rng.poisson(1, size=(36, 3))
    counts[0] = 0
    assert not na.parallelism(counts, factorial(3, 4, runs=3), **QUICK).record["left_out"]


def test_it_says_how_many_subjects_gave_the_result(sample):
    data, conditions = sample
    data[:2] = 7
    data[2, :, :6] = np.nan
    with pytest.warns(na.AnalysisWarning, match="comes from 4 of 6 subjects: subject 01, 02"):
        result = na.parallelism(data, conditions, **QUICK, regions=[*"x" * 6, *"y" * 6])
    assert "in 4 subjects" in str(result) and "rests on 3 to 4 of the subjects" in str(result)


def test_a_gap_inside_a_trial_with_time_is_refused(rng):
    data = rng.normal(size=(12, 4, 5))
    data[3, 1, 2] = np.nan
    with pytest.raises(na.InputError, match="no value at some features or times"):
        na.parallelism(na.Patterns(data, factorial(3, 4), times=range(5)), **QUICK)


def test_runs_can_be_centred_for_any_measure(sample, rng):
    data, conditions = sample[0][:, 1:], sample[1][1:].reset_index(drop=True)
    shifted = data + 10 * rng.normal(size=(6, 3, 12))[:, conditions["run"]]
    runs, options = conditions["run"].to_numpy(), {"factors": ["a", "b"], "permutations": 0}
    by_hand = data - np.stack([data[:, runs == run].mean(axis=1) for run in runs], axis=1)
    centred = na.dimension(shifted, conditions, **options, centre_runs=True)
    pd.testing.assert_frame_equal(centred.table, na.dimension(by_hand, conditions, **options).table)
    assert "Each run's mean pattern was subtracted" in methods(centred)


def test_no_repeated_flag_drops_a_value(cli, ps):
    assert "--seed is given twice" in cli.fails(*ps, "--seed", 1, "--seed", 2)
    assert "--by is given twice" in cli.fails("contrast", *ps[1:], "--by=run=0,1", "--by=run=0,2")
    cli(*ps, "--seed", 1, "--seed", 1, "--permutations", 0)


def test_a_narrow_encoding_does_not_stop_a_command(monkeypatch):
    stream = io.TextIOWrapper(io.BytesIO(), "cp1252")
    monkeypatch.setattr(sys, "stdout", stream)
    monkeypatch.setattr(na, "write_report", lambda folder: "p ≤ 0.05")
    assert main(["report", "."]) == 0
    stream.flush()
    assert stream.buffer.getvalue().startswith(b"Wrote p ")


def test_a_second_result_says_what_it_replaces_and_flags_what_was_made_from_it(cli, ps):
    assert not cli(*ps, "--permutations", 39).err
    cli("decode", *ps[1:], "--permutations", 39)
    cli("codes", "ps", "decode", "--out", "codes")
    assert not cli(*ps, "--permutations", 39).err
    said = cli(*ps, "--permutations", 59).err
    assert "Replaced the ps of" in said and "permutations 39" in said
    assert "codes.tsv is out of date" in said
    assert "codes.tsv is out of date" in cli("report", ".").err
    assert "is out of date" in Path("report.html").read_text()
    cli("codes", "ps", "decode", "--out", "codes")
    assert not cli("report", ".").err


@pytest.mark.parametrize("counted", [True, False])
@pytest.mark.parametrize("name", ["ps.tsv", "ps_subjects.tsv"])
def test_a_cut_table_is_refused(cli, ps, name, counted):
    cli(*ps, "--permutations", 0)
    if not counted:
        write_json(
            "ps/ps.json", **{k: v for k, v in read_json("ps/ps.json").items() if k != "rows"}
        )
    path = Path("ps", name)
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:-2]))
    assert f"{name} has" in cli.fails("compare", "ps", "people.tsv", "--score", "age")


def test_a_cut_or_lost_record_is_refused(cli, ps):
    cli(*ps, "--permutations", 0)
    cli("decode", *ps[1:], "--permutations", 0)
    Path("ps/ps.json").write_text(Path("ps/ps.json").read_text()[:200])
    assert "ps.json is cut" in cli.fails("report", ".")
    Path("ps/ps.json").unlink()
    assert "ps.json is missing" in cli.fails("report", ".")


def test_codes_keeps_levels_apart_and_never_calls_a_significant_ps_neither(sample):
    ps, ccgp, decode = (f(*sample, **QUICK) for f in (na.parallelism, na.ccgp, na.decode))
    with pytest.raises(na.InputError, match="different levels"):
        na.codes(ps, na.decode(*sample, **QUICK, level="across-subjects"))
    ccgp.table["p_fwe"] = decode.table["p_fwe"] = 1.0
    assert na.codes(ps, ccgp, decode).table["code"].tolist() == ["partly abstract", "neither"]
    with pytest.warns(na.AnalysisWarning, match="differ in their subjects"):
        na.codes(ps, na.decode(sample[0][:4], sample[1], **QUICK))


def test_methods_speak_of_runs_only_where_there_are_runs(sample, rng):
    assert "alike in all runs" in methods(na.ccgp(*sample, **QUICK, null="within"))
    cells = factorial(3, 4)
    text = methods(na.ccgp(conjunctive(cells, ["a", "b"], 9, rng), cells, **QUICK))
    assert "in held-out contexts. " in text and "run" not in text and "partition" not in text


@pytest.mark.parametrize("measure", [na.decode, na.ccgp, na.shatter])
@pytest.mark.filterwarnings("ignore::neuroabstract.AnalysisWarning")
def test_methods_of_a_classifier_say_what_was_fitted_and_moved(measure, rng):
    trials, options = factorial(2, 3, runs=3), QUICK | {"null": "within-run"}
    data = rng.normal(size=(len(trials), 9))
    text = methods(measure(data, trials, **options, classifier="ridge", alpha=3))
    assert "a ridge classifier" in text and "penalty was 3" in text and "each run (" in text
    halves = trials.assign(run=2 * trials["run"] + (trials["a"] + trials["b"]) % 2)
    text = methods(measure(data, halves, **options, normalize="feature"))
    assert "each set of runs" in text and "SD in the training data" in text
    assert "penalty" not in text and "noise" not in text
    assert "run" not in methods(measure(data, trials.drop(columns="run"), **options))


def test_methods_name_the_source_of_p_and_every_choice(sample):
    by_t = QUICK | {"test": "random-effects", "regions": [*"xy" * 6]}
    text = methods(na.parallelism(*sample, **by_t, fdr=True))
    assert "one-sided t-test" in text and "flips" not in text and "permut" not in text
    assert "under sign flips (at most 39" in methods(na.parallelism(*sample, **by_t))
    assert "7 drawn at random" in methods(na.shatter(*sample, **QUICK, splits=7))


def test_the_correction_over_factors_counts_toward_the_resolution_of_p(sample, tmp_path):
    with pytest.warns(na.AnalysisWarning, match="over 2 factors.*more permutations"):
        options = {"permutations": 29, "family": "regions-and-factors", "null": "within"}
        result = na.parallelism(*sample, **FACTORS, **options)
    result.save(tmp_path)
    assert "Look<th>Resolution of p" in na.write_report(tmp_path).read_text()


def test_every_work_that_a_methods_sentence_cites_has_a_reference():
    """Citations in the source's strings, other than docstrings, against the report's list."""
    cited = set()
    for path in Path(na.__file__).parent.rglob("*.py"):
        nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
        docstrings = {id(node.value) for node in nodes if isinstance(node, ast.Expr)}
        for node in nodes:
            if isinstance(node, ast.Constant) and id(node) not in docstrings:
                author = r"(?:Vos de )?[A-Z][\w-]+(?: et al\.| and [A-Z]\w+)"
                cited |= set(re.findall(rf"{author} \d{{4}}", str(node.value)))
    own = [work for name in MEASURES for work in measure_named(name).references]
    assert len(cited) > 15
    for citation in cited:
        found = cited_in(citation, own)
        assert found and ("doi:" in found[0] or "Wiley" in found[0]), citation


@pytest.mark.filterwarnings("ignore:Left out")
@pytest.mark.parametrize("lack", ["a value of another factor", "data"])
def test_a_level_whose_rows_were_all_dropped_is_no_level(sample, lack):
    data, conditions = sample
    unused = (conditions["a"] == 2).to_numpy()
    expected = na.parallelism(data[:, ~unused], conditions[~unused], **QUICK)
    if lack == "data":
        data[:, unused] = np.nan
    else:
        conditions = conditions.assign(b=conditions["b"].astype("Int64").mask(unused))
    result = na.parallelism(data, conditions, **QUICK)
    pd.testing.assert_frame_equal(result.pairs, expected.pairs)
    assert "a (2 levels)" in methods(result)
    assert {entry["observations"] for entry in result.record["left_out"]} == {12}
