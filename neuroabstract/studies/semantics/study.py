"""A whole study: fit the constants, train every network, and read each into tidy tables."""

import warnings
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from neuroabstract.core.arrays import Floats, Ints
from neuroabstract.core.errors import AnalysisWarning
from neuroabstract.core.progress import track
from neuroabstract.measures.generalisation import ccgp
from neuroabstract.measures.parallelism import parallelism
from neuroabstract.studies.semantics import phenomena
from neuroabstract.studies.semantics.models import PATHWAY_WIDTH, Run, Training
from neuroabstract.studies.semantics.task import Task
from neuroabstract.studies.semantics.theory import Gates, Starts, default_gates, is_default

Tables = dict[str, pd.DataFrame]

_MODELS = "relu", "gdln", "linear"
_MOST_CONTEXTS_FOR_ALL = 4
_UNITS_KEPT = 200

_N_FITTED = 4
"""The networks that a constant is fitted on. They have random streams that no seed leads to."""

_ON = 0.1
"""A unit is on in a context where its mean is above this share of that in its best one."""


def run_study(
    training: Training, pathways: Gates, seeds: range, n_jobs: int
) -> tuple[Tables, dict[str, float]]:
    """The tables, and the fitted constants. Rival gatings are run for the first seed only.

    Every run uses one thread, so no result depends on `n_jobs`.
    """
    n, theory = training.task.n_contexts, training.theory
    common, *off_in_one = default_gates(n)
    every = ["".join(gate) for gate in product("10", repeat=n)][:-1]
    single = [gate for gate in every if gate.count("1") == 1]
    racers = every if n <= _MOST_CONTEXTS_FOR_ALL else [common, *off_in_one, *single]
    rivals = {"all": racers, "one context": [common, *single], "no common": off_in_one}
    gatings = {"relu": (), "gdln": pathways, "linear": [common]} | rivals
    jobs = [*product(seeds[:1], rivals), *product(seeds, _MODELS)]
    with Parallel(n_jobs, return_as="generator", batch_size=1) as pool:

        def fit(label: str, *gating: object) -> Starts:
            runs = pool(delayed(_loss)(training, number, *gating) for number in range(_N_FITTED))
            return theory.fit(training.time, np.mean(list(track(runs, _N_FITTED, label)), axis=0))

        starts = fit("Fitting the closed form")
        sd = (2 * starts[0] / PATHWAY_WIDTH) ** 0.5  # In the mean, z0 = width × SD² / 2.
        # Gated pathways first grow on errors that the common one has not yet removed, so their z0
        # is larger than their weights suggest. It still goes with SD².
        tried = fit("Fitting the gated scale", default_gates(n), (sd, sd))
        sds = sd, sd * (starts[1] / tried[1]) ** 0.5
        read = delayed(partial(_read, training, starts, sds))
        done = pool(read(seed, name, gatings[name], seed == seeds[0]) for seed, name in jobs)
        losses, readings = zip(*track(done, len(jobs), "Networks"), strict=True)
    predicted = dict.fromkeys(product(seeds, ["theory"]), theory.loss(training.time, starts))
    tables = _loss_tables(predicted | dict(zip(jobs, losses, strict=True)), training.snapshots)
    for name in dict.fromkeys(name for reading in readings for name in reading):
        parts = {job: r[name] for job, r in zip(jobs, readings, strict=True) if name in r}
        table = pd.concat(parts, names=["seed", "model"]).reset_index(["seed", "model"])
        table = table if table["model"].nunique() > 1 else table.drop(columns="model")
        tables[f"gdln_{name}"] = table.reset_index(drop=True)
    fitted = dict(zip(("a0", "b0", "common_sd", "gated_sd"), starts + sds, strict=True))
    return tables, fitted | {"networks": _N_FITTED}


def _loss(training: Training, number: int, *gating: Any) -> Floats:
    with threadpool_limits(1):
        return training.run(number, "fitted", *gating).loss


