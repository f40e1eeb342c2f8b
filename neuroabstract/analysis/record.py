"""The record of an analysis: what was tested, what was left out, and what is doubtful."""

from itertools import compress
from typing import Any

import numpy as np

from neuroabstract.analysis import design_remarks, tables
from neuroabstract.analysis.measure import Analysis
from neuroabstract.analysis.population import Population
from neuroabstract.analysis.sample import Sample
from neuroabstract.analysis.sources import Pooled
from neuroabstract.core.arrays import Bools, Floats
from neuroabstract.core.axes import FACTOR, SITE_KEYS, Axis
from neuroabstract.core.claims import ITEMS, KINDS
from neuroabstract.core.errors import counted, joined, listed, named
from neuroabstract.core.patterns import SENSORS, TIME_UNIT
from neuroabstract.core.record import Groups, RegionRecord
from neuroabstract.geometry.parallelism import has_pair
from neuroabstract.glm.record import first_level
from neuroabstract.inference.correction import ALPHA
from neuroabstract.io.distances import FROM_DISTANCES


def record_of(analysis: Analysis) -> RegionRecord:
    """The record of a finished analysis. That of a pseudo-population describes its sessions."""
    source, options, plan = analysis.source, analysis.options, analysis.plan
    sample = source.given.sample if isinstance(source, Pooled) else source.sample
    used: dict[str, str | None] = {
        "null": plan.null,
        "shuffle": "shared" if options.shared else "independent",
    }
    if _is_strict(analysis):
        used = {"null": None, "shuffle": None}
    family = [key for key in analysis.places.sites.keys if key in SITE_KEYS]
    record = RegionRecord(
        simulated=sample.simulated,
        measure=analysis.measure.naming,
        axes={"family": family, "targets": list(plan.targets.keys.columns)},
        inputs=list(dict.fromkeys(s.origin for s in sample.subjects if s.origin)),
        subjects=_scored_subjects(analysis),
        repeats=sample.repeats,
        factors=dict(zip(sample.design.factors, map(list, sample.design.levels), strict=True)),
        region_set=_region_set(analysis),
        settings=options.settings() | source.settings | used,
        method=_method(analysis),
        tests=analysis.tests,
        groups=groups_of(sample),
        left_out=_left_out(analysis),
        warnings=_cautions(analysis),
    )
    if unit := options.time_unit or sample.subjects[0].provenance.get(TIME_UNIT):
        record["axes"]["time_unit"] = unit
    if entries := [*analysis.not_computed, *tables.cut_short(analysis)]:
        record["not_computed"] = entries
    record.update(plan.record | analysis.record)  # type: ignore[typeddict-item]
    if isinstance(source, Pooled):
        record["subjects"] = [member.name for member in source.members]
    if analysis.spans_targets:
        record["spans_targets"] = True
    if isinstance(source, Population):
        record["pseudo_trials"] = source.n_trials
        record.update(source.record)  # type: ignore[typeddict-item]
    if features := sample.subjects[0].provenance.get("features"):
        record["features"] = features
    if kind := sample.subjects[0].provenance.get(FROM_DISTANCES):
        record["distances"] = kind
    if fitted := {s.name: s.provenance for s in sample.subjects if "runs" in s.provenance}:
        record["first_level"] = first_level(fitted)
    return record


def _is_strict(analysis: Analysis) -> bool:
    return analysis.measure.has_default_test and analysis.options.is_strict


def groups_of(sample: Sample) -> Groups:
    each = [design.shared for design in sample.designs]
    pairs = zip(sample.subjects, sample.designs, sample.cells, strict=True)
    return Groups(
        units=list(dict.fromkeys(sharing.unit for sharing in each)),
        items=list(dict.fromkeys(column for sharing in each for column in sharing.items)),
        unrepeated=[subject.name for subject, design, cells in pairs if len(design) == len(cells)],
    )


