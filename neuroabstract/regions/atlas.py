"""Regions drawn on a brain: atlases and masks, read from images and laid on the data.

Dense data is joined on structure and vertex or on place, and parcel data on name.
"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import nibabel as nib
import numpy as np

from neuroabstract.core.arrays import Bools, Floats, Ints
from neuroabstract.core.brain import SIDES, BrainAxis
from neuroabstract.core.errors import InputError, listed, named
from neuroabstract.core.options.regions import in_a_record
from neuroabstract.core.patterns import Features
from neuroabstract.core.regions import Footprint
from neuroabstract.io import images
from neuroabstract.io.tables import loose
from neuroabstract.regions.names import dseg_table, names_of_fetched, region_names
from neuroabstract.regions.sets import Joined, RegionSet, own_files

RESAMPLED = "Each voxel took the atlas label nearest its centre."

_NOT_LABELS = (
    "A probabilistic atlas has no label for each place. Give its version with the most probable "
    "labels, or threshold each region into a mask."
)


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
    is_array
        Whether it came without an affine, and so lies on the data's grid.
    parcels
        The atlas of the names in `of_name`, if its own regions are unions of those.
    """

    brain: BrainAxis
    codes: Ints
    of_name: Mapping[str, int]
    doubts: Sequence[str] = ()
    is_array: bool = False
    parcels: "Atlas | None" = None
    _counts: dict[BrainAxis, Ints] = field(default_factory=dict, init=False)

    @property
    def footprint(self) -> Footprint:
        """The regions on the atlas's own columns, which is where parcel data are drawn."""
        return Footprint(self.brain, self._coded(self.codes))

    def footprint_of(self, features: Sequence[str], used: Bools) -> Footprint:
        """That of parcel data. A region of several parcels lies only on those that were used."""
        if self.parcels is None:
            return self.footprint
        codes = codes_by_name(features, self.parcels.of_name, self.name)[used]
        return self.footprint.within(np.isin(self.parcels.codes, codes))

    def join(self, features: Features, n_features: int, subject: str = "") -> Joined:
        if isinstance(features, tuple) and not self.is_array:
            codes = codes_by_name(features, self.of_name, self.name)
            return Joined(self._coded(codes), warnings=self.doubts)
        brain = placed(features, f"the region set {self.name}")
        if self.is_array and brain.shape != self.brain.shape:
            raise InputError(
                f"The labels have shape {self.brain.shape}, and the data are no volumes of that "
                "shape. Give both as images, which say where their voxels lie."
            )
        brain = replace(brain, affine=self.brain.affine) if self.is_array else brain
        regions = self._coded(self.codes_at(brain), self._sizes(brain))
        resampled = brain.shape and self.brain.shape and not self.brain.shares_grid(brain)
        return Joined(regions, [RESAMPLED] if resampled else [], self.doubts)

    def codes_at(self, features: BrainAxis) -> Ints:
        """The code of each of the data's columns: its vertex's, or that nearest its voxel."""
        codes, is_voxel = np.full(len(features), -1), features.is_voxel
        try:
            if features.meshes:
                columns = features.select(~is_voxel).columns_in(self.brain)
                codes[~is_voxel] = np.where(columns < 0, -1, self.codes[columns])
        except InputError as error:
            fix = "Give one in the data's space"
            raise InputError(f"The data do not fit {self.name}: {error}. {fix}.") from error
        if features.shape and self.brain.shape:
            codes[is_voxel] = _nearest(self._grid(), self.brain, features).ravel()[features.voxels]
        if (codes < 0).all():
            sideless = images.EITHER_SIDE in features.meshes | self.brain.meshes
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


class Mask:
    """The union of one or more images, any of which may be each subject's own."""

    def __init__(self, given: Sequence[object], subjects: Sequence[str]) -> None:
        finders = list(filter(None, map(own_files, given)))
        self.personal = bool(finders)
        self._shared = [_read_mask(item) for item in given if not own_files(item)]
        self._files = {name: [find(name) for find in finders] for name in subjects}

    def inside(self, subject: str, features: Features) -> Bools:
        """Which of a subject's columns to keep."""
        brain = placed(features, named("mask"))
        parts = [*self._shared, *map(_read_mask, self._files[subject])]
        return np.any([part.codes_at(brain) >= 0 for part in parts], axis=0)


