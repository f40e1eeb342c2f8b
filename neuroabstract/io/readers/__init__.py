"""The formats that patterns are read from. Each is a file here with a `READER`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path

from neuroabstract.core.arrays import Floats
from neuroabstract.core.patterns import Features, Subject
from neuroabstract.io.options import InputOptions

_FILES = ("stores", "activations", "maps", "npy", "spm", "epochs", "glmsingle")


@dataclass(frozen=True)
class Reader:
    """A format whose files either hold `subjects` with their conditions, or only `rows`.

    Attributes
    ----------
    subjects
        From a file and the options. A subject without a name gets that of the file.
    rows
        From one subject's files: the observations, and what their columns are if the files say.
    row_names
        From the first of those files: the name of each observation, or none.
    in_time
        Whether the observations are known to be in order of time.
    """

    name: str
    suffixes: tuple[str, ...]
    subjects: Callable[[Path, InputOptions], list[Subject]] | None = None
    rows: Callable[[Sequence[Path]], tuple[Floats, Features]] | None = None
    row_names: Callable[[Path], list[str]] | None = None
    in_time: bool = False


@cache
def readers() -> list[Reader]:
    """All of them."""
    return [import_module(f"{__name__}.{file}").READER for file in _FILES]


def reader_of(path: Path) -> Reader | None:
    """The first whose suffix the name has."""
    return next((r for r in readers() if path.name.lower().endswith(r.suffixes)), None)
