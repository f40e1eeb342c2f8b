"""The whole `na.parallelism` call against a NumPy baseline, in CPU time on one core.

python benchmarks/engine.py [--baseline-shuffles 1000]
"""

import argparse
import itertools
import tracemalloc

import numba
import numpy as np
import pandas as pd
from measure import cpu_seconds, describe_machine, gflops

import neuroabstract as na
from neuroabstract.core.lanes import load, splat, store, zeros

FACTORS = ["logic", "sensory", "motor"]
CONDITIONS = pd.DataFrame(itertools.product(range(4), repeat=3), columns=FACTORS)
GRIDS = [np.moveaxis(np.arange(64).reshape(4, 4, 4), f, -1).reshape(16, 4) for f in range(3)]
FIRST, SECOND = np.triu_indices(4, 1)
N_FEATURES, N_REGIONS, N_SHUFFLES = 165, 360, 1000
ENTRIES = {"within": 120, "free": 120 * 16}
"""Numbers that a shuffle must fetch, for one region and factor: 1 or 16 for each two contexts."""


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
        data, CONDITIONS, factors=FACTORS, regions=labels, n_jobs=1, **options
    )


@numba.njit
def fetch(tile, places, out):
    first = second = splat(0.0)
    for k in range(len(places)):
        first = first + (load(tile, places[k, 0]) + load(tile, places[k, 1]))
        second = second + (load(tile, places[k, 2]) + load(tile, places[k, 3]))
    store(out, 0, first + second)


def cache_speed():
    """Bytes a second, fetched at random from the distinct entries of a tile of Gram matrices."""
    tile, out, rng = zeros(2016), zeros(1), np.random.default_rng(0)
    places = np.array([rng.permutation(2016) for _ in range(1000)], np.uint16).reshape(-1, 4)
    return places.size * out.nbytes / cpu_seconds(lambda: fetch(tile, places, out), 25)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--baseline-shuffles", type=int, default=N_SHUFFLES)
    timed = parser.parse_args().baseline_shuffles
    describe_machine()

    data, call = ours(N_REGIONS)
    regions = [np.ascontiguousarray(part) for part in np.split(data, N_REGIONS, axis=1)]
    expected = [baseline_ps(patterns, grid) for patterns in regions for grid in GRIDS]
    np.testing.assert_allclose(call().table["ps"], expected, atol=1e-10)
    pending = [1, timed]
    slow = cpu_seconds(lambda: baseline(regions, pending.pop(0)), 1) * N_SHUFFLES / timed
    print(f"NumPy baseline: {slow:.1f} s (timed on {timed} shuffles)")
    speed = cache_speed()
    print(f"This core: {gflops(np.float64):.0f} GFLOPS, {speed / 1e9:.0f} GB/s from its cache\n")

    time = cpu_seconds(call, 15)
    print(f"The default test: {time:.3f} s, {slow / time:,.0f} times faster\n")
    for null, n_entries in ENTRIES.items():
        time = cpu_seconds(ours(N_REGIONS, null=null)[1], 15)
        fetching = 8 * n_entries * len(FACTORS) * N_REGIONS * N_SHUFFLES / speed
        more_shuffles = cpu_seconds(ours(N_REGIONS, null=null, permutations=10 * N_SHUFFLES)[1], 1)
        more_regions = cpu_seconds(ours(10 * N_REGIONS, null=null)[1], 1)
        print(f"{null}: {time:.3f} s, {slow / time:,.0f} times faster")
        print(f"  only fetching what the shuffles add: {fetching:.3f} s, {fetching / time:.0%}")
        print(f"  ten times the shuffles: {more_shuffles / time:.1f} times the time")
        print(f"  ten times the regions:  {more_regions / time:.1f} times the time\n")

    for permutations in (1_000, 10_000, 100_000):
        call = ours(N_REGIONS, null="within", permutations=permutations)[1]
        tracemalloc.start()
        call()
        peak = tracemalloc.get_traced_memory()[1]
        print(f"{permutations:7,} shuffles: {peak / 1e6:.0f} MB allocated")
        tracemalloc.stop()


if __name__ == "__main__":
    main()
