"""A ratio of two noisy means over subjects, with Fieller's interval."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from scipy.special import fdtri, stdtrit

from neuroabstract.core.arrays import Bools, Floats, mean_of_scores
from neuroabstract.inference.correction import ALPHA

LEAST_SUBJECTS = 5
"""With fewer, the interval reflects measurement noise alone and not differences between people."""

_LEAST_Z = 3
"""The denominator must be this many standard errors of noise above zero."""

_LEAST_RADIUS = 4.5
"""One subject's numerator and denominator must together be this many from zero."""


def halves(moments: Floats) -> Floats:
    """(2, ...): the numerator and denominator of (6, ...) moments, or NaN for all zeros."""
    return np.where(_exist(moments), moments[:2], np.nan)


def ratio(moments: Floats) -> tuple[Floats, Floats, Floats]:
    """Divide the mean numerator by the mean denominator, with the bounds of a 95% interval.

    All three are NaN where the signal is too weak.

    Parameters
    ----------
    moments : (n_subjects, 6, ...)
        The numerator and denominator, the variances and covariance of their noise, and its
        degrees of freedom. All are zero where a subject has none.
    """
    usable = _exist(moments.swapaxes(0, 1)) & ~np.isnan(moments[:, 0])
    moments, n = np.where(usable[:, None], moments, np.nan), np.maximum(usable.sum(axis=0), 1)
    top, bottom, *noise, n_free = mean_of_scores(moments)
    up, down = moments[:, 0] - top, moments[:, 1] - bottom
    spread = np.nansum([up * up, down * down, up * down], axis=1) / np.maximum(n - 1, 1)
    enough = n >= LEAST_SUBJECTS
    critical = _of_each(stdtrit, np.where(enough, n - 1, n * n_free), 1 - ALPHA / 2)
    low, high = _fieller(top, bottom, critical**2 * np.where(enough, spread, noise) / n)
    bar = _LEAST_Z * np.sqrt(np.abs(noise[1]) / n)
    clear = (bottom > bar) & np.isfinite(low) & np.isfinite(high)
    given = np.where(n > 1, clear, _stands_out(top, bottom, noise, n_free))

    # Where only the numerator stands out, the true denominator is at least as large as that.
    floor = np.where(clear, bottom, np.maximum(bottom, np.minimum(np.abs(top), bar)))
    value = top / np.where(given & (floor > 0), floor, np.nan)
    low = np.where(clear, low, np.minimum(np.clip(low, -1, 1), value))
    high = np.where(clear, high, np.maximum(np.clip(high, -1, 1), value))
    return value, low + 0 * value, high + 0 * value


def _exist(moments: Floats) -> Bools:
    return moments[3] + np.abs(moments[1]) > 0


def _stands_out(top: Floats, bottom: Floats, noise: Sequence[Floats], n_free: Floats) -> Bools:
    """Whether the point (numerator, denominator) is far from zero, in units of its noise.

    A bar on the denominator alone would pass those that came out large by luck, and so bias their
    ratios toward 0. The distance from zero says nothing of the direction, which is the ratio.
    """
    top_noise, bottom_noise, joint = noise
    least = np.maximum(_LEAST_RADIUS**2, 2 * _of_each(partial(fdtri, 2), n_free, 0.99))
    squared = top**2 * bottom_noise - 2 * top * bottom * joint + bottom**2 * top_noise
    far = squared > least * np.maximum(top_noise * bottom_noise - joint**2, 0)
    possible = np.abs(top) - bottom < _LEAST_Z * np.sqrt(np.abs(top_noise + bottom_noise))
    return (far & possible & (bottom > -np.abs(top))) | (
        bottom > np.sqrt(least * abs(bottom_noise))
    )


def _fieller(top: Floats, bottom: Floats, errors: Floats) -> tuple[Floats, Floats]:
    """The ratios r for which top - r * bottom is within its error of 0.

    They lie between two roots or, if the denominator is in doubt, beyond the one with top's sign.
    """
    top_error, bottom_error, joint_error = errors
    leading, half = bottom**2 - bottom_error, top * bottom - joint_error
    with np.errstate(divide="ignore", invalid="ignore"):
        reach = np.sqrt(np.maximum(half**2 - leading * (top**2 - top_error), 0))
        low, high = (half - reach) / leading, (half + reach) / leading
    bounded = leading > 0
    return (
        np.where(bounded | ((top > 0) & (reach > 0)), low, -np.inf),
        np.where(bounded | ((top < 0) & (reach > 0)), high, np.inf),
    )


def _of_each(quantile: Callable[[Floats, float], Floats], df: Floats, level: float) -> Floats:
    """A quantile is slow to find, and few degrees of freedom are distinct."""
    distinct, places = np.unique(df, return_inverse=True)
    return quantile(distinct, level)[places].reshape(df.shape)
