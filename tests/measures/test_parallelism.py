"""The score itself: against its literal definition, under transformations, and in edge cases."""

import literal
import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import assume, given
from hypothesis import strategies as st
from literal import additive, factorial
from scipy.stats import ortho_group

import neuroabstract as na

pytestmark = pytest.mark.filterwarnings("ignore:No two levels|Level ")


def scores(data, conditions, factors, **options):
    result = na.parallelism(data, conditions, factors=factors, permutations=0, **options)
    return result.table["ps"].to_numpy()


@st.composite
def data_sets(draw):
    """Two to four factors, with missing cells and unequal repeats."""
    n_levels = draw(st.lists(st.integers(2, 4), min_size=2, max_size=4))
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    cells = factorial(*n_levels)
    repeats = rng.integers(1, draw(st.integers(2, 4)), len(cells))
    repeats[rng.random(len(cells)) < draw(st.sampled_from([0, 0.25]))] = 0
    conditions = cells.loc[cells.index.repeat(repeats)].reset_index(drop=True)
    factors = list(cells)
    assume((conditions.nunique() > 1).all())
    data = additive(conditions, factors, 7, rng) + rng.normal(size=(len(conditions), 7))
    assume(any(literal.pair_ps(data, conditions, f, factors) for f in factors))
    return data, conditions, factors


@given(data_sets(), st.sampled_from([0, 10_000]), st.sampled_from([np.float32, np.float64]))
def test_equals_the_literal_definition(case, offset, dtype):
    data, conditions, factors = case
    data = (data + offset).astype(dtype)
    expected = [literal.ps(data, conditions, factor, factors) for factor in factors]
    np.testing.assert_allclose(scores(data, conditions, factors), expected, rtol=0, atol=1e-6)


@given(data_sets(), st.floats(1e-6, 1e6))
def test_is_invariant_to_rotation_scale_and_offset(case, scale):
    moved = (case[0] @ ortho_group.rvs(7, random_state=0) + 1e4 * np.arange(7)) * scale
    np.testing.assert_allclose(scores(moved, *case[1:]), scores(*case), atol=1e-8)


@given(data_sets(), st.randoms())
def test_is_invariant_to_row_order_and_level_names(case, random):
    data, conditions, factors = case
    order = random.sample(range(len(data)), len(data))
    names = dict(enumerate(random.sample(["None", "NA", "z", "01"], 4)))
    renamed = conditions.iloc[order].map(names.get).reset_index(drop=True)
    np.testing.assert_allclose(scores(data[order], renamed, factors), scores(*case), atol=1e-10)


def test_a_parallel_code_scores_one_and_xor_minus_one(rng):
    conditions = factorial(3, 4)
    parallel = additive(conditions, "ab", 5, rng)
    np.testing.assert_allclose(scores(parallel, conditions, ["a", "b"]), 1)
    xor = np.outer([1, -1, -1, 1], [1.0, 2.0])
    np.testing.assert_allclose(scores(xor, factorial(2, 2), ["a", "b"]), -1)


def test_tables_hold_each_region_subject_and_pair(rng):
    conditions, factors = factorial(3, 2, 2), ["a", "b", "c"]
    subjects = {"x": rng.normal(size=(12, 9)), "y": rng.normal(size=(12, 9))}
    labels = np.array(list("qpqpqpqpp"))
    result = na.parallelism(subjects, conditions, factors=factors, regions=labels, permutations=0)
    assert len(result.subjects) == 12 and len(result.pairs) == 10
    for row in result.subjects.itertuples():
        own = subjects[row.subject][:, labels == row.region]
        assert row.ps == pytest.approx(literal.ps(own, conditions, row.factor, factors))
    for row in result.pairs.itertuples():
        each = [
            literal.pair_ps(own[:, labels == row.region], conditions, row.factor, factors)
            for own in subjects.values()
        ]
        assert row.ps == pytest.approx(np.mean([s[row.level_a, row.level_b] for s in each]))
    means = result.subjects.groupby(["region", "factor"], sort=False)["ps"].mean()
    np.testing.assert_allclose(result.table["ps"], means)
    assert result.table["n_features"].tolist() == [4, 4, 4, 5, 5, 5]


def test_group_mean_scores_the_average_of_cell_means(rng):
    once, twice = factorial(3, 3).assign(run=0), factorial(3, 3, runs=2)
    first, second = rng.normal(size=(9, 6)), rng.normal(size=(18, 6))
    mean = (first + (second[:9] + second[9:]) / 2) / 2
    found = scores([first, second], [once, twice], ["a", "b"], level="group-mean")
    np.testing.assert_allclose(found, [literal.ps(mean, once, f, "ab") for f in "ab"])


