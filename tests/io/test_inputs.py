"""Every kind of pattern file gives the same scores, and bad input one line."""

import pickle
from pathlib import Path

import h5py
import literal
import numpy as np
import pandas as pd
import pytest
from bids_study import (
    SMALL_BRAIN,
    read_tsv,
    write_cifti,
    write_dlabel,
    write_gifti,
    write_nifti,
    write_tsv,
)
from literal import factorial
from nibabel import cifti2
from scipy.io import savemat

import neuroabstract as na

CONDITIONS = factorial(2, 3, runs=2)
OPTIONS = "--conditions", "conditions.tsv", "--factors", "a,b", "--permutations", "0"


@pytest.fixture
def values(cli, rng):
    write_tsv(CONDITIONS, "conditions.tsv")
    return rng.normal(size=(2, 12, 40)).astype(np.float32)


def assert_scores(values):
    expected = [literal.ps(own, CONDITIONS, factor, "ab") for own in values for factor in "ab"]
    np.testing.assert_allclose(read_tsv("ps/ps_subjects.tsv")["ps"], expected, atol=1e-6)


def hemispheres(stem, values):
    write_gifti(f"{stem}_hemi-L.func.gii", values[:, :20], "CortexLeft")
    write_gifti(f"{stem}_hemi-R.func.gii", values[:, 20:])


def pscalar(stem, values):
    parcels = cifti2.ParcelsAxis.from_brain_models([(f"p{i}", SMALL_BRAIN[[i]]) for i in range(40)])
    write_cifti(f"{stem}.pscalar.nii", values, parcels)


def glmsingle(path, betas, name="betasmd"):
    with h5py.File(path, "w") as file:
        file[name] = betas


WRITERS = {
    "npy": lambda stem, v: np.save(f"{stem}.npy", v),
    "dscalar": lambda stem, v: write_cifti(f"{stem}.dscalar.nii", v),
    "pscalar": pscalar,
    "gifti": hemispheres,
    "nifti": lambda stem, v: write_nifti(f"{stem}.nii.gz", v, (2, 4, 5)),
    "GLMsingle surface": lambda stem, v: glmsingle(f"{stem}.hdf5", v.T.reshape(40, 1, 1, 12)),
    "GLMsingle volume": lambda stem, v: glmsingle(f"{stem}.hdf5", v.T.reshape(2, 4, 5, 12)),
    "GLMsingle mat": lambda stem, v: savemat(f"{stem}.mat", {"modelmd": v.T.reshape(40, 1, 1, 12)}),
    "GLMsingle mat 7.3": lambda stem, v: glmsingle(
        f"{stem}.mat", v.reshape(12, 1, 1, 40), "modelmd"
    ),
}


@pytest.mark.parametrize("kind", WRITERS)
def test_pattern_files(cli, values, kind):
    for number, own in enumerate(values, start=1):
        WRITERS[kind](f"sub-0{number}", own)
    cli("ps", *sorted(Path().glob("sub-*")), *OPTIONS)
    assert_scores(values)
    assert Path("ps/ps_subjects.tsv").read_text().splitlines()[1].startswith("01\t")


@pytest.mark.parametrize("kind", ["GLMsingle surface", "GLMsingle volume"])
def test_a_template_places_glmsingle_betas(cli, values, kind):
    WRITERS[kind]("TYPED", values[0])
    inside = np.arange(40) % 3 == 0
    atlas = "atlas.dlabel.nii" if "surface" in kind else "atlas.nii"
    write_dlabel("atlas.dlabel.nii", inside, {1: "third"})
    write_nifti("atlas.nii", [inside], (2, 4, 5))
    assert "--template" in cli.fails("ps", "TYPED.hdf5", *OPTIONS, "--region-set", atlas)
    cli("ps", "TYPED.hdf5", *OPTIONS, "--region-set", atlas, "--template", atlas)
    assert_scores(values[:1, :, inside])


def test_a_template_of_parcels_gives_an_array_names_to_choose_by(cli, values):
    np.save("sub-01.npy", values[0])
    pscalar("parcels", values[0])
    cli("ps", "sub-01.npy", *OPTIONS, "--template", "parcels.pscalar.nii", "--features", "p?")
    assert_scores(values[:1, :, :10])


