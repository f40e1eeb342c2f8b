"""From the tables of an analysis of regions to each kind of figure that `kinds` declares."""

from dataclasses import dataclass, replace
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from neuroabstract.core.axes import as_label
from neuroabstract.core.errors import InputError, check_choice, counted, joined, named
from neuroabstract.core.regions import TIME
from neuroabstract.results.intervals import with_interval, with_null
from neuroabstract.results.kinds import Kind, Tables
from neuroabstract.results.region_view import RegionView, strongest
from neuroabstract.viz.bars import plot_bars, plot_networks
from neuroabstract.viz.claims import (
    SHARES,
    plot_interval_courses,
    plot_intervals,
    plot_shape,
    plot_sides,
    plot_subjects,
)
from neuroabstract.viz.cortex import plot_cortex, plot_flat
from neuroabstract.viz.figure import Caption, heading, value_scale
from neuroabstract.viz.matrix import plot_cosines, plot_transfer
from neuroabstract.viz.pairs import plot_pairs
from neuroabstract.viz.region import plot_geometry, plot_null
from neuroabstract.viz.sheet import Maps, Painting
from neuroabstract.viz.time import leading_places, plot_courses, plot_regions_by_time


def draw(
    view: RegionView,
    tables: Tables,
    kind: Kind,
    factor: str | None,
    region: str | None,
    time: float | None,
) -> Figure:
    """Check what was chosen, and draw."""
    if factor is not None:
        check_choice("factor", factor, view.factors)
    for name, value, allowed in (("region", region, kind.of_region), ("time", time, kind.of_time)):
        if value is not None and not allowed:
            raise InputError(
                f"The figure '{kind.name}' shows all {name}s. Leave out {named(name)}."
            )
    rows = view.shown if factor is None else view.rows(factor)
    if region is not None:
        whole_name = rows["region"] == region
        rows = rows[whole_name if whole_name.any() else rows["place"] == view.place(region)]
    if time is not None:
        moment = view.moment(time)
        rows = rows[rows[TIME] == moment]
    if rows.empty:
        raise InputError(f"The region '{region}' names another time. Leave out {named('time')}.")
    figures = _Figures(
        view, tables, {str(f): of_factor for f, of_factor in rows.groupby("factor", sort=False)}
    )
    return getattr(figures, kind.name.replace("-", "_"))()


