"""A working copy of a raw dataset in which fMRIPrep finds the spin-echo field maps.

fMRIPrep uses field maps only if sidecars say which series they are for. Those of ds003701 do not.
And its validator stops at entries for files that are absent, as when one task was fetched.
"""

import json
import shutil
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from neuroabstract.core.declared import as_names
from neuroabstract.core.errors import InputError, listed
from neuroabstract.io import bids, images
from neuroabstract.io.files import check_empty, check_file, read_json, staged, write_json
from neuroabstract.io.tables import read_table

_LINKS = {"IntendedFor", "B0FieldIdentifier"}


def working_copy(root: Path, out: Path, participant_label: Sequence[str] = ()) -> str:
    """Link the images, copy the rest, tie each session's series to its field maps, and say so."""
    tree = bids.Tree(root)
    if not (subjects := bids.choose_subjects(tree.subjects(), participant_label, root)):
        raise InputError(f"{root} has no subjects. Give the raw BIDS dataset.")
    check_empty(out, "the working copy must not mix with other files")
    files = [path for path in (*root.glob("[!.]*"), root / ".bidsignore") if path.is_file()]
    files += [p for s in subjects for p in (root / f"sub-{s}").rglob("[!.]*") if not p.is_dir()]
    tasks = {None} | {bids.entities(path).get("task") for path in files if path.parent != root}
    files = [path for path in files if bids.entities(path).get("task") in tasks]
    with staged(out, "link-fieldmaps") as scratch:
        for path in files:
            copy = scratch / path.relative_to(root)
            copy.parent.mkdir(parents=True, exist_ok=True)
            if images.is_image(path):
                check_file(path)
                copy.symlink_to(path.resolve())
            elif rest := pruned(path, root):
                copy.write_bytes(rest)
            else:
                shutil.copyfile(path, copy)
        sessions = defaultdict(list)
        for session in sorted(func.parent.relative_to(scratch) for func in scratch.rglob("func")):
            sessions[_link(tree, session, scratch)].append(session.as_posix())
    lines = [f"  Field maps {outcome} ({listed(names, 4)})." for outcome, names in sessions.items()]
    return "\n".join([f"Wrote a working copy to {out}.", *lines])


def pruned(path: Path, root: Path) -> bytes | None:
    """A table of scans or a sidecar less its entries for absent files, or None if it has none."""
    if path.name.endswith("_scans.tsv"):
        table = read_table(path, ["filename"])
        present = [(path.parent / str(name)).exists() for name in table.get("filename", ())]
        if not all(present):
            return table[present].to_csv(sep="\t", na_rep="n/a", index=False).encode()
    if path.suffix != ".json" or path.parent == root or b"IntendedFor" not in path.read_bytes():
        return None
    fields, subject = read_json(path), root / path.relative_to(root).parts[0]
    targets = as_names(fields.pop("IntendedFor", None))
    kept = [target for target in targets if _is_there(target, root, subject)]
    fields |= {"IntendedFor": kept} if kept else {}
    return None if len(kept) == len(targets) else json.dumps(fields, indent=2).encode()


def _is_there(target: str, root: Path, subject: Path) -> bool:
    """`bids::` starts a path from the root, and `bids:NAME:` one into another dataset."""
    if target.startswith("bids::"):
        return (root / target.removeprefix("bids::")).exists()
    return target.startswith("bids:") or (subject / target).exists()


def _link(tree: bids.Tree, session: Path, copy: Path) -> str:
    maps = sorted((tree.root / session).glob("fmap/*_epi.nii*"))
    about, pruned_about = (
        [bids.metadata(source.inherited(bids.entities(p), "_epi.json", "fmap")) for p in maps]
        for source in (tree, bids.Tree(copy))
    )
    if any(_LINKS & set(fields) for fields in pruned_about):
        return "already linked"
    if any(_LINKS & set(fields) for fields in about):
        return "not linked: they are meant for runs that are not here"
    directions = sorted(str(fields.get("PhaseEncodingDirection")) for fields in about)
    if len(directions) != 2 or directions[1] != f"{directions[0]}-":
        return "not linked: it has no single pair of spin-echo maps with opposite phase encoding"
    name = "pepolar_" + "_".join(session.parts).replace("-", "")
    for path in maps:
        _amend(copy / path.relative_to(tree.root), B0FieldIdentifier=name)
    for path in (copy / session).glob("func/*_bold.nii*"):
        run = bids.entities(path)
        task = bids.metadata(tree.inherited(run, "_bold.json")).get("TaskName") or run.get("task")
        _amend(path, B0FieldSource=name, TaskName=task)
    return "linked"


def _amend(image: Path, **fields: object) -> None:
    """Add to an image's sidecar, which may not exist yet."""
    sidecar = image.with_name(image.name.partition(".")[0] + ".json")
    write_json(sidecar, bids.metadata(filter(Path.exists, [sidecar])) | fields)
