"""Shape apart from strength: what every comparison of sides or subjects shares."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TypeAlias

import numpy as np

from neuroabstract.analysis.record import in_places
from neuroabstract.core.arrays import Bools, Floats
from neuroabstract.core.axes import Axis
from neuroabstract.core.errors import named
from neuroabstract.core.measure import Description
from neuroabstract.inference.correction import ALPHA
from neuroabstract.inference.lengths import denominators, gain_ratio, mean_and_error
from neuroabstract.inference.ratio import Question, Ratios
from neuroabstract.inference.second_level import SecondLevel

_Columns: TypeAlias = Mapping[str, Floats]
_Entry: TypeAlias = dict[str, object]

SHAPE, STRENGTH, NUMERATOR = "ps_cv", "signal", "parallel_signal"
GAIN = "gain_ratio"

_CROSSED = (
    "A cosine without the bias of noise came from inner products between independent observations "
    "(after Walther et al. 2016): the mean product of coding vectors in different contexts, over "
    "the mean product of their lengths"
)

WORDS = {
    SHAPE: (
        "Cross-validated parallelism score",
        f"{_CROSSED}, with a 95% interval for the ratio (Fieller 1954).",
    ),
    STRENGTH: (
        "Signal",
        "Signal strength was the squared length of the coding vectors per feature, from inner "
        "products between independent observations, summed over pairs of levels.",
    ),
}
"""The label and the methods sentence of each."""

COMPARED = {SHAPE: f"{_CROSSED}.", STRENGTH: WORDS[STRENGTH][1]}
"""Their sentences in a comparison, which has an interval of its own."""

SHAPE_TEST = (
    "The cross-validated score is a ratio of means over subjects, so a subject's score was their "
    "linear contribution to it, taken at the ratio that the null hypothesis implies. No test was "
    "made where a denominator was not above zero by a two-sided t-test."
)

LEAST_Z = 3
"""What a ratio divides by must be this many standard errors of noise above zero."""

TOO_WEAK = "the signal is not reliably above zero"


@dataclass(frozen=True, eq=False)
class Signals:
    """What strength and shape are made of, for one target. NaN where a subject is not on a side.

    Attributes
    ----------
    parallel, signal : (n_sides, n_subjects, n_sites)
    lengths : (n_sides, n_subjects, n_contexts, n_sites)
        Squared.
    score : (n_subjects,)
        A measure of the subjects, if shape is to be related to one.
    """

    parallel: Floats
    signal: Floats
    lengths: Floats
    score: Floats | None = None

    @cached_property
    def ratios(self) -> Ratios:
        """Each side's `ps_cv`, with the weights of its own contexts."""
        return Ratios(self.parallel, np.array([denominators(x, self.score) for x in self.lengths]))

    @property
    def gains(self) -> Floats:
        """(n_sides, n_sites): each side's `gain_ratio`."""
        return np.array([gain_ratio(*mean_and_error(own)) for own in self.lengths])


