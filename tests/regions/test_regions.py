"""Region sets, joined to data on place or name and never on position."""

import literal
import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from bids_study import (
    GLASSER_210P,
    GLASSER_210V,
    LEFT,
    RIGHT,
    write_cifti,
    write_dlabel,
    write_gifti,
    write_nifti,
    write_tsv,
)
from literal import factorial
from nibabel import cifti2

import neuroabstract as na
from neuroabstract.regions.builtin import builtin_atlas

CONDITIONS = factorial(2, 3)


def analyse(patterns, regions, **options):
    options = {"factors": ["a", "b"], "regions": regions, "permutations": 0} | options
    return na.parallelism(patterns, CONDITIONS, **options)


def ps_of_a(patterns, regions, **options):
    return analyse(patterns, regions, **options).table[::2].set_index("region")["ps"]


def expected(data):
    return pytest.approx(literal.ps(data, CONDITIONS, "a", "ab"), abs=1e-6)


@pytest.fixture
def small(tmp_path, rng):
    values = rng.normal(size=(6, 40))
    write_cifti(tmp_path / "small.dscalar.nii", values)
    return tmp_path / "small.dscalar.nii", values


@pytest.fixture(scope="module")
def dense(data, tmp_path_factory):
    """One set of patterns in each standard layout, and as (6, hemisphere, vertex)."""
    folder, rng = tmp_path_factory.mktemp("dense"), np.random.default_rng(1)
    values = rng.normal(size=(6, 2, 32_492))
    whole = nib.load(data / "cifti/ones.dscalar.nii").header.get_axis(1)
    left, right = (
        cifti2.BrainModelAxis.from_surface(np.arange(32_492), 32_492, side)
        for side in ("CortexLeft", "CortexRight")
    )
    layouts = {
        "91282": whole,
        "64984": left + right,
        "59412": whole[:59_412],
        "right-first": whole[29_696:59_412] + whole[:29_696],
        "left": whole[:29_696],
    }
    for name, axis in layouts.items():
        columns = values[:, np.char.endswith(axis.name, "RIGHT").astype(int), axis.vertex]
        write_cifti(folder / f"{name}.dscalar.nii", columns, axis)
    return folder, values


@pytest.mark.filterwarnings("ignore:p cannot reach")
@pytest.mark.parametrize("atlas", ["glasser", GLASSER_210V, GLASSER_210P])
def test_results_by_name_are_the_same_for_every_layout(dense, data, atlas):
    folder, _ = dense
    regions = atlas if atlas == "glasser" else data / "cifti" / atlas
    first, *others = (
        analyse(folder / f"{name}.dscalar.nii", regions, permutations=30).table
        for name in ("91282", "64984", "59412", "right-first")
    )
    assert first["region"].nunique() == 360 and first["ps"].notna().all()
    for table in others:
        pd.testing.assert_frame_equal(table, first)


def test_the_papers_atlas_stores_the_right_cortex_first(dense, data):
    folder, values = dense
    image = nib.load(data / "cifti" / GLASSER_210P)
    names, axis = image.header.get_axis(0).label[0], image.header.get_axis(1)
    found = ps_of_a(folder / "91282.dscalar.nii", data / "cifti" / GLASSER_210P)
    for key, side in ((1, 0), (181, 1)):
        assert names[key][0].startswith("LR"[side])
        vertices = axis.vertex[image.get_fdata()[0] == key]
        assert found[names[key][0]] == expected(values[:, side, vertices])


def test_the_built_in_atlas_is_the_validation_release_whose_pixdim_is_zero(dense, data):
    own = ps_of_a(dense[0] / "91282.dscalar.nii", "glasser")
    theirs = ps_of_a(dense[0] / "91282.dscalar.nii", data / "cifti" / GLASSER_210V)
    np.testing.assert_allclose(theirs[own.index + "_ROI"], own)


def test_networks_and_systems_hold_the_published_numbers_of_parcels():
    def counts(name):
        atlas = builtin_atlas(name)
        return dict(zip(atlas.names, np.bincount(list(atlas.of_name.values())), strict=True))

    assert counts("systems") == {"sensory": 75, "association": 246, "motor": 39}
    assert list(counts("cabnp").values()) == [6, 54, 39, 56, 23, 23, 50, 15, 77, 7, 4, 6]


def test_one_hemisphere_leaves_the_others_parcels_without_a_value(dense):
    with pytest.warns(na.AnalysisWarning, match="No score in 180 regions"):
        found = ps_of_a(dense[0] / "left.dscalar.nii", None)
    assert (found.notna() == found.index.str.startswith("L_")).all()


