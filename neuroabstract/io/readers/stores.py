"""The output of `run-glm`."""

from pathlib import Path

from neuroabstract.io.readers import Reader
from neuroabstract.io.store import SUFFIX, open_store

GLM_FOLDER = Path("derivatives", "neuroabstract", "glm")
"""Where `run-glm` writes, inside the BIDS folder, unless told otherwise."""


def _find(folder: Path) -> list[Path]:
    return sorted(folder.glob(f"[!.]*{SUFFIX}")) or sorted(
        (folder / GLM_FOLDER).glob(f"[!.]*{SUFFIX}")
    )


READER = Reader("stores", (".h5",), lambda files, _: list(map(open_store, files)), find=_find)
