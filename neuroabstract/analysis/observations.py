"""What the values show of a subject's observations: missing ones, and the means of runs."""

import numpy as np

from neuroabstract.core.arrays import Bools, Floats, Ints
from neuroabstract.core.errors import InputError
from neuroabstract.core.regions import group_columns
from neuroabstract.geometry.block import usable_features

_SAMPLED_FEATURES = 2_000

_FAR = 5
"""Zero is no measurement where it lies this many times further from the mean than trials do."""

_RARE = 0.02
"""In betas, even rounded ones, a smaller share of the values than this is exactly zero."""


def missing_rows(data: Floats, cells: Ints, *, are_images: bool) -> Bools:
    """Which observations hold no value, or only zeros where those can be no measurement.

    Zeros are what a GLM writes for a regressor with no event. Outside images they can be data
    too: a neuron or a layer can be silent, and the patterns may be relative to one of the `cells`.
    """
    data = data.reshape(len(data), -1)
    missing, zero = np.zeros((2, len(data)), bool)
    sampled = _sample(data)
    for row in np.flatnonzero(~(np.isfinite(sampled) & (sampled != 0)).any(axis=1)):
        finite = data[row][np.isfinite(data[row])]
        missing[row], zero[row] = len(finite) == 0, len(finite) > 0 and not finite.any()
    others = ~(missing | zero)
    if not (zero.any() and others.any()):
        return missing
    if are_images:
        return missing | zero
    values = data[others][:, usable_features(data[others])].astype(np.float64)
    spread = values.var(axis=0).sum()
    if others.sum() > max(2, zero.sum()) and (values.mean(0) ** 2).sum() > _FAR**2 * spread > 0:
        return missing | zero
    are_betas = values.shape[1] > 2 and values.min() < 0 and (values == 0).mean() < _RARE
    return missing | (zero & are_betas & np.isin(cells, cells[others]))


def check_whole_trials(data: Floats) -> None:
    """Refuse observations × features × times with a gap, which would cost all trials the moment."""
    lacking = ~np.isfinite(data)
    gaps = (lacking & ~lacking.all(axis=(0, 2), keepdims=True)).any(axis=(1, 2))
    if gaps.any():
        raise InputError(
            f"{gaps.sum():,} of its trials have no value at some features or times. Fill those in, "
            "keep only the times that all trials have, or set all of such a trial to NaN."
        )


def centred_by_run(data: Floats, runs: Ints) -> Floats:
    """Subtract from each observation the mean of its run."""
    centred = np.array(data)
    with np.errstate(invalid="ignore"):
        for rows in filter(len, group_columns(runs, runs.max() + 1)):
            centred[rows] -= data[rows].mean(axis=0, dtype=np.float64).astype(data.dtype)
    return centred


def _sample(data: Floats) -> Floats:
    return data[:, :: -(-data.shape[1] // _SAMPLED_FEATURES)]