def test_keys_say_nothing_of_the_hemisphere(small, tmp_path):
    path, values = small
    write_dlabel(tmp_path / "1.dlabel.nii", np.repeat([1, 2], 20), {1: "L_x", 2: "R_x"})
    write_dlabel(
        tmp_path / "2.dlabel.nii", np.repeat([1, 2], 20), {1: "R_x", 2: "L_x"}, RIGHT + LEFT
    )
    for atlas in ("1", "2"):
        found = ps_of_a(path, tmp_path / f"{atlas}.dlabel.nii")
        assert found["L_x"] == expected(values[:, :20]) and found["R_x"] == expected(values[:, 20:])


def test_subcortical_labels_that_the_data_lack_are_listed_and_not_counted(small, tmp_path):
    voxels = cifti2.BrainModelAxis.from_mask(np.ones((2, 2, 1)), "ThalamusLeft", np.eye(4))
    keys, names = np.repeat([0, 1, 360, 379], [10, 10, 20, 4]), {1: "p", 360: "q", 379: "thalamus"}
    write_dlabel(tmp_path / "atlas.dlabel.nii", keys, names, LEFT + RIGHT + voxels)
    with pytest.warns(na.AnalysisWarning):
        result = analyse(small[0], tmp_path / "atlas.dlabel.nii", permutations=100)
    assert result.table["region"].unique().tolist() == ["p", "q", "thalamus"]
    assert result.table["ps"][0] == expected(small[1][:, 10:20])
    assert result.record["tests"]["a"]["regions_in_family"] == 2
    uncovered = {"subject": "small", "regions": ["thalamus"], "reason": "not covered by the data"}
    assert uncovered in result.record["left_out"]


def test_dead_vertices_are_dropped_and_a_parcel_with_few_left_has_no_value(rng):
    values = rng.normal(size=(6, 40))
    values[:, 0], values[2, 1], values[:, 22:] = 0, np.nan, 0
    with pytest.warns(na.AnalysisWarning, match=r"No score in 1 region \(bare\)"):
        table = analyse(values, np.repeat(["patchy", "bare"], 20)).table
    assert table["ps"][0] == expected(values[:, 2:20]) and np.isnan(table["ps"][2])
    assert table["n_features"].tolist() == [18, 18, 2, 2]


def test_gifti_labels_join_on_their_hemisphere(small, tmp_path):
    write_gifti(tmp_path / "atlas.R.label.gii", [np.repeat([0, 7], 10)])
    assert ps_of_a(small[0], tmp_path / "atlas.R.label.gii")["7"] == expected(small[1][:, 30:])


def test_a_label_image_may_be_flipped(tmp_path, rng):
    values, keys = rng.normal(size=(6, 24)), 1 + np.arange(24) // 18
    write_nifti(tmp_path / "betas.nii", values, (4, 3, 2))
    flipped = np.diag([-1.0, 1, 1, 1]) + np.eye(4, k=3) * 3
    write_nifti(tmp_path / "flipped.nii", [keys.reshape(4, 6)[::-1].ravel()], (4, 3, 2), flipped)
    assert ps_of_a(tmp_path / "betas.nii", tmp_path / "flipped.nii")["2"] == expected(
        values[:, 18:]
    )


def test_a_region_table_joins_on_names_if_it_has_them(tmp_path, rng):
    values = pd.DataFrame(rng.normal(size=(6, 4)), columns=list("wxyz"))
    table = pd.DataFrame({"feature": list("zyxw"), "region": ["None", "None", "NA", "NA"]})
    write_tsv(table, tmp_path / "named.tsv")
    write_tsv(table[["region"]], tmp_path / "plain.tsv")
    assert ps_of_a(values, tmp_path / "named.tsv")["None"] == expected(values[["y", "z"]])
    assert ps_of_a(values, tmp_path / "plain.tsv")["None"] == expected(values[["w", "x"]])


def test_parcel_data_join_on_name_in_any_order_and_spelling(rng):
    values = pd.DataFrame(rng.normal(size=(6, 360)), columns=builtin_atlas("glasser").names)
    other = values.sample(frac=1, axis=1, random_state=0)
    other.columns = other.columns.str.replace("-", ".") + "_ROI"
    pd.testing.assert_series_equal(ps_of_a(other, "cabnp"), ps_of_a(values, "cabnp"))


def test_unusable_atlases_are_named_with_the_fix(small, data):
    with pytest.raises(na.InputError, match=r"91282_Grey.*version 1.*-cifti-version-convert"):
        analyse(small[0], data / "cifti/91282_Greyordinates.dscalar.nii")
    with pytest.raises(na.InputError, match=r"small\.dscalar.*different meshes \(20 and 32,492"):
        analyse(small[0], "glasser")
    with pytest.raises(na.InputError, match="holds fractions and not labels"):
        analyse(small[0], data / "cifti/S1200.sulc_MSMAll.32k_fs_LR.dscalar.nii")
    with pytest.raises(na.InputError, match="neither a file nor a built-in"):
        analyse(small[0], "glaser")
