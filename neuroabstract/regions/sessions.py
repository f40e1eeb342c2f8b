"""The regions of each session of a pseudo-population. Sessions may differ in those they have."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import accumulate, compress

import numpy as np

from neuroabstract.core.arrays import Bools
from neuroabstract.core.errors import listed
from neuroabstract.core.options.regions import RegionOptions, one_or_more
from neuroabstract.core.patterns import Patterns, Subject
from neuroabstract.core.regions import Places, Regions
from neuroabstract.regions.atlas import Everything
from neuroabstract.regions.files import FeatureLabels
from neuroabstract.regions.joining import Joining, asked_for


class SessionRegions:
    """Regions are found in each session, unless they are labels for all features in turn."""

    def __init__(self, options: RegionOptions, sessions: Sequence[Subject], used: Bools) -> None:
        self._asked, self._sessions = asked_for(options, sessions), sessions
        self._options = replace(options, regions=self._asked, region_names=None)
        self._used = [session.name for session in compress(sessions, used)]
        self._n_labels = len(self._asked.codes) if isinstance(self._asked, FeatureLabels) else 0

    def find(self, session: Subject, patterns: Patterns) -> tuple[Regions, Places]:
        """The regions among the columns of one session that is used, and what they are."""
        asked = self._asked
        in_turn = patterns.features is None and not one_or_more(self._options.mask)
        if asked is None or asked.personal or isinstance(asked, Everything) or not in_turn:
            joining = Joining(self._options, [session], aligned=False)
            return joining.join(session, patterns)[1], joining.places
        starts, total = self._layout
        whole, start = asked.join(None, total).regions, starts[session.name]
        inside = [c[(c >= start) & (c < start + patterns.data.shape[1])] for c in whole.members]
        others, lines = [name for name in self._used if name != session.name], []
        holds_all = sum(map(len, inside)) == sum(map(len, whole.members))
        if holds_all and others and not start and self._n_labels < total:
            lines.append(
                f"The regions hold no feature of session {listed(others, 5)}, since their numbers "
                "count through all sessions in turn. Give a label for each feature."
            )
        regions = Regions(whole.names, [np.sort(columns - start) for columns in inside])
        about = {"name": asked.name, **asked.about}
        return regions, Places(regions.axis, patterns.times, about, warnings=tuple(lines))

    @cached_property
    def _layout(self) -> tuple[dict[str, int], int]:
        """Where each session's labels start, and how many there should be.

        They follow the sessions as the user gave them, with or without those that are left out. If
        they are just as many as each session's features, they serve for each.
        """
        given = sorted(self._sessions, key=lambda session: session.place)
        widths = {session.name: session.load().data.shape[1] for session in given}
        used = {name: width for name, width in widths.items() if name in self._used}
        if set(used.values()) == {self._n_labels}:
            return dict.fromkeys(used, 0), self._n_labels
        widths = used if sum(used.values()) == self._n_labels else widths
        starts = accumulate(widths.values(), initial=0)
        return dict(zip(widths, starts, strict=False)), sum(widths.values())
