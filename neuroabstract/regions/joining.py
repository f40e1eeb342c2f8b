"""Finding the regions in each subject's data."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from neuroabstract.core.arrays import Bools, Floats
from neuroabstract.core.brain import BrainAxis
from neuroabstract.core.errors import InputError, errors_in, named
from neuroabstract.core.options.regions import RegionOptions, one_or_more
from neuroabstract.core.patterns import UNPLACED, Features, Patterns, Subject, in_order_of
from neuroabstract.core.regions import Footprint, Places, Regions
from neuroabstract.core.times import check_same_times
from neuroabstract.io.images import like_inputs
from neuroabstract.regions.atlas import RESAMPLED, ByPosition, RegionSet
from neuroabstract.regions.choose import default_region_set, region_set
from neuroabstract.regions.family import SUBJECT
from neuroabstract.regions.files import Whose
from neuroabstract.regions.masks import Mask
from neuroabstract.regions.meshes import read_mesh
from neuroabstract.regions.search_space import SearchSpace, holds_data
from neuroabstract.regions.searchlight import Searchlight

_OVERLAP = (
    "No map is written or drawn, because the regions overlap and a place can show only one value. "
    "In Python, give `Regions` their `centres` to draw each at a place of its own."
)
_NATIVE = (
    "The subjects seem to be in their own spaces, but one atlas was laid on all of them. Give each "
    f"their own, with {SUBJECT} in its path, or check that the data and the atlas share a space."
)
_NATIVE_SPACE = re.compile(r"space-(T1w|T2w|anat|func|boldref|native|individual)(?![a-zA-Z0-9])")


def asked_for(options: RegionOptions, subjects: Sequence[Subject]) -> RegionSet | None:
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
    regions: Regions
    times: Floats | None


class Joining:
    """The regions of one analysis. With `aligned`, all subjects get the first one's columns.

    They are drawn on the columns of the subject who has the most. Regions that are each subject's
    own are not drawn.
    """

    def __init__(
        self, options: RegionOptions, subjects: Sequence[Subject], *, aligned: bool
    ) -> None:
        names = [subject.name for subject in subjects]
        self._options, self._aligned, self._subjects = options, aligned, subjects
        self._mask = Mask(options.mask, names) if one_or_more(options.mask) else None
        self._mesh = read_mesh(options.mesh) if one_or_more(options.mesh) else None
        self._asked = asked_for(options, subjects)
        if isinstance(self._asked, Searchlight):
            self._asked = replace(self._asked, mesh=self._mesh)
        self._personal = any(part and part.personal for part in (self._asked, self._mask))
        if self._personal and aligned:
            raise InputError(
                f"Pooling subjects needs the same features in all, so no path can have {SUBJECT}, "
                "and no subject labels of their own. Use the subject level."
            )
        self._first: _First | None = None
        self._space: SearchSpace | None = None
        self._sentences: dict[str, None] = {}
        self._unmet = set(names)
        self._footprint: Footprint | None = None
        self._warnings: list[str] = []

    @property
    def places(self) -> Places:
        """The first subject's regions and times. Their `about` has sentences for the `methods`."""
        first, words = self._first, ""
        assert first is not None
        if isinstance(self._set, Searchlight) and isinstance(first.features, BrainAxis):
            words = self._set.neighbours_in_words(first.features)
        more = {"methods": " ".join(self._sentences), "masked": "yes" if self._mask else ""}
        about = {"name": self._set.name, **self._set.about, **{k: v for k, v in more.items() if v}}
        lines = (*self._warnings, *filter(None, [about.get("warning")]))
        return Places(first.regions.axis, first.times, about, self._footprint, words, lines)

    def join(self, subject: Subject, patterns: Patterns) -> tuple[Floats, Regions]:
        """One subject's observations × features, with any times, and the regions among those."""
        first = self._first
        if self._asked is None and patterns.regions is not None:
            self._set: RegionSet = ByPosition(name="their own", regions=patterns.regions)
        elif first is None:
            self._set = self._asked or default_region_set(patterns.features)
        if UNPLACED in patterns.provenance and self._set.uses_position(patterns.features):
            self._warnings = list(dict.fromkeys([*self._warnings, patterns.provenance[UNPLACED]]))
        if first is None and isinstance(self._set, Searchlight):
            self._survey(self._set, subject, patterns)
        with errors_in(subject.origin or (f"Subject {subject.name}" if first else "")):
            if self._space:
                data, features = self._space.arrange(subject, patterns), self._space.brain
                regions = self._space.regions
            else:
                data, features, regions = self._find(subject, patterns)  # type: ignore[assignment]
            if first and regions is not first.regions and regions.names != first.regions.names:
                raise InputError("The regions are not the first subject's. Name them alike.")
            if first:
                check_same_times(patterns.times, first.times, "subject")
        self._first = first or _First(data.shape[1], features, regions, patterns.times)
        return data, regions

    def _survey(self, searchlight: Searchlight, subject: Subject, patterns: Patterns) -> None:
        if self._mask or not searchlight.is_standard(patterns.features):
            others = [other for other in self._subjects if other.name != subject.name]
            self._space = SearchSpace(searchlight, self._mask, (subject, patterns), others)
            self._sentences = dict.fromkeys(self._space.sentences())
            self._widen(self._space.footprint(), subject)

    def _find(self, subject: Subject, patterns: Patterns) -> tuple[Floats, Features, Regions]:
        data, features, first = patterns.data, patterns.features, self._first
        if first and (self._aligned or self._set.uses_position(first.features)):
            data, features = _aligned(data, features, first, needed=self._aligned), first.features
        is_own = self._personal or (self._asked is None and patterns.regions is not None)
        if first and not is_own and (features, data.shape[1]) == (first.features, first.n_features):
            regions = first.regions
        else:
            chosen = self._set.of_subject(subject.name)
            regions = chosen.join(features, data.shape[1])
            if self._mask:
                regions = _within(regions, self._mask.inside(subject.name, features))
            self._take_note(chosen, subject, features)
            if not (self._personal and len(self._subjects) > 1):
                self._widen(chosen.footprint(features, regions), subject)
        if self._unmet and isinstance(features, BrainAxis) and features.shape:
            self._check_overlap(subject, data, regions)
        return data, features, regions

    def _take_note(self, chosen: RegionSet, subject: Subject, features: Features) -> None:
        sentences, lines = dict.fromkeys(chosen.sentences(features)), [*chosen.cautions(features)]
        if RESAMPLED in sentences and not chosen.personal:
            first = self._first.features if self._first else features
            assert isinstance(features, BrainAxis)
            apart = isinstance(first, BrainAxis) and first.shape and not features.shares_grid(first)
            files = " ".join([subject.origin, *subject.provenance.get("inputs", ())])
            if apart or (_NATIVE_SPACE.search(files) and len(self._subjects) > 1):
                lines.append(_NATIVE)
        self._sentences |= sentences
        self._warnings = list(dict.fromkeys([*self._warnings, *lines]))

    def _check_overlap(self, subject: Subject, data: Floats, regions: Regions) -> None:
        """A volume is mostly empty, so regions can lie on its grid and still miss all data."""
        self._unmet.discard(subject.name)
        if any(holds_data(data[:, columns]).any() for columns in regions.members):
            self._unmet.clear()
        elif not self._unmet:
            raise InputError(
                f"The regions of {self._set.name} do not overlap the voxels that hold data. "
                "Give an atlas, and any mask, in the data's space."
            )

    def _widen(self, footprint: Footprint | None, subject: Subject) -> None:
        places = footprint.brain if footprint else None
        shown = self._mesh.fitted(places).shown if self._mesh else {}
        if footprint and footprint.overlaps:
            self._warnings = list(dict.fromkeys([*self._warnings, _OVERLAP]))
        elif footprint and (
            not self._footprint or len(footprint.brain) > len(self._footprint.brain)
        ):
            brain = footprint.brain
            if "runs" in subject.provenance:
                brain = like_inputs(brain, subject.provenance.get("inputs", ()))
            self._footprint = replace(footprint, brain=brain, surfaces=shown)


def _within(regions: Regions, inside: Bools) -> Regions:
    """Coverage is then judged against what is inside."""
    members = [columns[inside[columns]] for columns in regions.members]
    counts = np.array(list(map(len, members)))
    sizes = counts if regions.sizes is None else np.minimum(regions.sizes, counts)
    return replace(regions, members=members, sizes=sizes)


def _aligned(data: Floats, features: Features, first: _First, *, needed: bool) -> Floats:
    why = "Pooling subjects" if needed else "Labels given one per feature"
    fix = "Use the subject level" if needed else "Use an atlas, or a table with a `feature` column"
    if features is None and needed and data.shape[1] != first.n_features:
        raise InputError(
            f"{data.shape[1]:,} features, where the first subject has {first.n_features:,}. "
            f"{why} needs features that correspond. {fix}."
        )
    if not needed and features != first.features:
        raise InputError(
            f"The columns differ from the first subject's. {why} fit only one layout. {fix}."
        )
    try:
        return in_order_of(first.features, data, features)
    except InputError as error:
        raise InputError(
            f"{why} needs features that correspond to the first subject's, but {error}. {fix}."
        ) from error
