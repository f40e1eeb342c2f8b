"""Separately recorded sessions, side by side as one population."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from neuroabstract.analysis.on_folds import ClassifierOptions, about_folds
from neuroabstract.analysis.options import Options
from neuroabstract.analysis.sample import Sample
from neuroabstract.analysis.sources import Loaded, Pooled, Source
from neuroabstract.core.arrays import Floats, Ints, number_rows
from neuroabstract.core.design import RUN
from neuroabstract.core.errors import InputError, counted, errors_in, listed, named
from neuroabstract.core.limits import MAX_OBSERVATIONS
from neuroabstract.core.patterns import Subject
from neuroabstract.core.regions import Places
from neuroabstract.core.seeds import named_rng
from neuroabstract.core.times import check_same_times
from neuroabstract.decoding.balance import baseline_sets, without_baselines
from neuroabstract.decoding.pseudo_trials import Redrawn, Session
from neuroabstract.geometry.block import Block, Cleaning, Coverage
from neuroabstract.geometry.cells import Cells
from neuroabstract.geometry.slopes import sloped
from neuroabstract.geometry.subject import (
    CROSSED,
    LOUDNESS,
    NOISE,
    PLAIN,
    SUMS,
    Held,
    SubjectGeometry,
    grams_of,
    observations_of,
)

_Total = Callable[[Sequence[NDArray[Any]]], NDArray[Any]]

_MOST_SETS, _MOST_TRIALS = 10, 100

_LEAST_TESTED = 64
"""Pseudo-trials in each draw. With fewer, the mean over the draws would depend on the seed."""


class Population(Pooled):
    """One subject who stands for all sessions.

    For a measure of cell means, the sessions' geometries add up. Where that cannot serve, each
    cell gets pseudo-trials: averages that use every trial. A classifier also gets many draws of
    single trials.

    Attributes
    ----------
    used, passing
        Which of all sessions it is made from, and what they pass through as they are read.
    n_trials
        The pseudo-trials of each cell, or 0 if the geometries are added.
    record
        What the record of a classifier says of the sessions' folds.
    """

    passing: Callable[[Iterator[Loaded]], Iterator[Loaded]] = iter

    def __init__(self, sessions: Source, options: Options, *, averages: bool) -> None:
        whole, least = sessions.sample, options.pseudo_trials
        cells = number_rows(np.vstack([some.levels for some in whole.cells]))[0]
        fewest = np.array([c.weights.min() * (len(c) == len(cells)) for c in whole.cells], int)
        self.given, self.used, self._averages = sessions, fewest >= (least or 1), averages
        self._seed, self._n_jobs = options.seed, options.n_jobs
        self._classifier = options if isinstance(options, ClassifierOptions) else None
        reason = f"a cell has fewer than {least} trials" if least else "a cell has no trial"
        self._each = {k: Session.of(whole.designs[k]) for k in np.flatnonzero(self.used).tolist()}
        with_folds = {k: session for k, session in self._each.items() if session.folds}
        if not averages and 0 < len(with_folds) < len(self._each):
            self._each, reason = with_folds, f"{reason} or no independent repeat"
            self.used = np.isin(np.arange(len(fewest)), list(with_folds))
        self.members = list(compress(whole.subjects, self.used))
        if not self.members:
            with whole.naming_losses():
                raise InputError(
                    f"No session has {counted(least or 1, 'trial')} in each of the {len(cells):,} "
                    f"cells. Keep the levels that they share with {named('select')}."
                )
        sizes = [session.n_partitions for session in self._each.values()]
        self._n_sets, self._per_set = min(*sizes, least or _MOST_SETS, _MOST_SETS), 1
        most = min(_MOST_TRIALS, max(2, MAX_OBSERVATIONS // (2 * len(cells))))
        if not averages and self._n_sets > 1:
            fewest_apart = min(session.fewest(self._n_sets) for session in self._each.values())
            self._per_set = max(1, min(fewest_apart, most // self._n_sets))
        n = self._n_sets * self._per_set
        # These mix the features of different sessions, or move single trials.
        wanted = {"remove_mean": options.remove_mean, "normalize": options.normalize}
        mixing = [named(name) for name in wanted if wanted[name] or sessions.settings.get(name)]
        mixing += [named("null", options.null)] if options.null == "within-run" else []
        self._why = f"A pseudo-population with {mixing[0]}" if mixing else "A classifier"
        self.n_trials = n if mixing or not averages else 0
        self._cells, self._sides, self.record = cells, (0, 0), dict[str, object]()
        if self._classifier and with_folds:
            richest = max(len(session.cell) for session in with_folds.values())
            self.n_trials = least or min(most, -(-richest // len(cells)))
            self._sides = self.n_trials, max(self.n_trials // 5, -(-_LEAST_TESTED // len(cells)))
            held = [session.held for session in with_folds.values()]
            self.record = about_folds(
                [whole.designs[k] for k in with_folds], held, self._classifier
            )
        super().__init__(_one_subject(whole, cells.repeat(n, axis=0), self._n_sets))
        self.settings = sessions.settings

        names = np.array([subject.name for subject in whole.subjects])
        if lacking := names[~self.used].tolist():
            self.sample.left_out += [{"subject": name, "reason": reason} for name in lacking]
            self.sample.warnings.append(f"Left out session {listed(lacking, 5)}, where {reason}.")

    def __iter__(self) -> Iterator[Loaded]:
        parts: list[Held] = []
        found: list[Places] = []
        trials, draws = [], []
        for number, held, places in self.passing(self.given.sessions(self.used)):
            session = self.given.sample.subjects[number]
            with errors_in(session.origin or f"Session {session.name}"):
                check_same_times(places.times, (found or [places])[0].times, "session")
            if self.n_trials:
                block = observations_of(held, self._why)
                own, data = self._each[number], self._trials(number, block.data)
                averages = own.averages(data, self._n_sets, self._per_set)
                parts.append(replace(block, data=averages[self.sample.rows[0]]))
                if any(self._sides):
                    rng = named_rng(self._seed, "pseudo-trials", session.name)
                    trials.append(data)
                    draws.append(own.draws(*self._sides, rng))
            else:
                grams = grams_of(held, self.given.sample.designs[number], Cleaning())
                parts.append(SubjectGeometry.gather(grams, self._n_jobs))
            found.append(places)
        self.places = Places.of_sessions(found)
        names = pd.Index(self.places.regions.names)
        all_sites = np.arange(len(self.places.sites)).reshape(len(names), -1)
        sites = [all_sites[names.get_indexer(pd.Index(one.regions.names))].ravel() for one in found]
        total = partial(_summed, sites=sites, n_sites=all_sites.size)
        n_features = [part.n_features for part in parts]
        self.n_members = total([np.sign(n) for n in n_features])
        n_expected = total([part.coverage.n_expected for part in parts])
        # No size to fall short of: neurons may be silent at any one time.
        coverage = Coverage(n_expected, 0 * n_expected)
        if each := [part for part in parts if isinstance(part, SubjectGeometry)]:
            matrices = _added(each, total)
            of_row = dict.fromkeys(matrices, self.sample.cells[0].of_row)
            counts = (
                total(n_features),
                coverage,
                min((s.n_free for s in each if s.n_free), default=0),
            )
            yield Loaded(0, SubjectGeometry(matrices, of_row, *counts), self.places)
        else:
            blocks = [part for part in parts if isinstance(part, Block)]
            block = _side_by_side(blocks, sites, coverage)
            if draws:
                codes = np.vstack([self._cells.repeat(n, axis=0) for n in self._sides])
                tested = np.arange(2).repeat(len(self._cells) * np.array(self._sides))[:, None]
                block = Redrawn(**vars(block), trials=trials, rows=draws, codes=codes, held=tested)
            yield Loaded(0, block, self.places)

    def _trials(self, number: int, data: Floats) -> Floats:
        """A session's trials as they are averaged, or as a classifier gets them."""
        design, held = self.given.sample.designs[number], self._each[number].held
        if self._averages:
            return sloped(data, design, by_group=True)
        if self._classifier and (runs := self._classifier.runs_to_centre(design)) is not None:
            sets, shares = baseline_sets(design.codes, runs, held[:, 0]), None
            if sets is not None and isinstance(self._classifier.classifier, str):
                alike = number_rows(np.column_stack([design.codes, sets]))[1]
                shares = 1 / np.bincount(alike)[alike]
            data = without_baselines(data, sets, shares)
        if self._classifier and self._classifier.average:
            cells = Cells.from_design(replace(design, runs=number_rows(held)[1]), by_run=True)
            data = cells.means(data)[cells.of_row]
        return data


