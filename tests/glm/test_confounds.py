"""Confound models, on made-up tables and on those of real fMRIPrep releases."""

import shutil

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from bids_study import MOTION, ols, read_json, read_tsv, write_json, write_nifti
from scipy.signal import detrend
from scipy.stats import zscore

import neuroabstract as na
from neuroabstract.glm.confounds import Confounds

TISSUES = ["csf", "white_matter", "global_signal"]


def expanded(table):
    changes = table.diff().fillna(0)
    return np.hstack([table, changes, table**2, changes**2])


def assert_fitted_with(patterns, run, regressors):
    design = np.hstack([run.design([]), regressors])
    design /= np.r_[np.ones(12), np.linalg.norm(design[:, 12:], axis=0)]
    np.testing.assert_allclose(patterns.data, ols(design, run.series), atol=1e-4)


@pytest.fixture
def run(study, rng):
    run = study.run()
    components = [f"{mask}_comp_cor_{i:02}" for mask in "awc" for i in range(7)]
    for name in [*TISSUES, *components, "pulse"]:
        run.confounds[name] = rng.normal(size=100)
    return run.write()


def first(mask, n):
    return [f"{mask}_comp_cor_{i:02}" for i in range(n)]


@pytest.mark.parametrize(
    ("model", "regressors"),
    [
        ("default", lambda table: table[MOTION + first("a", 6)]),
        ("motion", lambda table: table[MOTION]),
        ("24p", lambda table: expanded(table[MOTION])),
        ("36p", lambda table: expanded(table[MOTION + TISSUES])),
        ("acompcor", lambda table: table[MOTION + first("w", 5) + first("c", 5)]),
        ("ito2022", lambda table: expanded(table[MOTION + first("w", 5) + first("c", 5)])),
        ("none", lambda table: table[[]]),
        (["motion", "pulse", "c_comp*"], lambda table: table[[*MOTION, "pulse", *first("c", 7)]]),
    ],
)
@pytest.mark.filterwarnings("ignore:Collinear")  # 64 confounds in 100 frames
def test_each_model_has_its_columns(study, run, model, regressors):
    assert_fitted_with(study.patterns(confounds=model), run, regressors(run.confounds))


def test_a_gap_in_the_first_row_is_zero_and_elsewhere_an_error(study, run):
    run.confounds["trans_x_derivative1"] = run.confounds["trans_x"].diff()
    run.confounds["framewise_displacement"] = run.confounds["rot_x"].diff().abs()
    names = ["trans_x_derivative1", "framewise_displacement"]
    run.write()
    assert_fitted_with(study.patterns(confounds=names), run, run.confounds[names].fillna(0))
    run.confounds.loc[40, names[0]] = np.nan
    run.write()
    with pytest.raises(na.InputError, match="line 42: column 'trans_x_derivative1' has no value"):
        study.fit(confounds=names)


def test_families_of_columns_vary_by_run_but_a_named_column_must_be_there(study):
    runs, expected = [study.run(run=run) for run in "123"], []
    for run, n_unsteady in zip(runs, (0, 1, 3), strict=True):
        spikes = [f"non_steady_state_outlier{'_' * (i % 2)}{i:02}" for i in range(n_unsteady)]
        run.confounds[spikes] = np.eye(100, n_unsteady)
        cosines = ["cosine00"] if n_unsteady else []
        run.confounds[cosines] = np.cos(np.arange(100) / 3)[:, None][:, : len(cosines)]
        expected.append(ols(run.write().design(MOTION + spikes + cosines), run.series))
    found = study.patterns(confounds=["motion", "cosine*"]).data
    np.testing.assert_allclose(found, np.vstack(expected), atol=1e-4)
    with pytest.raises(na.InputError, match=r"run-1_desc-confounds.* has no column 'cosine00'"):
        study.fit(confounds=["motion", "cosine00"])


def test_a_missing_or_mismatched_table(study, run):
    run.confounds = run.confounds[5:]
    run.write()
    with pytest.raises(na.InputError, match="95 rows but its series has 100 frames"):
        study.fit()
    run.confounds_path.unlink()
    with pytest.warns(na.AnalysisWarning, match="only drift was modelled"):
        assert_fitted_with(study.patterns(), run, np.empty((100, 0)))
    with pytest.raises(na.InputError, match="has no confounds file"):
        study.fit(confounds="24p")


