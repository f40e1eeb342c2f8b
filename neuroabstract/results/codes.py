"""The result of `codes`."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from neuroabstract.core.axes import FACTOR, REGION, SITE_KEYS, TIME
from neuroabstract.core.claims import CODES, THESE
from neuroabstract.core.declared import Declared
from neuroabstract.core.errors import counted, joined
from neuroabstract.core.measure import Description
from neuroabstract.core.regions import Footprint
from neuroabstract.io.maps import write_maps
from neuroabstract.io.record import image_metadata
from neuroabstract.regions.footprints import read_footprint, write_footprint
from neuroabstract.results.result import Result
from neuroabstract.viz.view import View

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_IN_MAPS = (
    "neither",
    "decodable only",
    "partly abstract",
    "abstract",
    "aligned",
    "reversed",
    "untestable",
)
"""A saved map holds a code's place here."""

_PLACES = "cortex", "slices", "topography"

_KIND = Description(
    name="codes",
    column="rank",
    title="Regions by their kind of code",
    label="Kind of code",
    meaning="Each region has the strongest claim that its results support.",
    chance=None,
    options=Declared,
    methods="",
)


class CodesResult(Result):
    """See `codes`."""

    _view: View

    def __init__(self, tables: dict[str, pd.DataFrame], record: Any, footprint: Footprint | None):
        super().__init__(tables, record)
        self._footprint, self._reaches = footprint, record.get("scope") != THESE
        kinds = {*self.table["code"], "abstract" if self._reaches else "aligned", "decodable only"}
        self._codes = [code for code in CODES if code in kinds or code == "neither"]
        ranks = {code: rank for rank, code in enumerate(self._codes[::-1])}
        family = [key for key in self.table if key in SITE_KEYS]
        about = {"axes": {"family": family, "targets": [FACTOR]}, "region_set": {}} | record
        about |= {"measure": _KIND.naming, "settings": {}, "factors": {}, "subjects": []}
        ranked = {"codes": self.table.assign(rank=self.table["code"].map(ranks).astype(float))}
        self._view = View(ranked, about, footprint, dict, _KIND, self._codes[::-1])

    @classmethod
    def _from_saved(cls, tables: dict[str, pd.DataFrame], record: Any, folder: Path) -> Self:
        entry = record.get("region_set")
        return cls(tables, record, read_footprint(entry, folder) if entry else None)

    @cached_property
    def kinds(self) -> tuple[str, ...]:
        over_time = ["regions-by-time"] if TIME in self.table else []
        return "summary", *filter(self._view.kinds.__contains__, _PLACES), *over_time

    @property
    def _counts(self) -> pd.DataFrame:
        counts = pd.crosstab(self._view.table["target"], self._view.table["code"])
        return counts.reindex(list(self._view.targets), columns=self._codes, fill_value=0)

    def __repr__(self) -> str:
        lines, view = [self._title()], self._view
        noun = "region" + f" × {view.time.noun}" * view.timed
        for factor, row in self._counts.iterrows():
            each = ", ".join(f"{n:,} {code}" for code, n in row.items())
            lines.append(f"  {factor}: {each}, of {counted(row.sum(), noun)}.")
        return "\n".join(lines)

    def _plot(self, kind: str) -> "Figure":
        from neuroabstract.viz import codes

        if kind == "summary":
            what = "Regions" + f" × {self._view.time.noun}s" * self._view.timed
            return codes.plot_counts(self._counts, self._title(), what)
        return codes.plot_places(self._view, kind)

    def _save_maps(self, folder: Path, record: dict[str, Any]) -> None:
        if footprint := self._footprint:
            view = self._view
            best = view.table.groupby(["target", REGION])["rank"].max().unstack()
            numbers = {rank: _IN_MAPS.index(code) for rank, code in enumerate(view.categories)}
            maps = best.reindex(list(view.targets), columns=view.regions).map(numbers.get)
            words = ", ".join(
                f"{n} {code}" for n, code in enumerate(_IN_MAPS) if code in self._codes
            )
            meta = image_metadata(words, simulated=record["simulated"])
            values, names = maps.to_numpy(float), maps.index.tolist()
            write_maps(folder / "codes_stat-code_statmap", values, names, footprint, meta)
            stem = folder / "codes_regions"
            record["region_set"] = write_footprint(footprint, record["region_set"], stem)

    def _methods(self) -> Iterator[str]:
        names = [name for name in self.record["settings"]["measures"] if name != "decode"]
        rules = {
            "abstract": f"it was so in {joined(names)}",
            "partly abstract": "in only one of them",
            "aligned": f"it was so in {joined(names, 'or')}",
            "reversed": "its coding vectors pointed against each other in different contexts (a "
            "one-sided t-test over subjects, or with few a quasi-F, corrected after Holm 1979)",
            "untestable": "a test could not be made or could not reach 0.05",
            "decodable only": "decoding was significant",
        }
        each = (f"{code} if {rules[code]}" for code in self._codes if code in rules)
        yield f"A region was called the first that applied of: {'; '.join(each)}."

    def _title(self) -> str:
        return self._view.title
