"""The Snakemake workflow: run from simulated derivatives, and dry-run from an accession."""

import itertools
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml
from bids_study import read_json, read_tsv, write_json
from literal import factorial

PIPELINES = Path(__file__).parents[2] / "pipelines"


def snakemake(folder, config, *words, profile="local"):
    (folder / "config.json").write_text(json.dumps(config))
    command = [sys.executable, "-m", "snakemake", "-s", PIPELINES / "Snakefile", *words]
    command += ["--profile", PIPELINES / "profiles" / profile, "--configfile", "config.json"]
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": path, "XDG_CACHE_HOME": str(folder / "cache")}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


@pytest.fixture
def config(study, tmp_path):
    study.root = tmp_path / "my study; $HOME"
    return {
        "bids_dir": study.root.name,
        "derivatives": f"{study.root.name}/derivatives/fmriprep",
        "out": "the results",
        "task": "toy",
        "glm": "--factors a,b",
        "geometries": {"whole": None},
        "analyses": {"main": {"geometry": "whole", "command": "ps --permutations 50"}},
    }


def test_from_betas_a_new_subject_needs_one_job_of_their_own(tmp_path, rng):
    def add(label):
        factorial(2, 3, runs=2).to_csv(tmp_path / f"log-{label}.tsv", sep="\t", index=False)
        np.save(tmp_path / f"betas {label}.npy", rng.normal(size=(12, 9)))

    config = {
        "out": "out",
        "patterns": "betas {subject}.npy",
        "geometries": {"own": "--conditions log-{subject}.tsv --factors a,b"},
        "analyses": {"main": {"geometry": "own", "command": "ps"}},
    }
    add("1"), add("2")
    status, said = snakemake(tmp_path, config, "out/steps/analysis-main.done")
    assert status == 0, said
    assert read_json(tmp_path / "out/main/ps.json")["subjects"] == ["1", "2"]
    add("3")
    said = snakemake(tmp_path, config, "--dry-run")[1]
    assert said.count("neuroabstract geometry") == 1 and "log-3.tsv" in said
    assert ".npy" not in re.search("neuroabstract ps .*", said)[0]


@pytest.mark.slow
def test_from_epochs_with_a_file_for_each_run(tmp_path, rng):
    import mne

    info, trials = mne.create_info(5, 100.0, "eeg"), factorial(2, 2).iloc[[0, 1, 2, 3] * 2]
    for label, run in itertools.product("AB", (1, 2)):
        epochs = mne.EpochsArray(rng.normal(size=(8, 5, 3)), info, metadata=trials)
        epochs.save(tmp_path / f"sub-{label}_run-{run}-epo.fif")
    config = {
        "out": "out",
        "patterns": "sub-{subject}_run-*-epo.fif",
        "geometries": {"own": "--factors a,b"},
        "analyses": {"ps": {"geometry": "own", "command": "ps"}, "decode": "decode --factors a,b"},
    }
    status, said = snakemake(tmp_path, config)
    assert status == 0, said
    for name in ("ps", "decode"):
        assert read_tsv(tmp_path / f"out/{name}/{name}.tsv")["n_subjects"].tolist() == [2] * 6


@pytest.mark.slow
def test_from_existing_derivatives_to_the_report(study, config, tmp_path):
    for subject in "01", "02":
        study.run(subject).write()
    status, said = snakemake(tmp_path, config)
    assert status == 0, said
    assert "Parallelism in 2 subjects" in (tmp_path / "the results/report.html").read_text()


@pytest.mark.slow
def test_only_failed_and_changed_subjects_are_fitted_again(study, config, tmp_path):
    runs = [study.run(subject).write() for subject in ("01", "02", "03")]
    runs[1].series_path.write_text("damaged")
    status, said = snakemake(tmp_path, config)
    out = tmp_path / "the results"
    assert status != 0 and f"{runs[1].series_path.name} cannot be read" in said
    stores = {path: path.stat().st_mtime_ns for path in out.glob("glm/*.h5")}
    assert len(stores) == 2

    runs[1].write()
    status, said = snakemake(tmp_path, config)
    assert status == 0, said
    assert stores == {path: path.stat().st_mtime_ns for path in stores}
    assert read_tsv(out / "main/ps.tsv")["n_subjects"].tolist() == [3, 3]
    assert "Parallelism in 3 subjects" in (out / "report.html").read_text()
    assert "Nothing to be done" in snakemake(tmp_path, config, "--dry-run")[1]

    study.run("03").write()
    said = snakemake(tmp_path, config, "--dry-run")[1]
    assert said.count("neuroabstract run-glm") == 1 and "--participant-label 03" in said


def test_a_job_is_planned_for_each_network_seed(tmp_path):
    job = {"command": "zero-shot --regimes vanilla", "seeds": 2}
    status, said = snakemake(tmp_path, {"out": "out", "networks": {"first": job}}, "--dry-run")
    assert status == 0 and said.count("--train-only") == 2, said
    assert said.count("neuroabstract ann zero-shot") == 3


