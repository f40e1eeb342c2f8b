"""The names of subjects and of key columns, as labs spell them."""

import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neuroabstract.core.arrays import Floats
from neuroabstract.core.design import RUN, SESSION, SUBJECT

_SUFFIXES = ("", "id", "number", "num", "no", "nr")
_STEMS = ("subject", "participant", "subj", "sub")
_SPELLINGS = {
    SUBJECT: [f"{stem}{end}" for stem in _STEMS for end in _SUFFIXES],
    SESSION: ["session"],
    RUN: [*(f"run{end}" for end in _SUFFIXES), "runs"],
}


def key_names(columns: Iterable[Any], taken: Collection[Any] = ()) -> dict[Any, str]:
    """Which columns stand for `subject`, `session` and `run`, such as `participant_id` or `Run`.

    Those that are `taken`, as factors are, keep their names.
    """
    columns = list(columns)
    spelled = {re.sub(r"[\W_]", "", str(c).casefold()): c for c in columns if c not in taken}
    found = {key: [spelled[s] for s in forms if s in spelled] for key, forms in _SPELLINGS.items()}
    return {names[0]: key for key, names in found.items() if names and key not in columns}


def bare_subject(subject: str) -> str:
    """`sub-01`, `01` and a spreadsheet's `1` are one subject."""
    label = re.sub(r"^sub-|^sub_?(?=\d+$)", "", subject, flags=re.IGNORECASE)
    return str(int(label)) if label.isdecimal() else label


def label_of(name: str, file: Path, labels: Iterable[object], column: str) -> str | None:
    """What to call a file's subject so that it is among a column's labels, if it can be.

    Beside its `name` itself, `ses-3` in a file's name is 3 of `session`, and `s01_betas` is `s01`.
    """
    bare = {bare_subject(str(label)): str(label) for label in labels}
    if bare_subject(name) in bare:
        return name
    words = stem(file).split("_")
    pairs = (re.fullmatch(r"([A-Za-z]+)-?(\w+)", word) for word in words)
    found = {pair[2] for pair in pairs if pair and column.lower().startswith(pair[1].lower())}
    found |= {word for word in (*words, file.absolute().parent.name) if not word.isdecimal()}
    matches = {bare[key] for key in map(bare_subject, found) if key in bare}
    return matches.pop() if len(matches) == 1 else None


def bids_subject(file: Path) -> str | None:
    """The last `sub-` label in a path."""
    return [None, *re.findall(r"(?:^|[/_])sub-([A-Za-z0-9]+)", file.as_posix())][-1]


def stem(file: Path) -> str:
    """A file's name without any of its suffixes, such as `.dscalar.nii` or `-epo.fif`."""
    return re.sub(r"((\.[a-z]+)?\.(nii|gii)|[-_]epo\.fif)(\.gz)?$|\.\w+(\.gz)?$", "", file.name)


def numbers_in(cells: Iterable[object]) -> Floats | None:
    """The number in each cell, if they differ in nothing else, as `beta_2` and `beta_10` do."""
    texts = [str(cell) for cell in cells]
    if np.isfinite(numbers := np.asarray(pd.to_numeric(texts, errors="coerce"), float)).all():
        return numbers
    parts = [re.split(r"(\d+)", text) for text in texts]
    pieces = pd.DataFrame(parts if len(set(map(len, parts))) == 1 else [])
    varying = np.flatnonzero(pieces.nunique(dropna=False) > 1)
    return pieces[varying[0]].to_numpy(float) if len(varying) == 1 and varying[0] % 2 else None


def file_names(files: Sequence[Path]) -> list[str]:
    """A subject for each file: its BIDS label, or else its name, its folder's, or its path."""
    bids = [bids_subject(file) or "" for file in files]
    if all(bids) and (len(set(bids)) > 1 or "sub-" in files[0].name):
        return bids
    for names in (list(map(stem, files)), [file.absolute().parent.name for file in files]):
        if len(set(names)) == len(files):
            return names
    return [str(file) for file in files]


def folder_names(files: Sequence[Path]) -> list[str]:
    """A subject for each file's folder: its BIDS label, or else the last part that differs."""
    if all(bids := [bids_subject(file.absolute()) or "" for file in files]):
        return bids
    folders = [file.parent.resolve() for file in files]
    parts = zip(*(folder.parts[::-1] for folder in folders), strict=False)
    telling = (names for names in parts if len(set(names)) == len(set(folders)))
    return list(next(telling, map(str, folders)))
