"""The options that several analyses share."""

from dataclasses import dataclass
from numbers import Integral

from neuroabstract.core.catalogue import PRESETS
from neuroabstract.core.declared import Declared, option
from neuroabstract.core.errors import InputError, named, refusal
from neuroabstract.core.limits import MAX_PERMUTATIONS
from neuroabstract.core.options.inputs import EventOptions as EventOptions
from neuroabstract.core.options.inputs import PathLike as PathLike

NULLS = {
    "within": "a factor's levels within each context",
    "within-run": "a factor's levels separately within each run",
    "free": "all conditions",
    "whole-subject": "each subject's levels as a whole",
    "geometric": "the place of each condition's cloud of trials, with their total variance kept",
}
SHUFFLES = {"independent": "anew in each subject", "shared": "alike in all subjects"}
CORRECTIONS = {
    "step-down": "the standardised step-down maximum statistic (Westfall and Young 1993)",
    "max": "the maximum statistic (Westfall and Young 1993)",
    "ito2022": "the maximum statistic, with separate shuffles in each region as in Ito et al. 2022",
    "cluster": "the largest cluster mass (Bullmore et al. 1999) among neighbours, with clusters "
    "formed where {statistic} exceeded {cluster_threshold:g}",
    "tfce": "the largest threshold-free cluster enhancement of {statistic} (Smith and Nichols "
    "2009; E = 0.5, H = 2, steps of 0.1)",
}
OVER_NEIGHBOURS = ("cluster", "tfce")

TEST = "the test"
_CLUSTER_THRESHOLD = 2.3


@dataclass(frozen=True, eq=False, kw_only=True)
class SeedOption(Declared):
    """For whatever draws at random."""

    seed: int = option(0, "Fixes all that is drawn at random.", span=(0,))


@dataclass(frozen=True, eq=False, kw_only=True)
class CoresOption(Declared):
    """For whatever can use several cores."""

    n_jobs: int = option(
        -1, "The cores to use, or -1 for all. No result depends on it.", recorded=False
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.n_jobs, Integral) or self.n_jobs == 0:
            fix = "give a number of cores, or -1 for all of them"
            raise refusal("n_jobs", self.n_jobs, fix)


@dataclass(frozen=True, eq=False, kw_only=True)
class PresetOption(Declared):
    """For whatever a paper has made its own choices in."""

    preset: str | None = option(
        None, "The published choices, for the options that are not given.", choices=PRESETS
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class CorrectionOptions(SeedOption):
    """What every corrected test has."""

    permutations: int = option(
        1000,
        "The number of shuffles, or 0 for none. If fewer labellings exist, each is used once.",
        span=(0, MAX_PERMUTATIONS),
        section=TEST,
    )
    family: str = option(
        "regions",
        "What the error rate is controlled over.",
        choices=("regions", "regions-and-factors"),
        section=TEST,
    )
    fdr: bool = option(False, "Add p_fdr, and call regions significant by it.", section=TEST)
    correction: str = option(
        "step-down",
        "The step-down maximum, or cluster mass or TFCE over neighbours in space or time.",
        choices=("step-down", *OVER_NEIGHBOURS),
        section=TEST,
    )
    cluster_threshold: float = option(
        _CLUSTER_THRESHOLD,
        "For cluster mass: the z, or in a test over subjects the t, that joins a cluster.",
        span=(0,),
        section=TEST,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.correction != "cluster" and self.cluster_threshold != _CLUSTER_THRESHOLD:
            raise InputError(
                f"{named('cluster_threshold')} needs {named('correction', 'cluster')}."
            )

    @property
    def spans_targets(self) -> bool:
        """Whether one family holds all factors, or other targets."""
        return self.family != "regions"

    @property
    def clusters(self) -> bool:
        """Whether the correction pools neighbours."""
        return self.correction in OVER_NEIGHBOURS and self.permutations > 0
