"""Tests on one score per subject and region. A subject with NaN is left out of that region.

`p` comes from the t or F distribution, and `p_fwe` from permutations or random signs.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

import numpy as np
from scipy.special import fdtrc, ndtri, stdtr, stdtrit

from neuroabstract.core.arrays import Floats, Ints, mean_of_scores
from neuroabstract.inference.correction import ALPHA, Correction, p_values
from neuroabstract.inference.linear import Fit, Model

LEAST_SUBJECTS = 3

_PIECE = 1 << 18

_NO_SPREAD = 1e6
"""A larger t only says that the scores do not vary, as when every subject is at ceiling."""

_Scale: TypeAlias = Callable[[Floats], Floats] | None
_Null: TypeAlias = Callable[[], Iterator[Floats]]
"""Gives the statistics of the permutations, in the same (n, n_regions) pieces at each call."""


@dataclass(frozen=True)
class SecondLevel:
    """The settings that the tests share. Each takes scores of shape (n_subjects, n_regions).

    Without `correct`, family-wise error is controlled by the step-down maximum.
    """

    permutations: int
    seed: int
    correct: Correction | None = None

    def one_sample(self, scores: Floats, *, two_sided: bool) -> dict[str, Floats]:
        """Is the population's mean above 0, or other than 0? Signs are flipped."""
        values, n = np.nan_to_num(scores), (~np.isnan(scores)).sum(axis=0)
        length = np.sqrt(n * (values**2).sum(axis=0))
        values = values / np.where(length > 0, length, np.inf)
        r, as_t = np.where(n >= LEAST_SUBJECTS, values.sum(axis=0), np.nan), partial(_t_of, n - 1)
        found = _t_test(as_t(r), n - 1, two_sided=two_sided)
        null = partial(self._signed, lambda signs: signs @ values, (len(values), len(r)))
        return found | self._corrected(r, found["p"], null, two_sided, as_t)

    def paired(self, differences: Floats) -> dict[str, Floats]:
        """Is the population's mean difference other than 0? With its 95% interval."""
        found, n = self.one_sample(differences, two_sided=True), (~np.isnan(differences)).sum(0)
        mean = mean_of_scores(differences)
        df = np.where(n >= LEAST_SUBJECTS, n - 1, np.nan)
        error = np.sqrt(mean_of_scores((differences - mean) ** 2) / df)
        return _with_interval(mean, error, df) | found

    def correlation(self, scores: Floats, other: Floats) -> dict[str, Floats]:
        """Pearson's r with another measure, two-sided. It takes half the time of `linear`."""
        has, values = _centred(scores)
        n, other = has.sum(axis=0), other - other.mean()
        length = np.sqrt((values**2).sum(axis=0))
        length[(length < 1e-12) | (n < LEAST_SUBJECTS)] = np.nan

        def pearson(x: Floats) -> Floats:
            squares = x**2 @ has - (x @ has) ** 2 / np.maximum(n, 1)
            spread = np.sqrt(np.where(squares > 1e-12 * (other**2).sum(), squares, np.nan))
            return np.clip(x @ values / (spread * length), -1, 1)

        r, as_t = pearson(other), partial(_t_of, n - 2)
        found = _with_fishers_interval(r, n - 2) | _t_test(as_t(r), n - 2)
        null = partial(self._permuted, lambda orders: pearson(other[orders]), scores.shape)
        return found | self._corrected(r, found["p"], null, as_t=as_t)

    def linear(self, scores: Floats, model: Model) -> dict[str, Floats]:
        """Do the model's tested columns explain the scores, beyond its covariates?

        Several columns give `f`. One gives a two-sided `t`, with its coefficient as `difference`
        and its partial correlation as `r`.

        Permuting is exact for groups that are alike but for their means, and random signs keep
        each group's spread but need symmetry. Groups therefore get the larger of the two p-values.
        """
        fit, single = Fit(model, scores, as_normal=not self.correct), model.n_tested == 1
        if single:
            statistic, r = fit.statistic, fit.correlation
            found = _with_interval(fit.coefficient, fit.error, fit.df)
            found |= {"r": r} if model.robust else _with_fishers_interval(r, fit.df)
            found |= _t_test(statistic, fit.df)
        else:
            f = np.where(fit.statistic > _NO_SPREAD**2, np.nan, fit.statistic)
            found = {"f": f, "p": fdtrc(model.n_tested, fit.df, f)}
        shape = len(scores), 1 + (model.width * len(fit.df) + model.design.size) // 8
        nulls = [partial(self._permuted, fit.permuted, shape)]
        if model.members is not None:
            nulls.append(partial(self._signed, fit.flipped, shape))
        value = fit.comparable(fit.statistic, fit.df)
        each = [self._corrected(value, found["p"], null, single) for null in nulls]
        larger = {key: np.max([own[key] for own in each], axis=0) for key in ("p", "p_fwe")}
        return found | each[0] | larger

    def _signed(self, test: Callable[[Floats], Floats], shape: tuple[int, int]) -> Iterator[Floats]:
        """A statistic under random signs or, if there are no more, under all the others."""
        rng, n, n_all = np.random.default_rng(self.seed), shape[0], 2 ** shape[0] - 1
        for numbers in _pieces(min(n_all, self.permutations), shape[1]):
            if n_all > self.permutations:
                signs = rng.choice([-1.0, 1.0], (len(numbers), n))
            else:
                signs = 1.0 - 2 * ((1 + numbers[:, None]) >> np.arange(n) & 1)
            yield np.nan_to_num(test(signs), copy=False)

    def _permuted(self, test: Callable[[Ints], Floats], shape: tuple[int, ...]) -> Iterator[Floats]:
        """A statistic under random orders. `shape` is the subjects, and the values of one order."""
        rng = np.random.default_rng(self.seed)
        for numbers in _pieces(self.permutations, shape[1]):
            orders = rng.permuted(np.tile(np.arange(shape[0]), (len(numbers), 1)), axis=1)
            yield np.nan_to_num(test(orders))

    def _corrected(
        self, value: Floats, p: Floats, null: _Null, two_sided: bool = True, as_t: _Scale = None
    ) -> dict[str, Floats]:
        """Give `p_fwe`, and a `p` from the permutations where the scores have no spread.

        The statistic's `value` is on the scale of t, or is a correlation that `as_t` brings there.
        """

        def bounded(values: Floats) -> Floats:  # So that one permutation cannot swamp the SD.
            values = values if as_t else np.tanh(values / 8)
            return np.abs(values) if two_sided else values

        no_spread = np.isnan(p) & ~np.isnan(value)
        if no_spread.any() or (self.permutations and not self.correct):
            permuted, p_fwe = p_values(bounded(value), lambda: map(bounded, null()), step_down=True)
            p = np.where(no_spread, permuted, p)
        if not (self.permutations and self.correct):
            return {"p": p, "p_fwe": np.maximum(p, p_fwe) if self.permutations else p * np.nan}
        scale = as_t or np.asarray
        return {"p": p} | self.correct(scale(value), map(scale, null()), two_sided)