@pytest.mark.slow
def test_network_seeds_are_jobs_of_their_own(tmp_path):
    job = {"command": "zero-shot --regimes vanilla", "seeds": 2}
    status, said = snakemake(tmp_path, {"out": "out", "networks": {"first": job}})
    assert status == 0 and said.count("--train-only") == 2 and "2 of 2 runs are kept" in said
    assert read_tsv(tmp_path / "out/first/zero_shot.tsv")["seed"].tolist() == [0, 1]
    report = (tmp_path / "out/report.html").read_text()
    assert "we ran 2 networks" in report and "128 ReLU units" in report


@pytest.mark.parametrize("profile", ["local", "slurm"])
def test_the_shipped_config_plans_every_step(tmp_path, profile):
    config = yaml.safe_load((PIPELINES / "config.yaml").read_text())
    (tmp_path / "license.txt").touch()
    config["participants"] = ["013", "sub-081"]
    status, said = snakemake(tmp_path, config, "--dry-run", profile=profile)
    assert status == 0, said
    counts = {
        "neuroabstract fetch ds003701": 2,
        "neuroabstract link-fieldmaps": 2,
        "apptainer build": 1,
        "--cifti-output 91k": 2,
        "--fs-subjects-dir /out/sourcedata/freesurfer-081": 1,
        "find results/fmriprep/sourcedata/freesurfer-081 -name 'IsRunning*' -delete": 1,
        "neuroabstract run-glm": 2,
        "neuroabstract geometry --region-set glasser": 2,
        "neuroabstract ps": 2,
        "neuroabstract report": 1,
        "runtime=2160": 2 * (profile == "slurm"),
    }
    assert {words: said.count(words) for words in counts} == counts


def test_the_local_profile_has_memory_for_one_fmriprep_at_a_time():
    profile = yaml.safe_load((PIPELINES / "profiles/local/config.yaml").read_text())
    rule = (PIPELINES / "Snakefile").read_text().partition("rule fmriprep:")[2]
    assert profile["resources"]["mem_mb"] // int(re.search(r"mem_mb=([\d_]+)", rule)[1]) == 1


def test_labels_that_yaml_read_as_numbers_are_refused(tmp_path):
    config = yaml.safe_load((PIPELINES / "config.yaml").read_text()) | {"participants": [11]}
    status, said = snakemake(tmp_path, config, "--dry-run")
    assert status != 0 and "YAML reads 013 as 11" in said


def test_the_working_copy_links_field_maps_and_leaves_the_dataset_alone(cli):
    for subject, directions in {"013": ["j-", "j"], "081": ["j-", "j"], "100": ["j"]}.items():
        session, stem = Path(f"raw/sub-{subject}/ses-01"), f"sub-{subject}_ses-01"
        for kind in ("fmap", "func"):
            (session / kind).mkdir(parents=True)
        for name, direction in zip(("AP", "PA"), directions, strict=False):
            fieldmap = session / f"fmap/{stem}_acq-se{name}_dir-{name}_epi"
            fieldmap.with_suffix(".nii.gz").write_text("image")
            write_json(fieldmap.with_suffix(".json"), PhaseEncodingDirection=direction)
        (session / f"func/{stem}_task-cpro_run-01_bold.nii.gz").write_text("image")
    own = "sub-013/ses-01/func/sub-013_ses-01_task-cpro_run-01_bold.json"
    write_json(f"raw/{own}", TaskName="CPRO", EchoTime=0.03)
    write_json("raw/task-cpro_bold.json", TaskName="", RepetitionTime=0.785)
    before = {path: path.read_bytes() for path in Path("raw").rglob("*.*")}

    said = cli("link-fieldmaps", "raw", "work").out
    assert "linked (sub-013/ses-01, sub-081/ses-01)" in said and "not linked" in said
    assert before == {path: path.read_bytes() for path in Path("raw").rglob("*.*")}
    for subject, fields in {"013": {"TaskName": "CPRO", "EchoTime": 0.03}, "081": {}}.items():
        names = [
            read_json(p)["B0FieldIdentifier"] for p in Path().glob(f"work/*{subject}/*/fmap/*n")
        ]
        assert len(names) == 2 and names[0] == names[1]
        sidecar = read_json(Path("work", own.replace("013", subject)))
        assert sidecar == {"TaskName": "cpro", "B0FieldSource": names[0]} | fields
    assert all(p.is_symlink() and p.read_text() == "image" for p in Path("work").rglob("*.gz"))
    assert "already linked" in cli("link-fieldmaps", "work", "again").out
    assert "is not empty" in cli.fails("link-fieldmaps", "raw", "work")
    assert "no sub-7" in cli.fails("link-fieldmaps", "raw", "x", "--participant-label", 7)
