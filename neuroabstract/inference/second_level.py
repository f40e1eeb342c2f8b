"""Tests on one score per subject and region. A subject with NaN is left out of that region.

`p` comes from the t or F distribution, and `p_fwe` from permutations.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

import numpy as np
from scipy.special import fdtrc, ndtri, stdtr, stdtrit

from neuroabstract.core.arrays import Bools, Floats, Ints, mean_of_scores
from neuroabstract.core.regions import group_columns
from neuroabstract.inference.correction import ALPHA, Correction, p_values

LEAST_SUBJECTS = 3

_PIECE = 1 << 18

_NO_SPREAD = 1e6
"""A larger t only says that the scores do not vary, as when every subject is at ceiling."""

_Scale: TypeAlias = Callable[[Floats], Floats] | None
_Null: TypeAlias = Callable[[], Iterator[Floats]]
"""Gives the statistics of the permutations, in the same (n, n_regions) pieces at each call."""


@dataclass(frozen=True, eq=False)
class Model:
    """What explains the scores.

    Attributes
    ----------
    design : (n_subjects, n_columns)
        The intercept and the covariates, and last the `n_tested` columns that are tested.
    robust
        Let the scores' variances differ, by the sandwich HC3 (MacKinnon and White 1985).
    """

    design: Floats
    n_tested: int
    robust: bool = False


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
        null = partial(self._flips, values)
        return found | self._corrected(r, found["p"], null, two_sided, as_t)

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
        null = partial(self._permuted, lambda orders: welch(first[orders])[1], scores.shape)
        return found | self._corrected(t, found["p"], null)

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
        null = partial(self._permuted, lambda orders: pearson(other[orders]), scores.shape)
        return found | self._corrected(r, found["p"], null, as_t=as_t)

    def linear(self, scores: Floats, model: Model) -> dict[str, Floats]:
        """Do the model's tested columns explain the scores, beyond its covariates?

        Several columns give `f`. One gives a two-sided `t`, with its coefficient as `difference`
        and its partial correlation as `r`.
        """
        fit, single = Fit(model, scores), model.n_tested == 1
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
        shape = len(scores), 1 + (n_values + model.design.size) // 8
        null = partial(self._permuted, lambda x: fit.permuted(x) ** (1 if single else 0.5), shape)
        return found | self._corrected(statistic, found["p"], null, single)

    def _flips(self, values: Floats) -> Iterator[Floats]:
        """The sums over subjects under random signs or, if there are no more, all the others."""
        rng, n, n_all = np.random.default_rng(self.seed), len(values), 2 ** len(values) - 1
        for numbers in _pieces(min(n_all, self.permutations), values.shape[1]):
            if n_all > self.permutations:
                yield rng.choice([-1.0, 1.0], (len(numbers), n)) @ values
            else:
                yield (1.0 - 2 * ((1 + numbers[:, None]) >> np.arange(n) & 1)) @ values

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


def _centred(scores: Floats) -> tuple[Floats, Floats, Floats]:
    """Who has a score, the deviations in units of the largest score, and that unit."""
    unit = np.abs(np.nan_to_num(scores)).max(axis=0)
    deviations = np.nan_to_num(scores - mean_of_scores(scores)) / np.where(unit > 0, unit, 1)
    return np.isfinite(scores).astype(float), deviations, unit


def _pieces(n: int, size: int) -> list[Ints]:
    """The numbers up to n, a few at a time, where each takes `size` values of memory."""
    step = max(1, _PIECE // size)
    return [np.arange(start, min(n, start + step)) for start in range(0, n, step)]


class Fit:
    """A model fitted in every region, and permuted as Freedman and Lane do (Winkler et al. 2014).

    The scores are freed of the covariates, and those residuals trade places. Regions that lack the
    same subjects are fitted together. One whose subjects cannot support the model gets NaN.

    Attributes
    ----------
    coefficient, correlation : (n_regions,)
        Of the last column. The correlation is partial.
    statistic, df : (n_regions,)
        t for one tested column, and otherwise F, with the degrees of freedom of its error.
    """

    def __init__(self, model: Model, scores: Floats) -> None:
        self._model = model
        found = np.full((4, scores.shape[1]), np.nan)
        self.coefficient, self.correlation, self.statistic, self.df = found
        patterns, pattern = np.unique(~np.isnan(scores.T), axis=0, return_inverse=True)
        self._parts: list[tuple[Bools, Ints, Floats, Floats]] = []
        sharing = group_columns(pattern.ravel(), len(patterns))
        for has, regions in zip(patterns, sharing, strict=True):
            if has.sum() > model.design.shape[1] and has_full_rank(model.design[has]):
                self._fit(has, regions, scores[has][:, regions])

    def permuted(self, orders: Ints) -> Floats:
        """(n_orders, n_regions): the statistic under these orders of all the subjects."""
        found = np.full((len(orders), len(self.df)), np.nan)
        for has, regions, basis, residuals in self._parts:
            renumbered = (np.cumsum(has) - 1)[orders[has[orders]]].reshape(len(orders), -1)
            found[:, regions] = self._statistic(basis, residuals, renumbered)
        return found

    def _fit(self, has: Bools, regions: Ints, scores: Floats) -> None:
        basis, triangle = np.linalg.qr(self._model.design[has])
        basis *= np.sign(triangle.diagonal())
        covariates = basis[:, : -self._model.n_tested]
        residuals = scores - covariates @ (covariates.T @ scores)
        length = np.linalg.norm(residuals, axis=0)
        varies = length > 1e-12 * np.linalg.norm(scores, axis=0)
        self.coefficient[regions] = basis[:, -1] @ residuals / abs(triangle[-1, -1])
        regions, residuals = regions[varies], residuals[:, varies] / length[varies]
        self.correlation[regions] = basis[:, -1] @ residuals
        self.statistic[regions] = self._statistic(basis, residuals, np.arange(len(basis))[None])[0]
        self.df[regions] = len(basis) - basis.shape[1]
        self._parts.append((has, regions, basis, residuals))

    def _statistic(self, basis: Floats, residuals: Floats, orders: Ints) -> Floats:
        """`basis` is orthonormal, and the `residuals` of each region have length 1."""
        n_tested, df = self._model.n_tested, len(basis) - basis.shape[1]
        moved = basis[orders]  # Moving the design's rows equals moving the residuals back.
        fitted = moved.swapaxes(1, 2) @ residuals
        effects = fitted[:, -n_tested:]
        if self._model.robust:
            left = np.maximum(1 - (moved**2).sum(axis=2, keepdims=True), 1e-6)
            variances = ((residuals - moved @ fitted) / left) ** 2
            tested = moved[..., -n_tested:]
            products = (tested[..., None] * tested[..., None, :]).reshape(*orders.shape, -1)
            errors = (variances.swapaxes(1, 2) @ products).reshape(-1, n_tested, n_tested)
            stacked = effects.swapaxes(1, 2).reshape(-1, n_tested, 1)
            solved = np.linalg.solve(errors + 1e-15 * np.eye(n_tested), stacked)
            f = (stacked * solved).mean(axis=(1, 2)).reshape(len(orders), -1)
        else:
            error = np.maximum(1 - (fitted**2).sum(axis=1), 1e-15) / df
            f = (effects**2).mean(axis=1) / error
        return f if n_tested > 1 else np.sign(effects[:, 0]) * np.sqrt(f)


def has_full_rank(design: Floats) -> bool:
    """Whether no column follows from the others, whatever their units."""
    lengths = np.maximum(np.linalg.norm(design, axis=0), 1e-300)
    return bool(np.linalg.matrix_rank(design / lengths, 1e-8) == design.shape[1])
