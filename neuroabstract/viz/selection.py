"""What a user chose of a result, and which of its rows each target's panel then shows."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from neuroabstract.core.axes import REGION, TEST, TIME, TRAIN
from neuroabstract.core.errors import InputError, check_choice, counted, listed, named
from neuroabstract.regions.atlas import region_named
from neuroabstract.viz.figure import Panel, short
from neuroabstract.viz.view import STRONG, View, centred

BEST = 5
"""So many of the strongest regions are shown, whether or not they are significant."""


@dataclass(frozen=True, eq=False)
class Selection:
    """What each kind of figure is drawn from.

    Attributes
    ----------
    rows
        By target, the chosen rows of the view's table.
    column, label
        What their `value` is of.
    """

    view: View
    rows: dict[str, pd.DataFrame]
    column: str
    label: str

    @classmethod
    def of(cls, view: View, target: str | None, region: str | None, time: float | None) -> Self:
        """Check the choices. What is None is not narrowed."""
        if target is not None:
            check_choice("factor", target, view.targets)
        targets = {
            name: view.targets[name] for name in (view.shown if target is None else [target])
        }
        keys: dict[str, object] = {} if region is None else {REGION: _region(view, region)}
        keys |= {} if time is None else {TIME: _nearest(view, time)}
        rows = {name: _with(own, pd.Series(keys, dtype=object)) for name, own in targets.items()}
        label = f"{view.label} above chance" if "chance" in view.table else view.label
        return cls(view, rows, view.column, label)

    def showing(self, column: str, label: str) -> Self:
        """The same with the values of another column. The main one still ranks and marks them."""
        rows = {name: centred(own.assign(chance=0), column) for name, own in self.rows.items()}
        return replace(self, rows=rows, column=column, label=label)

    @property
    def over_time(self) -> bool:
        """Whether several times are left."""
        return self.view.timed and any(rows[TIME].nunique() > 1 for rows in self.rows.values())

    def subjects(self, rows: pd.DataFrame) -> pd.DataFrame | None:
        """Each subject's `value` in these rows, if there are several and it is made of theirs."""
        view = self.view
        pooled = view.record["settings"]["level"] == "group-mean" and self.column == view.column
        if pooled or not view.has("subjects", self.column) or len(view.record["subjects"]) < 2:
            return None
        return centred(view.beside("subjects", rows), self.column)

    def whole(self) -> Iterator[Panel]:
        """All of each target's rows."""
        return (Panel(short(target), rows) for target, rows in self.rows.items())

    def moments(self) -> Iterator[Panel]:
        """Each target's regions at its best time, and its best pair of two different contexts."""
        for target, rows in self.rows.items():
            best = strongest(rows[rows[TRAIN] != rows[TEST]] if self.view.transfers else rows)
            title = short(target) + best["site"].removeprefix(best[REGION])
            yield Panel(title.strip(), _with(rows, best[list(self.view.axes)[1:]]))

    def matrices(self) -> Iterator[Panel]:
        """Each target's train × test, in the region and at the time that are best on average."""
        keys = [key for key in (REGION, TIME) if key in self.view.axes]
        for target, rows in self.rows.items():
            means = rows.groupby(keys, sort=False, as_index=False)[["strength"]].mean()
            best = strongest(means.assign(site=self.view.site_names(means)))
            yield Panel(_heading(target, best["site"]), _with(rows, best[keys]))

    def sites(self, ending: str) -> Iterator[Panel]:
        """Each target's strongest site of those that a table was kept for, with its rows there.

        Their index is that of the site's row in the view's table.
        """
        for target, rows in self.rows.items():
            details = self.view.beside(ending, rows)
            known = rows[rows.index.isin(details.index) | rows["value"].isna()]
            whole = self.view.targets[target]
            if known.empty and (n_kept := self.view.beside(ending, whole).index.nunique()):
                raise InputError(
                    f"The table '{ending}' was not kept for {strongest(rows)['site']}. A "
                    f"large result has it only for its strongest {counted(n_kept, 'region')}. "
                    "Choose one of those, or analyse this one alone."
                )
            best = strongest(rows if known.empty else known)
            yield Panel(_heading(target, best["site"]), details[details.index == best.name])


def strongest(rows: pd.DataFrame) -> "pd.Series[Any]":
    """The row with the largest `strength`, or the first if none has any."""
    return rows.iloc[int(rows["strength"].fillna(-np.inf).argmax())]


def leading(rows: pd.DataFrame, n: int) -> pd.DataFrame:
    """So many rows, strongest first: the very best, then the significant, then the next best."""
    rows = rows.sort_values("strength", ascending=False, kind="stable")
    wanted = np.where(np.arange(len(rows)) < min(BEST, n // 2), STRONG, rows["tier"])
    return rows.iloc[np.sort(np.argsort(-wanted, kind="stable")[:n])]


def in_leading_regions(rows: pd.DataFrame, n: int) -> pd.DataFrame:
    """One target's rows in so many of its regions, which are judged by their best moments."""
    best = rows.groupby(REGION, sort=False)[["strength", "tier"]].max()
    return rows[rows[REGION].isin(leading(best, n).index)]


def _with(rows: pd.DataFrame, keys: "pd.Series[Any]") -> pd.DataFrame:
    """The rows that have these keys."""
    return rows[(rows[keys.index] == keys).all(axis=1)]


def _heading(target: str, site: str) -> str:
    """Of a panel that shows one site. The region of all features needs no name."""
    if target and re.match(r"all($| at | \()", site):
        return short(target, 26) + site.removeprefix("all")
    return " in ".join(short(name, 30) for name in (target, site) if name)


def _region(view: View, name: str) -> str:
    """The region that a user means."""
    if (region := region_named(name, view.regions)) is None:
        raise InputError(f"There is no region '{name}'. Choose from {listed(view.regions, 5)}.")
    return region


def _nearest(view: View, time: float) -> float:
    """The result's time that is nearest to one within their span."""
    if not view.timed:
        raise InputError(f"The result has no times. Leave out {named('time')}.")
    times = np.array(view.axes[TIME])
    if not times[0] - 1e-9 <= time <= times[-1] + 1e-9:
        span = f"from {times[0]:g} to {times[-1]:g}"
        raise InputError(f"{named('time', time)} is outside the result. Give a time {span}.")
    return float(times[np.abs(times - time).argmin()])
