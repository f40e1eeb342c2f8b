"""One subject's whole geometry, held in the place of their observations."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from math import comb
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from neuroabstract.core.arrays import Floats, Ints
from neuroabstract.core.design import Design
from neuroabstract.core.errors import InputError
from neuroabstract.core.limits import MAX_KEPT_BY_RUN
from neuroabstract.core.workers import in_threads
from neuroabstract.geometry.batches import batches
from neuroabstract.geometry.block import Block, Cleaning, Coverage
from neuroabstract.geometry.cells import Cells
from neuroabstract.geometry.contrasts import against_others
from neuroabstract.geometry.crossvalidated import Repeated
from neuroabstract.geometry.grams import Matrices, SubjectGrams, from_patterns
from neuroabstract.geometry.pieces import ItemProducts, PieceProducts, Products
from neuroabstract.geometry.repeats import Repeats
from neuroabstract.geometry.slopes import sloped

PLAIN, BY_RUN, CROSSED, NOISE = "plain", "by_run", "crossed", "noise"
SUMS, LOUDNESS = "sums", "loudness"


@dataclass(frozen=True, eq=False)
class SubjectGeometry:
    """The matrices of `Grams` for all regions.

    Attributes
    ----------
    matrices
        `plain`, and any of `by_run`, `crossed` and `noise`. Each is (n_regions, n_entries), with
        the upper triangle in the order of `numpy.triu_indices`. Then `sums`, and `loudness` with
        the factors in the order of their names. Those of pieces and items may follow.
    of_row
        For each of `Grams`, the row of the matrix that each observation went into, or -1.
    n_free
        The degrees of freedom of `noise`.
    """

    matrices: Mapping[str, Floats]
    of_row: Mapping[str, Ints]
    n_features: Ints
    coverage: Coverage
    n_free: float

    @classmethod
    def gather(cls, grams: SubjectGrams, n_jobs: int) -> "SubjectGeometry":
        """Compute and keep all regions."""
        of_row = {BY_RUN if grams.cells.by_run else PLAIN: grams.cells.of_row}
        if grams.repeated:
            of_row |= dict.fromkeys([CROSSED, NOISE], grams.repeated.cells.of_row)
        upper = {name: np.triu_indices(rows.max() + 1) for name, rows in of_row.items()}
        matrices = {name: np.empty((len(grams), len(a))) for name, (a, _) in upper.items()}
        n_features, by_name = np.empty(len(grams), int), np.argsort(grams.factors)
        matrices[SUMS] = np.empty((len(grams), len(grams.cells.levels)))
        matrices[LOUDNESS] = np.empty((len(grams), 2, len(by_name)))
        of_row |= dict.fromkeys([SUMS, LOUDNESS], grams.cells.whole.of_row)

        def work(regions: Ints) -> None:
            *squares, n_features[regions], sums, loudness = grams.matrices(regions)
            matrices[SUMS][regions], matrices[LOUDNESS][regions] = sums, loudness[..., by_name]
            for (name, (a, b)), square in zip(upper.items(), squares, strict=False):
                matrices[name][regions] = square[:, a, b]

        grams.in_blocks(work, np.arange(len(grams)), n_jobs)
        n_free = grams.repeated.n_free if grams.repeated else 0
        return cls(matrices, of_row, n_features, grams.coverage, n_free)

    def __getitem__(self, regions: Ints) -> "SubjectGeometry":
        matrices = {name: entries[regions] for name, entries in self.matrices.items()}
        counts = self.n_features[regions], self.coverage[regions]
        return SubjectGeometry(matrices, self.of_row, *counts, self.n_free)

    def grams(self, design: Design, *, by_run: bool, crossed: bool) -> SubjectGrams:
        """Arrange the matrices for a design of the same observations."""
        if by_run and BY_RUN not in self.matrices:
            raise InputError(
                "The null within-run needs the products of single runs, which were too many to "
                "keep in this geometry. Analyse the patterns, or choose another null."
            )
        cells, repeated = Cells.from_design(design, by_run=by_run), None
        wanted = {BY_RUN if by_run else PLAIN: cells}
        if crossed and CROSSED in self.matrices:
            some = Cells.from_design(design.only(self.of_row[CROSSED] >= 0))
            wanted |= {CROSSED: some, NOISE: some}
            repeated = Repeated(some, self.n_free)
        held = [(self.matrices[name], self._places(name, wanted[name])) for name in wanted]
        sums, order = self.matrices[SUMS], self._order(SUMS, cells.whole)
        loudness, by_name = self.matrices[LOUDNESS], np.argsort(np.argsort(design.factors))

        def matrices(regions: Ints) -> Matrices:
            first, *others = (entries[regions].take(places, axis=1) for entries, places in held)
            second, third = others or np.zeros((2, len(regions), 0, 0))
            last = sums[regions][:, order], loudness[regions][..., by_name]
            return Matrices(first, second, third, self.n_features[regions], *last)

        return SubjectGrams(cells, repeated, self.coverage, matrices, design.factors)

    def _order(self, name: str, cells: Cells) -> Ints:
        """(n_means,): the row under which each of these cells is kept."""
        order, used = np.empty(len(cells), int), cells.of_row >= 0
        order[cells.of_row[used]] = self.of_row[name][used]
        return order

    def _places(self, name: str, cells: Cells) -> NDArray[np.intp]:
        """(n_means, n_means): where each product of these cells is among the kept entries."""
        n, order = len(cells), self._order(name, cells)
        places = np.empty((n, n), np.intp)
        a, b = np.triu_indices(n)
        places[a, b] = places[b, a] = np.arange(len(a))
        return places[order[:, None], order]


Held: TypeAlias = Block | SubjectGeometry
"""What an analysis has of one subject."""


def grams_of(
    held: Held, design: Design, cleaning: Cleaning, *, by_run: bool = False, crossed: bool = True
) -> SubjectGrams:
    """A subject's geometry. One that was kept has had its cleaning."""
    if isinstance(held, SubjectGeometry):
        return held.grams(design, by_run=by_run, crossed=crossed)
    repeats = Repeats.from_design(design) if crossed else None
    cells = Cells.from_design(design, by_run=by_run)
    grams = from_patterns(_sloped(held, design, by_group=by_run), cells, repeats, cleaning)
    if design.quantities is not None and repeats and not by_run:
        # Slopes that are multiplied must each come from their own group alone.
        whole = grams.matrices
        apart = from_patterns(
            _sloped(held, design, by_group=True), cells, repeats, cleaning
        ).matrices

        def matrices(regions: Ints) -> Matrices:
            crossed = apart(regions)
            return whole(regions)._replace(crossed=crossed.crossed, noise=crossed.noise)

        grams = replace(grams, matrices=matrices)
    return replace(grams, factors=design.factors)


