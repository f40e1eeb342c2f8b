"""What the default test needs of each subject, or of each session of a pseudo-population.

It is taken while the measure is scored, and is the same for every measure and level.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress

import numpy as np
from scipy import sparse

from neuroabstract.analysis.replicates import Replicated
from neuroabstract.analysis.sample import Sample
from neuroabstract.analysis.sources import Loaded
from neuroabstract.core.arrays import Bools, Floats, Ints
from neuroabstract.core.claims import MANY_SUBJECTS
from neuroabstract.core.design import Design
from neuroabstract.core.regions import Places
from neuroabstract.core.scratch import Scratch, Waiting
from neuroabstract.geometry.block import Cleaning
from neuroabstract.geometry.cells import Cells
from neuroabstract.geometry.contrasts import View, between_contrasts, turning_sets
from neuroabstract.geometry.grams import Grams
from neuroabstract.geometry.pieces import ItemProducts, PieceProducts, Products
from neuroabstract.geometry.repeats import Repeats
from neuroabstract.geometry.subject import grams_of, products_of
from neuroabstract.inference.second_level import LEAST_SUBJECTS


class Contrasts:
    """A view in one subject's design.

    Attributes
    ----------
    is_crossed
        Whether the repeated cells serve, with their cross-validated products. Otherwise all do.
    rows : (n_contrasts × n_contexts, n_cells)
    pairs : (n_contexts, n_contexts)
        The weight of each pair of contexts in the statistic. All are 0 if there is none.
    """

    def __init__(self, view: View, design: Design, cells: Cells, repeated: Cells | None) -> None:
        self.view, self._of_all = view, view.contrasts(cells.levels, cells.n_levels)
        for some in filter(None, (repeated, cells)):
            self.is_crossed, self.rows = (
                some is repeated,
                view.contrasts(some.levels, some.n_levels),
            )
            self.n, n_contexts = view.shape(some.n_levels, len(some))
            held = abs(self.rows).sum(axis=1).reshape(self.n, -1).sum(axis=0) > 1e-9
            pairs = np.outer(held, held) & (~np.eye(n_contexts, dtype=bool) | (n_contexts == 1))
            if pairs.any():
                break
        if n_contexts == 1:  # A plain squared length holds noise, and so shows nothing.
            pairs &= self.is_crossed
        elif view.sides and not self.is_crossed:  # Any split may be one between groups.
            pairs &= len(np.unique(design.shared.groups)) == len(design)
        elif not self.is_crossed and view.other is not None:
            entries = np.ones(len(design)), (design.codes[:, view.other], design.shared.groups)
            groups = sparse.csr_array(entries, (n_contexts, design.shared.groups.max() + 1))
            pairs = (
                apart if (apart := pairs & ((groups @ groups.T).toarray() == 0)).any() else pairs
            )
        self.pairs = pairs / max(1, self.n * pairs.sum())

    @cached_property
    def sets(self) -> list[Ints]:
        """The rows that turn together. With one context, none do."""
        return turning_sets(self.n, len(self.pairs)) if len(self.pairs) > 1 else []

    @cached_property
    def overlaps(self) -> list[Floats]:
        """For each set, the products that its contrasts would have if all cells were unrelated."""
        return [(self.rows[rows] @ self.rows[rows].T).toarray() for rows in self.sets]

    def summaries(self, grams: Grams) -> Floats:
        """(2 + n, n_regions): the power of the contrasts, and in units of it the statistic and then
        the upper triangle of each set's products. All are NaN where there is no power.
        """
        gram, (own, whole, upper) = grams.crossed if self.is_crossed else grams.plain, self._forms
        power = grams.plain.reshape(len(gram), -1) @ whole
        products = between_contrasts(self.rows, gram)[upper] if self.sets else power[None][:0]
        if not self.is_crossed:  # Only from cross-validated distances can this be the larger.
            power = np.maximum(power, np.linalg.norm(products, axis=0))
        power[~(power > 1e-13 * np.abs(grams.plain.trace(0, 1, 2)))] = np.nan
        return np.vstack([power**2, gram.reshape(len(gram), -1) @ own, products]) / power

    @cached_property
    def _forms(self) -> tuple[Floats, Floats, tuple[Ints, ...]]:
        own = self.rows.T @ sparse.kron(sparse.eye_array(self.n), self.pairs) @ self.rows
        upper = [rows[np.array(np.triu_indices(len(rows)))] for rows in self.sets]
        entries = tuple(np.hstack(upper)) if upper else ()
        return own.toarray().ravel(), (self._of_all.T @ self._of_all).toarray().ravel(), entries


@dataclass(eq=False)
class Evidence:
    """Of one subject, by view. A view that their design cannot support is left out.

    Attributes
    ----------
    summaries
        Those of `Contrasts`, with the sites last.
    pieces, items
        What makes them, with the (n, n_sites) products. Items go by their column.
    weights : (n_sites,)
        1 for a subject, and for a session its number of features.
    replicates
        Those of a `Replicated` measure, where they are not simply the subjects.
    """

    contrasts: dict[View, Contrasts]
    summaries: dict[View, Waiting] = field(default_factory=dict)
    pieces: dict[View, tuple[PieceProducts, Waiting]] = field(default_factory=dict)
    items: dict[str, tuple[ItemProducts, Waiting]] = field(default_factory=dict)
    weights: Ints | int = 1
    places: Places | None = None
    replicates: Floats | None = None


class Witness:
    """Gathers the evidence of the subjects as they pass on to a measure.

    Attributes
    ----------
    each
        By the subject's number. Before any has passed, it holds what their designs support.
    totals
        For each view, the sum over subjects of the products of its sets, once those have left
        `each`. That is so where the subjects are many.
    """

    def __init__(
        self,
        sample: Sample,
        views: Sequence[View],
        cleaning: Cleaning,
        n_jobs: int,
        *,
        sessions: Bools | None = None,
        only_items: bool = False,
        replicated: Replicated | None = None,
    ) -> None:
        self.sample, self._cleaning, self._n_jobs = sample, cleaning, n_jobs
        self._are_sessions, self.scratch = sessions is not None, Scratch()
        self.each: dict[int, Evidence] = {}
        self.totals: dict[View, Floats] = {}
        self._known: dict[tuple[View, bytes], Contrasts] = {}
        numbers = range(len(sample.subjects))
        for number in numbers if sessions is None else compress(numbers, sessions):
            self.each[number] = Evidence({} if only_items else self._supported(number, views))
        self.jackknifes = replicated is not None and len(self.each) < LEAST_SUBJECTS
        self.replicated = replicated if self.jackknifes or self._are_sessions else None
        counts = (sum(view in own.contrasts for own in self.each.values()) for view in views)
        self.keeps_all = self._are_sessions or any(0 < n < MANY_SUBJECTS for n in counts)

    def see(self, number: int, regions: Ints, grams: Grams) -> None:
        """Take in some regions of the subject who is passing."""
        for view, contrasts in self.each[number].contrasts.items():
            self._summaries[view][:, regions] = contrasts.summaries(grams)
        self._unseen[regions] = False

    def passing(self, subjects: Iterable[Loaded]) -> Iterator[Loaded]:
        """Pass the subjects on, and afterwards compute whatever of theirs has not been seen."""
        for subject in subjects:
            n_sites = len(subject.held.coverage.sizes)
            self._unseen, self._summaries = np.ones(n_sites, bool), dict[View, Floats]()
            for view, own in self.each[subject.number].contrasts.items():
                size = 2 + sum(len(rows) * (len(rows) + 1) // 2 for rows in own.sets)
                self._summaries[view] = np.empty((size, n_sites))
            yield subject
            self._complete(subject)

    def _supported(self, number: int, views: Sequence[View]) -> dict[View, Contrasts]:
        design, cells, found = self.sample.designs[number], self.sample.cells[number], {}
        repeated = repeats.repeated.cells if (repeats := Repeats.from_design(design)) else None
        parts = (
            cells.levels,
            *([repeated.levels] if repeated else [design.codes, design.shared.groups]),
        )
        alike = b"|".join(part.tobytes() for part in parts) * (1 + bool(repeated))
        for view in views:
            name = None if view.factor is None else design.factors[view.factor]
            if (view, alike) not in self._known or (
                repeated and not self._known[view, alike].is_crossed
            ):
                self._known[view, alike] = Contrasts(view, design, cells, repeated)
            if self._known[view, alike].pairs.any() and not design.shared.confound(name):
                found[view] = self._known[view, alike]
        return found

    def _complete(self, subject: Loaded) -> None:
        number, held, places = subject
        design, evidence = self.sample.designs[number], self.each[number]
        if evidence.contrasts and self._unseen.any():
            grams = grams_of(held, design, self._cleaning)
            unseen = np.flatnonzero(self._unseen)
            grams.in_blocks(lambda some: self.see(number, some, grams[some]), unseen, self._n_jobs)
        if self.replicated:
            how = self._cleaning
            evidence.replicates = self.replicated.of(held, design, how, apart=self.jackknifes)
        evidence.places, evidence.weights = places, held.n_features if self._are_sessions else 1

        crossed = [view for view, own in evidence.contrasts.items() if own.is_crossed]
        pieces = {view: PieceProducts(design, view) for view in crossed if self.keeps_all}
        items = {column: ItemProducts(design, column) for column in design.shared.items}
        wanted: list[Products] = [*pieces.values(), *items.values()]
        keep = self.scratch.keep
        found = (keep(x.T) for x in products_of(held, design, wanted, self._cleaning, self._n_jobs))
        evidence.pieces = {view: (one, next(found)) for view, one in pieces.items()}
        evidence.items = {column: (one, next(found)) for column, one in items.items()}
        for view, summaries in self._summaries.items():
            evidence.summaries[view] = keep(summaries if self.keeps_all else summaries[:2].copy())
            if not self.keeps_all:
                self.totals[view] = self.totals.get(view, 0) + np.nan_to_num(summaries[2:])
        self._summaries.clear()
