"""Each variant of the model against nilearn or statsmodels under the same design."""

import pickle
import tracemalloc

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from bids_study import MOTION, design_matrix, ols, read_json, read_tsv, write_json, write_tsv
from nilearn.glm.first_level import compute_regressor, run_glm
from scipy.signal import detrend
from scipy.stats import gamma
from statsmodels.stats.outliers_influence import variance_inflation_factor

import neuroabstract as na
from neuroabstract.glm import subject


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, atol=2e-5)


@pytest.mark.parametrize("hrf_model", ["spm", "glover"])
def test_least_squares_all(study, hrf_model):
    runs = [study.run(run=run).write() for run in "12"]
    patterns = study.patterns(hrf_model=hrf_model)
    assert_close(
        patterns.data, np.vstack([ols(r.design(hrf_model=hrf_model), r.series) for r in runs])
    )
    assert patterns.conditions["run"].tolist() == 12 * ["1"] + 12 * ["2"]
    assert patterns.conditions["b"].tolist() == [str(b) for r in runs for b in r.events["b"]]


def test_least_squares_separate(study):
    run = study.run().write()
    designs = [run.design(names=np.where(np.arange(12) == i, "one", "rest")) for i in range(12)]
    expected = [ols(design, run.series)[0] for design in designs]
    assert_close(study.patterns(method="lss").data, expected)


def test_ar1_prewhitening(study):
    run = study.run().write()
    labels, fits = run_glm(run.series, run.design().to_numpy(), noise_model="ar1")
    found = study.patterns(noise_model="ar1").data
    assert len(fits) > 5
    for label, fit in fits.items():
        assert_close(found[:, labels == label], fit.theta[:12])


def test_least_squares_separate_with_ar1(study):
    """The autocorrelation comes from one model of all events together."""
    run = study.run().write()
    labels, _ = run_glm(run.series, run.design(names=12 * ["all"]).to_numpy(), noise_model="ar1")
    found = study.patterns(method="lss", noise_model="ar1").data
    design = run.design(names=["one", *11 * ["rest"]]).to_numpy()
    for column in range(5):
        whiten = np.eye(100) - float(labels[column]) * np.eye(100, k=-1)
        fit = sm.OLS(whiten @ run.series[:, column], whiten @ design).fit()
        assert_close(found[0, column], fit.params[0])


def test_censored_frames_are_left_out_of_the_fit(study):
    run = study.run()
    run.confounds.loc[[30, 71], "trans_x"] += 2
    run.write()
    kept = np.delete(np.arange(100), [30, 31, 71, 72])
    result = study.fit(censor_fd=0.9)
    expected = sm.OLS(run.series[kept], run.design().to_numpy()[kept]).fit().params[:12]
    assert_close(na.read_patterns(result.folder)[0].data, expected)
    assert result.table["n_censored"][0] == 4 and 2 < result.table["max_fd"][0] < 2.3


@pytest.mark.parametrize(("column", "unit"), [("rt", 1), ("rt_in_ms", 1000)])
def test_reaction_time_regressor(study, rng, column, unit):
    run, times = study.run(), rng.uniform(0.4, 1.5, 12)
    times[4] = np.nan
    run.events[column] = times * unit
    run.write()
    answered = np.array([run.events["onset"], times, np.ones(12)])[:, ~np.isnan(times)]
    rt = compute_regressor(answered, "spm", run.frame_times)[0]
    found = study.patterns(rt=column).data
    np.testing.assert_allclose(found, ols(np.hstack([run.design(), rt]), run.series), atol=1e-4)


def test_reaction_times_that_cannot_be_seconds_are_refused(study):
    run = study.run()
    run.events["rt"] = 850
    run.write()
    with pytest.raises(na.InputError, match="cannot be seconds"):
        study.fit(rt="rt")


def test_baseline_rows_are_not_modelled_and_unselected_ones_are(study):
    run = study.run()
    run.events["phase"] = ["rest", "probe", *10 * ["Cue"]]
    run.write()
    patterns = study.patterns(baseline={"phase": "rest"}, select={"phase": "cue"})
    assert_close(patterns.data, ols(run.design().drop(columns="event000"), run.series)[1:11])


