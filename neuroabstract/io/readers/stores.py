"""The output of `run-glm`."""

from pathlib import Path

from neuroabstract.io.readers import Reader
from neuroabstract.io.store import SUFFIX, open_store

GLM_FOLDER = Path("derivatives", "neuroabstract", "glm")
"""Where `run-glm` writes, inside the BIDS folder, unless told otherwise."""


def beside_stores(first_input: Path, name: str) -> Path:
    """The default output folder: beside a study's `glm` folder, and otherwise in this one."""
    if (first_input / GLM_FOLDER).is_dir():
        return (first_input / GLM_FOLDER).with_name(name)
    in_study = first_input.parts[-len(GLM_FOLDER.parts) :] == GLM_FOLDER.parts
    return first_input.with_name(name) if in_study else Path(name)


def _find(folder: Path) -> list[Path]:
    name = f"[!.]*{SUFFIX}"
    return sorted(folder.glob(name)) or sorted((folder / GLM_FOLDER).glob(name))


READER = Reader("stores", (".h5",), lambda files, _: list(map(open_store, files)), find=_find)
