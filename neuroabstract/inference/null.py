"""The null distribution of one target in a group, built up one subject at a time.

The standardised correction needs every null value twice: for each region's mean and SD, and then
for the maxima. So the sums over subjects are kept, in a scratch file if they are many.
"""

import weakref
from collections.abc import Iterator
from tempfile import TemporaryFile

import numpy as np

from neuroabstract.core.arrays import Bools, Floats, Ints
from neuroabstract.inference.correction import ALPHA, TIE, against_null, p_values
from neuroabstract.inference.shuffles import Shuffles

IN_MEMORY = 64 << 20
"""Bytes of one target's null values that stay in memory."""

_N_BINS = 25


class Null:
    """Of the mean score over the subjects who have one."""

    def __init__(self, shuffles: Shuffles, n_regions: int) -> None:
        self.shuffles, self.n_regions, self.n_subjects = shuffles, n_regions, np.zeros(n_regions)
        self.in_memory = shuffles.n_shuffles * n_regions * 8 <= IN_MEMORY
        if self.in_memory:
            self._sums = np.zeros((shuffles.n_shuffles, n_regions))
            return
        self._file = TemporaryFile(prefix="neuroabstract-")  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        # Real zeros, not a sparse file: a full disk is then an error here and not a crash later.
        self._file.writelines([bytes(n_regions * 8)] * shuffles.n_shuffles)
        self._file.flush()

    def rows(self, numbers: range) -> Floats:
        """The sums under some shuffles, to read or add to. They leave memory when let go."""
        if self.in_memory:
            return self._sums[numbers.start : numbers.stop]
        shape, offset = (len(numbers), self.n_regions), numbers.start * self.n_regions * 8
        return np.asarray(np.memmap(self._file, np.float64, "r+", offset, shape))

    def sums(self) -> Iterator[Floats]:
        """All rows, in pieces small enough to work on in the processor's cache."""
        numbers, step = range(self.shuffles.n_shuffles), max(1, (1 << 16) // self.n_regions)
        return (self.rows(numbers[start : start + step]) for start in numbers[::step])

    def add(self, rows: Floats, span: slice, values: Floats, scored: Bools) -> None:
        """Take in one subject's shuffled scores, for the rows of a round and a span of regions."""
        values[:, ~scored] = 0
        rows[:, span] += values

    def close_subject(self, scored: Bools) -> None:
        """Note which regions the subject just added had a score in."""
        self.n_subjects += scored

    def means(self) -> Iterator[Floats]:
        """The mean under each shuffle, in pieces of shape (n, n_regions)."""
        n = np.maximum(self.n_subjects, 1)
        return (piece / n for piece in self.sums())

    def columns(self, observed: Floats, *, step_down: bool) -> dict[str, Floats]:
        """The columns of the test, given the observed mean."""
        p, p_fwe = p_values(observed, self.means, step_down=step_down)
        return {"p": p, "p_fwe": p_fwe}

    def standardised(self, observed: Floats) -> tuple[Floats, Iterator[Floats]]:
        """The observed and the shuffled means as z, by the mean and SD of all of them."""
        _, centre, scale = against_null(observed, self.means())
        return (observed - centre) * scale, ((piece - centre) * scale for piece in self.means())

    def histogram(self, regions: Ints) -> tuple[Floats, Floats]:
        """Once all subjects are in: the bins' edges and counts, with a row for each region."""
        low, high = np.full(len(regions), np.inf), np.full(len(regions), -np.inf)
        for piece in self.sums():
            low = np.minimum(low, piece[:, regions].min(axis=0) - TIE)
            high = np.maximum(high, piece[:, regions].max(axis=0) + TIE)
        counts, first = np.zeros(len(low) * _N_BINS), _N_BINS * np.arange(len(low))
        for piece in self.sums():
            bins = ((piece[:, regions] - low) * (_N_BINS / (high - low))).astype(int)
            bins = first + bins.clip(0, _N_BINS - 1)
            counts += np.bincount(bins.ravel(), minlength=len(counts))
        n = np.where(self.n_subjects, self.n_subjects, np.nan)[regions]
        return (np.linspace(low, high, _N_BINS + 1) / n).T, counts.reshape(len(low), -1)


class MinimumNull(Null):
    """Of the lowest score among the subjects, for population prevalence (Allefeld et al. 2016).

    Subjects are shuffled independently, so the chance that all reach the observed minimum is the
    product of their own chances. That resolves far smaller p than the number of shuffles would.
    """

    def __init__(self, shuffles: Shuffles, minimum: Floats) -> None:
        super().__init__(shuffles, len(minimum))
        self._minimum = minimum
        self._n_as_large, self._log_p = np.ones(len(minimum)), np.zeros(len(minimum))

    def add(self, rows: Floats, span: slice, values: Floats, scored: Bools) -> None:
        self._n_as_large[span] += (values >= self._minimum[span] - TIE).sum(axis=0)
        lowest = np.where(self.n_subjects[span], np.minimum(rows[:, span], values), values)
        rows[:, span] = np.where(scored, lowest, rows[:, span])

    def close_subject(self, scored: Bools) -> None:
        super().close_subject(scored)
        self._log_p[scored] += np.log(self._n_as_large[scored] / (1 + self.shuffles.n_shuffles))
        self._n_as_large[:] = 1

    def columns(self, observed: Floats, *, step_down: bool) -> dict[str, Floats]:
        """`p` and `p_fwe` test that nobody has the effect, and `p_majority` that at most half do.

        `prevalence` is the largest share of the population that can be rejected as too low.
        """
        n = np.where(np.isnan(observed), np.nan, self.n_subjects)
        _, p_fwe = p_values(self._minimum, self.sums, step_down=step_down)
        per_subject = np.exp(self._log_p / n)
        p_fwe = np.maximum(p_fwe, per_subject**n)
        with np.errstate(divide="ignore", invalid="ignore"):
            alpha = np.where(p_fwe < ALPHA, (ALPHA - p_fwe) / (1 - p_fwe), np.nan)
            bound = (alpha ** (1 / n) - per_subject) / (1 - per_subject)
        return {
            "p": per_subject**n,
            "p_fwe": p_fwe,
            "p_majority": p_fwe + (1 - p_fwe) * ((per_subject + 1) / 2) ** n,
            "prevalence": np.where(bound >= 0, bound, np.nan),
        }
