"""Rows, features and subjects are joined by name, and input with two readings is refused."""

import re
import shutil
from pathlib import Path

import h5py
import literal
import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from bids_study import SMALL_BRAIN, write_tsv
from hypothesis import given, settings
from hypothesis import strategies as st
from literal import factorial
from scipy.spatial.distance import pdist, squareform

import neuroabstract as na

CONDITIONS = factorial(2, 3, runs=4)
PLAIN = {"factors": ["a", "b"], "permutations": 0}


def ps(*given, **options):
    return na.parallelism(*given, **PLAIN | options).table["ps"][0]


def right(values):
    return pytest.approx(literal.ps(values, CONDITIONS, "a", "ab"), abs=1e-6)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def noise(rng):
    np.save("sub-01.npy", values := rng.normal(size=(24, 40)))
    return values


@pytest.fixture
def coded(rng, noise):
    np.save("sub-01.npy", values := noise + literal.additive(CONDITIONS, "ab", 40, rng))
    return values


@pytest.mark.parametrize(
    ("column", "numbers"),
    [("volume", range(24)), ("Beta index", range(1, 25)), ("volume", range(0, 72, 3))],
)
def test_a_sorted_table_is_joined_to_a_file_by_its_numbers(noise, column, numbers):
    table = CONDITIONS.assign(**{column: numbers}).sort_values("b")
    write_tsv(table, "rows.tsv")
    assert ps("sub-01.npy", "rows.tsv") == right(noise)
    assert ps("sub-01.npy", table) == right(noise)
    assert ps(noise, table) == right(noise) and ps(na.Patterns(noise, table)) == right(noise)
    assert ps(noise, table, match_rows=column) == right(noise)
    assert ps(noise, table.sort_index().set_axis(table.index)) == right(noise)


def test_a_table_sorted_alone_is_caught_by_any_count_of_its_rows(noise):
    order = np.argsort(CONDITIONS["b"].to_numpy(), kind="stable")
    table = CONDITIONS.assign(frame=range(24)).iloc[order].reset_index(drop=True)
    with pytest.raises(na.InputError, match=r"not in order of column 'frame'.*match_rows"):
        ps(noise, table)
    assert ps(noise, table, match_rows="frame") == right(noise)
    assert ps(noise[order], table, match_rows="position") == right(noise)
    assert ps(noise[order], table.rename(columns={"frame": "item"})) == right(noise)
    with pytest.raises(na.InputError, match="a different number in each row"):
        ps(noise, table, match_rows="run")
    everyone = pd.concat([CONDITIONS.assign(subject=name, trial=range(24)) for name in "yx"])
    stacked = np.vstack([noise, noise + 1])
    assert ps(stacked, everyone) == right(noise)
    with pytest.raises(na.InputError, match="not in order of their index"):
        ps(stacked, everyone.drop(columns="trial").sort_values("b"))


@pytest.mark.parametrize("form", ["{}", "{}.0", "beta_{:04}.nii"])
def test_a_count_is_known_however_it_is_written(noise, form):
    counts = [form.format(row) for row in range(24)]
    table = CONDITIONS.set_axis(counts)
    assert ps(noise, table) == right(noise)
    with pytest.raises(na.InputError, match="not in order of their index"):
        ps(noise, table.sort_values("b"))
    write_tsv(CONDITIONS.assign(order=counts).sort_values("b"), "rows.tsv")
    with pytest.raises(na.InputError, match="not in order of column 'order'"):
        ps("sub-01.npy", "rows.tsv")
    assert ps("sub-01.npy", "rows.tsv", match_rows="order") == right(noise)


def test_indexes_that_agree_only_in_part_are_refused(noise):
    names = [f"trial {row}" for row in range(25)]
    with pytest.raises(na.InputError, match="none is named 'trial 24'"):
        ps(pd.DataFrame(noise, names[:-1]), CONDITIONS.set_axis(names[1:]))


