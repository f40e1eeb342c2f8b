"""C-PRO and its pretraining tasks as inputs and targets. Every trial is listed, none is sampled."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np
import pandas as pd

from neuroabstract.core.arrays import Floats, Ints
from neuroabstract.core.errors import check_choice
from neuroabstract.core.seeds import named_rng
from neuroabstract.studies.cpro.task import CONTEXTS, FEATURES, FINGERS, RULES, answer, holds

OUTPUTS = (*(finger for finger, _ in FINGERS.values()), "true", "false")
"""The last two are targets in pretraining only."""

_LOGIC = _BOTH, _NOT_BOTH, _EITHER, _NEITHER = RULES["logic_rule"]
_NOT = "not"
_NEGATIONS = {_NOT_BOTH: (_NOT, _BOTH), _NEITHER: (_NOT, _EITHER)}
_OPPOSITES = {"red": "blue", "vertical": "horizontal", "high": "low", "constant": "beeping"}
_STIMULI = tuple(product(*_OPPOSITES.items()))
_PAIRS = tuple(product(_STIMULI, repeat=2))
_LONE = tuple(pair for stimulus in _STIMULI for pair in ((stimulus, ()), ((), stimulus)))

_Trial = tuple[Sequence[str], Sequence[Sequence[str]], str | None]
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
    whole = _task([trial for trials in groups.values() for trial in trials], inputs)
    conditions = pd.DataFrame(
        {"task": name, "negated": _NOT in rules}
        | {f: next((r for r in rules if r in levels), None) for f, levels in RULES.items()}
        | {f"stimulus{slot}": " ".join(names) or None for slot, names in enumerate(pair, start=1)}
        | {"answer": target}
        for name, trials in groups.items()
        for rules, pair, target in trials
    )
    if part in ("contexts", "rules"):
        conditions = conditions.drop(columns=["task", "negated"]).dropna(axis=1, how="all")
    return TaskData(whole.inputs, whole.targets, conditions, units(inputs), OUTPUTS)


@cache
def units(n_inputs: int) -> tuple[str, ...]:
    """The names of the inputs. With 27 the negated logic rules share a unit for NOT."""
    logic = (_NOT, _BOTH, _EITHER) if n_inputs == 27 else _LOGIC
    features = [f"{name} {slot}" for slot in (1, 2) for pair in _OPPOSITES.items() for name in pair]
    return (*logic, *FEATURES, *FINGERS, *features)


@cache
def batches(part: str, n_inputs: int) -> tuple[Task, ...]:
    """One part of `cpro_task`, with a batch for each of `CONTEXTS` or each pretraining task."""
    return tuple(_task(trials, n_inputs) for trials in _trials(part, n_inputs).values())


def order_of_contexts(seed: int) -> Ints:
    """All contexts in the order of learning. The first four use each rule exactly once."""
    rng, shape = named_rng(seed, "contexts"), tuple(map(len, RULES.values()))
    practiced = np.ravel_multi_index([rng.permutation(n) for n in shape], shape)
    return np.r_[practiced, rng.permutation(np.setdiff1d(range(len(CONTEXTS)), practiced))]


def _trials(part: str, n_inputs: int) -> dict[object, list[_Trial]]:
    """By task. Without a unit for NOT, none is negated."""
    if part == "contexts":
        return {rules: [(rules, p, answer(rules, p)) for p in _PAIRS] for rules in CONTEXTS}
    if part == "rules":
        return {part: [(rules, (), None) for rules in CONTEXTS]}
    prefixes = [(), (_NOT,)] if _NOT in units(n_inputs) else [()]
    # A lone stimulus asks whether either has the feature, and with NOT whether neither has.
    lone = [(no, _NEITHER if no else _EITHER, pair) for no in prefixes for pair in _LONE]
    if part == "simple":
        return {
            "logic-sensory": [
                ((logic, s), pair, _truth(logic, FEATURES[s], pair))
                for logic, s, pair in product(_LOGIC, FEATURES, _PAIRS)
            ],
            "sensory-motor": [
                ((*no, s, m), pair, answer((logic, s, m), pair))
                for s, m, (no, logic, pair) in product(FEATURES, FINGERS, lone)
            ],
        }
    return {
        # With no sensory rule, the feature in question is whichever the first stimulus has.
        "logic": [
            ((logic,), ([first], [second]), _truth(logic, first, ([first], [second])))
            for logic, values in product(_LOGIC, _OPPOSITES.items())
            for first, second in product(values, repeat=2)
        ],
        "sensory": [
            ((*no, s), p, _truth(logic, FEATURES[s], p)) for s in FEATURES for no, logic, p in lone
        ],
        "motor": [((*no, m), p, FINGERS[m][bool(no)]) for m in FINGERS for no, _, p in lone],
    }


def _truth(logic: str, feature: str, stimuli: Sequence[Sequence[str]]) -> str:
    return "true" if holds(logic, feature, stimuli) else "false"


def _task(trials: Sequence[_Trial], n_inputs: int) -> Task:
    place = {name: number for number, name in enumerate(units(n_inputs))}
    inputs = np.zeros((len(trials), n_inputs), dtype=np.float32)
    for row, (rules, stimuli, _) in zip(inputs, trials, strict=True):
        on = [unit for rule in rules for unit in ((rule,) if rule in place else _NEGATIONS[rule])]
        on += [f"{name} {slot}" for slot, names in enumerate(stimuli, start=1) for name in names]
        row[[place[unit] for unit in on]] = 1
    targets = [-1 if target is None else OUTPUTS.index(target) for *_, target in trials]
    return Task(inputs, np.array(targets))
