"""The part of the brain that an analysis keeps to."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from neuroabstract.core.arrays import Bools
from neuroabstract.core.brain import BrainAxis
from neuroabstract.core.errors import InputError, named
from neuroabstract.core.options.regions import in_a_record, one_or_more
from neuroabstract.core.patterns import Features
from neuroabstract.io import images
from neuroabstract.regions.atlas import Atlas
from neuroabstract.regions.family import is_personal, own_file
from neuroabstract.regions.labels import are_keys


class Mask:
    """The union of one or more images, any of which may be each subject's own."""

    def __init__(self, given: Any, subjects: Sequence[str]) -> None:
        patterns = list(filter(is_personal, one_or_more(given)))
        self.personal = bool(patterns)
        self._shared = [_read(item) for item in one_or_more(given) if not is_personal(item)]
        self._files = {name: [own_file(path, name) for path in patterns] for name in subjects}

    def inside(self, subject: str, features: Features) -> Bools:
        """Which of a subject's columns to keep."""
        if not isinstance(features, BrainAxis):
            raise InputError(
                f"The data do not say where their columns lie, which {named('mask')} needs. "
                f"Give an image of the same columns as {named('template')}."
            )
        parts = [*self._shared, *map(_read, self._files[subject])]
        return np.any([part.codes_at(features) >= 0 for part in parts], axis=0)


def _read(given: Any) -> Atlas:
    is_file, name = isinstance(given, str | os.PathLike), in_a_record(given)
    maps, brain = images.read_labels(Path(given))[:2] if is_file else images.maps_in(given)
    if len(maps) > 1:
        raise InputError(f"{name} has {len(maps)} maps, and a mask has one. Give that one.")
    values = np.nan_to_num(maps[0]).astype(float)
    is_whole = are_keys(np.unique(values)) and values.max() > 0.5
    inside = values > (0.5 if is_whole else 0)
    if not inside.any():
        raise InputError(f"{name} is empty as a mask. Give one that is 1 at the places to use.")
    if not is_whole and np.ptp(values[inside]) > 1e-3:
        raise InputError(f"{name} holds fractions, so it is no mask. Threshold it first.")
    codes = inside.astype(np.int8) - 1
    return Atlas(name=f"the mask {name}", names=("mask",), of_name={}, brain=brain, codes=codes)
