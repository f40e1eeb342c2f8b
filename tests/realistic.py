"""Simulated studies with the flaws of real ones, in which factor `a` has no abstract code.

A study takes a subject's generator and one that all subjects share, and gives one subject's
patterns and conditions. Each region is a data set of its own.
"""

import warnings

import numpy as np
import pandas as pd

import neuroabstract as na

N_REGIONS, N_FEATURES = 100, 16


def crossed(**sizes):
    return pd.MultiIndex.from_product(map(range, sizes.values()), names=sizes).to_frame(index=False)


def noise(rng, n):
    """Its features are correlated, as those of voxels and channels are."""
    own, common = rng.normal(size=(n, N_REGIONS, N_FEATURES)), rng.normal(size=(n, N_REGIONS, 1))
    return (own + 0.4 * common).reshape(n, -1)


def each_of(rng, labels):
    """An unrelated pattern for each value, or each combination of a table's values."""
    codes = pd.DataFrame(labels).groupby(list(pd.DataFrame(labels))).ngroup().to_numpy()
    return rng.normal(size=(codes.max() + 1, N_REGIONS * N_FEATURES))[codes]


def alike_in_all(own, shared, labels):
    """The same, with distances that subjects share though their features do not correspond."""
    few = each_of(shared, labels).reshape(len(labels), N_REGIONS, -1)[..., :6]
    embedding = own.normal(size=(N_REGIONS, 6, N_FEATURES)) / np.sqrt(6)
    return (few.swapaxes(0, 1) @ embedding).swapaxes(0, 1).reshape(len(labels), -1)


def drift(rng, n, memory):
    lags = np.abs(np.subtract.outer(np.arange(n), np.arange(n)))
    return np.linalg.cholesky(memory**lags) @ noise(rng, n)


def independent_noise(own, shared):
    rows = crossed(run=5, a=2, b=4)
    return noise(own, len(rows)), rows


def shared_conjunctive_code(own, shared):
    rows = crossed(run=3, a=3, b=3)
    return noise(own, len(rows)) + alike_in_all(own, shared, rows[["a", "b"]]), rows


def an_ignored_third_factor(own, shared):
    rows = crossed(run=2, a=2, b=4, c=2)
    return noise(own, len(rows)) + each_of(own, rows[["a", "b"]]), rows


def blocks_in_runs(own, shared):
    blocks = np.concatenate([own.permutation(6) % 2 for _ in range(3)])
    rows = pd.DataFrame({"a": blocks.repeat(4), "run": np.arange(72) // 24, "onset": range(72)})
    rows["b"] = own.permuted(np.tile(range(4), (18, 1)), axis=1).ravel()
    return drift(own, 72, 0.4), rows


def blocks_in_one_recording(own, shared):
    rows = pd.DataFrame({"Block": np.arange(96) // 8, "Trial": range(96)})
    rows["a"] = (own.permutation(12) % 2)[rows["Block"]]
    rows["b"] = own.permuted(np.tile(range(4), (12, 2)), axis=1).ravel()
    return noise(own, 96) + 0.6 * drift(own, 96, 0.85), rows


def one_order_for_all(own, shared):
    rows = crossed(run=4, a=2, b=4).assign(onset=np.tile(shared.permutation(8), 4))
    return drift(own, 32, 0.6)[8 * rows["run"] + rows["onset"]], rows


def a_factor_between_runs(own, shared):
    rows = crossed(run=8, b=4)
    rows["a"] = (own.permutation(8) % 2)[rows["run"]]
    return noise(own, len(rows)) + 0.7 * each_of(own, rows["run"]), rows


def errors_left_out(own, shared):
    rows = crossed(run=4, a=2, b=4, repeat=4).drop(columns="repeat")
    rows = rows[own.random(len(rows)) > 0.05 + rows["a"] * (3 - rows["run"]) / 6]
    return noise(own, len(rows)) + each_of(own, rows["run"]), rows.reset_index(drop=True)


def arbitrary_categories(own, shared):
    rows = crossed(run=2, picture=14, b=4).eval("a = picture % 2")
    return noise(own, len(rows)) + alike_in_all(own, shared, rows["picture"]), rows


def frames_of_trials(own, shared):
    trials = crossed(repeat=4, a=2, b=4).drop(columns="repeat").iloc[own.permutation(32)]
    rows = trials.assign(trial=range(32)).iloc[np.arange(128) // 4].reset_index(drop=True)
    return 0.5 * noise(own, 128) + each_of(own, rows["trial"]), rows


DECODABLE = shared_conjunctive_code, an_ignored_third_factor
STUDIES = (
    independent_noise,
    *DECODABLE,
    blocks_in_runs,
    blocks_in_one_recording,
    one_order_for_all,
    a_factor_between_runs,
    errors_left_out,
    arbitrary_categories,
    frames_of_trials,
)


def sample(study, n_subjects, seed=0, code=0.0):
    """With a parallel code of `a` that has this SD."""
    for number in range(1, n_subjects + 1):
        own = np.random.default_rng([number, seed])
        data, rows = study(own, np.random.default_rng([0, seed]))
        yield na.Patterns(data + code * each_of(own, rows["a"]), rows, subject=str(number))


def analysed(measure, subjects, seed=0, **options):
    subjects = list(subjects)
    factors = [name for name in "abc" if name in subjects[0].conditions]
    regions = np.arange(N_REGIONS).repeat(N_FEATURES)
    options = {"factors": factors, "regions": regions, "permutations": 199, "n_jobs": 1} | options
    with warnings.catch_warnings(action="ignore", category=na.AnalysisWarning):
        return measure(subjects, seed=seed, **options)


def n_found(measure, study, n_subjects, seed=0, code=0.0, **options):
    """Of the `N_REGIONS` data sets, those with p ≤ 0.05 for the first target, which is `a`."""
    table = analysed(measure, sample(study, n_subjects, seed, code), seed, **options).table
    return int((table.groupby("region")["p"].first(skipna=False) <= 0.05).sum())
