"""The subjects of one analysis: their designs, and what the conditions alone can tell."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neuroabstract.core.arrays import Bools, Floats, Ints
from neuroabstract.core.catalogue import TASKS
from neuroabstract.core.design import RUN, SESSION, Design, check_factors, label_columns
from neuroabstract.core.errors import InputError, counted, errors_in, listed, named
from neuroabstract.core.groups import SHARING, GroupOptions, Sharing, sharing_of
from neuroabstract.core.limits import MAX_CELLS
from neuroabstract.core.patterns import Subject
from neuroabstract.geometry.cells import Cells
from neuroabstract.geometry.slopes import with_whole_groups
from neuroabstract.io.columns import check_spelling, comparable, find_column, matches, naming_losses
from neuroabstract.io.matching import usual_order
from neuroabstract.io.tables import labels, numbering, numbers, require_columns, respelled

_EMPTY = "no values, or only zeros"


class Sample:
    """Subjects with one design. All that the conditions can tell is checked before data is read.

    Attributes
    ----------
    subjects
        Those who have usable observations.
    rows, designs, cells, onsets
        For each of them: those observations, in an order that does not depend on the table's; their
        design; its cells; and any `onset` column.
    left_out
        Observations and subjects that are not used, with reasons.
    """

    def __init__(
        self,
        subjects: Sequence[Subject],
        factors: Sequence[str],
        select: Mapping[str, Sequence[str]],
        grouping: GroupOptions | None = None,
        missing: Mapping[str, Ints] | None = None,
    ) -> None:
        self._grouping = grouping or GroupOptions()
        self.left_out: list[dict[str, Any]] = [
            {"subject": subject.name} | entry
            for subject in subjects
            for entry in subject.provenance.get("left_out_of_input", ())
        ]
        self.warnings = _remarks_on_inputs(subjects)
        self.simulated = any(subject.provenance.get("simulated") for subject in subjects)
        known = (t.factors for t in TASKS.values() if {*t.factors} <= {*subjects[0].conditions})
        factors = tuple(factors) or subjects[0].factors or next(known, ())
        factors += tuple(name for name in self._grouping.numeric if name not in factors)
        tables = [_key_columns(subject, factors, select) for subject in subjects]
        everyone = pd.concat(tables, ignore_index=True)
        owners = np.split(np.arange(len(everyone)), np.cumsum(list(map(len, tables)))[:-1])
        empty = np.zeros(len(everyone), bool)
        for subject, rows in zip(subjects, owners, strict=True):
            empty[rows[(missing or {}).get(subject.name, [])]] = True
        with errors_in(subjects[0].table_origin):
            for factor in factors if subjects[0].origin else ():
                check_spelling(everyone[factor].unique(), factor)
            with naming_losses(self.left_out, {}):
                selected = _selected(everyone, select)
            # A selection is no cause if it kept all rows, or if a factor never had two levels.
            is_cause = not selected.all() and everyone[list(factors)].nunique().min() > 1
            self._select = select if is_cause else {}
            with self.naming_losses():
                whose = np.repeat(np.arange(len(tables)), list(map(len, tables)))
                numeric = self._grouping.numeric
                self.design = _design(everyone, factors, selected & ~empty, numeric, whose)
        self._selects_subjects = any(all(t[key].nunique() == 1 for t in tables) for key in select)
        self.subjects: list[Subject] = []
        self.designs: list[Design] = []
        self.cells: list[Cells] = []
        self.onsets: list[Floats | None] = []
        self.rows: list[Ints] = []
        for subject, rows in zip(subjects, owners, strict=True):
            self._admit(subject, self.design[rows], selected[rows], empty[rows])
        if lost := [entry for entry in self.left_out if entry["reason"] == _EMPTY]:
            count, names = sum(e["observations"] for e in lost), [e["subject"] for e in lost]
            self.warnings.append(
                f"Left out {counted(count, 'observation')} that held no values, or only zeros "
                f"where those are no measurement (subject {listed(names, 5)})."
            )

    def naming_losses(self) -> AbstractContextManager[None]:
        """Make errors about the design say which rows a split, a lookup or `select` left out."""
        return naming_losses(self.left_out, self._select)

    def some(self, numbers: Iterable[int], rows: Sequence[Bools] = ()) -> "Sample":
        """Only some subjects, and perhaps only some of each one's used observations."""
        part, numbers = copy(self), list(numbers)
        for name in ("subjects", "rows", "designs", "cells", "onsets"):
            vars(part)[name] = [vars(self)[name][number] for number in numbers]
        for n, kept in enumerate(rows):
            part.rows[n], part.designs[n] = (
                part.rows[n][kept],
                part.designs[n][np.flatnonzero(kept)],
            )
            part.cells[n], part.onsets[n] = Cells.from_design(part.designs[n]), None
        return part

    def cells_by_run(self) -> list[Cells]:
        """Each subject's cells, apart in each run."""
        if self.design.runs is None:
            raise InputError("The null within-run needs the run of each row. Add a `run` column.")
        pairs = zip(self.subjects, self.designs, strict=True)
        return [_cells(subject, design, by_run=True) for subject, design in pairs]

    def column(self, name: str) -> "list[pd.Series[Any]]":
        """For each subject, another column of the conditions at the used observations."""
        pairs, factors = zip(self.subjects, self.rows, strict=True), self.design.factors
        return [_key_columns(s, factors, [name])[name].iloc[rows] for s, rows in pairs]

    @property
    def repeats(self) -> str:
        """Whether cells are repeated in `runs`, by independent `items`, `unmarked`, or `none`."""
        if self.design.runs is None and all(s.provenance.get("independent") for s in self.subjects):
            return "items"
        pairs = zip(self.designs, self.cells, strict=True)
        if all(len(design) == len(cells) for design, cells in pairs):
            return "none"
        return "unmarked" if self.design.runs is None else "runs"

    def _admit(self, subject: Subject, design: Design, selected: Bools, empty: Bools) -> None:
        unlabelled = selected & ~empty & ~design.complete
        reasons = {"not selected": ~selected, "no value for a factor": unlabelled, _EMPTY: empty}
        for reason, lost in reasons.items():
            entry = {"subject": subject.name, "observations": int(lost.sum()), "reason": reason}
            which = {"rows": (np.flatnonzero(lost) + 1).tolist()} if lost is empty else {}
            self.left_out += [entry | which] if lost.any() else []
        is_wanted = bool(selected.any()) or not self._selects_subjects
        if not len(rows := np.flatnonzero(design.complete)):
            self.left_out.append({"subject": subject.name, "reason": "no usable observations"})
            self.warnings += [f"Subject {subject.name} has no usable observations."] * is_wanted
            return
        rows = rows[usual_order(design[rows], subject.conditions.iloc[rows])]
        times = numbering(subject.conditions.iloc[rows], "onset")
        design, onsets = design[rows], None if times is None else times.to_numpy()
        with errors_in(subject.table_origin):
            design = replace(design, sharing=self._sharing(subject, rows, design, onsets))
        design = design if design.quantities is None else with_whole_groups(design)
        self.subjects.append(subject)
        self.rows.append(rows)
        self.designs.append(design)
        self.cells.append(_cells(subject, design, by_run=False))
        self.onsets.append(onsets)

    def _sharing(
        self, subject: Subject, rows: Ints, design: Design, onsets: Floats | None
    ) -> Sharing:
        if SHARING in subject.provenance:
            return Sharing.from_lists(subject.provenance[SHARING])[rows]
        table = label_columns(subject.conditions.iloc[rows])
        if subject.origin:
            table = respelled(table, design.factors)
        block, items = self._grouping.block_column, self._grouping.items
        block = block and find_column(table, block, "block_column")
        items = items if items in (None, "none") else find_column(table, str(items), "items")
        levels = dict(zip(design.factors, design.codes.T, strict=True))
        return sharing_of(table, levels, design.runs, onsets, block, items)


