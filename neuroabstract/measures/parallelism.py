"""The parallelism score, plain and cross-validated."""

from collections.abc import Sequence
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd

from neuroabstract.analysis.contexts import NOISE, SIGNAL, lengths_of, stacked
from neuroabstract.analysis.loop import run
from neuroabstract.analysis.measure import Analysis, Measure
from neuroabstract.analysis.on_geometry import on_geometry
from neuroabstract.analysis.options import Options
from neuroabstract.core.arrays import Bools, Floats, mean_of_scores
from neuroabstract.core.axes import FACTOR, crossed
from neuroabstract.core.options import CORRECTIONS
from neuroabstract.geometry.grams import Grams
from neuroabstract.geometry.parallelism import (
    can_tabulate,
    grouped_rows,
    pair_scores,
    score_table,
    table_rows,
)
from neuroabstract.inference.engine import Scores
from neuroabstract.inference.lengths import weighted
from neuroabstract.inference.ratio import ratio
from neuroabstract.inference.shuffles import Draw
from neuroabstract.io.distances import FROM_DISTANCES
from neuroabstract.measures.strength import GAIN, SHAPE, TOO_WEAK, WORDS, lacking
from neuroabstract.results.region_result import RegionResult

_OF_FEATURES = "ps_mean_removed", "effective_features"


def _parallelism(grams: Grams) -> Scores:
    """Its details are the PS of each factor's `pairs` of levels in turn, and any `moments`."""
    pairs, without_mean = _pair_scores(grams), _pair_scores(grams.without_mean)
    values, details = np.array(list(map(mean_of_scores, pairs))), {"pairs": np.vstack(pairs)}
    if grams.moments is not None:
        details |= {"moments": grams.moments} | lengths_of(grams, noise=True)
    total, squares = grams.loudness.transpose(1, 2, 0)
    controls = np.array(list(map(mean_of_scores, without_mean))), total**2 / squares + 0 * values
    columns = dict(zip(_OF_FEATURES, controls, strict=True))
    return Scores(values, columns, details, partial(_shuffled, grams))


def _pair_scores(grams: Grams) -> list[Floats]:
    """For each factor, (n_pairs, n_regions)."""
    if grams.is_tiled:
        from neuroabstract.geometry.relabelled import tiled_pair_scores

        each = (tiled_pair_scores(grams.tiles, grid) for grid in grams.cells.grids)
        return [scores[:, : len(grams.plain)] for scores in each]
    regions_last = np.ascontiguousarray(grams.plain.T)
    return [pair_scores(regions_last, grid) for grid in grams.cells.grids]


def _shuffled(grams: Grams, draw: Draw, scored: Bools) -> Floats:
    """(n_shuffles, n_regions): the PS of the draw's factor, from a table where one serves."""
    sources, grid = draw.sources, grams.cells.grids[draw.target]
    if draw.null != "within" or not can_tabulate(grid):
        values = np.full((len(sources), len(scored)), np.nan)
    elif grams.compiled:
        from neuroabstract.geometry.tabulated import reordered_scores

        rows = draw.once(grouped_rows, lambda: grouped_rows(sources, grid))
        values = reordered_scores(grams.tiles, grid, rows)[:, : len(scored)]
    else:
        table = score_table(np.ascontiguousarray(grams.plain.T), grid)
        values = draw.once(table_rows, lambda: table_rows(sources, grid)) @ table
    # With a zero coding vector, which level pairs have a score depends on the shuffle.
    if (rest := scored & np.isnan(values[0])).any():
        from neuroabstract.geometry.relabelled import relabelled_scores

        if rest.all():
            return relabelled_scores(grams.of_means, grams.cells, draw.target, sources)
        values[:, rest] = relabelled_scores(grams.of_means[rest], grams.cells, draw.target, sources)
    return values


def _moments(each: Sequence[Scores]) -> Floats:
    return np.array([scores.details["moments"] for scores in each if "moments" in scores.details])


def _ps_cv(each: Sequence[Scores]) -> dict[str, Floats]:
    each = [scores for scores in each if "moments" in scores.details]
    rows = []
    for f, own in enumerate(np.moveaxis(_moments(each), 2, 0) if each else ()):
        lengths = stacked(each, SIGNAL, f)
        noise = stacked(each, NOISE, f).reshape(*lengths.shape[:2], -1, own.shape[-1])
        moments, gain = weighted(own, lengths, noise[:, :, [0, -1]])
        rows.append([*ratio(moments), gain])
    names = SHAPE, f"{SHAPE}_low", f"{SHAPE}_high", GAIN
    return dict(zip(names, np.stack(rows, axis=1), strict=True)) if rows else {}


