"""An estimated first-level model of SPM: `SPM.mat`, with the beta images beside it.

SPM names a column `Sn(1) face*bf(1)` (spm_fMRI_design.m and spm_Volterra.m), and that of a
modulator `Sn(1) facexage^1*bf(1)` (spm_get_ons.m). Motion and constants have no `*bf`.
"""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Any, TypeAlias

import h5py
import numpy as np
import pandas as pd

from neuroabstract.core.arrays import Floats
from neuroabstract.core.design import RUN
from neuroabstract.core.errors import InputError
from neuroabstract.core.patterns import Subject
from neuroabstract.io import images
from neuroabstract.io.files import reading
from neuroabstract.io.names import folder_names
from neuroabstract.io.readers import Reader, below
from neuroabstract.io.readers.maps import stacked

FILE = "SPM.mat"

_MODULATORS = "Sess", "U", "P", "name"


_Model: TypeAlias = tuple[list[str], Floats, list[str], str, list[str]]
"""The columns' names, the design (n_scans, n_columns), the betas' files, the basis set, and the
modulators' names. A condition with no modulator has one called `none`."""


def _read(files: Sequence[Path], _: object) -> list[Subject]:
    return list(map(_subject, files, folder_names(files)))


def _subject(path: Path, name: str) -> Subject:
    with reading(path, "SPM's model"):
        read = _from_hdf5 if h5py.is_hdf5(path) else _from_matlab_5
        names, design, betas, basis, modulators = read(path)
    if len(betas) != len(names):
        raise InputError(f"{path} has not been estimated, so it has no betas. Estimate it in SPM.")
    found = _conditions(names, modulators)
    used = [column for column in found if np.nan_to_num(design[:, column]).any()]
    if not used:
        raise InputError(f"{path} has no conditions with onsets. Give a first-level fMRI model.")
    table = pd.DataFrame([found[c] for c in used], columns=[RUN, "trial_type"], dtype=object)
    subject = stacked(name, path, table, [[(_beta(path, betas[c], names[c]), None)] for c in used])
    subject.provenance["features"] = (
        f"Patterns: the first basis function of each condition in {FILE}, and none of its "
        "modulators, derivatives or other regressors."
    )
    if empty := [names[column] for column in found if column not in used]:
        why = "a condition with no event in its run"
        subject = subject.noting([], [{"observations": len(empty), "names": empty, "reason": why}])
    caution = (
        f"The basis set of {FILE} is '{basis}', whose first function is not the whole response. "
        "List the betas that you want in a table of files."
    )
    return subject.noting([caution] if re.search("Impulse|Fourier", basis) else [])


def _conditions(names: list[str], modulators: list[str]) -> dict[int, tuple[str, str]]:
    """The run and the name of each column that is a condition's first basis function.

    Names that were read from a text file may hold line breaks, or its byte order mark.
    """
    found, modulated = {}, "(?!)"
    modulator = "|".join(map(re.escape, [*modulators, ""])) or ".*"
    for column, name in enumerate(names):
        match = re.fullmatch(r"Sn\((\d+)\) (.*)\*bf\(1\)", name, re.DOTALL)
        if match and not re.match(rf".*\*bf\(\d+\)x|{modulated}", match[2], re.DOTALL):
            found[column] = match[1], re.sub(r"[\s\0\ufeff]+", " ", match[2]).strip()
            modulated = rf"{re.escape(match[2])}x({modulator})\^\d+\Z"
    return found


def _beta(path: Path, stored: str, name: str) -> Path:
    """The folder may have moved, and its images may have been zipped or converted since."""
    meant = path.with_name(PureWindowsPath(stored).name)
    forms = [meant.with_suffix(end) for end in (meant.suffix, ".nii", ".nii.gz", ".img")]
    if not (file := next(filter(Path.exists, [*forms, Path(f"{meant}.gz")]), None)):
        raise InputError(f"{meant} is missing. It is the beta of '{name}', and must lie there.")
    if not images.is_gifti(file):
        said = images.open_nifti(file).header["descrip"].item().decode("ascii", "ignore")
        header = re.fullmatch(r"spm_spm:beta \(\d+\) - (.+)", said, re.DOTALL)
        if header and name.isascii() and not _bare(name).startswith(_bare(header[1])):
            raise InputError(
                f"{file} is the beta of '{header[1]}', where {path.name} has '{name}'. They come "
                f"from different models. Estimate this one again."
            )
    return file


def _bare(name: str) -> str:
    return re.sub(r"[\s\0]", "", name)


def _from_matlab_5(path: Path) -> _Model:
    from scipy.io import loadmat

    spm = loadmat(path, variable_names=["SPM"], squeeze_me=True, struct_as_record=False)["SPM"]
    names = list(map(str, np.atleast_1d(spm.xX.name)))
    betas = [str(beta.fname) for beta in np.atleast_1d(getattr(spm, "Vbeta", []))]
    basis = getattr(getattr(spm, "xBF", None), "name", "")
    design = spm.xX.X.toarray() if hasattr(spm.xX.X, "toarray") else spm.xX.X
    found = [spm]
    for field in _MODULATORS:
        found = [item for struct in found for item in np.atleast_1d(getattr(struct, field, []))]
    return names, np.reshape(design, (-1, len(names))), betas, str(basis), list(map(str, found))


def _from_hdf5(path: Path) -> _Model:
    """Version 7.3 holds text as UTF-16 numbers, lists as references, and matrices transposed."""
    with h5py.File(path, locking=False) as file:

        def texts(node: Any, *fields: str) -> list[str]:
            if isinstance(node, h5py.Group):
                return texts(node[fields[0]], *fields[1:]) if fields[0] in node else []
            if node.dtype == object:
                return [text for ref in node[()].ravel() for text in texts(file[ref], *fields)]
            if node.attrs.get("MATLAB_empty"):  # It holds its shape.
                return [] if fields else [""]
            return [node[()].astype("<u2").tobytes().decode("utf-16-le")]

        spm = file["SPM"]
        names, betas = texts(spm, "xX", "name"), texts(spm, "Vbeta", "fname")
        basis = "".join(texts(spm, "xBF", "name"))
        return names, spm["xX/X"][()].T, betas, basis, texts(spm, *_MODULATORS)


READER = Reader(FILE, (FILE.lower(),), _read, find=partial(below, names=[FILE]))
