"""Named sets of features, and where they lie."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from neuroabstract.core.arrays import Bools, Floats, Ints
from neuroabstract.core.axes import REGION, TIME, UNNAMED, Axis
from neuroabstract.core.brain import BrainAxis
from neuroabstract.core.errors import InputError

Surface: TypeAlias = tuple[Floats, Ints]
"""A mesh: (n_vertices, 3) points in mm, and (n_triangles, 3) vertex numbers."""


@dataclass(frozen=True, eq=False)
class Regions:
    """Named sets of features, such as parcels or layers. They may overlap or leave features out.

    Parameters
    ----------
    names
        A distinct name for each region.
    members
        For each region, the column numbers of its features.
    sizes
        For each region, the number of features against which its coverage is judged.
        By default, the number of its members.
    centres
        For each region, the one column at which maps show it, or -1. By default a region is drawn
        on all its members, so regions that overlap need centres to get a map.
    keys
        A table with a row per region, such as its `x`, `y` and `z`. Results gain its columns.
    neighbours
        A square array, dense or sparse, that is not zero where two regions are next to each other.

    Examples
    --------
    >>> len(na.Regions(["front", "back"], [[0, 1, 2], [2, 3]], centres=[1, 3]))
    2
    """

    names: Sequence[str]
    members: Sequence[Ints] = field(repr=False)
    _: KW_ONLY
    sizes: Ints | None = field(default=None, repr=False)
    centres: Ints | None = field(default=None, repr=False)
    keys: pd.DataFrame | None = field(default=None, repr=False)
    neighbours: sparse.sparray | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        names = tuple(map(str, self.names))
        members = tuple(np.asarray(columns) for columns in self.members)
        if not names or len(set(names)) != len(names) or len(names) != len(members):
            raise InputError("Regions need at least one set of features, each with its own name.")
        for name, columns in zip(names, members, strict=True):
            if columns.ndim != 1 or (columns.size and columns.dtype.kind not in "iu"):
                raise InputError(f"The members of region '{name}' are not column numbers.")
        members = tuple(columns.astype(np.intp, copy=False) for columns in members)
        vars(self).update(names=names, members=members)
        forms: Any = {"sizes": np.asarray, "centres": np.asarray, "keys": pd.DataFrame}
        for name, form in (forms | {"neighbours": sparse.csr_array}).items():
            if (value := vars(self)[name]) is not None:
                vars(self)[name] = value = form(value)
                if value.shape[:1] != (len(names),):
                    raise InputError(f"`{name}` needs an entry for each of the regions.")

    @classmethod
    def from_labels(cls, labels: Any) -> "Regions":
        """Make a region of each distinct label, given one label per feature.

        Regions come in order of first appearance. None, NaN and the empty string mark a feature
        that is in no region; 0 is a label like any other.
        """
        if np.ndim(labels) != 1:
            raise InputError("Region labels must be a flat list with one label per feature.")
        codes, names = pd.factorize(labels if hasattr(labels, "dtype") else pd.Series(labels))
        members = group_columns(codes, len(names))
        kept = [i for i, name in enumerate(names) if name != ""]
        return cls([str(names[i]) for i in kept], [members[i] for i in kept])

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def axis(self) -> Axis:
        """A row per region, with its name as `region` and its keys, and their neighbours."""
        keys: Any = {} if self.keys is None else self.keys.reset_index(drop=True)
        return Axis(pd.DataFrame({REGION: self.names, **keys}), self.neighbours)


@dataclass(frozen=True, eq=False)
class Footprint:
    """Where regions lie, for maps. Their members and centres are columns of `brain`.

    Attributes
    ----------
    surfaces
        The mesh to draw each surface structure on. Empty for volumes and for the built-in fsLR.
    """

    brain: BrainAxis
    regions: Regions
    surfaces: Mapping[str, Surface] = field(default_factory=dict)

    @property
    def dense(self) -> bool:
        """Whether each region is drawn at a single place, as a searchlight's are."""
        return self.regions.centres is not None

    @property
    def overlaps(self) -> bool:
        """Whether two regions would be drawn at one place."""
        return bool(np.bincount(self._places()[0]).max(initial=0) > 1)

    def paint(self, values: Floats) -> Floats:
        """Spread (..., n_regions) over (..., n_columns), with NaN outside every region."""
        dense = np.full((*values.shape[:-1], len(self.brain)), np.nan)
        columns, region = self._places()
        dense[..., columns] = values[..., region]
        return dense

    def within(self, inside: Bools) -> "Footprint":
        """Only what lies in some columns of `brain`. A region that has a centre keeps it."""
        if self.dense:
            return self
        members = [columns[inside[columns]] for columns in self.regions.members]
        return replace(self, regions=replace(self.regions, members=members))

    def merged(self, other: "Footprint") -> "Footprint":
        """The one with more columns, whose regions gain the other's places if it has those too."""
        wide, narrow = (other, self) if len(other.brain) > len(self.brain) else (self, other)
        if wide.dense:
            return wide
        try:
            columns = wide.brain.columns_in(narrow.brain)
        except InputError:
            return wide
        ours, theirs = wide.numbers(), np.where(columns < 0, -1, narrow.numbers()[columns])
        if not (gained := (ours < 0) & (theirs >= 0)).any():
            return wide
        members = group_columns(np.where(gained, theirs, ours), len(wide.regions))
        return replace(wide, regions=replace(wide.regions, members=members))

    def numbers(self) -> Ints:
        """The region of each column, or -1."""
        numbers = self.paint(np.arange(len(self.regions), dtype=float))
        return np.nan_to_num(numbers, nan=-1).astype(int)

    def _places(self) -> tuple[Ints, Ints]:
        members, centres = self.regions.members, self.regions.centres
        if centres is not None:
            return centres[centres >= 0], np.flatnonzero(centres >= 0)
        return np.concatenate(members), np.arange(len(members)).repeat(list(map(len, members)))


