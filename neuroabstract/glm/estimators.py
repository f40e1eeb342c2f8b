"""Least squares as weights on frames.

Only some betas are wanted, and each is a fixed weighted sum of a vertex's frames. So fitting a run
is one thin matrix product, and no residuals are formed unless the noise model needs them.
"""

from collections.abc import Callable, Sequence
from functools import cache, cached_property, partial
from typing import TypeAlias

import numpy as np
import pandas as pd

from neuroabstract.core.arrays import Bools, Floats
from neuroabstract.glm.design import JOINT_DROPPED_FRAMES, RunDesign
from neuroabstract.glm.regressors import cosine_drifts, detrend

_AR_BINS = 100
_FIRST = np.array([True])

Fit: TypeAlias = Callable[[Floats], Floats]
"""Turns (n_frames, n_columns) of a series into (n_kept, n_columns) betas."""


def beta_weights(design: Floats, wanted: Bools) -> tuple[Floats, Floats]:
    """Find the rows of the pseudo-inverse that give the wanted betas, among the first columns.

    Returns
    -------
    weights : (n_wanted, n_frames)
    inflation : (n_wanted,)
        The variance inflation factor of each beta; infinite if it cannot be estimated.
    """
    columns = np.flatnonzero(wanted)
    scaled, lengths = _unit_columns(design)
    weights = np.linalg.pinv(scaled, rcond=1e-10)[columns]
    error = np.abs(weights @ scaled - np.eye(len(lengths))[columns]).max(axis=1)
    inflation = (weights**2).sum(axis=1) * scaled[:, columns].var(axis=0) * len(design)
    return weights / lengths[columns, None], np.where(error < 1e-5, inflation, np.inf)


def run_fit(design: RunDesign, method: str, noise_model: str) -> Fit | None:
    """The fit of one run on its own, or None if it gives no pattern."""
    estimator = _Estimator(design, separate=method == "lss")
    if design.kept.any():
        design.assess(estimator.solve()[1])
    if not design.kept.any():
        return None
    if (design.kept != estimator.kept).any():
        estimator = _Estimator(design, separate=method == "lss")
    return estimator.ar1 if noise_model == "ar1" else partial(np.matmul, estimator.solve()[0])


class _Estimator:
    """A run's design with drifts, and with spikes for its censored frames.

    `separate` is least squares separate (Mumford et al. 2012): a model per kept event, with that
    event, the sum of the other kept events, and the sum of the remaining modelled ones.
    """

    def __init__(self, design: RunDesign, *, separate: bool) -> None:
        self.task, self.kept, self.separate = design.task, design.kept.copy(), separate
        drifts, spikes = cosine_drifts(design.frame_times, design.t_r), _spikes(design.censored)
        self.nuisance = np.column_stack([drifts, spikes, *design.confounds.values()])
        self.solve = cache(self._solve)

    def _solve(self, rho: float = 0) -> tuple[Floats, Floats]:
        """The weights and inflation factors of `beta_weights`, under AR(1) noise."""
        task, nuisance = _whiten(self.task, rho), _whiten(self.nuisance, rho)
        if self.separate:
            kept, rest = task[:, self.kept], task[:, ~self.kept].sum(axis=1)
            solved = [
                beta_weights(np.column_stack([one, kept.sum(axis=1) - one, rest, nuisance]), _FIRST)
                for one in kept.T
            ]
            weights, inflation = map(np.concatenate, zip(*solved, strict=True))
        else:
            weights, inflation = beta_weights(np.hstack([task, nuisance]), self.kept)
        weights[:, :-1] -= rho * weights[:, 1:]  # So that they apply to the series as it is.
        weights[:, 0] -= weights.sum(axis=1)  # So that no rounding lets its baseline through.
        return weights, inflation

    def ar1(self, series: Floats) -> Floats:
        """The betas after prewhitening each column by the lag-1 correlation of its residuals.

        As in nilearn, the correlation is cut to two decimals, so that columns share their weights.
        """
        residuals = series.T - (series.T @ self._basis) @ self._basis.T
        n_frames = len(series)
        lagged = np.einsum("vt,vt->v", residuals[:, 1:], residuals[:, :-1]) / (n_frames - 1)
        variance = np.einsum("vt,vt->v", residuals, residuals) / n_frames
        bins = np.clip(np.nan_to_num(lagged / variance) * _AR_BINS, -99, 99).astype(int)
        betas = np.empty((self.kept.sum(), series.shape[1]))
        for bin_ in np.unique(bins).tolist():
            betas[:, bins == bin_] = self.solve(bin_ / _AR_BINS)[0] @ series[:, bins == bin_]
        return betas

    @cached_property
    def _basis(self) -> Floats:
        """An orthonormal basis of the model whose residuals give the noise."""
        task = self.task @ np.column_stack([self.kept, ~self.kept]) if self.separate else self.task
        scaled, _ = _unit_columns(np.hstack([task, self.nuisance]))
        basis, strengths, _ = np.linalg.svd(scaled, full_matrices=False)
        return basis[:, strengths > 1e-10 * strengths[0]]


def joint_fits(designs: Sequence[RunDesign]) -> list[Fit]:
    """Stack runs as Ito et al. 2022 did: events of each run, one intercept, shared confounds.

    Each run loses its first five frames, and censored frames get a spike each. The paper detrends
    each run's data and not the design, which is folded into the weights.

    Returns
    -------
    For each run, its part in the betas of all runs' kept events. The parts add up to the betas.
    """
    from scipy.linalg import block_diag

    task = block_diag(*(design.task[JOINT_DROPPED_FRAMES:] for design in designs))
    tables = [pd.DataFrame(design.confounds, range(len(design.task))) for design in designs]
    shared = pd.concat(table[JOINT_DROPPED_FRAMES:] for table in tables).fillna(0).to_numpy(float)
    censored = np.concatenate([design.censored[JOINT_DROPPED_FRAMES:] for design in designs])
    model = np.column_stack([task, np.ones(len(task)), shared, _spikes(censored)])
    weights, inflation = beta_weights(model, np.concatenate([design.kept for design in designs]))
    n_kept = np.cumsum([design.kept.sum() for design in designs])
    for design, of_run in zip(designs, np.split(inflation, n_kept[:-1]), strict=True):
        design.report["n_joint_columns"] = model.shape[1]
        design.assess(of_run)
    n_frames = np.cumsum([len(design.task) - JOINT_DROPPED_FRAMES for design in designs])
    parts = np.split(weights[np.isfinite(inflation)], n_frames[:-1], axis=1)
    dropped = (0, 0), (JOINT_DROPPED_FRAMES, 0)
    return [partial(np.matmul, np.pad(detrend(part.T).T, dropped)) for part in parts]


def _spikes(censored: Bools) -> Bools:
    """(n_frames, n_censored): a regressor for each censored frame takes it out of the fit."""
    return np.arange(len(censored))[:, None] == np.flatnonzero(censored)


def _unit_columns(design: Floats) -> tuple[Floats, Floats]:
    lengths = np.linalg.norm(design, axis=0)
    lengths[lengths == 0] = 1
    return design / lengths, lengths


def _whiten(values: Floats, rho: float) -> Floats:
    return np.vstack([values[:1], values[1:] - rho * values[:-1]])
