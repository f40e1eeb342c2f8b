"""Progress as log records, so that the library stays silent and the caller decides what to show."""

import logging
from collections.abc import Iterable, Iterator
from typing import TypeVar

logger = logging.getLogger("neuroabstract.progress")
T = TypeVar("T")


def track(items: Iterable[T], total: int, label: str) -> Iterator[T]:
    """Yield the items. Log `(label, done, total)` first, and again as each one is finished with."""
    logger.info("%s: %d of %d", label, 0, total)
    for done, item in enumerate(items, start=1):
        yield item
        logger.info("%s: %d of %d", label, done, total)
