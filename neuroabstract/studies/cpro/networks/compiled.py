"""A compiled training step for fully connected ReLU networks with dropout, on the CPU.

At this size autograd and `torch.nn.Dropout` cost more than the matrix products. So the gradients
are written out in single precision, into buffers that fit the processor's cache. Tests hold them to
autograd. ReLU and dropout leave most activations and errors at zero, so a product that skips zeros
does less than half the work of a dense one. Each kernel's docstring gives it in plain NumPy.

Activations are (trials, units) and end in a constant column, so each bias is a row of weights.
"""

from collections.abc import Callable
from functools import cache, wraps
from itertools import count, pairwise
from typing import Any

import numba
import numpy as np
import torch
from llvmlite import ir
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable

from neuroabstract.core.arrays import Floats, Ints
from neuroabstract.core.lanes import compiled
from neuroabstract.studies.cpro.networks.modules import ModuleNetwork, build
from neuroabstract.studies.cpro.networks.settings import NetworkSettings
from neuroabstract.studies.cpro.networks.tasks import OUTPUTS, Task

BLOCK = 64
"""Columns whose sums stay in registers."""

_LINE = 16
_DEPTH = 160
"""The most rows of a block that are in use at once, so that they stay near the first cache."""

_TILE = 256
"""The most trials that go through the network at a time."""

_WINDOW = 512
"""The most that one window of masks serves. A task's size is a power of two."""

_OFFSETS = 1 << 18
_N_OUTPUTS = len(OUTPUTS)


