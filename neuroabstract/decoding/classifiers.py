"""Cross-validated classification under many labellings at once.

What the built-in classifiers learn is linear in the one-hot labels, apart from the length of each
class mean. So everything that depends on the features is prepared once, and thousands of labellings
are a few matrix products. Tests hold them to scikit-learn's predictions.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial, reduce
from itertools import groupby
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse
from scipy.linalg import cho_factor, cho_solve

from neuroabstract.core.arrays import Floats, Ints
from neuroabstract.decoding.folds import Fold
from neuroabstract.geometry.block import whitener

FAST = ("nearest-mean", "correlation", "ridge")

_MOST_CONDITION, _MANY_FOLDS = 1e6, 8


@dataclass(frozen=True, eq=False)
class Labellings:
    """Many ways to label the same observations, with what all regions share of them.

    Attributes
    ----------
    classes : (n_observations, n_labellings)
    """

    classes: Ints
    n_classes: int
    folds: Sequence[Fold] = ()

    @cached_property
    def one_hot(self) -> Floats:
        """(n_observations, n_classes * n_labellings), with the labelling changing fastest."""
        same = self.classes[:, None] == np.arange(self.n_classes)[:, None]
        return same.reshape(len(same), -1).astype(np.float64)

    @cached_property
    def counts(self) -> Floats:
        """(n_folds, n_classes * n_labellings): the size of each class in training."""
        return _membership([fold.train for fold in self.folds], len(self.classes)) @ self.one_hot

    def recall_weights(
        self, groups: Floats | sparse.csr_array, shares: Floats | None = None
    ) -> Floats:
        """Weigh `classes`, so that a group's weighted share of correct ones is its mean recall.

        `groups` is (n_groups, n_observations), with 1 for a member. Classes of equal size get the
        weight 1, so that their sums are exact. `shares` weigh the observations inside a class.
        """
        shape = -1, self.n_classes, self.classes.shape[1]
        one_hot = _weighed(self.one_hot, shares)
        counts = (groups @ one_hot).reshape(shape)
        gains = counts.max(axis=1, keepdims=True) / np.where(counts > 0, counts, 1)
        of_group = groups.T @ gains.reshape(len(gains), -1)
        return np.einsum("ncq,ncq->nq", one_hot.reshape(shape), of_group.reshape(shape))


Model: TypeAlias = Callable[[Labellings], Floats]
"""Gives each observation's evidence for each class, laid out like `one_hot`, from its own fold."""

Rule: TypeAlias = Callable[[Floats, Floats | None], tuple[Floats, Floats]]
"""From (n_train, n) one-hot labels, and any (n_train, n_labellings or 1) weights, to the
(n, n_features) coefficients and the n offsets of those classes' evidence."""


