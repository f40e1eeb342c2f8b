"""A folder of results as one HTML page."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from neuroabstract.core.errors import InputError
from neuroabstract.core.options import PathLike
from neuroabstract.glm.record import first_level, first_level_sentences, run_table, title_of_fits
from neuroabstract.io.files import staged, without_folders
from neuroabstract.io.record import check_version, find_records, outdated
from neuroabstract.report.page import Section, page
from neuroabstract.results.region_result import RegionResult
from neuroabstract.results.result import Result
from neuroabstract.results.saved import read_result
from neuroabstract.viz.view import KINDS, View

_NAME = "report.html"


def write_report(folder: PathLike) -> Path:
    """Write `report.html` into a folder, for the results in it and in the folders inside it.

    The page needs no network, and names no folder of yours. It starts with the findings. Then come
    the explorer, and for each result its figures, sortable tables, quality checks, what was left
    out and why, and a methods paragraph with references.

    Returns
    -------
    Path
        That of the page.

    Examples
    --------
    >>> na.parallelism(np.eye(4), {"a": [0, 0, 1, 1], "b": [0, 1, 0, 1]}, factors=["a", "b"],
    ...                permutations=0).save("results")
    >>> na.write_report("results").name
    'report.html'
    """
    from neuroabstract.report.explorer import Explorer

    root, sections, explored = Path(folder), [], dict[str, View]()
    records = sorted(find_records(root), key=lambda r: (r[0].stem != "ps", "measure" not in r[1]))
    for path, record in records:
        check_version(path, record)
        place = path.relative_to(root).as_posix()
        if "tables" in record:
            result = read_result(path, record)
            for own in (result.record, *([result._view.record] if result._view else ())):
                own.update(_shareable(own, root))
            sections.append(replace(_section(path.stem, place, result), folder=path.parent))
            explored |= {place.removesuffix(".json"): result._view} if result._view else {}
        elif path.stem == "run-glm":
            sections.append(_first_level(path, place, _shareable(record, root)))
    if not sections:
        raise InputError(f"{root} holds no results. Give the output folder of an analysis.")
    alerts = _shareable([line for found in records for line in outdated(*found)], root)
    text = page(root.resolve().name, sections, Explorer(explored) if explored else None, alerts)
    with staged(root, "report") as scratch:
        (scratch / _NAME).write_text(text, encoding="utf-8")
    return root / _NAME


def _shareable(value: Any, root: Path) -> Any:
    """Without the folders of its author."""
    return without_folders(value, [value, str(root / _NAME)])


def _section(command: str, place: str, result: Result) -> Section:
    from neuroabstract.viz.figure import for_paper

    names, works = {kind: kind for kind in result.kinds}, []
    if isinstance(result, RegionResult):
        shown = {kind: KINDS[kind].shows for kind in names if KINDS[kind].reported}
        names = {kind: f"{words[0].upper()}{words[1:]} ({kind})" for kind, words in shown.items()}
        works = [result.record["region_set"].get("citation", ""), *result._view.measure.references]
    pictures = {name: for_paper(result.plot(kind)) for kind, name in names.items()}
    about = result._title(), result.record, result.tables, pictures, [*result._methods()], works
    return Section(command, place, *about, str(result), result._findings(), bool(result._view))


def _first_level(path: Path, place: str, record: Any) -> Section:
    from neuroabstract.viz.figure import for_paper
    from neuroabstract.viz.study import plot_runs

    entries = record["subjects"]
    title, table = title_of_fits(record), run_table(entries.items())
    pictures = {"runs": for_paper(plot_runs(table, title))} if len(table) else {}
    record = record | {"first_level": first_level(entries)}
    methods = [*first_level_sentences(record["first_level"])]
    return Section(
        path.stem,
        place,
        title,
        record,
        {"runs": table},
        pictures,
        methods,
        [],
        record.get("summary", ""),
    )
