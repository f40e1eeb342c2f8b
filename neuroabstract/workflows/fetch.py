"""From an OpenNeuro accession number to a BIDS folder."""

import logging
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from neuroabstract.core.design import in_natural_order
from neuroabstract.core.errors import InputError, counted, listed, warn
from neuroabstract.io import bids, openneuro
from neuroabstract.io.fieldmaps import pruned
from neuroabstract.io.files import check_folder, check_space, read_json, sized, staged, write_json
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
    version, sizes = openneuro.list_files(accession)
    _check_same_dataset(accession, folder, sizes)
    sizes, patterns = _choose(accession, sizes, participant_label, task, events_only=events_only)
    remaining = openneuro.bytes_to_go(folder, sizes)
    what = f"{accession} v{version}: {counted(len(sizes), 'file')}, {sized(sum(sizes.values()))}"
    plan = f"{what}, with {sized(remaining)} to download into {folder}."
    if dry_run:
        return f"{plan} Nothing was written."
    check_space(folder, remaining, "Choose another disk, or fewer subjects")
    logger.info("%s", plan)
    with staged(folder, "fetch") as scratch:
        write_json(scratch / f"{_RECORD}.json", stamp("fetch") | {"accession": accession})
    if replaced := openneuro.download(accession, version, folder, sizes, patterns):
        kept = f"What was there is kept in {folder / openneuro.REPLACED}."
        warn([f"The published version took the place of {listed(replaced, 3)}. {kept}"])
    done = f"{what}, complete in {folder}."
    names = sizes if task and not events_only else ()
    if listing := [name for name in names if pruned(folder / name, folder) is not None]:
        done += (
            f"\nThere are entries for runs that were not fetched in {listed(listing, 2)}, and "
            "fMRIPrep's validator stops at those. Give it the copy that link-fieldmaps makes."
        )
    return done


def _check_same_dataset(accession: str, folder: Path, sizes: Mapping[str, int]) -> None:
    """Not every dataset has a DOI, or its own. Without a record, the published size also tells."""
    description = folder / _DESCRIPTION
    if fetched := earlier_record(folder, _RECORD).get("accession"):
        if fetched != accession:
            raise InputError(f"{folder} holds {fetched} and not {accession}. Give another folder.")
    elif description.exists():
        cited = re.findall(r"ds\d{6}", str(read_json(description).get("DatasetDOI")))
        as_published = description.stat().st_size == sizes.get(_DESCRIPTION)
        if not (accession in cited if cited else as_published):
            raise InputError(f"{description} is not that of {accession}. Give another folder.")


def _choose(
    accession: str,
    sizes: Mapping[str, int],
    labels: Sequence[str],
    task: str | None,
    *,
    events_only: bool,
) -> tuple[dict[str, int], tuple[list[str], list[str]]]:
    """The wanted files, and the patterns that include and exclude just those.

    Every top-level file comes, since subjects inherit the sidecars there.
    """
    top = [name for name in sizes if "/" not in name and (name[0] != "." or name == ".bidsignore")]
    raw = [name for name in sizes if re.match(r"sub-[^/]+/", name) and "/." not in name]
    raw = [name for name in raw if name.endswith("_events.tsv") or not events_only]
    known = sorted({name.partition("/")[0] for name in raw}, key=in_natural_order)
    subjects = [f"sub-{label.removeprefix('sub-')}" for label in labels] or known
    if absent := [subject for subject in subjects if subject not in known]:
        raise InputError(f"{accession} has no files for {listed(absent)}. It has {listed(known)}.")
    task_of = {name: bids.entities(Path(name)).get("task") for name in raw}
    tasks = {name for name in task_of.values() if name}
    others = tasks - {bids.choose_task(tasks, task, Path(accession))} if task else set()
    raw = [n for n in raw if n.partition("/")[0] in subjects and task_of[n] not in others]
    include = [f"/{name}" for name in top]
    include += [f"/{subject}/**/*{'_events.tsv' if events_only else ''}" for subject in subjects]
    exclude = [f"/sub-*/**/*_task-{other}_*" for other in others]
    return {name: sizes[name] for name in top + raw}, (include, exclude)
