"""Shape apart from strength: `signal`, and contrasts of any measure between subsets or regions."""

import literal
import numpy as np
import pandas as pd
import pytest
from bids_study import read_json, read_tsv, write_tsv
from literal import additive, conjunctive, factorial
from scipy import stats

import neuroabstract as na
from neuroabstract.analysis.sample import Sample
from neuroabstract.core.patterns import Subject
from neuroabstract.measures import sides

AB, DAY = ["a", "b"], factorial(2, 4, runs=4)
DAYS = pd.concat([DAY.assign(day=1), DAY.assign(day=2, run=DAY["run"] + 4)], ignore_index=True)
BY_DAY = {"factors": AB, "by": "day", "values": [2, 1]}
QUIET = pytest.mark.filterwarnings("ignore::neuroabstract.AnalysisWarning")


def session(rng, gain=0.6, truth=0.5, noise=1, n=80):
    """Coding vectors of `a` whose mean cosine is `truth`."""
    code = truth**0.5 * additive(DAY, "a", n, rng) + (1 - truth) ** 0.5 * conjunctive(
        DAY, AB, n, rng
    )
    return gain * code + noise * rng.normal(size=code.shape)


def study(rng, first, second, n_subjects=14, n=80):
    return [
        np.vstack([session(rng, n=n, **first), session(rng, n=n, **second)])
        for _ in range(n_subjects)
    ]


def by_subject(result, column):
    return result.subjects[column].to_numpy().reshape(-1, len(result.table))


def test_signal_is_the_denominator_per_feature(rng):
    subjects = [session(rng, n=n) for n in (20, 50)]
    result = na.parallelism(subjects, DAY, factors=AB, permutations=0)
    expected = np.array(
        [
            [literal.cross_validated(s, DAY, f, AB, DAY["run"].to_numpy()) for f in AB]
            for s in subjects
        ]
    )
    columns = ["parallel_signal", "signal"]
    np.testing.assert_allclose(result.subjects[columns], expected.reshape(-1, 2))
    np.testing.assert_allclose(result.table[columns], expected.mean(axis=0))
    assert result.table["signal"][0] == pytest.approx(2 * 0.6**2, abs=0.2)


@pytest.mark.parametrize("name", ["decode", "ccgp"])
def test_accuracy_has_the_same_signal_beside_it(rng, name):
    subjects = [session(rng, n=n) for n in (20, 50)]
    options = {"factors": AB, "permutations": 0, "remove_mean": True}
    found, expected = (f(subjects, DAY, **options) for f in (getattr(na, name), na.parallelism))
    np.testing.assert_allclose(found.table["signal"], expected.table["signal"])
    np.testing.assert_allclose(found.subjects["signal"], expected.subjects["signal"])


def test_dimension_has_the_mean_signal_of_the_factors(rng):
    subjects = [session(rng, n=n) for n in (20, 50)]
    expected = by_subject(na.parallelism(subjects, DAY, factors=AB, permutations=0), "signal")
    found = na.dimension(subjects, DAY, factors=AB).subjects["signal"]
    np.testing.assert_allclose(found, expected.mean(axis=1))


@pytest.mark.parametrize(
    ("change", "reason"),
    [({"gain": 1.2}, "`signal` goes with it"), ({"noise": 0.4}, "not confirm")],
)
def test_a_louder_or_cleaner_code_is_not_more_abstract(rng, change, reason):
    subjects = study(rng, {}, change)
    with pytest.warns(na.AnalysisWarning, match=f"strength could explain.*{reason}"):
        plain = na.contrast(subjects, DAYS, **BY_DAY).table.iloc[0]
    shape, signal = (
        na.contrast(subjects, DAYS, measure=name, **BY_DAY).table.iloc[0]
        for name in ("ps_cv", "signal")
    )
    assert plain["p_fwe"] < 0.01 and shape["difference_low"] < 0 < shape["difference_high"]
    assert (signal["p"] < 0.01) == ("gain" in change)
    for name, row in (("signal", signal), ("ps_cv", shape)):
        beside = plain[[f"{name}_difference", f"{name}_p"]].tolist()
        assert beside == pytest.approx(row[["difference", "p"]].tolist())


def test_a_change_of_shape_is_found_without_a_warning(rng):
    subjects = study(rng, {"truth": 0.35}, {"truth": 0.65})
    assert na.contrast(subjects, DAYS, **BY_DAY).table["p_fwe"][0] < 0.01
    result = na.contrast(subjects, DAYS, measure="ps_cv", **BY_DAY)
    row = result.table.iloc[0]
    assert row["p_fwe"] < 0.01 and 0 < row["difference_low"] < 0.3 < row["difference_high"]
    for side, day in (("first", 2), ("second", 1)):
        alone = na.parallelism(subjects, DAYS, factors=AB, select={"day": day}, permutations=0)
        np.testing.assert_allclose(result.table[f"ps_cv_{side}"], alone.table["ps_cv"])
    np.testing.assert_allclose(by_subject(result, "difference").mean(0), result.table["difference"])


