"""A map has no value where nothing was analysed."""

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from literal import factorial

import neuroabstract as na
from neuroabstract.regions.builtin import builtin_atlas

CELLS = factorial(2, 2)
OPTIONS = {"permutations": 0, "n_jobs": 1}

pytestmark = pytest.mark.usefixtures("cli", "blank_pictures")


def test_a_network_is_drawn_only_on_its_parcels_that_were_analysed(rng, monkeypatch):
    monkeypatch.setattr("neuroabstract.RegionResult.kinds", ("bars",))
    glasser = builtin_atlas("glasser")
    table = CELLS.join(pd.DataFrame(rng.normal(size=(4, 360)), columns=glasser.names))
    table = table.assign(L_V1=np.nan, subject="01")
    options = OPTIONS | {"factors": ["a", "b"], "features": ["L_*"], "regions": "systems"}
    na.parallelism(table, **options).save("first")
    na.load("first").save("again")
    expected = np.array([n.startswith("L_") and n != "L_V1" for n in glasser.names])[glasser.codes]
    for folder in ("first", "again"):
        values = nib.load(f"{folder}/ps_stat-ps_statmap.dscalar.nii").get_fdata()
        np.testing.assert_array_equal(np.isfinite(values[0]), expected)


@pytest.mark.parametrize("stored", [False, True])
def test_a_region_is_drawn_on_the_voxels_that_anyone_has(rng, monkeypatch, stored):
    monkeypatch.setattr("neuroabstract.RegionResult.kinds", ("bars",))
    data = rng.normal(size=(2, 8, 2, 2, 4))
    data[0, :2], data[1, 0], data[1, 2] = 0, np.nan, 0
    options = {"factors": ["a", "b"], "regions": np.repeat([1, 2], 16).reshape(8, 2, 2)}
    for name, own in zip(files := ["sub-01.nii", "sub-02.nii"], data, strict=True):
        nib.Nifti1Image(own, np.eye(4)).to_filename(name)
        if stored:
            na.read_geometry(name, CELLS, **options).save("geometry")
    given, options = (["geometry"], {}) if stored else ([files, CELLS], options)
    na.parallelism(*given, **options, **OPTIONS).save("out")
    drawn = np.isfinite(nib.load("out/ps_stat-ps_statmap.nii.gz").get_fdata())
    assert drawn[1:].all() and not drawn[0].any()
