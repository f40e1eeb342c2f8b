"""Options, each declared once as a field of a dataclass.

The keyword, its check and its entry in the docstring follow from the field, as do the flag, the
entry in the record and the sentence of the methods. The field's type says how a flag is parsed.
"""

import inspect
import re
import textwrap
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import MISSING, dataclass, field, fields, replace
from functools import wraps
from inspect import Parameter
from types import NoneType, UnionType
from typing import Any, ParamSpec, TypeVar, get_args

from neuroabstract.core.catalogue import PRESETS
from neuroabstract.core.errors import InputError, check_choice, check_number, joined, named

P = ParamSpec("P")
T = TypeVar("T")
R = TypeVar("R")

REQUIRED: Any = Parameter.empty


@dataclass(frozen=True)
class Option:
    """One option. Its name, type and place in the call come from its field.

    Attributes
    ----------
    choices
        Its values, perhaps each with the words that describe it in a methods paragraph.
    span
        The least that a number may be, and perhaps the most.
    methods
        What a methods paragraph says when it is set: a sentence with `{value}`, one by value, or a
        function of all the settings.
    flag, metavar, section
        On the command line. By default the flag is named after the keyword.
    form
        Where its type does not say how it is typed: `words` that follow the flag, a flag that is
        `repeated`, `names` or `numbers` with commas, `sides` for `COLUMN=A,B`, or only in `python`.
    recorded
        Whether records hold it.
    refusal
        Why it cannot be changed here. It is then hidden, and only a preset can set it.
    """

    default: Any
    help: str
    choices: Collection[Any] = ()
    span: tuple[float, ...] = ()
    methods: str | Mapping[Any, str] | Callable[[Mapping[str, Any]], str] = ""
    flag: str = ""
    metavar: str = ""
    section: str = ""
    form: str = ""
    recorded: bool = True
    refusal: str = ""
    annotation: Any = Any
    positional: bool = False

    @property
    def kind(self) -> Any:
        """Its type, without `| None`."""
        parts = get_args(self.annotation) if isinstance(self.annotation, UnionType) else ()
        return parts[0] if parts[1:] == (NoneType,) else self.annotation

    def checked(self, name: str, value: Any) -> Any:
        """The value in its usual form."""
        if self.kind == Sequence[str]:
            return as_names(value)
        if self.kind == Mapping[str, Any]:
            if not isinstance(value, Mapping | None):
                raise InputError(f"{value!r} is no selection. Give a dict from column to values.")
            return {column: as_names(values) for column, values in (value or {}).items()}
        if value is not None and self.choices and (isinstance(value, str) or self.kind is not Any):
            check_choice(name, value, self.choices)
        if value is not None and self.span:
            check_number(name, value, *self.span, whole=self.kind is int)
        return value


def option(default: Any, help: str, **details: Any) -> Any:
    """Declare a field. The details are those of `Option`."""
    fresh: Any = MISSING if default is REQUIRED else lambda: default
    return field(default_factory=fresh, metadata={"option": Option(default, help, **details)})


def revised(options: type, name: str, **changes: Any) -> Any:
    """Declare a field as another class has it, but for some changes."""
    return option(**vars(declarations(options)[name]) | changes)


def declarations(options: Any) -> dict[str, Option]:
    """The options of a class, or of a function that `takes` them, by keyword."""
    if inspect.isfunction(options):
        return dict(vars(options).get("declared", {}))
    return {
        f.name: replace(f.metadata["option"], annotation=f.type, positional=not f.kw_only)
        for f in fields(options)
    }


@dataclass(frozen=True, eq=False)
class Declared:
    """The base of every class of options."""

    def __post_init__(self) -> None:
        for name, declared in declarations(type(self)).items():
            object.__setattr__(self, name, declared.checked(name, getattr(self, name)))

    def settings(self) -> dict[str, Any]:
        """The options as a record holds them."""
        declared = declarations(type(self))
        return {name: getattr(self, name) for name in declared if declared[name].recorded}

    @classmethod
    def completed(cls, settings: Mapping[str, Any]) -> dict[str, Any]:
        """A record's settings, with the default of any option that came later."""
        return dict(settings) | {
            name: declared.default
            for name, declared in declarations(cls).items()
            if declared.recorded and name not in settings and declared.default is not REQUIRED
        }

    @classmethod
    def sentences(cls, settings: Mapping[str, Any]) -> Iterator[str]:
        """What a methods paragraph says of the options that a record has set."""
        for name, declared in declarations(cls).items():
            methods, value = declared.methods, settings.get(name)
            if callable(methods):
                sentence = methods(settings)
            elif isinstance(methods, str):
                sentence = methods.format(value=in_words(value)) if value else ""
            else:
                sentence = methods.get(value, "")
            if sentence:
                yield sentence


