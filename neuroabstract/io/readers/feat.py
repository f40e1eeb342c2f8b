"""First-level `.feat` folders of FSL: one is a run, and its `design.fsf` names the EVs.

`stats/pe1` and so on follow the columns of the design. An EV has a column for each basis function
or harmonic, then one for any temporal derivative. Confounds come last (feat_model.cc).
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from nibabel.affines import apply_affine

from neuroabstract.core.arrays import Floats
from neuroabstract.core.design import RUN, SESSION, in_natural_order
from neuroabstract.core.errors import InputError, errors_in, listed, named
from neuroabstract.core.options.inputs import ReaderOptions
from neuroabstract.core.patterns import Patterns, Subject, in_order_of
from neuroabstract.io import images
from neuroabstract.io.files import check_file, read_text, reading
from neuroabstract.io.names import bids_subject, folder_names
from neuroabstract.io.readers import Reader, below
from neuroabstract.io.readers.maps import stacked

FILE = "design.fsf"

_SINUSOID, _INTERACTION, _VOXELWISE, _EMPTY = 1, 4, 9, 10
"""An EV's `shape`."""

_FIRST_BASIS, _SINE_OR_FIR = 4, ("5", "6")
"""An EV's `convolve`. From the first on, it has several basis functions."""

_MARK = r"[-_.]?(?<![A-Za-z])(?i:{})[-_]?(\d+)"
_RUN, _SESSION = _MARK.format("run"), _MARK.format("ses|sess|session")
_SUBJECT = r"(?i)(s|p|pp|sub|subj|subject)[-_]?\d+"
_TO_STANDARD = "reg/example_func2standard.mat"
_BY_TABLE = "List the images that you want in a table of files"


@dataclass(frozen=True)
class _Run:
    """`betas` has the title and image of each EV that gives a pattern, and `lost` each other's."""

    folder: Path
    settings: dict[str, str]
    betas: list[tuple[str, Path]]
    lost: list[tuple[str, str]]


def _read(files: Sequence[Path], options: ReaderOptions) -> list[Subject]:
    runs = [_run(file.parent if file.parent.name else file.absolute().parent) for file in files]
    subjects: dict[str, list[_Run]] = {}
    for run, name in zip(runs, _owners([run.folder for run in runs], options), strict=True):
        subjects.setdefault(name, []).append(run)
    return [_subject(name, own) for name, own in subjects.items()]


def _owners(folders: Sequence[Path], options: ReaderOptions) -> list[str]:
    """Each folder's subject: its `sub-` label, or else its path without any run and session."""
    if all(labels := [bids_subject(folder.absolute()) or "" for folder in folders]):
        return labels
    rests = [Path(re.sub(f"{_RUN}|{_SESSION}", "", _stem(folder))) for folder in folders]
    unclear = [
        folder
        for folder, rest in zip(folders, rests, strict=True)
        if not re.fullmatch(_SUBJECT, rest.name)
        and any(other != rest and other.parent == rest.parent for other in rests)
        and not re.fullmatch(_RUN, Path(_stem(folder)).name)
    ]
    if unclear and not options.subject_names:
        raise InputError(
            f"These may be subjects, or one subject's runs: {listed(unclear, 3)}. Name subjects "
            f"with {named('subject_names')}, or put runs in a folder such as sub-01."
        )
    return folder_names([rest / FILE for rest in rests])


def _stem(folder: Path) -> str:
    """The whole path without `.feat`, and without the `+` that FEAT adds when it runs again."""
    return re.sub(r"\+*\.feat$", "", folder.absolute().as_posix())


