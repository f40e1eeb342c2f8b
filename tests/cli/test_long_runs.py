"""Resuming, and what a kill, a full disk, a damaged file or a second job leaves behind."""

import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from bids_study import read_json, read_tsv

import neuroabstract as na

SUBJECTS = ["01", "02", "03"]


@pytest.fixture
def runs(study):
    return [study.run(subject).write() for subject in SUBJECTS]


def start(study, *words, prelude=""):
    """Start `run-glm` in another process, after some lines of Python."""
    code = f"{prelude}\nfrom neuroabstract.cli import main\nraise SystemExit(main())"
    command = [sys.executable, "-c", code, "run-glm", study.root, "--factors", "a,b", *words]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def stores(study):
    return {path.name[4:6]: path.read_bytes() for path in sorted(study.out.glob("*.h5"))}


def on_second_subject(action):
    """Lines that do something while the second subject's store is open and half written."""
    return f"""
import os, signal, time
from neuroabstract.glm.subject import SubjectModel
betas, calls = SubjectModel.betas, []
def interrupted(self, n_jobs):
    calls.append(self)
    yield from betas(self, n_jobs)
    if len(calls) == 2:
        {action}
SubjectModel.betas = interrupted
"""


def test_finished_subjects_are_not_fitted_again_unless_something_changed(study, runs):
    assert study.fit().record["fitted"] == SUBJECTS
    assert study.fit().record["fitted"] == []
    runs[0].events.loc[0, "onset"] += 1
    runs[0].write()
    os.utime(runs[2].series_path, (0, 0))
    os.utime(runs[1].events_path, (0, 0))
    assert study.fit().record["fitted"] == ["01", "03"]
    study.run("02", run="2").write()
    assert study.fit().record["fitted"] == ["02"]
    plan = study.fit(confounds="24p", dry_run=True).table
    assert set(plan["status"]) == {"to fit: settings changed (confounds)"}
    assert study.fit(confounds="24p", participant_label="sub-01").record["fitted"] == ["01"]
    with pytest.warns(na.AnalysisWarning) as caught:
        na.parallelism(study.out)
    assert any("different settings (confounds)" in str(warning.message) for warning in caught)


@pytest.mark.parametrize("name", ["SIGKILL", "SIGINT"])
def test_a_killed_run_resumes(study, runs, name):
    # A process that was started in the background inherits a SIGINT that is ignored.
    listen = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    job = start(study, prelude=listen + on_second_subject(f"os.kill(os.getpid(), signal.{name})"))
    job.communicate()
    assert job.returncode == (-signal.SIGKILL if name == "SIGKILL" else 130)
    before = stores(study)
    assert list(before) == ["01"]
    assert study.fit().record["fitted"] == ["02", "03"]
    assert stores(study)["01"] == before["01"]
    assert not list(study.out.glob(".*partial*"))
    assert read_tsv(study.out / "runs.tsv")["subject"].tolist() == [1, 2, 3]


@pytest.mark.parametrize("room", [0.01, 0.3, 0.6, 0.9])
def test_a_full_disk_is_one_line_and_loses_nothing(study, runs, room):
    """A limit on file size makes writes fail as a full disk does."""
    study.fit()
    before = stores(study)
    room = int(room * len(before["01"]))
    limit = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({room}, {room}))"
    job = start(study, "--confounds", "24p", prelude=limit)
    error = job.communicate()[1].splitlines()
    assert job.returncode == 1 and len(error) == 2, error
    assert error[1].startswith(f"error: Cannot write to {study.out}: File too large.")
    assert stores(study) == before and not list(study.out.glob(".*partial*"))


def truncate(path):
    path.write_bytes(path.read_bytes()[:-1000])


def unfetch(path):
    path.unlink()
    path.symlink_to("../../.git/annex/objects/MD5E-s1--0.nii")


@pytest.mark.parametrize(
    ("damage", "which", "message"),
    [
        (truncate, "series_path", "is cut short"),
        (truncate, "confounds_path", "Use the table|under a header"),
        (unfetch, "series_path", "datalad get"),
        (unfetch, "events_path", "datalad get"),
        (unfetch, "confounds_path", "datalad get"),
        (unfetch, "sidecar_path", "datalad get"),
        (lambda path: path.write_text("<html>"), "series_path", "cannot be read as CIFTI"),
        (lambda path: path.write_text("{"), "sidecar_path", "cannot be read as a JSON"),
        (lambda path: path.write_text(""), "events_path", "is empty"),
    ],
)
def test_one_bad_subject_does_not_stop_the_others(study, runs, damage, which, message):
    path = getattr(runs[1], which)
    damage(path)
    with pytest.raises(na.InputError, match=f"1 of 3 subjects failed.*{path.name}.*({message})"):
        study.fit()
    assert list(stores(study)) == ["01", "03"]
    assert path.name in read_json(study.out / "run-glm.json")["subjects"]["02"]["error"]
    path.unlink()
    runs[1].write()
    assert study.fit().record["fitted"] == ["02"]
    assert "error" not in read_json(study.out / "run-glm.json")["subjects"]["02"]


def test_a_damaged_store_is_named_and_made_again(study, runs):
    study.fit()
    expected = na.read_patterns(study.out)[1].data
    truncate(study.out / "sub-02_task-toy_patterns.h5")
    with pytest.raises(na.InputError, match=r"sub-02_task-toy_patterns\.h5 cannot be read"):
        na.parallelism(study.out)
    assert study.fit().record["fitted"] == ["02"]
    np.testing.assert_array_equal(na.read_patterns(study.out)[1].data, expected)


def test_two_jobs_in_one_folder_take_turns_and_fit_each_subject_once(study, runs, tmp_path):
    waiting, go = tmp_path / "waiting", tmp_path / "go"
    pause = f"open('{waiting}', 'w')\n        while not os.path.exists('{go}'): time.sleep(.02)"
    first = start(study, prelude=on_second_subject(pause))
    while not waiting.exists() and first.poll() is None:
        time.sleep(0.02)
    second = start(study, "--participant-label", "02")
    said = second.stderr.readline()
    go.touch()
    outputs = [job.communicate()[0] for job in (first, second)]
    assert "Another job holds" in said
    assert first.returncode == second.returncode == 0
    assert "not fitted again: 1 subject" in outputs[1]
    assert list(read_json(study.out / "run-glm.json")["subjects"]) == SUBJECTS
    assert len(read_tsv(study.out / "runs.tsv")) == len(na.read_patterns(study.out)) == 3