def _design(
    table: pd.DataFrame, factors: Sequence[str], chosen: Bools, numeric: Sequence[str], whose: Ints
) -> Design:
    """The design in which only chosen rows are complete. A level that no such row has is none."""
    table = table.assign(**{name: _as_numbers(table[name], chosen) for name in numeric})
    used = chosen & table[list(factors)].notna().all(axis=1).to_numpy()
    if not used.any():
        fix = f"Check {named('factors')} and {named('select')}"
        raise InputError(f"No observation is selected and has a value for every factor. {fix}.")
    values = table[list(numeric)][used]
    contexts = [whose[used], *(table[f][used] for f in factors if f not in numeric)]
    for name, column in values.items():
        above = (
            column > column.groupby(contexts, observed=True).transform("mean") + 1e-9 * column.std()
        )
        if not above.any():
            raise InputError(
                f"The numeric factor '{name}' has one value in each context, and so no slope. "
                "Leave out the factor that fixes it."
            )
        table[name] = (2 * above - 1).astype("Int64")
    levels = {} if used.all() else {f: table[f].astype("category").where(used) for f in factors}
    design = Design.from_table(table.assign(**levels), factors)
    if design.runs is not None and design.runs[used].min() < 0:
        raise InputError("An observation has no run. Fill in every row, or drop the column.")
    z = ((values - values.mean()) / values.std(ddof=0)).reindex(table.index, columns=list(factors))
    return replace(design, quantities=z.to_numpy(float)) if numeric else design


