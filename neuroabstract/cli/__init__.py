"""The command line.

Each command has a function in this package that gives a parser its flags. Only the one that was
asked for runs, and only it imports its libraries, so the list of commands is instant.
"""

import atexit
import gc
import io
import sys
from collections.abc import Collection, Sequence
from functools import partial

from neuroabstract.cli.console import reporting
from neuroabstract.cli.help import kept_help
from neuroabstract.cli.options import Parser
from neuroabstract.core import catalogue
from neuroabstract.core.errors import InputError, naming_flags
from neuroabstract.core.version import VERSION

_OBJECTS_BETWEEN_COLLECTIONS = 50_000

_COMMANDS = {
    "demo": "simulate a study, fit it, and look for the planted parcels",
    "simulate": "write a simulated BIDS study with codes in known parcels",
    "fetch": "download a dataset from OpenNeuro, resuming and verifying",
    "link-fieldmaps": "copy a raw dataset so that fMRIPrep finds its field maps",
    "check": "name a design's empty cells and confounds, and what it can show",
    "power": "simulate the power of ps against the numbers of subjects and contexts",
    "run-glm": "estimate a pattern for every event of a preprocessed study",
    "geometry": "read patterns once, and keep each subject's geometry",
    **{name: use for name, (_, use) in catalogue.MEASURES.items() if use},
    "compare": "relate subjects' scores to their group, or to a number",
    "codes": "sort regions into abstract, aligned, decodable only, and others",
    "behavior": "score C-PRO behaviour by practice, overlap and exposure",
    "hierarchy": "follow PS along the cortex, beside a network's layers",
    "ann": "train networks on C-PRO and its pretraining tasks (the extra [ann])",
    "gdln": "train ReLU and gated linear networks on items in contexts",
    "plot": "draw a saved result as PNG, SVG or PDF",
    "report": "gather a folder of results into one offline HTML page",
    "export": "write the betas of run-glm as a table or as dscalar files",
}


def parser(wanted: Collection[str] = _COMMANDS) -> Parser:
    """All commands, with the options of those that are wanted."""
    parser = Parser(
        prog="neuroabstract",
        description="Measure how abstract a representation is, in brains and in neural networks.",
        epilog="example:\n  neuroabstract demo",
    )
    parser.add_argument("--version", action="version", version=f"neuroabstract {VERSION}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, purpose in _COMMANDS.items():
        description = f"{purpose[0].upper()}{purpose[1:]}."
        command = commands.add_parser(name, help=purpose, description=description)
        if name in wanted:
            module = "measures" if name in (*catalogue.MEASURES, "geometry") else "commands"
            function = "measure" if name in catalogue.MEASURES else name.replace("-", "_")
            catalogue.load(f"cli.{module}:{function}")(command)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return the exit status."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # Its encoding may lack a sign such as ≤.
            stream.reconfigure(errors="backslashreplace")
    if argv is None:  # The process is ours. Imports make many objects, and nearly all of them stay.
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        atexit.register(gc.freeze)
    try:
        words = sys.argv[1:] if argv is None else argv
        if argv is None and words[1:] in (["--help"], ["-h"]) and words[0] in _COMMANDS:
            sys.stdout.write(kept_help(words[0], partial(parser, words[:1])))
            return 0
        options = vars(parser(words[:1]).parse_args(words))
        with reporting(), naming_flags(options.pop("flags")):
            summary = options.pop("run")(**options)
    except (InputError, OSError) as error:
        sys.stderr.write(f"error: {' '.join(str(error).splitlines())}\n")
        return 1
    except KeyboardInterrupt:
        sys.stderr.write("Stopped. Finished output is kept, and unfinished output was removed.\n")
        return 130
    sys.stdout.write(f"{summary}\n")
    return 0
