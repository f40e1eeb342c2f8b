"""A sample without data: the design of a study that is planned, or not yet fitted."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from neuroabstract.analysis.sample import Sample
from neuroabstract.core.declared import option
from neuroabstract.core.design import RUN, in_natural_order
from neuroabstract.core.errors import InputError, errors_in
from neuroabstract.core.options import EventOptions
from neuroabstract.core.patterns import Subject
from neuroabstract.glm.events import COLUMN_OPTIONS, event_rule, names_runs, read_events
from neuroabstract.io import bids
from neuroabstract.io.columns import Added, check_matched
from neuroabstract.io.conditions import tables_by_subject
from neuroabstract.io.inputs import InputOptions, holds_subjects
from neuroabstract.io.subjects import as_subjects


@dataclass(frozen=True, eq=False)
class DesignOptions(EventOptions):
    """For what needs only a design."""

    design: Any = option(
        ".",
        "A BIDS folder with events, a run-glm folder, SPM's folders, MNE epochs, or a table with a "
        "row per observation.",
        recorded=False,
    )


def planned_sample(options: DesignOptions) -> Sample:
    """The subjects of a design, whose data cannot be loaded."""
    design, is_path = options.design, isinstance(options.design, str | os.PathLike)
    if not (is_path and (Path(design).is_dir() or holds_subjects(Path(design)))):
        origin = str(design) if is_path else ""
        subjects = [
            _planned(name, origin, added.table, [added])
            for name, added in tables_by_subject(design, options).items()
        ]
        return Sample(subjects, options.factors or getattr(design, "factors", ()), options.select)
    tree = bids.Tree(Path(design)) if Path(design).is_dir() else None
    if tree and (tasks := tree.event_tasks(tree.subjects())):
        task = bids.choose_task(tasks, options.task, tree.root)
        rule = event_rule(task, options)
        return Sample(_from_events(tree, task, rule), rule.factors, {})
    if tree and not holds_subjects(tree.root):
        raise InputError(f"{tree.root} has no events. Give a BIDS folder, or a table.")
    given = {name: getattr(options, name) for name in ("factors", "select", *COLUMN_OPTIONS)}
    return Sample(as_subjects(InputOptions(design, **given)), options.factors, options.select)


def _from_events(tree: bids.Tree, task: str, rule: EventOptions) -> list[Subject]:
    subjects, columns = [], list(dict.fromkeys([*rule.factors, RUN, "onset"]))
    of_everyone: list[Added] = []
    for label in tree.subjects():
        tables, added = [], []
        for number, (path, run) in enumerate(_events_files(tree, label, task)):
            events = read_events(path, rule, run)
            table = events.table if names_runs(rule) else events.table.assign(**{RUN: number})
            tables.append(table.assign(onset=events.onsets).loc[events.kept, columns])
            added.append(events.added)
        if tables:
            subjects.append(_planned(label, str(tree.root), pd.concat(tables), added))
        of_everyone += added
    if not subjects:
        raise InputError(f"No subject in {tree.root} has events of task {task}. Give a table.")
    with errors_in(tree.root):
        check_matched(of_everyone)
    return subjects


def _events_files(tree: bids.Tree, label: str, task: str) -> list[tuple[Path, bids.Entities]]:
    """The file and the entities of each run that has events, its own or inherited."""
    files = [(p, bids.entities(p)) for p in tree.events(label, task)]
    for run in map(bids.run_entities, tree.functional(label, f"*_task-{task}_*bold.nii*")):
        if all(run != known for _, known in files):
            files += [(path, run) for path in tree.inherited(run, "_events.tsv")[-1:]]
    files.sort(key=lambda file: in_natural_order(file[0].name))
    return [(path, run) for path, run in files if bids.has_rows(path)]


def _planned(name: str, origin: str, table: pd.DataFrame, added: Sequence[Added]) -> Subject:
    provenance = {
        "left_out_of_input": [entry for part in added for entry in part.left_out],
        "warnings": list(dict.fromkeys(line for part in added for line in part.warnings)),
    }
    return Subject.without_data(name, origin, table, **provenance)
