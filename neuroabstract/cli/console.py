"""Progress, notes and warnings on standard error."""

import logging
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

from neuroabstract.core import progress
from neuroabstract.core.errors import AnalysisWarning

_SECONDS_BETWEEN_LINES = 5


class _Handler(logging.Handler):
    """Draws the outermost progress as a bar on a terminal, and as lines in a batch job's log.

    Work inside it counts as part of a step, so that there is an estimate before the first is done.
    """

    def __init__(self) -> None:
        super().__init__()
        self._bar: Any = None
        self._tasks: dict[str, tuple[int, int]] = {}  # Done and total, the outermost first.
        self._last = 0.0
        self._since: tuple[float, float] | None = None

    def emit(self, record: logging.LogRecord) -> None:
        if record.name != progress.logger.name:
            self.say(record.getMessage())
            self._since = None  # The pace may change here, as when a run has caught up with itself.
            return
        label, done, total = cast(tuple[str, int, int], record.args)
        if total <= 1:
            return
        while label in self._tasks:  # What ran inside it is finished, or was given up.
            self._tasks.popitem()
        if not (done or self._tasks):
            self.close()
            self._last, self._since = record.created, None
        self._tasks[label] = done, total
        self._draw(record.created)
        if done == total:
            del self._tasks[label]

    def _draw(self, now: float) -> None:
        label, (done, total) = next(iter(self._tasks.items()))
        left = self._time_left(now)
        if not sys.stderr.isatty():
            if now - self._last > _SECONDS_BETWEEN_LINES:
                self._last = now
                self.say(f"{label}: {done:,} of {total:,}{left}")
            return
        from tqdm import tqdm

        if self._bar is None:
            layout = "{l_bar}{bar}| {n:,} of {total:,}{unit}"
            self._bar = tqdm(total=total, desc=label, leave=False, miniters=0, bar_format=layout)
        self._bar.unit = left
        self._bar.update(done - self._bar.n)
        if done == total:
            self.close()

    def _time_left(self, now: float) -> str:
        """From the pace since the first step, which may have compiled or resumed something."""
        share = 0.0
        for done, total in reversed(self._tasks.values()):
            share = (done + share) / total
        if self._since is None and share:
            self._since = now, share
        if self._since is None or not self._since[1] < share < 1:
            return ""
        seconds = (now - self._since[0]) * (1 - share) / (share - self._since[1])
        unit, size = ("s", 1) if seconds < 100 else ("min", 60) if seconds < 6000 else ("h", 3600)
        return f", about {max(1, round(seconds / size))} {unit} left"

    def say(self, line: str) -> None:
        """Write a line without breaking the bar."""
        if self._bar is None:
            sys.stderr.write(f"{line}\n")
        else:
            self._bar.write(line, file=sys.stderr)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None


@contextmanager
def reporting() -> Iterator[None]:
    """Show the library's log and its warnings, each as one line."""
    handler, logger = _Handler(), logging.getLogger("neuroabstract")
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", AnalysisWarning)
            warnings.showwarning = lambda message, *_, **__: handler.say(f"warning: {message}")
            yield
    finally:
        handler.close()
        logger.removeHandler(handler)
        logger.setLevel(level)
