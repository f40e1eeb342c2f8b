"""A ratio of two noisy means over subjects: Fieller's interval, and tests between sides.

Sides are subsets of trials, regions or groups. Subjects' own ratios are too unstable to test. With
numerators n, denominators d, a side's mean denominator D and any anchor r, the contributions
r + (n - r d) / D average to the side's ratio, and they go into the usual test. The anchor is the
ratio that the sides would have in common under the hypothesis. That makes it a score test, like
Fieller's for one ratio. Anchoring each side at its own ratio, as the delta method does, rejects too
often when one side's signal is weak.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeAlias

import numpy as np
from scipy.special import fdtri, stdtrit

from neuroabstract.core.arrays import Bools, Floats, mean_of_scores
from neuroabstract.inference.correction import ALPHA
from neuroabstract.inference.lengths import LEAST_SUBJECTS
from neuroabstract.inference.second_level import SecondLevel

_LEAST_Z = 3
"""The denominator must be this many standard errors of noise above zero."""

_LEAST_RADIUS = 4.5
"""One subject's numerator and denominator must together be this many from zero."""

Question: TypeAlias = Callable[[SecondLevel, Floats], dict[str, Floats]]
"""Tests (n_sides, n_subjects, n_regions) scores, with NaN where a subject is not on a side."""

_REWEIGHTINGS = 3
_HALVINGS = 24


def halves(moments: Floats) -> Floats:
    """(2, ...): the first two rows of (6, ...) moments, or NaN for all zeros."""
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
    low, high = low + 0 * value, high + 0 * value
    unknown = (n_free == 0) & ~enough  # Published distances do not tell their noise.
    return np.where(unknown, top / np.where(bottom > 0, bottom, np.nan), value), low, high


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
    strong = bottom > np.sqrt(least * abs(bottom_noise))
    return strong | (far & possible & (bottom > -np.abs(top)))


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


class Ratios:
    """The sides' ratios, from numerators and denominators of shape (n_sides, n_subjects, ...).

    Attributes
    ----------
    values : (n_sides, ...)
        NaN where a side's denominator is not reliably above zero. Nothing is tested there.
    """

    def __init__(self, top: Floats, bottom: Floats) -> None:
        bottom = np.where(np.isnan(top), np.nan, bottom)
        n = (~np.isnan(bottom)).sum(axis=1)
        df = np.where(n > 1, n - 1, np.nan)
        mean = mean_of_scores(bottom, 1)
        error = np.sqrt(mean_of_scores((bottom - mean[:, None]) ** 2, 1) / df)
        scale = np.where(mean > stdtrit(df, 1 - ALPHA / 2) * error, mean, np.nan)[:, None]
        self._top, self._bottom = top / scale, bottom / scale
        self.values = mean_of_scores(self._top, 1)
        up, down = self._top - self.values[:, None], self._bottom - 1
        self._errors = [mean_of_scores(x, 1) / df for x in (up * up, up * down, down * down)]

    @property
    def contributions(self) -> Floats:
        """The subjects' scores, to be shown: with each side anchored at its own ratio."""
        return self._top - self.values[:, None] * (self._bottom - 1)

    def _supposing(self, difference: Floats | float = 0) -> Floats:
        """The subjects' scores, if the first side's ratio is greater by `difference`.

        That much is taken off the first side's, so that a test of no difference tests it.
        """
        shift = np.zeros_like(self.values)
        shift[0] = difference
        top, joint, bottom = self._errors
        anchors = self.values
        for _ in range(_REWEIGHTINGS):
            weights = 1 / np.maximum(top - 2 * anchors * joint + anchors**2 * bottom, 1e-20)
            common = (weights * (self.values - shift)).sum(axis=0) / weights.sum(axis=0)
            anchors = common + shift
        return common + self._top - anchors[:, None] * self._bottom

    def ask(self, question: Question, tests: SecondLevel) -> dict[str, Floats]:
        """Test that the ratios are equal."""
        return question(tests, self._supposing())

    def test(self, question: Question, tests: SecondLevel) -> dict[str, Floats]:
        """The same, where a difference's interval holds all that would not be rejected."""
        found = self.ask(question, tests)
        if "difference" in found:
            estimate = found["difference"] + 0 * found["p"]
            for end, sign in (("low", -1), ("high", 1)):
                found[f"difference_{end}"] = self._bound(question, estimate, sign)
        return found

    def _bound(self, question: Question, estimate: Floats, sign: int) -> Floats:
        """Bisect on an angle, whose tangent reaches any distance from the estimate."""
        angle, step = np.full_like(estimate, np.pi / 4), np.pi / 4
        for _ in range(_HALVINGS):
            scores = self._supposing(estimate + sign * np.tan(angle))
            p, step = question(SecondLevel(0, 0), scores)["p"], step / 2
            angle += np.where(p > ALPHA, step, -step)
        bounded = angle < np.pi / 2 - 2 * step
        return np.where(bounded, estimate + sign * np.tan(angle), np.nan)
