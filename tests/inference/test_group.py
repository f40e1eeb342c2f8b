"""Tests over subjects: against SciPy, statsmodels, the published formulas and planted truths."""

from itertools import product

import literal
import numpy as np
import pandas as pd
import pytest
from bids_study import read_tsv, write_tsv
from literal import additive, conjunctive, factorial
from scipy import stats
from statsmodels.stats.multitest import multipletests

import neuroabstract as na

pytestmark = pytest.mark.filterwarnings("ignore:This test can give")

AB, CONDITIONS = ["a", "b"], factorial(3, 4, runs=2)
OPTIONS = {"factors": AB, "regions": np.arange(60) // 20}


def group(strengths, rng, conditions=CONDITIONS):
    """Subjects with a parallel code for `a` in region 0."""
    return [
        np.pad(strength * additive(conditions, "a", 20, rng), ((0, 0), (0, 40)))
        + rng.normal(size=(len(conditions), 60))
        for strength in strengths
    ]


def by_subject(result, column="ps"):
    return result.subjects[column].to_numpy().reshape(-1, len(result.table))


def test_random_effects_and_fdr(rng):
    subjects = group(7 * [0.3], rng)
    result = na.parallelism(subjects, CONDITIONS, test="random-effects", fdr=True, **OPTIONS)
    scores, rows = by_subject(result)[:, ::2], result.table[::2]
    expected = stats.ttest_1samp(scores, 0, alternative="greater")
    np.testing.assert_allclose(rows[["t", "p"]].T, expected)
    np.testing.assert_allclose(rows["p_fdr"], multipletests(rows["p"], method="fdr_bh")[1])
    flipped = np.array(list(product([1, -1], repeat=7))) @ scores
    np.testing.assert_allclose(
        rows["p_fwe"], np.maximum(literal.corrected(flipped, True), rows["p"])
    )


def test_accuracy_is_tested_against_chance_even_at_ceiling(rng):
    options = OPTIONS | {"test": "random-effects", "keep_baselines": True}
    result = na.decode(group(6 * [9], rng), CONDITIONS, **options)
    excess = by_subject(result, "accuracy") - result.table["chance"].to_numpy()
    np.testing.assert_allclose(result.table["t"][2:], stats.ttest_1samp(excess[:, 2:], 0).statistic)
    assert not excess[:, 1].any() and result.table["t"][1] == 0
    assert result.table["accuracy"][0] == 1 and result.table["p"][0] == 1 / 64


@pytest.mark.parametrize(("n_levels", "runs"), list(product([3, 5, 7], [2, 3, 5])))
def test_rounding_does_not_lift_a_flat_region_above_chance(n_levels, runs):
    conditions = factorial(n_levels, 2, runs=runs)
    flat = 6 * [np.ones((len(conditions), 3))]
    assert na.decode(flat, conditions, factors=["a"], test="random-effects").table["p"][0] == 0.5


@pytest.mark.filterwarnings("ignore:p cannot reach")
def test_prevalence_follows_the_formulas_of_allefeld_et_al(rng):
    conditions = factorial(2, 4)
    subjects = group([2, 2, 2], rng, conditions)
    rows = na.parallelism(subjects, conditions, test="prevalence", **OPTIONS).table[::2]
    tables = [
        conditions.assign(a=conditions["a"] ^ np.array(s)[conditions["b"]])
        for s in product([0, 1], repeat=4)
    ]
    x, y, z = (
        np.array(
            [[literal.ps(part, t, "a", AB) for part in np.split(own, 3, axis=1)] for t in tables]
        )
        for own in subjects
    )
    minima = np.minimum(np.minimum(x[:, None, None], y[:, None]), z).reshape(-1, 3)
    p, p_fwe = (minima >= minima[0] - 1e-9).mean(axis=0), literal.corrected(minima, True)
    np.testing.assert_allclose(rows[["p", "p_fwe"]].T, [p, p_fwe])
    np.testing.assert_allclose(
        rows["p_majority"], p_fwe + (1 - p_fwe) * (p ** (1 / 3) / 2 + 0.5) ** 3
    )
    gamma = rows["prevalence"].iloc[0]
    at_bound = ((1 - gamma) * p[0] ** (1 / 3) + gamma) ** 3
    assert p_fwe[0] + (1 - p_fwe[0]) * at_bound == pytest.approx(0.05)
    assert rows["prevalence"][1:].isna().all()


def test_prevalence_tells_everyone_from_a_few(rng):
    for strengths, majority in ((12 * [1], True), (4 * [3] + 8 * [0], False)):
        subjects = group(strengths, rng)
        assert na.parallelism(subjects, CONDITIONS, **OPTIONS).table["p_fwe"][0] < 0.05
        row = na.parallelism(subjects, CONDITIONS, test="prevalence", **OPTIONS).table.iloc[0]
        assert (row["p_majority"] < 0.05) == (row["prevalence"] > 0.5) == majority


def test_shared_shuffles_allow_for_a_geometry_that_subjects_share(rng):
    conditions = factorial(4, 4)
    shared = conjunctive(conditions, AB, 2000, rng)
    subjects = list(shared + 0.3 * rng.normal(size=(12, 16, 2000)))
    options = {"factors": AB, "regions": np.arange(2000) // 20}
    apart, alike = (
        na.parallelism(subjects, conditions, shuffle=how, **options).table["p"] <= 0.05
        for how in ("independent", "shared")
    )
    assert apart.mean() > 0.2 and literal.within_sampling_error(alike.sum(), 200)


def test_a_contrast_is_a_paired_test_of_the_two_subsets(rng):
    conditions = factorial(3, 4, runs=4)
    late = conditions["run"] >= 2
    subjects = [
        np.where(late.to_numpy()[:, None], *group([1, 0.2], rng, conditions)) for _ in range(8)
    ]
    with pytest.warns(
        na.AnalysisWarning, match="Signal strength could explain .* for a in region 0"
    ):
        result = na.contrast(subjects, conditions, by="half", **OPTIONS)
    first, second = (
        by_subject(
            na.parallelism(subjects, conditions, select={"run": runs}, permutations=0, **OPTIONS)
        )
        for runs in ([2, 3], [0, 1])
    )
    np.testing.assert_allclose(by_subject(result, "difference"), first - second)
    np.testing.assert_allclose(result.table[["t", "p"]].T, stats.ttest_rel(first, second))
    assert result.table["p_fwe"][0] < 0.05


def test_a_contrast_equalises_counts_so_that_the_rarer_trials_do_not_lose(rng):
    conditions = factorial(3, 4, runs=6)
    conditions["correct"] = conditions["run"] != (conditions["a"] + conditions["b"]) % 6
    subjects = group(20 * [0.5], rng, conditions)
    unmatched = [
        na.parallelism(
            subjects, conditions, select={"correct": value}, permutations=0, **OPTIONS
        ).table["ps"][0]
        for value in (True, False)
    ]
    row = na.contrast(
        subjects, conditions, by="correct", values=[True, False], **OPTIONS
    ).table.iloc[0]
    assert unmatched[0] - unmatched[1] > 0.25 and abs(row["difference"]) < 0.04
    assert row["ps_second"] == pytest.approx(unmatched[1])
    with pytest.raises(na.InputError, match="Name two values of column 'run'"):
        na.contrast(subjects, conditions, by="run", **OPTIONS)
    with pytest.raises(na.InputError, match="Too few cells"):
        na.contrast(
            subjects, conditions.assign(c=conditions["a"]), by="c", values=[0, 1], **OPTIONS
        )


def test_what_small_designs_cannot_show_is_warned_of(rng):
    conditions = factorial(2, 3)
    result = na.parallelism(group(6 * [2], rng, conditions), conditions, **OPTIONS)
    assert result.table["p_fwe"][0] < 0.05 and result.table["scope"][0] == "these contexts"
    people = pd.DataFrame({"subject": range(1, 7), "group": list("xxxyyy")})
    with pytest.warns(na.AnalysisWarning, match=r"cannot fall below 0\.1\."):
        na.compare(result, people, groups="group")


def test_groups_and_scores_from_saved_results(cli, rng):
    strengths = np.linspace(0, 1.2, 14)
    result = na.parallelism(group(strengths, rng), CONDITIONS, permutations=0, **OPTIONS)
    result.save("ps")
    people = pd.DataFrame(
        {"participant_id": [f"sub-{i:02}" for i in range(1, 15)], "Accuracy": strengths}
    )
    people["group"] = 6 * ["None"] + 8 * ["trained"]
    write_tsv(people[:0:-1], "participants.tsv")
    scores = by_subject(result)[1:]

    assert "subject 01" in cli("compare", "ps", "participants.tsv", "--score", "accuracy").err
    found = read_tsv("ps/compare.tsv")
    np.testing.assert_allclose(
        found[["r", "p"]].T, stats.pearsonr(scores, strengths[1:, None]), atol=1e-7
    )
    assert found["p_fwe"][0] < 0.05 and (found["p_fwe"] >= found["p"]).all()

    cli("compare", "ps", "participants.tsv", "--groups", "group=trained,None", "--out", "groups")
    found = read_tsv("groups/compare.tsv")
    np.testing.assert_allclose(
        found[["t", "p"]].T, stats.ttest_ind(scores[5:], scores[:5], equal_var=False), atol=1e-6
    )
    assert found["difference"][0] > 0 and found["p_fwe"][0] < 0.05
    with pytest.warns(na.AnalysisWarning, match="Signal strength could explain"):
        direct = na.compare(result, people, groups="group")
    assert direct.table["difference"][0] < 0

    assert "is not a number" in cli.fails("compare", "ps", "participants.tsv", "--score", "group")
    assert "no column 'age'" in cli.fails("compare", "ps", "participants.tsv", "--score", "age")
    assert "--groups or --score" in cli.fails("compare", "ps", "participants.tsv")
    assert "is no result" in cli.fails("compare", "nowhere", "participants.tsv", "--score", "x")
