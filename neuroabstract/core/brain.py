"""Where in the brain each column of dense data lies."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from neuroabstract.core.arrays import Bools, Floats, Ints
from neuroabstract.core.errors import InputError

LEFT_CORTEX = "CORTEX_LEFT"
RIGHT_CORTEX = "CORTEX_RIGHT"
VOLUME = "OTHER"
"""The structure of voxels that come from a plain NIfTI image."""
SIDES = {LEFT_CORTEX: "L", RIGHT_CORTEX: "R"}

_IN_MM = {"meter": 1000, "mm": 1, "micron": 0.001}


@dataclass(frozen=True, eq=False)
class Structure:
    """A run of columns from one brain structure.

    Attributes
    ----------
    name
        The CIFTI name without its prefix, such as `CORTEX_LEFT`.
    indices
        Vertex numbers; for voxels, flat (C order) positions in the volume.
    n_vertices
        The size of the whole mesh, or 0 for voxels.
    """

    name: str
    indices: Ints
    n_vertices: int = 0


@dataclass(frozen=True, eq=False)
class BrainAxis:
    """The structures of dense data in column order, with the voxel grid if there are voxels.

    Attributes
    ----------
    space_code, units, gifti
        What maps keep of the input: NIfTI's sform code (2 is "aligned to something") and unit of
        length, and whether it came as a file per hemisphere. They play no part in comparisons.
    open_ended
        Whether the file lists some vertices without the size of their mesh, which may be larger.
    """

    structures: tuple[Structure, ...]
    shape: tuple[int, ...] | None = None
    affine: Floats | None = None
    space_code: int = 2
    units: str = "mm"
    gifti: bool = False
    open_ended: bool = False

    def __len__(self) -> int:
        return sum(len(structure.indices) for structure in self.structures)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, BrainAxis):
            return NotImplemented
        if self.shape != other.shape or len(self.structures) != len(other.structures):
            return False
        ours, theirs = self.affine, other.affine
        same_grid = ours is None or theirs is None or np.allclose(ours, theirs, atol=1e-3)
        return same_grid and all(
            (a.name, a.n_vertices) == (b.name, b.n_vertices)
            and np.array_equal(a.indices, b.indices)
            for a, b in zip(self.structures, other.structures, strict=True)
        )

    def __hash__(self) -> int:
        return hash((len(self), self.shape))

    def __repr__(self) -> str:
        return f"BrainAxis({len(self):,} columns in {len(self.structures)} structures)"

    def spans(self) -> Iterator[tuple[Structure, slice]]:
        """Yield each structure with its columns."""
        start = 0
        for structure in self.structures:
            yield structure, slice(start, start + len(structure.indices))
            start += len(structure.indices)

    @property
    def meshes(self) -> dict[str, int]:
        """The mesh size of each surface structure."""
        return {s.name: s.n_vertices for s in self.structures if s.n_vertices}

    @property
    def is_volume(self) -> bool:
        """Whether the columns come from a plain volume, and not from CIFTI or a surface."""
        return self.structures[0].name == VOLUME

    @property
    def is_voxel(self) -> Bools:
        """Which columns are voxels."""
        return np.concatenate([np.full(len(s.indices), not s.n_vertices) for s in self.structures])

    @property
    def voxels(self) -> Ints:
        """The flat positions of the columns that are voxels."""
        return np.concatenate([s.indices for s in self.structures])[self.is_voxel]

    @property
    def affine_in_mm(self) -> Floats:
        """The affine, whatever the image's unit of length."""
        assert self.affine is not None
        return np.diag([*3 * [_IN_MM[self.units]], 1]) @ self.affine

    def voxel_indices(self) -> Ints:
        """(n_voxels, 3) on the grid, for the columns that are voxels."""
        return np.column_stack(np.unravel_index(self.voxels, self.shape or ()))

    def in_mm(self, voxels: Ints) -> Floats:
        """(n, 3) in mm, for n flat positions."""
        affine, ijk = self.affine_in_mm, np.column_stack(np.unravel_index(voxels, self.shape or ()))
        return ijk @ affine[:3, :3].T + affine[:3, 3]

    def select(self, keep: Bools) -> "BrainAxis":
        """Some of the columns, of which there must be at least one."""
        parts = (replace(s, indices=s.indices[keep[span]]) for s, span in self.spans())
        chosen = replace(self, structures=tuple(s for s in parts if len(s.indices)))
        return chosen if chosen.is_voxel.any() else replace(chosen, shape=None, affine=None)

    def union(self, other: "BrainAxis") -> "BrainAxis":
        """Our columns, and those that only `other` has. A structure that grows is sorted."""
        new = other.columns_in(self) < 0
        if not new.any():
            return self
        grid = self if self.shape else other
        structures = {s.name: s for s in self.structures}
        for added in other.select(new).structures:
            indices = added.indices if added.n_vertices else other._voxels_in(added.indices, grid)
            if indices.min() < 0:
                raise InputError("their voxel grids cover different boxes")
            if added.name in structures:
                indices = np.r_[structures[added.name].indices, indices]
            keys = (indices,) if added.n_vertices else np.unravel_index(indices, grid.shape or ())
            structures[added.name] = replace(added, indices=indices[np.lexsort(keys)])
        return replace(grid, structures=tuple(structures.values()))

    def shares_grid(self, other: "BrainAxis") -> bool:
        """Whether two voxel grids differ only by flips, axis order or extent."""
        assert self.affine is not None and other.affine is not None
        exact = np.linalg.solve(other.affine, self.affine)
        step = np.rint(exact)
        return bool(np.allclose(exact, step, atol=1e-2) and np.abs(step[:3, :3]).sum() == 3)

    def columns_in(self, other: "BrainAxis") -> Ints:
        """Find each of our columns in `other`, by structure and vertex, or by place for voxels.

        Returns a column of `other` for each of ours, and -1 where it has none.
        """
        found = np.full(len(self), -1)
        if self.shape and other.shape:
            lookup = np.full(np.prod(other.shape) + 1, -1)  # The last entry stands for outside.
            lookup[other.voxels] = np.flatnonzero(other.is_voxel)
            found[self.is_voxel] = lookup[self._voxels_in(self.voxels, other)]
        for (ours, span), (theirs, their_span) in product(self.spans(), other.spans()):
            if ours.n_vertices and theirs.n_vertices and ours.name == theirs.name:
                spare = ours.n_vertices - theirs.n_vertices
                if spare < 0 or (spare and not other.open_ended):
                    raise InputError(
                        f"they are on different meshes ({ours.n_vertices:,} and "
                        f"{theirs.n_vertices:,} vertices in {ours.name})"
                    )
                lookup = np.full(ours.n_vertices, -1)
                lookup[theirs.indices] = np.arange(their_span.start, their_span.stop)
                found[span] = lookup[ours.indices]
        return found

    def _voxels_in(self, voxels: Ints, other: "BrainAxis") -> Ints:
        """Renumber voxels for a grid that we share."""
        assert self.shape and other.shape and self.affine is not None and other.affine is not None
        if not self.shares_grid(other):
            how = f"{self.shape} and {other.shape}" if self.shape != other.shape else "by affine"
            raise InputError(f"they are on different voxel grids ({how})")
        step = np.rint(np.linalg.solve(other.affine, self.affine)).astype(int)
        ijk = step[:3, :3] @ np.array(np.unravel_index(voxels, self.shape)) + step[:3, 3:]
        inside = ((ijk >= 0) & (ijk < np.array(other.shape)[:, None])).all(axis=0)
        return np.where(inside, np.ravel_multi_index(tuple(ijk), other.shape, mode="clip"), -1)
