"""A geometry gives the tables that the patterns give, in memory and from its files."""

import pickle
import shutil
from pathlib import Path

import h5py
import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from bids_study import read_tsv, write_nifti, write_tsv
from literal import additive, factorial

import neuroabstract as na

pytestmark = pytest.mark.filterwarnings("ignore::neuroabstract.AnalysisWarning")

FACTORS = ["a", "b"]
REGIONS = np.repeat(["x", "y", "z"], 6)
READ = ["--conditions", "conditions.tsv", "--factors", "a,b", "--region-set", "regions.tsv"]


def largest_share(gram, cells):
    return np.linalg.eigvalsh(gram)[-1] / gram.trace()


def assert_same_tables(found, expected):
    assert list(found.tables) == list(expected.tables)
    for name, table in expected.tables.items():
        pd.testing.assert_frame_equal(found.tables[name], table, rtol=1e-9, atol=1e-12, obj=name)
    assert found.record["left_out"] == expected.record["left_out"]
    assert found.record["warnings"] == expected.record["warnings"]


@pytest.fixture
def conditions():
    return factorial(2, 3, runs=3)


@pytest.fixture
def patterns(conditions, rng):
    return additive(conditions, FACTORS, 18, rng) + rng.normal(size=(5, len(conditions), 18))


@pytest.fixture
def files(cli, patterns, conditions):
    """Five subjects' arrays, and their geometries in the folder `kept`."""
    for number, data in enumerate(patterns, start=1):
        np.save(f"sub-0{number}.npy", data)
    write_tsv(conditions, "conditions.tsv")
    write_tsv(pd.DataFrame({"region": REGIONS}), "regions.tsv")
    cli("geometry", *sorted(Path().glob("*.npy")), *READ, "--out", "kept")


def test_the_matrices_are_the_products_of_the_centred_cell_means(patterns, conditions):
    geometry = na.read_geometry(patterns, conditions, factors=FACTORS, regions=REGIONS)
    assert geometry.cells.to_numpy().tolist() == factorial(2, 3).to_numpy().tolist()
    assert geometry.regions["region"].tolist() == ["x", "y", "z"]
    assert (geometry.n_features == 6).all()
    order = conditions.sort_values(["run", "a", "b"]).index
    runs = patterns[3, order][:, REGIONS == "y"].reshape(3, 6, 6)
    runs -= runs.mean(axis=1, keepdims=True)
    across = [runs[i] @ runs[j].T for i in range(3) for j in range(3) if i != j]
    np.testing.assert_allclose(geometry.plain[3, 1], runs.mean(axis=0) @ runs.mean(axis=0).T)
    np.testing.assert_allclose(geometry.crossed[3, 1], np.mean(across, axis=0))


TESTED = {"permutations": 30}
ANALYSES = {
    "ps": (na.parallelism, {}, TESTED),
    "free": (na.parallelism, {}, TESTED | {"null": "free", "shuffle": "shared"}),
    "within-run": (na.parallelism, {}, TESTED | {"null": "within-run"}),
    "random-effects": (na.parallelism, {}, TESTED | {"test": "random-effects"}),
    "prevalence": (na.parallelism, {}, TESTED | {"test": "prevalence"}),
    "population": (na.parallelism, {}, TESTED | {"level": "pseudo-population"}),
    "cleaned": (na.parallelism, {"remove_mean": True, "normalize": "shrinkage"}, TESTED),
    "selected": (na.parallelism, {"select": {"run": [0, 2]}, "centre_runs": True}, TESTED),
    "between": (na.contrast, {}, TESTED | {"between": ("x", "y")}),
    "dimension": (na.dimension, {}, {}),
    "score": (lambda *given, **k: na.score(largest_share, *given, **k), {}, {"permutations": 5}),
}


