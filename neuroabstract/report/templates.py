"""The HTML templates. Whatever is put into one stays text."""

import gzip
from base64 import b64encode
from html import escape
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from neuroabstract.core.axes import SITE_KEYS
from neuroabstract.io.record import FORMAT_VERSION

_LONG = 22
"""On paper, text of more letters may break anywhere."""

_PAGE_LETTERS = 104
"""What fits across the paper in the size that style.css gives a table."""

_KEYS = *SITE_KEYS, "subject", "factor", "other", "dichotomy", "term", "cluster"


def render(name: str, /, **content: Any) -> str:
    """Fill in a template of this package."""
    loader = PackageLoader("neuroabstract.report", "")
    templates = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    templates.filters["cell"] = _cell
    templates.filters["thousands"] = "{:,}".format
    templates.filters["page_wide"] = _page_wide
    templates.tests["numeric"] = pd.api.types.is_numeric_dtype
    templates.filters["body"] = _body
    return templates.get_template(name).render(content, format_version=FORMAT_VERSION)


def packed(content: bytes) -> str:
    """Compressed, as text that a page can hold. `unpacked` in base.html reads it."""
    return b64encode(gzip.compress(content, 3, mtime=0)).decode()


def _body(table: pd.DataFrame) -> str:
    """The rows of a table. A loop in the template would take ten times as long."""
    texts = (map(_cell, column.tolist()) for _, column in table.items())
    cells = ([f"<td{' class=long' * (len(x) > _LONG)}>{escape(x)}" for x in own] for own in texts)
    return "\n".join("<tr>" + "".join(row) for row in zip(*cells, strict=True))


def _letters(name: object, column: "pd.Series[Any]") -> int:
    """About how many letters wide a column must be, if long text wraps, and a heading at a `_`."""
    words = str(name).replace("_", "_ ").split()
    return 2 + max([0, *map(len, words), *(min(len(_cell(v)), _LONG) for v in column)])


def _page_wide(table: pd.DataFrame) -> list[pd.DataFrame]:
    """Cut a table into parts that fit on paper. Each starts with the columns that name its rows."""
    widths = {name: _letters(name, column) for name, column in table.items()}
    keys = [name for name in table.columns[:5] if name in _KEYS] or list(table.columns[:1])
    parts = [[*keys]]
    for name in table.columns.drop(keys):
        if sum(map(widths.__getitem__, [*parts[-1], name])) > _PAGE_LETTERS and parts[-1] != keys:
            parts.append([*keys])
        parts[-1].append(name)
    return [table[names] for names in parts] if parts[1:] else [table]


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return "n/a" if value != value else f"{value:.4g}" if abs(value) < 1e4 else f"{value:.0f}"
    if isinstance(value, list):
        return ", ".join(map(_cell, value)) or "none"
    if isinstance(value, dict):
        return "; ".join(f"{key}: {_cell(item)}" for key, item in value.items()) or "none"
    return "n/a" if pd.isna(value) else str(value)
