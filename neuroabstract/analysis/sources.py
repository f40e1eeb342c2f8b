"""Where an analysis gets its subjects from, one at a time: their patterns, or their geometry."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np

from neuroabstract.analysis import gaps, observations
from neuroabstract.analysis.observations import missing_rows
from neuroabstract.analysis.options import GeometryOptions
from neuroabstract.analysis.sample import Sample
from neuroabstract.core.arrays import Bools, Floats, Ints, number_rows
from neuroabstract.core.brain import BrainAxis
from neuroabstract.core.declared import declarations, in_words
from neuroabstract.core.design import Design
from neuroabstract.core.errors import InputError, errors_in, listed, named
from neuroabstract.core.patterns import GAPS, Patterns, Subject
from neuroabstract.core.progress import track
from neuroabstract.core.regions import Places
from neuroabstract.geometry.block import Block
from neuroabstract.geometry.subject import Held, from_signed
from neuroabstract.io.distances import CROSS_VALIDATED, FROM_DISTANCES
from neuroabstract.io.files import without_folders
from neuroabstract.io.subjects import as_subjects
from neuroabstract.regions.joining import Joining, SessionRegions
from neuroabstract.results.geometry import Geometry, as_geometry

T = TypeVar("T")

_OPEN = ("patterns", "factors", "min_coverage", "n_jobs", "time_unit")
"""The options of reading that a geometry leaves open."""


class Loaded(NamedTuple):
    """One subject in memory: their number, their observations or geometry, and their regions."""

    number: int
    held: Held
    places: Places


class Source(ABC):
    """The subjects of `sample`, who are loaded one at a time.

    Attributes
    ----------
    places
        The regions and times of the result, which are known once a subject has been loaded.
    settings
        The options that were fixed when the input was made.
    averages
        Whether the measure takes the means of cells, and not single observations.
    """

    places: Places
    averages = True

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        self.settings: dict[str, object] = {}

    @abstractmethod
    def __iter__(self) -> Iterator[Loaded]:
        """Each subject in turn, with only the observations that are used."""

    def sessions(self, used: Bools) -> Iterator[Loaded]:
        """Some subjects as the sessions of a population, whose regions may differ."""
        return (session for session in self if used[session.number])


class Pooled(Source):
    """One subject who stands for the `members` of a `given` source.

    Attributes
    ----------
    n_members : (n_sites,)
        Once it has been read: how many of them have usable features in each site.
    """

    given: Source
    members: list[Subject]
    n_members: Ints


class RestartError(Exception):
    """The input is not as the work took it to be. That is put right, and the work must restart."""


class PatternSource(Source):
    """With `aligned`, all subjects get the first one's columns."""

    _joining: Joining | None

    def __init__(
        self, subjects: Sequence[Subject], options: GeometryOptions, *, aligned: bool = False
    ) -> None:
        self._subjects, self._options, self._aligned = subjects, options, aligned
        self._start(missing=None)
        if options.centre_runs and self.sample.design.runs is None:
            raise InputError(f"{named('centre_runs')} needs a `run` column. Add one.")

    def __iter__(self) -> Iterator[Loaded]:
        if self._joining is None:
            self._joining = Joining(self._options, self.sample.subjects, aligned=self._aligned)
        for number, subject, patterns in self._patterns():
            data, regions = self._joining.join(subject, patterns)
            block = Block.of(data, regions.members, regions.sizes, self._options.min_coverage)
            self.places = self._joining.places
            if subject.provenance.get(FROM_DISTANCES) == CROSS_VALIDATED:
                design, n_jobs = self.sample.designs[number], self._options.n_jobs
                yield Loaded(number, from_signed(block, design, n_jobs), self.places)
            else:
                yield Loaded(number, block, self.places)

    def sessions(self, used: Bools) -> Iterator[Loaded]:
        finder = SessionRegions(self._options, self.sample.subjects, used)
        for number, session, patterns in self._patterns():
            if used[number]:
                regions, places = finder.find(session, patterns)
                yield Loaded(number, Block.of(patterns.data, regions.members, None), places)

    def _start(self, missing: Mapping[str, Ints] | None) -> None:
        """`missing` has each subject's rows that hold no measurement, once those are known."""
        options, self._knows_missing = self._options, missing is not None
        super().__init__(Sample(self._subjects, options.factors, options.select, options, missing))
        self._joining = None

    def _missing_of(self, number: int) -> tuple[str, Ints]:
        subject, rows = self.sample.subjects[number], self.sample.rows[number]
        patterns, design = subject.load(), self.sample.designs[number]
        return subject.name, np.sort(rows[_missing(patterns, patterns.data[rows], design)])

    def _patterns(self) -> Iterator[tuple[int, Subject, Patterns]]:
        sample = self.sample
        for number, subject in track(enumerate(sample.subjects), len(sample.subjects), "Subjects"):
            rows, design = sample.rows[number], sample.designs[number]
            patterns = subject.load()
            is_whole = np.array_equal(rows, np.arange(len(patterns.data)))
            data = patterns.data if is_whole else patterns.data[rows]
            if not self._knows_missing and _missing(patterns, data, design).any():
                # That is rare, so only now is everyone read to find such rows.
                self._start(dict(map(self._missing_of, range(len(sample.subjects)))))
                raise RestartError
            if GAPS in subject.provenance:
                centred = self._options.centre_runs
                data = gaps.closed(data, design, averages=self.averages, centre_runs=centred)
            elif patterns.times is not None:
                with errors_in(subject.origin or f"Subject {subject.name}"):
                    observations.check_whole_trials(data)
            if design.runs is not None and self._options.centre_runs:
                data = observations.centred_by_run(data, design.runs)
            if data is not patterns.data:
                patterns = replace(patterns, data=data, conditions=patterns.conditions.iloc[rows])
            yield number, subject, patterns


