"""What a saved result replaced, and which others were made from that."""

import hashlib
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from neuroabstract.core.declared import in_words
from neuroabstract.core.errors import listed, warn
from neuroabstract.io.record import readable_records

logger = logging.getLogger(__name__)

Saved = Mapping[str, Any]


def fingerprint(record: Saved, table: pd.DataFrame) -> str:
    """What tells a result from another of its kind. Older records have only their time."""
    if "created" in record:
        return _identity(record)
    return hashlib.sha256(pd.util.hash_pandas_object(table).to_numpy().tobytes()).hexdigest()[:16]


def replaced(earlier: Saved, current: str) -> list[str]:
    """The fingerprints of all that stood in a result's place before it."""
    history = [*earlier.get("replaces", ()), _identity(earlier)] if "created" in earlier else []
    return [print_ for print_ in dict.fromkeys(history) if print_ != current]


def announce(path: Path, earlier: Saved, record: Saved) -> None:
    """Say what a record that was just saved has replaced, and warn of what was made from that."""
    if "created" not in earlier or _identity(earlier) == record["fingerprint"]:
        return
    before, now = (
        {key: saved.get(key) for key in ("inputs", "subjects")}
        | {"regions": saved.get("region_set", {}).get("name")}
        | saved.get("settings", {})
        for saved in (earlier, record)
    )
    words = {key: in_words(value) for key, value in before.items()}
    changed = [key for key in before if words[key] != in_words(now.get(key))]
    changes = [f"{key} {words[key][:60] or None}" for key in changed]
    made_at, had = earlier["created"], f", which had {listed(changes, 4)}" if changes else ""
    logger.warning("Replaced the %s of %s in %s%s.", path.stem, made_at, path.parent, had)
    made = (other for other, saved in _around(path) if _is_stale(saved, path.stem, record))
    warn(_out_of_date(other, path.stem) for other in made)


def outdated(path: Path, record: Saved) -> list[str]:
    """A line for each result that this one was made from, and that has since been replaced."""
    around = _around(path) if "made_from" in record else []
    sources = [other.stem for other, saved in around if _is_stale(record, other.stem, saved)]
    return [_out_of_date(path, source) for source in sources]


def _is_stale(record: Saved, name: str, source: Saved) -> bool:
    """Whether it was made from a result that the `source` of that name has replaced."""
    return not set(record.get("made_from", {}).get(name, ())).isdisjoint(source.get("replaces", ()))


def _out_of_date(path: Path, source: str) -> str:
    return (
        f"{path.with_suffix('.tsv')} is out of date: the {source} that it was made from has been "
        f"replaced. Run {path.stem} again."
    )


def _identity(record: Saved) -> str:
    return record.get("fingerprint", record["created"])


def _around(path: Path) -> list[tuple[Path, Any]]:
    """The records of its folder, and of the folders inside and beside that."""
    folders = path.parent, path.parent.absolute().parent
    found = {p.resolve(): (p, r) for folder in folders[::-1] for p, r in readable_records(folder)}
    return list(found.values())
