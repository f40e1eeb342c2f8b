"""The false-positive rate of every test, as the Markdown table of docs/validation.md.

NEUROABSTRACT_DATA=... python benchmarks/calibration.py [--data-sets 1000]
"""

import argparse
import itertools
import os
import warnings
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import neuroabstract as na
from neuroabstract.glm.estimators import beta_weights
from neuroabstract.glm.regressors import cosine_drifts, event_regressors
from neuroabstract.io.cifti import open_cifti

N_SUBJECTS, N_FEATURES, PERMUTATIONS = 6, 10, 99
PER_CALL, FAMILY = 20, 4
DESIGN = pd.DataFrame(itertools.product(range(2), range(3), range(4)), columns=["run", "a", "b"])


def white(rng, n, *, design=DESIGN, other=True, conjunctive=None):
    """Unit noise, a parallel code for b, and perhaps a pattern for each cell."""
    cell, shared = design["a"] * 4 + design["b"], rng.normal(size=(12, n))
    for _ in range(N_SUBJECTS):
        data = rng.normal(size=(len(design), n)) + other * rng.normal(size=(4, n))[design["b"]]
        if conjunctive:
            data += (shared if conjunctive == "shared" else rng.normal(size=(12, n)))[cell]
        yield na.Patterns(data, design)


@cache
def resting():
    path = Path(os.environ["NEUROABSTRACT_DATA"], "cifti/sub-RAPIDTIDETEST_cifti.ptseries.nii")
    series = open_cifti(path).read()
    series = series[:, series.std(axis=0) > 0]
    return (series - series.mean(axis=0)) / series.std(axis=0)


@cache
def glm_weights():
    """The default model of twelve 3 s events, 10 s apart, in 200 frames."""
    onsets, frame_times = 5 + 10.0 * np.arange(12), 0.72 * np.arange(200)
    task = event_regressors(onsets, np.full(12, 3.0), frame_times, "spm")
    drifts = cosine_drifts(frame_times, 0.72)
    return beta_weights(np.hstack([task, drifts]), np.ones(12, bool))[0]


