"""NumPy arrays, and what other formats of bare arrays share. Nothing is ever unpickled."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from neuroabstract.core.arrays import Floats
from neuroabstract.core.brain import VOLUME, BrainAxis
from neuroabstract.core.declared import option
from neuroabstract.core.errors import InputError, errors_in, named
from neuroabstract.core.options.inputs import PathLike
from neuroabstract.core.patterns import OVER_TIME, UNPLACED, Features, Patterns, Subject
from neuroabstract.io import images
from neuroabstract.io.conditions import TableOptions, check_rows, tables_of_files
from neuroabstract.io.files import reading
from neuroabstract.io.matching import matched
from neuroabstract.io.names import file_names
from neuroabstract.io.readers import Reader
from neuroabstract.io.windows import TimesOption

_UNPLACED = (
    "Volumes were flattened with the first axis fastest, as by ravel(order='F'), and regions were "
    "joined by position. Give {} and a label image to join them by place."
)


@dataclass(frozen=True, eq=False, kw_only=True)
class ArrayOptions(TimesOption, TableOptions):
    """For files that do not say what their axes are."""

    template: PathLike | None = option(
        None,
        "An image that says where the columns of .npy or GLMsingle files lie.",
        metavar="IMAGE",
        recorded=False,
    )


def of_arrays(
    files: Sequence[Path],
    options: ArrayOptions,
    read: Callable[[Path], Floats],
    check: Callable[[pd.DataFrame], None] = lambda _: None,
) -> list[Subject]:
    """A subject for each file, from which `read` gets observations × anything.

    `check` is as for `matched`.
    """
    template = images.read_axis(Path(options.template)) if options.template else None
    about = {} if options.times is None else {OVER_TIME: True}

    def load(file: Path, table: pd.DataFrame) -> Patterns:
        data = read(file)
        is_unplaced = data.ndim == 4 and template is None
        caution = {UNPLACED: _UNPLACED.format(named("template"))} if is_unplaced else {}
        with errors_in(file):
            check_rows(file, len(data), table)
            data = _flat(data, template) if options.times is None else data
            return Patterns(data, table, features=template, times=options.times, provenance=caution)

    tables, subjects = tables_of_files(files, file_names(files), options), []
    for file, (name, table) in zip(files, tables, strict=True):
        own = partial(load, file, table)
        subject = Subject(name, str(file), table, own, (), about, options.table_origin)
        subjects.append(matched(subject, options, check=check))
    return subjects


def _flat(values: Floats, template: Features) -> Floats:
    """Lay out an array of volumes as images are, and check it against the template."""
    if values.ndim == 4:
        grid = template if isinstance(template, BrainAxis) else None
        if grid and grid.structures[0].name == VOLUME and values.shape[1:] != grid.shape:
            raise InputError(
                f"It holds volumes of shape {values.shape[1:]}, unlike the template. "
                "Give a template on the same grid."
            )
        values = values.reshape(len(values), -1, order="F")
    if template is not None and values.ndim == 2 and values.shape[1] != len(template):
        raise InputError(
            f"It has {values.shape[1]:,} features but the template has {len(template):,}. "
            "Give the image that the patterns were made from."
        )
    return values


def _array(path: Path) -> Floats:
    with reading(path, "a NumPy array"), path.open("rb") as file:
        if b"|O" in file.readline(4096):
            raise InputError(
                f"{path} holds pickled objects, which could run code and are never loaded. "
                "Save a plain array of numbers; from GLMsingle, ask for HDF5 with wanthdf5=1."
            )
        file.seek(0)
        return np.lib.format.read_array(file, allow_pickle=False)


READER = Reader(".npy arrays", (".npy",), partial(of_arrays, read=_array), ArrayOptions)
