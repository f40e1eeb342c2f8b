"""Projections of single trials: against a literal definition and planted behaviour."""

import numpy as np
import pandas as pd
import pytest
import realistic
from bids_study import read_tsv, write_tsv
from literal import additive, conjunctive, factorial

import neuroabstract as na

AB = ["a", "b"]


@pytest.mark.parametrize("without_context", [False, True])
def test_a_projection_is_on_the_axis_of_the_other_runs(rng, without_context):
    conditions = factorial(2, 3, runs=3).iloc[[0, 7, *range(18)]].sample(frac=1, random_state=0)
    conditions = conditions.reset_index(drop=True)
    data = additive(conditions, AB, 5, rng) + rng.normal(size=(20, 5))
    options = {"factors": AB, "keep_baselines": True, "without_context": without_context}
    table = na.project(data, conditions, **options).table
    assert table["row"].tolist() == 2 * list(range(1, 21))
    for trial in table.itertuples():
        (other,) = set(AB) - {trial.factor}
        used = conditions["run"] != trial.run
        used &= (conditions[other] != getattr(trial, other)) | (not without_context)
        means = (
            pd.DataFrame(data)[used].groupby([conditions[trial.factor], conditions[other]]).mean()
        )
        means, end = means.groupby(level=0).mean(), 1 if trial.factor == "a" else trial.b
        start, end = means.drop(end).mean(), means.loc[end]
        expected = (
            (data[trial.row - 1] - (start + end) / 2) @ (end - start) / np.linalg.norm(end - start)
        )
        assert trial.projection == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    "study", [realistic.blocks_in_runs, realistic.frames_of_trials, realistic.arbitrary_categories]
)
def test_shared_noise_does_not_separate_the_levels(study):
    result = realistic.analysed(na.project, realistic.sample(study, 4), permutations=None)
    assert abs(result.tables["project_summary"].query("factor == 'a'")["separation"].mean()) < 0.15


def test_only_an_abstract_code_separates_in_a_context_that_the_axis_has_not_seen(rng):
    conditions = factorial(2, 4, runs=8)
    data = np.hstack([additive(conditions, "a", 200, rng), conjunctive(conditions, AB, 200, rng)])
    options = {"factors": AB, "regions": np.arange(400) // 200, "without_context": True}
    summary = na.project(data + rng.normal(size=data.shape), conditions, **options).tables[
        "project_summary"
    ]
    assert summary["separation"][0] > 15 > 3 > abs(summary["separation"][2])


def test_a_quantity_is_read_off_its_slope(rng):
    trials = factorial(2, runs=5).iloc[np.arange(200) % 10].assign(reward=rng.normal(size=200))
    data = np.outer(trials["reward"], np.ones(16)) + additive(trials, "a", 16, rng) * 0.1
    result = na.project(data + rng.normal(size=(200, 16)), trials, factors="a", numeric="reward")
    own = result.table.query("factor == 'reward'")
    assert np.polyfit(own["reward"], own["projection"], 1)[0] == pytest.approx(4, abs=0.2)
    assert result.plot(factor="reward").axes[0].get_xlabel() == "reward"


@pytest.mark.usefixtures("blank_pictures")
def test_trajectories_go_with_reaction_times_and_are_drawn_compared_and_reported(cli, rng):
    conditions = factorial(2, 2, runs=10).assign(rt=rng.uniform(0.3, 0.9, 40), region="left")
    for number in range(4):
        strength = np.outer((2 * conditions["a"] - 1) / conditions["rt"], rng.normal(size=12))
        np.save(f"sub-{number}.npy", rng.normal(size=(40, 12, 3)) + strength[..., None] * [0, 1, 2])
    write_tsv(conditions, "trials.tsv")
    write_tsv(pd.DataFrame({"subject": range(4), "age": [20, 50, 31, 44]}), "people.tsv")
    given = (
        "sub-*.npy",
        "--conditions=trials.tsv",
        "--factors=a,b",
        "--times=0:50",
        "--time-unit=ms",
    )
    assert "at 100 ms" in cli("project", *given).out
    table = na.load("project").table.query("factor == 'a' and time == 100 and a == '1'")
    assert table["projection"].corr(table["rt"]) < -0.6 and set(table["region_condition"]) == {
        "left"
    }
    axes = na.load("project").plot(factor="a").axes[0]
    assert axes.lines[2].get_ydata()[-1] == pytest.approx(table["projection"].mean())
    assert axes.get_xlabel() == "Time (ms)"
    cli("compare", "project", "people.tsv", "--score=age")
    assert len(read_tsv("project/compare.tsv")) == 6
    assert "Observations were projected" in na.write_report("project").read_text("utf-8")


def test_without_repeats_it_needs_other_contexts(rng):
    cells, data = factorial(2, 3), rng.normal(size=(6, 4))
    with pytest.raises(na.InputError, match="no cell has two"):
        na.project(data, cells, factors=AB)
    assert (
        na.project(data, cells, factors=AB, without_context=True).table["projection"].notna().all()
    )