@dataclass(frozen=True)
class Comparison:
    """A test of one quantity and, beside a plain measure, those of strength and shape.

    Attributes
    ----------
    quantity
        `ps_cv`, `signal`, or else the measure's own scores are compared.
    statistic
        The column that holds the effect.
    question, ratio_question
        The second is for contributions to ratios, whose variance goes with the signal.
    """

    measure: Description
    quantity: str
    statistic: str
    question: Question
    ratio_question: Question

    def test(self, tests: SecondLevel, scores: Floats, signals: Signals) -> dict[str, Floats]:
        """One target's columns, from (n_sides, n_subjects, n_sites) scores."""
        if self.quantity == SHAPE:
            found = signals.ratios.test(self.ratio_question, tests)
        else:
            found = self.question(tests, scores)
        uncorrected, beside = SecondLevel(0, 0), {}
        if self.quantity != STRENGTH:
            beside[STRENGTH] = self.question(uncorrected, signals.signal)
        if self.quantity not in WORDS and self.measure.about_abstraction:
            beside[SHAPE] = signals.ratios.ask(self.ratio_question, uncorrected)
        for name, columns in beside.items():
            found |= {f"{name}_{key}": columns[key] for key in (self.statistic, "p")}
        return found

    def cautions(self, test: _Columns, sites: Axis, targets: Axis) -> list[str]:
        """Given the (n_targets, n_sites) columns: where shape had no test, or may not differ."""
        places = partial(in_places, sites=sites, targets=targets)
        if self.quantity == SHAPE and (weak := self._too_weak(test, self.statistic)).any():
            return [
                f"The signal is too weak to say whether ps_cv differs {places(weak)}: on a side "
                "it is not reliably above zero. More subjects or larger regions would help."
            ]
        if self.quantity in WORDS:
            return []
        p = test.get("p_fdr", np.where(np.isnan(test["p_fwe"]), test["p"], test["p_fwe"]))
        significant, unknown = p <= ALPHA, np.isnan(test[f"{STRENGTH}_p"])
        louder = self._agrees(test, STRENGTH)
        has_test = f"{SHAPE}_p" in test
        confirmed = self._agrees(test, SHAPE) if has_test else np.zeros_like(louder)
        has_shape = len(targets) > 1
        fix = f" To compare the shape alone, use {named('measure', SHAPE)}." if has_shape else ""
        reasons = {
            f"`signal` goes with it (see signal_p).{fix}": louder & ~confirmed,
            f"`signal` goes with it, but so does ps_cv, so only in part.{fix}": louder & confirmed,
            "ps_cv, which neither strength nor noise moves, does not confirm it (see ps_cv_p).": (
                has_test & ~confirmed & ~louder & ~unknown
            ),
            "the result has no `signal` to check it by. That of ps has one, if conditions are "
            "repeated.": unknown,
        }
        return [
            f"Signal strength could explain the result {places(significant & which)}: {reason}"
            for reason, which in reasons.items()
            if (significant & which).any()
        ]

    def not_computed(self, test: _Columns, sites: Axis, targets: Axis) -> list[_Entry]:
        """Given the (n_targets, n_sites) columns: why some are n/a, for the record."""
        if self.quantity == STRENGTH:
            return []
        if np.isnan(test[f"{STRENGTH}_p"]).all():
            return [{"column": f"{STRENGTH}_p", "reason": "a side has no subjects' signal"}]
        column = self.statistic if self.quantity == SHAPE else f"{SHAPE}_{self.statistic}"
        weak = self._too_weak(test, column) if column in test else np.zeros((len(targets), 1), bool)
        entries = lacking(column, weak, sites, targets, TOO_WEAK)
        for end in ("difference_low", "difference_high"):
            if self.quantity == SHAPE and end in test:
                unbounded = np.isnan(test[end]) & ~np.isnan(test["p"])
                entries += lacking(end, unbounded, sites, targets, "the interval has no such end")
        return entries

    def sentences(self, test: _Columns) -> list[str]:
        """What the methods add to the test's own sentence."""
        if self.quantity in WORDS:
            return [SHAPE_TEST] if self.quantity == SHAPE else []
        if np.isnan(test[f"{STRENGTH}_p"]).all():
            return []
        lines = [f"{COMPARED[STRENGTH]} It was put to the same test, without correction."]
        if not np.isnan(test.get(f"{SHAPE}_p", np.nan)).all():
            lines.append("The cross-validated parallelism score was compared beside it.")
        return lines

    def _too_weak(self, test: _Columns, column: str) -> Bools:
        return np.isnan(test[column]) & ~np.isnan(test[f"{STRENGTH}_{self.statistic}"])

    def _agrees(self, test: _Columns, name: str) -> Bools:
        """A measure with a chance level rises with the signal. Others may go either way."""
        same_way = np.sign(test[f"{name}_{self.statistic}"]) == np.sign(test[self.statistic])
        return (test[f"{name}_p"] <= ALPHA) & (same_way | (self.measure.chance is None))


def lacking(column: str, which: Bools, sites: Axis, targets: Axis, why: str) -> list[_Entry]:
    """Entries of a record's `not_computed`, for the marked (n_targets, n_sites)."""
    names = np.array(sites.names)
    return [
        {"column": column, "factor": target, "regions": names[row].tolist(), "reason": why}
        for target, row in zip(targets.names, which, strict=True)
        if row.any()
    ]
