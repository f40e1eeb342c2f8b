"""What a design allows and what is wrong with it, before anything is fitted."""

from collections import Counter
from collections.abc import Iterator
from itertools import compress, islice, product
from math import prod
from operator import getitem

import numpy as np
import pandas as pd

from neuroabstract.analysis import design_remarks
from neuroabstract.analysis.loop import analyse
from neuroabstract.analysis.made_up import MadeUp
from neuroabstract.analysis.planned import DesignOptions, planned_sample
from neuroabstract.analysis.record import groups_of
from neuroabstract.analysis.sample import Sample
from neuroabstract.core.claims import NEW
from neuroabstract.core.declared import takes
from neuroabstract.core.errors import InputError, counted, joined, listed
from neuroabstract.core.groups import OBSERVATION
from neuroabstract.core.patterns import OVER_TIME
from neuroabstract.geometry.cells import partitions
from neuroabstract.geometry.parallelism import has_pair
from neuroabstract.inference.correction import ALPHA
from neuroabstract.measures.decoding import DECODE
from neuroabstract.measures.parallelism import PS
from neuroabstract.report.methods import GROUPS

Finding = tuple[str, bool, str]

_ENOUGH = 16
"""More subjects would change nothing that is said of the tests."""


@takes(DesignOptions)
def check(options: DesignOptions) -> pd.DataFrame:
    """Look for empty cells and confounds, and say what the default tests can show.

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
    findings = [*_cells(sample), *_rows(sample), *_confounds(sample), *_claims(sample)]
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
    groups = groups_of(sample)
    items = joined(groups["items"]) or "none"
    units = joined((GROUPS.get(unit, f"{unit}s") for unit in groups["units"]), "or")
    yield "repeats", False, f"Groups: {units}. Items: {items}."
    is_timed = all(OVER_TIME in subject.provenance for subject in sample.subjects)
    if sample.repeats == "unmarked" and OBSERVATION in groups["units"] and not is_timed:
        yield (
            "repeats",
            True,
            (
                "There is no `run` column, so the repeats of a cell are taken to be independent. "
                "Repeats from one fMRI run are not: add the column."
            ),
        )


def _confounds(sample: Sample) -> Iterator[Finding]:
    lines = design_remarks.order_confounds(sample)
    for factor in sample.design.factors:
        if all(units := [design.shared.confound(factor) for design in sample.designs]):
            lines.append(f"Factor {factor} has no p: each level lies in one {units[0]} of its own.")
    yield from (("confounds", True, line) for line in lines)
    known = {"run": sample.design.runs is not None, "onset": sample.onsets[0] is not None}
    checked = " or ".join(key.replace("onset", "order") for key in known if known[key])
    absent = " or ".join(f"`{key}`" for key in known if not known[key])
    found = f"No factor is confounded with {checked}. " if checked and not lines else ""
    found += f"There is no {absent} column to check. " if absent else ""
    if flaws := design_remarks.dependences(sample):
        found += f"The default test allows for it that {joined(flaws)}, and shuffled labels do not."
    yield from [("confounds", False, found.strip())] * bool(found)


def _claims(sample: Sample) -> Iterator[Finding]:
    """What the default tests can show. They are run on noise, so this is what they really do."""
    for name, measure in {"ps and ccgp": PS, "decode": DECODE}.items():
        options = measure.options(None, n_jobs=1)
        try:
            analysis = analyse(
                measure,
                MadeUp(sample.some(range(len(sample.subjects))[:_ENOUGH]), (1, 4), 0),
                options,
                None,
            )
        except InputError as error:
            yield "smallest p", False, f"Not possible, {name}: {error}"
            continue
        tested = ~np.isnan(analysis.test["p"][:, 0])
        floors = {f: x["smallest_p"] for f, x in compress(analysis.tests.items(), tested)}
        is_drawn = (1.5 / options.permutations).__gt__
        each = listed(
            f"{f} {'below 0.001' if is_drawn(p) else f'{p:.3g}'}" for f, p in floors.items()
        )
        yield "smallest p", max(floors.values(), default=0) > ALPHA, f"For {name}: {each}."
        scopes = dict(
            compress(zip(analysis.tests, analysis.test.get("scope", ()), strict=False), tested)
        )
        if wide := [factor for factor, scope in scopes.items() if scope == NEW]:
            yield "claims", False, f"There are enough contexts to call {joined(wide)} abstract."
        if narrow := [factor for factor in scopes if factor not in wide]:
            yield (
                "claims",
                False,
                (
                    f"A code of {joined(narrow, 'or')} can be shown to be aligned in these "
                    "contexts alone. For new ones, (levels - 1) × contexts must be at least 4."
                ),
            )
