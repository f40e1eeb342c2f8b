"""What every analysis returns."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from hashlib import sha256
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import pandas as pd

from neuroabstract.core.declared import Declared
from neuroabstract.core.errors import check_choice
from neuroabstract.core.long_table import Table, whole
from neuroabstract.core.options import PathLike
from neuroabstract.core.record import Record, simulated_prefix
from neuroabstract.core.regions import TIME
from neuroabstract.io.record import FORMAT_OVER_TIME, added_to, identity, recorded
from neuroabstract.io.result_tables import write_tables

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from neuroabstract.viz.view import View


class Result(ABC):
    """Tidy tables with figures and a record. Printing it gives a short summary.

    A value that cannot be computed is NaN.

    Attributes
    ----------
    table
        The main table.
    tables
        All of them, by the names of their files.
    record
        The settings, the warnings, and what was left out and why.
    kinds
        The figures that `plot` can draw, the main one first.
    """

    _options: ClassVar[type[Declared]] = Declared
    """What the record's settings hold. An older record gets those that it lacks from here."""

    _view: "View | None" = None
    """What the explorer shows of it, if anything."""

    def __init__(self, tables: Mapping[str, Table], record: Record) -> None:
        self._tables, self.record, self._name = tables, record, next(iter(tables))
        self.table = whole(tables[self._name])

    @classmethod
    def _from_saved(cls, tables: dict[str, pd.DataFrame], record: Any, folder: Path) -> Self:
        return cls(tables, record | {"settings": cls._options.completed(record["settings"])})

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        return {name: whole(table) for name, table in self._every_table.items()}

    @property
    def _every_table(self) -> Mapping[str, Table]:
        return self._tables

    @property
    def kinds(self) -> tuple[str, ...]:
        return ("summary",)

    @abstractmethod
    def __repr__(self) -> str: ...

    def plot(self, kind: str | None = None) -> "Figure":
        """Draw one of `kinds` as a Matplotlib figure, to restyle or to save in any format."""
        from neuroabstract.viz.figure import as_text

        return as_text(self._plot(self._kind(kind)))

    def save(self, out: PathLike) -> None:
        """Write the tables, maps and record into a folder, all of them or none. Figures follow.

        An earlier result of the same kind is replaced, and the log says so.
        """
        record = {"summary": str(self), **self.record, "fingerprint": self._fingerprint}
        if TIME in self.table:
            record["format_version"] = FORMAT_OVER_TIME
        with recorded(Path(out), self._name, record) as folder:
            record |= write_tables(self._every_table, folder)
            self._save_maps(folder, record)
        with added_to(Path(out), self._name) as folder:
            self._save_pictures(folder)

    @property
    def _fingerprint(self) -> str:
        if saved := identity(self.record):
            return saved
        return sha256(pd.util.hash_pandas_object(self.table).to_numpy().tobytes()).hexdigest()[:16]

    def _repr_html_(self) -> str:
        return as_html(str(self), self.plot())

    @abstractmethod
    def _plot(self, kind: str) -> "Figure": ...

    @abstractmethod
    def _title(self) -> str: ...

    @abstractmethod
    def _methods(self) -> Iterable[str]:
        """The sentences of its methods paragraph."""

    def _findings(self) -> list[str]:
        """Paragraphs for the top of a report."""
        return [line.strip() for line in str(self).splitlines()[1:]]

    def _kind(self, kind: str | None) -> str:
        check_choice("kind", kind := kind or self.kinds[0], self.kinds)
        return kind

    def _prefix(self) -> str:
        return simulated_prefix(self.record)

    def _parts(self) -> dict[str, pd.DataFrame]:
        return {name.removeprefix(f"{self._name}_"): table for name, table in self.tables.items()}

    def _save_maps(self, folder: Path, record: dict[str, Any]) -> None:
        """Write any, and name them in the record."""
        return

    def _save_pictures(self, folder: Path) -> None:
        for kind in self.kinds:
            name = self._name if kind == self.kinds[0] else f"{self._name}_{kind}"
            self.plot(kind).savefig(folder / f"{name}.png")


def made_from(*results: Result) -> dict[str, list[str]]:
    """For the record of what is computed from these, so that it can tell when they are replaced."""
    return {a._name: [b._fingerprint for b in results if b._name == a._name] for a in results}


def as_html(summary: str, figure: "Figure") -> str:
    """A result as a notebook shows it."""
    from neuroabstract.viz.figure import inline

    return f'<pre>{escape(summary)}</pre><img alt="The main figure" src="{inline(figure)}">'