def test_collinearity_is_recorded_and_warned_of(study):
    run = study.run().write()
    design = run.design().to_numpy()
    expected = max(variance_inflation_factor(design, i) for i in range(12))
    assert study.fit().table["max_vif"][0] == pytest.approx(expected)
    rest = run.events.assign(onset=run.events["onset"] + 3, a=None, b=None)
    rest["duration"] = np.diff(run.events["onset"], append=200) - 3
    write_tsv(pd.concat([run.events, rest]), run.events_path)
    with pytest.warns(na.AnalysisWarning, match="Collinear.*`baseline`"):
        study.fit()


def test_dropped_events_and_vertices_are_recorded_with_reasons(study):
    run = study.run()
    run.events.loc[11, "onset"] = 197
    run.series[:, 3], run.series[50, 7] = 5, np.nan
    run.write()
    with pytest.warns(na.AnalysisWarning, match="outside the scan"):
        patterns = study.patterns()
    assert patterns.data.shape == (11, 40)
    assert np.flatnonzero(np.isnan(patterns.data).any(axis=0)).tolist() == [3, 7]
    report = read_json(study.out / "run-glm.json")["subjects"]["01"]["runs"][0]
    assert [event["line"] for event in report["dropped_events"]] == [13]
    assert report["dropped_features"] == {"constant": 1, "not finite": 1}
    assert read_tsv(study.out / "runs.tsv")["n_dropped_features"].tolist() == [2]


def test_the_preset_is_the_papers_577_column_model(study, data, rng):
    """The model is built here step by step, on one subject's real events."""
    t = np.linspace(0, 32, 40) - 0.785
    hrf = gamma.pdf(t, 6) - 0.167 * gamma.pdf(t, 16)
    hrf /= hrf.sum()
    np.testing.assert_allclose(
        hrf[2:8], [0.0016, 0.0203, 0.0656, 0.1195, 0.1589, 0.1728], atol=5e-5
    )
    tissue = [f"{mask}_comp_cor_{i:02}" for mask in "wc" for i in range(5)]
    task, nuisance, series, is_encoding = np.zeros((8, 576, 8, 64)), [], [], []
    for number, path in enumerate(sorted(data.glob("ds003701/sub-013/*/func/*_events.tsv"))):
        run = study.run(run=number + 1, t_r=0.785)
        run.events, run.frame_times = read_tsv(path), 0.785 * np.arange(581)
        run.series = (1000 + rng.normal(size=(581, 40))).astype(np.float32).astype(float)
        run.confounds = pd.DataFrame(rng.normal(size=(581, 16)), columns=MOTION + tissue)
        run.stem = run.stem.replace("toy", "cpro")
        run.events_path = run.events_path.with_name(run.events_path.name.replace("toy", "cpro"))
        run.write()
        modelled = run.events[run.events["task_event"].isin(["encoding", "trial"])]
        for column, event in enumerate(modelled.itertuples()):
            box, start = np.zeros(581), round(event.onset / 0.785)
            box[start : start + round(event.duration / 0.785)] = 1
            task[number, :, number, column] = np.convolve(box, hrf)[5:581]
        base = np.hstack([run.confounds, run.confounds.diff().fillna(0)])
        nuisance.append(np.hstack([base, base**2])[5:])
        series.append(detrend(run.series[5:], axis=0))
        is_encoding += list(modelled["task_event"] == "encoding")
    design = np.column_stack([task.reshape(4608, 512), np.ones(4608), np.vstack(nuisance)])
    result = na.run_glm(study.root, preset="ito2022")
    assert design.shape[1] == result.record["subjects"]["01"]["runs"][0]["n_joint_columns"] == 577
    expected = ols(design, np.vstack(series), 512)[is_encoding]
    assert_close(na.read_patterns(result.folder)[0].data, expected)


def test_the_time_between_frames_comes_from_the_header_if_no_sidecar_has_it(study):
    run = study.run(t_r=1.5).write()
    write_json(run.sidecar_path, SliceTimingCorrected=False)
    assert_close(study.patterns().data, ols(run.design(), run.series))
    assert study.fit().record["subjects"]["01"]["runs"][0]["t_r_source"] == "header"


def test_the_sidecar_outranks_the_header_with_a_warning(study):
    run = study.run().write(header_t_r=1)
    with pytest.warns(na.AnalysisWarning, match="2 s in the sidecar.*1 s in the image header"):
        assert_close(study.patterns().data, ols(run.design(), run.series))


