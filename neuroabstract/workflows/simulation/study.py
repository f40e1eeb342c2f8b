"""A simulated study on disk: raw events, and derivatives laid out as fMRIPrep's."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from itertools import groupby
from pathlib import Path

import numpy as np
import pandas as pd

from neuroabstract.core import catalogue
from neuroabstract.core.declared import REQUIRED, option
from neuroabstract.core.errors import InputError, named, warn
from neuroabstract.core.options import CoresOption, EventOptions, PathLike, SeedOption
from neuroabstract.core.seeds import named_rng
from neuroabstract.core.version import VERSION
from neuroabstract.glm.confounds import MASK_OF_PREFIX
from neuroabstract.glm.events import event_rule, read_events
from neuroabstract.glm.regressors import event_regressors
from neuroabstract.io import bids
from neuroabstract.io.cifti import write_dtseries
from neuroabstract.io.columns import check_matched
from neuroabstract.io.files import write_json
from neuroabstract.io.record import image_metadata
from neuroabstract.io.tables import numbers, read_table, write_table
from neuroabstract.regions.builtin import builtin_atlas
from neuroabstract.workflows.simulation.codes import plant, planted_patterns
from neuroabstract.workflows.simulation.scanner import grayordinates, scan, smooth_maps

DERIVATIVES = Path("derivatives", "fmriprep")

_TAIL = 20.0
"""Seconds scanned after the last event, unless the events themselves run to the end."""


@dataclass(frozen=True, eq=False)
class SimulateOptions(CoresOption, SeedOption, EventOptions):
    """See `simulate`."""

    out: PathLike = option(REQUIRED, "A new or empty folder.", metavar="DIR", recorded=False)
    _: KW_ONLY
    subjects: int = option(3, "Each takes 1.7 GB with the generated timing.", span=(1, 999))
    events: PathLike | None = option(
        None,
        "A BIDS dataset whose first subjects' events to use. By default C-PRO's are generated.",
    )
    effect: float = option(
        0.3,
        "The SD of a parallel pattern over vertices, relative to the SD of the noise in one frame. "
        "Conjunctive patterns are four times as strong, so that they are decodable too.",
        span=(0,),
    )
    short: bool = option(False, "Generate one trial a miniblock and less rest: 1 GB a subject.")


@dataclass(frozen=True, eq=False)
class Schedule:
    """The events of one run, where they go in the study, and the file they came from if any."""

    subject: str
    path: Path
    table: pd.DataFrame
    t_r: float
    source: Path | None = None


def _generated_schedules(task: str, options: SimulateOptions) -> list[Schedule]:
    """Draw a known task's timing for each subject."""
    schedules, known = [], catalogue.TASKS[task]
    for subject in (f"{number + 1:02}" for number in range(options.subjects)):
        rng = named_rng(options.seed, "timing", subject)
        tables = catalogue.load(known.events)(rng, short=options.short)
        for run, table in enumerate(tables, start=1):
            path = Path(f"sub-{subject}/func/sub-{subject}_task-{task}_run-{run}_events.tsv")
            schedules.append(Schedule(subject, path, table, known.t_r))
    return schedules


def _real_schedules(tree: bids.Tree, task: str, n_subjects: int) -> list[Schedule]:
    """Take the events of the first subjects of a BIDS dataset."""
    pattern = f"*_task-{task}_*events.tsv"
    found = {s: list(filter(bids.has_rows, tree.functional(s, pattern))) for s in tree.subjects()}
    subjects = [subject for subject, paths in found.items() if paths]
    if len(subjects) < n_subjects:
        raise InputError(
            f"{tree.root} has events of task {task} for {len(subjects)} subjects. "
            f"Ask for no more with {named('subjects')}."
        )
    schedules, known = [], catalogue.TASKS.get(task.casefold())
    for subject in subjects[:n_subjects]:
        for path in found[subject]:
            sidecars = tree.inherited(bids.entities(path), "_bold.json")
            t_r = bids.metadata(sidecars).get("RepetitionTime", known and known.t_r)
            if not (t_r and isinstance(t_r, int | float)):
                raise InputError(f"{path} has no RepetitionTime. Give it in a _bold.json sidecar.")
            table = read_table(path, ["onset", "duration"])
            schedules.append(Schedule(subject, path.relative_to(tree.root), table, t_r, path))
    return schedules


