"""`check` and `power`."""

import warnings

import numpy as np
import pandas as pd
import pytest
from bids_study import read_tsv, write_tsv
from literal import additive, factorial

import neuroabstract as na

AB = ["a", "b"]


def problems(design, **options):
    found = na.check(design, **options)
    return " ".join(found["finding"][found["problem"]])


def timed(rng, n_subjects=3):
    """A sound design: every cell once in each of six runs, in an order of its own."""
    table = pd.concat([factorial(3, 4, runs=6).assign(subject=s) for s in range(n_subjects)])
    return table.assign(onset=rng.random(len(table)))


def test_sound_designs_have_no_problem(rng, few_people):
    assert [problems(timed(rng), factors=AB) for _ in range(20)] == 20 * [""]
    found = na.check(few_people)
    assert "3 subjects, 64 cells" in found["finding"][0] and not found["problem"].any()


@pytest.mark.slow
def test_the_whole_real_design_has_no_problem(data):
    found = na.check(data / "ds003701")
    assert "96 subjects, 64 cells" in found["finding"][0] and not found["problem"].any()
    assert "Independent partitions: 2 in 96 subjects." in set(found["finding"])


def test_each_flaw_is_named(rng):
    table = timed(rng)
    flaws = {
        "Subject 1 has 1 empty cell: a=2 b=0": table.query(
            "not (subject == 1 and a == 2 and b == 0)"
        ),
        "Factor a is confounded with run": table.assign(run=table["run"] * 3 + table["a"]),
        "Factor b is confounded with order": table.assign(onset=table["onset"] + table["b"] / 2),
        "same in different subjects": table.assign(onset=np.tile(table["onset"][:72], 3)),
        "same in different runs.": table.assign(onset=rng.random((3, 1, 12)).repeat(6, 1).ravel()),
        "unequal numbers of repeats": table[1:],
    }
    for words, flawed in flaws.items():
        found = problems(flawed, factors=AB)
        assert [other for other in flaws if other in found] == [words]


@pytest.mark.filterwarnings("ignore:Factor . is confounded")
def test_analyses_warn_of_the_same_flaws(rng):
    table = timed(rng, 1).assign(onset=np.tile(rng.random(12), 6))
    patterns = rng.normal(size=(72, 5))
    with pytest.warns(na.AnalysisWarning, match="order is much the same"):
        na.decode(patterns, table, factors=AB, permutations=20)


def test_the_smallest_p_of_a_real_design(cli, data):
    said = cli("check", data / "msc-motor", "--factors", "limb,side").out
    assert "PROBLEM smallest p: For ps and ccgp: limb 0.5, side 0.5." in said
    assert "within-run: limb 0.125, side 0.125." in said
    assert "limb, side" in cli.fails("check", data / "msc-motor")


@pytest.mark.parametrize("n_studies", [100, pytest.param(300, marks=pytest.mark.slow)])
def test_power_is_the_share_of_simulated_studies_that_find_the_code(cli, rng, n_studies):
    conditions = factorial(3, 4, runs=2)
    write_tsv(conditions, "design.tsv")
    sizes = "--subjects", 4, "--features", 20, "--n-regions", 5, "--simulations", 3 * n_studies
    assert (
        "Simulated" in cli("power", "design.tsv", "--factors", "a,b", "--effect", 0.2, *sizes).out
    )
    table = read_tsv("power/power.tsv").query("factor == 'a'")
    assert table["power"].is_monotonic_increasing
    found = []
    for seed in range(n_studies):
        subjects = rng.normal(size=(3, 24, 100))
        subjects[..., :20] += [0.2 * additive(conditions, AB, 20, rng) for _ in range(3)]
        options = {"factors": AB, "regions": np.arange(100) // 20, "seed": seed, "n_jobs": 1}
        with warnings.catch_warnings(action="ignore"):
            found.append(
                na.parallelism(subjects, conditions, permutations=199, **options).table["p_fwe"][0]
                <= 0.05
            )
    assert 0.2 < np.mean(found) < 0.8
    assert table["power"].iloc[2] == pytest.approx(np.mean(found), abs=1.55 / n_studies**0.5)


def test_without_an_effect_the_power_is_the_error_rate():
    nothing = na.power(
        factorial(3, 4, runs=2),
        factors=AB,
        effect=0,
        subjects=2,
        features=20,
        n_regions=1,
        simulations=2000,
    )
    np.testing.assert_allclose(nothing.table["power"], 0.05, atol=0.02)
