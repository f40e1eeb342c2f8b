"""From the options of a test to its shuffles, its nulls and its corrected columns."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from tempfile import gettempdir

import numpy as np
from scipy import sparse

from neuroabstract.analysis.measure import Analysis, Plan
from neuroabstract.analysis.options import TestOptions
from neuroabstract.core.arrays import Floats
from neuroabstract.core.axes import Axis
from neuroabstract.core.errors import InputError, counted, named
from neuroabstract.core.limits import MAX_NULL_VALUES
from neuroabstract.core.options import CorrectionOptions
from neuroabstract.core.workers import in_threads
from neuroabstract.inference.correction import ALPHA, Correction, false_discovery_rate
from neuroabstract.inference.null import MinimumNull, Null
from neuroabstract.inference.second_level import LEAST_SUBJECTS, SecondLevel
from neuroabstract.inference.shuffles import Shuffles
from neuroabstract.io.files import check_space

_CHECK_SHUFFLES = 199

_MANY_SITES = 2_000
"""With fewer, the correction takes less time than starting threads does."""


def shuffles(plan: Plan, options: TestOptions, n_subjects: int) -> list[Shuffles]:
    """For each target, the shuffles of the test. Empty if it needs none."""
    if options.test != "permutation" and n_subjects < LEAST_SUBJECTS:
        raise InputError(
            f"A test over subjects needs at least {LEAST_SUBJECTS}, and the input has "
            f"{counted(n_subjects, 'subject')}."
        )
    if options.test == "random-effects" or not options.permutations:
        return []
    return _shuffles(plan, options, plan.null, options.shared, options.permutations)


def shared_shuffles(plan: Plan, options: TestOptions, n_subjects: int) -> list[Shuffles]:
    """Shuffles that show whether a finding could be a geometry that the subjects share."""
    if options.shared or n_subjects < 2 or not options.permutations or plan.null == "within-run":
        return []
    null = "within" if plan.null == "whole-subject" else plan.null
    return _shuffles(plan, options, null, True, min(_CHECK_SHUFFLES, options.permutations))


def _shuffles(plan: Plan, options: TestOptions, null: str, shared: bool, n: int) -> list[Shuffles]:
    free, pooled = null == "free" and plan.moves_cells, options.level == "across-subjects"
    draw = partial(Shuffles, null=null, shared=shared, permutations=n, seed=options.seed)
    movable = (plan.movable(target, null) for target in range(len(plan.targets)))
    return [draw(keys, target, free=free, pooled=pooled) for target, keys in enumerate(movable)]


def open_nulls(each: Sequence[Shuffles], n_sites: int, minimum: Floats | None = None) -> list[Null]:
    """An empty null for each target: of the mean score or, given the observed one, the lowest."""
    size = n_sites * sum(of_target.n_shuffles for of_target in each)
    if size > MAX_NULL_VALUES:
        raise InputError(
            f"Shuffles × regions × factors is {size:,} and the limit is {MAX_NULL_VALUES:,}. "
            "Ask for fewer permutations."
        )
    fix = "Set TMPDIR to a larger disk, or ask for fewer permutations"
    check_space(Path(gettempdir()), 8 * size, fix)
    if minimum is None:
        return [Null(of_target, n_sites) for of_target in each]
    return list(map(MinimumNull, each, minimum))


def usual_test(analysis: Analysis, nulls: Sequence[Null]) -> list[dict[str, Floats]]:
    """Test against the nulls, or for random effects against chance over subjects.

    Returns
    -------
    list of dict
        For each target its (n_sites,) columns, with at least `p` and `p_fwe`.
    """
    measure, options, sites = analysis.measure, analysis.options, analysis.places.sites
    values, each = analysis.values, analysis.each
    if options.test == "random-effects":
        tests = second_level(sites, options)
        pairs = ((s.values, np.asarray(s.columns.get("chance", measure.chance))) for s in each)
        # Tied classes score chance but for rounding, which must not count as everyone's effect.
        excess = [np.where(np.isclose(x, chance, 1e-12, 0), 0, x - chance) for x, chance in pairs]
        return [tests.one_sample(x, two_sided=measure.two_sided) for x in np.stack(excess, axis=1)]
    if not nulls:
        return [{"p": row * np.nan, "p_fwe": row * np.nan} for row in values]
    correct = clustering(sites, options)

    def columns(null: Null) -> dict[str, Floats]:
        observed = values[null.shuffles.target]
        found = null.columns(observed, step_down=options.correction == "step-down")
        return found | (correct(*null.standardised(observed), False) if correct else {})

    return in_threads(columns, nulls, options.n_jobs if correct or len(sites) > _MANY_SITES else 1)


def shared_test(nulls: Sequence[Null], values: Floats) -> dict[str, Floats]:
    """The column `p_shared`, which is NaN where the design has too few labellings to reject."""
    p = [
        null.columns(observed, step_down=False)["p"]
        * (1 if null.shuffles.smallest_p <= ALPHA else np.nan)
        for null, observed in zip(nulls, values, strict=False)
    ]
    return {"p_shared": np.array(p)} if p else {}


def finished(rows: Sequence[dict[str, Floats]], options: CorrectionOptions) -> dict[str, Floats]:
    """Stack the targets' columns, extend the family over them if asked to, and add the FDR."""
    test = {key: np.array([row[key] for row in rows]) for key in rows[0]}
    families = test["p"]
    if options.family == "regions-and-factors":
        n_targets = (~np.isnan(families)).any(axis=1).sum()
        test["p_fwe"], families = np.minimum(test["p_fwe"] * n_targets, 1), families.reshape(1, -1)
    if options.fdr:
        test["p_fdr"] = np.reshape(list(map(false_discovery_rate, families)), test["p"].shape)
    return test


def clustering(sites: Axis, options: CorrectionOptions) -> Correction | None:
    """The correction over neighbours, if one is asked for."""
    if not options.clusters:
        return None
    if sites.neighbours is None or not sites.neighbours.count_nonzero():
        raise InputError(
            f"{named('correction', options.correction)} joins neighbouring regions, and these have "
            "no neighbours. Use it with a searchlight or over time, or leave it out."
        )
    from neuroabstract.inference.clusters import Clustering

    links = sparse.csr_array(sites.neighbours != 0)
    threshold = options.cluster_threshold if options.correction == "cluster" else None
    return Clustering(links + links.T, threshold)


def second_level(sites: Axis, options: CorrectionOptions) -> SecondLevel:
    """The tests over subjects, with the correction that is asked for."""
    return SecondLevel(options.permutations, options.seed, clustering(sites, options))
