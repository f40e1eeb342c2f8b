"""Features of a design under which shuffled labels are not like the real ones."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from neuroabstract.core.arrays import Floats, Ints, number_rows
from neuroabstract.core.design import Design

_MOST_EXPLAINED = 0.2
_MOST_AGREEMENT = 0.4
_LEAST_Z = 3.5


def share_explained_by_run(designs: Sequence[Design], factor: int) -> float:
    """How well the run predicts the level, from 0 to 1, if that is beyond chance and matters."""
    between = by_chance = total = n_free = 0.0
    for design in designs:
        if design.runs is not None and (n_runs := len(np.unique(design.runs))) > 1:
            levels = design.codes[:, [factor]] == np.arange(len(design.levels[factor]))
            explained, whole = _sums_of_squares(levels.astype(float), design.runs)
            between, total = between + explained, total + whole
            by_chance += whole * (n_runs - 1) / (len(design) - 1)
            n_free += (n_runs - 1) * (levels.shape[1] - 1)
    return _if_notable(between, by_chance, total, n_free)


def share_of_order_explained(
    designs: Sequence[Design], onsets: Sequence[Floats | None], factor: int
) -> float:
    """How well the level predicts the place in the run, if that is beyond chance and matters."""
    runs = [codes[:, factor] for subject in _runs(designs, onsets) for _, codes in subject]
    if not runs:
        return 0.0
    levels = np.concatenate(runs)
    places = np.concatenate([(np.arange(len(run)) + 0.5) / len(run) for run in runs])
    between, total = _sums_of_squares(places[:, None], levels)
    n_free = len(np.unique(levels)) - 1
    return _if_notable(between, total * n_free / max(1, len(levels) - 1), total, n_free)


def repeated_order(designs: Sequence[Design], onsets: Sequence[Floats | None]) -> list[str]:
    """Whether the cells come in much the same order in different `runs`, and `subjects`."""
    subjects = list(_runs(designs, onsets))
    same_run = defaultdict(list)
    for run, codes in (item for subject in subjects for item in subject):
        same_run[run].append(codes)
    agreement = {
        "runs": _agreement([codes for _, codes in subject] for subject in subjects),
        "subjects": _agreement(same_run.values()),
    }
    return [name for name, share in agreement.items() if share > _MOST_AGREEMENT]


def _runs(
    designs: Sequence[Design], onsets: Sequence[Floats | None]
) -> Iterator[list[tuple[int, Ints]]]:
    """For each subject with onsets, the number of each run and its codes in order of time."""
    for design, times in zip(designs, onsets, strict=True):
        if times is not None:
            order = np.argsort(times, kind="stable")
            runs = np.zeros(len(design), int) if design.runs is None else design.runs[order]
            numbered = enumerate(np.unique(runs))
            yield [(number, design.codes[order][runs == run]) for number, run in numbered]


def _agreement(groups: Iterable[Sequence[Ints]]) -> float:
    """Fleiss's kappa: how often two runs of a group have the same cell in the same place."""
    agreeing = by_chance = n_pairs = 0.0
    for runs in groups:
        place = np.concatenate([np.arange(len(run)) for run in runs])
        cell = number_rows(np.concatenate(runs))[1]
        alike = np.bincount(number_rows(np.column_stack([place, cell]))[1])
        pairs = (np.bincount(place) * (np.bincount(place) - 1)).sum()
        agreeing, n_pairs = agreeing + (alike * (alike - 1)).sum(), n_pairs + pairs
        by_chance += pairs * ((np.bincount(cell) / len(cell)) ** 2).sum()
    return (agreeing - by_chance) / (n_pairs - by_chance) if n_pairs > by_chance else 0.0


def _sums_of_squares(values: Floats, groups: Ints) -> tuple[float, float]:
    """Between the groups, and in all."""
    values = values - values.mean(axis=0)
    members = groups == np.unique(groups)[:, None]
    between = ((members @ values) ** 2 / members.sum(axis=1, keepdims=True)).sum()
    return float(between), float((values**2).sum())


def _if_notable(between: float, by_chance: float, total: float, n_free: float) -> float:
    if not (total > 0 and by_chance > 0):
        return 0.0
    if between > (1 - 1e-9) * total:
        return 1.0
    share = (between - by_chance) / (total - by_chance)
    z = (between / by_chance - 1) / np.sqrt(2 / n_free)
    return share if share > _MOST_EXPLAINED and z > _LEAST_Z else 0.0
