"""From an OpenNeuro accession number to a BIDS folder, through openneuro-py.

It resumes, retries and checks MD5 sums, but it writes under the final name as it goes. So it works
in a hidden folder, and a file moves into the dataset only once it has passed its checks. Its public
function can neither list files nor say which of them failed, so the two steps behind it are called.
"""

import asyncio
import filecmp
import logging
import os
import re
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from neuroabstract.core.errors import InputError, counted, listed, warn
from neuroabstract.io import bids, files
from neuroabstract.io.fieldmaps import pruned
from neuroabstract.io.record import earlier_record, stamp

_REPLACED = ".fetch-replaced"
"""Where a local file is kept when the published one, which differs, takes its place."""

_PARTIAL = ".fetch-partial"
_RETRIES = 5

logger = logging.getLogger(__name__)


def fetch(
    accession: str,
    folder: Path,
    *,
    participant_label: Sequence[str] = (),
    task: str | None = None,
    events_only: bool = False,
    dry_run: bool = False,
) -> str:
    """Download the top-level files and the chosen subjects' raw data, and say what was done."""
    accession = accession.lower()
    if not re.fullmatch(r"ds\d{6}", accession):
        raise InputError(f"'{accession}' is no OpenNeuro accession. Give one such as ds003701.")
    files.check_folder(folder)
    if (folder / ".datalad").exists():
        raise InputError(f"{folder} is a DataLad dataset. Fill it with `datalad get`.")
    version, published = _newest_snapshot(accession)
    sizes = {name: file.size or 0 for name, file in published.items()}
    _check_same_dataset(accession, sizes, folder)
    # Every top-level file comes, since subjects inherit the sidecars there.
    visible = [name for name in sizes if "/." not in f"/{name}" or name == ".bidsignore"]
    raw = [name for name in visible if not events_only or name.endswith("_events.tsv")]
    names = [name for name in visible if "/" not in name]
    names += _choose(raw, participant_label, task, accession)
    absent = [name for name in names if _size(folder / name) != sizes[name]]
    remaining = sum(max(0, sizes[name] - _size(folder / _PARTIAL / name)) for name in absent)
    total = files.sized(sum(sizes[name] for name in names))
    what = f"{accession} v{version}: {counted(len(names), 'file')}, {total}"
    plan = f"{what}, with {files.sized(remaining)} to download into {folder}."
    if dry_run:
        return f"{plan} Nothing was written."
    files.check_space(folder, remaining, "Choose another disk, or fewer subjects")
    logger.info("%s", plan)
    with files.staged(folder, "fetch") as scratch:
        files.write_json(scratch / ".fetch.json", stamp("fetch") | {"accession": accession})
    with files.taking_turns(folder / ".fetch.lock"):
        _download(accession, {name: published[name] for name in names}, folder)
    done = f"{what}, complete in {folder}."
    partly = names if task and not events_only else ()
    if listing := [name for name in partly if pruned(folder / name, folder)]:
        done += (
            f"\nThere are entries for runs that were not fetched in {listed(listing, 2)}, and "
            "fMRIPrep's validator stops at those. Give it the copy that link-fieldmaps makes."
        )
    return done


def _newest_snapshot(accession: str) -> tuple[str, dict[str, Any]]:
    """A dataset's newest version, and the library's description of each of its files by name."""
    try:
        client = import_module("openneuro._download")
    except ModuleNotFoundError as error:
        raise InputError("fetch needs openneuro-py. Run: pip install openneuro-py") from error
    logging.getLogger("openneuro").addFilter(_tell_of_retries)
    try:
        found = client._get_download_metadata(dataset_id=accession, max_retries=_RETRIES)
    except (RuntimeError, TypeError, OSError) as error:
        cause = str(error).splitlines()[0] if isinstance(error, RuntimeError) else "no dataset"
        raise InputError(
            f"OpenNeuro gave no list of files for {accession} ({cause.rstrip('.')}). "
            "Check the accession number and the connection."
        ) from error
    return found.id.partition(":")[2], {file.filename: file for file in found.files}


def _check_same_dataset(accession: str, sizes: Mapping[str, int], folder: Path) -> None:
    """Not every dataset has a DOI, or its own. Without a record, the published size also tells."""
    description = folder / "dataset_description.json"
    if fetched := earlier_record(folder, ".fetch").get("accession"):
        if fetched != accession:
            raise InputError(f"{folder} holds {fetched} and not {accession}. Give another folder.")
    elif description.exists():
        cited = re.findall(r"ds\d{6}", str(files.read_json(description).get("DatasetDOI")))
        as_published = _size(description) == sizes.get(description.name)
        if not (accession in cited if cited else as_published):
            raise InputError(f"{description} is not that of {accession}. Give another folder.")


def _choose(names: list[str], labels: Sequence[str], task: str | None, where: str) -> list[str]:
    """The files in the folders of these subjects, less the runs of other tasks."""
    subject_of = {name: match[1] for name in names if (match := re.match(r"sub-([^/]+)/", name))}
    subjects = bids.choose_subjects(subject_of.values(), labels, where)
    task_of = {name: task and bids.entities(Path(name)).get("task") for name in subject_of}
    task = task and bids.choose_task(filter(None, task_of.values()), task, where)
    return [n for n in subject_of if subject_of[n] in subjects and task_of[n] in (None, task)]


def _download(accession: str, wanted: Mapping[str, Any], folder: Path) -> None:
    """Bring these files into the folder. Those that are already there are verified again."""
    client, partial = import_module("openneuro._download"), folder / _PARTIAL
    for name, file in wanted.items():
        if _size(folder / name) == (file.size or 0):
            (partial / name).parent.mkdir(parents=True, exist_ok=True)
            with suppress(OSError):  # A part is there already, or the disk has no hard links.
                os.link(folder / name, partial / name)
    job = client._download_files(
        dataset_id=accession,
        files=list(wanted.values()),
        target_dir=partial,
        verify_hash=True,
        verify_size=True,
        max_retries=_RETRIES,
        retry_backoff=0.5,
        max_concurrent_downloads=5,
        query_str="",
        stats=client._DownloadStats(),
    )
    try:
        failures = {n: e.reason.replace(f" for {n}", "").strip() for n, e in asyncio.run(job)}
    except RuntimeError as error:
        raise InputError(f"{accession}: {error}") from error
    if replaced := [name for name in wanted if name not in failures and _move(name, folder)]:
        kept = f"What was there is kept in {folder / _REPLACED}."
        warn([f"The published version took the place of {listed(replaced, 3)}. {kept}"])
    if failures:
        causes = listed((f"{name}: {reason}" for name, reason in sorted(failures.items())), 2)
        raise InputError(
            f"{counted(len(failures), 'file')} of {accession} did not arrive whole ({causes}). "
            f"The others are in {folder}. Run the command again to resume."
        )
    shutil.rmtree(partial, ignore_errors=True)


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
