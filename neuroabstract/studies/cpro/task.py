"""The rules of the task, as the events of OpenNeuro ds003701 spell them."""

from itertools import product

TASK = "cpro"
T_R = 0.785

RULES = {
    "logic_rule": ("**BOTH**", "NOT*BOTH", "*EITHER*", "NEITHER*"),
    "sensory_rule": ("HI*PITCH", "CONSTANT", "**RED***", "VERTICAL"),
    "motor_rule": ("LEFT*MIDDLE*", "*LEFT*INDEX*", "RIGHT*MIDDLE", "RIGHT*INDEX*"),
}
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
