"""The one loop: score each subject in turn, while the nulls grow, and then test and tabulate."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from tempfile import gettempdir

import numpy as np
from scipy import sparse

from neuroabstract.analysis import tables
from neuroabstract.analysis.checkpoint import Checkpoint
from neuroabstract.analysis.measure import Analysis, Measure, Plan
from neuroabstract.analysis.options import Options, TestOptions
from neuroabstract.analysis.population import Population
from neuroabstract.analysis.record import record_of
from neuroabstract.analysis.sources import Source, with_source
from neuroabstract.core.arrays import Floats, Ints
from neuroabstract.core.axes import Axis
from neuroabstract.core.errors import InputError, counted, named, warn
from neuroabstract.core.limits import MAX_NULL_VALUES
from neuroabstract.core.options import CorrectionOptions
from neuroabstract.core.workers import in_threads
from neuroabstract.inference.correction import ALPHA, Correction, false_discovery_rate
from neuroabstract.inference.engine import Scores
from neuroabstract.inference.null import MinimumNull, Null
from neuroabstract.inference.second_level import LEAST_SUBJECTS, SecondLevel
from neuroabstract.inference.shuffles import Shuffles
from neuroabstract.io.files import check_space
from neuroabstract.results.region_result import RegionResult

_CHECK_SHUFFLES = 199

_MANY_SITES = 2_000
"""With fewer, the correction takes less time than starting threads does."""


def run(measure: Measure, options: Options, folder: Path | None = None) -> RegionResult:
    """Read the sample, score and test it, and make the tables and the record.

    With a folder, a run that is killed can go on from what it has saved there.

    Returns
    -------
    RegionResult
        Its main table has a row for each site and target.
    """

    def analysed(source: Source) -> Analysis:
        source.averages = measure.averages_runs
        if options.level == "pseudo-population":
            source = Population(source, options, averages=measure.averages_runs)
        return analyse(measure, source, options, folder)

    analysis = with_source(options, analysed, aligned=options.level != "subject")
    record, details = record_of(analysis), partial(tables.for_figures, analysis)
    warn(record["warnings"])
    return RegionResult(tables.of_analysis(analysis), record, analysis.places.footprint, details)


def analyse(measure: Measure, source: Source, options: Options, folder: Path | None) -> Analysis:
    """Score and test every site and target. Only prevalence reads the subjects twice."""
    plan, n_subjects = measure.planned(source.sample, options), len(source.sample.subjects)
    shuffles = shuffles_of(plan, options, n_subjects)
    shared = _shared_shuffles(plan, options, n_subjects) if measure.about_abstraction else []
    kept, minimum = Checkpoint(measure.name, source.sample, options, folder), None
    if options.test == "prevalence":  # A plan of its own, so that the group holds nobody twice.
        jobs = measure.planned(source.sample, options).jobs(kept.checked(source))
        minimum = np.fmin.reduce([kept.carry_out(job, []).values for job in jobs])

    found: dict[int | None, Scores] = {}
    for job in plan.jobs(kept.checked(source)):
        if not found:  # The sites are known now, and a refusal comes before the work.
            _clustering(plan.places(source.places).sites, options)
            nulls = open_nulls(shuffles, job.n_sites, minimum)
            checks = open_nulls(shared, job.n_sites)
        is_tested = job.subject is None or options.level != "group-mean"
        found[job.subject] = kept.carry_out(job, nulls + checks if is_tested else [])
    tested = [found.pop(None)] if None in found else list(found.values())
    each, places = list(found.values()) or _apart(tested[0]), plan.places(source.places)
    analysis = Analysis(measure, options, source, plan, places, each, tested, shuffles)

    if minimum is None:
        analysis.histograms = [_histogram(null, analysis.detailed) for null in nulls]
    if measure.is_tested:
        rows = (measure.test or usual_test)(analysis, nulls)
        analysis.test = finished(rows, options) | _shared_test(checks, analysis.values)
    measure.conclude(analysis)
    return analysis


def shuffles_of(plan: Plan, options: TestOptions, n_subjects: int) -> list[Shuffles]:
    """For each target, the shuffles of the test. Empty if it needs none."""
    if options.test != "permutation" and n_subjects < LEAST_SUBJECTS:
        raise InputError(
            f"A test over subjects needs at least {LEAST_SUBJECTS}, and the input has "
            f"{counted(n_subjects, 'subject')}."
        )
    if options.test == "random-effects" or not options.permutations:
        return []
    return _shuffles(plan, options, plan.null, options.shared, options.permutations)


def _shared_shuffles(plan: Plan, options: TestOptions, n_subjects: int) -> list[Shuffles]:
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
    correct = _clustering(sites, options)

    def columns(null: Null) -> dict[str, Floats]:
        observed = values[null.shuffles.target]
        found = null.columns(observed, step_down=options.correction == "step-down")
        return found | (correct(*null.standardised(observed), False) if correct else {})

    return in_threads(columns, nulls, options.n_jobs if correct or len(sites) > _MANY_SITES else 1)


def _shared_test(nulls: Sequence[Null], values: Floats) -> dict[str, Floats]:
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


def _clustering(sites: Axis, options: CorrectionOptions) -> Correction | None:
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
    return SecondLevel(options.permutations, options.seed, _clustering(sites, options))


def _apart(pooled: Scores) -> list[Scores]:
    """The scores of each subject, where they were classified together."""
    pairs = zip(pooled.details["accuracies"], pooled.details["chances"], strict=True)
    return [Scores(values, {"chance": chance}, pooled.details) for values, chance in pairs]


def _histogram(null: Null, sites: Ints) -> Callable[[], tuple[Floats, ...]]:
    """It waits until it is drawn, unless that would keep a large null."""
    make = cache(partial(null.histogram, sites))
    return make if null.in_memory and len(sites) == null.n_regions else partial(tuple, make())
