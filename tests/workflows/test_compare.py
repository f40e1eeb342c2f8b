"""Comparisons of subjects: against statsmodels, a literal Freedman-Lane test and planted truths."""

import pickle
from unittest.mock import patch

import literal
import numpy as np
import pandas as pd
import pytest
from bids_study import read_tsv, write_tsv
from measures.test_shape import AB, BY_DAY, DAY, DAYS, QUIET, by_subject, session
from scipy import stats
from statsmodels.formula.api import ols
from statsmodels.stats.oneway import anova_oneway

import neuroabstract as na
from neuroabstract.inference.linear import Fit, Model
from neuroabstract.inference.second_level import SecondLevel

N = 18


@pytest.fixture
def people(rng):
    table = pd.DataFrame({"subject": range(1, N + 1), "group": np.repeat([*"xyz"], [5, 6, 7])})
    table["age"] = rng.integers(20, 40, N) + 8 * (table["group"] == "x")
    return table.assign(site=np.tile(["east", "north", "west"], 6), iq=rng.normal(100, 15, N))


def measured(subjects, **options):
    return na.parallelism(subjects, DAY, factors=AB, permutations=0, **options)


def welch_by_refitting(data):
    """The adjusted difference z less x, with its error from each group's own residuals."""
    fit = ols("ps ~ age + site + group", data.query("group != 'y'")).fit()
    term = fit.model.exog_names.index("group[T.z]")
    parts = pd.DataFrame({"squares": fit.resid**2, "df": 1 - fit.get_influence().hat_matrix_diag})
    parts = parts.assign(weight=np.linalg.pinv(fit.model.exog)[term] ** 2)
    parts = parts.groupby(data["group"]).sum()
    variances = parts["weight"] * parts["squares"] / parts["df"]
    df = variances.sum() ** 2 / (variances**2 / parts["df"]).sum()
    estimate, error = fit.params.iloc[term], np.sqrt(variances.sum())
    t = estimate / error
    return estimate, t, 2 * stats.t.sf(abs(t), df), *stats.t.interval(0.95, df, estimate, error)


