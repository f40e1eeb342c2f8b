"""The figures of `run_gdln`: the course of learning, its six phenomena, gates and pathways."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from neuroabstract.viz import figure as viz
from neuroabstract.viz.figure import COLOURS, colours, legend, panels

Tables = Mapping[str, pd.DataFrame]

MODELS = {
    "relu": ("ReLU", COLOURS[0]),
    "gdln": ("gated", COLOURS[1]),
    "linear": ("linear", "0.55"),
    "theory": ("closed form", "k"),
}
_RIVALS = {"all": COLOURS[2], "one context": COLOURS[3], "no common": COLOURS[4]}

_NAMES = "on-011 is off in the first context and on in the others."
_MOST_GATES = 8
_MOST_POINTS = 800


def plot_summary(tables: Tables, title: str) -> Figure:
    """Draw the loss and the singular values above the six phenomena."""
    key = "Means over seeds; 5 and 6 show the first. Dashed: closed form."
    figure, axes = panels(3, 3, (13, 10.5), title, key)
    loss, common, gated, drops, levels, illusion, weighting, induction, embedding = axes.flat
    every = max(1, tables["loss"]["step"].max() // _MOST_POINTS)
    losses = tables["loss"][tables["loss"]["step"] % every == 0].groupby("step").mean()
    lines = {}
    for model, (name, colour) in MODELS.items():
        (lines[name],) = loss.plot(losses[model], "--" if model == "theory" else "-", c=colour)
    legend(loss, lines)
    loss.set(title="Loss", xlabel="Step", ylabel="Half the squared error")
    pathways = [rows for _, rows in tables["singular_values"].groupby("pathway", sort=False)]
    _draw_modes(common, pathways[0])
    _draw_modes(gated, pathways[min(1, len(pathways) - 1)])

    drops.plot(-losses["relu"].diff() / every, c=MODELS["relu"][1])
    drops.set(title="1. Stage-like drops (ReLU)", xlabel="Step", ylabel="Fall of the loss per step")
    curves = dict(iter(tables["curves"].groupby("quantity", sort=False)))
    learned = tables["curves"].query("model == 'relu' and quantity.str.startswith('level')")
    names = learned["quantity"].unique()
    palette = dict(zip(names, colours(len(names)), strict=True))
    lines = viz.bands(levels, learned, "step", "value", "quantity", palette, "-")
    legend(levels, dict(list(lines.items())[:8]), title="Coarse to fine", loc="lower right")
    levels.set(title="2. Progressive differentiation (ReLU)", ylabel="Share of the level learned")
    levels.set_xlabel("Step")
    legend(illusion, _by_model(illusion, curves["illusion"], "value"))
    illusion.set(title="3. Illusory correlations", ylabel="Output for a feature the item lacks")
    legend(weighting, _by_model(weighting, curves["other contexts"], "value"))
    weighting.set(title="4. Attribute weighting", ylabel="Largest output of another context")
    _induction(induction, tables["induction"].query("model == 'relu' and taught == 1"))
    _embedding(embedding, tables["embedding"].query("model == 'relu'"), "6. Reorganisation (ReLU)")
    return figure


def plot_geometry(tables: Tables, title: str) -> Figure:
    """Draw PS, CCGP and the spread of item distances through training."""
    key = "The closed form's PS holds only once the gated pathways grow."
    figure, axes = panels(2, 3, (13, 7), f"{title}: the hidden layer", key)
    factors = tables["geometry"].groupby("factor", sort=False)
    for row, (factor, rows) in zip(axes, factors, strict=True):
        lines = _by_model(row[0], rows, "ps")
        if rows["ps_theory"].notna().any():
            predicted = _by_model(row[0], rows.assign(model="theory"), "ps_theory", "--")
            legend(row[0], lines | predicted)
        _by_model(row[1], rows, "ccgp")
        row[0].set(title=f"PS of the {factor}", ylabel="Parallelism score", ylim=(-0.03, 1.05))
        row[1].set(title=f"CCGP of the {factor}", ylabel="Accuracy", ylim=(-0.03, 1.05))
    _by_model(axes[0, 2], tables["curves"].query("quantity == 'spread'"), "value")
    axes[0, 2].set(title="How item distances differ by context", ylabel="Spread")
    _embedding(axes[1, 2], tables["embedding"].query("model == 'gdln'"), "Gated network's items")
    return figure


def _by_model(axes: Axes, table: pd.DataFrame, y: str, form: str = "-") -> dict[str, Line2D]:
    axes.set_xlabel("Step")
    styles = MODELS | {name: (f"gating: {name}", colour) for name, colour in _RIVALS.items()}
    named = table.assign(model=[styles[model][0] for model in table["model"]])
    lines = viz.bands(axes, named, "step", y, "model", dict(styles.values()), form)
    for number, line in enumerate(lines.values()):
        line.set_linewidth(viz.coinciding(number, len(lines))["lw"])
    return lines


def _induction(axes: Axes, table: pd.DataFrame) -> None:
    lines, items = {}, table["item"].unique()
    for context, rows in table.groupby("context"):
        name, colour = ("taught context", COLOURS[0]) if context == 1 else ("the others", "0.6")
        (lines[name],) = axes.plot(rows["response"].to_numpy(), "o-", c=colour, ms=4)
    upright = sum(map(len, items)) > 30
    names = [viz.short(item, 12) for item in items]
    axes.set_xticks(range(len(items)), names, rotation=90 * upright)
    axes.set(title="5. Induction (ReLU)", xlabel="Item", ylabel="New feature, taught for the first")
    legend(axes, lines)


def _embedding(axes: Axes, table: pd.DataFrame, title: str) -> None:
    """By default two of the first three axes tell contexts apart, so one is seen aslant."""
    key, palette = {}, colours(table["context"].nunique())
    table = table.assign(x=table["x"] + 0.45 * table["z"], y=table["y"] + 0.45 * table["z"])
    sizes = np.linspace(7, 3, len(palette))  # Contexts may coincide on these axes.
    for (context, rows), colour, size in zip(table.groupby("context"), palette, sizes, strict=True):
        for _, path in rows.groupby("item"):
            axes.plot(path["x"], path["y"], c=colour, lw=0.7, alpha=0.6, zorder=1)
        last = rows[rows["step"] == rows["step"].max()]
        (key[f"context {context}"],) = axes.plot(last["x"], last["y"], "o", c=colour, ms=size)
    axes.set(title=title, xlabel="MDS 1, with 3 aslant", ylabel="MDS 2", ymargin=0.25)
    legend(axes, key, ncols=3, fontsize="small", loc="upper center", columnspacing=0.5)


def _draw_modes(axes: Axes, pathway: pd.DataFrame) -> None:
    """Draw one pathway's singular values, simulated and in closed form."""
    means = pathway.groupby(["step", "mode"])[["gdln", "theory"]].mean().unstack()
    axes.plot(means["gdln"], c=MODELS["gdln"][1])
    axes.plot(means["theory"], "k--", lw=0.8)
    name = pathway["pathway"].iloc[0]
    kind = "Gated" if "0" in name else "Common"
    axes.set(title=f"{kind} pathway ({name})", xlabel="Step", ylabel="Singular value")


