"""What follows from declaring a measure, an option or a format once."""

import inspect
import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from bids_study import read_tsv, write_cifti, write_tsv
from literal import additive, factorial
from scipy import stats

import neuroabstract as na
from neuroabstract.analysis.measure import Measure
from neuroabstract.analysis.on_geometry import on_geometry
from neuroabstract.core import catalogue
from neuroabstract.core.axes import Axis

FACTORS = {"factors": ["a", "b"]}


def explained(grams):
    """Ten times the share of the variance between cells that each factor explains."""
    cells, gram = grams.cells.levels, grams.centred
    same = (cells[:, None] == cells).T
    return (
        10
        * np.einsum("rij,fij->fr", gram, same / same.sum(axis=1, keepdims=True))
        / gram.trace(0, 1, 2)
    )


@pytest.fixture
def declare(monkeypatch):
    """Register a measure as the manual's recipe does, with these changes."""
    measure = Measure(
        name="explained",
        column="share",
        title="Variance explained",
        label="Share",
        meaning="The share is the part of the variance that a factor explains.",
        plan=on_geometry(explained),
        chance=None,
        nulls=("within", "within-run", "free"),
        methods="We took each factor's share of the variance.",
    )

    def register(**changes):
        monkeypatch.setattr(catalogue, "trial", replace(measure, **changes), raising=False)
        monkeypatch.setitem(catalogue.MEASURES, "explained", ("core.catalogue:trial", "try it"))
        from neuroabstract.analysis.loop import run

        return catalogue.trial.public(measure.options)(lambda given: run(catalogue.trial, given))

    return register


@pytest.mark.parametrize(
    "options", [{}, {"null": "within-run"}, {"level": "group-mean"}, {"test": "prevalence"}]
)
def test_a_new_measure_gets_its_nulls_levels_and_report(declare, rng, tmp_path, options):
    conditions = factorial(3, 4, runs=2)
    data = rng.normal(size=(4, 24, 10)) + additive(conditions, ["a"], 10, rng)
    result = declare()(data, conditions, **FACTORS, permutations=59, **options)
    assert (result.table["p_fwe"] <= 0.05).tolist() == [True, False]
    result.save(tmp_path)
    assert "share of the variance" in na.write_report(tmp_path).read_text()


def test_a_t_test_needs_the_measures_own_chance_level(declare, rng):
    noise, options = rng.normal(size=(12, 4, 30)), FACTORS | {"test": "random-effects"}
    with pytest.raises(na.InputError, match="no chance level"):
        declare()(noise, factorial(2, 2), **options)
    result = declare(chance=10 / 3)(noise, factorial(2, 2), **options)
    shares = result.subjects["share"].to_numpy().reshape(12, 2)
    expected = stats.ttest_1samp(shares, 10 / 3, alternative="greater").pvalue
    np.testing.assert_allclose(result.table["p"], expected)


@pytest.mark.filterwarnings("ignore:The null within-run")
@pytest.mark.parametrize("function", [na.parallelism, na.decode, na.shatter])
def test_a_record_that_lacks_later_options_still_reports(function, rng, tmp_path):
    old = {"null": "within-run", "regions": [*"xxxyyy"]}
    result = function(rng.normal(size=(3, 24, 6)), factorial(3, 4, runs=2), **FACTORS, **old)
    result.save(tmp_path)
    (path,) = tmp_path.glob("*.json")
    path.write_text(
        json.dumps(
            json.loads(path.read_text())
            | {"settings": {"null": "within-run", "shuffle": "independent"}}
        )
    )
    assert na.load(tmp_path).record["settings"]["level"] == "subject"
    assert "Family-wise error was controlled" in na.write_report(tmp_path).read_text()


def test_keywords_show_to_help():
    parameters = inspect.signature(na.shatter).parameters
    assert parameters["permutations"].default == 200 and "splits\n" in na.shatter.__doc__
    assert "null" in parameters and "null" not in inspect.signature(na.dimension).parameters
    with pytest.raises(TypeError, match="permutatons"):
        na.decode(np.eye(4), factorial(2, 2), permutatons=3)


