"""The options of every measure."""

from dataclasses import dataclass
from typing import ClassVar

from neuroabstract.core.declared import option, revised
from neuroabstract.core.errors import InputError, named
from neuroabstract.core.groups import GroupOptions
from neuroabstract.core.options import (
    CORRECTIONS,
    SHUFFLES,
    TEST,
    CoresOption,
    CorrectionOptions,
    PresetOption,
)
from neuroabstract.core.options.regions import RegionOptions
from neuroabstract.geometry.block import Cleaning
from neuroabstract.io.inputs import InputOptions


@dataclass(frozen=True, eq=False, kw_only=True)
class GeometryOptions(CoresOption, RegionOptions, GroupOptions, InputOptions):
    """Which patterns are read, in which regions, and what is done to them before any measure."""

    centre_runs: bool = option(
        False,
        "Subtract each run's mean pattern, even where that takes a factor's code with it.",
        methods="Each run's mean pattern was subtracted from its observations.",
    )
    remove_mean: bool = option(
        False,
        "Subtract each pattern's mean over the region, so that amplitude alone cannot score.",
        methods="Each pattern's mean over the region was removed.",
    )
    normalize: str | None = option(
        None,
        "Divide each feature by the SD of its noise, or also remove the noise's correlations.",
        choices=("feature", "shrinkage"),
        methods={
            "feature": "Each feature was divided by the SD of its noise.",
            "shrinkage": "Patterns were whitened by a shrunk estimate of the noise covariance "
            "(Chen et al. 2010).",
        },
    )

    @property
    def cleaning(self) -> Cleaning:
        """What is done in each region."""
        return Cleaning(self.remove_mean, self.normalize)


@dataclass(frozen=True, eq=False, kw_only=True)
class TestOptions(CoresOption, CorrectionOptions):
    """How a measure is tested. Which levels, nulls and corrections it has is for each to say."""

    level: str = option(
        "subject",
        "Score each subject and average, or score the subjects together. A pseudo-population "
        "sets the features of separately recorded sessions side by side.",
        choices=("subject", "across-subjects", "group-mean", "pseudo-population"),
        methods={"group-mean": "Patterns were averaged over subjects first."},
        section=TEST,
    )
    pseudo_trials: int | None = option(
        None,
        "For a pseudo-population: the trials of each cell that a classifier trains on. Sessions "
        "with fewer are left out. By default as many as the richest session has, up to 100.",
        span=(1,),
        section=TEST,
    )
    contexts: str = option(
        "sampled",
        "Whether the contexts stand for others, or are the only ones of interest. With fixed, p is "
        "p_aligned.",
        choices=("sampled", "fixed"),
        section=TEST,
    )
    null: str | None = option(
        None,
        "Where levels are shuffled: inside each context (within), inside each context and run, "
        "freely, or for a whole subject at once. Given, this replaces the default test by one that "
        "takes observations to be independent.",
        section=TEST,
    )
    shuffle: str | None = option(
        None,
        "Whether subjects get shuffles of their own. A group mean has one for all. Given, this too "
        "replaces the default test.",
        choices=SHUFFLES,
        section=TEST,
    )
    test: str = option(
        "permutation",
        "Whether these subjects' mean is above its null, whether the population's mean is above "
        "chance, or what share of the population has the effect.",
        choices=("permutation", "random-effects", "prevalence"),
        section=TEST,
    )
    correction: str = revised(
        CorrectionOptions,
        "correction",
        help="The standardised step-down maximum, the raw maximum (for ito2022, with separate "
        "shuffles in each region), or cluster mass or TFCE over neighbours in space or time.",
        choices=CORRECTIONS,
    )

    without_subjects: ClassVar[tuple[str, ...]] = "group-mean", "pseudo-population"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.test != "permutation" and self.level in self.without_subjects:
            raise InputError(f"The test {self.test} needs a score per subject. Use their level.")
        if self.pseudo_trials and self.level != "pseudo-population":
            level = named("level", "pseudo-population")
            raise InputError(f"{named('pseudo_trials')} needs {level}.")
        is_apart = self.level == "subject" and self.permutations and not self.shared
        if self.test == "prevalence" and (self.clusters or not is_apart):
            raise InputError(
                "Prevalence needs the subject level and independent shuffles. It bounds each "
                "region alone, so it has no cluster correction."
            )

    @property
    def shared(self) -> bool:
        """Whether one shuffle serves all subjects."""
        return self.shuffle == "shared" or self.level == "group-mean"


@dataclass(frozen=True, eq=False, kw_only=True)
class Options(PresetOption, TestOptions, GeometryOptions):
    """Those of every measure."""

    @property
    def is_strict(self) -> bool:
        """Whether the test is left to the design, and no other is asked for."""
        return not (self.null or self.shuffle or self.preset) and self.test == "permutation"

    @property
    def stacks_subjects(self) -> bool:
        """Whether the subjects are the levels of one more factor."""
        return False

    @property
    def metric(self) -> Cleaning:
        """How the default test sees the patterns."""
        return self.cleaning
