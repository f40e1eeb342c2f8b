"""Gates, written with a digit per context: `011` is off in the first one only."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from neuroabstract.core.arrays import Bools
from neuroabstract.core.errors import InputError, check_count

_MOST_PATHWAYS = 64
_MOST_CONTEXTS_FOR_ALL = 4


def default(n_contexts: int) -> tuple[str, ...]:
    """The closed form's gating: a common gate that is always on, and one off in each context."""
    return "1" * n_contexts, *map(written, ~np.eye(n_contexts, dtype=bool))


def is_default(gates: Sequence[str]) -> bool:
    """Whether these are that gating, in any order."""
    return set(gates) == set(default(len(gates[0])))


def rivals(n_contexts: int) -> dict[str, Sequence[str]]:
    """Other gatings that could solve the task. In `all`, every gate races the others."""
    common, *off_in_one = default(n_contexts)
    single = list(map(written, np.eye(n_contexts, dtype=bool)))
    every = list(map(written, product((1, 0), repeat=n_contexts)))[:-1]
    if n_contexts > _MOST_CONTEXTS_FOR_ALL:
        every = [common, *off_in_one, *single]
    return {"all": every, "one context": [common, *single], "no common": off_in_one}


def checked(gates: Sequence[str], n_contexts: int) -> tuple[str, ...]:
    """Refuse what is not a set of gates, and put the common one first."""
    check_count("The number of pathways", len(gates), 1, _MOST_PATHWAYS)
    for gate in gates:
        if len(gate) != n_contexts or not {"1"} <= set(gate) <= {"0", "1"} or gates.count(gate) > 1:
            raise InputError(
                f"The pathway '{gate}' does not fit {n_contexts} contexts. Name each once, with 1 "
                f"where it is on and 0 where it is off, as in {','.join(default(n_contexts))}."
            )
    return tuple(sorted(gates, key=lambda gate: "0" in gate))


def written(on: Sequence[int] | Bools) -> str:
    """The name of a gate."""
    return "".join(str(int(state)) for state in on)


def label(gate: str) -> str:
    """For tables: a spreadsheet would make the number 11 of `011`."""
    return f"on-{gate}"
