"""Threads for array work.

NumPy, SciPy and the compiled kernel release the interpreter lock, so threads scale and share the
data. BLAS is held to one thread meanwhile: its own pool would compete with ours, and its rounding
can depend on the number of threads.
"""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from joblib import effective_n_jobs
from threadpoolctl import ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")

_controller = cache(ThreadpoolController)


def in_threads(function: Callable[[T], R], items: Iterable[T], n_jobs: int) -> list[R]:
    """Apply a function to every item, and return the results in the items' order.

    An error is raised only once no thread is at work, so the caller can clean up after it.
    """
    items = list(items)
    n_jobs = min(effective_n_jobs(n_jobs), len(items))
    with _controller().limit(limits=1, user_api="blas"):
        if n_jobs <= 1:
            return list(map(function, items))
        with ThreadPoolExecutor(n_jobs) as pool:
            return list(pool.map(function, items))
