"""The second tutorial, on real data. The reference values come from plain NumPy."""

import re
import subprocess
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
from bids_study import read_tsv
from cerebellum import D3R, PEAK, lay_out
from nibabel.affines import apply_affine
from test_manual import ROOT, blocks, commands

PAGE = ROOT / "docs/cerebellum.md"


def follow_the_page(cli, data, *, whole):
    """Run its commands on the files of the clone, and return what they print."""
    lay_out(data, Path("HierarchBayesParcel/examples/data_mdtb"), whole=whole)
    setup = "".join(block for block in blocks(PAGE, "sh") if "neuroabstract" not in block)
    subprocess.run(["bash", "-ec", re.sub("git clone .*", "", setup)], check=True)
    printed, fewer = "", [] if whole else ["--permutations", 99]
    for words in commands(PAGE):
        words = [next(Path().glob(word)) if "*" in word else word for word in words]
        if whole or words[0] != "report":  # The notebook's small case writes one.
            outcome = cli(*words, *(fewer if words[0] == "ps" else []))
            printed += outcome.out
            assert not (whole and "warning:" in outcome.err), outcome.err
    return printed


def demand(path):
    return read_tsv(f"results/{path}").query("factor == 'demand'")


def value_at_peak(path):
    image = nib.load(path)
    voxel = apply_affine(np.linalg.inv(image.affine), PEAK).round().astype(int)
    return np.asarray(image.dataobj)[*voxel]


def assert_the_best_parcel_and_sphere():
    for folder, expected in (("parcels", 0.2374), ("mean-removed", 0.1399)):
        row = demand(f"{folder}/ps.tsv").set_index("region").loc["D3R"]
        assert round(row["ps"], 4) == expected and row["p_aligned_fwe"] <= 0.05
    sphere = demand("searchlight/ps.tsv").set_index(["x", "y", "z"]).loc[PEAK]
    assert (round(sphere["ps"], 4), sphere["n_features"]) == (0.3811, 33)
    assert value_at_peak(next(Path("mdtb").glob("*_dseg.nii"))) == D3R
    scores = value_at_peak("results/searchlight/ps_stat-ps_statmap.nii.gz")
    assert scores.shape == (2,) and scores[0] == pytest.approx(sphere["ps"])
    assert value_at_peak("results/searchlight/ps_stat-palignedfwe_statmap.nii.gz")[0] <= 0.05
    assert Path("cerebellum.png").exists() and Path("D3R.pdf").exists()


@pytest.mark.usefixtures("blank_pictures")
def test_its_commands_find_the_best_parcel_and_sphere_in_a_part_of_the_data(cli, data):
    follow_the_page(cli, data, whole=False)
    assert_the_best_parcel_and_sphere()


@pytest.mark.slow
def test_it_prints_what_the_page_says(cli, data):
    printed = follow_the_page(cli, data, whole=True)
    assert_the_best_parcel_and_sphere()
    quoted = "".join(blocks(PAGE, "text")).splitlines()
    assert quoted and [line for line in quoted if line not in printed] == []
    assert demand("searchlight/ps_clusters.tsv").empty
    assert Path("results/report.html").exists()
