"""Which layers are meant, and what the axes of their outputs stand for.

A shape alone does not tell. So the model is first run on two and on three copies of one input: the
axis that grows is the batch, and the layers that ran before show where the channels are.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from fnmatch import fnmatchcase
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.backends import mha

from neuroabstract.ann.inputs import Inputs
from neuroabstract.core.errors import InputError, listed

_CONVOLUTIONS = nn.Conv2d, nn.Conv3d, nn.ConvTranspose2d, nn.ConvTranspose3d

Keeper = Callable[[Tensor | None], None]


class Call(NamedTuple):
    """One run of a module. `batch` is the axis of its output that runs over inputs, if any does."""

    name: str
    module: nn.Module
    shape: tuple[int, ...]
    batch: int | None


def matching(model: nn.Module, wanted: Sequence[str]) -> dict[str, list[str]]:
    """For each name or shell pattern, the layers that it matches. `*` does not cross a dot."""
    names = [name for name, _ in model.named_modules(remove_duplicate=False)]
    found = {
        pattern: [pattern] if pattern in names else [n for n in names[1:] if _fits(n, pattern)]
        for pattern in wanted or ([] if names[1:] else names)
    }
    if (absent := [pattern for pattern in found if not found[pattern]]) or not found:
        cause = f"The model has no layer '{absent[0]}'" if absent else "Name the layers"
        outer_first = sorted(names[1:], key=lambda name: name.count("."))
        raise InputError(f"{cause}. Choose from {listed(outer_first, 30)}.")
    return found


def _fits(name: str, pattern: str) -> bool:
    parts, patterns = name.split("."), pattern.split(".")
    return len(parts) == len(patterns) and all(map(fnmatchcase, parts, patterns))


def trace(inputs: Inputs) -> list[Call]:
    """Every call of every module, in order. Inputs are turned if the model takes time first."""
    calls = _calls(inputs)
    if misfed := _misfed(calls):
        inputs.time_first = not inputs.time_first
        with suppress(RuntimeError, IndexError, ValueError):  # It may not take them so either.
            calls = _calls(inputs)
        if inputs.is_ambiguous or _misfed(calls):
            raise InputError(
                f"Layer '{misfed.name or 'model'}' would read the observations as steps. Check "
                "its batch_first, and give batch_axis: 0 for observations × steps, or 1 for the "
                "reverse."
            )
    return calls


def _misfed(calls: Iterable[Call]) -> Call | None:
    """A recurrent or attention layer that has the batch where it expects time."""
    for call in calls:
        if isinstance(call.module, nn.RNNBase | nn.MultiheadAttention):
            time = 1 if call.module.batch_first and len(call.shape) == 3 else 0
            if call.batch == time:
                return call
    return None


def _calls(inputs: Inputs) -> list[Call]:
    def keep(name: str, output: Tensor | None) -> None:
        passes[-1].append((name, () if output is None else tuple(output.shape)))

    modules = dict(inputs.model.named_modules(remove_duplicate=False))
    longest = inputs.batches(inputs.n)[-1][0]
    passes: list[list[tuple[str, tuple[int, ...]]]] = []
    for n in (2, 3):
        passes.append([])
        watch(inputs, longest.repeat(n), {name: partial(keep, name) for name in modules})
    # A model that loops over its inputs calls some layers more often for three than for two.
    later: dict[str, list[tuple[int, ...]]] = {name: [] for name in modules}
    for name, shape in reversed(passes[1]):
        later[name].append(shape)
    calls = []
    for name, shape in passes[0]:
        sizes = list(zip(shape, later[name].pop() if later[name] else (), strict=False))
        grown = [axis for axis, (two, three) in enumerate(sizes) if two != three]
        is_batch = len(grown) == 1 and sizes[grown[0]] == (2, 3)
        calls.append(Call(name, modules[name], shape, grown[0] if is_batch else None))
    return calls


def in_order(matched: Mapping[str, Sequence[str]], calls: Sequence[Call]) -> list[str]:
    """Names stay as given. With any pattern, layers come as they ran.

    A pattern passes over what gives no output per input, such as a list of layers.
    """
    usable = dict.fromkeys(call.name for call in calls if call.batch is not None)
    for pattern, names in matched.items():
        if usable.keys().isdisjoint(names):
            raise InputError(
                f"Layer '{pattern}' does not run, or gives no tensor with an axis for the batch. "
                f"Check batch_axis, or choose from {listed(filter(None, usable), 30)}."
            )
    if all(names == [pattern] for pattern, names in matched.items()):
        return list(matched)
    return [name for name in usable if any(name in names for names in matched.values())]


def channel_axis(name: str, calls: Sequence[Call]) -> int:
    """Of a layer's output of three or more axes, batch first: 1, or -1 for the last."""
    place = next(number for number, call in enumerate(calls) if call.name == name)
    shape = calls[place].shape
    fix = "Give feature_axis: 1 if the channels come first, or -1 if last."
    if len(shape) == 3:
        if any(isinstance(call.module, nn.Conv1d) for call in calls):
            raise InputError(f"Layer '{name}' has 3 axes in a model with 1-D convolutions. {fix}")
        return -1
    known = [(call.shape, axis) for call in calls[place::-1] if (axis := _known_axis(call))]
    for earlier, axis in known:
        first = earlier if axis == 1 else (earlier[0], earlier[-1], *earlier[1:-1])
        forms = {1: first, -1: (first[0], *first[2:], first[1])}
        if len(fitting := [side for side, form in forms.items() if form == shape]) == 1:
            return fitting[0]
        if len(earlier) == len(shape) and earlier[axis] == shape[axis]:
            # In a cube, a change of layout between two layers would not show.
            if shape[1] != shape[-1] or len({side for _, side in known}) == 1:
                return axis
            break
    if any(axis == -1 for _, axis in known):
        raise InputError(f"Layer '{name}' gives {' × '.join(map(str, shape[1:]))} values. {fix}")
    return 1


def _known_axis(call: Call) -> int | None:
    if isinstance(call.module, _CONVOLUTIONS):
        return 1
    if len(call.shape) > 2 and isinstance(call.module, nn.Linear | nn.Embedding):
        return -1
    is_norm = isinstance(call.module, nn.LayerNorm) and len(call.shape) > 2
    return -1 if is_norm and call.module.normalized_shape == call.shape[-1:] else None


def watch(inputs: Inputs, rows: Tensor, keepers: Mapping[str, Keeper]) -> None:
    """Evaluate a batch, and give each layer's outputs to its keeper. The model stays as it was."""

    def hook(keep: Keeper, _module: nn.Module, _inputs: Any, output: Any) -> None:
        while isinstance(output, Mapping | tuple | list) and len(output):
            output = next(iter(output.values() if isinstance(output, Mapping) else output))
        keep(output if isinstance(output, Tensor) and not output.is_nested else None)

    with ExitStack() as undo, torch.no_grad():
        for name, keep in keepers.items():
            layer = inputs.model.get_submodule(name)
            if not isinstance(layer, torch.jit.ScriptModule):  # It takes no hooks.
                undo.enter_context(layer.register_forward_hook(partial(hook, keep)))
        for module in inputs.model.modules():
            undo.callback(setattr, module, "training", module.training)
        undo.callback(mha.set_fastpath_enabled, mha.get_fastpath_enabled())
        mha.set_fastpath_enabled(False)  # It would run past the layers' hooks.
        inputs.model.eval()
        inputs.run(rows)
