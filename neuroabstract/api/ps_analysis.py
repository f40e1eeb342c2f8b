"""Feeding a sample to the permutation test, at the subject or the group-mean level."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from neuroabstract.api.sample import Sample
from neuroabstract.core.arrays import Floats
from neuroabstract.core.errors import InputError, check_choice, check_count, listed
from neuroabstract.core.limits import MAX_PERMUTATIONS
from neuroabstract.geometry.parallelism import has_pair
from neuroabstract.inference.engine import CORRECTIONS, ParallelismTest, Scores
from neuroabstract.inference.group_mean import GroupMean
from neuroabstract.inference.shuffles import NULLS, Shuffles
from neuroabstract.io.files import concerning
from neuroabstract.regions.atlas import RegionSet


@dataclass(frozen=True)
class Settings:
    """The choices that the numbers depend on. See `parallelism`."""

    level: str
    null: str
    shuffle: str
    permutations: int
    correction: str
    family: str
    min_coverage: float
    seed: int

    def __post_init__(self) -> None:
        check_choice("level", self.level, ("subject", "group-mean"))
        check_choice("null", self.null, NULLS)
        check_choice("shuffle", self.shuffle, ("independent", "shared"))
        check_choice("correction", self.correction, CORRECTIONS)
        check_choice("family", self.family, ("regions", "regions-and-factors"))
        check_count("permutations", self.permutations, 0, MAX_PERMUTATIONS)
        check_count("seed", self.seed, 0)
        if not 0 <= self.min_coverage <= 1:
            raise InputError(f"min_coverage is {self.min_coverage}; give a share from 0 to 1.")
        if self.correction == "ito2022" and self.null != "free":
            raise InputError("The correction ito2022 goes with the null `free`. Try `max` instead.")


@dataclass(frozen=True, eq=False)
class Analysis:
    """The numbers of a finished analysis.

    Attributes
    ----------
    each
        The scores of every subject.
    tested
        The scores whose mean was tested: every subject's, or the one of the group mean.
    ps, p, p_fwe : (n_factors, n_regions)
    """

    sample: Sample
    settings: Settings
    regions: Sequence[str]
    each: Sequence[Scores]
    tested: Sequence[Scores]
    shuffles: Sequence[Shuffles]
    ps: Floats
    p: Floats
    p_fwe: Floats


def analyse(
    sample: Sample, region_set: RegionSet | None, settings: Settings, n_jobs: int
) -> Analysis:
    """Read each subject once, and test every region and factor."""
    _check_contexts(sample)
    group = GroupMean(sample.units) if settings.level == "group-mean" else None
    with TemporaryDirectory(prefix="neuroabstract-") as scratch:
        test = ParallelismTest(
            [group.units] if group else sample.units,
            null=settings.null,
            shared=settings.shuffle == "shared",
            correction=settings.correction,
            permutations=settings.permutations,
            seed=settings.seed,
            min_coverage=settings.min_coverage,
            n_jobs=n_jobs,
            scratch=Path(scratch),
        )
        each = []
        for number, loaded in enumerate(sample.load(region_set, aligned=group is not None)):
            if group:
                group.add(number, loaded.data)
                each.append(test.observe(loaded.data, sample.units[number], loaded.regions))
            else:
                each.append(test.add(loaded.data, loaded.regions))
        if group:
            test.add(group.data, loaded.regions)
        ps, p, p_fwe = test.result()
    if settings.family == "regions-and-factors":
        p_fwe = np.minimum(p_fwe * (~np.isnan(ps)).any(axis=1).sum(), 1)
    names = loaded.regions.names
    return Analysis(sample, settings, names, each, test.scores, test.shuffles, ps, p, p_fwe)


def _check_contexts(sample: Sample) -> None:
    factors = sample.design.factors
    if len(factors) == 1:
        raise InputError(
            f"PS compares a factor across the levels of others, and only '{factors[0]}' is named. "
            "Give at least two factors."
        )
    if not any(has_pair(grid) for units in sample.units for grid in units.grids):
        with concerning(sample.subjects[0].table_origin):
            raise InputError(
                f"The factors {listed(factors)} are not crossed: no two levels of one occur "
                "together with two combinations of the others. Choose factors that are."
            )
