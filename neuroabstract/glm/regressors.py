"""Event and drift regressors. `tests/glm/test_glm.py` holds them to nilearn's."""

from math import gamma

import numpy as np

from neuroabstract.core.arrays import Floats

HIGH_PASS = 128.0
"""Seconds. The shortest period of a drift."""

_SHAPES = {
    # Mean delay of the response and of the undershoot (s), their dispersion, and their ratio.
    "spm": (6.0, 16.0, 1.0, 0.167),
    "glover": (6.0, 12.0, 0.9, 0.48),
}

_OVERSAMPLING = 50
_FINE_STEP = 0.005
"""Seconds. The grid for frames at uneven times, which have no TR to divide."""

_HRF_LENGTH = 32.0
_LEAD_IN = 24.0
"""Seconds before the first frame from which events still count."""


def event_regressors(onsets: Floats, durations: Floats, frame_times: Floats, hrf: str) -> Floats:
    """Convolve a boxcar per event with the HRF on a fine grid, and sample it at the frames.

    An event of duration 0 is an impulse with the area of one second, as in SPM. The HRF `ito2022`
    works on the frames' own grid instead, and is interpolated if they start between its points.
    Returns (n_frames, n_events).
    """
    t_r = float(np.diff(frame_times).min())
    if hrf == "ito2022":
        starts = np.rint(onsets / t_r)
        ends = starts + np.maximum(np.rint(durations / t_r), 1)
        frames = np.arange(len(frame_times)) + frame_times[0] / t_r
        return _boxcar_responses(_sampled("spm", t_r, int(_HRF_LENGTH / t_r)), starts, ends, frames)
    step = t_r / _OVERSAMPLING if np.ptp(np.diff(frame_times)) < 1e-3 else _FINE_STEP
    first, last = frame_times[0] - _LEAD_IN, frame_times[-1] * (1 + 1 / (len(frame_times) - 1))
    grid = np.linspace(first, last, round((last - first) / step) + 1)
    starts = np.searchsorted(grid, onsets).astype(float)
    ends = np.maximum(np.searchsorted(grid, onsets + durations), starts + 1)
    frames = np.interp(frame_times, grid, np.arange(len(grid)))
    heights = np.where(durations == 0, 1 / step, 1.0) * (onsets + durations >= first)
    kernel = _sampled(hrf, step, round(_HRF_LENGTH / step))
    return _boxcar_responses(kernel, starts, ends, frames) * heights


def cosine_drifts(frame_times: Floats, t_r: float) -> Floats:
    """(n_frames, n): a constant, and the discrete cosines down to `HIGH_PASS`."""
    n_frames, steps = len(frame_times), (frame_times - frame_times[0]) / t_r
    order = min(n_frames - 1, int(2 * n_frames * t_r / HIGH_PASS))
    return np.cos(np.pi / n_frames * np.outer(steps + 0.5, np.arange(order + 1)))


def detrend(values: Floats) -> Floats:
    """Remove the mean and the linear trend from each column."""
    line = np.linalg.qr(np.vander(np.linspace(-1, 1, len(values)), 2))[0]
    return values - line @ (line.T @ values)


def _sampled(hrf: str, step: float, n_samples: int) -> Floats:
    """A difference of two gamma densities, delayed by one step and scaled to sum to 1."""
    peak, undershoot, dispersion, ratio = _SHAPES[hrf]
    times = np.maximum(np.linspace(0, _HRF_LENGTH, n_samples) - step, 0) / dispersion
    rise, fall = (
        times ** (delay / dispersion - 1) * np.exp(-times) / gamma(delay / dispersion)
        for delay in (peak, undershoot)
    )
    response = rise - ratio * fall
    return response / response.sum()


def _boxcar_responses(kernel: Floats, starts: Floats, ends: Floats, frames: Floats) -> Floats:
    """A boxcar's response is the kernel's running sum from its start, less that from its end."""
    lags, running = np.arange(-1, len(kernel)), np.r_[0, np.cumsum(kernel)]
    since = frames[:, None]
    return np.interp(since - starts, lags, running) - np.interp(since - ends, lags, running)
