"""Whether the stores of `run-glm` still match the study that they were fitted from.

A store knows its input files by their paths inside the study, and `run-glm.json` beside it says
where the study is. So a study can be moved, and stores that are copied away are taken as they are.
"""

import hashlib
import os
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from neuroabstract.core.errors import listed
from neuroabstract.core.patterns import Subject
from neuroabstract.io import bids
from neuroabstract.io.record import earlier_record

GLM_FOLDER = Path("derivatives", "neuroabstract", "glm")
"""Where `run-glm` writes, inside the BIDS folder, unless told otherwise."""

_WHOLE, _SAMPLE = 1 << 20, 1 << 14
_EVEN, _UNEVEN = np.linspace(0, 1, 5), np.arange(1, 17) * (5**0.5 - 1) / 2 % 1
"""Where a large file is sampled. Even places can all lie in the background of a series."""


def against_study(stores: Iterable[Subject]) -> tuple[str, str]:
    """A line on the stores whose inputs have changed, and one on those that have none left."""
    record_in = cache(lambda folder: earlier_record(folder, "run-glm"))
    changed, orphans = [], []
    for store in stores:
        folder = Path(store.origin).parent
        paths, is_orphan = _compared(store, folder, record_in(folder))
        changed += [f"sub-{store.name}: {path.name}" for path in paths[:1]]
        orphans += [f"sub-{store.name}"] if is_orphan else []
    stale = (
        f"Inputs have changed since the fit ({listed(changed, 3)}), so those stores cannot be "
        "analysed. Run run-glm again, or restore the files."
    )
    orphaned = (
        f"The study no longer has the runs of {listed(orphans, 3)}. If they should not count, move "
        "their stores out of the folder."
    )
    return stale if changed else "", orphaned if orphans else ""


def _compared(store: Subject, folder: Path, record: Any) -> tuple[list[Path], bool]:
    """The files that were changed, removed or added, and whether the store has lost its runs.

    Preprocessed files that are gone are no change: they are often deleted to free a disk.
    """
    fitted, entry = store.provenance, record.get("subjects", {}).get(store.name, {})
    if fitted.get("format") != "neuroabstract-run-glm":
        return [], False
    in_study = folder.resolve().parts[-len(GLM_FOLDER.parts) :] == GLM_FOLDER.parts
    places = entry.get("folders"), record.get("folders"), {"raw": "../../.."} if in_study else {}
    for place in filter(None, places):
        roots = {role: (folder / way).resolve() for role, way in place.items()}
        if roots["raw"].is_dir() and (raw := bids.Tree(roots["raw"])).subjects():
            break
    else:
        return [], False
    events = raw.events(store.name, fitted["settings"]["task"])
    # A store without `sources` knows its inputs by name alone.
    by_name = {str(path): fitted["inputs"].get(path.name) for path in events}
    sources = fitted.get("sources", {"raw": {path: was for path, was in by_name.items() if was}})
    changed = differing(files := recorded_files(sources, roots))
    runs, left_out = {report["name"] for report in fitted["runs"]}, {*entry.get("left_out", ())}
    known = runs | left_out | set(fitted["left_out"])
    new = [p for p in events if p not in files and bids.run_name(bids.entities(p)) not in known]
    used = [path for path in files if path.match("*events.tsv")]
    gone = [path for path in used if not os.path.lexists(path)]
    if gone == used:
        return changed + new, True
    is_same_model = entry.get("settings") == fitted["settings"]
    return changed + gone + new, is_same_model and runs <= left_out


def content(path: Path) -> str:
    """A fingerprint that copying keeps. A file over 1 MiB is sampled."""
    if (size := path.stat().st_size) <= _WHOLE:
        return digest(path.read_bytes())

    def sampled(shares: Iterable[float]) -> str:
        parts = [np.fromfile(path, "u1", _SAMPLE, offset=int((size - _SAMPLE) * s)) for s in shares]
        return digest(str(size).encode() + np.concatenate(parts).tobytes())

    return sampled(_EVEN) + sampled(_UNEVEN)


def recorded_files(
    sources: Mapping[str, Mapping[str, str]], roots: Mapping[str, Path]
) -> dict[Path, str]:
    """Where a store's `sources` are now, with the `content` that each had."""
    return {
        roots[role] / name: was for role in roots for name, was in sources.get(role, {}).items()
    }


def differing(files: Mapping[Path, str]) -> list[Path]:
    """Those that are there, with another `content`. Earlier releases kept only its first half."""
    return [p for p, was in files.items() if p.is_file() and not content(p).startswith(was)]


def digest(data: bytes) -> str:
    """A short hash."""
    return hashlib.sha256(data).hexdigest()[:16]
