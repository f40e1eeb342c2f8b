"""Finding the regions in each subject's data."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import accumulate, compress
from typing import NamedTuple

import numpy as np

from neuroabstract.core.arrays import Bools, Floats
from neuroabstract.core.brain import BrainAxis
from neuroabstract.core.errors import InputError, errors_in, listed, named
from neuroabstract.core.options.regions import RegionOptions, one_or_more
from neuroabstract.core.patterns import SENSORS, UNPLACED, Features, Patterns, Subject, in_order_of
from neuroabstract.core.regions import Footprint, Places, Regions
from neuroabstract.core.times import check_same_times
from neuroabstract.geometry.block import usable_features
from neuroabstract.io import hcp
from neuroabstract.io.images import like_inputs
from neuroabstract.regions.atlas import RESAMPLED, Atlas, Mask
from neuroabstract.regions.builtin import builtin_atlas
from neuroabstract.regions.choose import region_set
from neuroabstract.regions.files import FeatureLabels, Whose
from neuroabstract.regions.meshes import read_mesh
from neuroabstract.regions.searchlight import Searchlight, SearchSpace, holds_data
from neuroabstract.regions.sensors import SensorSearchlight
from neuroabstract.regions.sets import SUBJECT, ByPosition, Everything, Joined, RegionSet

_VOXEL_ORDER = (
    "The regions' flat labels or column numbers were laid on the voxels in Fortran order, first "
    "axis fastest. NumPy's ravel() and nilearn's maskers use C order, which gives wrong regions "
    "here. Give the atlas as an image or a 3-D array."
)
_OVERLAP = (
    "No map is written or drawn, because the regions overlap and a place can show only one value. "
    "In Python, give `Regions` their `centres` to draw each at a place of its own."
)
_NATIVE = (
    "The subjects seem to be in their own spaces, but one atlas was laid on all of them. Give each "
    f"their own, with {SUBJECT} in its path, or check that the data and the atlas share a space."
)
_NATIVE_SPACE = re.compile(r"space-(T1w|T2w|anat|func|boldref|native|individual)(?![a-zA-Z0-9])")


def _asked_for(options: RegionOptions, subjects: Sequence[Subject]) -> RegionSet | None:
    """The region set that the user chose, if any."""
    if options.regions is not None:
        names = [subject.name for subject in sorted(subjects, key=lambda s: s.place)]
        whose = Whose(names, getattr(options, "subject_column", None))
        return region_set(options.regions, options.region_names, whose)
    if one_or_more(options.region_names):
        raise InputError(f"{named('region_names')} needs an atlas. Give {named('regions')}.")
    return None


class _First(NamedTuple):
    n_features: int
    features: Features
    joined: Joined
    times: Floats | None


class Joining:
    """The regions of one analysis. With `aligned`, all subjects get the first one's columns.

    They are drawn on the columns of the subject who has the most, wherever anyone has a usable
    feature. Regions that are each subject's own are not drawn.
    """

    def __init__(
        self, options: RegionOptions, subjects: Sequence[Subject], *, aligned: bool
    ) -> None:
        names = [subject.name for subject in subjects]
        self._aligned, self._subjects = aligned, subjects
        self._mask = Mask(masks, names) if (masks := one_or_more(options.mask)) else None
        self._mesh = read_mesh(options.mesh) if one_or_more(options.mesh) else None
        self._asked = _asked_for(options, subjects)
        if isinstance(self._asked, Searchlight):
            self._asked = replace(self._asked, mesh=self._mesh)
            if all(SENSORS in subject.provenance for subject in subjects):
                wanted = getattr(options, "features", ())
                self._asked = SensorSearchlight.of(self._asked, subjects, wanted)
        self._personal = any(part and part.personal for part in (self._asked, self._mask))
        if self._personal and aligned:
            raise InputError(
                f"Pooling subjects needs the same features in all, so no path can have {SUBJECT}, "
                "and no subject labels of their own. Use the subject level."
            )
        self._first: _First | None = None
        self._space: SearchSpace | None = None
        self._footprint: Footprint | None = None
        self._used: dict[Regions, Bools] = {}
        self._unmet = set(names)
        self._methods: list[str] = []
        self._warnings: list[str] = []

    @property
    def places(self) -> Places:
        """The first subject's regions and times. Their `about` has sentences for the `methods`."""
        first = self._first
        assert first is not None
        more = {"methods": " ".join(dict.fromkeys(self._methods))} if self._methods else {}
        about = {"name": self._set.name, **self._set.about, **more}
        words, lines = first.joined.neighbours_in_words, tuple(dict.fromkeys(self._warnings))
        return Places(first.joined.regions.axis, first.times, about, self._footprint, words, lines)

    def join(self, subject: Subject, patterns: Patterns) -> tuple[Floats, Regions]:
        """One subject's observations × features, with any times, and the regions among those."""
        first = self._first
        if self._asked is None and patterns.regions is not None:
            self._set: RegionSet = ByPosition(name="their own", regions=patterns.regions)
        elif first is None:
            on_fslr = hcp.on_fslr(patterns.features)
            self._set = self._asked or (builtin_atlas("glasser") if on_fslr else Everything())
        searchlight = self._set if isinstance(self._set, Searchlight) and not first else None
        if searchlight and (self._mask or not searchlight.is_standard(patterns.features)):
            others = [other for other in self._subjects if other.name != subject.name]
            loaded = replace(subject, load=lambda: patterns)
            self._space = SearchSpace(searchlight, self._mask, [loaded, *others])
            self._draw(self._space.footprint, subject)
        with errors_in(subject.origin or (f"Subject {subject.name}" if first else "")):
            data, features, joined = self._find(subject, patterns)
            if first and joined.regions.names != first.joined.regions.names:
                raise InputError("The regions are not the first subject's. Name them alike.")
            if first:
                check_same_times(patterns.times, first.times, "subject")
        self._methods += joined.methods
        self._warnings += joined.warnings
        if joined.by_position and isinstance(features, BrainAxis) and features.is_volume:
            self._warnings.append(_VOXEL_ORDER)
        if joined.by_position and UNPLACED in patterns.provenance:
            self._warnings.append(patterns.provenance[UNPLACED])
        self._first = first or _First(data.shape[1], features, joined, patterns.times)
        return data, joined.regions

    def _find(self, subject: Subject, patterns: Patterns) -> tuple[Floats, Features, Joined]:
        if self._space:
            return self._space.arrange(subject, patterns), self._space.brain, self._space.joined
        data, features, first = patterns.data, patterns.features, self._first
        is_own = self._set.personal or (self._asked is None and patterns.regions is not None)
        if first and self._aligned:
            data, features = _aligned(data, features, first), first.features
        if first and first.joined.by_position and not is_own and features != first.features:
            raise InputError(
                "The columns differ from the first subject's. Labels given one per feature fit "
                "only one layout. Use an atlas, or a table with a `feature` column."
            )
        alike = first and (features, data.shape[1]) == (first.features, first.n_features)
        if first and alike and not (is_own or self._personal):
            joined = first.joined
        else:
            joined = self._set.join(features, data.shape[1], subject.name)
            if self._mask:
                inside = self._mask.inside(subject.name, features)
                joined = joined._replace(regions=_within(joined.regions, inside))
            if self._mesh and not (isinstance(features, BrainAxis) or isinstance(self._set, Atlas)):
                self._mesh.fitted(features)  # Which refuses data that lie on no surface.
        self._draw_used(subject, data, features, joined)
        if isinstance(features, BrainAxis) and features.shape:
            self._check_grid(subject, data, features, joined)
        return data, features, joined

    def _check_grid(self, subject: Subject, data: Floats, brain: BrainAxis, joined: Joined) -> None:
        """Warn of an atlas that is not in each subject's space. Refuse one that misses all data."""
        if RESAMPLED in joined.methods and not self._set.personal and len(self._subjects) > 1:
            first = self._first.features if self._first else brain
            apart = isinstance(first, BrainAxis) and first.shape and not brain.shares_grid(first)
            files = " ".join([subject.origin, *subject.provenance.get("inputs", ())])
            if apart or _NATIVE_SPACE.search(files):
                self._warnings.append(_NATIVE)
        if not self._unmet or any(holds_data(data[:, at]).any() for at in joined.regions.members):
            self._unmet.clear()
        elif self._unmet == {subject.name}:
            raise InputError(
                f"The regions of {self._set.name} do not overlap the voxels that hold data. "
                "Give an atlas, and any mask, in the data's space."
            )
        self._unmet.discard(subject.name)

    def _draw_used(
        self, subject: Subject, data: Floats, features: Features, joined: Joined
    ) -> None:
        """Draw the regions on the features that this subject adds to those analysed."""
        atlas = self._set if isinstance(self._set, Atlas) else None
        earlier = self._used.get(joined.regions, np.zeros(data.shape[1], bool))
        if earlier.all() or not (atlas or isinstance(features, BrainAxis)):
            return
        used = earlier | np.atleast_2d(usable_features(data).T).any(axis=0)
        self._used = {joined.regions: used}
        if np.array_equal(used, earlier):
            return
        if isinstance(features, BrainAxis):
            self._draw(Footprint(features, joined.regions), subject, used)
        elif atlas and features:
            self._draw(atlas.footprint_of(features, used), subject)

    def _draw(self, footprint: Footprint, subject: Subject, used: Bools | None = None) -> None:
        """Add a subject's footprint, or its `used` columns, to that of the others."""
        if self._personal and len(self._subjects) > 1 and not self._space:
            return
        brain = footprint.brain
        shown = self._mesh.fitted(brain).shown if self._mesh else {}
        if footprint.overlaps:
            self._warnings.append(_OVERLAP)
            return
        if "runs" in subject.provenance:
            brain = like_inputs(brain, subject.provenance.get("inputs", ()))
        own = footprint if used is None else footprint.within(used)
        own = replace(own, brain=brain, surfaces=shown)
        self._footprint = self._footprint.merged(own) if self._footprint else own


class SessionRegions:
    """Regions are found in each session, unless they are labels for all features in turn."""

    def __init__(self, options: RegionOptions, sessions: Sequence[Subject], used: Bools) -> None:
        self._asked, self._sessions = _asked_for(options, sessions), sessions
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


def _within(regions: Regions, inside: Bools) -> Regions:
    """Coverage is then judged against what is inside."""
    members = [columns[inside[columns]] for columns in regions.members]
    counts = np.array(list(map(len, members)))
    sizes = counts if regions.sizes is None else np.minimum(regions.sizes, counts)
    return replace(regions, members=members, sizes=sizes)


def _aligned(data: Floats, features: Features, first: _First) -> Floats:
    try:
        if features is None and data.shape[1] != first.n_features:
            raise InputError(f"they have {data.shape[1]:,} and {first.n_features:,} features")
        return in_order_of(first.features, data, features)
    except InputError as error:
        raise InputError(
            "Pooling subjects needs features that correspond to the first subject's, but "
            f"{error}. Use the subject level."
        ) from error
