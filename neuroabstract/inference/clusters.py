"""Family-wise correction that pools the evidence of neighbouring regions.

Importing numba takes a second, so callers import this module only when they need it.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pandas as pd
from scipy import sparse

from neuroabstract.core.arrays import Bools, Floats, Ints
from neuroabstract.core.lanes import compiled
from neuroabstract.inference.correction import ALPHA

STEP = 0.1
"""Between the thresholds of TFCE. Its powers are 0.5 for extent and 2 for height."""


@dataclass(frozen=True, eq=False)
class Clustering:
    """Cluster mass above a `threshold` (Bullmore et al. 1999), or without one TFCE.

    Statistics are signed, and on the scale of z or t. NaN is in no cluster and links none.
    """

    neighbours: sparse.csr_array
    threshold: float | None

    def __call__(
        self, statistic: Floats, null: Iterable[Floats], two_sided: bool = False
    ) -> dict[str, Floats]:
        """Compare each region's enhanced value with the largest under each shuffle.

        `cluster` numbers the clusters from 1, the strongest first, and is 0 outside them. For TFCE,
        they are the connected sets of significant regions.
        """
        signs, scored = (1, -1) if two_sided else (1,), ~np.isnan(statistic)
        known = np.where(scored, statistic, 0)
        observed = reduce(np.add, (self.enhanced(s * known) for s in signs))
        pieces = ([s * np.where(scored, piece, 0) for s in signs] for piece in null)
        rows = (row for piece in pieces for row in zip(*piece, strict=True))
        highest = np.sort([max(self.enhanced(own).max() for own in row) for row in rows])
        n_as_large = len(highest) - np.searchsorted(highest, observed * (1 - 1e-9))
        p_fwe = np.where(scored, (1 + n_as_large) / (1 + len(highest)), np.nan)
        inside = p_fwe <= ALPHA if self.threshold is None else observed > 0
        label = reduce(np.add, (self._labels(inside & (s * statistic > 0)) for s in signs))
        return {"p_fwe": p_fwe, "cluster": _in_order(label, -observed)}

    def numbered(self, inside: Bools, rank: Floats) -> Ints:
        """Number the connected sets of some sites from 1, by their lowest rank. Others get 0."""
        return _in_order(self._labels(inside), rank)

    def enhanced(self, values: Floats) -> Floats:
        """The mass of each region's cluster, or its TFCE. Only positive values count."""
        if self.threshold is not None:
            label = self._labels(values > self.threshold)
            return np.where(label, np.bincount(label, values)[label], 0)
        # The thresholds that each value exceeds, and the sum of their squares times the step.
        above, height = np.flatnonzero(values > STEP), np.zeros(len(values))
        n = np.ceil(values[above] / STEP) - 1
        height[above] = n * (n + 1) * (2 * n + 1) * (STEP**3 / 6)
        order = above[np.argsort(-n)]
        return _connect(height, order, self.neighbours.indptr, self.neighbours.indices)[1]

    def _labels(self, inside: Bools) -> Ints:
        graph = self.neighbours.indptr, self.neighbours.indices
        return _connect(inside.astype(float), np.flatnonzero(inside), *graph)[0]


def _in_order(label: Ints, rank: Floats) -> Ints:
    order = pd.Index(np.r_[0, label[np.argsort(rank, kind="stable")]]).unique()
    return order.get_indexer(pd.Index(label))


@compiled
def _connect(height: Floats, order: Ints, starts: Ints, targets: Ints) -> tuple[Ints, Floats]:
    """Join the nodes in `order`: those whose height is above 0, the highest first.

    Sets then only ever merge, so one pass serves all heights. A node's integral is the sum of
    `gained` along its path to the root of its set.

    Returns
    -------
    label, integral : (n_nodes,)
        A number for each node's set, and the integral from 0 to the node's height of the square
        root of its set's size. Both are 0 for the other nodes.
    """
    n = len(height)
    parent, size, gained, since = np.full(n, -1), np.ones(n), np.zeros(n), height.copy()
    for node in order:
        parent[node] = large = node
        for edge in range(starts[node], starts[node + 1]):
            small = parent[targets[edge]]
            while small >= 0 and parent[small] != small:
                small = parent[small]
            if small < 0 or small == large:
                continue
            for root in (large, small):
                gained[root] += np.sqrt(size[root]) * (since[root] - height[node])
                since[root] = height[node]
            if size[small] > size[large]:
                large, small = small, large
            parent[small] = large
            gained[small] -= gained[large]
            size[large] += size[small]
    label, total = np.zeros(n, np.intp), np.zeros(n)
    for node in order:
        step = node
        while parent[step] != step:
            total[node] += gained[step]
            step = parent[step]
        total[node] += gained[step] + np.sqrt(size[step]) * since[step]
        label[node] = step + 1
    return label, total
