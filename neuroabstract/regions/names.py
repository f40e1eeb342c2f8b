"""The names of an atlas's keys, from the tables that come with atlases."""

import csv
import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import pandas as pd

from neuroabstract.core.errors import InputError, counted, errors_in, listed, named
from neuroabstract.core.options.regions import in_a_record
from neuroabstract.io import workbooks
from neuroabstract.io.files import read_text, reading
from neuroabstract.io.tables import loose, read_table

_KEY_COLUMNS = ("index", "key", "id", "label_id", "roi_label", "value", "number", "label")
_NAME_COLUMNS = ("name", "label_name", "roi_name", "region_name", "region", "roi", "label")
_NUMBER = r"[-+]?\d*[.,]?\d+([eE][-+]?\d+)?"
_FIX = "Give a .lut, FreeSurfer's colour table, or a table with the columns `index` and `name`"
_FIRST_KEY = {"label": 0, "probabilistic": 1, "probabalistic": 1, "statistic": 1}
"""By the type of an FSL atlas, the key of its index 0. Some of FSL's own files are misspelt."""
_NO_REGION = re.compile(
    r"0|([lr]h?[._-]|ctx-[lr]h-)?"
    r"(|\?\?\?|unknown|unlabell?ed|none|clear label|background(\+.*)?|.*medial[ ._-]?wall)",
    re.IGNORECASE,
)


def region_names(
    atlas: str, keys: Sequence[int], in_file: Mapping[int, str], table: object
) -> tuple[dict[int, str], list[str]]:
    """Name an atlas's keys by a `table`, or else as they are `in_file`, or else by their numbers.

    Returns
    -------
    A distinct name for each key that is a region, and any warning.
    """
    given, source = dict(in_file) if table is None else key_names(table), in_a_record(table)
    labelled = [key for key in keys if key > 0]
    # Key 0 is the background, unless the image's own table gives it a name.
    zero = "" if table is None else given.pop(0, "")
    doubts = []
    if table is not None and (unnamed := [key for key in labelled if key not in given]):
        if unnamed == labelled:
            raise InputError(
                f"{source} names no key of {atlas} ({listed(labelled, 4)}). "
                f"Give this atlas's own table as {named('region_names')}."
            )
        if unnamed == labelled[-1:] and not _NO_REGION.fullmatch(zero):
            raise InputError(
                f"{source} names key 0 ({zero}) and not key {unnamed[0]}, so it seems to count "
                f"from 0 where {atlas} counts from 1. Give each name its key in the image."
            )
        doubts.append(
            f"{source} has no name for {counted(len(unnamed), 'key')} of {atlas} "
            f"({listed(unnamed, 4)}). Check that it is this atlas's table."
        )
    names = {key: given.get(key) or str(max(key, 0)) for key in keys}
    names = {key: name for key, name in names.items() if not _NO_REGION.fullmatch(name)}
    if not names:
        raise InputError(f"{atlas} has no labels beside the background. Give a label image.")
    uses = Counter(names.values())
    return {k: name if uses[name] == 1 else f"{name} ({k})" for k, name in names.items()}, doubts


def names_of_fetched(atlas: Mapping[str, Any]) -> object:
    """The table of names in what a fetcher of nilearn returns, if it has one."""
    if atlas.get("lut") is not None or "labels" not in atlas:
        return atlas.get("lut")
    if "indices" in atlas:
        return dict(zip(atlas["indices"], atlas["labels"], strict=True))
    has_background = _NO_REGION.fullmatch(key_names({0: atlas["labels"][0]})[0])
    return dict(enumerate(atlas["labels"], start=0 if has_background else 1))


def key_names(given: object) -> dict[int, str]:
    """Take a file, a DataFrame with `index` and `name`, or a dict or Series by key."""
    if isinstance(given, str | os.PathLike):
        with errors_in(given):
            return _read(Path(given))
    if isinstance(given, pd.DataFrame):
        return _from_table(given)
    if isinstance(given, Mapping | pd.Series):
        return _by_key(given.items())
    raise InputError(f"{named('region_names')} must pair keys with names. Give a file or a dict.")


def dseg_table(atlas: Path) -> Path | None:
    """The table that BIDS pairs with an atlas: beside it, or further up in its data set."""
    *entities, suffix = atlas.name.partition(".")[0].split("_")
    folders = list(atlas.absolute().parents)
    depth = next((n for n, f in enumerate(folders) if (f / "dataset_description.json").exists()), 0)
    for folder in folders[: depth + 1] if suffix == "dseg" else ():
        for table in sorted(folder.glob("*dseg.tsv"), key=lambda path: -path.name.count("_")):
            if set(table.stem.split("_")) <= {*entities, suffix}:
                return table
    return None


