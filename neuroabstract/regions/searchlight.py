"""Searchlights: a sphere around each voxel, and a patch of the mesh around each vertex."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from neuroabstract.core.arrays import Bools, Floats
from neuroabstract.core.brain import SIDES, BrainAxis
from neuroabstract.core.errors import InputError, check_count, check_number, errors_in, named
from neuroabstract.core.patterns import Features, Patterns, Subject, in_order_of
from neuroabstract.core.regions import Footprint, Regions
from neuroabstract.io import hcp
from neuroabstract.regions.atlas import Mask, placed
from neuroabstract.regions.meshes import Mesh, default_mesh
from neuroabstract.regions.sets import Joined, RegionSet

NAME = "searchlight"
SIZE = 100

_MOST_VERTICES = 1000
_MOST_MM = 50
_MOST_MEMBERS = 300_000_000
"""Of all spheres together. Each takes 8 bytes."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Searchlight(RegionSet):
    """A region around each place: all within `radius` mm, or else the `size` nearest vertices.

    Equal sizes make the scores of different centres comparable. A region is named by its vertex,
    as `L_8012`, or by the place of its voxel, as `x27_y-61_z-25`.
    """

    size: int = 0
    radius: float = math.inf
    mesh: Mesh | None = None

    @classmethod
    def from_name(cls, name: str) -> "Searchlight":
        """Read `searchlight`, `searchlight:60`, `searchlight:6mm` or `searchlight:4cm`."""
        size = name.removeprefix(NAME).removeprefix(":").strip() or str(SIZE)
        if found := re.fullmatch(r"(-?\d*\.?\d+) ?([cm]m)", size):
            length, unit = float(found[1]), found[2]
            check_number(f"The searchlight's radius in {unit}", length, 0)
            return cls(name=f"{NAME}:{length:g}{unit}", radius=length * (10 if unit == "cm" else 1))
        if not size.isdecimal():
            raise InputError(
                f"'{size}' is no size of a searchlight. Give a radius, as in {NAME}:6mm, or a "
                f"number of vertices, as in {NAME}:60."
            )
        check_count("The searchlight's number of vertices", int(size), 2, _MOST_VERTICES)
        return cls(name=f"{NAME}:{size}", size=int(size))

    def is_standard(self, features: Features) -> bool:
        """Whether its centres are those of the built-in cortex, whatever the data hold."""
        return bool(self.size) and self.mesh is None and hcp.on_fslr(features)

    def searchable(self, features: BrainAxis) -> Bools:
        """Which columns can be in a region."""
        if not self.size:
            check_number("The searchlight's radius in mm", self.radius, 0, _MOST_MM)
        if self.size and not features.meshes:
            raise InputError(
                f"The data are voxels, so give the searchlight a radius: {NAME}:6mm, for example."
            )
        vertices = ~features.is_voxel
        if self.mesh is None and hcp.on_fslr(features):
            vertices &= features.columns_in(hcp.cortex()) >= 0
        return vertices if self.size else vertices | features.is_voxel

    def join(self, features: Features, n_features: int, subject: str = "") -> Joined:
        brain = placed(features, "a searchlight")
        space = hcp.cortex() if self.is_standard(brain) else brain.select(self.searchable(brain))
        everywhere = np.ones(len(space), dtype=bool)
        joined, columns = self.around(space, everywhere, everywhere), space.columns_in(brain)
        if np.array_equal(columns, np.arange(len(space))):
            return joined
        members = [found[found >= 0] for found in map(columns.take, joined.regions.members)]
        return joined._replace(regions=replace(joined.regions, members=members, centres=columns))

    def around(self, space: BrainAxis, is_centre: Bools, is_usual: Bools) -> Joined:
        """The regions of some of the columns, among all of them.

        Coverage is judged against the members that are usual, in that most subjects have them.
        """
        from neuroabstract.regions.neighbours import adjacency, along_edges, within_radius

        mesh = Mesh("no surface", {})
        if space.meshes:
            mesh = self.mesh.fitted(space) if self.mesh else default_mesh(space)
        positions = [
            mesh.measured[s.name][0][s.indices] if s.n_vertices else space.in_mm(s.indices)
            for s in space.structures
        ]
        points, is_voxel = np.vstack(positions), space.is_voxel
        edges = adjacency(space, mesh.measured, np.arange(len(space)))
        on_mesh, in_volume = (np.flatnonzero(is_centre & kind) for kind in (~is_voxel, is_voxel))
        members, lines, rules = [], [], []
        if len(on_mesh):
            members += along_edges(edges, points, on_mesh, self.size or len(space), self.radius)
            reach = f"its {self.size} nearest vertices, itself included,"
            reach = reach if self.size else f"the vertices within {self.radius:g} mm"
            lines.append(f"Each vertex's searchlight held {reach} along the edges of {mesh.name}.")
            rules.append("vertices shared an edge")
        if len(in_volume):
            self._check_spheres(space, len(in_volume))
            # Vertices are moved out of every sphere's reach.
            voxels = np.where(is_voxel[:, None], points, 1e6)
            members += within_radius(points[in_volume], voxels, self.radius)
            reach = f"the voxels whose centres lay within {self.radius:g} mm of its own"
            lines.append(f"Each voxel's searchlight held {reach}.")
            rules.append("voxels shared a face")
        centres = np.r_[on_mesh, in_volume]
        sizes = np.array([np.count_nonzero(is_usual[columns]) for columns in members])
        keys = pd.DataFrame(points[centres].astype(float).round(3) + 0.0, columns=list("xyz"))
        names = [
            f"{SIDES.get(structure.name, structure.name)}_{vertex}"
            for structure, span in space.spans()
            for vertex in structure.indices[is_centre[span] & ~is_voxel[span]].tolist()
        ]
        names += [f"x{x:g}_y{y:g}_z{z:g}" for x, y, z in keys.to_numpy()[len(names) :].tolist()]
        near = edges[centres][:, centres]
        regions = Regions(names, members, sizes=sizes, centres=centres, keys=keys, neighbours=near)
        rule = f"Two searchlights were neighbours if their central {' or '.join(rules)}."
        return Joined(regions, lines, neighbours_in_words=rule)

    def _check_spheres(self, space: BrainAxis, n_centres: int) -> None:
        affine = space.affine_in_mm
        step = np.linalg.norm(affine[:3, :3], axis=0).min()
        header = "" if space.units == "mm" else f", or correct the header's unit ({space.units})"
        if self.radius < 0.9999 * step:
            raise InputError(
                f"Voxels are {step:g} mm apart, so a sphere of {self.radius:g} mm holds only one. "
                f"Give a larger radius{header}."
            )
        each = min(4 / 3 * math.pi * self.radius**3 / abs(np.linalg.det(affine)), len(space))
        if each * n_centres > _MOST_MEMBERS:
            raise InputError(
                f"{n_centres:,} spheres of {each:,.0f} voxels are past the limit of "
                f"{_MOST_MEMBERS:,} in all. Give a smaller radius, or {named('mask')}{header}."
            )


