"""The permutation test: against brute force, and for the same result however it is run."""

from collections import Counter
from itertools import permutations, product

import literal
import numpy as np
import pandas as pd
import pytest
from literal import additive, conjunctive, factorial
from scipy.stats import chisquare

import neuroabstract as na
from neuroabstract.geometry.cells import Cells
from neuroabstract.inference import null as nulls
from neuroabstract.inference.shuffles import Shuffles

pytestmark = pytest.mark.filterwarnings(
    "ignore:p cannot reach|This test can give|The null within-run"
)

AB = ["a", "b"]
LABELS = np.repeat(["small", "middle", "large"], [2, 4, 12])


def every_labelling(conditions, null):
    """Each table that the null for factor `a` allows, with the observed one first."""
    keys = ["a", "b", "run"] if null == "within-run" else AB
    units = list(conditions[keys].drop_duplicates().itertuples(index=False, name=None))
    blocks = {}
    for unit in units:
        blocks.setdefault(None if null == "free" else unit[1:], []).append(unit)
    home = [unit for block in blocks.values() for unit in block]
    for orders in product(*map(permutations, blocks.values())):
        moved = dict(zip(home, (unit for order in orders for unit in order), strict=True))
        rows = conditions[keys].itertuples(index=False, name=None)
        yield pd.DataFrame([moved[row] for row in rows], columns=keys)


def all_scores(data, conditions, null):
    """(labellings, regions). A labelling that leaves no score counts as 0."""
    return np.nan_to_num(
        [
            [literal.ps(data[:, name == LABELS], table, "a", AB) for name in pd.unique(LABELS)]
            for table in every_labelling(conditions, null)
        ]
    )


def noisy(conditions, rng):
    return 0.6 * additive(conditions, AB, 18, rng) + rng.normal(size=(len(conditions), 18))


def assert_matches(result, values, step_down=True):
    rows = result.table[result.table["factor"] == "a"]
    assert result.record["tests"]["a"]["exact"]
    np.testing.assert_allclose(rows["ps"], values[0])
    np.testing.assert_allclose(rows["p"], (values >= values[0] - 1e-9).mean(axis=0))
    np.testing.assert_allclose(rows["p_fwe"], literal.corrected(values, step_down))


@pytest.mark.parametrize(
    ("null", "conditions"),
    [
        ("within", factorial(3, 3)),
        ("within", factorial(4, 2)),
        ("within", factorial(2, 6, runs=2)),
        ("within", factorial(3, 4).drop([1, 7])),
        ("within-run", factorial(2, 2, runs=4)),
        ("within-run", factorial(2, 3, runs=3).drop([0, 8])),
        ("within-run", factorial(2, 2, runs=3).iloc[[0, 0, 0, 5, *range(12)]]),
        ("free", factorial(2, 3)),
        ("free", factorial(3, 2).drop(0)),
    ],
)
def test_exact_p_values_equal_brute_force(rng, null, conditions):
    data = noisy(conditions, rng)
    expected = all_scores(data, conditions, null)
    for correction in ("step-down", "max"):
        options = {"factors": AB, "regions": LABELS, "null": null, "correction": correction}
        result = na.parallelism(data, conditions, **options)
        assert_matches(result, expected, correction == "step-down")


def test_a_zero_coding_vector_is_shuffled_like_any_other(rng):
    conditions = factorial(3, 3)
    data = noisy(conditions, rng)
    data[3, :6] = data[0, :6]
    result = na.parallelism(data, conditions, factors=AB, regions=LABELS, null="within")
    assert_matches(result, all_scores(data, conditions, "within"))


def test_independent_and_shared_shuffles_equal_brute_force(rng):
    conditions = factorial(2, 4)
    subjects = [noisy(conditions, rng) for _ in range(2)]
    first, second = (all_scores(data, conditions, "within") for data in subjects)
    options = {"factors": AB, "regions": LABELS, "null": "within"}
    independent = (first[:, None] + second).reshape(-1, 3) / 2
    assert_matches(na.parallelism(subjects, conditions, **options), independent)
    shared = na.parallelism(subjects, conditions, shuffle="shared", **options)
    assert_matches(shared, (first + second) / 2)
    of_mean = na.parallelism(subjects, conditions, level="group-mean", **options)
    assert_matches(of_mean, all_scores(np.mean(subjects, axis=0), conditions, "within"))


@pytest.mark.parametrize(("null", "shape"), [("within", (3, 6)), ("free", (2, 4))])
def test_sampled_p_values_are_near_the_exact_ones(rng, null, shape):
    conditions = factorial(*shape)
    data, options = rng.normal(size=(len(conditions), 18)), {"factors": AB, "regions": LABELS}
    exact = na.parallelism(data, conditions, null=null, permutations=50_000, **options)
    sampled = na.parallelism(data, conditions, null=null, permutations=4_000, **options)
    assert exact.record["tests"]["a"]["exact"] and not sampled.record["tests"]["a"]["exact"]
    np.testing.assert_allclose(sampled.table["p"][::2], exact.table["p"][::2], atol=0.03)


