"""The default test: its error rates under realistic noise, its power, and what it may claim."""

import literal
import numpy as np
import pandas as pd
import pytest
import realistic
from literal import additive, conjunctive, factorial
from realistic import N_REGIONS, STUDIES, n_found
from scipy import stats

import neuroabstract as na

AB, POOLED = ["a", "b"], {"level": "pseudo-population"}
QUICK = {"factors": AB, "permutations": 199}


@pytest.mark.parametrize("study", STUDIES)
def test_ps_keeps_its_error_rate_with_many_subjects_with_few_and_in_a_population(study):
    n = n_found(na.parallelism, study, 7) + n_found(na.parallelism, study, 1, seed=1)
    n += n_found(na.parallelism, study, 3, seed=2, **POOLED)
    assert literal.within_sampling_error(n, 3 * N_REGIONS)


@pytest.mark.parametrize("study", STUDIES)
def test_classifiers_keep_theirs(study):
    measure = na.ccgp if study in realistic.DECODABLE else na.decode
    n = n_found(measure, study, 6) + n_found(measure, study, 1, seed=1)
    assert literal.within_sampling_error(n, 2 * N_REGIONS)


@pytest.mark.parametrize(
    "study",
    [realistic.shared_conjunctive_code, realistic.blocks_in_runs, realistic.errors_left_out],
)
def test_shuffled_labels_fail_these_studies(study):
    assert n_found(na.parallelism, study, 7, null="within") > 15


@pytest.mark.parametrize("study", STUDIES)
def test_a_real_code_is_found_in_each_kind_of_study(study):
    assert n_found(na.parallelism, study, 2, code=1.3) > 80


