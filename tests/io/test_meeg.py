"""M/EEG as MNE saves it. Each form must give the patterns of one clean file for each subject."""

import mne
import numpy as np
import pandas as pd
import pytest
from bids_study import write_tsv
from literal import factorial

import neuroabstract as na

TRIALS = pd.concat(3 * [factorial(2, 2)]).sample(frac=1, random_state=0).reset_index(drop=True)
UNITS = np.array([1e-6, 1e-6, 1e-13, 1e-13])[:, None]


@pytest.fixture(autouse=True)
def quietly(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with mne.use_log_level("error"):
        yield


@pytest.fixture
def values(rng):
    """Of four recordings."""
    return rng.normal(size=(4, 12, 4, 3))


def epochs_of(data, metadata=TRIALS, kinds="eeg", rate=100, **options):
    return mne.EpochsArray(
        data, mne.create_info([*"wxyz"], rate, kinds), metadata=metadata, **options
    )


def assert_holds(patterns, data, conditions=TRIALS):
    np.testing.assert_allclose(patterns.data, data, rtol=1e-5, atol=1e-6)
    assert patterns.conditions[["a", "b"]].astype(int).values.tolist() == conditions.values.tolist()


@pytest.mark.parametrize("naming", ["bids", "neuromag"])
def test_a_file_in_parts_is_read_once(tmp_path, rng, naming):
    data = rng.normal(size=(12, 4, 3000))
    epochs_of(data).save("S01_epo.fif", split_size="1.4MB", split_naming=naming)
    parts = sorted(tmp_path.iterdir(), key=lambda file: file.name.replace("-", "z"))
    assert len(parts) > 1
    for given in (tmp_path, parts):
        (found,) = na.read_patterns(given)
        assert found.subject == "S01"
        assert_holds(found, data)
    with pytest.raises(na.InputError, match="is a later part"):
        na.read_patterns(parts[1])


@pytest.mark.parametrize(
    ("form", "subjects"),
    [("sub-0{}_task-x_run-{}_epo.fif", ["01", "02"]), ("S{}_block{}-epo.fif", ["S1", "S2"])],
)
def test_runs_are_joined_in_order_on_the_channels_that_all_have(values, form, subjects):
    for data, (subject, run) in zip(values, [(1, 2), (1, 10), (2, 1), (2, 2)], strict=True):
        epochs = epochs_of(data).reorder_channels([*("zyxw" if run == 10 else "wxyz")])
        epochs.info["bads"] = ["x"] * (run == 10)
        epochs.save(form.format(subject, run))
    first, second = na.read_patterns(".")
    assert [first.subject, second.subject] == subjects
    assert_holds(first, np.concatenate(values[:2])[:, [0, 2, 3]], pd.concat(2 * [TRIALS]))
    assert_holds(second, np.concatenate(values[2:]), pd.concat(2 * [TRIALS]))
    assert first.conditions["run"].tolist() == 12 * ["2"] + 12 * ["10"]


def test_sessions_are_one_subject_and_their_runs_stay_apart(values):
    for session in (1, 2):
        table = TRIALS.assign(run=np.arange(12) // 6)
        epochs_of(values[session], table).save(f"sub-01_ses-{session}_epo.fif")
        epochs_of(values[session], table).save(f"sub-02_run-{session}_epo.fif.gz")
    for name in ("sub-01_ses-{}_epo.fif", "sub-02_run-{}_epo.fif.gz"):
        (found,) = na.read_patterns([name.format(1), name.format(2)])
        assert len(set(na.Design.from_table(found.conditions, ["a", "b"]).runs)) == 4
    days = na.read_patterns([f"sub-01_ses-{n}_epo.fif" for n in (1, 2)], subject_column="session")
    assert [day.subject for day in days] == ["1", "2"]


@pytest.mark.parametrize("other", ["sub-01_run-1_proc-clean_epo.fif", "sub-01_epo.fif"])
def test_files_that_may_hold_the_same_trials_are_joined_only_by_name(values, other):
    epochs_of(values[0]).save("sub-01_run-1_epo.fif")
    epochs_of(values[1]).save(other)
    with pytest.raises(na.InputError, match=r"may hold the same trials.*subject_names"):
        na.read_patterns(".")
    (found,) = na.read_patterns(".", subject_names=["01", "01"])
    assert found.conditions["run"].value_counts().tolist() == [12, 12]


def test_subjects_in_one_file_are_those_of_their_own_files(values):
    kinds, each = ["eeg", "eeg", "mag", "mag"], [values[0] * UNITS, values[1] * UNITS**1.1]
    for name, data in zip("pq", each, strict=True):
        epochs_of(data, kinds=kinds).save(f"{name}-epo.fif")
    table = pd.concat([TRIALS.assign(participant_id=name) for name in "pq"])
    epochs_of(np.concatenate(each), table, kinds).save("all-epo.fif")
    alone = na.read_patterns(["p-epo.fif", "q-epo.fif"])
    epochs_of(np.concatenate(each), None, kinds).save("bare-epo.fif")
    together = na.read_patterns("all-epo.fif") + na.read_patterns("bare-epo.fif", table)
    for found, own in zip(together, 2 * alone, strict=True):
        assert found.subject == own.subject
        assert_holds(found, own.data)


def test_files_whose_metadata_name_one_subject_do_not_count_as_two(values):
    for name, data in zip(["morning", "evening"], values, strict=False):
        epochs_of(data, TRIALS.assign(subject="p")).save(f"{name}-epo.fif")
    with pytest.raises(na.InputError, match="subject_column"):
        na.read_patterns(".")
    assert [len(p.data) for p in na.read_patterns(".", subject_column="subject")] == [24]


def rejected(data):
    """Cut from a recording in which a response follows each trial. Trials 2 and 7 are rejected."""
    raw = np.zeros((4, 1300))
    for trial, values in enumerate(data):
        raw[:, 100 * trial + 50 : 100 * trial + 53] = values
    events = np.c_[50 + 50 * np.arange(24), np.zeros(24, int), np.tile([1, 9], 12)]
    raw = mne.io.RawArray(raw, mne.create_info([*"wxyz"], 100, "eeg"))
    return mne.Epochs(raw, events, {"shown": 1}, 0, 0.02, None, preload=True).drop([2, 7])


@pytest.mark.parametrize("rows", [np.arange(12), np.arange(12).repeat(2), np.r_[:2, 3:7, 8:12]])
def test_a_log_of_the_trials_the_events_or_the_epochs(values, rows):
    epochs, kept = rejected(values[0]), TRIALS.drop([2, 7])
    epochs.save("sub-01-epo.fif")
    write_tsv(TRIALS.iloc[rows], "log.tsv")
    for found in (na.read_patterns(".", "log.tsv")[0], na.from_mne(epochs, "log.tsv")):
        assert_holds(found, values[0][kept.index], kept)


def test_onsets_are_seconds_of_the_recording_where_that_is_known(values):
    epochs, onsets = rejected(values[0]), np.delete(np.arange(12) + 0.5, [2, 7])
    epochs.decimate(2).save("sub-01-epo.fif")
    for found in (na.read_patterns(".")[0], na.from_mne(epochs)):
        np.testing.assert_allclose(found.conditions["onset"], onsets)
    epochs.metadata = pd.DataFrame({"Onset": onsets + 9})
    assert [*na.from_mne(epochs).conditions] == ["Onset", "trial_type"]
    counted = mne.concatenate_epochs([epochs_of(values[0]), epochs_of(values[1]).drop([4])])
    assert "onset" not in na.from_mne(counted).conditions
    epochs.metadata = pd.DataFrame({"number": range(10)})
    epochs.save("sub-01-epo.fif", overwrite=True)
    (found,) = na.read_patterns(".", lookup={"number": range(10), "onset": onsets + 3})
    assert found.conditions["onset"].tolist() == (onsets + 3).tolist()


def test_one_log_for_all_subjects_and_runs(values):
    logs = {}
    for data, key in zip(values, [(1, 2), (1, 1), (2, 1), (2, 2)], strict=True):
        rejected(data).save("sub-0{}_run-0{}_epo.fif".format(*key))
        logs[key] = TRIALS.iloc[np.roll(range(12), sum(key))].reset_index(drop=True)
    write_tsv(pd.concat(logs, names=["subject", "run"]).reset_index([0, 1]), "log.tsv")
    first, _ = na.read_patterns(".", "log.tsv")
    data = np.concatenate(np.delete(values[[1, 0]], [2, 7], axis=1))
    assert_holds(first, data, pd.concat(logs[1, run].drop([2, 7]) for run in (1, 2)))


def test_logs_that_are_in_doubt(values):
    rejected(values[0]).save("sub-01-epo.fif")
    with pytest.raises(na.InputError, match=r"sub-01-epo.fif: .* 11 rows.* 10 epochs.* 12 or 24"):
        na.read_patterns("sub-01-epo.fif", TRIALS[:11])
    log, kept = TRIALS.assign(trial=range(12)).sort_values("a"), TRIALS.drop([2, 7])
    with pytest.raises(na.InputError, match="match_rows"):
        na.read_patterns("sub-01-epo.fif", log)
    (found,) = na.read_patterns("sub-01-epo.fif", log, match_rows="trial")
    assert_holds(found, values[0][kept.index], kept)
    with pytest.raises(na.InputError, match="match_rows"):
        na.from_mne(rejected(values[0]), log)
    assert_holds(na.from_mne(rejected(values[0]), log, match_rows="trial"), found.data, kept)
    epochs_of(values[0], None)[::-1].save("sub-02-epo.fif")
    with pytest.raises(na.InputError, match="could follow either"):
        na.read_patterns("sub-02-epo.fif", TRIALS)
    for how, order in {"position": TRIALS, "index": TRIALS[::-1]}.items():
        (found,) = na.read_patterns("sub-02-epo.fif", TRIALS, match_rows=how)
        assert_holds(found, values[0][::-1], order)
    epochs_of(values[0]).save("sub-03-epo.fif")
    with pytest.raises(na.InputError, match="another 'a' than the epochs"):
        na.read_patterns("sub-03-epo.fif", 1 - TRIALS, factors=["a", "b"])


def test_subjects_at_different_rates(values):
    """Activity is a straight line in time, so its value anywhere is known."""

    def line(subject, times):
        return values[subject, ..., :1] + values[subject, ..., 1:2] * times

    axes = np.arange(-25, 51) / 250, np.arange(-20, 16) / 100
    both = [epochs_of(line(n, t), rate=1 / (t[1] - t[0]), tmin=t[0]) for n, t in enumerate(axes)]
    for number, epochs in enumerate(both):
        epochs.save(f"sub-{number}-epo.fif")
    shared = np.arange(-10, 16) / 100
    for given in (".", list(map(na.from_mne, both))):
        for number, found in enumerate(na.read_patterns(given)):
            np.testing.assert_allclose(found.times, shared)
            assert_holds(found, line(number, shared))
            assert "interpolated" in found.provenance["warnings"][0]
    for number, found in enumerate(na.read_patterns(".", sliding="0.1:0.1")):
        assert found.times.tolist() == [-0.1, 0]
        middles = np.array([-0.05, 0.05]) - [0.002, 0.005][number]
        assert_holds(found, line(number, middles))
    with pytest.raises(na.InputError, match="that all cover"):
        na.read_patterns(".", window="-0.2:0")


def test_power_has_a_feature_for_each_channel_and_frequency(rng):
    events = np.c_[100 * np.arange(12), np.zeros(12, int), np.ones(12, int)]
    epochs = epochs_of(
        rng.normal(size=(12, 4, 60)), events=events, kinds=["eeg", "eog", "eeg", "eeg"]
    )
    epochs.info["bads"] = ["z"]
    options = {"n_cycles": 2, "decim": 20, "picks": "all"}
    power = epochs.compute_tfr("morlet", [10, 20], **options)
    found, good = na.from_mne(power), power.data[:, [0, 2]]
    assert found.features == ("w 10 Hz", "w 20 Hz", "y 10 Hz", "y 20 Hz")
    assert found.conditions["trial"].tolist() == [*range(1, 13)]
    sds = np.sqrt(good.var(axis=(0, 3)).mean(axis=0))[:, None]
    assert_holds(found, (good / sds).reshape(12, 4, 3))
    with pytest.raises(na.InputError, match="output='power'"):
        na.from_mne(epochs.compute_tfr("morlet", [10], output="complex", **options))
    for mean in (power.average(), epochs.average()):
        with pytest.raises(na.InputError, match="no trials here"):
            na.from_mne(mean)


def test_source_estimates(values, rng):
    vertices = [np.array([1, 5]), np.array([0, 7])]
    trials = [mne.SourceEstimate(trial, vertices, -0.01, 0.01) for trial in values[0]]
    found = na.from_mne(iter(trials), conditions=TRIALS)
    assert_holds(found, values[0])
    assert found.times.tolist() == [-0.01, 0, 0.01]
    assert [s.indices.tolist() for s in found.features.structures] == [[1, 5], [0, 7]]
    vectors = rng.normal(size=(12, 2, 3, 5))
    found = na.from_mne(
        [mne.VolVectorSourceEstimate(v, vertices[:1], 0, 1) for v in vectors], TRIALS
    )
    np.testing.assert_array_equal(found.data[:, found.features.index("0_5_y")], vectors[:, 1, 1])
    with pytest.raises(na.InputError, match="a row for each of the 12"):
        na.from_mne(trials)
    trials[3] = mne.SourceEstimate(values[0, 3], vertices[::-1], -0.01, 0.01)
    with pytest.raises(na.InputError, match="estimate 4 has other sources"):
        na.from_mne(trials, TRIALS)
