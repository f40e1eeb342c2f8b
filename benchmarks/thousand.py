"""The group's step of the pipeline: `ps` on the geometries of 1,000 subjects × 360 parcels.

They have 8 cells × 4 runs and 20 features a parcel. Times are CPU seconds on one core.

    python benchmarks/thousand.py
"""

import itertools
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from measure import command, describe_machine

import neuroabstract as na

FACTORS = ["a", "b", "c"]
TRIALS = pd.DataFrame(itertools.product(range(4), *3 * [range(2)]), columns=["run", *FACTORS])
REGIONS = np.arange(360).repeat(20)

if __name__ == "__main__":
    describe_machine()
    rng, files = np.random.default_rng(0), []
    with TemporaryDirectory() as scratch:
        for first in range(0, 1000, 50):
            some = {str(first + n): rng.standard_normal((32, len(REGIONS))) for n in range(50)}
            files += na.read_geometry(some, TRIALS, factors=FACTORS, regions=REGIONS).save(scratch)
        for n in (10, 250, 1000):
            seconds, peak = command("ps", *files[:n], "--out", Path(scratch, "ps"))
            print(f"{n:,} subjects: {seconds:.0f} s, {peak:.2f} GB")
