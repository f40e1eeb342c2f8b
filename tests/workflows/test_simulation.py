"""The simulator, and whether the whole path finds what it plants."""

import shutil
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
from bids_study import read_json, read_tsv, write_json
from literal import within_sampling_error

import neuroabstract as na
from neuroabstract.studies.cpro.task import CONTEXTS, FACTORS
from neuroabstract.studies.cpro.timing import subject_events


def assert_recovers(table, truth):
    both = read_tsv(table).merge(read_tsv(truth))
    planted, others = (both[(both["code"] == "parallel") == wanted] for wanted in (True, False))
    assert len(both) == 1080 and set(others["code"]) == {"conjunctive", "none"}
    assert (planted["p_fwe"] <= 0.05).mean() >= 0.9
    assert (others["p_fwe"] <= 0.05).sum() <= 2
    return others


@pytest.mark.usefixtures("blank_pictures")
def test_demo(cli, demo):
    shutil.copytree(demo, "demo")
    said = (demo.parent / "printed.txt").read_text(encoding="utf-8")
    assert "simulated" in said and said.endswith(" demo/report.html\n")
    assert Path("demo/report.html").stat().st_size < 15e6
    others = assert_recovers("demo/ps.tsv", "demo/truth.tsv")
    assert within_sampling_error((others["p"] <= 0.05).sum(), len(others))
    assert sum(path.stat().st_size for path in Path("demo").rglob("*")) < 200e6
    assert read_json("demo/ps.json")["simulated"]
    assert len(list(Path("demo").glob("ps_*_rule.png"))) == 3
    image = nib.load("demo/ps_stat-ps_statmap.dscalar.nii")
    assert "simulated" in image.header.matrix.metadata["Description"]
    assert "Simulated data" in cli("behavior", "demo/study").out
    assert read_tsv("behavior/behavior.tsv")["accuracy"].iloc[-1] == pytest.approx(84.5, abs=8)
    in_memory = na.parallelism(na.read_patterns("demo/study"), permutations=0)
    assert str(in_memory).startswith("Simulated data")
    cli("export", "demo/study", "--out", "table")
    assert read_tsv("table/activations.tsv").shape == (3 * 128, 5 + 360)
    assert "Simulated data" in cli("ps", "table/activations.tsv", "--region-set", "systems").out


@pytest.mark.slow
def test_on_the_real_timing_planted_parcels_are_found_and_others_at_the_nominal_rate(cli, data):
    cli("simulate", "study", "--events", data / "ds003701", "--subjects", "1", "--effect", "0.5")
    assert not cli("run-glm", "study").err.count("warning")
    cli("run-glm", "study", "--preset", "ito2022", "--out", "paper")
    shutil.rmtree("study/derivatives/fmriprep")
    cli("ps", "study", "--region-set", "glasser", "--out", "ps")
    others = assert_recovers("ps/ps.tsv", "study/truth.tsv")
    assert within_sampling_error((others["p"] <= 0.05).sum(), len(others))
    cli("ps", "paper", "--preset", "ito2022", "--out", "paper-ps")
    assert_recovers("paper-ps/ps.tsv", "study/truth.tsv")


def test_the_noise_is_correlated_in_time_and_space_for_any_task(cli, study):
    study.run().write()
    words = "simulate", "new", "--events", study.root, "--factors", "a,b", "--subjects", "1"
    assert "no RepetitionTime" in cli.fails(*words)
    write_json(study.root / "task-toy_bold.json", RepetitionTime=2)
    cli(*words, "--effect", "0")
    image = nib.load(next(Path("new").rglob("*_space-fsLR_den-91k_bold.dtseries.nii")))
    assert image.shape[1] == 91_282 and image.nifti_header["intent_code"] == 3002
    series = image.get_fdata()[5:, :5000]
    z = (series - series.mean(axis=0)) / series.std(axis=0)
    assert (z[1:] * z[:-1]).mean() > 0.3
    assert (z[:, 1:] * z[:, :-1]).mean() > 0.3 + (z * z[:, ::-1]).mean()
    assert "is not empty" in cli.fails(*words)


def test_generated_timing_follows_the_real_task(data, rng):
    real = [read_tsv(path) for path in sorted(data.glob("ds003701/sub-013/*/func/*.tsv"))]
    for runs in (real, subject_events(rng, short=False)):
        cues = [run[run["task_event"] == "encoding"] for run in runs]
        for run, cue in zip(runs, cues, strict=True):
            np.testing.assert_allclose(cue["onset"], 0.785 * (5 + 36 * np.arange(16)))
            assert run["duration"].sum() == pytest.approx(0.785 * 581)
            assert run["task_event"].tolist() == real[0]["task_event"].tolist()
            named = [CONTEXTS[int(number) - 1] for number in cue["task_id"]]
            assert named == list(cue[list(FACTORS)].itertuples(index=False, name=None))
        assert len({number for cue in cues[:4] for number in cue["task_id"]}) == 64
