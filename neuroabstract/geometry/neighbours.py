"""Nearest neighbours in a graph. SciPy's shortest paths cannot stop at a given count."""

from heapq import heappop, heappush

import numpy as np

from neuroabstract.core.arrays import Floats, Ints
from neuroabstract.geometry.lanes import compiled


@compiled
def nearest_along_edges(starts: Ints, targets: Ints, lengths: Floats, size: int) -> Ints:
    """Find the `size` nearest nodes to each node of a CSR graph, itself first (Dijkstra).

    A node that reaches fewer has -1 for the rest.
    """
    n = len(starts) - 1
    nearest, last_reached_from = np.full((n, size), -1), np.full(n, -1)
    for centre in range(n):
        queue, count = [(0.0, centre)], 0
        while queue and count < size:
            distance, node = heappop(queue)
            if last_reached_from[node] != centre:
                last_reached_from[node], nearest[centre, count] = centre, node
                count += 1
                for edge in range(starts[node], starts[node + 1]):
                    if last_reached_from[targets[edge]] != centre:
                        heappush(queue, (distance + lengths[edge], targets[edge]))
    return nearest
