"""False findings in real brains: the conditions of `mdtb-cerebellum`, dealt to designs at random.

No factor then means anything. It gives the percentage of designs in which any of 32 parcels is
significant after correction. The data are in the folder that NEUROABSTRACT_DATA names.

    python benchmarks/sham.py
"""

import itertools
import os
import warnings
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd

import neuroabstract as na

DATA = Path(os.environ["NEUROABSTRACT_DATA"], "mdtb-cerebellum")
SHAPES, N_DESIGNS = [(2, 4), (2, 6), (4, 2), (3, 5), (5, 5)], 100


def parcels_of(image):
    atlas, brain = nib.load(next(DATA.glob("*_dseg.nii"))), image.header.get_axis(1)
    places = nib.affines.apply_affine(np.linalg.solve(atlas.affine, brain.affine), brain.voxel)
    return [label or None for label in np.asarray(atlas.dataobj)[*places.round().astype(int).T]]


def main():
    images = list(map(nib.load, sorted(DATA.glob("sub-*"))))
    data, rng = np.array([image.get_fdata() for image in images]), np.random.default_rng(0)
    given = pd.read_csv(DATA / "info-CondHalf.tsv", sep="\t").rename(columns={"half": "run"})
    options = {"factors": ["a", "b"], "regions": na.Regions.from_labels(parcels_of(images[0]))}
    print("| Levels × contexts | Abstract | Aligned | `--null within` |\n|---|---|---|---|")
    for shape in SHAPES:
        cells, found = pd.DataFrame(itertools.product(*map(range, shape)), columns=["a", "b"]), []
        for seed in range(N_DESIGNS):
            cells["cond_name"] = rng.choice(given["cond_name"].unique(), len(cells), replace=False)
            rows = given[["run", "cond_name"]].reset_index().merge(cells)
            sham, conditions = data[:, rows["index"]], rows[["run", "a", "b"]]
            geometry = na.read_geometry(sham, conditions, **options, n_jobs=1)
            default, within = (
                na.parallelism(geometry, null=null, seed=seed, n_jobs=1).table[::2]
                for null in (None, "within")
            )
            columns = default["p_fwe"], default["p_aligned_fwe"], within["p_fwe"]
            found.append([(p <= 0.05).any() for p in columns])
        rates = " | ".join(f"{rate:.1f}" for rate in 100 * np.mean(found, axis=0))
        print(f"| {shape[0]} × {shape[1]} | {rates} |", flush=True)


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore", category=na.AnalysisWarning):
        main()
