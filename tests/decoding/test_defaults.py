"""What classifiers get right unasked: groups, items, units, baselines and unequal counts."""

from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from literal import additive, cell_weights, centred, factorial
from peers import NearestMean, Scaled
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import balanced_accuracy_score
from sklearn.neighbors import NearestCentroid
from sklearn.svm import SVC

import neuroabstract as na

pytestmark = pytest.mark.filterwarnings("ignore::neuroabstract.AnalysisWarning")

AB = ["a", "b"]
QUICK = {"factors": AB, "permutations": 0}
PEERS = {
    "nearest-mean": NearestMean(),
    "ridge": Scaled(RidgeClassifier()),
    "svm": Scaled(SVC(kernel="linear")),
    "logistic": Scaled(LogisticRegression(solver="liblinear", random_state=0)),
}


def of_a(measure, data, conditions, **options):
    """The accuracy of the factor a, averaged over any regions and pairs."""
    table = measure(data, conditions, **QUICK | options).table
    return table.query("factor == 'a'")["accuracy"].mean()


def weighted_accuracy(peer, data, conditions, *, generalise=False):
    """Of the factor a. A run is tested from the mean of its cell means, as the others are seen."""
    a, b, run = (conditions[name].to_numpy() for name in ("a", "b", "run"))
    every, predicted = np.arange(len(a)), np.zeros(len(a))
    plain = centred(data, run)
    by_cell = centred(data, run, 1 / conditions.groupby([*AB, "run"])["a"].transform("size").values)
    for r, c in product(set(run), set(b) if generalise else [None]):
        train, test = (run != r) & (b != c), (run == r) & ((b == c) | (c is None))
        weights = cell_weights(conditions, AB, train)
        origin = np.average((plain - by_cell)[train], 0, weights)
        predicted[test] = peer.fit(plain[train], a[train], weights).predict(by_cell[test] + origin)
    return balanced_accuracy_score(a, predicted, sample_weight=cell_weights(conditions, AB, every))


@pytest.mark.parametrize("n_features", [6, 90])
@pytest.mark.parametrize("classifier", PEERS)
def test_unequal_cells_are_weighed_as_scikit_learn_weighs_them(rng, classifier, n_features):
    cells = factorial(2, 3, runs=3)
    conditions = cells.loc[cells.index.repeat(rng.integers(1, 7, 18))].reset_index(drop=True)
    data = additive(conditions, [*AB, "run"], n_features, rng) * 1.5 / n_features**0.5
    data += rng.normal(size=data.shape)
    for measure in (na.decode, na.ccgp):
        expected = weighted_accuracy(
            PEERS[classifier], data, conditions, generalise=measure is na.ccgp
        )
        found = of_a(measure, data + 1e4, conditions, classifier=classifier)
        assert found == pytest.approx(expected)


@pytest.mark.parametrize("classifier", ["nearest-mean", "ridge"])
def test_a_shuffle_scores_what_the_data_would_if_they_were_labelled_so(rng, classifier):
    conditions = pd.DataFrame({"run": [0, 0, 0, 1, 1, 1, 1], "a": [0, 1, 1, 0, 0, 0, 1], "b": 0})
    data = rng.normal(size=(7, 4)) + 0.5 * additive(conditions, "a", 4, rng)
    scores = []
    for (zero,), (one,) in product(combinations(range(3), 1), combinations(range(3, 7), 1)):
        a = np.r_[np.arange(3) != zero, np.arange(3, 7) == one].astype(int)
        scores.append(weighted_accuracy(PEERS[classifier], data, conditions.assign(a=a)))
    options = {"factors": ["a"], "null": "within-run", "classifier": classifier}
    row = na.decode(data, conditions, **options).table.iloc[0]
    assert row["accuracy"] == pytest.approx(scores[3])
    assert row["p"] == pytest.approx(np.mean(np.array(scores) >= scores[3] - 1e-9))


