"""The output of `run-glm`: one HDF5 file per subject, which `docs/files.md` describes."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd

from neuroabstract.core.arrays import Floats
from neuroabstract.core.brain import BrainAxis
from neuroabstract.core.errors import InputError
from neuroabstract.core.patterns import Patterns, Subject
from neuroabstract.io.hdf5 import Format, read_brain, write_brain
from neuroabstract.io.readers import Reader
from neuroabstract.io.staleness import GLM_FOLDER, against_study

FORMAT = Format("neuroabstract-patterns", 1, "a pattern store", "run-glm")
SUFFIX = "_patterns.h5"


def write_store(
    path: Path,
    *,
    subject: str,
    factors: Sequence[str],
    observations: pd.DataFrame,
    betas: Iterable[tuple[BrainAxis, Floats]],
    provenance: dict[str, Any],
) -> None:
    """Write a store. `betas` yields the brain axis with consecutive rows, one run at a time.

    `provenance` is written last, so whatever makes the betas can still add to it.
    """
    with FORMAT.create(path) as file:
        start = 0
        for brain, rows in betas:
            dataset = file.require_dataset("betas", (len(observations), len(brain)), np.float32)
            dataset[start : start + len(rows)] = rows
            start += len(rows)
        cells = observations.astype(object).fillna("").to_numpy()
        text = h5py.string_dtype()
        file.create_dataset("observations", data=cells.astype(str).astype(object), dtype=text)
        file.create_dataset("columns", data=list(observations.columns), dtype=text)
        write_brain(file, brain)
        file["provenance"] = json.dumps(provenance, default=str)
        file.attrs.update(subject=subject, factors=list(factors))


def open_store(path: Path) -> Subject:
    """Read everything but the betas, which are read when the subject is loaded."""
    with FORMAT.open(path) as file:
        cells = file["observations"].asstr()[()]
        cells[cells == ""] = None
        conditions = pd.DataFrame(cells, columns=list(file["columns"].asstr()), dtype=object)
        subject, factors = file.attrs["subject"], tuple(file.attrs["factors"])
        provenance = json.loads(file["provenance"][()])

    def load() -> Patterns:
        with FORMAT.open(path) as file:
            brain = read_brain(file)
            return Patterns(file["betas"][()], conditions, features=brain, subject=subject)

    return Subject(subject, str(path), conditions, load, factors, provenance)


def beside_stores(first_input: Path, name: str) -> Path:
    """The default output folder: beside a study's `glm` folder, and otherwise in this one."""
    if (first_input / GLM_FOLDER).is_dir():
        return (first_input / GLM_FOLDER).with_name(name)
    in_study = first_input.parts[-len(GLM_FOLDER.parts) :] == GLM_FOLDER.parts
    return first_input.with_name(name) if in_study else Path(name)


def _read(files: Sequence[Path], _: object) -> list[Subject]:
    stale, orphaned = against_study(stores := list(map(open_store, files)))
    if stale:
        raise InputError(stale)
    return [store.noting(filter(None, [orphaned])) for store in stores]


def _find(folder: Path) -> list[Path]:
    name = f"[!.]*{SUFFIX}"
    return sorted(folder.glob(name)) or sorted((folder / GLM_FOLDER).glob(name))


READER = Reader("stores", (".h5",), _read, find=_find)
