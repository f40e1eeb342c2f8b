"""The network experiments. A dot is one network, and bars and bands are standard errors."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from neuroabstract.studies.cpro.networks.settings import REGIMES
from neuroabstract.viz.figure import COLOURS, bands, dots, legend, panels

_COLOUR = dict(zip(REGIMES, ("0.45", *COLOURS), strict=False))
_CONDITIONS = {"practiced": "Practised", "overlap2": "2 shared", "overlap1": "1 shared"}
_RULES = {"criterion": "Until every context is above 90%", "fixed": "For {settings[epochs]} epochs"}
_DOTS = "Dots: networks. Black: their mean and its standard error."
_BANDS = "Means over networks, with their standard errors."

_curves = partial(bands, by="regime", palette=_COLOUR, form=".-")


def plot_zero_shot(table: pd.DataFrame, record: Mapping[str, Any], title: str) -> Figure:
    figure, axes = panels(2, 2, (10, 7), title, f"{_DOTS} Dotted: guessing.")
    shown = {
        "accuracy": ("Accuracy (%)", f"Readout: {record['settings']['readout']}"),
        "ps": ("Parallelism score", f"Input noise of SD {record['settings']['ps_noise']:g}"),
        "accuracy_motor_only": ("Accuracy (%)", "Control: the four fingers alone are read out"),
        "ps_no_noise": ("Parallelism score", "Control: no input noise"),
    }
    for panel, (measure, (label, heading)) in zip(axes.flat, shown.items(), strict=True):
        _by_regime(panel, table, measure).set(ylabel=label, title=heading)
    for panel in axes[:, 0]:
        panel.axhline(25, color="0.4", linestyle=":")
        panel.set_ylim(0, 102)
    return figure


def plot_practice(table: pd.DataFrame, record: Mapping[str, Any], title: str) -> Figure:
    figure, ((left, right),) = panels(1, 2, (10, 4.4), title, f"Left: m{_BANDS[1:]} {_DOTS}")
    long = table.melt("regime", list(_CONDITIONS), var_name="condition").replace(_CONDITIONS)
    lines = _curves(left, long, "condition", "value")
    name, human = f"people ({record['people']['source']})", record["people"]["accuracy"]
    (lines[name],) = left.plot([human[condition] for condition in _CONDITIONS], "kx--")
    left.set(xlabel="Contexts, by the rules shared with a practised one", ylabel="Accuracy (%)")
    left.set_ylim(0, 102)
    legend(left, lines, ncols=2, loc="lower left")
    _by_regime(right, table, "gap").set(ylabel="Practised less novel (points)")
    legend(right, {name: right.axhline(human["gap"], color="k", linestyle="--")})
    return figure


def plot_efficiency(table: pd.DataFrame, record: Mapping[str, Any], title: str) -> Figure:
    key = f"Vanilla learns 60 contexts, and the others none. {_DOTS}"
    figure, ((left, right),) = panels(1, 2, (9, 4.2), title, key)
    _by_regime(left, table.assign(samples=table["samples"] / 1e6), "samples")
    left.set(ylabel="Samples (millions)", ylim=(0, None))
    _by_regime(right, table, "accuracy").set(ylabel="Held-out accuracy (%)", ylim=(0, 102))
    return figure


def plot_incremental(table: pd.DataFrame, record: Mapping[str, Any], title: str) -> Figure:
    figure, axes = panels(2, 3, (12, 7.2), title, _BANDS, sharex=True)
    labels = {
        "accuracy": "Held-out accuracy (%)",
        "samples": "Samples (millions)",
        "inefficiency": "Generalisation inefficiency",
    }
    table = table.assign(samples=table["samples"] / 1e6)
    for row, (rule, heading) in zip(axes, _RULES.items(), strict=True):
        for panel, (measure, label) in zip(row, labels.items(), strict=True):
            lines = _curves(panel, table[table["rule"] == rule], "size", measure)
            panel.set(xlabel="Contexts learned", ylabel=label, title=heading.format_map(record))
    legend(axes[0, 1], lines)
    return figure


def plot_dynamics(table: pd.DataFrame, record: Mapping[str, Any], title: str) -> Figure:
    figure, ((left, middle, right),) = panels(1, 3, (12, 4), title, _BANDS)
    labels = {"accuracy": "Zero-shot accuracy (%)", "ps": "Parallelism score"}
    for panel, (measure, label) in zip((left, middle), labels.items(), strict=True):
        lines = _curves(panel, table, "rounds", measure)
        panel.set(xlabel="Rounds of each stage", ylabel=label)
    legend(left, lines)
    for regime, rows in table.groupby("regime", sort=False):
        means = rows.groupby("rounds")[list(labels)].mean()
        right.plot(means["ps"], means["accuracy"], "o", color=_COLOUR[str(regime)], ms=4)
    right.set(xlabel=labels["ps"], ylabel=labels["accuracy"], title="A dot per length of training")
    right.locator_params(axis="x", nbins=5)
    return figure


def plot_layers(table: pd.DataFrame, record: Mapping[str, Any], title: str) -> Figure:
    figure, (axes,) = panels(1, 3, (11, 4), title, _BANDS, sharey=True)
    for panel, (factor, rows) in zip(axes, table.groupby("factor", sort=False), strict=True):
        lines = _curves(panel, rows, "layer", "ps")
        panel.set(title=factor, xlabel="Hidden layer", xticks=rows["layer"].unique())
    axes[0].set_ylabel("Parallelism score")
    legend(axes[0], lines)
    return figure


def _by_regime(axes: Axes, table: pd.DataFrame, measure: str) -> Axes:
    groups = {str(regime): rows for regime, rows in table.groupby("regime", sort=False)[measure]}
    dots(axes, groups, [_COLOUR[regime] for regime in groups])
    return axes