class Sessions(Source):
    """The sessions one by one, for a measure that pools them itself. All are held in memory."""

    def __init__(self, given: Source) -> None:
        super().__init__(given.sample)
        self._given, self.settings = given, given.settings

    def __iter__(self) -> Iterator[Loaded]:
        sessions = list(self._given.sessions(np.ones(len(self.sample.subjects), bool)))
        self.places = Places.of_sessions([session.places for session in sessions])
        return iter(sessions)


def _added(each: Sequence[SubjectGeometry], total: _Total) -> dict[str, Floats]:
    """The sessions' matrices, summed. In `crossed`, those that repeat every cell stand for all."""
    matrices = {key: total([s.matrices[key] for s in each]) for key in (PLAIN, SUMS, LOUDNESS)}
    repeats = [CROSSED in s.of_row and s.of_row[CROSSED].min() >= 0 for s in each]
    if not any(repeats):
        return matrices
    n_repeated = total([s.n_features * has for s, has in zip(each, repeats, strict=True)])
    scale = total([s.n_features for s in each]) / np.maximum(n_repeated, 1)
    for key, power in (CROSSED, 1), (NOISE, 2):
        parts = [
            s.matrices[key] if has else 0 * s.matrices[PLAIN]
            for s, has in zip(each, repeats, strict=True)
        ]
        matrices[key] = total(parts) * scale[:, None] ** power
    return matrices


def _one_subject(sessions: Sample, codes: Ints, n_sets: int) -> Sample:
    table = replace(sessions.design, codes=codes, runs=None).to_table()
    if n_sets > 1 and RUN not in table:  # A factor may have that name.
        table[RUN] = table.index % n_sets
    sample = Sample([Subject("pseudo-population", "", table)], sessions.design.factors, {})
    sample.left_out, sample.warnings = [*sessions.left_out], [*sessions.warnings]
    sample.simulated = sessions.simulated
    return sample


def _side_by_side(sessions: Sequence[Block], sites: Sequence[Ints], coverage: Coverage) -> Block:
    members: list[list[Ints]] = [[] for _ in coverage.sizes]
    starts = np.cumsum([0, *(session.data.shape[1] for session in sessions)])
    for session, at, start in zip(sessions, sites, starts, strict=False):
        for site, columns in zip(at, session.members, strict=True):
            members[site].append(start + columns)
    data = np.hstack([session.data for session in sessions])
    return Block(data, list(map(np.concatenate, members)), coverage, len(members))


def _summed(each: Sequence[NDArray[Any]], sites: Sequence[Ints], n_sites: int) -> NDArray[Any]:
    """(n_sites, ...): the sum of the sessions' arrays, which have a row for each of their sites."""
    total = np.zeros((n_sites, *each[0].shape[1:]), each[0].dtype)
    for values, at in zip(each, sites, strict=True):
        total[at] += values
    return total
