"""What is doubtful about a design, whatever its data. `check` and the analyses both say it."""

from collections.abc import Iterable, Sequence
from itertools import zip_longest

import numpy as np

from neuroabstract.analysis.sample import Sample
from neuroabstract.core.arrays import Floats, Ints, number_rows
from neuroabstract.core.design import Design
from neuroabstract.core.errors import listed

_MOST_EXPLAINED = 0.2
_MOST_AGREEMENT = 0.4
_LEAST_Z = 3.5


def stray_levels(sample: Sample) -> list[str]:
    """A line for each factor with a level that comes once while others recur, as a typo would."""
    lines, design = [], sample.design
    for factor, levels, codes in zip(design.factors, design.levels, design.codes.T, strict=True):
        counts = np.bincount(codes[design.complete])
        once = listed((repr(levels[i]) for i in np.flatnonzero(counts == 1)), 3)
        if counts.max() > 2 and 1 in counts:
            lines.append(f"Level {once} of {factor} occurs only once. Check its spelling.")
    return lines


def order_confounds(sample: Sample) -> list[str]:
    """A line for each factor that goes with the place in the run. No test can allow for that."""
    lines, runs = [], [run for own in _in_time(sample) for run in own]
    places = np.array([(place + 0.5) / len(run) for run in runs for place in range(len(run))])
    for f, factor in enumerate(sample.design.factors if runs else ()):
        is_tested = not all(design.shared.confound(factor) for design in sample.designs)
        if is_tested and (share := _share_explained([(places[:, None], np.vstack(runs)[:, f])])):
            lines.append(
                f"Factor {factor} is confounded with order: it explains {share:.0%} of the place "
                "in the run. Fatigue will pass for its code; counterbalance it."
            )
    return lines


def dependences(sample: Sample) -> list[str]:
    """What the default test allows for, and shuffled labels do not. Each is part of a sentence."""
    pairs = zip(sample.subjects, sample.cells, strict=True)
    uneven = [subject.name for subject, cells in pairs if np.ptp(cells.weights)]
    found = [f"cells have unequal numbers of repeats (subject {listed(uneven, 3)})"] * bool(uneven)
    for f, factor in enumerate(sample.design.factors):
        one_hot = np.eye(len(sample.design.levels[f]))
        if share := _share_explained((one_hot[d.codes[:, f]], d.runs) for d in sample.designs):
            found.append(f"the run explains {share:.0%} of factor {factor}")
    subjects = _in_time(sample)
    same_number = ([run for run in each if run is not None] for each in zip_longest(*subjects))
    agreement = {"runs": _agreement(subjects), "subjects": _agreement(same_number)}
    if between := [name for name, share in agreement.items() if share > _MOST_AGREEMENT]:
        found.append(f"the trial order is much the same in different {' and '.join(between)}")
    return found


def _in_time(sample: Sample) -> list[list[Ints]]:
    timed = zip(sample.designs, sample.onsets, strict=True)
    return [_runs_in_time(design, onsets) for design, onsets in timed if onsets is not None]


def _runs_in_time(design: Design, onsets: Floats) -> list[Ints]:
    """For each run, the codes of its observations in order of time."""
    in_time = design[np.argsort(onsets, kind="stable")]
    runs = np.zeros(len(design), int) if in_time.runs is None else in_time.runs
    return [in_time.codes[runs == run] for run in np.unique(runs)]


def _share_explained(parts: Iterable[tuple[Floats, Ints | None]]) -> float:
    """The share of variance that lies between groups, if that is beyond chance and matters, or 0.

    Each part has (n, 1) values or (n, n_levels) indicators, and the group of each row if known.
    """
    between = by_chance = total = n_free = 0.0
    for values, groups in parts:
        if groups is not None and len(members := groups == np.unique(groups)[:, None]) > 1:
            centred = values - values.mean(axis=0)
            between += ((members @ centred) ** 2 / members.sum(axis=1, keepdims=True)).sum()
            total += (whole := (centred**2).sum())
            by_chance += whole * (len(members) - 1) / (len(values) - 1)
            n_free += (len(members) - 1) * max(1, values.shape[1] - 1)
    if between > (1 - 1e-9) * total > 0:
        return 1.0
    if not by_chance or (between / by_chance - 1) * np.sqrt(n_free / 2) <= _LEAST_Z:
        return 0.0
    share = (between - by_chance) / (total - by_chance)
    return share if share > _MOST_EXPLAINED else 0.0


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
