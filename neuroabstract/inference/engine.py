"""Scoring sites, as observed and as shuffled, for any measure.

Blocks of sites depend only on the design, each writes to its own columns, and subjects are added
in order. So a seed gives the same bits for any number of workers.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from joblib import effective_n_jobs

from neuroabstract.core.arrays import Bools, Floats, Ints
from neuroabstract.core.progress import report
from neuroabstract.core.workers import in_threads
from neuroabstract.inference.null import Null
from neuroabstract.inference.shuffles import Draw

_STEP_SECONDS, _STEP_SITES = 3.0, 4096


@dataclass(frozen=True, eq=False)
class Scores:
    """What a measure gives for one subject, or for pooled subjects.

    Attributes
    ----------
    values : (n_targets, n_sites)
    columns
        Further columns of the tables, in that shape. A group gets their means.
    details
        Whatever else is needed later, each with the sites on its last axis.
    shuffled
        From a draw, and which sites have a score, to the (n_shuffles, n_sites) scores under it.
    """

    values: Floats
    columns: dict[str, Floats] = field(default_factory=dict)
    details: dict[str, Floats] = field(default_factory=dict)
    shuffled: Callable[[Draw, Bools], Floats] | None = None


@dataclass(frozen=True, eq=False)
class Job:
    """All the sites of one subject, or of pooled subjects, to be scored `width` at a time.

    Attributes
    ----------
    score
        From the numbers of some sites to their scores.
    subject
        The subject's number, or None for a pool.
    """

    score: Callable[[Ints], Scores]
    n_sites: int
    width: int
    subject: int | None


@dataclass(eq=False)
class Headway:
    """How far one call of `carry_out` has come. Given to another call, it goes on from there.

    Attributes
    ----------
    n_done
        The sites that are done, counted once in each round of shuffles.
    parts
        The observed scores of the first sites.
    after_step
        Called whenever these and the nulls agree, and so can be saved.
    """

    n_done: int = 0
    parts: list[Scores] = field(default_factory=list)
    after_step: Callable[[], None] = lambda: None


def carry_out(
    job: Job, nulls: Sequence[Null], n_jobs: int, headway: Headway | None = None
) -> Scores:
    """Score every site of a job, add its shuffled scores to the nulls, and return the observed."""
    headway, n, n_jobs = headway or Headway(), job.n_sites, effective_n_jobs(n_jobs)
    n_rounds = max([1, *(len(null.shuffles.rounds) for null in nulls)])

    def work(rounds: Sequence[tuple[Null, Floats, Draw]], first: int) -> Scores:
        span = slice(first, min(n, first + job.width))
        scores = job.score(np.arange(span.start, span.stop))
        for null, rows, draw in rounds:
            if scores.shuffled and (scored := ~np.isnan(scores.values[draw.target])).any():
                null.add(rows, span, scores.shuffled(draw, scored), scored)
        return replace(scores, shuffled=None)

    if headway.n_done < n * n_rounds:
        report("Regions", 0, n * n_rounds)
    for number in range(headway.n_done // n, n_rounds):
        growing = (null for null in nulls if number < len(null.shuffles.rounds))
        draws = {null: Draw(null.shuffles, number, job.subject or 0) for null in growing}
        for step in _steps(range(headway.n_done % n, n, job.width), n_jobs):
            # A null on disk is mapped anew for each step, so that what is done leaves memory.
            rounds = [(null, null.rows(draw.numbers), draw) for null, draw in draws.items()]
            parts = in_threads(partial(work, rounds), step, n_jobs)
            headway.parts += [] if number else parts
            headway.n_done = number * n + min(n, step[-1] + job.width)
            headway.after_step()
            report("Regions", headway.n_done, n * n_rounds)
    scores = side_by_side(headway.parts)
    for null in nulls:
        null.close_subject(~np.isnan(scores.values[null.shuffles.target]))
    return scores


def side_by_side(parts: Sequence[Scores]) -> Scores:
    """Join the scores of consecutive sites."""
    return Scores(
        np.hstack([part.values for part in parts]),
        {key: np.hstack([part.columns[key] for part in parts]) for key in parts[0].columns},
        {key: np.concatenate([p.details[key] for p in parts], -1) for key in parts[0].details},
    )


def _steps(blocks: range, n_jobs: int) -> Iterator[range]:
    """Deal out the blocks: first one for each worker, and then a few seconds' worth at a time.

    Workers wait for each other at the end of a step, so steps should not be short.
    """
    each, most = 1, max(1, _STEP_SITES // (blocks.step * n_jobs))
    while blocks:
        start = time.monotonic()
        yield blocks[: each * n_jobs]
        blocks, seconds = blocks[each * n_jobs :], max(1e-6, time.monotonic() - start)
        each = min(most, max(1, int(each * _STEP_SECONDS / seconds)))
