"""From whatever the user gave as regions to a region set."""

import os
from collections.abc import Mapping, Sequence
from itertools import cycle
from pathlib import Path
from typing import Any

import pandas as pd

from neuroabstract.core.errors import InputError, counted, listed, named
from neuroabstract.core.options.regions import one_or_more
from neuroabstract.core.regions import Regions
from neuroabstract.io import tables
from neuroabstract.io.names import bare_subject
from neuroabstract.regions import files, searchlight
from neuroabstract.regions.atlas import atlases, has_keys, is_in_memory
from neuroabstract.regions.builtin import builtin_atlas, definitions
from neuroabstract.regions.files import NOBODY, Whose
from neuroabstract.regions.sets import (
    ByPosition,
    Everything,
    Personal,
    RegionSet,
    family,
    own_files,
)


def region_set(regions: Any, names: object = None, whose: Whose = NOBODY) -> RegionSet:
    """Take what the option `regions` takes, with the tables of `region_names`."""
    if isinstance(regions, RegionSet):
        return regions
    titles = []
    if isinstance(regions, Mapping) and not is_in_memory(regions):
        if all(map(files.is_flat, regions.values())):
            return _of_lists(regions, whose)
        if _are_sources(list(regions.values())):
            titles, regions = list(map(str, regions)), list(regions.values())
    sources = regions if _are_sources(regions) else [regions]
    tables, n_atlases = one_or_more(names), sum(map(has_keys, sources))
    if len(tables) not in (0, min(1, n_atlases), n_atlases):
        raise InputError(
            f"{named('region_names')} has {counted(len(tables), 'table')} for "
            f"{counted(n_atlases, 'label image')}. Give one table for all or one for each, and "
            "not a bare list of names, which does not say which key each has."
        )
    turns = cycle(tables or [None])
    each = [_parts(source, next(turns) if has_keys(source) else None, whose) for source in sources]
    parts = [part for some in each for part in some]
    if len(parts) == 1 and not (parts[0].personal or titles):
        return parts[0]
    if any(isinstance(part, searchlight.Searchlight) for part in parts):
        raise InputError(
            f"A searchlight stands alone. To search part of the brain, give {named('mask')}."
        )
    return family(parts, [title for title, some in zip(titles, each, strict=False) for _ in some])


def _of_lists(lists: Mapping[Any, Any], whose: Whose) -> RegionSet:
    """Take each subject's labels, or each region's features as names or as column numbers."""
    # Regions may be called 1 and 2 too. They list no feature twice, whereas labels repeat.
    repeats = any(len(set(items)) < len(items) for items in lists.values())
    keys = {bare_subject(str(key)) for key in lists}
    if repeats and whose.subjects and keys >= set(map(bare_subject, whose.subjects)):
        return family([files.labels_of_each(lists, whose)])
    pairs = [(feature, name) for name, features in lists.items() for feature in features]
    if any(isinstance(feature, str) for feature, _ in pairs):
        return files.given_labels(pd.DataFrame(pairs, columns=["feature", "region"]))
    return region_set(Regions(list(lists), list(lists.values())))


def _are_sources(given: object) -> bool:
    """Tell a list of region sets from a list with a label for each feature."""
    if not (isinstance(given, list | tuple) and given):
        return False
    if not all(isinstance(item, str) for item in given):
        return any(isinstance(item, os.PathLike | Regions) or has_keys(item) for item in given)
    distinct = set(given)
    if len(distinct) < len(given):  # Labels repeat, and may look like files: `model.head`.
        return all(_is_built_in(text) or os.path.isfile(text) for text in distinct)  # noqa: PTH113
    return len(given) == 1 or any(
        has_keys(text) or _is_built_in(text) or text.endswith(tables.SUFFIXES) for text in given
    )


def _is_built_in(text: str) -> bool:
    return text.casefold().partition(":")[0] in (*definitions(), searchlight.NAME)


def _parts(source: object, names: object, whose: Whose = NOBODY) -> Sequence[RegionSet]:
    if isinstance(source, Regions):
        return [ByPosition(name="the given regions", names=tuple(source.names), regions=source)]
    if own := own_files(source):
        return [Personal.of(str(source), whose.subjects, lambda who: _parts(own(who), names)[0])]
    if not isinstance(source, str | os.PathLike):
        return atlases(source, names) if has_keys(source) else [files.given_labels(source, whose)]
    name = source.casefold() if isinstance(source, str) else ""
    if name == "all":
        return [Everything()]
    if name.partition(":")[0] == searchlight.NAME:
        return [searchlight.Searchlight.from_name(name)]
    if name in definitions():
        return [builtin_atlas(name)]
    if not os.path.lexists(source):
        raise InputError(
            f"{source} is neither a file nor a built-in region set "
            f"({listed([*definitions(), 'all', searchlight.NAME])}). Check the name."
        )
    if Path(source).suffix.lower() in (".lut", ".ctab", ".xml") or str(source).endswith("LUT.txt"):
        raise InputError(
            f"{source} holds only names. Give it as {named('region_names')}, and its atlas as "
            f"{named('regions')}."
        )
    return atlases(source, names) if has_keys(source) else [files.read_regions(Path(source), whose)]
