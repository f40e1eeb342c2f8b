"""The default test: the strictest that a design supports. `docs/methods.md` gives its reasons.

A claim holds only if each of its tests rejects, so its p is the largest of theirs, corrected or not
(an intersection-union test; Berger 1982).
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import product

import numpy as np

from neuroabstract.analysis.evidence import Evidence, Witness
from neuroabstract.analysis.options import Options
from neuroabstract.analysis.replicates import Replicated
from neuroabstract.core.arrays import Bools, Floats, number_rows
from neuroabstract.core.claims import (
    CHANCE,
    CONTEXTS,
    ITEMS,
    KINDS,
    MANY_SUBJECTS,
    OWN_CONTEXTS,
    PIECES,
    SIGNS,
    SUBJECTS,
    T_TEST,
)
from neuroabstract.core.regions import Places
from neuroabstract.core.scratch import Waiting, at
from neuroabstract.geometry.cells import ENOUGH_PIECES
from neuroabstract.geometry.contrasts import View
from neuroabstract.inference import draws
from neuroabstract.inference.chance import MeanSquares, beyond_chance
from neuroabstract.inference.correction import ALPHA, Correction, holm
from neuroabstract.inference.draws import DrawnTest, Weights
from neuroabstract.inference.second_level import SecondLevel

Columns = dict[str, Floats]
_Terms = list[tuple[Weights, Waiting]]

_PRODUCTS, _STRETCH = slice(2, None), 4096

_LEAST_DIMENSIONS = 4
"""Of the contrasts in all contexts, for a claim about new contexts."""

_LEAST_FREE = 6
"""The degrees of freedom between all subjects' pieces, below which their signs have no power."""


@dataclass(eq=False)
class Claim:
    """The tests of one target, each under the name of its kind.

    Attributes
    ----------
    drawn, computed
        Those that draw, and the columns of those that have a formula.
    results
        The columns of those that draw, once they are carried out.
    opposed
        For each view, the p of contrasts that point against each other in different contexts.
    uncorrected
        By the number of a test that draws: the sites whose family another test answers for.
    """

    drawn: list[tuple[str, DrawnTest]] = field(default_factory=list)
    computed: list[tuple[str, Columns]] = field(default_factory=list)
    results: list[Columns] = field(default_factory=list)
    opposed: list[Floats] = field(default_factory=list)
    uncorrected: dict[int, Bools] = field(default_factory=dict)

    @property
    def columns(self) -> list[tuple[str, Columns]]:
        """Those of all tests."""
        drawn = [
            (kind, x | {"p_fwe": np.where(self.uncorrected.get(n, False), x["p"], x["p_fwe"])})
            for n, ((kind, _), x) in enumerate(zip(self.drawn, self.results, strict=True))
        ]
        return drawn + self.computed

    @property
    def kinds(self) -> list[str]:
        """Each once."""
        return list(dict.fromkeys(kind for kind, _ in (*self.drawn, *self.computed)))


def reaches_new_contexts(witness: Witness, view: View) -> bool:
    """Whether the subjects' designs have enough levels and contexts in a view."""
    sizes = [np.linalg.matrix_rank(x, 1e-9) for x in _overlaps(witness, view)]
    if view.sides and sizes:
        wide = (x for x in view.turning if len(x) >= _LEAST_DIMENSIONS)
        return any(np.abs(x @ view.split).max() > 1e-9 for x in wide)
    return bool(sum(sizes) >= _LEAST_DIMENSIONS)


def _overlaps(witness: Witness, view: View) -> list[Floats]:
    """For each set of contrasts that turn together, the mean of the subjects' overlaps."""
    each = [own.contrasts[view].overlaps for own in witness.each.values() if view in own.contrasts]
    return [np.mean(overlaps, axis=0) for overlaps in zip(*each, strict=True)]


