"""The batches and the compiled kernels against the plain NumPy routes."""

import literal
import numpy as np
import pandas as pd
import pytest
from literal import additive, factorial

import neuroabstract as na
from neuroabstract.decoding import accuracy, pooling
from neuroabstract.geometry import batches, embedding, grams, relabelled

pytestmark = pytest.mark.filterwarnings("ignore::neuroabstract.AnalysisWarning")

AB = ["a", "b"]
DESIGNS = {
    "once": factorial(4, 5),
    "runs": factorial(3, 4, runs=3),
    "uneven": factorial(3, 4, runs=3).iloc[[0, 0, 5, 17, *range(2, 36)]],
    "many runs": factorial(3, 4, runs=5),
    "many uneven": factorial(3, 4, runs=5).iloc[[0, 0, 5, 17, *range(2, 60)]],
    "missing": factorial(3, 6, runs=2).query("a + b > 0"),
}


def study(conditions, rng, n_subjects=2):
    """With an offset, dead features, a dead region, and regions that overlap and differ in size."""
    signal = 0.5 * additive(conditions, AB, 60, rng) + 1000 * rng.normal(size=60)
    subjects = signal + rng.normal(size=(n_subjects, *signal.shape)) * rng.uniform(0.5, 2, 60)
    subjects[:, :, 0], subjects[0, 1, 1], subjects[:, :, 2] = 0, np.nan, 7
    sizes = [4, 7, 8, 9, 16, 17, 23, 24, 25, 40]
    members = [[0, 1], np.arange(12), *(3 + rng.permutation(57)[:size] for size in sizes)]
    return list(subjects), na.Regions(list(map(str, range(12))), members)


def assert_same(found, expected):
    for name in ("table", "subjects"):
        pd.testing.assert_frame_equal(getattr(found, name), getattr(expected, name), rtol=1e-7)


@pytest.mark.parametrize(
    "options", [{}, {"null": "within"}, {"null": "free"}, {"remove_mean": True}], ids=str
)
@pytest.mark.parametrize("design", DESIGNS)
def test_ps_of_many_regions_is_that_of_few(rng, monkeypatch, design, options):
    subjects, regions = study(DESIGNS[design], rng)
    subjects[1][5, :12] = subjects[1][0, :12]  # With no repeats, a zero coding vector.
    options = options | {"factors": AB, "regions": regions, "permutations": 99}
    with monkeypatch.context() as plain:
        plain.setattr(grams, "MOST_VALUES", 0)
        expected = na.parallelism(subjects, DESIGNS[design], **options)
    monkeypatch.setattr(grams, "MANY_REGIONS", 0)
    monkeypatch.setattr(grams, "_MANY_CELLS", 0)
    monkeypatch.setattr(batches, "_SHARED", 1500)
    found = na.parallelism(subjects, DESIGNS[design], **options)
    assert_same(found, expected)
    for name in ("ps_pairs", "ps_distances"):
        pd.testing.assert_frame_equal(found.tables[name], expected.tables[name])
    assert expected.table["p"].nunique() > 1 or expected.table["ps"].nunique() > 20


@pytest.mark.parametrize(
    ("design", "null"), [("once", "free"), ("missing", "within"), ("uneven", "within-run")]
)
def test_wide_designs_are_shuffled_as_narrow_ones_are(rng, monkeypatch, design, null):
    subjects, regions = study(DESIGNS[design], rng, 1)
    subjects[0][5, :12] = subjects[0][0, :12]
    options = {"factors": AB, "regions": regions, "permutations": 20, "null": null}
    expected = na.parallelism(subjects, DESIGNS[design], **options)
    monkeypatch.setattr(relabelled, "MOST_MEANS", 0)
    assert_same(na.parallelism(subjects, DESIGNS[design], **options), expected)


def test_the_leading_axes_alone_give_the_same_picture(rng, monkeypatch):
    points = rng.normal(size=(30, 6)) * np.arange(1, 7)
    squared = ((points[:, None] - points) ** 2).sum(axis=2)
    expected = embedding.leading_axes(squared.copy())
    monkeypatch.setattr(embedding, "_MOST_FOR_ALL_AXES", 0)
    np.testing.assert_allclose(np.abs(embedding.leading_axes(squared)), np.abs(expected), atol=1e-9)


