"""The false-positive rate and the power of comparisons, as the Markdown tables of the manual.

A simulated subject has 2 × 4 cells in four runs, 80 features and noise of SD 1. Each region of a
call is a data set of its own. A cell gives the percentage of p ≤ .05 among the data sets that were
tested, and in brackets the percentage that were, if some were refused.

The family-wise rows correct over 20 regions with 199 permutations. Their data sets are drawn from
10,000 simulated subjects a side.

    python benchmarks/comparisons.py [--data-sets 1000] [--only WORD]
"""

import argparse
import itertools
import warnings
from functools import cache, partial

import numpy as np
import pandas as pd

import neuroabstract as na
from neuroabstract.inference.linear import Model
from neuroabstract.inference.ratio import Ratios
from neuroabstract.inference.second_level import SecondLevel

SIZES, PER_CALL, FAMILY = (6, 14, 40), 250, 20
DESIGN = pd.DataFrame(itertools.product(range(4), range(2), range(4)), columns=["run", "a", "b"])
DAYS = pd.concat([DESIGN.assign(day=1), DESIGN.assign(day=2, run=DESIGN["run"] + 4)])
COMMON = {"factors": ["a", "b"], "permutations": 0, "n_jobs": 1}


def session(rng, gain=0.6, truth=0.5, noise=1.0, features=80, spread=0.0, one=1.0):
    """(observations, data sets, features). `spread` is the SD of the log gain between people.

    The gain of the first context is `one` times that of the others.
    """

    def draw(n):
        return rng.standard_normal((n, PER_CALL, features), np.float32)

    code = truth**0.5 * draw(2).repeat(4, axis=0) + (1 - truth) ** 0.5 * draw(8)
    code[::4] *= one
    gains = gain * np.exp(spread * rng.standard_normal((PER_CALL, 1), np.float32))
    return np.tile(gains * code, (4, 1, 1)) + noise * draw(32)


def flat(sessions):
    regions = np.arange(PER_CALL).repeat(sessions[0].shape[-1])
    return {"patterns": [s.reshape(len(s), -1) for s in sessions], "regions": regions}


def by_day(first, second, rng, n, measure="ps_cv"):
    subjects = [np.vstack([session(rng, **first), session(rng, **second)]) for _ in range(n)]
    return na.contrast(conditions=DAYS, by="day", measure=measure, **flat(subjects), **COMMON)


def between(first, second, rng, n):
    """Here the data sets are moments in time, since one call contrasts one pair of regions."""
    subjects = [np.dstack([session(rng, **first), session(rng, **second)]) for _ in range(n)]
    subjects = [na.Patterns(s.swapaxes(1, 2), DESIGN, times=np.arange(PER_CALL)) for s in subjects]
    regions = np.repeat(["x", "y"], [first["features"], second["features"]])
    return na.contrast(subjects, between=["x", "y"], regions=regions, measure="ps_cv", **COMMON)


def of_people(rng, people, kinds, **options):
    result = na.parallelism(conditions=DESIGN, **flat([session(rng, **k) for k in kinds]), **COMMON)
    people = pd.DataFrame(people).assign(subject=result.record["subjects"])
    return na.compare(result, people, permutations=0, **options)


def groups(kinds, rng, n):
    """With n subjects in each group."""
    group = np.arange(len(kinds)).repeat(n)
    return of_people(rng, {"x": group}, [kinds[g] for g in group], groups="x", measure="ps_cv")


def score(rng, n, key="gain", ends=(0.35, 0.9), **others):
    x = np.geomspace(*ends, n).tolist()
    return of_people(rng, {"x": x}, [others | {key: g} for g in x], score="x", measure="ps_cv")


def change(rng, n):
    """Only in the second group does one context fade on the second day."""
    days = [np.vstack([session(rng), session(rng, one=x)]) for x in [1.0] * n + [0.4] * n]
    result = na.contrast(conditions=DAYS, by="day", measure="ps_cv", **flat(days), **COMMON)
    people = pd.DataFrame({"x": np.arange(2).repeat(n), "subject": result.record["subjects"]})
    return na.compare(result, people, groups="x", permutations=0)


