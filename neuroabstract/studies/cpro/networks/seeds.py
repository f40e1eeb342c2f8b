"""Training many networks at once, and keeping each one's results so that a killed run resumes."""

import hashlib
import json
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from joblib import Parallel, delayed, effective_n_jobs
from threadpoolctl import threadpool_limits

from neuroabstract.core.errors import InputError
from neuroabstract.core.progress import track
from neuroabstract.core.version import VERSION
from neuroabstract.io.files import staged, write_json
from neuroabstract.io.record import earlier_record, stamp
from neuroabstract.studies.cpro.networks.experiments import Experiment, Row
from neuroabstract.studies.cpro.networks.learner import Learner
from neuroabstract.studies.cpro.networks.settings import AnnOptions, NetworkSettings
from neuroabstract.studies.cpro.networks.weights import holds, write_weights

logger = logging.getLogger(__name__)

Job = tuple[str, int]
"""A regime and a seed."""

Weights = dict[str, dict[str, torch.Tensor]]
"""State dicts, by the endings of their files."""

_NAME = "{}_seed-{}"


def trained(
    experiment: Experiment,
    network: NetworkSettings,
    fingerprint: str | None,
    jobs: Sequence[Job],
    options: AnnOptions,
) -> tuple[pd.DataFrame, list[str]]:
    """The rows of each regime and seed, in order, and the files of any weights.

    Seeds that are kept in the folder of checkpoints are not trained again. `fingerprint` stands for
    a user's model.
    """
    device, keep = _device_kind(options.device), options.keep_models
    identity = {"experiment": options.experiment, **vars(experiment), "device": device}
    identity |= {"network": network.settings() | {"model": fingerprint}, "version": VERSION}
    store = None if options.checkpoints is None else _Store(Path(options.checkpoints), identity)
    done = {job: kept for job in jobs if store and (kept := store.read(job, weights=keep))}
    if done:
        logger.info("%d of %d runs are kept in %s.", len(done), len(jobs), options.checkpoints)
    waiting = [job for job in jobs if job not in done]
    # Each process would take its own copy of the GPU's runtime, so there is one unless asked.
    n_jobs = 1 if device != "cpu" and options.n_jobs < 0 else effective_n_jobs(options.n_jobs)
    n_jobs = max(1, min(n_jobs, len(waiting)))
    pool = Parallel(n_jobs, return_as="generator_unordered", batch_size=1)
    runs = pool(delayed(train)(experiment, network, job, options.device, keep) for job in waiting)
    for job, rows, weights in track(runs, len(waiting), "Networks"):
        done[job] = store.write(job, rows, weights) if store else {"rows": rows}
    table = pd.DataFrame([row for job in jobs for row in done[job]["rows"]])
    return table, [name for job in jobs if keep for name in done[job]["models"]]


def train(
    experiment: Experiment, network: NetworkSettings, job: Job, device: str, keep: bool
) -> tuple[Job, list[Row], Weights]:
    """Run one regime and seed. One thread is used, since rounding depends on their number."""
    (regime, seed), threads = job, torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1, "blas"), torch.inference_mode(False), torch.random.fork_rng([]):
            learner = Learner(network, device, regime, seed, kept={} if keep else None)
            rows = [{"regime": regime, "seed": seed} | row for row in experiment.rows(learner)]
    finally:
        torch.set_num_threads(threads)
    return job, rows, learner.kept or {}


def _device_kind(device: str) -> str:
    """Refuse a device that torch cannot compute on here, and name its kind."""
    try:
        torch.zeros(1, device=device).item()
    except (AssertionError, ImportError, RuntimeError) as error:
        cause = str(error).partition("\n")[0].partition(". ")[0][:120]
        raise InputError(f"The device '{device}' cannot be used ({cause}). Try cpu.") from error
    return torch.device(device).type


class _Store:
    """Each seed's rows, in a folder named after all that they depend on, and its weights."""

    def __init__(self, out: Path, identity: dict[str, Any]) -> None:
        text = json.dumps(identity, default=int)
        self._out, self._identity = out, json.loads(text)
        digest = hashlib.sha256(text.encode()).hexdigest()[:10]
        self._seeds = out / "seeds" / f"{identity['experiment']}-{digest}"

    def read(self, job: Job, *, weights: bool) -> dict[str, Any]:
        """Nothing, if the weights are wanted and were not kept, or another run's replaced them."""
        kept = earlier_record(self._seeds, _NAME.format(*job))
        files = [self._out / name for name in kept.get("models", ())] if weights else []
        whole = files and all(holds(path, self._identity) for path in files)
        return kept if "rows" in kept and (whole or not weights) else {}

    def write(self, job: Job, rows: list[Row], weights: Weights) -> dict[str, Any]:
        """Return what `read` would."""
        name, files = _NAME.format(*job), []
        for ending, state in weights.items():
            files.append(f"models/{self._identity['experiment']}_{name}{ending}.npz")
            with staged(self._out / "models", "models") as scratch:
                write_weights(scratch / Path(files[-1]).name, state, self._identity)
        kept = stamp("network") | {"settings": self._identity, "rows": rows, "models": files}
        with staged(self._seeds, "seeds") as scratch:
            write_json(scratch / f"{name}.json", kept)
        return kept
