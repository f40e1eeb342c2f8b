"""The user's own statistic of each region's Gram matrix."""

import reprlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from neuroabstract.analysis.loop import run
from neuroabstract.analysis.measure import Measure, Plan, all_cells, each_factor
from neuroabstract.analysis.on_geometry import on_geometry
from neuroabstract.analysis.options import Options
from neuroabstract.analysis.sample import Sample
from neuroabstract.core.arrays import Floats
from neuroabstract.core.declared import REQUIRED, Declared, option
from neuroabstract.core.errors import InputError, listed, named
from neuroabstract.geometry.grams import Grams, centred
from neuroabstract.inference.engine import Scores
from neuroabstract.results.region_result import RegionResult


@dataclass(frozen=True, eq=False)
class _Statistic(Declared):
    statistic: Callable[[Floats, pd.DataFrame], ArrayLike | Mapping[str, float]] = option(
        REQUIRED,
        "A function of `gram`, the (n_cells, n_cells) inner products of one region's centred cell "
        "means, and `cells`, a DataFrame with the levels of those cells. It returns one number, or "
        "one for each factor: in their order, or in a dict by their names.",
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class ScoreOptions(Options, _Statistic):
    """See `score`."""

    label: str = option("Score", "What figures and the report call it.")
    chance: float | None = option(
        None, "The value that means no effect. A t-test over subjects needs it.", span=(-np.inf,)
    )

    def __post_init__(self) -> None:
        if not callable(self.statistic):
            raise InputError("Give the statistic first: a function of `gram` and `cells`.")
        super().__post_init__()

    def settings(self) -> dict[str, Any]:
        name = getattr(self.statistic, "__name__", type(self.statistic).__name__)
        return super().settings() | {"statistic": name}


def _plan(measure: Measure, sample: Sample, options: ScoreOptions) -> Plan:
    """A first call, on the geometry of random patterns, tells what the statistic's targets are."""
    design, levels = sample.design, sample.cells[0].levels
    patterns = np.random.default_rng(0).standard_normal((len(levels), len(levels)))
    first = _value(options, centred(patterns @ patterns.T), design.labels(levels))
    if not first.ndim and options.null not in (None, "free"):
        raise InputError(
            f"The null {options.null} shuffles one factor, and the statistic gives one number for "
            f"all. Return one for each factor, or use {named('null', 'free')}."
        )

    @lru_cache(4)  # Shuffles leave the levels as they are, and a table is slow to make.
    def table(codes: bytes) -> pd.DataFrame:
        return design.labels(np.frombuffer(codes, int).reshape(-1, levels.shape[1]))

    def function(grams: Grams) -> Scores:
        cells = table(grams.cells.levels.tobytes())
        values = np.full((first.size, len(grams.plain)), np.nan)
        for region, gram in enumerate(grams.centred):
            if gram.any():
                values[:, region] = _value(options, gram, cells)
        values[np.isinf(values)] = np.nan
        chance = {} if options.chance is None else {"chance": np.full_like(values, options.chance)}
        return Scores(values, chance)

    planner = on_geometry(function, each_factor if first.ndim else all_cells)
    plan = planner(measure if first.ndim else replace(measure, nulls=("free",)), sample, options)
    naming = measure.naming | {"title": options.label, "label": options.label}
    return replace(plan, record={"measure": naming})


def _value(options: ScoreOptions, gram: Floats, cells: pd.DataFrame) -> Floats:
    """The statistic of one region, as an array of shape () or (n_factors,)."""
    found, factors = options.statistic(gram, cells), cells.columns
    with suppress(TypeError, ValueError):
        by_name = isinstance(found, Mapping | pd.Series) and set(found.keys()) == set(factors)
        value = np.array(pd.Series(found)[factors] if by_name else found, float)
        if found is not None and value.shape in ((), factors.shape):
            return value
    raise InputError(
        f"The statistic gave {reprlib.repr(found)}. Return one number, or one for each of the "
        f"factors {listed(factors)}."
    )


SCORE = Measure(
    name="score",
    column="score",
    title="Score",
    label="Score",
    meaning="The score is the authors' own statistic of the geometry of the conditions.",
    plan=_plan,
    options=ScoreOptions,
    chance=None,
    nulls=("within", "within-run", "free"),
    methods="The score was a statistic of our own ({statistic}) of the inner products between the "
    "centred condition means.",
)


@SCORE.public(ScoreOptions)
def score(options: ScoreOptions) -> RegionResult:
    """Compute your own statistic of each region's geometry, with a test, maps and a report.

    Larger values count as evidence. A statistic for each factor is tested as PS is, by shuffling
    that factor's levels. One of all cells together is tested by shuffling the cells.

    Returns
    -------
    RegionResult
        A row per region and any factor, with its `score`, `p` and `p_fwe`.

    Examples
    --------
    >>> def largest_share(gram, cells):
    ...     return np.linalg.eigvalsh(gram)[-1] / gram.trace()
    >>> square, cells = np.array([[0, 0], [0, 1], [2, 0], [2, 1]]), {"item": [*"abcd"]}
    >>> result = na.score(largest_share, square, cells, factors=["item"], permutations=0)
    >>> result.table["score"].round(2).tolist()
    [0.8]
    """
    return run(SCORE if options.chance is None else replace(SCORE, chance="chance"), options)
