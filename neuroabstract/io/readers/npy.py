"""NumPy arrays, and what other formats of bare arrays share. Nothing is ever unpickled."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from neuroabstract.core.arrays import Floats
from neuroabstract.core.brain import BrainAxis
from neuroabstract.core.declared import option
from neuroabstract.core.errors import InputError, errors_in, named
from neuroabstract.core.options.inputs import ArrayOptions, PathLike
from neuroabstract.core.patterns import OVER_TIME, UNPLACED, Patterns, Subject
from neuroabstract.io import images
from neuroabstract.io.conditions import own_tables
from neuroabstract.io.files import reading
from neuroabstract.io.matching import matched
from neuroabstract.io.names import file_names
from neuroabstract.io.readers import Reader

_UNPLACED = (
    "Volumes were flattened with the first axis fastest, as by ravel(order='F'), and regions were "
    "joined by position. Give {} and a label image to join them by place."
)


@dataclass(frozen=True, eq=False, kw_only=True)
class TemplateOptions(ArrayOptions):
    """For files whose columns may be places in the brain."""

    template: PathLike | None = option(
        None,
        "An image that says where the columns of .npy or GLMsingle files lie.",
        metavar="IMAGE",
        recorded=False,
    )


def of_arrays(
    files: Sequence[Path],
    options: TemplateOptions,
    read: Callable[[Path], Floats],
    check: Callable[[pd.DataFrame], None] = lambda _: None,
) -> list[Subject]:
    """A subject for each file, from which `read` gets observations × anything.

    `check` is as for `matched`.
    """
    template = images.read_axis(Path(options.template)) if options.template else None
    grid = template.shape if isinstance(template, BrainAxis) and template.is_volume else None
    unplaced = {} if template else {UNPLACED: _UNPLACED.format(named("template"))}
    about = {} if options.times is None else {OVER_TIME: True}

    def load(file: Path, table: pd.DataFrame) -> Patterns:
        data = read(file)
        is_volumes = data.ndim == 4 and not options.times
        caution = unplaced if is_volumes else {}
        with errors_in(file):
            if is_volumes and grid not in (None, data.shape[1:]):
                raise InputError(f"Its volumes are {data.shape[1:]}. Give a template of that grid.")
            data = data.reshape(len(data), -1, order="F") if is_volumes else data
            return Patterns(data, table, features=template, times=options.times, provenance=caution)

    tables = own_tables(file_names(files), options, files)
    subjects = [
        Subject(name, str(file), table, partial(load, file, table), provenance=about)
        for file, (name, table) in zip(files, tables, strict=True)
    ]
    return [matched(subject, options, check=check) for subject in subjects]


def _array(path: Path) -> Floats:
    with reading(path, "a NumPy array"), path.open("rb") as file:
        if b"|O" in file.readline(4096):
            raise InputError(
                f"{path} holds pickled objects, which could run code and are never loaded. "
                "Save a plain array of numbers; from GLMsingle, ask for HDF5 with wanthdf5=1."
            )
        file.seek(0)
        return np.lib.format.read_array(file, allow_pickle=False)


READER = Reader(".npy arrays", (".npy",), partial(of_arrays, read=_array), TemplateOptions)