def _missing(patterns: Patterns, used: Floats, design: Design) -> Bools:
    are_images = isinstance(patterns.features, BrainAxis)
    return missing_rows(used, number_rows(design.codes)[1], are_images=are_images)


class GeometrySource(Source):
    """The options of reading are those that the geometry was read with."""

    def __init__(self, geometry: Geometry, options: GeometryOptions) -> None:
        self.entries, self.places = geometry._entries, geometry._places
        self._coverage = options.min_coverage
        super().__init__(Sample([entry.subject for entry in self.entries], geometry.factors, {}))
        self.settings = {k: v for k, v in self.entries[0].settings.items() if k not in _OPEN}
        if options.factors and set(options.factors) != set(geometry.factors):
            raise InputError(
                f"The geometry is of the factors {listed(geometry.factors)}. Leave out "
                f"{named('factors')}, or read the geometry again with those."
            )
        kept = self.settings | {"regions": self.places.about["name"]}
        for name, declared in declarations(GeometryOptions).items():
            given = getattr(options, name)  # In words, a list of one name is that name.
            if name in _OPEN or in_words(given) == in_words(declared.default):
                continue
            setting = options.settings().get(name, given)
            if in_words(without_folders(setting, [setting])) != in_words(kept.get(name)):
                raise InputError(
                    f"{named(name)} was settled when the geometry was read. Leave it out, or give "
                    "it when you read the geometry from the patterns."
                )

    def __iter__(self) -> Iterator[Loaded]:
        for number, entry in track(enumerate(self.entries), len(self.entries), "Subjects"):
            geometry, rows = entry.geometry, self.sample.rows[number]
            of_row = {name: places[rows] for name, places in geometry.of_row.items()}
            coverage = replace(geometry.coverage, least_share=self._coverage)
            yield Loaded(number, replace(geometry, of_row=of_row, coverage=coverage), self.places)


def with_source(
    options: GeometryOptions, work: Callable[[Source], T], *, aligned: bool = False
) -> T:
    """Open the input, as a geometry or else as patterns, and return what `work` makes of it."""
    source: Source
    if geometry := as_geometry(options.patterns, with_conditions=options.conditions is not None):
        source = GeometrySource(geometry, options)
    else:
        source = PatternSource(as_subjects(options), options, aligned=aligned)
    while True:
        with suppress(RestartError):
            return work(source)
