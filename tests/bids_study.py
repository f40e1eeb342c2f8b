"""Small simulated studies and images, written with nibabel and nilearn and not with the package."""

import json
from dataclasses import dataclass
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
from literal import factorial
from nibabel import cifti2
from nilearn.glm.first_level import make_first_level_design_matrix
from scipy.signal import lfilter

import neuroabstract as na

MOTION = ["trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z"]
LEFT, RIGHT = (
    cifti2.BrainModelAxis.from_surface(np.arange(20), 20, side)
    for side in ("CortexLeft", "CortexRight")
)
SMALL_BRAIN = LEFT + RIGHT
GLASSER_210V = (
    "Q1-Q6_RelatedValidation210.CorticalAreas_dil_Final_Final_Areas_Group_Colors.32k_fs_LR"
    ".dlabel.nii"
)
GLASSER_210P = "Q1-Q6_RelatedParcellation210.LR.CorticalAreas_dil_Colors.32k_fs_RL.dlabel.nii"


def read_tsv(path):
    return pd.read_csv(path, sep="\t", keep_default_na=False, na_values="n/a")


def write_tsv(table, path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    table.to_csv(path, sep="\t", index=False, na_rep="n/a")


def read_json(path):
    return json.loads(Path(path).read_text())


def write_json(path, **content):
    Path(path).write_text(json.dumps(content))


def write_cifti(path, values, brain=SMALL_BRAIN, rows=None):
    rows = rows or cifti2.ScalarAxis([str(i) for i in range(len(values))])
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    nib.Cifti2Image(np.asarray(values, np.float32), (rows, brain)).to_filename(path)


def write_dlabel(path, keys, names, brain=SMALL_BRAIN):
    table = {key: (name, (0, 0, 0, 1)) for key, name in {0: "???", **names}.items()}
    write_cifti(path, [keys], brain, cifti2.LabelAxis(["labels"], [table]))


def write_gifti(path, values, structure=None):
    arrays = [nib.gifti.GiftiDataArray(np.asarray(row, np.float32)) for row in values]
    meta = nib.gifti.GiftiMetaData({"AnatomicalStructurePrimary": structure} if structure else {})
    nib.GiftiImage(darrays=arrays, meta=meta).to_filename(path)


def write_nifti(path, values, shape, affine=None):
    """Rows become volumes, with the columns in C order."""
    volumes = np.asarray(values, np.float32).T.reshape(*shape, -1)
    volumes = volumes[..., 0] if len(values) == 1 else volumes
    nib.Nifti1Image(volumes, np.eye(4) if affine is None else affine).to_filename(path)


def design_matrix(events, frame_times, confounds=None, hrf_model="spm", names=None):
    """nilearn's design, with a column per event in the events' order unless `names` groups them."""
    names = [f"event{i:03}" for i in range(len(events))] if names is None else names
    return make_first_level_design_matrix(
        frame_times,
        events[["onset", "duration"]].assign(trial_type=names),
        hrf_model=hrf_model,
        high_pass=1 / 128,
        add_regs=confounds,
    )


@dataclass
class Run:
    """One run, with the paths that fMRIPrep would give it. Edit it, then `write` it."""

    events_path: Path
    stem: str
    events: pd.DataFrame
    confounds: pd.DataFrame
    betas: np.ndarray
    series: np.ndarray
    frame_times: np.ndarray

    @property
    def series_path(self):
        return Path(f"{self.stem}_space-fsLR_den-91k_bold.dtseries.nii")

    @property
    def sidecar_path(self):
        return Path(f"{self.stem}_space-fsLR_den-91k_bold.json")

    @property
    def confounds_path(self):
        return Path(f"{self.stem}_desc-confounds_timeseries.tsv")

    def write(self, brain=SMALL_BRAIN, header_t_r=None):
        t_r = round(self.frame_times[1] - self.frame_times[0], 6)
        time = cifti2.SeriesAxis(0, header_t_r or t_r, len(self.series))
        write_cifti(self.series_path, self.series, brain, time)
        write_json(self.sidecar_path, RepetitionTime=t_r, StartTime=self.frame_times[0])
        write_tsv(self.events, self.events_path)
        write_tsv(self.confounds, self.confounds_path)
        return self

    def design(self, columns=MOTION, **options):
        confounds = self.confounds[columns].fillna(0).to_numpy() if len(columns) else None
        return design_matrix(self.events, self.frame_times, confounds, **options)


class Study:
    """A 2 × 3 task on 40 vertices, with known betas."""

    def __init__(self, root, rng):
        self.root, self._rng = Path(root), rng
        self.out = self.root / "derivatives/neuroabstract/glm"

    def run(self, subject="01", run="1", *, session=None, t_r=2.0, start=0.0, noise=1.0, n=40):
        rng = self._rng
        frame_times = start + t_r * np.arange(round(200 / t_r))
        events = factorial(2, 3).iloc[rng.permutation(12) % 6].reset_index(drop=True)
        events.insert(0, "onset", np.round(10 + 14 * np.arange(12) + rng.uniform(0, 4, 12), 3))
        events.insert(1, "duration", 3.0)
        motion = rng.normal(size=(len(frame_times), 6)) * np.repeat([0.02, 0.0004], 3)
        confounds = pd.DataFrame(motion.cumsum(axis=0), columns=MOTION)
        betas = rng.normal(size=(12, n))
        series = design_matrix(events, frame_times).to_numpy()[:, :12] @ betas
        series += 100 + confounds.to_numpy() @ rng.normal(size=(6, n))
        series += noise * lfilter([1], [1, -0.5], rng.normal(size=series.shape), axis=0)
        place = [f"sub-{subject}", *([f"ses-{session}"] if session else [])]
        name = Path(*place, "func", "_".join([*place, "task-toy", f"run-{run}"]))
        stem = str(self.root / "derivatives/fmriprep" / name)
        series = series.astype(np.float32).astype(float)
        events_path = self.root / f"{name}_events.tsv"
        return Run(events_path, stem, events, confounds, betas, series, frame_times)

    def fit(self, **options):
        return na.run_glm(self.root, **{"factors": ["a", "b"]} | options)

    def patterns(self, **options):
        """Fit, and read back the first subject."""
        return na.read_patterns(self.fit(**options).folder)[0]


def ols(design, series, n=12):
    return np.linalg.lstsq(np.asarray(design), series, rcond=None)[0][:n]
