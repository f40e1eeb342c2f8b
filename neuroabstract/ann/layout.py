"""Which layers are meant, and what the axes of their outputs stand for.

A shape alone does not tell. So the model is first run on two and on three copies of one input: the
axis that grows is the batch. With a token less, the axis that shrinks is that of the tokens. Else
the layers that ran before show where the channels are.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from math import prod
from typing import TypeAlias

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _NormBase
from torch.nn.modules.conv import _ConvNd

from neuroabstract.ann.inputs import Inputs, plain_name
from neuroabstract.ann.padding import PIXELS, Stream
from neuroabstract.core.errors import InputError, listed

MISFITS = RuntimeError, IndexError, AssertionError, ValueError, TypeError, AttributeError
"""What a model may raise when its inputs do not suit it."""

_CHANNELS_FIRST = _ConvNd, _NormBase, nn.GroupNorm
_CHANNELS_LAST = nn.Linear, nn.Embedding, nn.RNNBase, nn.MultiheadAttention

_Outputs: TypeAlias = dict[str, list[tuple[tuple[int, ...], float]]]
"""For each call of each module, its shape and a sum that shows whether its values have changed."""

_Known: TypeAlias = Sequence[tuple[tuple[int, ...], int]]
"""The shape and the axis of the channels, of the layers whose kind shows it, the latest first."""


@dataclass(eq=False)
class Call:
    """One run of a module.

    Attributes
    ----------
    shape, batch
        The shape of its output, batch first, and the axis on which it gave the batch, if any.
    losses
        For each stream on which it may depend, the places that it loses with one token less. None
        if the model cannot run so.
    token_axes
        The axes that then shrink, for streams that surely are tokens.
    """

    name: str
    module: nn.Module
    shape: tuple[int, ...]
    batch: int | None
    losses: dict[Stream, int | None] = field(default_factory=dict)
    token_axes: set[int] = field(default_factory=set)


def chosen_layers(wanted: Sequence[str], calls: Sequence[Call], inputs: Inputs) -> list[str]:
    """Names stay as given. With any shell pattern, layers come as they ran.

    `*` does not cross a dot, and passes over what gives no output per input, such as a list of
    layers. A model without parts is its own layer.
    """
    usable = list(dict.fromkeys(call.name for call in calls if call.batch is not None))
    wanted = list(map(plain_name, wanted)) or ([] if any(call.name for call in calls) else [""])
    absent = [pattern for pattern in wanted if not any(_fits(name, pattern) for name in usable)]
    if absent or not wanted:
        cause = "Name the layers"
        if absent:
            cause = f"The model runs no layer '{absent[0]}' whose output has an axis for the batch"
            parts = [part for name, part in inputs.modules.items() if _fits(name, absent[0])]
            if any(isinstance(part, torch.jit.ScriptModule) for part in parts):
                cause = f"Layer '{absent[0]}' is compiled by TorchScript, which hides its output"
            elif parts and inputs.encoder_only:
                cause = f"Layer '{absent[0]}' needs `decoder_input_ids`, so only the encoder ran"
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
        with suppress(*MISFITS):  # It may not take them so either.
            calls = _calls(inputs)
        if inputs.is_ambiguous or any(map(_misfed, calls)):
            raise InputError(
                f"Layer '{misfed.name or 'model'}' would read the observations as steps. Check "
                "its batch_first, and give batch_axis: 0 for observations × steps, or 1 for the "
                "reverse."
            )
    whole = _outputs(inputs, None) if inputs.streams else {}
    for stream in inputs.streams:
        _shorten(stream, inputs, whole, calls)
    return calls


def _misfed(call: Call) -> bool:
    """Whether a recurrent or attention layer has the batch where it expects time."""
    if not isinstance(call.module, nn.RNNBase | nn.MultiheadAttention):
        return False
    return call.batch == (1 if call.module.batch_first and len(call.shape) == 3 else 0)


def _calls(inputs: Inputs) -> list[Call]:
    modules, longest, calls = inputs.modules, inputs.batches(inputs.n)[-1][0], []
    # By name, since a model that loops over its inputs calls some layers more often for three.
    shapes: dict[str, list[tuple[int, ...]]] = {name: [] for name in modules}

    def compare(_rows: Tensor, name: str, output: Tensor) -> None:
        sizes = list(zip(output.shape, shapes[name].pop(0) if shapes[name] else (), strict=False))
        grown = [axis for axis, (two, three) in enumerate(sizes) if two != three]
        batch = grown[0] if len(grown) == 1 and sizes[grown[0]] == (2, 3) else None
        calls.append(Call(name, modules[name], _batch_first(output.shape, batch), batch))

    inputs.run(longest.repeat(3), modules, lambda _, name, out: shapes[name].append(out.shape))
    inputs.run(longest.repeat(2), modules, compare)
    return calls


def _batch_first(shape: Sequence[int], batch: int | None) -> tuple[int, ...]:
    return (shape[batch], *shape[:batch], *shape[batch + 1 :]) if batch else tuple(shape)


def _outputs(inputs: Inputs, shorter: Stream | None) -> _Outputs:
    found: _Outputs = {name: [] for name in inputs.modules}

    def note(_rows: Tensor, name: str, output: Tensor) -> None:
        is_real = output.ndim > 0 and output.is_floating_point()
        total = float(output.float().abs().nansum()) if is_real else 0
        found[name].append((tuple(output.shape), total))

    rows = inputs.batches(inputs.n)[-1][0].repeat(2)
    if shorter is None or (shorter.fed[rows[0]].sum() > 1 and shorter.name != PIXELS):
        inputs.run(rows, found, note, shorter)
    return found


def _shorten(stream: Stream, inputs: Inputs, whole: _Outputs, calls: Sequence[Call]) -> None:
    """Note what each call loses with the stream's last token. A cell loses one of its calls."""
    try:
        shorter = _outputs(inputs, stream)
    except MISFITS:
        shorter = {}
    for call in calls:
        before, after = whole[call.name], shorter.get(call.name)
        if not (before and after and len(after[0][0]) == len(call.shape)):
            call.losses[stream] = None
        elif before != after or inputs.owns_all(stream):
            sizes = zip(call.shape, _batch_first(after[0][0], call.batch), strict=True)
            lost = {axis: old - new for axis, (old, new) in enumerate(sizes) if old != new}
            call.losses[stream] = sum(lost.values()) + len(before) - len(after)
            call.token_axes |= set(lost if stream.is_marked or inputs.is_ids(stream) else ())


