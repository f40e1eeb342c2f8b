"""The two sides of a contrast: subsets of each subject's trials, or two regions."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from neuroabstract.analysis.sample import Sample
from neuroabstract.core.arrays import Bools, Ints, number_rows
from neuroabstract.core.axes import REGION, Axis
from neuroabstract.core.design import Design
from neuroabstract.core.errors import InputError, listed, named
from neuroabstract.core.regions import Places
from neuroabstract.geometry.crossvalidated import Repeats
from neuroabstract.geometry.partitions import repeat_numbers
from neuroabstract.io.filters import two_sides
from neuroabstract.regions.atlas import parcel_key

_DRAWS = 10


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
        counts = _cell_counts(sample.designs[number], sides[number])
        for side, cell in np.argwhere((counts == 0) & (counts[::-1] > 0)).tolist():
            codes = enumerate(sample.cells[number].levels[cell])
            name = ", ".join(f"{factors[f]}={levels[f][code]}" for f, code in codes)
            found.setdefault((name, side), []).append(subject.name)
    return found


def matched_subsets(design: Design, side: Ints, rng: np.random.Generator) -> list[list[Bools]]:
    """Draw pairs of subsets with the same count in every cell: the lower of the two sides' counts.

    Noise shrinks PS, so with unequal counts the larger subset would win. `side` is 0 or 1, or -1
    for an observation in neither. There is one draw if no choice has to be made.
    """
    cell, counts = number_rows(design.codes)[1], _cell_counts(design, side)
    common = counts.min(axis=0)
    n_draws = _DRAWS if (counts != common)[:, common > 0].any() else int(common.any())
    draws = []
    for _ in range(n_draws):
        order, rank = rng.permutation(len(cell)), np.empty_like(cell)
        rank[order] = repeat_numbers((3 * cell + side + 1)[order])
        draws.append([(side == s) & (rank < common[cell]) for s in (0, 1)])
    return draws


def matched_repeats(design: Design, sides: Sequence[Bools]) -> list[Design]:
    """Each side's design, with only the cells that both repeat. Empty if there are none.

    Counts need not match, since they bias no product across partitions.
    """
    cell = number_rows(design.codes)[1]
    common = np.intersect1d(cell[sides[0]], cell[sides[1]])
    while True:
        designs = [design.only(rows & np.isin(cell, common)) for rows in sides]
        if len(repeats := list(filter(None, map(Repeats.from_design, designs)))) < 2:
            return []
        first, second = (cell[of_side.by_partition.of_row >= 0] for of_side in repeats)
        repeated = np.intersect1d(first, second)
        if len(repeated) == len(common):
            return designs
        common = repeated


def two_regions(places: Places, names: Sequence[str]) -> tuple[list[Ints], Places]:
    """The sites of each of two regions, and the places of their difference, which has no map."""
    regions = places.regions.names
    first, second = (_region(name, regions) for name in names)
    if first == second:
        raise InputError(f"{named('between')} names '{first}' twice. Name two regions.")
    sites = np.arange(len(places.outer)).reshape(len(regions), -1)
    pair = replace(places, regions=Axis.of(REGION, [f"{first} less {second}"]), footprint=None)
    return [sites[regions.index(name)] for name in (first, second)], pair


def _cell_counts(design: Design, side: Ints) -> Ints:
    """(2, n_cells): the observations that each side has in each cell."""
    cell = number_rows(design.codes)[1]
    return np.array([np.bincount(cell[side == s], minlength=cell.max() + 1) for s in (0, 1)])


def _halves(sample: Sample) -> "pd.Series[Any]":
    """Label each observation by its place among its cell's repeats. An odd middle one gets none."""
    labels = []
    for design, cells, onsets in zip(sample.designs, sample.cells, sample.onsets, strict=True):
        keys = [np.arange(len(design)), onsets, design.runs]
        order = np.lexsort([key for key in keys if key is not None])
        rank: Ints = np.empty(len(design), dtype=int)
        rank[order] = repeat_numbers(cells.of_row[order])
        side = np.sign(2 * rank + 1 - cells.weights[cells.of_row]).astype(int)
        labels += [(None, "late", "early")[s] for s in side.tolist()]
    return pd.Series(labels, dtype=object)


def _region(name: str, regions: Sequence[str]) -> str:
    alike = [region for region in regions if parcel_key(region) == parcel_key(name)]
    if name not in alike and len(alike) != 1:
        raise InputError(
            f"There is no region '{name}'. Choose {named('between')} from {listed(regions)}, or "
            f"give other {named('regions')}."
        )
    return name if name in alike else alike[0]
