"""The angles between the main effects of two factors."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd

from neuroabstract.analysis.loop import run
from neuroabstract.analysis.measure import Analysis, Measure, Plan
from neuroabstract.analysis.on_geometry import on_geometry
from neuroabstract.analysis.options import Options
from neuroabstract.analysis.replicates import SUMS, Replicated
from neuroabstract.analysis.sample import Sample
from neuroabstract.core.arrays import Floats, mean_of_scores
from neuroabstract.core.axes import FACTOR, Axis
from neuroabstract.core.design import Design
from neuroabstract.core.errors import InputError
from neuroabstract.geometry.cells import Cells
from neuroabstract.geometry.contrasts import View
from neuroabstract.geometry.grams import Grams, centred
from neuroabstract.geometry.parallelism import ZERO
from neuroabstract.inference.engine import Scores
from neuroabstract.measures.strength import LEAST_Z, lacking
from neuroabstract.results.region_result import RegionResult


def _pairs(design: Design) -> Axis:
    if len(design.factors) < 2:
        raise InputError(
            f"An angle lies between two factors, and only '{design.factors[0]}' is named. Give at "
            "least two factors."
        )
    return Axis(pd.DataFrame(combinations(design.factors, 2), columns=[FACTOR, "other"]))


def _plan(measure: Measure, sample: Sample, options: Options) -> Plan:
    sizes = tuple(map(len, sample.design.levels))
    pairs = list(combinations(range(len(sizes)), 2))
    plan = on_geometry(partial(_angles, sizes), targets=_pairs, crossed=True)
    how = Replicated(_summary, partial(_estimates, sizes), partial(_tested, sizes), two_sided=True)
    views = [list(map(View, pair)) for pair in pairs]
    return replace(plan(measure, sample, options), views=views, replicated=how)


def _main_effects(cells: Cells, pair: tuple[int, int]) -> Floats:
    """The weights of the cells in the centred effects of both factors' levels, one under another.

    They are those of least squares in an additive model, on the cells in which both vary, so cells
    may be missing. They are NaN where the cells do not tell a factor from the others.
    """
    used = np.isin(
        np.arange(len(cells.levels)), np.concatenate([cells.grids[f] for f in pair], None)
    )
    columns = [
        np.eye(n)[codes] * used[:, None]
        for n, codes in zip(cells.n_levels, cells.levels.T, strict=True)
    ]
    model, ends = np.hstack(columns), np.cumsum(cells.n_levels)
    contrasts = []
    for f in pair:
        has = columns[f].any(axis=0)[:, None]
        rows = np.split(np.eye(ends[-1]), ends[:-1])[f] * has
        contrasts.append((rows - rows.sum(axis=0) / max(1, has.sum())) * has)
    weights = (wanted := np.vstack(contrasts)) @ np.linalg.pinv(model, 1e-10)
    return weights if used.any() and np.allclose(weights @ model, wanted) else weights * np.nan


def _products(grams: Grams) -> tuple[list[Floats], Floats]:
    """Each pair's `_main_effects`, and the products between the cells per feature."""
    cells = grams.repeated.cells if grams.repeated else grams.cells
    n = np.where(grams.n_features, grams.n_features, np.nan)[:, None, None]
    weights = [_main_effects(cells, pair) for pair in combinations(range(len(cells.n_levels)), 2)]
    return weights, centred(grams.crossed if grams.repeated else grams.plain) / n


def _summary(grams: Grams) -> Floats:
    """For each pair in turn, the flat products between the effects of their levels."""
    weights, gram = _products(grams)
    return np.hstack([(w @ gram @ w.T).reshape(len(gram), -1) for w in weights]).T


def _blocks(sizes: Sequence[int], each: Floats) -> Iterator[tuple[Floats, Floats, Floats]]:
    """Of each pair: the first's products, those between the two, and the second's."""
    for first, second in combinations(sizes, 2):
        own, each = np.split(each, [(first + second) ** 2], axis=1)
        own = own.reshape(len(own), first + second, first + second, -1)
        yield own[:, :first, :first], own[:, :first, first:], own[:, first:, first:]


def _estimates(sizes: Sequence[int], each: Floats) -> dict[str, Floats]:
    """Ratios of means over subjects, since one subject's own ratio is unstable."""
    overlaps, cosines = [], []
    for blocks in _blocks(sizes, each):
        a, shared, b = (mean_of_scores((x**2).sum(axis=(1, 2))) for x in blocks)
        overlaps.append(shared / np.sqrt(a * b))
        first, second = (np.flatnonzero(np.nan_to_num(x).any(axis=(0, 2, 3))) for x in blocks[::2])
        a, b = (mean_of_scores(x.trace(axis1=1, axis2=2)) for x in blocks[::2])
        is_signed = len(first) == len(second) == 2
        along = 2 * mean_of_scores(blocks[1][:, first[0], second[0]]) if is_signed else np.nan
        cosines.append(along / np.sqrt(a * b))
    return {"overlap": np.array(overlaps), "cosine": np.array(cosines)}


