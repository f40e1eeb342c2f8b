"""Null maps that keep a cortical map's smoothness (Alexander-Bloch et al. 2018)."""

import numpy as np
from scipy.spatial.transform import Rotation

from neuroabstract.core.arrays import Bools, Floats, Ints

_MIRROR = np.array([-1.0, 1.0, 1.0])


def spins(centres: Floats, on_left: Bools, n_spins: int, seed: int) -> Ints:
    """Rotate the sphere at random, the two hemispheres as mirror images.

    Parameters
    ----------
    centres : (n_parcels, 3)
        Unit vectors.

    Returns
    -------
    (1 + n_spins, n_parcels): the parcel whose value each one takes, which is the nearest to its
    rotated centre. The first row leaves the map as it is.
    """
    rotations = Rotation.from_quat(np.random.default_rng(seed).normal(size=(n_spins, 4)))
    sources = np.tile(np.arange(len(centres)), (1 + n_spins, 1))
    mirrored = np.where(on_left[:, None], centres, centres * _MIRROR)
    for side in filter(len, (np.flatnonzero(on_left), np.flatnonzero(~on_left))):
        for row, rotation in zip(sources[1:], rotations.as_matrix(), strict=True):
            row[side] = side[(mirrored[side] @ rotation @ mirrored[side].T).argmax(axis=1)]
    return sources


def spin_p(statistic: Floats) -> float:
    """The share of maps, the unspun first one included, whose statistic is as large as its."""
    return np.nan if np.isnan(statistic[0]) else float(np.mean(statistic >= statistic[0] - 1e-12))
