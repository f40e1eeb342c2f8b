"""Region values on the inflated cortex."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from neuroabstract.core.arrays import Bools, Floats, Ints
from neuroabstract.core.brain import LEFT_CORTEX, RIGHT_CORTEX
from neuroabstract.core.errors import counted
from neuroabstract.core.regions import Footprint
from neuroabstract.inference.correction import ALPHA
from neuroabstract.io.hcp import N_VERTICES
from neuroabstract.viz.figure import Caption, NotebookFigure
from neuroabstract.viz.raster import View, view

_VIEWS = {
    "Left lateral": (LEFT_CORTEX, True),
    "Left medial": (LEFT_CORTEX, False),
    "Right medial": (RIGHT_CORTEX, False),
    "Right lateral": (RIGHT_CORTEX, True),
}
_NO_VALUE = (0.6, 0.6, 0.6)


def plot_cortex(
    table: pd.DataFrame, footprint: Footprint, factors: Sequence[str], caption: Caption
) -> Figure:
    """Draw a row of four views for each factor, with the significant regions outlined.

    The table has the columns `value` and the corrected `p`. The colour scale is that of the whole
    table, so figures of different factors can be compared.
    """
    reach = max(float(table["value"].abs().max()), 1e-3)
    scale = ScalarMappable(Normalize(-reach, reach), "RdBu_r")
    figure = NotebookFigure(figsize=(12, 0.8 + 2.3 * len(factors)), dpi=150, layout="constrained")
    grid = figure.add_gridspec(2 * len(factors), 4, height_ratios=[0.06, 1] * len(factors))
    region_at = _regions_of_vertices(footprint)
    for row, factor in enumerate(factors):
        rows = table[table["factor"] == factor]
        significant = (rows["p"] <= ALPHA).to_numpy()
        colours = scale.to_rgba(rows["value"].to_numpy())[:, :3]
        colours[rows["value"].isna().to_numpy()] = _NO_VALUE
        heading = factor
        if rows["p"].notna().any():
            heading += (
                f": {significant.sum():,} of {counted(rows['value'].count(), 'region')} significant"
            )
        bar = figure.add_subplot(grid[2 * row, :])
        bar.text(0, 0.5, heading, va="center", fontweight="bold", parse_math=False)
        bar.set_axis_off()
        for column, (name, (structure, lateral)) in enumerate(_VIEWS.items()):
            axes = figure.add_subplot(grid[2 * row + 1, column])
            seen = view(structure, lateral=lateral)
            axes.imshow(_painted(seen, region_at[structure], colours, significant, footprint.dense))
            axes.set_title(name, fontsize="small", color="0.35", pad=2)
            axes.set_axis_off()
    figure.colorbar(
        scale, ax=figure.axes, label=caption.label, shrink=0.85 / len(factors) ** 0.5, pad=0.015
    )
    figure.suptitle(caption.title, parse_math=False)
    key = f"Outlined: {caption.threshold}. " if table["p"].notna().any() else ""
    figure.supxlabel(f"{key}Grey: no score.", fontsize="small", color="0.35")
    return figure


def _regions_of_vertices(footprint: Footprint) -> dict[str, Ints]:
    """The region of each vertex of the two meshes, or -1. An extra last entry is for outside."""
    numbers = footprint.paint(np.arange(len(footprint.regions), dtype=float))
    region_at = {side: np.full(N_VERTICES + 1, -1) for side in (LEFT_CORTEX, RIGHT_CORTEX)}
    for structure, span in footprint.brain.spans():
        if structure.name in region_at and structure.n_vertices == N_VERTICES:
            region_at[structure.name][structure.indices] = np.nan_to_num(numbers[span], nan=-1)
    return region_at


def _painted(
    seen: View, region_at: Ints, colours: Floats, significant: Bools, dense: bool
) -> Floats:
    region = region_at[seen.vertex]
    image = np.vstack([colours, _NO_VALUE]).astype(np.float32)[region]
    image *= (0.62 + 0.38 * seen.light**0.8)[..., None]
    image[seen.vertex < 0] = 1
    marked = np.r_[significant, False][region]
    for axis in (0, 1):
        for step in (1, -1):
            border = (marked if dense else region) != np.roll(
                marked if dense else region, step, axis
            )
            image[border & (marked | np.roll(marked, step, axis))] = 0.08
    return image.clip(0, 1)
