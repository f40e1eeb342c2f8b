"""From a preprocessed BIDS study to a store of patterns for each subject."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from neuroabstract.core.declared import option, takes
from neuroabstract.core.errors import InputError, counted, listed, named, warn
from neuroabstract.core.options import CoresOption, PathLike, PresetOption
from neuroabstract.core.progress import track
from neuroabstract.glm import record as glm_record
from neuroabstract.glm.events import event_rule
from neuroabstract.glm.settings import GlmSettings
from neuroabstract.glm.stores import Stores
from neuroabstract.io.files import check_folder
from neuroabstract.io.readers.stores import GLM_FOLDER
from neuroabstract.io.study import Study, StudyOptions
from neuroabstract.results.result import as_html

if TYPE_CHECKING:
    from matplotlib.figure import Figure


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
        return glm_record.summary(self.folder, self.table, self.record)

    def plot(self) -> "Figure":
        """Draw each run's motion, lost frames and collinearity as a Matplotlib figure."""
        from neuroabstract.viz.runs import plot_runs

        if self.record.get("dry_run"):
            raise InputError("A dry run has nothing to draw. Fit the runs first.")
        return plot_runs(self.table, glm_record.title(self.record))

    def _repr_html_(self) -> str | None:
        return None if self.record.get("dry_run") else as_html(str(self), self.plot())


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
        result = GlmResult(folder, *glm_record.plan(stores))
        warn(result.record["warnings"])
        return result
    check_folder(folder)
    due = [one for one in study.participants if one.runs or one.error]
    for participant in track(due, len(due), "Subjects"):
        stores.bring_up_to_date(participant, options.n_jobs)
    failed = [one for one in due if one.error]
    kept = [f"sub-{one.label}" for one in failed if stores.path(one).exists()]
    remain = f" Stale stores of an earlier fit remain: {listed(kept, 3)}." if kept else ""
    if len(failed) == len(due):
        if any(stores.path(one).exists() for one in study.participants):
            glm_record.update(stores)
        if failed:
            raise InputError(f"{failed[0].error}{remain}")
        name, reason = next(item for one in study.participants for item in one.left_out.items())
        raise InputError(
            f"No run has both a series and events ({name}: {reason}). "
            f"See what is missing with {named('dry_run', True)}."
        )
    result = GlmResult(folder, *glm_record.update(stores))
    warn(result.record["warnings"])
    if failed:
        causes = " ".join(f"sub-{one.label}: {one.error}" for one in failed[:3])
        raise InputError(
            f"{len(failed)} of {counted(len(due), 'subject')} failed (see run-glm.json); the "
            f"others are stored in {folder}. {causes}{remain}"
        )
    return result
