"""Atlases from label images: files, images in memory, and what nilearn's fetchers return."""

import os
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np

from neuroabstract.core.arrays import Floats, Ints
from neuroabstract.core.brain import SIDES, BrainAxis
from neuroabstract.core.errors import InputError, counted, listed, named
from neuroabstract.core.options.regions import in_a_record
from neuroabstract.core.patterns import Features
from neuroabstract.io import images, surfaces
from neuroabstract.regions.atlas import Atlas, Joined
from neuroabstract.regions.names import dseg_table, key_names

_NO_REGION = re.compile(
    r"([lr]h?[._-]|ctx-[lr]h-)?"
    r"(|\?\?\?|unknown|unlabell?ed|none|clear label|background(\+.*)?|.*medial[ ._-]?wall)",
    re.IGNORECASE,
)
_NOT_LABELS = (
    "A probabilistic atlas has no label for each place. Give its version with the most probable "
    "labels, or threshold each region into a mask."
)


def has_keys(given: Any) -> bool:
    """Whether `atlases` takes it: an image or FreeSurfer's regions, a 3-D array, or an atlas."""
    if isinstance(given, str | os.PathLike):
        return images.is_image(Path(given)) or Path(given).suffix.lower() in (".annot", ".label")
    return is_in_memory(given) or getattr(given, "ndim", 0) == 3


def is_in_memory(given: Any) -> bool:
    """Whether it is a volume, a `SurfaceImage`, or an atlas that nilearn fetched."""
    if isinstance(given, Mapping):
        return "maps" in given or "map_left" in given
    return hasattr(given, "shape") and (hasattr(given, "dataobj") or hasattr(given, "mesh"))


def atlases(given: Any, names: Any = None) -> list[Atlas]:
    """Read labels, with any table of names. What comes as two hemispheres gives two atlases."""
    if isinstance(given, Mapping):
        return _fetched(given, names)
    if isinstance(given, str | os.PathLike):
        path = Path(given)
        if "probseg" in path.name:
            raise InputError(f"{path} holds probabilities and not labels. {_NOT_LABELS}")
        maps, brain, in_file = images.read_labels(path)
        names = names if names is not None or in_file else dseg_table(path)
        return [_atlas(str(path), maps, brain, in_file, names)]
    if not is_in_memory(given):
        maps, brain = images.maps_in(nib.Nifti2Image(np.asarray(given, float), np.eye(4)))
        return [_atlas("the array of labels", maps, brain, {}, names, _LabelArray)]
    maps, brain = images.maps_in(given)
    return [
        _atlas("the label image", maps[:, span], replace(brain, structures=(structure,)), {}, names)
        for structure, span in brain.spans()
    ]


def _atlas(
    name: str,
    maps: Floats,
    brain: BrainAxis,
    in_file: Mapping[int, str],
    table: Any,
    kind: type[Atlas] = Atlas,
) -> Atlas:
    """Make a region of each key in the first of (n_maps, n_columns).

    Keys are named by a `table` of names, or else by those `in_file`, or else by their numbers.
    """
    found, position = np.unique(np.nan_to_num(maps[0], posinf=0, neginf=0), return_inverse=True)
    if not are_keys(found):
        raise InputError(f"{name} holds fractions and not labels. {_NOT_LABELS}")
    keys, rounded = np.unique(np.rint(found).astype(int), return_inverse=True)
    if brain.is_volume:
        _refuse_percentages(name, maps, brain.shape or (), len(keys))
    doubts = []
    if len(maps) > 1:
        doubts.append(f"{name} has {len(maps)} label maps, and the first was used.")
    if table is not None:
        in_file = _checked_names(name, keys, table, doubts)
    # Key 0 is the background, unless the image's own table gives it a name.
    names = {key: in_file.get(key) or (str(key) if key > 0 else "") for key in keys.tolist()}
    names = {k: text for k, text in names.items() if not _NO_REGION.fullmatch(text) and text != "0"}
    if not names:
        raise InputError(f"{name} has no labels beside the background. Give a label image.")
    uses = Counter(names.values())
    distinct = tuple(text if uses[text] == 1 else f"{text} ({key})" for key, text in names.items())
    kept = np.isin(keys, list(names))
    return kind(
        name=name,
        doubts=doubts,
        names=distinct,
        of_name={text: code for code, text in enumerate(distinct)},
        brain=brain,
        codes=np.where(kept, np.cumsum(kept) - 1, -1).astype(np.int32)[rounded][position],
        is_mask=len(names) == 1 and distinct[0].isdecimal(),
        side=SIDES.get(brain.structures[0].name, "") if len(brain.structures) == 1 else "",
    )


def are_keys(distinct: Floats) -> bool:
    """Whether values stand for whole numbers. An image saved with a scale factor misses them."""
    whole = np.rint(distinct.astype(float))
    one_each = len(np.unique(whole)) == len(distinct)
    return bool(np.abs(distinct - whole).max() <= (0.25 if one_each else 1e-3))


class _LabelArray(Atlas):
    """A 3-D array of keys, which takes its place in the brain from the data's grid."""

    def join(self, features: Features, n_features: int, subject: str = "") -> Joined:
        if not (isinstance(features, BrainAxis) and features.shape == self.brain.shape):
            raise InputError(
                f"The labels have shape {self.brain.shape}, and the data are no volumes of that "
                "shape. Give both as images, which say where their voxels lie."
            )
        return super().join(replace(features, affine=self.brain.affine), n_features)


def _fetched(atlas: Mapping[str, Any], names: Any) -> list[Atlas]:
    if atlas.get("atlas_type") == "probabilistic":
        raise InputError(f"The atlas holds probabilities and not labels. {_NOT_LABELS}")
    if names is None:
        names = atlas.get("lut")
    if names is None and "indices" in atlas:
        names = dict(zip(atlas["indices"], atlas["labels"], strict=True))
    elif names is None and "labels" in atlas:  # Some lists start with the background.
        first = key_names({0: atlas["labels"][0]})[0]
        names = dict(enumerate(atlas["labels"], start=0 if _NO_REGION.fullmatch(first) else 1))
    if "maps" in atlas:
        return atlases(atlas["maps"], names)
    parts = {name: atlas[f"map_{side}"] for side, name in surfaces.NILEARN_SIDES.items()}
    return [
        _atlas("the label image", keys[None], surfaces.whole_mesh(side, len(keys)), {}, names)
        for side, keys in parts.items()
    ]


def _checked_names(atlas: str, keys: Ints, table: Any, doubts: list[str]) -> dict[int, str]:
    names, source = key_names(table), in_a_record(table)
    labelled = keys[keys > 0].tolist()
    unnamed = [key for key in labelled if key not in names]
    zero = names.pop(0, "")
    if unnamed and unnamed == labelled:
        raise InputError(
            f"{source} names no key of {atlas} ({listed(labelled, 4)}). "
            f"Give this atlas's own table as {named('region_names')}."
        )
    if labelled[-1:] == unnamed != [] and not (_NO_REGION.fullmatch(zero) or zero == "0"):
        raise InputError(
            f"{source} names key 0 ({zero}) and not key {unnamed[0]}, so it seems to count from 0 "
            f"where {atlas} counts from 1. Give each name the key that it has in the image."
        )
    if unnamed:
        doubts.append(
            f"{source} has no name for {counted(len(unnamed), 'key')} of {atlas} "
            f"({listed(unnamed, 4)}). Check that it is this atlas's table."
        )
    return names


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
        raise InputError(
            f"The values of {name} change from voxel to voxel, as percentages do. {_NOT_LABELS}"
        )
