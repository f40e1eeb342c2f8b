"""What a design allows and what is wrong with it, before anything is fitted."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice, product
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from neuroabstract.analysis import design_remarks
from neuroabstract.analysis.measure import Measure
from neuroabstract.analysis.planned import DesignOptions, planned_sample
from neuroabstract.analysis.sample import Sample
from neuroabstract.analysis.testing import shuffles
from neuroabstract.core.declared import takes
from neuroabstract.core.errors import InputError, counted, listed, named
from neuroabstract.core.limits import MAX_PERMUTATIONS
from neuroabstract.geometry.parallelism import has_pair
from neuroabstract.geometry.partitions import partitions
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
    confounds = design_remarks.confounds(sample)
    findings = [
        *_cells(sample),
        *_unmatched(sample),
        *_repeats(sample),
        *(("confounds", True, line) for line in confounds),
        *(() if confounds else [("confounds", False, _unconfounded(sample))]),
        *_smallest_p(sample),
    ]
    return pd.DataFrame(findings, columns=["topic", "problem", "finding"])


def _cells(sample: Sample) -> Iterator[Finding]:
    factors = sample.design.factors
    # A level is no part of the design if all its rows lack another factor.
    used = [np.unique(codes).tolist() for codes in np.vstack([u.levels for u in sample.cells]).T]
    n_cells = prod(map(len, used))
    sizes = " × ".join(f"{f} ({len(names)})" for f, names in zip(factors, used, strict=True))
    yield (
        "design",
        False,
        f"{counted(len(sample.subjects), 'subject')}, {n_cells:,} cells: {sizes}.",
    )
    yield from (
        ("design", True, line) for line in sample.warnings + design_remarks.stray_levels(sample)
    )
    gaps: dict[str, list[str]] = {}
    levels = sample.design.levels
    for subject, cells in zip(sample.subjects, sample.cells, strict=True):
        if n_empty := n_cells - len(cells.levels):
            held = set(map(tuple, cells.levels.tolist()))
            empty = (cell for cell in product(*used) if cell not in held)
            names = [
                " ".join(f"{f}={its[c]}" for f, its, c in zip(factors, levels, cell, strict=True))
                for cell in islice(empty, 6)
            ]
            shown = "; ".join(names if n_empty <= 6 else [*names, "…"])
            words = f"{counted(n_empty, 'empty cell')}: {shown}"
            gaps.setdefault(words, []).append(subject.name)
    for words, subjects in gaps.items():
        yield "cells", True, f"Subject {listed(subjects, 4)} has {words}."
    if not gaps:
        yield "cells", False, "No cell is empty."
    for f, factor in enumerate(factors if len(factors) > 1 else ()):
        if not any(has_pair(cells.grids[f]) for cells in sample.cells):
            yield "cells", True, f"No two levels of {factor} share two contexts, so it has no PS."


def _unmatched(sample: Sample) -> Iterator[Finding]:
    counts: Counter[str] = Counter()
    for entry in sample.left_out:
        counts[entry["reason"]] += entry.get("unmatched_rows", 0)
    for reason, n in (+counts).items():
        yield "rows", False, f"{counted(n, 'row')} got no value, with {reason}."


def _repeats(sample: Sample) -> Iterator[Finding]:
    counts = Counter(int(partitions(design).max()) + 1 for design in sample.designs)
    each = listed(f"{n} in {counted(count, 'subject')}" for n, count in sorted(counts.items()))
    need = " With one, there is no ps_cv and no decoding within the subject." if 1 in counts else ""
    yield "repeats", False, f"Independent partitions: {each}.{need}"
    lines = design_remarks.unequal_repeats(sample) + design_remarks.repeats_without_runs(sample)
    yield from (("repeats", True, line) for line in lines)


def _unconfounded(sample: Sample) -> str:
    known = {"run": sample.design.runs is not None, "order": sample.onsets[0] is not None}
    checked, unknown = ([key for key in known if known[key] == has] for has in (True, False))
    found = f"No factor is confounded with {' or '.join(checked)}. " if checked else ""
    columns = " or ".join("`onset`" if key == "order" else "`run`" for key in unknown)
    return found + f"There is no {columns} column to check." if unknown else found.strip()


def _smallest_p(sample: Sample) -> Iterator[Finding]:
    tests: dict[str, tuple[Measure, Any]] = {"ps and ccgp": (PS, {})}
    if len(sample.subjects) > 1:
        tests[f"ps and ccgp with {named('shuffle', 'shared')}"] = PS, {"shuffle": "shared"}
    if sample.design.runs is not None:
        tests[f"ps with {named('null', 'within-run')}"] = PS, {"null": "within-run"}
    for name, (measure, given) in (tests | {"decode": (DECODE, {})}).items():
        options = measure.options(None, permutations=MAX_PERMUTATIONS, **given)
        try:
            floors = [
                s.smallest_p
                for s in shuffles(measure.planned(sample, options), options, len(sample.subjects))
            ]
        except InputError as error:
            yield "smallest p", False, f"Not possible, {name}: {error}"
            continue
        words = (f"{p:.3g}" if p > 1 / MAX_PERMUTATIONS else "below 1e-06" for p in floors)
        each = listed(f"{f} {p}" for f, p in zip(sample.design.factors, words, strict=True))
        yield "smallest p", max(floors) > ALPHA, f"For {name}: {each}."
