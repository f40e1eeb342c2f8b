"""The surface searchlight."""

from functools import cache
from pathlib import Path

import literal
import nibabel as nib
import numpy as np
import pytest
from bids_study import read_tsv, write_cifti, write_tsv
from literal import additive, factorial
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra

import neuroabstract as na
from neuroabstract.io import hcp

CONDITIONS = factorial(3, 4)


@cache
def graph():
    """The edges of the right hemisphere's triangles, without the medial wall."""
    points, triangles = hcp.mesh("CORTEX_RIGHT", "midthickness")
    edges = np.unique(np.sort(triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)), axis=0)
    edges = edges[np.isin(edges, hcp.cortex().structures[1].indices).all(axis=1)]
    lengths = np.linalg.norm(points[edges[:, 0]] - points[edges[:, 1]], axis=1)
    return coo_array((lengths, tuple(edges.T)), shape=2 * (len(points),))


def nearest(centre, size):
    return np.argsort(dijkstra(graph(), directed=False, indices=centre))[:size]


@pytest.mark.usefixtures("blank_pictures")
def test_a_planted_patch_shows_in_a_dense_map(cli, rng):
    values, patch = rng.normal(size=(12, 32_492)), nearest(5000, 300)
    values[:, patch] += 2 * additive(CONDITIONS, "a", 300, rng)
    brain = nib.cifti2.BrainModelAxis.from_surface(np.arange(32_492), 32_492, "CortexRight")
    write_cifti("right.dscalar.nii", values, brain)
    write_tsv(CONDITIONS, "rows.tsv")
    options = "--conditions", "rows.tsv", "--factors", "a,b", "--permutations", "20"
    cli("ps", "right.dscalar.nii", *options, "--region-set", "searchlight:30")
    scores = read_tsv("ps/ps.tsv").query("factor == 'a'").set_index("region")["ps"]
    dense = nib.load("ps/ps_stat-ps_statmap.dscalar.nii").get_fdata()[0]
    for centre in (5000, 17, 30_000):
        expected = literal.ps(values[:, nearest(centre, 30)], CONDITIONS, "a", "ab")
        assert scores[f"R_{centre}"] == pytest.approx(expected, abs=1e-6)
        assert dense[centre] == pytest.approx(expected, abs=1e-6)
    assert len(scores) == 59_412 and scores.notna().sum() == np.isfinite(dense).sum() == 29_716
    assert np.nanargmax(dense) in patch and not list(Path("ps").glob("*pscalar*"))


@pytest.mark.parametrize(
    ("name", "message"), [("searchlight", "32k fsLR"), ("searchlight:6mm", "which vertex or voxel")]
)
def test_refusals(rng, name, message):
    with pytest.raises(na.InputError, match=message):
        na.parallelism(rng.normal(size=(12, 5)), CONDITIONS, factors=["a", "b"], regions=name)
