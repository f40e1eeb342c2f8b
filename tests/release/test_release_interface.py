"""Everything that the release offered to programs and scripts is still offered."""

import inspect
import json

import numpy as np
import pandas as pd
import pytest
from literal import factorial

import neuroabstract as na
from release import INTERFACE, interface

OFFERED = json.loads(INTERFACE.read_text())

# A signature may leave these to a preset (None), or show the value that applies without one.
WITHOUT_A_PRESET = {"level": "subject", "correction": "step-down", "classifier": "nearest-mean"}
WITHOUT_A_PRESET |= {"shuffle": None}  # Given, it now asks for the released test.


def offered(part):
    entries = [(*key.split("/"), entry) for key, entry in OFFERED.items()]
    return [pytest.param(name, entry, id=name) for kind, name, entry in entries if kind == part]


def assert_callable_as_before(function, before):
    now = interface.arguments_of(function)
    assert now["positional"][: len(before["positional"])] == before["positional"]
    takes_any = any(
        p.kind is p.VAR_KEYWORD for p in inspect.signature(function).parameters.values()
    )
    assert takes_any or set(before["defaults"]) <= set(now["defaults"])
    for name, default in now["defaults"].items():
        if name not in before["defaults"]:
            assert default != interface.REQUIRED, name
        elif name in WITHOUT_A_PRESET:
            assert default in (None, WITHOUT_A_PRESET[name]), name
        elif before["defaults"][name] != interface.REQUIRED:
            assert default == before["defaults"][name], name


@pytest.mark.parametrize(("name", "before"), offered("functions"))
def test_a_function_takes_what_it_took(name, before):
    assert name in na.__all__
    assert_callable_as_before(getattr(na, name), before)


@pytest.mark.filterwarnings("ignore::neuroabstract.AnalysisWarning")
@pytest.mark.parametrize("name", ["parallelism", "decode", "ccgp", "shatter", "contrast"])
def test_naming_every_keyword_with_its_default_changes_nothing(name, rng):
    """The release took most of these through **options, and read None as "not given"."""
    given = {"patterns": rng.normal(size=(4, 12, 5)), "conditions": factorial(2, 3, runs=2)}
    given |= {"factors": ["a", "b"], "permutations": 20}
    given |= {"by": "half"} if name == "contrast" else {}
    defaults = OFFERED[f"functions/{name}"]["defaults"].copy()
    defaults.pop("shuffle", None)
    plain, named = (getattr(na, name)(**keywords | given) for keywords in ({}, defaults))
    pd.testing.assert_frame_equal(named.table, plain.table)


@pytest.fixture(scope="module")
def instances():
    cells = factorial(2, 3)
    patterns = na.Patterns(np.random.default_rng(0).normal(size=(6, 4)), cells)
    result = na.parallelism(patterns, factors=["a", "b"], permutations=0)
    return {
        "Design": na.Design.from_table(cells, ["a", "b"]),
        "GlmResult": na.GlmResult("glm", pd.DataFrame(), {}),
        "Patterns": patterns,
        "RegionResult": result,
        "Regions": na.Regions.from_labels(["x", "y"]),
        "Result": result,
    }


@pytest.mark.parametrize(("name", "before"), offered("classes"))
def test_a_class_has_what_it_had(name, before, instances):
    assert name in na.__all__
    kind = getattr(na, name)
    assert set(before["bases"]) <= {base.__name__ for base in kind.__mro__}
    for member, arguments in before["members"].items():
        assert isinstance(instances[name], kind) and hasattr(instances[name], member), member
        if arguments:
            assert_callable_as_before(getattr(kind, member), arguments)


def test_designs_and_regions_have_a_length_and_designs_have_rows(instances):
    assert len(instances["Regions"]) == 2
    assert len(instances["Design"]) == 6 and len(instances["Design"][:4]) == 4


def takes_as_before(now, before):
    """An argument may take more values or choices than it did, and may become optional."""
    wider = {None: ["?", "+", "*"], "?": ["*"], "+": ["*"]}.get(before["nargs"], [])
    return (
        now["nargs"] in [before["nargs"], *wider]
        and (before["required"] or not now["required"])
        and (now["choices"] is None or set(before["choices"] or [None]) <= set(now["choices"]))
    )


@pytest.fixture(scope="module")
def commands():
    return interface.commands()


@pytest.mark.parametrize(("name", "before"), offered("commands"))
def test_a_command_takes_what_it_took(name, before, commands):
    now = commands[name]
    assert set(before["flags"]) <= set(now["flags"])
    assert len(now["positional"]) >= len(before["positional"])
    earlier = dict(enumerate(before["positional"])) | before["flags"]
    for place, takes in (dict(enumerate(now["positional"])) | now["flags"]).items():
        if place in earlier:
            assert takes_as_before(takes, earlier[place]), place
        else:
            assert not takes["required"], place


def test_the_version_is_shown(cli):
    assert cli("--version").out == f"neuroabstract {na.__version__}\n"