@pytest.mark.parametrize(
    ("measure", "design", "options"),
    [
        (na.decode, "runs", {}),
        (na.decode, "repeats", {"null": "within-run"}),
        (na.decode, "repeats", {"level": "across-subjects"}),
        (na.ccgp, "repeats", {"null": "within", "remove_mean": True}),
        (na.decode, "uneven", {"null": "free", "normalize": "feature"}),
        (na.decode, "missing", {"classifier": "correlation", "remove_mean": True}),
        (na.decode, "uneven", {"level": "across-subjects"}),
        (na.decode, "once", {"preset": "ito2022", "null": "within"}),
        (na.ccgp, "once", {"normalize": "feature"}),
        (na.ccgp, "uneven", {"classifier": "correlation", "null": "within-run"}),
        (na.ccgp, "missing", {"level": "across-subjects"}),
        (na.ccgp, "once", {"preset": "ito2022"}),
        (na.shatter, "runs", {"splits": 7}),
        (na.shatter, "once", {"splits": 3, "preset": "ito2022"}),
    ],
)
def test_the_kernel_classifies_as_the_plain_route_does(rng, monkeypatch, measure, design, options):
    designs = DESIGNS | {"repeats": factorial(2, 3, runs=3).iloc[[0, 0, 5, 7, 17, *range(18)]]}
    subjects, regions = study(designs[design], rng, 3)
    options = options | {"factors": AB, "regions": regions, "permutations": 37}
    expected = measure(subjects, designs[design], **options)
    monkeypatch.setattr(accuracy, "MANY_REGIONS", 0)
    assert_same(measure(subjects, designs[design], **options), expected)


def test_the_kernel_shares_ties_and_never_picks_a_class_that_it_has_not_seen(rng, monkeypatch):
    monkeypatch.setattr(accuracy, "MANY_REGIONS", 0)
    conditions, options = factorial(3, runs=2), {"factors": ["a"], "permutations": 0}
    twins = np.eye(2)[[0, 1, 1, 0, 1, 1]]
    assert na.decode(twins, conditions, **options).table["accuracy"][0] == pytest.approx(2 / 3)
    conditions = pd.DataFrame({"run": [0, 0, 0, 1, 1], "a": [0, 1, 2, 1, 2]})
    found = na.decode(np.eye(3)[conditions["a"]], conditions, **options)
    assert found.table["accuracy"][0] == pytest.approx(2 / 3)


@pytest.mark.parametrize("classifier", ["nearest-mean", "ridge"])
def test_unequal_subjects_are_pooled_alike_in_pieces_of_any_size(rng, monkeypatch, classifier):
    subjects, regions = study(DESIGNS["runs"], rng, 3)
    subjects[1], tables = subjects[1][:24], [DESIGNS["runs"][:n] for n in (36, 24, 36)]
    options = {"factors": AB, "regions": regions, "permutations": 20, "classifier": classifier}
    expected = na.decode(subjects, tables, level="across-subjects", **options)
    monkeypatch.setattr(pooling, "_FEATURES", 7)
    monkeypatch.setattr(accuracy, "MANY_REGIONS", 0)
    assert_same(na.decode(subjects, tables, level="across-subjects", **options), expected)


def test_many_regions_equal_the_literal_definition(rng):
    conditions, data = factorial(3, 4), rng.normal(size=(12, 650)).astype(np.float32)
    found = na.parallelism(data, conditions, factors=AB, regions=np.arange(650) // 5).table["ps"]
    expected = [literal.ps(part, conditions, f, AB) for part in np.hsplit(data, 130) for f in AB]
    np.testing.assert_allclose(found, expected, atol=1e-10)


@pytest.mark.parametrize(
    ("n_features", "scale"), [(80, 1), (80, 1e5), (5, 1), (5, 1e5), (80, 1e-4)]
)
def test_ridge_from_one_inverse_is_ridge_fitted_in_each_fold(rng, n_features, scale):
    from sklearn.linear_model import Ridge

    from neuroabstract.decoding.classifiers import Classifier, Labellings
    from neuroabstract.decoding.folds import folds

    values, each = scale * (rng.normal(size=(14, n_features)) + 50), folds(rng.permutation(14) % 9)
    labellings = Labellings(rng.integers(3, size=(14, 2)), 3, each)
    found = Classifier("ridge", 0.5)._ridge_from_gram(values - values.mean(axis=0), each)(
        labellings
    )
    for fold in each:
        penalty = 0.5 * values[fold.train].var(axis=0, ddof=1).mean()
        fitted = Ridge(penalty, solver="svd").fit(
            values[fold.train], labellings.one_hot[fold.train]
        )
        np.testing.assert_allclose(
            found[fold.test],
            fitted.predict(values[fold.test]),
            atol=1e-9,
        )