@QUIET
def test_t_and_f_are_statsmodels_also_where_a_subject_has_no_score(rng, people):
    subjects = [session(rng, n=30) for _ in range(N)]
    subjects[3][:, :15] = np.nan
    result = measured(subjects, regions=np.arange(30) // 15)
    options = {"covariates": ["age", "site"], "permutations": 20}
    three = na.compare(result, people, groups="group", permutations=20).table
    pair = na.compare(result, people, groups="group", values=["z", "x"], permutations=20).table
    two = na.compare(result, people, groups="group", values=["z", "x"], **options).table
    score = na.compare(result, people, score="iq", **options).table
    for row, scores in enumerate(by_subject(result, "ps").T):
        data = people.assign(ps=scores).dropna()
        null = ols("ps ~ age + site", data).fit()
        x, y, z = (own for _, own in data.groupby("group")["ps"])
        np.testing.assert_allclose(three.loc[row, ["f", "p"]].tolist(), [*anova_oneway([x, y, z])])
        expected = stats.ttest_ind(z, x, equal_var=False)
        np.testing.assert_allclose(pair.loc[row, ["t", "p"]].tolist(), expected)
        assert three["mean_y"][row] == pytest.approx(data["ps"][data["group"] == "y"].mean())
        np.testing.assert_allclose(
            two.loc[row, ["difference", "t", "p", "difference_low", "difference_high"]].tolist(),
            welch_by_refitting(data),
        )
        fit = ols("ps ~ age + site + iq", data).fit()
        partial = np.corrcoef(null.resid, ols("iq ~ age + site", data).fit().resid)[0, 1]
        np.testing.assert_allclose(
            score.loc[row, ["r", "t", "p"]].tolist(),
            [partial, fit.tvalues["iq"], fit.pvalues["iq"]],
        )


@pytest.mark.parametrize("robust", [False, True])
def test_permutations_move_the_residuals_of_the_covariates(rng, people, robust):
    data = people.assign(y=people["age"] + rng.normal(size=N))
    design = ols("y ~ age + group", data).exog[:, [0, 3, 1, 2]]
    null, order = ols("y ~ age", data).fit(), rng.permutation(N)
    moved = data.assign(y=null.fittedvalues + null.resid.to_numpy()[np.argsort(order)])
    fit = ols("y ~ age + group", moved).fit(cov_type="HC3" if robust else "nonrobust")
    found = Fit(Model(design, 2, robust), data[["y"]].to_numpy()).permuted(order[None])
    assert found[0, 0] ** 2 == pytest.approx(fit.f_test(np.eye(4)[1:3]).fvalue)


def test_welchs_f_under_a_permutation_or_signs_is_that_of_a_refit(rng, people):
    data = people.assign(y=people["age"] + rng.normal(size=N))
    design = ols("y ~ age + group", data).exog[:, [0, 3, 1, 2]]
    model = Model(design, 2, members=pd.get_dummies(data["group"]).to_numpy().T)
    residuals, order = ols("y ~ age", data).fit().resid.to_numpy(), rng.permutation(N)
    fit, signs = Fit(model, data[["y"]].to_numpy()), rng.choice([-1.0, 1.0], N)
    refit = Fit(model, np.column_stack([residuals[np.argsort(order)], signs * residuals]))
    found = np.ravel([fit.permuted(order[None]), fit.flipped(signs[None])])
    np.testing.assert_allclose(found**2, refit.statistic)


@pytest.mark.parametrize("sizes", [(8, 24), (6, 12, 24)])
@pytest.mark.parametrize("spread", [4, 0.25])
def test_a_small_group_of_another_spread_keeps_the_rate(rng, sizes, spread):
    group = np.arange(len(sizes)).repeat(sizes)
    members, age = group == np.unique(group)[:, None], rng.normal(size=len(group))
    design = np.column_stack([np.ones(len(group)), age, *members[1:]])
    model = Model(design, len(sizes) - 1, members=members)
    scores = age[:, None] + np.where(group, 1, spread)[:, None] * rng.normal(size=(len(age), 1000))
    found = (SecondLevel(0, 0).linear(scores, model)["p"] <= 0.05).sum()
    assert found > 25 and literal.within_sampling_error(found, 1000)
    families = np.split(scores, 50, axis=1) if len(sizes) == 2 else []
    lowest = [SecondLevel(39, n).linear(x, model)["p_fwe"].min() for n, x in enumerate(families)]
    assert not lowest or literal.within_sampling_error(np.sum(np.array(lowest) <= 0.05), 50)


@QUIET
def test_the_gain_of_one_context_is_no_shape_between_subjects(rng, people, tmp_path):
    def subject(gain, truth=1):
        return session(rng, np.where(DAY[["b"]] == 0, gain, 1), truth, noise=0.2, n=200)

    def changes(gains, truths):
        both = [np.vstack([subject(1), subject(*x)]) for x in zip(gains, truths, strict=True)]
        found = na.contrast(both, DAYS, measure="ps_cv", permutations=0, **BY_DAY)
        return na.compare(found, people, **two).table.iloc[0]

    is_x, two = people["group"] == "x", {"groups": "group", "values": [*"xz"], "permutations": 0}
    gains = np.where(is_x, 0.2, 1)
    with patch.object(na.RegionResult, "_save_pictures"):
        measured(list(map(subject, gains))).save(tmp_path)
    row = na.compare(tmp_path, people, measure="ps_cv", **two).table.iloc[0]
    columns = ["mean_x", "mean_z", "gain_ratio_x", "gain_ratio_z"]
    assert row[columns].tolist() == pytest.approx([1, 1, 0.2, 1], abs=0.02)
    assert abs(changes(gains, np.ones(N))["difference"]) < 0.02
    row = changes(gains, np.where(is_x, 0.6, 1))
    assert row["difference"] == pytest.approx(-0.4, abs=0.08) and row["p"] < 0.001

    skewed = people.assign(gain=np.geomspace(0.2, 1.5, N))
    result = measured(list(map(subject, skewed["gain"])))
    values = na.compare(result, skewed, score="gain", measure="ps_cv").subjects["value"][::2]
    np.testing.assert_allclose(values, 1, atol=0.02)


@pytest.mark.filterwarnings("ignore:The signal is too weak")
def test_a_result_without_its_contexts_is_compared_as_its_release_did(rng, people):
    result = measured([session(rng) for _ in range(N)])
    result.subjects = old = result.subjects.filter(regex=r"\D$")
    with pytest.warns(na.AnalysisWarning, match="from an earlier release"):
        found = na.compare(result, people, groups="group", measure="ps_cv", permutations=0)
    top, bottom = old[["parallel_signal", "signal"]][:10:2].sum()
    assert found.table["mean_x"][0] == pytest.approx(top / bottom)


@QUIET
def test_a_difference_that_a_covariate_explains_is_not_found(rng, people):
    """Each of 200 regions is a simulated study, and they are also one family."""
    subjects = [session(rng, truth=(age - 18) / 32, n=200 * 20) for age in people["age"]]
    result = measured(subjects, regions=np.arange(200).repeat(20))
    plain, adjusted = (
        na.compare(result, people, groups="group", covariates=names, permutations=99).table[::2]
        for names in ([], ["age"])
    )
    assert (plain["p"] <= 0.05).mean() > 0.3 and adjusted["p_fwe"].min() > 0.05
    assert literal.within_sampling_error((adjusted["p"] <= 0.05).sum(), 200)


@pytest.mark.parametrize("chosen", [{"groups": "group", "values": [*"xz"]}, {"groups": "group"}])
@pytest.mark.filterwarnings("ignore:The signal is too weak")
def test_groups_that_differ_in_gain_do_not_differ_in_shape(rng, people, chosen):
    is_x = people["group"] == "x"
    louder = measured([session(rng, gain=1.2 if x else 0.5) for x in is_x])
    with pytest.warns(na.AnalysisWarning, match="strength could explain") as caught:
        plain = na.compare(louder, people, **chosen).table.iloc[0]
    assert "`signal` goes with it" in " ".join(str(warning.message) for warning in caught)
    signal = na.compare(louder, people, measure="signal", **chosen).table.iloc[0]
    assert plain["p_fwe"] < 0.05 and plain["signal_p"] == signal["p"] < 0.01
    subjects = [session(rng, gain=1.2 if x else 0.5, n=200 * 20) for x in is_x]
    studies = measured(subjects, regions=np.arange(200).repeat(20))
    p = na.compare(studies, people, measure="ps_cv", permutations=0, **chosen).table["p"][::2]
    assert p.count() > 190 and literal.within_sampling_error((p <= 0.05).sum(), p.count())

    subjects = [session(rng, truth=0.8 if x else 0.3) for x in is_x]
    result = na.compare(measured(subjects), people, measure="ps_cv", **chosen)
    assert result.table["p_fwe"][0] < 0.05
    np.testing.assert_allclose(result.table["mean_x"], measured(subjects[:5]).table["ps_cv"])
    means = result.subjects.query("group == 'x'").groupby("factor")["value"].mean()
    np.testing.assert_allclose(means, result.table["mean_x"])


def test_shape_goes_with_a_score_whatever_the_unit_of_the_data(rng, people):
    subjects = np.array([session(rng, truth=(age - 18) / 32) for age in people["age"]])
    for name in ("signal", "ps_cv"):
        usual, tiny = (
            na.compare(measured(unit * subjects), people, score="age", measure=name).table
            for unit in (1, 1e-13)
        )
        np.testing.assert_allclose(tiny[["r", "p", "p_fwe"]], usual[["r", "p", "p_fwe"]])
        assert (usual["p_fwe"][0] < 0.01) == (name == "ps_cv")
    result = measured(subjects)
    row = na.compare(result, people, score="age").table.iloc[0]
    expected = stats.pearsonr(by_subject(result, "ps")[:, 0], people["age"]).confidence_interval()
    np.testing.assert_allclose(row[["r_low", "r_high"]].tolist(), expected)


def test_only_a_missing_group_is_warned_of_and_the_methods_are_of_subjects(rng, people):
    result = measured([session(rng) for _ in range(N)], level="group-mean")
    people.loc[0, "group"] = None
    with pytest.warns(na.AnalysisWarning, match=r"No value for group in subject 01\.$"):
        found = na.compare(result, people, groups="group", values=[*"zx"], measure="signal")
    reasons = [entry["reason"] for entry in found.record["left_out"]]
    assert reasons == ["no value for group", *6 * ["another value of group"]]
    methods = " ".join(found._methods())
    assert "(z less x; n = 7 and 4)" in methods and "averaged over subjects" not in methods


def test_a_subject_without_repeats_is_not_counted_in_a_comparison_of_shape(rng, people):
    subjects = [na.Patterns(session(rng)[:n], DAY[:n]) for n in [8, *(N - 1) * [32]]]
    result = na.parallelism(subjects, factors=AB, permutations=0)
    with pytest.warns(na.AnalysisWarning, match="Subject 01 has no ps_cv in any region"):
        found = na.compare(result, people, groups="group", measure="ps_cv")
    assert "n = 4, 6 and 7" in " ".join(found._methods()) and "in 17 subjects" in str(found)


@QUIET
def test_groups_are_compared_over_time_with_clusters(rng, people):
    subjects = [
        na.Patterns(
            np.dstack([session(rng, 1, 0.9 if late and x else 0.3, n=40) for late in (0, 0, 1, 1)]),
            DAY,
            times=[0, 1, 2, 3],
        )
        for x in people["group"] == "x"
    ]
    source = na.parallelism(subjects, factors=AB, permutations=0)
    options = {"groups": "group", "covariates": "age", "measure": "ps_cv", "correction": "cluster"}
    result = na.compare(source, people, **options)
    assert result.table.query("factor == 'a' and p_fwe <= 0.05")["time"].tolist() == [2, 3]
    assert result.tables["compare_clusters"]["size"][0] == 2 and "time" in result.subjects


@pytest.mark.usefixtures("blank_pictures")
def test_the_command_its_methods_and_its_errors(cli, rng, people):
    measured([session(rng) for _ in range(N)]).save("ps")
    table = people.assign(
        gap=people["age"].where(people.index != 4),
        scanner="Prisma",
        arm=people["group"].map({"x": 1, "y": 2, "z": 3}),
        months=12 * people["age"],
        lone=["odd", *["rest"] * (N - 1)],
        typed=["2o", *people["age"][1:]],
        diagnosis=["NA", "NA", *["p", "c"] * 8],
    )
    write_tsv(table, "people.tsv")
    command = "compare", "ps", "people.tsv", "--groups"
    cli(*command, "group", "--measure", "ps_cv", "--covariates", "age,site")
    assert {"f", "p", "p_fwe", "signal_p"} <= set(read_tsv("ps/compare.tsv"))
    page = na.write_report("ps").read_text(encoding="utf-8")
    for words in ("age and site (as categories)", "F distribution", "Freedman", "n = 5, 6 and 7"):
        assert words in page
    for words, message in (
        ("group --covariates gap", "'gap' has no value for subject 05"),
        ("group --covariates scanner", "'scanner' is constant"),
        ("group --covariates arm", "'arm' follows from group"),
        ("group --covariates group", "'group' follows from group"),
        ("group --covariates age,months", "'months' follows from group and age"),
        ("group --covariates typed", "'2o' is not a number"),
        ("group --covariates motion", "no column 'motion'"),
        ("lone", "Group 'odd' of column 'lone' has one subject"),
        ("diagnosis", "Name two values"),
        ("group --measure size", "choose one of ps, ps_cv, signal"),
    ):
        assert message in cli.fails(*command, *words.split()), words
    once = na.parallelism(rng.normal(size=(N, 8, 5)), DAY[:8], factors=AB, permutations=0)
    with pytest.raises(na.InputError, match="has no ps_cv to compare"):
        na.compare(once, people, groups="group", measure="ps_cv")
    for scores, message in ((1, "'iq' is constant"), (None, "0 subjects with a value of 'iq'")):
        with pytest.raises(na.InputError, match=message):
            na.compare(once, people.assign(iq=scores), score="iq")


@QUIET
def test_scores_that_are_not_the_subjects_own_or_not_the_measure_are_refused(rng, people):
    subjects, options = [session(rng) for _ in range(N)], {"factors": AB, "permutations": 0}
    across = na.decode(subjects, DAY, level="across-subjects", **options)
    with pytest.raises(na.InputError, match="no independent scores"):
        na.compare(across, people, score="age")
    change = na.contrast(subjects, DAY, by="half", measure="signal", **options)
    with pytest.raises(na.InputError, match=r"no ps_cv to compare; choose one of signal\."):
        na.compare(change, people, score="age", measure="ps_cv")


def with_pairs(result):
    """The same result, as if each target were a pair of factors."""
    tables = {result._name: result.table.copy(), f"{result._name}_subjects": result.subjects.copy()}
    for table in tables.values():
        table.insert(table.columns.get_loc("factor") + 1, "other", table["factor"])
        table["factor"] = "c"
    axes = result.record["axes"] | {"targets": ["factor", "other"]}
    return type(result)(tables, result.record | {"axes": axes}, None)


@QUIET
@pytest.mark.usefixtures("blank_pictures")
def test_the_angles_of_pairs_of_factors_are_compared(rng, people, tmp_path):
    cells, subjects = literal.factorial(2, 2, 2), rng.normal(size=(N, 8, 12))
    angles = na.angles(subjects, cells, factors=list(cells), regions=[*"xy"] * 6)
    result = na.compare(angles, people, score="age", permutations=19)
    keys = ["region", "factor", "other"]
    pd.testing.assert_frame_equal(result.table[keys], angles.table[keys])
    expected = stats.pearsonr(by_subject(angles, "overlap"), people[["age"]].to_numpy())
    np.testing.assert_allclose(result.table[["r", "p"]].T, expected)
    result.save(tmp_path)
    assert "a and b" in str(result) == str(na.load(tmp_path))


@QUIET
def test_key_columns_follow_from_the_axes_and_results_can_be_pickled(rng, people):
    subjects, options = [session(rng) for _ in range(N)], {"factors": AB, "permutations": 19}
    both = [measure(subjects, DAY, **options) for measure in (na.parallelism, na.decode)]
    for combine in (na.codes, lambda ps, _: na.compare(ps, people, score="age", permutations=19)):
        single, paired = combine(*both), combine(*map(with_pairs, both))
        assert paired.table.columns[:3].tolist() == ["region", "factor", "other"]
        expected = single.table.rename(columns={"factor": "other"})
        pd.testing.assert_frame_equal(paired.table.drop(columns="factor"), expected)
        assert "c and b" in str(paired) == str(pickle.loads(pickle.dumps(paired)))
