"""Finding a study's files, and pairing each series with its events."""

import shutil
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from bids_study import (
    LEFT,
    RIGHT,
    ols,
    read_json,
    read_tsv,
    write_gifti,
    write_json,
    write_nifti,
    write_tsv,
)

import neuroabstract as na


def assert_betas(patterns, runs):
    expected = np.vstack([ols(run.design(), run.series) for run in runs])
    np.testing.assert_allclose(patterns.data, expected, atol=2e-5)


def test_runs_pair_by_number_and_unpaired_ones_are_named(study):
    runs = [study.run(run=number) for number in range(1, 13)]
    for number, run in enumerate(runs, start=1):
        run.events_path = Path(str(run.events_path).replace(f"run-{number}", f"run-{number:02}"))
        run.write()
    runs[2].events_path.unlink()
    runs[10].series_path.unlink()
    with pytest.warns(na.AnalysisWarning) as caught:
        assert_betas(study.patterns(), [*runs[:2], *runs[3:10], runs[11]])
    assert {str(warning.message) for warning in caught} == {
        "Left out: a series but no events file (sub-01_task-toy_run-3).",
        "Left out: events but no series (sub-01_task-toy_run-11).",
    }


def test_runs_of_several_sessions_stay_apart(study):
    runs = [study.run(run=run, session=session).write() for session in ("a", "b") for run in "12"]
    patterns = study.patterns()
    assert_betas(patterns, runs)
    assert patterns.conditions["run"].nunique() == 4
    assert patterns.conditions["session"].tolist() == 24 * ["a"] + 24 * ["b"]


def test_events_and_timing_are_inherited(study):
    runs = [study.run(run=run, t_r=1.6) for run in "12"]
    runs[1].events = runs[0].events
    for run in runs:
        run.write(header_t_r=1.6).sidecar_path.unlink()
        run.events_path.replace(study.root / "task-toy_events.tsv")
    write_json(study.root / "task-toy_bold.json", RepetitionTime=9)
    write_json(study.root / "sub-01/sub-01_task-toy_bold.json", RepetitionTime=1.6)
    assert_betas(study.patterns(), runs)


def test_fmriprep_20_nests_its_output_and_names_confounds_otherwise(study):
    run = study.run()
    run.stem = run.stem.replace("derivatives/fmriprep", "old/fmriprep")
    run.write().confounds_path.rename(f"{run.stem}_desc-confounds_regressors.tsv")
    write_json(run.series_path.with_suffix(".json"), grayordinates="91k")
    assert_betas(study.patterns(derivatives=study.root / "old"), [run])
    made_by = {"Name": "fMRIPrep", "Version": "20.0.1"}
    write_json(study.root / "old/fmriprep/dataset_description.json", PipelineDescription=made_by)
    with pytest.warns(na.AnalysisWarning, match="resampled CIFTI surfaces wrongly"):
        study.fit(derivatives=study.root / "old")


def test_runs_with_their_hemispheres_in_another_order_are_joined_by_place(study):
    runs = [study.run(run=run).write() for run in "12"]
    runs[1].series = np.roll(runs[1].series, 20, axis=1)
    runs[1].write(RIGHT + LEFT).series = np.roll(runs[1].series, 20, axis=1)
    assert_betas(study.patterns(), runs)


def test_fslr_gifti_loses_its_medial_wall(study, data, rng):
    run, copied = study.run().write(), rng.integers(40, size=(2, 32_492))
    run.series_path.unlink()
    for side, columns in zip("LR", copied, strict=True):
        stem = f"{run.stem}_hemi-{side}_space-fsLR_den-32k_bold"
        write_gifti(f"{stem}.func.gii", run.series[:, columns])
        write_json(f"{stem}.json", RepetitionTime=2.0)
    standard = nib.load(data / "cifti/ones.dscalar.nii").header.get_axis(1)[:59_412]
    columns = copied[np.char.endswith(standard.name, "RIGHT").astype(int), standard.vertex]
    expected = ols(run.design(), run.series)[:, columns]
    np.testing.assert_allclose(study.patterns().data, expected, atol=2e-5)


