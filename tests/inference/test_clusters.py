"""Cluster mass and TFCE, against MNE and a planted truth."""

import numpy as np
import pandas as pd
import pytest
from literal import additive, factorial
from mne.stats import combine_adjacency, permutation_cluster_1samp_test
from scipy import ndimage, sparse, stats

import neuroabstract as na
from neuroabstract.inference.clusters import Clustering

GRID = sparse.csr_array(combine_adjacency(6, 7, 5))
FACTORS = {"factors": ["a", "b"]}


@pytest.fixture
def maps(rng):
    smooth = ndimage.gaussian_filter(rng.normal(size=(7, 6, 7, 5)), (0, 1, 1, 1))
    return (smooth + 0.05).reshape(7, -1)


def with_mne(maps, threshold, tail, permutations):
    options = {"adjacency": sparse.coo_matrix(GRID), "out_type": "indices", "verbose": "error"}
    return permutation_cluster_1samp_test(maps, threshold, permutations, tail, **options)


def test_tfce_equals_mnes(maps):
    expected = with_mne(maps, {"start": 0, "step": 0.1}, 1, 2)[0]
    found = Clustering(GRID, None).enhanced(stats.ttest_1samp(maps, 0).statistic)
    np.testing.assert_allclose(found, np.abs(expected), atol=1e-9)


def test_clusters_and_their_exact_p_equal_mnes(maps):
    t, clusters, p, _ = with_mne(maps, 2.3, 0, 1000)
    flips = 1 - 2 * (np.arange(1, 128)[:, None] >> np.arange(7) & 1)
    null = stats.ttest_1samp(flips[..., None] * maps, 0, axis=1).statistic
    found = Clustering(GRID, 2.3)(t, [null], two_sided=True)
    assert len(clusters) == found["cluster"].max() > 2
    for (members,), expected in zip(clusters, p, strict=True):
        number = found["cluster"][members[0]]
        assert np.flatnonzero(found["cluster"] == number).tolist() == sorted(members)
        assert found["p_fwe"][members] == pytest.approx(expected)
    assert (found["p_fwe"][found["cluster"] == 0] == 1).all()


@pytest.mark.parametrize("correction", ["cluster", "tfce"])
@pytest.mark.parametrize("function", [na.parallelism, na.decode])
def test_a_planted_stretch_of_time_is_one_cluster(rng, tmp_path, function, correction):
    conditions = factorial(3, 4, runs=3)
    data = rng.normal(size=(5, 36, 8, 20))
    data[..., 8:14] += additive(conditions, ["a"], 8, rng)[..., None]
    subjects = [na.Patterns(x, conditions, times=np.arange(20)) for x in data]
    result = function(subjects, **FACTORS, correction=correction, permutations=99)
    (found,) = result.tables[f"{result._name}_clusters"].query("p_fwe <= 0.05").itertuples()
    assert (found.factor, found.cluster) == ("a", 1)
    assert found.start in (7, 8) and found.stop in (13, 14) and 8 <= found.time < 14
    assert found.peak == result.table.iloc[:, 3].max()
    result.save(tmp_path)
    assert {"cluster": "cluster mass", "tfce": "E = 0.5"}[correction] in " ".join(
        na.load(tmp_path)._methods()
    )


