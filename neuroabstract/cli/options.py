"""The parser, and the options that several commands share.

An option that is not given is left out of the call, so that each default stands once, in the API.
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn


class Parser(argparse.ArgumentParser):
    """Reports a mistake in one line, and takes no abbreviation that a new option could break."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(
            allow_abbrev=False,
            argument_default=argparse.SUPPRESS,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            **settings,
        )

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message}. See `{self.prog} --help`.\n")


def add_command(
    commands: Any, name: str, run: Callable[..., object], purpose: str, *examples: str
) -> Parser:
    """Add a command whose help ends with examples."""
    lines = "".join(f"\n  neuroabstract {name} {example}".rstrip() for example in examples)
    description = f"{purpose[0].upper()}{purpose[1:]}."
    parser = commands.add_parser(
        name, help=purpose, description=description, epilog=f"examples:{lines}"
    )
    parser.set_defaults(run=run)
    return parser


def comma_list(text: str) -> list[str]:
    """Split `A,B`."""
    return [part.strip() for part in text.split(",") if part.strip()]


def numbers(kind: type) -> Callable[[str], list[Any]]:
    """The type of an option such as `4,8,16`."""

    def list_of_numbers(text: str) -> list[Any]:
        return list(map(kind, comma_list(text)))

    return list_of_numbers


class _Filter(argparse.Action):
    """Collects repeated `COLUMN=VALUE,VALUE` into a dict."""

    def __call__(self, parser: Any, namespace: Any, text: Any, option: str | None = None) -> None:
        column, _, values = text.partition("=")
        if not (column.strip() and comma_list(values)):
            parser.error(f"{option} takes COLUMN=VALUE or COLUMN=VALUE,VALUE, and not '{text}'")
        filters = vars(namespace).setdefault(self.dest, {})
        filters.setdefault(column.strip(), []).extend(comma_list(values))


def add_filter(parser: Any, flag: str, purpose: str) -> None:
    """Add an option that picks rows by their values."""
    parser.add_argument(
        flag, action=_Filter, metavar="COLUMN=VALUES", help=f"{purpose} (repeatable)"
    )


class _TwoValues(argparse.Action):
    """Splits `COLUMN` or `COLUMN=A,B` into the column and `values`."""

    def __call__(self, parser: Any, namespace: Any, text: Any, option: str | None = None) -> None:
        column, _, values = text.partition("=")
        setattr(namespace, self.dest, column.strip())
        namespace.values = comma_list(values) or None


def add_two_values(parser: Any, flag: str, purpose: str, *, required: bool) -> None:
    """Add an option that names a column, and perhaps two of its values."""
    form = "COLUMN[=A,B]"
    parser.add_argument(flag, action=_TwoValues, metavar=form, required=required, help=purpose)


def add_correction(parser: Any) -> None:
    """Add the options that every corrected test has."""
    add = parser.add_argument
    add("--permutations", type=int, metavar="N", help="default: 1000; 0 for none")
    add("--family", choices=["regions", "regions-and-factors"], help="default: regions")
    add("--fdr", action="store_true", help="add p_fdr, and call regions significant by it")
    add_seed(parser)


def add_factors(parser: Any, remark: str) -> None:
    """Add `--factors`."""
    words = f"the columns that define a condition ({remark})"
    parser.add_argument("--factors", type=comma_list, action="extend", metavar="A,B", help=words)


def add_event_rule(parser: Any) -> None:
    """Add the options that say how to read a task's events."""
    parser.add_argument("--task", metavar="T", help="the BIDS task (default: the only one)")
    add_factors(parser, "known for C-PRO")
    add_filter(parser, "--select", "keep only these events as patterns")
    add_filter(parser, "--baseline", "leave these events out of the model")


def add_participants(parser: Any) -> None:
    """Add `--participant-label`, as BIDS apps spell it."""
    parser.add_argument(
        "--participant-label",
        nargs="+",
        action="extend",
        metavar="L",
        help="these subjects only, with or without sub-",
    )


def add_seed(parser: Any) -> None:
    """Add `--seed`."""
    parser.add_argument("--seed", type=int, metavar="N", help="the random seed (default: 0)")


def add_seeds(parser: Any, default: str) -> None:
    """Add the number of networks, and the seed that they count up from."""
    add = parser.add_argument
    add("--seeds", type=int, metavar="N", help=f"networks of each kind (default: {default})")
    add("--seed", type=int, metavar="N", help="the first one's seed (default: 0)")


def add_n_jobs(parser: Any) -> None:
    """Add `--n-jobs`."""
    parser.add_argument("--n-jobs", type=int, metavar="N", help="cores to use (default: all)")


def save(analysis: Callable[[], Any], out: Path) -> str:
    """Check the output folder, run an analysis, save its result, and say so."""
    from neuroabstract.io.files import check_folder

    check_folder(out)
    result = analysis()
    result.save(out)
    table = out / f"{next(iter(result.tables))}.tsv"
    return f"{result}\nWrote {table}, with the other files beside it."