def test_an_index_made_of_the_conditions_joins_them_or_stands_for_them(noise):
    frame = pd.DataFrame(noise, pd.MultiIndex.from_frame(CONDITIONS)).sort_index()
    assert ps(frame, CONDITIONS) == right(noise) and ps(frame) == right(noise)
    with pytest.raises(na.InputError, match="does not tell the rows apart"):
        ps(frame.droplevel("run"), CONDITIONS)


def test_numbers_that_are_plainly_stale_or_that_restart_are_refused(coded, rng):
    order = rng.permutation(24)
    table = CONDITIONS.assign(volume=range(24)).iloc[order]
    np.save("sub-01.npy", coded[order])
    for values in (coded[order], "sub-01.npy"):
        with pytest.raises(na.InputError, match=r"order of column 'volume'.*match_rows"):
            ps(values, table)
    assert ps(coded[order], table, match_rows="position") == right(coded)
    with pytest.raises(na.InputError, match="not in order of column 'volume'"):
        ps(coded, CONDITIONS.assign(volume=[*range(6)] * 4).sort_values("b"))


def test_a_saved_index_out_of_order_is_refused_with_the_flag_that_settles_it(noise, cli):
    CONDITIONS.sort_values("b").to_csv("rows.csv")
    error = cli.fails("ps", "sub-01.npy", "--conditions", "rows.csv", "--factors", "a,b")
    assert "rows.csv: The conditions are not in order" in error and "--match-rows position" in error
    assert ps("sub-01.npy", "rows.csv", match_rows="index") == right(noise)


@pytest.mark.parametrize("counted", [CONDITIONS, CONDITIONS.assign(trial=range(24))])
def test_a_table_sorted_by_a_factor_is_refused_whatever_the_values(counted, coded, noise):
    table = counted.sort_values(["run", "b"])
    for values in (coded, noise, coded[table.index]):
        with pytest.raises(na.InputError, match=r"not in order of (their index|time)"):
            ps(values, table)
    assert ps(noise, table, match_rows="index") == right(noise)
    assert ps(noise[table.index], table, match_rows="position") == right(noise)


@pytest.mark.parametrize("counted", [CONDITIONS, CONDITIONS.assign(trial=range(24))])
def test_a_shuffled_table_goes_by_position_unless_that_is_plainly_wrong(counted, coded, noise, rng):
    table = counted.iloc[order := rng.permutation(24)]
    for values in (coded, noise):
        assert ps(values[order], table) == right(values)
    with pytest.raises(na.InputError, match=r"not in order of (their index|time)"):
        ps(coded, table)


def test_the_cells_of_each_run_may_be_listed_with_their_onsets(noise, coded, rng):
    table = CONDITIONS.assign(onset=rng.random(24))
    assert ps(noise, table) == right(noise) and ps(coded, table) == right(coded)
    assert ps(coded, table.rename(columns={"run": "half"}), run_column="half") == right(coded)
    with pytest.raises(na.InputError, match="not in order of time"):
        ps(coded[table.sort_values(["run", "onset"]).index], table)
    with pytest.raises(na.InputError, match="not in order of time"):
        ps(noise, table.sort_values("b"))


def test_volumes_without_a_template_do_not_meet_flat_labels_in_silence(noise):
    np.save("sub-01.npy", noise.reshape(24, 2, 4, 5))
    assert ps("sub-01.npy", CONDITIONS) == right(noise)
    with pytest.warns(na.AnalysisWarning, match="first axis fastest"):
        ps("sub-01.npy", CONDITIONS, regions=[*"xy"] * 20)


def test_gaps_repeats_and_a_table_sorted_into_time_raise_no_doubt(noise):
    for index in (np.arange(24) * 3, [*range(6)] * 4):
        assert ps(noise, CONDITIONS.set_axis(index)) == right(noise)
    timed = CONDITIONS.assign(onset=np.arange(24) * 30.0).set_axis(range(24, 0, -1))
    assert na.dimension(noise, timed, factors=["a", "b"]).record["warnings"] == []


