"""How long a user waits, on the clock and with all cores, in units of importing three libraries.

It needs the real data `mdtb-cerebellum`, in the folder that NEUROABSTRACT_DATA names.

    python benchmarks/waiting.py
"""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from measure import describe_machine, seconds

DATA = Path(os.environ["NEUROABSTRACT_DATA"], "mdtb-cerebellum")
JOB = [
    *("ps", DATA, "--conditions", DATA / "info-CondHalf.tsv", "--lookup", DATA / "demand.tsv"),
    *("--run-column", "half", "--factors", "demand,task_name"),
    *("--region-set", "searchlight:6mm", "--correction", "tfce"),
]


def python(*words, **variables):
    command = [sys.executable, *map(str, words)]
    subprocess.run(command, check=True, capture_output=True, env=os.environ | variables)


def main():
    describe_machine(simulated=False)
    unit = seconds(lambda: python("-c", "import numpy, pandas, matplotlib.pyplot"))
    print(f"The unit: {unit:.2f} s")
    with TemporaryDirectory() as scratch:
        ours, out, widths = (
            ("-m", "neuroabstract"),
            ("--out", Path(scratch, "ps")),
            iter(range(60, 80)),
        )
        calls = {
            "ps --help, the first time": lambda: python(
                *ours, "ps", "--help", COLUMNS=str(next(widths))
            ),
            "ps --help": lambda: python(*ours, "ps", "--help"),
            "the job": lambda: python(*ours, *JOB, *out),
            "the job with an empty kernel cache": lambda: python(
                *ours, *JOB, *out, NUMBA_CACHE_DIR=mkdtemp(dir=scratch)
            ),
            "its report": lambda: python(*ours, "report", scratch),
        }
        for name, call in calls.items():
            time = seconds(call, 3)
            print(f"{name}: {time:.2f} s, {time / unit:.1f} units")


if __name__ == "__main__":
    main()
