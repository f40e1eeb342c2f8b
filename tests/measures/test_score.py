"""A user's own statistic gets the engine, the correction, the maps and the report."""

import numpy as np
import pandas as pd
import pytest
from bids_study import write_nifti
from literal import additive, factorial

import neuroabstract as na

pytestmark = pytest.mark.filterwarnings("ignore::neuroabstract.AnalysisWarning")

FACTORS = ["a", "b"]
CONDITIONS = factorial(2, 4, runs=2)


def ps_of_a(gram, cells):
    """The mean cosine between the coding vectors of `a`, written out."""
    sign = np.where(cells["a"] == 1, 1, -1)
    vectors = pd.get_dummies(cells["b"]).to_numpy() * sign[:, None]
    products = vectors.T @ gram @ vectors
    cosines = products / np.sqrt(np.outer(products.diagonal(), products.diagonal()))
    return {"b": 0.0, "a": cosines[np.triu_indices(4, 1)].mean()}


def variance(gram, cells):
    return gram.trace()


@pytest.fixture
def given(rng):
    signal = additive(CONDITIONS, FACTORS, 18, rng) * np.repeat([0.5, 0.25, 0], 6)
    data = signal + rng.normal(size=(4, *signal.shape))
    regions = np.repeat(["strong", "weak", "none"], 6)
    return {"patterns": data, "conditions": CONDITIONS, "factors": FACTORS, "regions": regions}


@pytest.mark.parametrize("null", ["within", "within-run", "free"])
def test_ps_written_by_a_user_has_the_scores_and_p_values_of_ps(given, null):
    options = given | {"null": null, "permutations": 20}
    own = na.score(ps_of_a, **options).table.query("factor == 'a'")
    ours = na.parallelism(**options).table.query("factor == 'a'")
    np.testing.assert_allclose(own[["score", "p", "p_fwe"]], ours[["ps", "p", "p_fwe"]])


def test_the_gram_matrix_is_of_the_centred_cell_means(given):
    table = na.score(variance, **given, permutations=0).table
    means = pd.DataFrame(given["patterns"][0, :, :6]).groupby([CONDITIONS[f] for f in FACTORS])
    found = na.score(variance, **given, permutations=0).subjects["score"][0]
    assert found == pytest.approx(8 * means.mean().var(ddof=0).sum())
    assert "factor" not in table and table["region"].tolist() == ["strong", "weak", "none"]


def test_a_statistic_that_shuffles_cannot_change_is_never_significant(given):
    assert (na.score(variance, **given, permutations=20).table[["p", "p_fwe"]] == 1).all(axis=None)


def test_a_chance_level_gives_a_test_over_subjects(given):
    from scipy.stats import ttest_1samp

    result = na.score(variance, **given, chance=20, test="random-effects", permutations=0)
    each = result.subjects.query("region == 'weak'")["score"]
    assert result.table["p"][1] == pytest.approx(ttest_1samp(each, 20, alternative="greater")[1])
    with pytest.raises(na.InputError, match="no chance level"):
        na.score(variance, **given, test="random-effects")


@pytest.mark.parametrize("value", [None, "high", [1, 2, 3], {"a": 1}, np.eye(2)])
def test_what_is_no_score_is_refused(given, value):
    with pytest.raises(na.InputError, match="Return one number"):
        na.score(lambda gram, cells: value, **given)


@pytest.mark.usefixtures("blank_pictures")
def test_it_is_mapped_saved_and_reported(given, tmp_path):
    for number, data in enumerate(given["patterns"]):
        write_nifti(tmp_path / f"sub-{number}.nii.gz", data, (3, 3, 2))
    images = sorted(tmp_path.glob("*.gz"))
    options = {"factors": FACTORS, "regions": "searchlight:3mm", "permutations": 5}
    result = na.score(ps_of_a, images, CONDITIONS, **options, label="My <cosine>")
    result.save(tmp_path / "out")
    assert list((tmp_path / "out").glob("score*.nii.gz"))
    pd.testing.assert_series_equal(na.load(tmp_path / "out").table["score"], result.table["score"])
    page = na.write_report(tmp_path / "out").read_text("utf-8")
    assert "My &lt;cosine&gt;" in page and "My <cosine>" not in page and "ps_of_a" in page
