"""Simulated BOLD series on the 91k grayordinates: planted codes, noise, drift and motion."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.signal import lfilter

from neuroabstract.core.arrays import Floats
from neuroabstract.core.brain import BrainAxis, Structure
from neuroabstract.core.seeds import named_rng
from neuroabstract.glm.confounds import DISPLACEMENT, MOTION, framewise_displacement
from neuroabstract.io import hcp
from neuroabstract.regions.builtin import builtin_atlas

_N_PARCELS = 20
_CONJUNCTIVE_SD = 4
"""A level's mean over C-PRO's 16 contexts is then as strong as a parallel code."""

_HOME_SYSTEMS = {"logic_rule": "association", "sensory_rule": "sensory", "motor_rule": "motor"}
_BASELINE = 10_000.0
_NOISE_SD = 100.0
_AUTOCORRELATION = 0.4
_N_UNSTEADY = 2
_N_SOURCES = 6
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


class Codes:
    """20 Glasser parcels with a parallel code for each factor, and 20 with a conjunctive one.

    C-PRO's rules go to the systems in which the paper found them. A conjunctive parcel has an
    unrelated pattern for every cell, so it is conjunctive for every factor. `truth` has the `code`
    of each `region` and `factor`.
    """

    def __init__(self, factors: Sequence[str], seed: int) -> None:
        self._factors, self._seed = list(factors), seed
        glasser, systems = builtin_atlas("glasser"), builtin_atlas("systems")
        system_of = np.array([systems.names[systems.of_name[name]] for name in glasser.names])
        codes = pd.DataFrame("none", pd.Index(glasser.names, name="region"), self._factors)
        free, rng = np.ones(len(codes), dtype=bool), named_rng(seed, "truth")
        size = min(_N_PARCELS, len(codes) // (2 * len(factors) + 2))
        for factor in factors:
            home = _HOME_SYSTEMS.get(factor)
            allowed = free if home is None else free & (system_of == home)
            chosen = rng.choice(np.flatnonzero(allowed), size, replace=False)
            free[chosen] = False
            codes.loc[codes.index[chosen], factor] = "parallel"
        codes.iloc[rng.choice(np.flatnonzero(free), size, replace=False)] = "conjunctive"
        self.truth = codes.reset_index().melt("region", var_name="factor", value_name="code")
        parcels = glasser.join(grayordinates(), len(grayordinates())).regions
        self._members = dict(zip(parcels.names, parcels.members, strict=True))

    def patterns(self, subject: str, events: pd.DataFrame) -> Floats:
        """(n_events, n_columns). A parallel pattern has SD 1 per vertex.

        Parallel codes are the same in all subjects, and conjunctive ones are drawn anew for each.
        """
        values = np.zeros((len(events), len(grayordinates())), dtype=np.float32)
        for (code, factor), rows in self.truth.query("code != 'none'").groupby(["code", "factor"]):
            columns = np.concatenate([self._members[name] for name in rows["region"]])
            sd = 1 if code == "parallel" else _CONJUNCTIVE_SD
            for event, (_, cell) in enumerate(events[self._factors].iterrows()):
                name = (factor, cell[str(factor)]) if code == "parallel" else (subject, *cell)
                rng = named_rng(self._seed, "code", *name)
                values[event, columns] = sd * rng.standard_normal(len(columns))
        return values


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
    """Simulate a run: (n_frames, n) regressors × (n, n_columns) responses in SDs of the noise.

    Returns the (n_frames, n_columns) series and its confounds table.
    """
    n_frames = len(regressors)
    confounds, artefacts = _confounds(n_frames, rng)
    courses = np.column_stack([regressors, artefacts, np.full(n_frames, _BASELINE / _NOISE_SD)])
    loadings = smooth_maps(artefacts.shape[1], rng)
    maps = np.column_stack([responses.T, loadings, np.ones(len(loadings), np.float32)])
    courses = (_NOISE_SD * courses.T).astype(np.float32)
    gain = np.array([_NOISE_SD * np.sqrt(12 * (1 - _AUTOCORRELATION**2))], np.float32)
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
    physiology = lfilter([0.6], [1, -0.8], rng.standard_normal((n_frames, _N_SOURCES)), axis=0)
    physiology[:_N_UNSTEADY] = 0
    unsteady = np.eye(n_frames, _N_UNSTEADY)
    time = np.linspace(-1, 1, n_frames)

    table = {}
    for name in ("global_signal", "csf", "white_matter"):
        table[name] = _BASELINE + physiology @ rng.normal(size=_N_SOURCES) + 5 * time
    table[DISPLACEMENT] = np.r_[np.nan, framewise_displacement(motion)[1:]]
    for prefix in "cw":  # Each tissue sees its own mixture of the same sources.
        mixed = physiology @ np.linalg.qr(rng.normal(size=(_N_SOURCES, 5)))[0]
        table |= {f"{prefix}_comp_cor_{i:02}": c / np.sqrt(n_frames) for i, c in enumerate(mixed.T)}
    table |= {f"a_comp_cor_{i:02}": c / np.sqrt(n_frames) for i, c in enumerate(physiology.T)}
    table |= {f"non_steady_state_outlier{i:02}": flag for i, flag in enumerate(unsteady.T)}
    table |= dict(zip(MOTION, motion.T, strict=True))
    artefacts = np.column_stack([0.05 * wander, 0.25 * physiology, 5 * unsteady, time, time**2])
    return pd.DataFrame(table), artefacts
