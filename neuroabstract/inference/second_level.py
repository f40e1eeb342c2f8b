"""Tests on one score per subject and region. A subject with NaN is left out of that region.

`p` comes from the t distribution, and `p_fwe` from the step-down maximum over permutations.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr

from neuroabstract.core.arrays import Floats
from neuroabstract.geometry.parallelism import mean_of_scores
from neuroabstract.inference.correction import p_values

LEAST_SUBJECTS = 3

_PIECE = 1 << 18


@dataclass(frozen=True)
class SecondLevel:
    """The settings that the tests share. Each takes scores of shape (n_subjects, n_regions)."""

    permutations: int
    seed: int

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
        return _columns(observed, _t_of(observed, n - 1), n - 1, null)

    def groups(self, scores: Floats, first: Floats) -> dict[str, Floats]:
        """Do the subjects with 1 in `first` differ from those with 0? Welch's t, two-sided."""
        has, values = _centred(scores)

        def welch(members: Floats) -> tuple[Floats, Floats, Floats]:
            with np.errstate(divide="ignore", invalid="ignore"):
                n = np.array([members @ has, (1 - members) @ has])
                n[n < 2] = np.nan
                mean = np.array([members @ values, (1 - members) @ values]) / n
                squares = np.array([members @ values**2, (1 - members) @ values**2]) / n
                error = np.maximum(squares - mean**2, 1e-24) / (n - 1)
            df = error.sum(axis=0) ** 2 / (error**2 / (n - 1)).sum(axis=0)
            return mean[0] - mean[1], (mean[0] - mean[1]) / np.sqrt(error.sum(axis=0)), df

        difference, t, df = welch(first)
        null = self._null(lambda *draw: np.tanh(welch(_permuted(first, *draw))[1] / 8), len(t))
        return {"difference": difference} | _columns(np.tanh(t / 8), t, df, null)

    def correlation(self, scores: Floats, other: Floats) -> dict[str, Floats]:
        """Do the scores go with another measure of each subject? Pearson's r, two-sided."""
        has, values = _centred(scores)
        n, other = has.sum(axis=0), other - other.mean()
        length = np.sqrt((values**2).sum(axis=0))
        length[(length < 1e-12) | (n < LEAST_SUBJECTS)] = np.nan

        def pearson(x: Floats) -> Floats:
            squares = x**2 @ has - (x @ has) ** 2 / np.maximum(n, 1)
            spread = np.sqrt(np.where(squares > 1e-12 * (other**2).sum(), squares, np.nan))
            return np.clip(x @ values / (spread * length), -1, 1)

        r = pearson(other)
        null = self._null(lambda *draw: pearson(_permuted(other, *draw)), len(r))
        return {"r": r} | _columns(r, _t_of(r, n - 2), n - 2, null)

    def _null(
        self,
        draw: Callable[[range, np.random.Generator], Floats],
        n_regions: int,
        two_sided: bool = True,
        n_all: int | None = None,
    ) -> "_Permuted":
        n = self.permutations if n_all is None else min(n_all, self.permutations)
        return _Permuted(draw, range(n), max(1, _PIECE // n_regions), self.seed, two_sided)


@dataclass(frozen=True)
class _Permuted:
    """Permuted statistics in pieces. They are made again for each pass, and never all held."""

    draw: Callable[[range, np.random.Generator], Floats]
    numbers: range
    step: int
    seed: int
    two_sided: bool

    def __iter__(self) -> Iterator[Floats]:
        rng = np.random.default_rng(self.seed)
        for start in self.numbers[:: self.step]:
            piece = np.nan_to_num(self.draw(self.numbers[start : start + self.step], rng))
            yield np.abs(piece) if self.two_sided else piece


def _columns(statistic: Floats, t: Floats, df: Floats, null: _Permuted) -> dict[str, Floats]:
    """`statistic` rises with t but is bounded, so that one permutation cannot swamp the SD."""
    statistic = np.abs(statistic) if null.two_sided else statistic
    permuted_p, p_fwe = p_values(statistic, null, np.ones(len(t)), step_down=True)
    p = 2 * stdtr(df, -np.abs(t)) if null.two_sided else stdtr(df, -t)
    no_spread = np.abs(t) > 1e6  # As when every subject is at ceiling.
    p, t = np.where(no_spread, permuted_p, p), np.where(no_spread, np.nan, t)
    return {"t": t, "p": p, "p_fwe": np.maximum(p, p_fwe) if null.numbers else p * np.nan}


def _t_of(correlation: Floats, df: Floats) -> Floats:
    return correlation * np.sqrt(np.maximum(df, 0) / np.maximum(1 - correlation**2, 1e-15))


def _centred(scores: Floats) -> tuple[Floats, Floats]:
    return (~np.isnan(scores)).astype(float), np.nan_to_num(scores - mean_of_scores(scores))


def _permuted(values: Floats, numbers: range, rng: np.random.Generator) -> Floats:
    return rng.permuted(np.tile(values, (len(numbers), 1)), axis=1)
