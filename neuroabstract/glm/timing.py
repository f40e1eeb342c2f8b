"""When each frame was taken, and whether a run's events are on the same clock."""

from typing import Any

import numpy as np

from neuroabstract.core.arrays import Floats
from neuroabstract.core.errors import InputError
from neuroabstract.glm.events import Events
from neuroabstract.io.bids import Sidecar, metadata
from neuroabstract.io.series import Series
from neuroabstract.io.study import Run

_LONGEST_STEP = 30.0
"""Seconds. A longer repetition time, or a later start, must be in another unit."""

_LONG_EVENT = 10.0
_OVERRUN = 30.0
_IDLE_SHARE, _IDLE_SECONDS = 0.5, 60.0


def frame_timing(run: Run, series: Series, report: dict[str, Any]) -> tuple[Floats, float]:
    """The time of each frame, and the mean step. Sidecars outrank the header."""
    raw, derived = metadata(run.raw_sidecars), metadata(run.sidecars)
    stated = raw | derived
    if "VolumeTiming" in stated:
        times = _volume_times(stated["VolumeTiming"], run, series.n_frames)
        t_r, source = float(np.diff(times).mean()), "VolumeTiming"
    else:
        t_r = _seconds(stated.get("RepetitionTime", series.t_r), "RepetitionTime", 0.01, run)
        times = t_r * np.arange(series.n_frames, dtype=float)
        source = "sidecar" if "RepetitionTime" in stated else "header"
        if series.t_r is not None and abs(series.t_r - t_r) > 1e-3:
            report["warnings"].append(
                f"the repetition time is {t_r:g} s in the sidecar, which was used, "
                f"but {series.t_r:g} s in the image header"
            )
    start, start_source = _start(run, series, t_r, derived, raw, report["warnings"])
    report.update(t_r=t_r, t_r_source=source, start_time=start, start_source=start_source)
    return start + times, t_r


def _start(
    run: Run, series: Series, t_r: float, derived: Sidecar, raw: Sidecar, doubts: list[str]
) -> tuple[float, str]:
    """The time of the first frame, and where it comes from. Any doubt is added to `doubts`."""
    fix = "give StartTime in the series' sidecar"
    if "StartTime" in derived:
        start = _seconds(derived["StartTime"], "StartTime", -_LONGEST_STEP, run)
        if series.start and abs(series.start - start) > 0.01:
            doubts.append(
                f"the first frame is at {start:g} s in the sidecar, which was used, "
                f"but at {series.start:g} s in the image header"
            )
        return start, "sidecar"
    if series.start:
        if not 0 < series.start < t_r:
            doubts.append(
                f"the image header starts at {series.start:g} s, which was used; "
                f"if onsets count from its first frame, {fix}"
            )
        return series.start, "header"
    reported = "" if "SliceTimingCorrected" in derived else run.slice_timing
    slices = raw.get("SliceTiming")
    if reported in ("corrected", "unsaid") and isinstance(slices, list) and slices[1:]:
        times = [_seconds(time, "SliceTiming", 0, run) for time in slices]
        start = round((min(times) + max(times)) / 2, 3)
        if reported == "unsaid":
            doubts.append(
                "no StartTime is given, so fMRIPrep is taken to have corrected slice timing to "
                f"{start:g} s, as it does by default; if it did not, {fix}"
            )
        return start, "slice times"
    if derived.get("SliceTimingCorrected") or reported == "corrected":
        doubts.append("slice timing was corrected but no StartTime is given; used 0")
    return 0.0, ""


def _seconds(value: Any, key: str, least: float, run: Run) -> float:
    if not (isinstance(value, int | float) and least <= value <= _LONGEST_STEP):
        raise InputError(
            f"{run.series[0]} has {key} {value!r}. "
            "Give it in its _bold.json sidecar, as a number of seconds."
        )
    return float(value)


def _volume_times(given: Any, run: Run, n_frames: int) -> Floats:
    numeric = isinstance(given, list) and all(isinstance(time, int | float) for time in given)
    steps = np.diff(given if numeric else [])
    if len(steps) != n_frames - 1 or not (steps.min() > 0.01 and steps.mean() <= _LONGEST_STEP):
        raise InputError(
            f"{run.series[0]} has {n_frames} frames. "
            "Its VolumeTiming must give the time of each, in seconds and in order."
        )
    return np.array(given, dtype=float)


def check_units(events: Events, frame_times: Floats, t_r: float) -> list[str]:
    """Refuse onsets and durations that cannot be seconds, and return doubts about the rest."""
    length, onsets, durations = frame_times[-1] + t_r, events.onsets, events.durations
    if not len(onsets):
        return []
    late = onsets > frame_times[-1]
    crowded = len(onsets) > 3 and onsets.max() < length / 50
    if late.mean() > 0.5 or crowded:
        where = f"in the first {onsets.max():.2g} s" if crowded else "past the end"
        raise InputError(
            f"most onsets lie {where} of the {length:.0f} s series. "
            "Give them in seconds from its start, and check the repetition time."
        )
    if np.median(durations) > 1.1 * length:
        raise InputError(
            f"most durations, such as {np.median(durations):g}, are longer than the {length:.0f} s "
            "series. Give them in seconds."
        )
    doubts = []
    if _too_long(events) or (~late & (onsets + durations > length + _OVERRUN)).any():
        doubts.append(
            "events last far into later ones or past the end of the scan; "
            "check that durations are in seconds"
        )
    idle = length - events.end > max(_IDLE_SHARE * length, _IDLE_SECONDS)
    share = onsets.max() / length
    fit_as_frames = not (onsets % 1).any() and 0.8 < share * t_r <= 1 and not 0.75 < share <= 1
    if idle or fit_as_frames or late.sum() > max(1, len(late) / 10):
        doubts.append(
            f"the events {'go on after' if late.any() else 'end long before the end of'} the scan; "
            "check the repetition time, and that onsets are in seconds and not in frames"
        )
    return doubts


def _too_long(events: Events) -> bool:
    """Whether most events that give a pattern are long, and go on after the next one starts."""
    order = np.argsort(events.onsets[events.kept])
    onsets, durations = events.onsets[events.kept][order], events.durations[events.kept][order]
    overlapping = (durations[:-1] >= _LONG_EVENT) & (durations[:-1] > np.diff(onsets) + 1)
    return bool(2 * overlapping.sum() > len(overlapping))
