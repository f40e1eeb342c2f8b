"""The geometries of a group of subjects, in memory or in their files."""

import logging
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property, reduce
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from neuroabstract.core.arrays import Floats, Ints, number_rows
from neuroabstract.core.declared import in_words
from neuroabstract.core.design import Design, in_natural_order
from neuroabstract.core.errors import InputError, counted, listed
from neuroabstract.core.options import PathLike
from neuroabstract.core.regions import Footprint
from neuroabstract.core.times import described
from neuroabstract.geometry.grams import centred
from neuroabstract.io import geometry_file
from neuroabstract.io.files import staged
from neuroabstract.io.geometry_file import Entry, read_entry
from neuroabstract.io.names import bare_subject
from neuroabstract.io.readers import stores

logger = logging.getLogger(__name__)

_ALIKE = (
    *("select", "window", "sliding", "items", "numeric"),
    *("centre_runs", "remove_mean", "normalize"),
)
"""The options of reading that subjects must share."""


class Geometry:
    """Each subject's inner products between cells, in every region. `read_geometry` makes one.

    It is an input of every measure that needs no single observations.

    Attributes
    ----------
    subjects, factors
        Their names.
    regions, cells
        Tables with a row for each region (at each time), and for each cell that anyone has.
    plain, crossed : (n_subjects, n_regions, n_cells, n_cells)
        The products between the centred cell means, summed over features: as they are, and across
        independent partitions, which noise does not bias. They are NaN for a cell that a subject
        lacks or, if crossed, does not repeat.
    n_features : (n_subjects, n_regions)
        The usable features.
    """

    def __init__(self, entries: Iterable[Entry]) -> None:
        entries = sorted(entries, key=lambda entry: in_natural_order(entry.name))
        _check_distinct(entries)
        _check_alike(entries)
        self._entries = [_spelled_like(entries[0], entry) for entry in entries]
        self.subjects, self.factors = [entry.name for entry in entries], tuple(entries[0].levels)
        # Maps are drawn on the columns of the subject who has the most.
        each = [entry.places for entry in entries]
        widest = max(each[::-1], key=lambda p: len(p.footprint.brain) if p.footprint else 0)
        lines = dict.fromkeys(line for places in each for line in places.warnings)
        drawn = dict.fromkeys(filter(None, (places.footprint for places in [widest, *each])))
        footprint = reduce(Footprint.merged, drawn) if drawn else None
        self._places = replace(widest, footprint=footprint, warnings=tuple(lines))

    def __repr__(self) -> str:
        places, first = self._places, self._entries[0]
        size = f"{counted(len(places.regions), 'region')} ({places.about['name']})"
        size += "" if places.times is None else f" × {counted(len(places.times), 'time')}"
        design = " × ".join(f"{factor} ({len(levels)})" for factor, levels in first.levels.items())
        simulated = any(entry.provenance.get("simulated") for entry in self._entries)
        return (
            f"{'Simulated data. ' * simulated}Geometry of "
            f"{counted(len(self.subjects), 'subject')}, {size}, "
            f"{counted(len(self.cells), 'cell')}: {design}"
        )

    @property
    def regions(self) -> pd.DataFrame:
        return self._places.outer.keys.copy()

    @property
    def cells(self) -> pd.DataFrame:
        return replace(self._design, codes=number_rows(self._design.codes)[0], runs=None).to_table()

    @property
    def plain(self) -> Floats:
        return self._stacked(crossed=False)

    @property
    def crossed(self) -> Floats:
        return self._stacked(crossed=True)

    @property
    def n_features(self) -> Ints:
        return np.array([entry.geometry.n_features for entry in self._entries])

    def save(self, out: PathLike) -> list[Path]:
        """Write a file for each subject into a folder, beside those of any other subjects.

        Returns
        -------
        list of Path
            The files. An earlier file of the same subject is replaced, and the log says so.
        """
        return [save_entry(entry, Path(out)) for entry in self._entries]

    @cached_property
    def _design(self) -> Design:
        tables = [entry.subject.conditions for entry in self._entries]
        return Design.from_table(pd.concat(tables, ignore_index=True), self.factors)

    def _stacked(self, *, crossed: bool) -> Floats:
        """(n_subjects, n_regions, n_cells, n_cells), with each subject's cells among everyone's."""
        design, cell, start = self._design, number_rows(self._design.codes)[1], 0
        n_regions, n_cells = len(self._places.outer), cell.max() + 1
        found = np.full((len(self._entries), n_regions, n_cells, n_cells), np.nan)
        for entry, matrices in zip(self._entries, found, strict=True):
            rows = slice(start, start := start + len(entry.geometry.of_row["plain"]))
            grams = entry.geometry.grams(design[rows], by_run=False, crossed=crossed)
            if cells := (grams.repeated and grams.repeated.cells) if crossed else grams.cells:
                own = np.unique(cell[rows][cells.of_row >= 0])
                plain, across, *_ = grams.matrices(np.arange(n_regions))
                matrices[:, own[:, None], own] = centred(across if crossed else plain)
        return found


