"""Two-layer networks without biases, trained by full-batch gradient descent."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from neuroabstract.core.arrays import Floats
from neuroabstract.core.errors import InputError, named
from neuroabstract.core.seeds import named_rng
from neuroabstract.studies.semantics.task import Task
from neuroabstract.studies.semantics.theory import Gates, Starts, Theory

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
    pathways: Gates = ()

    def hidden(self) -> Floats:
        """(n_units, n_samples)."""
        drive = self.first @ self.inputs
        return np.maximum(drive, 0, out=drive) if self.gate is None else drive * self.gate

    def maps(self) -> Iterator[tuple[str, Floats]]:
        """Each pathway's linear map from its inputs to the outputs."""
        for number, gate in enumerate(self.pathways):
            units = slice(number * PATHWAY_WIDTH, (number + 1) * PATHWAY_WIDTH)
            yield gate, self.second[:, units].astype(float) @ self.first[units]


@np.errstate(over="ignore", invalid="ignore")
def descend(stages: Sequence[Stage], targets: Floats, rate: float) -> float:
    """Make one update in place, and return the loss before it."""
    error = targets
    for stage in stages:
        hidden = stage.hidden()
        error = error - stage.second @ hidden
        scaled = rate * error
        back = stage.second.T @ scaled
        back *= hidden > 0 if stage.gate is None else stage.gate
        stage.second += scaled @ hidden.T
        stage.first += back @ stage.inputs.T
    return np.vdot(error, error) / 2


class Run(NamedTuple):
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


class Training:
    """A task, and how all networks are trained on it. `width` and `sd` are the ReLU network's.

    `time` is that of each step for the `theory`. At the `snapshots`, networks are looked into.
    """

    def __init__(self, task: Task, rate: float, steps: int, width: int, sd: float) -> None:
        self.task, self.rate, self.steps, self.width, self.sd = task, rate, steps, width, sd
        self.theory, self.time = Theory(task), rate * np.arange(steps + 1)
        self.snapshots = np.unique(np.linspace(0, steps, _N_INTERVALS + 1).round().astype(int))

    def network(self, rng: np.random.Generator, pathways: Gates, sds: Starts) -> list[Stage]:
        """A stage for the common pathway and one for the others, or without any the ReLU network.

        Beside a common pathway, the gated ones see only the item. Alone, it is a linear network.
        """
        task, stages, inputs = self.task, [], self.task.inputs.astype(np.float32)
        kinds = ([gate for gate in pathways if ("0" in gate) == gated] for gated in (False, True))
        present = [(gates, sd) for gates, sd in zip(kinds, sds, strict=True) if gates]
        for gates, sd in present or [([], self.sd)]:
            on = np.array([task.on(gate) for gate in gates], np.float32).repeat(PATHWAY_WIDTH, 0)
            width = len(on) or self.width
            first = rng.normal(0, sd, (width, len(inputs))).astype(np.float32)
            second = rng.normal(0, sd, (len(task.targets), width)).astype(np.float32)
            stages.append(Stage(inputs, first, second, on if gates else None, gates))
            inputs = inputs[: len(task.items)]
        return stages

    def run(self, seed: int, name: str, pathways: Gates = (), sds: Starts = (0, 0)) -> Run:
        """Train that `network`. Each name has its own initial weights."""
        stages = self.network(named_rng(seed, name), pathways, sds)
        targets, loss = self.task.targets.astype(np.float32), np.empty(self.steps + 1)
        hidden, outputs, maps, wanted = [], [], [], set(self.snapshots.tolist())
        for step in range(self.steps + 1):
            if step in wanted:
                hidden.append((active := np.vstack([stage.hidden() for stage in stages])).T)
                outputs.append(np.hstack([stage.second for stage in stages]) @ active)
                maps.append({gate: m for stage in stages for gate, m in stage.maps()})
            loss[step] = descend(stages, targets, self.rate)
            if step and not loss[step] - loss[step - 1] <= _MOST_RISE * loss[0]:
                raise InputError(
                    f"Training diverged at step {step:,}: the rate {self.rate:g} is too large for "
                    f"this task. Give a smaller {named('rate')}, with more {named('steps')}."
                )
        by_gate = {gate: [then[gate] for then in maps] for gate in maps[0]}
        return Run(loss, np.array(hidden, float), np.array(outputs, float), by_gate)
