"""`behavior`."""

from functools import partial
from pathlib import Path
from typing import Any

from neuroabstract.cli.options import add_command, save


def register(commands: Any) -> None:
    """Add the command."""
    purpose = "score C-PRO behaviour by practice, rule overlap and exposure"
    add = add_command(commands, "behavior", _run, purpose, "ds003701 --out behavior").add_argument
    add("bids_dir", nargs="?", metavar="BIDS_DIR", help="holds the events (default: here)")
    add("--out", type=Path, metavar="DIR", help="default: behavior")


def _run(out: Path = Path("behavior"), **options: Any) -> str:
    from neuroabstract.api.behavior import behavior

    return save(partial(behavior, **options), out)