@pytest.mark.parametrize("timing", [{"t_r": 2.0, "start": 1.0}, {"t_r": 1.97}])
def test_planted_betas_are_recovered_with_a_start_time_or_onsets_between_frames(study, timing):
    run = study.run(noise=0, **timing).write()
    np.testing.assert_allclose(study.patterns().data, run.betas, atol=1e-3)


def test_duration_zero_is_a_visible_impulse_and_a_missing_one_an_error(study):
    run = study.run(noise=0)
    run.events.loc[2, "duration"] = 0
    brief = run.events.assign(duration=run.events["duration"].replace(0, 0.04))
    design = design_matrix(brief, run.frame_times).to_numpy()[:, :12]
    run.series = 100 + design / np.where(np.arange(12) == 2, 0.04, 1) @ run.betas
    run.write()
    np.testing.assert_allclose(study.patterns().data, run.betas, atol=1e-3)
    run.events.loc[5, "duration"] = np.nan
    run.write()
    with pytest.raises(na.InputError, match=r"run-1_events.tsv, line 7: the duration is n/a"):
        study.fit()


@pytest.mark.parametrize("apart", [0, 0.001])
def test_a_duplicated_event_is_refused(study, apart):
    run = study.run()
    run.events.loc[12] = run.events.loc[3]
    run.events.loc[12, "onset"] += apart
    run.write()
    with pytest.raises(na.InputError, match="lines 5 and 14: two events at the same time"):
        study.fit()


def test_onsets_in_milliseconds_are_refused(study):
    run = study.run()
    run.events["onset"] *= 1000
    run.write()
    with pytest.raises(na.InputError, match="Give them in seconds"):
        study.fit()


def test_error_trials_stay_in_the_model_and_are_counted(study):
    run = study.run()
    run.events["accuracy"] = [0.0, 1.0, 1.0] * 4
    run.write()
    result = study.fit(select={"accuracy": 1})
    expected = ols(run.design(), run.series)[run.events["accuracy"] == 1]
    assert_close(na.read_patterns(result.folder)[0].data, expected)
    assert result.table.loc[0, ["n_events", "n_patterns"]].tolist() == [12, 8]
    assert "4 events not selected" in str(result)


@pytest.mark.parametrize("dry_run", [False, True])
def test_the_result_can_be_pickled(study, dry_run):
    study.run().write()
    result = study.fit(dry_run=dry_run)
    copy = pickle.loads(pickle.dumps(result))
    pd.testing.assert_frame_equal(copy.table, result.table)
    assert (copy.folder, copy.record, str(copy)) == (result.folder, result.record, str(result))


def test_memory_follows_one_run_and_the_slab_size_changes_nothing(study, monkeypatch):
    brain = nib.cifti2.BrainModelAxis.from_surface(np.arange(20_000), 20_000, "CortexLeft")
    first = study.run(n=20_000).write(brain)

    def peak():
        tracemalloc.start()
        study.fit(overwrite=True, n_jobs=1)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    one = peak()
    betas = na.read_patterns(study.out)[0].data
    with monkeypatch.context() as patch:
        patch.setattr(subject, "_SLAB", 7_777)
        np.testing.assert_allclose(study.patterns(overwrite=True).data, betas, atol=1e-6)
    for number in range(2, 21):
        for path in (first.events_path, first.series_path, first.confounds_path):
            path.with_name(path.name.replace("run-1", f"run-{number}")).symlink_to(path)
    assert peak() - one < first.series.size * 4


@pytest.mark.parametrize("preset", [None, "ito2022"])
def test_a_subject_without_any_pattern_is_refused_with_the_reason(study, preset):
    run = study.run()
    run.events["kind"] = "x"
    run.write()
    options = {"preset": preset, "confounds": "motion"}
    with pytest.raises(na.InputError, match=r"gives a pattern \(no modelled event is selected"):
        study.fit(baseline={"kind": "x"}, **options)
    run.events["a"] = None
    run.write()
    with pytest.raises(na.InputError, match=r"gives a pattern \(no value for a factor"):
        study.fit(**options)


def test_a_value_that_no_event_has_is_named_with_those_that_there_are(study):
    study.run().write()
    with pytest.warns(na.AnalysisWarning, match="No event has b=7; its values are 0, 1, 2"):
        study.fit(select={"b": [0, 1, 7]})
    with pytest.raises(na.InputError, match="censor_fd"):
        study.fit(censor_fd=0)
