"""Every measure's maps and clusters, from a searchlight in a volume."""

import json
from functools import partial

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from literal import additive, factorial
from nibabel.affines import apply_affine
from scipy import ndimage

import neuroabstract as na

pytestmark = [
    pytest.mark.usefixtures("blank_pictures"),
    pytest.mark.filterwarnings("ignore:Signal strength could explain"),
]

TRIALS = factorial(2, 3, runs=4)
SHAPE = 6, 3, 2
AFFINE = np.array([[-2.0, 0, 0, 4], [0, 2, 0, -6], [0, 0, 3, 9], [0, 0, 0, 1]])
PEOPLE = pd.DataFrame({"subject": range(1, 9), "group": [*"xxxxyyyy"]})
SEARCH = {"factors": ["a", "b"], "regions": "searchlight:3mm"}
TEST = {"correction": "cluster", "permutations": 99}


def volumes(rng, affine=AFFINE, units="mm"):
    """The code lies at one end. It is stronger in the first group, and in the later runs."""
    subjects = []
    for gain in 4 * [3] + 4 * [1]:
        values = rng.normal(size=(np.prod(SHAPE), len(TRIALS)))
        values[:12] += gain * additive(TRIALS, ["a"], 12, rng).T * np.repeat([0.3, 1], 12)
        image = nib.Nifti1Image(values.reshape(*SHAPE, -1), affine)
        image.header.set_xyzt_units(units)
        subjects.append(na.from_nilearn(image, TRIALS))
    return subjects


def compared(subjects, measure, **options):
    return na.compare(measure(subjects, **SEARCH, **options), PEOPLE, groups="group", **TEST)


def searched(subjects, measure, **options):
    return measure(subjects, **SEARCH, **TEST, **options)


ANALYSES = {
    "ps": partial(searched, measure=na.parallelism),
    "decode": partial(searched, measure=na.decode),
    "ccgp": partial(searched, measure=na.ccgp),
    "shatter": partial(searched, measure=na.shatter),
    "transfer": partial(searched, measure=na.transfer, across="b"),
    "contrast": partial(searched, measure=na.contrast, by="half"),
    "compare dimension": partial(compared, measure=na.dimension),
    "compare transfer": partial(compared, measure=na.transfer, across="b", permutations=0),
}


@pytest.mark.parametrize("name", ANALYSES)
def test_maps_and_clusters_agree_with_the_table(name, rng, tmp_path):
    result, stem = ANALYSES[name](volumes(rng)), name.split()[0]
    result.save(tmp_path)
    record = json.loads((tmp_path / f"{stem}.json").read_text())
    column = record["measure"]["column"]
    scores, numbers = (
        nib.load(tmp_path / f"{stem}_stat-{statistic}_statmap.nii.gz").get_fdata()
        for statistic in (column, "cluster")
    )

    def voxels(table):
        names = table["factor"] if "factor" in table else pd.Series("", table.index)
        if "train" in table:
            names = names + " (" + table["train"].map(str) + " to " + table["test"].map(str) + ")"
        places = apply_affine(np.linalg.inv(AFFINE), table[["x", "y", "z"]]).round().astype(int)
        return *places.T, [record["maps"].index(name) for name in names]

    assert scores.shape[:3] == SHAPE and scores.size == len(result.table)
    np.testing.assert_allclose(scores[voxels(result.table)], result.table[column], atol=1e-6)
    clusters = result.tables[f"{stem}_clusters"]
    assert clusters["size"].max() >= 6
    for row, (*place, which) in zip(
        clusters.itertuples(), np.transpose(voxels(clusters)), strict=True
    ):
        inside = numbers[..., which] == row.cluster
        assert inside[*place] and inside.sum() == row.size and ndimage.label(inside)[1] == 1
        assert scores[*place, which] == pytest.approx(row.peak, abs=1e-6)


def test_a_comparison_of_transfer_over_time_joins_times_of_training_and_testing(rng):
    data = rng.normal(size=(8, len(TRIALS), 6, 5))
    data[:4, ..., 1:4] += 3 * additive(TRIALS, ["a"], 6, rng)[..., None]
    subjects = [na.Patterns(x, TRIALS, times=np.arange(5)) for x in data]
    source = na.transfer(subjects, factors=["a"], across="time", permutations=0)
    table = na.compare(source, PEOPLE, groups="group", **TEST).table
    first = table.query("cluster == 1").set_index(["train", "test"]).index
    assert {(train, test) for train in (1, 2, 3) for test in (1, 2, 3)} <= set(first)


@pytest.mark.parametrize(("units", "per_mm"), [("meter", 0.001), ("micron", 1000)])
def test_radii_and_places_are_in_mm_whatever_the_headers_unit(units, per_mm):
    scaled = np.diag([per_mm, per_mm, per_mm, 1]) @ AFFINE
    plain, other = (
        na.dimension(volumes(np.random.default_rng(0), *grid)[0], **SEARCH).table
        for grid in ((AFFINE, "mm"), (scaled, units))
    )
    pd.testing.assert_frame_equal(other, plain)


def test_a_header_with_a_wrong_unit_is_named(rng):
    with pytest.raises(na.InputError, match=r"2000 mm apart.*header's unit \(meter\)"):
        na.dimension(volumes(rng, units="meter"), **SEARCH)
