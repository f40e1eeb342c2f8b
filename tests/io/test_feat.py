"""FSL's first-level folders."""

import shutil
from pathlib import Path

import literal
import nibabel as nib
import numpy as np
import pytest
from bids_study import read_json, read_tsv
from literal import factorial

import neuroabstract as na

CELLS, SHAPE = factorial(2, 2), (4, 3, 2)
TITLES = [f"a{a}_b{b}" for a, b in CELLS.to_numpy()]
WORDS = "--factors", "a,b", "--permutations", "0", "--split", "trial_type=a{a}_b{b}"

pytestmark = pytest.mark.usefixtures("cli", "blank_pictures")


@pytest.fixture
def values(rng):
    """Subjects × runs × cells × the volume."""
    return rng.normal(size=(2, 2, 4, *SHAPE)).astype(np.float32)


def write_feat(folder, betas, flip=-1, **more):
    """Between the cells' EVs are an empty one, one of no events, and an unnamed one."""
    evs = [  # With its title, shape, convolution, basis functions, derivative and first pe.
        (TITLES[0], 3, 3, 1, 1, 1),
        ("errors", 10, 3, 1, 1, 3),
        (TITLES[1], 3, 7, 3, 0, 5),
        ("a9_b9", 3, 2, 5, 0, 8),
        (TITLES[2], 2, 4, 2, 1, 9),
        ("", 2, 0, 1, 0, 12),
        (TITLES[3], 3, 3, 1, 0, 13),
    ]
    Path(folder, "stats").mkdir(parents=True)
    settings = {"level": 1, "evs_orig": 7, "evs_real": 13}
    for n, (title, shape, convolve, n_basis, derivative, pe) in enumerate(evs, start=1):
        settings |= {f"evtitle{n}": f'"{title}"', f"shape{n}": shape, f"convolve{n}": convolve}
        settings |= {f"basisfnum{n}": n_basis, f"deriv_yn{n}": derivative}
        if title in TITLES:
            image = nib.Nifti1Image(betas[TITLES.index(title)], np.diag([2.0 * flip, 2, 2, 1]))
            image.to_filename(f"{folder}/stats/pe{pe}.nii.gz")
    lines = [f"# A comment\nset fmri({key}) {value}\n" for key, value in (settings | more).items()]
    Path(folder, "design.fsf").write_text(f'{"".join(lines)}set feat_files(1) "/data/{folder}"\n')
    design = np.outer(range(3), ~np.isin(range(1, 20), [3, 4, 8]))
    np.savetxt(f"{folder}/design.mat", design, header="NumWaves 19\nMatrix", comments="/")


@pytest.mark.parametrize(
    ("layout", "names"),
    [
        ("study/sub-0{s}/run{r}.feat", ["01", "02"]),
        ("study/sub-0{s}/ses-{r}/func/task_run-1+.feat", ["01", "02"]),
        ("study/sub-0{s}_half{r}.feat", ["01", "02"]),
        ("study/pilot{s}/model/Run_0{r}.feat", ["pilot1", "pilot2"]),
        ("study/s{s}_run{r}.feat", ["s1", "s2"]),
    ],
)
def test_a_study_gives_each_named_ev_of_each_run(cli, values, layout, names):
    for s, r in np.ndindex(2, 2):
        write_feat(layout.format(s=s + 1, r=r + 1), values[s, r])
    assert cli("ps", "study", *WORDS).err == ""
    both = factorial(2, 2).iloc[[*range(4)] * 2]
    expected = [literal.ps(own.reshape(8, -1), both, f, "ab") for own in values for f in "ab"]
    np.testing.assert_allclose(read_tsv("ps/ps_subjects.tsv")["ps"], expected, atol=1e-6)
    record = read_json("ps/ps.json")
    assert record["subjects"] == names and record["repeats"] == "runs"
    assert [entry["observations"] for entry in record["left_out"][:2]] == [4, 2]


def test_a_voxel_outside_one_runs_mask_is_not_measured_there(values):
    values[0, 1, :, 0] = 0
    for run in range(2):
        write_feat(f"sub-01/run{run}.feat", values[0, run])
    (found,) = na.read_patterns("sub-01/*.feat")
    assert np.isnan(found.data).sum(axis=1).tolist() == 4 * [0] + 4 * [6]


@pytest.mark.parametrize("flip", [-1, 1])
def test_runs_are_aligned_by_feats_registration(cli, values, flip):
    """The head moved by a voxel along x, which FLIRT counts backward if `flip` is 1."""
    for run in range(2):
        write_feat(f"sub-01/run{run}.feat", np.roll(values[0, 0], run, axis=1), flip, mc=1)
    assert "movement between runs remains" in cli("ps", "sub-01", *WORDS).err
    for run in range(2):
        to_standard = np.array(
            [[0, 1, 0, 9], [1, 0, 0, 2 * flip * run], [0, 0, 1, 0], [0, 0, 0, 1]]
        )
        Path(f"sub-01/run{run}.feat/reg").mkdir()
        np.savetxt(f"sub-01/run{run}.feat/reg/example_func2standard.mat", to_standard)
    first, second = na.read_patterns("sub-01")[0].data.reshape(2, 4, *SHAPE[::-1])
    np.testing.assert_array_equal(first[..., :-1], second[..., :-1])
    assert np.isnan(second[..., -1]).all()


def test_what_is_wrong_or_unclear_is_named(cli, values):
    for name, own in zip(("first", "second"), values[0], strict=True):
        write_feat(f"p/{name}.feat", own)
    assert "subjects, or one subject's runs" in cli.fails("ps", "p", *WORDS)
    assert len(na.read_patterns("p", subject_names=["x", "y"])) == 2
    write_feat("sub-01/run1.feat", values[0, 0])
    shutil.copytree("sub-01/run1.feat", "sub-01/run1+.feat")
    assert "models of one run" in cli.fails("ps", "sub-01", *WORDS)
    Path("sub-01/run1+.feat").rename("sub-01/other.feat")
    assert "models of one run" in cli.fails("ps", "sub-01", *WORDS)
    Path("sub-01/run1.feat/stats/pe5.nii.gz").unlink()
    assert "pe5.nii.gz is missing" in cli.fails("ps", "sub-01/run1.feat", *WORDS)
    write_feat("all.gfeat/cope1.feat", values[0, 0], level=2)
    assert "higher-level" in cli.fails("ps", "all.gfeat", *WORDS)
    write_feat("fir.feat", values[0, 0], convolve3=6)
    assert "not the whole response" in cli("ps", "fir.feat", *WORDS).err
