"""From an OpenNeuro accession number to a BIDS folder."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path

from neuroabstract.core.errors import InputError, counted, listed
from neuroabstract.io import bids
from neuroabstract.io.fieldmaps import pruned
from neuroabstract.io.files import check_folder, check_space, read_json, sized, staged, write_json
from neuroabstract.io.openneuro import Snapshot
from neuroabstract.io.record import earlier_record, stamp

_RECORD = ".fetch"
_DESCRIPTION = "dataset_description.json"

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
    check_folder(folder)
    if (folder / ".datalad").exists():
        raise InputError(f"{folder} is a DataLad dataset. Fill it with `datalad get`.")
    snapshot = Snapshot(accession)
    _check_same_dataset(snapshot, folder)
    names = _choose(snapshot, participant_label, task, "_events.tsv" if events_only else "")
    total, remaining = sum(snapshot.sizes[n] for n in names), snapshot.bytes_to_go(names, folder)
    what = f"{accession} v{snapshot.version}: {counted(len(names), 'file')}, {sized(total)}"
    plan = f"{what}, with {sized(remaining)} to download into {folder}."
    if dry_run:
        return f"{plan} Nothing was written."
    check_space(folder, remaining, "Choose another disk, or fewer subjects")
    logger.info("%s", plan)
    with staged(folder, "fetch") as scratch:
        write_json(scratch / f"{_RECORD}.json", stamp("fetch") | {"accession": accession})
    snapshot.download(names, folder)
    done = f"{what}, complete in {folder}."
    partly = names if task and not events_only else ()
    if listing := [name for name in partly if pruned(folder / name, folder) is not None]:
        done += (
            f"\nThere are entries for runs that were not fetched in {listed(listing, 2)}, and "
            "fMRIPrep's validator stops at those. Give it the copy that link-fieldmaps makes."
        )
    return done


def _check_same_dataset(snapshot: Snapshot, folder: Path) -> None:
    """Not every dataset has a DOI, or its own. Without a record, the published size also tells."""
    accession, description = snapshot.accession, folder / _DESCRIPTION
    if fetched := earlier_record(folder, _RECORD).get("accession"):
        if fetched != accession:
            raise InputError(f"{folder} holds {fetched} and not {accession}. Give another folder.")
    elif description.exists():
        cited = re.findall(r"ds\d{6}", str(read_json(description).get("DatasetDOI")))
        as_published = description.stat().st_size == snapshot.sizes.get(_DESCRIPTION)
        if not (accession in cited if cited else as_published):
            raise InputError(f"{description} is not that of {accession}. Give another folder.")


def _choose(snapshot: Snapshot, labels: Sequence[str], task: str | None, ending: str) -> list[str]:
    """The wanted files. Every top-level one comes, since subjects inherit the sidecars there."""
    visible = [name for name in snapshot.sizes if "/." not in f"/{name}" or name == ".bidsignore"]
    raw = [name for name in visible if re.match(r"sub-[^/]+/", name) and name.endswith(ending)]
    subject_of = {name: name.partition("/")[0].removeprefix("sub-") for name in raw}
    subjects = bids.choose_subjects(subject_of.values(), labels, snapshot.accession)
    if task:
        task_of = {name: bids.entities(Path(name)).get("task") for name in raw}
        task = bids.choose_task(filter(None, task_of.values()), task, snapshot.accession)
        raw = [name for name in raw if task_of[name] in (None, task)]
    top = [name for name in visible if "/" not in name]
    return top + [name for name in raw if subject_of[name] in subjects]
