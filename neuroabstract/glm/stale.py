"""Stores that no longer stand for the study that they were fitted from.

A store knows its input files by their paths inside the study, and `run-glm.json` beside it says
where the study is. So a study can be moved, and stores that are copied away are taken as they are.
"""

import hashlib
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from neuroabstract.core.errors import listed
from neuroabstract.core.patterns import Subject
from neuroabstract.io import bids
from neuroabstract.io.readers.stores import GLM_FOLDER
from neuroabstract.io.record import earlier_record

_WHOLE = 1 << 20
_SAMPLE = 1 << 14

_FIT_AGAIN = "Run run-glm again"
_MOVE = "If they should not count, move their stores out of the folder"


def stale_stores(subjects: Iterable[Subject]) -> list[str]:
    """A warning for each kind of staleness among these subjects. Only stores can be stale."""
    record_in = cache(lambda folder: earlier_record(folder, "run-glm"))
    affected = defaultdict(list)
    for subject in subjects:
        if subject.provenance.get("format") == "neuroabstract-run-glm" and subject.origin:
            folder = Path(subject.origin).parent
            if finding := _finding(subject, folder, record_in(folder)):
                cause, detail, fix = finding
                affected[cause, fix].append(f"sub-{subject.name}{detail}")
    return [
        f"Stale stores, which analyses still use: {cause} ({listed(names, 3)}). {fix}."
        for (cause, fix), names in affected.items()
    ]


def content(path: Path) -> str:
    """A fingerprint that copying keeps. A file over 1 MiB is sampled in five places."""
    size = path.stat().st_size
    with path.open("rb") as file:
        digest = hashlib.sha256(file.read() if size <= _WHOLE else str(size).encode())
        for quarter in range(5) if size > _WHOLE else ():
            file.seek((size - _SAMPLE) * quarter // 4)
            digest.update(file.read(_SAMPLE))
    return digest.hexdigest()[:16]


def way_to(target: Path, folder: Path) -> str:
    """A path from a folder of stores, which holds if both are moved together."""
    target, folder = target.resolve(), folder.resolve()
    return os.path.relpath(target, folder) if target.anchor == folder.anchor else str(target)


def _finding(
    subject: Subject, folder: Path, record: Mapping[str, Any]
) -> tuple[str, str, str] | None:
    """The cause, what it is about, and the fix."""
    fitted, entry = subject.provenance, record.get("subjects", {}).get(subject.name, {})
    runs = {report["name"] for report in fitted["runs"]}
    if entry.get("settings") == fitted["settings"]:
        if "error" in entry:
            return "the last fit failed", "", "Mend what run-glm.json names, and run run-glm again"
        if runs <= set(left_out := entry.get("left_out", ())) or f"sub-{subject.name}" in left_out:
            return "run-glm last found no run to fit", "", _MOVE
    in_study = folder.resolve().parts[-len(GLM_FOLDER.parts) :] == GLM_FOLDER.parts
    places = entry.get("folders"), record.get("folders"), {"raw": "../../.."} if in_study else {}
    for place in filter(None, places):
        roots = {role: (folder / way).resolve() for role, way in place.items()}
        if any(path.is_dir() for path in roots["raw"].glob("sub-*")):
            return _against_study(subject, runs, roots)
    return None


def _against_study(
    subject: Subject, runs: set[str], roots: Mapping[str, Path]
) -> tuple[str, str, str] | None:
    """Preprocessed files that are gone are no change: they are often deleted to free a disk."""
    fitted, raw = subject.provenance, bids.Tree(roots["raw"])
    events = raw.events(subject.name, fitted["settings"]["task"])
    # A store without `sources` knows its inputs by name alone.
    by_name = {str(path): fitted["inputs"].get(path.name) for path in events}
    sources = fitted.get("sources", {"raw": {path: was for path, was in by_name.items() if was}})
    files = {
        roots[role] / name: was for role in roots for name, was in sources.get(role, {}).items()
    }
    gone = [path for path in files if path.match("*events.tsv") and not os.path.lexists(path)]
    if subject.name not in raw.subjects() and (gone or not files):
        return "the subject is no longer in the study", "", _MOVE
    changed = [path for path, was in files.items() if path.is_file() and content(path) != was]
    known = runs | set(fitted["left_out"])
    new = [p for p in events if p not in files and bids.run_name(bids.entities(p)) not in known]
    if paths := changed + gone + new:
        return "inputs changed since the fit", f": {paths[0].name}", _FIT_AGAIN
    return None