class SearchSpace:
    """The places where any subject has data, and the searchlight among them.

    Centres are the places that at least half of the subjects have, so that no score at the edge of
    the brain is one subject's. Inside a mask that all share, every place with data is a centre.
    Finding them reads the other subjects once more, and so does not depend on who comes first.

    Attributes
    ----------
    joined
        The regions among the columns of `brain`, which has all the places.
    footprint
        The centres alone: on the first subject's columns, if that has them all.
    """

    def __init__(
        self, searchlight: Searchlight, mask: Mask | None, subjects: Sequence[Subject]
    ) -> None:
        self._searchlight, self._mask = searchlight, mask
        first = subjects[0].load()
        self.brain, counts = self._places(subjects[0], first)
        for subject in subjects[1:]:
            places, own = self._places(subject, subject.load())
            try:
                grown = self.brain.union(places)
            except InputError as error:
                raise InputError(
                    f"A searchlight needs subjects in one space, but for {subjects[0].name} and "
                    f"{subject.name} {error}. Bring them to a common space, or analyse each alone."
                ) from error
            before, counts = counts, np.zeros((2, len(grown)))
            counts[:, self.brain.columns_in(grown)] = before
            counts[:, places.columns_in(grown)] += own
            self.brain = grown
        is_centre, is_usual = 2 * counts >= len(subjects)
        is_centre |= bool(mask and not mask.personal)
        if not is_centre.any():
            raise InputError("No place has data in half of the subjects. Check their space.")
        joined = searchlight.around(self.brain, is_centre, is_usual)
        regions, lines = joined.regions, list(joined.methods)
        most = "the places where at least half of the subjects had data"
        if not is_centre.all():
            lines.append(f"Centres were {most}.")
        if not is_usual.all():
            lines.append(f"A searchlight's share of usable features was taken among {most}.")
        self.joined = joined._replace(methods=lines)
        brain, theirs, centres = self.brain, first.features, regions.centres
        assert isinstance(theirs, BrainAxis) and centres is not None
        if not brain.is_volume and (columns := brain.columns_in(theirs)).min() >= 0:
            brain, centres = theirs, columns[centres]
        drawn = replace(regions, members=list(centres[:, None]), centres=centres)
        self.footprint = Footprint(brain, drawn)

    def arrange(self, subject: Subject, patterns: Patterns) -> Floats:
        """A subject's data on these places, with NaN where they have none."""
        data, features = patterns.data, patterns.features
        if self._mask and self._mask.personal and isinstance(features, BrainAxis):
            inside = self._mask.inside(subject.name, features)
            data, features = data[:, inside], features.select(inside)
        return in_order_of(self.brain, data, features)

    def _places(self, subject: Subject, patterns: Patterns) -> tuple[BrainAxis, Floats]:
        """A subject's places, and what they add to two counts: has the place, has data there."""
        with errors_in(subject.origin):
            features, has_data = placed(patterns.features, f"a {NAME}"), holds_data(patterns.data)
            keep = self._searchlight.searchable(features)
            if self._mask:
                keep &= self._mask.inside(subject.name, features)
            for structure, span in features.spans():
                # A file that lists some places has chosen them. A whole image is mostly empty.
                if len(structure.indices) == (structure.n_vertices or np.prod(features.shape or 0)):
                    keep[span] &= has_data[span]
            if not keep.any():
                raise InputError("There are no data where the searchlight goes. Check any mask.")
        return features.select(keep), np.array([np.ones(keep.sum()), has_data[keep]])


def holds_data(data: Floats) -> Bools:
    """Which columns have any value beside 0 and NaN."""
    others = (0, *range(2, data.ndim))
    return (np.fmax.reduce(data, others) > 0) | (np.fmin.reduce(data, others) < 0)
