"""The surfaces that searchlights run along and that figures are drawn on."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from neuroabstract.core.brain import SIDES, BrainAxis
from neuroabstract.core.errors import InputError, listed, named
from neuroabstract.core.options.regions import in_a_record, one_or_more
from neuroabstract.core.patterns import Features
from neuroabstract.core.regions import Surface
from neuroabstract.io import hcp, images

_FSAVERAGE = {f"fsaverage{order}": 10 * 4**order + 2 for order in range(3, 8)}


@dataclass(frozen=True, eq=False)
class Mesh:
    """A surface for each structure.

    Attributes
    ----------
    measured, shown
        The one for distances and coordinates, and the one for figures, which fsLR does not need.
    """

    name: str
    measured: Mapping[str, Surface]
    shown: Mapping[str, Surface] = field(default_factory=dict)

    def fitted(self, features: Features) -> "Mesh":
        """The surfaces of the data's structures, which must all have one of their size."""
        sizes = features.meshes if isinstance(features, BrainAxis) else {}
        ours = {structure: len(points) for structure, (points, _) in self.measured.items()}
        alone = len(sizes) == len(ours) == 1 and images.EITHER_SIDE in sizes | ours
        parts = dict(zip(sizes, ours if alone else sizes, strict=True))
        if not sizes or any(ours.get(parts[name]) != n for name, n in sizes.items()):
            has = [listed(f"{name} ({n:,})" for name, n in some.items()) for some in (sizes, ours)]
            raise InputError(
                f"The surfaces of the data are {has[0]}, and {self.name} has {has[1]}. Give "
                f"{named('mesh')} only those that the data are on, with hemi-L or hemi-R in names."
            )
        kinds = self.measured, self.shown
        return Mesh(self.name, *({s: kind[part] for s, part in parts.items()} for kind in kinds))


def read_mesh(given: object) -> Mesh:
    """Take a name of fsaverage, one or two files or meshes, or nilearn's mesh of both sides."""
    items = one_or_more(given)
    if len(items) == 1 and isinstance(items[0], str) and items[0] in (*_FSAVERAGE, "fsaverage"):
        return _fsaverage(items[0])
    name = " and ".join(dict.fromkeys(map(in_a_record, items)))
    if isinstance(sides := getattr(given, "parts", given), Mapping):
        if not set(sides) <= set(images.NILEARN_SIDES):
            raise InputError(f"{named('mesh')} has {listed(sides)}. Give one kind of surface.")
        found = [(images.NILEARN_SIDES[side], _read(item)[1]) for side, item in sides.items()]
    else:
        found = [_read(item) for item in items]
    if [structure for structure, _ in found] == 2 * [images.EITHER_SIDE]:
        found = [(side, surface) for side, (_, surface) in zip(SIDES, found, strict=True)]
    if len(dict(found)) < len(found):
        raise InputError(f"{name} are not different hemispheres. Give a left and a right surface.")
    return Mesh(name, dict(found), dict(found))


def default_mesh(brain: BrainAxis) -> Mesh:
    """The built-in one. Other meshes of one size differ, so they are never guessed."""
    if not hcp.on_fslr(brain):
        like = [name for name, size in _FSAVERAGE.items() if size in brain.meshes.values()]
        hint = f", or {named('mesh', like[0])} if they are on that" if like else ""
        raise InputError(
            "The searchlight needs the surface of data that are not on the 32k fsLR mesh. "
            f"Give a left and a right surface file as {named('mesh')}{hint}."
        )
    sides = {side: hcp.mesh(side, "midthickness") for side in SIDES}
    return Mesh("the HCP S1200 midthickness surface", sides)


def _read(item: object) -> tuple[str, Surface]:
    if isinstance(item, str | os.PathLike):
        return images.read_mesh(Path(item))
    if not (hasattr(item, "coordinates") and hasattr(item, "faces")):
        raise InputError(f"{named('mesh')} takes files, or nilearn's meshes. Give one of those.")
    return images.EITHER_SIDE, (np.asarray(item.coordinates), np.asarray(item.faces))


def _fsaverage(name: str) -> Mesh:
    from nilearn.datasets import fetch_surf_fsaverage

    try:
        files = fetch_surf_fsaverage(name)
    except OSError as error:
        raise InputError(
            f"nilearn could not download {name}; only fsaverage5 comes with it. "
            f"Give FreeSurfer's lh.white and rh.white as {named('mesh')}."
        ) from error
    measured, shown = {}, {}
    for side, structure in images.NILEARN_SIDES.items():
        white, pial, inflated = (_read(files[f"{k}_{side}"])[1] for k in ("white", "pial", "infl"))
        measured[structure], shown[structure] = ((white[0] + pial[0]) / 2, white[1]), inflated
    return Mesh(f"the {name} midthickness surface", measured, shown)
