"""The draws of a pseudo-population, against their definition and scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from literal import additive, factorial
from sklearn.neighbors import NearestCentroid

import neuroabstract as na
from neuroabstract.analysis.sample import Sample
from neuroabstract.core.patterns import Subject
from neuroabstract.core.seeds import named_rng
from neuroabstract.decoding.pseudo_trials import Session

AB = ["a", "b"]
POOLED = {"factors": AB, "level": "pseudo-population", "permutations": 0}
TRIALS = factorial(2, 2, runs=12).sample(frac=1, random_state=0).sort_values("run")
TABLES = {
    "run": TRIALS.eval("run = run // 4"),
    "block": TRIALS.eval("block = run // 2 * 2 + a").drop(columns="run"),
    "trial": TRIALS[AB].assign(trial=range(48)).iloc[np.arange(144) // 3],
    "item": TRIALS.eval("item = run % 4 * 2 + a").eval("run = run // 4"),
}


def session_of(conditions):
    sample = Sample([Subject("day", "", conditions.reset_index(drop=True))], AB, {})
    return Session.of(sample.designs[0]), sample.rows[0]


def repeated(n):
    return factorial(2, 2, runs=n).drop(columns="run")


@pytest.mark.parametrize("column", TABLES)
def test_draws_use_all_trials_and_keep_groups_and_items_on_one_side(rng, column):
    session, rows = session_of(TABLES[column])
    table, draws = TABLES[column].iloc[rows], session.draws(10, 4, rng)
    cells = np.r_[np.arange(4).repeat(10), np.arange(4).repeat(4)]
    assert (table.eval("2 * a + b").to_numpy()[draws] == cells).all()
    for name in {column, "run"} & set(table):
        assert not any({*own[:40]} & {*own[40:]} for own in table[name].to_numpy()[draws])
    assert len(np.unique(draws[:, :40])) == len(np.unique(draws[:, 40:])) == len(table)


def test_accuracy_is_the_mean_of_scikit_learns_over_the_draws(rng):
    tables = {"rich": repeated(20), "poor": repeated(2)}
    data = {
        k: additive(t, AB, 3, rng) + 2 * rng.normal(size=(len(t), 3)) for k, t in tables.items()
    }
    drawn = [
        data[k][session_of(t)[0].draws(20, 16, named_rng(0, "pseudo-trials", k))]
        for k, t in tables.items()
    ]
    train, test = (np.arange(4).repeat(n) for n in (20, 16))
    decoded, across = [], []
    for x in np.concatenate(drawn, axis=2):
        decoded.append(NearestCentroid().fit(x[:80], train // 2).score(x[80:], test // 2))
        fitted = NearestCentroid().fit(x[:80][train % 2 == 0], train[train % 2 == 0] // 2)
        across.append(fitted.score(x[80:][test % 2 == 1], test[test % 2 == 1] // 2))
    result = na.decode(data, tables, **POOLED)
    assert result.table["accuracy"][0] == pytest.approx(np.mean(decoded))
    assert result.record["pseudo_trials"] == 20 and not result.record["warnings"]
    pairs = na.transfer(data, tables, **POOLED, across="b").table
    assert pairs["accuracy"][1] == pytest.approx(np.mean(across))


def test_the_seed_hardly_moves_the_accuracy(rng):
    tables = [repeated(n) for n in (3, 30, 30)]
    data = [0.3 * additive(t, AB, 6, rng) + rng.normal(size=(len(t), 6)) for t in tables]
    found = [na.decode(data, tables, **POOLED, seed=seed).table["accuracy"][0] for seed in range(3)]
    assert 0 < np.ptp(found) < 0.03


def test_baselines_go_and_a_session_without_independent_repeats_is_named(rng):
    table = TABLES["run"].reset_index(drop=True)
    data = list(additive(table, AB, 4, rng) + 2 * rng.normal(size=(2, 48, 4)))
    expected = na.decode(data, table, **POOLED).table
    given = [x + 30 * additive(table, ["run"], 4, rng) for x in data] + [np.eye(4)]
    with pytest.warns(na.AnalysisWarning, match="session 03, where .* no independent repeat"):
        found = na.decode(given, [table, table, factorial(2, 2, runs=1)], **POOLED).table
    pd.testing.assert_series_equal(found["accuracy"], expected["accuracy"])
