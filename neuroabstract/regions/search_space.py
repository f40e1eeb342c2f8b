"""Where a searchlight goes, when subjects have data in different places."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from neuroabstract.core.arrays import Bools, Floats
from neuroabstract.core.brain import BrainAxis
from neuroabstract.core.errors import InputError, errors_in
from neuroabstract.core.patterns import Patterns, Subject, in_order_of
from neuroabstract.core.regions import Footprint
from neuroabstract.regions.atlas import Joined
from neuroabstract.regions.masks import Mask
from neuroabstract.regions.searchlight import Searchlight


class SearchSpace:
    """The places where any subject has data, and the searchlight among them.

    Centres are the places that at least half of the subjects have, so that no score at the edge of
    the brain is one subject's. Inside a mask that all share, every place with data is a centre.
    Finding them reads the other subjects once more, and so does not depend on who comes first.

    Attributes
    ----------
    joined
        The regions among the columns of `brain`, which has all the places.
    footprint
        The centres alone: on the first subject's columns, if that has them all.
    """

    def __init__(
        self,
        searchlight: Searchlight,
        mask: Mask | None,
        first: tuple[Subject, Patterns],
        others: Sequence[Subject],
    ) -> None:
        self._searchlight, self._mask = searchlight, mask
        self.brain, counts = self._places(*first)
        for subject in others:
            places, own = self._places(subject, subject.load())
            try:
                grown = self.brain.union(places)
            except InputError as error:
                raise InputError(
                    f"A searchlight needs subjects in one space, but for {first[0].name} and "
                    f"{subject.name} {error}. Bring them to a common space, or analyse each alone."
                ) from error
            before, counts = counts, np.zeros((2, len(grown)))
            counts[:, self.brain.columns_in(grown)] = before
            counts[:, places.columns_in(grown)] += own
            self.brain = grown
        is_centre, is_usual = 2 * counts >= len(others) + 1
        is_centre |= bool(mask and not mask.personal)
        if not is_centre.any():
            raise InputError("No place has data in half of the subjects. Check their space.")
        regions, lines, *_ = searchlight.around(self.brain, is_centre, is_usual)
        most = "the places where at least half of the subjects had data"
        if not is_centre.all():
            lines = [*lines, f"Centres were {most}."]
        if not is_usual.all():
            lines = [*lines, f"A searchlight's share of usable features was taken among {most}."]
        self.joined = Joined(regions, lines)
        brain, theirs, centres = self.brain, first[1].features, regions.centres
        assert isinstance(theirs, BrainAxis) and centres is not None
        if not brain.is_volume and (columns := brain.columns_in(theirs)).min() >= 0:
            brain, centres = theirs, columns[centres]
        drawn = replace(regions, members=list(centres[:, None]), centres=centres)
        self.footprint = Footprint(brain, drawn)

    def arrange(self, subject: Subject, patterns: Patterns) -> Floats:
        """A subject's data on these places, with NaN where they have none."""
        data, features = patterns.data, patterns.features
        if self._mask and self._mask.personal and isinstance(features, BrainAxis):
            inside = self._mask.inside(subject.name, features)
            data, features = data[:, inside], features.select(inside)
        return in_order_of(self.brain, data, features)

    def _places(self, subject: Subject, patterns: Patterns) -> tuple[BrainAxis, Floats]:
        """A subject's places, and what they add to two counts: has the place, has data there."""
        features, has_data = patterns.features, holds_data(patterns.data)
        with errors_in(subject.origin):
            keep = self._searchlight.searchable(features)
            assert isinstance(features, BrainAxis)
            if self._mask:
                keep &= self._mask.inside(subject.name, features)
            for structure, span in features.spans():
                # A file that lists some places has chosen them. A whole image is mostly empty.
                if len(structure.indices) == (structure.n_vertices or np.prod(features.shape or 0)):
                    keep[span] &= has_data[span]
            if not keep.any():
                raise InputError("There are no data where the searchlight goes. Check any mask.")
        return features.select(keep), np.array([np.ones(keep.sum()), has_data[keep]])


def holds_data(data: Floats) -> Bools:
    """Which columns have any value beside 0 and NaN."""
    others = (0, *range(2, data.ndim))
    return (np.fmax.reduce(data, others) > 0) | (np.fmin.reduce(data, others) < 0)
