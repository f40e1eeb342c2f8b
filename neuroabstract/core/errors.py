"""The one error and the one warning that users see, and the checks that raise them."""

from collections.abc import Iterable
from numbers import Integral


class InputError(ValueError):
    """Input that cannot be analysed. The message is one line with the cause and the fix."""


class AnalysisWarning(UserWarning):
    """The analysis ran, but something about it affects how the result should be read."""


def listed(items: Iterable[object], most: int = 8) -> str:
    """Join items for a message, and cut a long list short."""
    words = [str(item) for item in items]
    rest = f" and {len(words) - most} more" if len(words) > most else ""
    return ", ".join(words[:most]) + rest if words else "none"


def counted(number: int, noun: str) -> str:
    """Write a number with its noun: `1 run`, `1,200 runs`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def check_choice(name: str, value: object, choices: Iterable[str]) -> None:
    """Refuse a value that is not one of the choices."""
    choices = list(choices)
    if value not in choices:
        raise InputError(f"{name} is {value!r}; choose one of {listed(choices, len(choices))}.")


def check_count(name: str, value: object, least: int, most: int | None = None) -> None:
    """Refuse a value that is not a whole number from `least` to `most`."""
    whole = isinstance(value, Integral) and not isinstance(value, bool)
    number = int(value) if whole else least - 1  # type: ignore[call-overload]
    if number < least or (most is not None and number > most):
        span = f"of at least {least}" if most is None else f"from {least} to {most:,}"
        raise InputError(f"{name} is {value!r}; give a whole number {span}.")