def _sloped(block: Block, design: Design, *, by_group: bool) -> Block:
    return replace(block, data=sloped(block.data, design, by_group=by_group))


def products_of(
    held: Held, design: Design, wanted: Sequence[Products], cleaning: Cleaning, n_jobs: int
) -> list[Floats]:
    """For each of those that are `wanted`, (n_regions, n). A region without features has NaN.

    To normalise, all variation stands in for the noise. That is the same under every draw.
    """
    if isinstance(held, SubjectGeometry) or not wanted:
        return [held.matrices[one.name] for one in wanted if isinstance(held, SubjectGeometry)]
    data, found = held.data, [np.full((len(held.members), one.size), np.nan) for one in wanted]

    def prepare(values: Floats) -> dict[str, Floats]:
        values = values - values.mean(axis=0)
        slopes, rows = sloped(values, design, by_group=True), dict[str, Floats]()
        for one in wanted:
            one.add_rows(values if isinstance(one, ItemProducts) else slopes, rows)
        return rows

    def multiply(values: Floats, members: Sequence[Ints], remove_mean: bool, first: int) -> None:
        for batch in batches(values, members, prepare, remove_mean, first):
            for products, one in zip(found, wanted, strict=True):
                products[batch.regions] = one(batch.rows)

    def work(regions: Ints) -> None:
        if not cleaning.normalize:
            multiply(data, held[regions].members, cleaning.remove_mean, regions[0])
        for region in regions if cleaning.normalize else ():
            if parts := list(filter(np.size, cleaning.pieces(data, held.members[region]))):
                values = cleaning.whitened(np.hstack(parts), None)
                multiply(values, [np.arange(values.shape[1])], False, region)

    regions = np.arange(len(held.members))
    in_threads(work, np.array_split(regions, 1 + len(regions) // 1024), n_jobs)
    return found


def whole_geometry(held: Held, design: Design, cleaning: Cleaning, n_jobs: int) -> SubjectGeometry:
    """The products of cells, pieces and items and, unless too many, of the cells of each run."""
    if isinstance(held, SubjectGeometry):
        return held
    found = SubjectGeometry.gather(grams_of(held, design, cleaning), n_jobs)
    views = chain(*against_others(len(design.factors))) if CROSSED in found.matrices else ()
    wanted: list[Products] = [PieceProducts(design, view) for view in views]
    wanted += [ItemProducts(design, column) for column in design.shared.items]
    each = zip(wanted, products_of(held, design, wanted, cleaning, n_jobs), strict=True)
    found = replace(found, matrices={**found.matrices, **{one.name: x for one, x in each}})
    n_means = len(Cells.from_design(design, by_run=True))
    if design.runs is None or len(found.n_features) * comb(n_means + 1, 2) > MAX_KEPT_BY_RUN:
        return found
    grams = grams_of(held, design, cleaning, by_run=True, crossed=False)
    by_run = SubjectGeometry.gather(grams, n_jobs)
    matrices, of_row = {**by_run.matrices, **found.matrices}, {**by_run.of_row, **found.of_row}
    return replace(found, matrices=matrices, of_row=of_row)


def from_signed(block: Block, design: Design, n_jobs: int) -> SubjectGeometry:
    """Of cross-validated distances: the products of each region's first half, less its second's."""
    halves = (
        Block.of(block.data, [np.split(own, 2)[half] for own in block.members], None)
        for half in (0, 1)
    )
    found, less = (whole_geometry(half, design, Cleaning(), n_jobs) for half in halves)
    n = block.coverage.n_expected // 2
    exact = [key for key in (PLAIN, CROSSED) if key in found.matrices]
    signed = {key: (found.matrices[key] - less.matrices[key]) * n[:, None] for key in exact}
    matrices: dict[str, Floats] = {CROSSED: signed[PLAIN], **found.matrices, **signed}
    of_row = dict.fromkeys([CROSSED, NOISE], found.of_row[PLAIN]) | dict(found.of_row)
    return SubjectGeometry(matrices | {NOISE: 0 * matrices[CROSSED]}, of_row, n, found.coverage, 0)


def observations_of(held: Held, needed_by: str) -> Block:
    """A subject's observations, or the refusal of a geometry."""
    if isinstance(held, SubjectGeometry):
        raise InputError(
            f"{needed_by} needs single observations, and a geometry holds only the products "
            "between cells. Give the patterns that it was read from."
        )
    return held
