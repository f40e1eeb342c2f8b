"""The trials of a C-PRO study, read from its events and scored."""

from pathlib import Path

import numpy as np
import pandas as pd

from neuroabstract.core.design import SUBJECT, in_natural_order
from neuroabstract.core.errors import InputError, listed
from neuroabstract.core.progress import track
from neuroabstract.io import bids
from neuroabstract.io.tables import loose, numbers, read_table, require_columns
from neuroabstract.studies.cpro.task import FACTORS, RULES, TASK, answer, overlap

_SPELLINGS = {
    **RULES,
    "task_novelty": ("Prac", "Novel"),
    "performance": ("Correct", "Wrong", "Wrong Hand", "No Response"),
}
_REQUIRED = ["onset", "task_event", "rt_in_ms", *_SPELLINGS]
_KINDS = "color", "orientation", "pitch", "continuity"
_SHOWN = ["motor_response", *(f"stimulus{n}_{kind}" for n in (1, 2) for kind in _KINDS)]


def read_trials(root: Path) -> pd.DataFrame:
    """A row per trial, in order of time.

    Beside `subject` and the rules, the columns are `practiced`, `correct`, `rt` (ms; NaN if no key
    was pressed), `first` (in the context's first miniblock), `overlap` (the most rules shared with
    a practised context), and `misscored` (marked correct although the rules ask for another key).
    """
    tree, runs = bids.Tree(root), {}
    for label in track(tree.subjects(), len(tree.subjects()), "Subjects"):
        files = tree.functional(label, "*_events.tsv")
        for path in sorted(files, key=lambda path: in_natural_order(path.name)):
            if bids.entities(path).get("task", "").lower() == TASK and len(run := _read_run(path)):
                runs[label, str(path)] = run
    if not runs:
        raise InputError(
            f"{root.absolute()} has no trials of task {TASK}. Give the BIDS folder, which "
            "`neuroabstract fetch ds003701 DIR --events-only` downloads."
        )
    rows = pd.concat(runs, names=[SUBJECT, "path", "line"]).reset_index()
    rows = rows.assign(**{column: _spelled(rows, column) for column in _SPELLINGS})
    trials = rows[[SUBJECT, *FACTORS, "rt"]].assign(
        practiced=rows["task_novelty"] == "Prac", correct=rows["performance"] == "Correct"
    )
    shown = rows[trials["correct"]].reindex(columns=[*FACTORS, *_SHOWN]).dropna()
    wrong = [number for number, *trial in shown.itertuples() if _is_wrong(*trial)]
    trials["misscored"] = rows.index.isin(wrong)
    rules = trials[list(FACTORS)]
    miniblock = (rows["after_instruction"] | (rules != rules.shift()).any(axis=1)).cumsum()
    earliest = miniblock.groupby([trials[key] for key in (SUBJECT, *FACTORS)]).transform("min")
    contexts = pd.Series(rules.itertuples(index=False, name=None))
    practiced = contexts[trials["practiced"]].groupby(trials[SUBJECT]).agg(set).to_dict()
    shared = map(overlap, contexts, (practiced.get(label, ()) for label in trials[SUBJECT]))
    return trials.assign(first=miniblock == earliest, overlap=list(shared))


def _read_run(path: Path) -> pd.DataFrame:
    """Its trials as they are written, in order, with `rt` and `after_instruction`."""
    table = read_table(path, [*_REQUIRED, *_SHOWN])
    require_columns(table, _REQUIRED, path)
    table = table[table["task_event"].map(loose).isin(["encoding", "trial"])]
    onsets, times = numbers(table[["onset", "rt_in_ms"]], path).T
    if np.isnan(onsets).any():
        raise InputError(f"{path}, line {table.index[np.isnan(onsets)][0]}: no onset. Fill it in.")
    table = table.filter([*_REQUIRED, *_SHOWN]).assign(rt=np.where(times > 0, times, np.nan))
    table = table.iloc[np.argsort(onsets, kind="stable")]
    is_trial = table["task_event"].map(loose) == "trial"
    return table.assign(after_instruction=~is_trial.shift(fill_value=False))[is_trial]


def _spelled(rows: pd.DataFrame, column: str) -> "pd.Series[str]":
    values = rows[column].map(loose).map({loose(value): value for value in _SPELLINGS[column]})
    if values.isna().any():
        path, line, cell = rows.loc[values.isna(), ["path", "line", column]].fillna("n/a").iloc[0]
        raise InputError(
            f"{path}, line {line}: {column} is '{cell}'. Write one of {listed(_SPELLINGS[column])}."
        )
    return values


def _is_wrong(logic: str, sensory: str, motor: str, response: str, *features: str) -> bool:
    """Whether the rules ask for another key, given the four features of each stimulus."""
    stimuli = set(map(loose, features[:4])), set(map(loose, features[4:]))
    return not loose(response).startswith(answer((logic, sensory, motor), stimuli))
