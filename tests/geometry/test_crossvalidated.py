"""`ps_cv`, its partitions and interval, noise normalisation, and removing the mean."""

from itertools import product

import literal
import numpy as np
import pandas as pd
import pytest
from bids_study import read_tsv
from decodanda import Decodanda
from literal import additive, conjunctive, factorial
from rsatoolbox.rdm import calc_rdm
from scipy.linalg import helmert, sqrtm
from sklearn.covariance import oas

import neuroabstract as na
from neuroabstract.geometry.cells import partitions
from neuroabstract.geometry.grams import centred
from neuroabstract.geometry.repeats import Repeats

AB = ["a", "b"]


def table(data, conditions, **options):
    return na.parallelism(data, conditions, factors=AB, permutations=0, **options).table


def planted(conditions, truth, n_features, rng):
    """Coding vectors of `a` whose mean cosine is `truth`, with SD 1 per feature."""
    parallel, rest = (
        code(conditions, f, n_features, rng) for code, f in ((additive, "a"), (conjunctive, AB))
    )
    return np.sqrt(truth) * parallel + np.sqrt(1 - truth) * rest


def expected_ratio(subjects, conditions, partition, metric=None, gain=False):
    given = AB, np.asarray(partition), metric
    each = ([literal.crossed_products(s, conditions, f, *given) for s in subjects] for f in AB)
    return [literal.cosine_and_gain(products)[gain] for products in each]


@pytest.mark.parametrize("offset", [0, 10_000])
def test_equals_the_literal_definition(rng, offset):
    conditions = factorial(3, 4, runs=3).iloc[[0, 0, 17, *range(36)]].query("a + b < 5")
    subjects = [
        planted(conditions, 0.5, n, rng) + 0.3 * rng.normal(size=(len(conditions), n)) + offset
        for n in (20, 50)
    ]
    found = na.parallelism(subjects, conditions, factors=AB, permutations=0)
    for gain, column in enumerate(["ps_cv", "gain_ratio"]):
        expected = expected_ratio(subjects, conditions, conditions["run"], gain=gain)
        np.testing.assert_allclose(found.table[column], expected, atol=1e-8)
        expected = expected_ratio(subjects[1:], conditions, conditions["run"], gain=gain)
        np.testing.assert_allclose(found.subjects[column][2:], expected, atol=1e-8)


def test_a_parallel_code_has_1_whatever_its_gains_and_the_contexts_that_a_subject_lacks(rng):
    conditions, gains = factorial(3, 4, runs=2), np.array([0.2, 1, 0.5, 0.7])
    data = additive(conditions, "a", 9, rng) * gains[conditions["b"], None] * 1e-13
    kept = [conditions["b"] != lacking for lacking in (0, 1, 4)]
    subjects = [na.Patterns(data[rows], conditions[rows]) for rows in kept]
    found = na.parallelism(subjects, factors=AB, permutations=0)
    columns, own = ["ps_cv", "gain_ratio"], found.subjects[::2]
    np.testing.assert_allclose(found.table[columns][:1], [[1, 0.2]])
    np.testing.assert_allclose(own[columns], [[1, 0.5], [1, 0.2 / 0.7], [1, 0.2]])
    lengths = own.filter(regex=r"^signal_\d").to_numpy() / own["signal_3"].to_numpy()[:, None]
    np.testing.assert_allclose(lengths[1], [0.16, np.nan, 1, 1.96])


def test_a_code_of_one_context_has_no_cosine(rng):
    conditions = factorial(2, 2, runs=2)
    data = additive(conditions, "a", 9, rng) * conditions[["b"]].to_numpy()
    row = table(data, conditions).iloc[0]
    assert np.isnan(row["ps_cv"]) and row["gain_ratio"] == pytest.approx(0, abs=1e-6)


