"""Atlases, masks and tables of names as labs and other tools write them."""

import literal
import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from bids_study import read_tsv, write_tsv
from literal import factorial
from nibabel.affines import from_matvec
from nilearn.image import resample_to_img
from sklearn.utils import Bunch

import neuroabstract as na
from neuroabstract.regions.names import key_names

CONDITIONS = factorial(2, 3)
SHAPE = 8, 5, 4
AFFINE = np.diag([2.0, 2, 2, 1])
KEYS = np.broadcast_to(np.repeat([0, 1, 2, 7], 2)[:, None, None], SHAPE)
NAMES = {1: "V1", 2: "Area 4", 7: "NA"}


def image(values, affine=AFFINE):
    return nib.Nifti1Image(np.asarray(values, np.float32), affine)


def analyse(patterns, regions, **options):
    return na.parallelism(patterns, factors=["a", "b"], regions=regions, permutations=0, **options)


def ps_of_a(patterns, regions, **options):
    table = analyse(patterns, regions, **options).table
    return table.query("factor == 'a'").set_index("region")["ps"].to_dict()


def expected(volume, masks):
    found = {name: literal.ps(volume[m].T, CONDITIONS, "a", "ab") for name, m in masks.items()}
    return pytest.approx(found, abs=1e-6)


@pytest.fixture
def betas(rng, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    volume = rng.normal(size=(*SHAPE, 6))
    return volume, na.from_nilearn(image(volume), CONDITIONS)


@pytest.mark.parametrize("steps", [(1, 1, 1), (-0.7, 1.3, 0.9), (3.1, 3.1, -3.1)])
def test_an_atlas_on_another_grid_is_read_as_nilearn_resamples_it(betas, rng, steps):
    volume, patterns = betas
    affine = from_matvec(np.diag(steps), np.array([7.1, 4.1, 3.1]) - 15 * np.array(steps))
    atlas = image(rng.integers(4, size=(30, 30, 30)), affine)
    keys = resample_to_img(atlas, image(volume), interpolation="nearest").get_fdata()
    result = analyse(patterns, atlas, min_coverage=0)
    found = result.table.query("factor == 'a'").set_index("region")["ps"].to_dict()
    assert found == expected(volume, {str(key): keys == key for key in (1, 2, 3)})
    assert result.record["region_set"]["methods"].startswith("Each voxel took the atlas label")


def test_a_region_that_the_field_of_view_cuts_has_no_score(betas):
    keys = np.ones((40, 10, 8))
    keys[12:] = 2
    with pytest.warns(na.AnalysisWarning, match=r"No score in 1 region \(2\)"):
        found = ps_of_a(betas[1], image(keys, from_matvec(np.eye(3), [-0.25] * 3)))
    assert np.isfinite(found["1"]) and np.isnan(found["2"])


@pytest.mark.parametrize(
    "text",
    [
        "0 0.0 0.0 0.0 0\n1 0.5 0.3 0.6 V1\n2 0.6 0.1 0.8 Area 4\n7 1 1 1 NA\n",
        "#No. Label Name: R G B A\n\n0  Unknown 0 0 0 0\n7\tNA 1 2 3 0\n1 V1 9 9 9 0\n"
        "2 Area 4 5 5 5 0 # motor\n",
        '# ITK-SnAP\n0 0 0 0 0 0 0 "Clear Label"\n1 255 0 0 1 1 1 "V1"\n2 0 9 0 1 1 1 "Area 4"\n'
        '7 0 0 9 1 1 1 "NA"\n',
        "1 V1 2001\n2 Area 4 2002\n7 NA 2101\n",
        "1,V1\n2,Area 4\n7,NA\n",
        '"1","V1"\n"2","Area 4"\n"7","NA"\n',
        "1.000e+00,V1\n2.000e+00,Area 4\n7E+00,NA\n",
        "V1\n1 255 0 0 255\nArea 4\n2 0 9 0 255\nNA\n7 0 0 9 255\n",
        "Our atlas\n1\tV1\n2\tArea 4\n7\tNA\n",
        "index\tname\tcolor\n1\tV1\t#ff0000\n2\tArea 4\t#00ff00\n7\tNA\tn/a\n",
        "Our atlas\n\nName;ID\nNA;7,0\nV1;1,0\nArea 4;2,0\n",
        ",index,name\n0,1,V1\n1,2,Area 4\n2,7,NA\n",
    ],
)
def test_tables_of_names(betas, tmp_path, text):
    (tmp_path / "names.txt").write_text(text)
    masks = {name: key == KEYS for key, name in NAMES.items()}
    assert ps_of_a(betas[1], image(KEYS), region_names="names.txt") == expected(betas[0], masks)


def test_an_atlas_or_a_mask_saved_with_a_scale_factor_keeps_its_keys(betas):
    for name, values in (("atlas.nii", KEYS), ("mask.nii", np.minimum(KEYS, 3) - 1)):
        scaled = image(values)
        scaled.set_data_dtype(np.uint8)
        scaled.to_filename(name)
        assert (nib.load(name).get_fdata() % 1).any()
    assert nib.load("mask.nii").get_fdata()[KEYS == 1].min() > 0
    masks = {str(key): key == KEYS for key in NAMES}
    assert ps_of_a(betas[1], "atlas.nii") == expected(betas[0], masks)
    assert ps_of_a(betas[1], "all", mask="mask.nii") == expected(betas[0], {"all": KEYS > 1})


def test_a_picture_of_an_atlas_is_refused(betas):
    colours = np.ones(KEYS.shape, [(name, "u1") for name in "RGB"])
    nib.Nifti1Image(colours, np.eye(4)).to_filename("rgb.nii")
    with pytest.raises(na.InputError, match="holds colours"):
        analyse(betas[1], "rgb.nii")


def test_numbers_that_are_part_of_names_stay(tmp_path):
    (tmp_path / "names.txt").write_text("1\tleft 4\n2\tright 4\n")
    assert key_names(tmp_path / "names.txt") == {1: "left 4", 2: "right 4"}


def test_names_that_do_not_fit_the_atlas(betas, tmp_path):
    keys = image(np.minimum(KEYS, 3))
    (tmp_path / "bare.txt").write_text("V1\nV2\nV3\n")
    (tmp_path / "twice.txt").write_text("1 V1\n1 V2\n")
    for names, message in [
        ("bare.txt", "bare.txt: .*a key and a name"),
        ("twice.txt", "twice.txt: Key 1 is both V1 and V2"),
        ({0: "V1", 1: "V2", 2: "V3"}, "seems to count from 0"),
        ({11: "V1"}, "names no key"),
        (["V1", "V2", "V3"], "a bare list of names"),
        ([NAMES, "twice.txt"], "2 tables for 1 label image"),
    ]:
        with pytest.raises(na.InputError, match=message):
            analyse(betas[1], keys, region_names=names)
    with pytest.warns(na.AnalysisWarning, match="no name for 2 keys"):
        assert list(ps_of_a(betas[1], keys, region_names={2: "V2"})) == ["1", "V2", "3"]
    with pytest.raises(na.InputError, match="needs an atlas"):
        analyse(betas[1], None, region_names=NAMES)
    (tmp_path / "atlas.lut").write_text("1 0.5 0.5 0.5 V1\n")
    with pytest.raises(na.InputError, match="holds only names"):
        analyse(betas[1], "atlas.lut")


def test_a_dseg_table_is_found_by_inheritance(betas, tmp_path):
    table = pd.DataFrame({"index": list(NAMES), "name": list(NAMES.values())})
    write_tsv(table, "desc-aseg_dseg.tsv")
    write_tsv(table.assign(name=list("xyz")), "sub-01/anat/desc-other_dseg.tsv")
    image(KEYS).to_filename(atlas := "sub-01/anat/sub-01_desc-aseg_dseg.nii.gz")
    assert list(ps_of_a(betas[1], atlas)) == ["1", "2", "7"]
    (tmp_path / "dataset_description.json").write_text("{}")
    assert list(ps_of_a(betas[1], atlas)) == list(NAMES.values())
    write_tsv(table.assign(name=list("pqr")), "sub-01/anat/sub-01_desc-aseg_dseg.tsv")
    assert list(ps_of_a(betas[1], atlas)) == list("pqr")


def test_what_nilearns_fetchers_return(betas):
    from nilearn.datasets.atlas import Atlas

    volume, patterns = betas
    image(KEYS).to_filename("atlas.nii")
    lut = pd.DataFrame({"index": [0, *NAMES], "name": ["Background", *NAMES.values()]})
    counted, names = image(np.minimum(KEYS, 3)), list(NAMES.values())
    for atlas in (
        Atlas("atlas.nii", "", "deterministic", lut=lut),
        Bunch(maps="atlas.nii", labels=names, indices=["1", "2", "7"]),
        Bunch(maps=counted, labels=["Background", *names]),
        Bunch(maps=counted, labels=np.array(names, dtype="S")),
    ):
        assert ps_of_a(patterns, atlas) == expected(
            volume, {n: k == KEYS for k, n in NAMES.items()}
        )
    with pytest.raises(na.InputError, match="probabilities and not labels"):
        analyse(patterns, Atlas("atlas.nii", "", "probabilistic"))


def test_masks_are_named_after_their_files_and_corrected_together(betas, cli):
    volume, masks = betas[0], {"left.hand": KEYS == 1, "V1": KEYS == 7}
    image(volume).to_filename("sub-1.nii")
    image(masks["left.hand"]).to_filename("left.hand.nii.gz")
    image(255 * masks["V1"]).to_filename("V1.nii")
    assert ps_of_a(betas[1], ["left.hand.nii.gz", "V1.nii"]) == expected(volume, masks)
    assert ps_of_a(betas[1], {n: image(m) for n, m in masks.items()}) == expected(volume, masks)
    record = na.parallelism(betas[1], factors=["a", "b"], regions=masks).record
    assert record["tests"]["a"]["regions_in_family"] == 2
    write_tsv(CONDITIONS, "rows.tsv")
    given = "ps", "sub-1.nii", "--conditions", "rows.tsv", "--factors", "a,b"
    assert "V1.nii twice" in cli.fails(*given, "--region-set", "V1.nii", "--region-set", "./V1.nii")
    assert "V2.nii is neither" in cli.fails(
        *given, "--region-set", "V1.nii", "--region-set", "V2.nii"
    )


def test_atlases_that_share_names_stay_apart(betas):
    image(KEYS * (KEYS < 7)).to_filename("front.nii")
    image((KEYS == 0) + 2 * (KEYS == 7)).to_filename("back.nii")
    masks = {"front_1": KEYS == 1, "front_2": KEYS == 2, "back_1": KEYS == 0, "back_2": KEYS == 7}
    assert ps_of_a(betas[1], ["front.nii", "back.nii"]) == expected(betas[0], masks)
    named = ps_of_a(betas[1], ["front.nii", "back.nii"], region_names=[NAMES, {1: "p", 2: "q"}])
    assert list(named) == ["V1", "Area 4", "p", "q"]


def test_a_mask_narrows_every_region(betas):
    (volume, patterns), inside = betas, np.indices(SHAPE)[1] == 0
    masks = {str(key): inside & (key == KEYS) for key in NAMES}
    assert ps_of_a(patterns, image(KEYS), mask=image(inside)) == expected(volume, masks)
    assert ps_of_a(patterns, None, mask=image(inside)) == expected(volume, {"all": inside})


@pytest.mark.usefixtures("blank_pictures")
def test_each_subject_has_their_own_regions_in_their_own_space(cli, rng):
    own = {}
    for number, (shape, labels) in enumerate([((6, 4, 3), [2]), ((5, 5, 4), [2, 1])], start=1):
        affine = from_matvec(np.eye(3) * (1 + number), [number / 3, 0, 0])
        volume, keys = rng.normal(size=(*shape, 6)), rng.choice([0, *labels], size=shape)
        image(volume, affine).to_filename(f"sub-0{number}_betas.nii")
        image(keys, affine).to_filename(f"sub-0{number}_rois.nii")
        image(number * (keys == 2), affine).to_filename(f"sub-0{number}_FFA.nii")
        own[number] = volume, {str(key): keys == key for key in labels}
    write_tsv(CONDITIONS, "rows.tsv")
    given = "ps", "sub-01_betas.nii", "sub-02_betas.nii", "--conditions", "rows.tsv"
    given += "--factors", "a,b", "--permutations", "0", "--region-set"
    for pattern in "sub-{subject}_rois.nii", "{subject}_rois.nii":
        cli(*given, pattern)
        table = read_tsv("ps/ps_subjects.tsv").query("factor == 'a'").astype({"region": str})
        for number, rows in table.dropna(subset="ps").groupby(table["subject"].astype(int)):
            assert dict(zip(rows["region"], rows["ps"], strict=True)) == expected(*own[number])
        assert table["ps"].notna().sum() == 3
    cli(*given, "sub-{subject}_FFA.nii")
    assert read_tsv("ps/ps.tsv")[["region", "n_subjects"]].to_numpy().tolist() == 2 * [["FFA", 2]]
    assert "Subject 01 has no sub-01_V1.nii" in cli.fails(*given, "sub-{subject}_V1.nii")
    assert "Pooling" in cli.fails(*given, "sub-{subject}_FFA.nii", "--level", "group-mean")
    assert "in their own spaces" in cli(*given, "sub-01_rois.nii").err


def test_an_atlas_must_overlap_the_data(betas):
    volume, patterns = betas
    with pytest.raises(na.InputError, match=r"voxels around 7, 4, 3 mm\) do not overlap"):
        analyse(patterns, image(KEYS, AFFINE + 99 * np.eye(4, k=3)))
    volume[KEYS > 0] = np.nan
    with pytest.raises(na.InputError, match="do not overlap the voxels that hold data"):
        analyse(na.from_nilearn(image(volume), CONDITIONS), image(KEYS))


def test_probabilities_are_not_labels(betas, rng):
    percent = np.rint(100 * np.exp(-((np.indices((16, 16, 16)) - 4.3) ** 2).sum(axis=0) / 30))
    stack = np.stack([KEYS == 1, KEYS == 2], axis=-1)
    for values in rng.random(SHAPE), stack, np.stack([percent, percent[::-1]], axis=-1):
        with pytest.raises(na.InputError, match="A probabilistic atlas"):
            analyse(betas[1], image(values))
    with pytest.raises(na.InputError, match="as percentages do"):
        analyse(betas[1], image(percent))
    with pytest.warns(na.AnalysisWarning, match="2 label maps, and the first was used"):
        assert len(ps_of_a(betas[1], image(np.stack([KEYS, KEYS > 0], axis=-1)))) == 3


def test_an_array_of_labels_is_taken_whole_and_doubted_when_flat(betas):
    volume, patterns = betas
    right = expected(volume, {str(key): key == KEYS for key in NAMES})
    assert ps_of_a(patterns, KEYS) == right
    flat = np.where(KEYS > 0, KEYS.astype(str), "")
    with pytest.warns(na.AnalysisWarning, match="Fortran order"):
        assert ps_of_a(patterns, flat.ravel(order="F")) == right
    with pytest.raises(na.InputError, match="seem to be in C order"):
        analyse(patterns, (np.indices(SHAPE)[1] > 1).ravel())
    with pytest.raises(na.InputError, match="no volumes of that shape"):
        analyse(patterns, KEYS.T)
    with pytest.raises(na.InputError, match="do not say which vertex or voxel"):
        analyse(na.Patterns(volume[0, 0].T, CONDITIONS, features=[*"0127"]), KEYS)


def test_column_numbers_of_a_volume_are_doubted_as_flat_labels_are(betas):
    for regions in ({"V1": np.flatnonzero(KEYS == 1)}, na.Regions.from_labels(KEYS.ravel())):
        with pytest.warns(na.AnalysisWarning, match="column numbers .* Fortran order"):
            analyse(betas[1], regions)


def test_flat_labels_fit_one_layout_also_under_each_subjects_own_mask(betas):
    flipped = np.diag([-2.0, 2, 2, 1]) + 14 * np.eye(4, k=3)
    subjects = [betas[1], na.from_nilearn(image(betas[0], flipped), CONDITIONS)]
    for name in ("01", "02"):
        image(np.ones(SHAPE)).to_filename(f"{name}.nii")
    with pytest.raises(na.InputError, match="fit only one layout"):
        analyse(subjects, KEYS.ravel(order="F"), mask="{subject}.nii")
