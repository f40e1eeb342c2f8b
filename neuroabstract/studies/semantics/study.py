"""A whole study: fit the constants, and then train and read every network."""

from collections.abc import Sequence
from itertools import product

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from neuroabstract.core.arrays import Floats, Ints
from neuroabstract.core.progress import track
from neuroabstract.studies.semantics import gates
from neuroabstract.studies.semantics.models import PATHWAY_WIDTH, Training
from neuroabstract.studies.semantics.phenomena import Phenomena
from neuroabstract.studies.semantics.tables import MODELS, Tables, read
from neuroabstract.studies.semantics.theory import Starts, Theory

N_FITTED = 4
"""The networks that a constant is fitted on. They have random streams that no seed leads to."""


def run_study(
    training: Training, pathways: Sequence[str], seeds: range, n_jobs: int
) -> tuple[Tables, dict[str, float]]:
    """The tables, and the fitted constants. Rival gatings are run for the first seed only.

    Every run uses one thread, so no result depends on `n_jobs`.
    """
    n, theory = training.task.n_contexts, Theory(training.task)
    with Parallel(n_jobs, return_as="generator", batch_size=1) as pool:

        def fit(label: str, *gating: object) -> Starts:
            runs = pool(delayed(_loss)(training, number, *gating) for number in range(N_FITTED))
            return theory.fit(training.time, np.mean(list(track(runs, N_FITTED, label)), axis=0))

        starts = fit("Fitting the closed form")
        sd = (2 * starts[0] / PATHWAY_WIDTH) ** 0.5  # In the mean, z0 = width × SD² / 2.
        # Gated pathways first grow on errors that the common one has not yet removed, so their z0
        # is larger than their weights suggest. It still goes with SD².
        tried = fit("Fitting the gated scale", gates.default(n), (sd, sd))
        sds = sd, sd * (starts[1] / tried[1]) ** 0.5
        gatings = {"relu": (), "gdln": pathways, "linear": ["1" * n]} | gates.rivals(n)
        jobs = [*product(seeds[:1], gates.rivals(n)), *product(seeds, MODELS)]
        phenomena = Phenomena(training, theory, starts)
        done = pool(
            delayed(_reading)(phenomena, seed, name, gatings[name], sds, seed == seeds[0])
            for seed, name in jobs
        )
        losses, readings = zip(*track(done, len(jobs), "Networks"), strict=True)
    curves = {seed: {"theory": theory.loss(training.time, starts)} for seed in seeds}
    for (seed, name), loss in zip(jobs, losses, strict=True):
        curves[seed][name] = loss
    tables = _loss_tables(curves, training.snapshots)
    for name in dict.fromkeys(name for reading in readings for name in reading):
        parts = {job: r[name] for job, r in zip(jobs, readings, strict=True) if name in r}
        table = pd.concat(parts, names=["seed", "model"]).reset_index(["seed", "model"])
        table = table if table["model"].nunique() > 1 else table.drop(columns="model")
        tables[f"gdln_{name}"] = table.reset_index(drop=True)
    fitted = dict(zip(("a0", "b0", "common_sd", "gated_sd"), starts + sds, strict=True))
    return tables, fitted | {"networks": N_FITTED}


def _loss(
    training: Training, number: int, pathways: Sequence[str] = (), sds: Starts = (0, 0)
) -> Floats:
    with threadpool_limits(1):
        return training.run(number, "fitted", pathways, sds).loss


def _reading(
    phenomena: Phenomena, seed: int, name: str, pathways: Sequence[str], sds: Starts, first: bool
) -> tuple[Floats, Tables]:
    with threadpool_limits(1):
        run = phenomena.training.run(seed, name, pathways, sds)
        return run.loss, read(phenomena, name, run, examples=first)


def _loss_tables(curves: dict[int, dict[str, Floats]], snapshots: Ints) -> Tables:
    """From the loss at each step, by seed and model."""
    losses, gaps = [], []
    for seed, by_model in curves.items():
        loss = pd.DataFrame(by_model).rename_axis("step")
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