def test_numbered_stimuli_in_a_random_order_raise_no_doubt(noise, rng):
    cells = CONDITIONS.assign(cell=CONDITIONS["a"] * 3 + CONDITIONS["b"], image=rng.permutation(24))
    assert len(na.read_patterns(noise, cells, factors=["cell"])) == 1


def test_onsets_that_start_again_and_sessions_in_any_order_raise_no_doubt(noise, rng):
    onsets = np.tile(10.0 * np.arange(6), 4) + rng.random(24)
    blocks = CONDITIONS.assign(onset=onsets).rename(columns={"run": "block"})
    assert ps(noise, blocks, run_column="block") == right(noise)
    assert ps(na.Patterns(noise, blocks, independent=True)) == right(noise)
    table = CONDITIONS.assign(onset=onsets, session=np.repeat(["pre", "post"], 12))
    assert ps(noise, table) == right(noise)


def test_a_table_out_of_time_order_is_refused(noise):
    table = CONDITIONS.assign(trial=[*range(6)] * 4).sort_values("b", ignore_index=True)
    with pytest.raises(na.InputError, match="not in order of time"):
        ps(noise, table)
    with h5py.File("TYPED.hdf5", "w") as file:
        file["betasmd"] = noise.T
    with pytest.raises(na.InputError, match="run after run"):
        ps("TYPED.hdf5", table.drop(columns="trial"))


def test_two_dataframes_are_joined_by_their_indexes(noise, coded, rng):
    names = [f"trial {i}" for i in range(24)]
    frame, order = pd.DataFrame(noise, names), rng.permutation(24)
    assert ps(frame.iloc[order], CONDITIONS.set_axis(names)) == right(noise)
    assert ps(frame.iloc[order], CONDITIONS.assign(name=names)) == right(noise)
    assert ps(pd.DataFrame(noise).iloc[order], CONDITIONS.iloc[order]) == right(noise)
    for values in (noise, coded):
        with pytest.raises(na.InputError, match=r"one only counts from 0.*match_rows='index'"):
            ps(pd.DataFrame(values), CONDITIONS.iloc[order])
    mixed = pd.DataFrame(noise).iloc[order]
    assert ps(mixed, CONDITIONS, match_rows="index") == right(noise)
    assert ps(frame.iloc[order], CONDITIONS.set_axis(names), match_rows="index") == right(noise)
    assert ps(pd.DataFrame(noise), CONDITIONS.iloc[order], match_rows="index") == right(noise)
    assert ps(pd.DataFrame(noise, order), CONDITIONS, match_rows="position") == right(noise)


def test_the_names_of_cifti_maps_join_or_contradict_the_table(noise):
    table = CONDITIONS.assign(a=CONDITIONS["a"].map({0: "face", 1: "house"}))
    names = [f"{a}_{b}_run-{run}" for a, b, run in table.to_numpy()]
    axes = nib.cifti2.ScalarAxis(names), SMALL_BRAIN
    nib.Cifti2Image(noise, axes).to_filename("sub-01.dscalar.nii")
    assert ps("sub-01.dscalar.nii", table) == right(noise)
    resorted = table.assign(name=names).sort_values("b", ignore_index=True)
    assert ps("sub-01.dscalar.nii", resorted) == right(noise)
    with pytest.raises(na.InputError, match=r"is named 'face_1_run-0', but that row"):
        ps("sub-01.dscalar.nii", resorted.drop(columns="name"))


def activation_table(values, names=None):
    frames = [pd.DataFrame(own, columns=names) for own in values]
    frames = frames if names else [frame.add_prefix("v") for frame in frames]
    tables = [CONDITIONS.assign(subject=f"0{n}").join(f) for n, f in enumerate(frames, start=1)]
    return pd.concat(tables, ignore_index=True)


PARCELS = ["V1", "ACC", "Rt_amygdala", "Lt_amygdala", "MT", "FFC", "PIT", "TE"]


