"""The formats that patterns are read from. Each is a file here with a `READER`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from neuroabstract.core.options.inputs import ReaderOptions, TableOptions
from neuroabstract.core.patterns import Subject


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
    labelled
        Whether its files have conditions of their own, though it takes a table too.
    """

    name: str
    suffixes: tuple[str, ...]
    read: Callable[[Sequence[Path], Any], list[Subject]]
    options: type[ReaderOptions] = ReaderOptions
    find: Callable[[Path], list[Path]] = lambda _: []
    labelled: bool = False

    @property
    def takes_conditions(self) -> bool:
        """Whether a table of conditions comes beside its files."""
        return issubclass(self.options, TableOptions)

    @property
    def needs_conditions(self) -> bool:
        """Whether its files cannot be read without such a table."""
        return self.takes_conditions and not self.labelled


def below(folder: Path, names: Sequence[str]) -> list[Path]:
    """Files that fit shell patterns. Those of `sub` folders come before a group's, say."""
    tops = (("sub*", 5), ("[!.]*", 2), ("[!.]*/sub*", 3))  # With how many levels deep to look.
    for starts in [[""], *([f"{top}/{'[!.]*/' * n}" for n in range(depth)] for top, depth in tops)]:
        if files := sorted(f for s in starts for name in names for f in folder.glob(s + name)):
            return files
    return []
