"""The angles between main effects, against their definition and planted truths."""

from itertools import permutations
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from bids_study import read_tsv, write_nifti, write_tsv
from literal import additive, conjunctive, factorial, within_sampling_error

import neuroabstract as na


def effects(data, conditions, factor):
    means = pd.DataFrame(data).groupby(conditions[factor].to_numpy()).mean().to_numpy()
    return means - means.mean(axis=0)


def sheared(conditions, cosine, n_features, rng):
    """Two-level factors a and b, on axes of unit length with this cosine."""
    first, second = np.linalg.qr(rng.normal(size=(n_features, 2)))[0].T
    other = cosine * first + np.sqrt(1 - cosine**2) * second
    return np.outer(conditions["a"], first) + np.outer(conditions["b"], other)


def test_overlap_is_that_of_the_second_moments_over_features(rng):
    conditions = factorial(3, 4, 2)
    data = additive(conditions, "abc", 5, rng) + conjunctive(conditions, "abc", 5, rng)
    table = na.angles(data, conditions, factors=[*"abc"]).table
    assert table[["factor", "other"]].sum(axis=1).tolist() == ["ab", "ac", "bc"]
    for row in table.itertuples():
        a, b = (m.T @ m for m in (effects(data, conditions, f) for f in (row.factor, row.other)))
        expected = np.trace(a @ b) / np.sqrt(np.trace(a @ a) * np.trace(b @ b))
        assert row.overlap == pytest.approx(expected) and np.isnan(row.cosine)


def test_the_cosine_multiplies_only_different_runs(rng):
    conditions = factorial(2, 2, runs=4)
    data = 6 * sheared(conditions, -0.4, 20, rng) + rng.normal(size=(16, 20))
    runs = [(conditions["run"] == run).to_numpy() for run in range(4)]
    axes = {f: [effects(data[rows], conditions[rows], f)[1] for rows in runs] for f in "ab"}
    ab, aa, bb = (
        np.mean([axes[f][i] @ axes[g][j] for i, j in permutations(range(4), 2)])
        for f, g in ("ab", "aa", "bb")
    )
    row = na.angles(data, conditions, factors=["a", "b"]).table.iloc[0]
    assert (row["cosine"], row["overlap"]) == pytest.approx(
        (ab / np.sqrt(aa * bb), ab**2 / aa / bb)
    )


@pytest.mark.parametrize("cosine", [-0.6, 0, 0.8])
def test_noise_that_would_halve_a_plain_cosine_does_not_shrink_it(cosine, rng):
    conditions = factorial(2, 2, runs=8)
    mixing = (np.eye(60) + np.eye(60, k=1)) / np.sqrt(2)  # Neighbours share their noise.
    data = [
        2.7 * sheared(conditions, cosine, 60, rng) + rng.normal(size=(32, 60)) @ mixing
        for _ in range(40)
    ]
    table = na.angles(np.array(data), conditions, factors=["a", "b"]).table
    assert table["cosine"][0] == pytest.approx(cosine, abs=0.1)


def test_subjects_whose_axes_point_opposite_ways_still_overlap(rng):
    conditions = factorial(2, 2)
    data = np.array([sheared(conditions, cosine, 5, rng) for cosine in (1, -1)])
    row = na.angles(data, conditions, factors=["a", "b"]).table.iloc[0]
    assert (row["overlap"], row["cosine"]) == pytest.approx((1, 0))


def test_a_missing_cell_does_not_tilt_the_axes(rng):
    conditions = factorial(2, 2).iloc[1:].reset_index(drop=True)
    table = na.angles(sheared(conditions, 0.3, 4, rng), conditions, factors=["a", "b"]).table
    assert table["cosine"][0] == pytest.approx(0.3)


@pytest.mark.filterwarnings("ignore::neuroabstract.AnalysisWarning")
def test_there_is_no_angle_without_two_main_effects(rng):
    conditions = factorial(2, 2, runs=6)
    only_a = np.outer(conditions["a"], rng.normal(size=2000))
    noisy = na.angles(
        only_a + rng.normal(size=only_a.shape),
        conditions,
        factors=["a", "b"],
        regions=np.arange(2000) // 20,
    )
    assert noisy.table["overlap"].isna().mean() > 0.9
    assert "not reliably above zero" in str(noisy.record["not_computed"])
    for data, table in ((only_a, conditions), (only_a, conditions.assign(b=conditions["a"]))):
        assert na.angles(data, table, factors=["a", "b"]).table["overlap"].isna().all()
    with pytest.raises(na.InputError, match="at least two factors"):
        na.angles(only_a, conditions, factors=["a"])


