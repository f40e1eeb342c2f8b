"""The built-in classifiers, put together from scikit-learn's parts."""

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone


class Scaled(ClassifierMixin, BaseEstimator):
    """An estimator that sees centred patterns whose mean variance in training is 1."""

    def __init__(self, estimator):
        self.estimator = estimator

    def fit(self, x, y, sample_weight=None):
        self.mean_, self.unit_ = x.mean(axis=0), np.sqrt(x.var(axis=0, ddof=1).mean())
        seen, self.classes_ = (x - self.mean_) / self.unit_, np.unique(y)
        self.fitted_ = clone(self.estimator).fit(seen, y, sample_weight=sample_weight)
        return self

    def predict(self, x):
        return self.fitted_.predict((x - self.mean_) / self.unit_)


class NearestMean(ClassifierMixin, BaseEstimator):
    """`NearestCentroid` takes no weights."""

    def fit(self, x, y, sample_weight):
        self.means_ = np.array([np.average(x[y == c], 0, sample_weight[y == c]) for c in set(y)])
        return self

    def predict(self, x):
        return np.linalg.norm(x[:, None] - self.means_, axis=2).argmin(axis=1)
