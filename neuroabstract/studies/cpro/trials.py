"""The trials of a C-PRO study, read from its events and scored."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from neuroabstract.core.design import SUBJECT, in_natural_order
from neuroabstract.core.errors import InputError, counted, listed
from neuroabstract.core.progress import track
from neuroabstract.io import bids
from neuroabstract.io.tables import loose, numbers, read_table, require_columns
from neuroabstract.studies.cpro.task import CONTEXTS, FACTORS, RULES, TASK, answer, overlap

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

    Beside `subject` and the rules, the columns are `practiced`, `accuracy` (0 or 100), `rt` (ms;
    NaN if no key was pressed), `first` (in the context's first miniblock), `overlap` (the most
    rules shared with a practised context), and `misscored` (marked correct for a wrong key).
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
    rules, correct = rows[list(FACTORS)], rows["performance"] == "Correct"
    shown = rows[correct].reindex(columns=[*FACTORS, *_SHOWN]).dropna()
    wrong = [number for number, *trial in shown.itertuples() if _is_wrong(*trial)]
    miniblock = (rows["after_instruction"] | (rules != rules.shift()).any(axis=1)).cumsum()
    earliest = miniblock.groupby([rows[key] for key in (SUBJECT, *FACTORS)]).transform("min")
    contexts = pd.Series(rules.itertuples(index=False, name=None))
    practiced = rows["task_novelty"] == "Prac"
    known = contexts[practiced].groupby(rows[SUBJECT]).agg(set).to_dict()
    shared = list(map(overlap, contexts, (known.get(label, ()) for label in rows[SUBJECT])))
    trials = rows[[SUBJECT, *FACTORS, "rt"]].assign(practiced=practiced, accuracy=100.0 * correct)
    return trials.assign(
        first=miniblock == earliest, overlap=shared, misscored=rows.index.isin(wrong)
    )


def flaws(trials: pd.DataFrame) -> Iterator[str]:
    """Warnings of wrong marks and of missing trials."""
    if misscored := trials.loc[trials["misscored"], SUBJECT].tolist():
        yield (
            f"{counted(len(misscored), 'trial')} marked Correct had another key than the rules ask "
            f"for (subject {listed(dict.fromkeys(misscored), 3)}). The marks were used."
        )
    n_contexts = trials.drop_duplicates([SUBJECT, *FACTORS])[SUBJECT].value_counts(sort=False)
    n_trials = trials[SUBJECT].value_counts(sort=False)
    if (short := (n_contexts < len(CONTEXTS)) | (n_trials < n_trials.max())).any():
        yield (
            f"Subject {listed(short.index[short], 3)} lacks trials or contexts. If early runs are "
            "missing, later miniblocks are taken for first ones."
        )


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
