"""Accuracy when training on one slice of the data and testing on another.

A slice is a level of one factor, or a moment. Sites are in the order region, train, test.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import combinations

import numpy as np

from neuroabstract.core.arrays import Bools, Floats, Ints, mean_of_scores, number_rows
from neuroabstract.core.regions import group_columns
from neuroabstract.decoding.balance import Weights, baseline_sets, without_baselines
from neuroabstract.decoding.classifiers import Classifier, Labellings, correctness
from neuroabstract.decoding.folds import Fold, Movable, folds, movable
from neuroabstract.geometry.block import Block, usable_features
from neuroabstract.inference.engine import Scores
from neuroabstract.inference.shuffles import Draw

_CHUNK = 1 << 19
"""Values of evidence worked on at a time, so that they stay in the cache."""

_ROWS = 256
"""Rules in one product. With few, the time goes to reading the test set."""

_TIE = 1e-10
"""Evidence that differs by less than this share of its size is equal."""


@dataclass(frozen=True, eq=False)
class Transfer:
    """Its scores have the columns `chance` and `cosine`. Accuracy is the mean recall of the levels.

    Attributes
    ----------
    codes : (n_observations, n_factors)
        The factors to decode.
    slice_of : (n_observations,) or None
        The slice of each observation, or None if slices are moments, which all of them have.
    held, runs, only_last
        As for `Decoder`.
    """

    codes: Ints
    slice_of: Ints | None
    held: Ints
    classifier: Classifier
    remove_mean: bool
    runs: Ints | None = None
    only_last: bool = False
    n_slices: int = 1

    @property
    def width(self) -> int:
        """How many sites to take at a time: whole rows of one region's matrix."""
        n = self.n_slices
        return n * next((rows for rows in range(50, 9, -1) if n % rows == 0), n)

    def movable(self, factor: int, null: str) -> Movable:
        """`within` renames the levels in each slice, and `within-run` moves single observations."""
        contexts = np.arange(self.codes.shape[1]) != factor
        codes = np.where(contexts & (null == "within"), 0, self.codes)
        return movable(np.column_stack([codes, self._slices]), self.held, factor, null)

    def __call__(self, block: Block, sites: Ints) -> Scores:
        """Score `width` sites. The block has all regions, at each moment if there is time."""
        n, over_time = self.n_slices, self.slice_of is None
        trained, region = sites[::n] // n % n, sites[0] // n**2 * (n if over_time else 1)
        values = self._values(block.data, block.members[region])
        coverage = block.coverage[np.full(len(sites), region)]
        n_features = np.full(len(sites), values.shape[2])
        accuracy, chance, cosine = np.full((3, self.codes.shape[1], len(sites)), np.nan)
        score = partial(self._accuracy, values, trained)
        for f in range(len(accuracy) if not coverage.too_sparse(n_features).any() else 0):
            accuracy[f] = score(f, self.codes[:, [f]], self._weights[f].strata[:, None])[0]
            chance[f] = self._chance(f)[trained].ravel()
            if not self.only_last:  # A draw of pseudo-trials gives only its accuracy.
                cosine[f] = self._cosines(values, f)[trained].ravel()
        accuracy[np.isnan(chance)] = np.nan

        def shuffled(draw: Draw, scored: Bools) -> Floats:
            labels, *on_diagonal = draw.once(self, lambda: self._labels(draw))
            found = score(draw.target, *labels)
            diagonal = (trained[:, None] == np.arange(n)).ravel()
            for labels in on_diagonal:
                found[:, diagonal] = score(draw.target, *labels)[:, diagonal]
            return np.nan_to_num(found)

        columns = {"chance": chance, "cosine": cosine}
        return Scores(accuracy, columns, coverage.details(n_features), shuffled)

    @cached_property
    def _slices(self) -> Ints:
        return np.zeros(len(self.codes), int) if self.slice_of is None else self.slice_of

    @cached_property
    def _folds(self) -> list[Fold]:
        """Without repeats there is one, in which only the slices keep training and test apart."""
        first, every = self.held[:, 0].max() if self.only_last else 0, np.arange(len(self.held))
        each = folds(self.held) or [Fold(every, every, 0)]
        return [fold for fold in each if fold.partition >= first]

    @cached_property
    def _weights(self) -> list[Weights]:
        of_rows, n = (self.held, self._slices), self.codes.shape[1]
        return [Weights.of(self.codes, f, *of_rows, self._folds, 1) for f in range(n)]

    @cached_property
    def _baselines(self) -> Ints | None:
        codes, partition = np.column_stack([self.codes, self._slices]), self.held[:, 0]
        return None if self.runs is None else baseline_sets(codes, self.runs, partition)

    def _labels(self, draw: Draw) -> list[tuple[Ints, Ints]]:
        """Renaming levels leaves the diagonal as it is, so for that single observations move."""
        f, each = draw.target, [(self.movable(draw.target, draw.null), draw.sources)]
        if draw.null == "within":
            trials = self.movable(f, "within-run")
            each.append((trials, draw.shuffles.among(trials.keys, draw.subject, draw.round)))
        strata = self._weights[f].strata
        return [(moved.levels(f, at), moved.strata(strata, at)) for moved, at in each]

    def _values(self, data: Floats, columns: Ints) -> Floats:
        """(n_observations, n_moments, n_features), with one moment if slices are levels."""
        n = self.n_slices if self.slice_of is None else 1
        chosen, by_feature = columns // n, data.reshape(len(data), -1, n)
        values: Floats = np.empty((len(data), n, len(chosen)))
        for row, observation in zip(values, by_feature, strict=True):  # Each fits in the cache.
            row[:] = observation[chosen].T
        usable = usable_features(np.vstack([values.max(axis=0), values.min(axis=0)]))
        values = values if usable.all() else values.compress(usable, axis=2)
        values = without_baselines(values, self._baselines)
        if self.remove_mean and values.size:
            values -= values.mean(axis=2, keepdims=True)
        return values

    def _chance(self, factor: int) -> Floats:
        """(n_slices, n_slices): NaN where a slice lacks a level, or has no repeat to test."""
        has = np.zeros((self.n_slices, self.codes[:, factor].max() + 1), bool)
        has[slice(None) if self.slice_of is None else self.slice_of, self.codes[:, factor]] = True
        alike = (has[:, None] == has).all(axis=2) & (has.sum(axis=1) > 1)
        alike &= self.held.any() | ~np.eye(self.n_slices, dtype=bool)
        return np.where(alike, 1 / np.maximum(has.sum(axis=1), 1), np.nan)

    def _cosines(self, values: Floats, factor: int) -> Floats:
        """(n_slices, n_slices): between coding vectors, averaged over pairs of levels.

        A slice's coding vector is the mean over the contexts that have both levels.
        """
        level, context = self.codes[:, factor], number_rows(np.delete(self.codes, factor, 1))[1]
        cells, cell = number_rows(np.column_stack([self._slices, level, context]))
        shape = level.max() + 1, self.n_slices, context.max() + 1, values.shape[2]
        means, cosines = np.full(shape, np.nan), []
        for (s, a, c), rows in zip(cells, group_columns(cell, len(cells)), strict=True):
            means[a, slice(None) if self.slice_of is None else s, c] = values[rows].mean(axis=0)
        for first, second in combinations(means, 2):
            vectors = mean_of_scores(first - second, axis=1)
            lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
            vectors = vectors / np.where(lengths > 0, lengths, np.nan)
            cosines.append(vectors @ vectors.T)
        return mean_of_scores(np.array(cosines))

    def _accuracy(
        self, values: Floats, trained: Ints, factor: int, levels: Ints, strata: Ints
    ) -> Floats:
        """(n_labellings, n_trained × n_slices), from (n_observations, n_labellings) levels."""
        weights = self._weights[factor]
        if self._baselines is not None and self.classifier.is_built_in and not weights.are_even:
            # Partitions are centred on the mean of their cell means, which the labels decide.
            if strata.shape[1] > 1:
                each = zip(levels.T[..., None], strata.T[..., None], strict=True)
                return np.vstack([self._accuracy(values, trained, factor, *own) for own in each])
            values = without_baselines(values, self.held[:, 0], weights.centre[strata[:, 0]])
        over_time, n_classes = self.slice_of is None, int(levels.max()) + 1
        member = self._slices == np.arange(1 if over_time else self.n_slices)[:, None]
        total = np.zeros((levels.shape[1], len(trained), self.n_slices))
        most = max(len(fold.test) for fold in self._folds)
        step = max(1, _CHUNK // (n_classes * most * values.shape[1]))
        parts = [slice(start, start + step) for start in range(0, levels.shape[1], step)]
        chunks = [Labellings(levels[:, part], n_classes) for part in parts]
        strata_of = [strata if strata.shape[1] == 1 else strata[:, part] for part in parts]
        pairs = zip(chunks, strata_of, strict=True)
        credits = [some.recall_weights(member * 1.0, weights.test[own]) for some, own in pairs]
        for (others, tested, _), shares in zip(self._folds, weights.train, strict=True):
            trains = (others[member[0 if over_time else i, others]] for i in trained)
            sets = {
                t: (rows, values[rows, trained[t] if over_time else 0])
                for t, rows in enumerate(trains)
                if len(rows)
            }
            test = values[tested].reshape(-1, values.shape[2])
            evidences = trained_on(self.classifier, sets, test)
            for part, labellings, own, of_all in zip(
                parts, chunks, strata_of, credits, strict=True
            ):
                truth, credit = levels[tested, part].T[..., None], of_all[tested].T
                for t, evidence in evidences(labellings, None if weights.are_even else shares[own]):
                    correct = correct_by(
                        evidence.reshape(-1, *credit.shape, values.shape[1]), truth
                    )
                    if over_time:
                        total[part, t] += (credit[:, None] @ correct)[:, 0]
                    else:
                        total[part, t] += credit * correct[..., 0] @ member[:, tested].T
        whole = np.maximum(member @ np.hstack(credits), 1e-300)
        return (total / whole.T[:, None]).reshape(len(total), -1)


def trained_on(
    classifier: Classifier, sets: dict[int, tuple[Ints, Floats]], test: Floats
) -> Callable[[Labellings, Floats | None], Iterator[tuple[int, Floats]]]:
    """Given training sets' rows and patterns, what yields each one's number and its evidence.

    That is (n_classes × n_labellings, n_test). A linear rule for two classes gives only the lead of
    the second, in units of a tie.
    """

    def of(shares: Floats | None, rows: Ints) -> Floats | None:
        return None if shares is None else shares[rows]

    def by_estimator(labellings: Labellings, shares: Floats | None) -> Iterator[tuple[int, Floats]]:
        for t, (rows, train) in sets.items():
            found = classifier.predictions(train, labellings.classes[rows], test, of(shares, rows))
            yield t, Labellings(found, labellings.n_classes).one_hot.T

    def by_rules(labellings: Labellings, shares: Floats | None) -> Iterator[tuple[int, Floats]]:
        fitted = [(t, *rule(labellings.one_hot[rows], of(shares, rows))) for t, rows, rule in rules]
        step = max(1, min(_ROWS, 16 * _CHUNK // len(test)) // labellings.one_hot.shape[1])
        for start in range(0, len(fitted), step):  # Several sets share one product.
            numbers, *each = zip(*fitted[start : start + step], strict=True)
            weights, offsets = map(np.array, each)
            if labellings.n_classes == 2:
                weights, offsets = _lead(weights, offsets, reach)
            evidence = weights.reshape(-1, test.shape[1]) @ test.T
            evidence += offsets.reshape(-1, 1)
            yield from zip(numbers, np.split(evidence, len(numbers)), strict=True)

    if not isinstance(classifier.rule, str):
        return by_estimator
    rules = [(t, rows, classifier.linear_rule(train)) for t, (rows, train) in sets.items()]
    reach = max(test.max(), -test.min())
    return by_rules


def _lead(weights: Floats, offsets: Floats, reach: float) -> tuple[Floats, Floats]:
    """The second class's rule less the first's, scaled so that rounding stays within ±1."""
    sizes = np.abs(weights).sum(axis=2) * reach + np.abs(np.nan_to_num(offsets, neginf=0))
    tie = _TIE * np.maximum(np.maximum(*np.split(sizes, 2, axis=1)), 1e-150)
    first, second = np.split(weights, 2, axis=1)
    return (second - first) / tie[..., None], -np.subtract(*np.split(offsets, 2, axis=1)) / tie


def correct_by(evidence: Floats, truth: Ints) -> Floats:
    """`correctness`, which may also be given just the `_lead`."""
    if len(evidence) > 1:
        return correctness(evidence, truth, _TIE)
    votes = (evidence[0] > 1).view(np.int8) - (evidence[0] < -1).view(np.int8)
    return (1 + votes * (2 * truth - 1).astype(np.int8)) * 0.5
