"""Stores that no longer match their study are refused, and all others are read."""

import json
import os
import shutil

import h5py
import nibabel as nib
import numpy as np
import pytest
from bids_study import read_json, write_json, write_tsv

import neuroabstract as na
from neuroabstract.io.staleness import content, differing


@pytest.fixture
def runs(study):
    runs = [study.run(subject).write() for subject in ("01", "02", "03")]
    study.fit()
    return runs


def stale(folder):
    """Why the stores are refused, or nothing if they are read."""
    try:
        na.read_patterns(folder)
    except na.InputError as error:
        return str(error)
    return ""


def analysed(folder):
    return na.parallelism(folder, permutations=0, n_jobs=1).record


def as_released(folder):
    """Take out what the first release did not write."""
    for path in folder.glob("*.h5"):
        with h5py.File(path, "r+") as file:
            provenance = json.loads(file.pop("provenance")[()])
            del provenance["sources"]
            file["provenance"] = json.dumps(provenance)
    record = read_json(folder / "run-glm.json")
    for part in (record, *record["subjects"].values()):
        del part["folders"]
    write_json(folder / "run-glm.json", **record)


def edit_events(run):
    write_tsv(run.events.assign(onset=run.events["onset"] + 1), run.events_path)


@pytest.mark.parametrize("released", [False, True])
def test_moving_copying_and_freeing_the_disk_change_nothing(study, runs, tmp_path, released):
    if released:
        as_released(study.out)
    assert stale(study.out) == ""
    moved = shutil.copytree(study.root, tmp_path / "moved", copy_function=shutil.copyfile)
    alone = shutil.copytree(study.out, tmp_path / "shared" / study.out.relative_to(study.root))
    edit_events(runs[0])
    assert "sub-01_task-toy_run-1_events.tsv" in stale(study.out)
    assert stale(alone) == stale(moved / study.out.relative_to(study.root)) == ""
    shutil.rmtree(moved / "derivatives/fmriprep")
    assert stale(moved / study.out.relative_to(study.root)) == ""


@pytest.mark.parametrize("released", [False, True])
def test_a_removed_subject_is_named_and_their_store_kept(study, runs, released):
    if released:
        as_released(study.out)
    for root in (study.root, study.root / "derivatives/fmriprep"):
        shutil.rmtree(root / "sub-02")
    said = "no longer has the runs of sub-02"
    for dry_run in (True, False):
        with pytest.warns(na.AnalysisWarning, match=said):
            result = study.fit(dry_run=dry_run)
    assert "of 2 subjects" in str(result) and len(list(study.out.glob("*.h5"))) == 3
    with pytest.warns(na.AnalysisWarning, match=said):
        assert len(analysed(study.out)["subjects"]) == 3
    study.fit(participant_label="01")


def test_a_subject_without_series_is_named_once_run_glm_has_left_them_out(study, runs):
    shutil.rmtree(study.root / "derivatives/fmriprep/sub-02")
    with pytest.warns(na.AnalysisWarning) as caught:
        study.fit()
    assert "no longer has the runs of sub-02" in str(caught[-1].message)
    assert stale(study.out) == ""
    edit_events(runs[1])
    assert runs[1].events_path.name in stale(study.out)


@pytest.mark.parametrize("asked", [(), "02"])
def test_a_failed_refit_is_named_until_it_is_mended(study, runs, asked):
    before = (study.out / "sub-02_task-toy_patterns.h5").read_bytes()
    write_tsv(runs[1].confounds[:5], runs[1].confounds_path)
    with pytest.raises(na.InputError, match="Stores of an earlier fit remain: sub-02"):
        study.fit(participant_label=asked)
    assert (study.out / "sub-02_task-toy_patterns.h5").read_bytes() == before
    assert runs[1].confounds_path.name in stale(study.out)
    runs[1].write()
    study.fit()
    assert stale(study.out) == ""


@pytest.mark.parametrize(
    "changed", ["events", "confounds", "sidecar", "series", "added", "removed"]
)
def test_a_changed_input_is_refused_until_it_is_fitted_again(study, tmp_path, changed):
    brain = nib.cifti2.BrainModelAxis.from_surface(np.arange(3000), 3000, "CortexLeft")
    run = study.run(n=3000).write(brain)
    if changed == "removed":
        study.run(run="2", n=3000).write(brain)
    out = study.fit(out=tmp_path / "elsewhere").folder
    path = getattr(run, f"{changed}_path", run.events_path)
    if changed == "series":
        before = path.stat()
        run.series = run.series[::-1]
        run.write(brain)
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    elif changed == "added":
        path = study.run(run="2", n=3000).write(brain).events_path
    elif changed == "removed":
        path.unlink()
        run.series_path.unlink()
    else:
        path.write_text(path.read_text().replace("2", "3"))
    assert f"changed since the fit (sub-01: {path.name})" in stale(out)
    if changed in ("series", "added", "removed"):
        assert study.fit(out=out).record["fitted"] == ["01"] and stale(out) == ""


def test_no_command_takes_a_stale_store(study, runs, cli):
    edit_events(runs[0])
    for command in ("ps", "decode", "geometry", "export"):
        assert "Run run-glm again" in cli.fails(command, study.out, "--out", "out")
    assert study.fit().record["fitted"] == ["01"]
    assert stale(study.out) == ""


def test_events_that_have_no_series_yet_do_not_bar_a_store_for_good(study, runs):
    study.run(run="2").write().series_path.unlink()
    with pytest.warns(na.AnalysisWarning, match="events but no series"):
        assert study.fit().record["fitted"] == []
    assert stale(study.out) == ""


def test_a_large_series_is_told_from_another_with_the_same_background(tmp_path):
    frames, path = np.zeros((8, 200_000), "u1"), tmp_path / "bold.nii"
    frames.tofile(path)
    before = content(path)
    assert differing({path: before}) == differing({path: before[:16]}) == []
    frames[:, 50_000:150_000] = 1
    frames.tofile(path)
    assert differing({path: before}) == [path]
