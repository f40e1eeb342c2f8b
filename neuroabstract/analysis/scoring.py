"""What the loop needs of a measure that is bound to a sample."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from neuroabstract.analysis.clusters import second_level
from neuroabstract.analysis.measure import Measure
from neuroabstract.analysis.options import Options
from neuroabstract.analysis.sample import Sample
from neuroabstract.core.arrays import Bools, Floats, Ints, mean_of_scores
from neuroabstract.core.errors import InputError, check_choice, errors_in, listed, named
from neuroabstract.core.measure import NO_FACTOR
from neuroabstract.core.regions import Regions
from neuroabstract.geometry.features import Cleaning
from neuroabstract.geometry.parallelism import has_pair
from neuroabstract.inference.correction import ALPHA
from neuroabstract.inference.engine import Scorer, Scores
from neuroabstract.inference.shuffles import Shuffles
from neuroabstract.regions.joining import Joining

_CHECK_SHUFFLES = 199


class Scoring(ABC):
    """A measure, set up for one sample. The design is checked before any data is read."""

    shuffles_whole_cells = False
    """Whether the null `free` lets any unit trade places with any other."""

    undefined: Bools | bool = False
    """Which of the scored regions have no score by design."""

    def __init__(self, measure: Measure, sample: Sample, options: Options) -> None:
        self.measure, self.sample, self.options = measure, sample, options
        self.naming = measure.naming
        self.factors = sample.design.factors if measure.per_factor else (NO_FACTOR,)
        aligned = options.level != "subject"
        self.joining = Joining(options, aligned=aligned, subjects=sample.subjects)
        self.cleaning = Cleaning(options.remove_mean, options.normalize)
        check_choice("level", options.level, measure.levels)
        check_choice("correction", options.correction, measure.corrections)
        if options.test == "random-effects" and measure.chance is None:
            raise InputError(
                f"{measure.name} has no chance level for a t-test to compare it with. "
                f"Leave out {named('test')}."
            )
        across = options.level == "across-subjects"
        nulls = measure.nulls_across_subjects if across else measure.nulls
        self.null = options.null or next(iter(nulls), "sign flips" if measure.tests else "none")
        if nulls:
            check_choice("null", self.null, nulls)

    @abstractmethod
    def scorer(self, subject: int) -> Scorer:
        """What scores one subject alone."""

    def shuffled_keys(self, factor: int, null: str) -> list[Ints]:
        """If the measure has nulls: for each tested subject, the keys of what one moves."""
        raise NotImplementedError

    def pool(self, subject: int, data: Floats) -> None:
        """If it has levels above the subject's: take in one subject's observations."""
        raise NotImplementedError

    def pooled(self) -> tuple[Scorer, Floats]:
        """The scorer and the data of all that was pooled."""
        raise NotImplementedError

    def scored_regions(self, regions: Regions) -> Regions:
        """What gets a score, given a subject's regions."""
        return regions

    def observations(self, subject: int, data: Floats) -> Floats:
        """The rows that the scorers work on."""
        return data

    def take_in(self, subject: int, scores: Scores) -> None:
        """Take over those of a subject's details that are too large to keep for everyone.

        The pooled subjects come last, under the next number.
        """
        return

    def tables(self, regions: Regions, tested: Sequence[Scores]) -> dict[str, pd.DataFrame]:
        """Further tables, by the endings of their names."""
        return {}

    def figure_tables(self, regions: Regions) -> dict[str, pd.DataFrame]:
        """The same, for tables that are made only once a figure or a file needs them."""
        return {}

    def chance(self, each: Sequence[Scores]) -> Floats:
        """(n_subjects, n_factors, n_regions): the score that means no effect."""
        if isinstance(self.measure.chance, str):
            return np.concatenate([scores.details[self.measure.chance] for scores in each])
        return np.full((len(each), *each[0].values.shape), self.measure.chance, dtype=float)

    def columns(self, each: Sequence[Scores]) -> dict[str, Floats]:
        """Further (n_factors, n_regions) columns that describe these subjects together."""
        return {"chance": mean_of_scores(self.chance(each))} if self.measure.chance else {}

    def test(self, each: Sequence[Scores]) -> list[dict[str, Floats]]:
        """For each factor, the columns of the test over subjects."""
        excess = np.array([scores.values for scores in each]) - self.chance(each)
        tests = second_level(self.scored_regions(self.joining.regions), self.options)
        return [
            tests.one_sample(x, two_sided=self.measure.two_sided) for x in excess.swapaxes(0, 1)
        ]

    def could_be_shared(self, p_shared: Floats) -> Bools:
        """(n_factors, n_regions): where a conjunctive code that subjects share could score so."""
        return p_shared > ALPHA

    def qualified(self, columns: dict[str, Floats]) -> dict[str, Floats]:
        """One factor's columns of the permutation test, where a finding depends on others."""
        return columns

    def record_keys(self) -> dict[str, Any]:
        """What the record gains, once all is scored."""
        reason = f"the design has too few labellings for it to reach {ALPHA}"
        entries = [
            {"column": "p_shared", "factor": self.factors[shuffles.factor], "reason": reason}
            for shuffles in self.shared_shuffles
            if shuffles.smallest_p > ALPHA
        ]
        return {"not_computed": entries} if entries else {}

    def cautions_after(self, analysis: Any) -> list[str]:
        """Warnings that depend on the numbers of the finished `Analysis`."""
        return []

    def cautions(self) -> list[str]:
        """Warnings that are particular to the measure."""
        return []

    @cached_property
    def shuffles(self) -> list[Shuffles]:
        """For each factor, the shuffles of the test. Empty if it needs none."""
        options = self.options
        if options.test == "random-effects" or not options.permutations:
            return []
        return self._shuffles(self.null, options.shared, options.permutations)

    @cached_property
    def shared_shuffles(self) -> list[Shuffles]:
        """Shuffles that show whether a finding could be a geometry that the subjects share."""
        options = self.options
        if options.shared or len(self.sample.subjects) < 2 or not options.permutations:
            return []
        if not (self.measure.about_abstraction and self.measure.nulls) or self.null == "within-run":
            return []
        null = "within" if self.null == "whole-subject" else self.null
        return self._shuffles(null, True, min(_CHECK_SHUFFLES, options.permutations))

    def _shuffles(self, null: str, shared: bool, permutations: int) -> list[Shuffles]:
        return [
            Shuffles(
                self.shuffled_keys(f, null),
                f,
                null=null,
                shared=shared,
                permutations=permutations,
                seed=self.options.seed,
                free=null == "free" and self.shuffles_whole_cells,
                pooled=self.options.level == "across-subjects",
            )
            for f in range(len(self.factors))
        ]


def check_crossed(sample: Sample, measure: str) -> None:
    """Refuse a design in which no factor can be compared across contexts."""
    factors = sample.design.factors
    if len(factors) == 1:
        raise InputError(
            f"{measure} compares a factor across the levels of others, and only '{factors[0]}' is "
            "named. Give at least two factors."
        )
    if not any(has_pair(grid) for units in sample.units for grid in units.grids):
        with errors_in(sample.subjects[0].table_origin):
            raise InputError(
                f"The factors {listed(factors)} are not crossed: no two levels of one occur "
                "together with two combinations of the others. Choose factors that are."
            )
