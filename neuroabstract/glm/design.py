"""The design of one run, built and checked before any of its series is read."""

from typing import Any

import numpy as np

from neuroabstract.core.arrays import Bools, Floats
from neuroabstract.core.errors import InputError, errors_in, named
from neuroabstract.glm.confounds import Confounds
from neuroabstract.glm.events import check_units, reaction_times, read_events
from neuroabstract.glm.regressors import event_regressors
from neuroabstract.glm.settings import GlmSettings
from neuroabstract.io.bids import Sidecar, metadata
from neuroabstract.io.layouts import Run
from neuroabstract.io.series import open_series

HIGH_INFLATION = 10.0
JOINT_DROPPED_FRAMES = 5
NO_LEVEL = "no value for a factor"
REACTION_TIME = "rt"
"""The name of that regressor among the confounds."""

_LONGEST_STEP = 30.0
"""Seconds. A longer repetition time, or a later start, must be in another unit."""

_LEAST_SECONDS = {"RepetitionTime": 0.01, "StartTime": -_LONGEST_STEP, "SliceTiming": 0}
_LEAST_RESPONSE = 0.25
"""An event with less of its response's energy in usable frames gives no pattern."""


class RunDesign:
    """A run's events, confounds and headers, and the regressors that they give, without drifts.

    Attributes
    ----------
    t_r
        The mean time between frames.
    task : (n_frames, n_events)
    kept : (n_events,)
        The events whose betas become patterns.
    censored : (n_frames,)
        The frames that are left out of the fit.
    report
        What was done and left out, for the store's provenance. Fitting adds to it.
    """

    def __init__(self, run: Run, settings: GlmSettings) -> None:
        self.run = run
        self.events = events = read_events(run.events, settings, run.entities, settings.rt)
        self.series = open_series(run.series, run.mask)
        if (n_frames := self.series.n_frames) <= JOINT_DROPPED_FRAMES + 2:
            raise InputError(f"{run.series[0]} has {n_frames} frames. Give the whole run.")
        self.warnings = [line.removesuffix(".") for line in events.added.warnings]
        self.report: dict[str, Any] = {
            "name": run.name,
            "n_frames": n_frames,
            "n_events": len(events.onsets),
            "n_selected": int(events.selected.sum()),
            "unmatched_rows": {step: len(rows) for step, rows in events.added.unmatched.items()},
            "dropped_events": [],
            "warnings": self.warnings,
        }
        self.frame_times, self.t_r = self._timing()
        self._check_frames(settings)
        hrf = settings.hrf_model
        self.task = event_regressors(events.onsets, events.durations, self.frame_times, hrf)
        self.confounds: dict[str, Floats] = {}
        self.censored = np.zeros(n_frames, dtype=bool)
        if settings.confounds != ("none",) or settings.censor_fd:
            self._add_confounds(settings)
        latencies = reaction_times(events, settings.rt, run.events) if settings.rt else np.empty(0)
        if (responded := np.isfinite(latencies)).any():
            boxcars = events.onsets[responded], latencies[responded]
            self.confounds[REACTION_TIME] = event_regressors(*boxcars, self.frame_times, hrf).sum(1)
        elif settings.rt:
            self.warnings.append(f"no reaction times in column '{settings.rt}'")
        self.report.update(n_censored=int(self.censored.sum()), confounds=list(self.confounds))
        self.kept = events.selected.copy()
        self._drop(~events.kept, NO_LEVEL)
        self._drop_unseen(hrf)

    def assess(self, inflation: Floats) -> None:
        """Drop the kept events of infinite variance inflation, and report that of the rest."""
        lost = np.zeros_like(self.kept)
        lost[self.kept] = np.isinf(inflation)
        self._drop(lost, "its regressor is a combination of the others")
        if len(rest := inflation[np.isfinite(inflation)]):
            self.report.update(median_vif=float(np.median(rest)), max_vif=float(rest.max()))
        if rest.max(initial=0) > HIGH_INFLATION:
            self.warnings.append(
                f"collinear regressors (variance inflation over {HIGH_INFLATION:g}) make the betas "
                f"noisy; leave rest and delay rows unmodelled with {named('baseline')}, or use "
                f"{named('method', 'lss')}"
            )

    def _drop(self, events: Bools, reason: str) -> None:
        """Make no pattern of these events, and record why. They stay in the model."""
        for line in self.events.table.index[events & self.kept]:
            self.report["dropped_events"].append({"line": int(line), "reason": reason})
        self.kept[events] = False

    def _timing(self) -> tuple[Floats, float]:
        """The time of each frame, and the mean step. Sidecars outrank the header."""
        raw, derived = metadata(self.run.raw_sidecars), metadata(self.run.sidecars)
        stated, n_frames = raw | derived, self.series.n_frames
        if "VolumeTiming" in stated:
            times, source = stated["VolumeTiming"], "VolumeTiming"
            numeric = isinstance(times, list) and all(isinstance(t, int | float) for t in times)
            steps = np.diff(times if numeric and len(times) == n_frames else [0, 0])
            if not (steps.min() > 0.01 and (t_r := float(steps.mean())) <= _LONGEST_STEP):
                raise InputError(
                    f"{self.run.series[0]} has {n_frames} frames. "
                    "Its VolumeTiming must give the time of each, in seconds and in order."
                )
        else:
            t_r = self._seconds("RepetitionTime", stated.get("RepetitionTime", self.series.t_r))
            self._compare_with_header("the repetition time is", t_r, self.series.t_r, 1e-3)
            times = t_r * np.arange(n_frames)
            source = "sidecar" if "RepetitionTime" in stated else "header"
        start, start_source = self._start(t_r, derived, raw.get("SliceTiming"))
        self.report.update(t_r=t_r, t_r_source=source, start_time=start, start_source=start_source)
        return start + np.asarray(times, dtype=float), t_r

    def _start(self, t_r: float, derived: Sidecar, slices: object) -> tuple[float, str]:
        """The time of the first frame, and where it comes from."""
        fix = "give StartTime in the series' sidecar"
        if "StartTime" in derived:
            start = self._seconds("StartTime", derived["StartTime"])
            self._compare_with_header("the first frame is at", start, self.series.start, 0.01)
            return start, "sidecar"
        if start := self.series.start:
            if not 0 < start < t_r:
                doubt = f"the image header starts at {start:g} s, which was used"
                self.warnings.append(f"{doubt}; if onsets count from its first frame, {fix}")
            return start, "header"
        reported = "" if "SliceTimingCorrected" in derived else self.run.slice_timing
        if reported in ("corrected", "unsaid") and isinstance(slices, list) and slices[1:]:
            times = [self._seconds("SliceTiming", time) for time in slices]
            start = round((min(times) + max(times)) / 2, 3)
            if reported == "unsaid":
                self.warnings.append(
                    "no StartTime is given, so fMRIPrep is taken to have corrected slice timing to "
                    f"{start:g} s, as it does by default; if it did not, {fix}"
                )
            return start, "slice times"
        if derived.get("SliceTimingCorrected") or reported == "corrected":
            self.warnings.append("slice timing was corrected but no StartTime is given; used 0")
        return 0.0, ""

    def _seconds(self, key: str, value: object) -> float:
        if not (isinstance(value, int | float) and _LEAST_SECONDS[key] <= value <= _LONGEST_STEP):
            fix = "Give it in its _bold.json sidecar, as a number of seconds"
            raise InputError(f"{self.run.series[0]} has {key} {value!r}. {fix}.")
        return float(value)

    def _compare_with_header(self, what: str, used: float, own: float | None, slack: float) -> None:
        if own and abs(own - used) > slack:
            in_sidecar = f"{used:g} s in the sidecar, which was used"
            self.warnings.append(f"{what} {in_sidecar}, but {own:g} s in the image header")

    def _check_frames(self, settings: GlmSettings) -> None:
        by_frame = settings.hrf_model == "ito2022"
        needs_even = by_frame or settings.joint or settings.noise_model == "ar1"
        if needs_even and not np.allclose(np.diff(self.frame_times), self.t_r, atol=1e-3):
            raise InputError(
                f"{self.run.series[0]} has frames at uneven times (VolumeTiming), and ar1 and "
                "ito2022 need even ones. Use the default model."
            )
        with errors_in(self.run.events):
            self.warnings += check_units(self.events, self.frame_times, self.t_r)
        if by_frame and (np.abs((self.events.onsets / self.t_r + 0.5) % 1 - 0.5) > 0.01).any():
            self.warnings.append("onsets were rounded to whole frames for the HRF ito2022")

    def _add_confounds(self, settings: GlmSettings) -> None:
        if self.run.confounds is None:
            if settings.censor_fd or settings.confounds != ("default",):
                raise InputError(
                    f"{self.run.series[0]} has no confounds file beside it. "
                    f"Restore it, or use {named('confounds', 'none')} without censoring."
                )
            self.warnings.append("no confounds file, so only drift was modelled")
            return
        table = Confounds(self.run.confounds, self.series.n_frames, self.run.tissue)
        self.confounds = table.regressors(settings.confounds)
        self.warnings += table.warnings
        if settings.confounds != ("none",) and not settings.joint:
            self.censored |= table.non_steady
            self.report["n_unsteady"] = int(self.censored.sum())
        if (moved := table.displacement()) is not None:
            self.report.update(mean_fd=float(moved[1:].mean()), max_fd=float(moved.max()))
            self.censored |= moved > (settings.censor_fd or np.inf)
        elif settings.censor_fd:
            raise InputError(f"{table.path} has no complete motion columns. Leave out censoring.")

    def _drop_unseen(self, hrf: str) -> None:
        """Drop events that the scan hardly saw. Their betas would be mostly noise."""
        durations = np.minimum(self.events.durations, self.t_r * len(self.task))
        frames = np.arange(0, durations.max(initial=0) + 40, self.t_r)
        whole = (event_regressors(0 * durations, durations, frames, hrf) ** 2).sum(axis=0)
        for seen, reason in (
            (self.task, "most of its response is outside the scan"),
            (self.task[~self.censored], "most of its response is in censored frames"),
        ):
            self._drop((seen**2).sum(axis=0) < _LEAST_RESPONSE * whole, reason)