def _subject(name: str, runs: list[_Run]) -> Subject:
    runs = sorted(runs, key=lambda run: in_natural_order(run.folder.as_posix()))
    keys = _keys(runs)
    rows = [key | {"trial_type": t} for key, r in zip(keys, runs, strict=True) for t, _ in r.betas]
    table, first = pd.DataFrame(rows, dtype=object), runs[0]
    is_registered = len(runs) > 1 and all((run.folder / _TO_STANDARD).exists() for run in runs)
    words = (
        f"Patterns: the first parameter estimate of each named EV in {FILE}, and no derivative or "
        "confound." + " Runs were aligned by FEAT's linear registration." * is_registered
    )
    load = partial(_load, runs, table, is_registered=is_registered)
    subject = Subject(name, str(first.folder), table, load, provenance={"features": words})
    lost = pd.DataFrame(
        [(f"{run.folder.name}: {title}", why) for run in runs for title, why in run.lost],
        columns=["name", "reason"],
    )
    left_out = [
        {"observations": len(names), "names": names.tolist(), "reason": why}
        for why, names in lost.groupby("reason")["name"]
    ]
    return subject.noting(_cautions(runs, is_registered=is_registered), left_out)


def _keys(runs: Sequence[_Run]) -> list[dict[str, str]]:
    """Each run's number and any session, or its path where numbers do not tell the runs apart."""
    paths = [_stem(run.folder) for run in runs]
    marks = pd.DataFrame({SESSION: _numbers(_SESSION, paths), RUN: _numbers(_RUN, paths)})
    marks = marks.dropna(axis=1)
    if RUN in marks and not marks.duplicated().any():
        return [{str(key): mark for key, mark in row.items()} for row in marks.to_dict("records")]
    seen: dict[str, Path] = {}
    for run, path in zip(runs, paths, strict=True):
        for source in filter(None, (path, run.settings.get("feat_files(1)"))):
            if (other := seen.setdefault(source, run.folder)) != run.folder:
                raise InputError(f"{other} and {run.folder} are models of one run. Give only one.")
    return [{RUN: name} for name in folder_names([Path(path, FILE) for path in paths])]


def _numbers(mark: str, paths: Sequence[str]) -> list[str | None]:
    found = (re.findall(mark, path) for path in paths)
    return [str(int(each[-1])) if each else None for each in found]


def _cautions(runs: Sequence[_Run], *, is_registered: bool) -> list[str]:
    settings, lines = [item for run in runs for item in run.settings.items()], []
    if any(re.fullmatch(r"convolve\d+", key) and how in _SINE_OR_FIR for key, how in settings):
        lines.append(
            f"The first function of a sine or FIR basis is not the whole response. {_BY_TABLE}."
        )
    is_apart = ("mc", "1") in settings and ("alternateReference_yn", "1") not in settings
    if is_apart and len(runs) > 1 and not is_registered:
        lines.append(
            f"FEAT aligned each run to a volume of its own, and without {_TO_STANDARD} any "
            "movement between runs remains. Run FEAT's registration."
        )
    return lines


def _run(folder: Path) -> _Run:
    """Read the design. The file is Tcl, with a line such as `set fmri(evtitle1) "face"`."""
    lines = re.findall(r"(?m)^\s*set\s+(?:fmri\((\S+)\)|(\S+))[ \t]+(.*)", read_text(folder / FILE))
    settings = {own or other: _unquoted(value) for own, other, value in lines}
    if settings.get("level", "1") != "1":
        raise InputError(f"{folder} is a higher-level analysis. Give first-level .feat folders.")
    is_empty = np.zeros(0, bool)
    if (matrix := folder / "design.mat").exists():
        with reading(matrix, "FEAT's design matrix"):
            is_empty = np.ptp(np.loadtxt(matrix, comments="/", ndmin=2), axis=0) < 1e-10
    betas, lost, column = [], [], 0
    with reading(folder / FILE, "FEAT's design"):
        for ev in range(1, int(settings["evs_orig"]) + 1):
            title, shape = settings.get(f"evtitle{ev}", ""), int(settings[f"shape{ev}"])
            if shape == _EMPTY or is_empty[column : column + 1].any():
                lost.append((title, "a condition with no event in its run"))
            elif not title or shape in (_INTERACTION, _VOXELWISE):
                lost.append((title or f"EV {ev}", "an unnamed, voxelwise or interaction EV"))
            else:
                betas.append((title, _image(folder / "stats" / f"pe{column + 1}", title)))
            column += _n_columns(settings, ev, shape)
    if 0 < len(is_empty) < column:
        raise InputError(f"{matrix} has fewer columns than {FILE} describes. Run FEAT again.")
    if not betas:
        raise InputError(f"{folder / FILE} has no EV with a name and events. {_BY_TABLE}.")
    return _Run(folder, settings, betas, lost)


