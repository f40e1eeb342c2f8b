"""The parser, and the flags that follow from declared options.

A flag that is not given is left out of the call, so that each default stands once.
"""

import argparse
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from neuroabstract.core.declared import REQUIRED, Option, declarations, in_words
from neuroabstract.core.errors import listed
from neuroabstract.core.wildcards import expanded, matches

_MAIN = "conditions", "factors", "select", "regions"
"""The options that a command's help starts with, whatever their sections."""

_PATHS = re.compile("FILE|TABLE|IMAGE|SURFACE|DIR|RESULT")
"""How the help shows a flag that takes a path."""


class Parser(argparse.ArgumentParser):
    """Reports a mistake in one line, and takes no abbreviation that a new option could break."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(
            allow_abbrev=False,
            argument_default=argparse.SUPPRESS,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            **settings,
        )
        self._negative_number_matcher = re.compile(r"-\.?\d")  # As in `--times -500:50`.
        self.register("action", None, _Once)

    @property
    def command(self) -> str:
        """Its name."""
        return self.prog.split()[-1]

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        """Also expand any wildcard that the shell left in a path."""
        parsed, rest = super().parse_known_args(args, namespace)
        for action in self._actions:
            is_path = not action.option_strings or _PATHS.search(str(action.metavar))
            if not (is_path and action.dest in parsed) or action.dest == "out":
                continue
            if isinstance(given := vars(parsed)[action.dest], list):
                vars(parsed)[action.dest] = expanded(given)
            elif len(paths := matches(given)) > 1:
                self.error(f"{given} matches {listed(paths, 3)}. Name one")
            elif paths:
                vars(parsed)[action.dest] = type(given)(paths[0])
        return parsed, rest

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message}. See `{self.prog} --help`.\n")

    def runs(self, run: Callable[..., object], *examples: str) -> None:
        """Say what a command calls, once it has its flags, and end its help with examples."""
        lines = "".join(f"\n  {self.prog} {example}".rstrip() for example in examples)
        self.epilog = f"examples:{lines}"
        flags = {a.dest: a.option_strings[-1] for a in self._actions if a.option_strings}
        self.set_defaults(run=run, flags=flags)

    def saves(self, function: Callable[..., Any], *examples: str) -> None:
        """Run a public function with its options as flags, and save its result in `--out`."""
        self.add_options(function)
        self.add_out(self.command)
        default = Path(self.command)
        self.runs(lambda out=default, **given: save(out, partial(function, **given)), *examples)

    def add_options(self, of: Callable[..., object] | Mapping[str, Option], *only: str) -> None:
        """Add a flag or an argument for each option of a class or a public function, or some."""
        sections: dict[str, Any] = {"": self}
        declared = of if isinstance(of, Mapping) else declarations(of)
        for name in only or dict.fromkeys([*filter(declared.__contains__, _MAIN), *declared]):
            if (item := declared[name]).form == "python":
                continue
            section = "" if item.refusal or name in _MAIN else item.section
            sections[section] = sections.get(section) or self.add_argument_group(section)
            details = _parsing(item) | {"help": _help(item)}
            if item.positional and not item.flag:
                count = "*" if item.form == "words" else None if item.default is REQUIRED else "?"
                details |= {"nargs": count, "action": None, "metavar": item.metavar or name.upper()}
                sections[""].add_argument(name, **details)
            else:
                flag = item.flag or f"--{name.replace('_', '-')}"
                details |= {"dest": name, "required": item.default is REQUIRED}
                sections[section].add_argument(flag, **details)

    def add_out(self, default: str) -> None:
        """Add `--out`."""
        self.add_argument("--out", type=Path, metavar="DIR", help=f"Default: {default}.")


def _parsing(item: Option) -> dict[str, Any]:
    if item.kind is bool:
        return {"action": "store_true"}
    forms: dict[Any, dict[str, Any]] = {
        "words": {"nargs": "+", "action": "extend"},
        "repeated": {"action": "append"},
        "numbers": {"type": _numbers(float), "metavar": "X,X"},
        "names": {"type": _comma_list, "action": "extend", "metavar": "A,B"},
        "sides": {"action": _Sides, "metavar": "COLUMN[=A,B]"},
        int: {"type": int, "metavar": "N"},
        float: {"type": float, "metavar": "X"},
        Sequence[int]: {"type": _numbers(int), "action": "extend", "metavar": "N,N"},
        Sequence[str]: {"type": _comma_list, "action": "extend", "metavar": "A,B"},
        Mapping[str, Any]: {"action": _Filter, "metavar": "COLUMN=VALUES"},
    }
    details = forms.get(item.form or item.kind, {})
    if item.choices and not item.refusal:
        details |= {"choices": list(item.choices), "metavar": None}
    return details | ({"metavar": item.metavar} if item.metavar else {})


def _help(item: Option) -> str:
    if item.refusal:
        return argparse.SUPPRESS
    silent = item.default in (REQUIRED, None, (), {}) or item.kind is bool
    return item.help.replace("%", "%%") + ("" if silent else f" Default: {in_words(item.default)}.")


def _comma_list(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]


def _numbers(kind: type) -> Callable[[str], list[Any]]:
    def list_of_numbers(text: str) -> list[Any]:
        return list(map(kind, _comma_list(text)))

    return list_of_numbers


class _Once(argparse.Action):
    """Stores a value, and refuses a second one that would take its place."""

    def __call__(self, parser: Any, namespace: Any, value: Any, option: str | None = None) -> None:
        if vars(namespace).setdefault(self.dest, value) != value:
            parser.error(f"{option} is given twice with different values. Give it once")


class _Filter(argparse.Action):
    """Collects repeated `COLUMN=VALUE,VALUE` into a dict."""

    def __call__(self, parser: Any, namespace: Any, text: Any, option: str | None = None) -> None:
        column, _, values = text.partition("=")
        if not (column.strip() and _comma_list(values)):
            parser.error(f"{option} takes COLUMN=VALUE or COLUMN=VALUE,VALUE, and not '{text}'")
        filters = vars(namespace).setdefault(self.dest, {})
        filters.setdefault(column.strip(), []).extend(_comma_list(values))


class _Sides(_Once):
    """Splits `COLUMN` or `COLUMN=A,B` into the column and `values`."""

    def __call__(self, parser: Any, namespace: Any, text: Any, option: str | None = None) -> None:
        column, _, values = text.partition("=")
        super().__call__(parser, namespace, column.strip(), option)
        _Once([], "values")(parser, namespace, _comma_list(values) or None, option)


def save(out: Path, analyse: Callable[[], Any]) -> str:
    """Check the output folder, make a `Result`, print it, save it there, and say so."""
    from neuroabstract.io.files import check_folder

    check_folder(out)
    result = analyse()
    sys.stdout.write(f"{result}\n")
    sys.stdout.flush()  # The files and pictures take longer than it takes to read this.
    result.save(out)
    return f"Wrote {out / result._name}.tsv, with the other files beside it."
