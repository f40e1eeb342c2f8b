"""Which regions are abstract, decodable only, or neither."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from neuroabstract.core.axes import FACTOR, REGION, TIME, target_names
from neuroabstract.core.declared import in_words
from neuroabstract.core.errors import InputError, joined, listed, named, warn
from neuroabstract.core.regions import Footprint
from neuroabstract.inference.correction import ALPHA
from neuroabstract.io.maps import write_maps
from neuroabstract.io.record import image_metadata, paths_among
from neuroabstract.regions.footprints import read_footprint, write_footprint
from neuroabstract.regions.sensors import sensors_of
from neuroabstract.results.region_result import RegionResult
from neuroabstract.results.result import Result, made_from
from neuroabstract.results.saved import saved_results
from neuroabstract.viz.places import has_voxels, hemispheres

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CODES = "abstract", "partly abstract", "decodable only", "neither"

_MEASURES = ("decode", "ps", "ccgp")


def codes(*results: Any) -> Result:
    """Sort regions by the kind of code that they hold for each factor.

    A region is `abstract` if it is significant in every measure of abstraction given, and
    `partly abstract` if in only one of two. Otherwise it is `decodable only` if decoding is
    significant, or else `neither`. Not being significant is no evidence that a code is absent.

    Parameters
    ----------
    results
        Of `decode`, and of `parallelism` or `ccgp` or both, or the folders they were saved to.

    Returns
    -------
    Result
        The rows of the results, each with its `code` and the corrected p of each measure. Its
        figures count the kinds, and show them on the brain or over time.

    Examples
    --------
    >>> trials = pd.DataFrame(np.ndindex(3, 2, 8), columns=["run", "a", "b"])
    >>> patterns = np.random.default_rng(0).normal(size=(6, 48, 20)) + trials[["a"]].to_numpy()
    >>> both = [f(patterns, trials, factors=["a", "b"]) for f in (na.parallelism, na.decode)]
    >>> na.codes(*both).table["code"].tolist()
    ['abstract', 'neither']
    """
    read = [result for given in results for result in saved_results(given, _MEASURES)]
    found = {result._name: result for result in read if isinstance(result, RegionResult)}
    if "decode" not in found or len(found) < max(2, len(read)):
        had = listed(result._name for result in read)
        raise InputError(f"Give one result of decode, and one of ps or ccgp or each. Found: {had}.")
    columns = {}
    for name, result in found.items():
        axes, p = result.record["axes"], result._view.p
        columns[f"{name}_{p}"] = result.table.set_index([*axes["family"], *axes["targets"]])[p]
        if result.table[p].isna().all():
            raise InputError(f"The result of {name} has no p-values. Run it with permutations.")
    if len({frozenset(column.index) for column in columns.values()}) > 1:
        raise InputError("The results differ in their regions or factors. Run them with the same.")
    table = pd.concat(columns, axis=1)
    significant = (table <= ALPHA).set_axis(list(found), axis=1)
    abstraction = significant.drop(columns="decode")
    kinds = [abstraction.all(axis=1), abstraction.any(axis=1), significant["decode"]]
    code = pd.Series(np.select(kinds, CODES[:-1], CODES[-1]), table.index)
    table.insert(0, "code", code.where(table.notna().all(axis=1)))
    first, *_ = found.values()
    if first._view.sensors is not None:
        table = table.join(first._view.sensors, on=REGION)
    record = {
        "simulated": any(result.record["simulated"] for result in read),
        "axes": first.record["axes"],
        "region_set": first.record["region_set"],
        "inputs": paths_among(*results),
        "made_from": made_from(*read),
        "settings": {"measures": list(found)},
        "warnings": (lines := _mismatches(found)),
    }
    warn(lines)
    return CodesResult({"codes": table.reset_index()}, record, first._view.footprint)


def _mismatches(results: Mapping[str, RegionResult]) -> list[str]:
    """Refuse results that ask different questions, and warn of those on different data."""
    records = [result.record for result in results.values()]
    levels = {name: result.record["settings"]["level"] for name, result in results.items()}
    if len({level == "subject" for level in levels.values()}) > 1:
        raise InputError(
            f"The results are of different levels ({listed(map(': '.join, levels.items()))}). A "
            "code in each subject need not be one that subjects share, so they cannot be "
            f"combined. Run all within subjects, or ps with {named('level', 'group-mean')}."
        )
    aspects = {
        "subjects": [sorted(record["subjects"]) for record in records],
        "region sets": [record["region_set"]["name"] for record in records],
        "selections": [in_words(record["settings"]["select"]) for record in records],
        "corrections": [record["settings"]["fdr"] for record in records],
    }
    differing = [name for name, (a, *rest) in aspects.items() if any(b != a for b in rest)]
    line = f"The results differ in their {joined(differing)}, which may decide a region's kind."
    return [line] if differing else []


class CodesResult(Result):
    """See `codes`."""

    def __init__(self, tables: dict[str, pd.DataFrame], record: Any, footprint: Footprint | None):
        super().__init__(tables, record)
        targets = record.get("axes", {"targets": [FACTOR]})["targets"]  # Older records have none.
        self._rows = self.table.assign(factor=target_names(self.table[targets]))
        self._footprint, counts = footprint, pd.crosstab(self._rows[FACTOR], self.table["code"])
        self._sensors = sensors_of(self.table, record.get("region_set", {}))
        kinds = [code for code in CODES if code in counts or code != "partly abstract"]
        self._counts = counts.reindex(self._rows[FACTOR].unique(), columns=kinds, fill_value=0)

    @classmethod
    def _from_saved(cls, tables: dict[str, pd.DataFrame], record: Any, folder: Path) -> Self:
        entry = record.get("region_set")
        return cls(tables, record, read_footprint(entry, folder) if entry else None)

    @cached_property
    def kinds(self) -> tuple[str, ...]:
        brain = self._footprint if self.table["region"].nunique() > 1 else None
        drawn = {"cortex": brain and hemispheres(brain), "slices": brain and has_voxels(brain)}
        drawn["topography"] = self._sensors is not None
        over_time = ["regions-by-time"] if TIME in self.table else []
        return "summary", *filter(drawn.get, drawn), *over_time

    def __repr__(self) -> str:
        lines = [self._title()]
        for factor, row in self._counts.iterrows():
            lines.append(f"  {factor}: " + ", ".join(f"{n} {code}" for code, n in row.items()))
        return "\n".join(lines)

    def _plot(self, kind: str) -> "Figure":
        from neuroabstract.viz.codes import (
            plot_code_heads,
            plot_code_map,
            plot_code_times,
            plot_counts,
        )

        if kind == "summary":
            counted = "Regions × times" if TIME in self.table else "Regions"
            return plot_counts(self._counts, self._title(), counted)
        if kind == "regions-by-time":
            return plot_code_times(self._rows, self._title())
        if self._sensors is not None:
            return plot_code_heads(self._rows, self._sensors, self._title())
        assert self._footprint is not None
        return plot_code_map(self._rows, self._footprint, self._title(), kind)

    def _save_pictures(self, folder: Path, record: dict[str, Any]) -> None:
        super()._save_pictures(folder, record)
        if footprint := self._footprint:
            numbers = {code: number for number, code in enumerate(CODES[::-1])}
            table = self._rows.assign(number=self.table["code"].map(numbers))
            maps = table.groupby([FACTOR, REGION])["number"].max().unstack()
            maps = maps.reindex(table[FACTOR].unique(), columns=[*footprint.regions.names])
            words = ", ".join(f"{number} {code}" for code, number in numbers.items())
            meta = image_metadata(words, simulated=record["simulated"])
            values, names = maps.to_numpy(float), maps.index.tolist()
            write_maps(folder / "codes_stat-code_statmap", values, names, footprint, meta)
            stem = folder / "codes_regions"
            record["region_set"] = write_footprint(footprint, record["region_set"], stem)

    def _methods(self) -> Iterator[str]:
        names = [name for name in self.record["settings"]["measures"] if name != "decode"]
        partly = ", partly abstract if in only one of them," if names[1:] else ""
        yield (
            f"A region was called abstract if it was significant in {joined(names)}{partly} and "
            "otherwise decodable only if decoding was significant."
        )

    def _title(self) -> str:
        return f"{self._prefix()}Regions by their kind of code"
