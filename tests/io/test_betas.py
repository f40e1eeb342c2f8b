"""Betas as labs have them: SPM's folders, a table of files, and folders of 3-D images."""

import shutil
import warnings
from pathlib import Path

import h5py
import literal
import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from bids_study import read_json, read_tsv, write_gifti, write_nifti, write_tsv
from literal import factorial
from scipy.io import savemat

import neuroabstract as na

CONDITIONS = factorial(2, 3, runs=2)
SHAPE = (2, 4, 5)
WORDS = "--factors", "a,b", "--permutations", "0"
SPLIT = "--split", "trial_type=a{a}_b{b}"


@pytest.fixture
def values(cli, rng):
    write_tsv(CONDITIONS, "conditions.tsv")
    return rng.normal(size=(2, 12, 40)).astype(np.float32)


def assert_scores(values):
    expected = [literal.ps(own, CONDITIONS, factor, "ab") for own in values for factor in "ab"]
    np.testing.assert_allclose(read_tsv("ps/ps_subjects.tsv")["ps"], expected, atol=1e-6)


def write_volume(path, values, description=""):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    image = nib.Nifti1Image(values.reshape(SHAPE, order="F"), np.diag([2.0, 2, 2, 1]))
    image.header["descrip"] = description
    nib.save(image, path)


def save_old(path, names, design, files):
    betas = np.array([[(file,) for file in files]], dtype=[("fname", object)])
    model = {"xX": {"name": np.array([names], dtype=object), "X": design}, "swd": "C:\\gone"}
    savemat(path, {"SPM": model | {"xBF": {"name": "hrf"}} | ({"Vbeta": betas} if files else {})})


def save_73(path, names, design, files):
    with h5py.File(path, "w", userblock_size=512) as file:
        for key, texts, shape in (("xX/name", names, (-1, 1)), ("Vbeta/fname", files, (-1, 1))):
            cells = [np.array([[ord(c)] for c in text], np.uint16) for text in texts]
            stored = [
                file.create_dataset(f"#refs#/{key[0]}{i}", data=c) for i, c in enumerate(cells)
            ]
            file[f"SPM/{key}"] = np.array([s.ref for s in stored], h5py.ref_dtype).reshape(shape)
        file["SPM/xX/X"] = design.T


def write_spm(folder, values, save=save_old):
    """With a time derivative, a modulator, an empty condition, an interaction and motion."""
    columns = {}
    for run, rows in CONDITIONS.groupby("run"):
        start = f"Sn({run + 1}) "
        for row, (a, b, _) in zip(rows.index, rows.to_numpy(), strict=True):
            columns[f"{start}a{a}_b{b}*bf(1)"] = values[row]
            for other in ("*bf(2)", "xrt^1*bf(1)", "xrt^1*bf(2)", "xrt^2*bf(1)"):
                columns[f"{start}a{a}_b{b}{other}"] = None
        for other in ("a9_b9*bf(1)", "a0_b0*bf(1)xa0_b1*bf(1)", "R1", "R2"):
            columns[start + other] = None
    columns |= {"Sn(1) constant": None, "Sn(2) constant": None}
    files = [f"beta_{i + 1:04}.nii" for i in range(len(columns))]
    for i, (name, own) in enumerate(columns.items()):
        if own is not None:
            write_volume(Path(folder, files[i]), own, f"spm_spm:beta ({i + 1:04}) - {name}")
    design = np.ones((5, 1)) * ["a9" not in name for name in columns]
    save(Path(folder, "SPM.mat"), list(columns), design, files)
    return list(columns), design


@pytest.mark.parametrize("save", [save_old, save_73])
@pytest.mark.parametrize("given", [["first"], ["first/s2/glm", "first/s1/glm/SPM.mat"]])
def test_spm(cli, values, save, given):
    for number, own in enumerate(values, start=1):
        write_spm(f"first/s{number}/glm", own, save)
    assert cli("ps", *given, *WORDS, *SPLIT).err == ""
    assert_scores(values)
    record = read_json("ps/ps.json")
    assert record["subjects"] == ["s1", "s2"] and record["repeats"] == "runs"
    assert record["left_out"][0]["names"] == ["Sn(1) a9_b9*bf(1)", "Sn(2) a9_b9*bf(1)"]