def codes_by_name(features: Sequence[str], of_name: Mapping[str, int], source: str) -> Ints:
    """Look each feature up in a source's codes, in any spelling that is unambiguous, or give -1."""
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


def placed(features: Features, what: str) -> BrainAxis:
    """The data's brain axis, for something that needs one."""
    if isinstance(features, BrainAxis):
        return features
    raise InputError(
        f"The data do not say which vertex or voxel each column is, which {what} needs. Give an "
        f"image of the same columns (such as 32k fsLR CIFTI) as {named('template')}, or do without."
    )


def parcel_key(name: str) -> str:
    """`L_9-46d`, Workbench's `L_9-46d_ROI` and R's `L_9.46d` are one parcel."""
    return loose(name).removesuffix("_roi")


def region_named(name: str, regions: Sequence[str]) -> str | None:
    """The region of that name, or else the only one with another spelling of it, if any."""
    if name in regions:
        return name
    alike = [region for region in regions if parcel_key(region) == parcel_key(name)]
    return alike[0] if len(alike) == 1 else None


def has_keys(given: object) -> bool:
    """Whether `atlases` takes it: an image or FreeSurfer's regions, a 3-D array, or an atlas."""
    if isinstance(given, str | os.PathLike):
        return images.is_image(Path(given)) or Path(given).suffix.lower() in (".annot", ".label")
    return is_in_memory(given) or getattr(given, "ndim", 0) == 3


def is_in_memory(given: object) -> bool:
    """Whether it is a volume, a `SurfaceImage`, or an atlas that nilearn fetched."""
    if isinstance(given, Mapping):
        return "maps" in given or "map_left" in given
    return hasattr(given, "shape") and (hasattr(given, "dataobj") or hasattr(given, "mesh"))


def atlases(given: object, table: object = None) -> list[Atlas]:
    """Read whatever `has_keys`, with any table of names. Two hemispheres give two atlases."""
    if isinstance(given, Mapping):
        if given.get("atlas_type") == "probabilistic":
            raise InputError(f"The atlas holds probabilities and not labels. {_NOT_LABELS}")
        table = names_of_fetched(given) if table is None else table
        if "maps" in given:
            return atlases(given["maps"], table)
        sides = {side: given[f"map_{side}"] for side in images.NILEARN_SIDES}
        maps, brain = images.maps_of_sides(sides)
    elif isinstance(given, str | os.PathLike):
        if "probseg" in (path := Path(given)).name:
            raise InputError(f"{path} holds probabilities and not labels. {_NOT_LABELS}")
        maps, brain, in_file = images.read_labels(path)
        table = table if table is not None or in_file else dseg_table(path)
        return [_atlas(str(path), maps, brain, in_file, table)]
    elif is_in_memory(given):
        maps, brain = images.maps_in(given)
    else:
        maps, brain = images.maps_in(nib.Nifti2Image(np.asarray(given, float), np.eye(4)))
        return [replace(_atlas("the array of labels", maps, brain, {}, table), is_array=True)]
    return [
        _atlas("the label image", maps[:, span], replace(brain, structures=(structure,)), {}, table)
        for structure, span in brain.spans()
    ]


