"""Subjects whose features correspond, one under another as the levels of one more factor."""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace

import numpy as np

from neuroabstract.analysis.on_folds import ClassifierOptions
from neuroabstract.analysis.sources import Loaded, Pooled, Source
from neuroabstract.core.design import SUBJECT, Design
from neuroabstract.core.errors import InputError, named
from neuroabstract.core.groups import Sharing
from neuroabstract.core.patterns import Subject
from neuroabstract.decoding.balance import centred_evenly
from neuroabstract.geometry.block import usable_features
from neuroabstract.geometry.cells import Cells, partitions
from neuroabstract.geometry.subject import observations_of


class Stacked(Pooled):
    """Each is centred on the mean of their cells, since baselines differ between people.

    Partitions of the same number make one run, so each fold holds out some of everyone's.
    """

    def __init__(self, given: Source, options: ClassifierOptions) -> None:
        whole, self._options = given.sample, options
        if len(whole.subjects) < 2:
            raise InputError(f"{named('across', SUBJECT)} needs at least two subjects.")
        self.given, self.members, self.settings = given, whole.subjects, given.settings
        self._parts = list(map(partitions, whole.designs))
        n = min(own.max() for own in self._parts) + 1
        runs = np.concatenate([own * n // (own.max() + 1) for own in self._parts])
        whose = np.repeat(np.arange(len(self._parts)), list(map(len, self._parts)))
        codes = np.column_stack([np.vstack([design.codes for design in whole.designs]), whose])
        each, names = [design.shared for design in whole.designs], [s.name for s in whole.subjects]
        columns = set.intersection(*(set(own.items) for own in each))
        items = {
            name: np.concatenate([own.items[name] for own in each]) for name in sorted(columns)
        }
        confounds = dict(set.intersection(*(set(own.confounds.items()) for own in each)))
        sharing = Sharing(each[0].unit, runs, runs, items, confounds)
        factors, levels = (*whole.design.factors, SUBJECT), (*whole.design.levels, tuple(names))
        sample, design = copy(whole), Design(factors, levels, codes, runs, sharing)
        vars(sample).update(design=design, designs=[design], cells=[Cells.from_design(design)])
        vars(sample).update(subjects=[Subject("all", "", design.to_table())], onsets=[None])
        sample.rows = [np.arange(len(design))]
        super().__init__(sample)

    def __iter__(self) -> Iterator[Loaded]:
        parts = []
        for number, held, places in self.given:
            self.places = places
            block, design = observations_of(held, "Transfer"), self.given.sample.designs[number]
            runs, cell = self._options.runs_to_centre(design), self.given.sample.cells[number]
            data = centred_evenly(block.data, design.codes, runs, self._parts[number])
            if not self._options.keep_baselines:
                data = data - cell.means(data).mean(axis=0)
            parts.append(np.where(usable_features(block.data), data, np.nan))
        self.n_members = np.full(len(block.members), len(parts))
        yield Loaded(0, replace(block, data=np.vstack(parts)), self.places)
