"""What the higher layers tell the lower ones about themselves.

Importing the package fills these in. Code is given by its place, `module:name`, and is imported
only when it is needed.
"""

from collections.abc import Mapping, Sequence
from pkgutil import resolve_name
from typing import Any, NamedTuple, TypeAlias

Values: TypeAlias = Mapping[str, Any]


class KnownTask(NamedTuple):
    """A task whose events can be read with no options. Its events last to the end of a run.

    `events` is the place of a function that draws one subject's tables of events.
    """

    factors: tuple[str, ...]
    select: Mapping[str, Sequence[str]]
    baseline: Mapping[str, Sequence[str]]
    t_r: float
    events: str


MEASURES: dict[str, tuple[str, str]] = {}
"""By name: the place of a `Measure`, and what the list of commands says of it, if it has one."""

RESULTS: dict[str, str] = {}
"""By the name of its record: the class of a result that is not one of regions."""

PRESETS: dict[str, Mapping[str, Sequence[tuple[Values, Values]]]] = {}
"""By preset and command: rules in order. If a rule's first values hold, its second fill gaps."""

TASKS: dict[str, KnownTask] = {}
"""By BIDS name, in lower case."""

PUBLISHED: list[str] = []
"""Functions that set published values beside a result, for the report."""


def load(place: str) -> Any:
    """Import what a place names."""
    return resolve_name(f"neuroabstract.{place}")