@pytest.mark.parametrize("save", [save_old, save_73])
def test_no_spelling_of_its_name_loses_a_condition_of_spm(cli, values, save):
    spelled = {"\nup": "up", "down\r\n": "down", "\ufeffGrün": "Grün", "two\nlines": "two lines"}
    spelled |= {"a*bf(x) (5$)": "a*bf(x) (5$)", "NA": "NA"}
    names = [f"Sn(1) {name}{end}*bf(1)" for name in spelled for end in ("", "x\nrt^1")]
    files = [f"beta_{i:04}.nii" for i in range(12)]
    for i, (file, name) in enumerate(zip(files, names, strict=True)):
        write_volume(file, values[0, i], f"spm_spm:beta ({i:04}) - {name}".encode())
    save("SPM.mat", names, np.ones((5, 12)), files)
    (found,) = na.read_patterns("SPM.mat")
    assert found.conditions["trial_type"].tolist() == list(spelled.values())
    np.testing.assert_array_equal(found.data, values[0, ::2])


@pytest.mark.parametrize("is_73", [False, True])
def test_spms_own_list_tells_a_modulator_from_a_condition_that_looks_like_one(cli, values, is_73):
    names = [f"Sn(1) {name}*bf(1)" for name in ("go", "goxrt^1", "gox10^2")]
    for i in range(3):
        write_volume(f"{i}.nii", values[0, i])
    files, design = ["0.nii", "1.nii", "2.nii"], np.ones((5, 3))
    if is_73:
        save_73("SPM.mat", names, design, files)
        with h5py.File("SPM.mat", "r+") as file:
            file["#refs#/P/name"] = np.array([[ord("r")], [ord("t")]], np.uint16)
            file["SPM/Sess/U/P"] = np.array([[file["#refs#/P"].ref]], h5py.ref_dtype)
    else:
        inputs = np.array([({"name": "rt"},), ({"name": "none"},)], [("P", object)])
        model = {"xX": {"name": np.array(names, object), "X": design}, "Sess": {"U": inputs}}
        betas = np.array([(file,) for file in files], [("fname", object)])
        savemat("SPM.mat", {"SPM": model | {"Vbeta": betas}})
    assert na.read_patterns("SPM.mat")[0].conditions["trial_type"].tolist() == ["go", "gox10^2"]


@pytest.mark.parametrize("form", ["image", "array", "counts", "relative"])
def test_zeros_for_an_empty_regressor_are_no_measurement_but_silence_is(values, rng, form):
    data, table = values[0], CONDITIONS
    lost = (table["a"] + table["b"] == 0).to_numpy()
    if form != "relative":  # There the first cell was subtracted from all, in both runs.
        lost = lost & (table["run"] == 0).to_numpy()
    data = np.where(lost[:, None], 0, rng.poisson(2, data.shape) if form == "counts" else data)
    given = data, table
    if form == "image":
        given = (na.from_nilearn(nib.Nifti1Image(data.T.reshape(*SHAPE, 12), np.eye(4)), table),)
    with warnings.catch_warnings(record=True, action="always") as said:
        result = na.parallelism(*given, factors=["a", "b"], permutations=0, n_jobs=1)
    is_left_out = form in ("image", "array")
    assert any("Left out 1 observation" in str(line.message) for line in said) == is_left_out
    kept = ~(lost & is_left_out)
    expected = [literal.ps(data[kept], table[kept], factor, "ab") for factor in "ab"]
    np.testing.assert_allclose(result.table["ps"], expected, atol=1e-6)


def test_wildcards_are_expanded_where_the_shell_did_not(cli, values, blank_pictures):
    Path("my [2] study").mkdir()
    for number, own in enumerate(values, start=1):
        np.save(f"my [2] study/sub-0{number}.npy", own)
    cli("ps", "my [2] study/sub-*.npy", "--conditions", "cond*.tsv", *WORDS)
    assert_scores(values)
    assert len(na.read_patterns(Path("my*/sub-0[12].npy"), CONDITIONS)) == 2
    assert "s*.npy does not exist" in cli.fails("ps", "s*.npy", "--conditions", "c*.tsv", *WORDS)
    assert "Name one" in cli.fails("ps", "my*/*.npy", "--conditions", "ps/*.tsv", *WORDS)
    np.save("my [2] study/sub-0[12].npy", values[0])
    assert len(na.read_patterns("my [2] study/sub-0[12].npy", CONDITIONS)) == 1


def test_subjects_models_are_found_at_any_depth_and_a_missing_one_is_named(cli, values):
    write_spm("first/sub-01", values[0])
    write_spm("first/sub-02/ses-1/stats/model", values[1])
    Path("first/group").mkdir()
    save_old("first/group/SPM.mat", ["mean"], np.ones((5, 1)), ["beta_0001.nii"])
    Path("first/sub-03").mkdir()
    assert "no patterns were found for sub-03" in cli("ps", "first", *WORDS, *SPLIT).err
    assert_scores(values)
    write_volume("first/sub-01/beta_0002.nii", values[0, 0])
    error = cli.fails("ps", "first/sub-01", "--conditions", "conditions.tsv", *WORDS)
    assert "Leave out --conditions, so that SPM.mat" in error


