"""The whole `na.parallelism` call against a one-core NumPy baseline, and how it scales.

python benchmarks/engine.py [--baseline-shuffles 1000]
"""

import argparse
import itertools
import tracemalloc

import numpy as np
import pandas as pd
from measure import describe_machine, seconds
from threadpoolctl import threadpool_limits

import neuroabstract as na

FACTORS = ["logic", "sensory", "motor"]
CONDITIONS = pd.DataFrame(itertools.product(range(4), repeat=3), columns=FACTORS)
GRIDS = [np.moveaxis(np.arange(64).reshape(4, 4, 4), f, -1).reshape(16, 4) for f in range(3)]
FIRST, SECOND = np.triu_indices(4, 1)
N_FEATURES, N_REGIONS, N_SHUFFLES = 165, 360, 1000


def baseline_ps(patterns, grid):
    """One vectorised PS from the features, by the quickest plain route: the norm of a sum."""
    vectors = patterns[grid[:, FIRST].T] - patterns[grid[:, SECOND].T]
    vectors /= np.linalg.norm(vectors, axis=-1, keepdims=True)
    return (((vectors.sum(axis=1) ** 2).sum(axis=-1) - 16) / 240).mean()


def baseline(regions, n_shuffles):
    rng = np.random.default_rng(0)
    for grid in GRIDS:
        shuffles = [rng.permuted(grid, axis=1) for _ in range(n_shuffles)]
        for patterns in regions:
            for shuffled in shuffles:
                baseline_ps(patterns, shuffled)


def ours(n_regions, **options):
    data = np.random.default_rng(0).standard_normal((64, n_regions * N_FEATURES))
    labels = np.repeat(np.arange(n_regions), N_FEATURES)
    return data, lambda: na.parallelism(
        data, CONDITIONS, factors=FACTORS, regions=labels, **options
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--baseline-shuffles", type=int, default=N_SHUFFLES)
    timed = parser.parse_args().baseline_shuffles
    describe_machine()

    data, call = ours(N_REGIONS)
    regions = [np.ascontiguousarray(part) for part in np.split(data, N_REGIONS, axis=1)]
    expected = [baseline_ps(patterns, grid) for patterns in regions for grid in GRIDS]
    np.testing.assert_allclose(call().table["ps"], expected, atol=1e-10)
    with threadpool_limits(1):
        pending = [1, timed]
        slow = seconds(lambda: baseline(regions, pending.pop(0)), 1) * N_SHUFFLES / timed
    print(f"NumPy baseline, one core: {slow:.1f} s (timed on {timed} shuffles)\n")

    for null in ("within", "free"):
        for n_jobs in (1, -1):
            time = seconds(ours(N_REGIONS, null=null, n_jobs=n_jobs)[1], 15)
            print(f"{null:6} n_jobs={n_jobs:2}: {time:.3f} s, {slow / time:,.0f} times faster")
        more_shuffles = seconds(ours(N_REGIONS, null=null, permutations=10 * N_SHUFFLES)[1], 3)
        more_regions = seconds(ours(10 * N_REGIONS, null=null)[1], 3)
        print(f"  ten times the shuffles: {more_shuffles / time:.1f} times the time")
        print(f"  ten times the regions:  {more_regions / time:.1f} times the time\n")

    for permutations in (1_000, 10_000, 100_000):
        call = ours(N_REGIONS, permutations=permutations)[1]
        tracemalloc.start()
        call()
        peak = tracemalloc.get_traced_memory()[1]
        print(f"{permutations:7,} shuffles: {peak / 1e6:.0f} MB allocated")
        tracemalloc.stop()


if __name__ == "__main__":
    main()
