"""The two sides of a contrast: subsets of each subject's trials, or two regions."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from neuroabstract.analysis.sample import Sample
from neuroabstract.core.arrays import Bools, Ints, number_rows
from neuroabstract.core.axes import REGION, Axis
from neuroabstract.core.declared import as_names
from neuroabstract.core.design import Design
from neuroabstract.core.errors import InputError, listed, named
from neuroabstract.core.regions import Places
from neuroabstract.geometry.cells import Cells, repeat_numbers
from neuroabstract.geometry.repeats import Repeats
from neuroabstract.io.columns import comparable
from neuroabstract.io.tables import as_label
from neuroabstract.regions.atlas import region_named

_DRAWS = 10


def subsets(
    sample: Sample, by: str, values: Sequence[Any] | None
) -> tuple[list[Bools], tuple[str, ...]]:
    """For each subject, the (2, n_observations) members of the sides. And the sides' names.

    By default the values are the column's only two, in sorted order.
    """
    if by == "half" and by not in sample.subjects[0].conditions.columns:
        columns, values = _halves(sample), values or ("late", "early")
    else:
        columns = sample.column(by)
    spelling = {comparable(x): as_label(str(x)) for own in columns for x in own.dropna().unique()}
    names = as_names(values) or tuple(spelling[key] for key in sorted(spelling))
    keys = list(dict.fromkeys(map(comparable, names)))
    if len(keys) != 2 or not set(keys) <= set(spelling):
        raise InputError(
            f"Name two values of column '{by}', as in {by}=A,B. "
            f"It has {listed(sorted(spelling.values()))}."
        )
    return [np.array(keys)[:, None] == [*map(comparable, own)] for own in columns], names


def empty_cells(sample: Sample, sides: list[Bools], names: Sequence[str]) -> list[dict[str, Any]]:
    """Each `cell` that a `side` lacks, with the `subjects` who have it on the other side."""
    found: dict[tuple[str, str], list[str]] = {}
    factors, levels = sample.design.factors, sample.design.levels
    for subject, cells, members in zip(sample.subjects, sample.cells, sides, strict=True):
        counts = _cell_counts(cells, members)
        for side, cell in np.argwhere((counts == 0) & (counts[::-1] > 0)).tolist():
            codes = enumerate(cells.levels[cell])
            name = ", ".join(f"{factors[f]}={levels[f][code]}" for f, code in codes)
            found.setdefault((name, names[side]), []).append(subject.name)
    return [{"cell": cell, "side": side, "subjects": who} for (cell, side), who in found.items()]


def matched_subsets(cells: Cells, sides: Bools, rng: np.random.Generator) -> list[Bools]:
    """Thin the sides at random to the same count in every cell: the lower of their two counts.

    Noise shrinks PS, so with unequal counts the larger subset would win. There is one draw if no
    choice has to be made.
    """
    cell, counts = cells.of_row, _cell_counts(cells, sides)
    common = counts.min(axis=0)
    n_draws = _DRAWS if (counts != common)[:, common > 0].any() else int(common.any())
    draws = []
    for _ in range(n_draws):
        order, rank = rng.permutation(len(cell)), np.empty(sides.shape, int)
        rank[:, order] = [repeat_numbers((2 * cell + members)[order]) for members in sides]
        draws.append(sides & (rank < common[cell]))
    return draws


def matched_repeats(design: Design, sides: Bools) -> list[Design]:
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
    regions, found = places.regions.names, []
    for name in names:
        if (region := region_named(name, regions)) is None:
            raise InputError(
                f"There is no region '{name}'. Choose {named('between')} from {listed(regions)}, "
                f"or give other {named('regions')}."
            )
        found.append(region)
    first, second = found
    if first == second:
        raise InputError(f"{named('between')} names '{first}' twice. Name two regions.")
    sites = np.arange(len(places.outer)).reshape(len(regions), -1)
    pair = replace(places, regions=Axis.of(REGION, [f"{first} less {second}"]), footprint=None)
    return [sites[regions.index(name)] for name in (first, second)], pair


def _cell_counts(cells: Cells, sides: Bools) -> Ints:
    """(2, n_cells): the observations that each side has in each cell."""
    return np.array([np.bincount(cells.of_row[rows], minlength=len(cells)) for rows in sides])


def _halves(sample: Sample) -> "list[pd.Series[Any]]":
    """Label each observation by its place among its cell's repeats. An odd middle one gets none."""
    labels = []
    for design, cells, onsets in zip(sample.designs, sample.cells, sample.onsets, strict=True):
        keys = [np.arange(len(design)), onsets, design.runs]
        order = np.lexsort([key for key in keys if key is not None])
        rank: Ints = np.empty(len(design), dtype=int)
        rank[order] = repeat_numbers(cells.of_row[order])
        side = np.sign(2 * rank + 1 - cells.weights[cells.of_row]).astype(int)
        labels.append(pd.Series(np.array([None, "late", "early"])[side]))
    return labels
