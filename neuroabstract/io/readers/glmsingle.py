"""What is particular to GLMsingle's single-trial betas, which `variables` reads."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from neuroabstract.core.arrays import Floats
from neuroabstract.core.design import RUN, SESSION, SUBJECT
from neuroabstract.core.errors import InputError, named

BETAS = ("betasmd", "modelmd")
"""Their name in the Python version, and in the MATLAB one."""


def final_models(files: Sequence[Path]) -> list[Path]:
    """Of GLMsingle's output folders, the fullest model that any has: TYPED, or else C or B."""
    for start in ("TYPED_FITHRF", "TYPEC_FITHRF", "TYPEB_FITHRF"):
        found = [file for file in files if file.name.startswith(start)]
        if found:  # Python's .npy is pickled, and may lie beside its .hdf5.
            return [file for file in found if file.suffix in (".hdf5", ".mat")] or found
    return []


def trials_first(betas: Floats) -> Floats:
    """They are saved as X × Y × Z × trials."""
    betas = np.moveaxis(betas, -1, 0)
    return betas.reshape(len(betas), -1) if betas.squeeze().ndim <= 2 else betas


def check_in_time(table: pd.DataFrame) -> None:
    """Refuse a table that comes back to a run, since the betas go run after run."""
    runs = table.filter([SUBJECT, SESSION, RUN]).astype(str)
    if (runs != runs.shift()).any(axis=1).sum() > len(runs.drop_duplicates()):
        raise InputError(
            "Its trials are in order of time, run after run, and the conditions are not. Sort the "
            f"table by run and onset, or give {named('match_rows')} a column that numbers them."
        )
