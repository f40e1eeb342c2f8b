"""What keeps unequal counts and the baselines of runs from deciding an accuracy.

A *stratum* is the observations of one cell of one subject that are held out together. They weigh
the same. A shuffle that moves single observations gives each the stratum of its new label, so it
scores exactly what the data would if they had been labelled so.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from neuroabstract.core.arrays import Bools, Floats, Ints, number_rows
from neuroabstract.core.regions import group_columns
from neuroabstract.decoding.folds import Fold


@dataclass(frozen=True, eq=False)
class Weights:
    """Those that make cells count equally, and with the same mix of partitions.

    Attributes
    ----------
    strata : (n_observations,)
    train : (n_folds, n_strata)
        The weight of an observation in each fold's training.
    test, centre : (n_strata,)
        Its weight in accuracy, and in the mean of its partition's cell means.
    are_even, are_fixed
        Whether all observations count the same anyway, and whether `centre` serves in all folds.
    """

    strata: Ints
    train: Floats
    test: Floats
    centre: Floats
    are_even: bool
    are_fixed: bool

    @classmethod
    def of(
        cls, codes: Ints, factor: int, held: Ints, subject: Ints, folds: Sequence[Fold], least: int
    ) -> "Weights":
        """`held` is as for `folds`, and `least` the number of contexts that the measure needs."""
        cells, cell = number_rows(np.column_stack([subject, codes]))
        part = number_rows(np.column_stack([subject, held]))[1]
        keys, strata = number_rows(np.column_stack([cell, part]))
        (cell, part), size = keys.T, np.bincount(strata)
        used = _comparable(cells, 1 + factor, least)[cell]
        share = (np.bincount(part, size) / np.bincount(part))[part]
        whose = np.unique(cells[:, 0], return_inverse=True)[1]
        mean_size = (np.bincount(whose[cell], size) / np.bincount(whose))[whose[cell]]

        def among(rows: Ints) -> Floats:
            mass = share * used * (np.bincount(strata[rows], minlength=len(size)) > 0)
            mass *= mean_size / np.maximum(np.bincount(cell, mass)[cell], 1)
            return np.asarray(mass / size * (size @ (mass > 0) / max(mass.sum(), 1e-300)))

        train = np.reshape([among(fold.train) for fold in folds], (-1, len(size)))
        test = among(np.concatenate([np.empty(0, int), *(fold.test for fold in folds)]))
        every = np.vstack([train, test])
        are_even = used.all() and np.allclose(every[every > 0], 1) and np.allclose(size, share)
        are_fixed = used.all() and len(size) == len(number_rows(codes)[0]) * (part.max() + 1)
        return cls(strata, train, test, share / size, bool(are_even), bool(are_fixed))


def _comparable(cells: Ints, column: int, least: int) -> Bools:
    """Mark the cells of the contexts that have all of a subject's levels. Subjects are column 0.

    In the others the context gives the level away. If they are most of a design, all cells count.
    """
    subject, context = cells[:, 0], number_rows(np.delete(cells, column, axis=1))[1]
    n_levels = np.bincount(number_rows(cells[:, [0, column]])[0][:, 0])[subject]
    whole = np.bincount(context)[context] == n_levels
    needed = np.maximum(np.bincount(subject)[subject] / 2, least * n_levels)
    return np.asarray(whole | (np.bincount(subject, whole)[subject] < needed))


def baseline_sets(codes: Ints, *candidates: Ints) -> Ints | None:
    """The first of some groupings, such as runs, whose groups all hold every level of the factors.

    The mean of a group that lacks a level holds that factor's code. None if no grouping serves.
    """
    for groups in candidates:
        n = len(np.unique(groups))
        pairs = (number_rows(np.column_stack([groups, level]))[0] for level in codes.T)
        if n > 1 and all(len(own) == n * len(np.unique(own[:, 1])) for own in pairs):
            return np.unique(groups, return_inverse=True)[1]
    return None


def without_baselines(data: Floats, sets: Ints | None, shares: Floats | None = None) -> Floats:
    """Move each set of observations to the mean of all. Without `shares`, labels play no part."""
    if sets is None:
        return data
    moved, mean = np.empty(data.shape), np.zeros(data.shape[1:])
    with np.errstate(invalid="ignore"):
        for rows in group_columns(sets, int(sets.max()) + 1):
            # Less its first row, so that a feature that is constant in the set becomes exactly 0.
            own = np.subtract(data[rows], data[rows[0]], dtype=np.float64)
            weights = np.ones(len(rows)) if shares is None else shares[rows]
            centre = np.tensordot(weights, own, 1) / weights.sum()
            moved[rows] = np.subtract(own, centre, out=own)
            mean += (centre + data[rows[0]]) * (len(rows) / len(data))
        moved += mean
    return moved


def centred_evenly(data: Floats, codes: Ints, runs: Ints | None, homes: Ints) -> Floats:
    """Move each run, or else each of the `homes`, so that the mean of its cells is that of all."""
    if runs is None or (sets := baseline_sets(codes, runs, homes)) is None:
        return data
    alike = number_rows(np.column_stack([codes, sets]))[1]
    return without_baselines(data, sets, 1 / np.bincount(alike)[alike])
