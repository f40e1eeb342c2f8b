"""Searchlights of 6 mm in a simulated 2 mm volume, with 8 cells × 8 runs, in CPU time on one core.

The whole brain needs 6 GB of temporary disk.

    python benchmarks/volume.py [search] [decoding] [subjects] [surface] [whole]
"""

import itertools
import sys
import time
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import nibabel as nib
import numpy as np
import pandas as pd
from measure import command, cpu_seconds, describe_machine
from nilearn.decoding import SearchLight
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import LeaveOneGroupOut
from sklearn.neighbors import NearestCentroid
from threadpoolctl import threadpool_limits

import neuroabstract as na
from neuroabstract.io import hcp

FACTORS = ["a", "b", "c"]
TRIALS = pd.DataFrame(itertools.product(range(8), *3 * [range(2)]), columns=["run", *FACTORS])
SPHERES, AFFINE = "searchlight:6mm", np.diag([2.0, 2, 2, 1])
PEERS = {"nearest-mean": NearestCentroid(), "ridge": RidgeClassifier()}
RNG = np.random.default_rng(0)


def brain(n_voxels):
    """An ellipsoid of about so many voxels."""
    radii = np.array([34, 43, 32.7]) * (n_voxels / 200_000) ** (1 / 3)
    places = np.indices(2 * radii.astype(int) + 1).transpose(1, 2, 3, 0) - radii.astype(int)
    return ((places / radii) ** 2).sum(axis=-1) <= 1


def betas(mask):
    values = np.zeros((*mask.shape, len(TRIALS)), np.float32)
    values[mask] = RNG.standard_normal((mask.sum(), len(TRIALS)), np.float32)
    return nib.Nifti1Image(values, AFFINE)


def timed(function, *arguments, **options):
    start = time.process_time()
    return function(*arguments, **options), time.process_time() - start


def decoding():
    """nilearn gets every 200th centre. Its time for a single one is set-up, and is taken off."""
    mask = brain(60_000)
    image, some = betas(mask), np.zeros(mask.shape, np.uint8)
    some.flat[np.flatnonzero(mask)[::200]] = 1
    one = some * (some.cumsum().reshape(some.shape) == 1)

    def theirs(peer, centres):
        masks = (nib.Nifti1Image(m.astype(np.uint8), AFFINE) for m in (mask, centres))
        search = SearchLight(*masks, radius=6, estimator=peer, cv=LeaveOneGroupOut(), n_jobs=1)
        return search.fit(image, TRIALS["a"], TRIALS["run"]).scores_

    def ours(image, classifier):
        options = {"regions": SPHERES, "classifier": classifier, "permutations": 0, "n_jobs": 1}
        return na.decode(na.from_nilearn(image, TRIALS), factors=["a"], **options).table

    for name, peer in PEERS.items():
        ours(betas(brain(200)), name), theirs(peer, one)  # They import, and may compile.
        table, own = timed(ours, image, name)
        set_up, (scores, sample) = timed(theirs, peer, one)[1], timed(theirs, peer, some)
        found = table.set_index(["x", "y", "z"])["accuracy"]
        np.testing.assert_allclose(found[list(map(tuple, 2 * np.argwhere(some)))], scores[some > 0])
        own, other = own / mask.sum(), (sample - set_up) / (some.sum() - 1)
        print(
            f"decode, {name}: {own * 1e6:.0f} µs a centre; nilearn: {other * 1e6:,.0f} µs, "
            f"{other / own:.0f} times longer"
        )


def surface():
    """The same design and number of centres, with 123 features around each."""
    cortex, mask = hcp.cortex(), brain(len(hcp.cortex()))
    sheets = RNG.standard_normal((6, len(TRIALS), len(cortex)), np.float32)
    studies = {
        "searchlight:123": [na.Patterns(sheet, TRIALS, features=cortex) for sheet in sheets],
        SPHERES: [na.from_nilearn(betas(mask), TRIALS) for _ in range(6)],
    }
    na.parallelism(sheets[0], TRIALS, factors=FACTORS, regions=np.arange(len(cortex)) // 100)
    for regions, study in studies.items():
        result, seconds = timed(na.parallelism, study, factors=FACTORS, regions=regions, n_jobs=1)
        each = seconds / (6 * result.table["region"].nunique())
        print(f"na.parallelism, {regions}: {each * 1e6:.0f} µs a centre and subject")


def by_running_sums(values, mask):
    """The plain and the cross-validated Gram matrix of each sphere, as their upper triangles."""
    runs, (a, b) = values.astype(float).reshape(8, 8, -1), np.triu_indices(8)
    total = runs.sum(axis=0)
    plain = total[a] * total[b]
    crossed = plain - np.einsum("rav,rbv->abv", runs, runs)[a, b]
    box = np.zeros((*np.add(mask.shape, [6, 6, 7]), 72))
    x, y, z = np.argwhere(mask).T + 3
    box[x, y, z + 1] = np.vstack([plain / 64, crossed / 56]).T
    np.cumsum(box, axis=2, out=box)
    found = np.zeros((len(x), 72))
    for dx, dy in itertools.product(range(-3, 4), repeat=2):
        if (left := 9 - dx**2 - dy**2) >= 0:
            reach = int(left**0.5)
            found += box[x + dx, y + dy, z + reach + 1] - box[x + dx, y + dy, z - reach]
    return found


def search():
    """The tested search of 20 subjects, against making only their Gram matrices."""
    mask = brain(20_000)
    study = [na.from_nilearn(betas(mask), TRIALS) for _ in range(20)]
    na.parallelism(na.from_nilearn(betas(brain(200)), TRIALS), factors=FACTORS, regions=SPHERES)
    values = RNG.standard_normal((len(TRIALS), mask.sum()), np.float32)
    centre = np.argwhere(mask)[mask.sum() // 2]
    means = values[:, np.linalg.norm(np.argwhere(mask) - centre, axis=1) <= 3].reshape(8, 8, -1)
    gram = (means.mean(axis=0) @ means.mean(axis=0).T)[np.triu_indices(8)]
    np.testing.assert_allclose(by_running_sums(values, mask)[mask.sum() // 2, :36], gram, atol=1e-4)
    other = 20 * cpu_seconds(lambda: by_running_sums(values, mask))
    _, own = timed(na.parallelism, study, factors=FACTORS, regions=SPHERES, n_jobs=1)
    print(
        f"20 subjects × {mask.sum():,} centres: {own:.1f} s; running sums: {other:.1f} s; "
        f"{own / other:.1f} times as long"
    )


def ps(n_voxels, n_subjects):
    """The whole command, with its tables, maps and pictures."""
    with TemporaryDirectory() as scratch:
        mask, trials = brain(n_voxels), Path(scratch, "trials.tsv")
        TRIALS.to_csv(trials, sep="\t", index=False)
        files = [Path(scratch, f"sub-{number:02}.nii") for number in range(n_subjects)]
        for path in files:
            betas(mask).to_filename(path)
        given = "--conditions", trials, "--factors", ",".join(FACTORS), "--region-set", SPHERES
        seconds, peak = command("ps", *files, *given, "--out", Path(scratch, "ps"))
    print(f"ps, {mask.sum():,} centres, {n_subjects} subjects: {seconds:.0f} s, {peak:.2f} GB")


def subjects():
    for n in 4, 8, 40:
        ps(20_000, n)


def whole():
    ps(200_000, 4)


if __name__ == "__main__":
    describe_machine()
    parts = {part.__name__: part for part in (search, decoding, subjects, surface, whole)}
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        for name in sys.argv[1:] or parts:
            parts[name]()
