"""An analysis of regions as its summary, maps, figures and explorer see it."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from neuroabstract.core.axes import (
    FACTOR,
    REGION,
    SITE_KEYS,
    TEST,
    TIME,
    TRAIN,
    Axis,
    site_names,
    target_names,
)
from neuroabstract.core.claims import NEW
from neuroabstract.core.errors import counted
from neuroabstract.core.long_table import LongTable, Table, in_regions, whole
from neuroabstract.core.measure import Description, described
from neuroabstract.core.record import RegionRecord, simulated_prefix, unit_of
from neuroabstract.core.regions import Footprint
from neuroabstract.core.times import TimeUnit
from neuroabstract.inference.correction import ALPHA
from neuroabstract.regions.atlas import parcel_key
from neuroabstract.regions.builtin import builtin_atlas
from neuroabstract.regions.sensors import sensors_of
from neuroabstract.viz.places import Hemisphere, has_voxels, hemispheres

_TEST_COLUMNS = {
    "prevalence": "Lower bound on population prevalence",
    "p": "Uncorrected p",
    "p_fwe": "Family-wise p",
    "p_fdr": "FDR-adjusted p",
    "p_aligned_fwe": "Family-wise p of alignment",
    "p_aligned_fdr": "FDR-adjusted p of alignment",
}
WEAK, STRONG = 1, 2
"""The tiers of a finding. Only a code that is aligned, where others may be abstract, is weak."""

_MOST_SHOWN, _MOST_OTHERS = 8, 3
_WHOSE = {
    "subject": "in",
    "group-mean": "in the mean patterns of",
    "across-subjects": "across",
    "pseudo-population": "in a pseudo-population of",
}


class Kind(NamedTuple):
    """A figure. `plot_<name>` draws it from a `Selection`, and the help and the report list it.

    Attributes
    ----------
    module
        Where that function is. It is imported, with Matplotlib, only to draw.
    shows
        Its words in the help and the report.
    takes
        The axes on which a user may choose one position.
    saved, reported
        Whether `save` writes it even if it is not the main figure, and whether the report has it.
    """

    module: str
    shows: str
    takes: tuple[str, ...] = (TIME,)
    saved: bool = False
    reported: bool = True


_SITE = REGION, TIME

KINDS = {
    "dichotomies": Kind("dichotomies", "every split, over the band of the null", _SITE),
    "projections": Kind("projections", "the trials on each factor's axis", _SITE),
    "transfer": Kind("matrix", "training in one context and testing in another", _SITE),
    "transfer-cosine": Kind("matrix", "the cosines between those contexts", _SITE, saved=True),
    "topography": Kind("sensors", "a map of the sensors", saved=True),
    "time": Kind("time", "the course over time", (REGION,), saved=True),
    "regions-by-time": Kind("time", "each region at each time", (), saved=True),
    "cortex": Kind("cortex", "a map on the cortical surface", saved=True),
    "flat": Kind("cortex", "the flattened cortex", reported=False),
    "slices": Kind("volume", "cuts through the volume", saved=True),
    "glass": Kind("volume", "the volume seen through the brain", reported=False),
    "networks": Kind("regions", "parcels by network"),
    "bars": Kind("regions", "the best regions"),
    "subjects": Kind("site", "each subject in a contrast or a comparison", _SITE, saved=True),
    "pairs": Kind("matrix", "PS for each pair of levels", _SITE),
    "ps-cv": Kind("regions", "cross-validated PS with its interval"),
    "shape": Kind("regions", "cross-validated PS against signal"),
    "cosines": Kind("matrix", "the cosines between contexts", _SITE),
    "null": Kind("site", "the null beside what was observed", _SITE),
    "geometry": Kind("site", "the cells with their coding vectors", _SITE),
    "geometry-3d": Kind("site", "the cells in three dimensions", _SITE, reported=False),
}
"""By name. A result's main figure is the first that it has."""

IN_WORDS = "; ".join(f"{name}: {kind.shows}" for name, kind in KINDS.items())
"""Every kind with what it shows, for help."""


