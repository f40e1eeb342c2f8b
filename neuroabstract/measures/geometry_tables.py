"""Each region's distances and its cosines between contexts, as tables for other tools."""

from math import comb
from typing import Any

import numpy as np
import pandas as pd

from neuroabstract.analysis.tables import crossed
from neuroabstract.core.arrays import Floats
from neuroabstract.core.design import Design
from neuroabstract.core.limits import MAX_DETAILED_REGIONS
from neuroabstract.core.regions import Regions
from neuroabstract.inference.group_geometry import GroupGeometry

MOST_ROWS = 200_000
"""A longer table would take longer to write and to read back than the analysis takes."""


def geometry_tables(
    means: GroupGeometry, design: Design, regions: Regions
) -> dict[str, pd.DataFrame]:
    """`cosines` and `distances`, as means over subjects, each unless it is too long."""
    n_rows, tables = _n_rows(means, len(regions)), {}
    if means.n_subjects and n_rows["cosines"] <= MOST_ROWS:
        pairs = [_context_pairs(means, design, f) for f in range(len(design.factors))]
        cosines = np.vstack([means.cosines(f) for f in range(len(design.factors))])
        tables["cosines"] = _table(regions, pd.concat(pairs), "cosine", cosines)
    if means.n_subjects and n_rows["distances"] <= MOST_ROWS:
        cells = means.units.levels
        levels = {
            f"{factor}_{end}": np.array(design.levels[f], dtype=object)[cells[places, f]]
            for end, places in zip("ab", np.triu_indices(len(cells), 1), strict=True)
            for f, factor in enumerate(design.factors)
        }
        distances = means.distances().clip(0)
        ends = pd.DataFrame(levels).infer_objects()
        tables["distances"] = _table(regions, ends, "distance", distances)
    return tables


def left_out(means: GroupGeometry, n_regions: int) -> list[dict[str, Any]]:
    """Entries of a record's `not_computed`, for what `geometry_tables` leaves out."""
    entries = []
    for name, n_rows in _n_rows(means, min(n_regions, MAX_DETAILED_REGIONS)).items():
        if n_rows > MOST_ROWS:
            reason = f"{n_rows:,} rows are over the limit of {MOST_ROWS:,}; analyse fewer regions"
        elif n_regions > MAX_DETAILED_REGIONS:
            reason = f"it holds only the {MAX_DETAILED_REGIONS:,} regions with the highest PS"
        elif not means.n_subjects:
            reason = "the design has too many cells for this many regions"
        else:
            continue
        entries.append({"table": f"ps_{name}", "reason": reason})
    return entries


def _n_rows(means: GroupGeometry, n_regions: int) -> dict[str, int]:
    n_cosines = sum(comb(len(grid), 2) for grid in means.units.grids)
    return {"cosines": n_regions * n_cosines, "distances": n_regions * comb(len(means.units), 2)}


def _context_pairs(means: GroupGeometry, design: Design, factor: int) -> pd.DataFrame:
    """A context is named by its levels of the other factors, in their order."""
    cells = means.units.levels[means.units.grids[factor].max(axis=1)]
    names = [
        ", ".join(str(design.levels[f][level]) for f, level in enumerate(cell) if f != factor)
        for cell in cells.tolist()
    ]
    a, b = np.array(names, dtype=object)[np.array(np.triu_indices(len(names), 1))]
    return pd.DataFrame({"factor": design.factors[factor], "context_a": a, "context_b": b})


def _table(regions: Regions, rows: pd.DataFrame, column: str, values: Floats) -> pd.DataFrame:
    return crossed(regions, rows).assign(**{column: values.T.ravel()})