@pytest.mark.parametrize("given", ["first", "first/s1/SPM.mat"])
def test_check_takes_spms_models(cli, values, given):
    write_spm("first/s1", values[0])
    found = cli("check", given, "--factors", "a,b", "--split", "trial_type=a{a}_b{b}").out
    assert "1 subject, 6 cells" in found and "partitions: 2 in 1 subject" in found


def test_two_models_of_a_subject_do_not_count_as_subjects_in_silence(cli, values):
    for number, folder in enumerate(["s1/full", "s1/short", "s2/full"]):
        write_spm(f"first/{folder}", values[0] + number)
    assert "--subject-names" in cli.fails("ps", "first", *WORDS, *SPLIT)
    cli("ps", "first", *WORDS, *SPLIT, "--subject-names", "x,y,z")
    assert read_json("ps/ps.json")["subjects"] == [*"xyz"]


def test_glmsingles_folders_give_their_fullest_model(cli, values):
    others = ["DESIGNINFO", "TYPEA_ONOFF", "TYPEB_FITHRF", "TYPEC_FITHRF_GLMDENOISE"]
    for number, own in enumerate(values, start=1):
        (folder := Path(f"single/sub-0{number}")).mkdir(parents=True)
        for name in [*others, "TYPED_FITHRF_GLMDENOISE_RR"]:
            betas = own[::-1] if name in others else own
            savemat(folder / f"{name}.mat", {"modelmd": betas.T.reshape(*SHAPE, 12)})
    assert cli("ps", "single", "--conditions", "conditions.tsv", *WORDS).err == ""
    assert_scores(values)


def test_what_is_wrong_with_an_spm_folder_is_named(cli, values):
    names, design = write_spm("sub-01", values[0])
    assert "--split 'trial_type={a}_{b}'" in cli.fails("ps", "sub-01", *WORDS)
    shutil.copy("sub-01/beta_0001.nii", "sub-01/beta_0006.nii")
    assert "different models" in cli.fails("ps", "sub-01", *WORDS, *SPLIT)
    Path("sub-01/beta_0006.nii").unlink()
    assert "beta_0006.nii is missing" in cli.fails("ps", "sub-01", *WORDS, *SPLIT)
    save_old("sub-01/SPM.mat", names, design, [])
    assert "not been estimated" in cli.fails("ps", "sub-01", *WORDS, *SPLIT)
    save_old("sub-01/SPM.mat", ["mean"], np.ones((5, 1)), ["beta_0001.nii"])
    assert "first-level" in cli.fails("ps", "sub-01", *WORDS, *SPLIT)


def a_file_each(subject, own):
    files = [f"{subject}/cope{row + 1}.nii.gz" for row in range(12)]
    for file, pattern in zip(files, own, strict=True):
        write_volume(Path("study", file), pattern)
    return CONDITIONS.assign(file=files)


def one_file(subject, own):
    write_nifti(f"study/{subject}.nii", own[::-1], SHAPE)
    return CONDITIONS.assign(file=f"{subject}.nii", index=range(11, -1, -1))


def as_afni_picks(subject, own):
    write_nifti(f"study/{subject}.nii", own, SHAPE)
    return CONDITIONS.assign(file=[f"{subject}.nii[{n}]" for n in range(12)])


def as_spm_picks(subject, own):
    write_nifti(f"study/{subject}.nii", own, SHAPE)
    return CONDITIONS.assign(file=[f"{subject}.nii,{n}" for n in range(1, 13)])


def hemispheres(subject, own):
    write_gifti(f"study/{subject}_hemi-L.func.gii", own[:, :20])
    write_gifti(f"study/{subject}_hemi-R.func.gii", own[:, 20:])
    files = (f"{subject}_hemi-{side}.func.gii" for side in "LR")
    return pd.concat(CONDITIONS.assign(file=file, index=range(12)) for file in files)


@pytest.mark.parametrize("write", [a_file_each, one_file, as_afni_picks, as_spm_picks, hemispheres])
def test_a_table_of_files(cli, values, write):
    Path("study").mkdir()
    tables = [write(f"p{n}", own).assign(subject=n) for n, own in enumerate(values)]
    write_tsv(pd.concat(tables).sample(frac=1, random_state=0), "study/files.tsv")
    assert cli("ps", "study/files.tsv", *WORDS).err == ""
    assert_scores(values)


def test_zeros_outside_one_runs_mask_are_not_averaged_in(cli, values):
    values[0, CONDITIONS["run"] == 1, :9] = 0
    files = [f"run{run}.feat/stats/cope{a}{b}.nii" for a, b, run in CONDITIONS.to_numpy()]
    for file, pattern in zip(files, values[0], strict=True):
        write_volume(file, pattern)
    write_tsv(CONDITIONS.assign(file=files), "files.tsv")
    assert cli("ps", "files.tsv", *WORDS).err == ""
    assert_scores(values[:1, :, 9:])


