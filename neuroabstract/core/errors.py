"""The one error and the one warning that users see, and the words and checks that make them."""

import inspect
import math
import traceback
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from numbers import Integral, Real

_flags: dict[str, str] = {}
"""The flag of each keyword while a command runs, and otherwise empty."""


class InputError(ValueError):
    """Input that cannot be analysed. The message is one line with the cause and the fix."""


class AnalysisWarning(UserWarning):
    """The analysis ran, but something about it affects how the result should be read."""


def warn(lines: Iterable[str]) -> None:
    """Raise each line as an `AnalysisWarning` that points at the user's own code."""
    frames = traceback.walk_stack(inspect.currentframe())
    modules = [frame.f_globals.get("__name__", "") for frame, _ in frames]
    outside = (n for n, name in enumerate(modules) if not name.startswith("neuroabstract."))
    depth = next(outside, 0)
    for line in lines:
        warnings.warn(line, AnalysisWarning, stacklevel=depth + 1)


@contextmanager
def naming_flags(flags: Mapping[str, str]) -> Iterator[None]:
    """Make messages name these flags in place of their keywords."""
    _flags.update(flags)
    try:
        yield
    finally:
        _flags.clear()


def named(keyword: str, value: object = None) -> str:
    """An option as its caller would type it: `--null free`, or in Python `null='free'`."""
    if not _flags:
        return f"`{keyword}`" if value is None else f"{keyword}={value!r}"
    flag = _flags.get(keyword, f"--{keyword.replace('_', '-')}")
    return flag if value is None or value is True else f"{flag} {value}"


@contextmanager
def errors_in(origin: object) -> Iterator[None]:
    """Put the name of an input in front of the errors that checks on it raise."""
    try:
        yield
    except InputError as error:
        if not str(origin) or str(error).startswith(str(origin)):
            raise
        raise InputError(f"{origin}: {error}") from error


def listed(items: Iterable[object], most: int = 8) -> str:
    """Join items for a message, and cut a long list short."""
    words = [str(item) for item in items]
    rest = f" and {len(words) - most} more" if len(words) > most else ""
    return ", ".join(words[:most]) + rest if words else "none"


def joined(items: Iterable[object], word: str = "and") -> str:
    """`a, b and c`."""
    *first, last = list(map(str, items)) or [""]
    return f"{', '.join(first)} {word} {last}" if first else last


def counted(number: int, noun: str) -> str:
    """Write a number with its noun: `1 run`, `1,200 runs`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def check_choice(name: str, value: object, choices: Iterable[object]) -> None:
    """Refuse a value that is not one of the choices."""
    if value not in (choices := list(choices)):
        raise refusal(name, value, f"choose one of {listed(choices, len(choices))}")


def check_count(name: str, value: object, least: float, most: float | None = None) -> None:
    """Refuse a value that is not a whole number from `least` to `most`."""
    check_number(name, value, least, most, whole=True)


def check_number(
    name: str, value: object, least: float, most: float | None = None, *, whole: bool = False
) -> None:
    """Refuse a value that is not a finite number from `least` to `most`."""
    fits = not whole or (isinstance(value, Integral) and not isinstance(value, bool))
    number = float(value) if fits and isinstance(value, Real) else math.nan
    if not (math.isfinite(number) and number >= least and (most is None or number <= most)):
        span = f"of at least {least}" if most is None else f"from {least} to {most:,}"
        raise refusal(name, value, f"give a {'whole number' if whole else 'number'} {span}")


def refusal(name: str, value: object, fix: str) -> InputError:
    """The error for an option's value."""
    return InputError(f"{_flags.get(name, name)} is {value!r}; {fix}.")
