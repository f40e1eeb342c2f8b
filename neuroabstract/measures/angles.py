"""The angles between the main effects of two factors."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from neuroabstract.analysis.loop import run
from neuroabstract.analysis.measure import Analysis, Measure
from neuroabstract.analysis.on_geometry import on_geometry
from neuroabstract.analysis.options import Options
from neuroabstract.core.arrays import Floats, mean_of_scores
from neuroabstract.core.axes import FACTOR, Axis
from neuroabstract.core.design import Design
from neuroabstract.core.errors import InputError
from neuroabstract.geometry.cells import Cells
from neuroabstract.geometry.grams import Grams, centred
from neuroabstract.geometry.parallelism import ZERO
from neuroabstract.inference.engine import Scores
from neuroabstract.measures.strength import lacking
from neuroabstract.results.region_result import RegionResult

_LEAST_Z = 3
"""Each main effect must be this many standard errors of noise above zero."""


def _pairs(design: Design) -> Axis:
    if len(design.factors) < 2:
        raise InputError(
            f"An angle lies between two factors, and only '{design.factors[0]}' is named. Give at "
            "least two factors."
        )
    return Axis(pd.DataFrame(combinations(design.factors, 2), columns=[FACTOR, "other"]))


def _main_effects(cells: Cells) -> list[Floats]:
    """For each factor, the (n_levels, n_cells) weights that give its levels' centred effects.

    They are those of least squares in an additive model, so cells may be missing. They are NaN
    where the cells do not tell a factor from the others.
    """
    columns = [codes[:, None] == np.unique(codes) for codes in cells.levels.T]
    model = np.hstack(columns).astype(float)
    ends = np.cumsum([some.shape[1] for some in columns])
    contrasts = [rows - rows.mean(axis=0) for rows in np.split(np.eye(ends[-1]), ends[:-1])]
    inverse = np.linalg.pinv(model, 1e-10)
    weights = [contrast @ inverse for contrast in contrasts]
    pairs = zip(weights, contrasts, strict=True)
    return [w if np.allclose(w @ model, contrast) else w * np.nan for w, contrast in pairs]


def _angles(grams: Grams) -> Scores:
    """Its details are the (n_pairs, n_regions) terms of the ratios, per feature.

    With A and B the second moments of the two main effects, `shared` is tr(AB), and `squares` holds
    tr(A²) and tr(B²). `along` and `lengths` are those of a cosine, with their noise in `errors`.
    """
    cells = grams.repeated.cells if grams.repeated else grams.cells
    n = np.where(grams.n_features, grams.n_features, np.nan)[:, None, None]
    gram = centred(grams.crossed if grams.repeated else grams.plain) / n
    noise = grams.noise / n**2 if grams.repeated else 0 * gram
    noise = noise + (ZERO * np.abs(gram).max(axis=(1, 2), keepdims=True)) ** 2 * np.eye(len(cells))
    weights = _main_effects(cells)
    own = [w @ gram @ w.T for w in weights]
    squares = np.array([(products**2).sum(axis=(1, 2)) for products in own])
    lengths = np.array([products.trace(axis1=1, axis2=2) for products in own])
    errors = np.array([(w.T @ w @ w.T @ w * noise).sum(axis=(1, 2)) for w in weights])

    pairs = np.array(np.triu_indices(len(weights), 1))
    between = [weights[f] @ gram @ weights[g].T for f, g in pairs.T]
    signed = [cells.n_levels[f] == cells.n_levels[g] == 2 for f, g in pairs.T]
    shared = np.array([(products**2).sum(axis=(1, 2)) for products in between])
    along = np.where(np.c_[signed], [2 * products[:, 0, 0] for products in between], np.nan)
    terms = {"shared": shared, "along": along, "squares": squares[pairs]}
    terms |= {"lengths": lengths[pairs], "errors": errors[pairs]}
    overlap = shared / np.sqrt(squares[pairs].prod(axis=0))
    return Scores(overlap, details={key: x + 0 * overlap for key, x in terms.items()})


def _pooled(each: Sequence[Scores]) -> dict[str, Floats]:
    """Ratios of means over subjects, since one subject's own ratio is unstable."""
    shared, along, squares, lengths, errors = (
        mean_of_scores(np.array([scores.details[key] for scores in each]))
        for key in ("shared", "along", "squares", "lengths", "errors")
    )
    n = np.maximum(np.isfinite([scores.values for scores in each]).sum(axis=0), 1)
    clear = np.where(lengths > _LEAST_Z * np.sqrt(np.abs(errors) / n), 1, np.nan).prod(axis=0)
    return {
        "overlap": shared / np.sqrt(clear * squares.prod(axis=0)),
        "cosine": along / np.sqrt(clear * lengths.prod(axis=0)),
    }


def _conclude(analysis: Analysis) -> None:
    """Say why a value is missing."""
    found, sites, targets = _pooled(analysis.tested), analysis.places.sites, analysis.plan.targets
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
    plan=on_geometry(_angles, targets=_pairs, crossed=True),
    pooled=_pooled,
    conclude=_conclude,
    chance=None,
    methods="The overlap of two factors was tr(AB) / √(tr(A²) tr(B²)), where A and B are the "
    "second moments of their main effects over features. Where conditions were repeated, inner "
    "products were taken between independent partitions (after Walther et al. 2016).",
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
        A row per region and pair of factors, with `factor`, `other`, `overlap` and `cosine`.

    Examples
    --------
    >>> cells = {"colour": ["blue", "blue", "red", "red"], "shape": ["o", "x", "o", "x"]}
    >>> sheared = np.array([[0, 0], [1, 1], [2, 0], [3, 1]])
    >>> table = na.angles(sheared, cells, factors=list(cells)).table
    >>> table[["overlap", "cosine"]].round(3).to_numpy().tolist()
    [[0.5, 0.707]]
    """
    return run(ANGLES, options)