def plot_modes(tables: Tables, title: str) -> Figure:
    """Draw a panel for every pathway."""
    pathways = [rows for _, rows in tables["singular_values"].groupby("pathway", sort=False)]
    key = f"Solid: the gated network's mean. Dashed: closed form. {_NAMES}"
    figure, drawn = viz.laid_out([viz.Panel("", rows) for rows in pathways], (3.3, 3), title, key)
    for panel, rows in drawn.items():
        _draw_modes(panel, rows)
    return figure


def plot_gates(tables: Tables, title: str) -> Figure:
    """Draw the ReLU network's units by their gates, and the race among gatings."""
    key = f"{_NAMES} Dots: seeds. The other panels show the first seed."
    figure, ((units, shares), (race, rivals)) = panels(2, 2, (12, 8.5), title, key)
    share = tables["gates"].pivot(index="seed", columns="pathway", values="share").fillna(0)
    order = share.mean().sort_values(ascending=False).index
    viz.dots(shares, dict(100 * share[order[:_MOST_GATES]]), _MOST_GATES * COLOURS[:1])
    shares.set(title="Gates recovered from the ReLU network", ylabel="Squared activity (%)")
    shares.tick_params(axis="x", labelrotation=30)
    _units(units, tables["units"], order)

    lines, styles = {}, ("-", "--", ":", "-.")
    racers = tables["race"].assign(n_on=tables["race"]["pathway"].str.count("1"))
    for number, (n_on, rows) in enumerate(racers.groupby("n_on", sort=False)):
        norms = rows.pivot(index="step", columns="pathway", values="norm")
        lines[f"on in {n_on}"] = race.plot(norms, styles[number % 4], c=COLOURS[number])[0]
    race.set(title="The race: these pathways in one network", ylabel="Norm of the pathway's map")
    race.set(xlabel="Step", ylim=(0, 1.2 * racers["norm"].max()))
    legend(race, lines, title="Contexts", ncols=4, loc="upper center")
    legend(rivals, _by_model(rivals, tables["rivals"], "loss"))
    rivals.set(title="Rival gatings, from equally small weights", ylabel="Loss")
    return figure


