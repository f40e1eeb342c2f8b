"""A whole-cortex searchlight of one simulated subject with 1,000 shuffles, against 360 parcels.

python benchmarks/searchlight.py
"""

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
        parcels = seconds(partial(na.parallelism, patterns, regions="glasser"))
        time, memory = process("neuroabstract", "ps", study, "--region-set", "searchlight")
    print(f"360 parcels, the Python call alone: {parcels / 360 * 1e3:.2f} ms each")
    print(f"searchlight, the whole command: {time:.1f} s, {memory:.2f} GB")
    each = time / 59_412
    print(f"  {each * 1e3:.2f} ms a centre, {each / (parcels / 360):.2f} of a parcel's")
