"""Workbooks, archives, plain numbers and long tables give the patterns that the array gives."""

import h5py
import literal
import numpy as np
import openpyxl
import pandas as pd
import pytest
from bids_study import read_tsv, write_nifti
from literal import factorial
from scipy import sparse
from scipy.io import savemat

import neuroabstract as na

ROWS = factorial(2, 2, runs=3)
FACTORS = ["a", "b"]


@pytest.fixture
def x(rng, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return rng.normal(size=(12, 11))


def wide(x, rows=ROWS):
    return rows.join(pd.DataFrame(x).add_prefix("v"))


def long(x, rows=ROWS):
    table = rows.join(pd.DataFrame(x))
    return table.melt([*rows], var_name="voxel", value_name="beta")


def read(*inputs, **options):
    return na.read_patterns(*inputs, factors=FACTORS, **options)


def assert_read(x, *inputs, **options):
    (found,) = read(*inputs, **options)
    np.testing.assert_allclose(found.data, x)
    assert (
        found.conditions[FACTORS].astype(int).equals(ROWS[FACTORS].set_axis(found.conditions.index))
    )
    assert "warnings" not in found.provenance
    return found


def refused(message, *inputs, **options):
    with pytest.raises(na.InputError, match=message):
        read(*inputs, **options)


def version_73(path, **arrays):
    with h5py.File(path, "w") as file:
        for name, values in arrays.items():
            file[name.replace("_", "/")] = np.transpose(values)


ARRAYS = {
    "x.npz": lambda path, x: np.savez_compressed(path, x, tr=2.0, names=list("abc")),
    "x.mat": lambda path, x: savemat(path, {"betas": x, "tr": 2, "run": range(12), "by": "me"}),
    "struct.mat": lambda path, x: savemat(path, {"data": {"betas": x, "tr": 2}}),
    "sparse.mat": lambda path, x: savemat(path, {"counts": sparse.csc_matrix(x)}),
    "v73.mat": lambda path, x: version_73(path, data_betas=x, tr=[[2]]),
    "x.csv": lambda path, x: np.savetxt(path, x, delimiter=","),
    "x.txt.gz": lambda path, x: np.savetxt(path, x, header="Betas of the pilot"),
    "pandas.csv": lambda path, x: pd.DataFrame(x).to_csv(path),
    "numbered.csv": lambda path, x: pd.DataFrame(x).to_csv(path, index=False),
    "continental.csv": lambda p, x: pd.DataFrame(x).to_csv(
        p, sep=";", decimal=",", header=False, index=False
    ),
    "named.tsv": lambda path, x: pd.DataFrame(x).add_prefix("V").to_csv(path, sep="\t"),
    "trials.csv": lambda path, x: pd.DataFrame(x, [*"qwertyuiopas"]).to_csv(path, index_label="id"),
    "x.xlsx": lambda path, x: pd.DataFrame(x).to_excel(path, header=False, index=False),
}


@pytest.mark.parametrize("name", ARRAYS)
def test_an_array_in_any_file(x, name):
    ARRAYS[name](name, x)
    assert assert_read(x, name, ROWS).subject == name.partition(".")[0]


@pytest.mark.parametrize("name", ["x.npz", "x.mat", "v73.mat"])
def test_of_several_arrays_one_must_be_named(x, name):
    savers = {"x.npz": np.savez, "x.mat": lambda path, **arrays: savemat(path, arrays)}
    savers.get(name, version_73)(name, betas=x, errors=x[:, :5])
    choice = r"Choose `variable` from betas \(12 × 11\), errors \(12 × 5\)"
    refused(f"{name} holds several variables. {choice}", name, ROWS)
    refused(f"no array of numbers named 'beta'. {choice}", name, ROWS, variable="beta")
    assert_read(x[:, :5], name, ROWS, variable="errors")


def test_what_is_not_read_is_never_passed_over_for_another_array(x):
    runs = np.array([x[:4], x[4:]], dtype=object)
    savemat("x.mat", {"runs": runs, "data": {"design": x[:, :3]}})
    refused(r"several variables.* data.design \(12 × 3\)", "x.mat", ROWS)
    assert_read(x[:, :3], "x.mat", ROWS, variable="data.design")
    np.savez("x.npz", runs=runs)
    refused("x.npz holds no plain array of numbers", "x.npz", ROWS)


def test_plain_numbers_with_labels_among_them_are_refused(x):
    np.savetxt("runs.csv", np.c_[ROWS["run"], x], delimiter=",")
    refused("runs.csv: Column 1 of the numbers may count the rows or hold labels", "runs.csv", ROWS)
    refused("runs.csv: It has only numbers.*`conditions`", "runs.csv")
    pd.DataFrame(x.round()).to_csv("counts.csv", header=False)
    refused("Column 1 of the numbers", "counts.csv", ROWS)
    pd.DataFrame(x).add_prefix("v").assign(rt=0.5).to_csv("rt.csv")
    refused("may not be activity: rt", "rt.csv", ROWS)
    assert_read(x, "rt.csv", ROWS, features="v*")


def test_the_rows_of_plain_numbers_keep_their_names_and_numbers(x):
    names = list("qwertyuiopas")
    pd.DataFrame(x, names).sort_index().to_csv("named.csv")
    (found,) = read("named.csv", ROWS.assign(stimulus=names))
    np.testing.assert_allclose(found.data, x[found.conditions.index])
    assert found.conditions["stimulus"].tolist() == sorted(names)
    pd.DataFrame(x, range(12, 0, -1)).to_csv("moved.csv")
    refused("moved.csv: The numbers of its rows are out of order", "moved.csv", ROWS)
    assert_read(x, "moved.csv", ROWS, match_rows="position")


def test_tables_may_be_zipped_and_need_no_subject(x):
    ROWS.to_csv("rows.tsv.gz", sep="\t")
    assert_read(x, x, "rows.tsv.gz")
    for name in ("anna.csv.gz", "bo.csv", "run1.csv", "run2.csv"):
        wide(x + len(name) + ord(name[3])).to_csv(name, index=False)
    assert [each.subject for each in read(["anna.csv.gz", "bo.csv"])] == ["anna", "bo"]
    refused("Each of these would count as a subject", ["run1.csv", "run2.csv"])
    pd.concat([wide(x).assign(monkey="M"), wide(-x).assign(monkey="N")]).to_csv("two.csv")
    refused("would be pooled as one subject", "two.csv")
    ROWS.to_csv("plain.csv.gz", compression=None)
    refused("plain.csv.gz cannot be read", x, "plain.csv.gz")


def test_a_workbook_with_a_title_merged_cells_and_notes(x):
    with pd.ExcelWriter("book.xlsx") as book:
        pd.DataFrame({"subject": [1], "note": ["sleepy"]}).to_excel(book, sheet_name="People")
        wide(x).set_index([*ROWS]).to_excel(book, sheet_name="Data", startrow=2, startcol=1)
        book.sheets["Data"]["A1"] = "Pilot 2024"
        assert book.sheets["Data"].merged_cells.ranges
    assert_read(x, "book.xlsx")
    book = openpyxl.load_workbook("book.xlsx")
    book.copy_worksheet(book["Data"])["F5"] = "=1+1"
    book.save("book.xlsx")
    refused("cell F5 of sheet 'Data Copy': the formula was never calculated", "book.xlsx")
    book["Data Copy"]["F5"] = 2
    book.save("book.xlsx")
    refused("several sheets that could be the table: Data, Data Copy", "book.xlsx")
    book["Data Copy"].sheet_state = "hidden"
    book.save("book.xlsx")
    assert_read(x, "book.xlsx")


def test_conditions_regions_and_their_names_may_be_workbooks(x):
    ROWS.to_excel("rows.xlsx")
    write_nifti("betas.nii", x, (11, 1, 1))
    write_nifti("atlas.nii", [np.arange(11) < 4], (11, 1, 1))
    pd.DataFrame({"index": [1], "name": ["V1"]}).to_excel("names.xlsx", index=False)
    options = {"regions": "atlas.nii", "region_names": "names.xlsx", "permutations": 0}
    first = na.parallelism("betas.nii", "rows.xlsx", factors=FACTORS, **options).table.iloc[0]
    assert first["region"] == "V1"
    assert first["ps"] == pytest.approx(literal.ps(x[:, :4], ROWS, "a", "ab"), abs=1e-6)


def test_a_table_of_files_may_be_mostly_norms(x, rng):
    files = [f"b{number}.nii" for number in range(12)]
    for file, row in zip(files, x, strict=True):
        write_nifti(file, [row], (11, 1, 1))
    table = ROWS.assign(file=files)
    table.assign(**{norm: rng.random(12) for norm in "cdefghjk"}).to_csv("files.csv")
    found = assert_read(x.astype(np.float32), "files.csv")
    assert "the images in column 'file', and not c, d" in found.provenance["features"]
    refused(r"`not_features` '\*' for the files", wide(-x, table))
    assert_read(x.astype(np.float32), wide(-x, table), not_features="*")


def test_a_long_table_in_any_order_with_further_columns(cli, x, rng):
    second = long(x[:, 4:] ** 2).assign(subject=2, voxel=lambda rows: rows["voxel"] + 50)
    table = pd.concat([long(x).assign(subject=1), second])
    table = table.assign(t=rng.normal(size=len(table)), mm=table["voxel"] * 2)
    table.sample(frac=1, random_state=0).to_csv("long.csv")
    words = "ps", "long.csv", "--factors", "a,b", "--permutations", "0"
    assert "give --long voxel=VALUE" in cli.fails(*words)
    assert cli(*words, "--long", "voxel=beta").err == ""
    expected = [literal.ps(own, ROWS, f, "ab") for own in (x, x[:, 4:] ** 2) for f in "ab"]
    np.testing.assert_allclose(read_tsv("ps/ps_subjects.tsv")["ps"], expected, atol=1e-6)


@pytest.mark.parametrize("ids", [range(11), list("ABCDEFGHIJK")])
def test_a_long_table_is_known_whatever_its_column_is_called(x, ids):
    table = long(x).assign(voxel=np.repeat(ids, 12)).rename(columns={"voxel": "Zelle"})
    refused("values of 'Zelle' would count as repeats.*long='Zelle=beta'", table)
    assert assert_read(x, table, long={"Zelle": "beta"}).features == tuple(map(str, ids))


def test_a_further_factor_beside_two_regions_is_no_long_form(x):
    table = pd.concat([wide(x[:, :2]).assign(hand="left"), wide(x[:, 2:4]).assign(hand="right")])
    assert read(table)[0].features == ("v0", "v1")


def test_repeats_in_a_long_table_are_told_apart_by_their_labels(x, rng):
    trials = ROWS[FACTORS].assign(picture=list("qwertyuiopas"))
    table = long(x, trials).assign(t=rng.normal(size=x.size))
    assert_read(x, table, long="voxel=beta")
    message = "both hold '0' for the same subject, a and b.*`trial`"
    refused(message, table.drop(columns="picture"), long="voxel=beta")
    counted = table.assign(n=rng.integers(9, size=x.size))
    refused("No feature .* `not_features`", counted, long="voxel=beta")
    assert_read(x, counted, long="voxel=beta", not_features="n")


@pytest.mark.parametrize("column", ["roi", "time"])
def test_regions_and_times_in_a_long_table_are_no_repeats(x, column):
    table = pd.concat([long(x).assign(**{column: 1}), long(x**2).assign(**{column: 2})])
    refused(f"Choose one {column} .*long='{column},voxel=beta'", table, long="voxel=beta")
    one = na.parallelism(
        table, factors=FACTORS, long="voxel=beta", select={column: 2}, permutations=0
    )
    assert one.table["ps"][0] == pytest.approx(literal.ps(x**2, ROWS, "a", "ab"))
    assert_read(np.c_[x, x**2], table, long=f"{column},voxel=beta")


def test_the_features_of_a_long_table_are_chosen_as_columns_are(x):
    table = wide(x).assign(rt=500.5).melt([*ROWS])
    assert_read(x, table, long="variable=value")
    assert_read(x[:, :10], table, long="variable=value", features="v?")
    assert_read(x[:, 1:], table, long="variable=value", not_features="v0")
    (found,) = read(table.drop(index=13), long="variable=value")
    assert np.argwhere(np.isnan(found.data)).tolist() == [[1, 1]]
    assert "no row for v1," in found.provenance["warnings"][0]
    refused("as in voxel=beta", table, long="variable")
    refused("no factor, run or subject", table, long="run=value")


def test_an_error_names_what_left_rows_out(x):
    rows = ROWS.assign(label=[f"{a}{'_-'[a]}{b}" for a, b in ROWS[FACTORS].to_numpy()])
    lookup = pd.DataFrame({"label": ["0_0", "0_1", "1-0"], "c": [0, 0, 1], "d": [0, 1, 0]})
    cases = [
        ({"select": {"a": 0}}, "'a' has one level.*`select` kept only a = 0"),
        ({"select": {"label": ["0_0", "1-1"]}}, "not crossed.*kept only label = 0_0 or 1-1"),
        ({"select": {"run": 0}}, "no subject has two.*kept only run = 0"),
        (
            {"split": "label={c}_{d}", "factors": ["c", "d"]},
            r"'c' has one level.*6 rows had no match for the split .*such as label=1-0",
        ),
        (
            {"lookup": lookup[:2], "factors": ["c", "d"]},
            "'c' has one level.*6 rows had no match for the lookup on label",
        ),
        ({"factors": ["a", "one"], "select": {"run": 0}}, r"one level.*other conditions\.$"),
    ]
    for options, message in cases:
        measure = na.ccgp if "crossed" in message else na.decode
        with pytest.raises(na.InputError, match=message):
            measure(x, rows.assign(one=1), **{"factors": FACTORS} | options)