def real_noise(rng, n, *, fixed, other=None):
    """Betas of resting BOLD. Each region of each subject is another stretch of other parcels."""
    series, order = resting(), rng.permutation(12)
    for _ in range(N_SUBJECTS):
        orders = [order if fixed else rng.permutation(12) for _ in range(2)]
        regions = []
        for _ in range(n // N_FEATURES):
            frames = rng.integers(len(series) - 400) + np.arange(400).reshape(2, 200, 1)
            betas = glm_weights() @ series[frames, rng.choice(series.shape[1], N_FEATURES, False)]
            regions.append(np.vstack([run[o] for run, o in zip(betas, orders, strict=True)]))
        yield na.Patterns(np.hstack(regions), DESIGN.assign(onset=np.concatenate(orders)))


UNEQUAL = DESIGN.loc[DESIGN.index.repeat(np.where(DESIGN["a"] == 0, 1, 4))]
SCENARIOS = {
    "Family-wise": white,
    "White noise": white,
    "Unequal repeats": partial(white, design=UNEQUAL),
    "Own conjunctive": partial(white, conjunctive="own"),
    "Shared conjunctive": partial(white, conjunctive="shared"),
    "BOLD, random order": partial(real_noise, fixed=False),
    "BOLD, fixed order": partial(real_noise, fixed=True),
}


def compare(subjects, *, seed, permutations, kind, **options):
    result = na.parallelism(subjects, permutations=0, **options)
    column = np.arange(N_SUBJECTS) % 2 if kind == "groups" else np.arange(N_SUBJECTS)
    people = pd.DataFrame({"subject": result.record["subjects"], "x": column})
    return na.compare(result, people, seed=seed, permutations=permutations, **{kind: "x"})


ANY = ()
SHARED = ("Shared conjunctive",)
CONJUNCTIVE = ("Own conjunctive", *SHARED)
ACROSS = {"level": "across-subjects"}

# Each test, and the scenarios in which what it looks for is really there.
TESTS = {
    "ps": (na.parallelism, ANY),
    "ps --shuffle shared": (partial(na.parallelism, shuffle="shared"), ANY),
    "ps --level group-mean": (partial(na.parallelism, level="group-mean"), ANY),
    "ps --null within-run": (partial(na.parallelism, null="within-run"), ANY),
    "ps --null free": (partial(na.parallelism, null="free"), ANY),
    "ps --preset ito2022": (partial(na.parallelism, preset="ito2022"), ANY),
    "ps --normalize shrinkage": (partial(na.parallelism, normalize="shrinkage"), ANY),
    "ps --test random-effects": (partial(na.parallelism, test="random-effects"), ANY),
    "ps --test prevalence": (partial(na.parallelism, test="prevalence"), ANY),
    "ps --fdr": (partial(na.parallelism, fdr=True), ANY),
    "ccgp": (na.ccgp, ANY),
    "ccgp --shuffle shared": (partial(na.ccgp, shuffle="shared"), ANY),
    "ccgp --null within-run": (partial(na.ccgp, null="within-run"), ANY),
    "ccgp --level across-subjects": (partial(na.ccgp, **ACROSS), ANY),
    "decode": (na.decode, CONJUNCTIVE),
    "decode --null free": (partial(na.decode, null="free"), CONJUNCTIVE),
    "decode --test random-effects": (partial(na.decode, test="random-effects"), CONJUNCTIVE),
    "decode --level across-subjects": (partial(na.decode, **ACROSS), SHARED),
    "decode --level across-subjects --test random-effects": (
        partial(na.decode, test="random-effects", **ACROSS),
        SHARED,
    ),
    "shatter": (partial(na.shatter, splits=5), CONJUNCTIVE),
    "contrast --by half": (partial(na.contrast, by="half"), ANY),
    "compare --groups": (partial(compare, kind="groups"), ANY),
    "compare --score": (partial(compare, kind="score"), ANY),
}


def rate(name, scenario, n_data_sets):
    """The share of p ≤ .05 for factor a, with a dagger if most calls came with a warning."""
    test, real_effects = TESTS[name]
    if scenario in real_effects:
        return "–"
    rng, is_family = (
        np.random.default_rng(list(SCENARIOS).index(scenario)),
        scenario == "Family-wise",
    )
    n_regions, rejected, warned = FAMILY if is_family else PER_CALL, [], []
    options = {
        "factors": ["a", "b"],
        "regions": np.arange(n_regions).repeat(N_FEATURES),
        "match_rows": "position",
        "n_jobs": 1,
    }
    while len(rejected) < n_data_sets:
        subjects = list(SCENARIOS[scenario](rng, n_regions * N_FEATURES, other=name != "shatter"))
        with warnings.catch_warnings(action="ignore"):
            result = test(subjects, permutations=PERMUTATIONS, seed=len(rejected), **options)
        rows = result.table if name == "shatter" else result.table.query("factor == 'a'")
        corrected = rows.get("p_fdr", rows["p_fwe"])
        rejected += [(corrected <= 0.05).any()] if is_family else list(rows["p"] <= 0.05)
        warned.append(bool(result.record["warnings"]))
    return f"{100 * np.mean(rejected):.1f}{' †' if np.mean(warned) > 0.5 else ''}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-sets", type=int, default=1000)
    n = parser.parse_args().data_sets
    jobs = (delayed(rate)(name, scenario, n) for name in TESTS for scenario in SCENARIOS)
    cells = iter(Parallel(-1, backend="multiprocessing", batch_size=1)(jobs))
    print("| Test |", " | ".join(SCENARIOS), "|\n|---|" + "---|" * len(SCENARIOS))
    for name in TESTS:
        print(f"| `{name}` |", " | ".join(next(cells) for _ in SCENARIOS), "|", flush=True)


if __name__ == "__main__":
    main()
