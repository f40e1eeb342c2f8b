"""Balanced splits of the cells, and how well each is decoded and generalises."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from math import comb
from typing import Any

import numpy as np
from scipy import sparse

from neuroabstract.core.arrays import Bools, Floats, Ints, mean_of_scores
from neuroabstract.decoding.classifiers import Classifier, Labellings
from neuroabstract.decoding.folds import Fold, folds
from neuroabstract.decoding.transfer import correct_by, trained_on

_TIE = 1e-10


def n_balanced(n_cells: int) -> int:
    """How many splits there are. One and its mirror image are the same."""
    return comb(n_cells - (n_cells % 2 == 0), n_cells // 2)


def balanced_splits(n_cells: int, most: int, rng: np.random.Generator) -> Ints:
    """(n_splits, n_cells) of 0 and 1: every split, or `most` distinct ones at random."""
    size, n_free = n_cells // 2, n_cells - (n_cells % 2 == 0)
    chosen = set(combinations(range(n_free), size)) if n_balanced(n_cells) <= most else set()
    while len(chosen) < min(most, n_balanced(n_cells)):
        chosen.add(tuple(sorted(rng.choice(n_free, size, replace=False).tolist())))
    return np.array([np.isin(np.arange(n_cells), cells) for cells in sorted(chosen)], dtype=int)


@dataclass(frozen=True, eq=False)
class SplitDecoder:
    """Scores every split in one region. Cells weigh equally, in training and in accuracy.

    Generalisation holds out a cell of each side, in every way (Bernardi et al. 2020). Both also
    hold out what `folds` does.

    Attributes
    ----------
    cell : (n_observations,)
    held, only_last
        As for `Decoder`.
    sides : (n_splits, n_cells)
    """

    cell: Ints
    held: Ints
    sides: Bools
    classifier: Classifier
    only_last: bool = False

    def __call__(self, values: Floats) -> Floats:
        """From (n_observations, n_features) to the (2, n_splits) accuracy and generalisation."""
        recall = mean_of_scores((self._by_means if self.is_fast else self._by_fits)(values))
        return np.array([recall[:, 0] if self.has_repeats else np.nan * recall[:, 0], recall[:, 1]])

    @property
    def is_fast(self) -> bool:
        """Whether all splits are scored at once."""
        return bool(self.classifier.rule == "nearest-mean" and not self.classifier.normalize)

    @property
    def has_repeats(self) -> bool:
        """Without them nothing is decoded, and only the cells keep training and test apart."""
        return len(self._folds[0].train) < len(self.cell)

    def _by_means(self, values: Floats) -> Floats:
        """(n_cells, n_splits, 2). A rule is a weighted sum of the cells' training means."""
        values, n = values - values.mean(axis=0), self.sides.shape[1]
        means = (self._averager @ values).reshape(len(self._folds), n, -1)
        inner = np.vstack(
            [values[f.test] @ own.T for f, own in zip(self._folds, means, strict=True)]
        )
        weights, rules = self._rules
        middle = ((means @ means.swapaxes(1, 2) @ np.abs(weights)) * weights).sum(axis=1) / 2
        recall, tie = np.full((n, len(self.sides), 2), np.nan), _TIE * np.abs(inner).max()
        for cell, (rows, fold) in self._tested.items():
            own = rules[cell].ravel()
            lead = inner[rows] @ weights[:, own] - middle[:, own][fold]
            votes = np.subtract(*((x > tie).sum(axis=0) for x in (lead, -lead))) / len(rows)
            right = (1 + votes.reshape(len(self.sides), -1) * (2 * self.sides[:, [cell]] - 1)) / 2
            recall[cell] = np.column_stack([right[:, 0], right[:, 1:].mean(axis=1)])
        return recall

    def _by_fits(self, values: Floats) -> Floats:
        """The same for any classifier, which is fitted anew for each two cells held out."""
        n, classes = self.sides.shape[1], self.sides.T[self.cell].astype(int)
        right, total = np.zeros((2, n, len(self.sides), 2))
        for fold in self._folds:
            shares = 1 / np.bincount(self.cell[fold.train])[self.cell, None] * len(fold.train) / n
            for out in ((), *combinations(range(n), 2)):
                train = fold.train[~np.isin(self.cell[fold.train], out)]
                test = fold.test[np.isin(self.cell[fold.test], out or range(n))]
                splits = np.flatnonzero(
                    np.not_equal(*self.sides.T[[*out]]) if out else self.sides.any(1)
                )
                if len(test) and len(splits):
                    fitted = trained_on(self.classifier, {0: (train, values[train])}, values[test])
                    ((_, evidence),) = fitted(Labellings(classes[:, splits], 2), shares)
                    truth = classes[test][:, splits].T
                    where: Any = self.cell[test][None], splits[:, None], int(bool(out))
                    np.add.at(right, where, correct_by(evidence.reshape(-1, *truth.shape), truth))
                    np.add.at(total, where, 1)
        return right / np.where(total, total, np.nan)

    @cached_property
    def _folds(self) -> list[Fold]:
        first, every = self.held[:, 0].max() if self.only_last else 0, np.arange(len(self.cell))
        each = (fold for fold in folds(self.held) if fold.partition >= first)
        whole = [fold for fold in each if len(np.unique(self.cell[fold.train])) > self.cell.max()]
        return whole or [Fold(every, every, 0)]

    @cached_property
    def _averager(self) -> sparse.csr_array:
        n, rows = self.sides.shape[1], np.concatenate([fold.train for fold in self._folds])
        mean = np.concatenate([f * n + self.cell[fold.train] for f, fold in enumerate(self._folds)])
        entries = 1 / np.bincount(mean)[mean], (mean, rows)
        return sparse.csr_array(entries, (n * len(self._folds), len(self.cell)))

    @cached_property
    def _tested(self) -> dict[int, tuple[Ints, Ints]]:
        """For each cell, its places among the tested observations, and the folds of those."""
        cell = self.cell[np.concatenate([fold.test for fold in self._folds])]
        fold = np.repeat(np.arange(len(self._folds)), [len(fold.test) for fold in self._folds])
        return {k: (np.flatnonzero(cell == k), fold[cell == k]) for k in np.unique(cell).tolist()}

    @cached_property
    def _rules(self) -> tuple[Floats, Ints]:
        """The (n_cells, n_rules) weights, and the (n_cells, n_splits, 1 + n) rules of each."""
        (n_splits, n_cells), n = self.sides.shape, self.sides.shape[1] // 2
        order, split = np.argsort(self.sides, axis=1, kind="stable"), np.arange(n_splits)[:, None]
        weights = np.tile((2.0 * self.sides - 1)[:, None], (1, 1 + n * n, 1))
        pair = 1 + np.arange(n * n).reshape(n, n)
        for out in order[:, :n].repeat(n, axis=1), np.tile(order[:, n:], n):
            weights[split, pair.ravel(), out] = 0
        weights /= np.abs(weights).sum(axis=2, keepdims=True) / 2
        rules = np.zeros((n_splits, n_cells, 1 + n), int)
        rules[split, order, 1:] = np.vstack([pair, pair.T])
        rules += split[..., None] * (1 + n * n)
        return weights.reshape(-1, n_cells).T, rules.swapaxes(0, 1)
