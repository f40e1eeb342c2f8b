"""From a preprocessed BIDS study to a store of patterns for each subject."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from neuroabstract.core.declared import option, takes
from neuroabstract.core.errors import InputError, counted, listed, named, warn
from neuroabstract.core.options import CoresOption, PathLike, PresetOption
from neuroabstract.core.progress import track
from neuroabstract.core.record import simulated_prefix
from neuroabstract.glm.events import event_rule
from neuroabstract.glm.record import run_table, run_warnings, title_of_fits
from neuroabstract.glm.settings import GlmSettings
from neuroabstract.glm.stores import Stores
from neuroabstract.io.files import check_folder
from neuroabstract.io.staleness import GLM_FOLDER
from neuroabstract.io.study import Study, StudyOptions
from neuroabstract.results.result import as_html

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FILES = ("series", "events", "confounds")


@dataclass(frozen=True, eq=False, repr=False)
class GlmResult:
    """What `run_glm` returns.

    Attributes
    ----------
    folder
        Where the stores are. Give it to `parallelism`.
    table
        A row per run: its motion, collinearity and counts, or in a dry run its files.
    record
        The settings, the warnings, and what was left out and why.
    """

    folder: Path
    table: pd.DataFrame
    record: dict[str, Any]

    def __repr__(self) -> str:
        record: Any = self.record
        start = simulated_prefix(record) + f"Task {record['settings']['task']}"
        return start + "\n  ".join(self._plan() if record.get("dry_run") else self._outcome())

    def plot(self) -> "Figure":
        """Draw each run's motion, lost frames and collinearity as a Matplotlib figure."""
        from neuroabstract.viz.study import plot_runs

        if self.record.get("dry_run"):
            raise InputError("A dry run has nothing to draw. Fit the runs first.")
        return plot_runs(self.table, title_of_fits(self.record))

    def _repr_html_(self) -> str | None:
        return None if self.record.get("dry_run") else as_html(str(self), self.plot())

    def _plan(self) -> Iterator[str]:
        """A line per run on what would be done."""
        paired, width = self.table.dropna(subset="series"), self.table["run"].str.len().max()
        runs = f"{counted(len(paired), 'run')} of {counted(paired['subject'].nunique(), 'subject')}"
        yield f", from {self.record['derivatives']}: {runs} paired. Nothing was written."
        for row in self.table.to_dict("records"):
            found = ", ".join(kind for kind in _FILES if pd.notna(row[kind])) or "-"
            yield f"{row['run']:<{width}}  {found:<25}  {row['status']}"

    def _outcome(self) -> Iterator[str]:
        """A few lines on what was done."""
        table, subjects = self.table, self.table["subject"].unique()
        empty = table.loc[table["n_patterns"] == 0, "run"]
        patterns = counted(int(table["n_patterns"].sum()), "pattern")
        runs = counted(len(table) - len(empty), "run")
        yield f": {patterns} from {runs} of {counted(len(subjects), 'subject')}, in {self.folder}"
        if len(empty):
            yield f"No pattern from {counted(len(empty), 'more run')}: {listed(empty, 3)}."
        unused = {
            "not selected": (table["n_events"] - table["n_selected"]).sum(),
            "dropped (reasons in run-glm.json)": table["n_dropped_events"].sum(),
        }
        if parts := [f"{counted(int(n), 'event')} {why}" for why, n in unused.items() if n]:
            yield f"Modelled but not kept: {listed(parts)}."
        reports = (run for subject in subjects for run in self.record["subjects"][subject]["runs"])
        unmatched = (Counter(report.get("unmatched_rows", {})) for report in reports)
        for step, n in sum(unmatched, Counter[str]()).items():
            yield f"No match for {step}: {counted(n, 'row')}."
        if n_skipped := len(subjects) - len(self.record["fitted"]):
            yield f"Up to date and not fitted again: {counted(n_skipped, 'subject')}."


