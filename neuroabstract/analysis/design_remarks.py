"""What is doubtful about a design, whatever its data. `check` and the analyses both say it."""

from collections.abc import Iterable, Sequence
from itertools import zip_longest

import numpy as np

from neuroabstract.analysis.sample import Sample
from neuroabstract.core.arrays import Floats, Ints, number_rows
from neuroabstract.core.design import Design
from neuroabstract.core.errors import listed
from neuroabstract.core.patterns import OVER_TIME

_MOST_EXPLAINED = 0.2
_MOST_AGREEMENT = 0.4
_LEAST_Z = 3.5


def unequal_repeats(sample: Sample) -> list[str]:
    """A line if some subject has more of one cell than of another."""
    pairs = zip(sample.subjects, sample.cells, strict=True)
    if not (uneven := [subject.name for subject, cells in pairs if np.ptp(cells.weights)]):
        return []
    return [
        f"Cells have unequal numbers of repeats (subject {listed(uneven, 3)}). That makes some "
        "noisier than others and can make p too small; equalise counts to compare scores."
    ]


def stray_levels(sample: Sample) -> list[str]:
    """A line for each factor with a level that comes once while others recur, as a typo would."""
    lines, design = [], sample.design
    for factor, levels, codes in zip(design.factors, design.levels, design.codes.T, strict=True):
        counts = np.bincount(codes[design.complete])
        once = listed((repr(levels[i]) for i in np.flatnonzero(counts == 1)), 3)
        if counts.max() > 2 and 1 in counts:
            lines.append(f"Level {once} of {factor} occurs only once. Check its spelling.")
    return lines


def repeats_without_runs(sample: Sample) -> list[str]:
    """A line if repeats have to be taken as independent for want of a `run` column."""
    if sample.repeats != "unmarked" or all(OVER_TIME in s.provenance for s in sample.subjects):
        return []
    return [
        "There is no `run` column, so the repeats of a cell are taken to be independent. "
        "Repeats from one fMRI run are not: add the column."
    ]


def confounds(sample: Sample) -> list[str]:
    """A line for each factor that goes with the run or the order, and for a fixed order."""
    timed = zip(sample.designs, sample.onsets, strict=True)
    subjects = [_runs_in_time(design, onsets) for design, onsets in timed if onsets is not None]
    lines, runs = [], [run for own in subjects for run in own]
    places = np.array([(place + 0.5) / len(run) for run in runs for place in range(len(run))])
    for f, factor in enumerate(sample.design.factors):
        one_hot = np.eye(len(sample.design.levels[f]))
        if share := _share_explained((one_hot[d.codes[:, f]], d.runs) for d in sample.designs):
            lines.append(
                f"Factor {factor} is confounded with run, which explains {share:.0%} of it. "
                "What differs between runs will pass for its code; mix its levels within runs."
            )
        if runs and (share := _share_explained([(places[:, None], np.vstack(runs)[:, f])])):
            lines.append(
                f"Factor {factor} is confounded with order: it explains {share:.0%} of the place "
                "in the run. Drift and fatigue will pass for its code; counterbalance it."
            )
    same_number = ([run for run in each if run is not None] for each in zip_longest(*subjects))
    agreement = {"runs": _agreement(subjects), "subjects": _agreement(same_number)}
    if between := [name for name, share in agreement.items() if share > _MOST_AGREEMENT]:
        lines.append(
            f"The trial order is much the same in different {' and '.join(between)}. Betas of one "
            "run share noise, and with a fixed order that looks like geometry and makes p too "
            "small. Rely on ps_cv, which it does not bias, or draw a new order each time."
        )
    return lines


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
