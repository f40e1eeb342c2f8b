"""Seeds, trained over cores and kept in a folder: the rows of each, and its weights."""

import hashlib
import json
import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed, effective_n_jobs

from neuroabstract.ann import check_torch
from neuroabstract.core.arrays import Floats
from neuroabstract.core.errors import InputError
from neuroabstract.core.options import PathLike
from neuroabstract.core.progress import track
from neuroabstract.core.version import VERSION
from neuroabstract.io.files import check_folder, reading, staged, write_json
from neuroabstract.io.record import check_version, earlier_record, stamp
from neuroabstract.studies.cpro.networks.experiments import Experiment, Row
from neuroabstract.studies.cpro.networks.settings import AnnOptions, NetworkSettings

logger = logging.getLogger(__name__)

Job = tuple[str, int]
"""A regime and a seed."""

Models = dict[str, dict[str, Floats]]
"""By the endings of their files: weights, by the names of torch's state dict."""

_NAME = "{}_seed-{}"
_RECORD = "(record)"


def trained(
    experiment: Experiment,
    network: NetworkSettings,
    fingerprint: str | None,
    jobs: list[Job],
    options: AnnOptions,
) -> tuple[pd.DataFrame, list[str]]:
    """Train each regime and seed that is not kept. Returns all rows, and the files of weights."""
    from neuroabstract.studies.cpro.networks import learner, modules  # They load torch.

    device, keep = modules.device_kind(options.device), options.keep_models
    identity = {"experiment": options.experiment, **vars(experiment), "device": device}
    identity |= {"network": network.settings() | {"model": fingerprint}, "version": VERSION}
    store = None if options.checkpoints is None else _Store(Path(options.checkpoints), identity)
    done = {job: kept for job in jobs if store and (kept := store.read(job, weights=keep))}
    if done:
        logger.info("%d of %d runs are kept in %s.", len(done), len(jobs), options.checkpoints)
    waiting = [job for job in jobs if job not in done]
    # Each process would take its own copy of the GPU's runtime, so there is one unless asked.
    n_jobs = 1 if device != "cpu" and options.n_jobs < 0 else effective_n_jobs(options.n_jobs)
    pool = Parallel(min(n_jobs, len(waiting)) or 1, return_as="generator_unordered", batch_size=1)
    train = delayed(learner.train)
    runs = pool(train(experiment, network, options.device, job, keep) for job in waiting)
    for job, rows, models in track(runs, len(waiting), "Networks"):
        done[job] = store.write(job, rows, models) if store else {"rows": rows}
    table = pd.DataFrame([row for job in jobs for row in done[job]["rows"]])
    return table, [name for job in jobs if keep for name in done[job]["models"]]


class _Store:
    """Keeps seeds under their `identity`, which is all that their training depends on."""

    def __init__(self, out: Path, identity: dict[str, Any]) -> None:
        check_folder(out)
        text = json.dumps(identity, default=int)
        self._out, self._identity = out, json.loads(text)
        digest = hashlib.sha256(text.encode()).hexdigest()[:10]
        self._seeds = out / "seeds" / f"{identity['experiment']}-{digest}"

    def read(self, job: Job, *, weights: bool) -> dict[str, Any]:
        """A seed's `rows` and the files of its `models`. Empty if any that are wanted are lost."""
        kept = earlier_record(self._seeds, _NAME.format(*job))
        files = kept.get("models")
        is_whole = "rows" in kept and (not weights or (files and all(map(self._holds, files))))
        return kept if is_whole else {}

    def write(self, job: Job, rows: list[Row], models: Models) -> dict[str, Any]:
        """Keep what `train` gave, and return what `read` would."""
        name, about, files = _NAME.format(*job), {"settings": self._identity}, []
        for ending, weights in models.items():
            file = f"{self._identity['experiment']}_{name}{ending}.npz"
            arrays: Any = weights | {_RECORD: json.dumps(stamp("weights") | about)}
            with staged(self._out / "models", "models") as scratch:
                np.savez(scratch / file, **arrays)
            files.append(f"models/{file}")
        kept = stamp("network") | about | {"rows": rows, "models": files}
        with staged(self._seeds, "seeds") as scratch:
            write_json(scratch / f"{name}.json", kept)
        return kept

    def _holds(self, file: str) -> bool:
        """Whether these weights are whole, and no other run's have replaced them."""
        with suppress(InputError):
            return _read(self._out / file)[1]["settings"] == self._identity
        return False


def load_network(path: PathLike, model: Callable[[int, int], Any] | None = None) -> Any:
    """Load a network that `run_ann` kept, as a `torch.nn.Module` in evaluation mode.

    The file holds only arrays and text, so loading it runs no code. The hidden layers of our
    networks are called `hidden1`, `hidden2` and so on.

    Parameters
    ----------
    path
        One of the files in `models`, in the output folder.
    model
        For a network of your own: the function that made it.

    Returns
    -------
    A module on the CPU, from (n_trials, n_inputs) to (n_trials, 6) logits.

    Examples
    --------
    >>> _ = na.run_ann("layers", seeds=1, regimes=["vanilla"], checkpoints="ann", keep_models=True)
    >>> na.load_network("ann/models/layers_vanilla_seed-0.npz").linear1
    Linear(in_features=27, out_features=128, bias=True)
    """
    check_torch()
    import torch

    from neuroabstract.studies.cpro.networks.modules import build

    state, record = _read(Path(path))
    network = record["settings"]["network"]
    if network.get("model") and model is None:
        raise InputError(f"{path} is a network of your own. Give the function for it as `model`.")
    with torch.random.fork_rng(devices=[]):
        module = build(NetworkSettings(**network | {"model": model}))
    try:
        module.load_state_dict({name: torch.tensor(values) for name, values in state.items()})
    except RuntimeError as error:
        raise InputError(
            f"{path} does not fit this model ({' '.join(str(error).split())[:200]}). Give the "
            "`model` that it was trained as."
        ) from error
    return module.eval()


def _read(path: Path) -> tuple[dict[str, Floats], dict[str, Any]]:
    with reading(path, "a network's weights"), path.open("rb") as file:
        state = dict(np.load(file, allow_pickle=False))
        check_version(path, record := json.loads(str(state.pop(_RECORD))))
    return state, record
