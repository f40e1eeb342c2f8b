"""Sessions side by side, on simulated spikes and on real ones."""

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from bids_study import read_tsv
from literal import additive, factorial

import neuroabstract as na
from neuroabstract.decoding.pseudo_trials import even_averages

POOLED = {"factors": ["a", "b"], "level": "pseudo-population", "permutations": 39}


def sessions(rng, gain, n=6):
    found = []
    for number in range(n):
        cells = factorial(3, 4)
        trials = cells.loc[cells.index.repeat(rng.integers(7, 12, 12))].reset_index(drop=True)
        code = gain * additive(trials, ["a"], 2 + number, rng)
        found.append(na.Patterns(rng.poisson(np.exp(2 + code)), trials, subject=f"day{number}"))
    return found


def test_even_averages_keep_the_mean_and_share_no_noise():
    weights = even_averages(np.eye(11), np.arange(11) % 4)
    np.testing.assert_allclose(weights.mean(axis=0), 1 / 11)
    np.testing.assert_allclose(weights.sum(axis=1), 1)
    np.testing.assert_allclose(weights @ weights.T, np.eye(4) * 4 / 11, atol=1e-12)
    np.testing.assert_allclose(
        even_averages(np.eye(8), np.arange(8) % 4), np.tile(np.eye(4), 2) / 2, atol=1e-12
    )


@pytest.mark.filterwarnings("ignore:This test can give")
def test_ps_is_that_of_all_cell_means_side_by_side(rng, tmp_path):
    given = sessions(rng, 0.3)
    means = [
        pd.DataFrame(s.data).groupby([s.conditions["a"], s.conditions["b"]]).mean() for s in given
    ]
    shuffled = POOLED | {"null": "within"}
    expected = na.parallelism(np.hstack(means), factorial(3, 4), **shuffled | {"level": None})
    result = na.parallelism(given, **shuffled)
    np.testing.assert_allclose(result.table[["ps", "p"]], expected.table[["ps", "p"]])
    first = result.table.iloc[0]
    assert first["ps_cv_low"] < 1 < first["ps_cv_high"] and first["n_subjects"] == 6
    result.save(tmp_path)
    assert "the sums of the sessions" in na.write_report(tmp_path).read_text()

    cleaned = na.parallelism(given, **POOLED, remove_mean=True)
    expected = na.parallelism(
        np.hstack(means), factorial(3, 4), **POOLED | {"level": None}, remove_mean=True
    )
    np.testing.assert_allclose(cleaned.table["ps"], expected.table["ps"])
    assert cleaned.record["pseudo_trials"] == 7


@pytest.mark.parametrize("function", [na.decode, na.ccgp])
def test_no_trial_is_on_both_sides_of_a_fold(rng, function):
    """Each trial has a feature of its own, so one that was seen in training would be recognised."""
    marked = [
        na.Patterns(np.eye(len(s.data)) + 1e-3 * rng.normal(size=2 * [len(s.data)]), s.conditions)
        for s in sessions(rng, 0, n=2)
    ]
    table = function(marked, **POOLED).table
    assert (table["accuracy"] < table["chance"] + 0.15).all()
    assert function(sessions(rng, 0.3), **POOLED).table["accuracy"][0] > 0.9


def test_neurons_recorded_together_keep_their_trials_together(rng):
    """Only the difference of two neurons holds the code, under noise that they share."""
    trials = factorial(2, 2, runs=20).drop(columns="run")
    noise = 10 * rng.normal(size=(80, 1)) + 0.01 * rng.normal(size=(80, 2))
    pair = na.Patterns(noise + np.outer(trials["a"], [1, 0]), trials)
    result = na.decode([pair], **POOLED, classifier="ridge", alpha=1e-4)
    assert result.table["accuracy"][0] == pytest.approx(1)


def test_a_session_that_lacks_a_cell_is_left_out_and_named(rng):
    first, *rest = sessions(rng, 0.3)
    keep = first.conditions.eval("a > 0 or b > 0").to_numpy()
    short = na.Patterns(first.data[keep], first.conditions[keep], subject="short")
    with pytest.warns(na.AnalysisWarning, match="Left out session short"):
        result = na.decode([short, *rest], **POOLED)
    pd.testing.assert_frame_equal(result.table, na.decode(rest, **POOLED).table)


def test_sessions_bring_their_own_regions(rng):
    given = [
        na.Patterns(s.data, s.conditions, regions=na.Regions.from_labels([area] * s.data.shape[1]))
        for s, area in zip(sessions(rng, 0.3), "xyxyxy", strict=True)
    ]
    table = na.dimension(given, **POOLED | {"permutations": 0}).table
    assert table[["region", "n_features"]].to_numpy().tolist() == [["x", 12], ["y", 15]]


def test_object_position(data):
    trials = read_tsv(data / "object-position/trials.tsv").groupby("session")
    days = [
        na.Patterns(
            np.load(data / f"object-position/ses-{day}.npy"), rows, times=range(-500, 500, 50)
        )
        for day, rows in trials
    ]
    options = {"factors": ["object", "position"], "level": "pseudo-population"}
    table = na.parallelism(days, **options, correction="cluster", permutations=199).table
    objects = table[table["factor"] == "object"].set_index("time")
    expected = {0: -0.0508, 50: 0.0534, 100: 0.5296, 150: 0.5156, 250: 0.4772, 450: 0.3106}
    np.testing.assert_allclose(objects["ps"][list(expected)], list(expected.values()), atol=1e-4)
    assert (objects["p_fwe"].loc[:0] > 0.05).all() and (objects["p_fwe"].loc[100:] <= 0.05).all()

    window = [na.Patterns(day.data[..., 12:].mean(axis=2), day.conditions) for day in days]
    assert na.dimension(window, **options).table["dimension"][0] == pytest.approx(4.986, abs=1e-3)
    options |= {"classifier": "correlation", "normalize": "feature", "permutations": 0}
    found = na.transfer(window, **options, across="position").table["accuracy"]
    published = [94, 85, 72, 81, 97, 73, 65, 66, 91]  # NeuroDecodeR's generalisation tutorial
    assert np.abs(100 * found - published).mean() < 5


