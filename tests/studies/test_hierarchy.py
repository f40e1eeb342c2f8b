"""`hierarchy` on simulated brains and networks."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bids_study import read_tsv
from literal import additive, factorial, within_sampling_error
from pickling import assert_survives_pickling
from scipy import stats

import neuroabstract as na
from neuroabstract.inference.spins import spins
from neuroabstract.regions.builtin import builtin_atlas, parcels, read_gradient
from neuroabstract.studies.cpro.hierarchy.statistics import between_systems

NAMES = list(builtin_atlas("glasser").names)
SYSTEM = parcels()["system"].to_numpy()
HOMES = {"a": "sensory", "b": "association", "c": "motor"}
CELLS = factorial(3, 3, 3)


def planted(rng, names, homes, n_subjects=1, **more):
    """Each region has a parallel code for the factors whose home it is in."""
    data = rng.normal(size=(n_subjects, len(CELLS), 12 * len(names)))
    for factor, home in HOMES.items():
        data += 0.6 * additive(CELLS, [factor], data.shape[2], rng) * np.repeat(homes == home, 12)
    options = {"factors": list(HOMES), "regions": np.repeat(names, 12), "permutations": 0}
    return na.parallelism(data, CELLS, **options | more)


def network(rng, order):
    return planted(rng, ["first", "second", "third"], np.array(order), n_subjects=8)


def test_a_planted_ordering_is_recovered(rng):
    brain, trained = planted(rng, NAMES, SYSTEM), network(rng, list(HOMES.values()))
    result = na.hierarchy(brain, trained, untrained=network(rng, 3 * [""]), permutations=200)
    peaks = result.table.sort_values("normalized").groupby(["source", "factor"])["stage"].last()
    assert peaks["brain"].to_dict() == HOMES
    assert peaks["trained"].tolist() == ["first", "second", "third"]
    tests = result.tables["hierarchy_tests"].query("source == 'brain'")
    for row in tests.itertuples():
        ps = brain.table[brain.table["factor"] == row.factor]["ps"].to_numpy()
        expected = stats.ttest_ind(ps[row.first == SYSTEM], ps[row.second == SYSTEM])
        assert (row.t, row.p) == pytest.approx((expected.statistic, expected.pvalue))
        assert row.p_spin <= 0.05 or HOMES[row.factor] not in (row.first, row.second)
    gradient = result.tables["hierarchy_gradient"].set_index("factor")
    assert gradient["peak"].is_monotonic_increasing and gradient["r"]["a"] < 0 < gradient["r"]["c"]
    mean = result.tables["hierarchy_correspondence"].iloc[-1]
    assert mean["r"] > 0.7 and mean["p_spin"] < 0.01 and mean["p_untrained"] < 0.01
    backwards = network(rng, ["association", "motor", "sensory"])
    result = na.hierarchy(brain, backwards, permutations=1)
    assert result.tables["hierarchy_correspondence"]["r"].iloc[-1] < 0


def test_a_result_can_be_pickled(rng):
    result = na.hierarchy(planted(rng, STAGES, STAGES, 2), planted(rng, LAYERS, STAGES))
    assert_survives_pickling(result)


def test_shuffled_brains_have_no_ordering(rng):
    trained, found = network(rng, list(HOMES.values())), []
    for _ in range(10):
        result = na.hierarchy(
            planted(rng, NAMES, rng.permutation(SYSTEM)), trained, permutations=99
        )
        found += [*result.tables["hierarchy_tests"]["p_spin"].dropna()]
        found += [*result.tables["hierarchy_correspondence"]["p_spin"]]
    assert len(found) == 130 and within_sampling_error(np.sum(np.array(found) <= 0.05), 130)


def test_on_smooth_maps_spins_keep_the_rate_that_the_t_test_exceeds(rng):
    centres = parcels()[[*"xyz"]].to_numpy()
    on_left = np.char.startswith(NAMES, "L")
    mirrored = np.where(on_left[:, None], centres, centres * [-1, 1, 1])
    rows, smoothing = spins(centres, on_left, 199, 0), np.exp(10 * mirrored @ mirrored.T)
    tests = pd.DataFrame(
        between_systems(values[rows], SYSTEM == "sensory", SYSTEM == "motor")
        for values in rng.normal(size=(400, 360)) @ smoothing
    )
    assert (tests["p"] <= 0.05).mean() > 0.3
    assert within_sampling_error((tests["p_spin"] <= 0.05).sum(), 400)


def test_the_preset_normalises_as_the_paper_does_and_the_report_has_its_tests(cli, rng, request):
    brain = planted(rng, NAMES, SYSTEM)
    brain.save("brain")
    cli("hierarchy", "--brain", "brain", "--preset", "ito2022", "--permutations", 9, "--out", "out")
    values = read_tsv("out/hierarchy_values.tsv").query("factor == 'a'")
    expected = (values["ps"] - values["ps"].min()) / values["ps"].max()
    np.testing.assert_allclose(values["normalized"], expected, atol=1e-8)
    assert Path("out/hierarchy.png").exists()
    request.getfixturevalue("blank_pictures")
    assert "divided by its maximum" in na.write_report("out").read_text()


def test_the_default_gradients_run_as_their_names_say():
    visual_motor, principal = (read_gradient(n, None) for n in ("visual-motor", "principal"))
    v1, m1, angular = (parcels().index[NAMES.index(n)] for n in ("L_V1", "L_4", "L_PGi"))
    assert visual_motor[v1] < visual_motor[angular] < visual_motor[m1]
    assert principal[angular] > max(principal[v1], principal[m1])


def test_a_file_named_like_a_built_in_gradient_is_recorded_as_a_file(tmp_path, monkeypatch, rng):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame({"region": NAMES, "gradient": range(360)}).to_csv("principal", index=False)
    brain = planted(rng, NAMES, SYSTEM)
    for given, builtin in (("Principal", True), (Path("principal"), False)):
        result = na.hierarchy(brain, gradient=given, permutations=20)
        assert result.record["builtin_gradient"] is builtin


def test_a_gradient_is_read_from_a_map_or_a_table(cli, data):
    path = data / "cifti/Conte69.MyelinAndCorrThickness.32k_fs_LR.dscalar.nii"
    with pytest.raises(na.InputError, match="2 maps"):
        read_gradient(path, None)
    means = read_gradient(path, 1)
    myelin = means.set_axis(NAMES)
    assert min(myelin["L_V1"], myelin["R_4"]) > myelin.quantile(0.9)
    table = pd.DataFrame({"Region": NAMES, "Gradient": means.to_numpy()})
    table[::-1].to_csv("own.csv", sep=";", decimal=",", index=False)
    np.testing.assert_allclose(read_gradient("own.csv", None), means)
    table.replace({"L_V1": "V1"}).to_csv("own.csv", index=False)
    with pytest.raises(na.InputError, match="line 2: 'V1' is not a Glasser parcel"):
        read_gradient("own.csv", None)
    table.replace({"R_V1": "L_V1"}).to_csv("own.csv", index=False)
    with pytest.raises(na.InputError, match=r"'L_V1' .* is there twice"):
        read_gradient("own.csv", None)


@pytest.mark.usefixtures("blank_pictures")
def test_inputs_that_do_not_fit_are_refused(cli, rng):
    planted(rng, NAMES, SYSTEM).save("brain")
    network(rng, 3 * [""]).save("layers")
    assert "Glasser parcels of each" in cli.fails("hierarchy", "--brain", "layers")
    assert "two layers" in cli.fails("hierarchy", "--brain", "brain", "--network", "brain")
    assert "is no result" in cli.fails("hierarchy", "--brain", "nowhere")
    error = cli.fails("hierarchy", "--brain", "layers", "--order", "first,fourth")
    assert "no region 'fourth'" in error and "--order from first, second, third" in error
    assert "each named once" in cli.fails(
        "hierarchy", "--brain", "layers", "--order", "first,First"
    )
    words = "--brain", "layers", "--order", "first,third", "--gradient", "principal"
    assert "Leave out --gradient" in cli.fails("hierarchy", *words)
    course = na.Patterns(rng.normal(size=(27, 4, 2)), CELLS, times=[0, 1])
    with pytest.raises(na.InputError, match="single window or checkpoint"):
        na.hierarchy("brain", na.parallelism(course, factors=list(HOMES), permutations=0))


LAYERS, STAGES = ["first", "second", "third"], np.array(list(HOMES.values()))


def profiles(result, factor):
    return result.subjects.query("factor == @factor").pivot_table("ps", "subject", "region")


def test_a_labs_regions_are_followed_in_their_order_and_tested_over_subjects(cli, rng):
    order = ["V1", "IT", "M1"]
    brain = planted(rng, ["M1", "other", "V1", "IT"], np.array(["motor", "", *STAGES[:2]]), 6)
    brain.save("brain")
    (trained := planted(rng, LAYERS, STAGES)).save("layers")
    out = cli("hierarchy", "--brain", "brain", "--order", "v1,IT,M1", "--network", "layers").out
    assert "a: V1 > IT, V1 > M1" in out and "Without untrained networks" in out
    result = na.load("hierarchy")
    assert result.table.query("source == 'brain'")["stage"].tolist() == 3 * order
    for row in result.tables["hierarchy_tests"].query("source == 'brain'").itertuples():
        ps = profiles(brain, row.factor)
        assert row.p == pytest.approx(stats.ttest_rel(ps[row.first], ps[row.second]).pvalue, 1e-5)
    ps, layers = profiles(brain, "b")[order], profiles(trained, "b")[LAYERS].iloc[0]
    found = result.tables["hierarchy_correspondence"].set_index("factor").loc["b"]
    assert found["r"] == pytest.approx(np.corrcoef(ps.mean(), layers)[0, 1])
    each = [np.corrcoef(subject, layers)[0, 1] for subject in ps.to_numpy()]
    expected = stats.ttest_1samp(each, 0, alternative="greater").pvalue
    assert found["p_subjects"] == pytest.approx(expected, 1e-4)
    text = " ".join(result._methods())
    assert "over 6 subjects" in text and "spin" not in text and "Layers were compared" not in text


def test_networks_and_systems_need_no_order(rng):
    names = list(builtin_atlas("cabnp").names)
    senses = ["Visual1", "Visual2", "Auditory"]
    homes = [
        "sensory" if n in senses else "motor" if "Somato" in n else "association" for n in names
    ]
    brain = planted(rng, names, np.array(homes), 4)
    table = na.hierarchy(brain).table.set_index(["factor", "stage"])["ps"]
    assert table.unstack().idxmax(axis=1).to_dict() == HOMES
    assert table["a", "sensory"] == pytest.approx(profiles(brain, "a")[senses].mean(axis=None))
    mean = planted(rng, STAGES[::-1], STAGES[::-1], 3, level="group-mean")
    result = na.hierarchy(mean, planted(rng, LAYERS, STAGES))
    assert "not tested" in str(result) and "b: the brain peaks in association" in str(result)
    assert result.table["ps"][0] == mean.table.query("region == 'sensory'")["ps"].iloc[0]
    assert "t-test" not in " ".join(result._methods())


def test_untrained_layers_are_joined_by_name(rng):
    brain, data = planted(rng, STAGES, STAGES, 2), rng.normal(size=(3, len(CELLS), 30))
    labels, options = np.repeat(LAYERS, 10), {"factors": list(HOMES), "permutations": 0}
    trained = na.parallelism(data, CELLS, regions=labels, **options)
    backwards = na.parallelism(data[..., ::-1], CELLS, regions=labels[::-1], **options)
    table = na.hierarchy(brain, trained, untrained=backwards).tables["hierarchy_correspondence"]
    np.testing.assert_allclose(table["r_untrained"], table["r"], atol=1e-6)
    with pytest.raises(na.InputError, match="under the same names"):
        na.hierarchy(brain, trained, untrained=planted(rng, [*"xyz"], STAGES))


def test_one_trained_network_is_a_single_case_among_untrained_ones(rng):
    brain, trained = planted(rng, STAGES, STAGES, 2), planted(rng, LAYERS, STAGES)
    result = na.hierarchy(brain, trained, untrained=(controls := network(rng, 3 * [""])))
    found, ps = result.tables["hierarchy_correspondence"].iloc[0], profiles(brain, "a")[STAGES]
    others = [np.corrcoef(ps.mean(), row)[0, 1] for row in profiles(controls, "a").to_numpy()]
    t = (found["r"] - np.mean(others)) / (np.std(others, ddof=1) * np.sqrt(1 + 1 / 8))
    assert (found["t"], found["p_untrained"]) == pytest.approx((t, stats.t.sf(t, 7)))
    assert "Crawford and Howell 1998" in " ".join(result._methods())
    alone = na.hierarchy(brain, trained, untrained=planted(rng, LAYERS, STAGES[::-1]))
    assert "Give several untrained seeds" in str(alone) and "p_untrained = n/a" in str(alone)
    assert "untrained" not in " ".join(alone._methods())


def test_the_warnings_of_its_inputs_are_carried_through(rng):
    with pytest.warns(na.AnalysisWarning, match="only one feature"):
        options = {"factors": list(HOMES), "regions": NAMES, "permutations": 0}
        brain = na.parallelism(rng.normal(size=(len(CELLS), 360)), CELLS, **options)
    with pytest.warns(na.AnalysisWarning, match="In the brain's result: .*only one feature"):
        assert len(na.hierarchy(brain, permutations=1).record["warnings"]) == 1


@pytest.mark.usefixtures("blank_pictures")
@pytest.mark.parametrize("replaced", ["brain", "layers"])
def test_it_is_flagged_when_a_result_that_it_was_made_from_is_replaced(cli, rng, replaced):
    regions = {"brain": STAGES, "layers": LAYERS}
    for folder, names in regions.items():
        planted(rng, names, STAGES, 2).save(folder)
    cli(*(command := ["hierarchy", "--brain", "brain", "--network", "layers"]))
    with pytest.warns(na.AnalysisWarning, match="hierarchy.tsv is out of date"):
        planted(rng, regions[replaced], STAGES, 3).save(replaced)
    with pytest.warns(na.AnalysisWarning, match="Run hierarchy again"):
        na.load("hierarchy")
    cli(*command)
    assert not na.load("hierarchy").record["warnings"]
