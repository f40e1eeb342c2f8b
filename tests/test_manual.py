"""The examples in the README and in the manual."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest
import yaml
from literal import factorial
from studies import read_tsv

import neuroabstract as na
from neuroabstract.cli import parser

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def commands(page):
    lines = [line for block in blocks(page, "sh") for line in block.splitlines()]
    return [shlex.split(line, True)[1:] for line in lines if line.startswith("neuroabstract ")]


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.stem)
def test_the_python_examples_run(page, tmp_path, monkeypatch, rng):
    monkeypatch.chdir(tmp_path)
    conditions = factorial(3, 4).set_axis(["colour", "shape"], axis=1)
    names = {"patterns": rng.normal(size=(12, 4)), "conditions": conditions, "labels": list("xxyy")}
    for example in blocks(page, "python"):
        exec(example, names)
    assert np.isfinite(names["result"].table["p_fwe"]).all()


def test_the_tutorial_finds_what_it_says(cli):
    for words in commands(ROOT / "docs/tutorial.md"):
        cli(*words)
    both = read_tsv("results/codes.tsv").merge(read_tsv("study/truth.tsv"), on=["region", "factor"])
    kinds = {"parallel": "abstract", "conjunctive": "decodable only", "none": "neither"}
    assert (both["code_x"] == both["code_y"].map(kinds)).groupby(both["code_y"]).mean().min() >= 0.9
    assert Path("motor.pdf").exists() and Path("results/report.html").exists()


def test_commands_that_need_the_readers_own_data_are_at_least_accepted():
    examples = [words for page in PAGES for words in commands(page)]
    assert len(examples) > 30
    assert all(callable(parser().parse_args(words).run) for words in examples)


def test_the_citation_names_this_version():
    assert yaml.safe_load((ROOT / "CITATION.cff").read_text())["version"] == na.__version__