@pytest.mark.usefixtures("blank_pictures")
def test_the_report_speaks_of_sessions(rng, tmp_path):
    na.parallelism(sessions(rng, 0.3), **POOLED).save(tmp_path)
    page = na.write_report(tmp_path).read_text()
    assert "in 6 sessions, with all features as one region" in page
    assert "6 of 6 sessions" in page and "6 subjects" not in page


AREAS = {"day10": [*"IIII"], "day2": [*"IVIVIV"], "day1": [*"VVIII"]}
NEURONS = pd.DataFrame(
    [(day, n, area) for day, areas in AREAS.items() for n, area in enumerate(areas)],
    columns=["session", "feature", "region"],
)


def by_area(data, regions, conditions=None, **options):
    conditions = factorial(3, 4) if conditions is None else conditions
    options = POOLED | {"permutations": 0} | options
    table = na.parallelism(data, conditions, regions=regions, **options).table
    return table.sort_values(["region", "factor"])["ps"].to_numpy()


@pytest.fixture
def days(rng):
    return {day: rng.normal(size=(12, len(areas))) for day, areas in AREAS.items()}


def test_every_way_to_say_where_neurons_lie_agrees(days, tmp_path):
    flat = NEURONS["region"].tolist()
    expected = by_area(np.hstack(list(days.values())), flat, level=None)
    mixed = NEURONS.sample(frac=1, random_state=0)
    mixed.to_csv(tmp_path / "all.csv", index=False)
    for day, own in mixed.groupby("session"):
        own.to_csv(tmp_path / f"{day}.csv", index=False)
    files = tmp_path / "{subject}.csv"
    for regions in (AREAS, list(AREAS.values()), mixed, tmp_path / "all.csv", files):
        np.testing.assert_allclose(by_area(days, regions), expected)
        np.testing.assert_allclose(
            by_area(days, regions, level=None), by_area(days, files, level=None)
        )
    np.testing.assert_allclose(by_area(days, flat), expected)
    with pytest.raises(na.InputError, match="no rows for session day1,"):
        by_area(days, NEURONS[NEURONS["session"] != "day1"])
    with pytest.raises(na.InputError, match="2 lists of labels for 3 subjects"):
        by_area(days, list(AREAS.values())[:2])


def test_flat_labels_may_count_a_session_that_is_left_out(days):
    expected = by_area({day: days[day] for day in ("day10", "day1")}, AREAS)
    conditions = dict.fromkeys(days, factorial(3, 4)) | {"day2": factorial(3, 4)[1:]}
    days["day2"] = days["day2"][1:]
    for flat in (NEURONS["region"].tolist(), AREAS["day10"] + AREAS["day1"]):
        with pytest.warns(na.AnalysisWarning, match="Left out session day2"):
            np.testing.assert_allclose(by_area(days, flat, conditions), expected)


def test_labels_of_one_array_serve_for_each_session(rng):
    data = list(rng.normal(size=(2, 12, 4)))
    np.testing.assert_allclose(by_area(data, [*"IIVV"]), by_area(data, [*"IIVVIIVV"]))
    with pytest.warns(na.AnalysisWarning, match="no feature of session 02"):
        by_area(data, {"I": [0, 1], "V": [2, 3]})


def test_sessions_of_images_take_an_atlas_its_names_and_a_mask(rng):
    volumes, keys = rng.normal(size=(2, 4, 2, 2, 12)), np.indices((4, 2, 2))[0] // 2 + 1
    inside = np.indices((4, 2, 2))[1] == 0

    def image(values):
        return nib.Nifti1Image(values.astype(float), np.eye(4))

    options = {"regions": image(keys), "region_names": {1: "I", 2: "V"}, "mask": image(inside)}
    given = [na.from_nilearn(image(own), factorial(3, 4)) for own in volumes]
    result = na.parallelism(given, **POOLED | options | {"permutations": 0})
    expected = by_area([own[inside].T for own in volumes], keys[inside])
    np.testing.assert_allclose(result.table["ps"], expected)
    assert result.table["region"].unique().tolist() == ["I", "V"]


def test_a_session_of_a_single_run_still_has_repeats(rng):
    given = sessions(rng, 0.3)
    marked = [na.Patterns(s.data, s.conditions.assign(run=1), subject=s.subject) for s in given]
    found, expected = (na.parallelism(x, **POOLED).table for x in (marked, given))
    np.testing.assert_allclose(found[["ps", "ps_cv"]], expected[["ps", "ps_cv"]])


def test_a_factor_may_be_called_run(rng):
    given = sessions(rng, 0.3)
    renamed = [na.Patterns(s.data, s.conditions.rename(columns={"b": "run"})) for s in given]
    with pytest.warns(na.AnalysisWarning, match="Factor run has no p"):
        found = na.parallelism(renamed, **POOLED | {"factors": ["a", "run"]}).table
    np.testing.assert_allclose(found["ps"], na.parallelism(given, **POOLED).table["ps"])