def test_volumes_with_a_mask_and_a_label_image(study, cli):
    runs = [study.run(run=run).write() for run in "12"]
    inside = np.arange(40) >= 5
    for run in runs:
        run.series_path.unlink()
        stem = f"{run.stem}_space-MNI152NLin2009cAsym_desc"
        write_nifti(f"{stem}-preproc_bold.nii.gz", run.series, (2, 4, 5))
        write_nifti(f"{stem}-brain_mask.nii.gz", [inside], (2, 4, 5))
        write_json(f"{stem}-preproc_bold.json", RepetitionTime=2.0)
    cli("run-glm", study.root, "--factors", "a,b")
    labels = 1 + np.arange(40) // 20
    write_nifti("labels.nii.gz", [labels], (2, 4, 5))
    cli("ps", study.root, "--region-set", "labels.nii.gz", "--null", "within-run", "--out", "ps")
    betas = np.vstack([ols(run.design(), run.series) for run in runs])[:, inside]
    events = pd.concat([run.events.assign(run=i) for i, run in enumerate(runs)])
    direct = na.parallelism(
        betas, events, factors=["a", "b"], regions=labels[inside], permutations=0
    )
    np.testing.assert_allclose(read_tsv("ps/ps.tsv")["ps"], direct.table["ps"], atol=1e-5)
    assert Path("ps/ps_stat-ps_statmap.nii.gz").exists()


def test_several_spaces_need_a_choice(study):
    run = study.run().write()
    shutil.copy(run.series_path, str(run.series_path).replace("fsLR", "other"))
    with pytest.raises(na.InputError, match=r"several versions of one run.*`space`"):
        study.fit()
    assert_betas(study.patterns(space="fsLR"), [run])


def write_volume(run, entities, scale=1):
    write_nifti(f"{run.stem}_{entities}_desc-preproc_bold.nii.gz", scale * run.series, (40, 1, 1))
    write_json(f"{run.stem}_{entities}_desc-preproc_bold.json", RepetitionTime=1.0)


@pytest.mark.parametrize(
    "space", ["MNIPed:cohort-2:res-2", "mniped+2:res-02", "space-MNIPed_cohort-2_res-2"]
)
def test_a_cohort_and_a_resolution_are_chosen_as_fmriprep_spells_them(study, space):
    run = study.run(t_r=1.0).write()
    run.series_path.unlink()
    for scale, grid in enumerate(["cohort-2_res-2", "cohort-2_res-1", "cohort-3_res-2"], start=1):
        write_volume(run, f"space-MNIPed_{grid}", scale)
    with pytest.raises(
        na.InputError, match="Choose one of MNIPed:cohort-2:res-1, MNIPed:cohort-2:res-2"
    ):
        study.fit(space="MNIPed")
    assert_betas(study.patterns(space=space), [run])


def test_combined_echoes_are_fitted_and_single_ones_are_not(study):
    run = study.run(t_r=1.0).write()
    for echo in (1, 2):
        write_volume(run, f"echo-{echo}", 1 + echo)
    write_volume(run, "space-T1w", 1)
    combined = run.series_path.rename(str(run.series_path).replace("_space", "_echo-1_space"))
    patterns = study.patterns()
    assert patterns.features.structures[0].name == "CORTEX_LEFT"
    assert_betas(patterns, [run])
    combined.unlink()
    assert_betas(study.patterns(), [run])
    Path(f"{run.stem}_space-T1w_desc-preproc_bold.nii.gz").unlink()
    with pytest.raises(na.InputError, match="one of several echoes"):
        study.fit()