@dataclass(frozen=True)
class Classifier:
    """One of `FAST`, or a scikit-learn estimator, with how to normalise its input.

    Attributes
    ----------
    alpha
        The penalty of `ridge`, for features whose mean variance in the training data is 1.
    normalize
        Centre and normalise by all variation in the training data. Labels play no part, so one
        estimate holds for every shuffle.
    is_built_in
        Whether the rule is the package's own. It is then linear, and blind to the unit of the data.
    """

    rule: Any
    alpha: float = 1.0
    normalize: str | None = None
    is_built_in: bool = True

    @property
    def has_kernel(self) -> bool:
        """Whether `by_class_means` can stand in for `model`."""
        return self.rule in ("nearest-mean", "correlation") and self.normalize != "shrinkage"

    def predictions(
        self, train: Floats, classes: Ints, test: Floats, shares: Floats | None = None
    ) -> Ints:
        """(n_test, n_labellings): an estimator's, when fitted to each column of `classes`.

        It gets the `shares` as sample weights, if it takes any.
        """
        from sklearn import clone, config_context
        from sklearn.utils.validation import has_fit_parameter

        if self.is_built_in and not self.normalize:
            mean, unit = train.mean(axis=0), np.sqrt(_variance(train))
            train, test = (train - mean) / unit, (test - mean) / unit
        train, test = map(self._transform(train), (train, test))
        weighs = self.is_built_in or has_fit_parameter(self.rule, "sample_weight")
        predicted = np.zeros((len(test), classes.shape[1]), int)
        each = np.broadcast_to(1.0 if shares is None else shares, classes.shape)
        for number, (labels, share) in enumerate(zip(classes.T, each.T, strict=True)):
            used = share > 0
            predicted[:, number] = labels[used.argmax()]
            if len(np.unique(labels[used])) > 1:
                given = {"sample_weight": share[used]} if weighs and np.ptp(share[used]) else {}
                with config_context(enable_metadata_routing=self.is_built_in or None):
                    fitted = clone(self.rule).fit(train[used], labels[used], **given)
                predicted[:, number] = fitted.predict(test)
        return predicted

    def model(self, values: Floats, folds: Sequence[Fold]) -> Model:
        """Prepare one region's (n_observations, n_features) for any labelling."""
        if not isinstance(self.rule, str):
            return partial(self._slow, values)
        if self.rule != "correlation":  # The others ignore an offset, which would cost digits.
            values = values - values.mean(axis=0)
        n, n_features = values.shape
        n_grams = len(folds) if self.normalize else len({fold.partition for fold in folds})
        if n * n * n_grams > (4 * n + 40 * len(folds)) * n_features and n_features <= 4 * n:
            return self._from_features(values, folds)
        if self.rule == "ridge":
            return self._ridge_from_gram(values, folds)
        return self._means_from_gram(values, folds)

    def linear_rule(self, train: Floats) -> Rule:
        """Prepare one of `FAST` on one training set, to be applied to many test sets."""
        plain = self.rule == "correlation" and not self.normalize
        origin = np.zeros(train.shape[1]) if plain else train.mean(axis=0)
        seen = train - origin
        if self.normalize:
            whiten = whitener(train, None, self.normalize)
            seen, scale = whiten(seen), whitener(train, None, "feature")(np.ones(len(origin)))
        if self.rule == "correlation":
            seen -= seen.mean(axis=1, keepdims=True)
        penalty = self._penalty(seen) if self.rule == "ridge" else 0
        even_ridge = cache(lambda: _ridge(seen, penalty, np.ones(len(seen))))

        def rule(one_hot: Floats, shares: Floats | None) -> tuple[Floats, Floats]:
            weighed = _weighed(one_hot, shares)
            counts = weighed.sum(axis=0)
            offset: Floats
            if self.rule == "correlation":
                weights, offset = weighed.T @ seen, np.zeros(len(counts))
                weights /= np.maximum(np.linalg.norm(weights, axis=1, keepdims=True), 1e-150)
            elif self.rule == "nearest-mean":
                weights = weighed.T @ seen / np.maximum(counts, 1e-150)[:, None]
                offset = -(weights**2).sum(axis=1) / 2
            elif shares is None:
                weights, offset = even_ridge()(one_hot)
            else:  # Labellings that differ in their weights share no work.
                weights, offset = np.empty((len(counts), len(origin))), np.empty(len(counts))
                for number, share in enumerate(shares.T):
                    own = slice(number, None, shares.shape[1])
                    weights[own], offset[own] = _ridge(seen, penalty, share)(one_hot[:, own])
            if self.normalize:  # Whitening scales, then maps symmetrically. This is its transpose.
                weights = whiten(weights / np.where(scale, scale, 1)) * scale
            return weights, np.where(counts > 0, offset - weights @ origin, -np.inf)

        return rule

    def _penalty(self, train: Floats) -> float:
        """Normalised features have a scale of their own."""
        return self.alpha * (1 if self.normalize else _variance(train))

    def _transform(self, train: Floats) -> Callable[[Floats], Floats]:
        """The affine map from patterns to what the classifier sees."""
        if self.normalize:
            mean, whiten = train.mean(axis=0), whitener(train, None, self.normalize)

        def transform(patterns: Floats) -> Floats:
            patterns = whiten(patterns - mean) if self.normalize else patterns
            centre = self.rule == "correlation"
            return patterns - patterns.mean(axis=1, keepdims=True) if centre else patterns

        return transform

    def _evidence(self, inner: Floats, squared: Floats, counts: Floats) -> Floats:
        """In place, from products with each class's sum of patterns, and its squared length."""
        absent = np.where(counts > 0, 0, -np.inf)
        if self.rule == "correlation":
            inner /= np.sqrt(np.maximum(squared, 1e-300))
            return np.add(inner, absent, out=inner)
        counts = np.maximum(counts, 1)
        inner *= 2 / counts
        return np.add(inner, absent - squared / counts**2, out=inner)

    def _means_from_gram(self, values: Floats, folds: Sequence[Fold]) -> Model:
        """Folds that hold out one partition share a product, and take their own context off it."""
        pools = []
        keys = range(len(folds)) if self.normalize else [fold.partition for fold in folds]
        for _, group in groupby(range(len(folds)), keys.__getitem__):
            numbers = list(group)
            pool = np.unique(np.concatenate([folds[f].train for f in numbers]))
            seen = self._transform(values[pool])(values)
            gram, steps = seen @ seen[pool].T, []
            for f in numbers:
                test, unused = folds[f].test, ~np.isin(pool, folds[f].train)
                across = gram[:, unused]
                steps.append((f, test, pool[unused], across[test], across[pool[unused]]))
            pools.append((pool, gram, steps))

        def model(labellings: Labellings) -> Floats:
            y = labellings.one_hot
            evidence = np.zeros_like(y)
            for pool, gram, steps in pools:
                pooled = y.take(pool, axis=0)
                inner = gram @ pooled
                squared = np.einsum("nq,nq->q", pooled, inner.take(pool, axis=0))
                for f, test, unused, with_test, with_unused in steps:
                    with_class, length = inner[test], squared
                    if len(unused):
                        out = y[unused]
                        with_class -= with_test @ out
                        excess = 2 * inner[unused] - with_unused @ out
                        length = squared - np.einsum("nq,nq->q", out, excess)
                    evidence[test] = self._evidence(with_class, length, labellings.counts[f])
            return evidence

        return model

    def _ridge_from_gram(self, values: Floats, folds: Sequence[Fold]) -> Model:
        hat, gram = np.zeros((len(values), len(values))), values @ values.T
        penalties = [self._penalty(values[fold.train]) for fold in folds]
        if not self.normalize and (at_once := _ridge_at_once(gram, penalties, folds)) is not None:
            return lambda labellings: at_once @ labellings.one_hot
        for fold, penalty in zip(folds, penalties, strict=True):
            if self.normalize:
                seen = self._transform(values[fold.train])(values)
                gram = seen @ seen.T
            inner = gram[:, fold.train] - gram[:, fold.train].mean(axis=1, keepdims=True)
            inner -= inner[fold.train].mean(axis=0)
            weights = _solve(inner[fold.train], penalty, inner[fold.test])
            weights += 1 / len(fold.train) - weights.mean(axis=1, keepdims=True)
            hat[np.ix_(fold.test, fold.train)] = weights
        return lambda labellings: hat @ labellings.one_hot

    def _from_features(self, values: Floats, folds: Sequence[Fold]) -> Model:
        """For far more observations than features. A training set is a union of test sets."""
        tests = [fold.test for fold in folds]
        tests.append(np.setdiff1d(np.arange(len(values)), np.concatenate(tests)))
        parts = [values[test] for test in tests]
        trains = _membership([fold.train for fold in folds], len(values))
        uses = np.column_stack([trains[:, test].any(axis=1) for test in tests]).astype(float)
        steps = []
        for fold, part in zip(folds, parts, strict=False):
            transform = self._transform(values[fold.train])
            seen, centre = transform(part), np.zeros(values.shape[1])
            if self.rule == "ridge":
                train = transform(values[fold.train])
                centre = train.mean(axis=0)
                scatter = (train - centre).T @ (train - centre)
                seen = _solve(scatter, self._penalty(train), seen - centre)
            steps.append((fold, transform, seen, centre))

        def model(labellings: Labellings) -> Floats:
            y = labellings.one_hot
            evidence = np.zeros_like(y)
            sums = np.array([y[test].T @ part for test, part in zip(tests, parts, strict=True)])
            sums = np.tensordot(uses, sums, axes=1)
            for step, total, counts in zip(steps, sums, labellings.counts, strict=True):
                fold, transform, seen, centre = step
                means = transform(total / np.maximum(counts, 1)[:, None]) - centre
                total = means * counts[:, None]
                if self.rule == "ridge":
                    evidence[fold.test] = seen @ total.T + counts / len(fold.train)
                else:
                    squared = np.einsum("qf,qf->q", total, total)
                    evidence[fold.test] = self._evidence(seen @ total.T, squared, counts)
            return evidence

        return model

    def _slow(self, values: Floats, labellings: Labellings) -> Floats:
        classes, predicted = labellings.classes, np.zeros_like(labellings.classes)
        for train, test, _ in labellings.folds:
            predicted[test] = self.predictions(values[train], classes[train], values[test])
        return Labellings(predicted, labellings.n_classes).one_hot


