"""A command's help, kept beside the compiled code.

Options are declared next to the code that uses them, so listing them imports all of its libraries.
"""

import io
import os
import shutil
import zlib
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from importlib.util import cache_from_source
from pathlib import Path

from neuroabstract.cli.options import Parser


def kept_help(command: str, parser: Callable[[], Parser]) -> str:
    """It is made anew if the width of the terminal or any source file has changed."""
    sources = [path.stat().st_mtime_ns for path in Path(__file__).parents[1].rglob("*.py")]
    mark = f"{zlib.crc32(str([shutil.get_terminal_size().columns, *sources]).encode())}\n"
    path = Path(cache_from_source(__file__)).with_name(f"help-{command}.txt")
    with suppress(OSError):
        if (kept := path.read_text(encoding="utf-8")).startswith(mark):
            return kept.removeprefix(mark)
    with redirect_stdout(io.StringIO()) as text, suppress(SystemExit):
        parser().parse_args([command, "--help"])
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        scratch = path.with_suffix(f".{os.getpid()}")
        scratch.write_text(mark + text.getvalue(), encoding="utf-8")
        scratch.replace(path)
    return text.getvalue()
