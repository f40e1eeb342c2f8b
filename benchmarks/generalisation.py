"""Temporal generalisation against MNE's, on one core, and the memory of a group.

python benchmarks/generalisation.py
"""

import itertools
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from measure import describe_machine, process, seconds
from mne.decoding import GeneralizingEstimator, cross_val_multiscore
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import PredefinedSplit
from threadpoolctl import threadpool_limits

import neuroabstract as na

N_CHANNELS, N_TIMES, N_RUNS, N_REPEATS = 64, 200, 5, 20
CONDITIONS = pd.DataFrame(
    itertools.product(range(N_RUNS), range(2), range(2), range(N_REPEATS)),
    columns=["run", "a", "b", "repeat"],
).drop(columns="repeat")


def epochs(seed):
    rng = np.random.default_rng(seed)
    data = rng.normal(size=(len(CONDITIONS), N_CHANNELS, N_TIMES))
    data[CONDITIONS["a"] == 1, :, N_TIMES // 2 :] += 0.2 * rng.normal(size=(N_CHANNELS, 1))
    return data


def against_mne():
    data = epochs(0)
    patterns = na.Patterns(data, CONDITIONS, times=np.arange(N_TIMES))
    ours = partial(
        na.transfer, patterns, factors=["a"], across="time", classifier="ridge", n_jobs=1
    )
    ours = partial(ours, keep_baselines=True)
    estimator = GeneralizingEstimator(RidgeClassifier(), scoring="accuracy", verbose="error")
    folds, start = PredefinedSplit(CONDITIONS["run"]), time.perf_counter()
    labels = CONDITIONS["a"].to_numpy()
    expected = cross_val_multiscore(estimator, data, labels, cv=folds, verbose="error")
    peer = time.perf_counter() - start
    found = ours(permutations=0).table["accuracy"]
    # Our ridge penalty is relative to the training data's variance, which is not quite 1.
    np.testing.assert_allclose(found, expected.mean(axis=0).ravel(), atol=0.006)
    plain = seconds(partial(ours, permutations=0), 3)
    print(f"The matrix: {plain:.2f} s; MNE: {peer:.1f} s, {peer / plain:.0f} times longer")
    shuffled = seconds(partial(ours, permutations=99), 1)
    print(f"Each shuffle adds {(shuffled - plain) / 99 * 1000:.0f} ms")


def memory_of_a_group():
    with TemporaryDirectory() as folder:
        files = [Path(folder, f"sub-{number:02}.npy") for number in range(30)]
        for number, path in enumerate(files):
            np.save(path, epochs(number).astype(np.float32))
        CONDITIONS.to_csv(Path(folder, "conditions.tsv"), sep="\t", index=False)
        flags = [f"--conditions={folder}/conditions.tsv", "--times=0:1", f"--out={folder}/out"]
        commands = {
            "ps": ["--factors=a,b", "--correction=cluster"],
            "transfer": ["--factors=a", "--across=time", "--permutations=0"],
        }
        for (name, more), n in itertools.product(commands.items(), (3, 30)):
            taken, peak = process("neuroabstract", name, *files[:n], *flags, *more, "--n-jobs=1")
            print(f"{name}, {n} subjects: {taken:.1f} s, {peak:.2f} GB")


if __name__ == "__main__":
    describe_machine()
    with threadpool_limits(1):
        against_mne()
    memory_of_a_group()