@dataclass(frozen=True, eq=False)
class Places:
    """Where and when something is scored: all that a result knows of its regions.

    Attributes
    ----------
    about
        The `name` of the region set, and whatever else a record says of it.
    neighbours_in_words
        What the methods add if a correction joins neighbours.
    inner
        What is scored apart in each region and time, such as pairs of train and test.
    """

    regions: Axis
    times: Floats | None
    about: Mapping[str, str]
    footprint: Footprint | None = None
    neighbours_in_words: str = ""
    warnings: tuple[str, ...] = ()
    inner: Axis = UNNAMED

    @cached_property
    def outer(self) -> Axis:
        """Each region at each time."""
        if self.times is None:
            return self.regions
        return self.regions * Axis.of(TIME, self.times, in_sequence=True)

    @cached_property
    def sites(self) -> Axis:
        """All that gets a score of its own."""
        return self.outer if self.inner is UNNAMED else self.outer * self.inner

    def filled(self, values: Floats, own: "Places") -> Floats:
        """From (..., n_sites) of some of these regions to all, with NaN for the others."""
        if own.regions is self.regions:
            return values
        at, shape = (
            pd.Index(self.regions.names).get_indexer(pd.Index(own.regions.names)),
            values.shape[:-1],
        )
        found = np.full((*shape, len(self.regions), values.shape[-1] // len(at)), np.nan)
        found[..., at, :] = values.reshape(*shape, *(len(at), found.shape[-1]))
        return found.reshape(*shape, len(self.regions) * found.shape[-1])

    @classmethod
    def of_sessions(cls, each: Sequence["Places"]) -> "Places":
        """All the regions that any of them has."""
        names = dict.fromkeys(name for one in each for name in one.regions.names)
        lines = tuple(dict.fromkeys(line for one in each for line in one.warnings))
        regions = each[0].regions if len(each[0].regions) == len(names) else Axis.of(REGION, names)
        return cls(regions, each[0].times, each[-1].about, warnings=lines)


def group_columns(codes: Ints, n_groups: int) -> list[Ints]:
    """List the positions of each code from 0 to `n_groups` - 1. Code -1 is in no group."""
    order = np.argsort(codes, kind="stable")
    ends = np.cumsum(np.bincount(codes + 1, minlength=n_groups + 1))
    return stretches(order, ends)


def stretches(values: Ints, bounds: Ints) -> list[Ints]:
    """Views of `values` from each bound to the next."""
    return [values[start:stop] for start, stop in pairwise(bounds.tolist())]
