"""A study's preprocessed runs, each paired with its events by entities and never by position."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from neuroabstract.core.design import in_natural_order
from neuroabstract.core.errors import InputError, listed, named
from neuroabstract.io import bids
from neuroabstract.io.layouts import Layout, RunFiles, open_layout
from neuroabstract.io.tables import read_table


@dataclass(frozen=True, kw_only=True)
class Run(RunFiles):
    """A run that also has events, with the raw dataset's sidecars, the most specific last."""

    events: Path
    raw_sidecars: tuple[Path, ...]

    @property
    def name(self) -> str:
        """The run's entities as they stand in a file name."""
        return bids.run_name(self.entities)


@dataclass
class Participant:
    """One subject's runs.

    Attributes
    ----------
    left_out
        The name of each run that cannot be used, or of the subject, and why.
    error
        Why the subject's files cannot be sorted out or fitted, if they cannot.
    """

    label: str
    runs: list[Run] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    error: InputError | None = None


@dataclass(frozen=True)
class Study:
    """Everyone who was asked for, whether or not they have runs of the task."""

    task: str
    root: Path
    derivatives: Path
    participants: list[Participant]
    simulated: bool
    warnings: list[str]


def find_study(
    root: Path,
    derivatives: Path | None,
    *,
    task: str | None,
    labels: Sequence[str],
    space: str | None,
    run_pattern: str | None,
) -> Study:
    """Find and pair the files of one task. No image is opened."""
    raw = bids.Tree(root)
    layout = open_layout(root, derivatives, space, run_pattern)
    with_folder = {*raw.subjects(), *layout.subjects()}
    known = sorted(with_folder | _listed_participants(root), key=in_natural_order)
    subjects = list(dict.fromkeys(label.removeprefix("sub-") for label in labels)) or known
    for subject in subjects:
        if subject not in known:
            raise InputError(f"There is no sub-{subject} in {root}. It has {listed(known)}.")

    tasks = {name for subject in subjects for name in layout.tasks(subject)}
    if not tasks:
        raise InputError(f"For {listed(subjects, 3)}, {layout.root} has {layout.wanted}.")
    with_events = raw.event_tasks(subjects)
    imaged = {name.lower() for name in tasks}
    usable = {name for name in with_events if "" in imaged or name.lower() in imaged}
    if not usable:
        raise InputError(
            f"{root.absolute()} has no events for the preprocessed runs (task {listed(tasks)}). "
            "Give the BIDS folder that holds their _events.tsv files."
        )
    task = bids.choose_task(usable, task, root)

    participants = [Participant(subject) for subject in subjects]
    for participant in participants:
        try:
            _pair(participant, task, raw, layout)
        except InputError as error:
            participant.error = error
        if not (participant.runs or participant.left_out or participant.error):
            participant.left_out[f"sub-{participant.label}"] = (
                f"no runs of task {task}"
                if participant.label in with_folder
                else "in participants.tsv, but no folder"
            )
    return Study(task, root, layout.root, participants, layout.simulated, list(layout.warnings))


def _listed_participants(root: Path) -> set[str]:
    try:
        table = read_table(root / "participants.tsv", ["participant_id"])
    except InputError:  # It only adds to a report, so its lack or a flaw stops nothing.
        return set()
    return {str(name).removeprefix("sub-") for name in table.get("participant_id", ()) if name}


def _pair(participant: Participant, task: str, raw: bids.Tree, layout: Layout) -> None:
    tables = raw.functional(participant.label, "*_events.tsv")
    tables = [path for path in tables if bids.entities(path).get("task") == task]
    seen = set()
    for files in layout.runs(participant.label, task):
        run = _completed(files.entities | {"task": task}, tables, files.series[0])
        events = raw.inherited(run, "_events.tsv")
        seen.update(events)
        if len(events) > 1 and bids.entities(events[-1]) == bids.entities(events[-2]):
            raise InputError(f"{events[-2]} and {events[-1].name} name one run. Remove one.")
        if not events:
            participant.left_out[bids.run_name(run)] = "a series but no events file"
        elif events[-1].exists() and events[-1].stat().st_size and not bids.has_rows(events[-1]):
            participant.left_out[bids.run_name(run)] = "its events file has no rows"
        else:
            sidecars = tuple(raw.inherited({"echo": "1"} | run, "_bold.json"))
            found: dict[str, Any] = vars(files) | {"entities": run}
            participant.runs.append(Run(**found, events=events[-1], raw_sidecars=sidecars))
    for path in tables:
        if path not in seen:
            participant.left_out[bids.run_name(bids.entities(path))] = "events but no series"
    participant.runs.sort(key=lambda run: in_natural_order(run.name))


def _completed(run: bids.Entities, tables: Sequence[Path], series: Path) -> bids.Entities:
    """Add the entities that a run's name leaves out, such as the session of an HCP run."""
    matches = [path for path in tables if run.items() <= bids.entities(path).items()]
    matches = [path for path in matches if bids.entities(path) == run] or matches
    if len(matches) > 1 and bids.entities(matches[0]) != run:
        raise InputError(
            f"{series} could belong to {listed((path.name for path in matches), 3)}. "
            f"Name the run in full; for HCP folders, with {named('run_pattern')}."
        )
    return bids.entities(matches[0]) if matches else run