@pytest.mark.parametrize(
    ("name", "scale", "parcels"),
    [
        *((name, 1, PARCELS) for name in ("rt_ms", "RT (ms)", "onset_time", "mean_fd", "respTime")),
        ("acc", 1, PARCELS),
        ("Reaktionszeit", 200, PARCELS),
        ("luminance", 1, None),
    ],
)
def test_behaviour_is_not_taken_for_activity(rng, name, scale, parcels):
    values = rng.normal(size=(1, 24, 8))
    table = activation_table(values, parcels)
    write_tsv(table.assign(**{name: scale * rng.gamma(2, size=24)}), "table.tsv")
    with pytest.raises(na.InputError, match=f"activity: {re.escape(name)}. .*`not_features`"):
        ps("table.tsv")
    result = na.parallelism("table.tsv", **PLAIN, not_features=name)
    assert result.table["ps"][0] == right(values[0]) and "Features: 8 columns" in str(result)


@pytest.mark.parametrize("region", ["MT", "ACC", "TE", "Rt_amygdala"])
def test_only_reserved_names_and_text_are_no_features(rng, region):
    values = rng.normal(size=(1, 24, 5))
    table = activation_table(values, ["V1", "V2", "V3", "V4", region])
    table = table.assign(Onset=rng.random(24), RT=rng.random(24), hand="left")
    for options in ({}, {"features": "*"}):
        result = na.parallelism(table, **PLAIN, **options)
        assert result.table["ps"][0] == right(values[0])
        assert f"{region}), and not Onset, RT, hand." in str(result)
    assert na.read_patterns(table, features=["V1", "RT"])[0].features == ("V1", "RT")
    assert na.read_patterns(table, not_features=["V*", "RT", *"ab"])[0].features == (region,)
    with pytest.raises(na.InputError, match=r"'V9'\. Choose `not_features`"):
        ps(table, not_features="V9")


def test_a_column_on_another_level_is_doubted_only_among_centred_ones(rng):
    values = rng.normal(size=(1, 24, 8))
    table = activation_table(values, PARCELS).assign(brightness=rng.normal(900, 2, 24))
    with pytest.raises(na.InputError, match=r"activity: brightness.*larger values"):
        ps(table)
    raw = values + rng.uniform(100, 9000, 8)
    assert ps(activation_table(raw, PARCELS)) == right(values[0])


def test_features_can_be_chosen_in_a_table_or_a_dataframe(rng):
    values = rng.normal(size=(1, 24, 8))
    table = activation_table(values, PARCELS).assign(rt=rng.random(24))
    write_tsv(table, "table.tsv")
    for inputs in (["table.tsv"], [table], [table[[*PARCELS, "rt"]], CONDITIONS]):
        assert ps(*inputs, features=["*_amygdala", "MT"]) == right(values[0, :, 2:5])
        with pytest.raises(na.InputError, match="No feature is named 'V9'"):
            ps(*inputs, features="V9")
    for name, message in (("a", r"activity: a\..*of the conditions"), ("rt", "activity: rt")):
        with pytest.raises(na.InputError, match=message):
            ps(table[[*PARCELS, name]], CONDITIONS)


@pytest.mark.parametrize("column", ["participant_id", "Subject", "subjID"])
def test_stacked_subjects_are_never_pooled(rng, column):
    values = rng.normal(size=(3, 24, 8))
    table = pd.concat([CONDITIONS.assign(**{column: n}) for n in "xyz"], ignore_index=True)
    np.save("everyone.npy", stacked := np.vstack(values))
    for inputs in ([stacked, table], [na.Patterns(stacked, table)], ["everyone.npy", table]):
        assert ps(*inputs) == pytest.approx(ps(values, CONDITIONS))


