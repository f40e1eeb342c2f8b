"""Dichotomies: against literal definitions, decodanda, planted truths and realistic noise."""

from itertools import combinations, permutations, product

import numpy as np
import pandas as pd
import pytest
import realistic
from bids_study import read_tsv, write_tsv
from decodanda import Decodanda
from literal import additive, conjunctive, factorial
from sklearn.neighbors import NearestCentroid

import neuroabstract as na
from neuroabstract.decoding.splits import SplitDecoder
from neuroabstract.geometry import pairings

ABC, CUBE = ["a", "b", "c"], factorial(2, 2, 2, runs=4)
UNTESTED = {"factors": ABC, "permutations": 0, "keep_baselines": True}


def sides_of(result):
    table = result.tables["dichotomies_sides"]
    return {
        name: rows["side"].to_numpy() == 2 for name, rows in table.groupby("dichotomy", sort=False)
    }


def best_ps(means, side):
    def score(partners):
        vectors = means[list(partners)] - means[~side]
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        return np.mean([u @ v for u, v in combinations(vectors, 2)])

    return max(map(score, permutations(np.flatnonzero(side))))


def recall(data, cell, run, side, out):
    """Of the cells that are `out` or else of all, each in runs that were held out."""
    right = np.full(len(data), np.nan)
    for held in set(run):
        means = np.array([data[(run != held) & (cell == k)].mean(axis=0) for k in range(8)])
        kept = ~np.isin(range(8), out)
        first, second = (((data - means[kept & (side == s)].mean(0)) ** 2).sum(1) for s in (0, 1))
        right[run == held] = ((second < first) == side[cell])[run == held]
    return np.mean([right[cell == k].mean() for k in out or range(8)])


@pytest.mark.parametrize("by_fits", [False, True])
def test_each_score_equals_its_literal_definition_with_unequal_counts(rng, by_fits, monkeypatch):
    if by_fits:
        monkeypatch.setattr(SplitDecoder, "_by_means", SplitDecoder._by_fits)
    conditions = CUBE.iloc[[*range(32), 0, 0, 9, 20]].reset_index(drop=True)
    data = additive(conditions, "ab", 6, rng) + 1.5 * rng.normal(size=(36, 6)) + 100
    result = na.dichotomies(data, conditions, **UNTESTED)
    cell, run = conditions.groupby(ABC).ngroup().to_numpy(), conditions["run"].to_numpy()
    means, table = (
        pd.DataFrame(data).groupby(cell).mean().to_numpy(),
        result.table.set_index("dichotomy"),
    )
    assert len(table) == len({side.tobytes() for side in sides_of(result).values()}) == 35
    assert table.index[:7].tolist() == ["a", "b", "c", "a:b", "a:c", "b:c", "a:b:c"]
    for name, side in sides_of(result).items():
        pairs = product(np.flatnonzero(side), np.flatnonzero(~side))
        ccgp = np.mean([recall(data, cell, run, side, pair) for pair in pairs])
        expected = recall(data, cell, run, side, ()), ccgp, best_ps(means, side)
        np.testing.assert_allclose(table.loc[name, ["accuracy", "ccgp", "ps"]].tolist(), expected)


def test_ps_and_ccgp_agree_with_decodandas(rng):
    conditions = factorial(2, 2, 2).loc[np.arange(1600) % 8].reset_index(drop=True)
    data = additive(conditions, ABC, 12, rng) + 0.4 * conjunctive(conditions, ABC, 12, rng)
    data += 2 * rng.normal(size=data.shape)
    session = {f: conditions[f].to_numpy() for f in ABC} | {
        "raster": data,
        "trial": np.arange(1600),
    }
    np.random.seed(0)  # noqa: NPY002 (it draws from the global stream)
    peer = Decodanda(session, {f: [0, 1] for f in ABC}, classifier=NearestCentroid())
    table = na.dichotomies(data, conditions, **UNTESTED).table.set_index("dichotomy")
    parity = [["000", "001", "110", "111"], ["010", "011", "100", "101"]]
    for name, split in {"a": "a", "c": "c", "a:b": parity}.items():
        expected = peer.CCGP_dichotomy(split, resamplings=1, max_semantic_dist=3).mean()
        assert table["ccgp"][name] == pytest.approx(expected, abs=0.02)
    expected = [peer.parallelism_score_dichotomy(f, method="cosine") for f in ABC]
    np.testing.assert_allclose(table["ps"][:3], expected, atol=0.02)


def test_the_search_for_a_pairing_finds_the_best_where_there_is_a_code(rng, monkeypatch):
    means, sides = rng.normal(size=(12, 20)), np.array([np.arange(12) < 6])
    means[6:] = rng.permutation(means[:6]) + 0.5 * rng.normal(size=(6, 20)) + rng.normal(size=20)
    monkeypatch.setattr(pairings, "MOST_TRIED", 2)
    assert pairings.best_parallelism(means @ means.T, sides)[0] == pytest.approx(
        best_ps(means, sides[0])
    )


