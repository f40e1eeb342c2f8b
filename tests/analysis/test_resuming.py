"""A measure that is stopped goes on where it was, and never from other input or options."""

import itertools
import logging
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from neuroabstract.analysis import checkpoint
from neuroabstract.cli import console, main
from neuroabstract.core import progress
from neuroabstract.inference import engine, null, shuffles
from neuroabstract.results.region_result import RegionResult

pytestmark = pytest.mark.filterwarnings("ignore::neuroabstract.AnalysisWarning")

TRIALS = pd.DataFrame(itertools.product(range(4), range(3), range(2)), columns=["run", "a", "b"])
N_REGIONS, GOING_ON = 40, "Going on from where"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    for subject in range(5):
        np.save(f"sub-{subject}.npy", rng.standard_normal((len(TRIALS), 3 * N_REGIONS)))
    TRIALS.to_csv("trials.tsv", sep="\t", index=False)
    write_regions(np.arange(N_REGIONS).repeat(3))
    monkeypatch.setattr(checkpoint, "SECONDS", 0)
    monkeypatch.setattr(checkpoint, "WORK_PER_SAVE", 0)
    monkeypatch.setattr(engine, "_STEP_SITES", 1)


@pytest.fixture
def found(monkeypatch):
    """The tables of each finished command, to the last bit. Drawing them would only take time."""
    tables = []
    monkeypatch.setattr(RegionResult, "save", lambda self, _: tables.append(dict(self.tables)))
    return tables


def write_regions(labels):
    pd.DataFrame({"region": labels + 1}).to_csv("regions.tsv", sep="\t", index=False)


def command(words):
    name, *options = words.split()
    given = "--conditions trials.tsv --factors a,b --region-set regions.tsv --out out --n-jobs 1"
    return [name, *(f"sub-{subject}.npy" for subject in range(5)), *given.split(), *options]


def steps(words, stop=None):
    """Run a command, perhaps with Ctrl-C after so many steps. Count the steps that it saved."""
    save, taken = checkpoint.Checkpoint._save_if_due, []

    def counted(*arguments):
        taken.append(save(*arguments))
        if len(taken) == stop:
            raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(checkpoint.Checkpoint, "_save_if_due", counted)
        assert main(command(words)) == (130 if stop else 0)
    return len(taken)


def assert_same(found, expected):
    assert list(found) == list(expected)
    for name, table in expected.items():
        pd.testing.assert_frame_equal(found[name], table, check_exact=True)


@pytest.mark.parametrize(
    "words",
    [
        "ps --permutations 30",
        "ps --permutations 30 --test prevalence",
        "ps --permutations 30 --level group-mean",
        "decode --permutations 30 --level across-subjects",
        "ccgp --permutations 12 --level pseudo-population",
        "dimension",
    ],
)
def test_a_stopped_run_does_only_the_rest_and_gives_the_same_bits(
    words, found, monkeypatch, capsys, tmp_path
):
    monkeypatch.setattr(shuffles, "ROUND", 20)
    monkeypatch.setattr(null, "IN_MEMORY", 0 if "ps" in words else 1 << 20)
    if "pseudo-population" in words:  # Its features are those of all five sessions.
        write_regions(np.tile(np.arange(5 * N_REGIONS // 2), 6))
    n_steps = steps(words)
    assert n_steps >= 3 and GOING_ON not in capsys.readouterr().err
    first = 2 * n_steps // 3 - 1
    steps(words, stop=first)
    steps(words, stop=1)
    assert steps(words) == n_steps - first - 1
    assert capsys.readouterr().err.count(GOING_ON) == 2
    assert_same(*found)
    assert not list(tmp_path.glob("out/*unfinished*"))


def negate_a_corner():
    data = np.load("sub-1.npy")
    data[:2, :2] *= -1
    np.save("sub-1.npy", data)


def relabel():
    TRIALS.assign(a=np.roll(TRIALS["a"], 1)).to_csv("trials.tsv", sep="\t", index=False)


def damage(path):
    content = bytearray(path.read_bytes())
    middle = len(content) // 2
    content[middle : middle + 400] = bytes(255 - byte for byte in content[middle : middle + 400])
    path.write_bytes(content)


@pytest.mark.parametrize(
    ("change", "options"),
    [
        (lambda _: negate_a_corner(), ""),
        (lambda _: relabel(), ""),
        (lambda _: write_regions(np.tile(np.arange(N_REGIONS), 3)), ""),
        (lambda _: None, "--seed 1"),
        (lambda _: None, "--remove-mean"),
        (lambda path: path.write_bytes(path.read_bytes()[:-100]), ""),
        (damage, ""),
    ],
    ids=["values", "conditions", "regions", "seed", "option", "cut short", "damaged"],
)
def test_nothing_stale_is_used(change, options, found, capsys, tmp_path):
    steps("ps --permutations 30", stop=4)
    change(*tmp_path.glob("out/*unfinished*"))
    again = f"ps --permutations 30 {options}"
    assert steps(again) == steps(again) == 5
    assert GOING_ON not in capsys.readouterr().err
    assert_same(*found)


def test_a_run_that_is_killed_outright_goes_on(found, capsys):
    code = """
import os, signal
from neuroabstract.analysis import checkpoint
from neuroabstract.cli import main
checkpoint.SECONDS = checkpoint.WORK_PER_SAVE = 0
so_far = checkpoint.Checkpoint._so_far
def killed_while_saving(self, headway):
    yield from so_far(self, headway)
    if len(self.finished) == 3:
        os.kill(os.getpid(), signal.SIGKILL)
checkpoint.Checkpoint._so_far = killed_while_saving
main()
"""
    job = subprocess.run([sys.executable, "-c", code, *command("ps --permutations 30")])
    assert job.returncode == -signal.SIGKILL
    assert [steps("ps --permutations 30") for _ in range(2)] == [2, 5]
    assert GOING_ON in capsys.readouterr().err
    assert_same(*found)


def test_a_full_disk_costs_only_the_means_to_go_on(found, monkeypatch, capsys):
    def full(*_):
        raise OSError(28, "")

    steps("ps --permutations 30")
    monkeypatch.setattr(np, "save", full)
    steps("ps --permutations 30")
    assert capsys.readouterr().err.count("Progress cannot be saved") == 1
    assert_same(*found)


def test_the_time_left_is_told_before_the_first_subject_is_done(capsys):
    handler = console._Handler()
    reports = [("Subjects", 0, 10, 0), ("Regions", 0, 100, 0), ("Regions", 1, 100, 4)]
    for *told, second in [*reports, ("Regions", 3, 100, 10)]:
        fields = {"name": progress.logger.name, "args": tuple(told), "created": second}
        handler.emit(logging.makeLogRecord(fields))
    # Two regions took 6 s, and 997 are left.
    assert capsys.readouterr().err == "Subjects: 0 of 10, about 50 min left\n"
