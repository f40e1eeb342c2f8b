"""Decoding, CCGP and shattering: against scikit-learn, brute force and planted codes."""

from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from literal import additive, centred, conjunctive, factorial
from peers import Scaled
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.neighbors import NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import neuroabstract as na
from neuroabstract.analysis.on_folds import ClassifierOptions
from neuroabstract.decoding.classifiers import Classifier, Labellings
from neuroabstract.decoding.folds import folds

pytestmark = pytest.mark.filterwarnings("ignore:This test can give")

AB = ["a", "b"]


class Correlation(ClassifierMixin, BaseEstimator):
    def fit(self, x, y):
        self.classes_ = np.unique(y)
        self.means_ = [x[y == c].mean(axis=0) for c in self.classes_]
        return self

    def predict(self, x):
        return self.classes_[np.corrcoef(x, self.means_)[: len(x), len(x) :].argmax(axis=1)]


PEERS = {
    "nearest-mean": NearestCentroid(),
    "correlation": Correlation(),
    "ridge": RidgeClassifier(30),
}


def held_out(partition, context=None):
    """Folds written from the definition."""
    partition, context = np.asarray(partition), np.asarray(context)
    if context.ndim == 0:
        return list(LeaveOneGroupOut().split(partition, groups=partition))
    several = len(set(partition)) > 1
    return [
        (
            np.flatnonzero(((partition != m) == several) & (context != c)),
            np.flatnonzero((partition == m) & (context == c)),
        )
        for m, c in sorted(set(zip(partition, context, strict=True)))
    ]


def accuracy(peer, data, labels, splits):
    labels = np.asarray(labels)
    return balanced_accuracy_score(labels, cross_val_predict(peer, data, labels, cv=splits))


@pytest.mark.parametrize("normalize", [None, "feature"])
@pytest.mark.parametrize("generalise", [False, True])
@pytest.mark.parametrize(("n", "n_features"), [(48, 300), (400, 6)], ids=["wide", "tall"])
@pytest.mark.parametrize("rule", PEERS)
def test_fast_predictions_are_scikit_learns(rng, rule, n, n_features, generalise, normalize):
    data = rng.normal(size=(n, n_features)) * rng.uniform(0.2, 3, n_features) + rng.normal(
        size=n_features
    )
    partition, context = np.arange(n) % 3, rng.integers(0, 4, n) if generalise else None
    own, labels = folds(partition, context), rng.integers(0, 3, (n, 3))
    model = Classifier(rule, 30, normalize).model(data, own)
    found = model(Labellings(labels, 3, own)).reshape(n, 3, 3).argmax(axis=1)
    peer = Scaled(PEERS[rule]) if rule == "ridge" else PEERS[rule]
    peer = make_pipeline(StandardScaler(), PEERS[rule]) if normalize else peer
    for ours, y in zip(found.T, labels.T, strict=True):
        np.testing.assert_array_equal(
            ours, cross_val_predict(peer, data, y, cv=held_out(partition, context))
        )


@pytest.fixture
def uneven(rng):
    conditions = factorial(3, 4, runs=3).iloc[np.r_[np.arange(36), rng.integers(0, 20, 15)]]
    return 0.3 * additive(conditions, AB, 15, rng) + rng.normal(size=(51, 15)), conditions


