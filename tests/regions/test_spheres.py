"""The searchlight in a volume."""

from dataclasses import replace
from pathlib import Path

import literal
import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from bids_study import read_tsv, write_tsv
from literal import additive, factorial
from nibabel.affines import apply_affine
from nilearn.decoding import SearchLight
from nilearn.maskers.nifti_spheres_masker import apply_mask_and_get_affinity
from sklearn.model_selection import LeaveOneGroupOut
from sklearn.neighbors import NearestCentroid

import neuroabstract as na
from neuroabstract.regions.choose import region_set

CONDITIONS = factorial(2, 3)
SHAPE = 6, 5, 4
AFFINE = np.array([[-2.0, 0, 0, 4], [0, 2, 0, -6], [0, 0, 3, 9], [0, 0, 0, 1]])
GRID = apply_affine(AFFINE, np.indices(SHAPE).transpose(1, 2, 3, 0))


@pytest.fixture(autouse=True)
def no_forced_collection(monkeypatch):
    """nilearn collects garbage whenever it reads an image, which would take most of the time."""
    monkeypatch.setattr("gc.collect", lambda: 0)


def image(values, affine=AFFINE):
    return nib.Nifti1Image(np.asarray(values, np.float32), affine)


def search(volumes, regions="searchlight:4mm", **options):
    patterns = [na.from_nilearn(image(volume), CONDITIONS) for volume in volumes]
    return na.parallelism(patterns, factors=["a", "b"], regions=regions, permutations=0, **options)


def by_place(table):
    return table.query("factor == 'a'").set_index(["x", "y", "z"]).sort_index()


def ps_around(volume, centre, radius=4):
    near = (np.linalg.norm(GRID - centre, axis=-1) <= radius) & np.isfinite(volume).all(axis=-1)
    return literal.ps(volume[near].T, CONDITIONS, "a", "ab")


@pytest.mark.parametrize("radius", [3, 4, 5.5, 6])
def test_spheres_hold_the_voxels_that_nilearn_gives_them(rng, radius):
    mask = rng.random(SHAPE) < 0.7
    brain = na.from_nilearn(image(np.ones((*SHAPE, 6))), CONDITIONS).features
    brain = brain.select(mask.ravel(order="F"))
    ours = region_set(f"searchlight:{radius}mm").join(brain, len(brain)).regions
    seeds, values = ours.keys.to_numpy(), image(np.ones((*SHAPE, 1)))
    _, theirs = apply_mask_and_get_affinity(seeds, values, radius, True, image(mask))
    assert len(ours) == mask.sum()
    for members, row in zip(ours.members, theirs.rows, strict=True):
        assert sorted(brain.voxels[members]) == np.flatnonzero(mask)[row].tolist()
    steps = np.abs((seeds[:, None] - seeds) / [2, 2, 3]).sum(axis=-1)
    np.testing.assert_array_equal(ours.neighbours.toarray(), steps == 1)


@pytest.mark.filterwarnings("ignore:Use a custom estimator")
def test_accuracies_equal_nilearns_on_the_same_folds(rng):
    trials, mask = factorial(2, 3, runs=3), rng.random(SHAPE) < 0.3
    values = rng.normal(size=(mask.size, 18)) + 0.5 * additive(trials, "a", mask.size, rng).T
    betas, folds = image(values.reshape(*SHAPE, 18)), LeaveOneGroupOut()
    peer = SearchLight(image(mask), radius=5, estimator=NearestCentroid(), cv=folds)
    theirs = peer.fit(betas, trials["a"], trials["run"]).scores_
    options = {"regions": "searchlight:5mm", "mask": image(mask), "keep_baselines": True}
    ours = na.decode(na.from_nilearn(betas, trials), factors=["a"], permutations=0, **options)
    ours = by_place(ours.table)["accuracy"]
    assert len(ours) == mask.sum() and ours.nunique() > 3
    np.testing.assert_allclose(ours[list(map(tuple, GRID[mask]))], theirs[mask])


