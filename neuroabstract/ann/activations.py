"""The activity of named layers of any torch module, pooled into a row per input."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from neuroabstract.ann.inputs import Inputs
from neuroabstract.ann.layout import MISFITS, Call, channel_axis, chosen_layers, trace
from neuroabstract.ann.places import Places
from neuroabstract.ann.state import evaluating
from neuroabstract.core.arrays import Floats
from neuroabstract.core.errors import InputError, counted, refusal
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
    with evaluating(inputs.model):
        try:
            found = _of_encoder_at_least(inputs, layers, how)
        except MISFITS as error:
            if isinstance(error, InputError) and not isinstance(error.__cause__, MISFITS):
                raise
            if all(stream.fed.all() for stream in inputs.streams):
                raise
            for stream in inputs.streams:
                stream.fed[:] = True  # A model of fixed length needs its padding.
            found = _of_encoder_at_least(inputs, layers, how)
            if not all(stream.real[:, 0].all() for stream in inputs.streams):
                found.cautions.append(
                    f"The model cannot run without the padding ({_briefly(error)}), so that shifts "
                    "the tokens' positions. Pad on the side that it was trained with."
                )
    found.cautions.extend(inputs.unmasked_padding())
    return found


def _of_encoder_at_least(inputs: Inputs, wanted: Sequence[str], how: Pooling) -> Activations:
    """Some decoders make their own inputs. Where that fails, the encoder runs alone."""
    for encoder_only in (False, True) if hasattr(inputs.model, "get_encoder") else (False,):
        inputs.encoder_only = encoder_only
        try:
            return _recorded(inputs, wanted, how)
        except MISFITS as error:
            if isinstance(error, InputError) or not inputs.lacks_decoder:
                raise
            cause = error
    raise InputError(
        f"The model does not run without inputs for its decoder ({_briefly(cause)}). Add them, as "
        "`decoder_input_ids` say, or give only its encoder as the model."
    ) from cause


def _briefly(error: Exception) -> str:
    return " ".join(str(error).split())[:80]


def _recorded(inputs: Inputs, wanted: Sequence[str], how: Pooling) -> Activations:
    calls, batches = trace(inputs), inputs.batches(how.batch_size)
    names = chosen_layers(wanted, calls, inputs)
    layers = {name: _Layer(name, calls, how, inputs) for name in names}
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
        if self.n_axes > 2 and not self._stepped:
            if how.feature_axis is not None:
                self._axis = how.feature_axis
            elif not callable(how.pool) or (self.n_axes == 3 and first.token_axes):
                self._axis = channel_axis(first, calls, inputs)
            if not 0 < abs(self._axis) < self.n_axes:
                raise refusal("feature_axis", self._axis, f"'{self._name}' has {self.n_axes} axes")
        self._places = Places(first, calls, inputs)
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
        rows = batch.tolist()
        if output.ndim <= 2:
            self.rows.update(zip(rows, _array(output.reshape(len(rows), -1)), strict=True))
            return
        output = output.movedim(self._axis, -1)
        if (pooled := self._places.pooled(batch, output.shape[1:-1])).all():
            self._add_pooled(rows, output)
        else:
            each = zip(rows, output.flatten(1, -2), pooled.to(output.device), strict=True)
            for row, states, chosen in each:
                self._add_pooled([row], states[chosen][None])

    def _add_pooled(self, rows: list[int], output: Tensor) -> None:
        if callable(self._pool):  # It gets the axes in the layer's own order.
            axis = self._axis if output.ndim == self.n_axes else -1
            patterns = torch.as_tensor(self._pool(output.movedim(-1, axis)))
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
