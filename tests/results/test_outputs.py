"""What is written: tables, maps, pictures, records, stores and exports."""

import shutil
from pathlib import Path

import h5py
import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from bids_study import SMALL_BRAIN, read_json, read_tsv, write_dlabel
from literal import factorial

import neuroabstract as na

KEYS = np.repeat([0, 1, 2, 3], [4, 10, 12, 14])
TEST = "--null", "within-run", "--region-set", "atlas.dlabel.nii"


@pytest.fixture
def fitted(study, cli):
    for subject in ("01", "02"):
        for run in "12":
            study.run(subject, run).write()
    write_dlabel("atlas.dlabel.nii", KEYS, {1: "x", 2: "y", 3: "z"})
    cli("run-glm", study.root, "--factors", "a,b")
    return study


def test_in_a_study_the_commands_need_no_arguments_and_maps_read_back(fitted, cli, monkeypatch):
    shutil.copy("atlas.dlabel.nii", fitted.root)
    monkeypatch.chdir(fitted.root)
    cli("ps", *TEST)
    out = Path("derivatives/neuroabstract/ps")
    table = read_tsv(out / "ps.tsv")
    assert {"region", "factor", "ps", "p", "p_fwe", "n_features"} <= set(table)
    for column in ("ps", "p", "p_fwe"):
        stem = f"ps_stat-{column.replace('_', '')}_statmap"
        dense, parcels = (nib.load(out / f"{stem}.{kind}.nii") for kind in ("dscalar", "pscalar"))
        assert dense.nifti_header["intent_code"] == 3006
        assert parcels.nifti_header["intent_code"] == 3008
        assert dense.header.get_axis(1) == SMALL_BRAIN
        assert list(dense.header.get_axis(0).name) == ["a", "b"]
        assert list(parcels.header.get_axis(1).name) == ["x", "y", "z"]
        values = table[column].to_numpy().reshape(3, 2).T
        np.testing.assert_allclose(parcels.get_fdata(), values, rtol=1e-6)
        painted = np.where(KEYS > 0, values[:, KEYS - 1], np.nan)
        np.testing.assert_allclose(dense.get_fdata(), painted, rtol=1e-6)
    record = read_json(out / "ps.json")
    assert record["format_version"] == 1 and record["settings"]["seed"] == 0
    assert record["versions"]["neuroabstract"] == na.__version__
    assert sorted([*record["files"], "ps.json"]) == sorted(p.name for p in out.glob("[!.]*"))


def test_a_second_analysis_replaces_the_first_and_nothing_else(fitted, cli):
    cli("ps", fitted.out, *TEST, "--out", "out")
    Path("out/notes.txt").write_text("mine")
    cli("ps", fitted.out, "--permutations", "0", "--out", "out")
    assert not list(Path("out").glob("*stat-pfwe*")) and Path("out/notes.txt").exists()
    assert "\tn/a\tn/a\t" in Path("out/ps.tsv").read_text()


def test_labels_stay_text_in_tables_file_names_and_pictures(tmp_path, rng):
    conditions = factorial(2, 3).set_axis(["../x", "$\\bad{$"], axis=1)
    conditions["../x"] = conditions["../x"].map({0: "=1+1", 1: "-5"})
    options = {"factors": list(conditions), "regions": 2 * ["@SUM(A1)", "$\\a$"], "permutations": 0}
    na.parallelism(rng.normal(size=(6, 4)), conditions, **options).save(tmp_path / "out")
    first = (tmp_path / "out/ps_pairs.tsv").read_text().splitlines()[1].split("\t")
    assert first[:4] == ["'@SUM(A1)", "../x", "-5", "'=1+1"]
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_bars_show_the_tables_values(rng):
    options = {"factors": ["a", "b"], "regions": list("xxyy"), "permutations": 0}
    result = na.parallelism(rng.normal(size=(3, 6, 4)), factorial(2, 3), **options)
    widths = [bar.get_width() for bar in result.plot(factor="b").axes[0].patches]
    np.testing.assert_allclose(widths, result.table["ps"][1::2])


def test_exported_dscalars_hold_the_betas_and_give_the_same_result(fitted, cli):
    cli("export", fitted.out, "--to", "dscalar", "--out", "betas")
    first = nib.load("betas/sub-01_task-toy_patterns.dscalar.nii")
    np.testing.assert_array_equal(first.get_fdata(), na.read_patterns(fitted.out)[0].data)
    cli("ps", fitted.out, *TEST, "--out", "one")
    again = "--conditions", "betas/conditions.tsv", "--factors", "a,b", "--out", "two"
    cli("ps", "betas", *TEST, *again)
    pd.testing.assert_frame_equal(read_tsv("one/ps.tsv"), read_tsv("two/ps.tsv"))


def test_the_exported_table_holds_region_means(fitted, cli):
    cli("export", fitted.out, "--region-set", "atlas.dlabel.nii", "--out", "table")
    table = read_tsv("table/activations.tsv")
    assert list(table) == ["subject", "run", "a", "b", "x", "y", "z"]
    betas = np.vstack([patterns.data for patterns in na.read_patterns(fitted.out)])
    np.testing.assert_allclose(table["y"], betas[:, KEYS == 2].mean(axis=1), atol=1e-5)


def test_a_store_of_format_1_opens_whole(tmp_path):
    """The store is written here from the description in docs/files.md. Never change this test."""
    path, text = tmp_path / "sub-07_task-t_patterns.h5", h5py.string_dtype()
    with h5py.File(path, "w") as file:
        file.attrs.update(format="neuroabstract-patterns", format_version=1, subject="07")
        file.attrs["factors"] = ["a", "b"]
        file["betas"] = np.arange(6, dtype=np.float32).reshape(2, 3)
        file.create_dataset("columns", data=["run", "a", "b"], dtype=text)
        file.create_dataset("observations", data=[["1", "NA", "x"], ["2", "", "y"]], dtype=text)
        brain = file.create_group("brain", track_order=True)
        brain.attrs.update(shape=(2, 2, 2), affine=np.eye(4))
        for name, indices, n_vertices in [("THALAMUS_LEFT", [5], 0), ("CORTEX_LEFT", [3, 1], 9)]:
            brain[name] = np.array(indices, np.int32)
            brain[name].attrs["n_vertices"] = n_vertices
        file["provenance"] = "{}"
    (patterns,) = na.read_patterns(path)
    assert patterns.subject == "07" and patterns.data.tolist() == [[0, 1, 2], [3, 4, 5]]
    assert patterns.conditions.to_numpy().tolist() == [["1", "NA", "x"], ["2", None, "y"]]
    structures = [(s.name, s.indices.tolist()) for s in patterns.features.structures]
    assert structures == [("THALAMUS_LEFT", [5]), ("CORTEX_LEFT", [3, 1])]


def test_a_store_from_a_later_release_is_neither_read_nor_overwritten(fitted):
    path = next(fitted.out.glob("sub-01*.h5"))
    with h5py.File(path, "r+") as file:
        file.attrs["format_version"] = 99
    before = path.read_bytes()
    for attempt in (fitted.fit, lambda: na.parallelism(fitted.out)):
        with pytest.raises(na.InputError, match=r"format version 99.*Upgrade"):
            attempt()
    assert path.read_bytes() == before
