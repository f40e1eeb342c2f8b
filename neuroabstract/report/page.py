"""One offline page for all the results in a folder, made from their records, tables and figures."""

from base64 import b64encode
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader

from neuroabstract.core.errors import InputError
from neuroabstract.io.files import staged
from neuroabstract.io.record import FORMAT_VERSION, find_records
from neuroabstract.io.tables import read_table

_MOST_ROWS = 2_000


def write_report(folder: Path) -> Path:
    """Write `report.html` into a folder, for the results in it and in its subfolders."""
    sections = [_section(folder, path, record) for path, record in find_records(folder)]
    if not (sections := [section for section in sections if section["table"] is not None]):
        raise InputError(f"{folder} holds no results. Give the output folder of an analysis.")
    templates = Environment(loader=PackageLoader("neuroabstract.report", ""), autoescape=True)
    page = templates.get_template("page.html").render(
        name=folder.resolve().name,
        sections=sections,
        most_rows=_MOST_ROWS,
        format_version=FORMAT_VERSION,
    )
    with staged(folder, "report") as scratch:
        (scratch / "report.html").write_text(page, encoding="utf-8")
    return folder / "report.html"


def _section(root: Path, path: Path, record: dict[str, Any]) -> dict[str, Any]:
    table = path.with_name("runs.tsv" if path.stem == "run-glm" else f"{path.stem}.tsv")
    pictures = [p for p in sorted(path.parent.glob("*.png")) if p.name in record.get("files", [])]
    return {
        "title": path.relative_to(root).with_suffix("").as_posix(),
        "record": record,
        "table": _shown(read_table(table)) if table.exists() else None,
        "table_name": table.name,
        "pictures": {p.name: b64encode(p.read_bytes()).decode() for p in pictures},
    }


def _shown(table: pd.DataFrame) -> pd.DataFrame:
    """Cut long decimals to four digits. Labels are left as they are."""
    for name, column in table.items():
        decimals = column.str.fullmatch(r"-?\d\d*\.\d{5,}(e[-+]\d+)?", na=False)
        table.loc[decimals, str(name)] = column[decimals].map(lambda cell: f"{float(cell):.4g}")
    return table.fillna("n/a")