def _as_numbers(column: "pd.Series[Any]", chosen: Bools) -> Floats:
    cells = column.astype(object).where(chosen & column.notna().to_numpy(), "nan").astype(str)
    try:
        values = numbers(cells.astype(object).to_frame(), Path())[:, 0]
    except InputError as error:
        cause = str(error).partition("': ")[2]
        raise InputError(f"In the numeric factor '{column.name}', {cause}") from None
    return np.where(np.isfinite(values), values, np.nan)


def _cells(subject: Subject, design: Design, *, by_run: bool) -> Cells:
    if len(cells := Cells.from_design(design, by_run=by_run)) > MAX_CELLS:
        raise InputError(
            f"Subject {subject.name} has {len(cells):,} cells and the limit is "
            f"{MAX_CELLS:,}{', counted by run' if by_run else ''}. Use fewer factors or levels."
        )
    return cells


def _key_columns(subject: Subject, factors: Sequence[str], others: Collection[str]) -> pd.DataFrame:
    table = subject.conditions
    if subject.origin:  # Files are typed by people; a DataFrame is taken to the letter.
        table = respelled(table, [*factors, *others])
    with errors_in(subject.table_origin):
        check_factors(table, factors)
        require_columns(table, others, "The table")
    table = table.loc[:, table.columns.isin([*factors, *others, SESSION, RUN])]
    if subject.factors and subject.origin:  # A store tidies only the factors it was made with.
        table = table.assign(**{f: labels(table[f]) for f in factors if table[f].dtype == object})
    return table


def _selected(table: pd.DataFrame, select: Mapping[str, Sequence[str]]) -> Bools:
    for column, values in select.items():
        seen = set(map(comparable, table[column].unique()))
        if absent := [value for value in values if comparable(value) not in seen]:
            raise InputError(
                f"No observation has {column}={absent[0]}. "
                f"Choose {named('select')} from its values: {listed(sorted(seen))}."
            )
    return np.asarray(matches(table, select).all(axis=0))


def _remarks_on_inputs(subjects: Sequence[Subject]) -> list[str]:
    remarks = [*dict.fromkeys(line for s in subjects for line in s.provenance.get("warnings", ()))]
    first = subjects[0].provenance.get("settings", {})
    for subject in subjects:
        used = subject.provenance.get("settings", {})
        if differing := [key for key in first | used if first.get(key) != used.get(key)]:
            names = f"Subjects {subjects[0].name} and {subject.name}"
            cause = f"{names} were fitted with different settings ({listed(differing)})."
            return [*remarks, f"{cause} Run run-glm again for everyone."]
    return remarks
