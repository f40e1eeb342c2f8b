"""A study's preprocessed runs, each paired with its events by entities and never by position."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path

from neuroabstract.core.declared import Declared, option
from neuroabstract.core.design import in_natural_order
from neuroabstract.core.errors import InputError, listed, named
from neuroabstract.core.options import PathLike
from neuroabstract.io import bids
from neuroabstract.io.layouts import Run, find_derivatives, one_version, open_layout
from neuroabstract.io.tables import read_table

_SERIES = "finding the series"


@dataclass(frozen=True, eq=False)
class StudyOptions(Declared):
    """Where a study's files are, and whose are wanted."""

    bids_dir: PathLike = option(".", "The raw dataset, which holds the events.")
    _: KW_ONLY
    derivatives: PathLike | None = option(
        None,
        "The output of fMRIPrep or of the HCP pipelines. By default derivatives/fmriprep, or the "
        "only folder of series in derivatives.",
        metavar="DIR",
        section=_SERIES,
    )
    participant_label: Sequence[str] = option(
        (), "These subjects only, with or without sub-.", form="words", metavar="L"
    )
    space: str | None = option(
        None,
        "Where series have several, as in T1w or MNI152NLin6Asym:res-2. For HCP data, a variant "
        "like MSMAll.",
        section=_SERIES,
    )
    run_pattern: str | None = option(
        None, "How HCP run folders are named, with entities in braces: Task{run}.", section=_SERIES
    )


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


class Study:
    """The files of one task, found and paired without opening an image.

    `participants` has everyone who was asked for, whether or not they have runs of the task.
    """

    def __init__(self, options: StudyOptions, task: str | None) -> None:
        root = Path(options.bids_dir)
        self.raw = bids.Tree(root)
        derivatives = Path(options.derivatives or find_derivatives(root))
        self.layout = open_layout(derivatives, options.space, options.run_pattern)
        self._with_folder = {*self.raw.subjects(), *self.layout.subjects}
        known = self._with_folder | _listed_participants(root)
        subjects = bids.choose_subjects(known, options.participant_label, root)
        self.is_subset = bool(options.participant_label)
        whom = listed(subjects, 3)
        if not (tasks := self.raw.event_tasks(subjects)):
            raise InputError(f"{root.absolute()} has no events for {whom}. Give the raw dataset.")
        imaged = [name for name in tasks if any(self.layout.series(s, name) for s in subjects)]
        if not imaged:
            lacking = f"{self.layout.root} has {self.layout.wanted}"
            raise InputError(f"For {whom} in task {listed(sorted(tasks))}, {lacking}.")
        self.task = bids.choose_task(imaged, task, root)
        self.participants = []
        for subject in subjects:
            try:
                self.participants.append(self._paired(subject))
            except InputError as error:
                self.participants.append(Participant(subject, error=error))

    def _paired(self, label: str) -> Participant:
        tables, versions = self.raw.events(label, self.task), defaultdict(list)
        for path, run in self.layout.series(label, self.task).items():
            versions[tuple(_completed(run, tables, path).items())].append(path)
        runs, left_out, seen = [], {}, set()
        for key, paths in versions.items():
            run, series = dict(key), one_version(paths)
            events = self.raw.inherited(run, "_events.tsv")
            seen.update(events)
            if len(events) > 1 and bids.entities(events[-1]) == bids.entities(events[-2]):
                raise InputError(f"{events[-2]} and {events[-1].name} name one run. Remove one.")
            if not events:
                left_out[bids.run_name(run)] = "a series but no events file"
            elif not bids.has_rows(events[-1]) and events[-1].stat().st_size:
                left_out[bids.run_name(run)] = "its events file has no rows"
            else:
                sidecars = self.raw.inherited({"echo": "1"} | run, "_bold.json")
                runs.append(self.layout.completed(Run(run, series, events[-1], sidecars)))
        for path in tables:
            if path not in seen:
                left_out[bids.run_name(bids.entities(path))] = "events but no series"
        if label not in self._with_folder:
            left_out[f"sub-{label}"] = "in participants.tsv, but no folder"
        elif not (runs or left_out):
            left_out[f"sub-{label}"] = f"no runs of task {self.task}"
        return Participant(label, sorted(runs, key=lambda r: in_natural_order(r.name)), left_out)


def _listed_participants(root: Path) -> set[str]:
    try:
        table = read_table(root / "participants.tsv", ["participant_id"])
    except InputError:  # It only adds to a report, so its lack or a flaw stops nothing.
        return set()
    return {str(name).removeprefix("sub-") for name in table.get("participant_id", ()) if name}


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
