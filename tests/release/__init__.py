"""What the releases wrote and offered. `make.py` says how it was recorded."""

import contextlib
import io
import shlex
from pathlib import Path

from neuroabstract.cli import main

FIRST_FILES = Path(__file__).with_name("d7966b9.zip")
SECOND_FILES = Path(__file__).with_name("64f36d1.zip")
INTERFACE = Path(__file__).with_name("interface.json")


def run(command, out):
    """Run a command into the folder `out`. `check` writes no file, so what it prints is kept."""
    words = shlex.split(command)
    prints_only = words[0] == "check"
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        status = main(words if prints_only else [*words, "--out", str(out)])
    assert status == 0, command
    if prints_only:
        Path(out).mkdir(parents=True)
        Path(out, "printed.txt").write_text(printed.getvalue(), encoding="utf-8")
