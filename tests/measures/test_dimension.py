"""The participation ratio, which has no factor and no chance level."""

from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from bids_study import read_tsv, write_cifti, write_dlabel, write_tsv
from literal import factorial

import neuroabstract as na


def literal(data, cell):
    means = pd.DataFrame(data).groupby(np.asarray(cell)).mean()
    strengths = np.linalg.eigvalsh(np.cov(means.T))
    return strengths.sum() ** 2 / (strengths**2).sum()


@pytest.mark.parametrize("level", ["subject", "group-mean"])
def test_it_follows_the_eigenvalues_of_the_cell_means(rng, level):
    conditions = factorial(2, 3, runs=3).iloc[1:]
    data = rng.normal(size=(4, len(conditions), 12)) * np.arange(1, 13) + 1e4
    regions, cell = [*"x" * 5, *"y" * 7], conditions.groupby(["a", "b"]).ngroup()
    result = na.dimension(data, conditions, factors=["a", "b"], regions=regions, level=level)
    subjects = data if level == "subject" else data.mean(axis=0, keepdims=True)
    parts = subjects[..., :5], subjects[..., 5:]
    expected = [np.mean([literal(x, cell) for x in part]) for part in parts]
    assert list(result.table) == ["region", "dimension", "signal", "n_features", "n_subjects"]
    np.testing.assert_allclose(result.table["dimension"], expected)


def test_cells_that_do_not_differ_have_no_value():
    with pytest.warns(na.AnalysisWarning, match="No score in 1 region"):
        result = na.dimension(np.ones((4, 3)), factorial(2, 2), factors=["a", "b"])
    assert result.table["dimension"].isna().all()


@pytest.mark.parametrize(
    ("option", "reason"),
    [({"test": "random-effects"}, "no chance level"), ({"null": "free"}, "no null")],
)
def test_what_it_lacks_is_refused_with_the_reason(rng, option, reason):
    with pytest.raises(na.InputError, match=reason):
        na.dimension(rng.normal(size=(5, 4, 9)), factorial(2, 2), factors=["a", "b"], **option)


def test_it_gets_a_command_a_map_a_comparison_and_a_report(cli, rng):
    write_tsv(factorial(2, 3), "conditions.tsv")
    write_dlabel("atlas.dlabel.nii", np.repeat([1, 2], 20), {1: "line", 2: "cloud"})
    for subject in range(8):
        data = rng.normal(size=(6, 40))
        data[:, :20] = np.outer(np.arange(6), data[0, :20])
        write_cifti(f"sub-{subject}.dscalar.nii", data)
    options = "--conditions", "conditions.tsv", "--factors=a,b", "--region-set=atlas.dlabel.nii"
    assert not cli("dimension", *sorted(Path().glob("sub-*")), *options).err
    table = read_tsv("dimension/dimension.tsv").set_index("region")["dimension"]
    assert table["line"] == pytest.approx(1) and table["cloud"] > 3.5
    drawn = nib.load("dimension/dimension_stat-dimension_statmap.dscalar.nii").get_fdata()
    np.testing.assert_allclose(drawn[0], table.repeat(20), rtol=1e-6)

    clouds = read_tsv("dimension/dimension_subjects.tsv").query("region == 'cloud'")
    write_tsv(clouds[["subject", "dimension"]], "people.tsv")
    cli("compare", "dimension", "people.tsv", "--score", "dimension")
    assert read_tsv("dimension/compare.tsv").set_index("region")["r"]["cloud"] == pytest.approx(1)
    cli("report", "dimension")
    page = Path("dimension/report.html").read_text()
    assert "participation ratio of the centred" in page and "10.1101/214262" in page
