"""Timing and peak memory, shared by the benchmarks."""

import os
import platform
import resource
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_info, threadpool_limits

_PEAK = """
import atexit, pathlib, runpy, sys
def report():
    status = pathlib.Path("/proc/self/status").read_text()
    print(status.split("VmHWM:")[1].split()[0], file=sys.stderr)
atexit.register(report)
sys.argv = sys.argv[1:]
run = runpy.run_path if sys.argv[0].endswith(".py") else runpy.run_module
run(sys.argv[0], run_name="__main__")
"""


def describe_machine(simulated=True):
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    cpu = next((line.split(": ")[1] for line in lines if "model name" in line), platform.machine())
    blas = next((p.get("architecture") for p in threadpool_info() if p["user_api"] == "blas"), "?")
    print(
        f"{cpu}, {os.cpu_count()} cores; Python {platform.python_version()}, "
        f"NumPy {np.__version__}, BLAS kernels for {blas}." + " All data are simulated." * simulated
    )


def seconds(function, repeats=7, clock=time.perf_counter):
    """The median time of a call, after one call that is not timed."""
    function()
    times = []
    for _ in range(repeats):
        start = clock()
        function()
        times.append(clock() - start)
    return statistics.median(times)


def cpu_seconds(function, repeats=7):
    """The same in CPU time with one BLAS thread, which other jobs on the machine disturb less."""
    with threadpool_limits(1):
        return seconds(function, repeats, time.process_time)


def gflops(dtype):
    """What one core reaches in a large matrix product."""
    matrix = np.ones((1000, 1000), dtype)
    return 2 / cpu_seconds(lambda: matrix @ matrix)


def children_cpu():
    """A clock of the CPU time, user and system, of the processes that have ended."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


ONE_CORE = {
    "clock": children_cpu,
    "env": os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"},
}


def process(*command, repeats=1, clock=time.perf_counter, **options):
    """The median seconds and the peak GB of a module or script in a new process (Linux only)."""
    times, peaks = [], []
    for _ in range(repeats):
        start = clock()
        done = subprocess.run(
            [sys.executable, "-c", _PEAK, *map(str, command)],
            capture_output=True,
            text=True,
            **options,
        )
        times.append(clock() - start)
        if done.returncode:
            raise RuntimeError(done.stderr)
        peaks.append(int(done.stderr.split()[-1]) * 1024 / 1e9)
    return statistics.median(times), max(peaks)


def command(*words, source=None, one_core=True):
    """The seconds and peak GB of a command, perhaps as another copy of the source runs it.

    On one core the seconds are CPU time, and otherwise those on the clock.
    """
    options = dict(ONE_CORE) if one_core else {"env": os.environ}
    if source:
        options["env"] = options["env"] | {"PYTHONPATH": str(source), "PYTHONSAFEPATH": "1"}
    return process("neuroabstract", *words, "--n-jobs", 1 if one_core else -1, **options)
