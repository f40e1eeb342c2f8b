"""The cross-validated accuracy of a block of regions."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import accumulate, compress, pairwise
from typing import NamedTuple, TypeAlias

import numpy as np

from neuroabstract.core.arrays import Bools, Floats, Ints, mean_of_scores, number_rows
from neuroabstract.core.regions import group_columns
from neuroabstract.decoding.classifiers import Classifier, Labellings, Model, correctness
from neuroabstract.decoding.folds import Fold, Parts, folds, movable, parts
from neuroabstract.geometry.block import Block
from neuroabstract.geometry.features import Cleaning, columns_of, usable_features
from neuroabstract.geometry.grams import MANY_REGIONS
from neuroabstract.inference.engine import Scores
from neuroabstract.inference.shuffles import Draw

_CHUNK = 1 << 16
"""Observations × classes × labellings worked on at a time, so that they stay in the cache."""

_LEAST_COLUMNS = 128

_MANY_OBSERVATIONS = 1024
"""With fewer, in few regions, loading the compiled kernel takes longer than NumPy does."""

_FEW_FEATURES = 512
"""With more, and with over four for each observation, Gram matrices are the quicker route."""


class _Round(NamedTuple):
    """The (n_bundles, n_shuffles) levels, and the bundle of each observation, whose it takes."""

    factor: int
    levels: Ints
    bundle: Ints


def _bundled(factor: int, levels: Ints, partition: Ints) -> _Round:
    """Bundle the observations of a partition that have the same level in every shuffle."""
    seen: dict[bytes, int] = {}
    kind = [seen.setdefault(row.tobytes(), len(seen)) for row in levels]
    bundle = number_rows(np.column_stack([partition, kind]))[1]
    return _Round(factor, levels[np.unique(bundle, return_index=True)[1]], bundle)


_Accuracy: TypeAlias = Callable[[_Round], Floats]
"""Gives (n_subjects, n_shuffles, n_regions)."""


@dataclass(frozen=True, eq=False)
class Trials:
    """The observations that are classified together: one subject's, or everyone's in turn.

    Attributes
    ----------
    codes : (n_observations, n_factors)
    partition, subject : (n_observations,)
        What folds hold out, and whose shuffles apply.
    """

    codes: Ints
    partition: Ints
    subject: Ints

    def of_subjects(self) -> dict[int, Ints]:
        """Each subject's rows."""
        numbers, position = np.unique(self.subject, return_inverse=True)
        return dict(zip(numbers.tolist(), group_columns(position, len(numbers)), strict=True))


