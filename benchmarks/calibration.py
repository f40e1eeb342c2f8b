"""The false-positive rates on the simulated studies of `tests/realistic.py`, as Markdown tables.

python benchmarks/calibration.py --data-sets 400 claims
python benchmarks/calibration.py --data-sets 1000 others
"""

import argparse
import sys
from functools import partial
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed

import neuroabstract as na

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import realistic

CODE = 0.35
"""The SD of the parallel code in the last row, beside noise of about 1."""


def of_sessions(subjects, **options):
    """Two areas that differ in nothing. Each data set is a moment, as one call has one pair."""
    over_time = []
    for one in subjects:
        data = one.data.reshape(len(one.data), realistic.N_REGIONS, -1).swapaxes(1, 2)
        over_time.append(na.Patterns(data, one.conditions, times=np.arange(data.shape[2])))
    options["regions"] = np.repeat(["x", "y"], realistic.N_FEATURES // 2)
    return na.contrast(over_time, between=["x", "y"], level="pseudo-population", **options)


def beside_codes(measure, names, subjects, **options):
    """With an unrelated code for each of these factors, as there is no value without one."""
    rng, coded = np.random.default_rng(options["seed"]), []
    for one in subjects:
        data = one.data + sum(realistic.each_of(rng, one.conditions[f]) for f in names)
        coded.append(na.Patterns(data, one.conditions))
    return measure(coded, **options)


BLIND = "`angles", "`contrast"
"""What a code for one factor is no effect for."""

POOLED = {"level": "pseudo-population"}
SIZES = {"10": (10, {}), "3": (3, {}), "1": (1, {}), "pooled": (10, POOLED)}

# Each test has its function, its subjects, and whether it finds any code that can be decoded.
TABLES = {
    "claims": {"`ps --null within`, 10": (partial(na.parallelism, null="within"), 10, False)}
    | {
        f"`{name}`, {size}": (partial(measure, **options), n, name == "decode")
        for name, measure in {"ps": na.parallelism, "ccgp": na.ccgp, "decode": na.decode}.items()
        for size, (n, options) in SIZES.items()
    },
    "others": {
        f"`{name}`, {n}": (measure, n, is_decoded)
        for name, (measure, is_decoded) in {
            "dichotomies": (partial(na.dichotomies, splits=35), False),
            "angles": (partial(beside_codes, na.angles, "ab"), True),
            "components": (partial(beside_codes, na.components, "b"), True),
            "ps --numeric": (partial(na.parallelism, numeric="a"), False),
        }.items()
        for n in (8, 3)
    }
    | {"`contrast`, pooled": (of_sessions, 8, False)},
}


def rate(table, name, study, code, n_data_sets):
    """The percentage of p ≤ 0.05 for the first target, which is the factor a."""
    (measure, n_subjects, is_decoded), found = TABLES[table][name], []
    if (is_decoded and study in realistic.DECODABLE) or (code and name.startswith(BLIND)):
        return "–"
    for seed in range(n_data_sets // realistic.N_REGIONS):
        subjects = realistic.sample(study, n_subjects, seed, code)
        try:
            result = realistic.analysed(measure, subjects, seed)
        except na.InputError:
            return "refused"
        is_narrow = result.table.iloc[0].get("scope") == "these contexts"
        if is_narrow and study is realistic.shared_conjunctive_code:
            return "–"  # Its p claims only alignment, and that is there.
        found += list(result.table["p"].to_numpy().reshape(realistic.N_REGIONS, -1)[:, 0])
    return "n/a" if np.isnan(found).all() else f"{100 * np.mean(np.array(found) <= 0.05):.1f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-sets", type=int, default=500)
    parser.add_argument("tables", nargs="*", default=list(TABLES))
    given = parser.parse_args()
    rows = {
        study.__name__.replace("_", " ").capitalize(): (study, 0) for study in realistic.STUDIES
    }
    rows["**Power**"] = realistic.independent_noise, CODE
    for table in given.tables:
        names = TABLES[table]
        each = ((name, *row) for row in rows.values() for name in names)
        jobs = (delayed(rate)(table, *job, given.data_sets) for job in each)
        cells = Parallel(-1, return_as="generator", batch_size=1)(jobs)
        print("\n| Study |", " | ".join(names), "|\n|---|" + "---|" * len(names))
        for row in rows:
            print(f"| {row} |", " | ".join(next(cells) for _ in names), "|", flush=True)


if __name__ == "__main__":
    main()
