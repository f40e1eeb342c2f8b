"""A linear model of subjects' scores, in every region and under permutations or random signs."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from neuroabstract.core.arrays import Bools, Floats, Ints
from neuroabstract.core.regions import group_columns

_TINY = 1e-15


@dataclass(frozen=True, eq=False)
class Model:
    """What explains the scores.

    Attributes
    ----------
    design : (n_subjects, n_columns)
        The intercept and the covariates, and last the `n_tested` columns that are tested.
    robust
        Let each subject's variance differ, by the sandwich HC3 (MacKinnon and White 1985).
    members : (n_groups, n_subjects)
        Or let these groups' variances differ. Without covariates, that gives Welch's t or F.
    """

    design: Floats
    n_tested: int
    robust: bool = False
    members: Bools | None = None

    @property
    def width(self) -> int:
        """About how many values one statistic takes to compute."""
        n_groups = 1 if self.members is None else len(self.members)
        return len(self.design) if self.robust else n_groups * self.design.shape[1]


class _Part(NamedTuple):
    """Regions with the same subjects. The basis is orthonormal, and residuals have length 1."""

    has: Bools
    regions: Ints
    basis: Floats
    residuals: Floats


class Fit:
    """A model fitted in every region, and permuted as Freedman and Lane do (Winkler et al. 2014).

    The scores are freed of the covariates, and those residuals trade places or signs. Regions that
    lack the same subjects are fitted together. One whose subjects cannot support the model is NaN.

    Attributes
    ----------
    coefficient, error, correlation : (n_regions,)
        Of a single tested column. The correlation is partial.
    statistic, df : (n_regions,)
        t for one tested column, and otherwise F, with the degrees of freedom of its error.
    """

    def __init__(self, model: Model, scores: Floats, *, as_normal: bool = False) -> None:
        self._model, self._as_normal = model, as_normal and model.members is not None
        found = np.full((5, scores.shape[1]), np.nan)
        self.coefficient, self.error, self.correlation, self.statistic, self.df = found
        # As bytes, the subjects that a region has are quick to sort.
        packed = np.ascontiguousarray(np.packbits(np.isnan(scores), axis=0).T)
        distinct, pattern = np.unique(packed.view(f"V{packed.shape[1]}"), return_inverse=True)
        self._parts: list[_Part] = []
        for regions in group_columns(pattern.ravel(), len(distinct)):
            has = ~np.isnan(scores[:, regions[0]])
            enough = model.members is None or model.members[:, has].sum(axis=1).min() > 1
            if enough and has.sum() > model.design.shape[1] and has_full_rank(model.design[has]):
                self._fit(has, regions, scores[has][:, regions])

    def permuted(self, orders: Ints) -> Floats:
        """(n_orders, n_regions): `comparable` under these orders of all the subjects."""
        found = np.full((len(orders), len(self.df)), np.nan)
        for part in self._parts:
            has = part.has
            renumbered = (np.cumsum(has) - 1)[orders[has[orders]]].reshape(len(orders), -1)
            found[:, part.regions] = self.comparable(*self._statistic(part, renumbered)[:2])
        return found

    def flipped(self, signs: Floats) -> Floats:
        """(n_draws, n_regions): the same under these signs of all the subjects."""
        found = np.full((len(signs), len(self.df)), np.nan)
        for part in self._parts:
            unmoved = np.arange(len(part.basis))[None]
            statistic, df, _ = self._statistic(part, unmoved, signs[:, part.has, None])
            found[:, part.regions] = self.comparable(statistic, df)
        return found

    def comparable(self, statistic: Floats, df: Floats) -> Floats:
        """What is set against the draws: t, or the root of F.

        Welch's degrees of freedom change with each draw, and with them the tail that a maximum
        over regions comes from. `as_normal` converts to infinitely many, as Bartlett does.
        """
        n = self._model.n_tested
        f = statistic**2 if n == 1 else statistic
        if self._as_normal:
            f = np.maximum(df + n / 2 - 1, 0) * np.log1p(n * f / df) / n
        return np.sign(statistic) * np.sqrt(f)

    def _fit(self, has: Bools, regions: Ints, scores: Floats) -> None:
        basis, triangle = np.linalg.qr(self._model.design[has])
        basis *= np.sign(triangle.diagonal())
        covariates = basis[:, : -self._model.n_tested]
        residuals = scores - covariates @ (covariates.T @ scores)
        length = np.linalg.norm(residuals, axis=0)
        varies = length > 1e-12 * np.linalg.norm(scores, axis=0)
        self.coefficient[regions] = basis[:, -1] @ residuals / abs(triangle[-1, -1])
        part = _Part(has, regions[varies], basis, residuals[:, varies] / length[varies])
        self.correlation[part.regions] = basis[:, -1] @ part.residuals
        statistic, df, precision = self._statistic(part, np.arange(len(basis))[None])
        self.statistic[part.regions], self.df[part.regions] = statistic[0], df[0]
        unit = length[varies] / abs(triangle[-1, -1])
        self.error[part.regions] = unit / np.sqrt(precision[0, :, -1, -1])
        self._parts.append(part)

    def _statistic(
        self, part: _Part, orders: Ints, signs: Floats | int = 1
    ) -> tuple[Floats, Floats, Floats]:
        """It, its degrees of freedom, and the effects' precision.

        Moving the design's rows equals moving the residuals back.
        """
        model, (has, _, basis, residuals) = self._model, part
        moved = basis[orders] * signs
        fitted = moved.swapaxes(1, 2) @ residuals
        effects = fitted[:, -model.n_tested :]
        df = np.full_like(effects[:, 0], len(basis) - basis.shape[1])
        if model.members is not None:
            f, df, precision = _welch(part, model.members[:, has], orders, moved, fitted, effects)
        elif model.robust:
            left = np.maximum(1 - (moved**2).sum(axis=2, keepdims=True), 1e-6)
            variances = ((residuals - moved @ fitted) / left) ** 2
            tested = moved[..., -model.n_tested :]
            errors = np.einsum("dsr,dsi,dsj->drij", variances, tested, tested, optimize=True)
            precision = _inverse(errors)
            f = np.einsum("dir,drij,djr->dr", effects, precision, effects) / model.n_tested
        else:
            precision = (df / np.maximum(1 - (fitted**2).sum(axis=1), _TINY))[..., None, None]
            f = (effects**2).mean(axis=1) * precision[..., 0, 0]
        return f if model.n_tested > 1 else np.sign(effects[:, 0]) * np.sqrt(f), df, precision


def _welch(
    part: _Part, members: Bools, orders: Ints, moved: Floats, fitted: Floats, effects: Floats
) -> tuple[Floats, Floats, Floats]:
    """The same for F, with a variance for each group (Welch 1951; Johansen 1980)."""
    q, residuals = effects.shape[1], part.residuals
    grams = np.einsum("gs,si,sj->gij", members, part.basis, part.basis)
    n_free = np.maximum(members.sum(axis=1) - np.einsum("gii->g", grams), 1e-6)
    variances = []
    for own, gram, n in zip(members[:, orders], grams, n_free, strict=True):
        projected = (moved * own[..., None]).swapaxes(1, 2) @ residuals
        explained = np.einsum("dir,dir->dr", fitted, 2 * projected - gram @ fitted)
        variances.append(np.maximum(own @ residuals**2 - explained, 0) / n)
    errors = [x[..., None, None] * gram[-q:, -q:] for x, gram in zip(variances, grams, strict=True)]
    precision, doubt = _inverse(np.sum(errors, axis=0)), np.full_like(variances[0], _TINY)
    for error, n in zip(errors, n_free, strict=True):
        share = precision * error if q == 1 else precision @ error
        traces = np.einsum("drij,drji->dr", share, share) + np.einsum("drii->dr", share) ** 2
        doubt += traces / (2 * n)
    wald = np.einsum("dir,drij,djr->dr", effects, precision, effects)
    return wald / (q + 2 * doubt - 6 * doubt / (q + 2)), q * (q + 2) / (3 * doubt), precision


def _inverse(errors: Floats) -> Floats:
    """Of (..., n, n) covariances, which may be 0."""
    errors = errors + _TINY * np.eye(errors.shape[-1])
    return 1 / errors if errors.shape[-1] == 1 else np.linalg.inv(errors)


def has_full_rank(design: Floats) -> bool:
    """Whether no column follows from the others, whatever their units."""
    lengths = np.maximum(np.linalg.norm(design, axis=0), 1e-300)
    return bool(np.linalg.matrix_rank(design / lengths, 1e-8) == design.shape[1])
