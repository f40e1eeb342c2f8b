"""`ps` on 96 simulated subjects, from their stores and from their geometries, in 9 GB of disk.

Times are CPU seconds on one core, but for one run on all. Given a checkout of another version,
it times that too.

    python benchmarks/streaming.py [--against FOLDER]
"""

import argparse
import shutil
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import h5py
import numpy as np
from measure import command, cpu_seconds, describe_machine, gflops

import neuroabstract as na


def copy_subject(folder, n_subjects):
    """Time and memory do not depend on the values, so one subject, shifted, stands in for all."""
    first = next(folder.glob("*.h5"))
    for number in range(2, n_subjects + 1):
        with h5py.File(shutil.copy(first, folder / f"sub-{number:02}_patterns.h5"), "r+") as file:
            file.attrs["subject"] = f"{number:02}"
            file["betas"][:] += number
    return sorted(folder.glob("*.h5"))


def from_geometries(stores, folder):
    """The command, and the function with all its tables, against the same from the stores."""
    kept = Path(folder, "kept")
    time, memory = command("geometry", *stores, "--out", kept)
    size = sum(path.stat().st_size for path in kept.iterdir()) / 1e9
    print(f"geometry on 96 subjects: {time:.1f} s, {memory:.2f} GB, and {size:.1f} GB of files")
    (slow, _), (quick, memory) = (command("ps", *x, "--out", folder) for x in (stores, [kept]))
    print(f"ps on their geometries: {quick:.1f} s, {memory:.2f} GB, {quick / slow:.2f} of stores'")
    with warnings.catch_warnings(action="ignore", category=na.AnalysisWarning):
        slow, quick = (
            cpu_seconds(lambda given=given: na.parallelism(given, n_jobs=1).tables, 1)
            for given in (stores, kept)
        )
    print(
        f"na.parallelism: {slow:.1f} s from stores, {quick:.1f} s or {quick / slow:.2f} from these"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", metavar="FOLDER")
    other = parser.parse_args().against
    describe_machine()
    with TemporaryDirectory() as folder:
        study = Path(folder, "study")
        na.simulate(study, subjects=1, short=True)
        stores = copy_subject(na.run_glm(study).folder, 96)
        shutil.rmtree(study / "derivatives/fmriprep")
        reading = cpu_seconds(lambda: [len(na.read_patterns(path)) for path in stores], 1)
        print(f"reading the 96 stores: {reading:.1f} s")
        for inputs, words in ((stores[:12], ""), (stores, ""), (stores, "--preset ito2022")):
            time, memory = command("ps", *inputs, "--out", study, *words.split())
            print(f"ps {words} on {len(inputs)} subjects: {time:.1f} s, {memory:.2f} GB")
        time, memory = command("ps", *stores, "--out", study, one_core=False)
        print(f"ps on 96 subjects and all cores: {time:.1f} s, {memory:.2f} GB")
        from_geometries(stores, folder)
        for one_core in (True, False) if other else ():
            time, memory = command("ps", *stores, "--out", folder, source=other, one_core=one_core)
            print(f"{other}, {'one core' if one_core else 'all'}: {time:.1f} s, {memory:.2f} GB")
        products = 96 * 59_412 * 128**2 / 1e9 / gflops(np.float64)
        print(f"the Gram matrices of 96 × 128 patterns at this core's best speed: {products:.1f} s")


if __name__ == "__main__":
    main()
