"""How often a conjunctive code that subjects share misleads the default test without a warning.

Each cell of the Markdown table is 1,000 simulated studies of 6 subjects, two runs, 10 features and
noise of SD 1, with 99 shuffles. It gives the percentage with p ≤ .05, and then the percentage that
had such a p and were named in the warning. Each region of a call is a study of its own.

    python benchmarks/shared_codes.py
"""

import itertools

import numpy as np
import pandas as pd

from neuroabstract.analysis.loop import analyse
from neuroabstract.analysis.measure import measure_named
from neuroabstract.analysis.sources import with_source

N_SUBJECTS, N_FEATURES, PER_CALL, N_CALLS = 6, 10, 250, 4
REGIONS = np.arange(PER_CALL).repeat(N_FEATURES)

# The SD of a parallel code, of each subject's own conjunctive one, and of a shared conjunctive one.
CODES = {
    "Shared conjunctive": (0, 0, 1),
    "Own conjunctive": (0, 1, 0),
    "Weak parallel": (0.3, 0, 0),
    "Parallel and own conjunctive": (0.5, 1, 0),
    "Parallel and shared conjunctive": (1, 0, 1),
}
TESTS = [("ps", 3, 4), ("ps", 2, 4), ("ps", 3, 2), ("ps", 5, 2), ("ccgp", 3, 4)]


def outcomes(name, n_levels, n_contexts, code, rng):
    cells = itertools.product(range(2), range(n_levels), range(n_contexts))
    design = pd.DataFrame(cells, columns=["run", "a", "b"])
    cell = design["a"] * n_contexts + design["b"]

    def draw(rows):
        return rng.standard_normal((max(rows) + 1, len(REGIONS)))[rows]

    common = code[0] * draw(design["a"]) + code[2] * draw(cell)
    subjects = [common + code[1] * draw(cell) + draw(design.index) for _ in range(N_SUBJECTS)]
    measure, chosen = measure_named(name), {"factors": ["a", "b"], "regions": REGIONS}
    options = measure.options(subjects, design, **chosen, permutations=99, n_jobs=1)
    analysis = with_source(options, lambda source: analyse(measure, source, options, None))
    test, warned = analysis.test, []
    for study in np.flatnonzero(test["p"][0] <= 0.05):
        asked = np.zeros_like(test["p_shared"])
        asked[0, study] = test["p_shared"][0, study]
        warned.append(analysis.plan.group.could_be_shared(asked).any())
    return len(warned) / PER_CALL, sum(warned) / PER_CALL


def main():
    rng = np.random.default_rng(0)
    print("| Test | Levels × contexts |", " | ".join(CODES), "|")
    print("|---" * (2 + len(CODES)) + "|")
    for name, *shape in TESTS:
        rates = [
            100 * np.mean([outcomes(name, *shape, code, rng) for _ in range(N_CALLS)], axis=0)
            for code in CODES.values()
        ]
        cells = " | ".join(f"{found:.1f}, {warned:.1f}" for found, warned in rates)
        print(f"| `{name}` | {shape[0]} × {shape[1]} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
