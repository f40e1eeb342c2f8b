"""What a design allows and what is wrong with it, before anything is fitted."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice, product
from math import prod
from operator import getitem
from typing import Any

import pandas as pd

from neuroabstract.analysis import design_remarks
from neuroabstract.analysis.loop import shuffles_of
from neuroabstract.analysis.measure import Measure
from neuroabstract.analysis.planned import DesignOptions, planned_sample
from neuroabstract.analysis.sample import Sample
from neuroabstract.core.declared import takes
from neuroabstract.core.errors import InputError, counted, listed, named
from neuroabstract.core.limits import MAX_PERMUTATIONS
from neuroabstract.geometry.cells import partitions
from neuroabstract.geometry.parallelism import has_pair
from neuroabstract.inference.correction import ALPHA
from neuroabstract.measures.decoding import DECODE
from neuroabstract.measures.parallelism import PS

Finding = tuple[str, bool, str]


@takes(DesignOptions)
def check(options: DesignOptions) -> pd.DataFrame:
    """Look for empty cells and factors confounded with run or order, and find the smallest p.

    Order is checked if a table has an `onset` column.

    Returns
    -------
    DataFrame
        A row per `finding`, with its `topic` and whether it is a `problem`.

    Examples
    --------
    >>> findings = na.check({"a": [0, 0, 1], "b": [0, 1, 0]}, factors=["a", "b"])
    >>> findings.query("problem")["finding"].iloc[0]
    'Subject 01 has 1 empty cell: a=1 b=1.'
    """
    sample = planned_sample(options)
    findings = [*_cells(sample), *_rows(sample), *_confounds(sample), *_smallest_p(sample)]
    return pd.DataFrame(findings, columns=["topic", "problem", "finding"])


def _cells(sample: Sample) -> Iterator[Finding]:
    factors, levels = sample.design.factors, sample.design.levels
    shape = tuple(map(len, levels))
    sizes = " × ".join(f"{factor} ({n})" for factor, n in zip(factors, shape, strict=True))
    n_subjects, n_cells = len(sample.subjects), prod(shape)
    yield "design", False, f"{counted(n_subjects, 'subject')}, {n_cells:,} cells: {sizes}."
    for line in sample.warnings + design_remarks.stray_levels(sample):
        yield "design", True, line
    labels = [[f"{f}={level}" for level in own] for f, own in zip(factors, levels, strict=True)]
    gaps: dict[str, list[str]] = {}
    for subject, cells in zip(sample.subjects, sample.cells, strict=True):
        if n_empty := n_cells - len(cells.levels):
            held = set(map(tuple, cells.levels.tolist()))
            empty = (cell for cell in product(*map(range, shape)) if cell not in held)
            names = [" ".join(map(getitem, labels, cell)) for cell in islice(empty, 6)]
            shown = "; ".join(names if n_empty <= 6 else [*names, "…"])
            gaps.setdefault(f"{counted(n_empty, 'empty cell')}: {shown}", []).append(subject.name)
    for words, subjects in gaps.items():
        yield "cells", True, f"Subject {listed(subjects, 4)} has {words}."
    if not gaps:
        yield "cells", False, "No cell is empty."
    for f, factor in enumerate(factors if len(factors) > 1 else ()):
        if not any(has_pair(cells.grids[f]) for cells in sample.cells):
            yield "cells", True, f"No two levels of {factor} share two contexts, so it has no PS."


def _rows(sample: Sample) -> Iterator[Finding]:
    """The rows that a split or a lookup did not match, and those that repeat a cell."""
    unmatched: Counter[str] = Counter()
    for entry in sample.left_out:
        unmatched[entry["reason"]] += entry.get("unmatched_rows", 0)
    for reason, n in (+unmatched).items():
        yield "rows", False, f"{counted(n, 'row')} got no value, with {reason}."
    counts = Counter(int(partitions(design).max()) + 1 for design in sample.designs)
    each = listed(f"{n} in {counted(count, 'subject')}" for n, count in sorted(counts.items()))
    need = " With one, there is no ps_cv and no decoding within the subject." if 1 in counts else ""
    yield "repeats", False, f"Independent partitions: {each}.{need}"
    lines = design_remarks.unequal_repeats(sample) + design_remarks.repeats_without_runs(sample)
    yield from (("repeats", True, line) for line in lines)


def _confounds(sample: Sample) -> list[Finding]:
    if lines := design_remarks.confounds(sample):
        return [("confounds", True, line) for line in lines]
    known = {"run": sample.design.runs is not None, "onset": sample.onsets[0] is not None}
    checked = " or ".join(key.replace("onset", "order") for key in known if known[key])
    absent = " or ".join(f"`{key}`" for key in known if not known[key])
    found = f"No factor is confounded with {checked}. " if checked else ""
    found += f"There is no {absent} column to check." if absent else ""
    return [("confounds", False, found.strip())]


def _smallest_p(sample: Sample) -> Iterator[Finding]:
    tests: dict[str, tuple[Measure, Any]] = {"ps and ccgp": (PS, {})}
    if (n_subjects := len(sample.subjects)) > 1:
        tests[f"ps and ccgp with {named('shuffle', 'shared')}"] = PS, {"shuffle": "shared"}
    if sample.design.runs is not None:
        tests[f"ps with {named('null', 'within-run')}"] = PS, {"null": "within-run"}
    for name, (measure, given) in (tests | {"decode": (DECODE, {})}).items():
        options = measure.options(None, permutations=MAX_PERMUTATIONS, **given)
        try:
            plan = measure.planned(sample, options)
            floors = [each.smallest_p for each in shuffles_of(plan, options, n_subjects)]
        except InputError as error:
            yield "smallest p", False, f"Not possible, {name}: {error}"
            continue
        words = (f"{p:.3g}" if p > 1 / MAX_PERMUTATIONS else "below 1e-06" for p in floors)
        each = listed(f"{f} {p}" for f, p in zip(sample.design.factors, words, strict=True))
        yield "smallest p", max(floors) > ALPHA, f"For {name}: {each}."
