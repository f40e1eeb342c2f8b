"""An analysis of regions as its summary, figures and explorer see it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from neuroabstract.core.axes import REGION, SITE_KEYS, TIME, site_names, target_names
from neuroabstract.core.errors import InputError, counted, listed, named
from neuroabstract.core.measure import Description, described
from neuroabstract.core.record import RegionRecord, simulated_prefix
from neuroabstract.core.regions import Footprint
from neuroabstract.inference.correction import ALPHA
from neuroabstract.regions.atlas import parcel_key
from neuroabstract.regions.builtin import builtin_atlas
from neuroabstract.report.region_methods import unit_of
from neuroabstract.viz.places import Hemisphere, has_voxels, hemispheres

_TEST_COLUMNS = {
    "prevalence": "Lower bound on population prevalence",
    "p": "Uncorrected p",
    "p_fwe": "Family-wise p",
    "p_fdr": "FDR-adjusted p",
}
_WHOSE = {
    "subject": "in",
    "group-mean": "in the mean patterns of",
    "across-subjects": "across",
    "pseudo-population": "in a pseudo-population of",
}


def keyed(table: pd.DataFrame, targets: Sequence[str] = ()) -> pd.DataFrame:
    """A table of regions with the names that figures go by: each row's `site` and `target`.

    A table without the key columns of the `targets` holds for all, and its `target` is empty.
    """
    if REGION not in table:
        return table
    # Subjects and targets repeat each name, and share one string.
    keys = list(table.columns.intersection(list(SITE_KEYS)))
    number = table.groupby(keys, sort=False, dropna=False).ngroup()
    names = site_names(table.loc[~number.duplicated(), keys]).array.take(number.to_numpy())
    return table.assign(
        place=table[REGION], region=names, factor=target_names(table.filter(list(targets)))
    )


@dataclass(frozen=True, eq=False)
class RegionView:
    """Its table is `keyed`. Rows are looked up by name, since a saved one may have been sorted."""

    table: pd.DataFrame
    record: RegionRecord
    footprint: Footprint | None

    @property
    def measure(self) -> Description:
        """What was measured, or what the compared scores are of."""
        return described(self.record.get("compared", self.record)["measure"]["name"])

    @property
    def column(self) -> str:
        return self.record["measure"]["column"]

    @property
    def two_sided(self) -> bool:
        return "compared" in self.record or self.measure.two_sided

    @property
    def has_chance(self) -> bool:
        """Whether some value means no effect."""
        if "compared" in self.record:
            return self.column != "f"
        return self.measure.chance is not None or "chance" in self.table

    @property
    def sides(self) -> list[str]:
        """The names of what a contrast sets against each other, if its record has them."""
        return self.record.get("sides", [])

    @property
    def side_columns(self) -> dict[str, str]:
        """What a contrast has of each side, with its words: what was tested, and then `signal`."""
        names = [c.removesuffix("_first") for c in self.table.columns if c.endswith("_first")]
        known = [name for name in names if self.table[f"{name}_first"].notna().any()]
        tested = self.record["measure"]["label"].removeprefix("Difference in ")
        return {
            name: "signal" if name == "signal" else tested
            for name in dict.fromkeys([names[0], *known])
        }

    @cached_property
    def factors(self) -> list[str]:
        return list(self.table["factor"].unique())

    @cached_property
    def places(self) -> list[str]:
        """The regions by their bare names, in the order of the footprint."""
        return list(self.footprint.regions.names if self.footprint else self.table.place.unique())

    @cached_property
    def axes(self) -> dict[str, list[Any]]:
        """What tells a factor's rows apart: `place`, and any of `train`, `test` and `time`."""
        axes: dict[str, list[Any]] = {"place": self.places}
        for key in filter(self.record["axes"]["family"][1:].__contains__, SITE_KEYS):
            values = self.table[key].drop_duplicates()
            axes[key] = (values.sort_values() if values.dtype.kind in "if" else values).tolist()
        return axes

    @cached_property
    def regions(self) -> list[str]:
        """The name of each combination of the `axes`, of which the last changes fastest."""
        return self._grid["region"].tolist()

    @cached_property
    def _grid(self) -> pd.DataFrame:
        names = ["region", *list(self.axes)[1:]]
        grid = pd.MultiIndex.from_product([*self.axes.values()], names=names).to_frame(index=False)
        return keyed(grid).drop(columns="factor")

    def keyed(self, table: pd.DataFrame) -> pd.DataFrame:
        """Another table of the result, with its sites and targets named."""
        return keyed(table, self.record["axes"]["targets"])

    @property
    def timed(self) -> bool:
        return TIME in self.axes

    @property
    def transfers(self) -> bool:
        """Whether each value is of training in one context and testing in another."""
        return "train" in self.axes

    @property
    def p(self) -> str:
        """The column that significance is judged by."""
        return "p_fdr" if "p_fdr" in self.table else "p_fwe"

    @property
    def threshold(self) -> str:
        """What is significant, or nothing if there was no test."""
        by_cluster = self.record["settings"].get("correction") == "cluster"
        kind = "FDR" if self.p == "p_fdr" else "cluster-level" if by_cluster else "family-wise"
        return f"{kind} p ≤ {ALPHA}" if self.p in self.columns else ""

    @property
    def unit(self) -> str:
        """What the record's `subjects` are."""
        return unit_of(self.record)

    @property
    def undivided(self) -> bool:
        """Whether all features are one region, which then needs no name."""
        return self.places == ["all"]

    @property
    def title(self) -> str:
        subjects = counted(len(self.record["subjects"]), self.unit)
        whose = f"{_WHOSE[self.record['settings']['level']]} {subjects}"
        return f"{simulated_prefix(self.record)}{self.record['measure']['title']} {whose}"

    @property
    def label(self) -> str:
        """Of the `value` of `shown`."""
        label = self.record["measure"]["label"]
        return f"{label} above chance" if "chance" in self.table else label

    @cached_property
    def columns(self) -> dict[str, str]:
        """The columns that are worth a map, with their names in words."""
        extras = {name: label for name, (label, _) in self.measure.extras.items()}
        words = {self.column: self.record["measure"]["label"]} | extras | _TEST_COLUMNS
        return {k: v for k, v in words.items() if k in self.table and self.table[k].notna().any()}

    @cached_property
    def hemispheres(self) -> dict[str, Hemisphere]:
        """The surfaces to draw the regions on. Empty if they lie on none that is known."""
        return hemispheres(self.footprint) if self.footprint and self._fills_a_map else {}

    @property
    def on_cortex(self) -> bool:
        return bool(self.hemispheres)

    @cached_property
    def in_volume(self) -> bool:
        return bool(self.footprint and self._fills_a_map and has_voxels(self.footprint))

    @property
    def _fills_a_map(self) -> bool:
        return self.column in self.columns and len(self.places) > 1

    @cached_property
    def networks(self) -> dict[str, str]:
        """Each place's network, if all of them are Glasser parcels."""
        atlas = builtin_atlas("cabnp")
        known = {parcel_key(name): atlas.names[code] for name, code in atlas.of_name.items()}
        if len(self.places) > len(known) or set(map(parcel_key, self.places)) - set(known):
            return {}
        return {place: known[parcel_key(place)] for place in self.places}

    @cached_property
    def shown(self) -> pd.DataFrame:
        """The rows factor by factor, each factor's in the order of `regions`.

        They gain a `value` that is 0 for no effect, its `strength` as a finding, and `significant`.
        """
        order = self._grid.merge(pd.Series(self.factors, name="factor"), how="cross")
        order = order.take(np.arange(len(order)).reshape(-1, len(self.factors)).T.ravel())
        values = self.centred(self.table).drop(columns=[*self.axes])
        table = order.merge(values, "left", ["factor", "region"])
        strength = table["value"].abs() if self.two_sided else table["value"]
        return table.assign(strength=strength, significant=table.get(self.p, 1.0) <= ALPHA)

    def centred(self, table: pd.DataFrame) -> pd.DataFrame:
        """Add `value`: the measure, less its chance level."""
        return table.assign(value=table[self.column] - table.get("chance", 0))

    def rows(self, factor: str) -> pd.DataFrame:
        """That factor's part of `shown`."""
        start = self.factors.index(factor) * len(self.regions)
        return self.shown.iloc[start : start + len(self.regions)]

    def highest(self, factor: str) -> str:
        """The region with the largest value, or the first if none has one."""
        return str(strongest(self.rows(factor))["region"])

    def place(self, name: str) -> str:
        """The place that a user means."""
        if name in self.places:
            return name
        alike = [place for place in self.places if parcel_key(place) == parcel_key(name)]
        if len(alike) != 1:
            raise InputError(f"There is no region '{name}'. Choose from {listed(self.places, 5)}.")
        return alike[0]

    def moment(self, time: float) -> float:
        """The result's time that is nearest to one within their span."""
        if not self.timed:
            raise InputError(f"The result has no times. Leave out {named('time')}.")
        times = np.array(self.axes[TIME])
        if not times[0] - 1e-9 <= time <= times[-1] + 1e-9:
            raise InputError(
                f"{named('time', time)} is outside the result. Give a time from {times[0]:g} to "
                f"{times[-1]:g}."
            )
        return float(times[np.abs(times - time).argmin()])


def strongest(rows: pd.DataFrame) -> "pd.Series[Any]":
    """The row of `shown` with the largest value, or the first if none has one."""
    return rows.iloc[int(rows["strength"].fillna(-np.inf).argmax())]
