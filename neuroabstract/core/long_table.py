"""A table that is made a part at a time, as the whole of it may not fit in memory."""

from collections.abc import Callable, Collection, Iterator
from functools import cached_property
from typing import TypeAlias

import pandas as pd

from neuroabstract.core.axes import REGION


class LongTable:
    """`parts` takes the names of some regions, or None for all, and yields their rows in order."""

    def __init__(
        self, columns: list[str], parts: Callable[[Collection[str] | None], Iterator[pd.DataFrame]]
    ) -> None:
        self.columns, self.parts = columns, parts

    @cached_property
    def whole(self) -> pd.DataFrame:
        """All rows."""
        return pd.concat(self.parts(None), ignore_index=True)


Table: TypeAlias = pd.DataFrame | LongTable


def whole(table: Table) -> pd.DataFrame:
    """All rows of either kind."""
    return table.whole if isinstance(table, LongTable) else table


def parts(table: Table) -> Iterator[pd.DataFrame]:
    """The same, a part at a time."""
    return table.parts(None) if isinstance(table, LongTable) else iter([table])


def in_regions(table: Table, names: Collection[str]) -> pd.DataFrame:
    """The rows of some regions."""
    if isinstance(table, LongTable):
        return pd.concat(table.parts(names), ignore_index=True)
    return table[table[REGION].isin(names)]
