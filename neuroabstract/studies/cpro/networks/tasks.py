"""C-PRO and its pretraining tasks as inputs and targets. Every trial is listed, none is sampled."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from neuroabstract.core.arrays import Floats, Ints
from neuroabstract.core.errors import check_choice
from neuroabstract.core.seeds import named_rng
from neuroabstract.studies.cpro.rules import FEATURES, FINGERS, TRUE_COUNTS, answer, finger, holds
from neuroabstract.studies.cpro.task import CONTEXTS, RULES

OUTPUTS = (*FINGERS.values(), True, False)
"""The last two are targets in pretraining only."""

_LOGIC, _SENSORY, _MOTOR = RULES.values()
_BOTH, _NOT_BOTH, _EITHER, _NEITHER = _LOGIC
_NOT = "not"
_NEGATIONS = {_NOT_BOTH: (_NOT, _BOTH), _NEITHER: (_NOT, _EITHER)}
_OPPOSITES = {"red": "blue", "vertical": "horizontal", "high": "low", "constant": "beeping"}
_STIMULI = tuple(product(*_OPPOSITES.items()))
_PAIRS = tuple(product(_STIMULI, repeat=2))
_LONE = tuple(pair for stimulus in _STIMULI for pair in ((stimulus, ()), ((), stimulus)))

_Trial = tuple[Sequence[str], Sequence[Sequence[str]], str | bool | None]
"""The rules, the features of the two stimuli, and the answer."""


@dataclass(frozen=True, eq=False)
class Task:
    """A batch: `inputs` (n_trials, n_inputs), and `targets` (n_trials,), places in `OUTPUTS`."""

    inputs: Floats
    targets: Ints


@dataclass(frozen=True, eq=False)
class TaskData(Task):
    """See `cpro_task`."""

    conditions: pd.DataFrame
    input_names: tuple[str, ...]
    output_names: tuple[str, ...]


def cpro_task(part: str = "contexts", *, inputs: int = 27) -> TaskData:
    """The trials of C-PRO or of its pretraining, exactly as `run_ann` presents them.

    Parameters
    ----------
    part : {"contexts", "primitives", "simple", "rules"}
        The 256 trials of each of the 64 contexts; the pretraining tasks with one rule, or with two;
        or the rules of each context with no stimulus and no answer, on which PS is measured.
    inputs : {27, 28}
        With 27 the negated logic rules share a unit for NOT, and with 28 each rule has its own.

    Returns
    -------
    An object with `inputs` (trials × units, of 0 and 1), `targets` (the number of the right output,
    or -1 for none), `conditions` (a table with a row per trial), `input_names` and `output_names`.

    Examples
    --------
    >>> task = na.cpro_task("rules")
    >>> task.inputs.shape, list(task.conditions)
    ((64, 27), ['logic_rule', 'sensory_rule', 'motor_rule'])
    """
    check_choice("part", part, ("contexts", "primitives", "simple", "rules"))
    check_choice("inputs", inputs, (27, 28))
    groups = _trials(part, inputs)
    whole = _task((trial for trials in groups.values() for trial in trials), inputs)
    conditions = pd.DataFrame(
        {"task": name, "negated": _NOT in rules}
        | {f: next((r for r in rules if r in levels), None) for f, levels in RULES.items()}
        | {f"stimulus{slot}": " ".join(names) or None for slot, names in enumerate(pair, start=1)}
        | {"answer": None if target is None else str(target).lower()}
        for name, trials in groups.items()
        for rules, pair, target in trials
    )
    if part in ("contexts", "rules"):
        conditions = conditions.drop(columns=["task", "negated"]).dropna(axis=1, how="all")
    names = tuple(str(output).lower() for output in OUTPUTS)
    return TaskData(whole.inputs, whole.targets, conditions, units(inputs), names)


@cache
def units(n_inputs: int) -> tuple[str, ...]:
    """The names of the inputs. With 27 the negated logic rules share a unit for NOT."""
    logic = (_NOT, _BOTH, _EITHER) if n_inputs == 27 else _LOGIC
    features = [f"{name} {slot}" for slot in (1, 2) for pair in _OPPOSITES.items() for name in pair]
    return (*logic, *_SENSORY, *_MOTOR, *features)


@cache
def batches(part: str, n_inputs: int) -> tuple[Task, ...]:
    """One part of `cpro_task`, with a batch for each of `CONTEXTS` or each pretraining task."""
    return tuple(_task(trials, n_inputs) for trials in _trials(part, n_inputs).values())


def order_of_contexts(seed: int) -> Ints:
    """All contexts in the order of learning. The first four use each rule exactly once."""
    rng, shape = named_rng(seed, "contexts"), tuple(map(len, RULES.values()))
    practiced = np.ravel_multi_index([rng.permutation(n) for n in shape], shape)
    return np.r_[practiced, rng.permutation(np.setdiff1d(range(len(CONTEXTS)), practiced))]


def _trials(part: str, n_inputs: int) -> dict[Any, list[_Trial]]:
    """By task. Without a unit for NOT, none is negated."""
    if part == "contexts":
        return {rules: [(rules, p, answer(*rules, *p)) for p in _PAIRS] for rules in CONTEXTS}
    if part == "rules":
        return {part: [(rules, (), None) for rules in CONTEXTS]}
    prefixes = [(), (_NOT,)] if _NOT in units(n_inputs) else [()]
    lone = list(product(prefixes, _LONE))

    def present(rule: str, pair: Sequence[Sequence[str]]) -> bool:
        return any(FEATURES[rule] in stimulus for stimulus in pair)

    if part == "primitives":
        return {
            "logic": list(_logic_primitives()),
            "sensory": [
                ((*no, s), pair, present(s, pair) != bool(no))
                for s in _SENSORY
                for no, pair in lone
            ],
            "motor": [((*no, m), pair, finger(m, not no)) for m in _MOTOR for no, pair in lone],
        }
    return {
        "logic-sensory": [
            (two, p, holds(*two, *p)) for two in product(_LOGIC, _SENSORY) for p in _PAIRS
        ],
        "sensory-motor": [
            ((*no, s, m), pair, finger(m, present(s, pair) != bool(no)))
            for s, m in product(_SENSORY, _MOTOR)
            for no, pair in lone
        ],
    }


def _logic_primitives() -> Iterator[_Trial]:
    """With no sensory rule, the feature in question is whichever the first stimulus has."""
    for logic, values in product(_LOGIC, _OPPOSITES.items()):
        for first, second in product(values, repeat=2):
            yield (logic,), ((first,), (second,)), 1 + (first == second) in TRUE_COUNTS[logic]


def _task(trials: Iterable[_Trial], n_inputs: int) -> Task:
    trials = list(trials)
    place = {name: number for number, name in enumerate(units(n_inputs))}
    inputs = np.zeros((len(trials), n_inputs), dtype=np.float32)
    for row, (rules, stimuli, _) in zip(inputs, trials, strict=True):
        on = [unit for rule in rules for unit in ((rule,) if rule in place else _NEGATIONS[rule])]
        on += [f"{name} {slot}" for slot, names in enumerate(stimuli, start=1) for name in names]
        row[[place[unit] for unit in on]] = 1
    targets = [-1 if target is None else OUTPUTS.index(target) for *_, target in trials]
    return Task(inputs, np.array(targets))