def test_the_slow_route_gives_the_fast_routes_p_values(uneven):
    options = {"factors": AB, "permutations": 19, "regions": np.arange(15) // 15}
    for measure, null in ((na.decode, "within-run"), (na.ccgp, "within")):
        options |= {"null": null, "keep_baselines": True}
        fast = measure(*uneven, classifier="ridge", n_jobs=1, **options).table
        pd.testing.assert_frame_equal(
            measure(*uneven, classifier=Scaled(RidgeClassifier()), **options).table, fast
        )


def test_five_runs_of_two_conditions_are_swapped_within_runs_and_enumerated(rng):
    conditions = factorial(2, runs=5)
    data = 0.5 * additive(conditions, "a", 8, rng) + rng.normal(size=(10, 8))
    with pytest.warns(na.AnalysisWarning, match="cannot fall below 0.0625"):
        result = na.decode(data, conditions, factors=["a"], classifier="ridge", null="within-run")
    splits, seen = held_out(conditions["run"]), centred(data, conditions["run"])
    scores = [
        accuracy(Scaled(RidgeClassifier()), seen, conditions["a"] ^ np.repeat(swaps, 2), splits)
        for swaps in product([0, 1], repeat=5)
    ]
    assert result.table["p"][0] == pytest.approx(np.mean(np.array(scores) >= scores[0] - 1e-9))
    assert (
        result.record["tests"]["a"] | {"shuffles": 15, "exact": True} == result.record["tests"]["a"]
    )


def test_the_null_of_ccgp_relabels_each_context_alike_in_all_runs(rng):
    conditions = factorial(2, 6, runs=2)
    data = 0.4 * additive(conditions, "a", 8, rng) + rng.normal(size=(24, 8))
    splits = held_out(conditions["run"], conditions["b"])
    scores = [
        accuracy(
            NearestCentroid(), data, conditions["a"] ^ np.array(swaps)[conditions["b"]], splits
        )
        for swaps in product([0, 1], repeat=6)
    ]
    found = na.ccgp(data, conditions, factors=AB, null="within", keep_baselines=True).table["p"][0]
    assert found == pytest.approx(np.mean(np.array(scores) >= scores[0] - 1e-9))


@pytest.mark.parametrize("measure", [na.decode, na.ccgp])
def test_across_subjects_whole_subjects_are_held_out(rng, measure):
    conditions = factorial(3, 2, runs=2)
    subjects = list(0.5 * additive(conditions, AB, 6, rng) + rng.normal(size=(20, 12, 6)))
    result = measure(subjects, conditions, factors=AB, preset="ito2022", permutations=99)
    everyone, fold = pd.concat(20 * [conditions]), np.arange(240) // 24
    splits = held_out(fold, everyone["b"] if measure is na.ccgp else None)
    peer = make_pipeline(StandardScaler(), Correlation())
    correct = (
        cross_val_predict(peer, np.vstack(subjects), everyone["a"].to_numpy(), cv=splits)
        == everyone["a"]
    )
    np.testing.assert_allclose(
        result.subjects["accuracy"][::2], np.reshape(correct, (20, 12)).mean(axis=1)
    )
    assert result.table["accuracy"][0] == pytest.approx(correct.mean())
    assert result.table["p"][0] == 0.01


def test_averaging_and_the_group_mean_classify_means(rng):
    once = factorial(3, 4, runs=2)
    first, second = 0.3 * additive(once, AB, 9, rng) + rng.normal(size=(2, 24, 9))
    options = {"factors": AB, "permutations": 50, "null": "within-run"}
    expected = na.decode((first + second) / 2, once, **options).table[["accuracy", "p"]]
    averaged = na.decode(
        np.vstack([first, second]), pd.concat([once, once]), average=True, **options
    )
    group = na.decode([first, second], once, level="group-mean", **options)
    for result in (averaged, group):
        pd.testing.assert_frame_equal(result.table[["accuracy", "p"]], expected)


def test_chance_is_that_of_what_was_classified(rng):
    whole = factorial(3, 4, runs=2)
    tables = [whole, whole.query("a < 2 and a + b > 0")]
    subjects = [rng.normal(size=(len(table), 5)) for table in tables]
    for level, chance in (("subject", 5 / 12), ("group-mean", 1 / 3)):
        result = na.decode(subjects, tables, factors=AB, level=level, permutations=0)
        assert result.table["chance"][0] == pytest.approx(chance)


def test_shattering_is_the_mean_over_balanced_splits(rng):
    conditions, cell = factorial(2, 3, runs=4), np.arange(24) % 6
    data = conjunctive(conditions, AB, 4, rng) + rng.normal(size=(24, 4))
    data = centred(data, conditions["run"])
    splits = held_out(conditions["run"])
    each = [
        accuracy(NearestCentroid(), data, np.isin(cell, half), splits)
        for half in combinations(range(6), 3)
    ]
    row = na.shatter(data, conditions, factors=AB).table.iloc[0]
    assert row["accuracy"] == pytest.approx(np.mean(each)) and row["chance"] == 0.5
    sampled = na.shatter(data, conditions, factors=AB, splits=1).table["accuracy"][0]
    assert np.isclose(each, sampled).any()


def test_conjunctive_codes_are_decodable_only_and_parallel_ones_abstract(rng):
    """Ten regions of each kind."""
    conditions = factorial(4, 4, runs=4)
    subjects = rng.normal(size=(3, 64, 1200))
    for data in subjects:
        data[:, :800] += np.hstack(
            [code(conditions, AB, 400, rng) for code in (additive, conjunctive)]
        )
    options = {"factors": AB, "regions": np.arange(1200) // 40, "permutations": 200}
    measures = na.decode, na.parallelism, na.ccgp
    decoded, *abstract = (measure(subjects, conditions, **options) for measure in measures)
    expected = np.repeat(["abstract", "decodable only", "neither"], 20)
    for given in (abstract, abstract[:1], abstract[1:]):
        assert (na.codes(decoded, *given).table["code"] != expected).sum() <= 2
    shattered = na.shatter(subjects, conditions, splits=10, **options).table
    parallel, mixed, none = shattered["accuracy"].to_numpy().reshape(3, 10).mean(axis=1)
    assert mixed > parallel > 0.6 > none
    assert (shattered["p_fwe"][:20] <= 0.05).all()
    with pytest.raises(na.InputError, match="one result of decode"):
        na.codes(*abstract)


def test_a_subject_with_one_run_or_a_dead_region_has_no_value(rng):
    conditions, data = factorial(3, 4, runs=2), rng.normal(size=(24, 6)) * [1, 1, 1, 0, 0, 0]
    options = {"factors": AB, "regions": list("xxxyyy")}
    with pytest.warns(na.AnalysisWarning) as caught:
        both = na.decode([data, data[:12]], [conditions, conditions[:12]], **options).table
        alone = na.decode(data, conditions, **options).table
    assert any("02 has a single run" in str(warning.message) for warning in caught)
    pd.testing.assert_frame_equal(both, alone)
    assert both["accuracy"].isna().tolist() == [False, False, True, True]


@pytest.mark.parametrize(
    ("runs", "options", "message"),
    [
        (1, {}, "no subject has two"),
        (2, {"null": "within"}, "leaves a conjunctive code decodable"),
        (2, {"shuffle": "shared"}, "no shared shuffles"),
        (2, {"level": "across-subjects"}, "at least two subjects"),
        (2, {"classifier": "forest"}, "choose one of nearest-mean"),
        (2, {"alpha": 0}, "positive number"),
        (2, {"test": "prevalence"}, "needs at least 3"),
    ],
)
def test_bad_arguments(rng, runs, options, message):
    with pytest.raises(na.InputError, match=message):
        na.decode(rng.normal(size=(4 * runs, 3)), factorial(2, 2, runs=runs), factors=AB, **options)


def test_a_models_items_are_decoded_with_no_run_column(rng):
    conditions = factorial(4, 4, 2)
    data = 10 * np.hstack([np.eye(4)[conditions[f]] for f in "abc"]) + rng.normal(size=(32, 12))
    items, options = na.Patterns(data, conditions, independent=True), {"permutations": 99}
    result = na.decode(items, factors=list("abc"), **options)
    assert result.table["accuracy"].min() > 0.9 and result.table["p"].max() == 0.01
    assert "labels" in result.record["tests"]["a"]["kinds"]
    order = rng.permutation(32)
    moved = na.Patterns(
        data[order], conditions.iloc[order].reset_index(drop=True), independent=True
    )
    found = na.decode(moved, factors=list("abc"), **options).table
    pd.testing.assert_series_equal(found["accuracy"], result.table["accuracy"])
    assert na.shatter(items, factors=AB, **options).table["accuracy"][0] > 0.5
    with pytest.raises(na.InputError, match="Name fewer factors"):
        na.shatter(items, factors=list("abc"))
    with pytest.raises(na.InputError, match="next to nothing to move"):
        na.decode(items, factors=list("abc"), null="within-run")


def test_the_methods_say_how_a_classifier_was_penalised_and_normalised():
    ridge = {"classifier": "ridge", "alpha": 2.5, "normalize": "feature"}
    text = " ".join(ClassifierOptions.sentences(ridge))
    assert "penalty was 2.5" in text and "SD in the training data" in text and "noise" not in text
    assert not list(ClassifierOptions.sentences({"classifier": "correlation", "alpha": 1.0}))
