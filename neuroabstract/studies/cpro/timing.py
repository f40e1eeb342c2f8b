"""Event tables with the timing of the published experiment, and simulated responses."""

import numpy as np
import pandas as pd
from numpy.random import Generator

from neuroabstract.core.arrays import Ints
from neuroabstract.studies.cpro import task

N_RUNS = 8

# Lengths in frames (Ito et al. 2022; OpenNeuro ds003701).
_LEAD_IN, _ENCODING, _TRIAL, _GAP = 5, 5, 3, 2
_DELAYS = (2, 8)

_RT_MS = (1300, 2300)


def subject_events(rng: Generator, *, short: bool) -> list[pd.DataFrame]:
    """Draw a subject's eight runs. Each context comes once in runs 1–4 and once in runs 5–8.

    A miniblock is an instruction, a delay, three trials and rest, in 36 frames. A `short` one has
    one trial and less rest, in 20 frames.
    """
    order = np.concatenate([rng.permutation(len(task.CONTEXTS)) for _ in range(2)])
    n_trials, length = (1, 20) if short else (3, 36)
    runs = [_run(contexts, n_trials, length, rng) for contexts in np.split(order, N_RUNS)]
    practiced = np.column_stack([rng.permutation(each) for each in task.RULES.values()]).tolist()
    return [_answered(run, practiced, rng) for run in runs]


def _answered(run: pd.DataFrame, practiced: list[list[str]], rng: Generator) -> pd.DataFrame:
    """Add responses that are right as often as people's were, by overlap. Nothing is learned."""
    shared = pd.Series([task.overlap(row, practiced) for row in run[[*task.FACTORS]].to_numpy()])
    groups = shared.map({3: "practiced", 2: "overlap2", 1: "overlap1"})
    right = groups.map(task.PUBLISHED_ACCURACY) > 100 * rng.random(len(run))
    trial = run["task_event"] == "trial"
    return run.assign(
        task_novelty=shared.map({3: "Prac", 2: "Novel", 1: "Novel"}),
        performance=right.map({True: "Correct", False: "Wrong"}).where(trial),
        rt_in_ms=pd.Series(rng.integers(*_RT_MS, len(run))).where(trial),
    )


def _run(contexts: Ints, n_trials: int, length: int, rng: Generator) -> pd.DataFrame:
    rows: list[dict[str, object]] = [{"duration": _LEAD_IN, "task_event": "delay"}]
    for context in contexts.tolist():
        rules = dict(zip(task.FACTORS, task.CONTEXTS[context], strict=True))
        rules["task_id"] = str(context + 1)
        delay = int(rng.integers(*_DELAYS, endpoint=True))
        parts = [("encoding", _ENCODING), ("delay", delay)]
        parts += ([("trial", _TRIAL), ("ITI", _GAP)] * n_trials)[:5]  # None after a third trial.
        parts.append(("delay", length - sum(frames for _, frames in parts)))
        for kind, frames in parts:
            described = rules if kind in ("encoding", "trial") else {}
            rows.append({"duration": frames, "task_event": kind, **described})
    table = pd.DataFrame(rows)
    table.insert(0, "onset", (table["duration"].cumsum() - table["duration"]) * task.T_R)
    table["duration"] *= task.T_R
    return table