@dataclass(frozen=True, eq=False, kw_only=True)
class GlmOptions(StudyOptions, CoresOption, PresetOption, GlmSettings):
    """See `run_glm`."""

    out: PathLike | None = option(None, f"By default {GLM_FOLDER} in the dataset.", metavar="DIR")
    overwrite: bool = option(False, "Fit subjects even if their stores are up to date.")
    dry_run: bool = option(False, "Only list what was found, paired and missing.")


@takes(GlmOptions, "run-glm")
def run_glm(options: GlmOptions) -> GlmResult:
    """Estimate a beta for every event, and store each subject's patterns.

    By default each run is fitted alone by ordinary least squares, with the SPM HRF, 128 s cosine
    drifts and no scaling. A subject whose store is up to date is not fitted again. If only some
    subjects' input cannot be used, the error comes after all the others are stored.

    Returns
    -------
    GlmResult
        The folder of stores, a table with a row per run, and the record.

    Examples
    --------
    >>> na.run_glm("my-study", factors=["a", "b"])
    Task ...: ... patterns from 2 runs of 1 subject, in my-study...
    """
    study = Study(options, options.task)
    folder = Path(options.out or study.raw.root / GLM_FOLDER)
    stores = Stores(folder, study, event_rule(study.task, options), overwrite=options.overwrite)
    if options.dry_run:
        return _dry_run(stores)
    check_folder(folder)
    due = [one for one in study.participants if one.runs or one.error]
    for one in track(due, len(due), "Subjects"):
        try:
            if not one.error:
                stores.bring_up_to_date(one, options.n_jobs)
        except InputError as error:
            one.error = error
    failed, done = [one for one in due if one.error], [one.label for one in due if not one.error]
    left_out = {name: why for one in study.participants for name, why in one.left_out.items()}
    stored = [one for one in study.participants if stores.path(one).exists()]
    record = stores.write_record() if stored else {}
    kept = [f"sub-{one.label}" for one in stored if one.error]
    remain = f" Stores of an earlier fit remain: {listed(kept, 3)}." if kept else ""
    if not due:
        raise InputError(
            f"No run has both a series and events ({': '.join(min(left_out.items()))}). "
            f"See what is missing with {named('dry_run', True)}."
        )
    if not done:
        raise InputError(f"{failed[0].error}{remain}")
    entries = {one.label: record["subjects"][one.label] for one in study.participants}
    of_runs = run_warnings([run for label in done for run in entries[label]["runs"]], left_out)
    warn(warnings := [*study.layout.warnings, *of_runs, *stores.stale(reported=failed)])
    if failed:
        causes = " ".join(f"sub-{one.label}: {one.error}" for one in failed[:3])
        raise InputError(
            f"{len(failed)} of {counted(len(due), 'subject')} failed (see run-glm.json); the "
            f"others are stored in {folder}. {causes}{remain}"
        )
    record |= {"subjects": entries, "fitted": stores.fitted, "warnings": warnings}
    return GlmResult(folder, run_table((label, entries[label]) for label in done), record)


def _dry_run(stores: Stores) -> GlmResult:
    """List every run that was found or is missing, and what would be done with it."""
    study, rows = stores.study, []
    for one in study.participants:
        reason = stores.reason_to_fit(one) if one.runs else None
        for run in one.runs:
            files = dict(zip(_FILES, (run.series[0], run.events, run.confounds), strict=True))
            status = f"to fit: {reason}" if reason else "up to date"
            if absent := [kind for kind, path in files.items() if path and not path.exists()]:
                status = f"cannot be fitted: {listed(absent)} not fetched (datalad get)"
            rows.append([one.label, run.name, status, *(p and str(p) for p in files.values())])
        lost = {name: f"left out: {why}" for name, why in one.left_out.items()}
        lost |= {f"sub-{one.label}": str(one.error)} if one.error else {}
        rows += [[one.label, name, status, None, None, None] for name, status in lost.items()]
    warn(warnings := [*study.layout.warnings, *stores.stale(reported=study.participants)])
    table = pd.DataFrame(rows, columns=["subject", "run", "status", *_FILES])
    record = {"dry_run": True, "derivatives": str(study.layout.root), "warnings": warnings}
    return GlmResult(stores.folder, table, stores.about | record)