def _tested(sizes: Sequence[int], each: Floats) -> list[Floats]:
    return [x.reshape(len(x), -1, x.shape[-1]) for _, x, _ in _blocks(sizes, each)]


def _angles(sizes: Sequence[int], grams: Grams) -> Scores:
    """Its details have the `lengths` of the (2, n_pairs) main effects, with their noise."""
    sums, (weights, gram) = _summary(grams), _products(grams)
    noise = (
        grams.noise / np.maximum(grams.n_features, 1)[:, None, None] ** 2
        if grams.repeated
        else 0 * gram
    )
    noise = noise + (ZERO * np.abs(gram).max(axis=(1, 2), keepdims=True)) ** 2 * np.eye(
        gram.shape[1]
    )
    pairs = zip(weights, combinations(sizes, 2), strict=True)
    forms = np.array([[w.T @ w for w in np.split(both, [first])] for both, (first, _) in pairs])
    lengths, errors = (
        np.einsum("pfij,rij->fpr", *own) for own in ((forms, gram), (forms @ forms, noise))
    )
    overlap = _estimates(sizes, sums[None])["overlap"]
    details = {SUMS: sums, "sizes": np.outer(sizes, np.ones(len(gram)))}
    return Scores(
        overlap,
        details=details | {"lengths": lengths + 0 * overlap, "errors": errors + 0 * overlap},
    )


def _pooled(each: Sequence[Scores]) -> dict[str, Floats]:
    """Only where both main effects stand out of the noise."""
    lengths, errors = (
        mean_of_scores(np.array([scores.details[key] for scores in each]))
        for key in ("lengths", "errors")
    )
    n = np.maximum(np.isfinite([scores.values for scores in each]).sum(axis=0), 1)
    is_clear = (lengths > LEAST_Z * np.sqrt(np.abs(errors) / n)).all(axis=0)
    sizes = each[0].details["sizes"][:, 0].astype(int).tolist()
    with np.errstate(divide="ignore", invalid="ignore"):
        found = _estimates(sizes, np.array([scores.details[SUMS] for scores in each]))
    return {column: np.where(is_clear, values, np.nan) for column, values in found.items()}


def _conclude(analysis: Analysis) -> None:
    """Say why a value is missing."""
    found, sites, targets = analysis.columns, analysis.places.sites, analysis.plan.targets
    absent, unscored = np.isnan(found["overlap"]), np.isnan(analysis.values)
    for column, which, reason in (
        ("overlap", unscored, "a main effect is zero, or the cells do not tell it from the others"),
        ("overlap", absent & ~unscored, "a main effect is not reliably above zero"),
        ("cosine", np.isnan(found["cosine"]) & ~absent, "a factor has more than two levels"),
    ):
        analysis.not_computed += lacking(column, which, sites, targets, reason)


ANGLES = Measure(
    name="angles",
    column="overlap",
    title="Angles between factors",
    label="Overlap of main effects",
    meaning="The overlap is 0 if two factors change the pattern along different directions, and 1"
    " if along the same.",
    plan=_plan,
    pooled=_pooled,
    conclude=_conclude,
    chance=0,
    over_replicates=True,
    levels=("subject", "pseudo-population"),
    methods="The overlap of two factors was tr(AB) / √(tr(A²) tr(B²)), where A and B are the "
    "second moments of their main effects over features. Where conditions were repeated, inner "
    "products were taken between independent partitions (after Walther et al. 2016). The terms "
    "that were tested were the products between the two main effects.",
    extras={
        "cosine": (
            "Cosine between main effects",
            "For two factors of two levels, the cosine was that between their main effects.",
        )
    },
)


@ANGLES.public(Options)
def angles(options: Options) -> RegionResult:
    """Measure whether two factors are coded along the same directions.

    The `overlap` of their main effects is 0 if these are orthogonal, and 1 if they fill the same
    directions alike. Two factors of two levels each have one axis, and also get the `cosine`
    between those axes, each taken from the first level to the second. Repeats are cross-validated.

    Returns
    -------
    RegionResult
        A row per region and pair of factors, with `factor`, `other`, `overlap` and `cosine`, their
        intervals, and the `p` of the two main effects being other than orthogonal.

    Examples
    --------
    >>> cells = {"colour": ["blue", "blue", "red", "red"], "shape": ["o", "x", "o", "x"]}
    >>> sheared = np.array([[0, 0], [1, 1], [2, 0], [3, 1]])
    >>> table = na.angles(sheared, cells, factors=list(cells)).table
    >>> table[["overlap", "cosine"]].round(3).to_numpy().tolist()
    [[0.5, 0.707]]
    """
    return run(ANGLES, options)
