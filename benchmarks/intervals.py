"""How well `ps_cv` recovers planted values, and how often its 95% interval covers them.

Each cell of the Markdown table is 2,000 simulated studies of a 3 × 4 design with two runs and 100
features. One subject's interval is for that subject's own noise-free value.

    python benchmarks/intervals.py
"""

import itertools

import numpy as np
import pandas as pd

import neuroabstract as na

N_STUDIES, N_FEATURES, NOISES = 2_000, 100, (1, 2, 3, 4)
DESIGN = pd.DataFrame(itertools.product(range(2), range(3), range(4)), columns=["run", "a", "b"])
REGIONS = np.arange(N_STUDIES).repeat(N_FEATURES)


def planted(truth, rng):
    parallel = rng.standard_normal((3, len(REGIONS)), np.float32)[DESIGN["a"]]
    rest = rng.standard_normal((12, len(REGIONS)), np.float32)[DESIGN["a"] * 4 + DESIGN["b"]]
    return truth**0.5 * parallel + (1 - truth) ** 0.5 * rest


def scores(subjects):
    result = na.parallelism(subjects, DESIGN, factors=["a", "b"], regions=REGIONS, permutations=0)
    return result.table[::2]


def main():
    rng = np.random.default_rng(0)
    print("| Subjects | Planted |", " | ".join(f"Noise SD {noise}" for noise in NOISES), "|")
    print("|---" * (2 + len(NOISES)) + "|")
    for n_subjects, truth in itertools.product((1, 8), (0, 0.5, 1)):
        signals, cells = [planted(truth, rng) for _ in range(n_subjects)], []
        target = scores(signals)["ps_cv"] if n_subjects == 1 else truth
        for noise in NOISES:
            rows = scores([s + noise * rng.standard_normal(s.shape, np.float32) for s in signals])
            covered = ((rows["ps_cv_low"] <= target) & (target <= rows["ps_cv_high"])).sum()
            n = rows["ps_cv"].count()
            share = f" ({n / N_STUDIES:.0%})" if n < 0.99 * N_STUDIES else ""
            cells.append(f"{rows['ps_cv'].median():.2f}, {covered / max(n, 1):.1%}{share}")
        print(f"| {n_subjects} | {truth} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
