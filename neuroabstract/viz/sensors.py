"""Maps of M/EEG sensors, seen from above."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.patches import Circle
from scipy.spatial import KDTree

from neuroabstract.core.arrays import Floats, Ints
from neuroabstract.core.axes import REGION, TIME
from neuroabstract.core.times import TimeUnit
from neuroabstract.regions.sensors import from_above
from neuroabstract.viz.figure import Panel, outlined, panels, short, value_scale
from neuroabstract.viz.matrix import outline
from neuroabstract.viz.selection import Selection, strongest
from neuroabstract.viz.sheet import FAINT

_MOST_TIMES = 7
_PIXELS = 240
_HEAD_MM = 95


def plot_topography(chosen: Selection) -> Figure:
    """Draw a row of heads for each target: at even steps through time, and at its peak."""
    view = chosen.view
    assert view.sensors is not None
    if chosen.over_time and not view.transfers:
        rows = [_over_time(*panel, view.time) for panel in chosen.whole()]
    else:
        rows = [[panel] for panel in chosen.moments()]
    scale = value_scale(view.table["value"], centred=view.has_chance)
    key = f"{outlined(view.marks)}Faint: not significant. " if view.marks else ""
    figure = draw_heads(rows, view.sensors, scale, view.title, key, faint=bool(view.marks))
    bar = figure.colorbar(scale, ax=figure.axes, pad=0.02, shrink=0.8, aspect=12 * len(rows))
    bar.set_label(chosen.label, parse_math=False)
    return figure


def _over_time(target: str, rows: pd.DataFrame, unit: TimeUnit) -> list[Panel]:
    """The time of the peak takes the place of the step that is nearest to it."""
    times, peak = rows[TIME].unique(), strongest(rows)[TIME]
    shown = times[np.linspace(0, len(times) - 1, min(len(times), _MOST_TIMES)).round().astype(int)]
    shown[np.abs(shown - peak).argmin()] = peak
    names = [f"at {unit.words(round(time, 4))}" + " (peak)" * bool(time == peak) for time in shown]
    names[0] = f"{short(target, 20)}\n{names[0]}".strip()
    return [Panel(name, rows[rows[TIME] == time]) for name, time in zip(names, shown, strict=True)]


def draw_heads(
    rows: Sequence[Sequence[Panel]],
    sensors: pd.DataFrame,
    scale: ScalarMappable,
    title: str,
    key: str = "",
    *,
    faint: bool = False,
) -> Figure:
    """Draw rows of panels, each with a `value` and a `tier` by region.

    Where a row has only one, up to four such stand side by side.
    """
    shown = [panel for row in rows for panel in row]
    across, inches = (len(rows[0]), 1.5) if rows[0][1:] else (min(len(shown), 4), 2.6)
    down = -(-len(shown) // across)
    key += "A place has its nearest sensor's value."
    size = max(7, 1.3 + inches * across), 1 + (inches + 0.3) * down
    figure, grid = panels(down, across, size, title, key)
    points = from_above(sensors.to_numpy())
    for axes, (name, own) in zip(grid.flat, shown, strict=False):
        own = own.set_index(REGION).loc[sensors.index]
        marked = own["tier"].to_numpy(int)
        colours = scale.to_rgba(own["value"].to_numpy())
        colours[own["value"].isna()] = 0.6, 0.6, 0.6, 1
        colours[marked == 0, 3] = FAINT if faint else 1
        axes.title.set(text=short(name, 44), fontsize="small")
        _head(axes, points, colours, marked)
    for axes in grid.flat[len(shown) :]:
        axes.remove()
    return figure


def _head(axes: Axes, points: Floats, colours: Floats, marked: Ints) -> None:
    """A sensor colours the places that are nearest to it, as far as sensors usually lie apart."""
    tree, furthest = KDTree(points), np.linalg.norm(points, axis=1).max()
    gap = np.median(tree.query(points, 2)[0][:, 1])
    radius = max(_HEAD_MM, furthest + min(gap / 2, 0.12 * furthest))
    edges = np.linspace(-radius, radius, _PIXELS + 1)
    x, y = np.meshgrid(*2 * [(edges[1:] + edges[:-1]) / 2])
    nearest = tree.query(np.dstack([x, y]), distance_upper_bound=1.5 * gap)[1]
    nearest[np.hypot(x, y) > radius] = len(points)
    image = np.vstack([colours, np.zeros(4)])[nearest]
    axes.imshow(image, origin="lower", extent=(-radius, radius, -radius, radius))
    outline(axes, np.r_[marked, 0][nearest], edges, edges, 0.6)
    axes.add_patch(Circle((0, 0), radius, fill=False, ec="0.4", lw=0.8))
    axes.plot(*radius * np.array([[-0.12, 0, 0.12], [0.995, 1.12, 0.995]]), c="0.4", lw=0.8)
    axes.plot(*points.T, ".", c="0.2", ms=1.5, mew=0.5)
    axes.set(xlim=(-1.04 * radius, 1.04 * radius), ylim=(-1.04 * radius, 1.14 * radius))
    axes.set_axis_off()
