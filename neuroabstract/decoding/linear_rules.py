"""Classifiers that are trained once and applied to many test sets, and coding directions."""

from itertools import combinations

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from neuroabstract.core.arrays import Floats, mean_of_scores
from neuroabstract.decoding.classifiers import Classifier
from neuroabstract.geometry.features import whitener


class LinearRule:
    """One of the fast classifiers on one training set, for any labelling of it."""

    def __init__(self, classifier: Classifier, train: Floats) -> None:
        self._rule, self._normalize = classifier.rule, classifier.normalize
        plain = self._rule == "correlation" and not self._normalize
        self._origin = np.zeros(train.shape[1]) if plain else train.mean(axis=0)
        seen = train - self._origin
        if self._normalize:
            self._whiten = whitener(train, None, self._normalize)
            self._scale = whitener(train, None, "feature")(np.ones(train.shape[1]))
            seen = self._whiten(seen)
        self._factor = None
        if self._rule == "correlation":
            seen = seen - seen.mean(axis=1, keepdims=True)
        elif self._rule == "ridge" and len(seen) < seen.shape[1]:
            seen = np.linalg.solve(seen @ seen.T + classifier.alpha * np.eye(len(seen)), seen)
        elif self._rule == "ridge":
            scatter = seen.T @ seen + classifier.alpha * np.eye(seen.shape[1])
            self._factor = cho_factor(scatter, overwrite_a=True, check_finite=False)
        self._seen = seen

    def weights(self, one_hot: Floats) -> tuple[Floats, Floats]:
        """For each column of (n_train, n), the weights and offset of that class's evidence."""
        counts, weights = one_hot.sum(axis=0), one_hot.T @ self._seen
        if self._factor:
            weights = cho_solve(self._factor, weights.T, check_finite=False).T
        offset = np.where(counts > 0, 0, -np.inf)
        if self._rule == "ridge":
            offset = offset + counts / len(one_hot)
        elif self._rule == "correlation":
            weights /= np.maximum(np.linalg.norm(weights, axis=1, keepdims=True), 1e-150)
        else:
            weights /= np.maximum(counts, 1)[:, None]
            offset = offset - (weights**2).sum(axis=1) / 2
        if self._normalize:
            # Whitening is a scaling and then a symmetric map. This is its transpose.
            weights = self._whiten(weights / np.where(self._scale, self._scale, 1)) * self._scale
        return weights, offset - weights @ self._origin


def coding_cosines(means: Floats) -> Floats:
    """The cosine between the coding vectors of any two slices, averaged over pairs of levels.

    Parameters
    ----------
    means : (n_slices, n_levels, n_contexts, n_features)
        With NaN for a missing cell. A coding vector is the mean over the contexts that have one.
    """
    cosines = []
    for a, b in combinations(range(means.shape[1]), 2):
        vectors = mean_of_scores(means[:, a] - means[:, b], axis=1)
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        vectors = vectors / np.where(lengths > 0, lengths, np.nan)
        cosines.append(vectors @ vectors.T)
    return mean_of_scores(np.array(cosines))
