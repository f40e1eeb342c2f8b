"""Whether a ratio of means differs between sides: subsets of trials, regions or groups.

Subjects' own ratios are too unstable to test. With numerators n, denominators d, a side's mean
denominator D and any anchor r, the contributions r + (n - r d) / D average to the side's ratio, and
they go into the usual test. The anchor is the ratio that the sides would have in common under the
hypothesis. That makes it a score test, like Fieller's for one ratio. Anchoring each side at its own
ratio, as the delta method does, rejects too often when one side's signal is weak.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy.special import stdtrit

from neuroabstract.core.arrays import Floats, mean_of_scores
from neuroabstract.inference.correction import ALPHA
from neuroabstract.inference.second_level import SecondLevel

Question: TypeAlias = Callable[[SecondLevel, Floats], dict[str, Floats]]
"""Tests (n_sides, n_subjects, n_regions) scores, with NaN where a subject is not on a side."""

_REWEIGHTINGS = 3
_HALVINGS = 24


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