@dataclass(frozen=True, eq=False)
class Tests:
    """Makes claims from the evidence of all subjects, whose regions are among `places`."""

    witness: Witness
    places: Places
    options: Options

    def claim(self, views: Sequence[View], *, new_contexts: bool) -> Claim:
        """The tests of one factor in these views."""
        found = Claim()
        for view in views:
            if each := [own for own in self.witness.each.values() if view in own.contrasts]:
                self._add_aligned(found, view, each)
                if new_contexts and reaches_new_contexts(self.witness, view):
                    self._add(found, CONTEXTS, self._new_contexts(view, each))
        columns = dict.fromkeys(name for own in self.witness.each.values() for name in own.items)
        for column, factor in product(columns, dict.fromkeys(f for v in views for f in v.factors)):
            self._add(found, ITEMS, list(self._new_items(factor, column)))
        return found

    def replicates(self) -> Floats:
        """(n_replicates, n, n_sites), if the witness has gathered any."""
        each = (one for one in self.witness.each.values() if one.replicates is not None)
        return np.concatenate([self._placed(one, np.asarray(one.replicates)) for one in each])

    def add_replicated(self, claim: Claim, how: Replicated, values: Floats) -> None:
        """Test one target's values over its replicates: by their signs, or if they are few by t."""
        if len(values) >= MANY_SUBJECTS:
            self._add(claim, SIGNS, [how.term(values)])
        else:
            claim.computed.append((T_TEST, {"p": (p := how.t_test(values)), "p_fwe": holm(p)}))

    def _add(self, claim: Claim, kind: str, terms: _Terms) -> None:
        """Tests of one kind get the same draws, so that they can be corrected together."""
        seed = [self.options.seed, list(KINDS).index(kind)]
        keep = self.witness.scratch.keep
        terms = [(w, keep(x) if isinstance(x, np.ndarray) else x) for w, x in terms]
        claim.drawn += [(kind, DrawnTest(terms, self.options.permutations, seed))] if terms else []

    def _add_aligned(self, claim: Claim, view: View, each: Sequence[Evidence]) -> None:
        """Where few have a site, the evidence comes from the repeats or contexts inside each.

        Either test of repeats controls the family alone, so the other counts uncorrected. The
        quasi-F reaches smaller p, but only the draws can pool neighbours.
        """
        own = np.array([self._summaries(one, view, 1) for one in each])
        scored = ~np.isnan(own).all(axis=0)
        few = ((~np.isnan(own)).sum(axis=0) < MANY_SUBJECTS) & self.witness.keeps_all & scored
        repeated = [one for one in each if view in one.pieces and few.any()]
        parts = [self._of_pieces(one, view, few) for one in repeated]
        p = np.where(
            few, beyond_chance([np.full((5, len(few)), np.nan), *(x for x, _ in parts)]), np.nan
        )
        is_noisy = ~np.isnan(p)
        below = SecondLevel(0, 0).one_sample(-own, two_sided=False)["p"]
        claim.opposed.append(np.where(few, 1 - p, below))
        n_free = sum(len(one.pieces[view][0].partition) - 1 for one in repeated)
        flips = is_noisy.any() and n_free >= _LEAST_FREE
        pools = flips and self.options.clusters
        terms = [term for _, term in parts if flips]
        if (scored & ~few).any():
            terms.append(
                (draws.sign_flips(len(own)), np.where(few, np.nan, own) if few.any() else own)
            )
        if flips and not pools:
            claim.uncorrected[len(claim.drawn)] = few
        self._add(claim, PIECES if flips else SUBJECTS, terms)
        if is_noisy.any():
            family = holm(np.where(scored & ~is_noisy, 1, p)) + 0 * p
            claim.computed.append((CHANCE, {"p": p, "p_fwe": p if pools else family}))
        if (silent := few & ~is_noisy).any():
            terms = []
            for one in each:
                products = np.where(silent, self._summaries(one, view), np.nan)
                terms += _turned(one.contrasts[view].overlaps, one.contrasts[view].pairs, products)
            self._add(claim, OWN_CONTEXTS, terms)

    def _of_pieces(
        self, one: Evidence, view: View, sites: Bools
    ) -> tuple[Floats, tuple[Weights, Waiting]]:
        """A subject's `MeanSquares`, and their term of the test that draws, at these sites."""
        (pieces, products), contrasts = one.pieces[view], one.contrasts[view]
        n_contexts, (a, b) = len(contrasts.pairs), np.triu_indices(len(pieces.partition))
        shape, unscored = (contrasts.n, n_contexts), 0 * np.asarray(one.summaries[view])[0]
        weights, parts = one.weights + unscored, []
        for span in (slice(n, n + _STRETCH) for n in range(0, len(weights), _STRETCH)):
            main, every, cosine = pieces.unpacked(at(products, span))
            with np.errstate(divide="ignore", invalid="ignore"):
                scale = weights[span] * len(every) / every.trace()  # No draw changes it.
                main, every = main * scale, every * scale
            squares = MeanSquares.of(main, every, cosine, pieces.partition, shape, pieces.n_free)
            aligned = n_contexts * main - every if n_contexts > 1 else main
            parts.append(np.vstack([squares, aligned[a, b] + 0 * cosine]))
        found = self._placed(one, np.hstack(parts), weighted=False)
        found[5:, ~sites], flip = np.nan, len(pieces.partition) >= ENOUGH_PIECES
        aligned = self.witness.scratch.keep(found[5:])
        return found[:5].copy(), (draws.between_pieces(pieces.partition, flip=flip), aligned)

    def _new_contexts(self, view: View, each: Sequence[Evidence]) -> _Terms:
        """One rotation serves all subjects, so that a geometry they share turns as a whole."""
        if self.witness.keeps_all:
            total = reduce(np.add, (np.nan_to_num(self._summaries(one, view)) for one in each))
        else:
            total = self.witness.totals[view]
        total = np.where(total.any(axis=0), total, np.nan)
        if view.sides:
            rows = view.contrasts(np.array(view.sides), ()).toarray()
            return [(draws.rotations_within(view.turning, view.split, rows), total)]
        return _turned(_overlaps(self.witness, view), each[0].contrasts[view].pairs, total)

    def _new_items(self, factor: int | None, column: str) -> Iterator[tuple[Weights, Floats]]:
        """Subjects with the same items in the same levels make one term."""
        each = [
            (one, *one.items[column]) for one in self.witness.each.values() if column in one.items
        ]
        names = np.unique(np.concatenate([items.names for _, items, _ in each]))
        terms: dict[bytes, tuple[Weights, Floats]] = {}
        for one, items, products in each:
            tested = (
                np.arange(items.levels.shape[1]) == factor
                if factor is not None
                else items.levels[0] >= 0
            )
            level, stratum = (number_rows(items.levels[:, which])[1] for which in (tested, ~tested))
            if level.any() and len(level) > level.max() + 1:
                places = np.searchsorted(names, items.names)
                weights, before = terms.get(
                    key := np.array([level, stratum, places]).tobytes()
                ) or (
                    draws.dealt(level, stratum, places, len(names)),
                    np.zeros(()),
                )
                terms[key] = (
                    weights,
                    before + np.nan_to_num(self._placed(one, np.asarray(products))),
                )
        return iter(terms.values())

    def _summaries(self, one: Evidence, view: View, rows: int | slice = _PRODUCTS) -> Floats:
        return self._placed(one, np.asarray(one.summaries[view])[rows])

    def _placed(self, one: Evidence, values: Floats, *, weighted: bool = True) -> Floats:
        """From a subject's own (..., n_sites) to all sites, with their weight."""
        assert one.places is not None
        return self.places.filled(values * one.weights if weighted else values, one.places)