def save_entry(entry: Entry, folder: Path) -> Path:
    """Write one subject's file: whole, or not at all. Jobs for different subjects do not wait."""
    path = folder / geometry_file.file_name(entry.name)
    existed = path.exists()
    with staged(folder, path.stem) as scratch:
        geometry_file.write_entry(scratch / path.name, entry)
    if existed:
        logger.warning("Replaced the geometry of subject %s in %s.", entry.name, folder)
    return path


def as_geometry(given: object, *, with_conditions: bool = False) -> Geometry | None:
    """Take a `Geometry`, files, their folders, or a list of these. Any other input gives None.

    A folder that also holds stores is not taken, and nor is one that comes with conditions.
    """
    if isinstance(given, Geometry):
        return given
    items = list(given) if isinstance(given, list | tuple) else [given]
    found = [_parts(item, with_conditions) for item in items]
    if not any(found):
        return None
    if not all(found):
        other = items[list(map(bool, found)).index(False)]
        name = other if isinstance(other, str | os.PathLike) else f"A {type(other).__name__}"
        raise InputError(f"{name} holds no geometry, and other inputs do. Give one kind.")
    entries: list[Entry] = []
    for part in chain(*found):
        last = entries[-1] if entries else None
        entries += part._entries if isinstance(part, Geometry) else [read_entry(part, last)]
    return Geometry(entries)


def _parts(item: object, with_conditions: bool) -> Sequence[Geometry | Path]:
    if not isinstance(item, str | os.PathLike):
        return [item] if isinstance(item, Geometry) else []
    if not (path := Path(item)).is_dir():
        return [path] if geometry_file.is_geometry(path) else []
    files = sorted(path.glob("[!.]*.h5"))
    suffixes = geometry_file.SUFFIX, stores.SUFFIX
    has_geometry, has_store = (any(f.name.endswith(end) for f in files) for end in suffixes)
    return files if has_geometry and not (has_store or with_conditions) else []


def _check_distinct(entries: Sequence[Entry]) -> None:
    seen: dict[str, Entry] = {}
    for entry in entries:
        for key, problem in (
            (entry.identity, "are copies of one geometry, which would count twice. Remove one"),
            (bare_subject(entry.name), "have the same subject. If they are two, rename one's file"),
        ):
            if key in seen:
                raise InputError(f"{_whose(seen[key])} and {_whose(entry)} {problem}.")
            seen[key] = entry


def _check_alike(entries: Sequence[Entry]) -> None:
    """Refuse the first subject who differs from most."""
    aspects = list(map(_aspects, entries))
    for what in aspects[0]:
        values = [found[what] for found in aspects]
        usual = Counter(values).most_common(1)[0][0]
        if (odd := next((n for n, value in enumerate(values) if value != usual), None)) is not None:
            both = set(values[odd]) & set(usual) if set(values[odd]) != set(usual) else set()
            ours, theirs = ([x for x in value if x not in both] for value in (values[odd], usual))
            raise InputError(
                f"{_whose(entries[odd])} has other {what} ({listed(ours, 4)}) than "
                f"{_whose(entries[values.index(usual)])} ({listed(theirs, 4)}). Read their "
                "geometries with the same options, or in one call."
            )


def _aspects(entry: Entry) -> dict[str, tuple[str, ...]]:
    """What subjects must share, by the word that an error has for it."""
    times, settings, factors = entry.places.times, entry.settings, sorted(entry.levels)
    return {
        "cells": tuple(f"{f}: {'/'.join(sorted(map(str, entry.levels[f])))}" for f in factors),
        "regions": tuple(entry.places.regions.names),
        "times": () if times is None else (described(times), *map(str, times[1:-1])),
        "options": tuple(f"{key} {in_words(settings[key])}" for key in _ALIKE if settings.get(key)),
    }


def _spelled_like(first: Entry, entry: Entry) -> Entry:
    """Levels are text in files and may be numbers in Python, which sort otherwise."""
    observations = dict(entry.observations)
    for factor, levels in first.levels.items():
        spelling = {str(level): level for level in levels}
        observations[factor] = [spelling[str(level)] for level in observations[factor]]
    return replace(entry, levels=first.levels, observations=observations)


def _whose(entry: Entry) -> str:
    return entry.origin or f"subject {entry.name}"
