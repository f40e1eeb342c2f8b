"""The closed form of learning under the default gating.

Each mode of each pathway grows as in a deep linear network (Saxe et al. 2014):

    z(t) = (s / d) / (1 + (s / (d z0) - 1) exp(-2 s t)),    t = rate × step,

with s the mode's input-output correlation and d its input variance. The common pathway learns what
a linear map can. The one that is off in context k learns minus what that leaves in context k.
"""

from collections.abc import Sequence
from itertools import combinations, product

import numpy as np
from scipy.optimize import minimize

from neuroabstract.core.arrays import Floats, mean_of_scores
from neuroabstract.studies.semantics.task import Task

Gates = Sequence[str]
Starts = tuple[float, float]
"""z0 of the common modes and of the gated ones. They are fitted, not derived."""

_FIT_POINTS = 400


def default_gates(n_contexts: int) -> list[str]:
    """A common gate that is always on, and one that is off in each context."""
    return ["1" * n_contexts, *(f"{'1' * k}0".ljust(n_contexts, "1") for k in range(n_contexts))]


def is_default(gates: Gates) -> bool:
    """Whether these are the default gates, in any order."""
    return set(gates) == set(default_gates(len(gates[0])))


class Modes:
    """The singular value decomposition of one pathway's input-output correlation."""

    def __init__(self, gate: str, correlation: Floats, inputs: Floats) -> None:
        left, strengths, right = np.linalg.svd(correlation, full_matrices=False)
        self.gate, kept = gate, strengths > 1e-8 * strengths[0]
        self.left, self.strengths, self.right = left[:, kept], strengths[kept], right[kept]
        self.variances = ((self.right @ inputs) ** 2).sum(axis=1)

    def values(self, time: Floats, starts: Starts) -> Floats:
        """(n_times, n_modes)."""
        final, start = self.strengths / self.variances, starts["0" in self.gate]
        return final / (1 + (final / start - 1) * np.exp(-2 * np.outer(time, self.strengths)))


class Theory:
    """The modes of a task's pathways, and what follows from their growth."""

    def __init__(self, task: Task) -> None:
        x, y, n = task.inputs, task.targets, len(task.items)
        self.task, residual = task, y - y @ np.linalg.pinv(x) @ x
        common, *off_in_one = default_gates(task.n_contexts)
        self.pathways = [Modes(common, y @ x.T, x)]
        for context, gate in enumerate(off_in_one):
            # Variance 1, and not the number of contexts: the other pathways cancel the rest.
            self.pathways.append(Modes(gate, -residual[:, task.context == context], np.eye(n)))
        self._left = np.hstack([modes.left for modes in self.pathways])
        drives = [m.right @ x[: m.right.shape[1]] * task.on(m.gate) for m in self.pathways]
        self._drive = np.vstack(drives)
        self._overlap = (self._left.T @ self._left) * (self._drive @ self._drive.T)
        self._use = ((self._left.T @ y) * self._drive).sum(axis=1)

    def outputs(self, time: Floats, starts: Starts) -> Floats:
        """(n_times, n_outputs, n_samples)."""
        return self._left * self._values(time, starts)[:, None] @ self._drive

    def loss(self, time: Floats, starts: Starts) -> Floats:
        """The loss of `outputs`, as a quadratic form in the singular values."""
        z = self._values(time, starts)
        return (self.task.targets**2).sum() / 2 + (z * (z @ self._overlap / 2 - self._use)).sum(1)

    def parallelism(self, time: Floats, starts: Starts) -> Floats:
        """The PS of items over contexts.

        Pathways lie in separate units. Each adds q = Σ z (v · δ)² to the squared length of an item
        difference δ wherever it is on, so with S their sum, the cosine between contexts c and c'
        is (S - q_c - q_c') / sqrt((S - q_c)(S - q_c')).
        """
        a, b = np.triu_indices(len(self.task.items), 1)
        q = [m.values(time, starts) @ (m.right[:, a] - m.right[:, b]) ** 2 for m in self.pathways]
        total = sum(q)
        with np.errstate(divide="ignore", invalid="ignore"):
            cosines = [
                (total - one - other) / np.sqrt((total - one) * (total - other))
                for one, other in combinations(q[1:], 2)
            ]
        return mean_of_scores(np.mean(cosines, axis=0), axis=1)

    def fit(self, time: Floats, loss: Floats) -> Starts:
        """The starts under which the loss comes closest to this curve, in mean absolute gap."""
        step = max(1, len(time) // _FIT_POINTS)

        def gap(powers: Floats) -> float:
            return np.abs(self.loss(time[::step], tuple(10.0**powers)) - loss[::step]).mean()

        rough = min(map(np.array, product(range(-16, 0), repeat=2)), key=gap)
        best = minimize(gap, rough, method="Nelder-Mead", bounds=2 * [(-30, 0)]).x
        return 10 ** float(best[0]), 10 ** float(best[1])

    def _values(self, time: Floats, starts: Starts) -> Floats:
        return np.hstack([modes.values(time, starts) for modes in self.pathways])
