"""One subject's patterns from many images, a map at a time."""

from collections.abc import Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
from nibabel.openers import ImageOpener

from neuroabstract.core.arrays import Floats
from neuroabstract.core.errors import InputError, counted
from neuroabstract.core.patterns import Features, Patterns, Subject, in_order_of
from neuroabstract.io import cifti, images
from neuroabstract.io.files import reading

Map: TypeAlias = tuple[Path, int | None]
"""A file, and the number of a map in it. None stands for its only one."""

SIMULATED = "(simulated data)"
"""What an image of simulated data says in its header."""


def by_hemisphere(maps: Sequence[Map]) -> list[list[int]]:
    """Gather the positions of the maps that make one pattern: a left and a right one, or one."""
    groups: dict[object, list[int]] = {}
    for position, (file, index) in enumerate(maps):
        on_surface = images.is_image(file) and images.is_surface(file)
        key = (images.without_hemisphere(file), index) if on_surface else position
        groups.setdefault(key, []).append(position)
    return [sorted(group, key=lambda position: maps[position][0]) for group in groups.values()]


def read_images(files: Sequence[Path]) -> tuple[Floats, Features]:
    """All the maps of one image, or of two hemispheres side by side."""
    return images.read_hemispheres(files) if files[1:] else images.read_maps(files[0])


def stacked(
    name: str, origin: object, conditions: pd.DataFrame, stack: Sequence[Sequence[Map]]
) -> Subject:
    """A subject with a pattern from each entry of the `stack`, in the columns of the first."""
    about = {"simulated": says_simulated(stack[0][0][0])}
    return Subject(name, str(origin), conditions, partial(_read, stack, conditions), (), about)


def _read(stack: Sequence[Sequence[Map]], conditions: pd.DataFrame) -> Patterns:
    read = lru_cache(maxsize=1)(read_images)
    for row, maps in enumerate(stack):
        file, index = maps[0]
        values, of_file = read(tuple(file for file, _ in maps))
        if len(values) > 1 if index is None else index >= len(values):
            raise InputError(
                f"{file} holds {counted(len(values), 'map')}. Say which is meant, from 0 to "
                f"{len(values) - 1}, in the `index` column of a table of files."
            )
        if not row:
            dtype = np.result_type(values.dtype, np.float32)
            data, features = np.empty((len(stack), values.shape[1]), dtype), of_file
        try:
            data[row] = in_order_of(features, values[[index or 0]].astype(dtype), of_file)
        except InputError as error:
            raise InputError(
                f"{file} does not match {stack[0][0][0]}: {error}. Bring a subject's images into "
                "one space."
            ) from error
    return Patterns(data, conditions, features=features)


def n_maps(file: Path) -> int:
    """How many maps an image holds."""
    if images.is_cifti(file):
        return len(cifti.open_cifti(file).rows)
    if images.is_gifti(file):
        return len(images.read_maps(file)[0])
    return int(np.prod(images.open_nifti(file).shape[3:]))


def says_simulated(file: Path) -> bool:
    """Whether a NIfTI or CIFTI file was written from simulated data."""
    if ".nii" not in file.suffixes:
        return False
    with reading(file, "an image"), ImageOpener(str(file)) as opened:
        return SIMULATED.encode() in opened.read(4096)
