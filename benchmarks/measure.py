"""Timing and peak memory, shared by the benchmarks."""

import os
import platform
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_info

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


def describe_machine():
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    cpu = next((line.split(": ")[1] for line in lines if "model name" in line), platform.machine())
    blas = next((p.get("architecture") for p in threadpool_info() if p["user_api"] == "blas"), "?")
    print(
        f"{cpu}, {os.cpu_count()} cores; Python {platform.python_version()}, "
        f"NumPy {np.__version__}, BLAS kernels for {blas}. All data are simulated.\n"
    )


def seconds(function, repeats=7):
    """The median time of a call, after one call that is not timed."""
    function()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def process(*command, repeats=1):
    """The median seconds and the peak GB of a module or script in a new process (Linux only)."""
    times, peaks = [], []
    for _ in range(repeats):
        start = time.perf_counter()
        done = subprocess.run(
            [sys.executable, "-c", _PEAK, *map(str, command)], capture_output=True, text=True
        )
        times.append(time.perf_counter() - start)
        if done.returncode:
            raise RuntimeError(done.stderr)
        peaks.append(int(done.stderr.split()[-1]) * 1024 / 1e9)
    return statistics.median(times), max(peaks)
