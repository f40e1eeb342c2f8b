"""The two sides of a contrast: subsets of each subject's trials, two regions or two windows."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from neuroabstract.analysis.contexts import lengths_of
from neuroabstract.analysis.sample import Sample
from neuroabstract.analysis.sources import Loaded
from neuroabstract.core.arrays import Bools, Floats, Ints, number_rows
from neuroabstract.core.axes import REGION, Axis
from neuroabstract.core.declared import as_names
from neuroabstract.core.design import RUN, SESSION, Design
from neuroabstract.core.errors import InputError, listed, named
from neuroabstract.core.groups import STRETCH
from neuroabstract.core.regions import Places
from neuroabstract.core.times import as_pair
from neuroabstract.geometry.block import Block, usable_features
from neuroabstract.geometry.cells import Cells, repeat_numbers
from neuroabstract.geometry.grams import SubjectGrams
from neuroabstract.geometry.repeats import Repeats
from neuroabstract.geometry.subject import Held, observations_of
from neuroabstract.inference.engine import Scores, side_by_side
from neuroabstract.inference.ratio import halves
from neuroabstract.io.columns import comparable
from neuroabstract.io.tables import as_label
from neuroabstract.io.windows import within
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


def matched_subsets(design: Design, sides: Bools, rng: np.random.Generator) -> list[Bools]:
    """Thin the sides at random until each cell has, on both, as many groups and items of each size.

    Noise shrinks PS, so otherwise the side with more that is independent would win. There is one
    draw if no choice has to be made.
    """
    cell = number_rows(design.codes)[1]
    common = sides & np.isin(cell, np.intersect1d(cell[sides[0]], cell[sides[1]]))
    if not common.any():
        return []
    first = _matched(design, cell, common, rng)
    n_more = 0 if np.array_equal(first, common) else _DRAWS - 1
    return [first, *(_matched(design, cell, common, rng) for _ in range(n_more))]


def _matched(design: Design, cell: Ints, sides: Bools, rng: np.random.Generator) -> Bools:
    """Pair the sides' groups within each cell, then what those hold, and drop what has no partner.

    Large pairs with large, to keep the most. But a run may have a baseline, which cancels between
    its cells. So runs come in the same order in all cells, and first those that both sides have.
    """
    shared, (side, row) = design.shared, np.nonzero(sides)
    groups, *items = shared.labels.T
    pair = cell[row]
    for label in (groups, shared.finer, *items, np.arange(len(design))):
        units, unit = number_rows(np.column_stack([side, pair, label[row]]))
        merit = np.bincount(unit)
        if label is groups and shared.unit != STRETCH:
            place = number_rows(units[:, 1:])[1]
            merit = np.bincount(place)[place]
        order = np.lexsort([rng.permutation(label.max() + 1)[units[:, 2]], -merit])
        rank = np.empty(len(units), int)
        rank[order] = repeat_numbers((2 * units[:, 1] + units[:, 0])[order])
        pair = number_rows(np.column_stack([pair, rank[unit]]))[1]
        kept = np.isin(pair, np.intersect1d(pair[side == 0], pair[side == 1]))
        side, row, pair = side[kept], row[kept], pair[kept]
    found = np.zeros_like(sides)
    found[side, row] = True
    return found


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
        first, second = (cell[of_side.repeated.cells.of_row >= 0] for of_side in repeats)
        repeated = np.intersect1d(first, second)
        if len(repeated) == len(common):
            return designs
        common = repeated


def is_windows(names: Sequence[str]) -> bool:
    """Whether they are spans of time, such as `100:200`, and so no regions."""
    return bool(names) and all(re.fullmatch(r"[-+−.\deE]+:[-+−.\deE]+", name) for name in names)


def between(places: Places, names: Sequence[str]) -> Places:
    """Those of the difference of two regions, which has no map, or of two windows."""
    if is_windows(names):
        if places.times is None:
            raise InputError(
                f"The patterns have no times for {named('between')}. Give {named('times')}."
            )
        return replace(places, times=None)
    found = [region_named(name, places.regions.names) for name in names]
    if None in found:
        raise InputError(
            f"There is no region '{names[found.index(None)]}'. Choose {named('between')} from "
            f"{listed(places.regions.names)}, or give other {named('regions')}."
        )
    if found[0] == found[1]:
        raise InputError(f"{named('between')} names '{found[0]}' twice. Name two regions.")
    return replace(
        places, regions=Axis.of(REGION, [" less ".join(map(str, found))]), footprint=None
    )


def side_of(subject: Loaded, name: str) -> Held | None:
    """A subject's region, if they have it, or their mean over a window of time."""
    _, held, places = subject
    sites = np.arange(len(places.outer)).reshape(len(places.regions), -1)
    if not is_windows([name]):
        region = region_named(name, places.regions.names)
        return None if region is None else held[sites[places.regions.names.index(region)]]
    block, n = observations_of(held, "A contrast between windows"), sites.shape[1]
    steps = within(np.asarray(places.times), *as_pair("window", name))
    data, first = (
        block.data.reshape(len(block.data), -1, n)[..., steps].mean(axis=2),
        block[sites[:, 0]],
    )
    return Block(data, [own // n for own in first.members], first.coverage, len(sites))


def among(held: Held, rows: Bools) -> Held:
    """Coverage is judged on all observations: a neuron may be silent in just these."""
    if not isinstance(held, Block) or rows.all():
        return held
    data = np.where(usable_features(held.data), held.data[rows], np.nan)
    return replace(held, data=data, coverage=replace(held.coverage, least_share=0))


def signals_of(grams: SubjectGrams, n_jobs: int) -> dict[str, Floats]:
    """The (2, n_factors, n_sites) `halves` of `ps_cv`, and each context's signal."""
    if grams.repeated is None:
        return {"halves": np.full((2, len(grams.cells.n_levels), len(grams)), np.nan)}

    def of_block(sites: Ints) -> Scores:
        found = halves(np.array((block := grams[sites]).moments))
        return Scores(found[1], details={"halves": found} | lengths_of(block))

    return side_by_side(grams.in_blocks(of_block, np.arange(len(grams)), n_jobs)).details


def _cell_counts(cells: Cells, sides: Bools) -> Ints:
    """(2, n_cells): the observations that each side has in each cell."""
    return np.array([np.bincount(cells.of_row[rows], minlength=len(cells)) for rows in sides])


def _halves(sample: Sample) -> "list[pd.Series[Any]]":
    """Label each observation by its place among its cell's repeats.

    A block, or the frames of a trial, stay together. What lies in the very middle gets no label.
    """
    labels = []
    for design, cells, onsets in zip(sample.designs, sample.cells, sample.onsets, strict=True):
        keys = [np.arange(len(design)), onsets, design.runs]
        order = np.lexsort([*(key for key in keys if key is not None), cells.of_row])
        shared, cell = design.shared, cells.of_row[order]
        unit = shared.finer if shared.unit in (RUN, SESSION) else shared.groups
        starts = np.diff([cell, shared.groups[order], unit[order]], prepend=-1).any(axis=0)
        whole = starts.cumsum() - 1
        middle = np.bincount(whole, repeat_numbers(cell)) / np.bincount(whole)
        side = np.empty(len(design), int)
        side[order] = np.sign(2 * middle[whole] + 1 - cells.weights[cell])
        labels.append(pd.Series(np.array([None, "late", "early"])[side]))
    return labels
