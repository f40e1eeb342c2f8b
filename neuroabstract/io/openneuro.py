"""Files from OpenNeuro, through openneuro-py.

It resumes, retries and checks MD5 sums, but it writes under the final name as it goes. So it works
in a hidden folder, and a file moves into the dataset only once it has passed its checks. Its public
function can neither list files nor say which of them failed, so the two steps behind it are called.
"""

import asyncio
import filecmp
import logging
import os
import shutil
from collections.abc import Collection
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from neuroabstract.core.errors import InputError, counted, listed, warn
from neuroabstract.io.files import taking_turns

_REPLACED = ".fetch-replaced"
"""Where a local file is kept when the published one, which differs, takes its place."""

_PARTIAL = ".fetch-partial"
_RETRIES = 5

logger = logging.getLogger(__name__)


class Snapshot:
    """The newest `version` of a dataset, with the `sizes` of its files by their names."""

    def __init__(self, accession: str) -> None:
        try:
            self._client = import_module("openneuro._download")
        except ModuleNotFoundError as error:
            raise InputError(
                "fetch needs openneuro-py. Install neuroabstract with the extra [fetch]."
            ) from error
        logging.getLogger("openneuro").addFilter(_tell_of_retries)
        try:
            found = self._client._get_download_metadata(dataset_id=accession, max_retries=_RETRIES)
        except (RuntimeError, TypeError, OSError) as error:
            cause = str(error).splitlines()[0] if isinstance(error, RuntimeError) else "no dataset"
            raise InputError(
                f"OpenNeuro gave no list of files for {accession} ({cause.rstrip('.')}). "
                "Check the accession number and the connection."
            ) from error
        self.accession, self.version = accession, found.id.partition(":")[2]
        self._files = {file.filename: file for file in found.files}
        self.sizes: dict[str, int] = {file.filename: file.size or 0 for file in found.files}

    def bytes_to_go(self, names: Collection[str], folder: Path) -> int:
        """How much of these files is neither in the folder nor partly downloaded."""
        absent = (name for name in names if _size(folder / name) != self.sizes[name])
        return sum(max(0, self.sizes[name] - _size(folder / _PARTIAL / name)) for name in absent)

    def download(self, names: Collection[str], folder: Path) -> None:
        """Bring these files into the folder. Those that are already there are verified again."""
        partial = folder / _PARTIAL
        with taking_turns(folder / ".fetch.lock"):
            for name in names:
                if _size(folder / name) == self.sizes[name] and not (partial / name).exists():
                    (partial / name).parent.mkdir(parents=True, exist_ok=True)
                    with suppress(OSError):  # Without hard links, it is downloaded again.
                        os.link(folder / name, partial / name)
            failures = self._transfer(names, partial)
            replaced = [name for name in names if name not in failures and _move(name, folder)]
            if not failures:
                shutil.rmtree(partial, ignore_errors=True)
        if replaced:
            kept = f"What was there is kept in {folder / _REPLACED}."
            warn([f"The published version took the place of {listed(replaced, 3)}. {kept}"])
        if failures:
            causes = (f"{name}: {reason}" for name, reason in sorted(failures.items()))
            raise InputError(
                f"{counted(len(failures), 'file')} of {self.accession} did not arrive whole "
                f"({listed(causes, 2)}). "
                f"The others are in {folder}. Run the command again to resume."
            )

    def _transfer(self, names: Collection[str], target: Path) -> dict[str, str]:
        """Download and verify, and return the reason for each file that fails."""
        job = self._client._download_files(
            dataset_id=self.accession,
            files=[self._files[name] for name in names],
            target_dir=target,
            verify_hash=True,
            verify_size=True,
            max_retries=_RETRIES,
            retry_backoff=0.5,
            max_concurrent_downloads=5,
            query_str="",
            stats=self._client._DownloadStats(),
        )
        try:
            failures = asyncio.run(job)
        except RuntimeError as error:
            raise InputError(f"{self.accession}: {error}") from error
        return {name: error.reason.replace(f" for {name}", "").strip() for name, error in failures}


def _tell_of_retries(record: logging.LogRecord) -> bool:
    """Silence the library, and pass on only that it tries again."""
    if "retrying" in record.getMessage():
        logger.info("%s", record.getMessage().strip("🔄… "))
    return False


def _size(path: Path) -> int:
    return path.stat().st_size if path.is_file() else -1


def _move(name: str, folder: Path) -> bool:
    """Put a verified file in its place, and say whether a different one had to make way."""
    new, old = folder / _PARTIAL / name, folder / name
    if old.exists() and (old.samefile(new) or filecmp.cmp(old, new, shallow=False)):
        new.unlink()
        return False
    if differs := os.path.lexists(old):
        kept = folder / _REPLACED / name
        while os.path.lexists(kept):
            kept = kept.with_name(f"{kept.name}~")
        kept.parent.mkdir(parents=True, exist_ok=True)
        old.rename(kept)
    old.parent.mkdir(parents=True, exist_ok=True)
    new.rename(old)
    return differs
