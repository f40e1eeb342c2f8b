"""The `>>>` examples in the package's docstrings."""

import doctest
import importlib
import inspect
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bids_study import Study, write_json, write_tsv
from literal import factorial

import neuroabstract as na
from neuroabstract.regions.builtin import builtin_atlas
from neuroabstract.studies.cpro.timing import subject_events

PACKAGE = Path(na.__file__).parent
MODULES = [
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted(PACKAGE.rglob("*.py"))
    if ">>> " in path.read_text(encoding="utf-8")
]


def examples_in(module):
    found = doctest.DocTestFinder().find(module, globs={"np": np, "pd": pd, "na": na})
    return [docstring for docstring in found if docstring.examples]


def write_study(folder):
    study = Study(folder, np.random.default_rng(0))
    for run in (1, 2):
        study.run(run=run).write()
    write_json(Path(folder, "task-toy_bold.json"), RepetitionTime=2)


def write_cpro_events(folder):
    for run, events in enumerate(subject_events(np.random.default_rng(0), short=True), start=1):
        write_tsv(events, f"{folder}/sub-01/func/sub-01_task-cpro_run-{run}_events.tsv")


def write_parcel_result(folder):
    noise = np.random.default_rng(0).normal(size=(8, 3 * 360))
    parcels, cells = np.repeat(builtin_atlas("glasser").names, 3), factorial(2, 2, 2)
    na.parallelism(noise, cells, factors=[*"abc"], regions=parcels, permutations=0).save(folder)


GIVEN = {
    '"my-study"': write_study,
    'behavior("cpro")': write_cpro_events,
    'hierarchy("ps"': write_parcel_result,
}
"""Simulated folders, for the examples that name one as a reader would name their own."""


@pytest.mark.parametrize("name", MODULES)
def test_the_examples_print_what_they_show(name, tmp_path, monkeypatch):
    """Each docstring starts in an empty folder, with `np`, `pd` and `na` imported."""
    runner = doctest.DocTestRunner(
        verbose=False, optionflags=doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS
    )
    docstrings, failures = examples_in(importlib.import_module(name)), []
    assert docstrings, "The module's examples are in no docstring that doctest finds."
    for docstring in docstrings:
        (folder := tmp_path / docstring.name).mkdir()
        monkeypatch.chdir(folder)
        for mention, write in GIVEN.items():
            if mention in docstring.docstring:
                write(mention.split('"')[1])
        runner.run(docstring, out=failures.append)
    assert not failures, "".join(failures)


def test_every_public_function_has_an_example_that_is_run():
    modules = map(importlib.import_module, MODULES)
    tested = {found.docstring for module in modules for found in examples_in(module)}
    functions = dict(inspect.getmembers(na, inspect.isfunction))
    assert {"parallelism", "decode"} <= set(functions) <= set(na.__all__)
    assert [name for name, function in functions.items() if function.__doc__ not in tested] == []
