"""One offline page for all the results in a folder, and which rows of their tables it shows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, cast
from urllib.parse import quote

import numpy as np
import pandas as pd

from neuroabstract.core import catalogue
from neuroabstract.core.arrays import Ints
from neuroabstract.core.errors import counted
from neuroabstract.core.record import Record, RegionRecord
from neuroabstract.inference.correction import ALPHA
from neuroabstract.io.tables import write_table
from neuroabstract.report.checks import checks
from neuroabstract.report.methods import cited_in
from neuroabstract.report.templates import packed, render

_ONLY_DRAWN = "_null", "_geometry", "_cells"

_OF_HCP = "Glasser et al.", "Ji et al."

_MOST_ROWS = 2_000

_MOST_CELLS = 3_000_000
"""Of one result's whole tables inside the page, where a cell takes about 4 bytes."""

_FEW_PRINTED, _MOST_PRINTED = 60, 1_100


@dataclass(frozen=True, eq=False)
class Section:
    """What one command left.

    Attributes
    ----------
    place
        Its record, relative to the report's folder.
    pictures
        By its name: the address of each figure, and its width on a screen and on paper.
    sentences, works
        Its methods, and what they may cite beyond the usual references.
    findings, explored
        Its paragraphs at the top of the page, and whether the explorer has it.
    folder
        Where its tables are files, if they are.
    """

    command: str
    place: str
    title: str
    record: Record
    tables: Mapping[str, pd.DataFrame]
    pictures: Mapping[str, tuple[str, float, float]]
    sentences: Sequence[str]
    works: Sequence[str]
    summary: str
    findings: Sequence[str] = ()
    explored: bool = False
    folder: Path | None = None


class Comparison(NamedTuple):
    """A table of our values beside a paper's, and how to read it."""

    paper: str
    table: pd.DataFrame
    note: str


def page(name: str, sections: Sequence[Section], explorer: object, alerts: Sequence[str]) -> str:
    """The whole HTML file. It starts with the `alerts`, and then any `Explorer`."""
    parts = [vars(section) | _content(section) for section in sections]
    content = {"sections": parts, "explorer": explorer, "alerts": alerts, "most_rows": _MOST_ROWS}
    hcp = any(
        hcp_work in line for part in parts for line in part["references"] for hcp_work in _OF_HCP
    )
    return render("page.html", name=name, uses_hcp=hcp, **content)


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
    tables = dict(
        sorted(
            tables.items(),
            key=lambda item: item[0] != f"{command}_summary" or "measure" not in record,
        )
    )
    main = next(iter(tables.values()))
    of_regions = cast(RegionRecord, record) if "measure" in record else None
    column = of_regions["measure"]["column"] if of_regions else None
    listed = {name: t for name, t in tables.items() if not (column and name.endswith(_ONLY_DRAWN))}
    shown, clusters = (
        listings(listed, of_regions, section.folder),
        tables.get(f"{command}_clusters"),
    )
    fitted = record["first_level"]["left_out"] if "first_level" in record else []
    lost = pd.DataFrame(_pooled([*fitted, *record.get("left_out", ())]), dtype=object)
    lost = lost.dropna(axis=1, how="all")
    opening = ["The data were simulated."] if record["simulated"] else []
    closing = f"Analyses used neuroabstract {record['versions']['neuroabstract']}."
    text = " ".join([*opening, *section.sentences, closing])
    published = (catalogue.load(place)(section) for place in catalogue.PUBLISHED)
    return {
        "clusters": shown.pop(f"{command}_clusters", None),
        "about_clusters": "" if clusters is None else _about_clusters(clusters, record),
        "tables": shown.values(),
        "folder": quote(section.place.removesuffix(f"{command}.json")),
        "checks": checks(record, main, tables.get(f"{command}_runs", tables.get("runs"))),
        "left_out": lost[sorted(lost, key=lambda column: column == "reason")].fillna(""),
        "published": next(filter(None, published), None),
        "methods": text,
        "references": cited_in(text, section.works),
    }


def _about_clusters(clusters: pd.DataFrame, record: Record) -> str:
    if record["settings"].get("correction") == "tfce":
        return (
            f"The significant places form {counted(len(clusters), 'connected set')}. TFCE tests "
            "each place, so a set has no test of its own, and its p_fwe is that of its best place."
        )
    return (
        f"Significant clusters: {_significant(clusters).sum():,} of {len(clusters):,}. A cluster's "
        "p is about the cluster as a whole, and not about its edges or any one place in it."
    )


