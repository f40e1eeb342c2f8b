"""A compiled training step for fully connected ReLU networks with dropout, on the CPU.

At this size autograd and `torch.nn.Dropout` cost more than the matrix products. So the gradients
are written out, into buffers that fit the processor's cache. Tests hold them to
autograd.

Activations are (trials, units) and end in a constant column, so each bias is a row of weights.
"""

from collections.abc import Callable
from functools import cache
from itertools import count, pairwise

import numpy as np
import torch

from neuroabstract.core.arrays import Floats, Ints
from neuroabstract.studies.cpro.networks import kernels
from neuroabstract.studies.cpro.networks.modules import ModuleNetwork, build
from neuroabstract.studies.cpro.networks.settings import NetworkSettings
from neuroabstract.studies.cpro.networks.tasks import OUTPUTS, Task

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
        ends = np.cumsum([(n + 1) * kernels.row_length(out) for n, out in sizes])
        self._flat, self._flat_gradient = (kernels.aligned(ends[-1]) for _ in range(2))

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
        self._backward = [kernels.matrix(out, n) for n, out in sizes[1:]]
        self._turned = [kernels.matrix(width, width) for _ in dropout[1:]]
        self._hidden = [kernels.matrix(_TILE, width) for _ in dropout]
        self._logits = np.zeros((_TILE, _N_OUTPUTS), np.float32)
        self._errors = [kernels.matrix(_TILE, width) for _ in range(2)]
        self._kept: dict[int, list[Ints]] = {}

    def trainer(self, rate: float) -> Callable[[Task], float]:
        (mean, square), steps = np.zeros((2, len(self._flat)), np.float32), count(1)

        def update(task: Task) -> float:
            right = self.find_gradients(task)
            kernels.adam_step(self._flat, self._flat_gradient, mean, square, rate, next(steps))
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
            kernels.multiply(values[layer], self.weights[layer], values[layer + 1], False)
            kernels.rectify(values[layer + 1], width, kept[layer], starts[layer], gain)
        # With so few outputs, looking for zeros would cost more than it saves.
        last, errors = values[-1][:, : width + 1], self._logits[: len(inputs)]
        np.matmul(last, self.weights[-1][:, :_N_OUTPUTS], out=errors)
        n_right = kernels.to_errors(errors, task.targets[tile], len(task.targets))
        self.gradients[-1][:, :_N_OUTPUTS] += last.T @ errors
        for layer in reversed(range(len(gains))):
            above, errors = errors, self._errors[layer % 2][: len(inputs)]
            kernels.multiply(above, self._backward[layer], errors, False)
            kernels.pass_back(errors, values[layer + 1], width, gains[layer])
            if layer:  # Errors are sparser than the activations below, so they go on the left.
                kernels.multiply(errors.T, values[layer], self._turned[layer - 1], first > 0)
                ones = values[layer].T[width:]
                kernels.multiply(ones, errors, self.gradients[layer][width:], first > 0)
        kernels.multiply(inputs.T, errors, self.gradients[0], first > 0)
        return n_right


@cache
def _with_constant(task: Task) -> Floats:
    return np.hstack([task.inputs, np.ones((len(task.inputs), 1))], dtype=np.float32)
