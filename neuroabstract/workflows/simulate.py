"""A simulated study with known codes, laid out as fMRIPrep's, and the demo that analyses one."""

import shutil
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from nibabel.cifti2 import SeriesAxis

from neuroabstract.core import catalogue
from neuroabstract.core.declared import REQUIRED, option, takes
from neuroabstract.core.errors import InputError, named, warn
from neuroabstract.core.options import CoresOption, EventOptions, PathLike, SeedOption
from neuroabstract.core.progress import track
from neuroabstract.core.seeds import named_rng
from neuroabstract.core.version import VERSION
from neuroabstract.core.workers import in_threads
from neuroabstract.glm.confounds import MASK_OF_PREFIX
from neuroabstract.glm.events import event_rule, read_events
from neuroabstract.glm.regressors import event_regressors
from neuroabstract.io import bids
from neuroabstract.io.cifti import write_cifti
from neuroabstract.io.columns import check_matched
from neuroabstract.io.files import check_empty, check_space, staged, write_json
from neuroabstract.io.record import earlier_record, image_metadata, stamp
from neuroabstract.io.staleness import GLM_FOLDER
from neuroabstract.io.tables import numbers, read_table, write_table
from neuroabstract.measures.parallelism import parallelism
from neuroabstract.results.region_result import RegionResult
from neuroabstract.workflows.run_glm import run_glm
from neuroabstract.workflows.simulated_bold import Codes, grayordinates, scan, smooth_maps

_DERIVATIVES = Path("derivatives", "fmriprep")
_KEEP_APART = "simulated data must not mix with other data"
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


@takes(SimulateOptions)
def simulate(options: SimulateOptions) -> pd.DataFrame:
    """Write a simulated BIDS study with fMRIPrep-style 91k CIFTI series and confounds.

    Known Glasser parcels hold a parallel code for one factor, a conjunctive code, or none.

    Returns
    -------
    The rows of `truth.tsv`: the `code` of each `region` and `factor`.

    Examples
    --------
    >>> list(na.simulate("simulated", events="my-study", factors=["a", "b"], subjects=1))
    ['region', 'factor', 'code']
    """
    simulation, folder = Simulation(options), Path(options.out)
    check_empty(folder, _KEEP_APART)
    check_space(folder, simulation.n_bytes, "Choose another disk, or fewer subjects")
    with staged(folder, "simulate") as scratch:
        list(track(simulation.write(scratch), options.subjects, "Subjects"))
        record = {"simulated": True, "settings": options.settings()}
        write_json(scratch / "simulate.json", stamp("simulate") | record)
    return simulation.codes.truth


