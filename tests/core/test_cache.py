"""The cache of compiled kernels is a help, and never a reason to fail."""

import errno

import numba
import pytest
from numba.core.caching import IndexDataCacheFile

from neuroabstract.core.lanes import compiled


def double(x):
    return 2 * x


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    return tmp_path


def test_a_full_disk_stops_nothing_and_leaves_no_index_without_its_kernel(cache, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EDQUOT, "Disk quota exceeded")

    monkeypatch.setattr(IndexDataCacheFile, "_save_data", refuse)
    assert compiled(double)(2) == 4
    assert not list(cache.rglob("*.nbi"))


def test_a_cache_that_was_cut_short_is_made_again(cache):
    compiled(double)(2)
    next(cache.rglob("*.nbi")).write_bytes(b"")
    assert compiled(double)(2) == 4
    assert (again := compiled(double))(3) == 6 and again.stats.cache_hits