def test_a_column_that_may_be_the_subjects_is_pointed_to(rng):
    values = rng.normal(size=(2, 24, 8))
    table = pd.concat([CONDITIONS.assign(monkey=name) for name in "xy"], ignore_index=True)
    with pytest.raises(na.InputError, match=r"pooled.*subject_column='monkey'"):
        ps(np.vstack(values), table)
    found = ps(np.vstack(values), table, subject_column="monkey")
    assert found == pytest.approx(ps(values, CONDITIONS))
    assert ps(values[0], CONDITIONS.assign(id=[*range(6)] * 4)) == right(values[0])


def test_dicts_of_patterns_and_of_conditions_are_joined_by_subject(rng):
    values, order = rng.normal(size=(2, 24, 8)), rng.permutation(24)
    tables = {"sub-2": CONDITIONS.iloc[order].reset_index(drop=True), "sub-1": CONDITIONS}
    found = ps({"01": values[0], "02": values[1, order]}, tables)
    assert found == pytest.approx(ps(values, CONDITIONS))


def test_subjects_are_analysed_in_the_order_of_their_names_and_read_as_given(rng):
    files = [f"{name}.npy" for name in ("s2", "s10", "s1")]
    for file in files:
        np.save(file, rng.normal(size=(24, 8)))
    assert na.parallelism(files, CONDITIONS, **PLAIN).record["subjects"] == ["s1", "s2", "s10"]
    assert [own.subject for own in na.read_patterns(files, CONDITIONS)] == ["s2", "s10", "s1"]
    twice = pd.concat([CONDITIONS.assign(subject=name) for name in ("s1", "sub-s1")])
    with pytest.raises(na.InputError, match="the same subject"):
        ps("s1.npy", twice)


def test_one_subject_does_not_count_twice(noise, rng):
    np.save("01.npy", rng.normal(size=(24, 40)))
    shutil.copy("sub-01.npy", "sub-02.npy")
    table = activation_table(rng.normal(size=(2, 24, 8)))
    write_tsv(table.replace({"subject": {"02": "sub-01"}}), "table.tsv")
    for inputs, message in [
        ((["sub-01.npy", "01.npy"], CONDITIONS), "sub-01 in sub-01.npy and 01 in 01.npy are the"),
        ((["sub-01.npy", "sub-02.npy"], CONDITIONS), "02 has the same patterns as subject 01"),
        (("table.tsv",), "01 in table.tsv and sub-01 in table.tsv"),
        (({"sub-01": noise, "1": -noise}, CONDITIONS), "the same subject"),
    ]:
        with pytest.raises(na.InputError, match=message):
            ps(*inputs)


@pytest.mark.parametrize("names", [("sub-07/first", "sub-07/last"), ("run1", "run2")])
def test_the_runs_of_one_subject_do_not_count_as_subjects_in_silence(noise, names):
    Path("sub-07").mkdir()
    for name, values in zip(names, (noise, -noise), strict=True):
        np.save(name, values)
    files = [f"{name}.npy" for name in names]
    with pytest.raises(na.InputError, match=r"would count as a subject.*`subject_names`"):
        ps(files, CONDITIONS)
    assert na.read_patterns(files, CONDITIONS, subject_names=[*"xy"])[1].subject == "y"
    with pytest.raises(na.InputError, match="one name for each"):
        ps(files, CONDITIONS, subject_names="x")


def test_a_table_in_long_form_or_with_rows_twice_is_not_taken_for_repeats(rng):
    table = activation_table(rng.normal(size=(1, 24, 8)))
    with pytest.raises(na.InputError, match=r"values of 'ROI'.*long='ROI=value'"):
        ps(table.melt(["subject", *CONDITIONS], var_name="ROI"))
    with pytest.raises(na.InputError, match="24 rows with just the activity"):
        ps(pd.concat([table, table.assign(run=9)]))
    ps(activation_table(rng.poisson(0.3, size=(1, 24, 8)) / 7))


def test_distances_are_not_patterns(noise):
    np.save("rdm.npy", distances := squareform(pdist(noise)))
    with pytest.raises(na.InputError, match="symmetric matrix"):
        ps(activation_table([distances]))
    for matrix in (distances, np.triu(distances), np.corrcoef(noise), np.cov(noise), "rdm.npy"):
        with pytest.raises(na.InputError, match=r"symmetric matrix.*from_rsatoolbox"):
            ps(matrix, CONDITIONS)