class Listing(NamedTuple):
    """A table as the page has it.

    Attributes
    ----------
    rows, which
        Those on the screen, and how they were chosen if they are not all.
    whole
        Its file, `packed`. Empty if that is too large.
    printed, unprinted
        The rows on paper, and a sentence on the rest.
    """

    file: str
    n_rows: int
    rows: pd.DataFrame
    which: str
    whole: str
    printed: pd.DataFrame
    unprinted: str


def listings(
    tables: Mapping[str, pd.DataFrame], record: RegionRecord | None, folder: Path | None = None
) -> dict[str, Listing]:
    """The main table comes first. It has a `record` if it is a table of regions."""
    main, found, room = next(iter(tables.values())), {}, _MOST_CELLS
    ranks = _ranks(main, record) if record else pd.DataFrame()
    for name, table in tables.items():
        order, which = _order(table, ranks)
        kept = order[:_MOST_ROWS] if table is main and record else np.sort(order[:_MOST_ROWS])
        rows, which = (table.take(kept), which) if len(table) > _MOST_ROWS else (table, "")
        fits = table.size <= room
        room -= table.size if fits else 0
        printed = _printed(table, order, tested=table is main or name.endswith("_clusters"))
        whole = _as_file(table, folder and folder / f"{name}.tsv") if fits else ""
        found[name] = Listing(f"{name}.tsv", len(table), rows, which, whole, *printed)
    return found


def _significant(table: pd.DataFrame) -> "pd.Series[bool]":
    """By the corrected p, or by any of several measures'. False where there is none."""
    names = table.filter(
        regex=f"(^|_)p(_aligned)?_{'fdr' if 'p_fdr' in table else '(fwe|fdr)'}$"
    ).columns
    return table[names].le(ALPHA).any(axis=1)


def _ranks(main: pd.DataFrame, record: RegionRecord) -> pd.DataFrame:
    """The keys with a `rank`: significant rows first, and in both halves the targets in turn."""
    column, axes = record["measure"]["column"], record["axes"]
    size = (main[column] - main.get("chance", 0)).abs()
    p = main.get("p_fdr", main.get("p_fwe", 1.0))
    by = pd.DataFrame({"not": ~_significant(main), "p": p, "size": -size})
    by = by.join(main[axes["targets"]]).sort_values(["p", "size"], kind="stable")
    turn = by.groupby(["not", *axes["targets"]]).cumcount()
    rank = np.lexsort(np.array([turn.loc[main.index], ~_significant(main)])).argsort()
    return main[axes["family"] + axes["targets"]].assign(rank=rank)


def _order(table: pd.DataFrame, ranks: pd.DataFrame) -> tuple[Ints, str]:
    """The row numbers with those that matter first, and the words for them."""
    keys = [key for key in ranks.columns[:-1] if key in table]
    if "cluster" in table and "size" in table:
        return table["p_fwe"].to_numpy().argsort(kind="stable"), "those with the smallest p"
    if "region" in keys:
        best = ranks.groupby(keys, as_index=False, sort=False)[["rank"]].min()
        rank = table[keys].merge(best, "left")["rank"].to_numpy()
        return rank.argsort(kind="stable"), "those of the best regions"
    if (passed := _significant(table)).any():
        return (~passed).to_numpy().argsort(kind="stable"), "the significant ones first"
    group = next((key for key in ("subject", "seed") if key in table), table.columns[0])
    turns = table.groupby(group, dropna=False).cumcount().to_numpy()
    return turns.argsort(kind="stable"), f"the first of each {group}"


def _printed(table: pd.DataFrame, order: Ints, *, tested: bool) -> tuple[pd.DataFrame, str]:
    if len(table) <= _FEW_PRINTED:
        return table, ""
    if not tested:
        return table[:0], f"Its {counted(len(table), 'row')} are not printed."
    passed = _significant(table)
    if 0 < passed.sum() <= _MOST_PRINTED:
        rest = counted((~passed).sum(), "row")
        return table[passed], "" if passed.all() else f"Not significant, and not printed: {rest}."
    words = f"Of {len(table):,} rows, {len(table) - _FEW_PRINTED:,} are not printed."
    if passed.any() or ("p_fwe" in table and table["p_fwe"].notna().any()):
        words += f" Significant in all: {passed.sum():,}."
        words += " The best are shown." if "p_fwe" in table else ""
    return table.take(order[:_FEW_PRINTED]), words


def _as_file(table: pd.DataFrame, path: Path | None) -> str:
    """The file itself, unless a spreadsheet has saved it in another form."""
    header = "\t".join(table.columns).encode() + b"\n"
    if path and (content := path.read_bytes()).startswith(header):
        return packed(content)
    with TemporaryDirectory(prefix="neuroabstract-") as scratch:
        write_table(table, path := Path(scratch, "table.tsv"))
        return packed(path.read_bytes())
