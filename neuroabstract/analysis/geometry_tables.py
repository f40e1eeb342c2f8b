"""The group's geometry in each region: as points to draw, and as distances and cosines."""

from collections.abc import Iterator
from math import comb

import numpy as np
import pandas as pd

from neuroabstract.analysis.beside import distances_in
from neuroabstract.analysis.loop import Analysis
from neuroabstract.core.arrays import Floats
from neuroabstract.core.axes import FACTOR, Axis, crossed
from neuroabstract.core.design import Design
from neuroabstract.core.limits import MAX_DETAILED_REGIONS
from neuroabstract.geometry.cells import Cells

MOST_ROWS = 200_000
"""A longer table would take longer to write and to read back than the analysis takes."""


def geometry_tables(analysis: Analysis, sites: Axis) -> dict[str, pd.DataFrame]:
    """`geometry` with its `cells`, `cosines` and `distances`, each unless it is too large."""
    group, design, tables = analysis.plan.group, analysis.source.sample.design, {}
    if not (group and group.has_room_for(len(sites))):
        return {}
    if not group.n_subjects:  # Of too many sites nothing was kept, so the strongest are read again.
        for grams in analysis.plan.grams(analysis.source):
            group.add(grams.cells, distances_in(grams, analysis.detailed))
    levels, n_rows = group.cells.levels, _n_rows(group.cells, len(sites))
    if len(common := levels[group.common].tolist()) > 2:
        points = crossed(sites.keys, pd.DataFrame({"cell": range(1, len(common) + 1)}))
        points[[*"xyz"]] = group.points().reshape(-1, 3).round(4)  # They replace any in the brain.
        rows = [
            (number, factor, design.levels[f][cell[f]])
            for number, cell in enumerate(common, start=1)
            for f, factor in enumerate(design.factors)
        ]
        tables = {
            "geometry": points,
            "cells": pd.DataFrame(rows, columns=["cell", FACTOR, "level"]),
        }
    if n_rows["cosines"] <= MOST_ROWS:
        pairs = [_context_pairs(group.cells, design, f) for f in range(len(design.factors))]
        cosines = np.vstack([group.cosines(f) for f in range(len(design.factors))])
        tables["cosines"] = _table(sites, pd.concat(pairs), "cosine", cosines)
    if n_rows["distances"] <= MOST_ROWS:
        ends = {
            f"{factor}_{end}": np.array(design.levels[f], dtype=object)[levels[cells, f]]
            for end, cells in zip("ab", np.triu_indices(len(levels), 1), strict=True)
            for f, factor in enumerate(design.factors)
        }
        distances = group.distances().clip(0)
        tables["distances"] = _table(
            sites, pd.DataFrame(ends).infer_objects(), "distance", distances
        )
    return tables


def left_out(analysis: Analysis) -> Iterator[dict[str, object]]:
    """Entries of a record's `not_computed`, for what `geometry_tables` leaves out."""
    group, n_kept = analysis.plan.group, len(analysis.detailed)
    for name, n_rows in _n_rows(group.cells, n_kept).items() if group else ():
        if n_rows > MOST_ROWS:
            reason = f"{n_rows:,} rows are over the limit of {MOST_ROWS:,}; analyse fewer regions"
        elif n_kept < len(analysis.places.sites):
            reason = f"it holds only the {MAX_DETAILED_REGIONS:,} regions with the highest PS"
        else:
            continue
        yield {"table": f"{analysis.measure.name}_{name}", "reason": reason}


def _n_rows(cells: Cells, n_sites: int) -> dict[str, int]:
    n_cosines = sum(comb(len(grid), 2) for grid in cells.grids)
    return {"cosines": n_sites * n_cosines, "distances": n_sites * comb(len(cells), 2)}


def _context_pairs(cells: Cells, design: Design, factor: int) -> pd.DataFrame:
    """A context is named by its levels of the other factors, in their order."""
    names = [
        ", ".join(str(design.levels[f][level]) for f, level in enumerate(cell) if f != factor)
        for cell in cells.levels[cells.grids[factor].max(axis=1)].tolist()
    ]
    a, b = np.array(names, dtype=object)[np.array(np.triu_indices(len(names), 1))]
    return pd.DataFrame({FACTOR: design.factors[factor], "context_a": a, "context_b": b})


def _table(sites: Axis, rows: pd.DataFrame, column: str, values: Floats) -> pd.DataFrame:
    return crossed(sites.keys, rows).assign(**{column: values.T.ravel()})
