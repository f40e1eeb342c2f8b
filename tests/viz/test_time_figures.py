"""Figures over time, and of train by test."""

import numpy as np
import pandas as pd
import pytest
from literal import additive, factorial
from matplotlib.collections import LineCollection, QuadMesh
from scipy import stats

import neuroabstract as na

pytestmark = pytest.mark.filterwarnings("ignore::neuroabstract.AnalysisWarning")

CELLS, TIMES = factorial(3, 4, runs=2), np.array([-10.0, 0, 10, 20, 40, 80])
OPTIONS = {
    "factors": ["a", "b"],
    "regions": np.repeat(["early", "late"], 8),
    "permutations": 199,
    "time_unit": "ms",
}


@pytest.fixture(scope="module")
def subjects():
    """The factor a is coded at 0 and 10 in one region, and at 40 and 80 in the other."""
    rng = np.random.default_rng(0)
    data = rng.normal(size=(5, len(CELLS), 16, len(TIMES)))
    data[:, :, :8, 1:3] += 2 * additive(CELLS, ["a"], 8, rng)[..., None]
    data[:, :, 8:, 4:] += 2 * additive(CELLS, ["a"], 8, rng)[..., None]
    return [na.Patterns(own, CELLS, times=TIMES) for own in data]


@pytest.fixture(scope="module")
def result(subjects):
    return na.parallelism(subjects, **OPTIONS)


def extents(collection, axis):
    return [
        (path.vertices[:, axis].min(), path.vertices[:, axis].max())
        for path in collection.get_paths()
    ]


def cells_of(axes):
    """The values of a matrix, and the box around its outlines."""
    (mesh,) = (each for each in axes.collections if isinstance(each, QuadMesh))
    *_, lines = (each for each in axes.collections if isinstance(each, LineCollection))
    points = np.concatenate(lines.get_segments())
    return mesh.get_array().filled(np.nan), [points.min(0).tolist(), points.max(0).tolist()]


def test_a_course_has_the_t_interval_and_the_planted_stretch(result):
    assert result.kinds[:2] == ("time", "regions-by-time")
    axes = result.plot(factor="a", region="late").axes[0]
    own = result.subjects.query("factor == 'a' and region == 'late'")
    values = own.pivot(index="subject", columns="time", values="ps")
    np.testing.assert_allclose(axes.lines[0].get_xydata().T, [TIMES, values.mean()])
    band, bars, _ = axes.collections
    edges = pd.DataFrame(band.get_paths()[0].vertices).groupby(0)[1].agg(["min", "max"])
    np.testing.assert_allclose(edges.T, stats.ttest_1samp(values, 0).confidence_interval())
    assert extents(bars, 0) == [(30, 100)]
    best = result.table.loc[result.table["ps"].idxmax()]
    assert f"PS is {best.ps:.3f}, in {best.region} at {best.time:g} ms." in str(result)


def test_an_interval_of_the_table_is_drawn_above_chance_as_the_values_are(subjects):
    result = na.decode(subjects, **OPTIONS | {"permutations": 0, "regions": None})
    table = result.table.assign(accuracy_low=0.4, accuracy_high=0.9)
    figure = na.RegionResult({"decode": table}, result.record, None).plot(factor="b")
    np.testing.assert_allclose(extents(figure.axes[0].collections[0], 1), [(0.15, 0.65)])


def test_regions_by_time_are_looked_up_by_name(result):
    shuffled = na.RegionResult(
        {"ps": result.table.sample(frac=1, random_state=0)}, result.record, None
    )
    axes = shuffled.plot("regions-by-time", factor="a").axes[0]
    values, outlined = cells_of(axes)
    expected = result.table.query("factor == 'a'").pivot(
        index="region", columns="time", values="ps"
    )
    np.testing.assert_allclose(values, expected.loc[[t.get_text() for t in axes.get_yticklabels()]])
    assert outlined == [[0.5, -0.5], [5.5, 1.5]]
    assert [float(label.get_text()) for label in axes.get_xticklabels()] == TIMES.tolist()


@pytest.mark.usefixtures("blank_pictures")
def test_a_figure_of_one_moment_shows_the_best_or_the_chosen_one(result, cli):
    rows = result.table.query("factor == 'a'")
    for time, shown in ((None, rows["time"][rows["ps"].idxmax()]), (19, 20)):
        axes = result.plot("bars", factor="a", time=time).axes[0]
        assert axes.get_title() == f"a at {shown:g} ms"
        widths = [bar.get_width() for bar in axes.patches]
        np.testing.assert_allclose(widths, rows["ps"][rows["time"] == shown])
    title = result.plot("null", factor="a", region="early", time=80).axes[0].get_title()
    assert title.startswith("a in early at 80")
    result.save("out")
    assert "from -10 to 80" in cli.fails("plot", "out", "--kind=bars", "--time=99", "--out=a.png")
    assert "all times. Leave out --time" in cli.fails("plot", "out", "--time=0", "--out=a.png")


