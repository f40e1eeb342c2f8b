"""Six phenomena of semantic development, each as numbers with a criterion. See docs/gdln.md."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.spatial.distance import cdist, pdist

from neuroabstract.core.arrays import Bools, Floats, Ints
from neuroabstract.studies.semantics.models import Run, Training
from neuroabstract.studies.semantics.theory import Starts, Theory

Finding = tuple[str, float, str, bool]
"""A quantity, its value, its criterion, and whether it is met."""


@dataclass(frozen=True, eq=False)
class Phenomena:
    """Where a criterion needs a moment in learning, the closed form sets it for all networks."""

    training: Training
    theory: Theory
    starts: Starts

    def findings(self, run: Run) -> Iterator[tuple[str, str, float, str, bool]]:
        """Each quantity, after the name of its phenomenon."""
        phenomena = {
            "stage-like drops": self._drop,
            "progressive differentiation": self._order,
            "illusory correlations": self._illusion,
            "attribute weighting": self._weighting,
            "induction": self._induction,
            "reorganisation": self._reorganisation,
        }
        return ((name, *finding) for name, test in phenomena.items() for finding in test(run))

    def curves(self, run: Run) -> dict[str, Floats]:
        """What the criteria are read from, at each snapshot."""
        levels = {f"level {n}": curve for n, curve in enumerate(self._learned(run.outputs), 1)}
        task = self.training.task
        present = (task.owner[:, None] == task.context) & (task.targets != 0)
        return levels | {
            "illusion": self._illusory(run.outputs),
            "own context": np.abs(run.outputs[:, present]).mean(axis=1),
            "other contexts": np.abs(run.outputs[:, self._foreign]).max(axis=1),
            "spread": np.array([self._spread(hidden) for hidden in run.hidden]),
        }

    def induced(self, run: Run) -> Floats:
        """(taught context, context, item): a new output that is taught for the first item alone.

        It is the least-norm readout that gives 1 in the taught context and 0 in the others.
        """
        task, hidden = self.training.task, run.hidden[-1]
        readouts = np.linalg.pinv(hidden[:: len(task.items)])
        return (hidden @ readouts).T.reshape(task.n_contexts, task.n_contexts, -1)

    @cached_property
    def _levels(self) -> list[Floats]:
        """The common block in orthogonal parts, one per distinct singular value, strongest first.

        For the tree they are its mean, halves, pairs and leaves.
        """
        left, values, right = np.linalg.svd(self.training.task.common, full_matrices=False)
        rounded = (values / values[0]).round(6)
        groups = [rounded == value for value in np.unique(rounded[rounded > 0])[::-1]]
        return [left[:, group] * values[group] @ right[group] for group in groups]

    @cached_property
    def _foreign(self) -> Bools:
        task = self.training.task
        return (task.owner[:, None] >= 0) & (task.owner[:, None] != task.context)

    @cached_property
    def _moments(self) -> Ints:
        """The snapshots at which the second and the third level are half learned, or the last."""
        outputs = self.theory.outputs(self.training.time[self.training.snapshots], self.starts)
        reached = [*(self._learned(outputs) > 0.5)[1:3], [False], [False]]
        return np.array([np.argmax(r) if np.any(r) else len(outputs) - 1 for r in reached[:2]])

    def _common(self, outputs: Floats) -> Floats:
        """(n_snapshots, n_features, n_items), averaged over contexts."""
        task = self.training.task
        common = outputs[:, task.owner < 0]
        return common.reshape(*common.shape[:2], task.n_contexts, -1).mean(axis=2)

    def _learned(self, outputs: Floats) -> Floats:
        """(n_levels, n_snapshots): the share of each level that the outputs hold."""
        common = self._common(outputs)
        return np.array([(common * z).sum(axis=(1, 2)) / (z**2).sum() for z in self._levels])

    def _illusory(self, outputs: Floats) -> Floats:
        """The output for absent features that the first two levels most strongly suggest."""
        suggested = np.where(self.training.task.common == 0, sum(self._levels[:2]), 0)
        if suggested.max() < 1e-6:
            return np.full(len(outputs), np.nan)
        return self._common(outputs)[:, suggested > suggested.max() - 1e-6].mean(axis=1)

    def _spread(self, hidden: Floats) -> float:
        """How much the squared distances between items differ from context to context."""
        contexts = np.split(hidden, self.training.task.n_contexts)
        distances = np.array([pdist(items, "sqeuclidean") for items in contexts])
        return float(np.linalg.norm(distances - distances.mean(0)) / np.linalg.norm(distances))

    def _drop(self, run: Run) -> Iterator[Finding]:
        modes = self.theory.pathways[0]
        fallen = (run.loss[0] - run.loss) / (modes.strengths[0] ** 2 / 2 / modes.variances[0])
        early, late = (_first(fallen > share, np.arange(len(fallen))) for share in (0.1, 0.9))
        yield _below("first drop's length over its delay", (late - early) / early, 0.5)

    def _order(self, run: Run) -> Iterator[Finding]:
        steps = [_first(done, self.training.snapshots) for done in self._learned(run.outputs) > 0.5]
        for number, (before, step) in enumerate(pairwise([-1, *steps]), start=1):
            yield f"step of level {number}", step, "later than the level before", step > before

    def _illusion(self, run: Run) -> Iterator[Finding]:
        curve = self._illusory(run.outputs)
        yield _above("illusory output midway", curve[-(-self._moments.sum() // 2)], 0.3)
        yield _below("illusory output at the end", curve[-1], 0.05)

    def _weighting(self, run: Run) -> Iterator[Finding]:
        yield _below("final loss, percent of the initial", 100 * run.loss[-1] / run.loss[0], 0.5)
        largest = np.abs(run.outputs[-1][self._foreign]).max()
        yield _below("largest output of another context", largest, 0.1)

    def _induction(self, run: Run) -> Iterator[Finding]:
        """Each quantity is that of the worst context."""
        task, rows = self.training.task, []
        for context, response in enumerate(self.induced(run)):
            taught, others = response[context], np.delete(response, context, axis=0)
            targets = task.targets[:, task.context == context]
            with np.errstate(divide="ignore", invalid="ignore"):
                similarity = np.corrcoef(taught[1:], targets[:, 0] @ targets[:, 1:])[0, 1]
                leak = np.abs(others[:, 1:]).mean() / abs(taught[1:].mean())
                grading = others.std(1).mean() / taught.std()
            rows.append((taught[1:].mean(), similarity, leak, grading))
        (mean, similarity), (leak, grading) = np.min(rows, 0)[:2], np.max(rows, 0)[2:]
        yield _above("response of the other items", mean, 0.3)
        yield _above("its correlation with similarity", similarity, 0.6)
        yield _below("leak into other contexts", leak, 0.4)
        yield _below("grading in other contexts", grading, 0.5)

    def _reorganisation(self, run: Run) -> Iterator[Finding]:
        task, final = self.training.task, run.hidden[-1]
        early, late = self._spread(run.hidden[self._moments[0]]), self._spread(final)
        yield _above("final spread", late, 0.015)
        yield "early spread", early, "below a third of the final", early < late / 3
        centres = np.mean(np.split(final, task.n_contexts), axis=1)
        nearest = np.mean(cdist(final, centres).argmin(axis=1) == task.context)
        yield "share nearest their own context", nearest, "1", nearest == 1


def _first(reached: Bools, steps: Ints) -> float:
    return float(steps[reached.argmax()]) if reached.any() else np.nan


def _above(quantity: str, value: float, limit: float) -> Finding:
    return quantity, value, f"above {limit}", value > limit


def _below(quantity: str, value: float, limit: float) -> Finding:
    return quantity, value, f"below {limit}", value < limit
