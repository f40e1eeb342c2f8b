"""Trained weights as files: plain arrays by the names of torch's state dict, and a JSON record."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from neuroabstract.ann import check_torch
from neuroabstract.core.errors import InputError
from neuroabstract.core.options import PathLike
from neuroabstract.io.files import reading
from neuroabstract.io.record import check_version, stamp
from neuroabstract.studies.cpro.networks.settings import NetworkSettings

_RECORD = "(record)"


def write_weights(path: Path, state: Mapping[str, Any], identity: Mapping[str, Any]) -> None:
    """`identity` is all that the network's training depended on."""
    record = json.dumps(stamp("weights") | {"settings": identity})
    arrays: Any = {name: values.cpu().numpy() for name, values in state.items()}
    np.savez(path, **arrays | {_RECORD: record})


def holds(path: Path, identity: Mapping[str, Any]) -> bool:
    """Whether this file is whole, and from training with these settings."""
    with suppress(InputError):
        return json.dumps(_read(path)[1]["settings"]) == json.dumps(identity)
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


def _read(path: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    with reading(path, "a network's weights"), path.open("rb") as file:
        state = dict(np.load(file, allow_pickle=False))
        check_version(path, record := json.loads(str(state.pop(_RECORD))))
    return state, record
