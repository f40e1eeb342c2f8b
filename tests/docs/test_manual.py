"""The examples in the README and in the manual."""

import re
import runpy
import shlex
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import mne
import numpy as np
import pandas as pd
import pytest
import tiny_transformers
import torch
import yaml
from bids_study import read_tsv
from literal import factorial, ps

import neuroabstract as na
from neuroabstract.cli import parser

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    return [shlex.split(line, True)[1:] for line in lines if line.startswith("neuroabstract ")]


def quicker(words, permutations):
    """The command as a shell would pass it on, with fewer shuffles if it has any."""
    words = [w for word in words for w in (sorted(Path().glob(word)) if "*" in word else [word])]
    if permutations is None or words[0] not in ("ps", "decode", "transfer"):
        return words
    at = words.index("--permutations") if "--permutations" in words else len(words)
    return [*words[:at], "--permutations", permutations, *words[at + 2 :]]


def check_readme(names):
    result, patterns, conditions = names["result"], names["patterns"], names["conditions"]
    columns, factors = {"x": patterns[:, :2], "y": patterns[:, 2:]}, list(conditions)
    expected = [ps(columns[r], conditions, f, factors) for r in columns for f in factors]
    np.testing.assert_allclose(result.table["ps"], expected)
    assert names["layers"].data.shape == (12, 8)


def check_python(names):
    table = names["result"].table.set_index(["region", "factor"])
    assert table.index[table["p_fwe"] <= 0.05].tolist() == [("coded", "colour")]
    assert table["ps_cv"]["coded", "colour"] == pytest.approx(1, abs=0.05)
    codes = na.codes(na.load("colour"), names["decoding"]).table
    assert codes["code"].tolist() == ["abstract", *3 * ["neither"]]
    assert Path("colour/report.html").exists()


def check_geometry(names):
    assert names["geometry"].plain.shape == (6, 2, 8, 8)
    for name in ("result", "shares"):
        table = names[name].table.set_index(["region", "factor"])
        assert table.index[table["p_fwe"] <= 0.05].tolist() == [("coded", "colour")]


def check_networks(names):
    table = names["result"].table.set_index("region")
    np.testing.assert_allclose(table["ps"]["linear"], 1, atol=1e-5)
    np.testing.assert_allclose(table["p"], 1 / 1001)
    assert names["by_step"].table["time"].unique().tolist() == list(range(10))
    relu = names["over_training"].table.query("region == 'relu'").groupby("time")["ps"].mean()
    assert relu[50] < relu[0] - 0.1
    assert all(Path(f"{name}.png").exists() for name in ("layers", "steps", "training"))


def check_experiments(names):
    assert names["result"].table["converged"].all() and names["accuracy"] > 0.95


def check_inputs(names):
    factors = ["rule", "hand"]
    expected = [ps(names["patterns"], names["conditions"], f, factors) for f in factors]
    for source in ("array", "image", "epochs", "distances"):
        np.testing.assert_allclose(names[f"from_{source}"].table["ps"], expected, atol=1e-6)
    assert names["counts"].data.tolist() == [[[1, 1], [1, 0]], [[1, 0], [0, 2]]]


def rasters(rng):
    """A stand-in for `rdata`, and simulated files for it in the layout of NeuroDecodeR's."""
    (folder := Path("Zhang_Desimone_7object_raster_data_rda")).mkdir()
    labels = {"labels.stimulus_position": ["upper", "lower"], "labels.stimulus_ID": ["car", "kiwi"]}
    for name in ("bp1001spk_01A", "bp1001spk_02A", "bp1002spk_01A"):
        spikes = pd.DataFrame(rng.integers(2, size=(2, 100))).add_prefix("time.")
        spikes.assign(**labels).to_csv(folder / f"{name}_raster_data.rda", index=False)
    return SimpleNamespace(read_rda=lambda path: {"raster_data": pd.read_csv(path)})


def check_time(names):
    files = sorted(Path("object-position").glob("*.npy"))
    given = {"subject_column": "session", "times": "-500:50"}
    first, second = na.read_patterns(files, "object-position/trials.tsv", **given)
    assert first.data.shape == (2, 2, 2) and second.conditions["object"].tolist() == ["car", "kiwi"]
    assert second.data[1, 0, 1] == pd.read_csv(names["files"][2]).iloc[1, 50:100].sum()


# Each page with Python examples needs a check of what it says about them.
CHECKS = {
    "README": check_readme,
    "inputs": check_inputs,
    "time": check_time,
    "python": check_python,
    "geometry": check_geometry,
    "networks": check_networks,
    "experiments": check_experiments,
}


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.stem)
def test_the_python_examples_give_what_the_page_says(page, tmp_path, monkeypatch, rng):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "transformers", tiny_transformers)
    monkeypatch.setitem(sys.modules, "rdata", rasters(np.random.default_rng(1)))
    torch.manual_seed(0)
    conditions = factorial(3, 4).set_axis(["colour", "shape"], axis=1)
    names = {"patterns": rng.normal(size=(12, 4)), "conditions": conditions, "labels": list("xxyy")}
    names["model"] = torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.Tanh())
    names["inputs"] = torch.randn(12, 3)
    for example in blocks(page, "python"):
        exec(example, names)
    CHECKS[page.stem](names)


