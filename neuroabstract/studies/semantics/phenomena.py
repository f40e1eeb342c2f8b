"""Six phenomena of semantic development, each as numbers with a criterion. See docs/gdln.md."""

from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist, pdist

from neuroabstract.core.arrays import Bools, Floats, Ints
from neuroabstract.studies.semantics.models import Run, Training
from neuroabstract.studies.semantics.task import Task
from neuroabstract.studies.semantics.theory import Starts

Curves = dict[str, Floats]
Finding = tuple[str, float, str, bool]
"""A quantity, its value, its criterion, and whether it is met."""


def curves(task: Task, run: Run) -> Curves:
    """What the criteria are read from, at each snapshot.

    `illusion` is the output for absent features that the first two levels most strongly suggest.
    `spread` is how much the squared distances between items differ from context to context.
    """
    suggested = np.where(task.common == 0, sum(task.levels[:2]), 0)
    illusion = _common(task, run.outputs)[:, suggested > suggested.max() - 1e-6].mean(axis=1)
    own, spread = task.owner[:, None] == task.context, []
    for hidden in run.hidden:
        apart = np.array([pdist(h, "sqeuclidean") for h in np.split(hidden, task.n_contexts)])
        spread.append(np.linalg.norm(apart - apart.mean(0)) / np.linalg.norm(apart))
    return {f"level {n}": curve for n, curve in enumerate(_learned(task, run.outputs), 1)} | {
        "illusion": np.where(suggested.max() < 1e-6, np.nan, illusion),
        "own context": np.abs(run.outputs[:, own & (task.targets != 0)]).mean(axis=1),
        "other contexts": np.abs(run.outputs[:, ~own & (task.owner[:, None] >= 0)]).max(axis=1),
        "spread": np.array(spread),
    }


def findings(training: Training, starts: Starts, run: Run, curve: Curves) -> pd.DataFrame:
    """A row for each quantity. The closed form sets the moments of learning, for all networks."""
    task, steps, modes = training.task, training.snapshots, training.theory.pathways[0]
    # The snapshots at which the second and the third level are half learned, or else the last.
    expected = _learned(task, training.theory.outputs(training.time[steps], starts)) > 0.5
    reached = [*expected[1:3], [False], [False]][:2]
    second, third = (np.argmax(r) if np.any(r) else len(steps) - 1 for r in reached)

    fallen = (run.loss[0] - run.loss) / (modes.strengths[0] ** 2 / 2 / modes.variances[0])
    begun, over = (_first(fallen > share, np.arange(len(fallen))) for share in (0.1, 0.9))
    halfway = [_first(curve[name] > 0.5, steps) for name in curve if name.startswith("level")]
    early, late = curve["spread"][second], curve["spread"][-1]
    centres = np.mean(np.split(run.hidden[-1], task.n_contexts), axis=1)
    nearest = np.mean(cdist(run.hidden[-1], centres).argmin(axis=1) == task.context)
    found: dict[str, list[Finding]] = {
        "stage-like drops": [_below("first drop's length over its delay", over / begun - 1, 0.5)],
        "progressive differentiation": [
            (f"step of level {number}", step, "later than the level before", step > before)
            for number, (before, step) in enumerate(pairwise([-1, *halfway]), start=1)
        ],
        "illusory correlations": [
            _above("illusory output midway", curve["illusion"][(second + third + 1) // 2], 0.3),
            _below("illusory output at the end", curve["illusion"][-1], 0.05),
        ],
        "attribute weighting": [
            _below("final loss, percent of the initial", 100 * run.loss[-1] / run.loss[0], 0.5),
            _below("largest output of another context", curve["other contexts"][-1], 0.1),
        ],
        "induction": _induction(task, run),
        "reorganisation": [
            _above("final spread", late, 0.015),
            ("early spread", early, "below a third of the final", early < late / 3),
            ("share nearest their own context", nearest, "1", nearest == 1),
        ],
    }
    rows = [(name, *finding) for name in found for finding in found[name]]
    return pd.DataFrame(rows, columns=["phenomenon", "quantity", "value", "criterion", "passed"])


def induced(task: Task, run: Run) -> Floats:
    """(taught context, context, item): a new output that is taught for the first item alone.

    It is the least-norm readout that gives 1 in the taught context and 0 in the others.
    """
    readouts = np.linalg.pinv(run.hidden[-1, :: len(task.items)])
    return (run.hidden[-1] @ readouts).T.reshape(task.n_contexts, task.n_contexts, -1)


def _induction(task: Task, run: Run) -> list[Finding]:
    """Each quantity is that of the worst context."""
    rows = []
    for context, response in enumerate(induced(task, run)):
        taught, others = response[context], np.delete(response, context, axis=0)
        targets = task.targets[:, task.context == context]
        with np.errstate(divide="ignore", invalid="ignore"):
            similarity = np.corrcoef(taught[1:], targets[:, 0] @ targets[:, 1:])[0, 1]
            leak = np.abs(others[:, 1:]).mean() / abs(taught[1:].mean())
            rows.append((taught[1:].mean(), similarity, leak, others.std(1).mean() / taught.std()))
    means, similarities, leaks, gradings = np.transpose(rows)
    return [
        _above("response of the other items", means.min(), 0.3),
        _above("its correlation with similarity", similarities.min(), 0.6),
        _below("leak into other contexts", leaks.max(), 0.4),
        _below("grading in other contexts", gradings.max(), 0.5),
    ]


def _common(task: Task, outputs: Floats) -> Floats:
    """(n_snapshots, n_features, n_items), averaged over contexts."""
    return np.mean(np.split(outputs[:, task.owner < 0], task.n_contexts, axis=2), axis=0)


def _learned(task: Task, outputs: Floats) -> Floats:
    """(n_levels, n_snapshots): the share of each level that the outputs hold."""
    common = _common(task, outputs)
    return np.array([(common * z).sum(axis=(1, 2)) / (z**2).sum() for z in task.levels])


def _first(reached: Bools, steps: Ints) -> float:
    return float(steps[reached.argmax()]) if reached.any() else np.nan


def _above(quantity: str, value: float, limit: float) -> Finding:
    return quantity, value, f"above {limit}", value > limit


def _below(quantity: str, value: float, limit: float) -> Finding:
    return quantity, value, f"below {limit}", value < limit