def correctness(evidence: Floats, truth: Ints, tie: float = 0) -> Floats:
    """1 where the true class has the most of the (n_classes, ...) evidence.

    Classes that tie, or come within the share `tie` of the most, share the 1.
    """
    best = evidence.max(axis=0)
    wins = evidence >= (best - tie * np.abs(best) if tie else best)
    hit = reduce(np.logical_or, (won & (truth == number) for number, won in enumerate(wins)))
    return hit / wins.sum(axis=0, dtype=np.int16)


def _membership(sets: Sequence[Ints], size: int) -> Floats:
    matrix = np.zeros((len(sets), size))
    for row, members in zip(matrix, sets, strict=True):
        row[members] = 1
    return matrix


def _weighed(one_hot: Floats, shares: Floats | None) -> Floats:
    if shares is None:
        return one_hot
    weighed = one_hot.reshape(len(shares), -1, shares.shape[1]) * shares[:, None]
    return weighed.reshape(one_hot.shape)


def _variance(train: Floats) -> float:
    """The mean over the features that vary, or 1 if none does."""
    squares = (train - train[0]).var(axis=0) * len(train)
    return float(squares[squares > 0].mean()) / (len(train) - 1) if squares.any() else 1.0


def _ridge(
    seen: Floats, penalty: float, shares: Floats
) -> Callable[[Floats], tuple[Floats, Floats]]:
    """From one-hot labels to the coefficients and offsets of weighted ridge regression."""
    shares = shares * (np.count_nonzero(shares) / max(shares.sum(), 1e-300))
    parts, root = shares / max(shares.sum(), 1e-300), np.sqrt(shares)[:, None]
    mean = parts @ seen
    rows: Floats = root * (seen - mean)
    factor = None
    if len(rows) < len(mean):
        rows = _solve(rows @ rows.T, penalty, rows.T).T
    else:
        scatter = rows.T @ rows + penalty * np.eye(len(mean))
        factor = cho_factor(scatter, overwrite_a=True, check_finite=False)

    def fit(one_hot: Floats) -> tuple[Floats, Floats]:
        weights = (root * one_hot).T @ rows
        weights = cho_solve(factor, weights.T, check_finite=False).T if factor else weights
        return weights, parts @ one_hot - weights @ mean

    return fit


