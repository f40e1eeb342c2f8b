"""What lies near what, in space and along a mesh."""

from collections.abc import Mapping
from heapq import heappop, heappush

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from neuroabstract.core.arrays import Floats, Ints
from neuroabstract.core.brain import BrainAxis
from neuroabstract.core.lanes import compiled
from neuroabstract.core.regions import Surface, stretches

_SLACK = 1 + 1e-5
"""Headers hold single precision, which must not move a voxel off a sphere's boundary."""

_CENTRES_AT_A_TIME = 4096


def within_radius(centres: Floats, points: Floats, radius: float) -> list[Ints]:
    """For each centre, the points within the radius, the boundary included, in rising order."""
    tree, found = KDTree(points), []
    for start in range(0, len(centres), _CENTRES_AT_A_TIME):
        some = KDTree(centres[start : start + _CENTRES_AT_A_TIME])
        pairs = some.sparse_distance_matrix(tree, radius * _SLACK, output_type="ndarray")
        centre, point = np.divmod(np.sort(pairs["i"] * len(points) + pairs["j"]), len(points))
        found += stretches(point, np.searchsorted(centre, np.arange(some.n + 1)))
    return found


def adjacency(brain: BrainAxis, surfaces: Mapping[str, Surface], columns: Ints) -> sparse.csr_array:
    """(n, n): which of n columns share an edge of a surface, or a face. Column -1 has none."""
    node, pairs = np.full(len(brain), -1), []
    node[columns[columns >= 0]] = np.flatnonzero(columns >= 0)
    for structure, span in brain.spans():
        if structure.name in surfaces:
            of_vertex = np.full(structure.n_vertices, -1)
            of_vertex[structure.indices] = node[span]
            corners = of_vertex[surfaces[structure.name][1]]
            pairs.append(corners[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2))
    if len(voxels := node[brain.is_voxel & (node >= 0)]):
        tree = KDTree(brain.voxel_indices()[node[brain.is_voxel] >= 0])
        pairs.append(voxels[tree.query_pairs(1, output_type="ndarray")])
    ends = np.vstack([some[(some >= 0).all(axis=1)] for some in pairs]).T
    one_way = sparse.csr_array((np.ones(ends.shape[1], bool), tuple(ends)), (len(columns),) * 2)
    return one_way + one_way.T


def along_edges(
    edges: sparse.csr_array, points: Floats, centres: Ints, size: int, radius: float
) -> list[Ints]:
    """For each centre, its `size` nearest nodes within a radius along the edges, itself first."""
    origin = np.repeat(np.arange(len(points)), np.diff(edges.indptr))
    lengths = np.linalg.norm(points[origin] - points[edges.indices], axis=1).astype(float)
    graph = edges.indptr.astype(int), edges.indices.astype(int), lengths
    return stretches(*_dijkstra(*graph, centres, size, radius * _SLACK))


@compiled
def _dijkstra(
    starts: Ints, targets: Ints, lengths: Floats, centres: Ints, size: int, radius: float
) -> tuple[Ints, Ints]:
    """SciPy's shortest paths cannot stop at a count, and fill a row of all nodes for each."""
    last_reached_from = np.full(len(starts) - 1, -1)
    found, bounds = np.empty(size, np.int64), np.zeros(len(centres) + 1, np.int64)
    for number, centre in enumerate(centres):
        queue, end = [(0.0, centre)], bounds[number]
        if end + size > len(found):
            found = np.concatenate((found, np.empty(len(found) // 2 + size, np.int64)))
        while queue and end < bounds[number] + size:
            distance, node = heappop(queue)
            if last_reached_from[node] != centre:
                last_reached_from[node], found[end] = centre, node
                end += 1
                for edge in range(starts[node], starts[node + 1]):
                    further = distance + lengths[edge]
                    if last_reached_from[targets[edge]] != centre and further <= radius:
                        heappush(queue, (further, targets[edge]))
        bounds[number + 1] = end
    return found, bounds
