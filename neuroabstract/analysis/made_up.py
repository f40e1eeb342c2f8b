"""Simulated patterns for a design that has none yet, with the noise that recordings have."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from neuroabstract.analysis.sample import Sample
from neuroabstract.analysis.sources import Loaded, Source
from neuroabstract.core.arrays import Floats, Ints, number_rows
from neuroabstract.core.axes import REGION, Axis
from neuroabstract.core.design import Design
from neuroabstract.core.regions import Places
from neuroabstract.geometry.block import Block

_OWN, _SLOW, _OF_RUN = 0.6, 0.3, 0.1
"""The shares of an observation's noise that are its own, that drift, and that are its run's."""

_DRIFT = 0.5
"""The correlation of the slow noise between one observation and the next."""

_LATENT = 10
"""The dimensions of the conjunctive geometry that subjects share."""

_GAINS = 0.25
"""The SD of the logarithm of the strength of a code, over subjects."""


@dataclass(frozen=True)
class Code:
    """What the first `n_regions` hold, for every factor.

    `effect` is the SD of a level's pattern over that of the noise. Each cell also has a pattern of
    its own, which brings the cosine of the coding vectors down to `parallelism`.
    """

    n_regions: int = 0
    effect: float = 0
    parallelism: float = 1


class MadeUp(Source):
    """Each subject's noise has a covariance between rows, or else is independent with variance 1.

    Features share noise too. Rotating them changes no product, so they are its principal axes,
    whose variances fall as one over the square root of their rank.
    """

    def __init__(
        self,
        sample: Sample,
        shape: tuple[int, int],
        seed: int,
        code: Code | None = None,
        covariances: Sequence[Floats] = (),
    ) -> None:
        super().__init__(sample)
        self._shape, self._seed, self._code = shape, seed, code or Code()
        self._covariances = covariances
        self.places = Places(Axis.of(REGION, map(str, range(shape[0]))), None, {"name": "made up"})

    def __iter__(self) -> Iterator[Loaded]:
        members = list(np.arange(np.prod(self._shape)).reshape(self._shape))
        variances = np.arange(1, self._shape[1] + 1, dtype=np.float32) ** -0.5
        for number, design in enumerate(self.sample.designs):
            rng = np.random.default_rng([self._seed, 1, number])
            data = rng.standard_normal((len(design), *self._shape), dtype=np.float32)
            if self._covariances:
                root = np.linalg.cholesky(self._covariances[number])[self.sample.rows[number]]
                data = np.tensordot(root.astype(np.float32), data, 1)
            data *= np.sqrt(variances / variances.mean())
            if self._code.n_regions:
                data[:, : self._code.n_regions] += self._coded(design, rng)
            block = Block.of(data.reshape(len(data), -1), members, None)
            yield Loaded(number, block, self.places)

    def _coded(self, design: Design, rng: np.random.Generator) -> Floats:
        (n, effect, parallelism), width = vars(self._code).values(), self._shape[1]
        cells, cell = number_rows(design.codes)
        each = (np.random.default_rng([self._seed, 0, *levels]) for levels in cells.tolist())
        latent = np.stack([own.standard_normal((n, _LATENT)) for own in each], axis=1)
        means = (latent @ rng.standard_normal((n, _LATENT, width))).swapaxes(0, 1)
        means *= np.sqrt((1 / parallelism - 1) / _LATENT)
        for level, labels in zip(cells.T, design.levels, strict=True):
            means += rng.standard_normal((len(labels), n, width), dtype=np.float32)[level]
        means *= effect * rng.lognormal(-(_GAINS**2), _GAINS, (n, 1))
        return means[cell]


def covariance(
    design: Design, onsets: Floats | None, mean: Ints, rng: np.random.Generator
) -> Floats:
    """Of the noise in means of observations. Without onsets, each run has a random order."""
    from scipy.signal import lfilter

    run = np.zeros(len(design), int) if design.runs is None else design.runs
    order = np.lexsort([rng.random(len(run)) if onsets is None else onsets, run])
    weights = sparse.csr_array((1 / np.bincount(mean)[mean], (mean, np.arange(len(mean)))))
    weights, run = weights[:, order], run[order]
    found = _OWN * (weights @ weights.T).toarray()
    for number in np.unique(run):
        own = weights[:, run == number].toarray()
        earlier = lfilter([1], [1, -_DRIFT], own) @ own.T
        found += _SLOW * (earlier + earlier.T - own @ own.T) + _OF_RUN * np.outer(*[own.sum(1)] * 2)
    return found
