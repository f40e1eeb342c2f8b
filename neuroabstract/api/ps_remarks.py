"""What a reader of a parallelism analysis must know: what was tested, left out or doubtful."""

from typing import Any

import numpy as np

from neuroabstract.api.ps_analysis import Analysis
from neuroabstract.core.errors import counted, listed
from neuroabstract.geometry.parallelism import has_pair
from neuroabstract.geometry.units import Units
from neuroabstract.inference.correction import ALPHA


def tests(analysis: Analysis) -> dict[str, dict[str, Any]]:
    """For each tested factor, its shuffles and the size of its family."""
    return {
        factor: {
            "shuffles": shuffles.n_shuffles,
            "exact": shuffles.exact,
            "smallest_p": shuffles.smallest_p,
            "regions_in_family": int((~np.isnan(ps)).sum()),
        }
        for factor, shuffles, ps in zip(
            analysis.sample.design.factors, analysis.shuffles, analysis.ps, strict=False
        )
    }


def left_out(analysis: Analysis) -> list[dict[str, Any]]:
    """Observations, features and regions that did not count, by subject and with reasons."""
    entries = list(analysis.sample.left_out)
    for subject, scores in zip(analysis.sample.subjects, analysis.each, strict=True):
        if n_lost := int((scores.n_expected - scores.n_features).sum()):
            reason = "absent, not finite, or zero in every observation"
            entries.append({"subject": subject.name, "features": n_lost, "reason": reason})
        empty = np.isnan(scores.ps).all(axis=0)
        uncovered = scores.n_features == 0
        sparse = scores.n_features < analysis.settings.min_coverage * scores.n_expected
        for which, reason in (
            (uncovered, "not covered by the data"),
            (empty & ~uncovered & sparse, "too few usable features (see min_coverage)"),
            (empty & ~uncovered & ~sparse, "zero coding vectors, or too few contexts"),
        ):
            if which.any():
                regions = [analysis.regions[r] for r in np.flatnonzero(which).tolist()]
                entries.append({"subject": subject.name, "regions": regions, "reason": reason})
    return entries


def cautions(analysis: Analysis) -> list[str]:
    """The warnings, one line each."""
    sample, factors = analysis.sample, analysis.sample.design.factors
    assert sample.region_set is not None
    lines = list(sample.warnings)
    if "warning" in sample.region_set.about:
        lines.append(sample.region_set.about["warning"])
    crossed = [any(has_pair(units.grids[f]) for units in sample.units) for f in range(len(factors))]
    for factor, is_crossed in zip(factors, crossed, strict=True):
        if not is_crossed:
            lines.append(f"No two levels of {factor} share two contexts, so it has no score.")
    unscored = np.isnan(analysis.ps).all(axis=0)
    if unscored.any():
        lines.append(
            f"No score in {counted(int(unscored.sum()), 'region')} "
            f"({listed(np.array(analysis.regions)[unscored], 4)}): too few usable features, or "
            "zero coding vectors. The record's left_out has the details."
        )
    if single := int(((analysis.tested[0].n_features == 1) & ~unscored).sum()):
        lines.append(
            f"There is only one feature in {counted(single, 'region')}, where PS measures nothing "
            "but agreement in sign. For parcel data, use cabnp, systems or all."
        )
    if uneven := [s.name for s, u in zip(sample.subjects, sample.units, strict=True) if _uneven(u)]:
        lines.append(
            f"Cells have unequal numbers of repeats (subject {listed(uneven, 3)}). That makes some "
            "noisier than others and can make p too small; equalise counts to compare PS values."
        )
    return lines + _unreachable(analysis, crossed)


def _uneven(units: Units) -> bool:
    return bool(np.ptp(np.bincount(units.cell_of_unit, units.weights)))


def _unreachable(analysis: Analysis, crossed: list[bool]) -> list[str]:
    multiple = sum(crossed) if analysis.settings.family == "regions-and-factors" else 1
    floors = {
        factor: shuffles
        for factor, shuffles, is_crossed in zip(
            analysis.sample.design.factors, analysis.shuffles, crossed, strict=False
        )
        if is_crossed and shuffles.smallest_p * multiple > ALPHA
    }
    if not floors:
        return []
    if not all(shuffles.exact for shuffles in floors.values()):
        fix = "Ask for more permutations."
    elif analysis.settings.null == "within" and analysis.sample.design.runs is not None:
        fix = "The design has too few labellings; the null within-run gives more."
    else:
        fix = "The design has too few labellings; it needs more subjects, runs or contexts."
    limits = listed(f"{min(1, s.smallest_p * multiple):.3g} for {f}" for f, s in floors.items())
    return [f"p cannot reach {ALPHA}: it cannot fall below {limits}. {fix}"]
