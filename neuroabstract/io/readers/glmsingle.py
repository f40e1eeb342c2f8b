"""GLMsingle's single-trial betas."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd

from neuroabstract.core.arrays import Floats
from neuroabstract.core.design import RUN, SESSION, SUBJECT
from neuroabstract.core.errors import InputError, named
from neuroabstract.io.files import reading
from neuroabstract.io.readers import Reader
from neuroabstract.io.readers.npy import TemplateOptions, of_arrays

_BETAS = ("betasmd", "modelmd")
"""Their name in the Python version, and in the MATLAB one."""


def final_models(files: Sequence[Path]) -> list[Path]:
    """Of GLMsingle's output folders, the fullest model that any has: TYPED, or else C or B."""
    for start in ("TYPED_FITHRF", "TYPEC_FITHRF", "TYPEB_FITHRF"):
        found = [file for file in files if file.name.startswith(start)]
        if found:  # Python's .npy is pickled, and may lie beside its .hdf5.
            return [file for file in found if file.suffix in READER.suffixes] or found
    return []


def _betas(path: Path) -> Floats:
    """Read the betas, X × Y × Z × trials, and put the trials first."""
    with reading(path, "GLMsingle betas"):
        if h5py.is_hdf5(path):
            with h5py.File(path, locking=False) as file:
                betas: Any = next((file[name][()] for name in _BETAS if name in file), None)
            if betas is not None and path.suffix.lower() == ".mat":
                betas = betas.T  # MATLAB stores the axes in reverse.
        else:
            from scipy.io import loadmat

            found = loadmat(path, variable_names=_BETAS)
            betas = next((found[name] for name in _BETAS if name in found), None)
    if betas is None or path.name.startswith("TYPEA"):
        raise InputError(
            f"{path} has no single-trial betas ({' or '.join(_BETAS)}). Give GLMsingle's TYPEB, C "
            "or D file."
        )
    betas = np.moveaxis(betas, -1, 0)
    return betas.reshape(len(betas), -1) if betas.squeeze().ndim <= 2 else betas


def _check_in_time(table: pd.DataFrame) -> None:
    """Refuse a table that comes back to a run, since the betas go run after run."""
    runs = table.filter([SUBJECT, SESSION, RUN]).astype(str)
    if (runs != runs.shift()).any(axis=1).sum() > len(runs.drop_duplicates()):
        raise InputError(
            "Its trials are in order of time, run after run, and the conditions are not. Sort the "
            f"table by run and onset, or give {named('match_rows')} a column that numbers them."
        )


_read = partial(of_arrays, read=_betas, check=_check_in_time)
READER = Reader("GLMsingle betas", (".hdf5", ".mat"), _read, TemplateOptions)
