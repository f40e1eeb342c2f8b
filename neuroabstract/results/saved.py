"""Results, read back from their folders."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from neuroabstract.core import catalogue
from neuroabstract.core.errors import InputError, listed, warn
from neuroabstract.core.options import PathLike
from neuroabstract.io.record import check_version, find_records, outdated
from neuroabstract.io.result_tables import read_tables
from neuroabstract.results.region_result import RegionResult
from neuroabstract.results.result import Result


def load(path: PathLike) -> Result:
    """Read a saved result back, to print it, draw it or analyse it further.

    Parameters
    ----------
    path
        Its folder, or its main table if the folder holds several results.

    Returns
    -------
    Result
        Of the kind that was saved, with all of its tables and its record.

    Examples
    --------
    >>> cells = {"a": [0, 0, 1, 1], "b": [0, 1, 0, 1]}
    >>> na.parallelism(np.eye(4), cells, factors=["a", "b"], permutations=0).save("ps")
    >>> na.load("ps").table["factor"].tolist()
    ['a', 'b']
    """
    return one_result(path)


def one_result(given: Any, names: Sequence[str] = ()) -> Result:
    """The only result there is, or the only one with one of these names."""
    results = saved_results(given, names)
    if len(results) > 1:
        files = listed(f"{result._name}.tsv" for result in results)
        raise InputError(f"{given} holds several results ({files}). Name the file of one.")
    return results[0]


def saved_results(given: Any, names: Sequence[str] = ()) -> list[Result]:
    """Take a result, the path of its main table, or a folder of results or of their folders."""
    if isinstance(given, Result):
        if names and given._name not in names:
            raise InputError(f"A result of {given._name} was given. Give one of {listed(names)}.")
        return [given]
    path = Path(given)
    folder = path if path.is_dir() else path.parent
    records = find_records(folder, names if path.is_dir() else [path.stem])
    records = [(p, r) for p, r in records if "tables" in r and (not names or p.stem in names)]
    own = [(p, r) for p, r in records if p.parent == folder]
    named = [(p, r) for p, r in own if path.name in r["files"]]
    records = (own or records) if path.is_dir() else named
    if not records:
        source = " or ".join(name.replace("layers", "ann layers") for name in names)
        raise InputError(f"{path} is no result. Give the output of {source or 'an analysis'}.")
    return [read_result(*found) for found in records]


def read_result(path: Path, record: dict[str, Any]) -> Result:
    """Read the result that a record belongs to."""
    check_version(path, record)
    tables = read_tables(path, record)
    warn(stale := outdated(path, record))
    record = record | {"warnings": [*record.get("warnings", ()), *stale]}
    kind = RegionResult if "measure" in record else catalogue.load(catalogue.RESULTS[path.stem])
    return kind._from_saved(tables, record, path.parent)