def test_many_weak_contexts_do_not_bias_it(rng):
    conditions = factorial(2, 16, runs=2)
    signals = [planted(conditions, 0.5, 150 * 30, rng) for _ in range(6)]
    subjects = [signal + 3 * rng.normal(size=signal.shape) for signal in signals]
    found = table(subjects, conditions, regions=np.arange(150).repeat(30))["ps_cv"][::2]
    assert found.count() > 120 and found.median() == pytest.approx(0.5, abs=0.04)


@pytest.mark.filterwarnings("ignore:invalid value encountered in cast")  # Inside rsatoolbox.
def test_cross_validated_distances_are_rsatoolboxs(rng):
    conditions = factorial(2, 3, runs=4)
    data = rng.normal(size=(24, 9))
    dataset = na.to_rsatoolbox(na.Patterns(data, conditions.assign(cell=np.arange(24) % 6)))
    expected = calc_rdm(dataset, "crossnobis", "cell", cv_descriptor="run").get_matrices()[0]
    gram = Repeats.from_design(na.Design.from_table(conditions, AB)).products(data, None)[:, 0] / 9
    np.testing.assert_allclose(
        np.diag(gram) + np.diag(gram)[:, None] - gram - gram.T, expected, atol=1e-12
    )


@pytest.mark.parametrize("truth", [0.2, 0.9])
def test_plain_ps_is_decodandas_with_little_noise(rng, truth):
    conditions, factors = factorial(2, 2, 2, runs=10), ["a", "b", "c"]
    data = truth * additive(conditions, factors, 60, rng) + rng.normal(0, 1e-3, (80, 60))
    data += (1 - truth) * conjunctive(conditions, factors, 60, rng)
    session = {f: conditions[f].to_numpy() for f in factors} | {
        "raster": data,
        "trial": np.arange(80),
    }
    peer = Decodanda(session, {f: [0, 1] for f in factors})
    expected = [peer.parallelism_score_dichotomy(f, method="cosine") for f in factors]
    found = na.parallelism(data, conditions, factors=factors, permutations=0).table["ps"]
    np.testing.assert_allclose(found, expected, atol=2e-3)


@pytest.mark.parametrize("n_subjects", [1, 8])
def test_planted_values_are_recovered_and_covered(rng, n_subjects):
    """Each of 400 regions is a simulated study. One subject's interval is for their own value."""
    conditions, regions, missed = factorial(3, 4, runs=2), np.arange(400).repeat(100), 0
    for truth, noise in product([0, 0.5, 1], [0.5, 1, 2]):
        signals = [planted(conditions, truth, 400 * 100, rng) for _ in range(n_subjects)]
        subjects = [signal + noise * rng.normal(size=signal.shape) for signal in signals]
        rows, target = table(subjects, conditions, regions=regions)[::2], truth
        if n_subjects == 1:
            target = table(signals, conditions, regions=regions)["ps_cv"][::2]
        assert rows["ps_cv"].notna().mean() > (0.9 if n_subjects > 1 or noise < 2 else 0.75)
        assert rows["ps_cv"].median() == pytest.approx(truth, abs=0.04)
        missed += ((rows["ps_cv_low"] > target) | (rows["ps_cv_high"] < target)).sum()
    assert missed > 0.03 * 3600 and literal.within_sampling_error(missed, 3600)


@pytest.mark.parametrize("n_subjects", [1, 8])
def test_noise_alone_gives_no_value(rng, n_subjects):
    subjects = list(rng.normal(size=(n_subjects, 24, 400 * 50)))
    found = table(subjects, factorial(3, 4, runs=2), regions=np.arange(400).repeat(50))
    assert found["ps_cv"].notna().mean() < 0.01
    assert (found["ps_cv"].isna() == found["ps_cv_low"].isna()).all()
    assert "ps_cv" not in table(subjects[0][:12], factorial(3, 4))


def partition_of_runs(conditions, factors):
    found = pd.Series(partitions(na.Design.from_table(conditions, factors)), conditions["run"])
    return found.groupby(level=0, sort=False).unique().map(tuple).tolist()