@dataclass(frozen=True, eq=False)
class _Figures:
    """A method for each kind. `rows` are those of `view.shown` that were chosen, by factor."""

    view: RegionView
    tables: Tables
    rows: dict[str, pd.DataFrame]

    def transfer(self) -> Figure:
        caption = replace(self._caption, label=self.view.record["measure"]["label"])
        return plot_transfer(self._matrices(self.view.column), caption)

    def transfer_cosine(self) -> Figure:
        tested = self.view.threshold and f"{self.view.column} at {self.view.threshold}"
        caption = replace(self._caption, label="Cosine", threshold=tested)
        return plot_transfer(self._matrices("cosine"), caption)

    def time(self) -> Figure:
        shown, places = self._courses()
        table, interval = with_interval(self.view, self.tables, shown)
        if not interval and "null" in self.tables and shown["place"].nunique() == 1:
            table = with_null(self.tables["null"], table)
        return plot_courses(table, places, len(self.view.places), self._caption, interval)

    def regions_by_time(self) -> Figure:
        return plot_regions_by_time(self.view.shown, list(self.rows), self._caption)

    def cortex(self) -> Figure:
        return plot_cortex(self._maps(), self.view.hemispheres, dense=self._footprint.dense)

    def flat(self) -> Figure:
        return plot_flat(self._maps(), self.view.hemispheres, dense=self._footprint.dense)

    def slices(self) -> Figure:
        from neuroabstract.viz.volume import plot_slices

        return plot_slices(self._maps(), self._footprint)

    def glass(self) -> Figure:
        from neuroabstract.viz.volume import plot_glass

        return plot_glass(self._maps(), self._footprint)

    def networks(self) -> Figure:
        table, names = self._moments()
        return plot_networks(table, self.view.networks, names, self._caption)

    def bars(self) -> Figure:
        table, names = self._moments()
        subjects = self._subjects(table, self.view.column)
        subjects = None if subjects is None else self.view.centred(subjects)
        if f"{self.view.column}_low" in table:
            table, _ = with_interval(self.view, self.tables, table)
        return plot_bars(table, subjects, names, self._caption)

    def ps_cv(self) -> Figure:
        if self._over_time:
            return plot_interval_courses(*self._courses(), len(self.view.places), self._caption)
        table, names = self._moments()
        return plot_intervals(table, self._subjects(table, "ps_cv"), names, self._caption)

    def shape(self) -> Figure:
        if self._over_time and len(self.view.places) == 1:
            table = pd.concat(self.rows.values())
            table = table.assign(place=table[TIME].map(as_label))
            return plot_shape(table, None, {f: f for f in self.rows}, self._caption, "time")
        table, names = self._moments()
        return plot_shape(table, self._subjects(table, "signal"), names, self._caption, "region")

    def subjects(self) -> Figure:
        view, chosen, found = self.view, self._chosen("subjects"), {}
        for factor, (words, rows) in self._details("subjects", chosen).items():
            of_factor = self.rows[factor]
            found[factor] = words, of_factor[of_factor["region"] == chosen[factor]].iloc[0], rows
        if view.sides:
            return plot_sides(found, view.title, view.sides, view.side_columns, view.p)
        settings, measured = view.record["settings"], view.record["compared"]["measure"]
        notes = [SHARES] if measured["column"] == "ps_cv" else []
        if settings.get("covariates"):
            notes.append(f"The test adjusts for {joined(settings['covariates'])}; the dots do not.")
        labels = str(settings.get("groups") or settings.get("score")), measured["label"]
        return plot_subjects(found, view.title, labels, (view.column, view.p), " ".join(notes))

    def pairs(self) -> Figure:
        pairs = self.tables["pairs"][self.tables["pairs"]["factor"].isin(self.rows)]
        regions = dict.fromkeys(self._chosen("pairs").values())
        pairs = pd.concat(pairs[pairs["region"] == region] for region in regions)
        if self.view.undivided:
            pairs = pairs.assign(region=pairs["region"].str.removeprefix("all").str.strip())
        return plot_pairs(pairs, self.view.title)

    def cosines(self) -> Figure:
        return plot_cosines(self._details("cosines", self._chosen("cosines")), self.view.title)

    def null(self) -> Figure:
        view, chosen = self.view, self._chosen("null")
        observed = view.table.assign(value=view.table[view.column], p=view.table[view.p])
        caption = Caption(view.title, view.record["measure"]["label"], view.threshold)
        return plot_null(self.tables["null"], observed, chosen, caption)

    def geometry(self, n_axes: int = 2) -> Figure:
        points, cells = self.tables["geometry"], self.tables["cells"]
        return plot_geometry(points, cells, self._chosen("geometry"), self.view.title, n_axes)

    def geometry_3d(self) -> Figure:
        return self.geometry(3)

    @property
    def _caption(self) -> Caption:
        return Caption(self.view.title, self.view.label, self.view.threshold, self.view.has_chance)

    @property
    def _footprint(self) -> Any:
        return self.view.footprint

    @property
    def _over_time(self) -> bool:
        return self.view.timed and any(rows[TIME].nunique() > 1 for rows in self.rows.values())

    def _courses(self) -> tuple[pd.DataFrame, dict[str, list[str]]]:
        """Each factor's leading places, after all rows of those."""
        places = {factor: leading_places(rows) for factor, rows in self.rows.items()}
        shown = self.view.shown
        return shown[shown["place"].isin({p for some in places.values() for p in some})], places

    def _moments(self) -> tuple[pd.DataFrame, dict[str, str]]:
        """Each factor's rows at its best time and pair of two contexts, and its name with those."""
        rows, names = dict(self.rows), {factor: factor for factor in self.rows}
        keys = list(self.view.axes)[1:]
        for factor, of_factor in self.rows.items() if keys else ():
            best = strongest(of_factor.query("train != test") if self.view.transfers else of_factor)
            rows[factor] = of_factor[(of_factor[keys] == best[keys]).all(axis=1)]
            names[factor] = f"{factor}{best['region'].removeprefix(best['place'])}".strip()
        return pd.concat(rows.values()), names

    def _maps(self) -> Maps:
        """On one scale for all times. Factors with no finding take the whole table's.

        On a scale of its own, their noise would look as vivid as another factor's effect.
        """
        (table, names), caption = self._moments(), self._caption
        paintings = [Painting.of(table[table["factor"] == f], names[f], caption) for f in names]
        drawn = self.view.shown[self.view.shown["factor"].isin(self.rows)]
        scale = value_scale(
            (drawn if drawn["significant"].any() else self.view.shown)["value"], caption
        )
        return Maps(caption.title, paintings, scale, caption.label, caption.threshold)

    def _matrices(self, column: str) -> dict[str, tuple[str, pd.DataFrame]]:
        """For each factor, the place and time whose cells are highest on average."""
        keys, found = [key for key in ("place", TIME) if key in self.view.axes], {}
        for factor, rows in self.rows.items():
            best = strongest(rows.groupby(keys, sort=False, as_index=False)[["strength"]].mean())
            cells = self.view.rows(factor)
            cells = cells[(cells[keys] == best[keys]).all(axis=1)]
            where = " at ".join(as_label(best[key]) for key in keys)
            chance = cells.get("chance", 0) if column == self.view.column else 0
            found[factor] = heading(factor, where), cells.assign(value=cells[column], chance=chance)
        return found

    def _subjects(self, rows: pd.DataFrame, column: str) -> pd.DataFrame | None:
        """Their rows at those times, where the values are made of theirs."""
        table = self.tables.get("subjects", pd.DataFrame())
        pooled = self.view.record["settings"]["level"] == "group-mean"
        if column not in table or (pooled and column == self.view.column):
            return None
        return table[table[TIME].isin(rows[TIME].unique())] if self.view.timed else table

    def _chosen(self, name: str) -> dict[str, str]:
        """Each factor's highest region of those that the table was kept for."""
        table, chosen = self.tables[name], {}
        for factor, rows in self.rows.items():
            is_for_factor = table["factor"].isin([factor, ""])
            kept = table.loc[is_for_factor, "region"].drop_duplicates()
            known = rows[rows["region"].isin(kept) | rows["value"].isna()]
            if known.empty:
                raise InputError(
                    f"The table '{name}' was not kept for {strongest(rows)['region']}. A large "
                    f"result has it only for its strongest {counted(len(kept), 'region')}. Choose "
                    f"one of those, or analyse this one alone."
                )
            chosen[factor] = str(strongest(known)["region"])
        return chosen

    def _details(self, name: str, chosen: dict[str, str]) -> dict[str, tuple[str, pd.DataFrame]]:
        """For each factor, a heading and its region's rows of a table."""
        table = self.tables[name]
        return {
            f: (heading(f, region), table[(table["factor"] == f) & (table["region"] == region)])
            for f, region in chosen.items()
        }