def test_centres_are_where_most_subjects_have_data_whoever_comes_first(rng):
    volumes = rng.normal(size=(3, *SHAPE, 6)).astype(np.float32)
    volumes[:, 5], volumes[0, 0], volumes[:2, :, 4] = np.nan, np.nan, np.nan
    result = search(volumes)
    table = by_place(result.table)
    assert sorted(table.index) == sorted(map(tuple, GRID[:5, :4].reshape(-1, 3)))
    for centre in GRID[2, 3, 1], GRID[1, 1, 1], GRID[4, 0, 0]:
        mean = np.mean([ps_around(volume, centre) for volume in volumes])
        assert table["ps"][tuple(centre)] == pytest.approx(mean, abs=1e-6)
    assert table["n_subjects"][tuple(GRID[0, 1, 1])] == 2
    pd.testing.assert_frame_equal(search(volumes[::-1]).table, result.table)
    pd.testing.assert_frame_equal(search(np.nan_to_num(volumes)).table, result.table)
    assert "at least half of the subjects" in result.record["region_set"]["methods"]


@pytest.mark.filterwarnings("ignore::neuroabstract.AnalysisWarning")
def test_the_methods_say_how_spheres_were_made_judged_and_joined(rng):
    volumes = rng.normal(size=(3, *SHAPE, 6))
    plain = search(volumes, min_coverage=0).record["region_set"]["methods"]
    assert "within 4 mm" in plain and plain.count(".") == 1
    volumes[:2, 0] = np.nan
    patterns = [na.from_nilearn(image(volume), CONDITIONS) for volume in volumes]
    options = {"regions": "searchlight:4mm", "min_coverage": 0.8, "permutations": 9}
    result = na.parallelism(patterns, factors=["a", "b"], correction="cluster", **options)
    for words in "less than 80%", "taken among the places", "central voxels shared a face.":
        assert words in result.record["region_set"]["methods"]


@pytest.mark.usefixtures("blank_pictures")
def test_a_mask_on_another_grid_gives_a_map_in_the_inputs_space(cli, rng):
    volume, inside = rng.normal(size=(*SHAPE, 6)), GRID[..., 1] < -1
    betas = image(volume)
    betas.header.set_sform(AFFINE, "mni")
    betas.to_filename("sub-1.nii")
    fine = np.zeros((30, 30, 30))
    fine[:, :9] = 1
    image(fine, nib.affines.from_matvec(np.eye(3), [-10, -10, 0])).to_filename("mask.nii")
    write_tsv(CONDITIONS, "rows.tsv")
    options = "--conditions", "rows.tsv", "--factors", "a,b", "--permutations", "0"
    cli("ps", "sub-1.nii", *options, "--region-set", "searchlight:4mm", "--mask", "mask.nii")
    drawn, table = nib.load("ps/ps_stat-ps_statmap.nii.gz"), by_place(read_tsv("ps/ps.tsv"))
    volume[~inside] = np.nan
    expected = [ps_around(volume, centre) for centre in GRID[inside]]
    np.testing.assert_allclose(drawn.get_fdata()[inside, 0], expected, atol=1e-6)
    np.testing.assert_allclose(table["ps"][list(map(tuple, GRID[inside]))], expected, atol=1e-6)
    assert np.isnan(drawn.get_fdata()[~inside]).all()
    assert (drawn.header["sform_code"], drawn.header.get_xyzt_units()[0]) == (4, "mm")
    na.load("ps").save("again")
    np.testing.assert_allclose(
        nib.load("again/ps_stat-ps_statmap.nii.gz").get_fdata(), drawn.get_fdata(), atol=1e-6
    )
    assert na.load("ps")._view.footprint.regions.neighbours.nnz == 2 * (60 + 48 + 54)


def test_each_subject_may_have_their_own_mask(rng, tmp_path):
    volumes = rng.normal(size=(2, *SHAPE, 6)).astype(np.float32)
    masks = GRID[..., 0] > -5, GRID[..., 1] < 1
    for name, mask in zip(("01", "02"), masks, strict=True):
        image(mask).to_filename(tmp_path / f"sub-{name}_mask.nii")
    found = search(volumes, mask=tmp_path / "sub-{subject}_mask.nii").table
    emptied = np.where(np.array(masks)[..., None], volumes, np.nan)
    pd.testing.assert_frame_equal(found, search(emptied).table)