def channel_axis(call: Call, calls: Sequence[Call], inputs: Inputs) -> int:
    """Of a layer's output of three or more axes, batch first: 1, or -1 for the last."""
    shape, earlier = call.shape, calls[calls.index(call) :: -1]
    known = [(each.shape, side) for each in earlier if (side := _known_axis(each))]
    axis: int | None
    if len(shape) == 3 and len(call.token_axes) == 1:
        axis = 1 if call.token_axes == {2} else -1
    elif len(shape) == 3 and not known:  # The inputs are observations × steps × features.
        steps = [stream.real.shape[1] for stream in inputs.streams[:1]]
        axis = -1 if [shape[1]] == steps and 1 not in map(_known_axis, calls) else None
    elif len(shape) == 3:
        axis = _of_sequence(shape, known)
    else:
        axis = _of_image(shape, known)
    if axis is None:
        raise InputError(
            f"Layer '{call.name or 'model'}' gives {' × '.join(map(str, shape[1:]))} values. Give "
            "feature_axis: 1 if the channels come first, or -1 if last."
        )
    return axis


def _of_sequence(shape: tuple[int, ...], known: _Known) -> int | None:
    """By the nearest layer with which it shares its number of channels or of places."""
    for earlier, axis in known:
        channels, places = earlier[axis], prod(earlier[1:]) // earlier[axis]
        shared = {side: (shape[side] == channels) + (shape[-side] == places) for side in (1, -1)}
        if shared[1] != shared[-1]:
            return max(shared, key=shared.__getitem__)
        if shared[1]:  # In a square, a change of layout between two layers would not show.
            is_settled = earlier is shape or len({(len(own), side) for own, side in known}) == 1
            return axis if is_settled and len(earlier) == 3 else None
    return None


def _of_image(shape: tuple[int, ...], known: _Known) -> int | None:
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
    return None if any(axis == -1 for _, axis in known) else 1


def _known_axis(call: Call) -> int | None:
    if call.batch is None or len(call.shape) < 3:
        return None
    if isinstance(call.module, _CHANNELS_FIRST):
        return 1
    is_norm = isinstance(call.module, nn.LayerNorm) and len(call.module.normalized_shape) == 1
    return -1 if is_norm or isinstance(call.module, _CHANNELS_LAST) else None
