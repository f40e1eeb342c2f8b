"""A sample without data: the design of a study that is planned, or not yet fitted."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from neuroabstract.analysis.sample import Sample
from neuroabstract.core.declared import option
from neuroabstract.core.design import RUN, SUBJECT, in_natural_order
from neuroabstract.core.errors import InputError, errors_in
from neuroabstract.core.groups import GroupOptions
from neuroabstract.core.options.inputs import EventOptions, path_of
from neuroabstract.core.patterns import Subject
from neuroabstract.glm.events import COLUMN_OPTIONS, event_rule, names_runs, read_events
from neuroabstract.io import bids
from neuroabstract.io.columns import check_matched, naming_losses
from neuroabstract.io.conditions import completed, open_conditions, rows_by_subject
from neuroabstract.io.inputs import InputOptions, holds_subjects
from neuroabstract.io.subjects import as_subjects


@dataclass(frozen=True, eq=False)
class DesignOptions(GroupOptions, EventOptions):
    """For what needs only a design."""

    design: Any = option(
        ".",
        "A BIDS folder with events, a run-glm folder, SPM's folders, MNE epochs, NWB files, or a "
        "table with a row per observation.",
        recorded=False,
    )


def planned_sample(options: DesignOptions) -> Sample:
    """The subjects of a design, whose data cannot be loaded."""
    design, origin = options.design, path_of(options.design)
    tree = bids.Tree(Path(origin)) if origin and Path(origin).is_dir() else None
    if tree and (tasks := tree.event_tasks(tree.subjects())):
        task = bids.choose_task(tasks, options.task, tree.root)
        rule = event_rule(task, options)
        subjects = _from_events(tree, task, rule)
        with naming_losses((), rule.select):
            return Sample(subjects, rule.factors, {}, options)
    if origin and holds_subjects(Path(origin)):
        given = {name: getattr(options, name) for name in ("factors", "select", *COLUMN_OPTIONS)}
        return Sample(
            as_subjects(InputOptions(design, **given)), options.factors, options.select, options
        )
    if tree:
        raise InputError(f"{tree.root} has no events. Give a BIDS folder, or a table.")
    table = open_conditions(design, options)
    with errors_in(origin):
        rows = rows_by_subject(table if SUBJECT in table else table.assign(**{SUBJECT: "01"}))
        each = [Subject(n, origin, table.iloc[rows[n]], table_origin=origin) for n in sorted(rows)]
        subjects = completed(each, options)
    factors = options.factors or getattr(design, "factors", ())
    return Sample(subjects, factors, options.select, options)


def _from_events(tree: bids.Tree, task: str, rule: EventOptions) -> list[Subject]:
    subjects, added, origin = [], [], str(tree.root)
    columns = list(dict.fromkeys([*rule.factors, RUN, "onset"]))
    for label in tree.subjects():
        runs = [read_events(path, rule, run) for path, run in _events_files(tree, label, task)]
        tables = []
        for number, events in enumerate(runs):
            table = events.table if names_runs(rule) else events.table.assign(**{RUN: number})
            tables.append(table.assign(onset=events.onsets).loc[events.kept, columns])
        if runs:
            subject = Subject(label, origin, pd.concat(tables), table_origin=origin)
            for events in runs:
                subject = events.added.noted_in(subject)
                added.append(events.added)
            subjects.append(subject)
    if not subjects:
        raise InputError(f"No subject in {tree.root} has events of task {task}. Give a table.")
    with errors_in(tree.root):
        check_matched(added)
    return subjects


def _events_files(tree: bids.Tree, label: str, task: str) -> list[tuple[Path, bids.Entities]]:
    """The file and the entities of each run that has events, its own or inherited."""
    files = [(p, bids.entities(p)) for p in tree.events(label, task)]
    for run in map(bids.run_entities, tree.functional(label, f"*_task-{task}_*bold.nii*")):
        if all(run != known for _, known in files):
            files += [(path, run) for path in tree.inherited(run, "_events.tsv")[-1:]]
    files.sort(key=lambda file: in_natural_order(file[0].name))
    return [(path, run) for path, run in files if bids.has_rows(path)]
