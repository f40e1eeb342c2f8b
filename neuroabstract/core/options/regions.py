"""The options that say what the regions are."""

import os
from dataclasses import dataclass
from typing import Any

from neuroabstract.core.declared import Declared, option

MIN_COVERAGE = 0.5

_REGIONS = "regions"


@dataclass(frozen=True, eq=False, kw_only=True)
class RegionOptions(Declared):
    """Which features are scored together."""

    regions: Any = option(
        None,
        "glasser, cabnp, systems, all, searchlight:6mm, searchlight[:VERTICES], on sensors "
        "searchlight:4cm, a label image, a mask or a region table. "
        "Give several to correct them as one family; {subject} in a path "
        "gives each subject their own. In Python also an atlas from nilearn, a label per feature, "
        "or `Regions`. By default glasser if it fits, else all.",
        flag="--region-set",
        metavar="NAME|FILE",
        form="repeated",
        section=_REGIONS,
        recorded=False,
    )
    region_names: Any = option(
        None,
        "Names for an atlas's keys: a .lut, FreeSurfer's colour table, FSL's XML, or a table with "
        "`index` and `name`. Give one for all atlases or one for each. A BIDS dseg.tsv is found by "
        "itself.",
        metavar="FILE",
        form="repeated",
        section=_REGIONS,
    )
    mask: Any = option(
        None,
        "Use only the places where this image is above 0. It may be on another grid, have "
        "{subject} in its path, or be a left and a right file.",
        methods="Only the places inside the mask ({value}) were used.",
        metavar="IMAGE",
        form="repeated",
        section=_REGIONS,
    )
    mesh: Any = option(
        None,
        "The surface for searchlights and figures: a left and a right GIFTI or FreeSurfer file, "
        "or a name from fsaverage3 to fsaverage7. By default the 32k fsLR surface if it fits.",
        metavar="SURFACE",
        form="words",
        section=_REGIONS,
    )
    min_coverage: float = option(
        MIN_COVERAGE,
        "The share of a region's features that must be usable (finite, and not always zero) for "
        "it to have a score. It does not apply to the region set `all`.",
        span=(0, 1),
        section=_REGIONS,
    )

    def settings(self) -> dict[str, Any]:
        described = {
            name: [in_a_record(item) for item in one_or_more(getattr(self, name))] or None
            for name in ("region_names", "mask", "mesh")
        }
        return super().settings() | described


def one_or_more(given: object) -> list[object]:
    """What was given for a flag that can be repeated, as a list."""
    return [] if given is None else list(given) if isinstance(given, list | tuple) else [given]


def in_a_record(given: object) -> str:
    """A name or path, or words for something in memory."""
    return str(given) if isinstance(given, str | os.PathLike) else f"a given {type(given).__name__}"
