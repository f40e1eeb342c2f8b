"""The JSON record that every output folder carries, and which results have replaced which."""

import logging
import os
import platform
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from neuroabstract.core import catalogue
from neuroabstract.core.declared import in_words
from neuroabstract.core.errors import InputError, listed, warn
from neuroabstract.core.version import VERSION
from neuroabstract.io.files import read_json, staged, write_json

logger = logging.getLogger(__name__)

Saved = Mapping[str, Any]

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
    The log says what was replaced, and a warning names each result that was made from that.
    """
    path = folder / f"{command}.json"
    with staged(folder, command) as scratch:
        earlier = earlier_record(folder, command)
        yield scratch
        files = {file.name for file in scratch.iterdir()}
        old = {file.name for file in folder.iterdir() if file.name in earlier.get("files", ())}
        record = stamp(command) | record | {"files": sorted(files if replaces else files | old)}
        if replaces:
            history = dict.fromkeys([*earlier.get("replaces", ()), identity(earlier)])
            record["replaces"] = [was for was in history if was not in ("", identity(record))]
        write_json(scratch / path.name, record)
    for stale in old - files if replaces else ():
        (folder / stale).unlink(missing_ok=True)
    if identity(earlier) in record.get("replaces", ()):
        _announce(path, earlier, record)


@contextmanager
def added_to(folder: Path, command: str) -> Iterator[Path]:
    """Stage further files of a command's finished output, and list them in its record."""
    with staged(folder, command) as scratch:
        yield scratch
        record = read_json(folder / f"{command}.json")
        record["files"] = sorted({*record["files"], *(file.name for file in scratch.iterdir())})
        write_json(scratch / f"{command}.json", record)


def identity(record: Saved) -> str:
    """What tells a saved result from another of its kind. Older records have only their time."""
    return record.get("fingerprint", record["created"]) if "created" in record else ""


def _announce(path: Path, earlier: Saved, record: Saved) -> None:
    before, now = (
        {key: saved.get(key) for key in ("inputs", "subjects")}
        | {"regions": saved.get("region_set", {}).get("name")}
        | saved.get("settings", {})
        for saved in (earlier, record)
    )
    words = {key: in_words(value) for key, value in before.items()}
    changes = [f"{k} {was[:60] or None}" for k, was in words.items() if was != in_words(now.get(k))]
    made_at, had = earlier["created"], f", which had {listed(changes, 4)}" if changes else ""
    logger.warning("Replaced the %s of %s in %s%s.", path.stem, made_at, path.parent, had)
    warn(line for made in _around(path) for line in outdated(*made, sources=[(path, record)]))


def outdated(path: Path, record: Saved, sources: Sequence[tuple[Path, Saved]] = ()) -> list[str]:
    """A line for each result that this one was made from, and that has since been replaced.

    Those are sought among the `sources`, or else around it.
    """
    made_from = record.get("made_from", {})
    return [
        f"{path.with_suffix('.tsv')} is out of date: the {source.stem} that it was made from has "
        f"been replaced. Run {path.stem} again."
        for source, saved in sources or (_around(path) if made_from else ())
        if set(made_from.get(source.stem, ())) & set(saved.get("replaces", ()))
    ]


def _around(path: Path) -> list[tuple[Path, Any]]:
    """The records of its folder, and of the folders inside and beside that."""
    folders = path.parent.absolute().parent, path.parent
    return list({p.resolve(): (p, r) for folder in folders for p, r in _readable(folder)}.values())


def check_version(path: Path, record: dict[str, Any]) -> None:
    """Refuse a record whose format this release does not know."""
    if record["format_version"] > FORMAT_OVER_TIME:
        raise InputError(f"{path} is from a later release. Upgrade neuroabstract.")


def find_records(folder: Path, names: Collection[str] = ()) -> list[tuple[Path, dict[str, Any]]]:
    """The records in a folder and in the folders directly inside it.

    A result with one of the names, or with any, is refused if its record is lost.
    """
    records = _readable(folder)
    names = names or {*catalogue.MEASURES, *catalogue.RESULTS, "compare", "run-glm"}
    expected = {p.with_suffix(".json") for s in ("tsv", "json") for p in _candidates(folder, s)}
    for path in sorted(p for p in expected - dict(records).keys() if p.stem in names):
        beside = (path.with_name(path.stem + end) for end in ("_subjects.tsv", "_null.tsv", ".png"))
        if not path.exists() and any(file.exists() for file in beside):
            raise InputError(f"{path} is missing. Restore it, or run {path.stem} again.")
        if path.exists() and not earlier_record(path.parent, path.stem):
            raise InputError(f"{path} is cut or damaged. Restore it, or run {path.stem} again.")
    return records


def _readable(folder: Path) -> list[tuple[Path, dict[str, Any]]]:
    records = [(p, earlier_record(p.parent, p.stem)) for p in _candidates(folder, "json")]
    return [(path, r) for path, r in records if r.get("format") == f"neuroabstract-{path.stem}"]


def _candidates(folder: Path, suffix: str) -> list[Path]:
    paths = [*sorted(folder.glob(f"*.{suffix}")), *sorted(folder.glob(f"[!.]*/*.{suffix}"))]
    return [path for path in paths if not path.name.startswith("sub-")]


def earlier_record(folder: Path, command: str) -> dict[str, Any]:
    """The record that a command left in a folder, or an empty one."""
    with suppress(InputError):
        return read_json(folder / f"{command}.json")
    return {}