class Simulation:
    """Writes one study, a run at a time.

    Attributes
    ----------
    truth
        The code of each Glasser parcel for each factor.
    """

    def __init__(self, options: SimulateOptions) -> None:
        self._effect, self._seed = options.effect, options.seed
        if options.events is None:
            task = bids.choose_task(catalogue.TASKS, options.task, Path("the generated timing"))
            schedules = _generated_schedules(task, options)
        elif options.short:
            raise InputError(f"Real events keep their own timing. Leave out {named('short')}.")
        else:
            tree = bids.Tree(Path(options.events))
            task = bids.choose_task(tree.event_tasks(tree.subjects()), options.task, tree.root)
            schedules = _real_schedules(tree, task, options.subjects)
        rule = event_rule(task, options)
        self._task, self._rule, self._schedules = task, rule, schedules
        # Now, so that a flaw is reported against the user's own file.
        real = [read_events(s.source, rule, bids.entities(s.path)) for s in schedules if s.source]
        check_matched([events.added for events in real])
        warn(dict.fromkeys(line for events in real for line in events.added.warnings))
        glasser, systems = builtin_atlas("glasser"), builtin_atlas("systems")
        system_of = [systems.names[systems.of_name[parcel]] for parcel in glasser.names]
        self.truth = plant(glasser.names, system_of, rule.factors, named_rng(self._seed, "truth"))
        self._parcels = glasser.join(grayordinates(), len(grayordinates()))

    @property
    def n_bytes(self) -> int:
        """The size of all series together."""
        return 4 * len(grayordinates()) * sum(map(self._n_frames, self._schedules))

    def by_subject(self) -> Iterator[tuple[str, Iterator[Schedule]]]:
        """Each subject, with their runs."""
        return groupby(self._schedules, lambda schedule: schedule.subject)

    def _n_frames(self, schedule: Schedule) -> int:
        times = numbers(schedule.table[["onset", "duration"]], schedule.source or schedule.path)
        tail = 0 if self._task.casefold() in catalogue.TASKS else _TAIL
        return round((np.nansum(times, axis=1).max() + tail) / schedule.t_r)

    def write_events(self, root: Path) -> None:
        """Write the raw dataset and the truth."""
        schedules = self._schedules
        about = {
            "Name": f"Simulated study of task {self._task}",
            "BIDSVersion": "1.9.0",
            "GeneratedBy": [{"Name": "neuroabstract simulate", "Version": VERSION}],
            "Simulated": True,
        }
        (root / DERIVATIVES).mkdir(parents=True)
        write_json(root / "dataset_description.json", about | {"DatasetType": "raw"})
        derived = about | {"DatasetType": "derivative"}
        write_json(root / DERIVATIVES / "dataset_description.json", derived)
        timing = {"TaskName": self._task, "RepetitionTime": schedules[0].t_r}
        write_json(root / f"task-{self._task}_bold.json", timing)
        subjects = dict.fromkeys(f"sub-{schedule.subject}" for schedule in schedules)
        write_table(pd.DataFrame({"participant_id": list(subjects)}), root / "participants.tsv")
        write_table(self.truth, root / "truth.tsv")
        for schedule in schedules:
            (root / schedule.path).parent.mkdir(parents=True, exist_ok=True)
            write_table(schedule.table, root / schedule.path)

    def write_run(self, root: Path, schedule: Schedule) -> Path:
        """Write one run's series and confounds, and return the path of the series."""
        events = read_events(root / schedule.path, self._rule, bids.entities(schedule.path))
        frame_times = schedule.t_r * np.arange(self._n_frames(schedule))
        regressors = event_regressors(events.onsets, events.durations, frame_times, "spm")
        conditions = events.table.loc[events.kept, list(self._rule.factors)]
        coded = planted_patterns(
            self.truth, self._parcels, schedule.subject, conditions, self._seed
        )
        common = 0.5 + 0.5 * smooth_maps(1, named_rng(self._seed, "response", schedule.subject)).T
        series, confounds = scan(
            np.column_stack([regressors[:, events.kept], regressors.sum(axis=1)]),
            np.vstack([self._effect * coded, common]),
            named_rng(self._seed, "scan", schedule.path.name),
        )
        folder = root / DERIVATIVES / schedule.path.parent
        folder.mkdir(parents=True, exist_ok=True)
        stem = schedule.path.name.removesuffix("_events.tsv")
        write_table(confounds, folder / f"{stem}_desc-confounds_timeseries.tsv")
        sidecar = {
            name: {"Method": "aCompCor", "Mask": MASK_OF_PREFIX[name[0]], "Retained": True}
            for name in confounds.filter(like="comp_cor").columns
        }
        write_json(folder / f"{stem}_desc-confounds_timeseries.json", sidecar)
        timing = {"RepetitionTime": schedule.t_r, "SliceTimingCorrected": False, "Simulated": True}
        write_json(folder / f"{stem}_space-fsLR_den-91k_bold.json", timing)
        bold = folder / f"{stem}_space-fsLR_den-91k_bold.dtseries.nii"
        meta = image_metadata("BOLD series", simulated=True)
        write_dtseries(bold, series, schedule.t_r, grayordinates(), meta)
        return bold
