"""Maps on the brain: that each value is drawn at its place, and what is marked."""

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from literal import additive, factorial
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_rgb
from nilearn.datasets import load_fsaverage

import neuroabstract as na
from neuroabstract.core.brain import LEFT_CORTEX, VOLUME, BrainAxis, Structure
from neuroabstract.core.claims import CODES
from neuroabstract.core.regions import Footprint
from neuroabstract.io import hcp
from neuroabstract.regions.builtin import builtin_atlas
from neuroabstract.results.codes import CodesResult

pytestmark = pytest.mark.filterwarnings("ignore::neuroabstract.AnalysisWarning")

CELLS = factorial(3, 4)
RIGHT_TO_LEFT = nib.affines.from_matvec(np.diag([-4.0, 4, 4]), [30, -40, 0])


def planted(brain, labels, coded, **timing):
    """A result in which the factor a is coded in one region, and at the last of any times."""
    rng = np.random.default_rng(0)
    data = rng.normal(size=(len(CELLS), len(brain), len(timing.get("times", [0]))))
    data[:, labels == coded, -1] += 3 * additive(CELLS, ["a"], np.sum(labels == coded), rng)
    patterns = na.Patterns(data if timing else data[..., 0], CELLS, features=brain, **timing)
    return na.parallelism(patterns, factors=["a", "b"], regions=labels, permutations=199)


def in_volume(affine=RIGHT_TO_LEFT, **timing):
    """Four slabs from right to left, of which the first, at x = 18 to 30 mm, has the code."""
    brain = BrainAxis((Structure(VOLUME, np.arange(16 * 5 * 4)),), (16, 5, 4), affine)
    return planted(brain, np.repeat([*"pqrs"], 80), "p", **timing)


def pixels(figure):
    figure.set_dpi(50)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[::-1, :, :3] / 255


def words(figure):
    texts = [*figure.texts, *(text for axes in figure.axes for text in axes.texts)]
    texts += [axes.title for axes in figure.axes]
    return [text.get_text() for text in texts]


def is_red(colours):
    return colours[..., 0] > 2 * colours[..., 1] + 0.1


@pytest.mark.parametrize("kind", ["slices", "glass"])
def test_a_volume_is_drawn_in_mm_whatever_the_order_of_its_voxels(kind):
    result = in_volume()
    assert result.kinds[:2] == ("slices", "glass")
    figure = result.plot(kind, factor="a")
    image, axial = pixels(figure), [axes for axes in figure.axes if axes.images][2]
    right, left = axial.transData.transform([(24, -32), (-24, -32)]).astype(int)[:, ::-1]
    assert is_red(image[tuple(right)]) and not is_red(image[tuple(left)])
    assert "a: 1 of 4 regions abstract, 1 aligned" in words(figure)
    if kind == "slices":
        outline = np.concatenate(axial.collections[0].get_segments())
        np.testing.assert_allclose([outline.min(0), outline.max(0)], [[16, -42], [32, -22]], atol=1)
        assert {"x = 22", "x = 26"} & set(words(figure)) and "MNI152" in figure.get_supxlabel()


def test_the_page_stays_white_beside_the_brain():
    at_the_top = nib.affines.from_matvec(np.diag([-4.0, 4, 4]), [30, -40, 58])
    figure = in_volume(at_the_top).plot(factor="a")
    coronal = [axes for axes in figure.axes if axes.images][1]
    image = pixels(figure)
    x, y = coronal.transData.transform((-36, 78)).astype(int)
    assert "MNI152" in figure.get_supxlabel() and image[y, x].min() == 1


def test_data_outside_the_template_are_drawn_without_it():
    slanted = nib.affines.from_matvec(4 * nib.eulerangles.euler2mat(0.2, 0.1), [200, 0, 0])
    figure = in_volume(slanted).plot(factor="a")
    assert "MNI152" not in figure.get_supxlabel() and is_red(pixels(figure)[:, :450]).any()


