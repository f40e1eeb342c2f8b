"""Reading each subject's patterns once, into their geometry."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from neuroabstract.analysis.on_geometry import check_normalisable
from neuroabstract.analysis.options import GeometryOptions
from neuroabstract.analysis.sample import Sample
from neuroabstract.analysis.sources import GeometrySource, Source, with_source
from neuroabstract.core.declared import declarations, takes
from neuroabstract.core.design import RUN, SESSION
from neuroabstract.core.errors import warn
from neuroabstract.core.groups import SHARING
from neuroabstract.core.patterns import OVER_TIME, TIME_UNIT
from neuroabstract.geometry.subject import (
    whole_geometry,
)
from neuroabstract.io.distances import FROM_DISTANCES
from neuroabstract.io.files import without_folders
from neuroabstract.io.geometry_file import Entry, new_identity, read_entry
from neuroabstract.results.geometry import Geometry, save_entry

_OF_INPUT = (OVER_TIME, TIME_UNIT, FROM_DISTANCES)
_CARRIED = ("simulated", "independent", *_OF_INPUT, "features", "settings", "runs", "left_out")
"""What a geometry keeps of a subject's provenance, beside the warnings and what was left out."""

OFFERED = {k: item for k, item in declarations(GeometryOptions).items() if k != "min_coverage"}
"""A geometry counts each region's features, so a measure can ask for any coverage."""


@takes(GeometryOptions, offered=OFFERED)
def read_geometry(options: GeometryOptions) -> Geometry:
    """Read each subject's patterns once, and keep the inner products between their cells.

    Every measure that needs no single observations takes the result in the place of the patterns,
    and gives the same table. So does the folder that it is saved to, which this also opens.

    Returns
    -------
    Geometry
        The plain and the cross-validated Gram matrix of each subject and region.

    Examples
    --------
    >>> cells = {"colour": ["red", "red", "blue", "blue"], "shape": ["o", "x", "o", "x"]}
    >>> square = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    >>> geometry = na.read_geometry(square, cells, factors=list(cells))
    >>> geometry.plain.shape
    (1, 1, 4, 4)
    >>> na.parallelism(geometry, permutations=0).table["ps"].tolist()
    [1.0, 1.0]
    """
    return geometry_of(options)


def geometry_of(options: GeometryOptions, folder: Path | None = None) -> Geometry:
    """With a folder, each subject is written there and leaves memory before the next is read."""

    def read(source: Source) -> Geometry:
        kept: list[Entry] = []
        for entry in _entries(source, options):
            kept.append(read_entry(save_entry(entry, folder), *kept[-1:]) if folder else entry)
        warn([*source.sample.warnings, *source.places.warnings])
        return Geometry(kept)

    return with_source(options, read)


def _entries(source: Source, options: GeometryOptions) -> Iterator[Entry]:
    if isinstance(source, GeometrySource):
        yield from source.entries
        return
    sample, design = source.sample, source.sample.design
    check_normalisable(sample, options.cleaning)
    levels = dict(zip(design.factors, map(list, design.levels), strict=True))
    settings = options.settings()
    for number, held, places in source:
        subject = sample.subjects[number]
        provenance = {key: subject.provenance[key] for key in _CARRIED if key in subject.provenance}
        provenance["warnings"] = subject.provenance.get("warnings", [])
        lost = [entry for entry in sample.left_out if entry["subject"] == subject.name]
        given = [subject.origin, subject.table_origin, *settings.values()]
        bare = partial(without_folders, given=given)
        sharing = {SHARING: sample.designs[number].shared.as_lists()}
        yield Entry(
            name=subject.name,
            origin="",
            levels=levels,
            observations=_observations(sample, number),
            settings=bare(settings),
            provenance=bare(provenance | {"left_out_of_input": lost}) | sharing,
            geometry=whole_geometry(held, sample.designs[number], options.cleaning, options.n_jobs),
            places=replace(places, about=bare(places.about), warnings=(*bare(places.warnings),)),
            identity=new_identity(),
        )


def _observations(sample: Sample, subject: int) -> dict[str, list[object]]:
    """All that the design and its checks read of the conditions. No other column is kept."""
    design, onsets = sample.designs[subject], sample.onsets[subject]
    conditions = sample.subjects[subject].conditions.iloc[sample.rows[subject]]
    keys = conditions.filter([key for key in (SESSION, RUN) if key not in design.factors])
    table = design.labels(design.codes)
    table = table if design.runs is None else table.join(keys.astype(str).reset_index(drop=True))
    table = table if onsets is None else table.assign(onset=onsets)
    return {str(name): column.tolist() for name, column in table.items()}
