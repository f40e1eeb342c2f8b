"""From a measure and its options to a result."""

from functools import partial
from pathlib import Path

from neuroabstract.analysis import remarks, tables
from neuroabstract.analysis.checkpoint import ChangedError
from neuroabstract.analysis.loop import Analysis, analyse
from neuroabstract.analysis.measure import Measure
from neuroabstract.analysis.options import Options
from neuroabstract.analysis.population import Population
from neuroabstract.analysis.sources import Source, with_source
from neuroabstract.core.axes import SITE_KEYS
from neuroabstract.core.errors import warn
from neuroabstract.core.record import RegionRecord
from neuroabstract.glm.record import first_level
from neuroabstract.results.region_result import RegionResult


def run(measure: Measure, options: Options, folder: Path | None = None) -> RegionResult:
    """Read the sample, score and test it, and make the tables and the record.

    With a folder, a run that is killed can go on from what it has saved there.
    """

    def analysed(source: Source) -> tuple[Analysis, Source]:
        scored = source
        if options.level == "pseudo-population":
            scored = Population(source, options, averages=measure.averages_runs)
        try:
            return analyse(measure, scored, options, folder), source
        except ChangedError:
            return analyse(measure, scored, options, folder), source

    analysis, given = with_source(options, analysed, aligned=options.level != "subject")
    record, found = _record(analysis, given), tables.of_analysis(analysis)
    if isinstance(population := analysis.source, Population):  # No session has a score of its own.
        record["subjects"] = [session.name for session in population.subjects]
        record["pseudo_trials"] = population.n_trials
        n_sessions = population.n_sessions.reshape(len(analysis.places.outer), -1).max(axis=1)
        main = found[measure.name]
        main["n_subjects"] *= n_sessions.repeat(len(main) // len(n_sessions))
        del found[f"{measure.name}_subjects"]
    warn(record["warnings"])
    details = partial(tables.for_figures, analysis)
    return RegionResult(found, record, analysis.places.footprint, details)


def _record(analysis: Analysis, given: Source) -> RegionRecord:
    sample, options, plan = given.sample, analysis.options, analysis.plan
    used = {"null": plan.null, "shuffle": "shared" if options.shared else "independent"}
    family = [key for key in analysis.places.sites.keys if key in SITE_KEYS]
    record = RegionRecord(
        simulated=sample.simulated,
        measure=analysis.measure.naming,
        axes={"family": family, "targets": list(plan.targets.keys.columns)},
        inputs=list(dict.fromkeys(s.origin for s in sample.subjects if s.origin)),
        subjects=remarks.scored_subjects(analysis),
        repeats=sample.repeats,
        factors=dict(zip(sample.design.factors, map(list, sample.design.levels), strict=True)),
        region_set=remarks.region_set(analysis),
        settings=options.settings() | given.settings | used,
        method=remarks.method(analysis),
        tests=remarks.tests(analysis),
        left_out=remarks.left_out(analysis),
        warnings=remarks.cautions(analysis),
    )
    if entries := remarks.not_computed(analysis):
        record["not_computed"] = entries
    record.update(plan.record | analysis.record)  # type: ignore[typeddict-item]
    if features := sample.subjects[0].provenance.get("features"):
        record["features"] = features
    if fitted := {s.name: s.provenance for s in sample.subjects if "runs" in s.provenance}:
        record["first_level"] = first_level(fitted)
    return record
