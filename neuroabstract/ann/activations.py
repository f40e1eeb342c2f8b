"""The activity of named layers of any torch module, pooled into a row per input."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from neuroabstract.ann.inputs import Inputs
from neuroabstract.ann.layout import Call, channel_axis, chosen_layers, trace
from neuroabstract.core.arrays import Floats
from neuroabstract.core.errors import InputError, counted, listed, refusal
from neuroabstract.core.progress import track

_OUTLYING = 5
"""A token stands out if it is this many times as long as the median of the others."""

_OVER_PLACES: dict[str, Callable[[Tensor], Tensor]] = {
    "mean": lambda places: places.mean(dim=1),
    "max": lambda places: places.amax(dim=1),
    "first": lambda places: places[:, 0],
    "last": lambda places: places[:, -1],
    "flatten": lambda places: places.flatten(1),
    "none": lambda places: places.mT,
}


class Pooling(NamedTuple):
    """See `layer_patterns`."""

    pool: Any
    tokens: Any
    feature_axis: int | None
    batch_axis: int | None
    batch_size: int


class Activations(NamedTuple):
    """What one model gave.

    Attributes
    ----------
    layers
        For each, (n_inputs, n_features), and with the pool `none` a last axis of steps.
    outliers
        For layers that are averaged over tokens: what a token that stands out adds to the mean.
    features
        What they are, in a line for the summary.
    """

    layers: dict[str, Floats]
    outliers: dict[str, Floats]
    features: str
    cautions: list[str]


def activations(model: Any, given: Any, n: int, layers: Sequence[str], how: Pooling) -> Activations:
    """Run the model on its `n` inputs, in batches."""
    if not isinstance(model, nn.Module):
        raise InputError(f"The model is a {type(model).__name__}. Give a torch.nn.Module.")
    inputs = Inputs(model, given, n, how.tokens, how.batch_axis)
    try:
        found = _recorded(inputs, layers, how)
    except (RuntimeError, IndexError, AssertionError, ValueError) as error:
        if isinstance(error, InputError) or inputs.real is None or inputs.real.all():
            raise
        inputs.fed[:] = True  # A model of fixed length needs its padding.
        found = _recorded(inputs, layers, how)
        if not inputs.real[:, 0].all():
            found.cautions.append(
                f"The model cannot run without the padding ({' '.join(str(error).split())[:80]}), "
                "so that shifts the tokens' positions. Pad on the side that it was trained with."
            )
    if (padding := inputs.unmasked_padding()) is not None:
        found.cautions.append(
            f"The inputs look padded with id {padding}, and there is no mask, so the padding is "
            "read and pooled like words. Give the inputs as a dict with an `attention_mask`."
        )
    return found


def _recorded(inputs: Inputs, wanted: Sequence[str], how: Pooling) -> Activations:
    calls, batches = trace(inputs), inputs.batches(how.batch_size)
    layers = {name: _Layer(name, calls, how, inputs) for name in chosen_layers(wanted, calls)}
    for batch in track(batches, len(batches), "Batches"):
        inputs.run(batch, layers, lambda rows, name, output: layers[name].keep(rows, output))
        for layer in layers.values():
            layer.end_pass(batch)
    features = f"Features: the units of {counted(len(layers), 'layer')}"
    if any(layer.n_axes > 2 for layer in layers.values()):
        places = "tokens or positions" if how.tokens is None else "the chosen tokens"
        features += f", with pool={getattr(how.pool, '__name__', how.pool)!r} over {places}"
    found = Activations({}, {}, f"{features}.", [])
    for name, layer in layers.items():
        rows, label = [layer.rows[row] for row in range(inputs.n)], name or "model"
        lengths = [row.shape[-1] for row in rows]
        if how.pool == "flatten":
            rows = [np.pad(row, (0, max(lengths) - len(row))) for row in rows]
        elif min(lengths) < max(lengths) and how.pool == "none":
            rows = [row[:, : min(lengths)] for row in rows]
            found.cautions[:] = [
                f"The inputs have {min(lengths)} to {max(lengths)} steps, so only the first "
                f"{min(lengths)} are kept. Choose as many in each with `tokens`."
            ]
        elif min(lengths) < max(lengths):
            raise InputError(
                f"Pooling gives layer '{label}' {min(lengths)} to {max(lengths)} features. Give a "
                "`pool` that returns as many for every input."
            )
        found.layers[label] = np.stack(rows)
        if layer.outliers:
            found.outliers[label] = np.zeros_like(found.layers[label])
            found.outliers[label][list(layer.outliers)] = list(layer.outliers.values())
    return found


class _Layer:
    """Pools one layer's output as soon as it comes, so that no batch of it is kept whole."""

    def __init__(self, name: str, calls: Sequence[Call], how: Pooling, inputs: Inputs) -> None:
        first, *later = (call for call in calls if call.name == name)
        self._name, self._pool, self._batch_axis = name or "model", how.pool, first.batch or 0
        is_cell = isinstance(first.module, nn.RNNCellBase)
        one_step = len(first.shape) == 2 or (len(first.shape) == 3 and 1 in first.shape[:2])
        self._stepped = is_cell or bool(later)
        as_steps = is_cell or how.pool not in ("mean", "max", "flatten")
        if later and not (as_steps and one_step and all(c.shape == first.shape for c in later)):
            raise InputError(
                f"Layer '{self._name}' ran {1 + len(later)} times in one pass. Choose a layer that "
                "runs once, or for one that is called once a step, the pool 'none' or 'last'."
            )
        self._axis, self.n_axes = -1, 3 if self._stepped else len(first.shape)
        if how.pool == "none" and self.n_axes != 3:
            raise InputError(
                f"Layer '{self._name}' gives no sequence, so pool='none' has no steps to keep. "
                "Choose layers that give steps × features for each input."
            )
        if self.n_axes > 2 and not (self._stepped or callable(how.pool)):
            self._axis = channel_axis(name, calls) if how.feature_axis is None else how.feature_axis
            if not 0 < abs(self._axis) < self.n_axes:
                raise refusal("feature_axis", self._axis, f"'{self._name}' has {self.n_axes} axes")
        self._inputs, self._wants_tokens = inputs, how.tokens is not None
        self._steps: list[Tensor] = []
        self.rows: dict[int, Floats] = {}
        self.outliers: dict[int, Floats] = {}

    def keep(self, batch: Tensor, output: Tensor) -> None:
        """Take the output of one call."""
        precise = torch.float64 if output.dtype == torch.float64 else torch.float32
        # A copy, since a later layer may work in place.
        output = output.movedim(self._batch_axis, 0).to(precise, copy=True)
        if self._stepped:
            self._steps.append(output.reshape(len(output), -1))
        else:
            self._add(batch, output)

    def end_pass(self, batch: Tensor) -> None:
        """A cell's calls are its steps."""
        if self._steps:
            self._add(batch, torch.stack(self._steps, dim=1))
            self._steps.clear()

    def _add(self, batch: Tensor, output: Tensor) -> None:
        rows, mask = batch.tolist(), self._inputs.chosen
        pooled = None if mask is None else self._inputs.cut(batch, mask)
        output = output.movedim(self._axis, -1)
        if output.ndim <= 2:
            self.rows.update(zip(rows, _array(output.reshape(len(rows), -1)), strict=True))
        elif pooled is None or (not self._wants_tokens and (output.ndim > 3 or pooled.all())):
            self._add_pooled(rows, output)
        elif output.shape[:-1] == pooled.shape:
            for row, states, chosen in zip(rows, output, pooled.to(output.device), strict=True):
                self._add_pooled([row], states[chosen][None])
        else:
            raise InputError(
                f"Layer '{self._name}' gives {listed(output.shape[1:-1])} places for an input with "
                f"a mask of {counted(pooled.shape[1], 'token')}. Choose another layer."
            )

    def _add_pooled(self, rows: list[int], output: Tensor) -> None:
        if callable(self._pool):
            patterns = torch.as_tensor(self._pool(output))
            if patterns.ndim != 2 or len(patterns) != len(rows):
                raise InputError(
                    f"`pool` made shape {tuple(patterns.shape)} of {tuple(output.shape)} in layer "
                    f"'{self._name}'. It must return a row of features for each input."
                )
        elif self._pool in _OVER_PLACES:
            patterns = _OVER_PLACES[self._pool](output.flatten(1, -2))
        elif -(n := output.shape[1:-1].numel()) <= self._pool < n:
            patterns = output.flatten(1, -2)[:, self._pool]
        else:
            fix = f"an input has only {counted(n, 'token')} in '{self._name}', counted from 0"
            raise refusal("pool", self._pool, fix)
        self.rows.update(zip(rows, _array(patterns), strict=True))
        if self._pool == "mean" and output.ndim == 3 and output.shape[1] > 1:
            lengths, order = output.norm(dim=2).sort(dim=1)
            for i in torch.where(lengths[:, -1] > _OUTLYING * lengths[:, :-1].median(dim=1)[0])[0]:
                self.outliers[rows[i]] = _array(output[i, order[i, -1]] / output.shape[1])


def _array(values: Tensor) -> Floats:
    """A copy, since a view would keep the whole output alive."""
    return values.cpu().numpy().copy()