def test_each_subject_may_have_rows_of_their_own(cli, values, rng):
    order = rng.permutation(12)
    np.save("sub-01.npy", values[0])
    np.save("sub-02.npy", values[1, order])
    tables = [CONDITIONS.iloc[order].assign(subject=2), CONDITIONS.assign(subject=1)]
    write_tsv(pd.concat(tables), "conditions.tsv")
    cli("ps", ".", *OPTIONS)
    assert_scores(values)


def test_an_activation_table_names_the_columns_that_it_does_not_use(cli, values):
    tables = [
        CONDITIONS.assign(subject=name, age=20.5, hand="left", trial_code=range(12)).join(
            pd.DataFrame(own).add_prefix("v")
        )
        for name, own in zip(("01", "02"), values, strict=True)
    ]
    write_tsv(pd.concat(tables).sample(frac=1, random_state=0), "activations.tsv")
    words = "ps", "activations.tsv", *OPTIONS[2:]
    assert "may not be activity: trial_code." in cli.fails(*words)
    assert "and not age, hand, trial_code." in cli(*words, "--not-features", "trial_code").out
    assert_scores(values)


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("unpickled"),)


@pytest.mark.parametrize("as_npy", [True, False])
def test_nothing_is_ever_unpickled(cli, values, as_npy):
    if as_npy:
        np.save("TYPED.npy", {"betasmd": Trap()})
    else:
        Path("TYPED.npy").write_bytes(pickle.dumps(Trap()))
    error = cli.fails("ps", "TYPED.npy", *OPTIONS)
    assert ("wanthdf5" if as_npy else "cannot be read as a NumPy array") in error
    assert not Path("unpickled").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "Run `neuroabstract run-glm` first"),
        (["absent.npy", *OPTIONS], "absent.npy does not exist"),
        (["good.npy"], "Give --conditions"),
        (["good.npy", *OPTIONS[:2]], "from these columns: a, b"),
        (["good.npy", *OPTIONS, "--factors", "z"], "conditions.tsv: There is no column 'z'"),
        (["good.npy", "short.npy", *OPTIONS], "short.npy: The patterns have 11 rows but"),
        (["turned.npy", *OPTIONS], "Transpose"),
        (["good.npy", "good.npy", *OPTIONS], "Give one input for each subject"),
        (["good.npy", "conditions.tsv", *OPTIONS], "Give one kind"),
        (["good.npy", *OPTIONS, "--features", "x"], "--features chooses among named columns"),
        (["conditions.tsv", *OPTIONS], "--conditions does not apply to tables"),
        (["conditions.tsv", "--template", "x.nii"], "--template does not apply to tables"),
        (["good.npy", *OPTIONS, "--select", "a=0"], "'a' has one level"),
        (["good.npy", *OPTIONS, "--out", "good.npy"], "good.npy is a file"),
        (["good.npy", *OPTIONS, "--null", "x"], "invalid choice"),
        (["conditions.tsv", "--factors", "a,b"], "no columns of activity"),
        (["good.npy", "--conditions", "good.npy"], "good.npy is not a text file"),
    ],
)
def test_bad_input(cli, values, words, message):
    for name, array in {"good": values[0], "short": values[0, 1:], "turned": values[0].T}.items():
        np.save(f"{name}.npy", array)
    assert message in cli.fails("ps", *words)


def test_reference_files_read_as_workbench_wrote_them(data):
    def read(name, n_rows):
        return na.read_patterns(data / "cifti" / name, pd.DataFrame({"a": range(n_rows)}))[0]

    dense = read("Conte69.MyelinAndCorrThickness.32k_fs_LR.dtseries.nii", 2)
    scalars = read("Conte69.MyelinAndCorrThickness.32k_fs_LR.dscalar.nii", 2)
    assert dense.data.shape == (2, 60_951) and dense.features == scalars.features
    assert 1 < np.median(dense.data[0]) < 2 < np.median(dense.data[1]) < 3.5  # Myelin; mm.
    assert read("sub-RAPIDTIDETEST_cifti.ptseries.nii", 1200).data.shape == (1200, 419)


@pytest.mark.parametrize("dtype", [np.int16, np.float64])
def test_cifti_values_of_any_stored_type(tmp_path, values, dtype):
    image = cifti2.Cifti2Image(values[0], (cifti2.ScalarAxis(list("abcdefghijkl")), SMALL_BRAIN))
    image.to_filename(tmp_path / "x.dscalar.nii", dtype=dtype)
    found = na.read_patterns(tmp_path / "x.dscalar.nii", CONDITIONS)[0].data
    np.testing.assert_allclose(found, values[0], atol=1e-3)
