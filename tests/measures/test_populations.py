"""Contrasts in a pseudo-population, transfer between subjects, and the intervals of accuracies."""

import literal
import numpy as np
import pytest
import realistic
from literal import additive, conjunctive, factorial

import neuroabstract as na

AB = ["a", "b"]
POOLED = {"factors": AB, "level": "pseudo-population"}
CONDITIONS = factorial(2, 4, runs=6).eval("day = run // 3")


def coded(parallelism, n, rng, gain=1.0):
    parts = additive(CONDITIONS, "a", n, rng), conjunctive(CONDITIONS, AB, n, rng)
    return (
        gain
        * np.average(parts, 0, np.sqrt([parallelism, 1 - parallelism]))
        * (np.sqrt(parallelism) + np.sqrt(1 - parallelism))
    )


def session(areas, rng, n=8):
    data = np.hstack([coded(parallelism, n, rng) for parallelism in areas.values()])
    regions = na.Regions.from_labels(np.repeat(list(areas), n))
    return na.Patterns(data + rng.normal(size=data.shape), CONDITIONS, regions=regions)


@pytest.mark.parametrize(
    ("measure", "function", "column"),
    [
        ("ps", na.parallelism, "ps"),
        ("ps_cv", na.parallelism, "ps_cv"),
        ("ccgp", na.ccgp, "accuracy"),
    ],
)
def test_areas_of_different_sessions_differ_by_their_populations_scores(
    rng, measure, function, column
):
    areas = [{"pfc": 0.8}, {"hpc": 0.1}, {"hpc": 0.1, "pfc": 0.8}]
    sessions = [session(areas[n % 3], rng) for n in range(6 if measure == "ccgp" else 15)]
    own = (
        function(sessions, **POOLED, permutations=0)
        .table.query("factor == 'a'")
        .set_index("region")[column]
    )
    result = na.contrast(
        sessions, **POOLED, between=["pfc", "hpc"], measure=measure, permutations=0
    )
    row = result.table.iloc[0]
    assert row["difference"] == pytest.approx(
        own["pfc"] - own["hpc"], abs=0.03 if measure == "ccgp" else 1e-6
    )
    assert row["difference_low"] < row["difference"] < row["difference_high"]
    assert measure == "ccgp" or row["p"] < 0.01
    assert "its pseudo-value took the place of a subject" in " ".join(result._methods())


def test_a_change_of_gain_between_kinds_of_trial_is_no_change_of_shape(rng):
    gains = 1 + CONDITIONS[["day"]].to_numpy()
    sessions = [gains * coded(0.5, 200 * 5, rng) + rng.normal(size=(48, 1000)) for _ in range(10)]
    options = POOLED | {"by": "day", "regions": np.arange(1000) // 5, "permutations": 0}
    table = na.contrast(sessions, CONDITIONS, **options, measure="ps_cv").table[::2]
    assert table["p"].notna().mean() > 0.9 and (table["signal_p"] <= 0.05).mean() > 0.9
    assert literal.within_sampling_error((table["p"] <= 0.05).sum(), 200)


@pytest.mark.parametrize("level", ["subject", "pseudo-population"])
def test_two_windows_differ_by_their_own_scores(rng, level):
    each = (np.dstack([coded(p, 10, rng) for p in (0.1, 0.1, 0.9, 0.9)]) for _ in range(8))
    given = [na.Patterns(x + rng.normal(size=x.shape), CONDITIONS, times="-100:100") for x in each]
    options = {"factors": AB, "level": level, "permutations": 0}
    late, early = (
        na.parallelism(given, window=x, **options).table["ps_cv"][0]
        for x in ("100:300", "-100:100")
    )
    row = na.contrast(
        given, between=["100:300", "-100:100"], measure="ps_cv", **options
    ).table.iloc[0]
    assert row["difference"] == pytest.approx(late - early) and row["p"] < 0.01


def test_an_area_of_too_few_sessions_is_refused(rng):
    sessions = [
        session({"pfc": 0.5} | {"hpc": 0.5} if n < 2 else {"pfc": 0.5}, rng) for n in range(5)
    ]
    with pytest.raises(na.InputError, match="Side hpc: Only 2 sessions have it"):
        na.contrast(sessions, **POOLED, between=["pfc", "hpc"])


@pytest.mark.usefixtures("blank_pictures")
def test_transfer_between_subjects_shows_whose_code_is_the_same(rng, tmp_path):
    common = additive(CONDITIONS, "a", 60, rng)
    data = [
        0.5 * x + rng.normal(size=(48, 60)) + 5 * rng.normal(size=60)
        for x in (common, common, -common)
    ]
    result = na.transfer(data, CONDITIONS, factors=["a"], across="subject", permutations=199)
    table = result.table.set_index(["train", "test"])
    same = [[True, True, False], [True, True, False], [False, False, True]]
    assert (table["p_fwe"].unstack() <= 0.05).to_numpy().tolist() == same
    alone = na.decode(data[0], CONDITIONS, factors=["a"], permutations=0).table["accuracy"][0]
    assert (
        table["accuracy"]["01", "01"] == pytest.approx(alone) and table["cosine"]["01", "03"] < -0.5
    )
    assert "a transfers for 2 of 6 pairs of subjects" in str(result) and "in 3 subjects" in str(
        result
    )
    result.save(tmp_path)
    assert "was trained in each subject" in na.write_report(tmp_path).read_text("utf-8")
    with pytest.raises(na.InputError):
        na.transfer([data[0], data[1][:, 1:]], CONDITIONS, factors=["a"], across="subject")


@pytest.mark.parametrize("n_subjects", [1, 5])
@pytest.mark.parametrize("study", [realistic.independent_noise, realistic.frames_of_trials])
def test_the_interval_of_an_accuracy_covers_the_mean_of_many_studies(study, n_subjects):
    table = realistic.analysed(
        na.decode, realistic.sample(study, n_subjects, code=0.2), permutations=0
    ).table[::2]
    truth = table["accuracy"].mean()
    missed = (table["accuracy_low"] > truth) | (table["accuracy_high"] < truth)
    assert literal.within_sampling_error(missed.sum(), 100)
    assert (table["accuracy_high"] - table["accuracy_low"]).mean() < 6 * table["accuracy"].std()