@dataclass(frozen=True, eq=False)
class Decoder:
    """Accuracy is the mean recall of the classes, in each subject and then over subjects.

    Its scores have the column `chance`. Their details are `accuracies` and `chances`, which are
    (n_subjects, n_factors, n_regions).

    Attributes
    ----------
    generalise
        Hold out contexts as well as partitions.
    splits : (n_splits, n_levels) or None
        Ways to group the levels into classes, over which to average. By default each is a class.
    """

    trials: Trials
    classifier: Classifier
    cleaning: Cleaning
    generalise: bool = False
    splits: Ints | None = None

    @property
    def width(self) -> int:
        """How many regions to take at a time."""
        n, most = len(self.trials.codes), 32 if self._has_kernel else 8
        return max(1, min(most, (1 << 20) // (n * min(n, 256))))

    @cached_property
    def folds(self) -> list[list[Fold]]:
        """The folds of each factor."""
        partition = self.trials.partition
        if not self.generalise:
            return len(self._contexts) * [folds(partition)]
        return [folds(partition, context) for context in self._contexts]

    def __call__(self, block: Block) -> Scores:
        n, n_columns = len(block.data), sum(map(len, block.members))
        large = block.n_regions >= MANY_REGIONS or n >= _MANY_OBSERVATIONS
        narrow = n_columns <= len(block.members) * max(4 * n, _FEW_FEATURES)
        route = self._by_kernel if self._has_kernel and large and narrow else self._by_models
        n_features, accuracy = route(block)
        usable = ~block.coverage.too_sparse(n_features)
        chances = np.where(usable.any(), self._chance[..., None], np.nan).repeat(len(usable), 2)
        accuracies = np.full(chances.shape, np.nan)
        for f, observed in enumerate(self._observed):
            if usable.any() and self.folds[f]:
                accuracies[:, f, usable] = accuracy(observed)[:, 0]
        accuracies[np.isnan(chances)] = np.nan

        def shuffled(draw: Draw, scored: Bools) -> Floats:
            round_ = draw.once(self, lambda: self._round(draw))
            found = np.zeros((round_.levels.shape[1], len(scored)))
            has_score = ~np.isnan(self._chance[:, draw.target])
            found[:, usable] = accuracy(round_)[has_score].mean(axis=0)
            return found

        details = {"accuracies": accuracies, "chances": chances} | block.coverage.details(
            n_features
        )
        return Scores(
            mean_of_scores(accuracies), {"chance": mean_of_scores(chances)}, details, shuffled
        )

    def _round(self, draw: Draw) -> _Round:
        codes, partition = self.trials.codes, self.trials.partition
        levels = np.empty((len(codes), draw.shuffles.size(draw.round)), dtype=np.int16)
        for subject, rows in self.trials.of_subjects().items():
            moved = movable(codes[rows], partition[rows], draw.target, draw.null)
            levels[rows] = moved.levels(draw.target, draw.shuffles.sources(subject, draw.round))
        return _bundled(draw.target, levels, partition)

    def _by_models(self, block: Block) -> tuple[Ints, _Accuracy]:
        """The regions' usable features, and the accuracy of those that have enough."""
        values = [self.cleaning.values(block.data, columns) for columns in block.members]
        n_features = np.array([region.shape[1] for region in values])
        usable = np.flatnonzero(~block.coverage.too_sparse(n_features))
        models: list[list[Model]] = []
        for f, its_folds in enumerate(self.folds):
            if f and its_folds is self.folds[0]:
                models.append(models[0])
            else:
                models.append(
                    [self.classifier.model(values[r], its_folds) for r in usable if its_folds]
                )
        return n_features, lambda r: self._accuracy(models[r.factor], r.factor, r.levels[r.bundle])

    def _by_kernel(self, block: Block) -> tuple[Ints, _Accuracy]:
        """The same as `_by_models`."""
        from neuroabstract.decoding.class_means import ClassMeans

        columns, place = np.unique(np.concatenate(block.members), return_inverse=True)
        values, sizes = columns_of(block.data, columns), list(map(len, block.members))
        region = np.arange(len(sizes)).repeat(sizes)
        n_features = np.bincount(region[usable_features(values)[place]], minlength=len(sizes))
        members = [place[start:end] for start, end in pairwise(accumulate(sizes, initial=0))]
        members = list(compress(members, ~block.coverage.too_sparse(n_features)))

        cleaning = Cleaning(self.cleaning.remove_mean, self.classifier.normalize)

        @cache
        def prepared(factor: int) -> ClassMeans:
            correlate = self.classifier.rule == "correlation"
            return ClassMeans(values, members, self._parts[factor], cleaning, correlate=correlate)

        def accuracy(round_: _Round) -> Floats:
            regions, splits = (
                prepared(round_.factor if self.generalise else 0),
                self._splits(round_.factor),
            )
            return regions.accuracies(self._subject, round_.bundle, round_.levels, splits)

        return n_features, accuracy

    @cached_property
    def _has_kernel(self) -> bool:
        rule, normalize = self.classifier.rule, self.classifier.normalize
        return rule in ("nearest-mean", "correlation") and normalize != "shrinkage"

    @cached_property
    def _contexts(self) -> list[Ints | None]:
        codes = self.trials.codes
        return [
            number_rows(np.delete(codes, f, axis=1))[1] if self.generalise else None
            for f in range(codes.shape[1])
        ]

    @cached_property
    def _parts(self) -> list[Parts]:
        return [parts(self.trials.partition, context) for context in self._contexts]

    @cached_property
    def _subject(self) -> Ints:
        return np.unique(self.trials.subject, return_inverse=True)[1]

    @cached_property
    def _observed(self) -> list[_Round]:
        """Each factor's true levels, as a round of one shuffle."""
        return [
            _bundled(f, levels[:, None].astype(np.int16), self.trials.partition)
            for f, levels in enumerate(self.trials.codes.T)
        ]

    @cached_property
    def _chance(self) -> Floats:
        """(n_subjects, n_factors), and NaN where fewer than two classes are tested."""
        first = [next(self._chunks(f, r.levels[r.bundle])) for f, r in enumerate(self._observed)]
        counts = [self._counts(labellings, f)[..., 0] for f, labellings in enumerate(first)]
        n_classes = np.column_stack([np.count_nonzero(each, axis=1) for each in counts])
        return 1 / np.where(n_classes > 1, n_classes, np.nan)

    def _splits(self, factor: int) -> Ints:
        n_levels = int(self.trials.codes[:, factor].max()) + 1
        return np.arange(n_levels)[None] if self.splits is None else self.splits

    @cached_property
    def _tested(self) -> list[list[Ints]]:
        """For each factor and subject, the observations that some fold tests."""
        tested = [np.concatenate([[], *(fold.test for fold in each)]) for each in self.folds]
        subjects = self.trials.of_subjects().values()
        return [[rows[np.isin(rows, some)] for rows in subjects] for some in tested]

    def _chunks(self, factor: int, levels: Ints) -> Iterator[Labellings]:
        """The labellings of a few shuffles at a time, with the split changing fastest."""
        splits = self._splits(factor)
        n_classes, by_level = int(splits.max()) + 1, splits.T.astype(np.int16)
        step = max(1, max(_LEAST_COLUMNS, _CHUNK // len(levels)) // (n_classes * len(splits)))
        for start in range(0, levels.shape[1], step):
            classes = by_level[levels[:, start : start + step]].reshape(len(levels), -1)
            yield Labellings(classes, n_classes, self.folds[factor])

    def _counts(self, labellings: Labellings, factor: int) -> Floats:
        """(n_subjects, n_classes, n_labellings): the size of each class in testing."""
        counts = [labellings.one_hot[rows].sum(axis=0) for rows in self._tested[factor]]
        return np.reshape(counts, (len(counts), labellings.n_classes, -1))

    def _accuracy(self, models: Sequence[Model], factor: int, levels: Ints) -> Floats:
        """(n_subjects, n_shuffles, n_models), from (n_observations, n_shuffles) levels."""
        tested, pieces = self._tested[factor], []
        for labellings in self._chunks(factor, levels):
            counts = self._counts(labellings, factor)
            shares = 1 / np.maximum(counts * (counts > 0).sum(axis=1, keepdims=True), 1)
            weights = [
                np.take_along_axis(share, labellings.classes[rows], axis=0)
                for share, rows in zip(shares, tested, strict=True)
            ]
            part = np.empty((len(tested), labellings.classes.shape[1], len(models)))
            for m, model in enumerate(models):
                correct = correctness(model(labellings), labellings)
                for s, (rows, weight) in enumerate(zip(tested, weights, strict=True)):
                    part[s, :, m] = np.einsum("ns,ns->s", correct[rows], weight)
            n_splits = 1 if self.splits is None else len(self.splits)
            pieces.append(part.reshape(len(tested), -1, n_splits, len(models)).mean(axis=2))
        return np.concatenate(pieces, axis=1)
