"""Searchlights: a sphere around each voxel, and a patch of the mesh around each vertex."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from neuroabstract.core.arrays import Bools, Floats, Ints
from neuroabstract.core.brain import SIDES, BrainAxis
from neuroabstract.core.errors import InputError, check_count, check_number, named
from neuroabstract.core.patterns import Features
from neuroabstract.core.regions import Regions, Surface
from neuroabstract.io import hcp
from neuroabstract.regions.atlas import Joined, RegionSet
from neuroabstract.regions.meshes import Mesh, default_mesh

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
        """Read `searchlight`, `searchlight:60` or `searchlight:6mm`."""
        size = name.removeprefix(NAME).removeprefix(":").strip() or str(SIZE)
        if found := re.fullmatch(r"(-?\d*\.?\d+) ?mm", size):
            check_number("The searchlight's radius in mm", radius := float(found[1]), 0, _MOST_MM)
            return cls(name=f"{NAME}:{radius:g}mm", radius=radius)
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

    def searchable(self, features: Features) -> Bools:
        """Which columns can be in a region."""
        if not isinstance(features, BrainAxis):
            raise InputError(
                "A searchlight needs data that say where their voxels or vertices lie, such as "
                f"NIfTI or 32k fsLR CIFTI. Give such an image as {named('template')}."
            )
        if self.size and not features.meshes:
            raise InputError(
                f"The data are voxels, so give the searchlight a radius: {NAME}:6mm, for example."
            )
        vertices = ~features.is_voxel
        if self.mesh is None and hcp.on_fslr(features):
            vertices &= features.columns_in(hcp.cortex()) >= 0
        return vertices if self.size else vertices | features.is_voxel

    def join(self, features: Features, n_features: int, subject: str = "") -> Joined:
        searchable = self.searchable(features)
        assert isinstance(features, BrainAxis)
        space = hcp.cortex() if self.is_standard(features) else features.select(searchable)
        everywhere = np.ones(len(space), dtype=bool)
        joined, columns = self.around(space, everywhere, everywhere), space.columns_in(features)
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
        points, is_voxel, members, lines = _positions(space, mesh.measured), space.is_voxel, [], []
        edges = adjacency(space, mesh.measured, np.arange(len(space)))
        on_mesh, in_volume = (np.flatnonzero(is_centre & kind) for kind in (~is_voxel, is_voxel))
        if len(on_mesh):
            members += along_edges(edges, points, on_mesh, self.size or len(space), self.radius)
            reach = f"its {self.size} nearest vertices, itself included,"
            reach = reach if self.size else f"the vertices within {self.radius:g} mm"
            lines.append(f"Each vertex's searchlight held {reach} along the edges of {mesh.name}.")
        if len(in_volume):
            self._check_spheres(space, len(in_volume))
            # Vertices are moved out of every sphere's reach.
            voxels = np.where(is_voxel[:, None], points, 1e6)
            members += within_radius(points[in_volume], voxels, self.radius)
            lines.append(
                f"Each voxel's searchlight held the voxels whose centres lay within "
                f"{self.radius:g} mm of its own."
            )
        centres = np.r_[on_mesh, in_volume]
        sizes = np.array([np.count_nonzero(is_usual[columns]) for columns in members])
        keys = pd.DataFrame(points[centres].astype(float).round(3) + 0.0, columns=list("xyz"))
        names, near = _names(space, centres, keys), edges[centres][:, centres]
        regions = Regions(names, members, sizes=sizes, centres=centres, keys=keys, neighbours=near)
        return Joined(regions, lines)

    def neighbours_in_words(self, brain: BrainAxis) -> str:
        """What a methods paragraph says of the centres that a cluster correction joins."""
        rules = ["vertices shared an edge"] if brain.meshes else []
        rules += ["voxels shared a face"] if brain.shape and not self.size else []
        return f"Two searchlights were neighbours if their central {' or '.join(rules)}."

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


def _positions(brain: BrainAxis, surfaces: Mapping[str, Surface]) -> Floats:
    on_mesh = [surfaces[s.name][0][s.indices] for s in brain.structures if s.n_vertices]
    if not brain.shape:
        return np.vstack(on_mesh)
    points = np.empty((len(brain), 3))
    points[brain.is_voxel] = brain.voxel_positions()
    points[~brain.is_voxel] = np.vstack([np.empty((0, 3)), *on_mesh])
    return points


def _names(brain: BrainAxis, centres: Ints, keys: pd.DataFrame) -> list[str]:
    """The centres on a mesh come first."""
    names = [
        f"{SIDES.get(structure.name, structure.name)}_{vertex}"
        for structure, span in brain.spans()
        if structure.n_vertices
        for vertex in structure.indices[np.isin(range(span.start, span.stop), centres)].tolist()
    ]
    return names + [f"x{x:g}_y{y:g}_z{z:g}" for x, y, z in keys.to_numpy()[len(names) :].tolist()]
