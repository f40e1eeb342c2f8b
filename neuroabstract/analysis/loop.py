"""The one loop: score each subject in turn, while the nulls grow, and then test."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from pathlib import Path

import numpy as np
import pandas as pd

from neuroabstract.analysis import testing
from neuroabstract.analysis.checkpoint import Checkpoint
from neuroabstract.analysis.measure import Measure
from neuroabstract.analysis.options import Options
from neuroabstract.analysis.plan import Plan
from neuroabstract.analysis.sources import Source
from neuroabstract.core.arrays import Floats, Ints, mean_of_scores
from neuroabstract.core.limits import MAX_DETAILED_REGIONS
from neuroabstract.core.regions import Places
from neuroabstract.inference.engine import Scores
from neuroabstract.inference.null import Null
from neuroabstract.inference.second_level import SecondLevel
from neuroabstract.inference.shuffles import Shuffles


@dataclass(eq=False)
class Analysis:
    """The numbers of an analysis. A measure's `conclude` may add to the last five.

    Attributes
    ----------
    each
        The scores of every subject.
    tested
        The scores whose mean is tested: every subject's, or the one of the pooled subjects.
    histograms
        For each target that was shuffled, what gives the histograms of the `detailed` sites' nulls.
    test
        The (n_targets, n_sites) columns of the test. Empty for a measure that has none.
    tables, record, warnings, not_computed
        Further tables by the endings of their names, and what else the record should say.
    """

    measure: Measure
    options: Options
    source: Source
    plan: Plan
    places: Places
    each: list[Scores]
    tested: list[Scores]
    shuffles: Sequence[Shuffles]
    histograms: list[Callable[[], tuple[Floats, ...]]] = field(default_factory=list)
    test: dict[str, Floats] = field(default_factory=dict)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    record: dict[str, object] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    not_computed: list[dict[str, object]] = field(default_factory=list)

    @cached_property
    def values(self) -> Floats:
        """(n_targets, n_sites): the mean of the tested scores."""
        return mean_of_scores(np.array([scores.values for scores in self.tested]))

    @cached_property
    def detailed(self) -> Ints:
        """The sites that have figures of their own: all, or the highest of each target in turn."""
        size = np.abs(self.values) if self.measure.two_sided else self.values
        by_rank = np.argsort(-np.nan_to_num(size, nan=-np.inf), axis=1, kind="stable").T.ravel()
        return np.sort(pd.unique(by_rank)[:MAX_DETAILED_REGIONS])


def analyse(measure: Measure, source: Source, options: Options, folder: Path | None) -> Analysis:
    """Score and test every site and target. Only prevalence reads the subjects twice.

    With a folder, progress is saved there, and the work goes on from what it finds.
    """
    plan, n_subjects = measure.planned(source.sample, options), len(source.sample.subjects)
    shuffles = testing.shuffles(plan, options, n_subjects)
    shared = testing.shared_shuffles(plan, options, n_subjects) if measure.about_abstraction else []
    kept, minimum = Checkpoint(measure.name, source, options, folder), None

    def in_turn(nulls: testing.Nulls) -> Iterator[tuple[int | None, bool, Scores]]:
        if plan.group:
            plan.group.clear()
        for number, job in enumerate(plan.jobs(source)):
            if not number:  # So that a refusal comes before the work.
                testing.clustering(plan.places(source.places).sites, options)
            growing = nulls(job.n_sites) if job.tested else []
            yield job.subject, job.tested, kept.carry_out(job, growing)

    if options.test == "prevalence":
        minimum = np.fmin.reduce([scores.values for *_, scores in in_turn(lambda n_sites: [])])
    nulls, checks = testing.open_nulls(shuffles, minimum), testing.open_nulls(shared)
    found = list(in_turn(lambda n_sites: nulls(n_sites) + checks(n_sites)))
    tested = [scores for _, is_tested, scores in found if is_tested]
    each = [scores for subject, _, scores in found if subject is not None] or _apart(tested[0])
    places = plan.places(source.places)
    analysis = Analysis(measure, options, source, plan, places, each, tested, shuffles)
    n_sites = analysis.values.shape[1]
    rows = testing.permutation_test(nulls(n_sites), analysis.values, places.sites, options)
    beside = testing.shared_test(checks(n_sites), analysis.values)
    if minimum is None:
        analysis.histograms = [_histogram(null, analysis.detailed) for null in nulls(n_sites)]
    rows = [plan.qualify(columns, places) for columns in rows]
    if options.test == "random-effects":
        tests = testing.second_level(places.sites, options)
        rows = (plan.over_subjects or partial(_against_chance, measure))(tests, each)
    if measure.tests:
        untested = [{"p": row * np.nan, "p_fwe": row * np.nan} for row in analysis.values]
        analysis.test = testing.finished(rows or untested, options) | beside
    source.notice = lambda held: None
    measure.conclude(analysis)
    return analysis


def _against_chance(
    measure: Measure, tests: SecondLevel, each: list[Scores]
) -> list[dict[str, Floats]]:
    excess = np.array(
        [s.values - np.asarray(s.columns.get("chance", measure.chance)) for s in each]
    )
    return [tests.one_sample(x, two_sided=measure.two_sided) for x in excess.swapaxes(0, 1)]


def _apart(pooled: Scores) -> list[Scores]:
    """The scores of each subject, where they were classified together."""
    pairs = zip(pooled.details["accuracies"], pooled.details["chances"], strict=True)
    return [Scores(values, {"chance": chance}, pooled.details) for values, chance in pairs]


def _histogram(null: Null, sites: Ints) -> Callable[[], tuple[Floats, ...]]:
    """It waits until it is drawn, unless that would keep a large null."""
    make = cache(partial(null.histogram, sites))
    return make if null.in_memory and len(sites) == null.n_regions else partial(tuple, make())
