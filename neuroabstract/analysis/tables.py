"""The tidy tables of an analysis. Rows go site by site, and target by target."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from neuroabstract.analysis.geometry_tables import geometry_tables
from neuroabstract.analysis.loop import Analysis
from neuroabstract.analysis.measure import Measure
from neuroabstract.core.arrays import Floats, mean_of_scores
from neuroabstract.core.axes import TIME, Axis, crossed
from neuroabstract.core.design import SUBJECT
from neuroabstract.glm.record import run_table
from neuroabstract.inference.engine import Scores


def of_analysis(analysis: Analysis) -> dict[str, pd.DataFrame]:
    """The tables by the names of their files, the main one first."""
    measure, sites, targets = analysis.measure, analysis.places.sites, analysis.plan.targets
    own = [_columns(measure, [scores]) for scores in analysis.each]
    counts = np.rint(np.mean([s.details["n_features"] for s in analysis.tested], axis=0))
    columns = _columns(measure, analysis.each)
    if analysis.tested != analysis.each:
        columns |= _columns(measure, analysis.tested)
    n_subjects = np.sum([~np.isnan(scores.values) for scores in analysis.each], axis=0)
    counted = {"n_features": counts.astype(int), "n_subjects": n_subjects}
    main = tidy(sites, targets, columns | analysis.test | counted)

    absent = np.full(analysis.values.shape, np.nan)
    keys = dict.fromkeys(key for found in own for key in found)
    each = {key: np.array([found.get(key, absent) for found in own]) for key in keys}
    each["n_features"] = np.array([s.details["n_features"][None] for s in analysis.each], int)
    names = [subject.name for subject in analysis.source.sample.subjects]
    others = {"subjects": tidy(sites, targets, each, names), **analysis.tables}
    if "cluster" in main:
        others = {
            "clusters": cluster_table(main, measure.column, targets, two_sided=measure.two_sided)
        } | others
    return {measure.name: main} | {f"{measure.name}_{end}": t for end, t in others.items()}


def for_figures(analysis: Analysis) -> dict[str, pd.DataFrame]:
    """The tables that only figures and the report need, for the detailed sites."""
    sites = analysis.places.sites.take(analysis.detailed)
    found = geometry_tables(analysis, sites) if analysis.measure.shows_geometry else {}
    if analysis.histograms:
        edges, counts = map(np.array, zip(*(make() for make in analysis.histograms), strict=True))
        edges = edges.round(6)
        bins = {"low": edges[..., :-1], "high": edges[..., 1:], "count": counts.astype(int)}
        table = crossed(
            sites.keys, analysis.plan.targets.keys, pd.DataFrame(index=range(counts.shape[-1]))
        )
        table = table.assign(**{key: values.swapaxes(0, 1).ravel() for key, values in bins.items()})
        found["null"] = table[table["count"] > 0].dropna().reset_index(drop=True)
    found["runs"] = run_table((s.name, s.provenance) for s in analysis.source.sample.subjects)
    return {f"{analysis.measure.name}_{end}": table for end, table in found.items() if len(table)}


def tidy(
    sites: Axis, targets: Axis, columns: Mapping[str, ArrayLike], subjects: Sequence[str] = ()
) -> pd.DataFrame:
    """Lay out columns that broadcast to (n_targets, n_sites), or to that for each subject."""
    whose = pd.DataFrame({SUBJECT: subjects}) if subjects else pd.DataFrame(index=[0])
    shape = len(whose), len(targets), len(sites)
    values = {key: np.broadcast_to(x, shape).swapaxes(1, 2).ravel() for key, x in columns.items()}
    return crossed(whose, sites.keys, targets.keys).assign(**values)


def cluster_table(
    table: pd.DataFrame, column: str, targets: Axis, *, two_sided: bool
) -> pd.DataFrame:
    """A row per cluster of a main table, with the value and the keys of its `peak`.

    Over time, `start` and `stop` are its first and last time.
    """
    names, groups = list(table.columns), [*targets.keys, "cluster"]
    keys = [name for name in names[: names.index(column)] if name not in groups]
    members = table[table["cluster"] > 0]
    height = members[column] - members.get("chance", 0)
    ranked = members.iloc[np.argsort(-(height.abs() if two_sided else height), kind="stable")]
    columns = {"size": (column, "size"), "peak": (column, "first"), "p_fwe": ("p_fwe", "min")}
    columns |= {key: (key, "first") for key in keys}
    if TIME in keys:
        columns |= {"start": (TIME, "min"), "stop": (TIME, "max")}
    return ranked.groupby(groups).agg(**columns).reset_index()


def _columns(measure: Measure, each: Sequence[Scores]) -> dict[str, Floats]:
    """The (n_targets, n_sites) columns that describe these subjects together."""
    found = {measure.column: mean_of_scores(np.array([scores.values for scores in each]))}
    if measure.chance and not isinstance(measure.chance, str):
        found["chance"] = np.full(each[0].values.shape, measure.chance)
    found |= measure.pooled(each)
    for key in dict.fromkeys(key for scores in each for key in scores.columns):
        found[key] = mean_of_scores(np.array([s.columns[key] for s in each if key in s.columns]))
    return found
