"""What every analysis returns."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from neuroabstract.io.files import PathLike
from neuroabstract.io.record import recorded
from neuroabstract.io.tables import write_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Result(ABC):
    """Tidy tables with a figure and a record. Printing it gives a short summary.

    A value that cannot be computed is NaN.

    Attributes
    ----------
    table
        The main table.
    tables
        All of them, by the names of their files.
    record
        The settings, the warnings, and what was left out and why.
    """

    def __init__(self, tables: dict[str, pd.DataFrame], record: dict[str, Any]) -> None:
        self.tables, self.record = tables, record
        self._name, self.table = next(iter(tables.items()))

    @abstractmethod
    def __repr__(self) -> str: ...

    @abstractmethod
    def plot(self) -> "Figure":
        """Draw the result as a Matplotlib figure."""

    def save(self, out: PathLike) -> None:
        """Write the tables, figures and record into a folder: all of them, or none."""
        with recorded(Path(out), self._name, {"summary": str(self)} | self.record) as folder:
            for name, table in self.tables.items():
                write_table(table, folder / f"{name}.tsv")
            self._save_pictures(folder)

    def _save_pictures(self, folder: Path) -> None:
        self.plot().savefig(folder / f"{self._name}.png")
