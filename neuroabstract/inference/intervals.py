"""95% intervals of accuracies, and of any smooth function of means."""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtri, stdtrit

from neuroabstract.core.arrays import Floats, mean_of_scores
from neuroabstract.inference.correction import ALPHA
from neuroabstract.inference.second_level import LEAST_SUBJECTS

_MOST_LEFT_OUT = 20


def accuracy_interval(mean: Floats, each: Floats, n_tested: Floats) -> tuple[Floats, Floats]:
    """Span both Wilson's interval and the t interval over the (n_subjects, ...) accuracies.

    Every observation also trains the classifiers that test the others, which can double the
    variance of a cross-validated accuracy. So only half of the (n_subjects,) `n_tested` count.
    """
    has = ~np.isnan(each)
    share = ndtri(1 - ALPHA / 2) ** 2 / np.maximum(np.tensordot(n_tested, has, 1) / 2, 1)
    centre = (mean + share / 2) / (1 + share)
    reach = np.sqrt(share * (mean * (1 - mean)).clip(0) + share**2 / 4) / (1 + share)
    df = np.where(has.sum(axis=0) >= LEAST_SUBJECTS, has.sum(axis=0) - 1, np.nan)
    half = _critical(df) * np.sqrt(mean_of_scores((each - mean) ** 2) / df)
    return np.fmin(centre - reach, mean - half).clip(0), np.fmax(centre + reach, mean + half).clip(
        None, 1
    )


def jackknife_reach(estimate: Callable[[Floats], Floats], each: Floats) -> Floats:
    """Half the width of the t interval, for a function of (n, n_values, n_sites) replicates.

    Each is left out in turn or, of many, each of some sets. NaN marks a site that one lacks.
    """
    n = min(len(each), _MOST_LEFT_OUT)
    group, has = np.arange(len(each)) % n, np.array(~np.isnan(each).all(axis=1))
    counts = np.array([has[group == out].any(axis=0) for out in range(n)])
    without = np.array([estimate(each[group != out]) for out in range(n)])
    without = np.where(counts[:, None], without, np.nan)
    df = np.where(counts.sum(axis=0) >= LEAST_SUBJECTS, counts.sum(axis=0) - 1, np.nan)
    return _critical(df) * np.sqrt(df * mean_of_scores((without - mean_of_scores(without)) ** 2))


def _critical(df: Floats) -> Floats:
    distinct, places = np.unique(df, return_inverse=True)
    return stdtrit(distinct, 1 - ALPHA / 2)[places].reshape(df.shape)
