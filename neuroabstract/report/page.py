"""One offline page for all the results in a folder."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, cast
from urllib.parse import quote

import pandas as pd

from neuroabstract.core import catalogue
from neuroabstract.core.record import Record, RegionRecord
from neuroabstract.report.checks import checks
from neuroabstract.report.references import cited_in
from neuroabstract.report.rows import MOST_ROWS, listings, significant
from neuroabstract.report.templates import render

_ONLY_DRAWN = "_null", "_geometry", "_cells"


@dataclass(frozen=True, eq=False)
class Section:
    """What one command left.

    Attributes
    ----------
    place
        Its record, relative to the report's folder.
    pictures
        The address of each figure, by its name.
    sentences, works
        Its methods, and what they may cite beyond the usual references.
    """

    command: str
    place: str
    title: str
    record: Record
    tables: Mapping[str, pd.DataFrame]
    pictures: Mapping[str, str]
    sentences: Sequence[str]
    works: Sequence[str]


class Comparison(NamedTuple):
    """A table of our values beside a paper's, and how to read it."""

    paper: str
    table: pd.DataFrame
    note: str


def page(name: str, sections: Sequence[Section], explorer: object, alerts: Sequence[str]) -> str:
    """The whole HTML file. It starts with the `alerts`, and then any `Explorer`."""
    parts = [vars(section) | _content(section) for section in sections]
    content = {"sections": parts, "explorer": explorer, "alerts": alerts, "most_rows": MOST_ROWS}
    return render("page.html", name=name, **content)


def _pooled(entries: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """Entries that differ only in their subject become one, which lists those."""
    pooled: dict[str, dict[str, Any]] = {}
    for entry in entries:
        rest = {key: value for key, value in entry.items() if key != "subject"}
        found = pooled.setdefault(str(rest), {"subject": [], **rest})
        found["subject"] += [entry["subject"]] if "subject" in entry else []
    return [entry | {"subject": entry["subject"] or None} for entry in pooled.values()]


def _content(section: Section) -> dict[str, Any]:
    record, tables, command = section.record, dict(section.tables), section.command
    main = next(iter(tables.values()))
    of_regions = cast(RegionRecord, record) if "measure" in record else None
    column = of_regions["measure"]["column"] if of_regions else None
    listed = {name: t for name, t in tables.items() if not (column and name.endswith(_ONLY_DRAWN))}
    shown, clusters = listings(listed, of_regions), tables.get(f"{command}_clusters")
    fitted = record["first_level"]["left_out"] if "first_level" in record else []
    lost = pd.DataFrame(_pooled([*fitted, *record.get("left_out", ())]), dtype=object)
    lost = lost.dropna(axis=1, how="all")
    opening = ["The data were simulated."] if record["simulated"] else []
    closing = f"Analyses used neuroabstract {record['versions']['neuroabstract']}."
    text = " ".join([*opening, *section.sentences, closing])
    published = (catalogue.load(place)(section) for place in catalogue.PUBLISHED)
    return {
        "clusters": shown.pop(f"{command}_clusters", None),
        "n_significant_clusters": 0 if clusters is None else significant(clusters).sum(),
        "tables": shown.values(),
        "folder": quote(section.place.removesuffix(f"{command}.json")),
        "checks": checks(record, main, tables.get(f"{command}_runs", tables.get("runs"))),
        "left_out": lost[sorted(lost, key=lambda column: column == "reason")].fillna(""),
        "published": next(filter(None, published), None),
        "methods": text,
        "references": cited_in(text, section.works),
    }
