"""Reading with errors that name the file, and writing that leaves all or nothing."""

import glob
import gzip
import json
import logging
import os
import re
import shutil
import unicodedata
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

from charset_normalizer import from_bytes

from neuroabstract.core.errors import InputError

logger = logging.getLogger(__name__)

T = TypeVar("T")

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


class OutputError(OSError):
    """Output that could not be written. The message is one line with the cause and the fix."""


def check_file(path: Path) -> None:
    """Refuse a path that is not a file with content."""
    if path.is_symlink() and not path.exists():
        raise InputError(f"{path} links to no content. With DataLad, fetch it with `datalad get`.")
    if path.is_dir() or not path.exists():
        problem = "is a folder. Name a file" if path.is_dir() else "does not exist. Check the path"
        raise InputError(f"{path} {problem}.")
    if not path.stat().st_size:
        raise InputError(f"{path} is empty. Copy or make it again.")


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Turn whatever a parser raises into one line that names the file."""
    check_file(path)
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:200] or type(error).__name__
        raise InputError(
            f"{path} cannot be read as {kind} ({cause}). Check that it is whole and of that kind."
        ) from error


def read_text(path: Path) -> str:
    """Read text in the encodings that editors and spreadsheets write, and from `.gz`."""
    with (
        reading(path, "text"),
        (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file,
    ):
        matches = from_bytes(file.read(), threshold=99, cp_isolation=_ENCODINGS)
    # Valid UTF-8 wins. The library would rank it by how much it looks like prose.
    match = min(matches, key=lambda match: "utf_8" not in match.could_be_from_charset, default=None)
    if match is None or "\0" in str(match):
        raise InputError(f"{path} is not a text file. Save a table as TSV, CSV or .xlsx.")
    return unicodedata.normalize("NFC", str(match))


def read_json(path: Path) -> dict[str, Any]:
    """Read a JSON object."""
    with reading(path, "a JSON object"):
        return {**json.loads(path.read_bytes())}


def write_json(path: Path, content: dict[str, Any]) -> None:
    """Write a JSON object for people to read too."""
    text = json.dumps(content, indent=2, ensure_ascii=False, default=_plain)
    path.write_text(text + "\n", encoding="utf-8")


def without_folders(value: T, given: object) -> T:
    """Take the folders of any paths among what was `given` out of what a shared file says."""
    texts = map(json.loads, re.findall(r'"(?:[^"\\]|\\.)*"', json.dumps(given, default=_plain)))
    paths, cuts = {text: Path(text) for text in texts if os.sep in text or "/" in text}, {}
    for text, path in paths.items():
        if (path.is_absolute() or text.startswith((".", "~"))) and path.parent.name:
            cuts[str(path.parent) + os.sep] = ""
        elif re.search(r"\.[A-Za-z]\w*$", text) and " " not in text:
            cuts[text] = path.name
    said = json.dumps(value, default=_plain)
    for text in sorted(cuts, key=len, reverse=True):
        said = said.replace(json.dumps(text)[1:-1], json.dumps(cuts[text])[1:-1])
    return json.loads(said)


def _plain(value: Any) -> Any:
    """NumPy's numbers become Python's, and anything else text."""
    return value.item() if hasattr(value, "item") else str(value)


def check_folder(folder: Path) -> None:
    """Refuse, before any work is done, an output folder that cannot be made or written."""
    existing = _nearest(folder)
    if not existing.is_dir():
        raise InputError(f"{existing} is a file. Give a folder for the output.")
    if not os.access(existing, os.W_OK):
        raise InputError(f"{existing} cannot be written to. Give another folder.")


def check_empty(folder: Path, why: str) -> None:
    """Refuse an output folder that holds anything."""
    check_folder(folder)
    if any(folder.glob("[!.]*")):
        raise InputError(f"{folder} is not empty, and {why}. Give a new folder.")


def check_space(folder: Path, needed: int, fix: str) -> None:
    """Refuse a job whose output cannot fit on the disk."""
    if (free := shutil.disk_usage(_nearest(folder)).free) < needed:
        raise InputError(f"{folder} needs {sized(needed)} and its disk has {sized(free)}. {fix}.")


def sized(n_bytes: int) -> str:
    """Write a size for people."""
    return f"{n_bytes / 1e9:,.1f} GB" if n_bytes >= 1e9 else f"{n_bytes / 1e6:.1f} MB"


def _nearest(folder: Path) -> Path:
    return next(path for path in (folder, *folder.absolute().parents) if path.exists())


@contextmanager
def staged(folder: Path, name: str) -> Iterator[Path]:
    """Yield a scratch folder whose contents move into `folder` only if the block succeeds.

    Each top-level entry arrives by one rename, and a failure leaves `folder` as it was. Jobs that
    give the same `name` take turns, and each clears away what a killed one left.
    """
    check_folder(folder)
    new = [path for path in (folder, *folder.absolute().parents) if not path.exists()]
    lock, prefix = folder / f".{name}.lock", f".{name}.partial-"
    try:
        with taking_turns(lock):
            for abandoned in folder.glob(f"{glob.escape(prefix)}*"):
                shutil.rmtree(abandoned, ignore_errors=True)
            with TemporaryDirectory("", prefix, folder, ignore_cleanup_errors=True) as scratch:
                yield Path(scratch)
                entries = sorted(Path(scratch).iterdir())
                for entry in filter(Path.is_file, entries):
                    with entry.open("r+b") as file:  # A network disk may prove full only now.
                        os.fsync(file.fileno())
                for entry in entries:
                    entry.replace(folder / entry.name)
    except BaseException as error:
        if new and set(folder.glob("*")) <= {lock}:
            with suppress(OSError):
                lock.unlink(missing_ok=True)
                for path in new:
                    path.rmdir()
        if isinstance(error, OSError):
            cause = os.strerror(error.errno) if error.errno else " ".join(str(error).split())
            raise OutputError(
                f"Cannot write to {folder}: {cause}. What was there is unchanged. "
                "Free some space or choose another folder, and run the command again."
            ) from error
        raise


def taking_turns(path: Path) -> AbstractContextManager[object]:
    """Hold a lock file, and wait for any other job that holds it. A killed job lets go."""
    from filelock import FileLock, Timeout  # It brings in asyncio, which readers do not need.

    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        return FileLock(path).acquire(blocking=False)
    except Timeout:
        logger.info("Another job holds %s. Waiting for it to finish.", path)
        return FileLock(path).acquire()
