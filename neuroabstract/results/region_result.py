"""The result of an analysis of regions."""

import re
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from textwrap import fill
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from neuroabstract.core.axes import FACTOR, REGION, SITE_KEYS, TIME, Axis
from neuroabstract.core.limits import MAX_MAPPED_TRANSFERS
from neuroabstract.core.measure import described
from neuroabstract.core.options import CorrectionOptions
from neuroabstract.core.record import RegionRecord
from neuroabstract.core.regions import Footprint
from neuroabstract.io.maps import write_maps
from neuroabstract.io.record import image_metadata
from neuroabstract.regions.footprints import read_footprint, write_footprint
from neuroabstract.report.explorer import Explorer
from neuroabstract.report.region_methods import region_sentences
from neuroabstract.results.explorer import explorer
from neuroabstract.results.kinds import KINDS, in_words
from neuroabstract.results.region_summary import summary
from neuroabstract.results.region_view import RegionView, keyed
from neuroabstract.results.result import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class RegionResult(Result):
    """A `Result` whose `table` has a row per region and target. Saving also writes brain maps.

    Attributes
    ----------
    subjects
        The values by subject, region and factor. Empty for a comparison of subjects.
    pairs
        PS by region, factor and pair of levels. Empty for other measures.
    """

    record: RegionRecord

    def __init__(
        self,
        tables: dict[str, pd.DataFrame],
        record: RegionRecord,
        footprint: Footprint | None,
        details: Callable[[], dict[str, pd.DataFrame]] = dict,
    ) -> None:
        super().__init__(tables, record)
        self.subjects = tables.get(f"{self._name}_subjects", pd.DataFrame())
        self.pairs = tables.get(f"{self._name}_pairs", pd.DataFrame())
        self._view, self._details = (
            RegionView(keyed(self.table, record["axes"]["targets"]), record, footprint),
            details,
        )

    @classmethod
    def _from_saved(cls, tables: dict[str, pd.DataFrame], record: Any, folder: Path) -> Self:
        measured = record.get("compared", record)
        options = described(measured["measure"]["name"]).options
        measured["settings"] = options.completed(measured["settings"])
        record["settings"] = CorrectionOptions.completed(record["settings"])
        columns = next(iter(tables.values())).columns  # Earlier records do not name their axes.
        family, targets = (
            [key for key in columns if key in SITE_KEYS],
            [FACTOR] * (FACTOR in columns),
        )
        record.setdefault("axes", {"family": family, "targets": targets})
        return cls(tables, record, read_footprint(record["region_set"], folder))

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        return self._tables | self._details()

    @property
    def kinds(self) -> tuple[str, ...]:
        return tuple(name for name, kind in KINDS.items() if kind.has(self._view, self._parts()))

    def __reduce__(self) -> tuple[type[Self], tuple[object, ...]]:
        """The tables of figures are made now, since what makes them holds on to the input."""
        return type(self), (self.tables, self.record, self._view.footprint)

    def __repr__(self) -> str:
        return summary(self._view)

    def plot(
        self,
        kind: str | None = None,
        *,
        factor: str | None = None,
        region: str | None = None,
        time: float | None = None,
    ) -> "Figure":
        """Draw one of `kinds` as a Matplotlib figure, to restyle or to save in any format.

        Parameters
        ----------
        kind
            By default the first that the result has. {kinds}.
        factor
            A factor, or another target by its name. By default all.
        region, time
            For a figure of one region or of one moment. By default each factor's highest.
        """
        from neuroabstract.results.region_figures import draw

        return draw(self._view, self._parts(), KINDS[self._kind(kind)], factor, region, time)

    plot.__doc__ = (plot.__doc__ or "").format(kinds=fill(in_words(), subsequent_indent=12 * " "))

    def explore(self) -> Explorer:
        """Show an interactive map in a notebook. It works offline, and adds about 7 MB to it."""
        return explorer({self._title(): (self._view, self._parts())})

    def _plot(self, kind: str) -> "Figure":
        return self.plot(kind)

    def _title(self) -> str:
        return self._view.title

    def _methods(self) -> Iterable[str]:
        columns = self.table.columns[self.table.notna().any()].tolist()
        return region_sentences(self.record, self._view.measure, columns)

    def _axes(self) -> tuple[Axis, Axis]:
        """Its sites, with their neighbours, and its targets. Both are in the order of the table."""
        view, targets = self._view, self.record["axes"]["targets"]
        keys = self.table.loc[:, : view.column].iloc[:, :-1].drop(columns=targets)
        near = view.footprint.regions.neighbours if view.footprint else None
        grid = Axis(pd.DataFrame({REGION: view.places}), near)
        across_time = self.record["settings"].get("across") == TIME
        for key, labels in list(view.axes.items())[1:]:
            follow = key == TIME or (across_time and not isinstance(labels[0], str))
            grid *= Axis.of(key, labels, in_sequence=follow)
        first = ~view.table["region"].duplicated()
        order = pd.Index(view.regions).get_indexer(pd.Index(view.table["region"][first]))
        sites = Axis(keys[first].reset_index(drop=True), grid.take(order).neighbours)
        return sites, Axis(
            self.table.loc[~view.table["factor"].duplicated(), targets].reset_index(drop=True)
        )

    def _parts(self) -> dict[str, pd.DataFrame]:
        return self._keyed

    @cached_property
    def _keyed(self) -> dict[str, pd.DataFrame]:
        return {name: self._view.keyed(table) for name, table in super()._parts().items()}

    def _save_pictures(self, folder: Path, record: dict[str, Any]) -> None:
        view, (main, *others) = self._view, self.kinds
        if view.footprint:
            record["maps"] = self._save_maps(folder, view.footprint)
            record["region_set"] = write_footprint(
                view.footprint, record["region_set"], folder / f"{self._name}_regions"
            )
        parts: dict[Any, str] = _file_names(view.factors) if main == "cortex" else {None: ""}
        for factor, name in parts.items():
            self.plot(factor=factor).savefig(folder / f"{self._name}{name and '_'}{name}.png")
        for kind in others:
            if KINDS[kind].saved:
                self.plot(kind).savefig(folder / f"{self._name}_kind-{kind}.png")

    def _save_maps(self, folder: Path, footprint: Footprint) -> list[str]:
        """A file for each column, with a map for each factor and its times or pairs. Name them."""
        view = self._view
        names = _map_names(view)
        across = self.record.get("compared", self.record)["settings"].get("across")
        if across == TIME or (across and len(names) * len(footprint.brain) > MAX_MAPPED_TRANSFERS):
            return []
        clusters = {"cluster": "The number of each cluster"} if "cluster" in self.table else {}
        for column, words in (view.columns | clusters).items():
            values = view.shown[column].to_numpy().reshape(len(view.factors), len(view.places), -1)
            maps = values.swapaxes(1, 2).reshape(len(names), -1)
            stem = f"{self._name}_stat-{column.replace('_', '')}_statmap"
            meta = image_metadata(words, simulated=self.record["simulated"])
            write_maps(folder, stem, maps, names, footprint, meta)
        return names


def _map_names(view: RegionView) -> list[str]:
    """Such as `rule`, `rule at 150` or `rule (left to right)`, in the order of the rows."""
    first = view.places[0]
    endings = [
        name.removeprefix(first) for name in view.regions[: len(view.regions) // len(view.places)]
    ]
    return [f"{factor}{ending}".strip() for factor in view.factors for ending in endings]


def _file_names(factors: list[str]) -> dict[str, str]:
    """A part of a file name for each factor, distinct even where letter case is ignored."""
    names = [re.sub(r"[^\w-]+", "_", factor)[:50] for factor in factors]
    if len({name.casefold() for name in names}) < len(names):
        names = [f"{number}_{name}" for number, name in enumerate(names, start=1)]
    return dict(zip(factors, names, strict=True))
