"""The parallelism score of every region and factor, with corrected p-values."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from neuroabstract.api import ps_remarks, ps_tables
from neuroabstract.api.ps_analysis import Settings, analyse
from neuroabstract.api.result import ParallelismResult
from neuroabstract.api.sample import Sample
from neuroabstract.api.subjects import as_subjects
from neuroabstract.core.errors import AnalysisWarning, check_choice
from neuroabstract.core.workers import check_n_jobs
from neuroabstract.io.files import PathLike
from neuroabstract.io.filters import as_filters, as_names
from neuroabstract.regions.atlas import MIN_COVERAGE
from neuroabstract.regions.choose import region_set


def parallelism(
    patterns: Any,
    conditions: Any = None,
    *,
    factors: Sequence[str] | None = None,
    regions: Any = None,
    select: Mapping[str, Any] | None = None,
    template: PathLike | None = None,
    level: str | None = None,
    null: str | None = None,
    shuffle: str = "independent",
    permutations: int = 1000,
    correction: str | None = None,
    family: str = "regions",
    preset: str | None = None,
    min_coverage: float = MIN_COVERAGE,
    seed: int = 0,
    n_jobs: int = -1,
) -> ParallelismResult:
    """Measure how parallel each factor's coding vectors are across the other factors' levels.

    For two levels of a factor, each combination of the other factors gives a coding vector: the
    difference of the two mean patterns. The parallelism score (PS) is the mean cosine between those
    vectors, averaged over pairs of levels (Bernardi et al. 2020; Ito et al. 2022).

    Parameters
    ----------
    patterns
        An (n_observations, n_features) array, DataFrame or tensor, or `Patterns`, or a list or
        dict of those, one per subject. Or paths: a `run_glm` folder, pattern files, or an
        activation table. Files are read one subject at a time.
    conditions
        A DataFrame, `Design` or table file with a row per observation, or a list of DataFrames. A
        `run` column marks independent repeats, and a `subject` column says whose each row is.
    factors
        At least two columns. Stores and a `Design` name their own.
    regions
        A label per feature, `Regions`, a built-in name (`glasser`, `cabnp`, `systems`, `all`) or a
        file. By default `glasser` for data on its mesh, and otherwise `all`.
    select
        Keep only the observations with these values, as in ``{"accuracy": [1]}``.
    template
        An image that says where the columns of `.npy` or GLMsingle files lie.
    level : {"subject", "group-mean"}
        Score each subject and average (the default), or score the subjects' average patterns.
    null : {"within", "within-run", "free"}
        Shuffle the levels inside each context (the default), inside each context and run, or
        shuffle all cells.
    shuffle : {"independent", "shared"}
        Whether subjects get shuffles of their own. A group mean has one for all.
    permutations
        The number of shuffles, or 0 for no test. If fewer labellings exist, each is used once.
    correction : {"step-down", "max", "ito2022"}
        The standardised step-down maximum (the default), the raw maximum, or the raw maximum with
        separate shuffles for each region.
    family : {"regions", "regions-and-factors"}
        What the error rate is controlled over. Factors are added by Bonferroni's rule.
    preset : {"ito2022"}
        The published `level`, `null` and `correction`, for those that are not given.
    min_coverage
        The share of a region's features that must be usable (finite, and not always zero) for it
        to have a score. It does not apply to `all`.
    seed
        Fixes the shuffles. The result does not depend on `n_jobs`.
    n_jobs
        The number of cores, or -1 for all.

    Raises
    ------
    InputError
        If the input cannot be analysed.
    """
    check_n_jobs(n_jobs)
    if preset is not None:
        check_choice("preset", preset, ["ito2022"])
    level = level or ("group-mean" if preset else "subject")
    null = null or ("free" if preset else "within")
    published = "ito2022" if null == "free" else "max"
    settings = Settings(
        level=level,
        null=null,
        shuffle="shared" if (level, shuffle) == ("group-mean", "independent") else shuffle,
        permutations=permutations,
        correction=correction or (published if preset else "step-down"),
        family=family,
        min_coverage=min_coverage,
        seed=seed,
    )
    names, filters = as_names(factors), as_filters(select)
    chosen = None if regions is None else region_set(regions)
    subjects = as_subjects(patterns, conditions, names, template)
    sample = Sample(subjects, names, filters, by_run=null == "within-run")
    analysis = analyse(sample, chosen, settings, n_jobs)

    assert sample.region_set is not None
    cautions = ps_remarks.cautions(analysis)
    record = {
        "simulated": sample.simulated,
        "inputs": list(dict.fromkeys(s.origin for s in sample.subjects if s.origin)),
        "subjects": [subject.name for subject in sample.subjects],
        "factors": dict(zip(sample.design.factors, map(list, sample.design.levels), strict=True)),
        "region_set": {"name": sample.region_set.name, **sample.region_set.about},
        "settings": asdict(settings) | {"preset": preset, "select": filters},
        "tests": ps_remarks.tests(analysis),
        "left_out": ps_remarks.left_out(analysis),
        "warnings": cautions,
    }
    for message in cautions:
        warnings.warn(message, AnalysisWarning, stacklevel=2)
    return ParallelismResult(
        ps_tables.main_table(analysis),
        ps_tables.subject_table(analysis),
        ps_tables.pair_table(analysis),
        record,
        sample.footprint,
    )
