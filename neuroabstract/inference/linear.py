"""A linear model of subjects' scores, permuted as Freedman and Lane do (Winkler et al. 2014).

The scores are freed of the covariates, those residuals trade places, and the whole model is fitted
again. Regions that lack the same subjects are fitted together.
"""

from dataclasses import dataclass

import numpy as np

from neuroabstract.core.arrays import Bools, Floats, Ints
from neuroabstract.core.regions import group_columns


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


class Fit:
    """A model fitted in every region. One whose subjects cannot support it gets NaN.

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