@pytest.mark.filterwarnings("ignore:The signal is too weak")
def test_the_gain_of_one_context_is_no_change_of_shape(rng):
    weaker = {"gain": np.where(DAY[["b"]] == 0, 0.3, 1), "truth": 1, "noise": 0.2}
    subjects = study(rng, weaker, weaker | {"gain": 1}, 8)
    beside = [np.hstack(np.split(subject, 2)[::-1]) for subject in subjects]
    regions = {"regions": np.repeat(["x", "y"], 80), "between": ["x", "y"], "factors": AB}
    for given, options in (((subjects, DAYS), BY_DAY), ((beside, DAY), regions)):
        row = na.contrast(*given, measure="ps_cv", permutations=0, **options).table.iloc[0]
        columns = ["difference", "ps_cv_second", "gain_ratio_first", "gain_ratio_second"]
        assert row[columns].tolist() == pytest.approx([0, 1, 1, 0.3], abs=0.03)


@QUIET
@pytest.mark.parametrize("unit", ["trial", "block", "run"])
def test_the_side_with_more_that_is_independent_does_not_win(rng, unit):
    """Both sides have eight frames of each cell, but from two units or from eight."""
    frames = factorial(2, 2, runs=16).rename(columns={"run": "frame"})
    frames["side"] = frames["frame"] // 8
    number = np.where(frames["side"], frames["frame"], frames["frame"] // 4)
    frames[unit] = number if unit == "run" else 4 * number + 2 * frames["a"] + frames["b"]
    frames = frames.drop(columns="frame")
    source = frames.groupby([unit, *AB]).ngroup()
    subjects = [
        additive(frames, "a", 100, rng) + 2 * rng.normal(size=(64, 100))[source] for _ in range(8)
    ]
    row = na.contrast(subjects, frames, factors=AB, by="side", permutations=0).table.iloc[0]
    assert abs(row["difference"]) < 0.05


def test_thinning_takes_the_same_runs_in_every_cell_and_halves_keep_trials_whole(rng):
    def sample(table):
        return Sample([Subject("1", "", table)], AB, {})

    design = sample(factorial(2, 4, runs=8)).designs[0]
    draws = sides.matched_subsets(design, np.array([design.runs < 2, design.runs >= 2]), rng)
    runs = {frozenset(design.runs[second]) for _, second in draws}
    assert len(runs) > 1 and {len(own) for own in runs} == {2} and np.sum(draws) == 10 * 32

    trials = factorial(2, 2, runs=3).drop(columns="run").assign(trial=range(12))
    frames = sample(trials.loc[trials.index.repeat(4)].reset_index(drop=True))
    ((late, early),), _ = sides.subsets(frames, "half", None)
    (trial,) = frames.column("trial")
    assert (late == (trial >= 8)).all() and (early == (trial < 4)).all()


def test_a_code_that_is_louder_and_more_parallel_is_said_to_be_both(rng):
    subjects = study(rng, {"truth": 0.2}, {"truth": 0.8, "gain": 1})
    with pytest.warns(na.AnalysisWarning, match="but so does ps_cv"):
        na.contrast(subjects, DAYS, **BY_DAY)


@QUIET
@pytest.mark.parametrize("truths", [(0.9, 0.9), (0.9, 0.2)])
def test_intervals_cover_with_a_weak_side_and_agree_with_p(rng, truths):
    """Each of 300 regions is a simulated study. Of 3,000 with equal truths, 5.8% were missed."""
    weak, strong = {"gain": 0.35, "truth": truths[0]}, {"gain": 0.9, "truth": truths[1]}
    subjects = study(rng, weak, strong, n_subjects=8, n=300 * 20)
    options = {"regions": np.arange(300).repeat(20), "permutations": 0, "measure": "ps_cv"}
    rows = na.contrast(subjects, DAYS, **options, **BY_DAY).table[::2].dropna(subset="p")
    low, high, truth = rows["difference_low"], rows["difference_high"], truths[1] - truths[0]
    assert len(rows) > 200 and ((rows["p"] <= 0.05) == ((low > 0) | (high < 0))).all()
    missed = ((low > truth) | (high < truth)).sum()
    assert missed > 3 and literal.within_sampling_error(missed, len(rows), 0.06)


def test_a_side_without_signal_is_refused_and_the_record_says_why(rng):
    subjects = study(rng, {"gain": 0}, {})
    with pytest.warns(na.AnalysisWarning, match="too weak to say"):
        result = na.contrast(subjects, DAYS, measure="ps_cv", **BY_DAY)
    assert result.table[["difference", "difference_low", "p", "p_fwe"]].isna().all(axis=None)
    assert result.record["not_computed"][0]["regions"] == ["all"]


@QUIET
@pytest.mark.parametrize(
    ("name", "column", "options"),
    [
        ("decode", "accuracy", {"classifier": "ridge"}),
        ("ccgp", "accuracy", {"average": True}),
        ("shatter", "accuracy", {"splits": 3}),
        ("dimension", "dimension", {"remove_mean": True}),
    ],
)
def test_any_measure_is_contrasted_between_subsets_and_regions(rng, name, column, options):
    subjects = study(rng, {"gain": 0.2}, {}, n_subjects=5, n=24)
    options |= {"factors": AB, "regions": np.repeat(["x", "y"], [8, 16]), "permutations": 0}

    def alone(**more):
        return by_subject(getattr(na, name)(subjects, DAYS, **options, **more), column)

    found = na.contrast(subjects, DAYS, measure=name, by="day", **options).table
    first, second = alone(select={"day": 1}), alone(select={"day": 2})
    np.testing.assert_allclose(found[["t", "p"]].T, stats.ttest_rel(first, second))
    assert (found["signal_difference"] < 0).all()
    found = na.contrast(subjects, DAYS, measure=name, between=["y", "x"], **options).table
    x, y = np.split(alone(), 2, axis=1)
    expected = stats.ttest_rel(y, x)
    np.testing.assert_allclose(found["p"], expected.pvalue)
    np.testing.assert_allclose(
        found[["difference_low", "difference_high"]].T, expected.confidence_interval()
    )
    assert set(found["region"]) == {"y less x"}


@QUIET
def test_regions_are_contrasted_at_each_time_and_corrected_by_clusters(rng):
    truths = [0.2, 0.2, 0.9, 0.9, 0.9, 0.2]
    subjects = [
        na.Patterns(
            np.dstack(
                [np.hstack([session(rng, 1, t, n=30), session(rng, 0.6, 0.2)]) for t in truths]
            ),
            DAY,
            times=np.arange(6) / 10,
        )
        for _ in range(10)
    ]
    options = {"factors": AB, "regions": np.repeat(["x", "y"], [30, 80]), "measure": "ps_cv"}
    result = na.contrast(subjects, between=["x", "y"], correction="cluster", **options)
    rows = result.table[result.table["factor"] == "a"]
    assert rows["time"][rows["p_fwe"] <= 0.05].tolist() == [0.2, 0.3, 0.4]
    assert result.tables["contrast_clusters"].iloc[0][["start", "stop"]].tolist() == [0.2, 0.4]


def test_sides_that_cannot_be_contrasted(rng):
    subjects = np.array(study(rng, {}, {}, n_subjects=6, n=10))

    def fails(message, rows=slice(None), **options):
        with pytest.raises(na.InputError, match=message):
            na.contrast(subjects[:, rows], DAYS[rows], factors=AB, **options)

    full = ((DAYS["day"] == 1) | (DAYS["a"] + DAYS["b"] > 0)).to_numpy()
    fails("No trial of a=0, b=0 has day 2", full, by="day", measure="ps_cv")
    with pytest.warns(na.AnalysisWarning, match="No trial of a=0, b=0 has day 2"):
        na.contrast(subjects[:, full], DAYS[full], factors=AB, by="day")
    fails("Too few cells have two runs on both sides", by="run", values=[0, 1], measure="signal")
    fails("with run 0: Decoding holds out runs", by="run", values=[0, 1], measure="decode")
    fails("'a' is a factor", by="a", measure="ps_cv")
    fails("Say what to contrast")
    fails("Say what to contrast", by="day", between=["x", "y"])
    fails("takes two", between=["x"])
    fails("no region 'x'", between=["x", "all"])
    fails("names 'all' twice", between=["all", "ALL"])
    fails("ps has no use for `classifier`", by="day", classifier="ridge")


@pytest.mark.usefixtures("blank_pictures")
def test_the_command_and_its_methods(cli, rng):
    for number, subject in enumerate(study(rng, {"truth": 0.2}, {"truth": 0.8}, 7)):
        np.save(f"sub-{number}.npy", subject)
    write_tsv(DAYS, "trials.tsv")
    given = [f"sub-{number}.npy" for number in range(7)]
    options = "--conditions trials.tsv --factors a,b --by day=2,1 --measure ps_cv"
    assert "Cross-validated PS by day (2 less 1)" in cli("contrast", *given, *options.split()).out
    assert read_tsv("contrast/contrast.tsv")["p_fwe"][0] < 0.05
    assert read_json("contrast/contrast.json")["settings"]["measure"] == "ps_cv"
    page = na.write_report("contrast").read_text(encoding="utf-8")
    assert "by day (2 less 1)" in page and "t distribution" in page and "thinned" not in page