def _unquoted(value: str) -> str:
    inside = re.fullmatch(r'"(.*)"|\{(.*)\}|(.*)', value.strip())
    assert inside
    return re.sub(r"\\(.)", r"\1", inside[inside.lastindex or 0]).strip()


def _n_columns(settings: dict[str, str], ev: int, shape: int) -> int:
    convolve, n = int(settings.get(f"convolve{ev}", 0)), 1
    if convolve >= _FIRST_BASIS and shape != _EMPTY:
        n = int(settings[f"basisfnum{ev}"])
    elif shape == _SINUSOID and not convolve:
        n += int(settings.get(f"nharmonics{ev}", 0))
    return n + int(settings.get(f"deriv_yn{ev}", 0))


def _image(stem: Path, title: str) -> Path:
    forms = (stem.with_suffix(suffix) for suffix in (".nii.gz", ".nii", ".img", ".img.gz"))
    if not (file := next((form for form in forms if form.is_symlink() or form.exists()), None)):
        raise InputError(
            f"{stem}.nii.gz is missing. It is the estimate of '{title}'. Run FEAT's statistics, or "
            "list the copes in a table of files."
        )
    check_file(file)
    return file


def _load(runs: Sequence[_Run], table: pd.DataFrame, *, is_registered: bool) -> Patterns:
    parts: list[Patterns] = []
    for run in runs:
        own = table.iloc[: len(run.betas)]
        parts.append(stacked("", "", own, [[(file, None)] for _, file in run.betas]).load())
        parts[-1].data[:, ~parts[-1].data.any(axis=0)] = np.nan  # Outside this run's mask.
    features, rows = parts[0].features, [parts[0].data]
    for run, part in zip(runs[1:], parts[1:], strict=True):
        if is_registered:
            rows.append(_registered(part.data, run, runs[0]))
            continue
        with errors_in(f"{run.folder} does not match {runs[0].folder}, and has no {_TO_STANDARD}"):
            rows.append(in_order_of(features, part.data, part.features))
    return Patterns(np.vstack(rows), table, features=features)


def _registered(data: Floats, run: _Run, onto: _Run) -> Floats:
    """Give each voxel of another run the values of this run's nearest one."""
    (ours, shape), (theirs, target) = _to_standard(run), _to_standard(onto)
    voxels = np.column_stack(np.unravel_index(np.arange(np.prod(target)), target, order="F"))
    nearest = np.rint(apply_affine(np.linalg.solve(ours, theirs), voxels)).astype(int)
    columns = np.ravel_multi_index(tuple(nearest.T), shape, mode="clip", order="F")
    return np.where(((nearest >= 0) & (nearest < shape)).all(axis=1), data[:, columns], np.nan)


def _to_standard(run: _Run) -> tuple[Floats, tuple[int, ...]]:
    """The affine from a run's voxels, and their shape.

    FLIRT counts in mm from a corner, and from the other end of x in a neurological image.
    """
    image = images.open_nifti(run.betas[0][1])
    in_mm = np.diag([*image.header.get_zooms()[:3], 1.0])
    if np.linalg.det(image.affine) > 0:
        in_mm[0] = in_mm[0, 0] * np.array([-1, 0, 0, image.shape[0] - 1])
    with reading(path := run.folder / _TO_STANDARD, "a matrix of FLIRT"):
        return np.loadtxt(path) @ in_mm, image.shape[:3]


def _find(folder: Path) -> list[Path]:
    """Its own design, or those of the first-level folders below it."""
    if folder.suffix == ".feat" or ((folder / FILE).exists() and (folder / "stats").is_dir()):
        return [folder / FILE]
    found = below(folder, ["[!.]*.feat"])
    return [f / FILE for f in found if f.parent.suffix != ".gfeat" or f.parent == folder]


READER = Reader("FEAT folders", (FILE,), _read, find=_find)
