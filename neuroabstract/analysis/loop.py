"""Feeding a sample to a measure and its test, one subject at a time."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from neuroabstract.analysis.checkpoint import Checkpoint
from neuroabstract.analysis.clusters import clustering
from neuroabstract.analysis.scoring import Scoring
from neuroabstract.core.arrays import Floats, Ints, mean_of_scores
from neuroabstract.core.errors import InputError, counted
from neuroabstract.core.limits import MAX_DETAILED_REGIONS, MAX_NULL_VALUES
from neuroabstract.core.options import CorrectionOptions
from neuroabstract.core.regions import Regions
from neuroabstract.core.workers import in_threads
from neuroabstract.inference.correction import ALPHA, false_discovery_rate
from neuroabstract.inference.engine import Scores
from neuroabstract.inference.null import MinimumNull, Null
from neuroabstract.inference.second_level import LEAST_SUBJECTS
from neuroabstract.inference.shuffles import Shuffles
from neuroabstract.io.files import check_space

Nulls: TypeAlias = Callable[[int], list[Null]]
"""Gives the nulls for a number of regions, which is known only once a subject has been read."""

_MANY_REGIONS = 2_000
"""With fewer, the correction takes less time than starting threads does."""


@dataclass(frozen=True, eq=False)
class Analysis:
    """The numbers of a finished analysis.

    Attributes
    ----------
    each
        The scores of every subject.
    tested
        The scores whose mean was tested: every subject's, or the one of the pooled subjects.
    values : (n_factors, n_regions)
    test
        The columns of the test, in that shape. Empty for a measure that has none.
    detailed
        The regions that have figures of their own: all, or of very many the strongest.
    histograms
        For each factor that was shuffled, what gives the histograms of those regions' nulls.
    """

    scoring: Scoring
    regions: Regions
    each: Sequence[Scores]
    tested: Sequence[Scores]
    values: Floats
    test: dict[str, Floats]
    detailed: Ints
    histograms: Sequence[Callable[[], tuple[Floats, Floats]]]


def analyse(scoring: Scoring, folder: Path | None = None) -> Analysis:
    """Score and test every region and factor. Only prevalence reads the subjects twice.

    With a folder, progress is saved there, and the work goes on from what it finds.
    """
    options, n_subjects = scoring.options, len(scoring.sample.subjects)
    if options.test != "permutation" and n_subjects < LEAST_SUBJECTS:
        raise InputError(
            f"A test over subjects needs at least {LEAST_SUBJECTS}, and the input has "
            f"{counted(n_subjects, 'subject')}."
        )
    minimum, in_turn = None, partial(scores_in_turn, scoring, kept=Checkpoint(scoring, folder))
    if options.test == "prevalence":
        minimum = np.fmin.reduce([s.values for s in in_turn(lambda _: [])])
    n_tested, shared = len(scoring.shuffles), scoring.shared_shuffles
    with open_nulls(scoring.shuffles, minimum) as nulls, open_nulls(shared) as shared_nulls:
        found = list(in_turn(lambda n: nulls(n) + shared_nulls(n)))
        regions = scoring.scored_regions(scoring.joining.regions)
        each, tested = _each_and_tested(scoring, found)
        values = mean_of_scores(np.array([scores.values for scores in tested]))
        correct = clustering(regions, options)

        def columns(null: Null) -> dict[str, Floats]:
            found = null.columns(values[null.factor], step_down=options.correction == "step-down")
            if null.shuffles in shared:
                return found
            if correct:
                found |= correct(*null.standardised(values[null.factor]))
            return scoring.qualified(found)

        n_jobs = options.n_jobs if correct or len(regions) > _MANY_REGIONS else 1
        rows = in_threads(columns, nulls(len(regions)) + shared_nulls(len(regions)), n_jobs)
        detailed = _strongest(scoring, values)
        histograms: list[Callable[[], Any]] = []
        for null in nulls(len(regions)) if minimum is None else ():
            histograms.append(cache(partial(null.histogram, detailed)))
            if not null.store.in_memory or len(detailed) < len(regions):
                # While its file is there, or to let it go. The others wait until they are drawn.
                histograms[-1] = partial(tuple, histograms[-1]())
    rows, shared_rows = rows[:n_tested], rows[n_tested:]
    if options.test == "random-effects":
        rows = scoring.test(each)
    untested = [{"p": row * np.nan, "p_fwe": row * np.nan} for row in values]
    test = finish_test(rows or untested, options) if scoring.measure.tests else {}
    if shared:
        can_reject = np.array([[shuffles.smallest_p <= ALPHA] for shuffles in shared])
        test["p_shared"] = np.where(can_reject, [row["p"] for row in shared_rows], np.nan)
    return Analysis(scoring, regions, each, tested, values, test, detailed, histograms)


def scores_in_turn(
    scoring: Scoring, nulls: Nulls, only: Ints | None = None, kept: Checkpoint | None = None
) -> Iterator[Scores]:
    """Score each subject who is scored alone, and then any pool. The nulls grow meanwhile."""
    options, sample, kept = scoring.options, scoring.sample, kept or Checkpoint(scoring)
    pooled, scored_regions = options.level != "subject", lru_cache(1)(scoring.scored_regions)
    for number, loaded in enumerate(sample.load(centre_runs=options.centre_runs)):
        data, regions = scoring.joining.join(*loaded)
        kept.notice(data, regions)
        regions = scored_regions(regions)
        if not number:
            clustering(regions, options)  # So that a refusal comes before the work.
        regions = regions if only is None else _some(regions, only)
        data, growing = scoring.observations(number, data), nulls(len(regions))
        if pooled:
            scoring.pool(number, data)
        if options.level != "across-subjects":
            scores = kept.score(scoring.scorer(number), data, regions, [] if pooled else growing)
            scoring.take_in(number, scores)
            yield scores
    if pooled:
        scores = kept.score(*scoring.pooled(), regions, growing)
        scoring.take_in(len(sample.subjects), scores)
        yield scores


@contextmanager
def open_nulls(shuffles: Sequence[Shuffles], minimum: Floats | None = None) -> Iterator[Nulls]:
    """A null for each factor: of the mean score or, given the observed one, of the lowest."""

    def nulls(n_regions: int) -> list[Null]:
        size = n_regions * sum(factor.n_shuffles for factor in shuffles)
        if size > MAX_NULL_VALUES:
            raise InputError(
                f"Shuffles × regions × factors is {size:,} and the limit is {MAX_NULL_VALUES:,}. "
                "Ask for fewer permutations."
            )
        fix = "Set TMPDIR to a larger disk, or ask for fewer permutations"
        check_space(Path(scratch), 8 * size, fix)
        return [
            Null(factor, n_regions, Path(scratch, str(f)))
            if minimum is None
            else MinimumNull(factor, minimum[f], Path(scratch, str(f)))
            for f, factor in enumerate(shuffles)
        ]

    with TemporaryDirectory(prefix="neuroabstract-") as scratch:
        yield cache(nulls)


def finish_test(rows: Sequence[dict[str, Floats]], options: CorrectionOptions) -> dict[str, Floats]:
    """Stack the factors' columns, extend the family over them if asked to, and add the FDR."""
    test = {key: np.array([row[key] for row in rows]) for key in rows[0]}
    families = test["p"]
    if options.family == "regions-and-factors":
        n_factors = (~np.isnan(families)).any(axis=1).sum()
        test["p_fwe"], families = np.minimum(test["p_fwe"] * n_factors, 1), families.reshape(1, -1)
    if options.fdr:
        test["p_fdr"] = np.reshape(list(map(false_discovery_rate, families)), test["p"].shape)
    return test


def _strongest(scoring: Scoring, values: Floats) -> Ints:
    """All regions if they are few enough, and otherwise the highest of each factor in turn."""
    size = np.nan_to_num(np.abs(values) if scoring.measure.two_sided else values, nan=-np.inf)
    by_rank = np.argsort(-size, axis=1, kind="stable").T.ravel()
    return np.sort(pd.unique(by_rank)[:MAX_DETAILED_REGIONS])


def _some(regions: Regions, chosen: Ints) -> Regions:
    sizes = None if regions.sizes is None else regions.sizes[chosen]
    return Regions(list(map(str, chosen)), [regions.members[r] for r in chosen], sizes=sizes)


def _each_and_tested(scoring: Scoring, found: list[Scores]) -> tuple[list[Scores], list[Scores]]:
    if scoring.options.level == "subject":
        return found, found
    *each, pooled = found
    if not each:
        parts = zip(pooled.details["subjects"], pooled.details["chance"], strict=True)
        counts = pooled.n_features, pooled.n_expected
        each = [Scores(values, *counts, {"chance": chance[None]}) for values, chance in parts]
    return each, [pooled]
