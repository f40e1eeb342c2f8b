"""Named sets of features."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from neuroabstract.core.arrays import Floats, Ints
from neuroabstract.core.brain import BrainAxis
from neuroabstract.core.errors import InputError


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
    """

    names: Sequence[str]
    members: Sequence[Ints] = field(repr=False)
    _: KW_ONLY
    sizes: Ints | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        names = tuple(map(str, self.names))
        members = tuple(np.asarray(columns) for columns in self.members)
        if not names or len(set(names)) != len(names) or len(names) != len(members):
            raise InputError("Regions need at least one set of features, each with its own name.")
        for name, columns in zip(names, members, strict=True):
            if columns.ndim != 1 or (columns.size and columns.dtype.kind not in "iu"):
                raise InputError(f"The members of region '{name}' are not column numbers.")
        object.__setattr__(self, "names", names)
        object.__setattr__(self, "members", tuple(m.astype(np.intp, copy=False) for m in members))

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


@dataclass(frozen=True, eq=False)
class Footprint:
    """Where regions lie in the brain, for maps. Their members are columns of `brain`.

    Attributes
    ----------
    dense
        Whether each region is drawn at a single vertex, as a searchlight's are.
    """

    brain: BrainAxis
    regions: Regions
    dense: bool = False

    def paint(self, values: Floats) -> Floats:
        """Spread (..., n_regions) over (..., n_columns), with NaN outside every region."""
        dense = np.full((*values.shape[:-1], len(self.brain)), np.nan)
        members = self.regions.members
        dense[..., np.concatenate(members)] = values.repeat(list(map(len, members)), axis=-1)
        return dense


def group_columns(codes: Ints, n_groups: int) -> list[Ints]:
    """List the positions of each code from 0 to `n_groups` - 1. Code -1 is in no group."""
    order = np.argsort(codes, kind="stable")
    ends = np.cumsum(np.bincount(codes + 1, minlength=n_groups + 1))
    return list(np.split(order, ends[:-1])[1:])
