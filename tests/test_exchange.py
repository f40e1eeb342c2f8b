"""Patterns to and from rsatoolbox and nilearn."""

import literal
import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from literal import factorial
from nilearn.image import iter_img
from nilearn.masking import apply_mask
from rsatoolbox.data import Dataset

import neuroabstract as na

CONDITIONS = factorial(2, 3)


def ps_of_a(patterns, regions=None):
    table = na.parallelism(patterns, factors=["a", "b"], regions=regions, permutations=0).table
    return table[::2].set_index("region")["ps"]


@pytest.fixture
def volume(rng):
    return nib.Nifti1Image(rng.normal(size=(3, 4, 5, 6)).astype(np.float32), np.diag([2, 2, 3, 1]))


def test_a_dataset_of_rsatoolbox(rng):
    values = rng.normal(size=(6, 3))
    rows, channels = CONDITIONS.to_dict("list"), {"name": list("xyz")}
    patterns = na.from_rsatoolbox(Dataset(values, {"subj": 7}, rows, channels))
    assert (patterns.subject, patterns.features) == ("7", ("x", "y", "z"))
    assert ps_of_a(patterns)["all"] == pytest.approx(literal.ps(values, CONDITIONS, "a", "ab"))


def test_places_survive_a_round_trip_through_rsatoolbox(volume):
    patterns = na.from_nilearn(volume, CONDITIONS, subject="01")
    back = na.from_rsatoolbox(na.to_rsatoolbox(patterns))
    assert back.features == patterns.features and back.subject == "01"
    np.testing.assert_array_equal(back.data, patterns.data)
    pd.testing.assert_frame_equal(back.conditions, CONDITIONS)


def test_volumes_and_a_label_image_agree_with_nilearns_masking(volume, rng):
    mask = nib.Nifti1Image((rng.random((3, 4, 5)) < 0.5).astype(np.int8), volume.affine)
    expected = literal.ps(apply_mask(volume, mask), CONDITIONS, "a", "ab")
    for given in (volume, list(iter_img(volume))):
        patterns = na.from_nilearn(given, CONDITIONS)
        assert ps_of_a(patterns, mask)["1"] == pytest.approx(expected)
    back = na.to_nilearn(patterns)
    np.testing.assert_array_equal(back.get_fdata(), volume.get_fdata())
    np.testing.assert_array_equal(back.affine, volume.affine)


def test_cifti_becomes_a_surface_image_and_comes_back(data):
    path = data / "cifti/Conte69.MyelinAndCorrThickness.32k_fs_LR.dscalar.nii"
    (patterns,) = na.read_patterns(path, CONDITIONS[:2])
    image, right = na.to_nilearn(patterns), patterns.features.structures[1].indices
    np.testing.assert_array_equal(
        image.data.parts["right"][right].T, patterns.data[:, -len(right) :]
    )
    back = na.from_nilearn(image, CONDITIONS[:2])
    np.testing.assert_array_equal(
        back.data[:, patterns.features.columns_in(back.features)], patterns.data
    )
    with pytest.raises(na.InputError, match="do not say where"):
        na.to_nilearn(na.Patterns(patterns.data, CONDITIONS[:2]))