@pytest.mark.filterwarnings("ignore::neuroabstract.AnalysisWarning")
@pytest.mark.parametrize("correction", ["cluster", "tfce"])
@pytest.mark.parametrize("test", ["random-effects", "contrast", "groups", "f"])
def test_tests_over_subjects_cluster_their_t(rng, test, correction):
    conditions = factorial(2, 3, runs=4)
    data = (noise := rng.normal(size=(9, 24, 8, 16))).copy()
    code = additive(conditions, ["a"], 8, rng)[..., None]
    data[:5, 12:, :, 3:8] += 3 * code[12:]
    data[5:, :12, :, 10:14] += 3 * code[:12]
    if test == "f":  # Each group has its own variance, which two subjects cannot tell.
        planted = data - noise
        data = np.vstack([data, *(planted + rng.normal(size=(2, *data.shape)))])
    subjects = [na.Patterns(x, conditions, times=np.arange(16)) for x in data]
    options, tail = {"correction": correction}, 0
    if correction == "cluster":
        options["cluster_threshold"] = 1.5
    if test == "contrast":
        result = na.contrast(subjects, **FACTORS, by="half", **options)
    elif test == "random-effects":
        result, tail = na.parallelism(subjects, **FACTORS, test=test, **options), 1
    else:
        groups = "xxxxxyyyy" if test == "groups" else 3 * "xxxzzyyyy"
        people = pd.DataFrame({"subject": range(1, 1 + len(data)), test: [*groups]})
        source = na.parallelism(subjects, **FACTORS, permutations=0)
        result = na.compare(source, people, groups=test, **options)
    rows = result.table.query("factor == 'a'")
    t = (rows["f"] ** 0.5 if test == "f" else rows["t"]).to_numpy()
    clusters = result.tables[f"{result._name}_clusters"].query("factor == 'a'")
    assert clusters["size"].sum() == (rows["cluster"] > 0).sum()
    if correction == "cluster":
        assert (rows["cluster"] > 0).tolist() == ((t if tail else abs(t)) > 1.5).tolist()
    if test in ("groups", "f"):
        found = clusters.query("p_fwe <= 0.05")
        assert len(found) == 2 and found["size"].between(4, 7).all()
        assert np.sign(found["peak"]).prod() == (1 if test == "f" else -1)
    elif correction == "cluster":
        scores = result.subjects.query("factor == 'a'").iloc[:, 4].to_numpy().reshape(9, -1)
        flips = 1 - 2 * (np.arange(512)[:, None] >> np.arange(9) & 1)
        null = stats.ttest_1samp(flips[..., None] * scores, 0, axis=1).statistic
        largest = np.array([max(heaviest(x), 0 if tail else heaviest(-x)) for x in null])
        assert rows["p_fwe"].min() == pytest.approx((largest >= largest[0] - 1e-9).mean())
    else:
        scores = result.subjects.query("factor == 'a'").iloc[:, 4].to_numpy().reshape(9, -1)
        threshold = {"start": 0, "step": 0.1}
        p = permutation_cluster_1samp_test(scores, threshold, 1024, tail, verbose="error")[2]
        np.testing.assert_allclose(rows["p_fwe"], p, atol=2.1 / 512)


def heaviest(t):
    labels, n = ndimage.label(t > 1.5)
    return ndimage.sum(t, labels, range(1, n + 1)).max(initial=0)


def test_regions_with_no_neighbours_are_refused(rng):
    with pytest.raises(na.InputError, match="no neighbours"):
        na.parallelism(
            rng.normal(size=(12, 4)),
            factorial(3, 4),
            **FACTORS,
            regions=[*"xxyy"],
            correction="tfce",
        )


def test_a_threshold_that_would_not_be_used_is_refused():
    with pytest.raises(na.InputError, match="cluster_threshold` needs correction='cluster'"):
        na.parallelism(np.eye(12), factorial(3, 4), **FACTORS, cluster_threshold=3)


def test_the_strongest_of_very_many_regions_keep_their_figures(rng):
    conditions, labels = factorial(3, 4), np.arange(2100).repeat(3)
    data = rng.normal(size=(12, 6300))
    data[:, -3:] += 50 * additive(conditions, ["a"], 3, rng)
    result = na.parallelism(data, conditions, **FACTORS, regions=labels, permutations=30)
    alone = na.parallelism(data[:, -3:], conditions, **FACTORS, permutations=30)
    for name, columns in (("ps_geometry", [*"xyz"]), ("ps_null", ["low", "count"])):
        table = result.tables[name]
        assert table["region"].nunique() == 2000
        found = table.loc[table["region"] == "2099", columns]
        np.testing.assert_allclose(found.abs(), alone.tables[name][columns].abs(), atol=1e-4)
