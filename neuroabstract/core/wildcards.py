"""Wildcards in paths, which the shells of Windows pass on as they were typed."""

import glob
import os
from typing import Any


def matches(given: object) -> list[str]:
    """The paths that a wildcard stands for, in a shell's order. None fit a path that exists."""
    if not isinstance(given, str | os.PathLike) or os.path.lexists(given):
        return []
    text = os.path.expanduser(given)  # noqa: PTH111
    # Brackets may be a set of characters, or part of a folder's name.
    return sorted(glob.glob(text) or glob.glob(text.replace("[", "[[]")))  # noqa: PTH207


def expanded(given: Any) -> Any:
    """A path, or a list that holds some, with what each wildcard `matches` in its place."""
    if isinstance(given, list | tuple) and any(found := list(map(matches, given))):
        return [path for item, paths in zip(given, found, strict=True) for path in paths or [item]]
    return matches(given) or given
