"""From a measure and its options to a result."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from neuroabstract.analysis import remarks, tables
from neuroabstract.analysis.checkpoint import ChangedError
from neuroabstract.analysis.loop import Analysis, analyse, scores_in_turn
from neuroabstract.analysis.measure import Measure
from neuroabstract.analysis.options import Options
from neuroabstract.analysis.pseudo_population import PseudoPopulation
from neuroabstract.analysis.sample import MissingObservationsError, Sample
from neuroabstract.analysis.scoring import Scoring
from neuroabstract.core.errors import warn
from neuroabstract.core.record import RegionRecord
from neuroabstract.glm.record import first_level
from neuroabstract.glm.stale import stale_stores
from neuroabstract.io.subjects import as_subjects
from neuroabstract.results.region_result import RegionResult


def run(measure: Measure, options: Options, folder: Path | None = None) -> RegionResult:
    """Read the sample, score and test it, and make the tables and the record.

    With a folder, a run that is killed can go on from what it has saved there.
    """
    make_sample = partial(Sample, as_subjects(options), options.factors, options.select)
    sample = make_sample()
    try:
        analysis, population = _analysed(measure, sample, options, folder)
    except MissingObservationsError:  # Rare, so the data are not read beforehand to look for them.
        sample = make_sample(sample.missing())
        analysis, population = _analysed(measure, sample, options, folder)
    scoring, joining = analysis.scoring, analysis.scoring.joining
    used = {"null": scoring.null, "shuffle": "shared" if options.shared else "independent"}
    warnings = stale_stores(sample.subjects) + remarks.cautions(analysis)
    record = RegionRecord(
        simulated=sample.simulated,
        measure=scoring.naming,
        inputs=list(dict.fromkeys(s.origin for s in sample.subjects if s.origin)),
        subjects=remarks.scored_subjects(analysis),
        repeats=sample.repeats,
        factors=dict(zip(sample.design.factors, map(list, sample.design.levels), strict=True)),
        region_set={"name": joining.region_set.name, **joining.region_set.about},
        settings=options.settings() | used,
        method=remarks.method(scoring),
        tests=remarks.tests(analysis),
        left_out=remarks.left_out(analysis),
        warnings=warnings,
    )
    record.update(scoring.record_keys())  # type: ignore[typeddict-item]
    if features := sample.subjects[0].provenance.get("features"):
        record["features"] = features
    if fitted := {s.name: s.provenance for s in sample.subjects if "runs" in s.provenance}:
        record["first_level"] = first_level(fitted)
    found = tables.of_analysis(analysis)
    if population:
        population.describe(record, found)
    warn(warnings)
    for_figures = partial(tables.for_figures, analysis, _in_detail(analysis))
    return RegionResult(found, record, joining.footprint, for_figures)


def _analysed(
    measure: Measure, sample: Sample, options: Options, folder: Path | None
) -> tuple[Analysis, PseudoPopulation | None]:
    population = None
    if options.level == "pseudo-population":
        population = PseudoPopulation(measure, sample, options)
        sample, options = population.sample, population.options
    try:
        return analyse(measure.bind(measure, sample, options), folder), population
    except ChangedError:
        return analyse(measure.bind(measure, sample, options), folder), population


def _in_detail(analysis: Analysis) -> Scoring:
    """Of too many regions no details were kept, so the strongest are scored again, unshuffled."""
    scoring = analysis.scoring
    has_details = type(scoring).figure_tables is not Scoring.figure_tables
    if len(analysis.detailed) == len(analysis.regions) or not has_details:
        return scoring
    options = replace(scoring.options, permutations=0, test="permutation")
    again = scoring.measure.bind(scoring.measure, scoring.sample, options)
    again.joining = scoring.joining
    for _ in scores_in_turn(again, lambda _: [], analysis.detailed):
        pass
    return again
