"""Region sets, and how each kind finds its features in the data.

Dense data is joined on structure and vertex or on place, and parcel data on name. Position is used
only for labels that the user gave one per feature.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import nibabel as nib
import numpy as np
from nibabel.processing import resample_from_to

from neuroabstract.core.arrays import Ints
from neuroabstract.core.brain import BrainAxis
from neuroabstract.core.errors import InputError, listed, named
from neuroabstract.core.patterns import Features
from neuroabstract.core.regions import Footprint, Regions, group_columns
from neuroabstract.io.surfaces import EITHER_SIDE
from neuroabstract.io.tables import loose

RESAMPLED = "Each voxel took the atlas label nearest its centre."


class Joined(NamedTuple):
    """Regions among one subject's columns, with sentences on how they were found."""

    regions: Regions
    methods: Sequence[str] = ()
    warnings: Sequence[str] = ()
    by_position: bool = False


@dataclass(frozen=True, eq=False, kw_only=True)
class RegionSet(ABC):
    """Regions before they have met any data.

    Attributes
    ----------
    name
        A built-in name or a path, for messages and records.
    names
        Those of its regions, unless they depend on the data.
    about
        Its source, citation and terms.
    personal
        Whether each subject has regions of their own.
    is_mask
        Whether it is one region that has no name but its key.
    side
        `L` or `R` if it is of one hemisphere.
    """

    name: str
    names: tuple[str, ...] = ()
    about: Mapping[str, str] = field(default_factory=dict)
    personal: bool = False
    is_mask: bool = False
    side: str = ""

    @abstractmethod
    def join(self, features: Features, n_features: int, subject: str = "") -> Joined:
        """Find each region's columns in one subject's data."""

    def _coded(self, codes: Ints, sizes: Ints | None = None) -> Regions:
        """Given each column's code, which is its region's position in `names`, or -1 for none."""
        return Regions(self.names, group_columns(codes, len(self.names)), sizes=sizes)


@dataclass(frozen=True, eq=False, kw_only=True)
class Everything(RegionSet):
    """One region that holds every feature."""

    name: str = "all"
    names: tuple[str, ...] = ("all",)

    def join(self, features: Features, n_features: int, subject: str = "") -> Joined:
        # No size to fall short of: a volume is mostly empty, and a layer may be mostly silent.
        return Joined(Regions(self.names, [np.arange(n_features)], sizes=np.zeros(1, dtype=int)))


@dataclass(frozen=True, eq=False, kw_only=True)
class ByPosition(RegionSet):
    """Regions given as column numbers."""

    regions: Regions

    def join(self, features: Features, n_features: int, subject: str = "") -> Joined:
        columns = np.concatenate(self.regions.members)
        if len(columns) and not 0 <= columns.min() <= columns.max() < n_features:
            raise InputError(
                f"The regions use columns {columns.min()} to {columns.max()} but the data have "
                f"{n_features:,} features. Number columns from 0."
            )
        lines = order_of_voxels("The regions' column numbers", features)
        return Joined(self.regions, warnings=lines, by_position=True)


