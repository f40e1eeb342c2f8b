"""Networks as torch modules: ours, and the checks that a user's own must pass."""

import hashlib
from collections import Counter, OrderedDict
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from neuroabstract.ann.activations import Pooling, activations
from neuroabstract.ann.inputs import Inputs
from neuroabstract.ann.layout import trace
from neuroabstract.core.arrays import Floats
from neuroabstract.core.errors import InputError
from neuroabstract.studies.cpro.networks import tasks
from neuroabstract.studies.cpro.networks.settings import ACTIVATIONS, OPTIMIZERS, NetworkSettings

_N_OUTPUTS = len(tasks.OUTPUTS)
_MEAN = Pooling("mean", tokens=None, feature_axis=None, batch_axis=0, batch_size=256)
_CONTAINERS = nn.Sequential, nn.ModuleList, nn.ModuleDict, nn.TransformerEncoder


def build(settings: NetworkSettings) -> nn.Module:
    """A new network, from torch's random state. Ours call their hidden layers `hidden1` and on."""
    if settings.model is not None:
        return settings.model(settings.inputs, _N_OUTPUTS)
    layers: OrderedDict[str, nn.Module] = OrderedDict()
    for number, rate in enumerate(settings.rates, start=1):
        fan_in = settings.inputs if number == 1 else settings.width
        layers[f"linear{number}"] = nn.Linear(fan_in, settings.width)
        layers[f"hidden{number}"] = getattr(nn, ACTIVATIONS[settings.activation])()
        layers[f"dropout{number}"] = nn.Dropout(rate)
    return nn.Sequential(layers | {"output": nn.Linear(settings.width, _N_OUTPUTS)})


def device_kind(device: str) -> str:
    """Refuse a device that torch cannot compute on here, and name its kind."""
    try:
        torch.zeros(1, device=device).item()
    except (AssertionError, ImportError, RuntimeError) as error:
        cause = str(error).partition("\n")[0].partition(". ")[0][:120]
        raise InputError(f"The device '{device}' cannot be used ({cause}). Try cpu.") from error
    return torch.device(device).type


class ModuleNetwork:
    """A `module` that learns by autograd. It seeds torch, for its weights and then its dropout."""

    def __init__(self, settings: NetworkSettings, rng: np.random.Generator, device: str) -> None:
        self._settings, self._device = settings, device
        torch.manual_seed(rng.integers(1 << 62))
        self.module = build(settings).to(device)
        self.outputs(tasks.batches("rules", settings.inputs)[0].inputs)  # Lazy layers get weights.
        torch.manual_seed(rng.integers(1 << 62))

    def trainer(self, rate: float) -> Callable[[tasks.Task], float]:
        """A new optimizer, as a function that makes one update.

        That returns the share of the trials that were right, with dropout and before the update,
        or NaN if training has diverged.
        """
        kind = getattr(torch.optim, OPTIMIZERS[self._settings.optimizer])
        optimizer = kind(self.module.parameters(), lr=rate)

        @torch.enable_grad()
        def update(task: tasks.Task) -> float:
            optimizer.zero_grad()
            logits = self.module.train()(torch.tensor(task.inputs, device=self._device))
            targets = torch.tensor(task.targets, device=self._device)
            loss = nn.functional.cross_entropy(logits, targets)
            loss.backward()
            optimizer.step()
            n_right = int((logits.argmax(dim=1) == targets).sum())
            return n_right / len(targets) if loss.isfinite() else np.nan

        return update

    @torch.no_grad()
    def outputs(self, inputs: Floats) -> Floats:
        """The logits of (n_trials, n_inputs), without dropout."""
        values = torch.tensor(inputs, dtype=torch.float32, device=self._device)
        return self.module.eval()(values).cpu().numpy()

    def hidden(self, inputs: Floats) -> list[Floats]:
        """The same for each hidden layer, as (n_trials, n_units)."""
        layers = self._settings.layers or ["hidden*"]
        return list(activations(self.module, inputs, len(inputs), layers, _MEAN).layers.values())


def examined(settings: NetworkSettings) -> tuple[NetworkSettings, str | None]:
    """Refuse a user's model that does not fit the task. Name its layers, and fingerprint it.

    The fingerprint is of its structure and of what it computes, so that seeds which were kept from
    another version of it are not taken for this one's.
    """
    if settings.model is None:
        return settings, None
    how = f"Give a function of n_inputs and n_outputs ({settings.inputs} and {_N_OUTPUTS}) that "
    how += "returns a torch module from trials × inputs to trials × outputs."
    if isinstance(settings.model, nn.Module):
        raise InputError(f"`model` is a module, but each seed needs a new one. {how}")
    inputs = torch.tensor(tasks.batches("contexts", settings.inputs)[0].inputs[::5])
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        try:
            module, other = (build(settings).cpu().train() for _ in range(2))
            with torch.enable_grad():
                outputs = module(inputs.clone())
        except Exception as error:
            cause = f"{type(error).__name__}: {' '.join(str(error).split())[:160]}"
            raise InputError(f"`model` does not run on the task ({cause}). {how}") from error
        if (shape := getattr(outputs, "shape", None)) != (len(inputs), _N_OUTPUTS):
            found = f"a {type(outputs).__name__}" if shape is None else f"shape {tuple(shape)}"
            raise InputError(
                f"The model gives {found} for {len(inputs)} trials. It must give a tensor of "
                f"{len(inputs)} × {_N_OUTPUTS} logits: four fingers, TRUE and FALSE."
            )
        learned = {id(weights) for weights in module.parameters() if weights.requires_grad}
        if not outputs.requires_grad or learned & set(map(id, other.parameters())):
            raise InputError("`model` must make a module with new weights to train at each call.")
        wanted = settings.layers or _hidden_layers(module, inputs)
        layers = tuple(activations(module, inputs, len(inputs), wanted, _MEAN).layers)
    fingerprint = hashlib.sha256(repr(module).encode() + outputs.detach().cpu().numpy().tobytes())
    return replace(settings, layers=layers, hidden_layers=len(layers)), fingerprint.hexdigest()


def _hidden_layers(module: nn.Module, inputs: Tensor) -> list[str]:
    """Its parts that run once, before the last with weights. Of those, any activations alone."""
    calls, parts = trace(Inputs(module, inputs, len(inputs), None, 0)), dict(_parts(module))
    once = {name for name, n in Counter(call.name for call in calls).items() if n == 1} & set(parts)
    ran = [call.name for call in calls if call.name in once and call.batch is not None]
    weighted = [name for name in ran if list(parts[name].parameters())]
    ran = ran[: ran.index(weighted[-1])] if weighted else []
    functions = [name for name in ran if _is_activation(parts[name])]
    if not (hidden := functions or weighted[:-1]):
        raise InputError("The model shows no hidden layer to measure PS in. Name some in `layers`.")
    return hidden


def _is_activation(part: nn.Module) -> bool:
    is_attention = isinstance(part, nn.MultiheadAttention)  # Torch keeps it among them.
    return type(part).__module__ == nn.ReLU.__module__ and not is_attention


def _parts(module: nn.Module, prefix: str = "") -> Iterator[tuple[str, nn.Module]]:
    for name, child in module.named_children():
        if isinstance(child, _CONTAINERS):
            yield from _parts(child, f"{prefix}{name}.")
        else:
            yield prefix + name, child