@pytest.mark.filterwarnings("ignore:.*labellings")
@pytest.mark.parametrize("name", ["parallelism", "ccgp", "decode"])
@settings(max_examples=3)
@given(seed=st.integers(0, 2**32))
def test_reordering_rows_features_or_files_changes_no_result(tmp_path_factory, name, seed):
    rng, folder = np.random.default_rng(seed), tmp_path_factory.mktemp("orders")
    values, names = rng.normal(size=(3, 24, 8)), [f"v{i}" for i in range(8)]
    table, numbered = activation_table(values), CONDITIONS.assign(volume=range(24))
    files = [Path(folder, f"sub-0{n}.npy") for n in (1, 2, 3)]
    for file, own in zip(files, values, strict=True):
        np.save(file, own)
    mixed = table.iloc[rng.permutation(72), rng.permutation(table.shape[1])]
    write_tsv(mixed, folder / "table.tsv")
    write_tsv(numbered.iloc[rng.permutation(24)], folder / "rows.tsv")
    frames = {
        f"0{n + 1}": pd.DataFrame(values[n], numbered.index + 1, names).iloc[
            rng.permutation(24), rng.permutation(8)
        ]
        for n in rng.permutation(3)
    }

    def results(*inputs):
        result = getattr(na, name)(*inputs, factors=["a", "b"], permutations=30)
        return result.table, result.subjects

    expected = results(values, CONDITIONS)
    for inputs in (
        [mixed],
        [folder / "table.tsv"],
        [list(rng.permutation(files)), folder / "rows.tsv"],
        [frames, CONDITIONS.set_axis(numbered.index + 1)],
    ):
        for found, wanted in zip(results(*inputs), expected, strict=True):
            pd.testing.assert_frame_equal(found, wanted, rtol=1e-6)


@pytest.mark.filterwarnings("ignore:.*labellings")
@pytest.mark.parametrize("key", ["run", "trial"])
def test_the_order_of_rows_changes_no_pseudo_population(rng, key):
    table = activation_table(rng.normal(size=(2, 24, 8)))
    if key == "trial":
        table = table.drop(columns="run").assign(trial=[*range(24)] * 2)
    options = PLAIN | {"level": "pseudo-population", "features": ["*[0-9]"]}
    first, second = (na.decode(own, **options).table for own in (table, table[::-1]))
    pd.testing.assert_frame_equal(first, second)


@pytest.mark.parametrize("cell", [[1, 2], np.ones(2), {"x": 1}])
def test_a_column_of_lists_is_passed_over_unless_it_is_needed(noise, cell):
    table = CONDITIONS.assign(notes=[cell] * 24)
    for inputs in ([noise, table], ["sub-01.npy", table], [na.Patterns(noise, table)]):
        assert ps(*inputs) == right(noise)
        assert "notes" in na.read_patterns(*inputs)[0].conditions
        with pytest.raises(na.InputError, match=r"no column 'z'.*columns: a, b\.$"):
            ps(*inputs, factors=["z"])
        for options in ({"factors": ["notes"]}, {"run_column": "notes"}, {"select": {"notes": 1}}):
            with pytest.raises(na.InputError, match="'notes' holds lists"):
                ps(*inputs, **options)
    assert ps(activation_table([noise]).assign(notes=table["notes"])) == right(noise)
    assert ps(pd.DataFrame(noise, [f"t{row}" for row in range(24)]), table) == right(noise)
    assert not na.check(table, factors=["a", "b"]).empty


def test_a_selection_that_no_row_meets_is_refused(noise):
    table = CONDITIONS.assign(late=CONDITIONS["run"] > 1)
    with pytest.raises(na.InputError, match="No observation is selected"):
        ps(noise, table, select={"run": 0, "late": True})
