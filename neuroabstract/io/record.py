"""The JSON record that every output folder carries."""

import os
import platform
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from neuroabstract.core import catalogue
from neuroabstract.core.errors import InputError
from neuroabstract.core.version import VERSION
from neuroabstract.io.files import read_json, staged, write_json

FORMAT_VERSION = 1
FORMAT_OVER_TIME = 2
"""Of a result with a row for each time. A reader of version 1 would take those for regions."""

_LIBRARIES = ("numpy", "scipy", "pandas", "nibabel", "h5py", "numba")


def stamp(command: str) -> dict[str, Any]:
    """The fields that every record starts with: what made it, when, and with which versions."""
    return {
        "format": f"neuroabstract-{command}",
        "format_version": FORMAT_VERSION,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "versions": {"neuroabstract": VERSION, "python": platform.python_version()}
        | {name: version(name) for name in _LIBRARIES},
    }


def paths_among(*inputs: object) -> list[str]:
    """The inputs that a record can name: paths, and not data in memory."""
    return [str(given) for given in inputs if isinstance(given, str | os.PathLike)]


def image_metadata(description: str, *, simulated: bool) -> dict[str, str]:
    """What an image file says about itself."""
    return {
        "Description": f"{description} (simulated data)" if simulated else description,
        "GeneratedBy": f"neuroabstract {VERSION}",
        "FormatVersion": str(FORMAT_VERSION),
    }


@contextmanager
def recorded(
    folder: Path, command: str, record: dict[str, Any], *, replaces: bool = True
) -> Iterator[Path]:
    """Stage a command's output, and finish it with `<command>.json`, which lists the files.

    If this run `replaces` an earlier one, files that the earlier record lists and this run does not
    make are removed, so that the folder never mixes two analyses. Nothing else in it is touched.
    """
    name = f"{command}.json"
    with staged(folder, command) as scratch:
        earlier = earlier_record(folder, command).get("files", [])
        yield scratch
        files = {path.name for path in scratch.iterdir()}
        old = {path.name for path in folder.iterdir() if path.name in earlier} - files
        listing = sorted(files if replaces else files | old)
        write_json(scratch / name, stamp(command) | record | {"files": listing})
    for stale in old if replaces else ():
        (folder / stale).unlink(missing_ok=True)


def check_version(path: Path, record: dict[str, Any]) -> None:
    """Refuse a record whose format this release does not know."""
    if record["format_version"] > FORMAT_OVER_TIME:
        raise InputError(f"{path} is from a later release. Upgrade neuroabstract.")


def readable_records(folder: Path) -> list[tuple[Path, dict[str, Any]]]:
    """The records in a folder and in the folders directly inside it."""
    records = [(p, earlier_record(p.parent, p.stem)) for p in _candidates(folder, "json")]
    return [(path, r) for path, r in records if r.get("format") == f"neuroabstract-{path.stem}"]


def find_records(folder: Path, names: Collection[str] = ()) -> list[tuple[Path, dict[str, Any]]]:
    """The same, but a result with one of the names, or any, is refused if its record is lost."""
    records = readable_records(folder)
    names = names or {*catalogue.MEASURES, *catalogue.RESULTS, "compare", "run-glm"}
    expected = {p.with_suffix(".json") for s in ("tsv", "json") for p in _candidates(folder, s)}
    for path in sorted(p for p in expected - dict(records).keys() if p.stem in names):
        beside = (path.with_name(path.stem + end) for end in ("_subjects.tsv", "_null.tsv", ".png"))
        if not path.exists() and any(file.exists() for file in beside):
            raise InputError(f"{path} is missing. Restore it, or run {path.stem} again.")
        if path.exists() and not earlier_record(path.parent, path.stem):
            raise InputError(f"{path} is cut or damaged. Restore it, or run {path.stem} again.")
    return records


def _candidates(folder: Path, suffix: str) -> list[Path]:
    paths = [*sorted(folder.glob(f"*.{suffix}")), *sorted(folder.glob(f"[!.]*/*.{suffix}"))]
    return [path for path in paths if not path.name.startswith("sub-")]


def earlier_record(folder: Path, command: str) -> dict[str, Any]:
    """The record that a command left in a folder, or an empty one."""
    with suppress(InputError):
        return read_json(folder / f"{command}.json")
    return {}
