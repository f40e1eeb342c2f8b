import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from studies import Study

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
