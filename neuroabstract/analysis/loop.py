"""The one loop: score each subject in turn, while the nulls grow, and then test and tabulate."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np

from neuroabstract.analysis import tables, testing
from neuroabstract.analysis.checkpoint import Checkpoint
from neuroabstract.analysis.measure import Analysis, Measure
from neuroabstract.analysis.options import Options
from neuroabstract.analysis.population import Population
from neuroabstract.analysis.record import record_of
from neuroabstract.analysis.sources import Source, with_source
from neuroabstract.core.arrays import Floats, Ints
from neuroabstract.core.errors import warn
from neuroabstract.inference.engine import Scores
from neuroabstract.inference.null import Null
from neuroabstract.results.region_result import RegionResult


def run(measure: Measure, options: Options, folder: Path | None = None) -> RegionResult:
    """Read the sample, score and test it, and make the tables and the record.

    With a folder, a run that is killed can go on from what it has saved there.

    Returns
    -------
    RegionResult
        Its main table has a row for each site and target.
    """

    def analysed(source: Source) -> Analysis:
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
    shuffles = testing.shuffles(plan, options, n_subjects)
    shared = testing.shared_shuffles(plan, options, n_subjects) if measure.about_abstraction else []
    kept, minimum = Checkpoint(measure.name, source.sample, options, folder), None
    if options.test == "prevalence":  # A plan of its own, so that the group holds nobody twice.
        jobs = measure.planned(source.sample, options).jobs(kept.checked(source))
        minimum = np.fmin.reduce([kept.carry_out(job, []).values for job in jobs])

    found: dict[int | None, Scores] = {}
    for job in plan.jobs(kept.checked(source)):
        if not found:  # The sites are known now, and a refusal comes before the work.
            testing.clustering(plan.places(source.places).sites, options)
            nulls = testing.open_nulls(shuffles, job.n_sites, minimum)
            checks = testing.open_nulls(shared, job.n_sites)
        is_tested = job.subject is None or options.level != "group-mean"
        found[job.subject] = kept.carry_out(job, nulls + checks if is_tested else [])
    tested = [found.pop(None)] if None in found else list(found.values())
    each, places = list(found.values()) or _apart(tested[0]), plan.places(source.places)
    analysis = Analysis(measure, options, source, plan, places, each, tested, shuffles)

    if minimum is None:
        analysis.histograms = [_histogram(null, analysis.detailed) for null in nulls]
    if measure.is_tested:
        rows = (measure.test or testing.usual_test)(analysis, nulls)
        beside = testing.shared_test(checks, analysis.values)
        analysis.test = testing.finished(rows, options) | beside
    measure.conclude(analysis)
    return analysis


def _apart(pooled: Scores) -> list[Scores]:
    """The scores of each subject, where they were classified together."""
    pairs = zip(pooled.details["accuracies"], pooled.details["chances"], strict=True)
    return [Scores(values, {"chance": chance}, pooled.details) for values, chance in pairs]


def _histogram(null: Null, sites: Ints) -> Callable[[], tuple[Floats, ...]]:
    """It waits until it is drawn, unless that would keep a large null."""
    make = cache(partial(null.histogram, sites))
    return make if null.in_memory and len(sites) == null.n_regions else partial(tuple, make())
