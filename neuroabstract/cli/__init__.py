"""The command line. Each command imports its libraries when it runs, so help is instant."""

import sys
from collections.abc import Sequence

from neuroabstract.cli import (
    cpro,
    export,
    gdln,
    glm,
    group,
    measures,
    networks,
    planning,
    raw,
    show,
    simulate,
)
from neuroabstract.cli.console import reporting
from neuroabstract.cli.options import Parser
from neuroabstract.core.errors import InputError
from neuroabstract.core.version import VERSION

_COMMANDS = simulate, raw, planning, glm, measures, group, cpro, networks, gdln, show, export


def parser() -> Parser:
    """All commands and their options."""
    parser = Parser(
        prog="neuroabstract",
        description="Measure how abstract a representation is, in brains and in neural networks.",
        epilog="example:\n  neuroabstract demo",
    )
    parser.add_argument("--version", action="version", version=f"neuroabstract {VERSION}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in _COMMANDS:
        module.register(commands)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return the exit status."""
    options = vars(parser().parse_args(argv))
    run = options.pop("run")
    try:
        with reporting():
            summary = run(**options)
    except (InputError, OSError) as error:
        sys.stderr.write(f"error: {' '.join(str(error).splitlines())}\n")
        return 1
    except KeyboardInterrupt:
        sys.stderr.write("Stopped. Finished output is kept, and unfinished output was removed.\n")
        return 130
    sys.stdout.write(f"{summary}\n")
    return 0
