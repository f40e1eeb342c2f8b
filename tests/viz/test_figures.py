"""Figures: what they hold, and that every kind is drawn in every format."""

from itertools import product
from pathlib import Path
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from literal import additive, factorial
from scipy.spatial.distance import pdist

import neuroabstract as na
from neuroabstract.viz.view import KINDS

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
    assert result.kinds == ("bars", "pairs", "cosines", "null", "geometry", "geometry-3d")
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


def test_dollar_signs_stay_text_in_titles_legends_and_ticks(cli, rng):
    stakes, groups = ["$1_$5", "$10_$50"], ["$5_$10", r"\$ $^$"]
    table = factorial(2, 2, runs=4).rename(columns={"b": "$b_$"})
    table["stake"] = np.where(table["run"] < 2, *stakes)
    data, options = rng.normal(size=(8, 16, 10)), {"factors": ["a", "$b_$"], "n_jobs": 1}
    people = pd.DataFrame({"subject": range(1, 9), "group": 4 * groups})
    scores = na.parallelism(data, table, permutations=0, **options)
    with matplotlib.rc_context({"axes.formatter.use_mathtext": True}):
        for result, labels in (
            (na.compare(scores, people, groups="group"), groups),
            (na.contrast(data, table, by="stake", **options), stakes),
        ):
            figure = result.plot()
            figure.axes[0].text(0, 0, r"$\Delta$")  # A user's own formula still is one.
            figure.savefig("figure.svg")
            words = "".join(ElementTree.parse("figure.svg").getroot().itertext())
            assert all(label in words for label in [*labels, "$b_$", "Δ"])
            assert "mathdefault" not in words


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


def panel_names(axes):
    return [label.get_text() for label in axes.get_yticklabels()]


@pytest.mark.filterwarnings("ignore::neuroabstract.AnalysisWarning")
def test_each_factor_shows_its_own_best_and_significant_regions(rng):
    data, labels = rng.normal(size=(4, 18, 80 * 6)), np.arange(80).repeat(6)
    data[..., : 30 * 6] += 3 * additive(CELLS, ["b"], 30 * 6, rng)
    data[..., -3 * 6 :] += additive(CELLS, ["c"], 3 * 6, rng)
    result = na.parallelism(data, CELLS, regions=labels, **OPTIONS)
    for axes, (_, rows) in zip(result.plot().axes, result.table.groupby("factor"), strict=True):
        names, by_name = panel_names(axes), rows.set_index("region")
        assert names[:5] == by_name["ps"].nlargest(5).index.tolist()
        assert set(by_name.query("p_fwe <= 0.05").index) <= set(names) and len(names) < 46
        np.testing.assert_allclose([bar.get_width() for bar in axes.patches], by_name["ps"][names])
    assert {"77", "78", "79"} <= set(names)


def test_the_help_and_the_manual_name_every_kind(cli):
    manual = (Path(__file__).parents[2] / "docs/figures.md").read_text()
    printed = "".join(cli("plot", "--help").out.split())
    for kind in KINDS:
        assert f"{kind}:" in printed and f"`{kind}`" in manual
        assert f"{kind}:" in "".join(na.RegionResult.plot.__doc__.split())


def test_a_region_whose_details_were_not_kept_is_refused_with_the_reason(result):
    weaker = result.table.query("factor == 'b'").nsmallest(1, "ps")["region"].item()
    tables = {
        name: table[table["region"] == weaker] if name in ("ps_null", "ps_geometry") else table
        for name, table in result.tables.items()
    }
    cut = na.RegionResult(tables, result.record, None)
    for kind in ("null", "geometry"):
        assert cut.plot(kind, factor="b").axes[0].get_title().startswith(f"b in {weaker}")
        with pytest.raises(na.InputError, match="only for its strongest 1 region"):
            cut.plot(kind, region=({"$p$", "q"} - {weaker}).pop())


def test_the_geometry_names_each_context_at_one_of_its_cells(result):
    axes = result.plot("geometry", factor="b", region="q").axes[0]
    design = result.tables["ps_cells"].pivot(index="cell", columns="factor", values="level")
    points = result.tables["ps_geometry"].query("region == 'q'").set_index("cell")[["x", "y"]]
    assert len(axes.texts) == 6
    for text in axes.texts:
        (cell,) = points.index[(points == list(text.xy)).all(axis=1)]
        assert text.get_text() == f"{design['a'][cell]}, {design['c'][cell]}"
