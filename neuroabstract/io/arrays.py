"""Patterns stored as bare arrays: NumPy files and GLMsingle's betas. Nothing is ever unpickled."""

from pathlib import Path
from typing import Any

import h5py
import numpy as np

from neuroabstract.core.arrays import Floats
from neuroabstract.core.brain import VOLUME, BrainAxis
from neuroabstract.core.errors import InputError
from neuroabstract.core.patterns import Features
from neuroabstract.io.files import reading

_BETAS = "betasmd"


def is_array(path: Path) -> bool:
    """Whether the name is that of a NumPy, HDF5 or MATLAB array."""
    return path.suffix.lower() in (".npy", ".hdf5", ".mat")


def read_array(path: Path, template: Features) -> tuple[Floats, Features]:
    """Read (n_observations, n_features), with the template's columns if there is one."""
    values = _read_npy(path) if path.suffix.lower() == ".npy" else _read_glmsingle(path)
    if values.ndim == 4:
        is_volume = isinstance(template, BrainAxis) and template.structures[0].name == VOLUME
        if is_volume and values.shape[1:] != getattr(template, "shape", None):
            raise InputError(
                f"{path} holds volumes of shape {values.shape[1:]}, unlike the template. "
                "Give a template on the same grid."
            )
        values = values.reshape(len(values), -1, order="F")
    if template is not None and values.ndim == 2 and values.shape[1] != len(template):
        raise InputError(
            f"{path} has {values.shape[1]:,} features but the template has {len(template):,}. "
            "Give the image that the patterns were made from."
        )
    return values, template


def _read_npy(path: Path) -> Floats:
    with reading(path, "a NumPy array"), path.open("rb") as file:
        if b"|O" in file.readline(4096):
            raise InputError(
                f"{path} holds pickled objects, which could run code and are never loaded. Save a "
                "plain array of numbers; from GLMsingle, ask for HDF5 with wanthdf5=1."
            )
        file.seek(0)
        return np.lib.format.read_array(file, allow_pickle=False)


def _read_glmsingle(path: Path) -> Floats:
    """Read `betasmd`, X × Y × Z × trials, and put the trials first."""
    with reading(path, "GLMsingle betas"):
        if h5py.is_hdf5(path):
            with h5py.File(path, locking=False) as file:
                betas: Any = file[_BETAS][()] if _BETAS in file else None
            if betas is not None and path.suffix.lower() == ".mat":
                betas = betas.T  # MATLAB stores the axes in reverse.
        else:
            from scipy.io import loadmat

            betas = loadmat(path, variable_names=[_BETAS]).get(_BETAS)
    if betas is None or path.name.startswith("TYPEA"):
        raise InputError(
            f"{path} has no single-trial betas ({_BETAS}). Give GLMsingle's TYPEB, C or D file."
        )
    betas = np.moveaxis(betas, -1, 0)
    return betas.reshape(len(betas), -1) if betas.squeeze().ndim <= 2 else betas
