"""Results of analyses of regions, read back from their folders."""

from pathlib import Path
from typing import Any

import pandas as pd

from neuroabstract.api.region_result import RegionResult
from neuroabstract.core.errors import InputError, listed
from neuroabstract.io.record import FORMAT_VERSION, find_records
from neuroabstract.io.tables import labels, numbers, read_table
from neuroabstract.regions.choose import builtin_footprint

_KEYS = ["subject", "region", "factor"]


def saved_results(given: Any) -> list[RegionResult]:
    """Take a result, the path of its main table, or a folder of results or of their folders."""
    if isinstance(given, RegionResult):
        return [given]
    path = Path(given)
    records = find_records(path if path.is_dir() else path.parent)
    records = [(own, record) for own, record in records if "measure" in record]
    if path.is_dir():
        records = [item for item in records if item[0].parent == path] or records
    else:
        records = [item for item in records if item[0] == path.with_suffix(".json")]
    if not records:
        raise InputError(f"{path} is no result. Give the output folder of ps, decode or ccgp.")
    return [_read(own, record) for own, record in records]


def saved_result(given: Any) -> RegionResult:
    """The same, where there must be just one with a score per subject."""
    results = [result for result in saved_results(given) if len(result.subjects)]
    if len(results) != 1:
        names = listed(f"{next(iter(result.tables))}.tsv" for result in results)
        raise InputError(
            f"{given} must hold one result by subject, and has {names}. Name its file."
        )
    return results[0]


def _read(path: Path, record: dict[str, Any]) -> RegionResult:
    if record["format_version"] > FORMAT_VERSION:
        raise InputError(f"{path} is from a later release. Upgrade neuroabstract.")
    tables = {}
    for name in (path.stem, f"{path.stem}_subjects"):
        if f"{name}.tsv" in record["files"]:
            file = path.with_name(f"{name}.tsv")
            text = read_table(file, _KEYS)
            keys = text[text.columns.intersection(_KEYS)].apply(labels)
            rest = text.drop(columns=keys.columns)
            values = pd.DataFrame(numbers(rest, file), text.index, rest.columns)
            tables[name] = keys.join(values).reset_index(drop=True)
    return RegionResult(tables, record, builtin_footprint(record["region_set"]["name"]))
