"""What is read off a run: gates, pathways, phenomena and the hidden geometry, as tidy tables."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from neuroabstract.core.arrays import Floats, Ints
from neuroabstract.core.errors import AnalysisWarning
from neuroabstract.measures.generalisation import ccgp
from neuroabstract.measures.parallelism import parallelism
from neuroabstract.studies.semantics import gates
from neuroabstract.studies.semantics.models import Run
from neuroabstract.studies.semantics.phenomena import Phenomena
from neuroabstract.studies.semantics.task import Task

MODELS = ("relu", "gdln", "linear")

_ON = 0.1
"""A unit is on in a context where its mean is above this share of that in its best one."""

_UNITS_KEPT = 200

Tables = dict[str, pd.DataFrame]


def read(phenomena: Phenomena, name: str, run: Run, *, examples: bool) -> Tables:
    """Read one of `MODELS`, or a rival gating. `examples` adds the tables of single pictures."""
    task, steps, tables = phenomena.training.task, phenomena.training.snapshots, {}
    if name in MODELS:
        tables["geometry"] = _geometry(phenomena, run)
        columns = ["phenomenon", "quantity", "value", "criterion", "passed"]
        tables["phenomena"] = pd.DataFrame(phenomena.findings(run), columns=columns)
        curves = phenomena.curves(run)
        tables["curves"] = _long(list(curves.values()), "value", quantity=list(curves), step=steps)
    if name in MODELS and examples:
        taught = range(1, task.n_contexts + 1)
        tables["induction"] = _by_sample(task, phenomena.induced(run), "response", taught=taught)
        tables["embedding"] = _embedding(task, run, steps)
    if name == "relu":
        tables |= _recovered_gates(task, run.hidden[-1], examples=examples)
    if name == "gdln":
        tables |= _pathways(task, run, examples=examples)
        tables["singular_values"] = _singular_values(phenomena, run)
    if name == "all":
        norms = [np.linalg.norm(maps, axis=(1, 2)) for maps in run.maps.values()]
        tables["race"] = _long(norms, "norm", pathway=list(map(gates.label, run.maps)), step=steps)
    return tables


def _long(values: Any, name: str, **axes: Any) -> pd.DataFrame:
    """A row for each entry of an array, with a column for the labels of each of its axes."""
    index = pd.MultiIndex.from_product(list(axes.values()), names=list(axes))
    return pd.DataFrame({name: np.ravel(values)}, index).reset_index()


def _by_sample(task: Task, values: Any, name: str, **axes: Any) -> pd.DataFrame:
    return _long(values, name, **axes, context=range(1, task.n_contexts + 1), item=task.items)


def _geometry(phenomena: Phenomena, run: Run) -> pd.DataFrame:
    """PS and CCGP as for a brain, with each snapshot as a region."""
    training, factors = phenomena.training, ["item", "context"]
    # Rotated into no more dimensions than there are samples, which changes no distance.
    rotated = np.asarray(np.linalg.qr(run.hidden.swapaxes(1, 2), mode="r"))
    given = np.vstack([*rotated]).T, training.task.samples()
    options: Any = {"factors": factors, "regions": training.snapshots.repeat(rotated.shape[1])}
    options |= {"permutations": 0, "min_coverage": 0, "n_jobs": 1}
    with warnings.catch_warnings(action="ignore", category=AnalysisWarning):  # Here is no noise.
        ps, decoded = (measure(*given, **options).table for measure in (parallelism, ccgp))
    table = _long(ps["ps"], "ps", step=training.snapshots, factor=factors)
    table["ccgp"] = decoded["accuracy"]
    predicted = phenomena.theory.parallelism(training.time[training.snapshots], phenomena.starts)
    table.loc[table["factor"] == "item", "ps_theory"] = predicted
    return table


def _embedding(task: Task, run: Run, steps: Ints) -> pd.DataFrame:
    """Classical MDS of the final hidden layer, with the earlier ones on the same axes."""
    centred = run.hidden - run.hidden.mean(axis=1, keepdims=True)
    axes = np.linalg.svd(centred[-1], full_matrices=False)[2][:3]
    x, y, z = np.moveaxis(centred @ axes.T, -1, 0)
    return _by_sample(task, x, "x", step=steps).assign(y=y.ravel(), z=z.ravel())


def _recovered_gates(task: Task, hidden: Floats, *, examples: bool) -> Tables:
    """Units count by their summed squared activity.

    `mixed` is the share of their variance that neither item nor context explains alone.
    """
    weight = (hidden**2).sum(axis=0)
    active = np.argsort(-weight)[: np.count_nonzero(weight)]
    cells = hidden.T[active].reshape(len(active), task.n_contexts, -1)
    means, centred = cells.mean(axis=2), cells - cells.mean(axis=(1, 2), keepdims=True)
    interaction = centred - centred.mean(1, keepdims=True) - centred.mean(2, keepdims=True)
    names = [gates.label(gates.written(mean > _ON * mean.max())) for mean in means]
    sums = {"units": 1, "share": weight[active] / weight.sum()}
    sums |= {"mixed": (interaction**2).sum((1, 2)), "variance": (centred**2).sum((1, 2))}
    table = pd.DataFrame(sums | {"pathway": names}).groupby("pathway").sum()
    table["mixed"] /= table.pop("variance")
    found = {"gates": table.sort_values("share", ascending=False).reset_index()}
    if examples:
        units = _by_sample(task, cells[:_UNITS_KEPT], "activity", unit=active[:_UNITS_KEPT])
        found["units"] = units.assign(pathway=np.repeat(names[:_UNITS_KEPT], len(hidden)))
    return found


def _pathways(task: Task, run: Run, *, examples: bool) -> Tables:
    """Each pathway's final output, and the loss in each context without it."""
    parts: dict[str, Floats] = {
        gates.label(gate): maps[-1] @ task.inputs[: maps[-1].shape[1]] * task.on(gate)
        for gate, maps in run.maps.items()
    }
    errors = [task.targets - run.outputs[-1] + part for part in (0, *parts.values())]
    losses = (np.square(errors).sum(axis=1) / 2).reshape(len(errors), task.n_contexts, -1).sum(2)
    contexts = range(1, task.n_contexts + 1)
    found = {"ablation": _long(losses, "loss", removed=["none", *parts], context=contexts)}
    if examples:
        parts |= {"sum": run.outputs[-1], "target": task.targets}
        features = range(1, len(task.targets) + 1)
        axes = {"pathway": list(parts), "feature": features}
        found["outputs"] = _by_sample(task, list(parts.values()), "output", **axes)
    return found


def _singular_values(phenomena: Phenomena, run: Run) -> pd.DataFrame:
    """Both sorted at each step. Only pathways of the default gating have a closed form."""
    steps, tables = phenomena.training.snapshots, []
    default = gates.is_default(list(run.maps))
    known = {m.gate: m for m in phenomena.theory.pathways if default or "0" not in m.gate}
    for gate, maps in run.maps.items():
        simulated = np.linalg.svd(maps, compute_uv=False)
        theory: Floats = np.full(simulated.shape, np.nan)
        if gate in known:
            theory = -np.sort(-known[gate].values(phenomena.training.time[steps], phenomena.starts))
        n = theory.shape[1]
        axes = {"pathway": [gates.label(gate)], "mode": range(1, n + 1), "step": steps}
        tables.append(_long(simulated[:, :n].T, "gdln", **axes).assign(theory=theory.T.ravel()))
    return pd.concat(tables, ignore_index=True)