def _loss_tables(curves: dict[tuple[int, str], Floats], snapshots: Ints) -> Tables:
    """From the loss at each step, by seed and model."""
    losses, gaps, every = [], [], pd.DataFrame(curves).rename_axis("step")
    for seed in every.columns.unique(0):
        loss = every[seed]
        gap = 100 * loss.drop(columns="relu").sub(loss["relu"], axis=0).abs() / loss["relu"][0]
        gaps += [(seed, model, each.mean(), each.max()) for model, each in gap.items()]
        losses.append(loss.reset_index().assign(seed=seed))
    columns = ["seed", "step", "relu", "gdln", "theory", "linear"]
    rivals = losses[0].loc[snapshots].drop(columns="theory")
    return {
        "loss": pd.concat([loss[columns] for loss in losses], ignore_index=True),
        "gdln_gaps": pd.DataFrame(gaps, columns=["seed", "model", "mean", "max"]),
        "gdln_rivals": rivals.melt(["seed", "step"], var_name="model", value_name="loss"),
    }


def _read(
    training: Training, starts: Starts, sds: Starts, seed: int, name: str, gates: Gates, first: bool
) -> tuple[Floats, Tables]:
    """Train one network, and give its loss and tables. The `first` seed adds examples."""
    task, steps = training.task, training.snapshots
    with threadpool_limits(1):
        run = training.run(seed, name, gates, sds)
        tables = _development(training, starts, run) if name in _MODELS else {}
        if name in _MODELS and first:
            tables |= _examples(task, run, steps)
        if name == "relu":
            tables |= _recovered_gates(task, run.hidden[-1], examples=first)
        if name == "gdln":
            tables |= _pathways(task, run, examples=first)
            tables["singular_values"] = _singular_values(training, starts, run)
    if name == "all":
        norms = [np.linalg.norm(maps, axis=(1, 2)) for maps in run.maps.values()]
        tables["race"] = _long(norms, "norm", pathway=list(map(_label, gates)), step=steps)
    return run.loss, tables


def _development(training: Training, starts: Starts, run: Run) -> Tables:
    """The phenomena, and PS and CCGP as for a brain, with each snapshot as a region."""
    task, steps, factors = training.task, training.snapshots, ["item", "context"]
    # Rotated into no more dimensions than there are samples, which changes no distance.
    rotated = np.asarray(np.linalg.qr(run.hidden.swapaxes(1, 2), mode="r"))
    cells = pd.DataFrame(product(*task.samples.values()), columns=list(task.samples))
    given = np.vstack([*rotated]).T, cells
    options: Any = {"factors": factors, "regions": steps.repeat(rotated.shape[1])}
    options |= {"permutations": 0, "min_coverage": 0, "n_jobs": 1}
    with warnings.catch_warnings(action="ignore", category=AnalysisWarning):  # It has no noise.
        ps, decoded = (measure(*given, **options).table for measure in (parallelism, ccgp))
    geometry = _long(ps["ps"], "ps", step=steps, factor=factors)
    geometry["ccgp"] = decoded["accuracy"]
    predicted = training.theory.parallelism(training.time[steps], starts)
    geometry.loc[geometry["factor"] == "item", "ps_theory"] = predicted
    curves = phenomena.curves(task, run)
    return {
        "geometry": geometry,
        "phenomena": phenomena.findings(training, starts, run, curves),
        "curves": _long(list(curves.values()), "value", quantity=list(curves), step=steps),
    }