def _t_test(t: Floats, df: Floats, *, two_sided: bool = True) -> dict[str, Floats]:
    t = np.where(np.abs(t) > _NO_SPREAD, np.nan, t)
    return {"t": t, "p": 2 * stdtr(df, -np.abs(t)) if two_sided else stdtr(df, -t)}


def _t_of(df: Floats, correlation: Floats) -> Floats:
    return correlation * np.sqrt(np.maximum(df, 0) / np.maximum(1 - correlation**2, 1e-15))


def _with_interval(mean: Floats, error: Floats, df: Floats) -> dict[str, Floats]:
    reach = stdtrit(df, 1 - ALPHA / 2) * error
    return {"difference": mean, "difference_low": mean - reach, "difference_high": mean + reach}


def _with_fishers_interval(r: Floats, df: Floats) -> dict[str, Floats]:
    reach = np.tanh(ndtri(1 - ALPHA / 2) / np.sqrt(np.where(df > 1, df - 1, np.nan)))
    return {"r": r, "r_low": (r - reach) / (1 - r * reach), "r_high": (r + reach) / (1 + r * reach)}


def _centred(scores: Floats) -> tuple[Floats, Floats]:
    """Who has a score, and the deviations in units of the largest score."""
    unit = np.abs(np.nan_to_num(scores)).max(axis=0)
    deviations = np.nan_to_num(scores - mean_of_scores(scores)) / np.where(unit > 0, unit, 1)
    return np.isfinite(scores).astype(float), deviations


def _pieces(n: int, size: int) -> list[Ints]:
    """The numbers up to n, a few at a time, where each takes `size` values of memory."""
    step = max(1, _PIECE // size)
    return [np.arange(start, min(n, start + step)) for start in range(0, n, step)]