def _method(analysis: Analysis) -> str:
    """One line on the test."""
    options = analysis.options
    correction = f"Correction: {'FDR' if options.fdr else options.correction}."
    unit = "session" if options.level == "pseudo-population" else "subject"
    if options.test == "random-effects":
        if options.fdr or not options.permutations:
            rule = correction if options.fdr else "Uncorrected."
            return f"Random-effects t-test over {unit}s. {rule}"
        rule = options.correction if options.clusters else "step-down"
        return f"Random-effects t-test over {unit}s, seed {options.seed}. Correction: {rule}."
    if not analysis.tests:
        return "Not tested."
    if _is_strict(analysis):
        kinds = dict.fromkeys(kind for test in analysis.tests.values() for kind in test["kinds"])
        names = ", ".join(KINDS[kind][0].format(unit=unit) for kind in kinds) or "none"
        return f"Tests: {names}; seed {options.seed}. {correction}"
    of = "Minimum over subjects (prevalence). " if options.test == "prevalence" else ""
    kind = "shared" if options.shared else "independent"
    return f"{of}Null: {analysis.plan.null}, {kind} shuffles, seed {options.seed}. {correction}"


def _scored_subjects(analysis: Analysis) -> list[str]:
    """Those who have a score anywhere, or everyone if nobody has."""
    names = [subject.name for subject in analysis.source.sample.subjects]
    return list(compress(names, analysis.scored)) or names


def _region_set(analysis: Analysis) -> dict[str, str]:
    """What the record says of the regions, with their sentences for the methods."""
    places, options = analysis.places, analysis.options
    sentences = [places.about.get("methods"), places.neighbours_in_words * options.clusters]
    has_sizes = places.about["name"] != "all" and options.level != "pseudo-population"
    if options.min_coverage and has_sizes:
        sentences.append(
            f"A region had no score in a subject where less than {100 * options.min_coverage:g}% "
            "of its features were usable."
        )
    methods = " ".join(filter(None, sentences))
    return dict(places.about) | ({"methods": methods} if methods else {})


def _left_out(analysis: Analysis) -> list[dict[str, Any]]:
    """Observations, features and regions that did not count, by subject and with reasons."""
    sample, outer = analysis.source.sample, analysis.places.outer
    entries = list(sample.left_out)
    # Spheres and times hold a feature many times over, and it is counted in each.
    what = "features" if len(outer.keys.columns) == 1 else "features_in_regions"
    step = len(analysis.places.inner)
    for subject, scores in zip(sample.subjects, analysis.each, strict=True):
        n_features = scores.details["n_features"][::step]
        n_expected = scores.details["n_expected"][::step]
        if n_lost := int((n_expected - n_features).sum()):
            reason = "absent, not finite, or zero in every observation"
            entries.append({"subject": subject.name, what: n_lost, "reason": reason})
        empty, uncovered = _unscored(scores.values, len(outer)), n_features == 0
        sparse = n_features < analysis.options.min_coverage * n_expected
        for which, reason in (
            (uncovered, "not covered by the data"),
            (empty & ~uncovered & sparse, "too few usable features (see min_coverage)"),
            (empty & ~uncovered & ~sparse, "zero coding vectors, or too few contexts or runs"),
        ):
            if which.any():
                regions = np.array(outer.names)[which].tolist()
                entries.append({"subject": subject.name, "regions": regions, "reason": reason})
    return entries


def _cautions(analysis: Analysis) -> list[str]:
    """The warnings, one line each."""
    sample, places, measure = analysis.source.sample, analysis.places, analysis.measure
    lines = [*sample.warnings, *design_remarks.stray_levels(sample), *analysis.plan.warnings]
    lines += places.warnings
    compares = measure.about_abstraction and FACTOR in analysis.plan.targets.keys
    for f, factor in enumerate(sample.design.factors if compares else ()):
        if not any(has_pair(cells.grids[f]) for cells in sample.cells):
            lines.append(f"No two levels of {factor} share two contexts, so it has no score.")
    scored = _scored_subjects(analysis)
    if lacking := [subject.name for subject in sample.subjects if subject.name not in scored]:
        lines.append(
            f"The result comes from {len(scored)} of {counted(len(sample.subjects), 'subject')}: "
            f"subject {listed(lacking, 5)} has no score in any region. The record's left_out says "
            "why."
        )
    lines += analysis.warnings
    if (unscored := _unscored(analysis.values, len(places.outer))).any():
        lines.append(
            f"No score in {counted(int(unscored.sum()), 'region')} "
            f"({listed(np.array(places.outer.names)[unscored], 4)}): too few usable features, "
            "or zero coding vectors. The record's left_out has the details."
        )
    n_features = analysis.tested[0].details["n_features"][:: len(places.inner)]
    if single := int(((n_features == 1) & ~unscored).sum()):
        fix = "For parcel data, use cabnp, systems or all"
        if SENSORS in places.about:
            fix = "Widen the searchlight"
        elif places.footprint and places.footprint.dense:
            fix = f"Widen the searchlight, or leave lone places out with {named('mask')}"
        lines.append(
            f"There is only one feature in {counted(single, 'region')}, which leaves no geometry "
            f"to measure. {fix}."
        )
    if analysis.test and not np.isnan(analysis.test["p"]).all() and measure.nulls:
        lines += design_remarks.order_confounds(sample)
        lines += [] if _is_strict(analysis) else _about_another_test(analysis)
    return lines + _unreachable(analysis)


