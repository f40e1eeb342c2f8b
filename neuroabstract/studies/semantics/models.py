"""Two-layer networks without biases, trained by full-batch gradient descent."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from neuroabstract.core.arrays import Floats, Ints
from neuroabstract.core.errors import InputError, named
from neuroabstract.core.seeds import named_rng
from neuroabstract.studies.semantics.task import Task
from neuroabstract.studies.semantics.theory import Starts

PATHWAY_WIDTH = 100

_N_INTERVALS = 80
_MOST_RISE = 0.01
"""Of the initial loss, in one step. Descent at a safe rate barely ever raises the loss."""


@dataclass(eq=False)
class Stage:
    """Hidden units that learn from the error which they and the stages before them leave.

    Attributes
    ----------
    first : (n_units, n_inputs)
    second : (n_outputs, n_units)
    gate : (n_units, n_samples)
        Where each unit is on. None for ReLU units.
    pathways
        The gates of equal runs of units.
    """

    inputs: Floats
    first: Floats
    second: Floats
    gate: Floats | None = None
    pathways: Sequence[str] = ()

    def hidden(self) -> Floats:
        """(n_units, n_samples)."""
        drive = self.first @ self.inputs
        return np.maximum(drive, 0, out=drive) if self.gate is None else drive * self.gate

    def maps(self) -> Iterator[tuple[str, Floats]]:
        """Each pathway's linear map from its inputs to the outputs."""
        width = len(self.first) // max(1, len(self.pathways))
        for number, gate in enumerate(self.pathways):
            units = slice(number * width, (number + 1) * width)
            yield gate, self.second[:, units].astype(float) @ self.first[units]


def gated_network(
    task: Task, pathways: Sequence[str], sds: Starts, rng: np.random.Generator
) -> list[Stage]:
    """A stage for the common pathway, and one for all the others, each with its initial SD.

    Beside a common pathway, the gated ones see only the item. Alone, it is a linear network.
    """
    stages, inputs = [], task.inputs
    for is_gated, sd in enumerate(sds):
        if chosen := [gate for gate in pathways if ("0" in gate) == is_gated]:
            stage = new_stage(task, inputs, PATHWAY_WIDTH * len(chosen), sd, rng)
            on = np.array([task.on(gate) for gate in chosen], dtype=np.float32)
            stage.gate, stage.pathways = on.repeat(PATHWAY_WIDTH, axis=0), chosen
            stages.append(stage)
            inputs = task.inputs[: len(task.items)]
    return stages


def descend(
    stages: Sequence[Stage],
    targets: Floats,
    rate: float,
    steps: int,
    watch: Callable[[int], None] = lambda step: None,
) -> Floats:
    """Train in place, and return the loss after 0 to `steps` updates, calling `watch` at each."""
    targets, loss = targets.astype(stages[0].first.dtype), np.empty(steps + 1)
    for step in range(steps + 1):
        watch(step)
        error = targets
        with np.errstate(over="ignore", invalid="ignore"):
            for stage in stages:
                hidden = stage.hidden()
                error = error - stage.second @ hidden
                if step < steps:
                    scaled = rate * error
                    back = stage.second.T @ scaled
                    back *= hidden > 0 if stage.gate is None else stage.gate
                    stage.second += scaled @ hidden.T
                    stage.first += back @ stage.inputs.T
            loss[step] = np.vdot(error, error) / 2
        if step and not loss[step] - loss[step - 1] <= _MOST_RISE * loss[0]:
            raise InputError(
                f"Training diverged at step {step:,}: the rate {rate:g} is too large for this "
                f"task. Give a smaller {named('rate')}, with more {named('steps')}."
            )
    return loss


def new_stage(task: Task, inputs: Floats, width: int, sd: float, rng: np.random.Generator) -> Stage:
    """ReLU units with Gaussian weights, on these (n_inputs, n_samples)."""
    shapes = (width, len(inputs)), (len(task.targets), width)
    first, second = (rng.normal(0, sd, shape).astype(np.float32) for shape in shapes)
    return Stage(inputs.astype(np.float32), first, second)


@dataclass(frozen=True, eq=False)
class Run:
    """What is kept of one training.

    Attributes
    ----------
    loss : (steps + 1,)
    hidden : (n_snapshots, n_samples, n_units)
    outputs : (n_snapshots, n_outputs, n_samples)
    maps
        Each pathway's linear map at each snapshot, (n_outputs, n_inputs).
    """

    loss: Floats
    hidden: Floats
    outputs: Floats
    maps: dict[str, list[Floats]]


@dataclass(frozen=True, eq=False)
class Training:
    """A task, and how all networks are trained on it. `width` and `sd` are the ReLU network's."""

    task: Task
    rate: float
    steps: int
    width: int
    sd: float

    @cached_property
    def snapshots(self) -> Ints:
        """The steps at which the network is looked into."""
        return np.unique(np.linspace(0, self.steps, _N_INTERVALS + 1).round().astype(int))

    @property
    def time(self) -> Floats:
        """Of every step, as the closed form counts it."""
        return self.rate * np.arange(self.steps + 1)

    def run(self, seed: int, name: str, pathways: Sequence[str] = (), sds: Starts = (0, 0)) -> Run:
        """Train gated pathways, or without any the ReLU network. Each name has its own weights."""
        rng, task = named_rng(seed, name), self.task
        if pathways:
            stages = gated_network(task, pathways, sds, rng)
        else:
            stages = [new_stage(task, task.inputs, self.width, self.sd, rng)]
        hidden, outputs, maps, wanted = [], [], [], set(self.snapshots.tolist())

        def watch(step: int) -> None:
            if step in wanted:
                active = np.vstack([stage.hidden() for stage in stages])
                hidden.append(active.T)
                outputs.append(np.hstack([stage.second for stage in stages]) @ active)
                maps.append({gate: m for stage in stages for gate, m in stage.maps()})

        loss = descend(stages, task.targets, self.rate, self.steps, watch)
        by_gate = {gate: [then[gate] for then in maps] for gate in maps[0]}
        return Run(loss, np.array(hidden, float), np.array(outputs, float), by_gate)
