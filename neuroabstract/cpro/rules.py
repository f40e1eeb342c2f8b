"""What the rules mean: the right answer to any trial."""

from collections.abc import Collection

from neuroabstract.cpro.task import RULES

_LOGIC, _SENSORY, _MOTOR = RULES.values()

TRUE_COUNTS = dict(zip(_LOGIC, ({2}, {0, 1}, {1, 2}, {0}), strict=True))
"""For each logic rule, how many of the two stimuli have the feature when the rule is true."""

FEATURES = dict(zip(_SENSORY, ("high", "constant", "red", "vertical"), strict=True))

FINGERS = dict(
    zip(_MOTOR, ("left_middle", "left_index", "right_middle", "right_index"), strict=True)
)


def answer(
    logic: str, sensory: str, motor: str, first: Collection[str], second: Collection[str]
) -> str:
    """The motor rule's finger if the rule is true of the two stimuli, else that hand's other one.

    A stimulus is its features, such as `{"red", "horizontal", "low", "constant"}`.
    """
    count = sum(FEATURES[sensory] in stimulus for stimulus in (first, second))
    is_false = count not in TRUE_COUNTS[logic]
    return FINGERS[_MOTOR[_MOTOR.index(motor) ^ is_false]]
