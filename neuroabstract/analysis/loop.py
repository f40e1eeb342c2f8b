"""The one loop: score each subject in turn, while the nulls grow, and then test and tabulate."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial, reduce
from pathlib import Path
from tempfile import gettempdir

import numpy as np
from scipy import sparse

from neuroabstract.analysis import tables
from neuroabstract.analysis.checkpoint import Checkpoint
from neuroabstract.analysis.measure import Analysis, Measure, Plan
from neuroabstract.analysis.on_folds import ClassifierOptions
from neuroabstract.analysis.options import Options, TestOptions
from neuroabstract.analysis.population import Population, Sessions
from neuroabstract.analysis.record import record_of
from neuroabstract.analysis.shelf import Shelf
from neuroabstract.analysis.sources import Source, with_source
from neuroabstract.analysis.stacked import Stacked
from neuroabstract.analysis.verdict import DefaultTest
from neuroabstract.core.arrays import Floats, Ints
from neuroabstract.core.axes import Axis
from neuroabstract.core.claims import LABELS, THESE
from neuroabstract.core.errors import InputError, counted, named, warn
from neuroabstract.core.limits import MAX_NULL_VALUES
from neuroabstract.core.options import CorrectionOptions
from neuroabstract.core.record import Shuffling
from neuroabstract.core.workers import in_threads
from neuroabstract.inference.correction import Correction, false_discovery_rate, p_values
from neuroabstract.inference.engine import Scores
from neuroabstract.inference.null import MinimumNull, Null
from neuroabstract.inference.second_level import LEAST_SUBJECTS, SecondLevel
from neuroabstract.inference.shuffles import Shuffles
from neuroabstract.io.files import check_space
from neuroabstract.results.region_result import RegionResult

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
        if options.level == "pseudo-population" and measure.pools_itself:
            source = Sessions(source)
        elif options.level == "pseudo-population":
            source = Population(source, options, averages=measure.averages_runs)
        elif options.stacks_subjects and isinstance(options, ClassifierOptions):
            source = Stacked(source, options)
        return analyse(measure, source, options, folder)

    aligned = options.level != "subject" or options.stacks_subjects
    analysis = with_source(options, analysed, aligned=aligned)
    record, details = record_of(analysis), partial(tables.for_figures, analysis)
    warn(record["warnings"])
    return RegionResult(tables.of_analysis(analysis), record, analysis.places.footprint, details)


def analyse(measure: Measure, source: Source, options: Options, folder: Path | None) -> Analysis:
    """Score and test every site and target. Only prevalence reads the subjects twice."""
    plan, n_subjects = measure.planned(source.sample, options), len(source.sample.subjects)
    is_strict = measure.has_default_test and options.is_strict
    strict = DefaultTest(measure, source, plan, options) if is_strict else None
    is_shuffled = not strict or strict.of_accuracy == LABELS
    shuffles = shuffles_of(plan, options, n_subjects) if is_shuffled else []
    kept, minimum = Checkpoint(measure.name, source.sample, options, folder), None
    if options.test == "prevalence":  # A plan of its own, so that the group holds nobody twice.
        jobs = measure.planned(source.sample, options).jobs(kept.checked(source))
        minimum = reduce(np.fmin, (kept.finished[kept.carry_out(job, [])].values for job in jobs))

    subjects = kept.checked(source)
    if strict and options.permutations and isinstance(source, Population):
        source.passing = strict.witness.passing
    elif strict and options.permutations:
        subjects = strict.witness.passing(subjects)
        plan.listeners.append(strict.witness.see)
    found: dict[int | None, int] = {}
    for job in plan.jobs(subjects):
        if not found:  # The sites are known now, and a refusal comes before the work.
            _clustering(plan.places(source.places).sites, options)
            _check_size(job.n_sites * len(plan.targets) * options.permutations * bool(strict))
            nulls = open_nulls(shuffles, job.n_sites, minimum)
        is_tested = job.subject is None or options.level != "group-mean"
        found[job.subject] = kept.carry_out(job, nulls if is_tested else [])
    if isinstance(source, Population):  # Figures may read it again.
        source.passing = iter

    tested = kept.finished.only([found.pop(None)] if None in found else [*found.values()])
    each = kept.finished.only([*found.values()]) if found else Shelf().add(*_apart(tested[0]))
    places = plan.places(source.places)
    analysis = Analysis(measure, options, source, plan, places, each, tested)
    for some in shuffles:
        analysis.tests[plan.targets.names[some.target]] = Shuffling(
            shuffles=some.n_shuffles,
            exact=some.exact,
            smallest_p=some.smallest_p,
            regions_in_family=int((~np.isnan(analysis.values[some.target])).sum()),
        )
    if minimum is None:
        analysis.histograms = [_histogram(null, analysis.detailed) for null in nulls]
    if measure.is_tested:
        rows = (measure.test or usual_test)(analysis, nulls)
        if strict and options.permutations:
            rows = strict.columns(analysis, rows, partial(_clustering, options=options))
        analysis.test = _with_claims(analysis, rows, strict)
    measure.conclude(analysis)
    return analysis


def _with_claims(
    analysis: Analysis, rows: Sequence[dict[str, Floats]], strict: DefaultTest | None
) -> dict[str, Floats]:
    """The columns of all targets. One whose factor is confounded in everyone gets no p."""
    source, measure = analysis.source, analysis.measure
    designs = (source.given if isinstance(source, Population) else source).sample.designs
    for name, row in zip(analysis.plan.targets.names, rows, strict=True):
        units = [design.confound(name) for design in designs]
        is_whole = name in designs[0].factors or not measure.over_replicates
        if (measure.nulls or strict) and is_whole and all(units) and (analysis.tests or not strict):
            row |= {key: x * (0 if key == "cluster" else np.nan) for key, x in row.items()}
            reason = (
                f"each level lies in one {units[0]} of its own, so the two cannot be told apart"
            )
            analysis.not_computed.append({"column": "p", "factor": name, "reason": reason})
            analysis.warnings.append(f"{f'Factor {name}' if name else 'There'} has no p: {reason}.")
    test = finished(rows, analysis.options, spanned=analysis.spans_targets)
    if not measure.about_abstraction:
        return test
    ends = {"p": "p_aligned", "p_fwe": "p_aligned_fwe", "p_fdr": "p_aligned_fdr"}
    aligned = [{key: row.get(ends[key], row[key]) for key in ("p", "p_fwe")} for row in rows]
    scopes = strict.scopes() if strict else [THESE] * len(rows)
    last = {key: x for key, x in test.items() if key.startswith("p_reversed")}
    test = {key: x for key, x in test.items() if key not in (*ends.values(), *last)}
    test["scope"] = np.array(scopes, object)[:, None]
    return (
        test
        | {
            ends[key]: x
            for key, x in finished(
                aligned, analysis.options, spanned=analysis.spans_targets
            ).items()
        }
        | last
    )


def shuffles_of(plan: Plan, options: TestOptions, n_subjects: int) -> list[Shuffles]:
    """For each target, the shuffles of the test. Empty if it needs none."""
    if options.test != "permutation" and n_subjects < LEAST_SUBJECTS:
        raise InputError(
            f"A test over subjects needs at least {LEAST_SUBJECTS}, and the input has "
            f"{counted(n_subjects, 'subject')}."
        )
    if options.test == "random-effects" or not options.permutations:
        return []
    free, pooled = plan.null == "free" and plan.moves_cells, options.level == "across-subjects"
    draw = partial(
        Shuffles, null=plan.null, shared=options.shared, seed=options.seed, pooled=pooled
    )
    movable = enumerate(plan.movable(target, plan.null) for target in range(len(plan.targets)))
    return [draw(keys, f, permutations=options.permutations, free=free) for f, keys in movable]


def open_nulls(each: Sequence[Shuffles], n_sites: int, minimum: Floats | None = None) -> list[Null]:
    """An empty null for each target: of the mean score or, given the observed one, the lowest."""
    _check_size(size := n_sites * sum(of_target.n_shuffles for of_target in each))
    fix = "Set TMPDIR to a larger disk, or ask for fewer permutations"
    check_space(Path(gettempdir()), 8 * size, fix)
    if minimum is None:
        return [Null(of_target, n_sites) for of_target in each]
    return list(map(MinimumNull, each, minimum))


def _check_size(n_values: int) -> None:
    if n_values > MAX_NULL_VALUES:
        raise InputError(
            f"Shuffles × regions × factors is {n_values:,} and the limit is {MAX_NULL_VALUES:,}. "
            "Ask for fewer permutations."
        )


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


def joint_test(analysis: Analysis, nulls: Sequence[Null]) -> list[dict[str, Floats]]:
    """The same, for nulls whose draws serve all targets, which can so be corrected together."""
    options, values = analysis.options, analysis.values
    if not (nulls and options.spans_targets and options.test == "permutation") or options.clusters:
        return usual_test(analysis, nulls)

    def null() -> Iterator[Floats]:
        return map(np.hstack, zip(*(own.means() for own in nulls), strict=True))

    found = p_values(values.ravel(), null, step_down=options.correction == "step-down")
    analysis.spans_targets = True
    return [
        {"p": p, "p_fwe": fwe} for p, fwe in np.reshape(found, (2, *values.shape)).swapaxes(0, 1)
    ]


def finished(
    rows: Sequence[dict[str, Floats]], options: CorrectionOptions, *, spanned: bool = False
) -> dict[str, Floats]:
    """Stack the targets' columns, extend the family over them if asked to, and add the FDR."""
    test = {key: np.array([row[key] for row in rows]) for key in rows[0]}
    families = test["p"]
    if options.spans_targets:
        n_targets = 1 if spanned else (~np.isnan(families)).any(axis=1).sum()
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
    details = {key: x for key, x in pooled.details.items() if key not in ("accuracies", "chances")}
    return [Scores(values, {"chance": chance}, details) for values, chance in pairs]


def _histogram(null: Null, sites: Ints) -> Callable[[], tuple[Floats, ...]]:
    """It waits until it is drawn, unless that would keep a large null."""
    make = cache(partial(null.histogram, sites))
    return make if null.in_memory and len(sites) == null.n_regions else partial(tuple, make())
