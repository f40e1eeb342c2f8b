"""Patterns to and from rsatoolbox and nilearn."""

from dataclasses import replace

import literal
import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from bids_study import read_tsv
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
    folder, options = (
        data / "finger-hand",
        {"factors": ["finger", "hand"], "permutations": 50, "null": "within"},
    )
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


def test_cross_validated_distances_give_what_the_runs_behind_them_do(data):
    folder, options = data / "finger-hand", {"factors": ["finger", "hand"], "permutations": 0}
    subjects = na.read_patterns(folder, folder / "conditions.tsv")
    cells = subjects[0].conditions["finger"] + "_" + subjects[0].conditions["hand"]
    sets = [
        na.to_rsatoolbox(replace(s, conditions=s.conditions.assign(cell=cells))) for s in subjects
    ]
    each = [calc_rdm(own, "crossnobis", "cell", cv_descriptor="run") for own in sets]
    distances = np.vstack([own.dissimilarities for own in each])
    rdms = RDMs(distances, "crossnobis", pattern_descriptors={"cell": sorted(set(cells))})
    given, split = na.from_rsatoolbox(rdms), {"split": "cell={finger}_{hand}"}
    columns = ["ps_cv", "ps_cv_low", "ps_cv_high", "signal"]
    expected = na.parallelism(subjects, **options).table[columns]
    for source in given, na.read_geometry(given, **split, factors=options["factors"]):
        found = na.parallelism(source, **options, **split).table
        np.testing.assert_allclose(found[columns], expected, rtol=1e-6)
        assert found["effective_features"].isna().all()
    alone = na.parallelism(given[0], **options, **split).table
    assert alone["ps_cv"].notna().all() and alone["ps_cv_low"].isna().all()
    with pytest.raises(na.InputError, match="needs single observations"):
        na.ccgp(given, **options, **split)


def test_published_cross_validated_distances(data):
    folder = data / "finger-planning"
    matrices, conditions = np.load(folder / "rdms.npy")[:, :2], read_tsv(folder / "conditions.tsv")
    keys = {"subj": np.arange(44) // 2, "roi": ["S1", "M1"] * 22}
    rdms = RDMs(matrices.reshape(44, 12, 12), "crossnobis", {}, keys, conditions.to_dict("list"))
    options = {"factors": ["finger", "phase"], "select": {"seq": "single"}}
    table = na.parallelism(na.from_rsatoolbox(rdms), **options).table.query("factor == 'finger'")
    np.testing.assert_allclose(table["ps_cv"], [0.682, 0.661], atol=5e-4)
    np.testing.assert_allclose(table["gain_ratio"], [0.42, 0.44], atol=5e-3)
    assert (table["p_aligned_fwe"] <= 0.05).all()


@pytest.mark.parametrize("blank", [None, "none"])
def test_published_correlation_distances_of_a_partly_crossed_design(data, blank):
    folder = data / "it-92-images"
    conditions = read_tsv(folder / "conditions.tsv")
    conditions = conditions.fillna(blank) if blank else conditions
    matrices = np.load(folder / "rdms.npy").reshape(8, 92, 92)
    keys = {"subj": np.arange(8) // 2, "session": [1, 2] * 4}
    rdms = RDMs(matrices, "correlation", {}, keys, conditions.to_dict("list"))
    options = {"factors": ["part", "species"], "permutations": 199}
    result = na.parallelism(na.from_rsatoolbox(rdms), **options)
    np.testing.assert_allclose(result.table["ps"], [0.3365, 0.039], atol=5e-4)
    assert result.table["p"][0] <= 0.05 and "correlation distances" in str(result)


def rdms_of(distances, measure="sqeuclidean", **descriptors):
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
        (-5, "sqeuclidean", "some are negative"),
        (100, "sqeuclidean", "break Euclidean geometry"),
        (np.nan, "crossnobis", "missing"),
        (1, "poisson", "fix no angle"),
        (1, "euclidean", "once you have squared them"),
    ],
)
def test_distances_that_fix_no_cosine_are_refused(first, measure, message):
    with pytest.raises(na.InputError, match=message):
        na.from_rsatoolbox(rdms_of([[first, *np.ones(14)]], measure))
