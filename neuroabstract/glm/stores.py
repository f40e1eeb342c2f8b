"""A folder of stores, and bringing each up to date."""

import logging
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from neuroabstract.core.errors import InputError, listed
from neuroabstract.core.patterns import Subject
from neuroabstract.core.version import VERSION
from neuroabstract.glm.record import run_table
from neuroabstract.glm.settings import GlmSettings
from neuroabstract.glm.subject import SubjectModel
from neuroabstract.io import images
from neuroabstract.io.files import staged, write_json
from neuroabstract.io.readers.stores import SUFFIX, open_store, write_store
from neuroabstract.io.record import earlier_record, stamp
from neuroabstract.io.staleness import against_study, content, differing, digest, recorded_files
from neuroabstract.io.study import Participant, Study
from neuroabstract.io.tables import write_table

logger = logging.getLogger(__name__)


class Stores:
    """A study's stores in one folder. `fitted` has the subjects whose stores were written here."""

    def __init__(self, folder: Path, study: Study, model: GlmSettings, *, overwrite: bool) -> None:
        self.folder, self.study, self._model, self._overwrite = folder, study, model, overwrite
        self.about = {"simulated": study.layout.simulated, "settings": model.as_stored()}
        self.fitted: list[str] = []
        self._roots = {"raw": study.raw.root, "preprocessed": study.layout.root}
        self._lookups = {f"lookup {n}": lookup for n, lookup in enumerate(model.lookup, start=1)}
        for role, lookup in self._lookups.items():
            if isinstance(lookup, str | os.PathLike):
                self._roots[role] = Path(lookup).parent

    def path(self, participant: Participant) -> Path:
        """Where a subject's store is, or will be."""
        return self.folder / f"sub-{participant.label}_task-{self.study.task}{SUFFIX}"

    def reason_to_fit(self, participant: Participant) -> str | None:
        """Why the subject's store has to be made, or None if it is up to date."""
        if not self.path(participant).exists():
            return "new"
        if self._overwrite:
            return "overwriting was asked for"
        try:
            stored = open_store(self.path(participant)).provenance
        except InputError as error:
            if "Upgrade" in str(error):
                raise
            return "the store is damaged"
        completed = GlmSettings.completed
        for kind, current, earlier in (
            ("settings", completed(self._model.as_stored()), completed(stored["settings"])),
            ("inputs", self._fingerprints(participant)["inputs"], stored["inputs"]),
        ):
            if changed := [k for k in current | earlier if current.get(k) != earlier.get(k)]:
                return f"{kind} changed ({listed(changed, 3)})"
        # An image can change, and keep its size and its time.
        if files := differing(recorded_files(stored.get("sources", {}), self._roots)):
            return f"inputs changed ({listed((path.name for path in files), 3)})"
        made_by = stored["versions"]["neuroabstract"]
        return None if made_by == VERSION else f"the store is from release {made_by}"

    def bring_up_to_date(self, participant: Participant, n_jobs: int) -> None:
        """Fit the subject if need be."""
        if not self.reason_to_fit(participant):
            return
        path, provenance = self.path(participant), self.about | self._fingerprints(participant)
        model = SubjectModel(participant.runs, self._model)
        provenance |= {"runs": model.reports, "left_out": participant.left_out}
        with staged(self.folder, path.stem) as scratch:
            if not (reason := self.reason_to_fit(participant)):  # Another job did it meanwhile.
                return
            if reason != "new":
                logger.info("Fitting sub-%s again: %s.", participant.label, reason)
            write_store(
                scratch / path.name,
                subject=participant.label,
                factors=self._model.factors,
                observations=model.observations,
                betas=model.betas(n_jobs),
                provenance=stamp("run-glm") | provenance,
            )
        self.fitted.append(participant.label)

    def write_record(self) -> dict[str, Any]:
        """Rewrite `runs.tsv` and the record from all stores in the folder, other jobs' included."""
        asked, here = self.study.participants, self.folder
        folders = {role: _way_to(root, here) for role, root in self._roots.items()}
        with staged(here, "run-glm") as scratch:
            stored, previous = self._readable(), earlier_record(here, "run-glm")
            entries = {store.name: _entry(store) for store in stored.values()}
            entries |= previous.get("subjects", {})
            for one in asked:
                entry = _entry(stored[self.path(one)]) if self.path(one) in stored else {}
                entry |= {"left_out": one.left_out, "folders": folders}
                entries[one.label] = entry | ({"error": str(one.error)} if one.error else {})
            record = stamp("run-glm") | self.about | {"folders": folders}
            if not any(one.runs and not one.error for one in asked):
                record["settings"] = previous.get("settings", record["settings"])
            record["subjects"] = dict(sorted(entries.items()))
            write_json(scratch / "run-glm.json", record)
            table = run_table((store.name, store.provenance) for store in stored.values())
            write_table(table, scratch / "runs.tsv")
        return record

    def stale(self, reported: Iterable[Participant]) -> list[str]:
        """Warnings about the stores of those asked for, or else of all, less the `reported`."""
        stored = self._readable()
        paths = set(map(self.path, self.study.participants) if self.study.is_subset else stored)
        paths -= set(map(self.path, reported))
        return [*filter(None, against_study(s for path, s in stored.items() if path in paths))]

    def _readable(self) -> dict[Path, Subject]:
        """All stores in the folder that open. A damaged one is made again in its subject's turn."""
        found = {}
        for path in sorted(self.folder.glob(f"[!.]*{SUFFIX}")):
            with suppress(InputError):
                found[path] = open_store(path)
        return found

    def _fingerprints(self, participant: Participant) -> dict[str, dict[str, Any]]:
        """`inputs` decide whether to fit again, and `sources` show whether a store is stale."""
        files: dict[Path, str] = {}
        for run in participant.runs:
            files |= dict.fromkeys([run.events, *run.raw_sidecars], "raw")
            files |= dict.fromkeys(run.preprocessed, "preprocessed")
        inputs: dict[str, str] = {}
        for role, lookup in self._lookups.items():
            if role in self._roots:
                files[Path(lookup)] = role
            else:
                inputs[role] = digest(pd.DataFrame(lookup).to_csv().encode())
        sources: dict[str, dict[str, str]] = {role: {} for role in self._roots}
        for path, role in files.items():
            name = path.name if path.name not in inputs else f"{path.parent.name}/{path.name}"
            inputs[name] = inputs.get(name, "") + _fingerprint(path)
            with suppress(OSError):
                sources[role][path.relative_to(self._roots[role]).as_posix()] = content(path)
        return {"inputs": inputs, "sources": sources}


def _entry(store: Subject) -> dict[str, Any]:
    return {k: v for k, v in store.provenance.items() if k in ("settings", "left_out", "runs")}


def _way_to(target: Path, folder: Path) -> str:
    """A path from a folder of stores, which holds if both are moved together."""
    target, folder = target.resolve(), folder.resolve()
    return os.path.relpath(target, folder) if target.anchor == folder.anchor else str(target)


def _fingerprint(path: Path) -> str:
    """The content of a table or sidecar; the size and time of an image, which is slow to hash."""
    try:
        if images.is_image(path):
            return f"{path.stat().st_size} bytes at {int(path.stat().st_mtime * 1000)}"
        return digest(path.read_bytes())
    except OSError:
        return "absent"
