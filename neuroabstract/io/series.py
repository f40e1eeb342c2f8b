"""Preprocessed time series as CIFTI, a pair of GIFTI files or a volume, behind one interface."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias
from xml.etree.ElementTree import iterparse

import numpy as np
from nibabel.cifti2 import SeriesAxis

from neuroabstract.core.arrays import Floats
from neuroabstract.core.brain import BrainAxis
from neuroabstract.core.errors import InputError
from neuroabstract.core.patterns import in_order_of
from neuroabstract.io import hcp, images
from neuroabstract.io.cifti import open_cifti
from neuroabstract.io.files import reading

Reader: TypeAlias = Callable[[slice], Floats]
"""Gives (n_frames, n) for a range of columns."""

_SECONDS = {"sec": 1.0, "msec": 1e-3, "usec": 1e-6}


@dataclass(frozen=True, eq=False)
class Series:
    """A run whose header has been checked and whose values are still on disk.

    Attributes
    ----------
    t_r, start
        The header's repetition time if it has one, and its time of the first frame, in seconds.
    open
        Gives the columns and a reader of them. CIFTI is then read a slab at a time; the other
        formats store frame after frame, so they are read whole.
    """

    n_frames: int
    t_r: float | None
    start: float
    open: Callable[[], tuple[BrainAxis, Reader]]


def open_series(paths: Sequence[Path], mask: Path | None) -> Series:
    """Open one CIFTI or NIfTI file, or the GIFTI files of a run. `mask` applies to a volume."""
    if images.is_cifti(paths[0]):
        return _cifti(paths[0])
    return _gifti(paths) if images.is_gifti(paths[0]) else _volume(paths[0], mask)


def _cifti(path: Path) -> Series:
    image = open_cifti(path)
    brain, rows = image.columns, image.rows
    if not isinstance(brain, BrainAxis):
        raise InputError(f"{path} has parcels and not vertices. Give the dense series.")
    timed = rows if isinstance(rows, SeriesAxis) and rows.unit == "SECOND" else None
    t_r, start = (float(timed.step), float(timed.start)) if timed else (0, 0)
    return Series(len(rows), t_r or None, start, lambda: (brain, image.read))


def _gifti(paths: Sequence[Path]) -> Series:
    with reading(paths[0], "GIFTI"), paths[0].open("rb") as file:
        _, root = next(iterparse(file, events=["start"]))
        n_frames = int(root.attrib["NumberOfDataArrays"])

    def load() -> tuple[BrainAxis, Reader]:
        values, whole = images.read_hemispheres(paths)
        without_wall = {(s.name, s.n_vertices): s for s in hcp.cortex().structures}
        kept = (without_wall.get((s.name, s.n_vertices), s) for s in whole.structures)
        brain = BrainAxis(tuple(kept))
        values = in_order_of(brain, values, whole)
        return brain, lambda columns: values[:, columns]

    return Series(n_frames, None, 0, load)


def _volume(path: Path, mask_path: Path | None) -> Series:
    image = images.open_nifti(path)
    if image.ndim != 4:
        raise InputError(f"{path} has a single frame. Give the 4-D series.")
    unit = _SECONDS.get(image.header.get_xyzt_units()[1], 1)
    t_r, start = float(image.header.get_zooms()[3]) * unit, float(image.header["toffset"]) * unit

    def load() -> tuple[BrainAxis, Reader]:
        mask = np.ones(image.shape[:3], dtype=bool)
        if mask_path is not None:
            maps, grid = images.read_maps(mask_path)
            if grid != images.volume_axis(image):
                raise InputError(f"{mask_path} is not on the grid of {path.name}. Replace it.")
            mask = maps[0].reshape(mask.shape, order="F") > 0
        values = images.read_masked(path, mask)
        return images.volume_axis(image, mask), lambda columns: values[:, columns]

    return Series(image.shape[3], t_r or None, start, load)
