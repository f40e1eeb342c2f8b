"""Decoding and CCGP with shuffles, against scikit-learn and decodanda. Everything uses one core.

The peers are timed on one region and factor with few shuffles, and all times are per region,
factor and shuffle.

    python benchmarks/decoding.py
"""

import itertools
import time
import warnings
from functools import partial

import numpy as np
import pandas as pd
from decodanda import Decodanda
from measure import describe_machine, seconds
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import permutation_test_score
from sklearn.neighbors import NearestCentroid
from threadpoolctl import threadpool_limits

import neuroabstract as na
from neuroabstract.decoding.folds import folds

FACTORS, N_FEATURES, N_REGIONS, FEW = ["a", "b", "c"], 165, 24, 20
PEERS = {"nearest-mean": NearestCentroid(), "ridge": RidgeClassifier()}


def study(n_levels, n_runs):
    cells = itertools.product(range(n_runs), *3 * [range(n_levels)])
    conditions = pd.DataFrame(cells, columns=["run", *FACTORS])
    return np.random.default_rng(0).normal(
        size=(len(conditions), N_REGIONS * N_FEATURES)
    ), conditions


def ours(measure, data, conditions, classifier):
    """The time, and the accuracy of the first region and factor."""
    regions = np.arange(N_REGIONS).repeat(N_FEATURES)
    options = {"factors": FACTORS, "regions": regions, "classifier": classifier, "n_jobs": 1}
    null = "within" if measure is na.ccgp else "within-run"
    call = partial(measure, data, conditions, **options, null=null, keep_baselines=True)
    result = call()
    shuffles = sum(test["shuffles"] for test in result.record["tests"].values())
    return seconds(call, 1) / (N_REGIONS * shuffles), result.table["accuracy"][0]


def report(name, own, peer, other):
    print(f"{name}: {own * 1e6:.1f} µs; {peer}: {other * 1e6:,.0f} µs, or {other / own:,.0f} times")


def against_scikit_learn():
    data, conditions = study(4, 2)
    contexts = {na.decode: None, na.ccgp: (conditions["b"] * 4 + conditions["c"]).to_numpy()}
    for (measure, context), (name, peer) in itertools.product(contexts.items(), PEERS.items()):
        splits = [(fold.train, fold.test) for fold in folds(conditions["run"].to_numpy(), context)]
        x, y = data[:, :N_FEATURES].copy(), conditions["a"].to_numpy()
        call = partial(permutation_test_score, peer, x, y, cv=splits, n_permutations=FEW)
        own, accuracy = ours(measure, data, conditions, name)
        # Our ridge penalty is relative to the training data's variance, which is not quite 1.
        np.testing.assert_allclose(accuracy, call()[0], atol=0.01 * (name == "ridge"))
        report(f"{measure.__name__}, {name}", own, "scikit-learn", seconds(call, 3) / (FEW + 1))


def against_decodanda():
    """It takes only binary factors, and makes its own folds: four here, as we have."""
    data, conditions = study(2, 4)
    session = {factor: conditions[factor].to_numpy() for factor in FACTORS}
    session |= {"raster": data[:, :N_FEATURES], "trial": np.arange(len(data))}
    peer = Decodanda(session, {factor: [0, 1] for factor in FACTORS}, classifier=RidgeClassifier())
    calls = {
        na.decode: partial(
            peer.decode_with_nullmodel, "a", 0.75, cross_validations=4, nshuffles=FEW
        ),
        partial(na.ccgp, null="within-run"): partial(peer.CCGP_with_nullmodel, "a", 4, FEW),
    }
    for name, (measure, call) in zip(("decode", "ccgp"), calls.items(), strict=True):
        own, _ = ours(measure, data, conditions, "ridge")
        report(f"{name}, ridge, 2 × 2 × 2", own, "decodanda", seconds(call, 3) / (FEW + 1))


def dichotomies(name):
    """Decoding, CCGP and PS of all 35 splits, each with 25 draws of its null, in one region.

    decodanda gets every seventh split.
    """
    conditions = study(2, 4)[1].loc[np.arange(320) % 32].reset_index(drop=True)
    data = np.random.default_rng(0).normal(size=(320, N_FEATURES))
    session = {factor: conditions[factor].to_numpy() for factor in FACTORS}
    session |= {"raster": data, "trial": np.arange(len(data))}
    peer = Decodanda(session, {factor: [0, 1] for factor in FACTORS}, classifier=PEERS[name])
    splits = list(peer.all_dichotomies(balanced=True).values())

    def theirs():
        for split in splits[::7]:
            peer.decode_with_nullmodel(split, 0.75, cross_validations=4, nshuffles=25)
            peer.CCGP_with_nullmodel(split, 1, 25, max_semantic_dist=3)
            peer.PS_with_nullmodel(split, 25, max_semantic_dist=3)

    start = time.perf_counter()
    theirs()
    other = 7 * (time.perf_counter() - start)
    call = partial(na.dichotomies, data, conditions, factors=FACTORS, classifier=name, n_jobs=1)
    assert len(splits) == len(call().table) == 35
    for options in {"null": "geometric", "permutations": 25}, {}:
        own = seconds(partial(call, **options), 1)
        report(f"dichotomies, {name}, {options or 'the default test'}", own, "decodanda", other)


if __name__ == "__main__":
    describe_machine()
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        against_scikit_learn()
        against_decodanda()
        for name in PEERS:
            dichotomies(name)