def _ridge_at_once(gram: Floats, penalties: list[float], folds: Sequence[Fold]) -> Floats | None:
    """The weights of all folds from the eigenvectors of the Gram matrix of centred patterns.

    With H the inverse of the penalised matrix, less the intercept's part, the errors on a held-out
    set T are inverse(H[T, T]) @ H[T] @ labels. None unless there are many folds that each train on
    all they do not test, or if the inverse would cost too many digits.
    """
    n, size = len(gram), gram.trace()
    if len(folds) < _MANY_FOLDS or any(len(fold.train) + len(fold.test) < n for fold in folds):
        return None
    if not size / _MOST_CONDITION < min(penalties) <= max(penalties) < size * _MOST_CONDITION:
        return None
    strengths, axes = np.linalg.eigh(gram)
    hat = np.zeros((n, n))
    for (train, test, _), penalty in zip(folds, penalties, strict=True):
        inverse = axes[test] / (strengths + penalty) @ axes.T - 1 / (n * penalty)
        hat[np.ix_(test, train)] = -np.linalg.solve(inverse[:, test], inverse[:, train])
    return hat


def _solve(gram: Floats, alpha: float, rows: Floats) -> Floats:
    """rows @ inverse(gram + alpha I). The penalty is kept above the matrix's rounding error."""
    penalty = max(alpha, 1e-12 * np.trace(gram))
    return np.linalg.solve(gram + penalty * np.eye(len(gram)), rows.T).T
