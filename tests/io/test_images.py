"""Volumes and surfaces as other tools write them, and maps in the input's own format."""

from pathlib import Path

import literal
import nibabel as nib
import numpy as np
import pytest
from bids_study import read_tsv, write_gifti, write_tsv
from literal import factorial
from nibabel.gifti import GiftiDataArray
from nilearn.datasets import load_fsaverage
from nilearn.surface import SurfaceImage
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import ConvexHull
from sklearn.utils import Bunch

import neuroabstract as na
from neuroabstract.core.brain import LEFT_CORTEX, RIGHT_CORTEX
from neuroabstract.io import images
from neuroabstract.io.maps import as_volumes
from neuroabstract.regions.choose import region_set
from neuroabstract.regions.meshes import read_mesh

CONDITIONS = factorial(2, 3)
AFFINE = np.array([[-2.0, 0, 0, 4], [0, 2, 0, -6], [0, 0, 3, 9], [0, 0, 0, 1]])
OPTIONS = "--conditions", "rows.tsv", "--factors", "a,b", "--permutations", "0"
KEYS = np.repeat([0, 1, 2], 20)


def expected(values):
    return pytest.approx(literal.ps(values, CONDITIONS, "a", "ab"), abs=1e-6)


def scores(folder="ps"):
    return read_tsv(f"{folder}/ps.tsv").query("factor == 'a'").set_index("region")


@pytest.mark.parametrize(
    ("kind", "name", "shape"),
    [
        (nib.Nifti1Image, "bucket.nii.gz", (1, 6)),
        (nib.Nifti1Image, "trailing.nii", (6, 1)),
        (nib.Nifti1Pair, "beta.img", (6,)),
        (nib.Nifti1Pair, "beta.hdr", (6,)),
        (nib.Spm2AnalyzeImage, "old.img", (6,)),
        (nib.MGHImage, "beta.mgz", (6,)),
    ],
)
def test_volumes(tmp_path, rng, kind, name, shape):
    volume = rng.normal(size=(4, 3, 2, 6)).astype(np.float32)
    kind(volume.reshape(4, 3, 2, *shape), AFFINE).to_filename(tmp_path / name)
    values, brain = images.read_maps(tmp_path / name)
    assert images.is_image(tmp_path / name) and brain == images.read_axis(tmp_path / name)
    back = as_volumes(values, brain)
    np.testing.assert_array_equal(back.get_fdata(), volume)
    np.testing.assert_allclose(back.affine, AFFINE, atol=1e-5)


@pytest.mark.parametrize(("sform", "qform", "kept"), [(4, 1, 4), (0, 1, 1), (3, 0, 3), (0, 0, 2)])
def test_a_written_volume_keeps_the_space_and_units(tmp_path, sform, qform, kept):
    given = nib.Nifti1Image(np.ones((2, 2, 2, 3), np.float32), None)
    given.set_sform(AFFINE, sform)
    given.set_qform(AFFINE, qform)
    given.header.set_xyzt_units("micron" if sform == 3 else "unknown", "sec")
    given.to_filename(tmp_path / "in.nii")
    as_volumes(*images.read_maps(tmp_path / "in.nii")).to_filename(tmp_path / "out.nii")
    header = nib.load(tmp_path / "out.nii").header
    assert header["sform_code"] == header["qform_code"] == kept
    assert header.get_xyzt_units()[0] == ("micron" if sform == 3 else "mm")


@pytest.mark.parametrize(("space", "code"), [("MNI152NLin6Asym", 4), ("T1w", 1), ("lab", 2)])
def test_a_store_takes_its_space_from_the_names_of_its_inputs(space, code):
    brain = images.volume_axis(nib.Nifti1Image(np.ones((2, 2, 2)), AFFINE))
    assert images.like_inputs(brain, [f"sub-1_space-{space}_bold.nii.gz"]).space_code == code