class View:
    """A result on the grid of its axes. Rows are found by their keys, since they may be sorted.

    Parameters
    ----------
    tables, details
        By the names of their files, the main one first, and what makes those that are rarely used.
    measure, categories
        For a result whose values are the numbers of these categories, and no measure's.

    Attributes
    ----------
    main
        The table with a row for each site and target.
    measure
        What was measured, or what the compared scores are of.
    axes
        The labels of `region`, in the footprint's order, and of any `train`, `test` and `time`.
    has_chance
        Whether some value means no effect.
    p, p_aligned, threshold
        The columns that significance is judged by, and the rule in words, which is empty if none.
    reaching
        The targets whose p speaks for new contexts.
    claims
        The word for each tier that there can be, the strong one first.
    across
        What a transfer crosses, or None.
    """

    def __init__(
        self,
        tables: Mapping[str, Table],
        record: RegionRecord,
        footprint: Footprint | None,
        details: Callable[[], dict[str, pd.DataFrame]],
        measure: Description | None = None,
        categories: Sequence[str] = (),
    ) -> None:
        self._tables, self._details = tables, details
        self._name, first = next(iter(tables.items()))
        self.main = whole(tables.get(f"{self._name}_summary", first))
        self.record, self.footprint, self.categories = record, footprint, categories
        self.measure = measure or described(record.get("compared", record)["measure"]["name"])
        self.column, self.label = record["measure"]["column"], record["measure"]["label"]
        self.short = (self.column == self.measure.column and self.measure.short) or self.column

        main, compared = self.main, "compared" in record
        self.two_sided = compared or self.measure.two_sided
        measured_chance = self.measure.chance is not None or "chance" in main
        self.has_chance = self.column != "f" if compared else measured_chance

        self.regions = list(footprint.regions.names if footprint else main[REGION].unique())
        self.axes: dict[str, list[Any]] = {REGION: self.regions}
        for key in filter(record["axes"]["family"][1:].__contains__, SITE_KEYS):
            labels = main[key].unique().tolist()
            self.axes[key] = sorted(labels) if main[key].dtype.kind in "if" else labels
        self.timed, self.transfers = TIME in self.axes, TRAIN in self.axes
        self.undivided = self.regions == ["all"]
        self._mapped = footprint if self.knows(self.column) and len(self.regions) > 1 else None

        self.p = "p_fdr" if "p_fdr" in main else "p_fwe"
        by_cluster = record["settings"].get("correction") == "cluster"
        kind = "FDR" if self.p == "p_fdr" else "cluster-level" if by_cluster else "family-wise"
        self.threshold = f"{kind} p ≤ {ALPHA}" if self.knows(self.p) else ""

        self.time = TimeUnit(record["axes"].get("time_unit", ""))
        self.across = record.get("compared", record)["settings"].get("across")
        self.about_abstraction = self.measure.about_abstraction and not compared
        self.p_aligned = self.p.replace("p_", "p_aligned_")
        new = main[main["scope"] == NEW] if "scope" in main and self.threshold else main[:0]
        self.reaching = set(target_names(new[record["axes"]["targets"]].drop_duplicates()))
        self.claims = {STRONG: "significant" if compared else self.measure.claim}
        if self.about_abstraction:
            self.claims = (
                {STRONG: "abstract", WEAK: "aligned"} if self.reaching else {STRONG: "aligned"}
            )

    def claims_of(self, target: str) -> dict[int, str]:
        """Those of `claims` that one target can have."""
        narrow = self.reaching and target not in self.reaching
        return {tier: word for tier, word in self.claims.items() if tier == WEAK or not narrow}

    @property
    def marks(self) -> dict[int, str]:
        """For a key: each tier, the strong one with its rule. Empty if nothing was tested."""
        strong = f"{self.claims[STRONG]} ({self.short}, {self.threshold})"
        weak = {WEAK: f"only {self.claims[WEAK]}"} if WEAK in self.claims else {}
        return {STRONG: strong} | weak if self.threshold else {}

    def count(self, target: str, rows: pd.DataFrame) -> str:
        """Of some of a target's rows: `3 of 32 regions abstract, 6 aligned`, or nothing."""
        claims, of = self.claims_of(target), f" of {counted(rows['value'].count(), 'region')}"
        each = (
            f"{(rows['tier'] >= tier).sum():,}{of * (tier == max(claims))} {word}"
            for tier, word in claims.items()
        )
        return ", ".join(each) if self.threshold else ""

    @property
    def meaning(self) -> str:
        """What the values and the claims mean."""
        words = [self.measure.meaning]
        if "compared" in self.record:
            words.append("Here each subject's value is related to a trait of theirs.")
        elif self.about_abstraction and self.threshold:
            words.append("A code is aligned if these contexts share a direction beyond noise.")
        if self.reaching:
            words.append("It is abstract if they share it more than arbitrary conditions would.")
        return " ".join(words)

    @property
    def slices(self) -> str:
        """What a transfer trains and tests on, in the plural."""
        if self.across in self.record["factors"]:
            return f"levels of {self.across}"
        return f"{self.time.noun if self.across == TIME else self.across}s"

    def site_names(self, table: pd.DataFrame) -> "pd.Series[str]":
        """Of a table's rows, with the unit of any time."""
        keys = (TIME, TRAIN, TEST) if self.across == TIME else (TIME,)
        return site_names(table, dict.fromkeys(keys, self.time.words))

    @property
    def title(self) -> str:
        """Such as `Parallelism in 24 subjects`."""
        if self.categories:
            return f"{simulated_prefix(self.record)}{self.measure.title}"
        subjects = counted(len(self.record["subjects"]), unit_of(self.record))
        whose = f"{_WHOSE[self.record['settings']['level']]} {subjects}"
        return f"{simulated_prefix(self.record)}{self.record['measure']['title']} {whose}"

    @cached_property
    def table(self) -> pd.DataFrame:
        """The main table target by target, each at every site of the grid, the last axis fastest.

        It gains the names `target` and `site`, the columns of `centred`, the value's `strength` as
        a finding, its `tier`, and whether it is `significant`, which is to have a tier above 0.
        """
        main = self.main.assign(target=target_names(self.main[self.record["axes"]["targets"]]))
        sites = reduce(Axis.__mul__, (Axis.of(key, labels) for key, labels in self.axes.items()))
        grid = (Axis(main[["target"]].drop_duplicates()) * sites).keys
        table = centred(grid.merge(main, "left"), self.column)
        tier: Any = STRONG * (table.get(self.p, 1.0) <= ALPHA)
        if self.reaching:
            is_strong = tier * table["target"].isin(self.reaching) > 0
            tier = np.where(is_strong, STRONG, WEAK * (table[self.p_aligned] <= ALPHA))
        return table.assign(
            site=np.resize(self.site_names(sites.keys).to_numpy(object), len(table)),
            strength=table["value"].abs() if self.two_sided else table["value"],
            tier=tier,
            significant=tier > 0,
        )

    @cached_property
    def targets(self) -> dict[str, pd.DataFrame]:
        """Each target's part of `table`, by its name."""
        return {str(name): rows for name, rows in self.table.groupby("target", sort=False)}

    @cached_property
    def shown(self) -> list[str]:
        """The targets to describe and draw unasked: of many, the factors and the best others."""
        best = self.table.groupby("target", sort=False)[["tier", "strength"]].max()
        best.insert(0, "named", best.index.isin(list(self.record["factors"])))
        if len(best) > _MOST_SHOWN:
            ranked = best.sort_values(["named", "tier", "strength"], ascending=False, kind="stable")
            best = ranked[: ranked["named"].sum() + _MOST_OTHERS]
        return [target for target in self.targets if target in best.index]

    @cached_property
    def tables(self) -> dict[str, Table]:
        """All of the result's, by the names of their files."""
        return {**self._tables, **self._details()}

    def part(self, ending: str) -> pd.DataFrame:
        """The table whose name ends so, such as `null`. It is empty if there is none."""
        return whole(self._part(ending))

    def has(self, ending: str, column: str | None = None) -> bool:
        """Whether there is such a table, with that column."""
        part = self._part(ending)
        is_filled = isinstance(part, LongTable) or not part.empty
        return is_filled and (column is None or column in part.columns)

    def _part(self, ending: str) -> Table:
        return self.tables.get(f"{self._name}_{ending}", pd.DataFrame())

    def beside(self, ending: str, rows: pd.DataFrame) -> pd.DataFrame:
        """What such a table has for one target's rows, indexed by the row that each belongs to."""
        part = in_regions(self._part(ending), list(rows[REGION].unique()))
        keys = [key for key in (*self.axes, *self.record["axes"]["targets"]) if key in part]
        at = pd.MultiIndex.from_frame(rows[keys]).get_indexer(pd.MultiIndex.from_frame(part[keys]))
        return part[at >= 0].set_index(rows.index[at[at >= 0]])

    def knows(self, column: str) -> bool:
        """Whether the main table has any value in that column."""
        return column in self.main and bool(self.main[column].notna().any())

    @cached_property
    def kinds(self) -> tuple[str, ...]:
        """The figures that follow from its axes, footprint, columns and tables."""
        of_factors, several = self.record["axes"]["targets"] == [FACTOR], len(self.regions) > 1
        compares = "compared" in self.record or "sides" in self.record
        has = {
            "dichotomies": self.has("bands"),
            "projections": self.has("summary"),
            "transfer": self.transfers,
            "transfer-cosine": self.transfers and self.knows("cosine"),
            "topography": self.sensors is not None and self.knows(self.column),
            "time": self.timed and not self.transfers,
            "regions-by-time": self.timed and not self.transfers and several,
            "cortex": bool(self.hemispheres),
            "flat": any(side.standard for side in self.hemispheres),
            "slices": self.in_volume,
            "glass": self.in_volume,
            "networks": len(self.networks) > 12 and not self.transfers,
            "bars": not self.transfers and (several or not self.timed),
            "subjects": compares and self.has("subjects"),
            "pairs": of_factors and self.has("pairs"),
            "ps-cv": self.knows("ps_cv"),
            "shape": self.knows("ps_cv") and self.knows("signal"),
            "cosines": of_factors and self.has("cosines"),
            "null": self.has("null"),
            "geometry": of_factors and self.has("geometry"),
            "geometry-3d": of_factors and self.has("geometry"),
        }
        return tuple(name for name in KINDS if has[name])

    @cached_property
    def columns(self) -> dict[str, str]:
        """The columns that are worth a map, with their names in words."""
        extras = {name: label for name, (label, _) in self.measure.extras.items()}
        tests = {k: x for k, x in _TEST_COLUMNS.items() if self.reaching or "aligned" not in k}
        words = {self.column: self.label} | extras | tests
        return {column: label for column, label in words.items() if self.knows(column)}

    @cached_property
    def interval(self) -> str:
        """What `with_interval` gives, in words. Empty if there is none."""
        if self.knows(f"{self.column}_low"):
            return "95% interval"
        averaged = self.record["settings"].get("level") == "subject" and self.record["subjects"][1:]
        known = averaged and self.has("subjects", self.column)
        return "95% interval of the mean over subjects" if known else ""

    def with_interval(self, rows: pd.DataFrame) -> pd.DataFrame:
        """One target's rows with `low` and `high`: their own, or the t interval over subjects."""
        if self.knows(f"{self.column}_low") or not self.interval:
            return rows
        values = centred(self.beside("subjects", rows), self.column)["value"].groupby(level=0)
        half = stdtrit(values.count() - 1, 0.975) * values.sem()
        return rows.assign(low=rows["value"] - half, high=rows["value"] + half)

    @cached_property
    def hemispheres(self) -> list[Hemisphere]:
        """The surfaces to draw the regions on. Empty if they lie on none that is known."""
        return hemispheres(self._mapped) if self._mapped else []

    @property
    def uses_hcp(self) -> bool:
        """Whether its pictures hold a mesh or labels of the Human Connectome Project."""
        on_mesh = any(side.standard for side in self.hemispheres)
        return on_mesh or bool(self.networks) or "HCP" in self.record["region_set"].get("terms", "")

    @cached_property
    def in_volume(self) -> bool:
        """Whether there are voxels to draw the regions in."""
        return bool(self._mapped and has_voxels(self._mapped))

    @cached_property
    def sensors(self) -> pd.DataFrame | None:
        """Where each region's sensor lies, after a searchlight over sensors."""
        return sensors_of(self.main, self.record["region_set"])

    @cached_property
    def networks(self) -> dict[str, str]:
        """Each region's network, if all of them are Glasser parcels."""
        atlas = builtin_atlas("cabnp")
        known = {parcel_key(name): atlas.names[code] for name, code in atlas.of_name.items()}
        if len(self.regions) > len(known) or set(map(parcel_key, self.regions)) - set(known):
            return {}
        return {region: known[parcel_key(region)] for region in self.regions}


def centred(table: pd.DataFrame, column: str) -> pd.DataFrame:
    """Add a column as `value` and any interval of it as `low` and `high`, all less any `chance`."""
    sources = {"value": column, "low": f"{column}_low", "high": f"{column}_high"}
    chance = table.get("chance", 0)
    return table.assign(**{k: table[c] - chance for k, c in sources.items() if c in table})
