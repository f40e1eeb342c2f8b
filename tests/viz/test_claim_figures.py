"""Figures and summaries for claims of more abstraction: each mark is a value of the tables."""

import numpy as np
import pandas as pd
import pytest
from literal import additive, factorial
from matplotlib.text import Text
from scipy import stats

import neuroabstract as na

pytestmark = pytest.mark.filterwarnings("ignore::neuroabstract.AnalysisWarning")

CELLS = factorial(2, 4, runs=4).assign(day=lambda table: table["run"] % 2)
OPTIONS = {"factors": ["a", "b"], "regions": np.repeat(["loud", "soft"], 30), "permutations": 0}


@pytest.fixture(scope="module")
def data():
    """In volts, with the same code at two gains."""
    rng = np.random.default_rng(0)
    code = additive(CELLS, ["a", "b"], 60, rng) * np.repeat([4, 2], 30)
    return 1e-6 * (rng.normal(size=(7, len(CELLS), 60)) + code)


@pytest.fixture(scope="module")
def result(data):
    return na.parallelism(data, CELLS, **OPTIONS)


def test_ps_cv_has_its_interval_and_its_subjects(result):
    axes, rows = result.plot("ps-cv", factor="a").axes[0], result.table.query("factor == 'a'")
    ends = np.array(axes.collections[0].get_segments())[..., 0]
    np.testing.assert_allclose(ends, rows[["ps_cv_low", "ps_cv_high"]])
    _, subjects, estimates, parallel = (line.get_xdata() for line in axes.lines)
    assert parallel == [1, 1] and "parallel" in map(Text.get_text, axes.figure.legends[0].texts)
    np.testing.assert_allclose(estimates, rows["ps_cv"])
    np.testing.assert_allclose(subjects, result.subjects.query("factor == 'a'")["ps_cv"])
    assert np.isfinite(subjects).all()


def test_shape_is_set_against_strength(result):
    axes, rows = result.plot("shape", factor="a").axes[0], result.table.query("factor == 'a'")
    np.testing.assert_allclose(axes.lines[0].get_xydata(), rows[["signal", "ps_cv"]])
    named = {text.get_text(): text.xy[0] for text in axes.texts}
    assert named["loud"] == pytest.approx(4 * named["soft"], rel=0.5, abs=0)


def test_the_cosines_of_the_matrix_average_to_ps(result):
    axes = result.plot("cosines", factor="a", region="soft").axes[0]
    matrix = axes.collections[0].get_array()
    assert matrix.shape == (4, 4) and matrix.mask.diagonal().all()
    ps = result.table.query("factor == 'a' and region == 'soft'")["ps"].item()
    assert matrix.mean() == pytest.approx(ps, abs=1e-5)


def test_a_score_is_scattered_by_subject_with_its_line(result):
    people = pd.DataFrame({"subject": result.record["subjects"], "age": [3, 1, 4, 1, 5, 9, 2]})
    compared = na.compare(result, people[::-1], score="age")
    axes = compared.plot("subjects", factor="a", region="soft").axes[0]
    ps = result.subjects.query("factor == 'a' and region == 'soft'")["ps"]
    np.testing.assert_allclose(axes.lines[0].get_xydata().T, [people["age"], ps])
    fit, (x, y) = stats.linregress(people["age"], ps), axes.lines[1].get_data()
    np.testing.assert_allclose(y, fit.intercept + fit.slope * x)
    assert f"{abs(fit.rvalue):.3g}" in axes.texts[0].get_text()


def test_a_contrast_shows_the_signal_beside_what_was_tested(data):
    made = na.contrast(data, CELLS, between=["loud", "soft"], **OPTIONS)
    own, row = made.subjects.query("factor == 'a'"), made.table.iloc[0]
    for axes, name in zip(made.plot("subjects", factor="a").axes, ("ps", "signal"), strict=True):
        assert [label.get_text() for label in axes.get_xticklabels()] == ["soft", "loud"]
        drawn = [line.get_ydata() for line in axes.lines[:7]]
        np.testing.assert_allclose(drawn, own[[f"{name}_second", f"{name}_first"]])
    assert f"signal_difference is {row.signal_difference:.3g} (p = {row.signal_p:.3g})" in str(made)
    louder = na.contrast(data, CELLS, between=["loud", "soft"], measure="signal", **OPTIONS)
    assert f"difference {row.signal_difference:.3g} [" in str(louder)
    assert 0 < row.signal_difference < 1e-9


def test_a_comparison_of_contrasts_names_their_sides_and_draws_the_scores(data):
    made = na.contrast(data, CELLS, by="day", values=[1, 0], **OPTIONS)
    people = pd.DataFrame({"subject": made.record["subjects"], "age": [3, 1, 4, 1, 5, 9, 2]})
    compared = na.compare(made, people, score="age")
    assert "by day (1 less 0)" in " ".join(compared._methods())
    assert compared.plot("subjects").axes[0].get_xlabel() == "age"


@pytest.mark.parametrize(("kind", "mark", "axis"), [("ps-cv", ">", 0), ("shape", "^", 1)])
def test_an_interval_that_is_cut_at_the_axis_has_a_mark(data, kind, mark, axis):
    result = na.parallelism(data, CELLS, **OPTIONS)
    result.table.loc[0, "ps_cv_high"] = 9
    figure = result.plot(kind)
    (marked,) = (line for axes in figure.axes for line in axes.lines if line.get_marker() == mark)
    assert marked.get_xydata()[:, axis].tolist() == [1.6]
