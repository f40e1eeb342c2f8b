"""The cross-validated PS of a group, with Fieller's interval for a ratio."""

import numpy as np
from scipy.special import stdtrit

from neuroabstract.core.arrays import Floats
from neuroabstract.geometry.parallelism import mean_of_scores
from neuroabstract.inference.correction import ALPHA

LEAST_SUBJECTS = 5
"""With fewer, the interval reflects measurement noise alone and not differences between people."""

_LEAST_Z = 3
"""The denominator must be this many standard errors of noise above zero."""


def ratio(moments: Floats) -> tuple[Floats, Floats, Floats]:
    """Divide the mean numerator by the mean denominator, with the bounds of a 95% interval.

    All three are NaN where the denominator is not reliably above zero.

    Parameters
    ----------
    moments : (n_subjects, 6, ...)
        As `Repeats.moments` gives them, with zeros where a subject has none.
    """
    moments = np.where(moments[:, 3:4] + np.abs(moments[:, 1:2]) > 0, moments, np.nan)
    n = np.maximum((~np.isnan(moments[:, 0])).sum(axis=0), 1)
    top, bottom, *noise, n_free = mean_of_scores(moments)
    up, down = moments[:, 0] - top, moments[:, 1] - bottom
    spread = np.nansum([up * up, down * down, up * down], axis=1) / np.maximum(n - 1, 1)
    enough = n >= LEAST_SUBJECTS
    critical = stdtrit(np.where(enough, n - 1, n * n_free), 1 - ALPHA / 2)
    top_error, bottom_error, joint_error = critical**2 * np.where(enough, spread, noise) / n

    # The ratios r for which top - r * bottom is within its error of 0 lie between two roots.
    leading = bottom**2 - bottom_error
    stable = (bottom > _LEAST_Z * np.sqrt(np.abs(noise[1]) / n)) & (leading > 0)
    leading, bottom = np.where(stable, [leading, bottom], np.nan)
    middle = (top * bottom - joint_error) / leading
    reach = np.sqrt(np.maximum(middle**2 - (top**2 - top_error) / leading, 0))
    return top / bottom, middle - reach, middle + reach