class CompiledNetwork(ModuleNetwork):
    """Weights and biases start uniform within 1 / sqrt(fan-in), as those of `torch.nn.Linear` do.

    Dropout masks are windows at random places of one long random sequence per layer. Units drop
    independently within a window, and a step has to draw only its places.

    Attributes
    ----------
    weights, gradients
        For each layer (n_in + 1, n_out) and spare columns, as views of one array each. The
        module's parameters are views of `weights`.
    """

    def __init__(self, settings: NetworkSettings, rng: np.random.Generator, device: str) -> None:
        dropout, width = settings.rates, settings.width
        self._settings, self._device, self._rng = settings, device, rng
        sizes = list(pairwise([settings.inputs, *[width] * len(dropout), _N_OUTPUTS]))
        ends = np.cumsum([(n + 1) * row_length(out) for n, out in sizes])
        self._flat, self._flat_gradient = aligned(ends[-1]), aligned(ends[-1])

        def layers(flat: Floats) -> list[Floats]:
            parts = zip(np.split(flat, ends[:-1]), sizes, strict=True)
            return [part.reshape(n + 1, -1) for part, (n, _) in parts]

        self.weights, self.gradients = layers(self._flat), layers(self._flat_gradient)
        self.module = build(settings)
        linear = [part for part in self.module.children() if isinstance(part, torch.nn.Linear)]
        for layer, weights, (n, out) in zip(linear, self.weights, sizes, strict=True):
            weights[:, :out] = rng.uniform(-1, 1, (out, n + 1)).T / n**0.5
            layer.weight.data = torch.from_numpy(weights[:-1, :out].T)
            layer.bias.data = torch.from_numpy(weights[-1, :out])
        self._backward = [matrix(out, n) for n, out in sizes[1:]]
        self._turned = [matrix(width, width) for _ in dropout[1:]]
        self._hidden = [matrix(_TILE, width) for _ in dropout]
        self._logits = np.zeros((_TILE, _N_OUTPUTS), np.float32)
        self._errors = [matrix(_TILE, width) for _ in range(2)]
        self._kept: dict[int, list[Ints]] = {}

    def trainer(self, rate: float) -> Callable[[Task], float]:
        (mean, square), steps = np.zeros((2, len(self._flat)), np.float32), count(1)

        def update(task: Task) -> float:
            right = self.find_gradients(task)
            adam_step(self._flat, self._flat_gradient, mean, square, rate, next(steps))
            return right

        return update

    def find_gradients(self, task: Task) -> float:
        """Set `gradients` to those of the mean cross-entropy, under new dropout masks.

        Returns the share of the trials that were right, or NaN if an output is not a number.
        """
        size, dropout, width = len(task.targets), self._settings.rates, self._settings.width
        window = min(size, _WINDOW)
        if window not in self._kept:
            kept = (self._rng.random(_OFFSETS + width * window) >= p for p in dropout)
            self._kept[window] = [
                each.reshape(-1, window).T.astype(np.uint8, order="C") for each in kept
            ]
        places = self._rng.random((size // window, len(dropout))) * _OFFSETS
        for backward, weights in zip(self._backward, self.weights[1:], strict=True):
            backward[:, :width] = weights[:-1, : len(backward)].T
        n_right = self.gradients[-1][:] = 0.0
        for first in range(0, size, _TILE):
            starts = [int(place) + first % window for place in places[first // window]]
            n_right += self._add_tile(task, first, self._kept[window], starts)
        for gradient, turned in zip(self.gradients[1:-1], self._turned, strict=True):
            gradient[:-1, :width] = turned[:, :width].T
        return n_right / size

    def _add_tile(self, task: Task, first: int, kept: list[Ints], starts: list[int]) -> float:
        """Add the gradients of the tile that starts at this trial, and count its right answers."""
        tile, width = slice(first, first + _TILE), self._settings.width
        inputs, gains = _with_constant(task)[tile], [1 / (1 - p) for p in self._settings.rates]
        values = [inputs, *(hidden[: len(inputs)] for hidden in self._hidden)]
        for layer, gain in enumerate(gains):
            multiply(values[layer], self.weights[layer], values[layer + 1], False)
            rectify(values[layer + 1], width, kept[layer], starts[layer], gain)
        # With so few outputs, looking for zeros would cost more than it saves.
        last, errors = values[-1][:, : width + 1], self._logits[: len(inputs)]
        np.matmul(last, self.weights[-1][:, :_N_OUTPUTS], out=errors)
        n_right = to_errors(errors, task.targets[tile], len(task.targets))
        self.gradients[-1][:, :_N_OUTPUTS] += last.T @ errors
        for layer in reversed(range(len(gains))):
            above, errors = errors, self._errors[layer % 2][: len(inputs)]
            multiply(above, self._backward[layer], errors, False)
            pass_back(errors, values[layer + 1], width, gains[layer])
            if layer:  # Errors are sparser than the activations below, so they go on the left.
                multiply(errors.T, values[layer], self._turned[layer - 1], first > 0)
                ones = values[layer].T[width:]
                multiply(ones, errors, self.gradients[layer][width:], first > 0)
        multiply(inputs.T, errors, self.gradients[0], first > 0)
        return n_right


@cache
def _with_constant(task: Task) -> Floats:
    return np.hstack([task.inputs, np.ones((len(task.inputs), 1))], dtype=np.float32)


def row_length(n_columns: int) -> int:
    """Whole blocks and one more cache line, without which the rows would evict each other."""
    return -(-n_columns // BLOCK) * BLOCK + _LINE


def aligned(size: int) -> Floats:
    """Zeros that start on a cache line."""
    memory = np.zeros(size + _LINE, np.float32)
    return memory[-memory.ctypes.data // 4 % _LINE :][:size]


def matrix(n_rows: int, n_columns: int) -> Floats:
    """Zeros with spare columns, as `multiply` needs on its right and for its result."""
    return aligned(n_rows * row_length(n_columns)).reshape(n_rows, -1)


@compiled
def multiply(left: Floats, right: Floats, out: Floats, add: bool) -> None:
    """`out = add * out + left[:, : len(right)] @ right`, in whole blocks of columns."""
    n_pieces = -(-len(right) // _DEPTH)
    places, counts = np.empty((len(out), _DEPTH), np.uint8), np.empty(len(out), np.intp)
    for piece in range(n_pieces):
        start, stop = piece * len(right) // n_pieces, (piece + 1) * len(right) // n_pieces
        factors, rows = left[:, start:stop], right[start:stop]
        bits = factors.view(np.int32)  # Whole numbers are quicker to compare.
        for i in range(len(out)):
            n = np.uintp(0)
            for k in range(np.uintp(stop - start)):
                places[i, n] = k
                n += np.uintp(bits[i, k] != 0)
            counts[i] = n
        for column in range(0, out.shape[1] - BLOCK + 1, BLOCK):
            for i in range(len(out)):
                _add_rows(factors, rows, out, places, counts[i], i, column, add or piece > 0)


def _add_rows(
    left: Floats, right: Floats, out: Floats, places: Ints, n: int, i: int, column: int, add: bool
) -> None:
    """Kernels get `_in_registers` in place of this."""
    chosen, block = places[i, :n], slice(column, column + BLOCK)
    out[i, block] = left[i, chosen] @ right[chosen, block] + (out[i, block] if add else 0)


def _in_registers(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
    def at(argument: int, *index: ir.Value) -> ir.Value:
        kind = signature.args[argument]
        array = context.make_array(kind)(context, builder, values[argument])
        return cgutils.get_item_pointer(context, builder, kind, array, index)

    vector, (n, i, column, add) = ir.VectorType(ir.FloatType(), BLOCK), values[4:]
    target = builder.bitcast(at(2, i, column), vector.as_pointer())
    total = cgutils.alloca_once_value(builder, vector(None))
    with builder.if_then(add):
        builder.store(builder.load(target, align=4), total)
    with cgutils.for_range(builder, n) as loop:
        k = builder.zext(builder.load(at(3, i, loop.index)), n.type)
        row = builder.load(builder.bitcast(at(1, k, column), vector.as_pointer()), align=4)
        factor = builder.insert_element(vector(None), builder.load(at(0, i, k)), n.type(0))
        factor = builder.shuffle_vector(factor, factor, ir.VectorType(ir.IntType(32), BLOCK)(0))
        term = builder.fmul(factor, row, flags=["contract"])
        builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)
    builder.store(builder.load(total), target, align=4)
    return context.get_dummy_value()


type_callable(_add_rows)(lambda context: wraps(_add_rows)(lambda *kinds: numba.none))
lower_builtin(_add_rows, numba.types.VarArg(numba.types.Any))(_in_registers)


@compiled
def rectify(hidden: Floats, width: int, kept: Ints, start: int, gain: float) -> None:
    """`hidden = maximum(hidden, 0) * mask * gain`, with a constant 1 after the units.

    The mask of trial t and unit u is `kept.T.flat[start + t + u * len(kept)]`.
    """
    zero, scale = np.float32(0), np.float32(gain)
    for t in range(len(hidden)):
        first, row = divmod(start + t, len(kept))
        mask = kept[row][first:]
        for u in range(width):
            scaled = hidden[t, u] * (scale * np.float32(mask[u]))
            hidden[t, u] = zero if scaled <= zero else scaled
        hidden[t, width] = 1


@compiled
def pass_back(errors: Floats, hidden: Floats, width: int, gain: float) -> None:
    """`errors *= gain * (hidden > 0)`: a unit that ReLU or dropout silenced has no error."""
    zero, scale = np.float32(0), np.float32(gain)
    for t in range(len(hidden)):
        for u in range(width):
            scaled = errors[t, u] * scale
            errors[t, u] = scaled if hidden[t, u] > zero else zero


@compiled
def to_errors(logits: Floats, targets: Ints, n_trials: int) -> float:
    """`logits = (softmax(logits) - one_hot(targets)) / n_trials`.

    Returns the number of trials that were right, or NaN if an output is not a number.
    """
    n_right = 0.0
    for t in range(len(targets)):
        row, total = logits[t], np.float32(0)
        largest = row[0]
        for k in range(len(row)):
            largest = max(largest, row[k])
        n_right += row[targets[t]] == largest
        for k in range(len(row)):
            row[k] = np.exp(row[k] - largest)
            total += row[k]
        share = 1 / (total * n_trials)
        for k in range(len(row)):
            row[k] *= share
        row[targets[t]] -= 1 / n_trials
        n_right += 0 * total
    return n_right


@compiled
def adam_step(
    weights: Floats, gradient: Floats, mean: Floats, square: Floats, rate: float, step: int
) -> None:
    """One update by Adam with torch's defaults (Kingma and Ba 2015). Steps count from 1."""
    unbias = (1 - 0.999**step) ** 0.5
    size, floor = np.float32(rate * unbias / (1 - 0.9**step)), np.float32(1e-8 * unbias)
    for k in range(len(weights)):
        mean[k] += np.float32(0.1) * (gradient[k] - mean[k])
        square[k] = np.float32(0.999) * square[k] + np.float32(0.001) * gradient[k] * gradient[k]
        weights[k] -= size * mean[k] / (np.sqrt(square[k]) + floor)