def test_hcp_run_folders_need_a_pattern(study):
    runs = [study.run(run=run, session="01").write() for run in ("01", "02")]
    for number, run in enumerate(runs, start=1):
        folder = study.root / f"derivatives/hcp/01/MNINonLinear/Results/Task{number}"
        folder.mkdir(parents=True)
        run.series_path.rename(folder / f"Task{number}_Atlas_MSMAll.dtseries.nii")
        np.savetxt(folder / "Movement_Regressors.txt", np.tile(run.confounds, 2))
    shutil.rmtree(study.root / "derivatives/fmriprep")
    with pytest.raises(na.InputError, match=r"Task1, Task2.*run_pattern="):
        study.fit(space="MSMAll")
    assert_betas(study.patterns(space="MSMAll", run_pattern="Task{run}"), runs)


def test_denoised_xcpd_series_are_refused(study):
    run = study.run().write()
    run.series_path.rename(str(run.series_path).replace("_bold", "_desc-denoised_bold"))
    with pytest.raises(na.InputError, match=r"XCP-D series.*remove task signal"):
        study.fit()


def test_rest_runs_are_ignored_and_participants_without_a_folder_reported(study):
    run = study.run().write()
    shutil.copy(run.series_path, str(run.series_path).replace("task-toy", "task-rest"))
    write_tsv(run.events[:0], str(run.events_path).replace("task-toy", "task-rest"))
    write_tsv(
        pd.DataFrame({"participant_id": ["sub-01", "sub-44"]}), study.root / "participants.tsv"
    )
    with pytest.warns(na.AnalysisWarning, match=r"participants.tsv, but no folder \(sub-44\)"):
        assert_betas(study.patterns(), [run])
    assert "sub-44" in read_json(study.out / "run-glm.json")["subjects"]["44"]["left_out"]


def test_a_dry_run_lists_what_is_there_and_writes_nothing(study, cli):
    runs = [study.run(run=run).write() for run in "1234"]
    runs[1].confounds_path.unlink()
    runs[2].events_path.unlink()
    runs[3].series_path.unlink()
    lines = cli("run-glm", study.root, "--factors", "a,b", "--dry-run").out.splitlines()
    assert "2 runs of 1 subject paired" in lines[0]
    assert [" ".join(line.split()[1:]) for line in lines[1:]] == [
        "series, events, confounds to fit: new",
        "series, events to fit: new",
        "- left out: a series but no events file",
        "- left out: events but no series",
    ]
    assert not study.out.parent.exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["nowhere"], "nowhere is not a folder"),
        (["."], "has no derivatives/fmriprep"),
        (["study", "--task", "other"], "no task 'other'"),
        (["study", "--participant-label", "7"], "no sub-7"),
        (["study", "--factors", "a,c"], "no column 'c'"),
        (["study", "--factors", "a,duration"], "'duration' has one level"),
        (["study", "--factors", "a,b", "--select", "a=9"], "no event has a=9"),
        (["study", "--factors", "a,b", "--select", "a"], "COLUMN=VALUE"),
        (["study", "--factors", "a,b", "--confounds", "25p"], "no column '25p'"),
    ],
)
def test_bad_input_to_run_glm(study, cli, words, message):
    study.run().write()
    assert message in cli.fails("run-glm", *words)


def test_a_dry_run_names_a_subject_whose_files_cannot_be_paired(study):
    study.run("01").write()
    events = study.run("02").write().events_path
    shutil.copy(events, str(events).replace("run-1", "run-01"))
    first, second = study.fit(dry_run=True).table["status"]
    assert first == "to fit: new" and "name one run" in second


def test_a_study_without_events_or_without_their_series_is_refused(study):
    run = study.run().write()
    other = run.events_path.rename(str(run.events_path).replace("task-toy", "task-other"))
    with pytest.raises(na.InputError, match=r"01 in task other.*no preprocessed series"):
        study.fit()
    other.unlink()
    with pytest.raises(na.InputError, match="has no events for 01"):
        study.fit()
