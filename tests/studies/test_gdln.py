"""Semantic learning: the closed form against simulation, and the six phenomena."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from pickling import assert_survives_pickling

import neuroabstract as na
from neuroabstract.studies.semantics.models import Stage, Training, descend
from neuroabstract.studies.semantics.run import _unconverged
from neuroabstract.studies.semantics.task import BLOCKS, build_task
from neuroabstract.studies.semantics.theory import Theory, default_gates

QUICK = {"seeds": 1, "steps": 200, "rate": 0.01, "width": 20, "init_sd": 0.01, "n_jobs": 1}
UNFINISHED = pytest.mark.filterwarnings("ignore:The ReLU network still has")


@pytest.fixture(scope="module")
def default():
    return na.run_gdln(seeds=2)


def test_the_modes_and_losses_of_an_independent_implementation():
    theory = Theory(build_task("tree", BLOCKS))
    common, gated = theory.pathways[:2]
    np.testing.assert_allclose(common.strengths[:4], [27.425, 14.650, 10.954, 9.113], atol=1e-3)
    np.testing.assert_allclose(common.variances[:4], [10.909, 8.083, 8, 3.006], atol=1e-3)
    np.testing.assert_allclose(gated.strengths[:3], [2.143, 1.517, 1.202], atol=1e-3)
    time = np.array([0.4, 1, 1.5, 2.5, 4, 8])
    expected = [71.449, 46.263, 32.335, 13.882, 4.292, 0.338]
    np.testing.assert_allclose(theory.loss(time, (7e-9, 1e-4)), expected, atol=2e-3)
    literal = ((theory.task.targets - theory.outputs(time, (7e-9, 1e-4))) ** 2).sum(axis=(1, 2)) / 2
    np.testing.assert_allclose(literal, expected, atol=2e-3)


@pytest.mark.parametrize("gated", [False, True])
def test_a_step_is_gradient_descent(rng, gated):
    task = build_task("tree", BLOCKS)
    training = Training(task, rate=0.001, steps=1, width=30, sd=0.1)
    stages = training.network(rng, default_gates(3) if gated else (), (0.1, 0.1))
    error, expected = torch.tensor(task.targets), []
    for stage in stages:
        first, second = (
            torch.tensor(w).double().requires_grad_() for w in (stage.first, stage.second)
        )
        drive = first @ torch.tensor(stage.inputs).double()
        hidden = drive * torch.tensor(stage.gate) if gated else drive.relu()
        error = error.detach() - second @ hidden
        (error.square().sum() / 2).backward()
        expected.append([(w - 0.001 * w.grad).detach() for w in (first, second)])
    descend(stages, task.targets, 0.001)
    for stage, (first, second) in zip(stages, expected, strict=True):
        np.testing.assert_allclose(stage.first, first, atol=1e-6)
        np.testing.assert_allclose(stage.second, second, atol=1e-6)


def exact_gap(rate):
    """Identical blocks, balanced weights on the modes, and gated pathways on the fixed residual."""
    task, starts = build_task("tree", 3 * ["tree"]), (1e-6, 1e-4)
    theory, steps = Theory(task), round(6 / rate)
    common, *gated = theory.pathways
    x, y, on = task.inputs, task.targets, [task.on(m.gate) for m in gated]
    a, b = np.sqrt(starts)
    linear = Stage(x, a * common.right, a * common.left, np.ones((len(common.right), 24)))
    rest = Stage(
        x[:8],
        b * np.vstack([m.right for m in gated]),
        b * np.hstack([m.left for m in gated]),
        np.repeat(on, 7, axis=0).astype(float),
    )
    outputs = np.zeros((steps + 1, *y.shape))
    for stage, targets in ((linear, y), (rest, y - y @ np.linalg.pinv(x) @ x)):
        for output in outputs:
            output += stage.second @ stage.hidden()
            descend([stage], targets, rate)
    loss = ((y - outputs) ** 2).sum(axis=(1, 2)) / 2
    return np.abs(loss - theory.loss(rate * np.arange(steps + 1), starts)).mean() / loss[0]


def test_where_the_theory_is_exact_the_gap_shrinks_with_the_rate():
    coarse, fine = exact_gap(0.002), exact_gap(0.0005)
    assert coarse < 0.002 and coarse / fine == pytest.approx(4, rel=0.15)


def test_the_gated_network_and_the_closed_form_follow_the_relu_network(default):
    loss = default.table
    assert list(loss)[:5] == ["seed", "step", "relu", "gdln", "theory"]
    gap = {m: 100 * (loss[m] - loss["relu"]).abs().mean() / loss["relu"][0] for m in list(loss)[3:]}
    assert gap["gdln"] < 0.8 and gap["theory"] < 1 and gap["linear"] > 5
    reported = default.tables["gdln_gaps"].groupby("model")["mean"].mean()
    assert reported[list(gap)].to_dict() == pytest.approx(gap, rel=1e-3)
    final = default.tables["gdln_singular_values"].query("pathway == 'on-111' and step == 8000")
    assert (final["gdln"] - final["theory"]).abs().max() < 0.02 * final["theory"].max()


def test_the_four_gates_are_recovered_and_win_the_race(default):
    four = {"on-111", "on-011", "on-101", "on-110"}
    for _, found in default.tables["gdln_gates"].groupby("seed"):
        heaviest = found.nlargest(4, "share")
        assert set(heaviest["pathway"]) == four and heaviest["share"].sum() > 0.85
    race = default.tables["gdln_race"].query("step == 8000").set_index("pathway")["norm"]
    assert race[list(four)].min() > 4 * race.drop(list(four)).max()


def test_pathways_sum_to_the_target_and_each_matters_only_where_it_is_on(default):
    outputs = default.tables["gdln_outputs"].pivot(
        index=["feature", "context", "item"], columns="pathway", values="output"
    )
    np.testing.assert_allclose(outputs.filter(like="on-").sum(axis=1), outputs["target"], atol=0.1)
    loss = default.tables["gdln_ablation"].pivot_table("loss", "removed", "context")
    assert loss.loc["on-011", 1] == loss.loc["none", 1] and loss.loc["on-011", 2] > 3


def test_the_linear_control_fails_the_last_three_phenomena(default):
    findings = default.tables["gdln_phenomena"]
    passed = findings.groupby(["model", "seed", "phenomenon"], sort=False)["passed"].all()
    assert passed["relu"].tolist() == passed["gdln"].tolist() == 12 * [True]
    assert passed["linear"].tolist() == 2 * (3 * [True] + 3 * [False])


def test_the_singular_values_predict_the_final_ps(default):
    final = default.tables["gdln_geometry"].query("factor == 'item' and step == 8000")
    gated = final[final["model"] == "gdln"]
    assert (gated["ps"] - gated["ps_theory"]).abs().max() < 0.01 and (gated["ccgp"] == 1).all()
    np.testing.assert_allclose(final[final["model"] == "linear"]["ps"], 1, atol=1e-4)
    limit = Theory(build_task("tree", 3 * ["tree"])).parallelism(np.array([1e3]), (1e-8, 1e-4))
    assert limit[0] == pytest.approx(0.5**0.5)


def test_a_result_can_be_pickled(default):
    assert_survives_pickling(default)


@UNFINISHED
def test_it_is_saved_drawn_and_reported(cli, request):
    result = na.run_gdln(**QUICK, contexts=2)
    result.save("out")
    assert len(list(Path("out").glob("gdln*.png"))) == 5
    assert str(na.load("out")) == str(result)
    request.getfixturevalue("blank_pictures")
    assert "were fitted on 4 other ReLU networks" in na.write_report("out").read_text()


@UNFINISHED
def test_the_constants_do_not_depend_on_the_reported_seeds():
    options = QUICK | {"contexts": 2, "steps": 20}
    first, second = (na.run_gdln(**options, seed=seed) for seed in (0, 1))
    assert first.record["fitted"] == second.record["fitted"]
    assert not first.table["relu"].equals(second.table["relu"])


@UNFINISHED
def test_own_tables_match_by_item_name_in_any_order_and_separator(cli, rng):
    items = ["oak", "rose", "robin", "NA"]
    blocks = [pd.DataFrame(rng.integers(2, size=(5, 4)), columns=items) for _ in range(3)]
    blocks[0].to_csv("common.csv", index_label="feature")
    blocks[1][items[::-1]].to_csv("a.csv", sep=";", index_label="Feature")
    blocks[2].rename(columns=str.upper).to_csv("b.tsv", sep="\t")
    files = na.run_gdln(
        common="common.csv", blocks=["a.csv", "b.tsv"], pathways=["11", "10"], **QUICK
    )
    frames = na.run_gdln(common=blocks[0], blocks=blocks[1:], pathways=["10", "11"], **QUICK)
    pd.testing.assert_frame_equal(files.table, frames.table)
    assert all(files.plot(kind).axes for kind in files.kinds)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("feature,a,b,c\nflies,1,,0\nswims,0,1,1", "no number for item 'b'"),
        ("feature,a,b,c\nflies,1,yes,0\nswims,0,1,1", "yes"),
        ("feature,a,b,c\nflies,1,0,0\nTotal,1,0,0", "'Total' looks like"),
        ("feature,a,b,c\nflies,0,0,0", "No item has any feature"),
        ("feature,a,b,c\nflies,1,0,0", "same columns"),
        ("feature,a,A,c,d,e,f,g,h\nflies,1,0,0,0,0,0,0,0", "a name of its own"),
    ],
)
def test_an_unusable_table_is_named(cli, text, cause):
    Path("own.csv").write_text(text)
    error = cli.fails("gdln", "--blocks", "tree,own.csv")
    assert cause in error and "own.csv" in error


def test_a_diverging_rate_and_a_wrong_gate_get_one_line(cli):
    assert "smaller --rate" in cli.fails("gdln", "--rate", 0.5, "--n-jobs", 1)
    assert "--rate is 0.0; give a number from" in cli.fails("gdln", "--rate", 0)
    assert "does not fit 3 contexts" in cli.fails("gdln", "--pathways", "111,01")


@pytest.mark.parametrize(
    ("relu", "gated", "words"),
    [
        (0.065, 0.59, "gated network has not converged: its loss ends at 0.59, against .* 0.065"),
        (0.9, 1.2, "gated network has not converged"),
        (1.2, 1.2, "ReLU network still has 0.6%"),
        (0.3, 0.5, None),
        (0.001, 0.1, None),
    ],
)
def test_training_that_has_not_converged_is_told_by_its_worst_seed(relu, gated, words):
    loss = pd.DataFrame({"step": [0, 9, 0, 9], "relu": [200, relu, 200, 0]})
    lines = list(_unconverged(loss.assign(gdln=[200, gated, 200, 0]), default_gates(2)))
    assert len(lines) == bool(words) and (not words or re.search(words, lines[0]))


def test_pathways_that_cannot_solve_the_task_are_warned_of_and_the_methods_say_what_ran(rng):
    common, *blocks = rng.integers(2, size=(3, 4, 3))
    options = {"steps": 800, "rate": 0.03, "width": 30, "init_sd": 0.002, "seed": 5, "seeds": 1}
    with pytest.warns(na.AnalysisWarning, match="not converged.*other `pathways`"):
        result = na.run_gdln(common=common, blocks=blocks, pathways=["11"], n_jobs=1, **options)
    text = " ".join(result._methods())
    for words in ("800 steps", "rate 0.03", "30 units", "SD 0.002", "(from 5)", "and not these"):
        assert words in text