@pytest.mark.parametrize("counts", [(85, 15, 15, 85), (95, 4, 3, 95), (50, 50, 0, 50)], ids=str)
@pytest.mark.parametrize("classifier", ["nearest-mean", "ridge"])
def test_a_factor_that_only_goes_with_a_coded_one_is_at_chance(rng, classifier, counts):
    cells = factorial(2, 2)
    conditions = cells.loc[cells.index.repeat(counts)].reset_index(drop=True)
    data = additive(conditions, "b", 400, rng) + rng.normal(size=(len(conditions), 400))
    options = {"regions": np.arange(400) // 20, "classifier": classifier}
    assert of_a(na.decode, data, conditions, **options) == pytest.approx(0.5, abs=0.05)
    assert of_a(na.decode, data + additive(conditions, "a", 400, rng), conditions, **options) > 0.95


@pytest.mark.parametrize("classifier", [*PEERS, "correlation"])
def test_volts_and_microvolts_give_the_same_accuracy(rng, classifier):
    conditions = factorial(2, 2, 5, runs=2)
    data = rng.normal(size=(40, 3)) @ rng.normal(size=(3, 12)) + additive(conditions, "a", 12, rng)
    data += rng.normal(size=data.shape)
    options = {"classifier": classifier, "items": "none"}
    for measure, own in ((na.decode, {}), (na.transfer, {"across": "b"})):
        found = [of_a(measure, data * unit, conditions, **options | own) for unit in (1, 1e-6)]
        assert found[0] == pytest.approx(found[1]) and found[0] > 0.7


@pytest.mark.parametrize(
    ("measure", "options"), [(na.decode, {}), (na.ccgp, {}), (na.transfer, {"across": "b"})]
)
def test_baselines_of_runs_change_nothing(rng, measure, options):
    conditions = factorial(2, 3, runs=4).iloc[np.r_[np.arange(24), 0, 0, 7, 20]]
    data = additive(conditions, AB, 12, rng) + rng.normal(size=(28, 12))
    shifted = data + 20 * additive(conditions, ["run"], 12, rng)
    expected = of_a(measure, data, conditions, **options)
    assert of_a(measure, shifted, conditions, **options) == pytest.approx(expected)
    assert of_a(measure, shifted, conditions, **options, keep_baselines=True) < expected


def test_a_run_that_holds_mostly_one_level_loses_no_accuracy(rng):
    conditions = pd.DataFrame(
        {"run": np.arange(80) // 20, "a": ([0] * 18 + [1] * 20 + [0] * 2) * 2}
    )
    data = additive(conditions, ["a", "run"], 20, rng) + 0.5 * rng.normal(size=(80, 20))
    assert of_a(na.decode, data, conditions, factors=["a"]) == 1
    assert of_a(na.decode, [data], conditions, factors=["a"], level="pseudo-population") == 1
    moments = na.Patterns(np.dstack([data, data]), conditions, times=[0, 1])
    assert of_a(na.transfer, moments, None, factors=["a"], across="time") == 1


def test_a_factor_that_changes_between_runs_keeps_its_code_and_gains_none(rng):
    conditions = factorial(1, 4, runs=6).eval("a = run % 2")
    noise = rng.normal(size=(24, 4000)) + additive(conditions, ["run"], 4000, rng)
    options = {"regions": np.arange(4000) // 40}
    for measure in (na.decode, na.ccgp):
        assert of_a(measure, noise, conditions, **options) == pytest.approx(0.5, abs=0.07)
        assert of_a(measure, noise + additive(conditions, "a", 4000, rng), conditions) == 1


def test_a_context_that_changes_between_runs_keeps_its_offset(rng):
    """The context moves both levels along their coding axis, so that nothing generalises."""
    conditions = factorial(2, 1, runs=6).eval("b = run % 2")
    data = np.outer(conditions.eval("a + 3 * b"), np.ones(5)) + 0.01 * rng.normal(size=(12, 5))
    assert of_a(na.ccgp, data, conditions) == 0.5


def test_neighbouring_blocks_share_slow_noise_and_do_not_give_the_level_away(rng):
    """In the order ABBA, pairs of blocks taken in turn would leave only neighbours of one level."""
    blocks = pd.DataFrame({"block": range(12), "a": [0, 1, 1, 0] * 3})
    noise, options = rng.normal(size=(13, 3000)), {"regions": np.arange(3000) // 60}
    found = of_a(na.decode, noise[1:] + noise[:-1], blocks, factors=["a"], **options)
    assert found == pytest.approx(0.5, abs=0.09)


def items_in_categories():
    return factorial(12, 2, runs=3).rename(columns={"a": "item"}).eval("a = item // 6")


@pytest.mark.parametrize("generalise", [False, True])
def test_items_are_held_out_as_well_as_runs_in_any_order_of_rows(rng, generalise):
    conditions = items_in_categories()
    data = additive(conditions, ["item"], 8, rng) + 0.5 * additive(conditions, "a", 8, rng)
    data += rng.normal(size=data.shape)
    a, b, run, item = (conditions[name].to_numpy() for name in ("a", "b", "run", "item"))
    rank = {x: sorted(set(item[a == x // 6]), key=str).index(x) % 5 for x in range(12)}
    dealt, predicted, seen = np.vectorize(rank.get)(item), np.zeros(72), centred(data, run)
    for r, q, c in product(range(3), range(5), range(2) if generalise else [None]):
        train = (run != r) & (dealt != q) & (b != c)
        test = (run == r) & (dealt == q) & ((b == c) | (c is None))
        predicted[test] = NearestCentroid().fit(seen[train], a[train]).predict(seen[test])
    measure, order = na.ccgp if generalise else na.decode, rng.permutation(72)
    assert of_a(measure, data, conditions) == pytest.approx(np.mean(predicted == a))
    moved = conditions.iloc[order].reset_index(drop=True)
    assert of_a(measure, data[order], moved) == pytest.approx(np.mean(predicted == a))


@pytest.mark.parametrize(
    ("measure", "options"),
    [
        (na.decode, {}),
        (na.decode, {"average": True}),
        (na.decode, {"level": "across-subjects"}),
        (na.ccgp, {"level": "group-mean"}),
        (na.transfer, {"across": "b"}),
    ],
)
def test_arbitrary_categories_of_items_are_at_chance(rng, measure, options):
    conditions = items_in_categories()
    data = list(additive(conditions, ["item"], 1200, rng) + rng.normal(size=(2, 72, 1200)))
    options = options | {"regions": np.arange(1200) // 30}
    assert of_a(measure, data, conditions, **options) == pytest.approx(0.5, abs=0.07)
    assert of_a(measure, data, conditions, **options, items="none") > 0.7


def test_the_frames_of_a_trial_stay_together_and_the_methods_say_so(rng):
    trials = factorial(2, 2, runs=4).rename(columns={"run": "x"}).sample(frac=1, random_state=0)
    conditions = trials[AB].assign(trial=range(16)).iloc[np.arange(80) // 5]
    data = additive(conditions, ["trial"], 1200, rng) + 0.3 * rng.normal(size=(80, 1200))
    result = na.decode(data, conditions, **QUICK, regions=np.arange(1200) // 30)
    assert result.table["accuracy"].mean() == pytest.approx(0.5, abs=0.06)
    text = " ".join(result._methods())
    assert "held-out stretches of time" in text and "weighed equally" in text
    assert "Baselines" not in text