def test_gifti_as_other_tools_write_it(tmp_path, rng):
    values, order = rng.normal(size=(6, 9)).astype(np.float32), rng.permutation(9).astype(np.int32)
    points = GiftiDataArray(values[:3].T, "pointset")
    triangles = GiftiDataArray(order.reshape(3, 3), "triangle")
    for name, arrays in {
        "matrix.gii": [GiftiDataArray(values.T)],
        "zipped.gii.gz": [GiftiDataArray(row[:, None]) for row in values],
        "rows.gii": [GiftiDataArray(row[None]) for row in values],
        "spm.gii": [triangles, points, *map(GiftiDataArray, values)],
        "suma.gii": [GiftiDataArray(order, "node index"), *map(GiftiDataArray, values[:, order])],
    }.items():
        nib.GiftiImage(darrays=arrays).to_filename(tmp_path / name)
        np.testing.assert_array_equal(images.read_maps(tmp_path / name)[0], values)
    nib.GiftiImage(darrays=[points, triangles]).to_filename(tmp_path / "mesh.gii")
    with pytest.raises(na.InputError, match="is a surface and holds no maps"):
        images.read_maps(tmp_path / "mesh.gii")


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ("lh.beta.gii", "rh.beta.gii"),
        ("beta_LH.gii", "beta_RH.gii"),
        ("beta_Left.gii.gz", "beta_Right.gii.gz"),
        ("s-L-beta.func.gii", "s-R-beta.func.gii"),
        ("right_hand_R_hemi-L.func.gii", "right_hand_R_hemi-R.func.gii"),
    ],
)
def test_the_side_is_read_from_a_name(left, right):
    assert images.without_hemisphere(Path(left)) == images.without_hemisphere(Path(right))
    for stated in "", "Invalid":
        sides = [images.structure_of(Path(name), stated) for name in (left, right)]
        assert sides == [LEFT_CORTEX, RIGHT_CORTEX]
    assert images.structure_of(Path("left_hand.gii"), "CortexRight") == RIGHT_CORTEX
    with pytest.raises(na.InputError, match="its name says the other side"):
        images.structure_of(Path("rh.beta.gii"), "CortexLeft")


@pytest.fixture
def hemispheres(cli, rng, blank_pictures):
    """Two files of 60 vertices with an empty medial wall, and a lumpy ball as the mesh of each."""
    values, meshes = rng.normal(size=(2, 6, 60)).astype(np.float32), []
    values[..., :5] = 0
    for side, own in zip("LR", values, strict=True):
        write_gifti(f"sub-1_hemi-{side}.func.gii", own)
        points = rng.normal(size=(60, 3))
        points = (10 * points / np.linalg.norm(points, axis=1, keepdims=True)).astype(np.float32)
        meshes.append((points, ConvexHull(points).simplices))
        nib.freesurfer.write_geometry(f"{side.lower()}h.white", *meshes[-1])
    write_tsv(CONDITIONS, "rows.tsv")
    return ("ps", "sub-1_hemi-L.func.gii", "sub-1_hemi-R.func.gii", *OPTIONS), values, meshes


def test_a_pair_of_annotations_gives_gifti_maps(cli, hemispheres):
    given, values, _ = hemispheres
    colours = np.array([[1, 1, 1, 0], [9, 0, 0, 0], [0, 9, 0, 0]])
    for side in "lr":
        nib.freesurfer.write_annot(f"{side}h.aparc.annot", KEYS, colours, ["unknown", "V1", "M1"])
    cli(*given, "--region-set", "rh.aparc.annot", "--region-set", "lh.aparc.annot")
    assert sorted(scores().index) == ["L_M1", "L_V1", "R_M1", "R_V1"]
    for side, own in zip("LR", values, strict=True):
        drawn = nib.load(f"ps/ps_hemi-{side}_stat-ps_statmap.func.gii")
        assert scores()["ps"][f"{side}_V1"] == expected(own[:, 20:40]) == drawn.agg_data()[0][25]
        assert np.isnan(drawn.agg_data()[0][:20]).all() and drawn.darrays[1].meta["Name"] == "b"
    assert drawn.meta["AnatomicalStructurePrimary"] == "CortexRight"
    assert Path("ps/ps_stat-ps_statmap.dscalar.nii").exists()


def write_label(path, vertices):
    rows = "".join(f"{vertex}  1.5  -2.0  3.0 0.0000\n" for vertex in vertices)
    Path(path).write_text(
        f"#!ascii label  , from subject s1 vox2ras=TkReg\n{len(vertices)}\n{rows}"
    )


def test_files_that_list_some_vertices_fit_any_mesh_that_has_them(cli, hemispheres):
    given, values, _ = hemispheres
    write_label("lh.V1.label", [30, 7, 12, 21])
    nodes = GiftiDataArray(np.arange(10, 20, dtype=np.int32), "node index")
    arrays = [nodes, GiftiDataArray(np.ones(10, np.int32), "label")]
    nib.GiftiImage(darrays=arrays).to_filename("rh.suma.gii")
    cli(*given, "--region-set", "lh.V1.label", "--region-set", "rh.suma.gii")
    assert scores()["ps"]["lh.V1"] == expected(values[0][:, [30, 7, 12, 21]])
    assert scores()["ps"]["rh.suma"] == expected(values[1][:, 10:20])
    cli(*given, "--mask", "lh.V1.label")
    assert scores()["ps"]["all"] == expected(values[0][:, [30, 7, 12, 21]])
    for vertices, message in ([5, 60], "different meshes"), ([-1, -1], "not vertices of a surface"):
        write_label("lh.V1.label", vertices)
        assert message in cli.fails(*given, "--region-set", "lh.V1.label")


