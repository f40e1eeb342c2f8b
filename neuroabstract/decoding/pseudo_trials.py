"""Sessions' trials matched by their cell, and set side by side as pseudo-trials.

The units of one session always come from the same real trials, so pseudo-trials keep their noise
correlations.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from neuroabstract.core.arrays import Bools, Floats, Ints, mean_of_scores, number_rows
from neuroabstract.core.design import RUN, SESSION, Design
from neuroabstract.core.regions import group_columns
from neuroabstract.decoding.folds import Fold, fairly_ordered, folds, with_items
from neuroabstract.geometry.block import Block
from neuroabstract.geometry.cells import repeat_numbers, whole_partitions
from neuroabstract.inference.engine import Scores
from neuroabstract.inference.shuffles import Draw

N_DRAWS = 60
"""Most numbers of folds divide it, so that each is tested equally often."""


@dataclass(frozen=True, eq=False)
class Session:
    """How the trials of a session that has every cell may be divided.

    Attributes
    ----------
    cell, held : (n_trials,), (n_trials, 1 + n_item_columns)
        The cell of each trial, and what `folds` holds out.
    apart : (n_trials,)
        Inside a partition, trials that differ in this share no noise but the run's.
    folds
        Those that have every cell on both sides.
    """

    cell: Ints
    held: Ints
    apart: Ints
    folds: list[Fold]

    @classmethod
    def of(cls, design: Design) -> "Session":
        """Each session has folds of its own, so one with few does not limit the others."""
        cell, shared = number_rows(design.codes)[1], design.shared
        held = with_items([design], [whole_partitions(fairly_ordered(design))])[0]
        whole = [
            fold
            for fold in folds(held)
            if len(np.unique(cell[fold.train])) == len(np.unique(cell[fold.test])) > cell.max()
        ]
        apart = shared.finer if shared.unit in (RUN, SESSION) else shared.groups
        return cls(cell, held, apart, whole)

    @property
    def n_partitions(self) -> int:
        """Each holds every cell."""
        return int(self.held[:, 0].max()) + 1

    def fewest(self, n_sets: int) -> int:
        """The independent trials of the poorest cell, in any of so many sets of partitions."""
        return int(np.bincount(self._units(n_sets)[0]).min())

    def averages(self, data: Floats, n_sets: int, each: int) -> Floats:
        """From (n_trials, ...) to (n_cells * each * n_sets, ...), with the set changing fastest."""
        pool, unit = self._units(n_sets)
        which = (repeat_numbers(pool) % each * n_sets + pool % n_sets)[unit]
        of_cells = group_columns(self.cell, int(self.cell.max()) + 1)
        return np.concatenate([even_averages(data[rows], which[rows]) for rows in of_cells])

    def draws(self, n_train: int, n_test: int, rng: np.random.Generator) -> Ints:
        """(N_DRAWS, n_cells * (n_train + n_test)) trials: each cell's to train, and then to test.

        A trial comes again only once all of its cell and side have come.
        """

        def drawn(rows: Ints, n: int) -> Ints:
            rows = rows[np.argsort(self.cell[rows] + rng.random(len(rows)))]
            counts = np.bincount(self.cell[rows])[:, None]
            places = counts.cumsum(axis=0) - counts + np.arange(n) % counts
            return rng.permuted(rows[places], axis=1).ravel()

        each = (self.folds[f] for f in np.resize(rng.permutation(len(self.folds)), N_DRAWS))
        sides = [np.r_[drawn(fold.train, n_train), drawn(fold.test, n_test)] for fold in each]
        return rng.permutation(np.array(sides))

    def _units(self, n_sets: int) -> tuple[Ints, Ints]:
        """The cell and set of each independent unit as one number, and the unit of each trial."""
        pool = self.cell * n_sets + self.held[:, 0] * n_sets // self.n_partitions
        keys, unit = number_rows(np.column_stack([pool, self.apart]))
        return keys[:, 0], unit


def even_averages(trials: Floats, which: Ints) -> Floats:
    """Average the trials of each number, so that the mean of the averages is that of all.

    Where the trials do not divide evenly, the plain averages are turned by the small rotation that
    gives them equal weight. Orthogonality keeps their noise uncorrelated.
    """
    share = which == np.arange(n := which.max() + 1)[:, None]
    counts = share.sum(axis=1)
    have, want = np.sqrt(counts / len(trials)), np.full(n, n**-0.5)
    both = have + want
    rotation = np.eye(n) + 2 * np.outer(want, have) - np.outer(both, both) / (1 + have @ want)
    weights = np.sqrt(n / len(trials)) * rotation @ (share / np.sqrt(counts)[:, None])
    return np.tensordot(weights, trials, axes=1)


@dataclass(frozen=True, eq=False)
class Redrawn(Block):
    """A population whose `data` are averages, with the many draws of single trials to classify.

    Attributes
    ----------
    trials, rows
        For each session, its (n_trials, n_columns) and its `draws`.
    codes, held
        The levels of a draw's pseudo-trials, and 1 for those to test.
    """

    trials: Sequence[Floats]
    rows: Sequence[Ints]
    codes: Ints
    held: Ints

    def draws(self) -> Iterator[Block]:
        """The same regions in each draw, with just their own columns, in their order."""
        columns = np.unique(np.concatenate(self.members))
        members = [np.searchsorted(columns, own) for own in self.members]
        starts = np.cumsum([0, *(own.shape[1] for own in self.trials)])
        of_session = np.split(columns, columns.searchsorted(starts[1:-1]))
        each = zip(self.trials, of_session, starts[:-1], strict=True)
        trials = [own.take(some - start, axis=1) for own, some, start in each]
        for rows in zip(*self.rows, strict=True):
            data = np.hstack([own[some] for own, some in zip(trials, rows, strict=True)])
            yield Block(data, members, self.coverage, self.n_regions * N_DRAWS)

    def scores(
        self, of_averages: Scores, score: Callable[[Block], Scores], singly: Bools | bool = False
    ) -> Scores:
        """The mean of `score` over the draws, in the place of the averages' own values.

        Draws repeat their trials, so only whole cells can change labels there. Single observations
        do among the averages, as always in the sites marked `singly`. Those are fewer than the
        trials, which makes that null wider than it need be.
        """

        def shuffled(draw: Draw, scored: Bools) -> Floats:
            def under(scores: Scores) -> Floats:
                assert scores.shuffled
                return scores.shuffled(draw, scored)

            found = under(of_averages)
            if draw.null != "within":
                return found
            total, count = np.zeros_like(found), np.zeros(len(scored))
            for scores in map(score, self.draws()):
                has_score = ~np.isnan(scores.values[draw.target])
                total, count = total + under(scores) * has_score, count + has_score
            return np.where(singly, found, total / count.clip(1))

        values = mean_of_scores(np.array([score(block).values for block in self.draws()]))
        return replace(of_averages, values=values, shuffled=shuffled)
