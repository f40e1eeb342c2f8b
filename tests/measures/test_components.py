"""The components of a code: against an analysis of variance, real data and planted models."""

import literal
import numpy as np
import pandas as pd
import pytest
import realistic
from bids_study import read_tsv, write_tsv
from literal import additive, conjunctive, factorial
from scipy.spatial.distance import pdist, squareform

import neuroabstract as na

AB, CONDITIONS = ["a", "b"], factorial(4, 3, runs=3)


def test_variances_are_those_of_a_cross_validated_analysis_of_variance(rng):
    data = (
        additive(CONDITIONS, AB, 7, rng)
        + conjunctive(CONDITIONS, AB, 7, rng)
        + rng.normal(size=(36, 7))
    )
    runs = data.reshape(3, 4, 3, 7)
    runs = runs - runs.mean(axis=(1, 2), keepdims=True)
    a, b = (runs.mean(axis=axis, keepdims=True) + 0 * runs for axis in (2, 1))
    products = [np.einsum("pijf,qijf->pq", x, x) / 12 / 7 for x in (a, b, runs - a - b)]
    expected = np.array([own[np.triu_indices(3, 1)].mean() for own in products])
    table = na.components(data, CONDITIONS, factors=AB).table
    assert table["term"].tolist() == ["a", "b", "a:b"]
    np.testing.assert_allclose(
        table[["variance", "share"]].T, [expected, expected / expected.sum()]
    )


def test_real_fingers_and_hands(data):
    folder = data / "finger-hand"
    table = na.components(folder, folder / "conditions.tsv", factors=["finger", "hand"]).table
    np.testing.assert_allclose(table["share"], [0.3452, 0.5653, 0.0895], atol=5e-5)
    assert (table["p"] <= 0.05).all() and (table["share_low"] < table["share"]).all()


@pytest.mark.parametrize(
    "study",
    [realistic.blocks_in_runs, realistic.a_factor_between_runs, realistic.arbitrary_categories],
)
def test_a_term_that_is_not_there_is_found_at_the_nominal_rate(study):
    def beside_b(own, shared):
        data, rows = study(own, shared)
        return data + realistic.each_of(own, rows["b"]), rows

    cases = (1, "subject"), (4, "subject"), (7, "subject"), (7, "pseudo-population")
    n = sum(
        realistic.n_found(na.components, beside_b, n, seed, level=x)
        for seed, (n, x) in enumerate(cases)
    )
    assert literal.within_sampling_error(n, 400)
    assert realistic.n_found(na.components, beside_b, 7, code=1.5) > 90


@pytest.fixture
def ordered(rng):
    """The levels of `a` lie on a line, which holds 1.25 of the variance, and `b` holds 2/3."""
    return [
        np.outer(CONDITIONS["a"], np.sign(rng.normal(size=400)))
        + additive(CONDITIONS, "b", 400, rng)
        + rng.normal(size=(36, 400))
        for _ in range(6)
    ]


@pytest.mark.usefixtures("blank_pictures")
def test_a_model_takes_its_share_in_every_form(ordered, cli):
    line = squareform(pdist(np.arange(4.0)[:, None], "sqeuclidean"))
    whole, order = np.kron(line, np.ones((3, 3))), [2, 0, 3, 1]
    named = pd.DataFrame(line[np.ix_(order, order)], pd.Index(order, name="a"), list("wxyz"))
    np.save("whole.npy", whole)
    np.savetxt("whole.csv", whole, delimiter=",")
    named.rename_axis("A").to_csv("line.csv", sep=";")
    for given in (
        {"line": whole},
        {"line": named},
        "line=whole.npy",
        ["line=whole.csv"],
        "line=line.csv",
    ):
        table = na.components(ordered, CONDITIONS, factors=AB, models=given).table.set_index("term")
        np.testing.assert_allclose(table["variance"], [0, 2 / 3, 0, 1.25], atol=0.06)
        assert table["p"]["line"] <= 0.05

    for number, own in enumerate(ordered):
        np.save(f"sub-{number}.npy", own)
    write_tsv(CONDITIONS, "rows.tsv")
    cli("geometry", "sub-*.npy", "--conditions=rows.tsv", "--factors=a,b")
    assert (
        "The share for line is significant"
        in cli("components", "geometry", "--models", "line=line.csv").out
    )
    np.testing.assert_allclose(
        read_tsv("components/components.tsv")["share"], table["share"], atol=1e-8
    )
    assert "and each model RDM" in na.write_report("components").read_text("utf-8")


def test_levels_match_with_a_decimal_comma_or_a_point(ordered, tmp_path):
    line = squareform(pdist(np.arange(4.0)[:, None], "sqeuclidean"))
    named = pd.DataFrame(line, pd.Index(np.arange(4) / 4, name="a"), list("wxyz"))
    named.to_csv(saved := tmp_path / "line.csv", sep=";", decimal=",")
    rows = CONDITIONS.assign(a=CONDITIONS["a"] / 4)
    tables = [
        na.components(ordered, rows, factors=AB, models={"line": model}).table
        for model in (named, saved)
    ]
    pd.testing.assert_frame_equal(*tables)


@pytest.mark.parametrize(
    ("model", "rows", "message"),
    [
        (np.ones((5, 5)) - np.eye(5), CONDITIONS, "5 × 5 numbers"),
        (np.ones((12, 12)), CONDITIONS, "no RDM"),
        (np.ones((12, 12)) - np.eye(12), CONDITIONS, "nothing of its own"),
        (np.ones((12, 12)) - np.eye(12), CONDITIONS[::-1], "Name them, in columns for a, b"),
        (pd.DataFrame({"a": [0, 1], "x": [0, 1], "y": [1, 0]}), CONDITIONS, "No row is of 2"),
    ],
)
def test_a_model_that_cannot_serve_is_refused(ordered, model, rows, message):
    with pytest.raises(na.InputError, match=f"Model mine: .*{message}"):
        na.components(ordered[0], rows.reset_index(drop=True), factors=AB, models={"mine": model})


def test_missing_cells_and_no_repeats(rng):
    cells = factorial(2, 2)[1:].reset_index(drop=True)
    result = na.components(additive(cells, "a", 5, rng), cells, factors=AB)
    np.testing.assert_allclose(result.table["share"], [1, 0, 0], atol=1e-9)
    assert result.table["p"].isna().all() and "cannot be tested: that takes three" in str(result)
