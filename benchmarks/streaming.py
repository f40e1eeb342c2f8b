"""`ps` on 96 simulated subjects, read from their stores. They take 4.5 GB of temporary disk.

python benchmarks/streaming.py
"""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import h5py
from measure import describe_machine, process, seconds

import neuroabstract as na


def copy_subject(folder, n_subjects):
    """Time and memory do not depend on the values, so one subject stands in for all."""
    first = next(folder.glob("*.h5"))
    for number in range(2, n_subjects + 1):
        with h5py.File(shutil.copy(first, folder / f"sub-{number:02}_patterns.h5"), "r+") as file:
            file.attrs["subject"] = f"{number:02}"
    return sorted(folder.glob("*.h5"))


def main():
    describe_machine()
    with TemporaryDirectory() as folder:
        study = Path(folder, "study")
        na.simulate(study, subjects=1, short=True)
        stores = copy_subject(na.run_glm(study).folder, 96)
        shutil.rmtree(study / "derivatives/fmriprep")
        reading = seconds(lambda: [len(na.read_patterns(path)) for path in stores], 1)
        print(f"reading the 96 stores: {reading:.1f} s")
        for inputs, words in ((stores[:12], ""), (stores, ""), (stores, "--preset ito2022")):
            time, memory = process("neuroabstract", "ps", *inputs, "--out", study, *words.split())
            print(f"ps {words} on {len(inputs)} subjects: {time:.1f} s, {memory:.2f} GB")


if __name__ == "__main__":
    main()
