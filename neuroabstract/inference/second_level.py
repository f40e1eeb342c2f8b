"""Tests on one score per subject and region. A subject with NaN is left out of that region.

`p` comes from the t or F distribution, and `p_fwe` from permutations.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol, TypeAlias

import numpy as np
from scipy.special import fdtrc, ndtri, stdtr, stdtrit

from neuroabstract.core.arrays import Floats, mean_of_scores
from neuroabstract.inference.correction import ALPHA, p_values
from neuroabstract.inference.linear import Fit, Model

LEAST_SUBJECTS = 3

_PIECE = 1 << 18

_NO_SPREAD = 1e6
"""A larger t only says that the scores do not vary, as when every subject is at ceiling."""

_Scale: TypeAlias = Callable[[Floats], Floats]


class Correct(Protocol):
    """A family-wise correction over regions."""

    def __call__(
        self, statistic: Floats, null: Iterable[Floats], /, *, two_sided: bool
    ) -> dict[str, Floats]:
        """Give `p_fwe` and any further columns.

        `statistic` (n_regions,) is t, or the square root of F, and NaN outside the family. `null`
        gives pieces of shape (n, n_regions), and the same ones on every pass.
        """


@dataclass(frozen=True)
class SecondLevel:
    """The settings that the tests share. Each takes scores of shape (n_subjects, n_regions).

    Without `correct`, family-wise error is controlled by the step-down maximum.
    """

    permutations: int
    seed: int
    correct: Correct | None = None

    def one_sample(self, scores: Floats, *, two_sided: bool) -> dict[str, Floats]:
        """Is the population's mean above 0, or other than 0? Signs are flipped."""
        values, n = np.nan_to_num(scores), (~np.isnan(scores)).sum(axis=0)
        length = np.sqrt(n * (values**2).sum(axis=0))
        values = values / np.where(length > 0, length, np.inf)
        n_all = 2 ** len(scores) - 1

        def signs(numbers: range, rng: np.random.Generator) -> Floats:
            if n_all > self.permutations:
                return rng.choice([-1.0, 1.0], (len(numbers), len(scores)))
            return 1.0 - 2 * ((1 + np.array(numbers)[:, None]) >> np.arange(len(scores)) & 1)

        observed = np.where(n >= LEAST_SUBJECTS, values.sum(axis=0), np.nan)
        null = self._null(lambda *draw: signs(*draw) @ values, len(n), two_sided, n_all)
        return self._of_t(observed, n - 1, null, as_t=partial(_t_of, df=n - 1))

    def paired(self, differences: Floats) -> dict[str, Floats]:
        """Is the population's mean difference other than 0? With its 95% interval."""
        found, n = self.one_sample(differences, two_sided=True), (~np.isnan(differences)).sum(0)
        mean = mean_of_scores(differences)
        df = np.where(n >= LEAST_SUBJECTS, n - 1, np.nan)
        error = np.sqrt(mean_of_scores((differences - mean) ** 2) / df)
        return _with_interval(mean, error, df) | found

    def groups(self, scores: Floats, first: Floats) -> dict[str, Floats]:
        """Do the subjects with 1 in `first` differ from those with 0? Welch's t, two-sided."""
        has, values, unit = _centred(scores)

        def welch(members: Floats) -> tuple[Floats, Floats, Floats]:
            with np.errstate(divide="ignore", invalid="ignore"):
                n = np.array([members @ has, (1 - members) @ has])
                n[n < 2] = np.nan
                mean = np.array([members @ values, (1 - members) @ values]) / n
                squares = np.array([members @ values**2, (1 - members) @ values**2]) / n
                error = np.maximum(squares - mean**2, 1e-24) / (n - 1)
            df = error.sum(axis=0) ** 2 / (error**2 / (n - 1)).sum(axis=0)
            spread = np.sqrt(error.sum(axis=0))
            return spread, (mean[0] - mean[1]) / spread, df

        error, t, df = welch(first)
        null = self._null(lambda *draw: welch(_permuted(first, *draw))[1], len(t))
        columns = _with_interval(t * error * unit, error * unit, df)
        return columns | self._of_t(t, df, null)

    def linear(self, scores: Floats, model: Model) -> dict[str, Floats]:
        """Do the model's tested columns explain the scores, beyond its covariates?

        Several columns give `f`. One gives a two-sided `t`, with its coefficient as `difference`
        and its partial correlation as `r`.
        """
        fit, subjects = Fit(model, scores), np.arange(len(scores))
        single, df = model.n_tested == 1, fit.df

        def draw(numbers: range, rng: np.random.Generator) -> Floats:
            found = fit.permuted(_permuted(subjects, numbers, rng))
            return found if single else np.sqrt(found)

        n_values = len(df) * (len(scores) if model.robust else model.design.shape[1])
        null = self._null(draw, 1 + (n_values + model.design.size) // 8, single)
        if not single:
            f = np.where(fit.statistic > _NO_SPREAD**2, np.nan, fit.statistic)
            p = fdtrc(model.n_tested, df, f)
            return {"f": f} | self._corrected(np.sqrt(fit.statistic), p, null)
        error = fit.coefficient / np.where(fit.statistic == 0, np.nan, fit.statistic)
        columns = _with_interval(fit.coefficient, error, df)
        columns |= (
            {"r": fit.correlation} if model.robust else _with_fishers_interval(fit.correlation, df)
        )
        return columns | self._of_t(fit.statistic, df, null)

    def _null(
        self,
        draw: Callable[[range, np.random.Generator], Floats],
        n_regions: int,
        two_sided: bool = True,
        n_all: int | None = None,
    ) -> "_Permuted":
        n = self.permutations if n_all is None else min(n_all, self.permutations)
        return _Permuted(draw, range(n), max(1, _PIECE // n_regions), self.seed, two_sided)

    def _of_t(
        self, statistic: Floats, df: Floats, null: "_Permuted", as_t: _Scale | None = None
    ) -> dict[str, Floats]:
        t = as_t(statistic) if as_t else statistic
        t = np.where(np.abs(t) > _NO_SPREAD, np.nan, t)
        p = 2 * stdtr(df, -np.abs(t)) if null.two_sided else stdtr(df, -t)
        return {"t": t} | self._corrected(statistic, p, null, as_t)

    def _corrected(
        self, statistic: Floats, p: Floats, null: "_Permuted", as_t: _Scale | None = None
    ) -> dict[str, Floats]:
        """`statistic` is on the scale of t, or it is a correlation that `as_t` brings there."""

        def bounded(values: Floats) -> Floats:  # So that one permutation cannot swamp the SD.
            values = values if as_t else np.tanh(values / 8)
            return np.abs(values) if null.two_sided else values

        no_spread = np.isnan(p) & ~np.isnan(statistic)
        if no_spread.any() or (null.numbers and not self.correct):
            sizes, ones = replace(null, scale=bounded), np.ones(len(p))
            permuted_p, p_fwe = p_values(bounded(statistic), sizes, ones, step_down=True)
            p = np.where(no_spread, permuted_p, p)
        if not null.numbers:
            return {"p": p, "p_fwe": p * np.nan}
        if not self.correct:
            return {"p": p, "p_fwe": np.maximum(p, p_fwe)}
        scale = as_t or np.asarray
        pieces = replace(null, scale=scale)
        return {"p": p} | self.correct(scale(statistic), pieces, two_sided=null.two_sided)


@dataclass(frozen=True)
class _Permuted:
    """Permuted statistics in pieces. They are made again for each pass, and never all held."""

    draw: Callable[[range, np.random.Generator], Floats]
    numbers: range
    step: int
    seed: int
    two_sided: bool
    scale: _Scale = np.asarray

    def __iter__(self) -> Iterator[Floats]:
        rng = np.random.default_rng(self.seed)
        for start in self.numbers[:: self.step]:
            yield self.scale(np.nan_to_num(self.draw(self.numbers[start : start + self.step], rng)))


def _t_of(correlation: Floats, df: Floats) -> Floats:
    return correlation * np.sqrt(np.maximum(df, 0) / np.maximum(1 - correlation**2, 1e-15))


def _with_interval(difference: Floats, error: Floats, df: Floats) -> dict[str, Floats]:
    reach = stdtrit(df, 1 - ALPHA / 2) * error
    return {
        "difference": difference,
        "difference_low": difference - reach,
        "difference_high": difference + reach,
    }


def _with_fishers_interval(r: Floats, df: Floats) -> dict[str, Floats]:
    reach = np.tanh(ndtri(1 - ALPHA / 2) / np.sqrt(np.where(df > 1, df - 1, np.nan)))
    return {"r": r, "r_low": (r - reach) / (1 - r * reach), "r_high": (r + reach) / (1 + r * reach)}


def _centred(scores: Floats) -> tuple[Floats, Floats, Floats]:
    """Who has a score, the deviations in units of the largest score, and that unit."""
    unit = np.abs(np.nan_to_num(scores)).max(axis=0)
    deviations = np.nan_to_num(scores - mean_of_scores(scores)) / np.where(unit > 0, unit, 1)
    return (~np.isnan(scores)).astype(float), deviations, unit


def _permuted(values: Any, numbers: range, rng: np.random.Generator) -> Any:
    return rng.permuted(np.tile(values, (len(numbers), 1)), axis=1)
