"""Bringing each subject's store up to date, so that a long run can be stopped and resumed."""

import hashlib
import logging
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import pandas as pd

from neuroabstract.core.errors import InputError, listed
from neuroabstract.core.patterns import Subject
from neuroabstract.core.version import VERSION
from neuroabstract.glm.settings import GlmSettings
from neuroabstract.glm.stale import content, stale_stores
from neuroabstract.glm.subject import SubjectModel
from neuroabstract.io import images
from neuroabstract.io.files import staged
from neuroabstract.io.readers.stores import SUFFIX, open_store, write_store
from neuroabstract.io.record import stamp
from neuroabstract.io.study import Participant, Study

logger = logging.getLogger(__name__)


class Stores:
    """A study's stores in one folder.

    Attributes
    ----------
    settings
        As a store records them.
    roots
        The folders that the inputs are in, by their role.
    fitted
        The subjects whose stores were written here.
    """

    def __init__(self, folder: Path, study: Study, model: GlmSettings, *, overwrite: bool) -> None:
        self.folder, self.study, self._model, self._overwrite = folder, study, model, overwrite
        self.settings = model.as_stored()
        self.roots = {"raw": study.raw.root, "preprocessed": study.layout.root}
        self.fitted: list[str] = []
        self._lookup_files: dict[Path, str] = {}
        self._lookups_in_memory: dict[str, str] = {}
        for number, lookup in enumerate(model.lookup, start=1):
            role = f"lookup {number}"
            if isinstance(lookup, str | os.PathLike):
                self.roots[role], self._lookup_files[Path(lookup)] = Path(lookup).parent, role
            else:
                self._lookups_in_memory[role] = _digest(pd.DataFrame(lookup).to_csv().encode())

    def path(self, participant: Participant) -> Path:
        """Where a subject's store is, or will be."""
        return self.folder / f"sub-{participant.label}_task-{self.study.task}{SUFFIX}"

    def readable(self) -> dict[Path, Subject]:
        """All stores in the folder that open. A damaged one is made again in its subject's turn."""
        found = {}
        for path in sorted(self.folder.glob(f"[!.]*{SUFFIX}")):
            with suppress(InputError):
                found[path] = open_store(path)
        return found

    def stale(self, reported: Iterable[Participant]) -> list[str]:
        """Warnings about the stores of those asked for, or else of all, less the `reported`."""
        stored = self.readable()
        paths = set(map(self.path, self.study.participants) if self.study.is_subset else stored)
        paths -= set(map(self.path, reported))
        return stale_stores(store for path, store in stored.items() if path in paths)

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
            ("settings", completed(self.settings), completed(stored["settings"])),
            ("inputs", self._inputs(participant), stored["inputs"]),
        ):
            if changed := [k for k in current | earlier if current.get(k) != earlier.get(k)]:
                return f"{kind} changed ({listed(changed, 3)})"
        made_by = stored["versions"]["neuroabstract"]
        return None if made_by == VERSION else f"the store is from release {made_by}"

    def bring_up_to_date(self, participant: Participant, n_jobs: int) -> None:
        """Fit the subject if need be. A fault in their input becomes their `error`."""
        try:
            if participant.error is None and self.reason_to_fit(participant):
                self._fit(participant, n_jobs)
        except InputError as error:
            participant.error = error

    def _fit(self, participant: Participant, n_jobs: int) -> None:
        path, inputs = self.path(participant), self._inputs(participant)
        sources: dict[str, dict[str, str]] = {role: {} for role in self.roots}  # For stale_stores.
        for file, role in self._files(participant).items():
            with suppress(OSError):
                sources[role][file.relative_to(self.roots[role]).as_posix()] = content(file)
        model = SubjectModel(participant.runs, self._model)
        with staged(self.folder, path.stem) as scratch:
            reason = self.reason_to_fit(participant)  # Another job may have done it meanwhile.
            if reason is None:
                return
            if reason != "new":
                logger.info("Fitting sub-%s again: %s.", participant.label, reason)
            provenance = stamp("run-glm") | {
                "simulated": self.study.layout.simulated,
                "settings": self.settings,
                "inputs": inputs,
                "sources": sources,
                "runs": model.reports,
                "left_out": participant.left_out,
            }
            write_store(
                scratch / path.name,
                subject=participant.label,
                factors=self._model.factors,
                observations=model.observations,
                betas=model.betas(n_jobs),
                provenance=provenance,
            )
        self.fitted.append(participant.label)

    def _inputs(self, participant: Participant) -> dict[str, str]:
        """A fingerprint of each input, under a name that holds if the study is moved."""
        found: dict[str, str] = {}
        for path in self._files(participant):
            name = path.name if path.name not in found else f"{path.parent.name}/{path.name}"
            found[name] = found.get(name, "") + _fingerprint(path)
        return found | self._lookups_in_memory

    def _files(self, participant: Participant) -> dict[Path, str]:
        """Each input file, and which of `roots` it is in."""
        found: dict[Path, str] = {}
        for run in participant.runs:
            found |= dict.fromkeys([run.events, *run.raw_sidecars], "raw")
            found |= dict.fromkeys(run.preprocessed, "preprocessed")
        return found | self._lookup_files


def _fingerprint(path: Path) -> str:
    """The content of a table or sidecar; the size and time of an image, which is slow to hash."""
    try:
        if images.is_image(path):
            return f"{path.stat().st_size} bytes at {int(path.stat().st_mtime * 1000)}"
        return _digest(path.read_bytes())
    except OSError:
        return "absent"


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]
