"""The tidy tables of an analysis. Rows go site by site, and target by target."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from math import comb

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from neuroabstract.analysis.contexts import numbered
from neuroabstract.analysis.measure import Analysis
from neuroabstract.analysis.on_geometry import distances_in
from neuroabstract.analysis.population import Population
from neuroabstract.analysis.sources import Pooled
from neuroabstract.core.arrays import Floats, Ints, mean_of_scores
from neuroabstract.core.axes import FACTOR, REGION, TIME, Axis, crossed
from neuroabstract.core.design import SUBJECT
from neuroabstract.core.limits import MAX_DETAILED_REGIONS
from neuroabstract.core.long_table import LongTable, Table
from neuroabstract.core.scratch import Scratch
from neuroabstract.geometry.cells import Cells
from neuroabstract.glm.record import run_table
from neuroabstract.inference.engine import Scores
from neuroabstract.inference.intervals import accuracy_interval

_ROWS_AT_A_TIME = 50_000

MOST_ROWS = 200_000
"""A longer table would take longer to write and to read back than the analysis takes."""


def of_analysis(analysis: Analysis) -> dict[str, Table]:
    """The tables by the names of their files, the main one first."""
    measure, sites, targets = analysis.measure, analysis.places.sites, analysis.plan.targets
    columns = dict(analysis.columns)
    n_features, n_subjects = map(columns.pop, ("n_features", "n_subjects"))
    columns = {
        k: v for key, x in columns.items() for k, v in _with_interval(analysis, key, x).items()
    }
    others: dict[str, Table]
    if isinstance(source := analysis.source, Pooled):  # No member has a score of their own.
        n_members = source.n_members.reshape(len(analysis.places.outer), -1).max(axis=1)
        n_subjects, others = n_subjects * n_members.repeat(len(analysis.places.inner)), {}
    else:
        others = {"subjects": _of_subjects(analysis)}
    test = {
        key: x + 0 * columns[measure.column] if analysis.reach and key != "cluster" else x
        for key, x in analysis.test.items()
    }
    counts = {"n_features": n_features.astype(int), "n_subjects": n_subjects}
    main = tidy(sites, targets, columns | test | counts)
    if "cluster" in main:
        clusters = cluster_table(main, measure.column, targets, two_sided=measure.two_sided)
        others = {"clusters": clusters} | others
    others |= analysis.plan.tables | analysis.tables
    if analysis.first_table is not None:
        main, others = analysis.first_table, {"summary": main} | others
    return {measure.name: main} | {f"{measure.name}_{end}": t for end, t in others.items()}


def for_figures(analysis: Analysis) -> dict[str, pd.DataFrame]:
    """The tables that only figures and the report need, for the detailed sites."""
    sites = analysis.places.sites.take(analysis.detailed)
    found = _of_geometry(analysis, sites) if analysis.measure.shows_geometry else {}
    if analysis.histograms:
        made = zip(*(make() for make in analysis.histograms), strict=True)
        edges, counts, *observed = map(np.array, made)
        edges = edges.round(6)
        bins = {"low": edges[..., :-1], "high": edges[..., 1:], "count": counts.astype(int)}
        bins |= {"observed": observed[0][..., None] + 0 * counts} if observed else {}
        each_bin = pd.DataFrame(index=range(counts.shape[-1]))
        table = crossed(sites.keys, analysis.plan.targets.keys, each_bin)
        table = table.assign(**{key: values.swapaxes(0, 1).ravel() for key, values in bins.items()})
        found["null"] = table[table["count"] > 0].dropna().reset_index(drop=True)
    found["runs"] = run_table((s.name, s.provenance) for s in analysis.source.sample.subjects)
    return {f"{analysis.measure.name}_{end}": table for end, table in found.items() if len(table)}


def cut_short(analysis: Analysis) -> Iterator[dict[str, object]]:
    """Entries of a record's `not_computed`, for what the tables of the group's geometry lack."""
    group, n_kept = analysis.plan.group, len(analysis.detailed)
    sizes = _n_rows(group.cells, n_kept) if group and analysis.measure.shows_geometry else {}
    for name, n_rows in sizes.items():
        if n_rows > MOST_ROWS:
            reason = f"{n_rows:,} rows are over the limit of {MOST_ROWS:,}; analyse fewer regions"
        elif n_kept < len(analysis.places.sites):
            reason = f"it holds only the {MAX_DETAILED_REGIONS:,} regions with the highest PS"
        else:
            continue
        yield {"table": f"{analysis.measure.name}_{name}", "reason": reason}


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


def _with_interval(analysis: Analysis, column: str, values: Floats) -> dict[str, Floats]:
    """A column with the ends of any interval."""
    if (reach := analysis.reach.get(column)) is not None:
        return {column: values, f"{column}_low": values - reach, f"{column}_high": values + reach}
    if column not in analysis.measure.accuracies:
        return {column: values}
    source, is_main = analysis.source, column == analysis.measure.column
    designs = (source.given if isinstance(source, Population) else source).sample.designs
    n = np.array([design.n_independent for design in designs]) / analysis.plan.n_slices
    ends = f"{column}_low", f"{column}_high"

    def interval(each: Sequence[Scores]) -> dict[str, Floats]:
        own = np.array([s.values if is_main else s.columns[column] for s in each])
        return dict(zip(ends, accuracy_interval(mean_of_scores(own), own, n), strict=True))

    if analysis.options.level in ("group-mean", "pseudo-population"):
        n = n[source.used] if isinstance(source, Population) else n
        found = accuracy_interval(values, values[None], np.median(n, keepdims=True))
        return {column: values} | dict(zip(ends, found, strict=True))
    return {column: values} | analysis.each.gathered(interval)


def _of_subjects(analysis: Analysis) -> LongTable:
    """Each subject's columns wait as one array, from which any rows are laid out."""
    each, sites, targets = analysis.each, analysis.places.sites, analysis.plan.targets
    names = [subject.name for subject in analysis.source.sample.subjects]
    keys = [key for key in analysis.columns if key != "n_subjects"]
    # From these, `compare` makes any group's `ps_cv`.
    sums = [key.removeprefix("parallel_") for key in keys if key.startswith("parallel_")]
    known = {key: x for scores in each.outlines for key, x in scores.details.items()}
    kept, scratch, absent = [], Scratch(), np.full(analysis.values.shape, np.nan)
    for scores in each:
        own = analysis.columns_of([scores])
        own = {key: own.get(key, absent) for key in keys}
        for name in sums if len(each) > 1 else ():
            own.update(numbered(scores, name, known))
        kept.append(
            scratch.keep(np.array([np.broadcast_to(x, absent.shape) for x in own.values()]))
        )
    keys = list(own)

    def parts(regions: Collection[str] | None) -> Iterator[pd.DataFrame]:
        some = sites.keys[REGION].isin(sites.keys[REGION] if regions is None else regions)
        at = np.flatnonzero(some)
        step, chosen = (
            max(1, _ROWS_AT_A_TIME // max(1, len(at) * len(targets))),
            Axis(sites.keys[some]),
        )
        for span in (slice(start, start + step) for start in range(0, len(names), step)):
            values = np.stack([np.asarray(x)[..., at] for x in kept[span]], axis=1)
            table = tidy(chosen, targets, dict(zip(keys, values, strict=True)), names[span])
            yield table.astype({"n_features": int})

    return LongTable([SUBJECT, *sites.keys, *targets.keys, *keys], parts)


def _of_geometry(analysis: Analysis, sites: Axis) -> dict[str, pd.DataFrame]:
    """The group's `geometry` as points, with its `cells`, and any `cosines` and `distances`."""
    group, design, tables = analysis.plan.group, analysis.source.sample.design, {}
    if not (group and group.has_room_for(len(sites))):
        return {}
    if not group.n_subjects:  # Of too many sites nothing was kept, so the strongest are read again.
        for grams in analysis.plan.grams(analysis.source):
            group.add(grams.cells, distances_in(grams, analysis.detailed))
    labels, n_rows = design.labels(group.cells.levels), _n_rows(group.cells, len(sites))
    if (n_common := group.common.sum()) > 2:
        numbers = pd.DataFrame({"cell": range(1, n_common + 1)})
        tables["geometry"] = points = crossed(sites.keys, numbers)
        points[[*"xyz"]] = group.points().reshape(-1, 3).round(4)  # They replace any in the brain.
        cells = crossed(numbers, pd.DataFrame({FACTOR: design.factors}))
        tables["cells"] = cells.assign(level=labels[group.common].to_numpy(object).ravel().tolist())
    if n_rows["cosines"] <= MOST_ROWS:
        pairs = pd.concat(map(partial(_context_pairs, labels), design.factors, group.cells.grids))
        cosines = np.vstack([group.cosines(f) for f in range(len(design.factors))])
        tables["cosines"] = crossed(sites.keys, pairs).assign(cosine=cosines.T.ravel())
    if n_rows["distances"] <= MOST_ROWS:
        a, b = (labels.take(at).reset_index(drop=True) for at in np.triu_indices(len(labels), 1))
        table = crossed(sites.keys, a.add_suffix("_a").join(b.add_suffix("_b")))
        tables["distances"] = table.assign(distance=group.distances().clip(0).T.ravel())
    return tables


def _n_rows(cells: Cells, n_sites: int) -> dict[str, int]:
    n_cosines = sum(comb(len(grid), 2) for grid in cells.grids)
    return {"cosines": n_sites * n_cosines, "distances": n_sites * comb(len(cells), 2)}


def _context_pairs(labels: pd.DataFrame, factor: str, grid: Ints) -> pd.DataFrame:
    """A context is named by its levels of the other factors, in their order."""
    contexts = labels.drop(columns=factor).to_numpy(object)[grid.max(axis=1)]
    names = np.array([", ".join(map(str, levels)) for levels in contexts], dtype=object)
    a, b = names[np.array(np.triu_indices(len(names), 1))]
    return pd.DataFrame({FACTOR: factor, "context_a": a, "context_b": b})