def test_a_table_of_files_may_have_numbers_but_not_mostly_numbers(cli, values, rng):
    table = a_file_each(".", values[0]).assign(subject=1)
    write_tsv(table.join(pd.DataFrame(rng.random((12, 3)), columns=[*"xyz"])), "study/files.tsv")
    cli("ps", "study/files.tsv", *WORDS)
    assert_scores(values[:1])
    write_tsv(table.join(pd.DataFrame(values[1]).add_prefix("v")), "study/files.tsv")
    assert "is mostly numbers" in cli.fails("ps", "study/files.tsv", *WORDS)
    cli("ps", "study/files.tsv", *WORDS, "--features", "v*")
    assert_scores(values[1:])


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [
        ("file", "gone.nii", "line 5: study/gone.nii does not exist"),
        ("file", None, "line 5: There is no file"),
        ("file", "other.nii", "does not match"),
        ("index", 12, "holds 12 maps"),
        ("index", None, "`index` column"),
        ("index", 11, "listed on line 2 too"),
        ("index", -1, "from 0"),
    ],
)
def test_a_wrong_row_of_a_table_of_files_is_named(cli, values, column, cell, message):
    Path("study").mkdir()
    table = one_file("p", values[0]).astype(object)
    nib.Nifti1Image(np.ones((3, 3, 3, 12)), np.diag([3.0, 3, 3, 1])).to_filename("study/other.nii")
    table.loc[3, column] = cell
    write_tsv(table, "study/files.tsv")
    assert message in cli.fails("ps", "study/files.tsv", *WORDS)


@pytest.mark.parametrize("pattern", ["sub-*", ".", "sub-*/beta*"])
def test_a_folder_of_images_is_a_subject(cli, values, pattern):
    for number, own in enumerate(values, start=1):
        write_volume(f"sub-0{number}/mask.nii", own[0])
        for row, image in enumerate(own, start=1):
            write_volume(f"sub-0{number}/beta_{row}.nii", image)
    given = ["."] if pattern == "." else sorted(Path().glob(pattern))
    assert cli("ps", *given, "--conditions", "conditions.tsv", *WORDS).err == ""
    assert_scores(values)
    Path("sub-02/beta_3.nii").unlink()
    error = cli.fails("ps", "sub-01", "sub-02", "--conditions", "conditions.tsv", *WORDS)
    assert "sub-02 has 11 images" in error
    for stray in ("mean", "beta_13"):
        write_volume(path := Path(f"sub-02/{stray}.nii"), values[0, 0])
        error = cli.fails("ps", "sub-01", "sub-02", "--conditions", "conditions.tsv", *WORDS)
        assert f"sub-02: Some images are unlike the others ({stray})" in error
        assert len(na.read_patterns(["sub-01", "sub-02"], CONDITIONS, match_rows="position")) == 2
        path.unlink()


def test_paths_that_were_sorted_as_text_are_refused(cli, values):
    paths = [f"beta_{row}.nii" for row in range(1, 13)]
    for path, image in zip(paths, values[0], strict=True):
        write_volume(path, image)
    na.parallelism(na.from_nilearn(paths, CONDITIONS), factors=["a", "b"], permutations=0)
    with pytest.raises(na.InputError, match=r"beta_12\.nii comes before beta_2\.nii"):
        na.from_nilearn(sorted(paths), CONDITIONS)


def test_named_images_are_joined_by_name_or_checked_against_the_table(cli, values):
    table = CONDITIONS.assign(a=CONDITIONS["a"].map({0: "left", 1: "right"}))
    names = [f"p/{a}_{b}_run{run}.nii" for a, b, run in table.to_numpy()]
    for name, image in zip(names, values[0], strict=True):
        write_volume(name, image)
    with pytest.raises(na.InputError, match="is named"):
        na.parallelism("p", table, factors=["a", "b"])
    with pytest.raises(na.InputError, match=r"none is named 'x\.nii'"):
        na.parallelism("p", table.assign(image=["x.nii", *names[1:]]), factors=["a", "b"])
    write_tsv(table.assign(image=names), "conditions.tsv")
    patterns = na.from_nilearn(sorted(names), "conditions.tsv")
    assert patterns.conditions["image"].tolist() == sorted(names)
    with pytest.raises(na.InputError, match="is named"):
        na.from_nilearn(sorted(names), table)
    cli("ps", "p", "--conditions", "conditions.tsv", *WORDS)
    assert_scores(values[:1])
