"""Tests on one score per subject and region. A subject with NaN is left out of that region.

`p` comes from the t or F distribution, and `p_fwe` from permutations.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.special import fdtrc, ndtri, stdtr, stdtrit

from neuroabstract.core.arrays import Floats, mean_of_scores
from neuroabstract.inference.clusters import Clustering
from neuroabstract.inference.correction import ALPHA, p_values
from neuroabstract.inference.linear import Fit, Model

LEAST_SUBJECTS = 3

_PIECE = 1 << 18

_NO_SPREAD = 1e6
"""A larger t only says that the scores do not vary, as when every subject is at ceiling."""

_T = TypeVar("_T", bound=np.generic)
_Scale: TypeAlias = Callable[[Floats], Floats]
_Draw: TypeAlias = Callable[[range, np.random.Generator], Floats]
"""From the numbers of some permutations to their (n, n_regions) statistics."""


@dataclass(frozen=True)
class SecondLevel:
    """The settings that the tests share. Each takes scores of shape (n_subjects, n_regions).

    Without `correct`, family-wise error is controlled by the step-down maximum.
    """

    permutations: int
    seed: int
    correct: Clustering | None = None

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

        r, as_t = np.where(n >= LEAST_SUBJECTS, values.sum(axis=0), np.nan), partial(_t_of, n - 1)
        found = _t_test(as_t(r), n - 1, two_sided=two_sided)
        return found | self._corrected(
            r, found["p"], lambda *draw: signs(*draw) @ values, two_sided, as_t=as_t, n_all=n_all
        )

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
        found = _with_interval(t * error * unit, error * unit, df) | _t_test(t, df)
        return found | self._corrected(t, found["p"], lambda *d: welch(_permuted(first, *d))[1])

    def correlation(self, scores: Floats, other: Floats) -> dict[str, Floats]:
        """Pearson's r with another measure, two-sided. It takes half the time of `linear`."""
        has, values, _ = _centred(scores)
        n, other = has.sum(axis=0), other - other.mean()
        length = np.sqrt((values**2).sum(axis=0))
        length[(length < 1e-12) | (n < LEAST_SUBJECTS)] = np.nan

        def pearson(x: Floats) -> Floats:
            squares = x**2 @ has - (x @ has) ** 2 / np.maximum(n, 1)
            spread = np.sqrt(np.where(squares > 1e-12 * (other**2).sum(), squares, np.nan))
            return np.clip(x @ values / (spread * length), -1, 1)

        r, as_t = pearson(other), partial(_t_of, n - 2)
        found = _with_fishers_interval(r, n - 2) | _t_test(as_t(r), n - 2)
        return found | self._corrected(
            r, found["p"], lambda *draw: pearson(_permuted(other, *draw)), as_t=as_t
        )

    def linear(self, scores: Floats, model: Model) -> dict[str, Floats]:
        """Do the model's tested columns explain the scores, beyond its covariates?

        Several columns give `f`. One gives a two-sided `t`, with its coefficient as `difference`
        and its partial correlation as `r`.
        """
        fit, single = Fit(model, scores), model.n_tested == 1

        def draw(numbers: range, rng: np.random.Generator) -> Floats:
            found = fit.permuted(_permuted(np.arange(len(scores)), numbers, rng))
            return found if single else np.sqrt(found)

        if single:
            statistic, r = fit.statistic, fit.correlation
            error = fit.coefficient / np.where(statistic == 0, np.nan, statistic)
            found = _with_interval(fit.coefficient, error, fit.df)
            found |= {"r": r} if model.robust else _with_fishers_interval(r, fit.df)
            found |= _t_test(statistic, fit.df)
        else:
            statistic = np.sqrt(fit.statistic)
            f = np.where(statistic > _NO_SPREAD, np.nan, fit.statistic)
            found = {"f": f, "p": fdtrc(model.n_tested, fit.df, f)}
        n_values = scores.size if model.robust else len(statistic) * model.design.shape[1]
        size = 1 + (n_values + model.design.size) // 8
        return found | self._corrected(statistic, found["p"], draw, single, size=size)

    def _corrected(
        self,
        statistic: Floats,
        p: Floats,
        draw: _Draw,
        two_sided: bool = True,
        *,
        as_t: _Scale | None = None,
        n_all: int | None = None,
        size: int = 0,
    ) -> dict[str, Floats]:
        """Give `p_fwe`, and a `p` from the permutations where the scores have no spread.

        `statistic` is on the scale of t, or it is a correlation that `as_t` brings there. There are
        `n_all` permutations, and one takes `size` values of memory, or else one a region.
        """
        numbers = range(self.permutations if n_all is None else min(n_all, self.permutations))
        step = max(1, _PIECE // (size or len(p)))

        def null(scale: _Scale) -> Iterator[Floats]:  # Made again for each pass, never all held.
            rng = np.random.default_rng(self.seed)
            for start in numbers[::step]:
                yield scale(np.nan_to_num(draw(numbers[start : start + step], rng)))

        def bounded(values: Floats) -> Floats:  # So that one permutation cannot swamp the SD.
            values = values if as_t else np.tanh(values / 8)
            return np.abs(values) if two_sided else values

        no_spread = np.isnan(p) & ~np.isnan(statistic)
        if no_spread.any() or (numbers and not self.correct):
            permuted_p, p_fwe = p_values(bounded(statistic), partial(null, bounded), step_down=True)
            p = np.where(no_spread, permuted_p, p)
        if not numbers:
            return {"p": p, "p_fwe": p * np.nan}
        if not self.correct:
            return {"p": p, "p_fwe": np.maximum(p, p_fwe)}
        scale = as_t or np.asarray
        return {"p": p} | self.correct(scale(statistic), null(scale), two_sided)


def _t_test(t: Floats, df: Floats, *, two_sided: bool = True) -> dict[str, Floats]:
    t = np.where(np.abs(t) > _NO_SPREAD, np.nan, t)
    return {"t": t, "p": 2 * stdtr(df, -np.abs(t)) if two_sided else stdtr(df, -t)}


def _t_of(df: Floats, correlation: Floats) -> Floats:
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
    return np.isfinite(scores).astype(float), deviations, unit


def _permuted(values: NDArray[_T], numbers: range, rng: np.random.Generator) -> NDArray[_T]:
    return rng.permuted(np.tile(values, (len(numbers), 1)), axis=1)