def _conclude(analysis: Analysis) -> None:
    """Add the table of pairs of levels, and say where there is no `ps_cv`."""
    sample, sites, entries = analysis.source.sample, analysis.places.sites, analysis.not_computed
    each = zip(sample.design.factors, sample.design.levels, strict=True)
    rows = [(factor, *pair) for factor, levels in each for pair in combinations(levels, 2)]
    pairs = pd.DataFrame(rows, columns=[FACTOR, "level_a", "level_b"])
    ps = analysis.tested.mean(lambda scores: scores.details["pairs"])
    analysis.tables["pairs"] = crossed(sites.keys, pairs).assign(ps=ps.T.ravel())

    if FROM_DISTANCES in sample.subjects[0].provenance:
        analysis.blank = _OF_FEATURES
        entries += [{"column": key, "reason": "distances hold no features"} for key in _OF_FEATURES]
    if SHAPE not in analysis.columns:
        reason = "no condition comes in two partitions of the data"
        entries.append({"column": SHAPE, "reason": reason})
        return
    known = ~np.isnan(analysis.columns.get("parallel_signal", np.nan * analysis.values))
    absent = partial(lacking, SHAPE, sites=sites, targets=analysis.plan.targets)
    entries += absent(np.isnan(analysis.columns[SHAPE]) & known, why=TOO_WEAK)
    entries += absent(~known, why="too few usable features, or too few contexts are repeated")
    if len(sample.subjects) > 1:
        reason = "a subject's own is n/a where their signal is too weak or has no repeats"
        entries.append({"table": "ps_subjects", "column": SHAPE, "reason": reason})


PS = Measure(
    name="ps",
    column="ps",
    title="Parallelism",
    label="Parallelism score",
    short="PS",
    meaning="The parallelism score (PS) is 1 if a factor changes the pattern in the same "
    "direction in every context, and 0 if in unrelated directions.",
    plan=on_geometry(_parallelism, crossed=True),
    pooled=_ps_cv,
    conclude=_conclude,
    shows_geometry=True,
    chance=0,
    nulls=("within", "within-run", "free"),
    corrections=tuple(CORRECTIONS),
    about_abstraction=True,
    methods="The parallelism score (Bernardi et al. 2020) was the mean cosine between the coding "
    "vectors of two levels in different contexts, averaged over pairs of levels (Ito et al. 2022).",
    extras={
        SHAPE: WORDS[SHAPE],
        GAIN: (
            "Gain ratio",
            "The gain ratio was the length of the coding vectors in the context where they were "
            "shortest, over that where they were longest.",
        ),
        "ps_mean_removed": (
            "PS with the mean removed",
            "PS was also computed with each pattern's mean over the region removed.",
        ),
        "effective_features": (
            "Effective number of features",
            "The effective number of features was (Σw)² / Σw², where w is a feature's squared "
            "weight in the coding vectors.",
        ),
    }
    | WORDS,
    examples=("--region-set glasser", "activations.tsv --factors load,category --region-set cabnp"),
)


@PS.public(Options)
def parallelism(options: Options) -> RegionResult:
    """Measure how parallel each factor's coding vectors are across the other factors' levels.

    For two levels of a factor, each combination of the other factors gives a coding vector: the
    difference of the two mean patterns. The parallelism score (PS) is the mean cosine between those
    vectors, averaged over pairs of levels (Bernardi et al. 2020; Ito et al. 2022). Noise shrinks
    it. Where cells are repeated, `ps_cv` gives an estimate that noise does not bias, with a 95%
    interval. `signal` is the strength of the code, and `gain_ratio` the length of its shortest
    coding vector over that of its longest.

    Returns
    -------
    RegionResult
        A row per region and factor, with its `ps`, `p` and `p_fwe`. Its `pairs` have the PS of each
        pair of levels.

    Examples
    --------
    >>> cells = {"colour": ["red", "red", "blue", "blue"], "shape": ["o", "x", "o", "x"]}
    >>> square = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    >>> na.parallelism(square, cells, factors=list(cells), permutations=0).table["ps"].tolist()
    [1.0, 1.0]
    """
    return run(PS, options)