@pytest.mark.parametrize(
    "options", [{}, {"null": "geometric", "permutations": 39}, {"level": "pseudo-population"}]
)
def test_a_planted_split_is_the_one_that_is_found(rng, options):
    conditions = factorial(2, 4, runs=4)
    side = (conditions["a"] ^ conditions["b"].isin([0, 3])).to_numpy(int)
    data = [
        2 * rng.normal(size=(2, 30))[side] + conjunctive(conditions, "ab", 30, rng)
        for _ in range(7)
    ]
    result = na.dichotomies(
        data + rng.normal(size=(7, 32, 30)), conditions, factors=["a", "b"], **options
    )
    best = result.table.loc[result.table["ccgp"].idxmax()]
    assert best["dichotomy"] == "split 1+4+6+7" and best["p_fwe"] <= 0.05 and best["ps"] > 0.7
    assert best["ccgp_low"] < best["ccgp"] <= best["ccgp_high"]
    if "null" not in options:
        sides, found = sides_of(result), result.table.query("p_fwe <= 0.05")["dichotomy"]
        assert all((sides[name] == sides[best["dichotomy"]]).mean() != 0.5 for name in found)
        assert "split 1+4+6+7 is aligned" in str(result)
    bands = result.tables["dichotomies_bands"].set_index("score")
    assert (bands["low"][:2] < 0.5).all() and (best[bands.index] > bands["high"]).all()


@pytest.mark.parametrize("study", [realistic.blocks_in_runs, realistic.errors_left_out])
def test_the_error_rate_holds_over_all_splits(study, monkeypatch):
    monkeypatch.setattr(realistic, "N_REGIONS", 30)
    table = realistic.analysed(na.dichotomies, realistic.sample(study, 2)).table
    assert (table["p"] <= 0.05).mean() <= 0.06 and (table["p_fwe"] > 0.05).all()


def test_other_classifiers_and_a_network_without_repeats(rng):
    data = additive(CUBE, ABC, 20, rng) + 0.3 * rng.normal(size=(32, 20))
    for classifier in "ridge", "correlation":
        table = na.dichotomies(data, CUBE, **UNTESTED, classifier=classifier, splits=3).table
        assert table["dichotomy"].tolist()[:3] == ABC and (table["accuracy"][:3] > 0.9).all()
        assert table["ccgp"][:3].mean() > 0.6 > table["ccgp"][3:].mean()
    result = na.dichotomies(data[:8], CUBE[ABC][:8], factors=ABC, splits=10)
    assert result.table["accuracy"].isna().all() and result.table["ccgp"][0] > 0.6
    assert "Of 35 splits, 10 were sampled" in str(result) and "abstract" not in str(result)
    assert result.plot().axes[0].get_title() == "no repeats to decode"


def test_what_cannot_be_split_is_refused(rng):
    with pytest.raises(na.InputError, match=r"an even number .* and there are 9"):
        na.dichotomies(rng.normal(size=(9, 4)), factorial(3, 3), factors=["a", "b"])
    with pytest.raises(na.InputError, match="Subject 02 lacks some of the 8 cells"):
        na.dichotomies([np.eye(8), np.eye(8)[1:]], [CUBE[:8], CUBE[1:8]], factors=ABC)


@pytest.mark.usefixtures("blank_pictures")
def test_the_command_over_time_gives_the_figure_a_comparison_and_a_report(cli, rng):
    for number in range(4):
        data = rng.normal(size=(32, 10, 3)) + additive(CUBE, "a", 10, rng)[..., None] * [0, 0, 2]
        np.save(f"sub-{number}.npy", data)
    write_tsv(CUBE, "cube.tsv")
    write_tsv(pd.DataFrame({"subject": range(4), "age": [20, 50, 31, 44]}), "people.tsv")
    said = cli(
        "dichotomies",
        "sub-*.npy",
        "--conditions=cube.tsv",
        "--factors=a,b,c",
        "--times=0:1",
        "--permutations=99",
    ).out
    assert "a is aligned at 1 of 3 times (time 2)" in said and "other dichotomies" in said
    at_best = read_tsv("dichotomies/dichotomies.tsv").query("time == 2")
    for axes, score in zip(
        na.load("dichotomies").plot().axes, ("accuracy", "ccgp", "ps"), strict=True
    ):
        np.testing.assert_allclose(axes.collections[0].get_offsets()[:, 1], at_best[score])
    cli("compare", "dichotomies", "people.tsv", "--score=age")
    assert "split in half in 35 ways" in na.write_report("dichotomies").read_text("utf-8")