def test_subjects_may_differ_in_features_but_not_in_a_group_mean(rng):
    conditions, subjects = factorial(2, 3), [rng.normal(size=(6, n)) for n in (4, 9)]
    expected = np.mean([[literal.ps(s, conditions, f, "ab") for f in "ab"] for s in subjects], 0)
    np.testing.assert_allclose(scores(subjects, conditions, ["a", "b"]), expected)
    with pytest.raises(na.InputError, match="features that correspond"):
        scores(subjects, conditions, ["a", "b"], level="group-mean")


def test_a_pair_with_a_zero_coding_vector_has_no_score(rng):
    conditions, data = factorial(3, 3), rng.normal(size=(9, 5))
    data[3] = data[0]
    result = na.parallelism(data, conditions, factors=["a", "b"], permutations=0)
    assert result.pairs["ps"].isna().tolist() == [True] + 5 * [False]
    assert result.table["ps"][0] == pytest.approx(literal.ps(data, conditions, "a", "ab"))


def test_overlapping_regions_and_a_region_larger_than_one_piece(rng):
    conditions, data = factorial(4, 4), rng.normal(size=(16, 70_000))
    regions = na.Regions(["whole", "part"], [np.arange(70_000), [5, 3, 9]])
    expected = [literal.ps(data[:, m], conditions, f, "ab") for m in regions.members for f in "ab"]
    np.testing.assert_allclose(scores(data, conditions, ["a", "b"], regions=regions), expected)


def test_every_way_to_give_patterns_agrees(rng):
    conditions, data = factorial(2, 3), rng.normal(size=(6, 4))
    expected = [literal.ps(data, conditions, f, "ab") for f in "ab"]
    stacked = pd.concat([conditions.assign(subject=name) for name in ("p", "q")])
    for patterns, table in [
        (data.tolist(), conditions.to_dict("list")),
        (np.asfortranarray(data), conditions.set_axis([9, 3, 4, 4, 1, 0])),
        (pd.DataFrame(data), conditions.astype("category")),
        (torch.tensor(data, requires_grad=True), conditions),
        (np.stack([data, data]), conditions),
        (np.vstack([data, data]), stacked),
        (na.Patterns(data, conditions), None),
    ]:
        np.testing.assert_allclose(scores(patterns, table, ["a", "b"]), expected)
    design = na.Design.from_table(conditions, ["a", "b"])
    np.testing.assert_allclose(scores(data, design, None), expected)


def test_unlabelled_and_unselected_rows_are_left_out_and_recorded(rng):
    conditions, data = factorial(2, 3, runs=3).astype(object), rng.normal(size=(18, 4))
    conditions.loc[0, "a"] = None
    options = {"factors": ["a", "b"], "select": {"run": [0, 1]}, "permutations": 0}
    result = na.parallelism(data, conditions, **options)
    expected = [literal.ps(data[1:12], conditions[1:12], f, "ab") for f in "ab"]
    np.testing.assert_allclose(result.table["ps"], expected)
    counts = {entry["reason"]: entry["observations"] for entry in result.record["left_out"]}
    assert counts == {"not selected": 6, "no value for a factor": 1}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"factors": ["a", "z"]}, "no column 'z'.*a, b"),
        ({"factors": ["a"]}, "at least two factors"),
        ({"factors": ["a", "constant"]}, "'constant' has one level"),
        ({"factors": ["a", "copy"]}, "not crossed"),
        ({"regions": ["r", "s"]}, "4 features but there are 2 labels"),
        ({"regions": "glasser"}, "do not say which vertex"),
        ({"null": "within-run"}, "needs the run"),
        ({"null": "sideways"}, "choose one of within, within-run, free"),
        ({"permutations": 10**9}, "from 0 to 1,000,000"),
        ({"seed": -1}, "seed is -1"),
        ({"n_jobs": 0}, "n_jobs is 0"),
        ({"select": {"a": 7}}, "No observation has a=7"),
    ],
)
def test_bad_arguments_name_their_cause(rng, options, message):
    conditions = factorial(2, 3).assign(constant=1, copy=lambda table: table["a"])
    with pytest.raises(na.InputError, match=message):
        na.parallelism(rng.normal(size=(6, 4)), conditions, **{"factors": ["a", "b"]} | options)


def test_sizes_past_the_limits_are_refused():
    with pytest.raises(na.InputError, match="4,225 cells and the limit is 4,096"):
        na.parallelism(np.ones((4225, 2)), factorial(65, 65), factors=["a", "b"])
    with pytest.raises(na.InputError, match="300 levels"):
        na.parallelism(np.ones((600, 2)), factorial(300, 2), factors=["a", "b"])
    with pytest.raises(na.InputError, match="the limit is 20,000,000"):
        na.parallelism(np.broadcast_to(1.0, (4, 30_000_000)), factorial(2, 2), factors=["a", "b"])
    many = {"factors": ["a", "b"], "regions": np.arange(1500), "permutations": 10**6}
    with pytest.raises(na.InputError, match="Ask for fewer permutations"):
        na.parallelism(np.ones((36, 1500)), factorial(6, 6), **many)