@dataclass(frozen=True, eq=False, kw_only=True)
class Atlas(RegionSet):
    """Regions drawn on a brain.

    Attributes
    ----------
    codes : (len(brain),)
        The code of each column.
    of_name
        That of each parcel, by its name. It joins parcel data.
    doubts
        Warnings about how it was read.
    """

    brain: BrainAxis
    codes: Ints
    of_name: Mapping[str, int]
    doubts: Sequence[str] = ()
    _counts: dict[BrainAxis, Ints] = field(default_factory=dict, init=False)

    @property
    def footprint(self) -> Footprint:
        """The regions on the atlas's own columns, which is where parcel data are drawn."""
        return Footprint(self.brain, self._coded(self.codes))

    def join(self, features: Features, n_features: int, subject: str = "") -> Joined:
        if not isinstance(features, BrainAxis):
            codes = codes_by_name(features, self.of_name, self.name)
            return Joined(self._coded(codes), warnings=self.doubts)
        regions = self._coded(self.codes_at(features), self._sizes(features))
        resampled = features.shape and self.brain.shape and not self.brain.shares_grid(features)
        return Joined(regions, [RESAMPLED] if resampled else [], self.doubts)

    def codes_at(self, features: BrainAxis) -> Ints:
        """The code of each of the data's columns: its vertex's, or that nearest its voxel."""
        codes, is_voxel = np.full(len(features), -1), features.is_voxel
        try:
            if features.meshes:
                columns = features.select(~is_voxel).columns_in(self.brain)
                codes[~is_voxel] = np.where(columns < 0, -1, self.codes[columns])
        except InputError as error:
            raise InputError(
                f"The data do not fit {self.name}: {error}. Give one in the data's space."
            ) from error
        if features.shape and self.brain.shape:
            codes[is_voxel] = _nearest(self._grid(), self.brain, features).ravel()[features.voxels]
        if (codes < 0).all():
            sideless = EITHER_SIDE in features.meshes | self.brain.meshes
            raise InputError(
                f"The data ({_places(features)}) do not overlap {self.name} "
                f"({_places(self.brain.select(self.codes >= 0))}). Give one in the data's space"
                + (", and put hemi-L or hemi-R in the names of files." if sideless else ".")
            )
        return codes

    def _sizes(self, features: BrainAxis) -> Ints:
        """Count each region in the structures that the data have: one hemisphere can cover it."""
        sizes = np.zeros(len(self.names), dtype=int)
        for structure, span in self.brain.spans():
            if structure.n_vertices and structure.name in features.meshes:
                sizes += self._count(self.codes[span])
        if not (features.shape and self.brain.shape):
            return sizes
        # Voxels count as they would on the data's grid, if that had no end.
        ours, theirs = self.brain, BrainAxis((), features.shape, features.affine)
        if theirs not in self._counts:
            unseen = _nearest(np.zeros(features.shape, np.int32), theirs, ours) < 0
            assert theirs.affine is not None and ours.affine is not None
            scale = abs(np.linalg.det(ours.affine) / np.linalg.det(theirs.affine))
            beyond = np.rint(self._count(self._grid()[unseen]) * scale).astype(int)
            self._counts[theirs] = self._count(_nearest(self._grid(), ours, theirs)) + beyond
        return sizes + self._counts[theirs]

    def _count(self, codes: Ints) -> Ints:
        return np.bincount(codes[codes >= 0], minlength=len(self.names))

    def _grid(self) -> Ints:
        grid = np.full(self.brain.shape or (), -1, dtype=np.int32)
        grid.flat[self.brain.voxels] = self.codes[self.brain.is_voxel]
        return grid


def codes_by_name(features: Features, of_name: Mapping[str, int], source: str) -> Ints:
    """Look each feature up in a source's codes, in any spelling that is unambiguous, or give -1."""
    if not isinstance(features, tuple):
        raise InputError(
            f"The data do not say which vertex or parcel each column is, so {source} "
            "cannot be joined to them. Give an image of the same columns as "
            f"{named('template')}, or a label per feature, or use the region set `all`."
        )
    spelled = {parcel_key(name): code for name, code in of_name.items()}
    if len(spelled) < len(of_name):
        spelled = {}
    codes = np.array([of_name.get(name, spelled.get(parcel_key(name), -1)) for name in features])
    if (codes < 0).all():
        raise InputError(
            f"No feature ({listed(features, 3)}) has a name that {source} knows "
            f"({listed(of_name, 3)}). Rename them, or use another region set."
        )
    return codes


def order_of_voxels(what: str, features: Features) -> list[str]:
    """A warning for what is joined to a volume by position. On many grids no check can tell."""
    line = (
        f"{what} were laid on the voxels in Fortran order, first axis fastest. NumPy's ravel() and "
        "nilearn's maskers use C order, which gives wrong regions here. Give the atlas as an image "
        "or a 3-D array."
    )
    return [line] if isinstance(features, BrainAxis) and features.is_volume else []


def parcel_key(name: str) -> str:
    """`L_9-46d`, Workbench's `L_9-46d_ROI` and R's `L_9.46d` are one parcel."""
    return loose(name).removesuffix("_roi")


def _nearest(grid: Ints, source: BrainAxis, target: BrainAxis) -> Ints:
    image, onto = nib.Nifti2Image(grid, source.affine), (target.shape, target.affine)
    # Under the mode `constant`, the outer half of each voxel at the edge would count as outside.
    resampled = resample_from_to(image, onto, 0, "grid-constant", -1, nib.Nifti2Image)
    return np.asarray(resampled.dataobj)


def _places(brain: BrainAxis) -> str:
    if not brain.shape:
        return listed(brain.meshes, 3)
    middle = ", ".join(f"{value:.0f}" for value in brain.voxel_positions().mean(axis=0))
    return listed((*brain.meshes, f"voxels around {middle} mm"), 3)
