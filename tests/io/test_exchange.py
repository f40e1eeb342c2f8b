"""Patterns to and from rsatoolbox and nilearn."""

from dataclasses import replace

import literal
import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from literal import factorial
from nilearn.image import iter_img
from nilearn.masking import apply_mask
from rsatoolbox.data import Dataset
from rsatoolbox.data.ops import merge_datasets
from rsatoolbox.rdm import RDMs, calc_rdm
from scipy.spatial.distance import pdist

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


def test_rsatoolbox_can_work_with_a_dataset_of_volumes(volume):
    dataset = na.to_rsatoolbox(na.from_nilearn(volume, CONDITIONS.assign(cell=range(6))))
    found = calc_rdm(dataset, descriptor="cell").dissimilarities[0]
    np.testing.assert_allclose(found, pdist(dataset.measurements, "sqeuclidean") / 60)
    assert len(dataset.to_df()) == 6
    merged = na.from_rsatoolbox(merge_datasets([dataset, dataset]))
    assert merged.features == na.from_rsatoolbox(dataset).features and len(merged.data) == 12


def test_nilearn_takes_paths_and_simulated_data_stay_so(volume, tmp_path):
    patterns = replace(na.from_nilearn(volume, CONDITIONS), simulated=True)
    na.to_nilearn(patterns).to_filename(path := tmp_path / "x.nii.gz")
    for back in (
        na.from_rsatoolbox(na.to_rsatoolbox(patterns)),
        na.from_nilearn(na.to_nilearn(patterns), CONDITIONS),
        na.from_nilearn(path, CONDITIONS),
        na.from_nilearn([str(path)], CONDITIONS),
        *na.read_patterns(path, CONDITIONS),
    ):
        assert back.simulated
        np.testing.assert_array_equal(back.data, patterns.data)
    assert not na.from_nilearn(
        na.to_nilearn(replace(patterns, simulated=False)), CONDITIONS
    ).simulated


def test_time_goes_through_rsatoolbox_and_not_into_an_image(volume, rng):
    brain = na.from_nilearn(volume, CONDITIONS).features
    patterns = na.Patterns(rng.normal(size=(6, 60, 3)), CONDITIONS, features=brain, times="-1:1")
    back = na.from_rsatoolbox(na.to_rsatoolbox(patterns))
    assert back.times.tolist() == [-1, 0, 1]
    np.testing.assert_array_equal(back.data, patterns.data)
    with pytest.raises(na.InputError, match="no axis for time"):
        na.to_nilearn(patterns)


def test_ps_from_exact_distances_is_ps_from_the_patterns(data):
    folder, options = data / "finger-hand", {"factors": ["finger", "hand"], "permutations": 50}
    subjects = na.read_patterns(folder, folder / "conditions.tsv")
    cells = subjects[0].conditions["finger"] + "_" + subjects[0].conditions["hand"]
    datasets = [
        na.to_rsatoolbox(replace(s, conditions=s.conditions.assign(cell=cells))) for s in subjects
    ]
    expected = na.parallelism(subjects, **options)
    rdms = calc_rdm(datasets, descriptor="cell")
    found = na.parallelism(na.from_rsatoolbox(rdms), split="cell={finger}_{hand}", **options)
    np.testing.assert_allclose(found.subjects["ps"], expected.subjects["ps"], atol=1e-9)
    np.testing.assert_allclose(found.table["p"], expected.table["p"])


def test_cross_validated_distances_give_the_nearest_patterns_and_say_so(data):
    folder, centring = data / "finger-hand", np.eye(10) - 1 / 10
    between_hands = np.kron(np.eye(5), [1, -1])
    for own in na.read_patterns(folder, folder / "conditions.tsv")[:3]:
        cells = own.conditions["finger"] + "_" + own.conditions["hand"]
        dataset = na.to_rsatoolbox(replace(own, conditions=own.conditions.assign(cell=cells)))
        rdms = calc_rdm(dataset, method="crossnobis", descriptor="cell", cv_descriptor="run")
        inner = -between_hands @ centring @ rdms.get_matrices()[0] @ centring @ between_hands.T
        cosines = inner / np.sqrt(np.outer(inner.diagonal(), inner.diagonal()))
        options = {"split": "cell={finger}_{hand}", "factors": ["hand", "finger"]}
        with pytest.warns(na.AnalysisWarning, match="nearest ones were used"):
            found = na.parallelism(na.from_rsatoolbox(rdms), permutations=0, **options)
        assert 0 < cosines[np.triu_indices(5, 1)].mean() - found.table["ps"][0] < 0.05


def rdms_of(distances, measure="crossnobis", **descriptors):
    return RDMs(np.array(distances), measure, {}, descriptors, CONDITIONS.to_dict("list"))


def test_the_rdms_of_a_subject_are_its_regions_and_times(rng):
    values = rng.normal(size=(4, 6, 3))
    distances = [pdist(own, "sqeuclidean") for own in values]
    patterns = na.from_rsatoolbox(rdms_of(distances, roi=[*"xxyy"], time=[5, 0, 0, 5]))
    expected = [literal.ps(own, CONDITIONS, "a", "ab") for own in values[[1, 0, 2, 3]]]
    np.testing.assert_allclose(ps_of_a(patterns), expected, atol=1e-7)
    for given in (patterns, na.read_patterns(patterns)):
        with pytest.raises(na.InputError, match="needs the features"):
            na.parallelism(given, factors=["a", "b"], remove_mean=True)


@pytest.mark.parametrize(
    ("first", "measure", "message"),
    [
        (-5, "crossnobis", "some are negative"),
        (100, "crossnobis", "break Euclidean geometry"),
        (np.nan, "crossnobis", "missing"),
        (1, "correlation", "only squared Euclidean"),
        (1, "euclidean", "once you have squared them"),
    ],
)
def test_distances_that_fix_no_cosine_are_refused(first, measure, message):
    with pytest.raises(na.InputError, match=message):
        na.from_rsatoolbox(rdms_of([[first, *np.ones(14)]], measure))
