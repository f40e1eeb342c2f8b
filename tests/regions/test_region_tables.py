"""Labels for features are joined by the features' names or numbers, in any order of rows."""

import literal
import numpy as np
import pandas as pd
import pytest
from bids_study import write_tsv
from hypothesis import given, settings
from hypothesis import strategies as st
from literal import factorial

import neuroabstract as na

CONDITIONS = factorial(2, 3)
VALUES = np.random.default_rng(0).normal(size=(6, 8))
LABELS = np.array(list("yxyxyxxy"))
CHANNELS = ["Fz", "Cz", "Pz", "Oz", "T7", "T8", "C3", "C4"]
RIGHT = {name: literal.ps(VALUES[:, name == LABELS], CONDITIONS, "a", "ab") for name in "xy"}


def ps_of_a(patterns, regions):
    result = na.parallelism(
        patterns, CONDITIONS, factors=["a", "b"], regions=regions, permutations=0
    )
    return pytest.approx(result.table[::2].set_index("region")["ps"].to_dict())


@settings(max_examples=5)
@given(st.permutations(range(8)), st.permutations(range(8)))
def test_the_order_of_rows_and_columns_changes_nothing(rows, columns):
    numbered, named = pd.DataFrame(VALUES), pd.DataFrame(VALUES, columns=CHANNELS)
    by_number, by_name = pd.Series(LABELS).iloc[rows], pd.Series(LABELS, CHANNELS).iloc[rows]
    for patterns, regions in [
        (VALUES, by_number),
        (numbered[columns], by_number),
        (numbered[columns], pd.Series(LABELS)),
        (named.iloc[:, columns], by_name),
        (named.iloc[:, columns], by_name.to_dict()),
        (named.iloc[:, columns], by_name.groupby(by_name).groups),
        (VALUES, by_number.groupby(by_number).groups),
        (named.iloc[:, columns], by_name.rename_axis("site").reset_index(name="region")),
    ]:
        assert ps_of_a(patterns, regions) == RIGHT


@pytest.mark.parametrize("column", ["feature", "Voxel", "index", ""])
@pytest.mark.parametrize("first", [0, 1])
def test_a_sorted_table_joins_on_its_numbers(tmp_path, column, first):
    table = pd.DataFrame({column: first + np.arange(8), "region": LABELS, "side": "left"})
    write_tsv(table.sort_values("region"), tmp_path / "regions.tsv")
    for patterns in VALUES, pd.DataFrame(VALUES), pd.DataFrame(VALUES, columns=CHANNELS):
        assert ps_of_a(patterns, tmp_path / "regions.tsv") == RIGHT


def test_numbers_may_be_written_as_numpy_writes_them(tmp_path):
    table = pd.DataFrame({"feature": np.arange(8.0), "region": LABELS}).sort_values("region")
    table.to_csv(tmp_path / "regions.csv", index=False, float_format="%.18e")
    assert ps_of_a(VALUES, tmp_path / "regions.csv") == RIGHT


def test_rows_that_were_never_moved_keep_their_order():
    for index in [f"v{n}" for n in range(5, 13)], range(10, 26, 2):
        assert ps_of_a(VALUES, pd.Series(LABELS, index)) == RIGHT


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"feature": CHANNELS}, "names its features"),
        ({"channel": [f"v{n}" for n in (3, 1, 2, 4, 5, 6, 7, 8)]}, "names its features"),
        ({"feature": [20, 11, 12, 13, 14, 15, 16, 17]}, "names its features"),
        ({"feature": [1, 2, 3]}, "whether from 0 or from 1"),
        ({"feature": [0, 0, 1]}, "a gap or a repeat"),
        ({"rank": [3, 1, 2, 4, 5, 6, 7, 8]}, "'rank' may number the features"),
    ],
)
def test_what_cannot_be_joined_is_refused(columns, message):
    table = pd.DataFrame(columns)
    with pytest.raises(na.InputError, match=message):
        ps_of_a(VALUES, table.assign(region=LABELS[: len(table)]))


def test_labels_may_look_like_the_names_of_files():
    assert ps_of_a(VALUES, [f"{label}.head" for label in LABELS]) == {
        f"{label}.head": value for label, value in RIGHT.items()
    }


def test_a_misspelt_feature_is_pointed_out():
    with pytest.warns(na.AnalysisWarning, match=r"lack \(Fx\).*have \(Fz\)"):
        ps_of_a(pd.DataFrame(VALUES, columns=CHANNELS), pd.Series(LABELS, ["Fx", *CHANNELS[1:]]))