def plot_pathways(tables: Tables, title: str) -> Figure:
    """Draw each pathway's final output, and the loss without it."""
    parts = dict(iter(tables["outputs"].groupby("pathway", sort=False)))
    n_contexts, across = tables["outputs"]["context"].max(), min(len(parts), 6)
    down = -(-len(parts) // across)
    figure = viz.blank((12, 3.6 + 4 * down), f"{title}: the pathways' errors cancel", _NAMES)
    grid = figure.add_gridspec(down + 1, across, height_ratios=[*down * [4], 3])
    scale = viz.value_scale(tables["outputs"]["output"])
    limits = scale.get_clim()
    for number, (name, rows) in enumerate(parts.items()):
        panel = figure.add_subplot(grid[number])
        image = rows["output"].to_numpy().reshape(rows["feature"].max(), -1)
        panel.imshow(image, scale.cmap, aspect="auto", interpolation="nearest", clim=limits)
        _mark_contexts(panel, image.shape[1], n_contexts)
        panel.set_title(str(name), fontsize="medium")
        panel.set(ylabel="Output feature") if number % across == 0 else panel.set_yticks([])
    figure.colorbar(scale, ax=figure.axes, label="Output (first seed)", pad=0.01)

    panel, bars = figure.add_subplot(grid[-1, :]), {}
    loss = tables["ablation"].pivot_table("loss", "removed", "context", sort=False)
    for number, (context, colour) in enumerate(zip(loss, colours(n_contexts), strict=True)):
        place = np.arange(len(loss)) + 0.8 * ((number + 0.5) / n_contexts - 0.5)
        bars[f"context {context}"] = panel.bar(place, loss[context], 0.8 / n_contexts, fc=colour)[0]
    panel.set_xticks(range(len(loss)), loss.index)
    panel.set(xlabel="Pathway removed", ylabel="Loss, mean over seeds")
    panel.spines[["top", "right"]].set_visible(False)
    legend(panel, bars, ncols=4, loc="upper right")
    return figure


def _units(axes: Axes, units: pd.DataFrame, order: "pd.Index[str]") -> None:
    rank = order.get_indexer(pd.Index(units["pathway"]))
    units = units.iloc[np.argsort(rank, kind="stable")]
    image = units["activity"].to_numpy().reshape(units["unit"].nunique(), -1)
    image = image / image.max(axis=1, keepdims=True)
    drawn = axes.imshow(image, "Reds", aspect="auto", interpolation="nearest")
    axes.figure.colorbar(drawn, ax=axes, label="Activity, relative to the unit's most")
    sizes = units.groupby("pathway", sort=False)["unit"].nunique()
    for end in sizes.cumsum()[:-1]:
        axes.axhline(end - 0.5, c="k", lw=0.6)
    named = sizes >= len(image) / 25
    axes.set_yticks((sizes.cumsum() - sizes / 2 - 0.5)[named], sizes.index[named])
    _mark_contexts(axes, image.shape[1], units["context"].max())
    axes.set(title=f"Mixed selectivity: the {len(image)} most active ReLU units")


def _mark_contexts(axes: Axes, n_samples: int, n_contexts: int) -> None:
    edges = np.linspace(-0.5, n_samples - 0.5, n_contexts + 1)
    for edge in edges[1:-1]:
        axes.axvline(edge, c="k", lw=0.6)
    axes.set_xticks((edges[1:] + edges[:-1]) / 2, map(str, range(1, n_contexts + 1)))
    axes.set_xlabel("Items, by context")