def test_a_contrast_and_a_comparison_are_drawn_over_time(subjects, result):
    people = pd.DataFrame({"subject": result.record["subjects"], "age": [3, 1, 4, 1, 5]})
    for made, column in (
        (na.contrast(subjects, by="run", **OPTIONS), "difference"),
        (na.compare(result, people, score="age"), "r"),
    ):
        line = made.plot(factor="b", region="early").axes[0].lines[0]
        rows = made.table.query("factor == 'b' and region == 'early'")
        np.testing.assert_allclose(line.get_xydata(), rows[["time", column]])


def test_one_population_is_summarised_by_its_sessions_and_times(subjects):
    options = OPTIONS | {"regions": None, "level": "pseudo-population"}
    result = na.parallelism(subjects, **options)
    first, claim, line, *_ = str(result).splitlines()
    best = result.table.query("factor == 'a'").nlargest(1, "ps").iloc[0]
    assert first == "Parallelism in a pseudo-population of 5 sessions, 1 region × 6 times"
    assert "a is abstract at 4 of 6 times (0 to 10 ms, 40 to 80 ms)" in claim
    assert f"PS is {best.ps:.3f}, at {best.time:g} ms." in line
    assert "bars" not in result.kinds
    rows = result.table.query("factor == 'a'").dropna(subset="ps_cv")
    course = result.plot("ps-cv", factor="a").axes[0]
    band = np.concatenate([path.vertices for path in course.collections[0].get_paths()])
    edges = pd.DataFrame(band).groupby(0)[1].agg(["min", "max"])
    np.testing.assert_allclose(edges, rows[["ps_cv_low", "ps_cv_high"]])
    dots = result.plot("shape", factor="a").axes[0].lines[0].get_xydata()
    np.testing.assert_allclose(dots, rows[["signal", "ps_cv"]])

    moved = na.transfer(subjects, across="time", **options | {"permutations": 0})
    rows = moved.table.query("factor == 'a'")
    on, off = rows.query("train == test"), rows.query("train != test")
    best = off.nlargest(1, "accuracy").iloc[0]
    assert (
        f"mean accuracy is {on.accuracy.mean():.3f} where trained and {off.accuracy.mean():.3f} "
        f"elsewhere (chance 0.333).\n    The largest accuracy of a transfer is {best.accuracy:.3f} "
        f"[{best.accuracy_low:.3f}, {best.accuracy_high:.3f}] (chance 0.333), "
        f"from {best.train:g} ms to {best.test:g} ms."
    ) in str(moved)


def test_checkpoints_are_one_course_on_a_log_axis(subjects):
    steps = [0, 1, 10, 100, 1_000, 10_000]
    result = na.parallelism([na.Patterns(s.data, CELLS, times=steps) for s in subjects], **OPTIONS)
    axes = result.plot(factor="a").axes[0]
    assert axes.get_xscale() == "symlog" and axes.lines[0].get_xdata().tolist() == steps


def test_codes_over_time_have_a_cell_for_each_region_and_time(subjects, result):
    codes = na.codes(result, na.decode(subjects, **OPTIONS | {"permutations": 39}))
    axes = codes.plot("regions-by-time").axes[0]
    abstract = [[0, 1, 1, 0, 0, 0], [0, 0, 0, 0, 1, 1]]
    np.testing.assert_array_equal(axes.collections[0].get_array() == 2, abstract)


def test_transfer_has_training_down_and_testing_across(subjects):
    result = na.transfer(subjects, across="time", **OPTIONS | {"permutations": 39})
    assert result.kinds[:2] == ("transfer", "transfer-cosine") and "bars" not in result.kinds
    rows = result.table.query("factor == 'a' and region == 'late'")
    passed = TIMES.searchsorted(rows.query("p_fwe <= 0.05")[["test", "train"]])
    for kind, column in (("transfer", "accuracy"), ("transfer-cosine", "cosine")):
        axes = result.plot(kind, factor="a", region="late").axes[0]
        values, outlined = cells_of(axes)
        np.testing.assert_allclose(values, rows.pivot(index="train", columns="test", values=column))
        assert outlined == [(passed.min(0) - 0.5).tolist(), (passed.max(0) + 0.5).tolist()]
        assert (axes.get_ylabel(), axes.get_xlabel()) == ("Trained on (ms)", "Tested on (ms)")


def test_a_null_is_found_at_times_with_many_digits(subjects):
    sampled = [na.Patterns(s.data, CELLS, times=np.arange(6) / 256) for s in subjects]
    result = na.parallelism(sampled, **OPTIONS)
    axes = result.plot("null", factor="a", region="early", time=1 / 256).axes[0]
    assert axes.get_title().startswith("a in early at 0.00390625")
    assert sum(bar.get_height() for bar in axes.patches) == OPTIONS["permutations"]
