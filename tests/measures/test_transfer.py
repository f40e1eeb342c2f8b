"""The train × test matrix, against MNE, scikit-learn and a planted truth."""

import numpy as np
import pytest
from literal import additive, cell_weights, centred, factorial
from mne.decoding import GeneralizingEstimator, cross_val_multiscore
from peers import Scaled
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import PredefinedSplit
from sklearn.neighbors import NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import neuroabstract as na

FACTORS = {"factors": ["a", "b"]}


def matrix(result, column="accuracy", factor="a"):
    rows = result.table[result.table["factor"] == factor]
    return rows.pivot(index="train", columns="test", values=column).to_numpy()


@pytest.mark.parametrize(
    ("options", "peer"),
    [
        ({}, NearestCentroid()),
        ({"classifier": "ridge", "alpha": 3}, Scaled(RidgeClassifier(3))),
        ({"normalize": "feature"}, make_pipeline(StandardScaler(), NearestCentroid())),
        ({"classifier": RidgeClassifier(3)}, RidgeClassifier(3)),
    ],
)
def test_over_time_it_equals_mnes_generalizing_estimator(rng, options, peer):
    conditions = factorial(3, 2, runs=4)
    data = rng.normal(size=(24, 7, 5)) * np.arange(1, 8)[:, None] + 3
    data[..., 2:] += 2 * additive(conditions, ["a"], 7, rng)[..., None]
    patterns = na.Patterns(data, conditions, times=np.arange(5) / 10)
    result = na.transfer(patterns, **FACTORS, across="time", permutations=0, **options)
    estimator = GeneralizingEstimator(peer, scoring="balanced_accuracy", verbose="error")
    folds = PredefinedSplit(conditions["run"])
    data = centred(data, conditions["run"])
    expected = cross_val_multiscore(estimator, data, conditions["a"], cv=folds, verbose="error")
    np.testing.assert_allclose(matrix(result), expected.mean(axis=0))


@pytest.mark.parametrize("n_features", [4, 40])
def test_over_levels_it_equals_scikit_learn(rng, n_features):
    cells = factorial(3, 4, runs=3)
    conditions = cells.loc[cells.index.repeat(rng.integers(1, 4, 36))].reset_index(drop=True)
    data = 0.5 * additive(conditions, ["a", "run"], n_features, rng)
    data += rng.normal(size=data.shape)
    result = na.transfer(
        data, conditions, factors=["a"], across="b", classifier="ridge", permutations=0
    )
    a, b, run = (conditions[name].to_numpy() for name in ("a", "b", "run"))
    size = conditions.groupby(["a", "b", "run"])["a"].transform("size")
    shares = size.groupby([b, run]).transform(lambda own: len(own) / 3) / size
    seen, expected = centred(data, run, shares.to_numpy()), np.zeros((4, 4))
    for train, test in np.ndindex(4, 4):
        predicted, own = np.zeros(len(a)), conditions[b == train]
        for k in range(3):
            rows, weights = (b == train) & (run != k), cell_weights(own, ["a"], own["run"] != k)
            fitted = Scaled(RidgeClassifier()).fit(seen[rows], a[rows], weights)
            predicted[run == k] = fitted.predict(seen[run == k])
        weights = cell_weights(conditions[b == test], ["a"], slice(None))
        hits = a[b == test], predicted[b == test]
        expected[train, test] = balanced_accuracy_score(*hits, sample_weight=weights)
    np.testing.assert_allclose(matrix(result), expected)


@pytest.mark.parametrize("options", [{"classifier": "correlation"}, {"normalize": "shrinkage"}])
def test_its_diagonal_over_time_is_decoding(rng, options):
    conditions = factorial(3, 2, runs=4)
    data = rng.normal(size=(24, 6, 3)) + additive(conditions, ["a"], 6, rng)[..., None]
    patterns = na.Patterns(data.cumsum(axis=1), conditions, times=range(3))
    options |= FACTORS | {"permutations": 30, "null": "within-run"}
    found = na.transfer(patterns, across="time", **options).table.query("train == test")
    expected = na.decode(patterns, **options).table
    np.testing.assert_allclose(found[["accuracy", "p"]], expected[["accuracy", "p"]])


def test_it_shows_the_context_that_breaks_a_code(rng, tmp_path):
    conditions = factorial(3, 3, runs=3)
    subjects = []
    for _ in range(6):
        shared, other = (additive(conditions, ["a"], 30, rng) for _ in range(2))
        subjects.append(np.where(conditions[["b"]] < 2, shared, other) + rng.normal(size=(27, 30)))
    result = na.transfer(subjects, conditions, **FACTORS, across="b", permutations=199)
    holds = np.array([[1, 1, 0], [1, 1, 0], [0, 0, 1]], bool)
    assert ((matrix(result, "p_fwe") <= 0.05) == holds).all()
    ps = na.parallelism(subjects, conditions, **FACTORS, permutations=0).table["ps"][0]
    assert matrix(result, "cosine")[~np.eye(3, dtype=bool)].mean() == pytest.approx(ps)
    assert "a transfers for 2 of 6 pairs of levels of b, and is decodable in 3 of 3" in str(result)


def test_what_it_cannot_cross_is_refused(rng):
    data, conditions = rng.normal(size=(12, 5)), factorial(3, 2, runs=2)
    with pytest.raises(na.InputError, match="no time axis"):
        na.transfer(data, conditions, **FACTORS, across="time")
    with pytest.raises(na.InputError, match="Name a factor to decode"):
        na.transfer(data, conditions, factors=["b"], across="b")


def test_nothing_transfers_to_or_from_a_time_without_a_code(rng):
    """A classifier trained on noise scores far from chance on classes that lie far apart."""
    conditions, false, true = factorial(2, 2, runs=10), [], []
    for seed in range(20):
        data = rng.normal(size=(40, 10, 8))
        data[..., 4:] += 2 * additive(conditions, ["a"], 10, rng)[..., None]
        patterns = na.Patterns(data, conditions, times=range(8))
        options = {"factors": ["a"], "across": "time", "permutations": 99, "seed": seed}
        found = matrix(na.transfer(patterns, **options), "p_fwe") <= 0.05
        false.append(found[:4].any() or found[:, :4].any())
        true.append(found[4:, 4:].all())
    assert sum(false) <= 3 and sum(true) >= 15


@pytest.mark.parametrize("classifier", ["ridge", "nearest-mean", "correlation"])
def test_two_classes_that_tie_share_the_credit(rng, classifier):
    conditions = factorial(2, 2, runs=3)
    data = 100 + rng.normal(size=(3, 5, 2))[conditions["run"]] / 3
    data[..., 1] += 5 * additive(conditions, ["a"], 5, rng)
    patterns = na.Patterns(data, conditions, times=[0, 1])
    options = {"factors": ["a"], "classifier": classifier, "permutations": 0}
    found = matrix(na.transfer(patterns, across="time", **options))
    np.testing.assert_allclose(found[[0, 0, 1], [0, 1, 1]], [0.5, 0.5, 1])


def test_the_record_says_when_runs_are_held_out_together(rng):
    conditions = factorial(2, 2, runs=4)
    split = conditions.assign(run=2 * conditions["run"] + conditions["b"])
    options = FACTORS | {"across": "b", "permutations": 0}
    data = rng.normal(size=(16, 5))
    assert "runs_in_sets" not in na.transfer(data, conditions, **options).record
    assert na.transfer(data, split, **options).record["runs_in_sets"]
