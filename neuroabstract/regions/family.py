"""Region sets made of others: several as one family, and one for each subject."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from neuroabstract.core.errors import InputError
from neuroabstract.core.patterns import Features
from neuroabstract.core.regions import Regions
from neuroabstract.regions.atlas import Joined, RegionSet

SUBJECT = "{subject}"


def is_personal(given: Any) -> bool:
    """Whether it is a path with a place for the subject."""
    return isinstance(given, str | Path) and SUBJECT in str(given)


def own_file(pattern: str | Path, subject: str) -> Path:
    """A subject's file. Their name is tried as it is, and without and with `sub-`."""
    bare = subject.removeprefix("sub-")
    paths = [Path(str(pattern).replace(SUBJECT, name)) for name in (subject, bare, f"sub-{bare}")]
    for path in paths:
        if path.is_symlink() or path.exists():
            return path
    raise InputError(
        f"Subject {subject} has no {paths[0]}. Make that file, or leave the subject out."
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class Family(RegionSet):
    """The regions of several sets, one after another.

    Attributes
    ----------
    places
        For each part, the position in `names` of each name that it may have.
    """

    parts: Sequence[RegionSet]
    places: Sequence[dict[str, int]]

    def join(self, features: Features, n_features: int, subject: str = "") -> Joined:
        each = [part.join(features, n_features, subject) for part in self.parts]
        members = len(self.names) * [np.empty(0, dtype=int)]
        sizes = np.zeros(len(self.names), dtype=int)
        for (regions, *_), place_of in zip(each, self.places, strict=True):
            for r, (name, columns) in enumerate(zip(regions.names, regions.members, strict=True)):
                members[place := place_of[name]] = columns
                sizes[place] = len(columns) if regions.sizes is None else regions.sizes[r]
        return Joined(
            Regions(self.names, members, sizes=sizes),
            [line for part in each for line in part.methods],
            [line for part in each for line in part.warnings],
            any(part.by_position for part in each),
        )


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


def family(parts: Sequence[RegionSet], titles: Sequence[str] = ()) -> Family:
    """Join sets. Masks are named after their files or `titles`, and so are names that repeat."""
    titles = titles or _titles(parts)
    by_key = [
        dict.fromkeys(part.names, title) if part.is_mask else {name: name for name in part.names}
        for part, title in zip(parts, titles, strict=True)
    ]
    uses = Counter(name for names in by_key for name in set(names.values()))
    clashing = [p for p, names in enumerate(by_key) if any(uses[n] > 1 for n in names.values())]
    sides = [parts[p].side for p in clashing]
    by_side = all(sides) and len(set(sides)) == len(sides)
    for p, side in zip(clashing, sides, strict=True):
        prefix = side if by_side else titles[p]
        by_key[p] = {key: f"{prefix}_{name}" for key, name in by_key[p].items()}
    names = [name for part_names in by_key for name in dict.fromkeys(part_names.values())]
    place = {name: number for number, name in enumerate(names)}
    if len(place) < len(names):
        twice = parts[clashing[0]].name if clashing else Counter(names).most_common(1)[0][0]
        raise InputError(f"The region sets have {twice} twice. Give each once.")
    return Family(
        name=" + ".join(dict.fromkeys(part.name for part in parts)),
        names=tuple(names),
        about=next((part.about for part in parts if part.about), {}),
        personal=any(part.personal for part in parts),
        parts=parts,
        places=[{key: place[name] for key, name in part_names.items()} for part_names in by_key],
    )


def _titles(parts: Sequence[RegionSet]) -> list[str]:
    """The names of the files, or where those repeat of their folders, or else numbers."""
    paths = [Path(part.name) for part in parts]
    endings = r"(\.(label|func|shape|dlabel|dscalar))?\.\w+(\.gz)?$"
    stems = [_without_subject(re.sub(endings, "", path.name)) for path in paths]
    folders = [_without_subject(path.absolute().parent.name) for path in paths]
    if len(set(map(Path.resolve, paths))) < len(paths) and paths[0].exists():
        return stems
    for titles in (stems, folders):
        if all(titles) and len(set(titles)) == len(titles):
            return titles
    return [str(number + 1) for number in range(len(parts))]


def _without_subject(text: str) -> str:
    return re.sub(rf"(sub-?)?{re.escape(SUBJECT)}[_.-]?", "", text).strip("_.-")
