"""Scores that wait on disk give the result of scores in memory."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from literal import additive, factorial

import neuroabstract as na
from neuroabstract.analysis import claims, shelf, tables
from neuroabstract.core import scratch

pytestmark = pytest.mark.filterwarnings("ignore::neuroabstract.AnalysisWarning")

CONDITIONS = factorial(2, 3, runs=4)


def analysed(measure, n_subjects, n_regions, **options):
    rng = np.random.default_rng(0)
    code = additive(CONDITIONS, "ab", 3 * n_regions, rng)
    data = list(code + rng.normal(size=(n_subjects, *code.shape)))
    data[0][:, :3] = np.nan
    regions = np.arange(3 * n_regions) // 3
    return lambda: measure(data, CONDITIONS, factors=["a", "b"], regions=regions, **options)


@pytest.mark.usefixtures("blank_pictures")
@pytest.mark.parametrize(
    ("measure", "n_subjects", "options"),
    [
        (na.parallelism, 3, {}),
        (na.parallelism, 7, {"level": "group-mean"}),
        (na.transfer, 7, {"across": "b"}),
        (na.components, 7, {}),
        (na.contrast, 7, {"between": ["0", "1"]}),
    ],
)
def test_on_disk_as_in_memory(monkeypatch, tmp_path, measure, n_subjects, options):
    call = analysed(measure, n_subjects, 10, permutations=50, **options)
    expected = call()
    for module, name, value in [
        (scratch, "IN_MEMORY", 0),
        (shelf, "_STRETCH", 0),
        (shelf, "_LEAST_SITES", 4),
        (claims, "_STRETCH", 4),
        (tables, "_ROWS_AT_A_TIME", 1),
    ]:
        monkeypatch.setattr(module, name, value)
    call().save(tmp_path / "result")
    found = na.load(tmp_path / "result")
    assert list(found.tables) == list(expected.tables)
    for name, table in expected.tables.items():
        pd.testing.assert_frame_equal(found.tables[name], table, check_dtype=False, atol=1e-5)


def test_memory_does_not_grow_with_the_subjects(monkeypatch):
    monkeypatch.setattr(scratch, "IN_MEMORY", 0)
    monkeypatch.setattr(shelf, "_STRETCH", 100_000)
    analysed(na.parallelism, 6, 2, permutations=9)()
    peaks = []
    for call in [analysed(na.parallelism, n, 2001, permutations=9, n_jobs=1) for n in (6, 24)]:
        tracemalloc.start()
        call()
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]