def test_the_medial_wall_is_no_region_under_any_of_its_names(tmp_path):
    table = nib.gifti.GiftiLabelTable()
    names = ["Background+FreeSurfer_Defined_Medial_Wall", "Medial_wall", "L_???", "wall", None]
    for key, name in enumerate(names):
        table.labels.append(nib.gifti.GiftiLabel(key))
        table.labels[-1].label = name
    arrays = [GiftiDataArray(np.arange(-1, 5, dtype=np.int32), "label")]
    nib.GiftiImage(darrays=arrays, labeltable=table).to_filename(tmp_path / "lh.label.gii")
    assert region_set(tmp_path / "lh.label.gii").names == ("wall", "4")


def test_freesurfers_overlays_are_surfaces(tmp_path, rng):
    values = rng.normal(size=(6, 60)).astype(np.float32)
    nib.MGHImage(values.T[:, None, None], np.eye(4)).to_filename(tmp_path / "rh.beta.mgz")
    found, brain = images.read_maps(tmp_path / "rh.beta.mgz")
    assert brain.meshes == {RIGHT_CORTEX: 60} and np.array_equal(found, values)


@pytest.mark.parametrize("size", ["7", "11mm"])
def test_a_searchlight_on_any_mesh_follows_its_edges_and_keeps_it(cli, hemispheres, size):
    given, values, meshes = hemispheres
    cli(*given, "--region-set", f"searchlight:{size}", "--mesh", "rh.white", "lh.white")
    points, triangles = meshes[1]
    edges = np.unique(np.sort(triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)), axis=0)
    edges = edges[(edges >= 5).all(axis=1)]
    lengths = np.linalg.norm(points[edges[:, 0]] - points[edges[:, 1]], axis=1)
    distances = dijkstra(coo_array((lengths, tuple(edges.T)), shape=(60, 60)), directed=False)
    table, drawn = scores(), nib.load("ps/ps_hemi-R_stat-ps_statmap.func.gii").agg_data()[0]
    assert len(table) == 110 and np.isnan(drawn[:5]).all()
    for centre in 5, 31, 59:
        near = np.argsort(distances[centre])[:7] if size == "7" else distances[centre] <= 11
        assert table["ps"][f"R_{centre}"] == expected(values[1][:, near]) == drawn[centre]
        np.testing.assert_allclose(table.loc[f"R_{centre}", list("xyz")], points[centre], atol=1e-3)
    footprint = na.load("ps")._view.footprint
    for found, part in zip(footprint.surfaces[RIGHT_CORTEX], meshes[1], strict=True):
        np.testing.assert_array_equal(found, part)
    assert footprint.regions.neighbours[55:, 55:].nnz == 2 * len(edges)


def test_a_mesh_must_be_given_and_fit(cli, hemispheres):
    given = *hemispheres[0], "--region-set", "searchlight:7"
    assert "a left and a right surface file as --mesh" in cli.fails(*given)
    assert "RIGHT (60), and lh.white has CORTEX_LEFT" in cli.fails(*given, "--mesh", "lh.white")
    assert "not different hemispheres" in cli.fails(*given, "--mesh", "lh.white", "lh.white")
    assert "has CORTEX_LEFT (10,242)" in cli.fails(*given, "--mesh", "fsaverage5")
    assert "no points and triangles" in cli.fails(*given, "--mesh", given[1])


def test_data_that_do_not_say_their_side_take_the_one_mesh_given(cli, hemispheres):
    write_gifti("sub-1.func.gii", hemispheres[1][0])
    cli("ps", "sub-1.func.gii", *OPTIONS, "--region-set", "searchlight:7", "--mesh", "lh.white")
    assert len(scores()) == 55


def test_nilearns_surface_atlases_and_meshes(rng):
    pial, keys = load_fsaverage()["pial"], np.arange(10_242) % 3
    values = {side: rng.normal(size=(10_242, 6)) for side in ("left", "right")}
    patterns = na.from_nilearn(SurfaceImage(pial, values), CONDITIONS)
    fetched = Bunch(map_left=keys, map_right=keys[::-1], labels=["Unknown", "V1", "M1"])
    image = SurfaceImage(pial, {"left": keys, "right": keys[::-1]})
    options = {"factors": ["a", "b"], "permutations": 0, "mesh": pial}
    for regions, names in (fetched, None), (image, {1: "V1", 2: "M1"}):
        result = na.parallelism(patterns, regions=regions, region_names=names, **options)
        found = result.table.query("factor == 'a'").set_index("region")["ps"]
        assert len(found) == 4 and found["R_M1"] == expected(values["right"][keys[::-1] == 2].T)
    drawn = result._view.footprint.surfaces[LEFT_CORTEX][0]
    np.testing.assert_array_equal(drawn, pial.parts["left"].coordinates)
    white = load_fsaverage()["white_matter"].parts["left"].coordinates
    np.testing.assert_allclose(
        read_mesh("fsaverage5").measured[LEFT_CORTEX][0], (drawn + white) / 2
    )
