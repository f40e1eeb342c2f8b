"""The denominator of `ps_cv`, as a sum that is linear in each subject's products.

With L_i the squared length of the coding vector in context i, it is the mean of √(L_i L_j) over
pairs of contexts. That equals Σ w_i L_i, where w is its gradient. Taken at the group's lengths,
those weights give each subject a denominator, and these average to the group's.
"""

import numpy as np

from neuroabstract.core.arrays import Floats, mean_of_scores

LEAST_SUBJECTS = 5
"""With fewer, errors reflect measurement noise alone and not differences between people."""

_CLEAR = 2
"""A squared length of this many standard errors is taken as it is."""

_STANDS_OUT = 4.5
_REACH = 0.3
"""How far apart in rank, as a share of the subjects, two still count as near."""

_PIECE = 1 << 20


def weights(expected: Floats, errors: Floats) -> Floats:
    """The gradient, from (..., n_contexts, n_sites) squared lengths with NaN for those lacking.

    A length that noise could have made has no usable root, so a floor stands in for it. Where all
    contexts are weak, the floor is high: they weigh alike, and their noise averages out. Beside
    clear contexts it is low, or a code that has faded in one context would seem to have turned.
    """
    n = (~np.isnan(expected)).sum(axis=-2, keepdims=True)
    others = (np.nansum(expected, axis=-2, keepdims=True) - expected) / np.maximum(n - 1, 1)
    floor = np.clip(5 * errors - others, errors / 2, 2 * errors)
    at = np.maximum(floor, np.minimum(expected, 2 * expected - _CLEAR * errors))
    roots = np.sqrt(np.where(at > 1e-12 * np.fmax.reduce(at, axis=-2, keepdims=True), at, 0))
    rest = (roots.sum(axis=-2, keepdims=True) - roots) / np.maximum(n * (n - 1), 1)
    return np.where(n > 1, rest / np.where(roots > 0, roots, np.inf), 1)


def denominators(lengths: Floats, score: Floats | None = None) -> Floats:
    """(n_subjects, n_sites), from squared lengths of shape (n_subjects, n_contexts, n_sites).

    The gain of a context may go with a `score` of the subjects. Each one's weights then come from
    the lengths of those with a similar score.
    """
    found = np.empty((len(lengths), n_sites := lengths.shape[2]))
    for start in range(0, n_sites, step := max(1, _PIECE // lengths[..., 0].size)):
        own = lengths[..., start : start + step]
        expected, errors = mean_and_error(own) if score is None else _fitted(own, score)
        found[:, start : start + step] = np.nansum(weights(expected + 0 * own, errors) * own, 1)
    return np.where(np.isnan(lengths).all(axis=1), np.nan, found)


def weighted(moments: Floats, lengths: Floats, noise: Floats) -> tuple[Floats, Floats]:
    """Give (n_subjects, 6, n_sites) moments this denominator. Also returns the `gain_ratio`.

    Parameters
    ----------
    noise : (n_subjects, n_contexts, 2, n_sites)
        The standard error of each of the `lengths`, and its covariance with the numerator in units
        of that error. Contexts share no cell, so their lengths are independent.
    """
    error, joint = np.moveaxis(noise.astype(float) + 0 * lengths[:, :, None], 2, 0)
    mean, spread = mean_and_error(lengths)
    n = (~np.isnan(lengths)).sum(axis=0)
    of_mean = np.sqrt(mean_of_scores(error**2) / np.maximum(n, 1))
    w = weights(mean + 0 * lengths, np.where(n >= LEAST_SUBJECTS, spread, of_mean))
    found = moments.copy()
    for row, terms in {1: w * lengths, 3: (w * error) ** 2, 4: w * error * joint}.items():
        found[:, row] = np.nansum(terms, axis=1)
    return found, gain_ratio(mean, of_mean)


def gain_ratio(mean: Floats, errors: Floats) -> Floats:
    """The shortest context's length over the longest's, from their (n_contexts, n_sites) squares.

    Noise alone would make it 0, so it needs all to be clear, or one to stand out.
    """
    several = (~np.isnan(mean)).sum(axis=0) > 1
    known = ~(mean <= _CLEAR * errors).any(axis=0) | (mean > _STANDS_OUT * errors).any(axis=0)
    longest = np.where(several & known, np.fmax.reduce(mean), np.nan)
    return np.sqrt(np.maximum(np.fmin.reduce(mean), 0) / longest)


def mean_and_error(values: Floats) -> tuple[Floats, Floats]:
    """Of the subjects on the first axis who have a value. The error of a single one is 0."""
    mean, n = mean_of_scores(values), (~np.isnan(values)).sum(axis=0)
    return mean, np.sqrt(mean_of_scores((values - mean) ** 2) / np.maximum(n - 1, 1))


def _fitted(values: Floats, score: Floats) -> tuple[Floats, Floats]:
    """Each subject's value on a line through those of nearby rank, and its standard error."""
    has, mean, rank = ~np.isnan(values), mean_of_scores(values), (score[:, None] > score).mean(1)
    near = np.exp(-(((rank - rank[:, None]) / _REACH) ** 2))
    apart = (score - score[:, None]) / score.std()
    hat = np.linalg.pinv(np.stack([near, near * apart], axis=2))[:, 0] * near
    fitted = mean + np.tensordot(hat, np.where(has, values - mean, 0), 1)
    left = np.maximum(1 - hat.diagonal(), 1e-6)[:, None, None]
    return fitted, np.sqrt(np.tensordot(hat**2, np.where(has, values - fitted, 0) ** 2 / left, 1))
