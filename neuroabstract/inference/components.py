"""Connected sets of a graph's nodes, as compiled kernels. Graphs are in CSR form.

Importing numba takes a second, so callers import this module only when they need it.
"""

import numpy as np

from neuroabstract.core.arrays import Bools, Floats, Ints
from neuroabstract.core.lanes import compiled


@compiled
def components(inside: Bools, starts: Ints, targets: Ints) -> Ints:
    """Number the connected sets among the nodes that are `inside` from 1. Other nodes get 0."""
    label, stack, count = np.zeros(len(inside), np.intp), np.empty(len(inside), np.intp), 0
    for seed in range(len(inside)):
        if not inside[seed] or label[seed]:
            continue
        count += 1
        label[seed], stack[0], size = count, seed, 1
        while size:
            size -= 1
            node = stack[size]
            for other in targets[starts[node] : starts[node + 1]]:
                if inside[other] and not label[other]:
                    label[other], stack[size] = count, other
                    size += 1
    return label


@compiled
def _root(node: int, parent: Ints) -> int:
    while parent[node] != node:
        node = parent[node]
    return node


@compiled
def integrated_extent(height: Floats, order: Ints, starts: Ints, targets: Ints) -> Floats:
    """For each node, the integral from 0 to its height of the square root of its set's size.

    Nodes are added from the highest down, so sets only ever merge, and one pass serves all heights.
    A node's integral is the sum of `gained` along its path to the root of its set.

    Parameters
    ----------
    order
        The nodes whose height is above 0, the highest first.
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
    total = np.zeros(n)
    for node in order:
        step = node
        while parent[step] != step:
            total[node] += gained[step]
            step = parent[step]
        total[node] += gained[step] + np.sqrt(size[step]) * since[step]
    return total