def confounded(rng, n, n_groups=2, covariates=("age",), measure="ps"):
    """Parallelism rises with age, and so does the group."""
    group = np.arange(n_groups).repeat(n)
    age = 0.3 * group / (n_groups - 1) + rng.uniform(0.2, 0.5, len(group))
    kinds, people = [{"truth": a} for a in age.tolist()], {"x": group, "age": age}
    return of_people(rng, people, kinds, groups="x", covariates=covariates, measure=measure)


@cache
def population(gain):
    """(3, 10,000): each subject's numerator, denominator and plain PS."""
    rng = np.random.default_rng(round(100 * gain))
    subjects = flat([session(rng, gain) for _ in range(10_000 // PER_CALL)])
    rows = na.parallelism(conditions=DESIGN, **subjects, **COMMON).subjects.query("factor == 'a'")
    return rows[["parallel_signal", "signal", "ps"]].to_numpy().T


def lowest_p(test, rng, n):
    """In the form of a result, with a row for each data set."""
    tests = (SecondLevel(199, int(seed)) for seed in rng.integers(2**32, size=PER_CALL))
    p = [np.fmin.reduce(test(one, rng, n)["p_fwe"]) for one in tests]
    return argparse.Namespace(table=pd.DataFrame({"factor": "a", "p": p}))


def family_of_contrasts(tests, rng, n):
    sides = [rng.choice(population(gain)[:2], (n, FAMILY), axis=1) for gain in (0.35, 0.9)]
    return Ratios(*np.stack(sides, 1)).ask(lambda t, s: t.paired(s[0] - s[1]), tests)


def family_with_covariate(tests, rng, n):
    group = np.arange(2).repeat(n)
    age = 0.3 * group + rng.uniform(0.2, 0.5, 2 * n)
    scores = rng.choice(population(0.9)[2], (2 * n, FAMILY)) + age[:, None]
    return tests.linear(scores, model(group, age))


def model(group, age):
    members = group == np.unique(group)[:, None]
    design = np.column_stack([np.ones(len(age)), age, *members[1:]])
    return Model(design, len(members) - 1, members=members)


def uneven_groups(spreads, tests, rng, n, n_regions=FAMILY):
    """Normal scores. The first group has n subjects, and each other three times as many."""
    group = np.arange(len(spreads)).repeat([n] + [3 * n] * (len(spreads) - 1))
    age, noise = rng.normal(size=len(group)), rng.normal(size=(len(group), n_regions))
    return tests.linear(age[:, None] + np.array(spreads)[group, None] * noise, model(group, age))


def uncorrected(test, rng, n):
    p = [test(SecondLevel(0, 0), rng, n, 10)["p"] for _ in range(PER_CALL // 10)]
    return argparse.Namespace(table=pd.DataFrame({"factor": "a", "p": np.ravel(p)}))


GAIN, NOISE = ({"gain": 0.35}, {"gain": 0.9}), ({"noise": 1.0}, {"noise": 2.0})
WEAK, FAINT = ({"gain": 0.18}, {"gain": 0.9}), ({"gain": 0.12}, {"gain": 0.9})
UNEVEN = tuple(side | {"spread": 0.3} for side in GAIN)
ONE, FADED = ({"one": 0.4}, {}), ({"one": 0.1, "truth": 0.9}, {"truth": 0.9})
SHAPE = {"truth": 0.35}, {"truth": 0.65}


def unequal(first, second):
    return first | {"features": 30}, second | {"features": 130}


ROWS = {
    "`contrast --by`, plain PS | Gain 0.35 and 0.9": partial(by_day, *GAIN, measure="ps"),
    "`contrast --by` | Gain 0.35 and 0.9": partial(by_day, *GAIN),
    "`contrast --by` | The same, and it varies between people": partial(by_day, *UNEVEN),
    "`contrast --by` | Noise 1 and 2": partial(by_day, *NOISE),
    "`contrast --by` | Gain 0.18 and 0.9": partial(by_day, *WEAK),
    "`contrast --by` | Gain 0.12 and 0.9": partial(by_day, *FAINT),
    "`contrast --between` | 30 and 130 features, gain 0.35 and 0.9": partial(
        between, *unequal(*GAIN)
    ),
    "`contrast --between` | 30 and 130 features, noise 2 and 1": partial(
        between, *unequal(*NOISE[::-1])
    ),
    "`contrast --between` | 30 and 130 features, gain 0.9 and 0.18": partial(
        between, *unequal(*WEAK[::-1])
    ),
    "`compare --groups` | Gain 0.35 and 0.9": partial(groups, GAIN),
    "`compare --groups` | Noise 1 and 2": partial(groups, NOISE),
    "`compare --groups` | Gain 0.18 and 0.9": partial(groups, WEAK),
    "`compare --groups`, three | Gain 0.35, 0.6 and 0.9": partial(groups, (*GAIN, {})),
    "`compare --score` | The score is the gain": score,
    "`compare --covariates` | Age explains the groups": partial(confounded, measure="ps_cv"),
    "`compare --covariates`, plain PS | Age explains the groups": confounded,
    "`compare --covariates`, plain PS | Age explains three groups": partial(confounded, n_groups=3),
    "`contrast --by` | **Power**: parallelism 0.35 and 0.65": partial(by_day, *SHAPE),
    "`contrast --between` | **Power**, with 30 and 130 features": partial(
        between, *unequal(*SHAPE)
    ),
    "`compare --groups` | **Power**": partial(groups, SHAPE),
    "`contrast --by`, family-wise | Gain 0.35 and 0.9": partial(lowest_p, family_of_contrasts),
    "`compare --covariates`, plain PS, family-wise | Age explains the groups": partial(
        lowest_p, family_with_covariate
    ),
    "`contrast --by` | One context at 0.4 of its gain": partial(by_day, *ONE),
    "`contrast --by` | One context at 0.1, parallelism 0.9": partial(by_day, *FADED),
    "`contrast --between` | 30 and 130 features, one context at 0.4": partial(
        between, *unequal(*ONE)
    ),
    "`compare --groups` | One context at 0.4 of its gain": partial(groups, ONE),
    "`compare --score` | The score is one context's gain, parallelism 0.9": partial(
        score, key="one", ends=(0.2, 1.5), truth=0.9
    ),
    "`compare --groups` of a contrast | One context falls to 0.4 in one group": change,
} | {
    f"`compare --covariates`{words} | Uneven groups, SD {' and '.join(map(str, spreads))}": partial(
        kind, partial(uneven_groups, spreads)
    )
    for spreads in ((4, 1), (1, 4), (4, 1, 1))
    for words, kind in (("", uncorrected), (", family-wise", lowest_p))
}


def rate(analyse, rng, n, n_data_sets):
    """Draws until that many were tested, or four times as many were drawn."""
    p = pd.Series(dtype=float)
    while p.count() < n_data_sets and len(p) < 4 * n_data_sets:
        with warnings.catch_warnings(action="ignore"):
            p = pd.concat([p, analyse(rng, n).table.query("factor == 'a'")["p"]])
    tested = f" ({100 * p.notna().mean():.0f})" if p.notna().mean() < 0.995 else ""
    return f"{100 * (p.dropna() <= 0.05).mean():.1f}{tested}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-sets", type=int, default=1000)
    parser.add_argument("--only", default="", help="Run the rows that have this word.")
    options = parser.parse_args()
    print("| Test | What differs |", " | ".join(f"{n} subjects" for n in SIZES), "|")
    print("|---" * (2 + len(SIZES)) + "|")
    for number, (name, analyse) in enumerate(ROWS.items()):
        if options.only in name:
            rng = np.random.default_rng(number)
            cells = [rate(analyse, rng, n, options.data_sets) for n in SIZES]
            print(f"| {name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
