"""A long analysis saves how far it is, so that the same command goes on after a kill.

The file holds the scores so far and the sums of the nulls. Its name holds a checksum of the options
and the conditions. A resumed run reads every subject again and checks that their values and regions
are the same, so it gives the very result of a run that was not killed.
"""

import json
import logging
import time
import zlib
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np

from neuroabstract.analysis.options import Options
from neuroabstract.analysis.sample import Sample
from neuroabstract.analysis.shelf import Shelf
from neuroabstract.analysis.sources import Loaded, RestartError
from neuroabstract.core.arrays import Floats
from neuroabstract.core.version import VERSION
from neuroabstract.geometry.block import Block
from neuroabstract.geometry.subject import Held
from neuroabstract.inference.engine import Headway, Job, Scores, carry_out, side_by_side
from neuroabstract.inference.null import Null
from neuroabstract.io.files import OutputError, staged

logger = logging.getLogger(__name__)

FORMAT_VERSION = 2

SECONDS = 15.0
"""The least time between two saves."""

WORK_PER_SAVE = 30
"""If saving is slow, it is put off until the work has taken this many times as long."""


def forget(folder: Path, measure: str) -> None:
    """Remove what unfinished runs of a measure have saved."""
    for path in folder.glob(f".{measure}.unfinished-*.npz"):
        path.unlink(missing_ok=True)


class Checkpoint:
    """Carries out the jobs of one analysis in a fixed order, and with a folder saves them."""

    def __init__(self, measure: str, sample: Sample, options: Options, folder: Path | None) -> None:
        self._measure, self._folder, self._n_jobs = measure, folder, options.n_jobs
        self._marks: list[int] = []
        self.finished = Shelf()
        self._due = time.monotonic() + SECONDS
        self._saved: Any = None
        if folder:
            names = [subject.name for subject in sample.subjects]
            words = [FORMAT_VERSION, VERSION, options.settings(), sample.design.factors, names]
            designs = (part for design in sample.designs for part in (design.codes, design.runs))
            tables = (subject.conditions.to_csv() for subject in sample.subjects)
            mark = _mark([json.dumps(words, default=str), *tables, *designs])
            self._path = folder / f".{measure}.unfinished-{mark:08x}.npz"
            self._saved = np.load(self._path) if _is_whole(self._path) else None

    def checked(self, subjects: Iterable[Loaded]) -> Iterator[Loaded]:
        """Pass the subjects on, and raise `RestartError` at one who is not as they were saved."""
        for subject in subjects:
            if self._folder:
                self._check(subject.held)
            yield subject

    def carry_out(self, job: Job, nulls: Sequence[Null]) -> int:
        """As the engine does, but not what an earlier run has done. Returns its number."""
        number, headway = len(self.finished), Headway()
        if self._saved and number < self._saved["n_finished"]:
            self.finished.add(self._read(str(number)))
            return number
        if self._saved:
            logger.info("Going on from where an unfinished run stopped.")
            with self._saved as saved:
                headway.n_done, headway.parts = int(saved["n_done"]), [self._read("current")]
                for name, array in _of_nulls(nulls):
                    array[...] = saved[name]
            self._saved, self._due = None, time.monotonic() + SECONDS
        headway.after_step = partial(self._save_if_due, headway, nulls)
        scores = carry_out(job, nulls, self._n_jobs, headway)
        headway.parts.clear()
        self.finished.add(scores)
        return number

    def _check(self, held: Held) -> None:
        if isinstance(held, Block):
            data = held.data.T if held.data.flags.f_contiguous else held.data
            values = [str((data.dtype, held.data.strides)), data, np.concatenate(held.members)]
        else:
            values = [held.matrices["plain"].sum(axis=1), held.n_features]
        self._marks.append(_mark([*values, held.coverage.sizes, held.coverage.n_expected]))
        if self._saved and self._saved["marks"][: len(self._marks)].tolist() != self._marks:
            logger.info("The input has changed since an unfinished run, so this one starts afresh.")
            self._saved.close()
            self._path.unlink(missing_ok=True)
            raise RestartError

    def _read(self, name: str) -> Scores:
        columns, details = (
            {k.removeprefix(start): self._saved[k] for k in self._saved if k.startswith(start)}
            for start in (f"{name}/columns/", f"{name}/details/")
        )
        return Scores(self._saved[f"{name}/values"], columns, details)

    def _save_if_due(self, headway: Headway, nulls: Sequence[Null]) -> None:
        if not self._folder or time.monotonic() < self._due:
            return
        path, start = self._path, time.monotonic()
        try:
            with (
                staged(self._folder, self._measure) as scratch,
                ZipFile(scratch / path.name, "w") as archive,
            ):
                for name, array in chain(self._so_far(headway), _of_nulls(nulls)):
                    with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                        np.save(file, array)
        except OutputError:
            logger.info("Progress cannot be saved in %s, so a kill would lose it.", self._folder)
            self._folder = None
        now = time.monotonic()
        self._due = now + max(SECONDS, WORK_PER_SAVE * (now - start))

    def _so_far(self, headway: Headway) -> Iterator[tuple[str, Any]]:
        yield "format_version", FORMAT_VERSION
        yield "marks", self._marks
        yield "n_finished", len(self.finished)
        yield "n_done", headway.n_done
        current = "current", side_by_side(headway.parts)
        for name, scores in chain(enumerate(self.finished), [current]):
            yield f"{name}/values", scores.values
            yield from ((f"{name}/columns/{key}", array) for key, array in scores.columns.items())
            yield from ((f"{name}/details/{key}", array) for key, array in scores.details.items())


def _is_whole(path: Path) -> bool:
    """A damaged file is as good as none, and will be replaced."""
    try:
        with ZipFile(path) as archive:
            return archive.testzip() is None
    except (OSError, BadZipFile):
        return False


def _of_nulls(nulls: Sequence[Null]) -> Iterator[tuple[str, Floats]]:
    """All that the nulls hold, as views under names."""
    for number, null in enumerate(nulls):
        on_disk = [] if null.in_memory else null.sums()
        for name, array in chain(vars(null).items(), enumerate(on_disk)):
            if isinstance(array, np.ndarray):
                yield f"nulls/{number}/{name}", array


def _mark(parts: Iterable[Any]) -> int:
    mark = 0
    for part in parts:
        mark = zlib.crc32(np.ascontiguousarray(-1 if part is None else part).data, mark)
    return mark