def assert_the_codes_are_the_planted_ones():
    both = read_tsv("results/codes.tsv").merge(read_tsv("study/truth.tsv"), on=["region", "factor"])
    kinds = {"parallel": "abstract", "conjunctive": "decodable only", "none": "neither"}
    assert (both["code_x"] == both["code_y"].map(kinds)).groupby(both["code_y"]).mean().min() >= 0.9
    assert Path("motor.pdf").exists()


@pytest.mark.slow
def test_the_tutorial_finds_what_it_says(cli):
    for words in commands(ROOT / "docs/tutorial.md"):
        cli(*words)
    assert_the_codes_are_the_planted_ones()
    assert Path("results/report.html").exists()


@pytest.mark.usefixtures("blank_pictures")
def test_the_tutorial_goes_on_from_the_demos_fitted_study(cli, demo):
    shutil.copytree(demo / "study", "study")
    for words in commands(ROOT / "docs/tutorial.md"):
        if words[0] not in ("simulate", "run-glm", "report"):  # The demo has done these.
            cli(*quicker(words, 99))
    assert_the_codes_are_the_planted_ones()


@pytest.mark.usefixtures("blank_pictures")
@pytest.mark.parametrize("permutations", [39, pytest.param(None, marks=pytest.mark.slow)])
def test_the_tutorial_on_spikes_finds_what_it_says(cli, data, permutations):
    Path("object-position").symlink_to(data / "object-position")
    for words in commands(ROOT / "docs/time.md")[:4]:
        assert "warning" not in cli(*quicker(words, permutations)).err
    course = read_tsv("spikes/ps.tsv").query("factor == 'object'").set_index("time")
    assert course["ps"][100] == pytest.approx(0.53, abs=0.005)
    assert (course["p_fwe"] <= 0.05)[lambda found: found].index.min() in (50, 100)
    rows = re.findall(r"(\d+) \(\d+\)", (ROOT / "docs/time.md").read_text())
    np.testing.assert_allclose(
        100 * read_tsv("spikes/transfer.tsv")["accuracy"], list(map(int, rows)), atol=0.5
    )
    moments = read_tsv("spikes/moments/transfer.tsv").query("factor == 'object' and p_fwe <= 0.05")
    assert len(moments) >= 49 and moments[["train", "test"]].min(axis=None) >= 0
    assert Path("spikes/report.html").exists()


@pytest.mark.slow
@pytest.mark.usefixtures("blank_pictures")
def test_the_tutorial_on_the_whole_geometry_prints_what_it_says(cli, data):
    Path("object-position").symlink_to(data / "object-position")
    page = ROOT / "docs/whole.md"
    printed = "".join(cli(*quicker(words, None)).out for words in commands(page))
    quoted = [*"".join(blocks(page, "text")).splitlines(), "position is abstract"]
    assert [line for line in quoted if line not in printed] == []
    assert read_tsv("whole/contrast.tsv")["n_features"].tolist() == [264, 264]
    assert (read_tsv("whole/dichotomies.tsv")["accuracy"] > 0.55).all()
    assert read_tsv("whole/project.tsv")["time"].nunique() == 20


def test_the_three_codes_give_what_the_page_on_the_idea_says():
    found = runpy.run_path(ROOT / "docs/idea.py")["three_codes"]()[1]
    page = (ROOT / "docs/idea.md").read_text().replace("−", "-")
    for name, values in found.items():
        said = re.search(rf"\| {name} \|.*\| (\S+) \| (\d+)% \| (\d+)% \|", page).groups()
        np.testing.assert_allclose(values, np.array(said, float) / [1, 100, 100], atol=0.03)


@pytest.mark.usefixtures("blank_pictures")
def test_the_commands_for_epochs_run(cli, rng):
    metadata = factorial(3, 4, runs=2).rename(columns={"a": "colour", "b": "shape"})
    for name in ("01", "02"):
        values = rng.normal(size=(24, 8, 10))
        values[..., 5:] += 2 * rng.normal(size=(3, 8, 1))[metadata["colour"].factorize()[0]]
        info = mne.create_info([f"P{n}" for n in range(1, 9)], 100, "eeg").set_montage("biosemi64")
        epochs = mne.EpochsArray(1e-6 * values, info, metadata=metadata, verbose=False)
        epochs.save(f"sub-{name}-epo.fif", verbose=False)
    for words in commands(ROOT / "docs/time.md")[4:]:
        cli(*quicker(words, 99))
    found = read_tsv("eeg/ps.tsv").query("factor == 'colour' and p_fwe <= 0.05")
    assert found["time"].tolist() == [0.05, 0.06, 0.07, 0.08, 0.09]
    assert read_tsv("eeg/transfer.tsv")["train"].nunique() == 3
    assert read_tsv("eeg/sensors/ps.tsv")["region"].nunique() == 8


def test_commands_that_need_the_readers_own_data_are_at_least_accepted():
    examples = [words for page in PAGES for words in commands(page)]
    assert len(examples) > 30
    assert all(callable(parser().parse_args(words).run) for words in examples)


def test_the_citation_names_this_version():
    assert yaml.safe_load((ROOT / "CITATION.cff").read_text())["version"] == na.__version__
