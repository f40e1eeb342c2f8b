"""What is doubtful about a design, whatever its data. `check` and the analyses both say it."""

import numpy as np

from neuroabstract.analysis import design_checks
from neuroabstract.analysis.sample import Sample
from neuroabstract.core.design import Design
from neuroabstract.core.errors import listed
from neuroabstract.core.patterns import OVER_TIME
from neuroabstract.geometry.cells import Cells


def unequal_repeats(sample: Sample) -> list[str]:
    """A line if some subject has more of one cell than of another."""
    pairs = zip(sample.subjects, sample.cells, strict=True)
    if not (uneven := [subject.name for subject, cells in pairs if np.ptp(cells.weights)]):
        return []
    return [
        f"Cells have unequal numbers of repeats (subject {listed(uneven, 3)}). That makes some "
        "noisier than others and can make p too small; equalise counts to compare scores."
    ]


def runs_are_alike(design: Design, cells: Cells) -> bool:
    """Whether every run holds the cells in the same proportions."""
    assert design.runs is not None
    counts = np.zeros((len(cells), design.runs.max() + 1))
    np.add.at(counts, (cells.of_row, design.runs), 1)
    return bool(np.linalg.matrix_rank(counts) == 1)


def stray_levels(sample: Sample) -> list[str]:
    """A line for each factor with a level that comes once while others recur, as a typo would."""
    lines, design = [], sample.design
    for factor, levels, codes in zip(design.factors, design.levels, design.codes.T, strict=True):
        counts = np.bincount(codes[design.complete])
        if counts.max() > 2 and (once := [repr(levels[i]) for i in np.flatnonzero(counts == 1)]):
            lines.append(
                f"Level {listed(once, 3)} of {factor} occurs only once. Check its spelling."
            )
    return lines


def confounds(sample: Sample) -> list[str]:
    """A line for each factor that goes with the run or the order, and for a fixed order."""
    lines = []
    for f, factor in enumerate(sample.design.factors):
        if share := design_checks.share_explained_by_run(sample.designs, f):
            lines.append(
                f"Factor {factor} is confounded with run, which explains {share:.0%} of it. "
                "What differs between runs will pass for its code; mix its levels within runs."
            )
        if share := design_checks.share_of_order_explained(sample.designs, sample.onsets, f):
            lines.append(
                f"Factor {factor} is confounded with order: it explains {share:.0%} of the place "
                "in the run. Drift and fatigue will pass for its code; counterbalance it."
            )
    if between := design_checks.repeated_order(sample.designs, sample.onsets):
        lines.append(
            f"The trial order is much the same in different {' and '.join(between)}. Betas of one "
            "run share noise, and with a fixed order that looks like geometry and makes p too "
            "small. Rely on ps_cv, which it does not bias, or draw a new order each time."
        )
    return lines


def repeats_without_runs(sample: Sample) -> list[str]:
    """A line if repeats have to be taken as independent for want of a `run` column."""
    if sample.repeats != "unmarked" or all(OVER_TIME in s.provenance for s in sample.subjects):
        return []
    return [
        "There is no `run` column, so the repeats of a cell are taken to be independent. "
        "Repeats from one fMRI run are not: add the column."
    ]