def _unscored(values: Floats, n_regions: int) -> Bools:
    """The regions, at each time, that have no score for any target."""
    return np.array(np.isnan(values).reshape(len(values), n_regions, -1).all(axis=(0, 2)))


def in_places(which: Bools, sites: Axis, targets: Axis) -> str:
    """The marked (n_targets, n_sites), as `for colour in regions V1, V2 and for size in ...`."""
    return joined(
        f"{f'for {target} ' if target else ''}in region{'s' if row.sum() > 1 else ''} "
        f"{listed(np.array(sites.names)[row], 5)}"
        for target, row in zip(targets.names, which, strict=True)
        if row.any()
    )


def _about_another_test(analysis: Analysis) -> list[str]:
    """What the default test allows for, and the one that was asked for does not."""
    sample, abstract = analysis.source.sample, analysis.measure.about_abstraction
    lines = []
    if analysis.plan.null != "geometric" and (flaws := design_remarks.dependences(sample)):
        lines.append(
            f"This test can give p too small, since {joined(flaws)}. The default test allows for "
            "that."
        )
    if abstract and analysis.plan.null == "within-run" and analysis.tests:
        lines.append(
            "The null within-run is that of no code at all. A conjunctive code can be significant "
            "under it too, so prefer the default test."
        )
    if (analysis.options.test, analysis.options.level) == ("random-effects", "across-subjects"):
        lines.append(
            "Across subjects, each one's accuracy depends on the others' data, so a t-test over "
            "them gives p too small. Prefer the default test."
        )
    return lines


def _unreachable(analysis: Analysis) -> list[str]:
    scored = np.array(~np.isnan(analysis.test.get("p", analysis.values)).all(axis=1))
    options, tests = analysis.options, dict(compress(analysis.tests.items(), scored))
    multiple = 1 if options.fdr or analysis.spans_targets else scored.sum() ** options.spans_targets
    floors = {name or "p_fwe": test["smallest_p"] for name, test in tests.items()}
    fix = "The design has too few labellings; it needs more subjects, runs or contexts."
    if options.test == "random-effects" and options.permutations and not options.fdr:
        n_flips = 2 ** min(60, len(_scored_subjects(analysis)) - analysis.measure.two_sided)
        floors = {"p_fwe": 1 / min(n_flips, options.permutations + 1)}
        fix = "It needs more subjects or permutations."
    elif any(t["shuffles"] + 1 < multiple / ALPHA and not t["exact"] for t in tests.values()):
        fix = "Ask for more permutations."
    elif any(t.get("limited_by") == ITEMS and t["smallest_p"] > ALPHA for t in tests.values()):
        fix = (
            f"The items are too few to speak for others. For these, give {named('items', 'none')}."
        )
    if multiple > 1 and max(floors.values(), default=1) <= ALPHA:
        fix = f"The correction over {multiple} factors multiplies it by {multiple}. {fix}"
    high = {name: min(1, p * multiple) for name, p in floors.items() if p * multiple > ALPHA}
    limits = [f"{p:.3g} for {name}" for name, p in high.items()]
    line = f"p cannot reach {ALPHA}: it cannot fall below {listed(limits)}. {fix}"
    return [line] if limits else []
