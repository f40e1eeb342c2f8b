"""The cross-validated accuracy of a block of regions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import compress
from operator import matmul
from typing import TypeAlias

import numpy as np
from scipy import sparse

from neuroabstract.core.arrays import Bools, Floats, Ints, mean_of_scores, number_rows
from neuroabstract.core.regions import group_columns
from neuroabstract.decoding.balance import Weights, baseline_sets, without_baselines
from neuroabstract.decoding.classifiers import Classifier, Labellings, correctness
from neuroabstract.decoding.folds import Fold, Labels, Parts, folds, movable, parts
from neuroabstract.decoding.weighted import by_weights
from neuroabstract.geometry.block import Block, Cleaning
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

_Accuracy: TypeAlias = Callable[[Labels], Floats]
"""Gives the mean recall of the classes, as (n_subjects, n_shuffles, n_regions)."""


@dataclass(frozen=True, eq=False)
class Decoder:
    """Accuracy is the mean recall of the classes, cells counting equally, and then over subjects.

    Its scores have the column `chance`. Their details are `accuracies` and `chances`, which are
    (n_subjects, n_factors, n_regions).

    Attributes
    ----------
    codes : (n_observations, n_factors)
        Of the observations that are classified together: one subject's, or everyone's in turn.
    held : (n_observations, 1 + n_item_columns)
        What `folds` holds out.
    subject : (n_observations,)
        Whose shuffles apply. Subjects have consecutive numbers.
    generalise
        Hold out contexts as well as partitions.
    splits : (n_splits, n_levels) or None
        Ways to group the levels into classes, over which to average. By default each is a class.
    runs : (n_observations,) or None
        The runs whose baselines are removed, where that leaves the code.
    only_last
        Test only the last partition.
    """

    codes: Ints
    held: Ints
    subject: Ints
    classifier: Classifier
    cleaning: Cleaning
    generalise: bool = False
    splits: Ints | None = None
    runs: Ints | None = None
    only_last: bool = False

    @property
    def width(self) -> int:
        """How many regions to take at a time."""
        n, most = len(self.codes), 32 if self.classifier.has_kernel else 8
        return max(1, min(most, (1 << 20) // (n * min(n, 256))))

    def __call__(self, block: Block) -> Scores:
        n, n_columns = len(block.data), sum(map(len, block.members))
        large = block.n_regions >= MANY_REGIONS or n >= _MANY_OBSERVATIONS
        narrow = n_columns <= len(block.members) * max(4 * n, _FEW_FEATURES)
        by_kernel = self.classifier.has_kernel and large and narrow and not self.held[:, 1:].any()
        block = block.compact()
        n_features = np.array(list(map(len, block.members)))
        usable = ~block.coverage.too_sparse(n_features)
        members = list(compress(block.members, usable))

        @cache
        def prepared(f: int, by_kernel: bool) -> _Accuracy:
            data, weights = without_baselines(block.data, self._baselines[f]), self._weights[f]
            recentres = self._baselines[f] is not None and self.classifier.is_built_in
            homes = self._homes if recentres and not weights.are_even else None
            if by_kernel:
                from neuroabstract.decoding.class_means import by_class_means

                shares = weights.centre[weights.strata]
                rows = without_baselines(data, homes, shares), members, self._parts[f], self.subject
                return by_class_means(*rows, shares, self.classifier, self.cleaning.remove_mean)
            regions = [self.cleaning.cleaned(data.take(columns, axis=1)) for columns in members]
            if weights.are_even:
                return self._by_models(regions, f)
            tested = self._tested[f]
            return by_weights(regions, self._folds[f], weights, tested, homes, self.classifier)

        def accuracy(f: int, labels: Labels) -> Floats:
            return prepared(self._like[f], by_kernel and self._suits_kernel(f, labels))(labels)

        def shuffled(draw: Draw, scored: Bools) -> Floats:
            labels = draw.once(self, lambda: self._shuffled(draw))
            found = np.zeros((labels.levels.shape[1], len(scored)))
            has_score = ~np.isnan(self._chance[:, draw.target])
            found[:, usable] = accuracy(draw.target, labels)[has_score].mean(axis=0)
            return found

        chances = np.where(usable.any(), self._chance[..., None], np.nan).repeat(len(usable), 2)
        accuracies = np.full(chances.shape, np.nan)
        for f, observed in enumerate(self._observed):
            if usable.any() and self._folds[f]:
                accuracies[:, f, usable] = accuracy(f, observed)[:, 0]
        accuracies[np.isnan(chances)] = np.nan
        details = {"accuracies": accuracies, "chances": chances}
        details |= block.coverage.details(n_features)
        columns = {"chance": mean_of_scores(chances)}
        return Scores(mean_of_scores(accuracies), columns, details, shuffled)

    def _suits_kernel(self, factor: int, labels: Labels) -> bool:
        """It takes one weight for each observation, and then only for the plain nearest mean."""
        weights = self._weights[factor]
        is_plain = self.classifier.rule == "nearest-mean" and not self.classifier.normalize
        if weights.are_even or not (weights.are_fixed and is_plain and labels.strata.shape[1] == 1):
            return weights.are_even
        return np.array_equal(labels.strata[labels.bundle, 0], weights.strata)

    def _by_models(self, regions: Sequence[Floats], factor: int) -> _Accuracy:
        """Prepare some regions for the folds of a factor. A few shuffles are scored at a time."""
        folds, tested = self._folds[factor], self._tested[factor]
        models = [self.classifier.model(values, folds) for values in regions]

        def accuracy(labels: Labels) -> Floats:
            bundle, _, levels, splits, _ = labels
            n_classes, by_level = int(splits.max()) + 1, splits.T.astype(np.int16)
            step = max(1, max(_LEAST_COLUMNS, _CHUNK // len(bundle)) // (n_classes * len(splits)))
            shape = len(bundle), n_classes, -1
            found = np.empty((tested.shape[0], levels.shape[1], len(models)))
            for start in range(0, levels.shape[1], step):
                part = slice(start, start + step)
                classes = by_level.take(levels[bundle, part], axis=0).reshape(len(bundle), -1)
                labellings = Labellings(classes, n_classes, folds)
                weights = labellings.recall_weights(tested)
                whole = np.maximum(tested @ weights, 1)
                for m, model in enumerate(models):
                    correct = correctness(model(labellings).reshape(shape).swapaxes(0, 1), classes)
                    recall = tested @ (correct * weights) / whole
                    found[:, part, m] = recall.reshape(len(found), -1, len(splits)).sum(axis=2)
            return found / len(splits)

        return accuracy

    def _labels(self, factor: int, levels: Ints, strata: Ints) -> Labels:
        """From (n_observations, n_shuffles) levels, and their strata."""
        if self._weights[factor].are_even:
            seen: dict[bytes, int] = {}
            kind = np.array([seen.setdefault(row.tobytes(), len(seen)) for row in levels])
        else:
            kind = strata[:, 0] if strata.shape[1] == 1 else np.arange(len(strata))
        keys, bundle = number_rows(np.column_stack([self.held[:, 0], kind]))
        bounds = np.r_[np.unique(keys[:, 0], return_index=True)[1], len(keys)]
        each_apart = np.arange(self.codes[:, factor].max() + 1)[None]
        splits = each_apart if self.splits is None else self.splits
        first = np.unique(bundle, return_index=True)[1]
        return Labels(bundle, bounds, levels[first], splits, strata[first])

    def _shuffled(self, draw: Draw) -> Labels:
        levels, strata, weights = [], [], self._weights[draw.target]
        for rows in filter(len, group_columns(self.subject, self.subject[-1] + 1)):
            moved = movable(self.codes[rows], self.held[rows], draw.target, draw.null)
            sources = draw.shuffles.sources(int(self.subject[rows[0]]), draw.round)
            levels.append(moved.levels(draw.target, sources).astype(np.int16))
            own = weights.strata[rows]
            strata.append(own[:, None] if weights.are_even else moved.strata(own, sources))
        return self._labels(draw.target, np.vstack(levels), np.vstack(strata))

    @cached_property
    def _observed(self) -> list[Labels]:
        columns = enumerate(self.codes.T.astype(np.int16))
        return [self._labels(f, x[:, None], self._weights[f].strata[:, None]) for f, x in columns]

    @cached_property
    def _weights(self) -> list[Weights]:
        of_rows, least = (self.held, self.subject), 1 + self.generalise
        return [Weights.of(self.codes, f, *of_rows, x, least) for f, x in enumerate(self._folds)]

    @cached_property
    def _homes(self) -> Ints:
        """The partition of each observation, or across subjects its subject."""
        return number_rows(np.column_stack([self.subject, self.held[:, 0]]))[1]

    @cached_property
    def _baselines(self) -> list[Ints | None]:
        """For each factor. A context that is held out keeps its offset, as a level does."""
        if self.runs is None:
            return [None] * self.codes.shape[1]
        runs = number_rows(np.column_stack([self._homes, self.runs]))[1]
        each = (self.codes if self.generalise else level[:, None] for level in self.codes.T)
        return [baseline_sets(codes, runs, self._homes) for codes in each]

    @cached_property
    def _like(self) -> list[int]:
        """For each factor, the first whose preparation serves for it."""
        is_shared = [not self.generalise and own.are_even for own in self._weights]
        sets = [b"" if own is None else own.tobytes() for own in self._baselines]
        kinds = [sets[f] if shared else f for f, shared in enumerate(is_shared)]
        return [kinds.index(kind) for kind in kinds]

    @cached_property
    def _contexts(self) -> list[Ints | None]:
        return [
            number_rows(np.delete(self.codes, f, axis=1))[1] if self.generalise else None
            for f in range(self.codes.shape[1])
        ]

    @cached_property
    def _folds(self) -> list[list[Fold]]:
        first = self.held[:, 0].max() if self.only_last else 0
        each = (folds(self.held, context) for context in self._contexts)
        return [[fold for fold in own if fold.partition >= first] for own in each]

    @cached_property
    def _parts(self) -> list[Parts]:
        return list(map(partial(parts, self.held[:, 0]), self._contexts, self._folds))

    @cached_property
    def _tested(self) -> list[sparse.csr_array]:
        """For each factor, (n_subjects, n_observations): 1 for those that some fold tests."""
        rows, who = np.arange(len(self.codes)), self.subject - self.subject[0]
        tested = (np.concatenate([[], *(fold.test for fold in each)]) for each in self._folds)
        return [sparse.csr_array((np.isin(rows, t) * 1.0, (who, rows))) for t in tested]

    @cached_property
    def _chance(self) -> Floats:
        """(n_subjects, n_factors), and NaN where fewer than two classes are tested."""
        classes = self.codes if self.splits is None else self.splits[0][self.codes]
        one_hot = classes.T[..., None] == np.arange(classes.max() + 1)
        n_classes = np.count_nonzero(list(map(matmul, self._tested, one_hot)), axis=2).T
        return 1 / np.where(n_classes > 1, n_classes, np.nan)
