"""The time of each frame, the unit of the events, and what the methods say of the model."""

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from bids_study import SMALL_BRAIN, design_matrix, write_cifti, write_json, write_tsv

import neuroabstract as na
from neuroabstract.glm.record import first_level, first_level_sentences
from neuroabstract.glm.regressors import event_regressors

SLICES = [0, 1, 0.25, 1.25, 0.5, 1.5, 0.75, 1.75]


def assert_recovered(study, run, atol=1e-3):
    np.testing.assert_allclose(study.patterns().data, run.betas, atol=atol)


def methods(result):
    return " ".join(first_level_sentences(first_level(result.record["subjects"])))


def test_a_cifti_axis_that_starts_late_sets_the_first_frame(study):
    run = study.run(noise=0, start=1.0).write()
    write_cifti(run.series_path, run.series, SMALL_BRAIN, nib.cifti2.SeriesAxis(1, 2, 100))
    write_json(run.sidecar_path, RepetitionTime=2)
    assert_recovered(study, run)
    assert "sampled 1 s after each frame's nominal time, as the image header" in methods(
        study.fit()
    )
    write_json(run.sidecar_path, StartTime=0.5)
    with pytest.warns(na.AnalysisWarning, match="0.5 s in the sidecar.*1 s in the image header"):
        study.fit()


def test_a_volume_that_was_cropped_starts_at_its_offset_with_a_warning(study):
    run = study.run(noise=0, start=4.0).write()
    run.series_path.unlink()
    image = nib.Nifti1Image(run.series.T.reshape(2, 4, 5, -1, order="F"), np.eye(4))
    image.header.set_zooms((1, 1, 1, 2000))
    image.header.set_xyzt_units("mm", "msec")
    image.header["toffset"] = 4000
    image.to_filename(f"{run.stem}_space-T1w_desc-preproc_bold.nii")
    with pytest.warns(na.AnalysisWarning, match="starts at 4 s, which was used"):
        assert_recovered(study, run)


def from_old_fmriprep(study, start):
    run = study.run(noise=0, start=start).write()
    write_json(run.sidecar_path, RepetitionTime=2)
    write_json(study.root / "task-toy_bold.json", SliceTiming=SLICES)
    made_by = {"Name": "fMRIPrep", "Version": "20.2.3"}
    write_json(study.root / "derivatives/fmriprep/dataset_description.json", GeneratedBy=[made_by])
    return run


@pytest.mark.parametrize(
    ("name", "text", "start"),
    [
        ("logs/CITATION.md", "BOLD runs were slice-time corrected using `3dTshift`", 0.875),
        ("logs/CITATION.md", "(including slice-timing correction when applied)", 0),
        ("sub-01/figures/{}_desc-summary_bold.html", "Slice timing correction: Applied", 0.875),
        ("sub-01/figures/{}_desc-summary_bold.html", "Slice timing correction: Not applied", 0),
    ],
)
def test_old_fmriprep_says_in_its_reports_whether_it_moved_the_frames(study, name, text, start):
    run = from_old_fmriprep(study, start)
    path = study.root / "derivatives/fmriprep" / name.format("sub-01_task-toy_run-1")
    path.parent.mkdir()
    path.write_text(text)
    assert_recovered(study, run)
    assert ("0.875 s after each frame's nominal time, the middle" in methods(study.fit())) == bool(
        start
    )


def test_without_those_reports_its_default_is_assumed_aloud(study):
    run = from_old_fmriprep(study, 0.875)
    with pytest.warns(na.AnalysisWarning, match="taken to have corrected slice timing to 0.875 s"):
        assert_recovered(study, run)
    run = from_old_fmriprep(study, 0)
    write_json(run.sidecar_path, SliceTimingCorrected=False)
    assert_recovered(study, run)


def test_the_papers_hrf_follows_the_first_frame_too():
    onsets, durations, times = np.array([20.0]), np.array([4.0]), 2.0 * np.arange(40)
    whole = event_regressors(onsets, durations, times, "ito2022")
    np.testing.assert_allclose(event_regressors(onsets, durations, times[3:], "ito2022"), whole[3:])


