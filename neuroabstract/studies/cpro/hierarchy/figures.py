"""PS over cortical systems, network layers and a gradient."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from neuroabstract.studies.cpro.hierarchy.sources import SYSTEMS
from neuroabstract.studies.cpro.hierarchy.statistics import smoothed
from neuroabstract.viz.figure import (
    COLOURS,
    bands,
    centred_scale,
    colours,
    dots,
    legend,
    panels,
    short,
)
from neuroabstract.viz.matrix import draw_matrix, symmetric

_NETWORKS = {"trained": COLOURS[3], "untrained": "0.45"}
_AXES = {
    "visual-motor": "Gradient, from visual to somatomotor",
    "principal": "Gradient, from the senses to the default network",
}


def plot_systems(values: pd.DataFrame, settings: Mapping[str, Any], title: str) -> Figure:
    """Draw a column per factor, with rows for the brain, the layers and any gradient."""
    has_network, is_map = bool((values["source"] != "brain").any()), "gradient" in values
    down, across = 1 + has_network + is_map, values["factor"].nunique()
    key = f"Dots: {'parcels, coloured by system' if is_map else 'subjects'}. "
    key += "Bars and bands: standard errors."
    figure, axes = panels(down, across, (max(7, 4 * across), 0.6 + 3 * down), title, key)
    for column, (factor, scores) in zip(axes.T, values.groupby("factor", sort=False), strict=True):
        brain = scores[scores["source"] == "brain"]
        stages = {str(name): rows for name, rows in brain.groupby("stage", sort=False)}
        dots(column[0], {name: r["normalized"] for name, r in stages.items()}, colours(len(stages)))
        _name_stages(column[0], list(stages))
        column[0].title.set(text=short(str(factor)), fontweight="bold")
        column[0].set_xlabel("Region" if settings["order"] else "Cortical system")
        if has_network:
            _layers(column[1], scores[scores["source"] != "brain"])
        if is_map:
            _gradient(column[-1], brain.dropna(subset="gradient"), settings["gradient"])
    for panel in axes[:, 0]:
        panel.set_ylabel("Normalised PS")
    return figure


def plot_pairs(pairs: pd.DataFrame, title: str) -> Figure:
    """Draw PS by pair of levels: a row per factor, and a column per system and trained layer."""
    pairs = pairs[pairs["source"] != "untrained"]
    columns, factors = pairs[["source", "stage"]].drop_duplicates(), pairs["factor"].unique()
    size = max(6, 1.6 + 2.1 * len(columns)), 1.7 + 2.3 * len(factors)
    figure, grid = panels(len(factors), len(columns), size, title)
    for source, own in pairs.groupby("source", sort=False):
        scale, shown = centred_scale(own["ps"]), grid[:, columns["source"] == source]
        for column, (stage, rows) in zip(shown.T, own.groupby("stage", sort=False), strict=True):
            column[0].title.set_text(short(str(stage), 24))
            for axes, factor in zip(column, factors, strict=True):
                matrix = symmetric(rows[rows["factor"] == factor], "level", "ps")
                draw_matrix(axes, matrix, scale, numbered=len(matrix) <= 5)
                axes.set_ylabel(short(factor), weight="bold", parse_math=False)
                axes.yaxis.set_visible(axes in grid[:, 0])
        bar = figure.colorbar(scale, ax=shown, location="bottom", shrink=0.7, pad=0.02)
        bar.set_label(f"Parallelism score ({source!s})")
    return figure


def _gradient(axes: Axes, parcels: pd.DataFrame, name: str) -> None:
    for system, colour in zip(SYSTEMS, COLOURS, strict=False):
        rows = parcels[parcels["stage"] == system]
        axes.plot(rows["gradient"], rows["normalized"], ".", c=colour, ms=4, alpha=0.7)
    axes.plot(*smoothed(*parcels[["normalized", "gradient"]].to_numpy().T), "k")
    label = _AXES.get(name.casefold(), f"Gradient ({short(Path(name).name)})")
    axes.set_xlabel(label, parse_math=False)


def _name_stages(axes: Axes, names: list[str]) -> None:
    rotation = 0 if len(names) * max(map(len, names)) <= 36 else 90
    axes.set_xticks(range(len(names)), map(short, names), parse_math=False, rotation=rotation)


def _layers(axes: Axes, networks: pd.DataFrame) -> None:
    place, names = pd.factorize(networks["stage"])
    networks = networks.assign(place=place)
    legend(axes, bands(axes, networks, "place", "normalized", "source", _NETWORKS, ".-"))
    _name_stages(axes, list(names))
    axes.set(xlabel="Network", xlim=(-0.6, len(names) - 0.4))
