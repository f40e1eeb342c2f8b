"""Quality checks, from a result's record and tables."""

from collections.abc import Iterator
from typing import NamedTuple, cast

import pandas as pd

from neuroabstract.core.axes import FACTOR, target_noun
from neuroabstract.core.errors import counted, joined, listed
from neuroabstract.core.record import Record, RegionRecord, unit_of
from neuroabstract.glm.design import HIGH_INFLATION
from neuroabstract.inference.correction import ALPHA

_HIGH_MOTION = 0.5
"""Mean framewise displacement in mm: a lenient bar for task fMRI."""

_MANY_FRAMES = 0.25


class Check(NamedTuple):
    """One line of the report's quality table."""

    name: str
    passed: bool
    finding: str


def checks(record: Record, table: pd.DataFrame, runs: pd.DataFrame | None) -> list[Check]:
    """Those that apply, and then every warning. `runs` has the columns of `runs.tsv`."""
    found = [*_of_regions(cast(RegionRecord, record), table)] if "measure" in record else []
    found += _of_runs(runs) if runs is not None and len(runs) else []
    if fitted := record.get("first_level"):
        mixed = ["Subjects were fitted with different settings."] if fitted["settings"][1:] else []
        found += [Check("First level", False, line) for line in mixed + fitted["warnings"]]
    return found + [Check("Warning", False, line) for line in record.get("warnings", ())]


def _of_regions(record: RegionRecord, table: pd.DataFrame) -> Iterator[Check]:
    scored = table[record["measure"]["column"]].notna()
    targets = record["axes"]["targets"]
    keys = [*record["axes"]["family"], *([target_noun(targets)] if targets else [])]
    what = f"combinations of {joined(keys)}" if keys[1:] else "regions"
    finding = f"{scored.sum():,} of {len(table):,} {what} have a score."
    yield Check("Coverage", bool(scored.all()), finding)
    if scored.any():
        least, n_subjects = int(table.loc[scored, "n_subjects"].min()), len(record["subjects"])
        unit = unit_of(record)
        finding = f"Every score rests on at least {least} of {counted(n_subjects, unit)}."
        yield Check("Subjects", least == n_subjects, finding)
    if floors := [test["smallest_p"] for test in record["tests"].values()]:
        floor, settings, noun = max(floors), record["settings"], target_noun(targets or [FACTOR])
        finding = f"With the fewest shuffles of any {noun}, p can fall to {floor:.3g}."
        if settings["family"] != "regions" and not (settings["fdr"] or "spans_targets" in record):
            n_targets = sum(test["regions_in_family"] > 0 for test in record["tests"].values())
            floor = min(1, floor * n_targets)
            finding += f" Corrected over all {n_targets}, that is {floor:.3g}."
        yield Check("Resolution of p", floor <= ALPHA, finding)


def _of_runs(runs: pd.DataFrame) -> Iterator[Check]:
    shares = runs["n_censored"] / runs["n_frames"]
    for name, values, bar, words, form in (
        ("Head motion", runs["mean_fd"], _HIGH_MOTION, "mean framewise displacement", "{:.2f} mm"),
        ("Frames", shares, _MANY_FRAMES, "share of frames left out", "{:.0%}"),
        ("Collinearity", runs["max_vif"], HIGH_INFLATION, "variance inflation", "{:.1f}"),
    ):
        if values.isna().all():
            yield Check(name, False, f"No run has a known {words}.")
            continue
        over = runs.loc[values > bar, "run"]
        finding = f"The highest {words} of a run is {form.format(values.max())}. "
        finding += f"Runs over {form.format(bar)}: {listed(over, 5)}."
        yield Check(name, over.empty, finding)
