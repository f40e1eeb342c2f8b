"""Where an analysis gets its subjects from, one at a time: their patterns, or their geometry."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TypeVar

import numpy as np

from neuroabstract.analysis import observations
from neuroabstract.analysis.options import GeometryOptions
from neuroabstract.analysis.sample import Sample
from neuroabstract.core.arrays import Bools, Ints
from neuroabstract.core.declared import declarations, in_words
from neuroabstract.core.errors import InputError, errors_in, listed, named
from neuroabstract.core.patterns import Patterns, Subject
from neuroabstract.core.progress import track
from neuroabstract.core.regions import Places
from neuroabstract.geometry.block import Block
from neuroabstract.geometry.subject import Held, SubjectGeometry
from neuroabstract.glm.stores import stale_stores
from neuroabstract.io.subjects import as_subjects
from neuroabstract.regions.joining import Joining, SessionRegions
from neuroabstract.results.geometry import Geometry, as_geometry

T = TypeVar("T")

_OPEN = ("patterns", "factors", "min_coverage", "n_jobs")
"""The options of reading that a geometry leaves open."""


class Source(ABC):
    """Iterating reads the subjects of `sample` in turn.

    Attributes
    ----------
    settings
        The options that were fixed when the input was made.
    baselines
        For each subject who has been read, their `baseline_ratio`.
    notice
        Called with each subject as they are read.
    """

    _places: Places

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        self.settings: dict[str, object] = {}
        self.baselines: dict[str, float] = {}
        self.notice: Callable[[Held], None] = lambda held: None

    def __iter__(self) -> Iterator[Held]:
        for held in self.read():
            self.notice(held)
            yield held

    @abstractmethod
    def read(self) -> Iterator[Held]:
        """The used observations of each subject, or their geometry."""

    @property
    def places(self) -> Places:
        """The regions and times, which are known once a subject has been read."""
        return self._places

    def sessions(self, used: Bools) -> Iterator[tuple[int, Held, Places]]:
        """Read some subjects as the sessions of a population, each with its number and regions."""
        return ((n, held, self.places) for n, held in enumerate(self.read()) if used[n])


class Alone(Source):
    """One subject who has been read already."""

    def __init__(self, sample: Sample, held: Held, places: Places) -> None:
        super().__init__(sample)
        self._held, self._places = held, places

    def read(self) -> Iterator[Held]:
        yield self._held


class _MissingObservationsError(Exception):
    """Raised while reading, so that the work can start again without them."""


class PatternSource(Source):
    """With `aligned`, all subjects get the first one's columns."""

    def __init__(
        self,
        subjects: Sequence[Subject],
        options: GeometryOptions,
        *,
        aligned: bool = False,
        missing: Mapping[str, Ints] | None = None,
    ) -> None:
        super().__init__(Sample(subjects, options.factors, options.select, missing))
        self._options, self._aligned, self._knows_missing = options, aligned, missing is not None
        self.sample.warnings[:0] = stale_stores(self.sample.subjects)
        if options.centre_runs and self.sample.design.runs is None:
            raise InputError(
                f"{named('centre_runs')} needs a `run` column. Add one, or leave it out."
            )

    def read(self) -> Iterator[Block]:
        for subject, patterns in self._patterns():
            data, regions = self._joining.join(subject, patterns)
            yield Block.of(data, regions.members, regions.sizes, self._options.min_coverage)

    @property
    def places(self) -> Places:
        return self._joining.places

    def sessions(self, used: Bools) -> Iterator[tuple[int, Held, Places]]:
        finder = SessionRegions(self._options, self.sample.subjects, used)
        for number, (session, patterns) in enumerate(self._patterns()):
            if used[number]:
                regions, places = finder.find(session, patterns)
                yield number, Block.of(patterns.data, regions.members, None), places

    def missing(self) -> dict[str, Ints]:
        """Read everyone, and find the rows that hold no measurement."""
        return {
            subject.name: np.sort(rows[observations.missing_rows(subject.load().data[rows])])
            for subject, rows in zip(self.sample.subjects, self.sample.rows, strict=True)
        }

    @cached_property
    def _joining(self) -> Joining:
        return Joining(self._options, self.sample.subjects, aligned=self._aligned)

    def _patterns(self) -> Iterator[tuple[Subject, Patterns]]:
        each = zip(self.sample.subjects, self.sample.rows, self.sample.designs, strict=True)
        for subject, rows, design in track(each, len(self.sample.subjects), "Subjects"):
            patterns = subject.load()
            is_whole = np.array_equal(rows, np.arange(len(patterns.data)))
            data = patterns.data if is_whole else patterns.data[rows]
            if not self._knows_missing and observations.missing_rows(data).any():
                raise _MissingObservationsError
            if patterns.times is not None:
                with errors_in(subject.origin or f"Subject {subject.name}"):
                    observations.check_whole_trials(data)
            if design.runs is not None and self._options.centre_runs:
                data = observations.centred_by_run(data, design.runs)
            elif design.runs is not None:
                self.baselines[subject.name] = observations.baseline_ratio(data, design.runs)
            if data is not patterns.data:
                patterns = replace(patterns, data=data, conditions=patterns.conditions.iloc[rows])
            yield subject, patterns


class GeometrySource(Source):
    """The options of reading are those that the geometry was read with."""

    def __init__(self, geometry: Geometry, options: GeometryOptions) -> None:
        self.entries, self._places, self._coverage = (
            geometry._entries,
            geometry._places,
            options.min_coverage,
        )
        super().__init__(Sample([entry.subject for entry in self.entries], geometry.factors, {}))
        self.settings = {k: v for k, v in self.entries[0].settings.items() if k not in _OPEN}
        self.baselines = {entry.subject.name: entry.baseline for entry in self.entries}
        if options.factors and set(options.factors) != set(geometry.factors):
            raise InputError(
                f"The geometry is of the factors {listed(geometry.factors)}. Leave out "
                f"{named('factors')}, or read the geometry again with those."
            )
        kept = self.settings | {"regions": self._places.about["name"]}
        for name, declared in declarations(GeometryOptions).items():
            given = getattr(options, name)
            is_set = name not in _OPEN and not _alike(given, declared.default)
            if is_set and not _alike(options.settings().get(name, given), kept.get(name)):
                raise InputError(
                    f"{named(name)} was settled when the geometry was read. Leave it out, or give "
                    "it when you read the geometry from the patterns."
                )

    def read(self) -> Iterator[SubjectGeometry]:
        each = zip(self.entries, self.sample.rows, strict=True)
        for entry, rows in track(each, len(self.entries), "Subjects"):
            geometry = entry.geometry
            of_row = {name: places[rows] for name, places in geometry.of_row.items()}
            coverage = replace(geometry.coverage, least_share=self._coverage)
            yield replace(geometry, of_row=of_row, coverage=coverage)


def with_source(
    options: GeometryOptions, work: Callable[[Source], T], *, aligned: bool = False
) -> T:
    """Open the input, and do some work on it."""
    if geometry := as_geometry(options.patterns, with_conditions=options.conditions is not None):
        return work(GeometrySource(geometry, options))
    subjects = as_subjects(options)
    source = PatternSource(subjects, options, aligned=aligned)
    try:
        return work(source)
    except _MissingObservationsError:  # Rare, so the data are not read beforehand to look for them.
        return work(PatternSource(subjects, options, aligned=aligned, missing=source.missing()))


def _alike(first: object, second: object) -> bool:
    """Whether two settings read the same, as a list of one name and that name do."""
    return in_words(first) == in_words(second)