def _from_xml(path: Path) -> dict[int, str]:
    """In FSL's atlases of probabilities, `index` counts volumes, and a key is one more."""
    with reading(path, "an atlas's XML"):
        root = ElementTree.fromstring(path.read_bytes().strip())
    kind, labels = root.findtext("header/type", "").strip().lower(), root.findall("data/label")
    if kind not in _FIRST_KEY or not all("index" in label.attrib for label in labels):
        raise InputError(f"This is not the XML of a label or probabilistic atlas of FSL. {_FIX}.")
    names = _by_key((label.get("index"), " ".join((label.text or "").split())) for label in labels)
    return {index + _FIRST_KEY[kind]: name for index, name in names.items()}


def _read(path: Path) -> dict[int, str]:
    if path.suffix.lower() == ".xml":
        return _from_xml(path)
    known = _KEY_COLUMNS + _NAME_COLUMNS
    if path.suffix.lower() in workbooks.SUFFIXES:
        return _from_table(read_table(path, known))
    lines = [re.sub(r"^\s*#.*|\s#\s.*", "", line) for line in read_text(path).splitlines()]
    rows = [cells for cells in map(_cells, lines) if cells]
    is_colour = [len(cells) == _count_numbers(cells) == 5 for cells in rows]
    if rows and is_colour == len(rows) // 2 * [False, True]:  # Workbench: a name, then its key.
        named_lines = [line.strip() for line in lines if _cells(line)]
        return _by_key(zip((cells[0] for cells in rows[1::2]), named_lines[::2], strict=True))
    n_titles = len(list(takewhile(lambda cells: not re.fullmatch(_NUMBER, cells[0]), rows)))
    if any(len(set(map(loose, cells)).intersection(known)) > 1 for cells in rows[:n_titles]):
        return _from_table(read_table(path, known))
    return _from_lines(rows[n_titles:] if n_titles < 4 else rows)


def _cells(line: str) -> list[str]:
    """Only a line without another separator is split at spaces, and never inside quotes."""
    mark = next((mark for mark in "\t;|," if mark in re.sub('"[^"]*"', "", line)), " ")
    mark = " " if len(re.findall(f" {_NUMBER}(?!\\S)", line)) > 2 else mark
    text = line.strip().replace("\t", mark)
    cells = next(csv.reader([text], delimiter=mark, skipinitialspace=True), [])
    return [cell.strip() for cell in cells if cell.strip()]


def _from_table(table: pd.DataFrame) -> dict[int, str]:
    columns = {loose(name): column for name, column in table.items()}
    keys = next((name for name in _KEY_COLUMNS if name in columns), None)
    names = next((name for name in _NAME_COLUMNS if name in columns and name != keys), None)
    if keys is None or names is None:
        raise InputError(f"There is no column of keys beside one of names. {_FIX}.")
    return _by_key(zip(columns[keys], columns[names], strict=True))


def _from_lines(rows: list[list[str]]) -> dict[int, str]:
    """A key, and then a name with its colour before it (.lut, ITK-SNAP) or after (FreeSurfer)."""
    if not rows or min(map(len, rows)) < 2:
        raise InputError(f"Not every line has a key and a name. {_FIX}.")
    if all(cells[0].isdecimal() and cells[1].isdecimal() and len(cells) == 3 for cells in rows):
        raise InputError(f"Each line has two numbers, and either may be the key. {_FIX}.")
    before = min(_count_numbers(cells[1:-1]) for cells in rows)
    after = min(_count_numbers(reversed(cells[2 + before :])) for cells in rows)
    if after and len({cells[1] for cells in rows}) < len(rows) and after < 3:
        after = 0  # `Area 1` and `Area 2`: the number is no colour or code.
    return _by_key((c[0], " ".join(c[1 + before : len(c) - after])) for c in rows)


def _count_numbers(cells: Iterable[str]) -> int:
    return len(list(takewhile(lambda cell: re.fullmatch(_NUMBER, cell), cells)))


def _by_key(pairs: Iterable[tuple[object, Any]]) -> dict[int, str]:
    names: dict[int, str] = {}
    for key, given in pairs:
        number = pd.to_numeric(str(key).replace(",", "."), errors="coerce")  # A spreadsheet's 7,0
        if not float(number).is_integer():
            raise InputError(f"'{key}' is no key of an atlas, which is a whole number. {_FIX}.")
        name = given.decode() if isinstance(given, bytes) else "" if pd.isna(given) else str(given)
        if (earlier := names.setdefault(int(number), name)) != name:
            raise InputError(f"Key {key} is both {earlier} and {name}. Keep one.")
    return names
