"""A whole-cortex searchlight of one simulated subject with 1,000 shuffles, against 360 parcels.

python benchmarks/searchlight.py
"""

import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from measure import describe_machine, process, seconds

import neuroabstract as na

if __name__ == "__main__":
    describe_machine()
    with TemporaryDirectory() as folder:
        study = Path(folder, "study")
        na.simulate(study, subjects=1, short=True)
        (patterns,) = na.read_patterns(na.run_glm(study).folder)
        parcel = seconds(partial(na.parallelism, patterns, regions="glasser")) / 360
        start = time.perf_counter()
        na.parallelism(patterns, regions="searchlight")
        centre = (time.perf_counter() - start) / 59_412
        whole, memory = process("neuroabstract", "ps", study, "--region-set", "searchlight")
    print(f"na.parallelism: {parcel * 1e3:.2f} ms a parcel, {centre * 1e3:.2f} ms a centre")
    print(f"  a centre costs {centre / parcel:.2f} of a parcel, finding its neighbours included")
    print(f"ps, with its tables, maps and pictures: {whole:.1f} s, {memory:.2f} GB")