def test_components_padded_with_zero_make_no_false_step(run):
    run.confounds["non_steady_state_outlier00"] = np.eye(100)[0]
    run.confounds.loc[0, first("w", 7)] = 0
    columns = Confounds(run.write().confounds_path, 100).regressors(["ito2022"])
    change = columns["wm_comp_cor_00_derivative1"]
    np.testing.assert_allclose(change, [0, 0, *np.diff(run.confounds["w_comp_cor_00"][1:])])


@pytest.mark.parametrize(
    "name", ["test_desc-confounds_regressors", "test-v21_desc-confounds_timeseries"]
)
def test_real_components_are_chosen_by_their_mask(data, name):
    path = data / "fmriprep-confounds" / f"{name}.tsv"
    table, sidecar = read_tsv(path), read_json(path.with_suffix(".json"))
    confounds = Confounds(path, len(table))
    columns = confounds.regressors(["acompcor"])
    for mask in ("WM", "CSF"):
        own = [n for n in table if sidecar.get(n, {}).get("Mask") == mask]
        own = sorted(own, key=lambda n: -sidecar[n]["SingularValue"])[:5]
        found = [values for n, values in columns.items() if n.startswith(f"{mask.lower()}_comp")]
        np.testing.assert_allclose(found, table[own].T)
        assert any(mask in warning for warning in confounds.warnings) == (len(own) < 5)


def test_motion_is_read_from_every_real_table(data):
    paths = sorted(data.glob("fmriprep-confounds/*.tsv"))
    assert len(paths) == 5
    for path in paths:
        raw = read_tsv(path)
        names = MOTION if "rot_x" in raw else ["X", "Y", "Z", "RotX", "RotY", "RotZ"]
        table = Confounds(path, len(raw))
        columns = table.regressors(["default", "24p"])
        np.testing.assert_allclose([columns[name] for name in MOTION], raw[names].T)
        change = raw.get("rot_z_derivative1", raw[names[5]].diff())
        np.testing.assert_allclose(columns["rot_z_derivative1"][1:], change[1:])
        stated = raw.get("framewise_displacement", raw.get("FramewiseDisplacement"))
        np.testing.assert_allclose(table.displacement()[1:], stated[1:])


def test_before_release_21_the_sidecar_alone_tells_tissues_apart(study, run):
    run.confounds = run.confounds[MOTION + first("a", 7)]
    run.write()
    with pytest.raises(na.InputError, match="no aCompCor for white matter and CSF"):
        study.fit(confounds="acompcor")
    masks = ["combined", "combined", "CSF", "CSF", "WM", "WM", "combined"]
    about = {n: {"Mask": m, "Retained": True} for n, m in zip(first("a", 7), masks, strict=True)}
    write_json(run.confounds_path.with_suffix(".json"), **about, dropped_0={"Mask": "WM"})
    with pytest.warns(na.AnalysisWarning, match="Fewer than 5"):
        patterns = study.patterns(confounds="acompcor")
    assert_fitted_with(patterns, run, run.confounds[MOTION + first("a", 6)[2:]])


def test_hcp_runs_get_acompcor_from_the_volume(study, rng):
    run = study.run().write()
    top = study.root / "hcp/01/MNINonLinear"
    folder = top / "Results/Task1"
    folder.mkdir(parents=True)
    shutil.move(run.series_path, folder / "Task1_Atlas.dtseries.nii")
    motion = run.confounds * np.repeat([1, 180 / np.pi], 3)
    np.savetxt(
        folder / "Movement_Regressors.txt", pd.concat([motion, motion.diff().fillna(0)], axis=1)
    )
    labels = np.zeros((12, 7, 7))
    labels[1:6, 1:6, 1:6], labels[6:11, 1:6, 1:6] = 3007, 43
    write_nifti(top / "wmparc.nii.gz", [labels.ravel()], labels.shape)
    write_nifti(folder / "Task1.nii.gz", rng.normal(500, 5, (100, labels.size)), labels.shape)
    volume, components = nib.load(folder / "Task1.nii.gz").get_fdata(), []
    for inside in (volume[2:5, 2:5, 2:5], volume[7:10, 2:5, 2:5]):
        frames = zscore(detrend(inside.reshape(-1, 100).T, axis=0), axis=1)
        components.append(np.linalg.svd(frames)[0][:, :5])
    options = {"derivatives": study.root / "hcp", "run_pattern": "Task{run}"}
    patterns = study.patterns(confounds="acompcor", **options)
    assert_fitted_with(patterns, run, np.hstack([run.confounds, *components]))
    steps = run.confounds.diff().abs() @ np.repeat([1, 50], 3)
    assert read_tsv(study.out / "runs.tsv")["mean_fd"][0] == pytest.approx(steps.mean())