@pytest.mark.parametrize("n_subjects", [1, 3, 8])
def test_the_family_holds_and_a_few_subjects_can_pass_it(rng, n_subjects):
    conditions = factorial(4, 4, runs=2)
    data = rng.normal(size=(n_subjects, 32, 300 * 12))
    data[..., :120] += additive(conditions, "a", 120, rng)
    table = na.parallelism(list(data), conditions, factors=AB, regions=np.arange(3600) // 12).table
    found = table.query("p_fwe <= 0.05")
    assert len(found) >= 9 and (found["factor"] == "a").all() and found.index.max() < 20


def test_aligned_is_the_sign_test_of_literal_products(rng):
    conditions = factorial(2, 3, runs=3)
    data = rng.normal(size=(8, 18, 6)) + 0.25 * additive(conditions, "a", 6, rng)
    each = []
    for own in data:
        products = literal.crossed_products(own, conditions, "a", AB, conditions["run"].to_numpy())
        (vectors,) = literal.coding_vectors(own, conditions, "a", AB).values()
        power = sum(vector @ vector for vector in vectors.values())
        each.append(sum(x for (i, j), x in products.items() if i != j) / power)
    expected = stats.permutation_test(
        [each], np.mean, permutation_type="samples", alternative="greater"
    ).pvalue
    found = na.parallelism(data, conditions, factors=AB, permutations=50_000).table.iloc[0]
    assert 0.01 < expected < 0.5 and found["p_aligned"] == pytest.approx(expected, abs=0.005)
    assert found["p"] == found["p_aligned"] and found["scope"] == "these contexts"


def test_a_network_without_noise_is_compared_with_random_directions_among_its_contexts(rng):
    conditions = factorial(2, 6)
    data = conjunctive(conditions, AB, 9, rng) + 0.4 * additive(conditions, "a", 9, rng)
    vectors = data[6:] - data[:6]
    mixes = stats.uniform_direction(6).rvs(50_000, random_state=1)
    expected = np.mean(((mixes @ vectors) ** 2).sum(axis=1) >= (vectors.sum(axis=0) ** 2).sum() / 6)
    found = na.parallelism(data, conditions, factors=AB, permutations=50_000).table.iloc[0]
    assert 0.001 < expected < 0.5 and found["p"] == pytest.approx(expected, abs=0.008)


def test_products_skip_pairs_of_one_run_or_one_item(rng):
    conditions = (
        realistic.crossed(run=3, word=8, b=2).eval("a = word % 2").sample(40, random_state=0)
    )
    conditions = conditions.reset_index(drop=True)
    data = additive(conditions, ["a", "word", "run"], 30, rng) + 0.3 * rng.normal(size=(40, 30))
    labels = conditions[["run", "word"]].to_numpy()
    expected = literal.cross_validated(data, conditions, "a", AB, labels)
    result = na.parallelism(data, conditions, factors=AB, permutations=0)
    np.testing.assert_allclose(
        result.table.loc[0, ["parallel_signal", "signal"]].tolist(), expected
    )
    assert "Groups: runs. Items: word." in str(result)


@pytest.mark.parametrize(
    ("columns", "options", "said"),
    [
        ({"block_id": np.arange(48) // 8}, {}, "Groups: blocks. Items: none."),
        ({"epoch": np.arange(48) // 8}, {"block_column": "epoch"}, "Groups: blocks."),
        ({"onset": np.arange(48.0)}, {}, "Groups: stretches of time."),
        ({}, {}, "Groups: repeats."),
        ({"face": np.arange(48) % 10}, {}, "Items: face."),
        ({"face": np.arange(48) % 6}, {"items": "none"}, "Items: none."),
    ],
)
def test_the_summary_says_which_groups_and_items_the_table_gave(rng, columns, options, said):
    conditions = pd.DataFrame({"a": np.arange(48) % 2, "b": np.arange(48) // 2 % 4} | columns)
    assert said in str(na.parallelism(rng.normal(size=(48, 5)), conditions, **QUICK, **options))


@pytest.mark.parametrize("measure", [na.parallelism, na.ccgp, na.decode])
def test_a_factor_that_is_the_session_has_no_p(rng, measure):
    conditions = factorial(2, 4, runs=2).eval("session = a")
    with pytest.warns(na.AnalysisWarning, match="Factor a has no p"):
        result = measure(rng.normal(size=(6, 16, 5)), conditions, **QUICK)
    assert result.table["p"].isna().tolist() == [True, False]
    assert "a cannot be tested: each level lies in one session of its own" in str(result)


@pytest.mark.parametrize(
    ("shape", "options"),
    [((2, 2, 2), {}), ((3, 4), {"contexts": "fixed"}), ((3, 4), {"null": "within"})],
)
@pytest.mark.usefixtures("blank_pictures")
def test_nothing_says_abstract_where_the_test_cannot_show_it(rng, tmp_path, shape, options):
    conditions = factorial(*shape, runs=6)
    factors = list("abc"[: len(shape)])
    data = additive(conditions, factors, 20, rng) + 0.3 * rng.normal(size=(len(conditions), 20))
    result = na.parallelism(data, conditions, factors=factors, **options)
    codes = na.codes(result, na.decode(data, conditions, factors=factors))
    assert set(codes.table["code"]) == {"aligned"} and set(result.table["scope"]) == {
        "these contexts"
    }
    assert result.table["p"].equals(result.table["p_aligned"])
    for each in result, codes:
        words = [text.get_text() for text in each.plot().findobj(lambda x: hasattr(x, "get_text"))]
        assert "abstract" not in " ".join([str(each), *each._methods(), *each._findings(), *words])


def test_codes_tell_abstract_aligned_reversed_and_untestable_apart(rng):
    conditions = factorial(2, 4, runs=4)
    level, context = 2 * conditions["a"].to_numpy() - 1, conditions["b"].to_numpy()
    along = {
        "parallel": [1, 1, 1, 1],
        "in two": [3, 1, 0, -0.5],
        "turned": [1, 1, -1, -1],
        "none": [0] * 4,
    }
    signal = np.column_stack([level * np.take(gains, context) for gains in along.values()])
    data = rng.normal(size=(10, 32, 40)) + signal.repeat(10, axis=1) * rng.normal(size=(10, 1, 40))
    options = {"factors": AB, "regions": np.repeat(list(along), 10)}
    ps, decoded = (f(data, conditions, **options) for f in (na.parallelism, na.decode))
    found = na.codes(ps, decoded).table.query("factor == 'a'")
    assert found["code"].tolist() == ["abstract", "aligned", "reversed", "neither"]
    assert "a is abstract in 1 of 4 regions (parallel), and aligned in 2 of 4 regions" in str(ps)
    assert "and reversed in 1 of 4 regions (turned)" in str(ps)
    colours = [bar.get_facecolor() for bar in ps.plot("bars", factor="a").axes[0].patches]
    assert len(set(colours)) == 3 and colours[2] == colours[3]

    with pytest.warns(na.AnalysisWarning, match="Factor a has no p"):
        both = [
            f(data, conditions.eval("session = a"), **options) for f in (na.parallelism, na.decode)
        ]
    assert set(na.codes(*both).table.query("factor == 'a'")["code"]) == {"untestable"}


def test_a_uniform_rise_and_a_loud_feature_show_beside_ps(rng):
    conditions = factorial(2, 4)
    data = 0.2 * rng.normal(size=(8, 60))
    data[4:, :30] += 1
    data[4:, 30] += 10
    options = {"factors": AB, "regions": np.arange(60) // 30, "permutations": 0}
    uniform, loud = na.parallelism(data, conditions, **options).table[::2].itertuples()
    assert min(uniform.ps, loud.ps) > 0.9 and abs(uniform.ps_mean_removed) < 0.2
    weights = ((data[4:] - data[:4])[:, 30:] ** 2).sum(axis=0)
    assert loud.effective_features == pytest.approx(weights.sum() ** 2 / (weights**2).sum())
    assert loud.effective_features < 1.1 < 20 < uniform.effective_features