def test_shared_shuffles_stay_uniform_for_a_subject_with_a_missing_cell():
    design = na.Design.from_table(pd.concat([factorial(4, 5), factorial(4, 5)[1:]]), AB)
    subjects = [Cells.from_design(design[:20]).keys, Cells.from_design(design[20:]).keys]
    shuffles = Shuffles(subjects, 0, null="within", shared=True, permutations=2400, seed=0)
    whole, lacking = shuffles.sources(0, 0), shuffles.sources(1, 0)
    counts = Counter(map(tuple, lacking[:, [4, 9, 14]]))
    assert set(counts) == set(permutations([4, 9, 14]))
    assert chisquare(list(counts.values())).pvalue > 0.001
    np.testing.assert_array_equal(lacking[:, :4] + 1, whole[:, 1:5])


@pytest.mark.parametrize("null", ["within", "within-run", "free"])
def test_a_seed_gives_the_same_bits_for_any_number_of_jobs(rng, null):
    conditions = factorial(3, 4, runs=2)
    subjects, regions = list(rng.normal(size=(2, 24, 500))), np.arange(500) // 5
    options = {"factors": AB, "regions": regions, "null": null, "permutations": 200}
    one, three, other = (
        na.parallelism(subjects, conditions, seed=seed, n_jobs=n_jobs, **options).table
        for seed, n_jobs in [(4, 1), (4, 3), (5, 1)]
    )
    pd.testing.assert_frame_equal(one, three, check_exact=True)
    assert not one["p"].equals(other["p"])


def test_null_values_kept_on_disk_give_the_same_result(rng, monkeypatch):
    conditions, subjects = factorial(4, 4), list(rng.normal(size=(2, 16, 18)))
    options = {"factors": AB, "regions": LABELS, "permutations": 6_000, "null": "within"}
    in_memory = na.parallelism(subjects, conditions, **options).table
    monkeypatch.setattr(nulls, "IN_MEMORY", 0)
    pd.testing.assert_frame_equal(na.parallelism(subjects, conditions, **options).table, in_memory)


def test_the_papers_variant_gives_each_region_its_own_shuffles(rng):
    """Copies of one region cost nothing with a common shuffle, and are independent without."""
    conditions = factorial(4, 4)
    data = np.tile(0.4 * additive(conditions, "a", 8, rng) + rng.normal(size=(16, 8)), 20)
    options = {"factors": AB, "regions": np.arange(160) // 8, "permutations": 5_000}
    common = na.parallelism(data, conditions, null="free", correction="max", **options).table
    np.testing.assert_allclose(common["p_fwe"], common["p"])
    paper = na.parallelism(data, conditions, preset="ito2022", **options)
    np.testing.assert_allclose(paper.table["p_fwe"], 1 - (1 - common["p"]) ** 20, atol=0.05)
    settings = paper.record["settings"]
    assert (settings["level"], settings["null"]) == ("group-mean", "free")


def test_the_family_can_span_factors_and_leaves_out_regions_without_a_score(rng):
    conditions = factorial(4, 4)
    data, options = noisy(conditions, rng), {"factors": AB, "regions": LABELS, "null": "within"}
    alone = na.parallelism(data, conditions, **options).table
    both = na.parallelism(data, conditions, family="regions-and-factors", **options).table
    np.testing.assert_allclose(both["p_fwe"], np.minimum(2 * alone["p_fwe"], 1))
    padded = np.hstack([data, np.zeros((16, 3))])
    with pytest.warns(na.AnalysisWarning, match=r"No score in 1 region \(dead\)"):
        result = na.parallelism(
            padded, conditions, **options | {"regions": [*LABELS, *3 * ["dead"]]}
        )
    np.testing.assert_allclose(result.table["p_fwe"], [*alone["p_fwe"], np.nan, np.nan])
    assert result.record["tests"]["a"]["regions_in_family"] == 3


def test_too_few_labellings_and_unequal_repeats_are_warned_of(rng):
    conditions = factorial(2, 2, runs=3)[1:]
    with pytest.warns(na.AnalysisWarning) as caught:
        na.parallelism(rng.normal(size=(11, 5)), conditions, factors=AB, null="within")
    text = " ".join(str(warning.message) for warning in caught)
    assert "unequal numbers of repeats" in text
    assert "cannot fall below 0.5 for a" in text


@pytest.mark.parametrize("n_studies", [100, pytest.param(1000, marks=pytest.mark.slow)])
def test_family_wise_error_is_controlled_while_the_other_factors_are_coded(n_studies):
    """Simulated data sets. Factor `a` has no code, or one unrelated across contexts."""
    rng, conditions = np.random.default_rng(2022), factorial(4, 4, 4)
    sizes = np.linspace(3, 40, 12).astype(int)
    regions, n = np.repeat(np.arange(12), sizes), sizes.sum()
    n_false = n_found = 0
    for seed in range(n_studies):
        data = 0.7 * additive(conditions, "bc", n, rng) + rng.normal(size=(64, n))
        data += (regions % 2) * conjunctive(conditions, "abc", n, rng)
        options = {"regions": regions, "permutations": 199, "seed": seed, "n_jobs": 1}
        table = na.parallelism(
            data, conditions, factors=["a", "b", "c"], null="within", **options
        ).table
        n_false += (table["p_fwe"][::3] <= 0.05).any()
        n_found += (table["p_fwe"][1::3] <= 0.05).any()
    assert literal.within_sampling_error(n_false, n_studies)
    assert n_false >= n_studies / 40 and n_found == n_studies  # Not by never rejecting.
