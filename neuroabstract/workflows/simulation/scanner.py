"""BOLD series on the 91k grayordinates: responses plus correlated noise, drift and motion."""

from functools import cache

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.signal import lfilter

from neuroabstract.core.arrays import Floats
from neuroabstract.core.brain import BrainAxis, Structure
from neuroabstract.glm.confounds import DISPLACEMENT, MOTION, framewise_displacement
from neuroabstract.io import hcp

BASELINE = 10_000.0
NOISE_SD = 100.0

_AUTOCORRELATION = 0.4
_N_UNSTEADY = 2
_N_PHYSIOLOGICAL = 6
_SUBCORTEX = {
    "ACCUMBENS": (135, 140),
    "AMYGDALA": (315, 332),
    "BRAIN_STEM": (3472,),
    "CAUDATE": (728, 755),
    "CEREBELLUM": (8709, 9144),
    "DIENCEPHALON_VENTRAL": (706, 712),
    "HIPPOCAMPUS": (764, 795),
    "PALLIDUM": (297, 260),
    "PUTAMEN": (1060, 1010),
    "THALAMUS": (1288, 1248),
}


@cache
def grayordinates() -> BrainAxis:
    """91,282 columns: the standard cortex, then subcortical structures of the standard sizes.

    The voxels fill a cube in the middle of the 2 mm MNI grid, and not their anatomical places.
    """
    shape = (91, 109, 91)
    cube = np.arange(np.prod(shape)).reshape(shape)[30:62, 30:62, 30:62].ravel()
    structures, start = list(hcp.cortex().structures), 0
    for name, sizes in _SUBCORTEX.items():
        sides = ("_LEFT", "_RIGHT") if len(sizes) == 2 else ("",)
        for side, size in zip(sides, sizes, strict=True):
            structures.append(Structure(name + side, cube[start : start + size]))
            start += size
    affine = np.array([[-2.0, 0, 0, 90], [0, 2, 0, -126], [0, 0, 2, -72], [0, 0, 0, 1]])
    return BrainAxis(tuple(structures), shape, affine)


@cache
def _smoother() -> sparse.csr_array:
    """Averages each vertex with its neighbours, and each voxel with the next. Keeps variance 1."""
    n_voxels = len(grayordinates()) - len(hcp.cortex())
    neighbours = sparse.block_diag([hcp.adjacency(), sparse.eye_array(n_voxels, k=1)], format="csr")
    kernel = neighbours + sparse.eye_array(neighbours.shape[0])
    scale = sparse.diags_array(1 / np.sqrt((kernel * kernel).sum(axis=1)))
    return sparse.csr_array(scale @ kernel, dtype=np.float32)


def smooth_maps(n_maps: int, rng: np.random.Generator) -> Floats:
    """(n_columns, n_maps) spatially correlated Gaussian maps with SD 1."""
    return _smoother() @ rng.standard_normal((len(grayordinates()), n_maps), dtype=np.float32)


def scan(
    regressors: Floats, responses: Floats, rng: np.random.Generator
) -> tuple[Floats, pd.DataFrame]:
    """Simulate one run.

    Parameters
    ----------
    regressors : (n_frames, n_responses)
    responses : (n_responses, n_columns)
        In units of the noise SD.

    Returns
    -------
    The (n_frames, n_columns) series and its confounds table.
    """
    n_frames = len(regressors)
    confounds, artefacts = _confounds(n_frames, rng)
    courses = np.column_stack([regressors, artefacts, np.full(n_frames, BASELINE / NOISE_SD)])
    loadings = smooth_maps(artefacts.shape[1], rng)
    maps = np.column_stack([responses.T, loadings, np.ones(len(loadings), np.float32)])
    courses = (NOISE_SD * courses.T).astype(np.float32)
    gain = np.array([NOISE_SD * np.sqrt(12 * (1 - _AUTOCORRELATION**2))], np.float32)
    feedback = np.array([1, -_AUTOCORRELATION], np.float32)
    # Uniform draws cost a tenth of Gaussian ones, and sums over space and time are near Gaussian.
    white = rng.random((len(maps), n_frames), dtype=np.float32)
    white -= 0.5
    series = np.empty_like(white)
    for start in range(0, len(series), 1024):
        slab = slice(start, start + 1024)
        series[slab] = lfilter(gain, feedback, _smoother()[slab] @ white)
        series[slab] += maps[slab] @ courses
    return series.T, confounds


def _confounds(n_frames: int, rng: np.random.Generator) -> tuple[pd.DataFrame, Floats]:
    """The table that fMRIPrep would write, and the time courses that enter the series."""
    jolts = 1 + 8 * (rng.random((n_frames, 1)) < 0.01)
    wander = lfilter([1], [1, -0.99], rng.standard_normal((n_frames, 6)) * jolts, axis=0)
    motion = wander * np.repeat([0.015, 0.0003], 3)
    physiology = lfilter(
        [0.6], [1, -0.8], rng.standard_normal((n_frames, _N_PHYSIOLOGICAL)), axis=0
    )
    physiology[:_N_UNSTEADY] = 0
    unsteady = np.eye(n_frames, _N_UNSTEADY)
    time = np.linspace(-1, 1, n_frames)

    table = {}
    for name in ("global_signal", "csf", "white_matter"):
        table[name] = BASELINE + physiology @ rng.normal(size=_N_PHYSIOLOGICAL) + 5 * time
    table[DISPLACEMENT] = np.r_[np.nan, framewise_displacement(motion)[1:]]
    for prefix in "cw":  # Each tissue sees its own mixture of the same sources.
        mixed = physiology @ np.linalg.qr(rng.normal(size=(_N_PHYSIOLOGICAL, 5)))[0]
        table |= {f"{prefix}_comp_cor_{i:02}": c / np.sqrt(n_frames) for i, c in enumerate(mixed.T)}
    table |= {f"a_comp_cor_{i:02}": c / np.sqrt(n_frames) for i, c in enumerate(physiology.T)}
    table |= {f"non_steady_state_outlier{i:02}": flag for i, flag in enumerate(unsteady.T)}
    table |= dict(zip(MOTION, motion.T, strict=True))
    artefacts = np.column_stack([0.05 * wander, 0.25 * physiology, 5 * unsteady, time, time**2])
    return pd.DataFrame(table), artefacts
