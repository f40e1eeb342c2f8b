"""`report`."""

from pathlib import Path
from typing import Any

from neuroabstract.cli.options import add_command


def register(commands: Any) -> None:
    """Add the command."""
    purpose = "gather a folder of results into one offline HTML page"
    parser = add_command(commands, "report", _run, purpose, "derivatives/neuroabstract")
    parser.add_argument("folder", type=Path, metavar="DIR", help="holds results, or their folders")


def _run(folder: Path) -> str:
    from neuroabstract.report.page import write_report

    return f"Wrote {write_report(folder)}."
