"""Each rule that puts a column in doubt, and inputs that are none of the kinds that are read."""

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from literal import factorial

import neuroabstract as na

ROWS = pd.concat([factorial(2, 2, runs=3).assign(subject=n) for n in (1, 2)], ignore_index=True)
REGIONS = ["V1", "V2", "MT", "FFC", "PIT", "TE"]


@pytest.mark.parametrize(
    ("values", "sign"),
    [
        (np.arange(24) % 3, "only whole numbers"),
        (np.repeat([0.5, 1.5], 12), "one value in each subject"),
        (np.linspace(-99.5, 99, 24), "a far larger SD"),
        (np.linspace(90.1, 93, 24), "far larger values"),
    ],
)
def test_values_refuse_a_column_and_never_leave_it_out(rng, values, sign):
    table = ROWS.join(pd.DataFrame(rng.normal(size=(24, 6)), columns=REGIONS)).assign(x=values)
    with pytest.raises(na.InputError, match=rf"activity: x\..*{sign}"):
        na.read_patterns(table, factors=["a", "b"])
    for options, more in (({"features": "*"}, ["x"]), ({"not_features": "x"}, [])):
        first, _ = na.read_patterns(table, factors=["a", "b"], **options)
        assert first.features == (*REGIONS, *more)


def test_counts_and_regions_without_data_raise_no_doubt(rng):
    counts = pd.DataFrame(rng.poisson([1, 2, 4, 8, 16, 32], size=(24, 6)), columns=REGIONS)
    table = ROWS.join(counts).assign(silent=0, uncovered=np.nan)
    assert len(na.read_patterns(table, factors=["a", "b"])[0].features) == 8


def test_what_is_not_read_points_to_what_is(tmp_path):
    with pytest.raises(na.InputError, match="first, with from_nilearn"):
        na.read_patterns(nib.Nifti1Image(np.ones((2, 2, 2, 24)), np.eye(4)), ROWS)
    (tmp_path / "beta.hdr").write_text("x")
    with pytest.raises(na.InputError, match=r"beta\.hdr is not a kind of file.* \.img,"):
        na.read_patterns(tmp_path / "beta.hdr", ROWS)
