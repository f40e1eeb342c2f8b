"""The result of an analysis of regions."""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from pathlib import Path
from textwrap import fill
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from neuroabstract.core import catalogue
from neuroabstract.core.axes import FACTOR, REGION, SITE_KEYS, TIME, UNNAMED, Axis, site_names
from neuroabstract.core.errors import InputError, named
from neuroabstract.core.limits import MAX_MAPPED_TRANSFERS
from neuroabstract.core.long_table import Table, whole
from neuroabstract.core.measure import described
from neuroabstract.core.options import CorrectionOptions
from neuroabstract.core.record import RegionRecord
from neuroabstract.core.regions import Footprint
from neuroabstract.io.maps import write_maps
from neuroabstract.io.record import image_metadata
from neuroabstract.regions.footprints import read_footprint, write_footprint
from neuroabstract.regions.sensors import adjacency
from neuroabstract.report.findings import findings, limits
from neuroabstract.report.methods import region_sentences
from neuroabstract.results.result import Result
from neuroabstract.results.summary import summary
from neuroabstract.viz.view import IN_WORDS, KINDS, View

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from neuroabstract.report.explorer import Explorer


class RegionResult(Result):
    """A `Result` whose `table` has a row per region and target. Saving also writes brain maps.

    Attributes
    ----------
    subjects
        The values by subject, region and target. Empty for a comparison of subjects.
    pairs
        PS by region, factor and pair of levels. Empty for other measures.
    """

    record: RegionRecord
    _view: View

    def __init__(
        self,
        tables: Mapping[str, Table],
        record: RegionRecord,
        footprint: Footprint | None,
        details: Callable[[], dict[str, pd.DataFrame]] = dict,
    ) -> None:
        super().__init__(tables, record)
        self.pairs = whole(tables.get(f"{self._name}_pairs", pd.DataFrame()))
        self._view = View(tables, record, footprint, details)

    @classmethod
    def _from_saved(cls, tables: dict[str, pd.DataFrame], record: Any, folder: Path) -> Self:
        measured = record.get("compared", record)
        options = described(measured["measure"]["name"]).options
        measured["settings"] = options.completed(measured["settings"])
        record["settings"] = CorrectionOptions.completed(record["settings"])
        columns = next(iter(tables.values())).columns  # Earlier records do not name their axes.
        family = [key for key in columns if key in SITE_KEYS]
        record.setdefault("axes", {"family": family, "targets": [FACTOR] * (FACTOR in columns)})
        return cls(tables, record, read_footprint(record["region_set"], folder))

    @cached_property
    def subjects(self) -> pd.DataFrame:
        return whole(self._tables.get(f"{self._name}_subjects", pd.DataFrame()))

    @property
    def _every_table(self) -> Mapping[str, Table]:
        return self._view.tables

    @property
    def kinds(self) -> tuple[str, ...]:
        return self._view.kinds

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
            For a figure of one region or of one moment. By default each target's highest.
        """
        from neuroabstract.viz.figure import as_text
        from neuroabstract.viz.selection import Selection

        name = self._kind(kind)
        for key, given in ((REGION, region), (TIME, time)):
            if given is not None and key not in KINDS[name].takes:
                raise InputError(f"The figure '{name}' shows all {key}s. Leave out {named(key)}.")
        draw = catalogue.load(f"viz.{KINDS[name].module}:plot_{name.replace('-', '_')}")
        return as_text(draw(Selection.of(self._view, factor, region, time)))

    plot.__doc__ = (plot.__doc__ or "").format(kinds=fill(IN_WORDS, subsequent_indent=12 * " "))

    def explore(self) -> "Explorer":
        """Show an interactive map in a notebook. It works offline, and adds about 7 MB to it."""
        from neuroabstract.report.explorer import Explorer

        return Explorer({self._title(): self._view})

    def _plot(self, kind: str) -> "Figure":
        return self.plot(kind)

    def _title(self) -> str:
        return self._view.title

    def _methods(self) -> Iterable[str]:
        return region_sentences(self._view)

    def _findings(self) -> list[str]:
        each = map(" ".join, findings(self._view, brief=True))
        return [*each, " ".join([self._view.meaning, *limits(self._view)])]

    def _axes(self) -> tuple[Axis, Axis]:
        """Its sites, with their neighbours, and its targets. Both are in the order of the table."""
        view, targets = self._view, self.record["axes"]["targets"]
        keys = view.main.loc[:, : view.column].iloc[:, :-1]
        sites = keys.drop(columns=targets).drop_duplicates([*view.axes], ignore_index=True)
        near = view.footprint.regions.neighbours if view.footprint else None
        near = near if view.sensors is None else adjacency(view.sensors.to_numpy())
        grid = Axis(pd.DataFrame({REGION: view.regions}), near)
        across_time = self.record["settings"].get("across") == TIME
        for key, labels in list(view.axes.items())[1:]:
            follow = key == TIME or (across_time and not isinstance(labels[0], str))
            grid *= Axis.of(key, labels, in_sequence=follow)
        order = sites[[*view.axes]].merge(grid.keys.reset_index())["index"].to_numpy()
        scored = Axis(keys[targets].drop_duplicates(ignore_index=True)) if targets else UNNAMED
        return Axis(sites, grid.take(order).neighbours), scored

    def _save_maps(self, folder: Path, record: dict[str, Any]) -> None:
        if footprint := self._view.footprint:
            record["maps"] = self._write_maps(folder, footprint)
            stem = folder / f"{self._name}_regions"
            record["region_set"] = write_footprint(footprint, record["region_set"], stem)

    def _save_pictures(self, folder: Path) -> None:
        view, (main, *others) = self._view, self.kinds
        by_target = _file_names(view.shown) if main == "cortex" else {"": None}
        files = [(ending, main, target) for ending, target in by_target.items()]
        files += [(f"_kind-{kind}", kind, None) for kind in others if KINDS[kind].saved]
        for ending, kind, target in files:
            path = folder / f"{self._name}{ending}.png"
            self.plot(kind, factor=target).savefig(path, pil_kwargs={"compress_level": 3})

    def _write_maps(self, folder: Path, footprint: Footprint) -> list[str]:
        """A file for each column, with a map for each target and its times or pairs. Name them."""
        view, region = self._view, self._view.regions[0]
        rows = view.table[view.table[REGION] == region]
        names = (rows["target"] + site_names(rows).str.removeprefix(region)).str.strip().tolist()
        across = view.across
        if across == TIME or (across and len(names) * len(footprint.brain) > MAX_MAPPED_TRANSFERS):
            return []
        clusters = {"cluster": "The number of each cluster"} if "cluster" in view.main else {}
        for column, words in (view.columns | clusters).items():
            shown = view.table[column]
            if column in clusters:  # 0 says that a region was scored, and is in no cluster.
                shown = shown.where(view.table[view.column].notna())
            values = shown.to_numpy().reshape(len(view.targets), len(view.regions), -1)
            maps = values.swapaxes(1, 2).reshape(len(names), -1)
            stem = f"{self._name}_stat-{column.replace('_', '')}_statmap"
            meta = image_metadata(words, simulated=self.record["simulated"])
            write_maps(folder / stem, maps, names, footprint, meta)
        return names


def _file_names(targets: list[str]) -> dict[str, str | None]:
    """The targets by the endings of their files, which differ even where case is ignored."""
    names = [re.sub(r"[^\w-]+", "_", target)[:50] for target in targets]
    if len({name.casefold() for name in names}) < len(names):
        names = [f"{number}_{name}" for number, name in enumerate(names, start=1)]
    return {name and f"_{name}": target for name, target in zip(names, targets, strict=True)}
