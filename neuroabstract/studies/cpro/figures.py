"""The figures of the study: behaviour, the hierarchy, and each network experiment."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from neuroabstract.inference.correction import ALPHA
from neuroabstract.studies.cpro.hierarchy.sources import SYSTEMS
from neuroabstract.studies.cpro.hierarchy.statistics import smoothed
from neuroabstract.studies.cpro.networks.settings import REGIMES
from neuroabstract.studies.cpro.task import FACTORS
from neuroabstract.viz.figure import (
    COLOURS,
    bands,
    blank,
    colours,
    dots,
    legend,
    panels,
    short,
    value_scale,
)
from neuroabstract.viz.matrix import draw_matrix, symmetric

_COLOUR = dict(zip(REGIMES, ("0.45", *COLOURS), strict=False))
_COLOUR |= {"trained": COLOURS[3], "untrained": "0.45"}
_CONDITIONS = {"practiced": "Practised", "novel": "Novel"}
_CONDITIONS |= {"overlap2": "Novel,\n2 rules shared", "overlap1": "Novel,\n1 rule shared"}
_GRADIENTS = {
    "visual-motor": "Gradient, from visual to somatomotor",
    "principal": "Gradient, from the senses to the default network",
}
_LABELS = {
    "rt": "Correct reaction time (ms)",
    "gap": "Practised less novel (points)",
    "samples": "Samples (millions)",
    "inefficiency": "Generalisation inefficiency",
    "size": "Contexts learned",
    "rounds": "Rounds of each stage",
    "layer": "Hidden layer",
    "condition": "Contexts, by the rules shared with a practised one",
}
_LABELS |= dict.fromkeys(["accuracy", "accuracy_motor_only"], "Accuracy (%)")
_LABELS |= dict.fromkeys(["ps", "ps_no_noise"], "Parallelism score")
_RULES = {"criterion": "Until every context is above 90%", "fixed": "For {settings[epochs]} epochs"}
_DOTS = "Dots: networks. Black: their mean and its standard error."
_BANDS = "Means over networks, with their standard errors."


def plot_behavior(tables: Mapping[str, pd.DataFrame], title: str) -> Figure:
    """Draw the conditions above, and exposure to each rule below."""
    key = f"Above: subjects, and their mean with its standard error. Below: * marks q < {ALPHA}."
    figure = blank((11, 7.5), title, key)
    layout: Any = [np.repeat(["accuracy", "rt"], 3).tolist(), np.repeat(FACTORS, 2).tolist()]
    axes = figure.subplot_mosaic(layout)
    conditions, curves = tables["behavior_subjects"].groupby("condition"), tables["exposure_curves"]
    for measure in ("accuracy", "rt"):
        groups = {label: conditions.get_group(name)[measure] for name, label in _CONDITIONS.items()}
        dots(axes[measure], groups, len(groups) * ["0.6"])
        axes[measure].set_ylabel(_LABELS[measure])
    for factor in FACTORS:
        panel, lines, effects = axes[factor], {}, tables["exposure"].query("factor == @factor")
        panel.sharey(axes[FACTORS[0]])
        for rule, q, colour in zip(effects["rule"], effects["q"], COLOURS, strict=False):
            curve = curves[curves["rule"] == rule]
            name = rule.replace("*", " ").strip().capitalize() + (" *" if q < ALPHA else "")
            (lines[name],) = panel.plot(curve["exposure"], curve["accuracy"], ".-", color=colour)
        panel.set(title=factor, xlabel="Novel contexts seen with the rule", xticks=[1, 5, 10, 15])
        legend(panel, lines)
    axes[FACTORS[0]].set_ylabel(_LABELS["accuracy"])
    for panel in figure.axes:
        panel.spines[["top", "right"]].set_visible(False)
    return figure


def plot_systems(values: pd.DataFrame, settings: Mapping[str, Any], title: str) -> Figure:
    """Draw a column per factor, with rows for the brain, the layers and any gradient."""
    has_network, is_map = bool((values["source"] != "brain").any()), "gradient" in values
    down, across = 1 + has_network + is_map, values["factor"].nunique()
    key = f"Dots: {'parcels, coloured by system' if is_map else 'subjects'}. "
    key += "Bars and bands: standard errors."
    figure, axes = panels(down, across, (max(7, 4 * across), 0.6 + 3 * down), title, key)
    for column, (factor, scores) in zip(axes.T, values.groupby("factor", sort=False), strict=True):
        brain, networks = scores.query("source == 'brain'"), scores.query("source != 'brain'")
        stages = {str(s): rows["normalized"] for s, rows in brain.groupby("stage", sort=False)}
        dots(column[0], stages, colours(len(stages)))
        _name_stages(column[0], list(stages), "Region" if settings["order"] else "Cortical system")
        column[0].title.set(text=short(str(factor)), fontweight="bold")
        if has_network:
            place, layers = pd.factorize(networks["stage"])
            networks = networks.assign(place=place)
            lines = bands(column[1], networks, "place", "normalized", "source", _COLOUR, ".-")
            legend(column[1], lines)
            _name_stages(column[1], list(layers), "Network")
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
        scale, shown = value_scale(own["ps"]), grid[:, columns["source"] == source]
        for column, (stage, rows) in zip(shown.T, own.groupby("stage", sort=False), strict=True):
            column[0].title.set_text(short(str(stage), 24))
            for axes, factor in zip(column, factors, strict=True):
                matrix = symmetric(rows[rows["factor"] == factor], "level", "ps")
                draw_matrix(axes, matrix, scale, numbered=len(matrix) <= 5)
                axes.set_ylabel(short(factor), weight="bold")
                axes.yaxis.set_visible(axes in grid[:, 0])
        bar = figure.colorbar(scale, ax=shown, location="bottom", shrink=0.7, pad=0.02)
        bar.set_label(f"Parallelism score ({source!s})")
    return figure


def _gradient(axes: Axes, parcels: pd.DataFrame, name: str) -> None:
    for system, colour in zip(SYSTEMS, COLOURS, strict=False):
        rows = parcels[parcels["stage"] == system]
        axes.plot(rows["gradient"], rows["normalized"], ".", c=colour, ms=4, alpha=0.7)
    axes.plot(*smoothed(*parcels[["normalized", "gradient"]].to_numpy().T), "k")
    label = _GRADIENTS.get(name.casefold(), f"Gradient ({short(Path(name).name)})")
    axes.set_xlabel(label)


def _name_stages(axes: Axes, names: list[str], label: str) -> None:
    rotation = 0 if len(names) * max(map(len, names)) <= 36 else 90
    axes.set_xticks(range(len(names)), map(short, names), rotation=rotation)
    axes.set(xlabel=label, xlim=(-0.6, len(names) - 0.4))


def plot_zero_shot(table: pd.DataFrame, record: Mapping[str, Any], title: str) -> Figure:
    figure, axes = panels(2, 2, (10, 7), title, f"{_DOTS} Dotted: guessing.")
    headings = {
        "accuracy": f"Readout: {record['settings']['readout']}",
        "ps": f"Input noise of SD {record['settings']['ps_noise']:g}",
        "accuracy_motor_only": "Control: the four fingers alone are read out",
        "ps_no_noise": "Control: no input noise",
    }
    for panel, (measure, heading) in zip(axes.flat, headings.items(), strict=True):
        _dots(panel, table, measure, title=heading)
    for panel in axes[:, 0]:
        panel.axhline(25, color="0.4", linestyle=":")
        panel.set_ylim(0, 102)
    return figure


def plot_practice(table: pd.DataFrame, record: Mapping[str, Any], title: str) -> Figure:
    figure, ((left, right),) = panels(1, 2, (10, 4.4), title, f"Left: m{_BANDS[1:]} {_DOTS}")
    shown = ["practiced", "overlap2", "overlap1"]
    long = table[["regime", *shown]].melt("regime", var_name="condition", value_name="accuracy")
    lines = _curves(left, long.replace(_CONDITIONS), "condition", "accuracy", ylim=(0, 102))
    name, human = f"people ({record['people']['source']})", record["people"]["accuracy"]
    (people,) = left.plot([human[condition] for condition in shown], "kx--")
    legend(left, lines | {name: people}, ncols=2, loc="lower left")
    _dots(right, table, "gap")
    legend(right, {name: right.axhline(human["gap"], color="k", linestyle="--")})
    return figure


def plot_efficiency(table: pd.DataFrame, record: Mapping[str, Any], title: str) -> Figure:
    key = f"Vanilla learns 60 contexts, and the others none. {_DOTS}"
    figure, ((left, right),) = panels(1, 2, (9, 4.2), title, key)
    _dots(left, table.assign(samples=table["samples"] / 1e6), "samples", ylim=(0, None))
    _dots(right, table, "accuracy", ylabel="Held-out accuracy (%)", ylim=(0, 102))
    return figure


def plot_incremental(table: pd.DataFrame, record: Mapping[str, Any], title: str) -> Figure:
    figure, axes = panels(2, 3, (12, 7.2), title, _BANDS, sharex=True)
    for row, (rule, heading) in zip(axes, _RULES.items(), strict=True):
        runs = table.assign(samples=table["samples"] / 1e6)[table["rule"] == rule]
        for panel, measure in zip(row, ("accuracy", "samples", "inefficiency"), strict=True):
            lines = _curves(panel, runs, "size", measure, title=heading.format_map(record))
        row[0].set_ylabel("Held-out accuracy (%)")
    legend(axes[0, 1], lines)
    return figure


def plot_dynamics(table: pd.DataFrame, record: Mapping[str, Any], title: str) -> Figure:
    figure, ((left, middle, right),) = panels(1, 3, (12, 4), title, _BANDS)
    accuracy = "Zero-shot accuracy (%)"
    legend(left, _curves(left, table, "rounds", "accuracy", ylabel=accuracy))
    _curves(middle, table, "rounds", "ps")
    for regime, rows in table.groupby("regime", sort=False):
        means = rows.groupby("rounds")[["ps", "accuracy"]].mean()
        right.plot(means["ps"], means["accuracy"], "o", color=_COLOUR[str(regime)], ms=4)
    right.set(xlabel=_LABELS["ps"], ylabel=accuracy, title="A dot per length of training")
    right.locator_params(axis="x", nbins=5)
    return figure


def plot_layers(table: pd.DataFrame, record: Mapping[str, Any], title: str) -> Figure:
    figure, (axes,) = panels(1, 3, (11, 4), title, _BANDS, sharey=True)
    for panel, (factor, rows) in zip(axes, table.groupby("factor", sort=False), strict=True):
        lines = _curves(panel, rows, "layer", "ps", title=factor, xticks=rows["layer"].unique())
        panel.label_outer()
    legend(axes[0], lines)
    return figure


def _dots(axes: Axes, table: pd.DataFrame, y: str, **style: object) -> None:
    """Draw the networks of each regime side by side."""
    groups = {str(regime): rows for regime, rows in table.groupby("regime", sort=False)[y]}
    dots(axes, groups, [_COLOUR[regime] for regime in groups])
    axes.set(**{"ylabel": _LABELS[y]} | style)


def _curves(axes: Axes, rows: pd.DataFrame, x: str, y: str, **style: object) -> dict[str, Line2D]:
    """Draw each regime's mean along `x`, and return the lines for a legend."""
    lines = bands(axes, rows, x, y, "regime", _COLOUR, ".-")
    axes.set(**{"xlabel": _LABELS[x], "ylabel": _LABELS[y]} | style)
    return lines
