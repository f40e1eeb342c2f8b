"""Progress, notes and warnings on standard error."""

import logging
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from neuroabstract.core import progress
from neuroabstract.core.errors import AnalysisWarning

_SECONDS_BETWEEN_LINES = 5


class _Handler(logging.Handler):
    """Draws the outermost progress as a bar on a terminal, and as lines in a batch job's log."""

    def __init__(self) -> None:
        super().__init__()
        self._bar: Any = None
        self._depth, self._last = 0, 0.0

    def emit(self, record: logging.LogRecord) -> None:
        if record.name != progress.logger.name:
            self.say(record.getMessage())
            return
        assert isinstance(record.args, tuple)
        label, done, total = record.args
        if total == 1:
            return
        self._depth += done == 0
        if self._depth == 1:
            self._draw(record, str(label), done, total)
        self._depth -= done == total

    def _draw(self, record: logging.LogRecord, label: str, done: Any, total: Any) -> None:
        if not sys.stderr.isatty():
            self._log_slow_steps(record, done)
            return
        from tqdm import tqdm

        if done == 0:
            self._bar = tqdm(total=total, desc=label, leave=False, unit="")
        self._bar.update(done - self._bar.n)
        if done == total:
            self.close()

    def _log_slow_steps(self, record: logging.LogRecord, done: int) -> None:
        if done == 0:
            self._last = record.created
        elif record.created - self._last > _SECONDS_BETWEEN_LINES:
            self._last = record.created
            self.say(record.getMessage())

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
