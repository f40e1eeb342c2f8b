"""Numeric factors: against least squares, planted truths and realistic noise."""

from itertools import combinations

import literal
import numpy as np
import pandas as pd
import pytest
import realistic
from bids_study import read_tsv, write_tsv

import neuroabstract as na

OPTIONS = {"factors": ["reward", "task"], "numeric": "reward", "permutations": 0}


@pytest.fixture
def trials(rng):
    table = realistic.crossed(run=4, task=4, trial=20).drop(columns="trial")
    return table.assign(reward=rng.gamma(3, size=len(table)) + 2 * table["task"])


def mean_cosine(vectors):
    return np.mean([u @ v / np.sqrt((u @ u) * (v @ v)) for u, v in combinations(vectors, 2)])


def test_the_coding_vector_is_the_least_squares_slope(trials, rng):
    data = rng.normal(size=(320, 12)) + np.outer(np.sqrt(trials["reward"]), rng.normal(size=12))
    data = np.column_stack([data + 1000, np.zeros(320), np.full(320, np.nan)])
    slopes = [
        np.polyfit(own["reward"], data[own.index, :12], 1)[0] for _, own in trials.groupby("task")
    ]
    for source in (
        na.Patterns(data, trials),
        na.read_geometry(data, trials, factors="task", numeric="reward"),
    ):
        table = na.parallelism(source, **OPTIONS).table.set_index("factor")
        assert table["ps"]["reward"] == pytest.approx(mean_cosine(slopes))
        assert table["n_features"]["reward"] == 12


def test_planted_slopes_are_recovered_beside_baselines_and_another_quantity(trials, rng):
    trials = trials.assign(delay=0.4 * trials["reward"] + rng.normal(size=320) - trials["task"])
    subjects, options = [], OPTIONS | {"numeric": ["reward", "delay"], "permutations": 199}
    for _ in range(8):
        shared, own = rng.normal(size=40), rng.normal(size=(4, 40))[trials["task"]]
        data = (shared + own) * trials[["reward"]].to_numpy() + 5 * rng.normal(size=(320, 40))
        subjects.append(data + 3 * rng.normal(size=(4, 40))[trials["run"]])
    result = na.parallelism(subjects, trials, **options)
    table = result.table.set_index("factor")
    # Of the 28 pairs of contexts, the four in one task agree wholly and the others by half.
    assert table["ps_cv"]["reward"] == pytest.approx((4 + 24 / 2) / 28, abs=0.1)
    assert table["p"]["reward"] <= 0.05 < table["p"]["delay"]
    assert "We took reward and delay as a quantity" in " ".join(result._methods())


@pytest.mark.parametrize("study", [realistic.blocks_in_runs, realistic.arbitrary_categories])
def test_the_error_rate_holds_for_a_quantity_of_blocks_or_of_items(study):
    def graded(own, shared):
        data, rows = study(own, shared)
        unit = rows["picture"] if "picture" in rows else rows.index // 4
        return data, rows.assign(a=(shared if "picture" in rows else own).normal(size=18)[unit])

    n = sum(realistic.n_found(na.parallelism, graded, n, n, numeric="a") for n in (1, 3, 7))
    assert literal.within_sampling_error(n, 300)


def test_other_measures_and_levels_take_a_quantity(trials, rng):
    axis = rng.normal(size=10)
    data = rng.normal(size=(3, 320, 10)) + np.outer(trials["reward"], axis)
    assert na.decode(data, trials, **OPTIONS).table["accuracy"][0] > 0.6
    for more in ({"level": "group-mean"}, {"level": "pseudo-population", "remove_mean": True}):
        assert na.parallelism(data, trials, **OPTIONS, **more).table["ps"][0] > 0.97
    halves = na.contrast(data, trials, by="half", measure="signal", **OPTIONS).table.iloc[0]
    expected = (2 * trials["reward"].std(ddof=0)) ** 2 * (axis**2).mean()
    assert [halves["signal_first"], halves["signal_second"]] == pytest.approx(
        [expected] * 2, rel=0.1
    )


def test_a_typed_table_gives_the_same_and_text_is_refused(trials, rng, cli, blank_pictures):
    np.save("sub-1.npy", data := rng.normal(size=(320, 6)))
    write_tsv(
        trials.assign(reward=trials["reward"].astype(str).str.replace(".", ",")), "trials.tsv"
    )
    command = "ps", "sub-1.npy", "--conditions=trials.tsv", "--factors=reward,task"
    assert "give it as --numeric" in cli.fails(*command)
    cli(*command, "--numeric=reward")
    np.testing.assert_allclose(
        read_tsv("ps/ps.tsv")["ps"], na.parallelism(data, trials, **OPTIONS).table["ps"]
    )
    write_tsv(
        trials.assign(reward=pd.Series(["large"], [5]).combine_first(trials["reward"])),
        "trials.tsv",
    )
    assert "trials.tsv: In the numeric factor 'reward', 'large' is not a number" in cli.fails(
        *command, "--numeric=reward"
    )
    with pytest.raises(na.InputError, match="one value in each context"):
        na.parallelism(data, trials.assign(reward=trials["task"] / 10), **OPTIONS)
