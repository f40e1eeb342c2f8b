"""The rules of the task, as the events of OpenNeuro ds003701 spell them, and what they mean."""

from collections.abc import Collection, Iterable
from itertools import product
from operator import eq

TASK = "cpro"
T_R = 0.785

TRUE_COUNTS = {"**BOTH**": {2}, "NOT*BOTH": {0, 1}, "*EITHER*": {1, 2}, "NEITHER*": {0}}
"""For each logic rule, how many of the two stimuli have the feature when the rule is true."""

FEATURES = {"HI*PITCH": "high", "CONSTANT": "constant", "**RED***": "red", "VERTICAL": "vertical"}
"""What each sensory rule asks about."""

FINGERS = {
    "LEFT*MIDDLE*": ("left_middle", "left_index"),
    "*LEFT*INDEX*": ("left_index", "left_middle"),
    "RIGHT*MIDDLE": ("right_middle", "right_index"),
    "RIGHT*INDEX*": ("right_index", "right_middle"),
}
"""For each motor rule, the finger for true and the finger for false."""

RULES = {"logic_rule": (*TRUE_COUNTS,), "sensory_rule": (*FEATURES,), "motor_rule": (*FINGERS,)}
FACTORS = tuple(RULES)

CONTEXTS = tuple(product(*RULES.values()))
"""The 64 combinations of rules. A context's `task_id` is its position plus one."""

N_PRACTICED = 4
"""The contexts that are practised before the others. Together they use each rule once."""

SELECT = {"task_event": ("encoding",)}
"""The instruction periods are the patterns."""

BASELINE = {"task_event": ("delay", "ITI")}
"""The rows of an events file tile the run, so with these in the model no baseline would be left."""

PUBLISHED_ACCURACY = {"practiced": 87.67, "novel": 84.17, "overlap2": 84.86, "overlap1": 83.48}
"""People's percent correct in Ito et al. 2022."""


def holds(logic: str, feature: str, stimuli: Iterable[Collection[str]]) -> bool:
    """Whether it is true of two stimuli, each like `{"red", "horizontal", "low", "constant"}`."""
    return sum(feature in stimulus for stimulus in stimuli) in TRUE_COUNTS[logic]


def answer(context: Iterable[str], stimuli: Iterable[Collection[str]]) -> str:
    """The finger to press."""
    logic, sensory, motor = context
    return FINGERS[motor][not holds(logic, FEATURES[sensory], stimuli)]


def overlap(context: Collection[str], practiced: Iterable[Iterable[str]]) -> int:
    """The most rules that a context shares with a practised one."""
    return max((sum(map(eq, context, other)) for other in practiced), default=0)
