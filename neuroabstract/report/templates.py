"""The HTML templates. Whatever is put into one stays text."""

import gzip
from base64 import b64encode
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from neuroabstract.io.record import FORMAT_VERSION

_LONG = 22
"""On paper, text of more letters may break anywhere."""


def render(name: str, /, **content: Any) -> str:
    """Fill in a template of this package."""
    loader = PackageLoader("neuroabstract.report", "")
    templates = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    templates.filters["cell"] = _cell
    templates.filters["thousands"] = "{:,}".format
    templates.filters["letters"] = _letters
    templates.tests["numeric"] = pd.api.types.is_numeric_dtype
    templates.tests["long"] = lambda value: len(_cell(value)) > _LONG
    return templates.get_template(name).render(content, format_version=FORMAT_VERSION)


def packed(content: bytes) -> str:
    """Compressed, as text that a page can hold. `unpacked` in base.html reads it."""
    return b64encode(gzip.compress(content, 6, mtime=0)).decode()


def _letters(table: pd.DataFrame) -> int:
    """About how many letters wide a table must be, if long text wraps, and headings at a `_`."""
    total = 0
    for name, column in table.items():
        words = str(name).replace("_", "_ ").split()
        total += 2 + max([0, *map(len, words), *(min(len(_cell(v)), _LONG) for v in column)])
    return total


def _cell(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_cell, value)) or "none"
    if isinstance(value, dict):
        return "; ".join(f"{key}: {_cell(item)}" for key, item in value.items()) or "none"
    if pd.isna(value):
        return "n/a"
    if isinstance(value, float):
        return f"{value:.4g}" if abs(value) < 1e4 else f"{value:.0f}"
    return str(value)
