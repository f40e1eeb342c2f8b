"""Region sets, which are regions before they have met any data, and sets made of other sets."""

import os
import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from neuroabstract.core.arrays import Ints
from neuroabstract.core.errors import InputError
from neuroabstract.core.patterns import Features
from neuroabstract.core.regions import Regions, group_columns

SUBJECT = "{subject}"


class Joined(NamedTuple):
    """Regions among one subject's columns, with sentences on how they were found."""

    regions: Regions
    methods: Sequence[str] = ()
    warnings: Sequence[str] = ()
    by_position: bool = False
    neighbours_in_words: str = ""


@dataclass(frozen=True, eq=False, kw_only=True)
class RegionSet(ABC):
    """Regions before they have met any data.

    Attributes
    ----------
    name
        A built-in name or a path, for messages and records.
    names
        Those of its regions, unless they depend on the data.
    about
        Its source, citation and terms.
    personal
        Whether each subject has regions of their own.
    is_mask
        Whether it is one region that has no name but its key.
    side
        `L` or `R` if it is of one hemisphere.
    """

    name: str
    names: tuple[str, ...] = ()
    about: Mapping[str, str] = field(default_factory=dict)
    personal: bool = False
    is_mask: bool = False
    side: str = ""

    @abstractmethod
    def join(self, features: Features, n_features: int, subject: str = "") -> Joined:
        """Find each region's columns in one subject's data."""

    def _coded(self, codes: Ints, sizes: Ints | None = None) -> Regions:
        """Given each column's code, which is its region's position in `names`, or -1 for none."""
        return Regions(self.names, group_columns(codes, len(self.names)), sizes=sizes)


@dataclass(frozen=True, eq=False, kw_only=True)
class Everything(RegionSet):
    """One region that holds every feature."""

    name: str = "all"
    names: tuple[str, ...] = ("all",)

    def join(self, features: Features, n_features: int, subject: str = "") -> Joined:
        # No size to fall short of: a volume is mostly empty, and a layer may be mostly silent.
        return Joined(Regions(self.names, [np.arange(n_features)], sizes=np.zeros(1, dtype=int)))


@dataclass(frozen=True, eq=False, kw_only=True)
class ByPosition(RegionSet):
    """Regions given as column numbers."""

    regions: Regions

    def join(self, features: Features, n_features: int, subject: str = "") -> Joined:
        columns = np.concatenate(self.regions.members)
        if len(columns) and not 0 <= columns.min() <= columns.max() < n_features:
            raise InputError(
                f"The regions use columns {columns.min()} to {columns.max()} but the data have "
                f"{n_features:,} features. Number columns from 0."
            )
        return Joined(self.regions, by_position=True)


@dataclass(frozen=True, eq=False, kw_only=True)
class Personal(RegionSet):
    """A set for each subject. It has the names of them all, and can `read` any subject's.

    If all are masks, so is this, though their keys may differ.
    """

    read: Callable[[str], RegionSet]
    personal: bool = True

    @classmethod
    def of(cls, name: str, subjects: Sequence[str], read: Callable[[str], RegionSet]) -> "Personal":
        """Read everyone's set once, for the names."""
        if not subjects:
            raise InputError(f"{name}: {SUBJECT} cannot be used here. Give one file for all.")
        names: dict[str, None] = {}
        is_mask = True
        for own in map(read, subjects):
            names |= dict.fromkeys(own.names)
            is_mask &= own.is_mask
        return cls(name=name, names=tuple(names), read=read, side=own.side, is_mask=is_mask)

    def join(self, features: Features, n_features: int, subject: str = "") -> Joined:
        own = self.read(subject).join(features, n_features)
        matched = "Each subject had regions of their own, which were matched by name."
        return own._replace(methods=[matched, *own.methods])


@dataclass(frozen=True, eq=False, kw_only=True)
class Family(RegionSet):
    """The regions of several sets. For each part, `renamed` turns its own names into `names`."""

    parts: Sequence[RegionSet]
    renamed: Sequence[Mapping[str, str]]

    def join(self, features: Features, n_features: int, subject: str = "") -> Joined:
        each = [part.join(features, n_features, subject) for part in self.parts]
        members = dict.fromkeys(self.names, np.empty(0, dtype=int))
        sizes = dict.fromkeys(self.names, 0)
        for (regions, *_), renamed in zip(each, self.renamed, strict=True):
            for r, name in enumerate(renamed[own] for own in regions.names):
                members[name] = regions.members[r]
                sizes[name] = len(members[name]) if regions.sizes is None else regions.sizes[r]
        return Joined(
            Regions(self.names, [*members.values()], sizes=np.array([*sizes.values()])),
            [line for part in each for line in part.methods],
            [line for part in each for line in part.warnings],
            any(part.by_position for part in each),
        )


def family(parts: Sequence[RegionSet], titles: Sequence[str] = ()) -> Family:
    """Join sets. Masks are named after their files or `titles`, and so are names that repeat."""
    titles = titles or _titles([Path(part.name) for part in parts])
    renamed = [
        {name: title if part.is_mask else name for name in part.names}
        for part, title in zip(parts, titles, strict=True)
    ]
    uses = Counter(name for names in renamed for name in set(names.values()))
    clashing = [p for p, names in enumerate(renamed) if any(uses[n] > 1 for n in names.values())]
    by_side = len({parts[p].side for p in clashing} - {""}) == len(clashing)
    for p in clashing:
        prefix = parts[p].side if by_side else titles[p]
        renamed[p] = {own: f"{prefix}_{name}" for own, name in renamed[p].items()}
    names = tuple(name for own in renamed for name in dict.fromkeys(own.values()))
    if len(set(names)) < len(names):
        raise InputError(f"The region sets have {parts[clashing[0]].name} twice. Give each once.")
    return Family(
        name=" + ".join(dict.fromkeys(part.name for part in parts)),
        names=names,
        about=next((part.about for part in parts if part.about), {}),
        personal=any(part.personal for part in parts),
        parts=parts,
        renamed=renamed,
    )


def own_files(given: object) -> Callable[[str], Path] | None:
    """For a path with a place for the subject, a function that finds each subject's file."""

    def find(subject: str) -> Path:
        names = subject, (bare := subject.removeprefix("sub-")), f"sub-{bare}"
        paths = [Path(str(given).replace(SUBJECT, name)) for name in names]
        if found := next(filter(os.path.lexists, paths), None):
            return found
        raise InputError(f"Subject {subject} has no {paths[0]}. Make it, or leave the subject out.")

    return find if isinstance(given, str | Path) and SUBJECT in str(given) else None


def _titles(paths: Sequence[Path]) -> list[str]:
    """The names of the files, or where those repeat of their folders, or else numbers."""
    subject = re.compile(rf"(sub-?)?{re.escape(SUBJECT)}[_.-]?")
    endings = re.compile(r"(\.(label|func|shape|dlabel|dscalar))?\.\w+(\.gz)?$")
    stems = [subject.sub("", endings.sub("", path.name)).strip("_.-") for path in paths]
    folders = [subject.sub("", path.absolute().parent.name).strip("_.-") for path in paths]
    if len(set(map(Path.resolve, paths))) < len(paths) and paths[0].exists():
        return stems  # One file twice, which `family` refuses.
    distinct = (titles for titles in (stems, folders) if len(set(titles) - {""}) == len(paths))
    return next(distinct, [str(number + 1) for number in range(len(paths))])
