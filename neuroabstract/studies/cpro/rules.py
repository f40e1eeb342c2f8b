"""What the rules mean: the right answer to any trial."""

from collections.abc import Collection

import numpy as np
from numpy.typing import ArrayLike

from neuroabstract.core.arrays import Ints
from neuroabstract.studies.cpro.task import RULES

_LOGIC, _SENSORY, _MOTOR = RULES.values()

TRUE_COUNTS = dict(zip(_LOGIC, ({2}, {0, 1}, {1, 2}, {0}), strict=True))
"""For each logic rule, how many of the two stimuli have the feature when the rule is true."""

FEATURES = dict(zip(_SENSORY, ("high", "constant", "red", "vertical"), strict=True))

FINGERS = dict(
    zip(_MOTOR, ("left_middle", "left_index", "right_middle", "right_index"), strict=True)
)


def holds(logic: str, sensory: str, first: Collection[str], second: Collection[str]) -> bool:
    """Whether it is true of two stimuli, such as `{"red", "horizontal", "low", "constant"}`."""
    return sum(FEATURES[sensory] in stimulus for stimulus in (first, second)) in TRUE_COUNTS[logic]


def finger(motor: str, is_true: bool) -> str:
    """The motor rule's finger for true, and the other finger of that hand for false."""
    return FINGERS[_MOTOR[_MOTOR.index(motor) ^ (not is_true)]]


def answer(
    logic: str, sensory: str, motor: str, first: Collection[str], second: Collection[str]
) -> str:
    """The finger to press."""
    return finger(motor, holds(logic, sensory, first, second))


def overlap(contexts: ArrayLike, practiced: ArrayLike) -> Ints:
    """(n_contexts,): the most rules shared with a practised context. Each is a row of rules."""
    return (np.asarray(contexts)[:, None] == np.asarray(practiced)).sum(axis=2).max(1, initial=0)