def test_frames_at_uneven_times(study):
    run = study.run(noise=0).write()
    times = (6 * np.arange(34)[:, None] + [0, 2]).ravel()
    design = design_matrix(run.events, np.arange(0.0, 202, 2)).to_numpy()[times // 2, :12]
    drift = np.cos(np.pi * (times + 200 / 134) / (68 * 200 / 67))
    run.series, run.confounds = 100 + design @ run.betas + drift[:, None], run.confounds[:68]
    run.write().sidecar_path.unlink()
    write_json(study.root / "task-toy_bold.json", VolumeTiming=times.tolist())
    assert_recovered(study, run, atol=0.02)
    said = methods(study.fit())
    assert "times came from VolumeTiming" in said and "repetition time" not in said
    with pytest.raises(na.InputError, match=r"VolumeTiming.*need even ones"):
        study.fit(noise_model="ar1")
    for wrong in (times[1:], 1000 * times, times[::-1]):
        write_json(study.root / "task-toy_bold.json", VolumeTiming=wrong.tolist())
        with pytest.raises(na.InputError, match="VolumeTiming must give the time of each"):
            study.fit()


@pytest.mark.parametrize(
    ("column", "scale", "message"),
    [("duration", 1000, "most durations, such as 3000"), ("onset", 1 / 60, "in the first 2.7 s")],
)
def test_times_that_cannot_be_seconds_are_refused(study, column, scale, message):
    run = study.run()
    run.events[column] *= scale
    run.write()
    with pytest.raises(na.InputError, match=f"events.tsv: .*{message}"):
        study.fit()


def said_of(study, run):
    run.write()
    with pytest.warns(na.AnalysisWarning) as caught:
        study.fit()
    return " ".join(str(warning.message) for warning in caught)


@pytest.mark.parametrize("t_r", [0.7, 1.3, 2.0])
def test_onsets_in_frames_are_doubted(study, t_r):
    run = study.run(t_r=t_r)
    run.events["onset"] = (run.events["onset"] / t_r).round()
    assert "onsets are in seconds and not in frames" in said_of(study, run)


@pytest.mark.parametrize("durations", [12 * [33], [650] + 11 * [3]])
def test_brief_or_few_durations_in_milliseconds_are_doubted(study, durations):
    run = study.run()
    run.events["duration"] = durations
    assert "durations are in seconds" in said_of(study, run)


def test_a_run_that_gives_no_pattern_is_reported_as_such(study):
    lost, _ = (study.run(run=number).write() for number in "12")
    scans = pd.DataFrame({"onset": np.arange(0, 190, 2.0), "duration": 2.0})
    write_tsv(pd.concat([lost.events, scans]), lost.events_path)
    with pytest.warns(na.AnalysisWarning, match=r"A run gave no pattern.*toy_run-1"):
        said = str(study.fit())
    assert "12 patterns from 1 run" in said and "No pattern from 1 more run" in said


def test_the_methods_name_the_confounds_and_frames_that_were_used(study):
    run = study.run(t_r=1.5)
    run.confounds["non_steady_state_outlier00"] = np.eye(len(run.series))[0]
    run.events["latency"] = None
    run.events.loc[3, "a"] = None
    run.write()
    said = methods(study.fit())
    assert "6 confound regressors (model: default): head motion." in said
    assert "The repetition time was 1.5 s." in said and "sampled" not in said
    assert "settled were left out (1 in all)" in said and "Each run was fitted alone" in said
    assert "1 event stayed in the model but gave no pattern (no value for a factor)" in said
    assert ": head motion, differences and squares." in methods(study.fit(confounds="24p"))
    with pytest.warns(na.AnalysisWarning, match="No reaction times"):
        said = methods(study.fit(confounds="none", rt="latency"))
    assert "No confounds were" in said and "eaction time" not in said and "settled" not in said


def test_the_methods_do_not_count_reaction_time_as_a_confound(study):
    for number, latency in (("1", [0.5, None, 1.5] * 4), ("2", None)):
        run = study.run(run=number)
        run.events["latency"] = latency
        run.write()
    with pytest.warns(na.AnalysisWarning):
        said = methods(study.fit(confounds="none", rt="latency", method="lss", censor_fd=5))
    assert "modelled reaction time (latency)" in said and "in 1 of 2 runs" in said
    assert "No confounds were" in said and "each in a model of its own" in said
    assert "displacement over 5 mm" in said


def test_the_methods_tell_the_models_of_a_mixed_sample_apart(study):
    for subject in ("01", "02"):
        run = study.run(subject)
        run.events["onset"], run.events["kind"] = 2 * (run.events["onset"] // 2), list("xxy") * 4
        run.write()
    options = {"noise_model": "ar1", "hrf_model": "glover", "select": {"kind": "x"}}
    first = study.fit(participant_label="01", baseline={"kind": "y"}, **options)
    second = study.fit(participant_label="02", preset="ito2022", confounds="motion")
    entries = first.record["subjects"] | second.record["subjects"]
    one, two = " ".join(first_level_sentences(first_level(entries))).split("In model 2")
    assert "2 different models. In model 1" in one and "AR(1)" in one and "Glover" in one
    assert "kind = y formed the baseline" in one and "kind = x gave the patterns" in one
    assert "lost their first 5 frames" in two and "rounded to whole frames" in two
    assert "cosine" not in two and "rounded" not in one
