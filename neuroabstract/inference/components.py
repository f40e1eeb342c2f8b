"""Connected sets of a graph's nodes, as a compiled kernel. Graphs are in CSR form.

Importing numba takes a second, so callers import this module only when they need it.
"""

import numpy as np

from neuroabstract.core.arrays import Floats, Ints
from neuroabstract.core.lanes import compiled


@compiled
def _root(node: int, parent: Ints) -> int:
    while parent[node] != node:
        node = parent[node]
    return node


@compiled
def connect(height: Floats, order: Ints, starts: Ints, targets: Ints) -> tuple[Ints, Floats]:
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
        for other in targets[starts[node] : starts[node + 1]]:
            small = large if parent[other] < 0 else _root(other, parent)
            if small == large:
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
