"""Files of named arrays: NumPy's `.npz`, MATLAB's `.mat`, and HDF5. Nothing is ever unpickled."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from neuroabstract.core.arrays import Floats
from neuroabstract.core.declared import option
from neuroabstract.core.errors import InputError, listed, named
from neuroabstract.core.patterns import Subject
from neuroabstract.io.files import reading
from neuroabstract.io.readers import Reader, glmsingle
from neuroabstract.io.readers.npy import TemplateOptions, of_arrays

_KIND = "a file of arrays"
_UNREAD = np.empty(0, object)
"""Stands for what is not read, and could hold the patterns all the same."""


@dataclass(frozen=True, eq=False, kw_only=True)
class VariableOptions(TemplateOptions):
    """For files that may hold several arrays."""

    variable: str | None = option(
        None,
        "The array to read from a .mat or .npz file that holds several, as in betas or data.betas.",
        methods="The patterns were the array {value} of each file.",
        metavar="NAME",
    )


def _read(files: Sequence[Path], options: VariableOptions) -> list[Subject]:
    may_be_betas = options.variable in (None, *glmsingle.BETAS)
    if may_be_betas and (files[0].name.startswith("TYPEA_") or _betas_in(files[0])):
        return of_arrays(files, options, _betas, glmsingle.check_in_time)
    return of_arrays(files, options, partial(_array, name=options.variable))


def _betas_in(path: Path) -> str | None:
    """The name of GLMsingle's betas, if the file has them."""
    with _variables(path, glmsingle.BETAS) as found:
        return next((name for name in glmsingle.BETAS if name in found), None)


def _betas(path: Path) -> Floats:
    if path.name.startswith("TYPEA") or not (name := _betas_in(path)):
        raise InputError(f"{path} has no single-trial betas. Give GLMsingle's TYPEB, C or D file.")
    return glmsingle.trials_first(_array(path, name))


def _array(path: Path, name: str | None) -> Floats:
    """Without a name, the only variable that is more than text, a number or a list of numbers."""
    with _variables(path, [name] if name else None) as found:
        large = [
            n for n, v in found.items() if v.dtype == object or sum(np.greater(v.shape, 1)) > 1
        ]
        values = found.get(name or (large[0] if len(large) == 1 else ""))
        if values is not None and values.dtype.kind in "biuf":
            return values[()].T if _is_reversed(path, values) else values[()]
    with _variables(path, None) as found:
        arrays = [
            f"{key} ({' × '.join(map(str, v.shape[:: -1 if _is_reversed(path, v) else 1]))})"
            for key, v in found.items()
            if v.dtype.kind in "biuf" and v.ndim > 1 and v.size > 1
        ]
    if not arrays:
        raise InputError(
            f"{path} holds no plain array of numbers, and cells and pickled objects are not read. "
            "Save an array of observations × features."
        )
    cause = f"has no array of numbers named '{name}'" if name else "holds several variables"
    raise InputError(f"{path} {cause}. Choose {named('variable')} from {listed(arrays)}.")


def _is_reversed(path: Path, values: Any) -> bool:
    """MATLAB's version 7.3 stores the axes in reverse."""
    return isinstance(values, h5py.Dataset) and path.suffix.lower() == ".mat"


@contextmanager
def _variables(path: Path, wanted: Sequence[str] | None) -> Iterator[dict[str, Any]]:
    """The wanted variables, or all. A field of a struct or a group is `outer.inner`."""
    tops = wanted and [name.partition(".")[0] for name in wanted]
    with reading(path, _KIND):
        if path.suffix.lower() == ".npz":
            with path.open("rb") as raw, np.lib.npyio.NpzFile(raw, allow_pickle=False) as file:
                yield {name: _plain(file, name) for name in wanted or file if name in file}
        elif h5py.is_hdf5(path):
            with h5py.File(path, locking=False) as file:
                yield dict(_datasets(file))
        else:
            from scipy.io import loadmat

            yield dict(_fields(loadmat(path, variable_names=tops, struct_as_record=False)))


def _plain(file: Any, name: str) -> Any:
    with file.zip.open(f"{name}.npy") as member:
        return _UNREAD if b"|O" in member.readline(4096) else file[name]


def _datasets(group: h5py.Group, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, item in group.items():
        if name.startswith("#") or item.attrs.get("MATLAB_class") == b"char":
            continue
        if "MATLAB_sparse" in item.attrs or "MATLAB_object_decode" in item.attrs:
            yield prefix + name, _UNREAD
        elif isinstance(item, h5py.Group):
            yield from _datasets(item, f"{prefix}{name}.")
        else:
            yield prefix + name, item


def _fields(struct: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in struct.items():
        if name.startswith("_"):
            continue
        values = np.asarray(value.toarray() if hasattr(value, "toarray") else value)
        if values.size == 1 and hasattr(values.flat[0], "_fieldnames"):
            yield from _fields(vars(values.flat[0]), f"{prefix}{name}.")
        else:
            yield prefix + name, _UNREAD if values.dtype.hasobject else values


READER = Reader("files of named arrays", (".npz", ".mat", ".hdf5"), _read, VariableOptions)
