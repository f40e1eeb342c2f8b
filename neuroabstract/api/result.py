"""The result of a parallelism analysis."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from neuroabstract.core.errors import check_choice, counted, listed
from neuroabstract.core.regions import Footprint
from neuroabstract.inference.correction import ALPHA
from neuroabstract.io.files import PathLike
from neuroabstract.io.maps import write_maps
from neuroabstract.io.record import image_metadata, recorded
from neuroabstract.io.tables import write_table
from neuroabstract.regions.choose import on_fslr

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_STATISTICS = {"ps": "Parallelism score", "p": "Uncorrected p", "p_fwe": "Family-wise p"}


@dataclass(frozen=True, eq=False, repr=False)
class ParallelismResult:
    """What `parallelism` returns. A value that cannot be computed is NaN.

    Attributes
    ----------
    table
        A row per region and factor: `ps`, `p`, `p_fwe`, `n_features` and `n_subjects`.
    subjects
        `ps` and `n_features` by subject, region and factor.
    pairs
        `ps` by region, factor and pair of levels.
    record
        The settings, the warnings, and what was left out and why.
    """

    table: pd.DataFrame
    subjects: pd.DataFrame
    pairs: pd.DataFrame
    record: dict[str, Any]
    _footprint: Footprint | None = field(default=None)

    def __repr__(self) -> str:
        settings, n_regions = self.record["settings"], self.table["region"].nunique()
        lines = [
            f"{self._title()}, {counted(n_regions, 'region')} ({self.record['region_set']['name']})"
        ]
        if self.record["tests"]:
            lines.append(
                f"Null: {settings['null']}, {settings['shuffle']} shuffles, seed "
                f"{settings['seed']}. Correction: {settings['correction']}."
            )
        width = max(map(len, self.record["factors"]))
        for factor, rows in self.table.groupby("factor", sort=False):
            lines.append(f"  {factor:<{width}}  {self._finding(str(factor), rows)}")
        return "\n".join(lines)

    def plot(self, factor: str | None = None) -> "Figure":
        """Draw one factor or all: on the cortex if the regions lie on it, and otherwise as bars."""
        factors = list(self.record["factors"])
        if factor is not None:
            check_choice("factor", factor, factors)
            factors = [factor]
        if self._footprint is not None and self._on_cortex():
            from neuroabstract.viz.cortex import plot_cortex

            return plot_cortex(self.table, self._footprint, factors, self._title())
        from neuroabstract.viz.bars import plot_bars

        at_subject_level = self.record["settings"]["level"] == "subject"
        dots = self.subjects if at_subject_level else self.subjects[:0]
        return plot_bars(self.table, dots, factors, self._title())

    def save(self, out: PathLike) -> None:
        """Write the tables, maps, figures and record into a folder: all of them, or none."""
        factors = list(self.record["factors"])
        with recorded(Path(out), "ps", {"summary": str(self)} | self.record) as folder:
            write_table(self.table, folder / "ps.tsv")
            write_table(self.subjects, folder / "ps_subjects.tsv")
            write_table(self.pairs, folder / "ps_pairs.tsv")
            for column, words in _STATISTICS.items():
                if self._footprint is not None and self.table[column].notna().any():
                    values = self.table[column].to_numpy().reshape(-1, len(factors)).T
                    meta = image_metadata(words, simulated=self.record["simulated"])
                    statistic = column.replace("_", "")
                    write_maps(folder, statistic, values, factors, self._footprint, meta)
            if not self._on_cortex():
                self.plot().savefig(folder / "ps.png")
            for factor, name in _file_names(factors if self._on_cortex() else []).items():
                self.plot(factor).savefig(folder / f"ps_{name}.png")

    def _on_cortex(self) -> bool:
        footprint = self._footprint
        scored = self.table["ps"].notna().any()
        return bool(
            footprint and scored and on_fslr(footprint.brain) and len(footprint.regions) > 1
        )

    def _title(self) -> str:
        subjects = counted(len(self.record["subjects"]), "subject")
        whose = f"the mean patterns of {subjects}"
        title = (
            f"Parallelism in {whose if self.record['settings']['level'] != 'subject' else subjects}"
        )
        return f"Simulated data. {title}" if self.record["simulated"] else title

    def _finding(self, factor: str, rows: pd.DataFrame) -> str:
        scored, test = rows.dropna(subset="ps"), self.record["tests"].get(factor)
        if scored.empty:
            return "no score"
        best = scored.nlargest(3, "ps")
        if len(rows) == 1:
            text = f"PS {best['ps'].iloc[0]:.4f}"
            text += f", p = {best['p_fwe'].iloc[0]:.3g}" if test else ""
        else:
            text = "highest PS " + listed(f"{r.region} {r.ps:.3f}" for r in best.itertuples())
            if test:
                text = f"{(scored['p_fwe'] <= ALPHA).sum()} of {len(scored)} significant; {text}"
        if test and test["exact"]:
            return f"{text} (all {test['shuffles'] + 1:,} labellings)"
        return f"{text} ({test['shuffles']:,} shuffles)" if test else text


def _file_names(factors: list[str]) -> dict[str, str]:
    """A part of a file name for each factor, distinct even where letter case is ignored."""
    names = [re.sub(r"[^\w-]+", "_", factor)[:50] for factor in factors]
    if len({name.casefold() for name in names}) < len(names):
        names = [f"{number}_{name}" for number, name in enumerate(names, start=1)]
    return dict(zip(factors, names, strict=True))