@pytest.mark.parametrize("name", ANALYSES)
def test_a_geometry_gives_the_tables_of_the_patterns(name, patterns, conditions, tmp_path):
    measure, reading, testing = ANALYSES[name]
    reading = reading | {"factors": FACTORS, "regions": REGIONS}
    expected = measure(patterns, conditions, **reading, **testing)
    geometry = na.read_geometry(patterns, conditions, **reading)
    geometry.save(tmp_path)
    for given in (geometry, tmp_path, pickle.loads(pickle.dumps(na.read_geometry(tmp_path)))):
        assert_same_tables(measure(given, **testing), expected)


def test_subjects_may_lack_cells_runs_and_features(patterns, conditions, tmp_path):
    patterns[1, :, :4] = np.nan
    patterns[2, 5] = np.nan
    lacks_cell = (conditions["a"] + conditions["b"] > 0).to_numpy()
    rows = [slice(None)] * 3 + [lacks_cell, (conditions["run"] == 0).to_numpy()]
    subjects = [
        na.Patterns(data[kept], conditions[kept], subject=str(number))
        for number, (data, kept) in enumerate(zip(patterns, rows, strict=True))
    ]
    reading = {"factors": FACTORS, "regions": REGIONS}
    geometry = na.read_geometry(subjects, **reading)
    geometry.save(tmp_path)
    assert np.isnan(geometry.plain[3, :, 0]).all() and np.isnan(geometry.crossed[4]).all()
    for coverage in (0.2, 0.5):
        options = TESTED | {"min_coverage": coverage}
        expected = na.parallelism(subjects, **reading, **options)
        assert_same_tables(na.parallelism(tmp_path, **options), expected)


def test_time_and_its_clusters_are_kept(conditions, rng, tmp_path):
    code = additive(conditions, FACTORS, 8, rng)[..., None] * [0, 0, 1, 1, 0]
    data = code + rng.normal(size=(3, *code.shape))
    reading = {"factors": FACTORS, "times": np.arange(5) / 10}
    na.read_geometry(data, conditions, **reading).save(tmp_path)
    testing = TESTED | {"correction": "cluster"}
    found = na.parallelism(tmp_path, **testing)
    assert_same_tables(found, na.parallelism(data, conditions, **reading, **testing))
    assert len(found.tables["ps_clusters"])


@pytest.mark.usefixtures("blank_pictures")
def test_a_searchlight_is_mapped_and_reported_without_the_images(cli, conditions, rng):
    grid, code = (4, 5, 3), additive(conditions, FACTORS, 60, rng)
    Path("images").mkdir()
    for subject in "123":
        write_nifti(f"images/sub-{subject}.nii.gz", code + rng.normal(size=code.shape), grid)
    write_tsv(conditions, "conditions.tsv")
    read = ["images", *READ[:4], "--region-set", "searchlight:3mm"]
    test = ["--permutations", 20, "--correction", "tfce"]
    cli("ps", *read, *test, "--out", "direct")
    cli("geometry", *read, "--out", "kept")
    shutil.rmtree("images")
    cli("ps", "kept", *test, "--out", "later")

    pd.testing.assert_frame_equal(read_tsv("later/ps.tsv"), read_tsv("direct/ps.tsv"))
    maps = sorted(Path("direct").glob("*.nii.gz"))
    assert maps and {p.name for p in Path("direct").iterdir()} == {
        p.name for p in Path("later").iterdir()
    }
    for path in maps:
        expected, found = nib.load(path), nib.load("later" / Path(path.name))
        np.testing.assert_allclose(found.get_fdata(), expected.get_fdata(), atol=1e-6)
        np.testing.assert_array_equal(found.affine, expected.affine)
    assert "searchlight" in na.write_report("later").read_text("utf-8").lower()