def test_refusals(rng):
    volumes = rng.normal(size=(1, *SHAPE, 6))
    for regions, message in [
        ("searchlight", "give the searchlight a radius"),
        ("searchlight:1mm", "holds only one"),
        ("searchlight:6in", "no size of a searchlight"),
        ("searchlight:600mm", "radius in mm is 600"),
        (["searchlight:6mm", "all"], "stands alone"),
    ]:
        with pytest.raises(na.InputError, match=message):
            search(volumes, regions)
    for mask, message in [
        (image(rng.random(SHAPE)), "Threshold it"),
        (image(np.zeros(SHAPE)), "is empty"),
        (image(np.ones(SHAPE), AFFINE + 99 * np.eye(4, k=3)), "do not overlap the mask"),
    ]:
        with pytest.raises(na.InputError, match=message):
            search(volumes, mask=mask)
    apart = [na.from_nilearn(image(volumes[0], a), CONDITIONS) for a in (AFFINE, np.eye(4))]
    with pytest.raises(na.InputError, match="needs subjects in one space"):
        na.parallelism(apart, factors=["a", "b"], regions="searchlight:4mm")


@pytest.fixture(scope="module")
def cerebellum(data):
    folder = data / "mdtb-cerebellum"
    conditions = read_tsv(folder / "info-CondHalf.tsv").merge(
        read_tsv(folder / "demand.tsv"), how="left"
    )
    # PS needs only the mean of the two halves, which is much quicker to search.
    first, second = (np.flatnonzero(conditions["half"] == half) for half in (1, 2))
    assert conditions["cond_name"][first].tolist() == conditions["cond_name"][second].tolist()
    return folder, [
        replace(p, data=(p.data[first] + p.data[second]) / 2, conditions=conditions.loc[first])
        for p in na.read_patterns(sorted(folder.glob("sub-*")), conditions)
    ]


def demand(patterns, **options):
    return na.parallelism(patterns, factors=["demand", "task_name"], permutations=0, **options)


@pytest.mark.usefixtures("blank_pictures")
def test_the_cerebellar_parcels_have_the_values_of_plain_numpy(cerebellum, tmp_path):
    folder, patterns = cerebellum
    atlas, names = next(folder.glob("*dseg.nii")), next(folder.glob("*.lut"))
    result = demand(patterns, regions=atlas, region_names=names)
    found = result.table.query("factor == 'demand'").set_index("region")["ps"]
    expected = {"D3R": 0.2374, "M1R": 0.2322, "D1R": 0.2207, "M4R": -0.035}
    assert len(found) == 32 and found[list(expected)].round(4).to_dict() == expected
    brain = patterns[0].features
    regions = region_set(atlas, names).join(brain, len(brain)).regions
    sizes = dict(zip(regions.names, map(len, regions.members), strict=True))
    assert [sizes[name] for name in ("D3R", "M1R", "D1R")] == [423, 80, 14]
    anyones = np.any([np.isfinite(p.data).all(axis=0) & p.data.any(axis=0) for p in patterns], 0)
    for drawn, whole in zip(result._view.footprint.regions.members, regions.members, strict=True):
        np.testing.assert_array_equal(drawn, whole[anyones[whole]])
    result.save(tmp_path)
    kinds = {"".join(Path(path).suffixes) for path in tmp_path.glob("*stat-ps_*")}
    assert kinds == {".nii.gz", ".dscalar.nii", ".pscalar.nii"}


@pytest.mark.parametrize("min_coverage", [0, pytest.param(0.5, marks=pytest.mark.slow)])
def test_the_cerebellar_searchlight_has_the_values_of_plain_numpy(cerebellum, min_coverage):
    table = demand(cerebellum[1], regions="searchlight:6mm", min_coverage=min_coverage).table
    table = table.query("factor == 'demand'").set_index(["x", "y", "z"])
    assert len(table) == 5446 and table["n_features"].median() == 27
    assert table["ps"].mean() == pytest.approx(0.0852, abs=2e-4 if min_coverage else 5e-5)
    assert table["ps"].idxmax() == (27, -61, -25) and round(table["ps"].max(), 4) == 0.3811
