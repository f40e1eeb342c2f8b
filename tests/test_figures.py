"""Figures: what they hold, and that every kind is drawn in every format."""

from itertools import product
from pathlib import Path

import numpy as np
import pytest
from literal import additive, factorial
from scipy.spatial.distance import pdist

import neuroabstract as na

CELLS = factorial(3, 3, 2).assign(a=lambda table: table["a"].map({0: "$x^$", 1: "_y", 2: "z"}))
OPTIONS = {"factors": [*"abc"], "permutations": 99}


@pytest.fixture
def result(rng):
    data = rng.normal(size=(3, 18, 20)) + additive(CELLS, ["b"], 20, rng)
    return na.parallelism(
        data, CELLS, regions=np.repeat(["$p$", "q"], 10), shuffle="shared", **OPTIONS
    )


def test_every_kind_is_drawn_from_a_saved_result(cli, result):
    result.save("out")
    assert result.kinds == ("bars", "pairs", "null", "geometry", "geometry-3d")
    for kind in result.kinds:
        cli("plot", "out", "--kind", kind, "--out", f"{kind}.svg")
        assert "$p$" in Path(f"{kind}.svg").read_text()
    for name, start in (("a.png", b"\x89PNG"), ("a.PDF", b"%PDF")):
        cli("plot", "out", "--factor", "b", "--out", name)
        assert Path(name).read_bytes().startswith(start)
    assert "names no format" in cli.fails("plot", "out", "--out", "a.doc")
    assert "choose one of bars" in cli.fails("plot", "out", "--kind", "flat", "--out", "b.png")
    assert "no region 'z'" in cli.fails("plot", "out", "--kind=null", "--region=z", "--out=b.png")
    assert "<img" in result._repr_html_() and result.plot()._repr_png_().startswith(b"\x89PNG")


def test_the_null_histogram_holds_every_shuffle_and_agrees_with_p(result):
    for row in result.table.itertuples():
        bins = result.tables["ps_null"].query("region == @row.region and factor == @row.factor")
        n = result.record["tests"][row.factor]["shuffles"]
        larger = round(row.p * (n + 1)) - 1
        assert bins["count"].sum() == n
        assert bins["count"][bins["low"] > row.ps].sum() <= larger
        assert larger <= bins["count"][bins["high"] >= row.ps - 1e-5].sum()


@pytest.mark.filterwarnings("ignore::neuroabstract.AnalysisWarning")
@pytest.mark.parametrize("null", ["within", "within-run"])
def test_a_three_dimensional_geometry_is_drawn_as_it_is(rng, null):
    cells, points = factorial(2, 3, 2, runs=2), rng.normal(size=(12, 3))
    number = cells.groupby([*"abc"]).ngroup()
    data = [points[number] @ np.linalg.qr(rng.normal(size=(n, 3)))[0].T * n for n in (5, 9)]
    found = na.parallelism(data, cells, null=null, **OPTIONS).tables["ps_geometry"]
    ratios = pdist(found[[*"xyz"]]) / pdist(points)
    np.testing.assert_allclose(ratios, ratios.mean(), rtol=2e-3)


def test_a_fit_draws_a_dot_for_every_run(study):
    for subject, run in product(("01", "02"), "12"):
        study.run(subject, run).write()
    fit = study.fit()
    np.testing.assert_allclose(fit.plot().axes[2].lines[0].get_ydata(), fit.table["max_vif"])
    assert "<img" in fit._repr_html_() and study.fit(dry_run=True)._repr_html_() is None