def takes(
    options: Callable[P, T], command: str = "", offered: Mapping[str, Option] | None = None
) -> Callable[[Callable[[T], R]], Callable[P, R]]:
    """Turn a function of a class of options into a public one with their keywords.

    A keyword that is None counts as not given. `command` picks the rules of a preset, and `offered`
    narrows the declarations.
    """
    declared = offered or declarations(options)
    presets = [rule for preset in PRESETS.values() for rule in preset.get(command, ())]
    left_to_presets = {name for _, values in presets for name in values}
    parameters = [
        Parameter(
            name,
            Parameter.POSITIONAL_OR_KEYWORD if item.positional else Parameter.KEYWORD_ONLY,
            default=None if name in left_to_presets or item.default in ((), {}) else item.default,
            annotation=item.annotation,
        )
        for name, item in sorted(declared.items(), key=lambda entry: not entry[1].positional)
    ]
    signature = inspect.Signature(parameters)
    shown = [parameter for parameter in parameters if not declared[parameter.name].refusal]

    def decorate(function: Callable[[T], R]) -> Callable[P, R]:
        @wraps(function)
        def public(*arguments: P.args, **keywords: P.kwargs) -> R:
            given = signature.bind(*arguments, **keywords).arguments
            return function(options(**_resolved(given, declared, command)))  # type: ignore[call-arg]

        returns = inspect.signature(function).return_annotation
        vars(public)["__signature__"] = inspect.Signature(shown, return_annotation=returns)
        vars(public)["declared"] = declared
        public.__doc__ = _documented(function, {p.name: declared[p.name] for p in shown})
        return public

    return decorate


def _resolved(
    given: Mapping[str, Any], declared: Mapping[str, Option], command: str
) -> dict[str, Any]:
    given = {
        name: value
        for name, value in given.items()
        if (as_names(value) if declared[name].kind == Sequence[str] else value is not None)
        or declared[name].default is REQUIRED
    }
    for name, value in given.items():
        if declared[name].refusal and value != declared[name].default:
            raise InputError(f"{declared[name].refusal} Leave out {named(name)}.")
    if "preset" in given:
        check_choice("preset", given["preset"], PRESETS)
        for condition, values in PRESETS[given["preset"]].get(command, ()):
            if all(given.get(name) == value for name, value in condition.items()):
                given = {**values, **given}
    return {name: item.default for name, item in declared.items()} | given


def _documented(function: Callable[..., Any], declared: Mapping[str, Option]) -> str:
    lines = ["\n\nParameters\n----------"]
    for name, item in declared.items():
        words = [item.help]
        words += [f"One of {joined(map(repr, item.choices), 'or')}."] if item.choices else []
        words += [] if item.default in (REQUIRED, None, (), {}) else [f"Default: {item.default!r}."]
        lines += [name, textwrap.indent(textwrap.fill(" ".join(words), 92), "    ")]
    head, *sections = re.split(r"(?=\n\n\w+\n---)", inspect.getdoc(function) or "")
    return "".join([head, "\n".join(lines), *sections])


def as_names(given: Any) -> tuple[str, ...]:
    """Take one name, a list of names, or None."""
    if given is None:
        return ()
    several = isinstance(given, Iterable) and not isinstance(given, str)
    return tuple(map(str, given)) if several else (str(given),)


def in_words(value: Any, word: str = "and") -> str:
    """An option's value as it stands in a sentence."""
    if isinstance(value, Mapping):
        return f" {word} ".join(
            f"{key} = {' or '.join(as_names(values))}" for key, values in value.items()
        )
    if isinstance(value, list | tuple):
        return joined(value)
    return f"{value:g}" if isinstance(value, float) else str(value)
