"""The formats that patterns are read from. Each is a file here with a `READER`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from neuroabstract.core.options.inputs import ReaderOptions, TableOptions
from neuroabstract.core.patterns import Subject

_FILES = ("stores", "activations", "maps", "npy", "spm", "epochs", "glmsingle")


@dataclass(frozen=True)
class Reader:
    """A format.

    Attributes
    ----------
    read
        From all the files and the options to subjects, whose patterns are not read yet.
    options
        The class that declares the options it takes. Those of other formats are refused.
    find
        The files that a folder holds, for a format whose files have their own conditions.
    """

    name: str
    suffixes: tuple[str, ...]
    read: Callable[[Sequence[Path], Any], list[Subject]]
    options: type[ReaderOptions] = ReaderOptions
    find: Callable[[Path], list[Path]] = lambda _: []

    @property
    def takes_conditions(self) -> bool:
        """Whether a table of conditions comes beside its files."""
        return issubclass(self.options, TableOptions)


@cache
def readers() -> list[Reader]:
    """All of them."""
    return [import_module(f"{__name__}.{file}").READER for file in _FILES]


def reader_of(path: Path) -> Reader | None:
    """The first whose suffix the name has."""
    return next((r for r in readers() if path.name.lower().endswith(r.suffixes)), None)


def below(folder: Path, name: str) -> list[Path]:
    """Files that fit a shell pattern. Those of `sub` folders come before a group's, say."""
    tops = (("sub*", 5), ("[!.]*", 2), ("[!.]*/sub*", 3))  # With how many levels deep to look.
    for starts in [[""], *([f"{top}/{'[!.]*/' * n}" for n in range(depth)] for top, depth in tops)]:
        if files := sorted(f for s in starts for f in folder.glob(s + name) if reader_of(f)):
            return files
    return []