def _singular_values(training: Training, starts: Starts, run: Run) -> pd.DataFrame:
    """Both sorted at each step. Only pathways of the default gating have a closed form."""
    steps, tables, usual = training.snapshots, [], is_default(list(run.maps))
    known = {m.gate: m for m in training.theory.pathways if usual or "0" not in m.gate}
    for gate, maps in run.maps.items():
        simulated = np.linalg.svd(maps, compute_uv=False)
        theory: Floats = np.full(simulated.shape, np.nan)
        if gate in known:
            theory = -np.sort(-known[gate].values(training.time[steps], starts))
        n = theory.shape[1]
        axes = {"pathway": [_label(gate)], "mode": range(1, n + 1), "step": steps}
        tables.append(_long(simulated[:, :n].T, "gdln", **axes).assign(theory=theory.T.ravel()))
    return pd.concat(tables, ignore_index=True)


def _examples(task: Task, run: Run, steps: Ints) -> Tables:
    """Induction, and classical MDS of the final hidden layer with the earlier ones on its axes."""
    response, taught = phenomena.induced(task, run), task.samples["context"]
    centred = run.hidden - run.hidden.mean(axis=1, keepdims=True)
    axes = np.linalg.svd(centred[-1], full_matrices=False)[2][:3]
    x, y, z = (centred @ axes.T).reshape(-1, 3).T
    return {
        "induction": _long(response, "response", taught=taught, **task.samples),
        "embedding": _long(x, "x", step=steps, **task.samples).assign(y=y, z=z),
    }


def _recovered_gates(task: Task, hidden: Floats, *, examples: bool) -> Tables:
    """Units count by their summed squared activity.

    `mixed` is the share of their variance that neither item nor context explains alone.
    """
    weight = (hidden**2).sum(axis=0)
    active = np.argsort(-weight)[: np.count_nonzero(weight)]
    cells = hidden.T[active].reshape(len(active), task.n_contexts, -1)
    means, centred = cells.mean(axis=2), cells - cells.mean(axis=(1, 2), keepdims=True)
    interaction = centred - centred.mean(1, keepdims=True) - centred.mean(2, keepdims=True)
    names = [_label("".join(np.where(mean > _ON * mean.max(), "1", "0"))) for mean in means]
    sums = {"units": 1, "share": weight[active] / weight.sum()}
    sums |= {"mixed": (interaction**2).sum((1, 2)), "variance": (centred**2).sum((1, 2))}
    table = pd.DataFrame(sums | {"pathway": names}).groupby("pathway").sum()
    table["mixed"] /= table.pop("variance")
    found = {"gates": table.sort_values("share", ascending=False).reset_index()}
    if examples:
        units = _long(cells[:_UNITS_KEPT], "activity", unit=active[:_UNITS_KEPT], **task.samples)
        found["units"] = units.assign(pathway=np.repeat(names[:_UNITS_KEPT], len(hidden)))
    return found


def _pathways(task: Task, run: Run, *, examples: bool) -> Tables:
    """Each pathway's final output, and the loss in each context without it."""
    parts: dict[str, Floats] = {
        _label(gate): maps[-1] @ task.inputs[: maps[-1].shape[1]] * task.on(gate)
        for gate, maps in run.maps.items()
    }
    errors = [task.targets - run.outputs[-1] + part for part in (0, *parts.values())]
    losses = (np.square(errors).sum(axis=1) / 2).reshape(len(errors), task.n_contexts, -1).sum(2)
    contexts = task.samples["context"]
    found = {"ablation": _long(losses, "loss", removed=["none", *parts], context=contexts)}
    if examples:
        parts |= {"sum": run.outputs[-1], "target": task.targets}
        axes = {"pathway": list(parts), "feature": range(1, len(task.targets) + 1)}
        found["outputs"] = _long(list(parts.values()), "output", **axes, **task.samples)
    return found


def _long(values: Any, name: str, **axes: Any) -> pd.DataFrame:
    """A row for each entry of an array, with a column for the labels of each of its axes."""
    index = pd.MultiIndex.from_product(list(axes.values()), names=list(axes))
    return pd.DataFrame({name: np.ravel(values)}, index).reset_index()


def _label(gate: str) -> str:
    """For tables: a spreadsheet would make the number 11 of `011`."""
    return f"on-{gate}"
