"""Event tables with the timing of the published experiment."""

import numpy as np
import pandas as pd

from neuroabstract.core.arrays import Ints
from neuroabstract.cpro.task import CONTEXTS, FACTORS, T_R

N_RUNS = 8

# Lengths in frames (Ito et al. 2022; OpenNeuro ds003701).
_LEAD_IN, _ENCODING, _TRIAL, _GAP = 5, 5, 3, 2
_DELAYS = (2, 8)


def subject_events(rng: np.random.Generator, *, short: bool) -> list[pd.DataFrame]:
    """Draw a subject's eight runs. Each context comes once in runs 1–4 and once in runs 5–8.

    A miniblock is an instruction, a delay, three trials and rest, in 36 frames. A `short` one has
    one trial and less rest, in 20 frames.
    """
    order = np.concatenate([rng.permutation(len(CONTEXTS)) for _ in range(2)])
    n_trials, length = (1, 20) if short else (3, 36)
    return [_run(contexts, n_trials, length, rng) for contexts in np.split(order, N_RUNS)]


def _run(contexts: Ints, n_trials: int, length: int, rng: np.random.Generator) -> pd.DataFrame:
    rows: list[dict[str, object]] = [{"duration": _LEAD_IN, "task_event": "delay"}]
    for context in contexts.tolist():
        rules = dict(zip(FACTORS, CONTEXTS[context], strict=True)) | {"task_id": str(context + 1)}
        delay = int(rng.integers(*_DELAYS, endpoint=True))
        parts = [("encoding", _ENCODING), ("delay", delay)]
        parts += ([("trial", _TRIAL), ("ITI", _GAP)] * n_trials)[:5]  # None after a third trial.
        parts.append(("delay", length - sum(frames for _, frames in parts)))
        for kind, frames in parts:
            described = rules if kind in ("encoding", "trial") else {}
            rows.append({"duration": frames, "task_event": kind, **described})
    table = pd.DataFrame(rows)
    table.insert(0, "onset", (table["duration"].cumsum() - table["duration"]) * T_R)
    table["duration"] *= T_R
    return table