@pytest.mark.usefixtures("blank_pictures")
def test_the_command_gives_the_table_maps_figure_and_report_from_a_geometry(cli, rng):
    conditions = factorial(2, 2, 2, runs=2)
    Path("images").mkdir()
    for subject in "123":
        data = 5 * additive(conditions, "abc", 24, rng) + rng.normal(size=(16, 24))
        write_nifti(f"images/sub-{subject}.nii.gz", data, (2, 3, 4))
    write_nifti("atlas.nii.gz", [np.repeat([1, 2], 12)], (2, 3, 4))
    write_tsv(conditions, "conditions.tsv")
    read = ["--conditions", "conditions.tsv", "--factors", "a,b,c", "--region-set", "atlas.nii.gz"]
    cli("angles", "images", *read, "--out", "direct")
    cli("geometry", "images", *read, "--out", "kept")
    assert "a and c" in cli("angles", "kept", "--out", "later").out

    table = read_tsv("later/angles.tsv")
    pd.testing.assert_frame_equal(table, read_tsv("direct/angles.tsv"))
    for column in ("overlap", "cosine"):
        maps = nib.load(f"later/angles_stat-{column}_statmap.nii.gz").get_fdata()
        np.testing.assert_allclose(maps[0, 0, 0], table[column][:3], rtol=1e-5)
    assert Path("later/angles.png").exists()
    assert "second moments of their main effects" in na.write_report("later").read_text("utf-8")


@pytest.mark.parametrize(
    ("n_subjects", "level"),
    [(1, "subject"), (4, "subject"), (10, "subject"), (10, "pseudo-population")],
)
def test_the_interval_covers_and_the_test_holds_under_noise_of_blocks(rng, n_subjects, level):
    """Each of 200 regions is a simulated study. In the first 150 the axes are orthogonal."""
    conditions, truth = factorial(2, 2, runs=8), np.repeat([0, 0.8], [150, 50])
    data = np.hstack([9 * sheared(conditions, cosine, 10, rng) for cosine in truth])
    data = [
        data + rng.normal(size=data.shape) + 2 * conjunctive(conditions, ["run", "a"], 2000, rng)
        for _ in range(n_subjects)
    ]
    options = {"factors": ["a", "b"], "regions": np.arange(2000) // 10, "level": level}
    table = na.angles(data, conditions, **options, permutations=199).table
    assert within_sampling_error((table["p"][:150] <= 0.05).sum(), 150)
    assert (table["p"][150:] <= 0.05).mean() > 0.7
    assert within_sampling_error(
        ((truth < table["cosine_low"]) | (truth > table["cosine_high"])).sum(), 200
    )


def test_factors_of_many_levels_that_share_directions_are_found(rng):
    conditions = factorial(3, 4, runs=3)
    subjects = []
    for _ in range(8):
        axes = 2 * rng.normal(size=(4, 40))
        other = np.hstack([axes[:, :20], 2 * rng.normal(size=(4, 20))])
        subjects.append(axes[conditions["a"]] + other[conditions["b"]] + rng.normal(size=(36, 40)))
    table = na.angles(subjects, conditions, factors=["a", "b"], regions=np.arange(40) // 20).table
    assert (table["p_fwe"] <= 0.05).tolist() == [True, False]
    assert table["overlap_low"][0] > 0.6 > 0.3 > table["overlap_high"][1]


def test_cells_outside_the_crossing_do_not_count(rng):
    conditions = pd.concat([factorial(2, 2), pd.DataFrame({"a": [2], "b": [2]})], ignore_index=True)
    data = sheared(conditions, 0.3, 4, rng)
    data[-1] = rng.normal(size=4)
    assert na.angles(data, conditions, factors=["a", "b"]).table["cosine"][0] == pytest.approx(0.3)
