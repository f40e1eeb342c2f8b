"""What the releases stored still opens, and their commands still give their scores."""

import shutil
import zipfile
from pathlib import Path

import h5py
import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from bids_study import read_json, read_tsv

import neuroabstract as na
from release import FIRST_FILES, SECOND_FILES, run
from release.commands import COMMANDS

STORES = [name for name, command in COMMANDS.items() if command.startswith("run-glm")]
RESULTS = [name for name in COMMANDS if not name.startswith((*STORES, "export", "check"))]

# These say when and from which files a run was made, or are prose.
NOT_REPRODUCED = {"created", "versions", "fingerprint", "files", "folders", "summary", "warnings"}

SHUFFLES = 40

# CHANGELOG.md says why their values are new. Their files and columns are all still there.
REDEFINED = "check", "codes", "power", "decode-ridge", "second-population"


@pytest.fixture(scope="module")
def frozen(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    for files in (FIRST_FILES, SECOND_FILES):
        with zipfile.ZipFile(files) as archive:
            archive.extractall(folder)
    return folder


def assert_has_columns(now, before, tolerance=1e-5):
    options = {"check_dtype": False, "rtol": tolerance, "atol": tolerance}
    pd.testing.assert_frame_equal(now[list(before)], before, **options)


def assert_as_with_another_seed(now, before, tolerance):
    """Scores are the same, and p-values differ by no more than their shuffles' sampling error."""
    drawn = before.filter(regex="(^|_)p(_fwe)?$")
    for column in drawn:
        p = (now[column] + before[column]) / 2
        error = np.sqrt(2 * p * (1 - p) / SHUFFLES)
        assert not (abs(now[column] - before[column]) > 4 * error + tolerance).any(), column
        assert now[column].isna().equals(before[column].isna())
    assert_has_columns(now, before.drop(columns=list(drawn)), tolerance)


def assert_has_entries(now, before, place="record"):
    """Every key is still there, with its value unless that is a sentence."""
    if isinstance(before, dict):
        assert set(before) <= set(now), place
        for key in before.keys() - NOT_REPRODUCED:
            assert_has_entries(now[key], before[key], f"{place}/{key}")
    elif isinstance(before, list):
        assert len(now) == len(before), place
        for number, pair in enumerate(zip(now, before, strict=True)):
            assert_has_entries(*pair, f"{place}/{number}")
    elif isinstance(before, float):
        assert now == pytest.approx(before, rel=1e-3, abs=1e-6), place
    elif not (isinstance(before, str) and " " in before):
        assert now == before, place


def assert_same_image(now, before):
    np.testing.assert_allclose(now.get_fdata(), before.get_fdata(), rtol=1e-5, atol=1e-5)
    if isinstance(before, nib.Cifti2Image):
        assert now.header.get_axis(1) == before.header.get_axis(1)
        assert list(now.header.get_axis(0).name) == list(before.header.get_axis(0).name)
    else:
        np.testing.assert_array_equal(now.affine, before.affine)


def assert_same_patterns(now, before):
    """`before` is read with h5py alone, as docs/files.md describes a store."""
    (patterns,) = na.read_patterns(now)
    with h5py.File(before) as file:
        assert patterns.subject == file.attrs["subject"]
        np.testing.assert_allclose(patterns.data, file["betas"], atol=1e-5)
        cells = patterns.conditions[list(file["columns"].asstr())].fillna("")
        assert cells.to_numpy().tolist() == file["observations"].asstr()[()].tolist()
        places = [(s.name, s.indices.tolist()) for s in patterns.features.structures]
        assert places == [(name, indices[()].tolist()) for name, indices in file["brain"].items()]


@pytest.mark.parametrize("name", STORES)
def test_a_store_opens_whole(name, frozen):
    paths = sorted((frozen / name).glob("*.h5"))
    assert len(na.read_patterns(frozen / name)) == len(paths) > 1
    for path in paths:
        assert_same_patterns(path, path)


@pytest.mark.parametrize("name", RESULTS)
def test_a_result_opens_whole_and_prints(name, frozen):
    result = na.load(frozen / name)
    tables = {path.stem: read_tsv(path) for path in (frozen / name).glob("*.tsv")}
    assert set(tables) <= set(result.tables)
    for key, table in tables.items():
        assert set(table) <= set(result.tables[key]) and len(table) == len(result.tables[key])
        numbers = table.select_dtypes(float).dropna(axis=1, how="all")
        assert_has_columns(result.tables[key], numbers, tolerance=1e-9)
    (record,) = map(read_json, (frozen / name).glob("*.json"))
    assert_has_entries(result.record, record)
    assert str(result).count("\n") > 0


@pytest.mark.parametrize("name", RESULTS)
def test_a_result_is_drawn(name, frozen):
    assert any(axes.has_data() for axes in na.load(frozen / name).plot().axes)


@pytest.mark.usefixtures("blank_pictures")
def test_all_folders_are_reported(frozen, tmp_path):
    page = na.write_report(shutil.copytree(frozen, tmp_path / "all")).read_text(encoding="utf-8")
    assert [name for name in STORES + RESULTS if f"{name}/" not in page] == []


@pytest.mark.usefixtures("blank_pictures")
@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_gives_what_it_gave(name, frozen, tmp_path, monkeypatch):
    """Its inputs are the release's files, so this also analyses old stores and old results."""
    monkeypatch.chdir(frozen)
    run(upgraded(COMMANDS[name]), out := tmp_path / name)
    for before in Path(name).iterdir():
        now = out / before.name
        if name in REDEFINED:
            assert now.exists() and (
                before.suffix != ".tsv" or set(stored_table(before)) <= set(read_tsv(now))
            )
            continue
        # Axes of equal variance turn with the rounding, and a null's bins follow the draws.
        if before.name.endswith(("gdln_embedding.tsv", "_null.tsv")):
            assert set(stored_table(before)) <= set(read_tsv(now))
        elif before.suffix == ".tsv":
            # Training in single precision magnifies the rounding, which differs between processors.
            tolerance = 1e-2 if name.startswith(("ann", "gdln")) else 1e-5
            assert_as_with_another_seed(read_tsv(now), stored_table(before), tolerance)
        elif before.suffix == ".json":
            assert_has_entries(read_json(now), stored_record(before))
        elif before.suffix == ".h5":
            assert_same_patterns(now, before)
        elif before.suffix in (".nii", ".gz"):
            assert_same_image(nib.load(now), nib.load(before))
        else:
            assert before.name == "seeds"


def upgraded(command):
    """With the flags that CHANGELOG.md gives for the released test and classifiers."""
    name = command.split()[0]
    if name in ("decode", "ccgp", "shatter", "transfer"):
        command += " --keep-baselines --items none"
    if name in ("ps", "decode", "ccgp", "shatter", "transfer") and "--shuffle" not in command:
        command += " --shuffle independent" * (
            "group-mean" not in command and "--preset" not in command
        )
    return command + " --null within" * ("group-mean" in command)


def stored_table(path):
    """The splits of `shatter` are no factor, and `ps_cv` has become a cosine."""
    table = read_tsv(path).drop(columns=["factor"] if "shatter" in str(path.parent) else [])
    redefined = table.columns.str.startswith("ps_cv") & ("compare" not in path.name)
    return table.loc[:, ~redefined & (table.columns != "p_shared")]


def stored_record(path):
    """Without what follows from the draws, `ps_cv` or Welch's test, or calls splits a factor."""
    moved = {"rows"} | ({"tables", "tests"} if "shatter" in str(path.parent) else set())
    moved |= {
        "ps.json": {"not_computed"},
        "ccgp.json": {"not_computed"},
        "compare.json": {"test_sentences"},
    }.get(path.name, set())
    record = {key: entry for key, entry in read_json(path).items() if key not in moved}
    for columns in record.get("tables", {}).values():
        columns.pop("p_shared", None)
    return record