def test_partitions_are_the_fewest_whole_runs_with_every_cell(data):
    files = sorted(data.glob("ds003701/sub-013/*/func/*.tsv"))
    events = pd.concat([read_tsv(path).assign(run=i + 5) for i, path in enumerate(files)])
    cues = events[events["task_event"] == "encoding"].astype({"run": str})
    factors, halves = ["logic_rule", "sensory_rule", "motor_rule"], 4 * [(0,)] + 4 * [(1,)]
    assert partition_of_runs(cues, factors) == halves
    assert partition_of_runs(cues[1:], factors) == halves
    blocked = factorial(2, 2, runs=2).sort_values("a").assign(run=np.arange(8) // 2)
    assert partition_of_runs(blocked, AB) == [(0,), (1,), (0,), (1,)]


def test_a_cell_without_a_repeat_is_left_out_and_unmarked_repeats_are_groups_of_their_own(rng):
    conditions = factorial(3, 4, runs=2)
    data = planted(conditions, 0.5, 40, rng) + 0.2 * rng.normal(size=(24, 40))
    kept = np.arange(24) % 12 > 0
    expected = expected_ratio([data[kept]], conditions[kept], conditions["run"][kept])
    np.testing.assert_allclose(table(data[1:], conditions[1:])["ps_cv"], expected)
    expected = expected_ratio([data], conditions, range(24))
    np.testing.assert_allclose(table(data, conditions[AB])["ps_cv"], expected)


def precision(data, cells, method):
    """From independent contrasts within each cell, which span the deviations around its mean."""
    rows = np.vstack([helmert((cells == c).sum()) @ data[cells == c] for c in set(cells)])
    sd = np.sqrt((rows**2).mean(axis=0))
    shrunk = oas(rows / sd, assume_centered=True)[0] if method == "shrinkage" else np.eye(len(sd))
    return np.linalg.inv(shrunk * np.outer(sd, sd))


@pytest.mark.parametrize("method", ["feature", "shrinkage"])
def test_noise_comes_from_deviations_around_each_cells_mean_with_unequal_counts(rng, method):
    rows = np.r_[np.arange(40), rng.integers(0, 17, 60)]
    conditions, cells = factorial(2, 5, runs=4).iloc[rows], rows % 10
    data = 3 * planted(conditions, 0.5, 12, rng) + rng.normal(size=(100, 12)) @ rng.normal(
        size=(12, 12)
    )
    found, runs = table(data, conditions, normalize=method), conditions["run"].to_numpy()
    whitened = data @ sqrtm(precision(data, cells, method))
    np.testing.assert_allclose(found["ps"], [literal.ps(whitened, conditions, f, AB) for f in AB])
    expected = expected_ratio(
        [data], conditions, runs, lambda m: precision(data[runs != m], cells[runs != m], method)
    )
    np.testing.assert_allclose(found["ps_cv"], expected)


@pytest.mark.parametrize("runs", [2, 4])
@pytest.mark.parametrize("method", ["feature", "shrinkage"])
def test_normalising_keeps_the_partitions_independent(rng, method, runs):
    """Noise estimated from both sides of a product would make pure noise look like signal."""
    repeats = Repeats.from_design(na.Design.from_table(factorial(3, 4, runs=runs), AB))
    mixing = np.eye(30) + rng.normal(size=(30, 30)) / 3
    noise = rng.normal(size=(300, 12 * runs, 30)) @ mixing
    lengths = [centred(repeats.products(values, method)[:, 0]).trace() for values in noise]
    assert abs(np.mean(lengths)) < 3 * np.std(lengths) / np.sqrt(300)


def test_removing_the_mean_leaves_amplitude_no_score(rng):
    conditions = factorial(4, 8)
    data = conditions[["a"]].to_numpy() + rng.normal(size=(32, 200))
    centred = data - data.mean(axis=1, keepdims=True)
    found = table(data, conditions, remove_mean=True)["ps"][0]
    assert found == pytest.approx(literal.ps(centred, conditions, "a", AB))
    assert abs(found) < 0.03 and table(data, conditions)["ps"][0] > 0.4