@pytest.mark.usefixtures("blank_pictures")
def test_with_time_there_is_a_map_for_each_factor_and_time(tmp_path):
    result = in_volume(times=[0, 1, 2])
    result.save(tmp_path)
    maps = nib.load(tmp_path / "ps_stat-ps_statmap.nii.gz").get_fdata()[::4, 0, 0]
    expected = result.table.pivot(index="region", columns=["factor", "time"], values="ps")
    np.testing.assert_allclose(maps, expected.sort_index(axis=1), atol=1e-6)
    assert (tmp_path / "ps_kind-slices.png").exists()
    assert "a at time 2: 1 of 4 regions abstract, 1 aligned" in words(
        na.load(tmp_path).plot("glass", factor="a")
    )


def test_transfer_is_mapped_for_its_highest_pair_of_two_contexts(rng):
    cells, labels = factorial(2, 3, runs=3), np.repeat([*"pqrs"], 80)
    brain = BrainAxis((Structure(VOLUME, np.arange(320)),), (16, 5, 4), RIGHT_TO_LEFT)
    data = rng.normal(size=(len(cells), 320))
    data[:, :80] += 3 * additive(cells, ["a"], 80, rng) * (cells[["b"]].to_numpy() > 0)
    options = {"factors": ["a", "b"], "across": "b", "regions": labels, "permutations": 0}
    result = na.transfer(na.Patterns(data, cells, features=brain), **options)
    best = result.table.query("train != test").nlargest(1, "accuracy").iloc[0]
    assert best.accuracy == 1 and f"a ({best.train} to {best.test})" in words(result.plot("slices"))


@pytest.mark.parametrize("winding", [1, -1])
def test_any_mesh_is_drawn_from_both_sides_whichever_way_it_is_wound(winding):
    mesh = load_fsaverage()["inflated"].parts["left"]
    brain = BrainAxis((Structure(LEFT_CORTEX, np.arange(mesh.n_vertices), mesh.n_vertices),))
    labels = np.where(mesh.coordinates[:, 1] > 30, "front", "back")
    labels[(mesh.coordinates[:, 1] > 30) & (mesh.coordinates[:, 0] > 0)] = "inner"
    result = planted(brain, labels, "front")
    surfaces = {LEFT_CORTEX: (mesh.coordinates, mesh.faces[:, ::winding])}
    footprint = Footprint(brain, na.Regions.from_labels(labels), surfaces=surfaces)
    result = na.RegionResult({"ps": result.table}, result.record, footprint)
    assert result.kinds[0] == "cortex" and "flat" not in result.kinds
    figure = result.plot(factor="a")
    red = is_red(pixels(figure)).sum(axis=0)
    lateral, medial = (axes.bbox.intervalx.astype(int) for axes in figure.axes[1:])
    front, back = (half.sum() for half in np.array_split(red[slice(*lateral)], 2))
    assert front > 500 and back == 0
    back, front_from_inside = (half.sum() for half in np.array_split(red[slice(*medial)], 2))
    assert front_from_inside < front / 4 and back == 0
    assert len(figure.axes[1].collections[-1].get_segments()) == 1
    assert "Pale: not significant" in figure.get_supxlabel()


@pytest.fixture(scope="module")
def parcels():
    atlas = builtin_atlas("glasser")
    return Footprint(hcp.cortex(), na.Regions.from_labels(np.array(atlas.names)[atlas.codes]))


def test_codes_are_drawn_by_name_on_the_cortex(parcels):
    table = pd.DataFrame(
        {"region": sorted(parcels.regions.names), "factor": "a", "code": "neither"}
    )
    table.loc[table["region"] == "L_PGi", "code"] = "abstract"
    figure = CodesResult({"codes": table}, {"simulated": False}, parcels).plot("cortex")
    assert "a: 1 abstract, 0 decodable only, 359 neither" in words(figure)
    shares = []
    for axes in figure.axes[1:]:
        image = axes.images[0].get_array() / 255
        hue = image / image.max(axis=-1, keepdims=True)
        colour = np.array(to_rgb(CODES["abstract"]))
        shares.append(np.isclose(hue, colour / colour.max(), atol=0.03).all(axis=-1).mean())
    assert 0.005 < shares[0] < 0.05 and shares[1:] == [0, 0, 0]