@pytest.mark.usefixtures("files")
class TestFiles:
    def test_calls_for_different_subjects_add_to_one_folder(self, cli):
        for number in "31425":
            cli("geometry", f"sub-0{number}.npy", *READ, "--out", "added")
        assert len(list(Path("added").glob("*.h5"))) == 5
        assert_same_tables(na.parallelism("added", **TESTED), na.parallelism("kept", **TESTED))

    def test_the_folders_of_two_labs_are_pooled(self):
        Path("other").mkdir()
        Path("kept/sub-02_geometry.h5").rename("other/sub-lab2_geometry.h5")
        assert na.read_geometry(["kept", "other"]).subjects == ["01", "03", "04", "05", "lab2"]

    def test_a_cut_file_is_named(self, cli):
        path = Path("kept/sub-03_geometry.h5")
        path.write_bytes(path.read_bytes()[:-500])
        assert str(path) in cli.fails("ps", "kept")

    def test_a_file_of_a_later_release_is_named(self, cli):
        with h5py.File("kept/sub-03_geometry.h5", "r+") as file:
            file.attrs["format_version"] += 1
        error = cli.fails("dimension", "kept")
        assert "sub-03_geometry.h5" in error and "Upgrade" in error

    @pytest.mark.parametrize(
        ("words", "what"),
        [
            (["--select", "b=0,1"], "cells"),
            (["--factors", "a,run"], "cells"),
            (["--region-set", "all"], "regions"),
            (["--remove-mean"], "options"),
        ],
    )
    def test_a_file_unlike_its_neighbours_is_named(self, cli, words, what):
        read = dict(zip(READ[::2], READ[1::2], strict=True))
        read.pop(words[0], None)
        cli("geometry", "sub-01.npy", *sum(read.items(), ()), *words, "--out", "kept")
        assert f"kept/sub-01_geometry.h5 has other {what}" in cli.fails("ps", "kept")

    def test_a_file_that_is_replaced_while_it_is_open_is_not_mixed_with_the_old(self, cli):
        opened = na.read_geometry("kept")
        cli("geometry", "sub-02.npy", *READ, "--remove-mean", "--out", "kept")
        with pytest.raises(na.InputError, match=r"sub-02_geometry\.h5 was replaced"):
            na.parallelism(opened)

    def test_a_file_that_was_compressed_gives_the_same(self):
        expected = na.parallelism("kept", **TESTED)
        with h5py.File("kept/sub-01_geometry.h5", "r+") as file:
            values = file.pop("matrices/plain")[()]
            file.create_dataset("matrices/plain", data=values, compression="gzip")
        assert_same_tables(na.parallelism("kept", **TESTED), expected)

    def test_a_copy_does_not_count_twice(self, cli):
        shutil.copy("kept/sub-01_geometry.h5", "kept/sub-09_geometry.h5")
        assert "sub-09_geometry.h5 are copies" in cli.fails("ps", "kept")

    @pytest.mark.parametrize(
        ("words", "cause"),
        [
            (["decode"], "needs single observations"),
            (["ccgp", "--level", "pseudo-population"], "needs single observations"),
            (["ps", "--level", "group-mean"], "needs single observations"),
            (["ps", "--remove-mean"], "--remove-mean was settled"),
            (["ps", "--select", "run=0"], "--select was settled"),
            (["ps", "--region-set", "all"], "--region-set was settled"),
            (["ps", "--factors", "a,run"], "of the factors a, b"),
        ],
    )
    def test_what_a_geometry_cannot_give_is_refused(self, cli, words, cause):
        assert cause in cli.fails(words[0], "kept", *words[1:])

    def test_a_file_holds_no_other_column_and_no_folder(self, cli, conditions):
        write_tsv(conditions.assign(diagnosis="confidential"), "conditions.tsv")
        write_tsv(pd.DataFrame({"b": [0, 1], "size": ["small", "large"]}), "sizes.tsv")
        words = ["sub-01.npy", *READ[:2], *READ[4:], "--lookup", "sizes.tsv"]
        words = [Path(word).absolute() if "." in word else word for word in words]
        cli("geometry", *words, "--factors", "a,size", "--out", "shared")
        content = Path("shared/sub-01_geometry.h5").read_bytes()
        assert b"sizes.tsv" in content and b"confidential" not in content
        assert Path.cwd().name.encode() not in content
        cli("dimension", "shared", *words[3:])
