"""The commands on real data sets, against values computed independently of this package."""

from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
from bids_study import design_matrix, read_json, read_tsv
from nilearn.glm.first_level import run_glm

import neuroabstract as na


def ps_of(folder):
    return read_tsv(Path(folder, "ps.tsv")).set_index(["region", "factor"])["ps"]


@pytest.mark.filterwarnings("ignore:No confounds file")
@pytest.mark.parametrize("noise_model", ["ols", "ar1"])
def test_msc_motor_betas_equal_nilearns(data, tmp_path, noise_model):
    root = data / "msc-motor"
    na.run_glm(root, out=tmp_path, factors=["limb", "side"], noise_model=noise_model)
    t_r = read_json(root / "task-motor_bold.json")["RepetitionTime"]
    expected = []
    for run in (1, 2):
        events = read_tsv(next(root.glob(f"sub-*/func/*run-0{run}_events.tsv")))
        series = nib.load(next(root.glob(f"derivatives/**/*run-{run}*.nii"))).get_fdata()
        design = design_matrix(events, t_r * np.arange(len(series))).to_numpy()
        live = np.ptp(series, axis=0) > 0
        labels, fits = run_glm(series[:, live], design, noise_model=noise_model)
        betas = np.full((design.shape[1], series.shape[1]), np.nan)
        for label, fit in fits.items():
            betas[:, np.flatnonzero(live)[labels == label]] = fit.theta
        expected.append(betas[: len(events)][events["side"].notna()])
    expected = np.vstack(expected)
    scale = np.nanmax(np.abs(expected))
    np.testing.assert_allclose(na.read_patterns(tmp_path)[0].data, expected, atol=1e-6 * scale)


def test_msc_motor(data, cli):
    fitted = cli("run-glm", data / "msc-motor", "--factors", "limb,side", "--out", "glm")
    assert "No confounds file" in fitted.err
    said = cli("ps", "glm")
    assert "these contexts alone" in said.out and "abstract" not in said.out and not said.err
    np.testing.assert_allclose(ps_of("ps")["all"][["limb", "side"]], [0.507, 0.496], atol=5e-4)
    assert "different meshes" in cli.fails("ps", "glm", "--region-set", "glasser", "--out", "new")


def test_a_task_other_than_cpro_needs_its_factors(data, cli):
    error = cli.fails("run-glm", data / "msc-motor", "--out", "glm")
    assert "--factors" in error and "limb, side" in error


def assert_all_are_abstract(folder):
    table = read_tsv(f"{folder}/ps.tsv")
    assert (table["p"] <= 0.05).all() and (table["scope"] == "new contexts").all()


def test_finger_hand(data, cli):
    folder = data / "finger-hand"
    files = sorted(folder.glob("*.npy"))
    cli("ps", *files, "--conditions", folder / "conditions.tsv", "--factors", "finger,hand")
    np.testing.assert_allclose(ps_of("ps")["all"][["finger", "hand"]], [0.2769, 0.6070], atol=5e-5)
    shape = read_tsv("ps/ps.tsv")[["ps_cv", "gain_ratio"]]
    np.testing.assert_allclose(shape, [[0.713, 0.526], [0.831, 0.897]], atol=5e-4)
    assert read_tsv("ps/ps_subjects.tsv")["subject"].nunique() == 12
    assert_all_are_abstract("ps")


def test_hcp_working_memory(data, cli):
    command = "ps", data / "hcp-working-memory/activations.tsv", "--factors", "load,category"
    cli(*command, "--out", "all")
    np.testing.assert_allclose(ps_of("all")["all"], [0.2836, 0.3939], atol=5e-5)
    assert_all_are_abstract("all")
    cli(*command, "--region-set", "cabnp")
    np.testing.assert_allclose(ps_of("ps")["Frontoparietal"], [0.390, 0.120], atol=5e-4)
    np.testing.assert_allclose(ps_of("ps")["Visual2"], [0.175, 0.628], atol=5e-4)
    assert nib.load("ps/ps_stat-ps_statmap.dscalar.nii").shape == (2, 59_412)
    assert Path("ps/ps_load.png").read_bytes().startswith(b"\x89PNG")
