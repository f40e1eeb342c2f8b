"""`check` and `power`."""

import numpy as np
import pandas as pd
import pytest
from bids_study import read_tsv, write_tsv
from literal import factorial

import neuroabstract as na
from neuroabstract.analysis.made_up import Code, MadeUp, covariance
from neuroabstract.analysis.sample import Sample
from neuroabstract.core.patterns import Subject

AB = ["a", "b"]


def problems(design, **options):
    found = na.check(design, **options)
    return " ".join(found["finding"][found["problem"]])


def timed(rng, n_subjects=3):
    """A sound design: every cell once in each of six runs, in an order of its own."""
    table = pd.concat([factorial(3, 4, runs=6).assign(subject=s) for s in range(n_subjects)])
    return table.assign(onset=rng.random(len(table)))


def test_sound_designs_have_no_problem(rng, few_people):
    assert [problems(timed(rng), factors=AB) for _ in range(8)] == 8 * [""]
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
        "Factor a has no p: each level lies in one run": table.assign(run=table["a"]),
        "Factor b is confounded with order": table.assign(onset=table["onset"] + table["b"] / 2),
    }
    allowed = {
        "the run explains 100% of factor a": table.assign(run=table["run"] * 3 + table["a"]),
        "same in different subjects": table.assign(onset=np.tile(table["onset"][:72], 3)),
        "same in different runs,": table.assign(onset=rng.random((3, 1, 12)).repeat(6, 1).ravel()),
        "unequal numbers of repeats": table[1:],
    }
    for words, flawed in flaws.items():
        found = problems(flawed, factors=AB)
        assert [other for other in flaws if other in found] == [words]
    for words, flawed in allowed.items():
        found = na.check(flawed, factors=AB)
        assert [other for other in allowed if other in " ".join(found["finding"])] == [words]
        assert not found["problem"].any()


@pytest.mark.filterwarnings("ignore:Factor . is confounded")
def test_analyses_warn_of_the_same_flaws(rng):
    table = timed(rng, 1).assign(onset=np.tile(rng.random(12), 6))
    patterns = rng.normal(size=(72, 5))
    with pytest.warns(na.AnalysisWarning, match="order is much the same"):
        na.decode(patterns, table, factors=AB, permutations=20, null="within-run")
    with pytest.warns(na.AnalysisWarning, match="Factor b is confounded with order"):
        na.decode(patterns, table.assign(onset=table["b"]), factors=AB, permutations=20)


def test_the_smallest_p_of_a_real_design(cli, data):
    said = cli("check", data / "msc-motor", "--factors", "limb,side").out
    assert "For ps and ccgp: limb below 0.001, side below 0.001." in said
    assert "limb or side can be shown to be aligned in these contexts alone" in said
    few_items = factorial(4, 2, runs=3).eval("item = a").eval("a = a // 2")
    assert "For decode: a 0.333" in problems(few_items, factors=AB)
    assert "limb, side" in cli.fails("check", data / "msc-motor")


@pytest.mark.parametrize(
    ("n_subjects", "effect"), [(3, 0.3), pytest.param(8, 0.25, marks=pytest.mark.slow)]
)
def test_power_is_the_share_of_analysed_studies_that_find_the_code(rng, n_subjects, effect):
    conditions, sizes = factorial(3, 4, runs=2), {"features": 20, "n_regions": 5, "contexts": []}
    table = na.power(conditions, factors=AB, effect=effect, subjects=n_subjects, **sizes).table
    sample = Sample([Subject(str(n), "", conditions) for n in range(n_subjects)], AB, {})
    noise = [covariance(d, None, sample.rows[0], rng) for d in sample.designs]
    found, options = [], {"factors": AB, "regions": np.arange(100) // 20, "permutations": 199}
    for seed in range(40):
        subjects = [
            held.data for _, held, _ in MadeUp(sample, (5, 20), seed, Code(1, effect, 0.7), noise)
        ]
        result = na.parallelism(
            subjects, conditions.iloc[sample.rows[0]].reset_index(drop=True), **options
        )
        found.append(result.table["p_fwe"][0] <= 0.05)
    assert 0.15 < np.mean(found) < 0.85
    assert table["power"].iloc[-2] == pytest.approx(np.mean(found), abs=0.2)


def test_simulated_noise_drifts_and_has_the_baseline_of_its_run(rng):
    design = na.Design.from_table(factorial(2, 2, runs=2), AB)
    apart = np.abs(np.subtract.outer(*2 * [np.arange(8)]))
    expected = np.kron(np.eye(2), np.ones((4, 4))) * (0.6 * (apart == 0) + 0.3 * 0.5**apart + 0.1)
    np.testing.assert_allclose(covariance(design, np.arange(8.0), np.arange(8), rng), expected)


def test_more_contexts_help_where_more_subjects_do_not(cli):
    write_tsv(factorial(2, 4, runs=3), "design.tsv")
    sizes = "--subjects", 12, "--features", 20, "--n-regions", 3, "--contexts", "2,4,12"
    code = "--effect", 1, "--parallelism", 0.3
    said = cli("power", "design.tsv", "--factors", "a,b", *code, *sizes).out
    assert "As abstract: only" in said and "with 12 subjects: 80% from 12 contexts" in said
    few, given, many = read_tsv("power/power_contexts.tsv").query("factor == 'a'").itertuples()
    assert (few.scope, given.scope) == ("these contexts", "new contexts")
    assert given.power < 0.8 < 0.9 < min(many.power, given.power_aligned)


def test_without_an_effect_the_power_is_within_the_error_rate():
    sizes = {"subjects": 7, "features": 20, "n_regions": 1, "simulations": 1000, "contexts": []}
    nothing = na.power(factorial(3, 4, runs=2), factors=AB, effect=0, **sizes).table
    assert nothing["power_aligned"].between(0.01, 0.07).all()