def _turned(overlaps: Sequence[Floats], pairs: Floats, products: Floats) -> _Terms:
    """A term for each set of contrasts. Of the `pairs` of contexts, only their number counts."""
    ends = np.cumsum([len(x) * (len(x) + 1) // 2 for x in overlaps], dtype=int)
    mains = (np.eye(len(x) // len(pairs)).repeat(len(pairs), axis=0) for x in overlaps)
    each = zip(overlaps, mains, np.split(products, ends[:-1]), strict=False)
    return [(draws.rotations(x, main), part) for x, main, part in each if x.trace() > 1e-9]


def strictest(tests: Sequence[Columns], n_sites: int, correct: Correction | None = None) -> Columns:
    """The largest p-values of some tests. A cluster lies inside one of each test that has them."""
    none = np.full(n_sites, np.nan)
    found = {key: np.fmax.reduce([none, *(test[key] for test in tests)]) for key in ("p", "p_fwe")}
    if correct:
        each = [(test["cluster"] > 0) | np.isnan(test["p"]) for test in tests if "cluster" in test]
        inside = found["p_fwe"] <= ALPHA
        if each and correct.threshold is not None:  # Then a cluster need not be significant.
            inside = np.all(each, axis=0) & ~np.isnan(found["p"])
        found["cluster"] = correct.numbered(inside, found["p_fwe"])
    return found