def run_demo(options: SimulateOptions) -> tuple[RegionResult, pd.DataFrame]:
    """Simulate, fit and test a study, and return the result with the truth.

    Each subject's series are deleted once fitted. An earlier demo in the folder is written over.
    """
    folder, seed, n_jobs = Path(options.out), options.seed, options.n_jobs
    if not earlier_record(folder, "demo"):
        check_empty(folder, _KEEP_APART)
    simulation = Simulation(options)
    check_space(folder, simulation.n_bytes // options.subjects + 200_000_000, "Choose another disk")
    with staged(folder, "demo") as scratch:
        study = scratch / "study"
        for subject in track(simulation.write(study), options.subjects, "Simulating and fitting"):
            run_glm(study, participant_label=[subject], n_jobs=n_jobs)
            shutil.rmtree(study / _DERIVATIVES / f"sub-{subject}")
        shutil.rmtree(study / _DERIVATIVES)
        shutil.copy(study / "truth.tsv", scratch)
        write_json(scratch / "demo.json", stamp("demo") | {"simulated": True, "seed": seed})
        shutil.rmtree(folder / "study", ignore_errors=True)
    result = parallelism(folder / "study" / GLM_FOLDER, regions="glasser", seed=seed, n_jobs=n_jobs)
    result.save(folder)
    return result, simulation.codes.truth


class _Schedule(NamedTuple):
    """The events of one run, and where they go in the study."""

    subject: str
    path: Path
    table: pd.DataFrame
    t_r: float

    @property
    def n_frames(self) -> int:
        """A known task's events run to the end of the scan."""
        times = numbers(self.table[["onset", "duration"]], self.path)
        tail = 0 if bids.entities(self.path)["task"].casefold() in catalogue.TASKS else _TAIL
        return round((np.nansum(times, axis=1).max() + tail) / self.t_r)


def _generated_runs(task: str, options: SimulateOptions) -> Iterator[_Schedule]:
    """Draw a known task's timing for each subject."""
    known = catalogue.TASKS[task]
    for subject in (f"{number + 1:02}" for number in range(options.subjects)):
        rng = named_rng(options.seed, "timing", subject)
        for run, table in enumerate(catalogue.load(known.events)(rng, short=options.short), 1):
            path = Path(f"sub-{subject}/func/sub-{subject}_task-{task}_run-{run}_events.tsv")
            yield _Schedule(subject, path, table, known.t_r)


def _real_runs(tree: bids.Tree, task: str, options: SimulateOptions) -> Iterator[_Schedule]:
    """Take the first subjects' events. They are read now, so that a flaw names the user's file."""
    if options.short:
        raise InputError(f"Real events keep their own timing. Leave out {named('short')}.")
    found = {s: list(filter(bids.has_rows, tree.events(s, task))) for s in tree.subjects()}
    subjects = [subject for subject, paths in found.items() if paths]
    if len(subjects) < options.subjects:
        raise InputError(
            f"{tree.root} has events of task {task} for {len(subjects)} subjects. "
            f"Ask for no more with {named('subjects')}."
        )
    added, known = [], catalogue.TASKS.get(task.casefold())
    for subject in subjects[: options.subjects]:
        for path in found[subject]:
            sidecars = tree.inherited(bids.entities(path), "_bold.json")
            t_r = bids.metadata(sidecars).get("RepetitionTime", known and known.t_r)
            if not (t_r and isinstance(t_r, int | float)):
                raise InputError(f"{path} has no RepetitionTime. Give it in a _bold.json sidecar.")
            added.append(read_events(path, options, bids.entities(path)).added)
            table = read_table(path, ["onset", "duration"])
            yield _Schedule(subject, path.relative_to(tree.root), table, t_r)
    check_matched(added)
    warn(dict.fromkeys(line for each in added for line in each.warnings))


class Simulation:
    """Writes one study, a subject at a time. `n_bytes` is the size of all its series together."""

    def __init__(self, options: SimulateOptions) -> None:
        tree = bids.Tree(Path(options.events)) if options.events else None
        tasks = tree.event_tasks(tree.subjects()) if tree else catalogue.TASKS
        task = bids.choose_task(tasks, options.task, options.events or "the generated timing")
        self._options = options = event_rule(task, options)
        runs = _real_runs(tree, task, options) if tree else _generated_runs(task, options)
        self._runs = list(runs)
        self.n_bytes = 4 * len(grayordinates()) * sum(run.n_frames for run in self._runs)
        self.codes = Codes(options.factors, options.seed)

    def write(self, root: Path) -> Iterator[str]:
        """Write the raw dataset and the truth, then yield each subject once they have series."""
        task = self._options.task
        about = {
            "Name": f"Simulated study of task {task}",
            "BIDSVersion": "1.9.0",
            "GeneratedBy": [{"Name": "neuroabstract simulate", "Version": VERSION}],
            "Simulated": True,
        }
        (root / _DERIVATIVES).mkdir(parents=True)
        for folder, kind in ((root, "raw"), (root / _DERIVATIVES, "derivative")):
            write_json(folder / "dataset_description.json", about | {"DatasetType": kind})
        timing = {"TaskName": task, "RepetitionTime": self._runs[0].t_r}
        write_json(root / f"task-{task}_bold.json", timing)
        subjects = list(dict.fromkeys(f"sub-{run.subject}" for run in self._runs))
        write_table(pd.DataFrame({"participant_id": subjects}), root / "participants.tsv")
        write_table(self.codes.truth, root / "truth.tsv")
        for schedule in self._runs:
            (root / schedule.path).parent.mkdir(parents=True, exist_ok=True)
            write_table(schedule.table, root / schedule.path)
        for subject, runs in groupby(self._runs, lambda run: run.subject):
            in_threads(partial(self._write_run, root), list(runs), self._options.n_jobs)
            yield subject

    def _write_run(self, root: Path, schedule: _Schedule) -> None:
        options, run = self._options, bids.entities(schedule.path)
        events = read_events(root / schedule.path, options, run)
        frame_times = schedule.t_r * np.arange(schedule.n_frames)
        regressors = event_regressors(events.onsets, events.durations, frame_times, "spm")
        coded = self.codes.patterns(run["sub"], events.table[events.kept])
        common = 0.5 + 0.5 * smooth_maps(1, named_rng(options.seed, "response", run["sub"])).T
        series, confounds = scan(
            np.column_stack([regressors[:, events.kept], regressors.sum(axis=1)]),
            np.vstack([options.effect * coded, common]),
            named_rng(options.seed, "scan", schedule.path.name),
        )
        folder = root / _DERIVATIVES / schedule.path.parent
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
        write_cifti(bold, series, SeriesAxis(0, schedule.t_r, len(series)), grayordinates(), meta)
