"""Least squares as weights on frames.

Only some betas are wanted, and each is a fixed weighted sum of a vertex's frames. So fitting a run
is one thin matrix product, and no residuals are formed unless the noise model needs them.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import TypeAlias

import numpy as np
import pandas as pd

from neuroabstract.core.arrays import Bools, Floats
from neuroabstract.glm.design import JOINT_DROPPED_FRAMES, RunDesign
from neuroabstract.glm.regressors import cosine_drifts, detrend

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
    """The fit of one run on its own, with drifts and spikes, or None if it gives no pattern.

    `lss` is least squares separate (Mumford et al. 2012): a model per kept event, with that event,
    the sum of the other kept events, and the sum of the remaining modelled ones.
    """
    drifts, spikes = cosine_drifts(design.frame_times, design.t_r), _spikes(design.censored)
    nuisance = np.column_stack([drifts, spikes, *design.confounds.values()])

    @cache
    def solve(rho: float) -> tuple[Floats, Floats]:
        """The weights and inflation factors of `beta_weights`, under AR(1) noise."""
        task, others = _whiten(design.task, rho), _whiten(nuisance, rho)
        if method == "lss":
            kept, rest = task[:, design.kept], task[:, ~design.kept].sum(axis=1)
            models = (np.column_stack([e, kept.sum(axis=1) - e, rest, others]) for e in kept.T)
            solved = (beta_weights(model, np.array([True])) for model in models)
            weights, inflation = map(np.concatenate, zip(*solved, strict=True))
        else:
            weights, inflation = beta_weights(np.hstack([task, others]), design.kept)
        weights[:, :-1] -= rho * weights[:, 1:]  # So that they apply to the series as it is.
        weights[:, 0] -= weights.sum(axis=1)  # So that no rounding lets its baseline through.
        return weights, inflation

    if n_kept := design.kept.sum():
        design.assess(solve(0)[1])
    if not design.kept.any():
        return None
    if design.kept.sum() < n_kept:
        solve.cache_clear()
    if noise_model == "ols":
        return partial(np.matmul, solve(0)[0])
    sums = np.column_stack([design.kept, ~design.kept])
    model = np.hstack([design.task @ sums if method == "lss" else design.task, nuisance])
    basis, strengths, _ = np.linalg.svd(_unit_columns(model)[0], full_matrices=False)
    basis = basis[:, strengths > 1e-10 * strengths[0]]
    return partial(_ar1_betas, lambda rho: solve(rho)[0], basis)


def _ar1_betas(weights: Callable[[float], Floats], basis: Floats, series: Floats) -> Floats:
    """Prewhiten each column by the lag-1 correlation of its residuals from an orthonormal basis.

    As in nilearn, the correlation is cut to two decimals, so that columns share their weights.
    """
    residuals = series.T - (series.T @ basis) @ basis.T
    lagged = np.einsum("vt,vt->v", residuals[:, 1:], residuals[:, :-1]) / (len(series) - 1)
    variance = np.einsum("vt,vt->v", residuals, residuals) / len(series)
    percent = np.clip(np.nan_to_num(lagged / variance) * 100, -99, 99).astype(int)
    betas = np.empty((len(weights(0)), series.shape[1]))
    for value in np.unique(percent).tolist():
        betas[:, percent == value] = weights(value / 100) @ series[:, percent == value]
    return betas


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
