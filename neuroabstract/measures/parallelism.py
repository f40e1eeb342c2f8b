"""The parallelism score: plain, which is tested, and beside it the cross-validated one."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from neuroabstract.analysis import design_remarks
from neuroabstract.analysis.cells import CellScoring
from neuroabstract.analysis.measure import Measure
from neuroabstract.analysis.options import Options
from neuroabstract.analysis.run import run
from neuroabstract.analysis.sample import Sample
from neuroabstract.analysis.scoring import check_crossed
from neuroabstract.analysis.tables import crossed
from neuroabstract.core.arrays import Bools, Floats, Ints, mean_of_scores
from neuroabstract.core.errors import InputError
from neuroabstract.core.options import CORRECTIONS
from neuroabstract.core.regions import Regions
from neuroabstract.geometry.cells import Cells
from neuroabstract.geometry.crossvalidated import Repeats
from neuroabstract.geometry.embedding import MeanGeometry
from neuroabstract.inference.engine import Scores
from neuroabstract.inference.group_geometry import GroupGeometry
from neuroabstract.inference.ps_scorer import ParallelismScorer
from neuroabstract.inference.ratio import halves, ratio
from neuroabstract.inference.signal_scorer import signal_columns
from neuroabstract.measures.geometry_tables import geometry_tables, left_out
from neuroabstract.measures.strength import SHAPE, TOO_WEAK, WORDS, lacking
from neuroabstract.results.region_result import RegionResult


class _Parallelism(CellScoring):
    def __init__(self, measure: Measure, sample: Sample, options: Options) -> None:
        check_crossed(sample, "PS")
        super().__init__(measure, sample, options)
        self._scrambles = options.correction == "ito2022"
        if self._scrambles and self.null != "free":
            raise InputError("The correction ito2022 goes with the null `free`. Try `max` instead.")
        self._geometry = MeanGeometry([units.levels for units in sample.units])
        self._means = GroupGeometry([self.group.units] if self.group else sample.units)
        self._moments: list[Floats] = []

    def scorer(self, subject: int) -> ParallelismScorer:
        design = self.sample.designs[subject]
        scorer = self._scorer(self.units[subject], subject, self.noise_groups(subject))
        repeated = len(self.sample.units[subject]) < len(design)
        return replace(scorer, repeats=Repeats.from_design(design)) if repeated else scorer

    def _scorer(self, units: Cells, subject: int, noise_groups: Ints | None) -> ParallelismScorer:
        sampled = self.shuffles and not self.shuffles[0].exact
        seed = self.options.seed if self._scrambles and sampled else None
        return ParallelismScorer(units, subject, self.cleaning, None, noise_groups, seed)

    def take_in(self, subject: int, scores: Scores) -> None:
        distances = scores.details.pop("distances", None)
        is_tested = not self.group or subject == len(self.units)
        if distances is not None and is_tested:
            units = self.group.units if self.group else self.units[subject]
            self._geometry.add(units.levels, distances)
            self._means.add(units, distances / np.maximum(scores.n_features, 1))
        if "cv" in scores.details:
            self._moments.append(scores.details["cv"])

    def columns(self, each: Sequence[Scores]) -> dict[str, Floats]:
        if not (moments := [scores.details["cv"] for scores in each if "cv" in scores.details]):
            return {}
        names = "ps_cv", "ps_cv_low", "ps_cv_high"
        return dict(zip(names, ratio(np.array(moments)), strict=True)) | signal_columns(each)

    def tables(self, regions: Regions, tested: Sequence[Scores]) -> dict[str, pd.DataFrame]:
        design = self.sample.design
        used = list(map(set, self._means.units.levels.T.tolist()))
        pairs = pd.DataFrame(
            (design.factors[f], levels[a], levels[b], {a, b} <= used[f])
            for f, levels in enumerate(design.levels)
            for a, b in combinations(range(len(levels)), 2)
        ).set_axis(["factor", "level_a", "level_b", "used"], axis=1)
        kept = pairs.pop("used").to_numpy()
        ps = mean_of_scores(np.array([scores.details["pairs"] for scores in tested]))
        return {"pairs": crossed(regions, pairs[kept]).assign(ps=ps[kept].T.ravel())}

    def figure_tables(self, regions: Regions) -> dict[str, pd.DataFrame]:
        found = geometry_tables(self._means, self.sample.design, regions)
        if (points := self._geometry.points()) is None:
            return found
        design, cells = self.sample.design, self._geometry.cells
        levels = [
            (number, factor, design.levels[f][cell[f]])
            for number, cell in enumerate(cells.tolist(), start=1)
            for f, factor in enumerate(design.factors)
        ]
        geometry = crossed(regions, pd.DataFrame({"cell": range(1, len(cells) + 1)}))
        geometry[[*"xyz"]] = points.reshape(-1, 3).round(4)  # In the place of any in the brain.
        cell_levels = pd.DataFrame(levels, columns=["cell", "factor", "level"])
        return {"geometry": geometry, "cells": cell_levels} | found

    def could_be_shared(self, p_shared: Floats) -> Bools:
        return self._means.could_be_shared(p_shared)

    def record_keys(self) -> dict[str, Any]:
        regions, entries = self.joining.regions, super().record_keys().get("not_computed", [])
        entries += self._without_ps_cv(regions) + left_out(self._means, len(regions))
        return {"not_computed": entries}

    def _without_ps_cv(self, regions: Regions) -> list[dict[str, Any]]:
        if not self._moments:
            return [{"column": SHAPE, "reason": "no condition comes in two partitions of the data"}]
        moments = np.array(self._moments)
        absent, known = np.isnan(ratio(moments)[0]), ~np.isnan(halves(moments.swapaxes(0, 1))[0])
        entries = []
        for which, reason in (
            (absent & known.any(axis=0), TOO_WEAK),
            (~known.any(axis=0), "too few usable features, or too few contexts are repeated"),
        ):
            entries += lacking(SHAPE, which, regions.names, self.factors, reason)
        if len(self.sample.subjects) > 1:
            reason = "a subject's own is n/a where their signal is too weak or has no repeats"
            entries.append({"table": "ps_subjects", "column": SHAPE, "reason": reason})
        return entries

    def cautions(self) -> list[str]:
        return design_remarks.repeats_without_runs(self.sample)


PS = Measure(
    name="ps",
    column="ps",
    title="Parallelism",
    label="Parallelism score",
    short="PS",
    bind=_Parallelism,
    per_factor=True,
    chance=0,
    nulls=("within", "within-run", "free"),
    corrections=tuple(CORRECTIONS),
    about_abstraction=True,
    methods="The parallelism score (Bernardi et al. 2020) was the mean cosine between the coding "
    "vectors of two levels in different contexts, averaged over pairs of levels (Ito et al. 2022).",
    extras=WORDS,
    examples=("--region-set glasser", "activations.tsv --factors load,category --region-set cabnp"),
)


@PS.public(Options)
def parallelism(options: Options) -> RegionResult:
    """Measure how parallel each factor's coding vectors are across the other factors' levels.

    For two levels of a factor, each combination of the other factors gives a coding vector: the
    difference of the two mean patterns. The parallelism score (PS) is the mean cosine between those
    vectors, averaged over pairs of levels (Bernardi et al. 2020; Ito et al. 2022). Noise shrinks
    it. Where cells are repeated, `ps_cv` gives an estimate that noise does not bias, with a 95%
    interval, and `signal` the strength of the code.

    Examples
    --------
    >>> cells = {"colour": ["red", "red", "blue", "blue"], "shape": ["o", "x", "o", "x"]}
    >>> square = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    >>> na.parallelism(square, cells, factors=list(cells), permutations=0).table["ps"].tolist()
    [1.0, 1.0]
    """
    return run(PS, options)
