"""The result of an analysis of regions."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from neuroabstract.api.measure import Wording
from neuroabstract.api.result import Result
from neuroabstract.core.errors import check_choice, counted, listed
from neuroabstract.core.regions import Footprint
from neuroabstract.inference.correction import ALPHA
from neuroabstract.io.hcp import on_fslr
from neuroabstract.io.maps import write_maps
from neuroabstract.io.record import image_metadata

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAPS = {
    "ps_cv": "Cross-validated parallelism score",
    "prevalence": "Lower bound on population prevalence",
    "p": "Uncorrected p",
    "p_fwe": "Family-wise p",
    "p_fdr": "FDR-adjusted p",
}
_WHOSE = {"subject": "in", "group-mean": "in the mean patterns of", "across-subjects": "across"}


class RegionResult(Result):
    """A `Result` whose `table` has a row per region and factor. Saving also writes brain maps."""

    def __init__(
        self, tables: dict[str, pd.DataFrame], record: dict[str, Any], footprint: Footprint | None
    ) -> None:
        super().__init__(tables, record)
        self._footprint, self._wording = footprint, Wording(**record["measure"])
        self._factors = list(self.table["factor"].unique())
        self._p = "p_fdr" if "p_fdr" in self.table else "p_fwe"

    @property
    def subjects(self) -> pd.DataFrame:
        """The values by subject, region and factor. Empty for a comparison of subjects."""
        return self.tables.get(f"{self._name}_subjects", pd.DataFrame())

    @property
    def pairs(self) -> pd.DataFrame:
        """PS by region, factor and pair of levels. Empty for other measures."""
        return self.tables.get(f"{self._name}_pairs", pd.DataFrame())

    def __repr__(self) -> str:
        regions = counted(len(self.table) // len(self._factors), "region")
        lines = [f"{self._title()}, {regions} ({self.record['region_set']['name']})"]
        lines.append(self.record["method"])
        width = max(map(len, self._factors))
        for factor, rows in self.table.groupby("factor", sort=False):
            lines.append(f"  {factor:<{width}}  {self._finding(str(factor), rows)}")
        lost = {
            noun: sum(entry.get(f"{noun}s", 0) for entry in self.record["left_out"])
            for noun in ("observation", "feature")
        }
        if parts := [counted(n, noun) for noun, n in lost.items() if n]:
            lines.append(f"Left out, summed over subjects: {listed(parts)}. The record says why.")
        return "\n".join(lines)

    def plot(self, factor: str | None = None) -> "Figure":
        """Draw one factor or all: on the cortex if the regions lie on it, and otherwise as bars."""
        from neuroabstract.viz.figure import Caption

        if factor is not None:
            check_choice("factor", factor, self._factors)
        factors = self._factors if factor is None else [factor]
        label = self._wording.label + " above chance" * ("chance" in self.table)
        threshold = f"{'FDR' if self._p == 'p_fdr' else 'family-wise'} p ≤ {ALPHA}"
        caption = Caption(self._title(), label, threshold)
        table = self._shown(self.table).assign(p=self.table[self._p])
        if self._footprint is not None and self._on_cortex():
            from neuroabstract.viz.cortex import plot_cortex

            return plot_cortex(table, self._footprint, factors, caption)
        from neuroabstract.viz.bars import plot_bars

        with_dots = len(self.subjects) and self.record["settings"]["level"] != "group-mean"
        return plot_bars(table, self._shown(self.subjects) if with_dots else None, factors, caption)

    def _save_pictures(self, folder: Path) -> None:
        for column, words in ({self._wording.column: self._wording.label} | _MAPS).items():
            if self._footprint and column in self.table and self.table[column].notna().any():
                values = self.table[column].to_numpy().reshape(-1, len(self._factors)).T
                meta = image_metadata(words, simulated=self.record["simulated"])
                stem = f"{self._name}_stat-{column.replace('_', '')}_statmap"
                write_maps(folder, stem, values, self._factors, self._footprint, meta)
        if not self._on_cortex():
            super()._save_pictures(folder)
            return
        for factor, name in _file_names(self._factors).items():
            self.plot(factor).savefig(folder / f"{self._name}_{name}.png")

    def _shown(self, table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(value=table[self._wording.column] - table.get("chance", 0))

    def _on_cortex(self) -> bool:
        footprint, scored = self._footprint, self.table[self._wording.column].notna().any()
        return bool(
            footprint and scored and on_fslr(footprint.brain) and len(footprint.regions) > 1
        )

    def _title(self) -> str:
        subjects = counted(len(self.record["subjects"]), "subject")
        title = f"{self._wording.title} {_WHOSE[self.record['settings']['level']]} {subjects}"
        return f"Simulated data. {title}" if self.record["simulated"] else title

    def _finding(self, factor: str, rows: pd.DataFrame) -> str:
        column = self._wording.column
        scored, test = rows.dropna(subset=column), self.record["tests"].get(factor)
        if scored.empty:
            return "no score"
        size = scored[column] if column in ("ps", "accuracy") else scored[column].abs()
        best, name = scored.loc[size.nlargest(3).index], "PS" if column == "ps" else column
        if len(rows) == 1:
            text = f"{name} {best[column].iloc[0]:.4f}" + _details(best.iloc[0], self._p)
        else:
            values = zip(best["region"], best[column], strict=True)
            text = f"largest {name} {listed(f'{region} {value:.3f}' for region, value in values)}"
            if scored[self._p].notna().any():
                text = (
                    f"{(scored[self._p] <= ALPHA).sum():,} of {len(scored):,} significant; {text}"
                )
        if test and test["exact"]:
            return f"{text} (all {test['shuffles'] + 1:,} labellings)"
        return f"{text} ({test['shuffles']:,} shuffles)" if test else text


def _details(row: "pd.Series[Any]", p: str) -> str:
    forms = {
        "chance": " (chance {chance:.3g})",
        "ps_cv": ", ps_cv {ps_cv:.3f} [{ps_cv_low:.3f}, {ps_cv_high:.3f}]",
        "prevalence": ", prevalence above {prevalence:.2f}",
        p: ", p = {p:.3g}",
    }
    values = row.to_dict() | {"p": row[p]}
    return "".join(form.format_map(values) for key, form in forms.items() if pd.notna(row.get(key)))


def _file_names(factors: list[str]) -> dict[str, str]:
    """A part of a file name for each factor, distinct even where letter case is ignored."""
    names = [re.sub(r"[^\w-]+", "_", factor)[:50] for factor in factors]
    if len({name.casefold() for name in names}) < len(names):
        names = [f"{number}_{name}" for number, name in enumerate(names, start=1)]
    return dict(zip(factors, names, strict=True))