def _atlas(
    name: str, maps: Floats, brain: BrainAxis, in_file: Mapping[int, str], table: object
) -> Atlas:
    """Make a region of each key in the first of (n_maps, n_columns)."""
    found, position = np.unique(np.nan_to_num(maps[0], posinf=0, neginf=0), return_inverse=True)
    if not _are_keys(found):
        raise InputError(f"{name} holds fractions and not labels. {_NOT_LABELS}")
    keys = np.rint(found).astype(int).tolist()
    if brain.is_volume:
        _refuse_percentages(name, maps, brain.shape or (), len(set(keys)))
    names, doubts = region_names(name, sorted(set(keys)), in_file, table)
    if len(maps) > 1:
        doubts.append(f"{name} has {len(maps)} label maps, and the first was used.")
    code_of = {key: code for code, key in enumerate(names)}
    return Atlas(
        name=name,
        doubts=doubts,
        names=tuple(names.values()),
        of_name={text: code_of[key] for key, text in names.items()},
        brain=brain,
        codes=np.array([code_of.get(key, -1) for key in keys], np.int32)[position],
        is_mask=len(names) == 1 and "".join(names.values()).isdecimal(),
        side=SIDES.get(brain.structures[0].name, "") if len(brain.structures) == 1 else "",
    )


def _read_mask(given: object) -> Atlas:
    name, path = in_a_record(given), Path(given) if isinstance(given, str | os.PathLike) else None
    maps, brain = images.read_labels(path)[:2] if path else images.maps_in(given)
    if len(maps) > 1:
        raise InputError(f"{name} has {len(maps)} maps, and a mask has one. Give that one.")
    values = np.nan_to_num(maps[0]).astype(float)
    is_whole = _are_keys(np.unique(values)) and values.max() > 0.5
    inside = values > (0.5 if is_whole else 0)
    if not inside.any():
        raise InputError(f"{name} is empty as a mask. Give one that is 1 at the places to use.")
    if not is_whole and np.ptp(values[inside]) > 1e-3:
        raise InputError(f"{name} holds fractions, so it is no mask. Threshold it first.")
    codes = inside.astype(np.int8) - 1
    return Atlas(name=f"the mask {name}", names=("mask",), of_name={}, brain=brain, codes=codes)


def _are_keys(distinct: Floats) -> bool:
    """Whether values stand for whole numbers. An image saved with a scale factor misses them."""
    whole = np.rint(distinct.astype(float))
    one_each = len(np.unique(whole)) == len(distinct)
    return bool(np.abs(distinct - whole).max() <= (0.25 if one_each else 1e-3))


def _refuse_percentages(name: str, maps: Floats, shape: tuple[int, ...], n_keys: int) -> None:
    """Probabilities are often whole percentages. They change gradually, and labels do not."""
    volume = np.nan_to_num(maps[0]).reshape(shape, order="F")
    if len(maps) == 1 and not (n_keys > 20 and volume.max() <= 100):
        return
    covered = volume != 0
    turned = [(volume.swapaxes(0, axis), covered.swapaxes(0, axis)) for axis in range(3)]
    steps = np.concatenate(
        [np.abs(v[1:] - v[:-1].astype(float))[c[1:] & c[:-1]] for v, c in turned]
    )
    changing = np.count_nonzero(steps) > 0.6 * len(steps)
    if len(maps) > 1:
        first, others = covered.ravel(order="F"), (np.nan_to_num(row) != 0 for row in maps[1:])
        if changing or any(2 * (other & first).sum() < other.sum() for other in others):
            raise InputError(f"{name} has {len(maps)} maps, which are not labels. {_NOT_LABELS}")
    elif changing and covered.sum() > 10 * n_keys and steps.mean() < 0.6 * volume[covered].std():
        raise InputError(f"{name} changes from voxel to voxel, as percentages do. {_NOT_LABELS}")


def _nearest(grid: Ints, source: BrainAxis, target: BrainAxis) -> Ints:
    from nibabel.processing import resample_from_to

    image, onto = nib.Nifti2Image(grid, source.affine), (target.shape, target.affine)
    # Under the mode `constant`, the outer half of each voxel at the edge would count as outside.
    resampled = resample_from_to(image, onto, 0, "grid-constant", -1, nib.Nifti2Image)
    return np.asarray(resampled.dataobj)


def _places(brain: BrainAxis) -> str:
    if not brain.shape:
        return listed(brain.meshes, 3)
    middle = ", ".join(f"{value:.0f}" for value in brain.in_mm(brain.voxels).mean(axis=0))
    return listed((*brain.meshes, f"voxels around {middle} mm"), 3)
