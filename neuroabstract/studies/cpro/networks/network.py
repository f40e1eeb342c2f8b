"""A fully connected ReLU network with dropout, and its training step on the CPU.

At this size autograd and `torch.nn.Dropout` cost more than the matrix products. So the gradients
are written out, into buffers that fit the processor's cache. Tests hold them to
autograd.

Activations are (trials, units) and end in a constant column, so each bias is a row of weights.
"""

from collections.abc import Callable, Sequence
from itertools import count, pairwise

import numpy as np
import torch

from neuroabstract.core.arrays import Floats, Ints
from neuroabstract.core.errors import InputError, named
from neuroabstract.studies.cpro.networks import kernels
from neuroabstract.studies.cpro.networks.tasks import OUTPUTS, Task

_TILE = 256
"""The most trials that go through the network at a time."""

_WINDOW = 512
"""The most that one window of masks serves. A task's size is a power of two."""

_OFFSETS = 1 << 18
_N_OUTPUTS = len(OUTPUTS)


def check_finite(values: Floats | float) -> None:
    """Refuse to go on with a network that has diverged."""
    if not np.isfinite(values).all():
        raise InputError(
            "Training diverged: a network's outputs are no longer numbers. Give a smaller "
            f"{named('learning_rate')}."
        )


class Batch:
    """A task, and the number of its trials that were right in the last training step on it."""

    def __init__(self, task: Task) -> None:
        self.inputs, self.targets = _with_constant(task.inputs), task.targets
        self.size, self.n_right = len(task.targets), 0.0

    def accuracy(self) -> float:
        """The share that was right in that step: with dropout, and before the update."""
        check_finite(self.n_right)
        return self.n_right / self.size


class Network:
    """Weights and biases start uniform within 1 / sqrt(fan-in), as those of `torch.nn.Linear` do.

    Dropout masks are windows at random places of one long random sequence per layer. Units drop
    independently within a window, and a step has to draw only its places.

    Attributes
    ----------
    weights, gradients
        For each layer (n_in + 1, n_out) and spare columns, as views of one array each.
    """

    def __init__(
        self, n_inputs: int, dropout: Sequence[float], rng: np.random.Generator, width: int = 128
    ) -> None:
        self._rng, self._dropout, self._width = rng, dropout, width
        self._sizes = list(pairwise([n_inputs, *[width] * len(dropout), _N_OUTPUTS]))
        ends = np.cumsum([(n + 1) * kernels.row_length(out) for n, out in self._sizes])
        self._flat, self._flat_gradient = (kernels.aligned(ends[-1]) for _ in range(2))

        def layers(flat: Floats) -> list[Floats]:
            parts = zip(np.split(flat, ends[:-1]), self._sizes, strict=True)
            return [part.reshape(n + 1, -1) for part, (n, _) in parts]

        self.weights, self.gradients = layers(self._flat), layers(self._flat_gradient)
        for weights, (n, out) in zip(self.weights, self._sizes, strict=True):
            weights[:, :out] = rng.uniform(-1, 1, (out, n + 1)).T / n**0.5
        self._backward = [kernels.matrix(out, n) for n, out in self._sizes[1:]]
        self._turned = [kernels.matrix(width, width) for _ in dropout[1:]]
        self._hidden = [kernels.matrix(_TILE, width) for _ in dropout]
        self._logits = np.zeros((_TILE, _N_OUTPUTS), np.float32)
        self._errors = [kernels.matrix(_TILE, width) for _ in range(2)]
        self._kept: dict[int, list[Ints]] = {}

    def batch(self, task: Task) -> Batch:
        """A task in the form that `trainer` takes."""
        return Batch(task)

    def trainer(self, rate: float) -> Callable[[Batch], None]:
        """A new Adam, as the function that makes one update."""
        (mean, square), steps = np.zeros((2, len(self._flat)), np.float32), count(1)

        def update(batch: Batch) -> None:
            self.find_gradients(batch)
            kernels.adam_step(self._flat, self._flat_gradient, mean, square, rate, next(steps))

        return update

    def outputs(self, inputs: Floats) -> Floats:
        """The logits of (n_trials, n_inputs), without dropout."""
        return self._activations(inputs)[-1]

    def hidden(self, inputs: Floats) -> list[Floats]:
        """The same for each hidden layer."""
        return self._activations(inputs)[:-1]

    def state(self) -> dict[str, torch.Tensor]:
        """A copy of the weights, named as in the module that `modules.build` makes."""
        names = [*(f"linear{number}" for number in range(1, len(self.weights))), "output"]
        return {
            f"{name}.{part}": torch.tensor(values.copy())
            for name, weights, (_, out) in zip(names, self.weights, self._sizes, strict=True)
            for part, values in (("weight", weights[:-1, :out].T), ("bias", weights[-1, :out]))
        }

    def copy(self, other: "Network") -> None:
        """Take over another's weights."""
        self._flat[:] = other._flat

    def _activations(self, inputs: Floats) -> list[Floats]:
        found = [inputs]
        for weights, (_, out) in zip(self.weights, self._sizes, strict=True):
            sums = kernels.matrix(len(inputs), out)
            kernels.multiply(_with_constant(found[-1]), weights, sums, False)
            found.append(sums[:, :out] if weights is self.weights[-1] else sums[:, :out].clip(0))
        return found[1:]

    def find_gradients(self, batch: Batch) -> None:
        """Set `gradients` to those of the mean cross-entropy, under new dropout masks."""
        window = min(batch.size, _WINDOW)
        if window not in self._kept:
            kept = (self._rng.random(_OFFSETS + self._width * window) >= p for p in self._dropout)
            self._kept[window] = [
                each.reshape(-1, window).T.astype(np.uint8, order="C") for each in kept
            ]
        places = self._rng.random((batch.size // window, len(self._dropout))) * _OFFSETS
        for backward, weights in zip(self._backward, self.weights[1:], strict=True):
            backward[:, : self._width] = weights[:-1, : len(backward)].T
        batch.n_right = self.gradients[-1][:] = 0
        for first in range(0, batch.size, _TILE):
            starts = [int(place) + first % window for place in places[first // window]]
            self._add_tile(batch, first, self._kept[window], starts)
        for gradient, turned in zip(self.gradients[1:-1], self._turned, strict=True):
            gradient[:-1, : self._width] = turned[:, : self._width].T

    def _add_tile(self, batch: Batch, first: int, kept: list[Ints], starts: list[int]) -> None:
        tile, width = slice(first, first + _TILE), self._width
        inputs, gains = batch.inputs[tile], [1 / (1 - rate) for rate in self._dropout]
        values = [inputs, *(hidden[: len(inputs)] for hidden in self._hidden)]
        for layer, gain in enumerate(gains):
            kernels.multiply(values[layer], self.weights[layer], values[layer + 1], False)
            kernels.rectify(values[layer + 1], width, kept[layer], starts[layer], gain)
        # With so few outputs, looking for zeros would cost more than it saves.
        last, errors = values[-1][:, : width + 1], self._logits[: len(inputs)]
        np.matmul(last, self.weights[-1][:, :_N_OUTPUTS], out=errors)
        batch.n_right += kernels.to_errors(errors, batch.targets[tile], batch.size)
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


def _with_constant(values: Floats) -> Floats:
    return np.hstack([values, np.ones((len(values), 1))], dtype=np.float32)
