"""The two sides of a contrast: subsets of each subject's trials, or two regions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from neuroabstract.analysis.sample import Sample
from neuroabstract.core.arrays import Floats, Ints
from neuroabstract.core.errors import InputError, listed, named
from neuroabstract.core.patterns import Patterns, Subject
from neuroabstract.core.regions import TIME, Regions, over_time
from neuroabstract.geometry.partitions import repeat_numbers
from neuroabstract.inference.contrast_scorer import cell_counts
from neuroabstract.io.filters import two_sides
from neuroabstract.regions.atlas import parcel_key
from neuroabstract.regions.joining import Joining


def subsets(
    sample: Sample, by: str, values: Sequence[Any] | None
) -> tuple[list[Ints], tuple[str, ...]]:
    """For each subject, the side of each observation: 0, 1, or -1 for neither. And their names."""
    if by == "half" and by not in sample.subjects[0].conditions.columns:
        column, values = _halves(sample), values or ("late", "early")
    else:
        column = sample.column(by)
    side, names = two_sides(column, by, values)
    return sample.by_subject(side), names


def empty_cells(sample: Sample, sides: Sequence[Ints]) -> dict[tuple[str, int], list[str]]:
    """For each cell and side, the subjects who have that cell on the other side alone."""
    found: dict[tuple[str, int], list[str]] = {}
    factors, levels = sample.design.factors, sample.design.levels
    for number, subject in enumerate(sample.subjects):
        counts = cell_counts(sample.designs[number], sides[number])
        for side, cell in np.argwhere((counts == 0) & (counts[::-1] > 0)).tolist():
            codes = enumerate(sample.units[number].levels[cell])
            name = ", ".join(f"{factors[f]}={levels[f][code]}" for f, code in codes)
            found.setdefault((name, side), []).append(subject.name)
    return found


def _halves(sample: Sample) -> "pd.Series[Any]":
    """Label each observation by its place among its cell's repeats. An odd middle one gets none."""
    labels = []
    for design, units, onsets in zip(sample.designs, sample.units, sample.onsets, strict=True):
        keys = [np.arange(len(design)), onsets, design.runs]
        order = np.lexsort([key for key in keys if key is not None])
        rank: Ints = np.empty(len(design), dtype=int)
        rank[order] = repeat_numbers(units.of_row[order])
        side = np.sign(2 * rank + 1 - units.weights[units.of_row]).astype(int)
        labels += [(None, "late", "early")[s] for s in side.tolist()]
    return pd.Series(labels, dtype=object)


class Between(Joining):
    """Makes one region of two, at each time if there is time. It has no place on a map.

    Attributes
    ----------
    sides
        The two, in the subject who was joined last.
    """

    sides: list[Regions]

    def __init__(self, joining: Joining, names: Sequence[str]) -> None:
        vars(self).update(vars(joining))
        self._names = names

    def join(self, subject: Subject, patterns: Patterns) -> tuple[Floats, Regions]:
        data, regions = super().join(subject, patterns)
        places = regions.to_table()["region"]
        names = [_region(name, list(places.unique())) for name in self._names]
        if names[0] == names[1]:
            raise InputError(f"{named('between')} names '{names[0]}' twice. Name two regions.")
        sizes = (
            np.array(list(map(len, regions.members))) if regions.sizes is None else regions.sizes
        )
        pair = Regions([" less ".join(names)], [np.zeros(0, int)])
        if patterns.times is not None and regions.keys is not None:
            pair = over_time(pair, regions.keys[TIME][np.array(places == names[0])].to_numpy())
        self.sides = [
            Regions(pair.names, [regions.members[r] for r in rows.tolist()], sizes=sizes[rows])
            for rows in (np.flatnonzero(places == name) for name in names)
        ]
        first, second = self.sides
        members = list(map(np.concatenate, zip(first.members, second.members, strict=True)))
        self.regions = Regions(pair.names, members, keys=pair.keys, neighbours=pair.neighbours)
        self.footprint = None
        return data, self.regions


def _region(name: str, regions: Sequence[str]) -> str:
    alike = [region for region in regions if parcel_key(region) == parcel_key(name)]
    if name not in alike and len(alike) != 1:
        raise InputError(
            f"There is no region '{name}'. Choose {named('between')} from {listed(regions)}, or "
            f"give other {named('regions')}."
        )
    return name if name in alike else alike[0]
