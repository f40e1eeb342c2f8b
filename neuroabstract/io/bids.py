"""BIDS names, folders and inheritance.

PyBIDS indexes a whole study before it answers, which each per-subject job would repeat. These few
rules read only the folders of the subjects asked for.
"""

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from neuroabstract.core.design import in_natural_order
from neuroabstract.core.errors import InputError, listed, named
from neuroabstract.io.files import read_json

Entities = dict[str, str]
Sidecar = dict[str, Any]

_PROCESSING = ("space", "cohort", "den", "res", "desc", "hemi", "echo")
"""Entities that tell versions of one run apart, and not one run from another."""


def entities(path: Path) -> Entities:
    """The key-value pairs of a file name. `run-01` and `run-1` give the same."""
    found = dict(re.findall(r"(?:^|_)([a-zA-Z]+)-([^_.]+)", path.name))
    numbered = [key for key in ("run", "echo") if found.get(key, "").isdecimal()]
    return found | {key: str(int(found[key])) for key in numbered}


def run_entities(path: Path) -> Entities:
    """The entities that say which acquisition a file belongs to."""
    return {key: value for key, value in entities(path).items() if key not in _PROCESSING}


def run_name(run: Entities) -> str:
    """The entities as they stand in a file name."""
    return "_".join(f"{key}-{value}" for key, value in run.items())


class Tree:
    """A BIDS folder. Each of its folders is listed once."""

    def __init__(self, root: Path) -> None:
        if not root.is_dir():
            raise InputError(f"{root} is not a folder. Check the path.")
        self.root = root
        self._listing = cache(lambda folder: sorted(folder.glob("[!.]*")))

    def subjects(self) -> list[str]:
        """The labels of the subjects who have a folder."""
        folders = [path for path in self._listing(self.root) if path.name.startswith("sub-")]
        return [path.name.removeprefix("sub-") for path in folders if path.is_dir()]

    def functional(self, subject: str, pattern: str, task: str | None = None) -> list[Path]:
        """A subject's functional files that match, from all sessions, and of one task if given."""
        top = self.root / f"sub-{subject}"
        sessions = [path for path in self._listing(top) if path.name.startswith("ses-")]
        files = (path for folder in (top, *sessions) for path in self._listing(folder / "func"))
        return [p for p in files if p.match(pattern) and task in (None, entities(p).get("task"))]

    def events(self, subject: str, task: str) -> list[Path]:
        """A subject's own events files of a task."""
        return self.functional(subject, "*_events.tsv", task)

    def event_tasks(self, subjects: Iterable[str]) -> set[str]:
        """The tasks that have events. A rest run's file of only a header does not count."""
        files = [path for path in self._listing(self.root) if path.match("*_events.tsv")]
        files += [path for subject in subjects for path in self.functional(subject, "*_events.tsv")]
        tasks: set[str] = set()
        for path in files:
            task = entities(path).get("task", "")
            if task not in tasks and has_rows(path):
                tasks.add(task)
        return tasks

    def inherited(self, run: Entities, ending: str, kind: str = "func") -> list[Path]:
        """The files that apply to a run by BIDS inheritance, the most specific last."""
        folders = [self.root, self.root / f"sub-{run['sub']}"]
        if "ses" in run:
            folders.append(folders[-1] / f"ses-{run['ses']}")
        found: list[Path] = []
        for folder in (*folders, folders[-1] / kind):
            files = [path for path in self._listing(folder) if f"_{path.name}".endswith(ending)]
            files = [path for path in files if entities(path).items() <= run.items()]
            found += sorted(files, key=lambda path: len(entities(path)))
        return found


def metadata(sidecars: Iterable[Path]) -> Sidecar:
    """Merge sidecars, later ones winning."""
    return {key: value for path in sidecars for key, value in read_json(path).items()}


def has_rows(path: Path) -> bool:
    """Whether a table holds more than a header. One that is not fetched is taken to."""
    return not path.exists() or len(path.read_bytes().strip().splitlines()) > 1


def choose_subjects(found: Iterable[str], labels: Iterable[str], where: object) -> list[str]:
    """The subjects asked for, with or without `sub-`, or else all that there are."""
    known = sorted(set(found), key=in_natural_order)
    subjects = list(dict.fromkeys(label.removeprefix("sub-") for label in labels)) or known
    if absent := [f"sub-{subject}" for subject in subjects if subject not in known]:
        raise InputError(f"There is no {listed(absent)} in {where}. It has {listed(known)}.")
    return subjects


def choose_task(found: Iterable[str], task: str | None, where: object) -> str:
    """The task asked for, in any letter case, or else the only one there is."""
    tasks = sorted(set(found))
    matches = [name for name in tasks if task is None or name.casefold() == task.casefold()]
    if len(matches) != 1:
        cause = "Say which task" if task is None else f"There is no task '{task}'"
        raise InputError(f"{cause}: {where} has {listed(tasks)}. Choose one with {named('task')}.")
    return matches[0]
