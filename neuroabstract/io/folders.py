"""The input files that a folder holds."""

import re
from collections.abc import Sequence
from pathlib import Path

from neuroabstract.core.errors import InputError, listed, named
from neuroabstract.io.files import check_file
from neuroabstract.io.readers import activations, glmsingle, reader_of, readers, stores

_NOT_BETAS = r"(ResMS|RPV|(con|ess|spmT|spmF|Res)_\d+)\."
"""What SPM writes beside its betas."""

_NOT_PATTERNS = r"(^|_)(mask|atlas|dseg|probseg|T1w)\.|\.(dlabel\.nii|(label|surf)\.gii)"


def files_in(path: Path, *, with_conditions: bool) -> list[Path]:
    """A file, or the inputs in a folder: its own, or else those of its subjects' folders."""
    if not path.is_dir():
        check_file(path)
        return [path]
    if files := stores.READER.find(path) or (with_conditions and _bare(path)) or _labelled(path):
        return files
    raise InputError(
        f"{path.absolute()} holds no output of run-glm. Run `neuroabstract run-glm` first, "
        f"or give pattern files with {named('conditions')}, a table, or SPM's folders."
    )


def holds_subjects(path: Path) -> bool:
    """Whether a file or folder holds stores, SPM's models or epochs, which have conditions."""
    if path.is_dir():
        return bool(_labelled(path))
    reader = reader_of(path)
    return bool(reader and not reader.takes_conditions and reader is not activations.READER)


def passed_over(paths: Sequence[Path], files: Sequence[Path]) -> list[str]:
    """Warn of subjects' folders that gave nothing, beside those that did."""
    used = {folder for file in files for folder in file.parents}
    lines = []
    for path in paths:
        folders = {folder for folder in path.glob("sub-*") if folder.is_dir()}
        if folders & used and (empty := sorted(folder.name for folder in folders - used)):
            lines.append(f"In {path}, no patterns were found for {listed(empty)}.")
    return lines


def _labelled(path: Path) -> list[Path]:
    """The files of the first format that has its own conditions and finds any."""
    return next(filter(None, (reader.find(path) for reader in readers())), [])


def _bare(path: Path) -> list[Path]:
    """The files that need a table of conditions."""
    for pattern in ("[!.]*", "sub*/[!.]*"):
        files = sorted(f for f in path.glob(pattern) if (r := reader_of(f)) and r.takes_conditions)
        files = [file for file in files if not re.search(_NOT_PATTERNS, file.name)]
        if any(file.name.startswith("beta_") for file in files):
            files = [file for file in files if not re.match(_NOT_BETAS, file.name)]
        if files:
            return glmsingle.final_models(files) or files
    return []
