"""One subject's model, and the pass over their runs that turns it into betas."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from neuroabstract.core.arrays import Floats
from neuroabstract.core.brain import BrainAxis
from neuroabstract.core.design import RUN, SESSION, SUBJECT, Design
from neuroabstract.core.errors import InputError, errors_in, listed, named
from neuroabstract.core.patterns import in_order_of
from neuroabstract.core.workers import in_threads
from neuroabstract.glm.design import RunDesign
from neuroabstract.glm.estimators import Fit, joint_fits, run_fit
from neuroabstract.glm.events import names_runs
from neuroabstract.glm.settings import GlmSettings
from neuroabstract.io.bids import run_name
from neuroabstract.io.columns import check_matched, check_spelling, comparable, naming_losses
from neuroabstract.io.layouts import Run
from neuroabstract.io.tables import UNNAMED

_SLAB = 1 << 18
"""Values that one worker reads at a time: few enough to stay in its cache."""


class SubjectModel:
    """Everything about a subject's fit that can be settled without reading a series.

    Attributes
    ----------
    observations
        A row of text per pattern: its run, and its row of the events file.
    reports
        For each run, what was done and left out. Complete once `betas` is exhausted.
    """

    def __init__(self, runs: Sequence[Run], settings: GlmSettings) -> None:
        self._settings = settings
        self._designs = [RunDesign(run, settings) for run in runs]
        with errors_in(runs[0].events):
            check_matched([design.events.added for design in self._designs])
        self._designs[0].warnings += (absent := list(self._absent_values()))
        self._fits: Sequence[Fit | None] = (
            joint_fits(self._designs)
            if settings.joint
            else [run_fit(each, settings.method, settings.noise_model) for each in self._designs]
        )
        self.reports = [design.report for design in self._designs]
        if not any(design.kept.any() for design in self._designs):
            reasons = {e["reason"] for report in self.reports for e in report["dropped_events"]}
            cause = "; ".join(sorted(reasons) or absent or ["no modelled event is selected"])
            raise InputError(
                f"{runs[0].events}: no event gives a pattern ({cause}). Check {named('factors')}, "
                f"{named('select')} and {named('baseline')}, censor less, or use the method lss."
            )
        self.observations = self._observations()
        with errors_in(runs[0].events):
            for factor in settings.factors:
                check_spelling(self.observations[factor], factor)
            entries = (entry for design in self._designs for entry in design.events.added.entries)
            with naming_losses(entries, settings.select):
                Design.from_table(self.observations, settings.factors)

    def betas(self, n_jobs: int) -> Iterator[tuple[BrainAxis, Floats]]:
        """Yield the rows of `observations` a run at a time, in the first run's columns."""
        reference, total = None, None
        for design, fit in zip(self._designs, self._fits, strict=True):
            if fit is None:
                continue
            brain, betas = _fit_run(design, fit, n_jobs)
            reference = reference or brain
            try:
                betas = in_order_of(reference, betas, brain)
            except InputError as error:
                cause = f"{design.run.series[0]} does not match the subject's first run: {error}"
                raise InputError(f"{cause}. Preprocess all runs into one space.") from error
            if not self._settings.joint:
                yield reference, betas
            else:
                total = betas if total is None else np.add(total, betas, out=total)
        if reference is not None and total is not None:
            yield reference, total

    def _absent_values(self) -> Iterator[str]:
        """The values to select, or to leave as the baseline, that no event of any run has."""
        for column, values in (*self._settings.select.items(), *self._settings.baseline.items()):
            cells = (cell for each in self._designs for cell in each.events.added.table[column])
            seen = sorted(set(map(comparable, cells)))
            if absent := [value for value in values if comparable(value) not in seen]:
                yield f"no event has {column}={listed(absent)}; its values are {listed(seen)}"

    def _observations(self) -> pd.DataFrame:
        runs = [design.run.entities for design in self._designs]
        keys = dict.fromkeys(key for run in runs for key in run)
        telling = [key for key in keys if len({run.get(key) for run in runs}) > 1]
        tables = []
        for design, run in zip(self._designs, runs, strict=True):
            design.report["n_patterns"] = int(design.kept.sum())
            distinct = {key: run[key] for key in telling if key in run}
            label = run.get(RUN, "1") if telling in ([], [RUN]) else run_name(distinct) or "-"
            place = ({SESSION: run["ses"]} if "ses" in run else {}) | {RUN: label}
            table = design.events.table[design.kept]
            given = {*self._settings.factors, *([RUN] if names_runs(self._settings) else [])}
            place = {key: value for key, value in place.items() if key not in given}
            unused = [name for name in table if str(name).startswith(UNNAMED)]
            unused += {SUBJECT, *place}.difference(self._settings.factors).intersection(table)
            tables.append(pd.DataFrame(place, table.index).join(table.drop(columns=unused)))
        return pd.concat(tables, ignore_index=True)


def _fit_run(design: RunDesign, fit: Fit, n_jobs: int) -> tuple[BrainAxis, Floats]:
    """Fit a slab of columns at a time. A series that is constant or not finite gives NaN."""
    brain, read = design.series.open()
    n_frames = design.series.n_frames
    with np.errstate(invalid="ignore"):
        betas = np.empty((len(fit(np.zeros((n_frames, 1)))), len(brain)), dtype=np.float32)
    step = max(1, _SLAB // n_frames)

    def fit_slab(start: int) -> None:
        series = read(slice(start, start + step))
        if len(series) != n_frames:
            raise InputError(f"{design.run.series[0]} has no single frame per data array.")
        alike = np.flatnonzero(series[0] == series[-1])
        with np.errstate(invalid="ignore"):
            betas[:, start : start + step] = fit(series.astype(np.float64))
            # A constant series gets exact zeros.
            betas[:, start + alike[np.ptp(series[:, alike], axis=0) == 0]] = 0

    in_threads(fit_slab, range(0, len(brain), step), n_jobs)
    constant, broken = ~betas.any(axis=0), ~np.isfinite(betas).all(axis=0)
    if (constant | broken).all():
        raise InputError(f"{design.run.series[0]} holds no signal. Preprocess it again.")
    betas[:, constant | broken] = np.nan
    dropped = {"constant": constant, "not finite": broken}
    design.report["dropped_features"] = {why: int(which.sum()) for why, which in dropped.items()}
    return brain, betas
