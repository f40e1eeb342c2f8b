import gc
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from bids_study import Study
from filelock import FileLock
from hypothesis import HealthCheck, settings

from neuroabstract.cli import main

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the tests that are marked slow")


def pytest_configure():
    """With so many libraries loaded, the usual garbage collections take a tenth of the time."""
    gc.set_threshold(100_000)


def pytest_xdist_setupnodes():
    """The workers fill the cores, so each takes one, unless a test asks for a number of jobs."""
    for name in ("LOKY_MAX_CPU_COUNT", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ.setdefault(name, "1")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--slow"):
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("slow")])
        items[:] = [item for item in items if not item.get_closest_marker("slow")]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"No test may skip in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def data():
    """The folder of real data sets, which docs/validation.md lists."""
    folder = os.environ.get("NEUROABSTRACT_DATA")
    if not folder:
        pytest.skip("NEUROABSTRACT_DATA is not set")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def demo(tmp_path_factory, worker_id):
    """The output folder of `demo`, to read only. What the command printed is in ../printed.txt.

    It is made once for all workers, unless `.ci/run` names the one that it made from the wheel.
    """
    if made := os.environ.get("NEUROABSTRACT_DEMO"):
        return Path(made, "demo")
    folder = tmp_path_factory.getbasetemp()
    folder = folder if worker_id == "master" else folder.parent
    with FileLock(folder / "demo.lock"):
        if not (folder / "printed.txt").exists():
            command = [sys.executable, "-m", "neuroabstract", "demo", "--out", "demo"]
            (folder / "printed.txt").write_bytes(subprocess.check_output(command, cwd=folder))
    return folder / "demo"


@pytest.fixture
def few_people(data, tmp_path):
    """The real C-PRO events of three subjects."""
    for subject in sorted(data.glob("ds003701/sub-*"))[:3]:
        shutil.copytree(subject, tmp_path / "people" / subject.name, copy_function=shutil.copyfile)
    return tmp_path / "people"


@pytest.fixture
def blank_pictures(monkeypatch):
    """Figures are built but not rendered, which would take most of the time."""

    def save_nothing(figure, target, **options):
        if not hasattr(target, "write"):
            Path(target).touch()

    monkeypatch.setattr("matplotlib.figure.Figure.savefig", save_nothing)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def study(tmp_path, rng):
    return Study(tmp_path / "study", rng)


@dataclass
class Outcome:
    status: int
    out: str
    err: str


class Command:
    """Runs the command line in this process, from an empty folder."""

    def __init__(self, capsys):
        self._capsys = capsys

    def attempt(self, *words):
        try:
            status = main(list(map(str, words)))
        except SystemExit as stop:
            status = stop.code
        return Outcome(status, *self._capsys.readouterr())

    def __call__(self, *words):
        outcome = self.attempt(*words)
        assert outcome.status == 0, outcome.err
        return outcome

    def fails(self, *words):
        """The error of a command that must fail in one line and leave nothing behind."""
        before = set(Path().rglob("*"))
        outcome = self.attempt(*words)
        assert outcome.status != 0, outcome.out
        assert outcome.err.startswith("error: ") and outcome.err.count("\n") == 1, outcome.err
        assert set(Path().rglob("*")) == before
        return outcome.err


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Command(capsys)
