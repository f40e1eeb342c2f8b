"""Which layers are meant, and what the axes of their outputs stand for.

A shape alone does not tell. So the model is first run on two and on three copies of one input: the
axis that grows is the batch, and the layers that ran before show where the channels are.
"""

from collections.abc import Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import NamedTuple

from torch import Tensor, nn

from neuroabstract.ann.inputs import Inputs
from neuroabstract.core.errors import InputError, listed

_CONVOLUTIONS = nn.Conv2d, nn.Conv3d, nn.ConvTranspose2d, nn.ConvTranspose3d


class Call(NamedTuple):
    """One run of a module. `batch` is the axis of its output that runs over inputs, if any does."""

    name: str
    module: nn.Module
    shape: tuple[int, ...]
    batch: int | None


def chosen_layers(wanted: Sequence[str], calls: Sequence[Call]) -> list[str]:
    """Names stay as given. With any shell pattern, layers come as they ran.

    `*` does not cross a dot, and passes over what gives no output per input, such as a list of
    layers. A model without parts is its own layer.
    """
    usable = list(dict.fromkeys(call.name for call in calls if call.batch is not None))
    wanted = wanted or ([] if any(call.name for call in calls) else [""])
    absent = [pattern for pattern in wanted if not any(_fits(name, pattern) for name in usable)]
    if absent or not wanted:
        cause = "Name the layers"
        if absent:
            cause = f"The model runs no layer '{absent[0]}' whose output has an axis for the batch"
        outer_first = listed(sorted((n for n in usable if n), key=lambda n: n.count(".")), 30)
        raise InputError(f"{cause}. Choose from {outer_first}, or check batch_axis.")
    if set(wanted) <= set(usable):
        return list(dict.fromkeys(wanted))
    return [name for name in usable if any(_fits(name, pattern) for pattern in wanted)]


def _fits(name: str, pattern: str) -> bool:
    parts, patterns = name.split("."), pattern.split(".")
    fits = len(parts) == len(patterns) and all(map(fnmatchcase, parts, patterns))
    return name == pattern or (fits and name != "")


def trace(inputs: Inputs) -> list[Call]:
    """Every call of every module, in order. Inputs are turned if the model takes time first."""
    calls = _calls(inputs)
    if misfed := next(filter(_misfed, calls), None):
        inputs.time_first = not inputs.time_first
        with suppress(RuntimeError, IndexError, ValueError):  # It may not take them so either.
            calls = _calls(inputs)
        if inputs.is_ambiguous or any(map(_misfed, calls)):
            raise InputError(
                f"Layer '{misfed.name or 'model'}' would read the observations as steps. Check "
                "its batch_first, and give batch_axis: 0 for observations × steps, or 1 for the "
                "reverse."
            )
    return calls


def _misfed(call: Call) -> bool:
    """Whether a recurrent or attention layer has the batch where it expects time."""
    if not isinstance(call.module, nn.RNNBase | nn.MultiheadAttention):
        return False
    return call.batch == (1 if call.module.batch_first and len(call.shape) == 3 else 0)


def _calls(inputs: Inputs) -> list[Call]:
    modules = dict(inputs.model.named_modules(remove_duplicate=False))
    longest, calls = inputs.batches(inputs.n)[-1][0], []
    # By name, since a model that loops over its inputs calls some layers more often for three.
    shapes: dict[str, list[tuple[int, ...]]] = {name: [] for name in modules}

    def compare(_rows: Tensor, name: str, output: Tensor) -> None:
        sizes = list(zip(output.shape, shapes[name].pop(0) if shapes[name] else (), strict=False))
        grown = [axis for axis, (two, three) in enumerate(sizes) if two != three]
        batch = grown[0] if len(grown) == 1 and sizes[grown[0]] == (2, 3) else None
        calls.append(Call(name, modules[name], tuple(output.shape), batch))

    inputs.run(longest.repeat(3), modules, lambda _, name, out: shapes[name].append(out.shape))
    inputs.run(longest.repeat(2), modules, compare)
    return calls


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
    is_norm = isinstance(call.module, nn.LayerNorm) and len(call.module.normalized_shape) == 1
    works_on_last = is_norm or isinstance(call.module, nn.Linear | nn.Embedding)
    return -1 if works_on_last and len(call.shape) > 2 else None