def test_an_error_names_the_keyword_in_python_and_the_flag_on_the_command_line(cli):
    np.save("sub-1.npy", np.eye(4))
    write_tsv(factorial(2, 2), "conditions.tsv")
    given = "ps", "sub-1.npy", "--conditions", "conditions.tsv"
    assert "Give --factors from" in cli.fails(*given)
    assert "--min-coverage is 2.0" in cli.fails(*given, "--min-coverage", 2)
    with pytest.raises(na.InputError, match="Give `factors` from"):
        na.parallelism("sub-1.npy", "conditions.tsv")
    with pytest.raises(na.InputError, match=r"^min_coverage is 2"):
        na.parallelism("sub-1.npy", "conditions.tsv", min_coverage=2)


def test_a_preset_fills_in_what_is_none(rng):
    data, conditions = rng.normal(size=(4, 12, 6)), factorial(3, 4)
    result = na.decode(data, conditions, **FACTORS, preset="ito2022", level=None, permutations=0)
    assert result.record["settings"]["level"] == "across-subjects"


def test_overlapping_regions_are_drawn_at_their_centres_or_not_at_all(rng, tmp_path):
    write_cifti(tmp_path / "sub-1.dscalar.nii", rng.normal(size=(12, 40)))
    given = tmp_path / "sub-1.dscalar.nii", factorial(3, 4)
    regions = na.Regions(["x", "y"], [np.arange(30), np.arange(10, 40)])
    with pytest.warns(na.AnalysisWarning, match="No map is written.*overlap"):
        na.parallelism(*given, **FACTORS, regions=regions).save(tmp_path / "none")
    assert not list(tmp_path.glob("none/*.nii"))

    regions = replace(regions, centres=[5, 35], keys={"depth": [1.5, 2.5]})
    na.parallelism(*given, **FACTORS, regions=regions).save(tmp_path / "some")
    table = read_tsv(tmp_path / "some/ps.tsv")
    drawn = nib.load(tmp_path / "some/ps_stat-ps_statmap.dscalar.nii").get_fdata()
    np.testing.assert_allclose(drawn[:, [5, 35]].T.ravel(), table["ps"], rtol=1e-6)
    assert np.isfinite(drawn).sum() == 4 and table["depth"].tolist() == [1.5, 1.5, 2.5, 2.5]


def test_a_moment_is_one_more_kind_of_region(rng, tmp_path):
    data, conditions = rng.normal(size=(12, 6, 3)), factorial(3, 4)
    options = FACTORS | {"regions": [*"xxxyyy"]}
    result = na.parallelism(na.Patterns(data, conditions, times=[-1, 0, 0.5]), **options)
    alone = na.parallelism(data[..., 2], conditions, **options)
    np.testing.assert_allclose(
        result.table.query("time == 0.5")[["ps", "p"]], alone.table[["ps", "p"]]
    )
    result.save(tmp_path)
    pd.testing.assert_frame_equal(na.load(tmp_path).table, result.table, check_dtype=False)

    moments = na.Regions(["x", "y"], [[0], [1]], neighbours=[[0, 1], [1, 0]]).axis
    moments *= Axis.of("time", range(3), in_sequence=True)
    assert sorted(moments.neighbours[[1]].nonzero()[1]) == [0, 2, 4]


def test_the_kernels_run_without_the_compiler():
    code = (
        "import numpy as np, neuroabstract as na; from literal import factorial; "
        "x = np.random.default_rng(0).normal(size=(12, 8)); print([na.parallelism(x, factorial(2, "
        "3, runs=2), factors=['a', 'b'], null=null, permutations=30).table.p.tolist() "
        "for null in ('free', 'within-run')])"
    )
    folder, printed = Path(__file__).parents[1], []
    for plain in "01":
        env = os.environ | {"NUMBA_DISABLE_JIT": plain}
        command = [sys.executable, "-W", "ignore", "-c", code]
        printed.append(
            subprocess.run(command, cwd=folder, env=env, capture_output=True, check=True)
        )
    assert printed[0].stdout == printed[1].stdout != b""
